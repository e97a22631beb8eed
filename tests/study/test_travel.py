import numpy as np
import pandas as pd
import pytest

import diurna
from diurna.readers.dispatch import read_recording
from diurna.settings.study import StudySettings
from diurna.study.item9 import with_travellers_dates
from tests.readers.device_files import apple_text
from tests.studies import features_of, series, write_study

HOME, AWAY = "America/New_York", "Asia/Tokyo"
TOML = f'timezone = "{HOME}"\n'
LEAVES, RETURNS = pd.Timestamp("2024-05-08 12:00", tz=HOME), pd.Timestamp("2024-05-12 12:00", tz=AWAY)
TRIP = f'[[people.a.trips]]\ntimezone = "{AWAY}"\nstart = 2024-05-08\nend = 2024-05-12\n'


@pytest.fixture(scope="module")
def journey():
    """Asleep from 23:00 to 07:00 wherever the person is, every five minutes."""
    utc = pd.date_range("2024-05-06 04:00", "2024-05-15 03:55", freq="5min", tz="UTC")
    local = [moment.tz_convert(AWAY if LEAVES <= moment < RETURNS else HOME) for moment in utc]
    asleep = np.array([moment.hour >= 23 or moment.hour < 7 for moment in local])
    rng = np.random.default_rng(0)
    activity = np.where(asleep, 40 * (np.arange(len(utc)) % 29 == 0), rng.integers(300, 900, len(utc)))
    return pd.DataFrame({"utc": utc, "time": [moment.isoformat() for moment in local], "activity": activity})


def assert_follows_the_traveller(days, quality):
    days = days.set_index("date")
    settled = days.loc[pd.to_datetime([f"2024-05-{day:02}" for day in (7, 8, 10, 11, 13, 14)])]
    np.testing.assert_allclose(settled[["sleep_onset_h", "sleep_wake_h", "sleep_length_h"]], [[-1, 7, 8]] * 6, atol=0.3)
    assert days["coverage"].tolist() == [1] * 9
    assert quality[quality["reason"].str.contains("time zone changes")]["date"].tolist() == ["2024-05-09", "2024-05-11"]


@pytest.mark.parametrize("layout", ["one file", "a file a day", "trip"])
def test_a_travellers_days_follow_the_clock_where_they_are(tmp_path, journey, layout):
    table = journey[["time", "activity"]]
    files = {
        "one file": {"a/x.csv": table},
        "a file a day": {f"a/{day}.csv": rows for day, rows in table.groupby(table["time"].str[:10])},
        "trip": {"a/x.parquet": table.assign(time=journey["utc"])},
    }[layout]
    files["a/daily.csv"] = series("2024-05-06", 9, "D", score=range(9))
    features = features_of(write_study(tmp_path, files, TOML + TRIP * (layout == "trip")))
    assert_follows_the_traveller(features.days, features.quality)
    assert features.days["score_mean"].tolist() == list(range(9))
    assert "score" not in features.channels
    minutes = features.person("a").minutes
    assert (minutes["time"].diff()[1:] == pd.Timedelta("1min")).all()
    assert minutes["activity"].sum() == pytest.approx(journey["activity"].sum())


@pytest.mark.parametrize(
    ("zone", "offsets_h"), [("America/Chicago", [-6, -5]), ("+05:30", [5.5]), ("Etc/UTC", []), ("Europe/London", [])]
)
def test_typed_times_state_the_offsets_of_their_zone(tmp_path, zone, offsets_h):
    times = pd.date_range("2024-03-09", periods=3000, freq="min", tz="UTC").tz_convert(zone)
    table = pd.DataFrame({"time": times, "hr_bpm": 60 + np.arange(3000) % 7})
    table.to_parquet(tmp_path / "x.parquet")
    table.to_csv(tmp_path / "x.csv", index=False)
    typed, spelt = (read_recording(tmp_path / name, StudySettings()).stays for name in ("x.parquet", "x.csv"))
    assert typed == spelt
    assert [offset_s / 3600 for *_, offset_s in typed] == offsets_h


def test_a_trip_that_is_declared_later_gives_the_same_days(tmp_path, journey):
    study = write_study(tmp_path, {"a/x.parquet": journey[["utc", "activity"]].rename(columns={"utc": "time"})}, TOML)
    assert features_of(study).days["sleep_onset_h"][4] == pytest.approx(10, abs=0.3)
    (study / "study.toml").write_text(TOML + TRIP)
    features = features_of(study)
    assert_follows_the_traveller(features.days, features.quality)


def test_a_file_that_states_its_offsets_needs_no_zone(tmp_path, journey):
    journey[["time", "activity"]].to_csv(tmp_path / "x.csv", index=False)
    tables = diurna.extract_features(tmp_path / "x.csv")
    assert_follows_the_traveller(tables.days, tables.quality)

    record = '<Record type="HKQuantityTypeIdentifierHeartRate" startDate="{0}" endDate="{0}" value="{1}"/>'
    moments = ["2024-05-06 23:30:00 -0400", "2024-05-09 00:30:00 +0900"]
    (tmp_path / "export.xml").write_bytes(apple_text(map(record.format, moments, (60, 70))))
    hours = diurna.extract_features(tmp_path / "export.xml").hours.dropna(subset="hr_bpm")
    assert list(zip(hours["date"].dt.day, hours["hour"], strict=True)) == [(6, 23), (9, 0)]


def test_summer_time_and_a_servers_offset_are_no_journey(tmp_path):
    table = series("2024-03-08", 4 * 24, "h", zone=HOME, hr_bpm=60)
    files = {"a/watch.csv": table, "a/server.csv": series("2024-03-07", 6 * 24, "h", zone="Etc/GMT-9", light=1)}
    assert features_of(write_study(tmp_path, files, TOML)).person("a").timezone == HOME


def test_answers_and_segments_follow_stated_trips(tmp_path):
    write_study(tmp_path, {f"{person}/x.csv": series("2024-05-06", 9, steps=1) for person in "ab"}, TOML + TRIP)
    (tmp_path / "reports.csv").write_text("person,time,stress\na,2024-05-09T23:00Z,3\nb,2024-05-09T23:00Z,4\n")
    rows = [f"{person},2024-05-10 09:00,2024-05-10 10:00,calm\n" for person in "ab"]
    rows.append("a,2024-05-10T15:00Z,2024-05-10T16:00Z,tense\n")
    (tmp_path / "segments.csv").write_text("person,start,end,label\n" + "".join(rows))
    study = diurna.open_study(tmp_path)
    assert study.reports["date"].dt.day.tolist() == [10, 9]
    assert study.segments["start"].dt.hour.tolist() == [0, 15, 13]


def test_answers_and_segments_follow_the_offsets_in_a_persons_files(tmp_path, journey):
    files = {"a/x.csv": journey[["time", "activity"]], "b/x.csv": series("2024-05-06", 9, "D", steps=1)}
    write_study(tmp_path, files, TOML)
    (tmp_path / "reports.csv").write_text("person,time,stress\na,2024-05-09T23:00Z,3\nb,2024-05-09T23:00Z,4\n")
    rows = [f"{person},2024-05-10 09:00,2024-05-10 10:00,calm\n" for person in "ab"]
    (tmp_path / "segments.csv").write_text("person,start,end,label\n" + "".join(rows))
    study = features_of(tmp_path).study
    assert study.reports["date"].dt.day.tolist() == [10, 9]
    assert study.segments["start"].dt.hour.tolist() == [0, 13]


def test_the_two_nights_of_a_date_that_the_date_line_repeats_are_not_a_night_and_a_nap(tmp_path):
    """The 8th has a night of 7 hours in Tokyo, and one of 8 in Los Angeles that begins on its 7th."""
    utc = pd.date_range("2024-05-06", periods=5 * 288, freq="5min", tz=AWAY)
    leaves = pd.Timestamp("2024-05-08 11:00", tz=AWAY)
    local = [moment if moment < leaves else moment.tz_convert("America/Los_Angeles") for moment in utc]
    asleep = [int(moment.hour >= 23 or moment.hour < (6 if moment < leaves else 7)) for moment in local]
    table = pd.DataFrame({"time": [moment.isoformat() for moment in local], "asleep": asleep})
    days = features_of(write_study(tmp_path, {"a/x.csv": table}, f'timezone = "{AWAY}"')).days
    found = days[["sleep_onset_h", "sleep_length_h", "sleep_other_h"]][1:4]
    np.testing.assert_allclose(found, [[-1, 7, 0], [-1, 8, 0], [-1, 8, 0]])


def test_item_9_has_the_date_of_its_assessment_wherever_the_person_was(tmp_path, journey):
    study = write_study(tmp_path / "study", {"a/x.csv": journey[["time", "activity"]]}, TOML)
    (study / "assessments.csv").write_text("person,time,phq9,item9\na,2024-05-09T23:00Z,14,2\n")
    travelled = features_of(study).study
    listed = with_travellers_dates(diurna.read_item9(study), travelled, None)
    assert listed["date"].tolist() == travelled.assessments["date"].tolist() == [pd.Timestamp("2024-05-10")]


def test_a_job_with_a_traveller_goes_on_if_someone_joins_meanwhile_and_stops_if_someone_leaves(tmp_path, journey):
    write_study(tmp_path, {"b/x.csv": journey[["time", "activity"]]}, TOML)
    (reports := tmp_path / "reports.csv").write_text("person,time,stress\nb,2024-05-09T23:00Z,3\n")
    alone = diurna.open_study(tmp_path)
    (people := tmp_path / "people.csv").write_text("person\na\nb\n")
    reports.write_text(reports.read_text() + "a,2024-05-09T23:00Z,4\n")
    both, features = diurna.open_study(tmp_path), diurna.build_features(alone)
    assert_follows_the_traveller(features.days, features.quality)
    assert features.study.reports[["person", "stress"]].to_numpy().tolist() == [["b", 3]]
    for table in (people, reports):
        table.write_text(table.read_text().replace("\na", "\nc"))
    with pytest.raises(OSError, match="during this run"):
        diurna.build_features(both)
