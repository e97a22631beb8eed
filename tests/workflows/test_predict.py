import json
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import diurna
from diurna.workflows.run import run_tasks
from diurna.workflows.stored_model import StudyModel
from examples.studies import build_study
from tests.studies import features_of, random_day, series, write_study

TOML = 'timezone = "America/Chicago"\n[ratings.stress]\nrange = [0, 100]\nbad = "high"'
DATES = pd.date_range("2024-01-01", periods=50)
KEYS = ["person", "date", "label"]


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """Eight people whose stress follows the temperature of the day before, with a file for each day."""
    folder, rng, recordings, reports = tmp_path_factory.mktemp("predict"), np.random.default_rng(0), {}, []
    for person in "abcdefgh":
        warmth = rng.normal(size=len(DATES))
        for date, shift in zip(DATES, warmth, strict=True):
            day = random_day(date, rng.integers(1e9))[::10]
            recordings[f"{person}/{date.date()}.parquet"] = day.assign(temp_c=day["temp_c"] + shift)
        stress = rng.uniform(30, 50) + 7 * warmth[:-1] + rng.normal(0, 3, len(DATES) - 1)
        reports.append(pd.DataFrame({"person": person, "date": DATES[1:], "stress": stress.round()}))
    write_study(folder / "study", recordings, TOML)
    pd.concat(reports).to_csv(folder / "study/reports.csv", index=False)
    diurna.run(folder / "study", folder / "out", {"forecast": {"features": "crafted"}})
    return folder


@pytest.fixture
def study(made, tmp_path):
    """A copy of the first three people."""
    study = shutil.copytree(made / "study", tmp_path / "study", ignore=shutil.ignore_patterns(*"defgh"))
    edit_reports(study, lambda reports: reports[reports["person"] <= "c"])
    return study


def edit_reports(study, change):
    change(pd.read_csv(study / "reports.csv", parse_dates=["date"])).to_csv(study / "reports.csv", index=False)


def test_replaying_a_growing_study_gives_the_heldout_forecasts(made, tmp_path):
    heldout = pd.read_csv(made / "out/forecast/heldout.csv", parse_dates=["date"])
    model = diurna.load_model(made / "out/model_before_cut")
    days = sorted(heldout["date"].unique())[:4]
    study = shutil.copytree(made / "study", tmp_path / "growing")
    reports = pd.read_csv(study / "reports.csv", parse_dates=["date"])
    late = [path.relative_to(study) for path in study.rglob("*.parquet") if pd.Timestamp(path.stem) >= days[0]]
    for name in late:
        (study / name).unlink()
    for day in days:
        reports[reports["date"] < day].to_csv(study / "reports.csv", index=False)
        forecasts = diurna.predict(model, study).forecasts
        assert forecasts["date"].max() == day
        both = heldout[heldout["date"] == day].merge(forecasts, on=KEYS)
        assert len(both) == 8
        for column in ("forecast", "low", "high"):
            np.testing.assert_allclose(both[f"{column}_x"], both[f"{column}_y"], rtol=1e-9)
        for name in late:
            if pd.Timestamp(name.stem) == day:
                shutil.copy(made / "study" / name, study / name)


def test_the_command_needs_no_labels_and_no_slow_library(made, study, tmp_path):
    (study / "reports.csv").unlink()
    (study / "recordings/a").rename(study / "recordings/=new")
    program = (
        "import atexit, sys, diurna.cli; atexit.register(lambda: print(SLOW & set(sys.modules))); diurna.cli.main()"
    )
    program = "SLOW = {'torch', 'sklearn', 'matplotlib'}; " + program
    arguments = ["predict", made / "out/model", study, "-o", tmp_path / "out", "--date", "2024-02-20"]
    done = subprocess.run([sys.executable, "-c", program, *arguments], capture_output=True, text=True, check=True)
    assert done.stdout.splitlines()[-1] == "set()"
    forecasts = pd.read_csv(tmp_path / "out/forecasts.csv")
    assert forecasts[["person", "date"]].to_numpy().tolist() == [[one, "2024-02-20"] for one in ("'=new", "b", "c")]
    assert (forecasts["low"] < forecasts["forecast"]).all()


def test_alerts_name_the_planted_worsening_and_the_silent_device(made, study):
    def worsen(reports):
        onset = (reports["person"] == "a") & (reports["date"] >= "2024-02-08")
        return reports.assign(stress=reports["stress"] + 30 * onset)

    edit_reports(study, worsen)
    for day in range(15, 20):
        (study / f"recordings/b/2024-02-{day}.parquet").unlink()
    alerts = diurna.predict(made / "out/model", study, settings={"alerts": {"false_alarms_per_year": 0.5}}).alerts
    assert alerts[["person", "kind"]].to_numpy().tolist() == [["a", "worsening"], ["b", "silent_device"]]
    assert pd.Timestamp("2024-02-10") <= alerts["date"][0] <= pd.Timestamp("2024-02-14")
    assert alerts.loc[1, ["since", "date"]].tolist() == [pd.Timestamp("2024-02-15"), pd.Timestamp("2024-02-16")]


def test_run_scores_what_predict_gives_when_a_unit_changes_after_the_cut(study, tmp_path):
    for path in sorted((study / "recordings/a").iterdir())[-12:]:
        pd.read_parquet(path).eval("steps = steps * 20").to_parquet(path)
    results = diurna.run(study, settings={"forecast": {"features": "crafted"}})
    assert results.forecast.metrics["stress"]["withheld"] == {"steps": {"days": 10, "people": 1}}
    assert "These figures are without steps on 10 days of 1 person" in str(results)
    both = results.forecast.heldout.merge(diurna.predict(StudyModel.before_cut(results), study).forecasts, on=KEYS)
    assert len(both) == len(results.forecast.heldout)
    np.testing.assert_allclose(both["forecast_x"], both["forecast_y"])


def test_unfamiliar_recordings_are_named_and_withheld(made, study):
    for path in study.glob("recordings/a/*"):
        day = pd.read_parquet(path)
        day.assign(temp_c=day["temp_c"] - 25).to_parquet(path)
    for path in study.glob("recordings/b/*"):
        pd.read_parquet(path).drop(columns="temp_c").to_parquet(path)
    write_study(study, {"c/2024-02-19.parquet": series("2024-02-19", 24, "h", temp_c=36.0)})
    predictions = diurna.predict(made / "out/model", study, date="2024-02-20")
    remarks = "\n".join(predictions.summary())
    assert "temp_c was withheld for a: its values lie far outside" in remarks
    assert "lack channels that the training study had: temp_c (b)" in remarks
    assert "temp_c was withheld for c: a sample every 3600 s" in remarks

    for path in [*study.glob("recordings/a/*"), study / "recordings/c/2024-02-19.parquet"]:
        pd.read_parquet(path).drop(columns="temp_c").to_parquet(path)
    without = diurna.predict(made / "out/model", study, date="2024-02-20")
    pd.testing.assert_frame_equal(predictions.forecasts, without.forecasts)


def test_answers_on_another_scale_are_refused(made, study):
    (study / "study.toml").write_text(TOML.replace("100]", "1000]"))
    with pytest.raises(diurna.DiurnaError, match="runs from 0 to 1000, and the model knows it from 0 to 100"):
        diurna.predict(made / "out/model", study)


def test_a_missing_rating_and_an_undeclared_change_of_scale_are_named(study):
    (study / "study.toml").write_text('timezone = "America/Chicago"')
    model = StudyModel.from_results(diurna.run(study, settings={"forecast": {"features": "crafted"}}))
    assert "check its scale" not in str(diurna.predict(model, study))
    edit_reports(study, lambda reports: reports.assign(stress=reports["stress"] * 100))
    assert "far outside that on 147 of the days" in str(diurna.predict(model, study))
    edit_reports(study, lambda reports: reports.rename(columns={"stress": "strain"}))
    assert "The reports have no column stress" in str(diurna.predict(model, study))


def rewrite(path, change):
    path.write_text(json.dumps(change(json.loads(path.read_text()))))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda model: (model / "model.json").unlink(), "it has no model.json"),
        (lambda model: (model / "model.json").write_text('{"form'), "damaged: JSONDecodeError"),
        (lambda model: (model / "model.json").write_text("[1]"), "from something else"),
        (lambda model: rewrite(model / "model.json", lambda old: old | {"format_version": 99}), "Upgrade Diurna"),
        (lambda model: rewrite(model / "model.json", lambda old: old | {"tasks": []}), "model.json has changed"),
        (lambda model: (model / "forecast/state.json").unlink(), "forecast/state.json is missing"),
        (lambda model: (model / "forecast/state.json").write_bytes(b"\x80\x04."), "state.json has changed"),
    ],
)
def test_a_damaged_or_foreign_model_is_refused_with_the_reason(made, tmp_path, damage, message):
    damage(shutil.copytree(made / "out/model", tmp_path / "model"))
    with pytest.raises(diurna.DiurnaError, match=message):
        diurna.load_model(tmp_path / "model")


def test_replaying_ssaqs_gives_the_heldout_forecasts(data, tmp_path):
    build_study("ssaqs", data, study := tmp_path / "study")
    results = run_tasks(features_of(study, {"forecast": {"features": "crafted"}}), ["forecast"])
    StudyModel.before_cut(results).save(tmp_path / "model")
    heldout = results.forecast.heldout

    def check(expected, **when):
        predictions = diurna.predict(tmp_path / "model", study, **when)
        assert "withheld" not in str(predictions)
        replayed = expected[KEYS].merge(predictions.forecasts)
        pd.testing.assert_frame_equal(replayed, expected[replayed.columns].reset_index(drop=True), rtol=1e-9)

    check(heldout)
    # Going back in time, three people lose all that they recorded and answered from each day on.
    people = sorted(heldout["person"].value_counts().index[:3])
    for person in people:
        shutil.copytree(data / "ssaqs" / person, tmp_path / "three" / person, copy_function=shutil.copyfile)
    for day in pd.to_datetime(["2025-06-10", "2025-05-20", "2025-05-06"]):
        for path in set(tmp_path.glob("three/*/*.csv")) - set(tmp_path.glob("three/*/stress.csv")):
            table = pd.read_csv(path, dtype=str)
            if path.stem == "daily_questions":
                local = pd.to_datetime(table[["timeStampStart", "timeZoneOffset"]].astype(int).sum(axis=1), unit="s")
            else:
                zone = "UTC" if path.stem in ("hrv", "sleep") else "America/Mexico_City"
                local = pd.to_datetime(table["timestamp"], format="ISO8601", utc=True)
                local = local.dt.tz_convert(zone).dt.tz_localize(None)
            table[local < day].to_csv(path, index=False)
        expected = heldout[heldout["person"].isin(people) & (heldout["date"] == day)]
        assert len(expected)
        check(expected, date=day, settings={"folder": tmp_path / "three"})
