import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from diurna.core.arrays import impute_hours
from diurna.features.day_grid import DayGrid
from diurna.features.hourly import channel_series, hours_from_minutes, hours_from_windows, series_starts, valid_days
from diurna.features.window_weights import window_weights
from diurna.settings import make_settings

PAPER = make_settings({"preset": "paper"}).screen
EIGHT = np.array([480])


@pytest.mark.parametrize("every_s", [90, 300], ids=["continuous", "bursts"])
def test_an_hour_is_invalid_when_over_half_is_lost(every_s):
    minute = (np.arange(0, 86_400, every_s) + 45) // 60
    values = (minute // 60).astype(float)
    values[(minute >= 540) & (minute < 570)] = np.nan  # Exactly half of 09:00 is discarded,
    values[(minute >= 600) & (minute < 635)] = np.nan  # more than half of 10:00,
    recorded = (minute < 660) | (minute >= 695)  # and more than half of 11:00 is never recorded.
    hourly = hours_from_windows(
        values[recorded], np.ones(recorded.sum()), np.zeros(recorded.sum(), int), minute[recorded], EIGHT, PAPER
    )
    np.testing.assert_array_equal(hourly[0], [8, 9, np.nan, np.nan, *range(12, 24)])


def test_scattered_losses_in_continuous_beats_add_up():
    minute = (np.arange(0, 86_400, 90) + 45) // 60
    values = np.where(np.arange(len(minute)) % 3, np.nan, 1.0)
    assert np.isnan(hours_from_windows(values, np.ones(len(values)), np.zeros_like(minute), minute, EIGHT, PAPER)).all()


def test_the_paper_wants_under_four_invalid_hours_and_the_default_accepts_more():
    hourly = np.where(np.arange(16) < np.array([[3], [4], [11]]), np.nan, 1.0)
    assert valid_days(hourly, PAPER).tolist() == [True, False, False]
    assert valid_days(hourly, make_settings().screen).tolist() == [True, True, False]


@given(st.lists(st.floats(-9, 9) | st.just(np.nan), min_size=16, max_size=16))
def test_imputation_agrees_with_pandas(values):
    expected = pd.Series(values).interpolate(limit_direction="both")
    np.testing.assert_allclose(impute_hours(np.array([values]))[0], expected, atol=1e-12)


def test_days_aligned_to_waking_start_then_and_stop_at_midnight():
    settings = make_settings({"screen": {"align": "waking"}}).screen
    asleep = np.arange(1440) < np.array([[390], [600], [0]])
    starts = series_starts(DayGrid(pd.date_range("2024-03-01", periods=3), {"asleep": 1.0 * asleep}), settings)
    hourly = hours_from_minutes(np.tile(np.arange(1440.0), (3, 1)), starts, settings)
    assert hourly[:, 0].tolist() == [419.5, 629.5, 509.5]
    assert np.isnan(hourly).sum(axis=1).tolist() == [0, 2, 0]


@pytest.mark.parametrize(("variability", "expected"), [(False, (30 + 0.6 * 46 + 0.2 * 210) / 1.8), (True, 36)])
def test_a_window_counts_by_its_quality_and_uncertain_variability_not_at_all(variability, expected):
    windows = pd.DataFrame({"quality": [1, 0.6, 0.2] * 4, "coverage": 1.0, "reason": ""})
    values, minute = np.tile([30.0, 46, 210], 4), 480 + 5 * np.arange(12)
    hourly = hours_from_windows(values, window_weights(windows, variability), 0 * minute, minute, EIGHT, PAPER)
    assert hourly[0, 0] == pytest.approx(expected)


def test_a_days_slow_acceleration_does_not_depend_on_the_axes_of_other_days():
    steps, missing = np.tile([1.0, 1.5], 720), np.full(1440, np.nan)
    channels = {"acc_g": [steps, 9 * steps], "acc_x_g": [missing, 0.6 * steps], "acc_y_g": [missing, 0.8 * steps]}
    grid = DayGrid(pd.date_range("2024-03-01", periods=2), {name: np.array(own) for name, own in channels.items()})
    found = channel_series(grid, lambda _: "level", np.array([480, 480]), PAPER)["log_acc_change_g"]
    np.testing.assert_allclose(found, np.log1p(0.5 / 0.005))
