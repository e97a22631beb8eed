"""A long record is stored by period, and one more day leaves the earlier periods alone."""

import numpy as np
import pandas as pd
import pytest

from diurna.features import refresh, tables
from diurna.features.daily import day_features
from diurna.features.day_grid import DayGrid
from diurna.features.episodes import flagged_episodes
from diurna.features.measures import LOOK_BACK_DAYS
from tests.features.test_person import assert_same_as_from_nothing, beats, watch
from tests.studies import features_of, series, write_study
from tests.study.test_cache import DAMAGES, flip_a_bit

DATES = pd.date_range("2024-02-20", periods=41)


def counts(random, still_share=0.1):
    """A night and a day of counts. Someone who is still for most minutes never ends their rest."""
    hour = np.arange(1440) / 60
    awake = (hour > random.uniform(5, 9)) & (hour < random.uniform(21, 24))
    return random.poisson(300, 1440) * (random.random(1440) > np.where(awake, still_share, 0.97))


def upload(study, days, seed=0, **channels):
    for day in days:
        table = series(DATES[day], 1440, activity=counts(np.random.default_rng([day, seed])), **channels)
        write_study(study, {f"a/{day}.parquet": table})
    return study


@pytest.fixture
def study(tmp_path):
    upload(tmp_path / "study", [day for day in range(32) if day not in (9, 10)])
    return write_study(tmp_path / "study", {"a/beats.parquet": beats(DATES[3] + pd.Timedelta(hours=12))})


def test_a_long_record_gives_the_numbers_of_a_run_from_nothing_whatever_changes(study, tmp_path):
    def remove(*days):
        for day in days:
            (study / f"recordings/a/{day}.parquet").unlink()

    features_of(study)
    changes = [
        lambda: upload(study, [32, 33]),
        lambda: upload(study, [34], light=5),
        lambda: upload(study, [40]),
        lambda: upload(study, [9]),
        lambda: upload(study, [20], seed=1),
        lambda: remove(40, 34, 33),
        lambda: remove(0),
    ]
    for change in changes:
        change()
        assert_same_as_from_nothing(study, tmp_path)
    features = features_of(study)
    assert features.channels == ["activity", "hr_bpm"]
    assert features.days["sleep_midpoint_deviation_h"].count() > 20
    assert features.days["waking_hr_bpm"].count() == 1


def test_one_more_day_neither_reads_nor_writes_an_earlier_period(study, monkeypatch):
    (period,) = features_of(study).person("a").periods
    reads, writes = watch(monkeypatch, refresh, "read_table"), watch(monkeypatch, refresh, "write_period")
    person = features_of(upload(study, [32])).person("a")
    assert reads == writes == []
    assert person.periods == [period]
    assert person.minutes["date"].nunique() == 31


def test_a_period_is_kept_for_a_running_job_and_goes_with_its_days(study):
    running = features_of(study)
    expected, folder = running.person("a").minutes, running.person("a").source.cache
    features_of(upload(study, [2], seed=1))
    pd.testing.assert_frame_equal(running.person("a").minutes, expected)
    del running
    for file in study.glob("recordings/a/*"):
        file.rename(study / file.name)
    (study / "3.parquet").rename(study / "recordings/a/3.parquet")
    assert [*folder.glob("tables-*")] != [features_of(study).person("a").tables_file] == [*folder.glob("tables-*")]


@DAMAGES
def test_a_damaged_period_is_rebuilt(study, damage):
    person = features_of(study).person("a")
    expected = person.minutes
    damage(person.source.cache / person.periods[0].file)
    pd.testing.assert_frame_equal(features_of(study).person("a").minutes, expected)


def test_a_period_that_the_disk_garbled_stops_one_job_only(study, monkeypatch):
    monkeypatch.setattr(tables, "file_state", lambda path: [1] if path.exists() else None)
    person = features_of(study).person("a")
    expected = person.minutes
    flip_a_bit(person.source.cache / person.periods[0].file)
    with pytest.raises(OSError, match="during this run"):
        features_of(study).person("a").read_table("minutes")
    pd.testing.assert_frame_equal(features_of(study).person("a").minutes, expected)


@pytest.mark.parametrize("seed", range(4))
def test_no_measure_rests_on_a_day_before_the_look_back(seed):
    """With rests of many days, gaps, and a flag that sticks."""
    random = np.random.default_rng(seed)
    shares = random.choice([0.1, 0.8], 10).repeat(random.integers(1, 8, 10))
    activity = np.array([counts(random, share) for share in shares], float)
    asleep = np.where(random.random((len(shares), 1)) < 0.2, activity == 0, np.nan)
    dates = DATES[0] + pd.to_timedelta(random.choice([1] * 9 + [3], len(shares)).cumsum(), "D")

    def measures(days):
        grid = DayGrid(dates[days], {"activity": activity[days], "asleep": asleep[days]})
        return pd.DataFrame(day_features(grid, ["sleep", "rhythm"])).drop(columns="sleep_midpoint_deviation_h")

    last_rows = [measures(slice(max(day - LOOK_BACK_DAYS, 0), day + 1))[-1:] for day in range(len(dates))]
    pd.testing.assert_frame_equal(pd.concat(last_rows, ignore_index=True), measures(slice(None)), rtol=1e-12)


def test_the_evening_before_a_gap_is_no_sleep_of_the_day_after_it():
    activity = np.full((2, 1440), 300.0)
    activity[0, -150:] = activity[1, :420] = 0
    sleep = DayGrid(DATES[[0, 20]], {"activity": activity}).sleep
    assert (sleep.wake_h[1], sleep.other_h[1]) == (7, 0)
    assert flagged_episodes(activity[0] == 0, [0, 2880], [1440, 4320]) == [[], []]


def test_a_night_that_runs_into_a_day_of_sitting_belongs_to_its_own_date():
    """From the first evening to the third morning, too few minutes have movement for the rest to end."""
    activity = np.full((3, 1440), 300.0)
    activity[1] = np.resize([300, 8, 8, 8], 1440)
    activity[:, :420] = activity[:, -60:] = 0
    activity[:, 10:420:20] = activity[:, -50::20] = 30
    sleep = DayGrid(DATES[:3], {"activity": activity}).sleep
    np.testing.assert_array_equal([sleep.onset_h[1:], sleep.wake_h[1:], sleep.other_h[1:]], [[-1, -1], [7, 7], [0, 0]])
    assert sleep.asleep[1].sum() == 8 * 60


@pytest.mark.parametrize("first", [0, 1])
def test_a_device_that_is_put_on_in_the_small_hours_gives_no_sleep_whether_or_not_it_was_worn_weeks_ago(first):
    activity = np.tile(np.repeat([np.nan, 0, 300], [150, 330, 960]), (2, 1))
    assert np.isnan(DayGrid(DATES[[0, 20]][first:], {"activity": activity[first:]}).sleep.wake_h[-1])


@pytest.mark.parametrize("days", [2, 3])
def test_the_sleep_of_a_short_day_of_travel_does_not_rest_on_the_next(days):
    """The day ends at 07:00, two and a half hours into a gap that goes on."""
    lengths = [1440, 420, 1440]
    minutes = {
        "date": DATES[:3].repeat(lengths),
        "wall_minute": np.concatenate([np.arange(length) for length in lengths]),
        "activity": np.repeat([300, 0, 300, np.nan, 300], [1320, 300, 90, 400, 1190]),
    }
    assert DayGrid.from_minutes(pd.DataFrame(minutes)[: sum(lengths[:days])]).sleep.wake_h[1] == 3


def test_a_stray_date_takes_no_other_day_from_a_traveller(tmp_path):
    """The last date in Tokyo has begun, though it has not at home."""
    stray = series("2000-01-01", 60, zone="UTC", hr_bpm=60)
    recordings = {
        "a/stray.parquet": stray,
        "a/trip.parquet": series("2024-02-20 06:00", 7 * 1440, zone="UTC", hr_bpm=70),
    }
    trip = '[[people.a.trips]]\ntimezone = "Asia/Tokyo"\nstart = 2024-02-24\nend = 2024-03-05\n'
    features = features_of(write_study(tmp_path / "study", recordings, f'timezone = "America/Chicago"\n{trip}'))
    assert features.days["date"].tolist() == DATES[:8].tolist()
    assert features.person("a").minutes["hr_bpm"].count() == 7 * 1440
    assert len(set(features.day_keys)) == 8
