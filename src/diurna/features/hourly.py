"""Hourly series (Li et al. 2023, section 2.10), as arrays with a row a day. NaN marks an invalid hour."""

from collections.abc import Callable

import numpy as np

from diurna.core.arrays import Array, Floats, Ints, namespace
from diurna.core.channels import ACCELERATION, Kind
from diurna.features.day_grid import MOVEMENT_UNITS, DayGrid, log_movement
from diurna.settings.screen import ScreenSettings

# Li et al.'s periods, as the hours at which each starts and ends.
DAY_PERIODS = {"morning": (0, 12), "afternoon": (12, 17), "evening": (17, 24)}
MIN_VALID_HOURS = 2
# These say how the device sat, or are used through sleep and `motion_g`.
NOT_SERIES = {"worn", "asleep", "acc_g", "enmo_g", "device_temp_c", *ACCELERATION}


def series_starts(grid: DayGrid, settings: ScreenSettings) -> Ints:
    """The minute at which each day's series start. A day whose waking is unknown starts by the clock."""
    by_clock = np.full(grid.days, settings.first_hour * 60)
    if settings.align == "clock":
        return by_clock
    return np.where(grid.sleep.wake_h >= 0, np.rint(grid.sleep.wake_h * 60), by_clock).astype(np.int64)


def channel_series(
    grid: DayGrid, kind_of: Callable[[str], Kind], starts: Ints, settings: ScreenSettings
) -> dict[str, Floats]:
    """Each channel's series. Sleep and exercise stay in: lying in and taking exercise are what they measure."""
    found = {}
    for channel, values in grid.channels.items():
        if channel in MOVEMENT_UNITS or kind_of(channel) == "count":
            logs = log_movement(_by_hour(values, starts, len(settings.hours)), channel)
            found[f"log_{channel}"] = _hourly_means(logs, settings)
        elif channel not in NOT_SERIES:
            found[channel] = hours_from_minutes(values, starts, settings)
    return found | {name: hours_from_minutes(slow, starts, settings) for name, slow in _slow_acceleration(grid).items()}


def _slow_acceleration(grid: DayGrid) -> dict[str, Floats]:
    """Acceleration that is sampled too seldom to give `motion_g` still shows movement, as change between minutes."""
    names = [name for name in (*ACCELERATION, "acc_g") if name in grid.channels]
    if not names:
        return {}
    # Each day goes by the axes that it has, or else by their magnitude, whatever other days have.
    used = np.array([~np.isnan(grid.channels[name]).all(axis=1, keepdims=True) for name in names])
    if names[-1] == "acc_g":
        used[-1] &= ~used[:-1].any(axis=0)
    steps = np.where(used, [np.diff(grid.channels[name], prepend=np.nan) for name in names], 0)
    change = np.where(used.any(axis=0), np.linalg.norm(steps, axis=0), np.nan)
    found = {"log_acc_change_g": log_movement(change, "motion_g")}
    if "acc_g" in grid.channels:
        found["acc_g"] = grid.channels["acc_g"].copy()
    if "motion_g" in grid.channels:
        for values in found.values():
            values[~np.isnan(grid.channels["motion_g"]).all(axis=1)] = np.nan
    return {name: values for name, values in found.items() if not np.isnan(values).all()}


def hours_from_minutes(values: Floats, starts: Ints, settings: ScreenSettings) -> Floats:
    """Hourly means of a (day, minute) array. What lies past midnight belongs to the next day and counts as lost."""
    return _hourly_means(_by_hour(values, starts, len(settings.hours)), settings)


def _by_hour(values: Floats, starts: Ints, hours: int) -> Floats:
    """(day, hour, minute), from each day's start."""
    by_minute = np.full((len(values), hours * 60), np.nan)
    for day, start in enumerate(starts.tolist()):
        inside = values[day, start : start + hours * 60]
        by_minute[day, : len(inside)] = inside
    return by_minute.reshape(-1, hours, 60)


def _hourly_means(by_hour: Floats, settings: ScreenSettings) -> Floats:
    """The missing minutes are overwritten."""
    missing = np.isnan(by_hour)
    by_hour[missing] = 0
    minutes = 60 - missing.sum(axis=2, dtype=np.int8)
    return np.asarray(by_hour.sum(axis=2) / np.where(minutes >= 60 * settings.min_hour_share, minutes, np.nan))


def hours_from_windows(
    values: Floats, weights: Floats, day: Ints, minute: Ints, starts: Ints, settings: ScreenSettings
) -> Floats:
    """Weighted hourly means of windows, given each one's day and middle minute. NaN, or no weight, discards one.

    What is left of an hour is the mean, over its twelve 5-minute slots, of the share of the slot's windows that were
    kept. So 90 s in every 5 minutes is a whole hour, just as continuous beats are.
    """
    hours, slots = len(settings.hours), 60 // settings.burst_minutes
    slot = (minute - starts[day]) // settings.burst_minutes
    inside = (slot >= 0) & (slot < hours * slots)
    cell, values, weights = (day * hours * slots + slot)[inside], values[inside], weights[inside]
    kept = ~np.isnan(values) & (weights > 0)

    def tally(cells: Ints, weights: Floats | None = None) -> Floats:
        return np.bincount(cells, weights, len(starts) * hours * slots).reshape(-1, hours, slots).astype(float)

    windows, usable = tally(cell), tally(cell[kept])
    totals, weight = (tally(cell[kept], each[kept]).sum(axis=2) for each in (values * weights, weights))
    valid = (usable / np.maximum(windows, 1)).mean(axis=2) >= settings.min_hour_share - 1e-9
    return np.asarray(totals / np.where(valid, weight, np.nan))


def valid_days(hourly: Array, settings: ScreenSettings) -> Array:
    """Whether each day, with its hours along the last axis, has enough valid ones."""
    xp = namespace(hourly)
    invalid = xp.count_nonzero(xp.isnan(hourly), axis=hourly.ndim - 1)
    return invalid <= min(settings.max_invalid_hours, hourly.shape[-1] - MIN_VALID_HOURS)
