import numpy as np
import pandas as pd
import pytest

from diurna.features.day_grid import DayGrid, moving_mean
from diurna.features.sleep import find_intense, find_sleep, sleep_measures
from diurna.tasks.forecast.inputs import DayTables
from tests.studies import features_of, series, write_study

HOUR = np.arange(1440) / 60


def sleeper(days=4, bed_h=23.0, wake_h=7.0, seed=0):
    """Counts with a twitch in one sleeping minute in twelve, and stillness in one waking minute in five."""
    rng = np.random.default_rng(seed)
    asleep = np.tile((HOUR - bed_h) % 24 < (wake_h - bed_h) % 24, (days, 1))
    counts = (rng.random(asleep.shape) < np.where(asleep, 0.08, 0.8)) * rng.gamma(3, 100, asleep.shape)
    return counts, asleep


def grid(**channels):
    return DayGrid(pd.date_range("2024-01-01", periods=len(next(iter(channels.values())))), channels)


@pytest.mark.parametrize(
    ("bed_h", "wake_h", "onset_h"), [(23, 7, -1), (2.5, 11, 2.5), (8, 15, 8), (21, 4, -3), (22, 11, -2)]
)
def test_planted_sleep_is_found(bed_h, wake_h, onset_h):
    counts, asleep = sleeper(bed_h=bed_h, wake_h=wake_h)
    sleep = find_sleep(grid(activity=counts))
    assert sleep.wake_h == pytest.approx([wake_h] * 4, abs=0.3)
    assert sleep.onset_h[1:] == pytest.approx([onset_h] * 3, abs=0.3)
    assert (sleep.asleep == asleep).mean() > 0.98


def test_the_unit_and_the_sensors_noise_floor_do_not_matter():
    counts, _ = sleeper()
    assert np.array_equal(
        find_sleep(grid(activity=counts)).asleep, find_sleep(grid(motion_g=counts / 4096 + 0.004)).asleep
    )


def test_steps_alone_cannot_tell_sleep_from_sitting():
    _, asleep = sleeper()
    steps = 40.0 * (~asleep & (np.random.default_rng(0).random(asleep.shape) < 0.25))
    sleep = find_sleep(grid(steps=steps))
    assert np.isnan([sleep.wake_h, sleep.length_h, sleep.other_h]).all()


def days_of(tmp_path, table, zone="Europe/Berlin"):
    return features_of(write_study(tmp_path, {"a/x.csv": table}, f'timezone = "{zone}"')).days


@pytest.mark.parametrize("channel", ["asleep", "activity"])
@pytest.mark.parametrize(("date", "hours"), [("2024-03-30", 7), ("2024-10-26", 9)])
def test_sleep_lasts_the_time_that_passed_when_the_clocks_change(tmp_path, channel, date, hours):
    wall = pd.date_range(date, periods=2800, freq="min", tz="Europe/Berlin").tz_localize(None)
    asleep = (wall.hour >= 23) | (wall.hour < 7)
    values = (
        asleep * 1 if channel == "asleep" else np.where(asleep & (wall.minute != 30), 0, 300 + wall.minute % 2 * 50)
    )
    night = days_of(tmp_path, pd.DataFrame({"time": wall, channel: values})).iloc[1]
    assert night[["sleep_onset_h", "sleep_wake_h", "sleep_length_h"]].tolist() == pytest.approx([-1, 7, hours])


@pytest.mark.parametrize(("bed_h", "wake_h"), [(11, 19), (12.5, 17.5), (14, 22)])
def test_a_day_sleeper_has_the_same_sleep_each_day(bed_h, wake_h):
    counts, asleep = sleeper(bed_h=bed_h, wake_h=wake_h)
    for channels, margin_h in (({"asleep": asleep * 1.0}, 1e-9), ({"activity": counts}, 0.3)):
        sleep = find_sleep(grid(**channels))
        np.testing.assert_allclose([sleep.onset_h, sleep.wake_h], [[bed_h] * 4, [wake_h] * 4], atol=margin_h)


def test_naps_and_a_split_night_stay_apart_from_the_main_sleep_and_sitting_is_neither():
    asleep = np.tile((HOUR < 2) | ((HOUR >= 4) & (HOUR < 9)) | ((HOUR >= 15) & (HOUR < 16)), (3, 1))
    rng = np.random.default_rng(0)
    counts = np.where(asleep, 200.0 * (rng.random(asleep.shape) < 0.03), rng.gamma(5, 100, asleep.shape))
    counts[:, 1140:1260] = rng.uniform(15, 40, (3, 120))
    for channels in ({"asleep": asleep * 1.0}, {"activity": counts}):
        sleep = find_sleep(grid(**channels))
        found = np.array([sleep.onset_h, sleep.length_h, sleep.other_h, sleep.other_count])
        np.testing.assert_allclose(found.T, [[4, 5, 3, 2]] * 3, atol=0.2)


def test_a_device_in_a_drawer_or_off_at_night_gives_no_sleep(tmp_path):
    counts, asleep = sleeper()
    drawer = counts.ravel().copy()
    drawer[1440 + 840 : 2880 + 840] = 0
    lengths_h = days_of(tmp_path / "drawer", series("2024-05-06", 5760, activity=drawer))["sleep_length_h"]
    np.testing.assert_allclose(lengths_h, [np.nan, 8, np.nan, 8], atol=0.3)
    counts[asleep], counts[:, 600:840] = 0, counts[:, 600:840] * (np.arange(240) % 9 == 0)
    days = days_of(tmp_path / "night", series("2024-05-06", 5760, activity=counts.ravel()))
    assert days.filter(like="sleep_").empty
    assert days["coverage"].tolist() == pytest.approx([16 / 24] * 4, abs=0.01)


def test_the_distance_from_the_usual_midpoint_goes_round_the_clock_and_looks_back_only():
    asleep = np.zeros(7 * 1440)
    for day, midpoint_h in enumerate([23, 25, 24, 24, 27.5, 14]):
        asleep[day * 1440 + int(midpoint_h * 60) - 180 :][:360] = 1
    found = sleep_measures(grid(asleep=asleep.reshape(7, 1440)))["sleep_midpoint_deviation_h"]
    np.testing.assert_allclose(found[:6], [np.nan] * 4 + [0, 3.5], atol=1e-6)


def test_forecasters_are_given_sleep_and_rhythm(tmp_path):
    table = series("2024-05-06", 6 * 1440, activity=sleeper(6)[0].ravel())
    given = DayTables(features_of(write_study(tmp_path, {"a/x.csv": table})), [], 0)["crafted"].iloc[-1]
    assert given[["sleep_length_h", "sleep_midpoint_deviation_h"]].tolist() == pytest.approx([8, 0], abs=0.3)
    assert given["activity_relative_amplitude"] > 0.7


def test_the_devices_flag_wins_and_keeps_naps_on_the_days_that_have_it():
    counts, _ = sleeper()
    flag = np.where(((HOUR >= 1) & (HOUR < 9)) | ((HOUR >= 15) & (HOUR < 16)), 1.0, np.nan) * np.ones((4, 1))
    flag[3] = np.nan
    sleep = find_sleep(grid(activity=counts, asleep=flag))
    assert np.array_equal(sleep.asleep[:3], flag[:3] == 1)
    assert sleep.onset_h[:3].tolist() == [1] * 3
    assert sleep.wake_h == pytest.approx([9, 9, 9, 7], abs=0.3)


def test_an_edge_that_was_not_recorded_is_unknown():
    counts, _ = sleeper()
    counts[2, 300:600] = np.nan
    sleep = find_sleep(grid(activity=counts))
    assert np.isnan(sleep.onset_h).tolist() == [True, False, False, False]
    assert np.isnan(sleep.wake_h).tolist() == [False, False, True, False]


@pytest.mark.parametrize("value", [0.0, 7.0, np.nan])
def test_a_flat_or_empty_recording_has_no_sleep(value):
    sleep = find_sleep(grid(activity=np.full((2, 1440), value)))
    assert not sleep.asleep.any()
    assert np.isnan(sleep.wake_h).all()


def test_later_days_change_nothing():
    counts, _ = sleeper()
    whole, start = find_sleep(grid(activity=counts * [[1], [1], [50], [50]])), find_sleep(grid(activity=counts[:2]))
    for name in vars(start).keys() - {"state", "_find_state"}:
        np.testing.assert_array_equal(getattr(start, name), getattr(whole, name)[:2])


def test_a_run_is_intense_and_a_walk_is_not():
    steps = np.zeros((1, 1440))
    steps[0, 600:630], steps[0, 900:930] = 100, 165
    assert np.flatnonzero(find_intense(grid(steps=steps), {})).tolist() == list(range(901, 929))
    assert find_intense(grid(steps=steps), {"steps": 90})[0, 610]
    counts, _ = sleeper(days=1)
    counts[0, 900:930] = 4000
    assert np.flatnonzero(find_intense(grid(activity=counts), {})).tolist() == list(range(899, 931))


def test_moving_mean_agrees_with_pandas():
    values = np.random.default_rng(0).normal(size=(1, 50))
    values[0, [0, 7, 8, 30]] = np.nan
    series = pd.Series(values[0])
    expected = series.rolling(5, center=True, min_periods=1).mean().where(series.notna())
    np.testing.assert_allclose(moving_mean(values, 5)[0], expected)


def test_an_evening_on_the_couch_is_not_sleep():
    counts, _ = sleeper()
    rng = np.random.default_rng(0)
    counts[:, 1140:1380] = (rng.random((4, 240)) < 0.6) * rng.uniform(8, 20, (4, 240))
    assert find_sleep(grid(activity=counts)).onset_h[1:] == pytest.approx([-1] * 3, abs=0.4)


def test_a_shower_or_a_charge_is_not_sleep_unless_a_pulse_shows_the_device_on():
    counts, asleep = sleeper()
    counts[~asleep] += 100
    counts[:, 430:490] = counts[:, 1140:1200] = 0
    alone = find_sleep(grid(activity=counts))
    np.testing.assert_allclose([alone.wake_h, alone.other_h], [[7] * 4, [0] * 4], atol=0.2)
    worn = find_sleep(grid(activity=counts, hr_bpm=np.full(counts.shape, 55.0)))
    np.testing.assert_allclose([worn.wake_h, worn.other_h], [[8.17] * 4, [1] * 4], atol=0.05)


def test_a_device_put_on_before_a_late_night_shows_that_night():
    counts, _ = sleeper(bed_h=2, wake_h=9)
    counts[1, 900:] = counts[2, :70] = np.nan
    assert find_sleep(grid(activity=counts)).length_h[2] == pytest.approx(7, abs=0.3)


@pytest.mark.parametrize(("rest_from_h", "length_h"), [(17.5, np.nan), (20.5, 10.5)])
def test_a_very_long_rest_with_a_spell_out_of_bed_may_not_be_one_sleep(rest_from_h, length_h):
    counts, _ = sleeper(bed_h=rest_from_h)
    counts[:, 22 * 60 : 22 * 60 + 25] = 400
    np.testing.assert_allclose(find_sleep(grid(activity=counts)).length_h[1:], length_h, atol=0.3)
