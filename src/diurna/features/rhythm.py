"""Rest-activity measures of each day, from one channel of movement.

None depends on how many days were recorded. Interdaily stability does (it falls as 1/days for pure noise), so its
place is taken by each day's correlation with the day before.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from diurna.core.arrays import Bools, Floats, Ints, ratio
from diurna.core.kernels import kernel, kernel_input
from diurna.core.local_time import PERIODS
from diurna.features.day_grid import MOVEMENT_UNITS, DayGrid, log_movement, moving_mean

# A measure that takes in the night needs most of the day. Without the night it is another quantity, and its changes
# follow the hours of wear. How much and how hard someone moves while awake needs only their waking hours.
MIN_HOURS, MIN_WAKING_HOURS = 18, 8
PERCENTILES = (50, 75, 90, 95, 99)
MIN_HOUR_MINUTES = 15
NIGHT_PERIODS = {name: np.isin(range(24), range(*PERIODS[name])) for name in ("0h_3h", "3h_10h")}
AWAKE_OR_ASLEEP = (
    *("awake_log_mean", "awake_log_sd", "awake_still_share", "awake_rmssd_ratio", "asleep_log_mean"),
    *(f"log_p{share}" for share in PERCENTILES),
)
OF_WAKING_HOURS = {*AWAKE_OR_ASLEEP, "log_peak_31min", "chance_of_stopping"} - {"asleep_log_mean"}
MEASURES = (
    *AWAKE_OR_ASLEEP,
    *("log_peak_31min", "chance_of_stopping", "chance_of_starting", "autocorrelation", "stability"),
    *("log_of_mean", "log_mean", "log_sd", "variation", "still_share", "amplitude", "acrophase_h"),
    *("log_m10", "log_l5", "m10_onset_h", "relative_amplitude", "intradaily_variability"),
    *(f"log_{name}" for name in NIGHT_PERIODS),
)
HOURS_NEEDED = np.array([[MIN_WAKING_HOURS if name in OF_WAKING_HOURS else MIN_HOURS] for name in MEASURES])
# How long after each hour the others come. The day wraps round, so that a night which spans midnight is one run.
HOURS_LATER = (np.arange(24) - np.arange(24)[:, None]) % 24
# For M10 and then L5, and for each first hour, whether an hour is in the run.
RUN_HOURS = np.array([[10], [5]])
IS_IN_RUN = (RUN_HOURS[:, None] > HOURS_LATER).astype(float)
MIN_RUN_SHARE = 0.6
# Numbers that differ by less than this share of their size are the same.
ROUNDING = 1e-12
# A minute whose logarithm is under this is still.
STILL_LOG = math.log(2)


class _OfMinutes(NamedTuple):
    """A value a day. The chance of stopping is the inverse of the mean length of a bout of movement, and that of
    starting the inverse of that of a still spell."""

    mean: Floats
    awake_minutes: Floats
    awake_log_mean: Floats
    awake_log_sd: Floats
    awake_still_share: Floats
    awake_rmssd_ratio: Floats
    chance_of_stopping: Floats
    log_mean: Floats
    log_sd: Floats
    variation: Floats
    still_share: Floats
    asleep_log_mean: Floats
    autocorrelation: Floats
    chance_of_starting: Floats


def rhythm_measures(grid: DayGrid, channel: str) -> dict[str, Floats]:
    """The rest-activity measures of each day, which docs/features.md defines.

    Parameters
    ----------
    grid : DayGrid
        One person's days.
    channel : {"activity", "motion_g", "steps"}
        The channel of movement.

    Returns
    -------
    dict
        A value a day for each ``<channel>_<measure>``. Those that end in ``_h`` are hours, and the rest have no unit.
        All are NaN on a day with under 8 recorded hours, and those that take in the night with under 18.

    Examples
    --------
    >>> import pandas as pd
    >>> counts = np.tile(np.where(np.arange(1440) < 420, 0.0, 30.0), (2, 1))  # still until 07:00
    >>> grid = DayGrid(pd.date_range("2024-03-01", periods=2), {"activity": counts})
    >>> rhythm_measures(grid, "activity")["activity_m10_onset_h"]
    array([7., 7.])
    """
    values, days = kernel_input(grid.channels[channel], float), grid.days
    logs, awake_logs = log_movement(values, channel), np.empty(values.shape)
    by_hour, by_day = np.empty((3, days, 24)), np.empty((len(_OfMinutes._fields), days))
    _measure_minutes(values, logs, np.ascontiguousarray(grid.sleep.asleep), by_hour, by_day, awake_logs)
    minutes, seen = _OfMinutes(*by_day), by_hour[0] >= MIN_HOUR_MINUTES
    # Percentiles describe intensity with no cut-points, which differ between devices.
    awake_logs.sort()
    ranks = np.multiply.outer(PERCENTILES, minutes.awake_minutes.astype(int) - 1) // 100
    found = {f"log_p{share}": row for share, row in zip(PERCENTILES, awake_logs[np.arange(days), ranks], strict=True)}
    peak = np.fmax.reduce(moving_mean(values, 31), axis=1)
    found["log_peak_31min"], found["log_of_mean"] = log_movement(np.array([peak, minutes.mean]), channel)
    found |= minutes._asdict()
    if (is_whole := (hours := seen.sum(axis=1)) >= MIN_HOURS).any():
        hourly, hourly_logs = np.where(seen & is_whole[:, None], by_hour[1:], np.nan)
        found |= _hourly_measures(hourly, hourly_logs, grid, channel)
    missing = np.full(days, np.nan)
    table = np.where(hours >= HOURS_NEEDED, [found.get(name, missing) for name in MEASURES], np.nan)
    return {f"{channel}_{name}": row for name, row in zip(MEASURES, table, strict=True)}


def rests_on_sleep(name: str) -> bool:
    """Whether the measure is of the waking minutes or the sleeping ones, and so depends on where sleep was found."""
    return name in {f"{channel}_{measure}" for channel in MOVEMENT_UNITS for measure in AWAKE_OR_ASLEEP}


@kernel(fastmath={"reassoc"})
def _measure_minutes(
    values: Floats, logs: Floats, asleep: Bools, by_hour: Floats, by_day: Floats, awake_logs: Floats
) -> None:
    """Fill `by_day` in the order of `_OfMinutes`, and `by_hour` with the known minutes, their mean and their mean log.

    `awake_logs` are NaN in sleep. Squares are of distances from the day's mean, so that little is lost to rounding.
    A known minute's log is at least 0. The loops have no `if` block, which would make them three times as slow.
    """
    for day in range(len(values)):
        own, own_logs, sleeps = values[day], logs[day], asleep[day]
        count = total = log_total = 0.0
        for hour in range(24):
            amounts, amount_logs = own[60 * hour :], own_logs[60 * hour :]
            known = hour_total = hour_log_total = 0.0
            for at in range(60):
                amount, log = amounts[at], amount_logs[at]
                known += log >= 0
                hour_total += amount if log >= 0 else 0.0
                hour_log_total += log if log >= 0 else 0.0
            by_hour[0, day, hour], by_hour[1, day, hour] = known, hour_total / known
            by_hour[2, day, hour] = hour_log_total / known
            count, total, log_total = count + known, total + hour_total, log_total + hour_log_total
        mean, log_mean = total / count, log_total / count

        squares = log_squares = still = asleep_logs = 0.0
        awake = awake_total = awake_log_total = awake_log_squares = awake_still = 0.0
        for at in range(len(own)):
            amount, log, is_known = own[at], own_logs[at], own_logs[at] >= 0
            is_awake, is_still = is_known & (sleeps[at] == 0), log < STILL_LOG
            awake_logs[day, at] = log if is_awake else np.nan
            amount, log = (amount, log) if is_known else (mean, log_mean)
            log_square = (log - log_mean) * (log - log_mean)
            squares += (amount - mean) * (amount - mean)
            log_squares += log_square
            still += is_still
            asleep_logs += log * (is_known ^ is_awake)
            awake += is_awake
            awake_total += amount * is_awake
            awake_log_total += log * is_awake
            awake_log_squares += log_square * is_awake
            awake_still += is_still & is_awake

        pairs = earlier = later = earlier_squares = later_squares = products = 0.0
        steps = step_squares = were_still = stops = starts = 0.0
        following, following_logs, following_sleeps = own[1:], own_logs[1:], sleeps[1:]
        for at in range(len(following)):
            one, other, log, next_log = own[at] - mean, following[at] - mean, own_logs[at], following_logs[at]
            is_pair = log + next_log >= 0
            is_step = is_pair & (sleeps[at] == 0) & (following_sleeps[at] == 0)
            one, other = (one, other) if is_pair else (0.0, 0.0)
            pairs += is_pair
            earlier, earlier_squares = earlier + one, earlier_squares + one * one
            later, later_squares = later + other, later_squares + other * other
            products += one * other
            steps += is_step
            step_squares += (other - one) * (other - one) * is_step
            were_still += is_pair & (log < STILL_LOG)
            stops += (log >= STILL_LOG) & (next_log < STILL_LOG)
            starts += (log < STILL_LOG) & (next_log >= STILL_LOG)

        earlier, later, awake_log_mean = earlier / pairs, later / pairs, awake_log_total / awake
        spreads = _sd(earlier_squares / pairs, earlier, mean) * _sd(later_squares / pairs, later, mean)
        measures = (
            mean,
            awake,
            awake_log_mean,
            _sd(awake_log_squares / awake, awake_log_mean - log_mean, log_mean),
            awake_still / awake,
            math.sqrt(step_squares / steps) * awake / awake_total if awake_total > 0 else np.nan,
            stops / (pairs - were_still),
            log_mean,
            _sd(log_squares / count, 0.0, log_mean),
            _sd(squares / count, 0.0, mean) / mean if mean > 0 else np.nan,
            still / count,
            asleep_logs / (count - awake),
            (products / pairs - earlier * later) / spreads if spreads > 0 else np.nan,
            starts / were_still,
        )
        for place in range(len(measures)):
            by_day[place, day] = measures[place]


@kernel()
def _sd(mean_square: float, mean_distance: float, centre: float) -> float:
    """From distances to a centre. That of a constant is 0, however they were rounded."""
    variance = mean_square - mean_distance * mean_distance
    return 0.0 if variance <= ROUNDING * (mean_square + ROUNDING * centre * centre) else math.sqrt(variance)


def _hourly_measures(hourly: Floats, logs: Floats, grid: DayGrid, channel: str) -> dict[str, Floats]:
    """From each hour's mean and mean log, which are NaN if it was not seen. The cosine peaks from 03:00 to 27:00."""
    seen, changes, yesterday = ~np.isnan(hourly), np.full(hourly.shape, np.nan), grid.yesterday(logs)
    changes[:, 1:] = (hourly[:, 1:] - hourly[:, :-1]) ** 2
    # On the hours that both days have.
    both = logs + 0 * yesterday, yesterday + 0 * logs
    nights = (np.where(hours, logs, np.nan) for hours in NIGHT_PERIODS.values())
    means, distances, sds = _moments(np.array([*both, logs, hourly, changes, *nights]))
    covariance = (distances[0] * distances[1]).sum(axis=1)
    _, amplitude, peak_h = fit_cosine(logs, seen)

    # The mean of each run of 10 hours and of 5, by its first hour.
    counts, totals = np.vecdot(np.array([seen, np.where(seen, hourly, 0)])[:, :, None, None], IS_IN_RUN)
    runs = totals / np.where(counts >= MIN_RUN_SHARE * RUN_HOURS, counts, np.nan)
    most, least = np.fmax.reduce(runs[:, 0], axis=1), np.fmin.reduce(runs[:, 1], axis=1)
    log_m10, log_l5 = log_movement(np.array([most, least]), channel)
    return {
        "amplitude": amplitude,
        "acrophase_h": np.where(sds[2] > 0, (peak_h - 3) % 24 + 3, np.nan),
        "stability": ratio(covariance, (~np.isnan(both[0])).sum(axis=1) * sds[0] * sds[1]),
        "intradaily_variability": ratio(means[4], sds[3] ** 2),
        **{f"log_{name}": row for name, row in zip(NIGHT_PERIODS, means[5:], strict=True)},
        "log_m10": log_m10,
        "log_l5": log_l5,
        "m10_onset_h": (runs[:, 0] >= (most - ROUNDING * abs(most))[:, None]).argmax(axis=1),
        "relative_amplitude": ratio(most - least, most + least),
    }


def _moments(series: Floats) -> tuple[Floats, Floats, Floats]:
    """Along the last axis: the known values' mean, their distances from it, which are 0 elsewhere, and their SD."""
    known = ~np.isnan(series)
    share = ratio(1, known.sum(axis=-1))
    means = np.where(known, series, 0).sum(axis=-1) * share
    distances = np.where(known, series - means[..., None], 0)
    sds = np.sqrt(np.vecdot(distances, distances) * share)
    return means, distances, sds * (sds > ROUNDING * abs(means))


def fit_cosine(days: Floats, weights: Bools | Ints) -> tuple[Floats, Floats, Floats]:
    """The level, amplitude and peak hour of the 24 h cosine that fits each row best. Columns divide the day evenly."""
    basis = _cosine_basis(days.shape[1])
    weighted = basis * weights[:, None, :]
    gram = weighted @ basis.T + 1e-9 * np.eye(3)
    level, cosine, sine = np.linalg.solve(gram, weighted @ np.where(weights, days, 0)[:, :, None])[:, :, 0].T
    return level, np.hypot(cosine, sine), np.arctan2(sine, cosine) * (12 / np.pi)


@cache
def _cosine_basis(columns: int) -> Floats:
    angle = (np.arange(columns) + 0.5) * (2 * np.pi / columns)
    return np.array([np.ones(columns), np.cos(angle), np.sin(angle)])
