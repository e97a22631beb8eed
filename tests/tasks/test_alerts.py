from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import diurna
from diurna.tasks.alerts import Watch
from tests.report.pages import text_of
from tests.studies import features_of, series, write_study

OLD_MODEL = Path(__file__).parents[1] / "fixtures/model_v1/model"
START, DAY = pd.Timestamp("2024-01-01"), pd.Timedelta(days=1)


def study_of(folder, answers, recordings, start=START):
    """`answers` has each person's stress by the day's number."""
    write_study(folder, recordings, 'timezone = "UTC"\n[ratings.stress]\nbad = "high"')
    rows = [(person, start + day * DAY, stress) for person, own in answers.items() for day, stress in own.items()]
    pd.DataFrame(rows, columns=["person", "date", "stress"]).to_csv(folder / "reports.csv", index=False)
    pd.DataFrame({"person": list(answers)}).to_csv(folder / "people.csv", index=False)
    return folder


def steps(days, start=START, count=8000):
    return series(start, days, "D", steps=count + np.arange(days) % 3 * 200)


def test_a_model_of_format_1_watches_weekly_answers_late_joiners_and_answering(tmp_path):
    answers = {
        "steady": dict.fromkeys(range(112), 30),
        "weekly": {7 * week: 30 if week < 13 else 70 for week in range(16)},
        "late": {day: 30 if day < 102 else 100 for day in range(98, 112)},
        "stops": dict.fromkeys(range(90), 30),
        "new": {111: 90},
    }
    recordings = {f"{person}/a.parquet": steps(112) for person in list(answers)[:4]}
    predictions = diurna.predict(OLD_MODEL, study_of(tmp_path / "study", answers, recordings), tmp_path / "out")
    alerts = predictions.alerts.assign(day=(predictions.alerts["date"] - START).dt.days)
    assert alerts[["person", "kind", "day"]].to_numpy().tolist() == [
        ["stops", "fewer_answers", 92],
        ["weekly", "worsening", 98],
        ["late", "worsening", 104],
    ]
    assert alerts["detail"][0] == "Gave 0 of the last 3 answers due, against a usual 100%."
    summary = str(predictions)
    assert "worsening of stress or a fall in answering, because they have too few answers: new." in summary
    assert "because they have no recent answers: stops." in summary
    assert "silent device, because they have no folder of recordings: new." in summary
    page = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert "new a worsening of stress they have too few answers" in text_of(page, "alerts")
    assert "stops" in pd.read_csv(tmp_path / "out/unwatched.csv")["person"].tolist()


def test_people_who_miss_answers_at_their_usual_rate_raise_no_more_alerts_than_asked(tmp_path):
    rng = np.random.default_rng(0)
    answers = {
        f"p{at}": dict.fromkeys(np.flatnonzero(rng.random(182) < share), 30)
        for at, share in enumerate(np.linspace(0.5, 0.98, 200))
    }
    watch = Watch(features_of(study_of(tmp_path, answers, {"p0/a.parquet": steps(3)})), START + 181 * DAY)
    watch.answering()
    assert 0.8 < len(watch.alerts) / 100 < 2.6


def test_the_weekend_is_no_missed_answer_for_people_who_are_asked_on_three_weekdays(tmp_path):
    days = np.arange(140)
    asked = days[np.isin(days % 7, (0, 2, 4))]
    # Each misses a single Friday or Monday, which lies beside the weekend. One stops.
    answers = {f"p{day}": dict.fromkeys(asked[asked != day], 30) for day in asked[8:] if day % 7 != 2}
    answers["stops"] = dict.fromkeys(asked[asked < 100], 30)
    watch = Watch(features_of(study_of(tmp_path, answers, {"stops/a.parquet": steps(3)})), START + 139 * DAY)
    watch.answering()
    assert watch.alerts[["person", "baseline"]].to_numpy().tolist() == [["stops", pytest.approx(1, abs=0.05)]]
    assert watch.alerts["date"].item() <= START + 105 * DAY


def test_a_diary_does_not_hide_a_silent_device(tmp_path):
    bedtimes = pd.date_range(START + pd.Timedelta(hours=23), periods=9)
    diary = pd.DataFrame({"start": bedtimes, "end": bedtimes + pd.Timedelta(hours=8)})
    recordings = {"stops/a.parquet": steps(4), "stops/diary.csv": diary, "writes/diary.csv": diary}
    watch = Watch(features_of(write_study(tmp_path, recordings, 'timezone = "UTC"')), START + 9 * DAY)
    watch.devices(watch.last_date)
    assert watch.alerts[["person", "since"]].to_numpy().tolist() == [["stops", START + 4 * DAY]]


def test_people_who_answer_on_weekdays_or_now_and_then_raise_one_alert_when_they_stop(tmp_path):
    rng, days = np.random.default_rng(0), np.arange(60)
    answers = {f"p{at}": dict.fromkeys(days[rng.random(60) < 0.4], 30) for at in range(20)}
    answers["weekdays"] = dict.fromkeys(days[days % 7 < 5], 30)
    watch = Watch(features_of(study_of(tmp_path, answers, {"p0/a.parquet": steps(3)})), START + 120 * DAY)
    watch.answering()
    last_answers = {person: START + max(own) * DAY for person, own in answers.items()}
    after = watch.alerts[watch.alerts["date"] > watch.alerts["person"].map(last_answers)].set_index("person")
    assert sorted(after.index) == sorted(answers)
    assert after.loc["weekdays", "date"] <= last_answers["weekdays"] + 9 * DAY


def test_a_device_that_sends_zeros_or_nothing_is_silent(tmp_path):
    minutes = np.arange(10 * 1440)
    counts = np.random.default_rng(0).poisson(np.where(minutes % 1440 > 420, 200, 2))
    recordings = {
        "worn/a.parquet": series(START, len(minutes), activity=counts),
        "drawer/a.parquet": series(START, len(minutes), activity=counts * (minutes < 4 * 1440)),
        "boxed/a.parquet": series(START, len(minutes), activity=counts * 0),
    }
    study = write_study(tmp_path, recordings, 'timezone = "UTC"')
    (study / "recordings/empty").mkdir()
    watch = Watch(features_of(study), START + 9 * DAY)
    watch.devices(watch.last_date)
    alerts = watch.alerts.set_index("person")
    assert (alerts["since"] - START).dt.days.to_dict() == {"drawer": 4, "boxed": 0, "empty": 8}
    assert (alerts["date"] - START).dt.days.to_dict() == {"drawer": 5, "boxed": 9, "empty": 9}


@pytest.mark.parametrize(("days_ago", "silent"), [(1, []), (5, ["a", "b"]), (400, [])])
def test_the_clock_shows_when_everyone_has_fallen_silent(tmp_path, stopped_clock, days_ago, silent):
    start = pd.Timestamp.now().normalize() - (days_ago + 9) * DAY
    answers = {person: dict.fromkeys(range(10), 30) for person in "ab"}
    study = study_of(tmp_path, answers, {f"{person}/a.parquet": steps(10, start) for person in "ab"}, start)
    predictions = diurna.predict(OLD_MODEL, study)
    assert predictions.recent_alerts["person"].tolist() == silent
    assert ("Nothing has come from anyone" in str(predictions)) == bool(silent)
    assert ("the last with data from anyone" in str(predictions)) != bool(silent)


@pytest.mark.parametrize(
    ("gap_days", "days_ago", "flagged"),
    [(1, 2, []), (1, 3, ["a", "b"]), (1, 30, ["a", "b"]), (7, 6, []), (7, 12, ["a", "b"])],
)
def test_an_outage_raises_alerts_in_a_study_with_no_devices(tmp_path, stopped_clock, gap_days, days_ago, flagged):
    start = pd.Timestamp.now().normalize() - (days_ago + 9 * gap_days) * DAY
    answers = {person: dict.fromkeys(range(0, 10 * gap_days, gap_days), 30) for person in "ab"}
    (tmp_path / "recordings").mkdir()
    predictions = diurna.predict(OLD_MODEL, study_of(tmp_path, answers, {}, start))
    assert predictions.recent_alerts[["person", "kind"]].to_numpy().tolist() == [
        [one, "fewer_answers"] for one in flagged
    ]
    assert ("Nothing has come from anyone" in str(predictions)) == bool(flagged)
