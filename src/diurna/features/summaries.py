"""Masked summaries of the minute table: by hour, by day and by the paper's four periods."""

import numpy as np
import pandas as pd

from diurna.core.arrays import Floats, Ints
from diurna.core.channels import Kind
from diurna.core.local_time import PERIODS
from diurna.settings.study import StudySettings

MINUTE_KEYS = ["time", "date", "wall_minute"]
STATISTICS: dict[Kind, tuple[str, ...]] = {"level": ("mean", "sd", "min", "max"), "count": ("sum", "mean", "sd", "max")}
# A sum stands for a period if this share of it is known, and for a day if that holds for the usual waking hours.
WHOLE_SHARE, WAKING_HOURS = 0.8, (7, 23)
# Wear before this hour belongs to the evening before.
WEAR_DAY_STARTS_H = 4


def channels_in(minutes: pd.DataFrame) -> list[str]:
    return [column for column in minutes.columns if column not in MINUTE_KEYS]


def main_statistic(kind: Kind) -> str:
    return STATISTICS[kind][0]


def summary_name(channel: str, statistic: str, period: str = "") -> str:
    """The day table's column for a statistic of a channel, over the day or over one of `PERIODS`."""
    return f"{channel}_{period}_{statistic}" if period else f"{channel}_{statistic}"


def summarise_hours(minutes: pd.DataFrame, settings: StudySettings) -> pd.DataFrame:
    """A row a local hour: a level's mean or a count's sum, and the share of minutes with any data.

    The hour that repeats when the clocks go back has two rows, which differ in `time`.
    """
    wall_minute = minutes["wall_minute"].to_numpy()
    starts = _run_starts(minutes["date"].to_numpy().view(np.int64) + np.cumsum(wall_minute % 60 == 0))
    hours = {key: minutes[key].array[starts] for key in ("time", "date")}
    hours |= {"hour": wall_minute[starts] // 60, "coverage": _shares(covered_minutes(minutes), starts)}
    for channel in channels_in(minutes):
        hours[channel] = _summarise(minutes[channel].to_numpy(), starts)[main_statistic(settings.kind_of(channel))]
    return pd.DataFrame(hours)


def summarise_days(minutes: pd.DataFrame, settings: StudySettings) -> dict[str, Floats]:
    """Each channel's statistics over the day and over its four periods.

    Parameters
    ----------
    minutes : pandas.DataFrame
        `time`, `date`, `wall_minute` and the channels, for every minute of each day.
    settings : Settings
        They say which channels are counts.

    Returns
    -------
    dict
        A value a date in the channel's unit, named like `steps_sum` and `steps_3h_10h_sum`. Missing minutes are left
        out, and a span with no others is NaN. So is a sum, unless 80% of its period is known or, for the day's sum,
        80% of 07:00 to 23:00.

    Examples
    --------
    >>> from diurna.settings import Settings
    >>> time = pd.date_range("2024-03-01", periods=1440, freq="min")
    >>> steps = np.where(time.hour < 12, np.nan, 2.0)
    >>> minutes = pd.DataFrame({"time": time, "date": time.normalize(), "wall_minute": range(1440), "steps": steps})
    >>> days = summarise_days(minutes, Settings())
    >>> days["steps_17h_24h_sum"], days["steps_sum"], days["steps_coverage"]
    (array([840.]), array([nan]), array([0.5]))
    """
    day_starts = _run_starts(minutes["date"].to_numpy().view(np.int64))
    day = np.searchsorted(day_starts, np.arange(len(minutes)), "right") - 1
    period = np.searchsorted([60 * end for _, end in PERIODS.values()], minutes["wall_minute"].to_numpy(), "right")
    # Clocks that go back can enter a period twice, so its minutes are gathered first.
    cell = day * len(PERIODS) + period
    order = np.argsort(cell, kind="stable")
    period_starts = _run_starts(cell[order])

    hour = minutes["wall_minute"].to_numpy() // 60
    waking = (hour >= WAKING_HOURS[0]) & (hour < WAKING_HOURS[1])

    def of_periods(values: Floats) -> Floats:
        """As an array of (period, day). A flight to the east can skip a whole period."""
        table = np.full(len(day_starts) * len(PERIODS), np.nan)
        table[cell[order[period_starts]]] = values
        return table.reshape(-1, len(PERIODS)).T

    covered = covered_minutes(minutes)
    columns = _wear(minutes, covered, day_starts, of_periods(_shares(covered[order], period_starts)))
    for channel in channels_in(minutes):
        values, statistics = minutes[channel].to_numpy(), STATISTICS[settings.kind_of(channel)]
        by_day, by_period = _summarise(values, day_starts), _summarise(values[order], period_starts)
        if "sum" in statistics:
            known, wanted = np.add.reduceat([waking & ~np.isnan(values), waking], day_starts, axis=1, dtype=int)
            by_day["sum"][known < WHOLE_SHARE * wanted] = np.nan
            by_period["sum"][by_period["coverage"] < WHOLE_SHARE] = np.nan
        columns |= {summary_name(channel, name): by_day[name] for name in ("coverage", *statistics)}
        for name in statistics:
            names = (summary_name(channel, name, period) for period in PERIODS)
            columns |= zip(names, of_periods(by_period[name]), strict=True)
    return columns


def _run_starts(labels: Ints) -> Ints:
    return np.flatnonzero(np.diff(labels, prepend=labels[:1] - 1))


def _wear(minutes: pd.DataFrame, covered: Floats, day_starts: Ints, shares: Floats) -> dict[str, Floats]:
    """How much of the day has data, and when that begins and ends. `shares` are those of each period."""
    worn_minute = np.where(covered, minutes["wall_minute"].to_numpy(), np.nan)
    from_morning = np.where(worn_minute >= 60 * WEAR_DAY_STARTS_H, worn_minute, np.nan)
    return {
        "coverage": _shares(covered, day_starts),
        **{f"coverage_{period}": share for period, share in zip(PERIODS, shares, strict=True)},
        "first_worn_h": np.fmin.reduceat(from_morning, day_starts) / 60,
        "last_worn_h": (np.fmax.reduceat(worn_minute, day_starts) + 1) / 60,
    }


def _shares(flags: Floats, starts: Ints) -> Floats:
    return np.asarray(np.add.reduceat(flags, starts) / np.diff(starts, append=len(flags)))


def covered_minutes(minutes: pd.DataFrame) -> Floats:
    covered = np.zeros(len(minutes))
    for channel in channels_in(minutes):
        values = minutes[channel].to_numpy()
        present = values >= 0.5 if channel == "worn" else ~np.isnan(values)
        # A diary goes on while the device is off.
        if channel == "asleep" and "worn" in minutes:
            present &= ~(minutes["worn"].to_numpy() < 0.5)
        covered[present] = 1
    return covered


def _summarise(values: Floats, starts: Ints) -> dict[str, Floats]:
    """Statistics of the values present in each run of rows. All are NaN for a run with none."""
    present = ~np.isnan(values)
    lengths = np.diff(starts, append=len(values))
    count = np.add.reduceat(present.astype(float), starts)
    count[count == 0] = np.nan
    total = np.add.reduceat(np.where(present, values, 0), starts) + 0 * count
    mean = total / count
    squares = np.where(present, values - np.repeat(mean, lengths), 0) ** 2
    return {
        "coverage": count / lengths,
        # An epoch's count was shared among its minutes, and should add up to a round number again.
        "sum": total.round(6),
        "mean": mean,
        "sd": np.sqrt(np.add.reduceat(squares, starts) / count),
        "min": np.fmin.reduceat(values, starts),
        "max": np.fmax.reduceat(values, starts),
    }
