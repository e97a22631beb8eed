import numpy as np
import pandas as pd
import pytest

from diurna.features.day_grid import DayGrid, moving_mean
from diurna.features.sleep import find_intense, find_sleep

HOUR = np.arange(1440) / 60


def sleeper(days=4, bed_h=23.0, wake_h=7.0, seed=0):
    """Counts with a twitch in one sleeping minute in twelve, and stillness in one waking minute in five."""
    rng = np.random.default_rng(seed)
    asleep = np.tile((HOUR - bed_h) % 24 < (wake_h - bed_h) % 24, (days, 1))
    counts = (rng.random(asleep.shape) < np.where(asleep, 0.08, 0.8)) * rng.gamma(3, 100, asleep.shape)
    return counts, asleep


def grid(**channels):
    return DayGrid(pd.date_range("2024-01-01", periods=len(next(iter(channels.values())))), channels)


@pytest.mark.parametrize(("bed_h", "wake_h", "onset_h"), [(23, 7, -1), (2.5, 11, 2.5), (8, 15, 8), (21, 4, -3)])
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


def test_sparse_steps_give_the_night_and_not_the_working_day():
    _, asleep = sleeper()
    steps = 40.0 * (~asleep & (np.random.default_rng(0).random(asleep.shape) < 0.25))
    assert find_sleep(grid(steps=steps)).wake_h == pytest.approx([7] * 4, abs=0.5)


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
    for name, values in vars(start).items():
        np.testing.assert_array_equal(values, getattr(whole, name)[:2])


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
