import shutil

import numpy as np
import pandas as pd
import pytest

from benchmarks.accuracy.forecast import ideal_gain
from diurna.core.errors import DiurnaError
from diurna.core.storage import read_json
from diurna.models import panel
from diurna.settings import make_settings
from diurna.settings.study import RatingSettings
from diurna.study.simulation.study import simulate_study
from diurna.tasks.forecast.run import run_forecast
from examples.studies import build_study
from tests.studies import features_of, series, write_study
from tests.tasks.forecast.helpers import changed, only, run


def test_no_later_rating_or_recording_moves_a_forecast(small, tmp_path):
    day = pd.Timestamp("2024-03-03")
    results = []
    for name in ("true", "changed"):
        folder = shutil.copytree(small.study.path, tmp_path / name)
        reports = pd.read_csv(folder / "reports.csv", parse_dates=["date"]).drop(columns="mood")
        # One person starts to answer after the cut, and one after the day of the change.
        starts = reports["person"].map({"p01": day - pd.Timedelta(days=2), "p02": day + pd.Timedelta(days=2)})
        reports = reports[~(reports["date"] < starts)]
        (folder / "study.toml").write_text('timezone = "America/Chicago"')
        if name == "changed":
            reports.loc[reports["date"] >= day, "stress"] *= -7
            for path in folder.glob("recordings/*/*.parquet"):
                minutes = pd.read_parquet(path)
                later = minutes["time"] >= day.tz_localize("America/Chicago")
                minutes.loc[later, ["steps", "eda_us"]] *= 3
                minutes.assign(light=np.where(later, minutes["steps"], np.nan)).to_parquet(path)
        reports.to_csv(folder / "reports.csv", index=False)
        features = features_of(folder)
        results.append([run(features), run(features, features="pca"), run(features, "paper")])
    for true, moved in zip(*results, strict=True):
        assert true.cut < day
        assert true.metrics["stress"]["sensor_columns"]
        up_to_day = true.heldout["date"] <= day
        before, after = (result.heldout.drop(columns="observed") for result in (true, moved))
        pd.testing.assert_frame_equal(before[up_to_day], after[up_to_day], rtol=1e-9)
        assert not np.allclose(before["forecast"], after["forecast"])


def test_a_planted_effect_is_recovered_and_named(tmp_path):
    truth = simulate_study(tmp_path, ["ratings"], people=24, days=60)["ratings"]
    features = features_of(tmp_path)
    result = run(features)
    for label, cause in truth["causes"].items():
        lift = result.metrics[label]["sensor_lift"]
        assert lift["low"] > 0
        assert lift["value"] > 0.8 * ideal_gain(result, features.study.reports, truth, label)
        assert result.weights[label].abs().mean().idxmax().startswith(f"yesterday:{cause}")
        assert 0.75 < result.metrics[label]["coverage"]["value"] < 0.85
    assert "For stress the sensors helped" in result.summary()[1]


@pytest.mark.parametrize(("told", "methods"), [(False, ["temporal", "linear"]), (True, ["linear", "linear"])])
def test_a_network_is_trained_only_where_its_linear_path_leads(small, told, methods):
    """Stress follows the night's conductance. The crafted features are left with nothing, or `told` the answer."""
    days, reports = small.days.filter(regex="^(person|date)$|coverage$"), small.study.reports
    if told:
        tomorrow = reports.assign(date=reports["date"] - pd.Timedelta(days=1), steps_sum=reports["stress"])
        days = days.merge(tomorrow[["person", "date", "steps_sum"]], "left")
    settings = make_settings({"autoencoder": {"channels": ["eda_us", "temp_c"], "epochs": 1}})
    result = run_forecast(only(changed(small, days), "stress"), settings)
    assert result.encoders["temporal"].reconstruction["method"].tolist() == methods
    assert result.metrics["stress"]["features"] == ("crafted" if told else "temporal")
    assert result.metrics["stress"]["sensor_lift"]["low"] > 0
    assert "linear path alone" in result.encoders["temporal"].summary()[1]


def test_values_that_come_once_a_day_are_sensor_data(tmp_path):
    rng, start = np.random.default_rng(0), pd.Timestamp("2024-01-01")
    recordings = {f"{person}/a.parquet": series(start, 20, "D", steps=rng.integers(4000, 9000, 20)) for person in "ab"}
    write_study(tmp_path, recordings, 'timezone = "UTC"')
    days = pd.MultiIndex.from_product([[*"ab"], pd.date_range(start, periods=20)], names=["person", "date"])
    pd.DataFrame({"stress": rng.integers(20, 80, 40)}, days).to_csv(tmp_path / "reports.csv")
    assert run(features_of(tmp_path)).gains("stress")["no_sensors"].outcome != "no_data"


def test_no_lift_is_claimed_where_there_is_none(tmp_path):
    simulate_study(tmp_path, ["ratings"], people=16, days=50, effect=0)
    result = run(features_of(tmp_path))
    assert all(scores["sensor_lift"]["low"] <= 0 for scores in result.metrics.values())
    assert "sensors helped" not in str(result)


def test_every_report_from_the_cut_is_forecast_and_the_files_give_the_metrics(small, tmp_path):
    features = changed(only(small, "mood"), small.days[small.days["person"] != "p03"])
    result = run(features)
    result.save(tmp_path)
    heldout, scores = pd.read_csv(tmp_path / "heldout.csv"), read_json(tmp_path / "metrics.json")["mood"]
    dates = features.study.reports["date"].sort_values().to_numpy()
    assert len(heldout) == (dates >= dates[int(0.6 * len(dates))]).sum()
    assert heldout.notna().all(axis=None)
    assert heldout["forecast"].between(heldout["low"], heldout["high"]).all()
    assert set(heldout["basis"][heldout["person"] == "p03"]) == {"earlier answers"}
    errors = heldout[["forecast", "without_sensors"]].sub(heldout["observed"], axis=0).abs().mean()
    assert scores["sensor_lift"]["value"] == pytest.approx(errors["without_sensors"] - errors["forecast"])


def test_sensors_only_reads_no_answer_from_the_cut_on(small):
    features = only(small, "stress")
    result, reports = run(features, sensors_only=True), features.study.reports
    silent = changed(features, reports=reports[reports["date"] < result.cut])
    both = result.heldout.merge(result.model_before_cut.predict(silent), on=["person", "date"])
    np.testing.assert_allclose(both["forecast_x"], both["forecast_y"])
    assert result.metrics["stress"]["sensor_lift"]["low"] > 0


def test_yes_no_ratings_get_probabilities_and_a_brier_score(small):
    reports = small.study.reports[["person", "date"]].assign(coverage=(small.study.reports["stress"] > 45) * 1.0)
    result = run(changed(small, reports=reports, ratings={"coverage": RatingSettings(yes_no=True, range=(0, 1))}))
    scores, rows = result.metrics["coverage"], result.heldout
    assert rows["forecast"].between(0, 1).all()
    assert scores["error"]["value"] == pytest.approx(((rows["forecast"] - rows["observed"]) ** 2).mean())
    assert scores["error"]["value"] < scores["baselines"]["population_mean"]


def test_a_later_answer_that_is_no_yes_or_no_moves_no_earlier_forecast(small, tmp_path):
    reports = small.study.reports[["person", "date"]].assign(drinks=(small.study.reports["stress"] > 45) * 1)
    later = reports["date"] >= (day := pd.Timestamp("2024-03-06"))
    (tmp_path / "recordings").mkdir()
    heldout = []
    for answers in (reports["drinks"], reports["drinks"] + 2 * later):
        reports.assign(drinks=answers).to_csv(tmp_path / "reports.csv", index=False)
        heldout.append(run(features_of(tmp_path)).heldout.drop(columns="observed"))
    up_to_day = heldout[0]["date"] <= day
    assert up_to_day.any()
    pd.testing.assert_frame_equal(heldout[0][up_to_day], heldout[1][up_to_day])
    assert heldout[1]["forecast"].max() > 1


def test_one_person_with_no_recordings_and_a_constant_rating(small):
    reports = small.study.reports.query("person == 'p01'").assign(mood=50.0)
    result = run(changed(small, small.days[:0], reports=reports), features=())
    rows = result.heldout[result.heldout["label"] == "mood"]
    np.testing.assert_allclose(rows[["forecast", "low", "high"]], 50)
    assert "from 1 person" in result.summary()[0]
    assert "there were no sensor data" in result.summary()[1]
    assert len(result.plot_forecasts("mood", "p01").axes) == 1


def test_too_few_answers_are_noted_or_refused(small):
    reports = small.study.reports
    late = run(changed(small, reports=reports.assign(mood=reports["mood"].where(reports["date"] > "2024-03-05"))))
    assert list(late.metrics) == ["stress"]
    assert any("mood is not forecast" in note.reason for note in late.notes)
    with pytest.raises(DiurnaError, match="Collect more days"):
        run(changed(small, reports=reports[:8]))


def test_a_large_study_is_tuned_on_a_sample_and_forecast_in_full(small, monkeypatch):
    monkeypatch.setattr(panel, "MOST_ROWS", 140)
    result = run(only(small, "stress"))
    assert result.heldout["person"].nunique() == len(result.weights["stress"]) == 10
    assert result.metrics["stress"]["sensor_lift"]["value"] > 1


def test_ssaqs(data, tmp_path):
    build_study("ssaqs", data, tmp_path)
    scores = run(features_of(tmp_path)).metrics["stress"]
    assert (scores["answers"], scores["cut"]) == (1267, "2025-05-06")
    assert scores["error"]["value"] <= 12.24
    assert scores["interval_score"] <= 56.8
    assert 0.77 <= scores["coverage"]["value"] <= 0.85
    references = {"own_mean": 15.81, "last_answer": 14.19, "moving_average": 12.62}
    assert {name: round(scores["baselines"][name], 2) for name in references} == references


def test_lifesnaps_new_people(data, tmp_path):
    build_study("lifesnaps", data, tmp_path)
    features = only(features_of(tmp_path), "tired")
    assert features.study.people["stability"].count() == 50
    new = run(features).metrics["tired"]["new_people"]
    assert new["people"] == 27
    assert new["error"]["value"] < min(new["baselines"]["population_mean"], new["baselines"]["own_mean"])
