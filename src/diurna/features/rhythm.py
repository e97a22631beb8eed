"""Rest-activity measures of each day, from one channel of movement.

None depends on how many days were recorded. Interdaily stability does (it falls as 1/days for pure noise), so its
place is taken by each day's correlation with the day before.
"""

import numpy as np

from diurna.core.arrays import Bools, Floats, Ints, known_mean, known_sd, ratio
from diurna.core.local_time import PERIODS
from diurna.features.day_grid import MOVEMENT_UNITS, DayGrid, log_movement, moving_mean

# A measure that takes in the night needs most of the day. Without the night it is another quantity, and its changes
# follow the hours of wear. How much and how hard someone moves while awake needs only their waking hours.
MIN_HOURS, MIN_WAKING_HOURS = 18, 8
PERCENTILES = (50, 75, 90, 95, 99)
MIN_HOUR_SHARE = 0.25
NIGHT_PERIODS = ("0h_3h", "3h_10h")
AWAKE_OR_ASLEEP = (
    *("awake_log_mean", "awake_log_sd", "awake_still_share", "awake_rmssd_ratio", "asleep_log_mean"),
    *(f"log_p{share}" for share in PERCENTILES),
)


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
    raw, asleep = grid.channels[channel], grid.sleep.asleep
    logs = log_movement(raw, channel)
    hourly, hourly_logs = (known_mean(values.reshape(-1, 24, 60), min_share=MIN_HOUR_SHARE) for values in (raw, logs))
    hours = (~np.isnan(hourly)).sum(axis=1)
    awake_logs = np.where(asleep, np.nan, logs)
    of_waking = {**_waking_measures(raw, logs, asleep, channel), **_intensities(awake_logs)}
    of_whole_day = {
        **_whole_day_measures(raw, logs, asleep, channel),
        **_nonparametric(hourly, channel),
        **_cosinor(hourly_logs),
        **{f"log_{name}": known_mean(hourly_logs[:, slice(*PERIODS[name])]) for name in NIGHT_PERIODS},
        "stability": _correlation(
            hourly_logs, grid.yesterday(np.where(hours[:, None] >= MIN_HOURS, hourly_logs, np.nan))
        ),
    }
    return {
        f"{channel}_{name}": np.where(hours >= needed, values, np.nan)
        for needed, measures in ((MIN_WAKING_HOURS, of_waking), (MIN_HOURS, of_whole_day))
        for name, values in measures.items()
    }


def rests_on_sleep(name: str) -> bool:
    """Whether the measure is of the waking minutes or the sleeping ones, and so depends on where sleep was found."""
    return name in {f"{channel}_{measure}" for channel in MOVEMENT_UNITS for measure in AWAKE_OR_ASLEEP}


def _intensities(logs: Floats) -> dict[str, Floats]:
    """Percentiles describe intensity with no cut-points, which differ between devices."""
    ordered, known = np.sort(logs, axis=1), (~np.isnan(logs)).sum(axis=1)
    day = np.arange(len(logs))
    return {f"log_p{share}": ordered[day, (known - 1) * share // 100] for share in PERCENTILES}


def _waking_measures(raw: Floats, logs: Floats, asleep: Bools, channel: str) -> dict[str, Floats]:
    """The chance of stopping is the inverse of the mean length of a bout of movement."""
    awake, awake_logs, still = np.where(asleep, np.nan, raw), np.where(asleep, np.nan, logs), _still(logs)
    return {
        "log_peak_31min": log_movement(np.fmax.reduce(moving_mean(raw, 31), axis=1), channel),
        "awake_log_mean": known_mean(awake_logs),
        "awake_log_sd": known_sd(awake_logs),
        "awake_still_share": known_mean(_still(awake_logs)),
        "awake_rmssd_ratio": ratio(np.sqrt(known_mean(np.diff(awake) ** 2)), known_mean(awake)),
        "chance_of_stopping": known_mean(np.where(still[:, :-1] == 0, still[:, 1:], np.nan)),
    }


def _whole_day_measures(raw: Floats, logs: Floats, asleep: Bools, channel: str) -> dict[str, Floats]:
    """The chance of starting is the inverse of the mean length of a still spell."""
    still = _still(logs)
    return {
        "log_of_mean": log_movement(known_mean(raw), channel),
        "log_mean": known_mean(logs),
        "log_sd": known_sd(logs),
        "variation": ratio(known_sd(raw), known_mean(raw)),
        "still_share": known_mean(still),
        "asleep_log_mean": known_mean(np.where(asleep, logs, np.nan)),
        "autocorrelation": _correlation(raw[:, :-1], raw[:, 1:]),
        "chance_of_starting": known_mean(np.where(still[:, :-1] == 1, 1 - still[:, 1:], np.nan)),
    }


def _nonparametric(hourly: Floats, channel: str) -> dict[str, Floats]:
    """The most active 10 hours, the least active 5, relative amplitude and intradaily variability."""

    def runs(hours: int) -> Floats:
        # The day wraps round, so that a night which spans midnight is one run.
        return np.asarray(known_mean(hourly[:, (np.arange(24)[:, None] + np.arange(hours)) % 24], min_share=0.6))

    tens = runs(10)
    most, least = np.fmax.reduce(tens, axis=1), np.fmin.reduce(runs(5), axis=1)
    return {
        "log_m10": log_movement(most, channel),
        "log_l5": log_movement(least, channel),
        "m10_onset_h": np.nan_to_num(tens, nan=-np.inf).argmax(axis=1).astype(float),
        "relative_amplitude": ratio(most - least, most + least),
        "intradaily_variability": ratio(known_mean(np.diff(hourly) ** 2), known_sd(hourly) ** 2),
    }


def _cosinor(hourly: Floats) -> dict[str, Floats]:
    """The 24 h cosine that fits best: its amplitude, and the hour of its peak counted from 03:00 to 27:00."""
    _, amplitude, peak_h = fit_cosine(hourly, ~np.isnan(hourly))
    return {"amplitude": amplitude, "acrophase_h": (peak_h - 3) % 24 + 3}


def fit_cosine(days: Floats, weights: Bools | Ints) -> tuple[Floats, Floats, Floats]:
    """The level, amplitude and peak hour of the 24 h cosine that fits each row best. Columns divide the day evenly."""
    angle = (np.arange(days.shape[1]) + 0.5) * (2 * np.pi / days.shape[1])
    basis = np.array([np.ones(len(angle)), np.cos(angle), np.sin(angle)])
    weighted = basis * weights[:, None, :]
    gram = weighted @ basis.T + 1e-9 * np.eye(3)
    level, cosine, sine = np.linalg.solve(gram, weighted @ np.nan_to_num(days)[:, :, None])[:, :, 0].T
    return level, np.hypot(cosine, sine), np.arctan2(sine, cosine) * (12 / np.pi)


def _still(logs: Floats) -> Floats:
    return np.where(np.isnan(logs), np.nan, logs < np.log(2))


def _correlation(first: Floats, second: Floats) -> Floats:
    first, second = first + 0 * second, second + 0 * first  # A value counts only if its partner is known.
    products = (first - known_mean(first)[:, None]) * (second - known_mean(second)[:, None])
    return ratio(known_mean(products), known_sd(first) * known_sd(second))
