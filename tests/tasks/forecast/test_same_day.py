import json
import re
import shutil

import numpy as np
import pandas as pd
import pytest

import diurna
from diurna.core.errors import DiurnaError
from diurna.features.so_far import AnswerHours, days_so_far
from diurna.tasks.forecast.inputs import DayTables
from diurna.tasks.forecast.run import run_forecast
from tests.phone import names, runner
from tests.studies import features_of, series, write_study

TOML = 'timezone = "America/Chicago"\n[forecast]\nsame_day = true\nfeatures = "crafted"\n'
DATES, HOUR, DAY = pd.date_range("2024-01-01", periods=36), pd.Timedelta(hours=1), pd.Timedelta(days=1)


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """Stress follows the temperature before the answer, `later` that after it, and `effort` the hours worn before."""
    folder, rng, recordings, reports = tmp_path_factory.mktemp("same_day"), np.random.default_rng(0), {}, []
    for person in "abcdef":
        before, after = rng.normal(size=(2, len(DATES)))
        answered, put_on = DATES + rng.integers(720, 1200, len(DATES)) * HOUR / 60, rng.integers(0, 10, len(DATES))
        table = series(DATES[0], 144 * len(DATES), "10min", temp_c=rng.normal(34, 0.1, 144 * len(DATES)))
        table["temp_c"] += 0.5 * np.where(table["time"] < answered.repeat(144), before.repeat(144), after.repeat(144))
        recordings[f"{person}/a.parquet"] = table[table["time"].dt.hour >= put_on.repeat(144)]
        ratings = {"stress": 8 * before, "later": 8 * after, "effort": 3 * put_on}
        ratings = {name: (40 + part + rng.normal(0, 3, len(DATES))).round() for name, part in ratings.items()}
        reports.append(pd.DataFrame({"person": person, "time": answered, **ratings}))
    pd.concat(reports).to_csv(write_study(folder / "study", recordings, TOML) / "reports.csv", index=False)
    return folder, diurna.run(folder / "study", folder / "out")


def test_only_what_the_body_did_before_the_answer_gives_a_lift(made):
    result = made[1].forecast
    assert result.gains("stress")["no_sensors"].outcome == "better"
    assert result.metrics["stress"]["error"]["value"] < 3.5
    assert re.fullmatch(r"today:temp_c_\w+ \(so far\)", result.weights["stress"].mean().abs().idxmax())
    assert result.gains("later")["no_sensors"].outcome != "better"
    assert result.metrics["later"]["error"]["value"] > 5.5
    # The hours of wear explain this rating, and the baseline knows them too.
    assert result.metrics["effort"]["baselines"]["without_sensors"] < 4
    assert result.gains("effort")["no_sensors"].outcome != "better"


def test_predict_repeats_the_heldout_estimates_whatever_comes_after_the_answer(made, tmp_path):
    folder, results = made
    study, day = shutil.copytree(folder / "study", tmp_path / "study"), DATES[-3]
    reports = pd.read_csv(study / "reports.csv", parse_dates=["time"])
    for person, answered in reports.loc[reports["time"].dt.normalize() == day, ["person", "time"]].to_numpy():
        table = pd.read_parquet(path := study / f"recordings/{person}/a.parquet")
        is_later = table["time"] + HOUR / 6 > answered
        (table[~is_later] if person < "d" else table.assign(temp_c=table["temp_c"].mask(is_later, 39))).to_parquet(path)
    predictions = diurna.predict(folder / "out/model_before_cut", study, date=day)
    both = results.forecast.heldout.merge(predictions.estimates, on=["person", "date", "label"])
    assert (len(both), predictions.forecasts) == (18, None)
    for column in ("estimate", "low", "high"):
        np.testing.assert_allclose(both[f"{column}_x"], both[f"{column}_y"], rtol=1e-9)


def test_the_exported_graph_gives_the_estimate(made):
    folder, results = made
    diurna.export(results_folder := folder / "out/model", folder / "phone", "a")
    graph = json.loads((folder / "phone/export.json").read_bytes())["graphs"]["estimate-0.onnx"]
    model = diurna.load_model(results_folder).forecast
    table = DayTables(results.features, model.labels, 0, same_day=model.same_day)["crafted"].query("person == 'a'")[:-1]
    given = {name: table[names(graph["inputs"][name])] for name in ("answers", "sensors")}
    found = runner(folder / "phone/estimate-0.onnx")(date=[(DATES[-1] - pd.Timestamp(0)).days], **given)
    expected = model.predict(results.features).query("person == 'a' and label == 'stress'").iloc[-1]
    assert (expected["date"], found["estimate"].item()) == (DATES[-1], pytest.approx(expected["estimate"], abs=1e-2))
    today = [one for one in graph["inputs"]["sensors"]["columns"] if one.get("until_answer")]
    assert "up to the time of the answer" in diurna.Catalogue().words(today[0]["name"])
    assert "forecast" not in (folder / "phone/export.json").read_text(encoding="utf-8").lower()


def test_nothing_calls_an_estimate_a_forecast(made):
    folder, results = made
    predictions = diurna.predict(folder / "out/model", folder / "study", folder / "today")
    files = [path for name in ("out", "today") for path in (folder / name).rglob("?*.*")]
    files = [
        path for path in files if not re.match(r"out/(model|settings)|\w+/\.", path.relative_to(folder).as_posix())
    ]
    assert {"estimate/heldout.csv", "today/estimates.csv"} <= {"/".join(path.parts[-2:]) for path in files}
    texts = [f"{path.relative_to(folder)} {path.read_text(encoding='utf-8')}" for path in files]
    for text in (str(results), str(predictions), *texts):
        # The settings' table and the page's anchors keep their name.
        assert re.findall(r'(?i).{0,40}forecast(?!\.\w|").{0,40}', text) == []


def test_compare_says_which_variant_is_an_estimate(made, tmp_path):
    plan = {"variants": {"ahead": {"forecast": {"same_day": False}}, "now": {}}}
    scores = diurna.compare(made[0] / "study", plan, tmp_path / "out", settings={"ratings": {"stress": {}}}).scores
    assert scores.sort_values("error")["variant"].tolist() == ["now (same-day estimate)", "ahead"]
    assert not re.search(r"(?i)forecast(?!\.\w)", (tmp_path / "out/report.html").read_text(encoding="utf-8"))


def so_far(folder, recordings, reports, untimed=None):
    (write_study(folder, recordings, TOML) / "reports.csv").write_text(reports, encoding="utf-8")
    features = features_of(folder)
    return days_so_far(features, AnswerHours.fit(features.study, DATES[0] + 365 * DAY, untimed), ["a"]).set_index(
        "date"
    )


def test_no_feature_rests_on_a_later_sample_of_any_kind(tmp_path):
    def recordings(planted):
        rng, minute = np.random.default_rng(0), np.arange(3 * 1440)
        later = planted * (minute >= 2 * 1440 + 14 * 60 + 20)
        counts = rng.poisson(np.where(minute % 1440 > 420, 200, 0.3)) * (minute < 2 * 1440 + 13 * 60 + 20)
        beats = pd.Timestamp("2024-01-03 14:00") + pd.to_timedelta(np.cumsum(rr := rng.normal(800, 30, 3000)), "ms")
        return {
            # An hour's stillness before the answer would be no wear if it went on.
            "a/counts.parquet": series(DATES[0], len(minute), activity=counts + 500 * later),
            "a/hours.parquet": series(DATES[0], 72, "h", steps=100 + 900 * later[59::60]),
            "a/days.parquet": series(DATES[0], 3, "D", resting_hr_bpm=60 + 9 * later[1439::1440]),
            "a/beats.parquet": pd.DataFrame({"time": beats, "rr_ms": rr})[: 1530 if planted else None],
        }

    reports = "person,time,stress\na,2024-01-02 15:00,3\na,2024-01-03 14:20:59,5"
    plain, planted = (so_far(tmp_path / str(one), recordings(one), reports) for one in (0, 1))
    pd.testing.assert_frame_equal(plain, planted, check_like=True)
    today = plain.loc["2024-01-03"]
    assert (today["sleep_wake_h"], today["last_worn_h"]) == (pytest.approx(7, abs=0.2), pytest.approx(14 + 1 / 3))
    assert today["hr_bpm_mean"] == pytest.approx(75, abs=1)
    assert "resting_hr_bpm_mean" not in today


@pytest.mark.parametrize(
    ("reports", "untimed", "hours"),
    [
        # Several answers, none, one in the small hours, and a date alone.
        (
            "person,time,stress\na,2024-01-01 09:30,1\na,2024-01-01 20:00,2\na,2024-01-04 01:00,3",
            None,
            [9.5, 9.5, 24, 16.75],
        ),
        ("person,date,time,stress\na,2024-01-01,18:00,1\na,2024-01-02,,2", None, [18, np.nan, 18, 18]),
        (
            "person,date,timestamp,stress\na,2024-01-01,2024-01-01 18:00,1\na,2024-01-02,2024-01-03 08:00,2",
            None,
            [18, 24, 21, 21],
        ),
        ("person,date,stress\na,2024-01-01,1\na,2024-01-02,2", 21, [21] * 4),
        # The phone was abroad, and the recordings' clock showed noon.
        ("person,time,stress\na,2024-01-01T20:00+02:00,1\na,2024-01-02T12:00-06:00,2", None, [12] * 4),
    ],
)
def test_where_a_day_ends(tmp_path, reports, untimed, hours):
    recordings = {
        "a/minutes.parquet": series(DATES[0], 4 * 1440, hr_bpm=70 + np.arange(4 * 1440) % 9),
        "a/days.parquet": series(DATES[0], 4, "D", steps=9000),
    }
    days = so_far(tmp_path, recordings, reports, untimed).reindex(DATES[:4])
    np.testing.assert_allclose(days["last_worn_h"], hours)
    assert days.reindex(columns=["steps_sum"])["steps_sum"].notna().tolist() == [hour == 24 for hour in hours]


@pytest.mark.parametrize("answered", ["2024-01-05T08:00+09:00", "2024-01-05T06:00+14:00"])
def test_an_answer_from_a_zone_far_ahead_gets_nothing_of_yesterday_after_it(tmp_path, answered):
    """It is still 4 January in Chicago, and before the person's usual hour."""
    moment = pd.Timestamp(answered).tz_convert("America/Chicago").tz_localize(None)

    def visible(planted):
        table = series(DATES[0], 6 * 1440, hr_bpm=70 + np.arange(6 * 1440) % 9)
        table["hr_bpm"] += planted * 30 * (table["time"] >= moment)
        folder = write_study(tmp_path / str(planted), {"a/a.parquet": table[: 5500 if planted == 2 else None]}, TOML)
        reports = f"person,time,stress\na,2024-01-02T21:00-06:00,1\na,{answered},2"
        (folder / "reports.csv").write_text(reports, encoding="utf-8")
        tables = DayTables(features_of(folder), ["stress"], 0, same_day=AnswerHours(21, 0))
        return pd.concat([tables[kind].set_index("date")[: DATES[3]] for kind in ("crafted", "wear")], axis=1)

    plain = visible(0)
    for changed in (1, 2):
        pd.testing.assert_frame_equal(plain, visible(changed))
    assert plain["hr_bpm_mean"].notna().tolist() == [False, True, True, True, False]
    assert plain.loc[DATES[2], "last_worn_h (so far)"].iloc[0] == moment.hour


def test_an_answer_that_comes_later_moves_its_days_end(tmp_path):
    recordings = {"a/minutes.parquet": series(DATES[0], 2 * 1440, hr_bpm=70 + np.arange(2 * 1440) % 9)}
    first = "person,time,stress\na,2024-01-01 18:00,1"
    assert so_far(tmp_path, recordings, first)["last_worn_h"].tolist() == [18, 18]
    assert so_far(tmp_path, {}, f"{first}\na,2024-01-02 11:00,1")["last_worn_h"].tolist() == [18, 11]


def test_what_cannot_be_estimated_is_refused(small):
    with pytest.raises(DiurnaError, match=r"have only dates.*answered_after_hour"):
        run_forecast(small, diurna.Settings(forecast={"same_day": True}))
    with pytest.raises(DiurnaError, match="whole days only"):
        diurna.Settings(preset="paper", forecast={"same_day": True})


def test_a_summary_of_the_day_is_left_out_however_it_is_stamped(tmp_path):
    """The clocks go back on 3 November, so that 24 hours of it have passed by the answer."""
    recordings = {
        "a/minutes.parquet": series("2024-11-02", 1440, temp_c=34),
        "a/midnight.parquet": series("2024-11-02", 2, "D", calories=[2100, 2500]),
        "a/early.parquet": series("2024-11-02 00:02:11", 2, "D", resting_hr_bpm=[60, 70]),
        "a/hourly.parquet": series("2024-11-02 09:07", 6, "h", distance_m=[100] * 5 + [5000]),
    }
    record = (
        '<Record type="HKQuantityTypeIdentifierStepCount" sourceName="Band" unit="count" value="9000" '
        'startDate="2024-11-02 00:00:00 -0500" endDate="2024-11-02 23:59:59 -0500"/>'
    )
    (write_study(tmp_path, recordings, TOML) / "recordings/a/export.xml").write_text(
        f"<HealthData>{record}</HealthData>", encoding="utf-8"
    )
    days = so_far(tmp_path, {}, "person,time,stress\na,2024-11-02 14:30,1\na,2024-11-03 23:30,2")
    assert days.filter(regex="calories|resting|steps").columns.tolist() == []
    assert days.filter(regex="distance_m_(max|mean)").max().max() <= 100


def test_last_night_is_judged_with_the_whole_of_yesterday(tmp_path):
    """Yesterday's evening, after its own answer, is no gap in which the device might have lain on a table."""
    minute = np.arange(3 * 1440) % 1440
    counts = np.random.default_rng(0).poisson(200, len(minute)) * (minute >= 420) * (minute < 1380)
    counts[np.isin(minute, [1410, 100, 150, 260, 330])] = 60
    recordings = {"a/counts.parquet": series(DATES[0], len(minute), activity=counts)}
    today = so_far(tmp_path, recordings, "person,time,stress\na,2024-01-02 15:00,1\na,2024-01-03 15:00,2").iloc[-1]
    assert today[["coverage", "sleep_length_h"]].tolist() == pytest.approx([15 / 24, 8], abs=0.01)


@pytest.mark.parametrize("label", ["temp_c_mean (so far)", "temp_c_mean (sensor)", "not worn"])
def test_a_rating_may_not_have_the_name_of_a_column_that_is_made(made, label):
    features, hours = made[1].features, AnswerHours(12, 12)
    assert DayTables(features, ["temp_c_mean", "mood (so far)", "mood (sensor)"], 0, same_day=hours)["crafted"].size
    with pytest.raises(DiurnaError, match=re.escape(f"{label!r} has the name of a column that Diurna makes")):
        DayTables(features, ["temp_c_mean", label], 0, same_day=hours)


def test_results_are_saved_in_a_new_folder_that_is_given_as_text(made, tmp_path):
    made[1].forecast.save(str(tmp_path / "estimate"))
    assert len(pd.read_csv(tmp_path / "estimate/heldout.csv")) == len(made[1].forecast.heldout)
    diurna.extract_features(made[0] / "study").save(str(tmp_path / "features"))
    assert len(pd.read_parquet(tmp_path / "features/days.parquet")) == len(made[1].features.days)
