"""The published studies, read as they are, against what pandas makes of the same files."""

import tomllib
from pathlib import Path

import pandas as pd
import pytest

import diurna
from diurna.settings import make_settings
from diurna.study.cache import load_signals, person_sources
from examples.studies import build_study
from tests.studies import features_of
from tests.study.laid_out import cached_files, refreshed_files

EXAMPLES = sorted((Path(__file__).parents[2] / "examples").glob("*.toml"))


@pytest.mark.parametrize("path", EXAMPLES, ids=[path.stem for path in EXAMPLES])
def test_a_studys_settings_are_short_and_valid(path):
    assert make_settings(tomllib.loads(text := path.read_text())).sources
    assert len(text.splitlines()) <= 30


# By the start of a line of each draft, the line that takes its place. With a "+", it is added before that line.
EDITS = {
    "ssaqs": {
        "# timezone": 'timezone = "America/Mexico_City"',
        "channels.spo2_pct": "channels.oxygen_percent.missing = [50]",
        "columns = { spo2_pct": 'columns = { oxygen_percent = "value" }',
        'keep = ["rmssd"': 'keep = ["rmssd"]',
    },
    "insa": {
        "ratings.mood": 'ratings.mood = { range = [1, 5], bad = "high" }',
        'keep = ["sex"': 'keep = ["sex", "age", "BMI", "insomnia"]',
        'columns = { person = "ID", day = "ActivityDate", steps': 'columns = { person = "ID", day = "ActivityDate", '
        'steps = "TotalSteps", minutes_asleep = "TST", minutes_awake = "WASO", bedtime_h = "SO.num", '
        'sleeping_heart_rate = "HR_NREM" }',
        "next_day": 'next_day = ["TST", "WASO", "SO.num", "HR_NREM"]',
        'keep = ["TIB"': "keep = []",
    },
    "depresjon": {
        '+keep = ["gender"': 'recode = { gender = { 1 = "female", 2 = "male" } }',
        'files = ["{case': 'files = "scores.csv"',
        "+words": 'columns = { person = "number", case = "number", days = "days" }',
        "words": 'recode = { case = { "condition*" = 1, "control*" = 0 } }',
    },
    "stress_predict": {
        "# timezone": 'timezone = "Europe/Dublin"',
        "+id_like": 'recode = { label = { 0 = "rest", 1 = "stress" } }',
    },
    "fitabase": {
        'columns = { person = "Id", date = "Act': 'columns = { person = "Id", date = "ActivityDate", '
        'very_active_minutes = "VeryActiveMinutes", sedentary_minutes = "SedentaryMinutes" }',
        'keep = ["TotalDistance"': 'keep = ["Calories"]',
        'columns = { person = "Id", date = "Sleep': 'columns = { person = "Id", date = "SleepDay", '
        'minutes_asleep = "TotalMinutesAsleep", minutes_in_bed = "TotalTimeInBed" }',
        'keep = ["TotalSleep': "keep = []",
    },
}


def first_persons_samples(study):
    source = next(iter(person_sources(study)))
    signals = [one for file in refreshed_files(source) for one in load_signals(source, file, 0, 2**62)]
    return sorted((one.time_ns.tobytes(), one.values.tobytes(), one.channel) for one in signals)


@pytest.mark.parametrize(
    ("name", "people", "table", "rows"),
    [
        ("ssaqs", 35, "reports", 3133),
        ("insa", 93, "reports", 4932),
        ("depresjon", 55, "assessments", 55),
        ("stress_predict", 35, "segments", 238),
        ("fitabase", 33, "people", 33),
    ],
)
def test_the_draft_gives_the_same_study_after_at_most_five_edits(data, tmp_path, name, people, table, rows):
    lines = diurna.init(data / name).splitlines()
    for start, line in EDITS[name].items():
        [place] = [at for at, own in enumerate(lines) if own.startswith(start.removeprefix("+"))]
        lines[place : place + (not start.startswith("+"))] = [line]
    (tmp_path / "draft.toml").write_text("\n".join(lines), encoding="utf-8")
    study, draft = map(diurna.open_study, (build_study(name, data, tmp_path / name), tmp_path / "draft.toml"))
    assert len(EDITS[name]) <= 5
    assert (len(study.people), len(getattr(study, table))) == (people, rows)
    for each in {"people", table}:
        pd.testing.assert_frame_equal(getattr(draft, each), getattr(study, each), check_like=True)
    assert (draft.ratings, draft.recordings.keys()) == (study.ratings, study.recordings.keys())
    assert draft.settings.timezone == study.settings.timezone
    # SSAQS's example gives three channels plainer names.
    names = {"rmssd": "rmssd_ms", "overall_score": "sleep_score", "deep_sleep_in_minutes": "deep_sleep_minutes"}
    drafted = [(*samples, names.get(channel, channel)) for *samples, channel in first_persons_samples(draft)]
    assert drafted == first_persons_samples(study)


def test_the_nurses_events_are_on_their_own_clock(data, tmp_path):
    segments = diurna.open_study(build_study("nurses", data, tmp_path)).segments
    events = pd.read_excel(data / "nurses_labels/SurveyResults.xlsx", engine="openpyxl", na_values="na")
    events = events.dropna(subset="Stress level")
    starts = events["date"] + pd.to_timedelta(events["Start time"].astype(str))
    local = segments["start"].dt.tz_convert("America/Chicago").dt.tz_localize(None)
    assert set(zip(segments["person"], local, segments["label"], strict=True)) == set(
        zip(events["ID"].astype(str), starts, events["Stress level"], strict=True)
    )


def test_insas_nights_fall_on_the_day_after_their_rows(data, tmp_path):
    people = {"where": {"ID": ["s001", "s002", "s003"]}}
    settings = tomllib.loads((build_study("insa", data, tmp_path) / "study.toml").read_text())
    days = features_of(tmp_path, {"sources": [source | people for source in settings["sources"]]}).days
    rows = pd.read_csv(data / "insa/ema.csv").query("ID <= 's003'").dropna(subset="TST")
    nights = zip(rows["ID"], pd.to_datetime(rows["ActivityDate"] + 1, unit="D"), rows["TST"], strict=True)
    assert set(days[["person", "date", "minutes_asleep_mean"]].dropna().itertuples(index=False, name=None)) == set(
        nights
    )


def test_fitabases_minutes_add_up_to_each_persons_steps(data, tmp_path):
    found = {
        int(person): sum(one.values.sum() for file in files for one in load_signals(source, file, 0, 2**62, ["steps"]))
        for person, (source, files) in cached_files(build_study("fitabase", data, tmp_path)).items()
    }
    minutes = pd.read_csv(data / "fitabase/minuteStepsWide_merged.csv", index_col=[0, 1])
    assert found == minutes.sum(axis=1).groupby("Id").sum().to_dict()
