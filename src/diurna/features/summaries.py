"""Masked summaries of the minute table: by hour, by day and by the paper's four periods."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
import pandas as pd

from diurna.core.arrays import Bools, Floats, Ints, ratio, run_edges
from diurna.core.channels import Kind
from diurna.core.kernels import kernel, kernel_input
from diurna.core.local_time import PERIODS
from diurna.settings.study import StudySettings

MINUTE_KEYS = ["time", "date", "wall_minute"]
STATISTICS: dict[Kind, tuple[str, ...]] = {"level": ("mean", "sd", "min", "max"), "count": ("sum", "mean", "sd", "max")}
# A sum stands for a period if this share of it is known, and for a day if that holds for the usual waking hours.
WHOLE_SHARE, WAKING_HOURS = 0.8, (7, 23)
# Wear before this hour belongs to the evening before.
WEAR_DAY_STARTS_H = 4
# What a day's minutes are summed over, in hours on the clock.
SPANS = {"": (0, 24), **PERIODS, "waking": WAKING_HOURS, "from_morning": (WEAR_DAY_STARTS_H, 24)}
IS_IN_SPAN = np.array([[first <= hour < last for first, last in SPANS.values()] for hour in range(24)])
COVERAGE_NAMES = ["coverage", *(f"coverage_{period}" for period in PERIODS)]
MINUTES, KNOWN, TOTAL, SQUARES, LEAST, MOST = range(6)

# The minute table, or its columns as arrays.
Minutes: TypeAlias = pd.DataFrame | Mapping[str, Any]


class _Sums(NamedTuple):
    """Arrays of (series, span, group): the minutes, how many have a value, and those values' sum, squared distances
    from their mean, and limits."""

    minutes: Floats
    known: Floats
    total: Floats
    squares: Floats
    least: Floats
    most: Floats

    @classmethod
    def of_runs(cls, series: list[Floats], edges: Ints, groups: Ints, is_in_span: Bools) -> Self:
        """Each run of minutes between two `edges` belongs to one of the rising `groups`, and to some spans of it."""
        sums = np.zeros((len(series), is_in_span.shape[1], groups[-1] + 1 if len(groups) else 0, len(cls._fields)))
        sums[..., LEAST:] = np.nan
        for values, own in zip(series, sums, strict=True):
            _add_runs(kernel_input(values, float), edges, groups, is_in_span, own)
        return cls(*sums.transpose(3, 0, 1, 2))

    def statistics(self) -> dict[str, Floats]:
        """All are NaN for a span with no value."""
        count = np.where(self.known > 0, self.known, np.nan)
        return {
            "coverage": count / self.minutes,
            # An epoch's count was shared among its minutes, and should add up to a round number again.
            "sum": np.where(self.known > 0, self.total.round(6), np.nan),
            "mean": self.total / count,
            "sd": np.sqrt(self.squares / count),
            "min": self.least,
            "max": self.most,
        }


@kernel()
def _add_runs(values: Floats, edges: Ints, groups: Ints, is_in_span: Bools, sums: Floats) -> None:
    """Squares are pooled as by Chan, Golub and LeVeque."""
    for run in range(len(groups)):
        first, last, group = edges[run], edges[run + 1], groups[run]
        known, total, squares, least, most = 0.0, 0.0, 0.0, np.inf, -np.inf
        for at in range(first, last):
            value = values[at]
            if not math.isnan(value):
                known, total = known + 1, total + value
            least = value if value < least else least
            most = value if value > most else most
        mean = total / known if known else 0.0
        for at in range(first, last):
            distance = values[at] - mean
            squares += 0.0 if math.isnan(distance) else distance * distance
        for span in range(is_in_span.shape[1]):
            own = sums[span, group]
            own[MINUTES] += (last - first) * is_in_span[run, span]
            if known and is_in_span[run, span]:
                if own[KNOWN]:
                    shift = mean - own[TOTAL] / own[KNOWN]
                    own[SQUARES] += shift * shift * known * own[KNOWN] / (known + own[KNOWN])
                own[KNOWN] += known
                own[TOTAL] += total
                own[SQUARES] += squares
                own[LEAST] = np.fmin(own[LEAST], least)
                own[MOST] = np.fmax(own[MOST], most)


def channels_in(minutes: Minutes) -> list[str]:
    return [str(column) for column in minutes if column not in MINUTE_KEYS]


def main_statistic(kind: Kind) -> str:
    return STATISTICS[kind][0]


def summary_name(channel: str, statistic: str, period: str = "") -> str:
    """The day table's column for a statistic of a channel, over the day or over one of `PERIODS`."""
    return f"{channel}_{period}_{statistic}" if period else f"{channel}_{statistic}"


def summarise_hours(minutes: Mapping[str, Any], times: pd.DatetimeIndex, settings: StudySettings) -> dict[str, Any]:
    """A row a local hour: a level's mean or a count's sum, and the share of minutes with any data.

    The hour that repeats when the clocks go back has two rows, which differ in `time`.
    """
    wall_minute = minutes["wall_minute"]
    edges = run_edges(minutes["date"].view(np.int64), np.cumsum(wall_minute % 60 == 0))
    starts, lengths = edges[:-1], np.diff(edges)
    hours = {
        "time": times[starts],
        "date": minutes["date"][starts],
        "hour": wall_minute[starts] // 60,
        "coverage": np.add.reduceat(covered_minutes(minutes), starts) / lengths,
    }
    channels, runs = channels_in(minutes), (edges, np.arange(len(starts)), np.ones((len(starts), 1), bool))
    found = _Sums.of_runs([minutes[channel] for channel in channels], *runs).statistics()
    return hours | {name: found[main_statistic(settings.kind_of(name))][at, 0] for at, name in enumerate(channels)}


def summarise_days(minutes: Minutes, settings: StudySettings) -> dict[str, Floats]:
    """Each channel's statistics over the day and over its four periods.

    Parameters
    ----------
    minutes : pandas.DataFrame or dict of arrays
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
    # The minutes are summed once, by the hour. Clocks that go back can enter a period twice, and a flight skip one.
    date, wall_minute = np.asarray(minutes["date"]).view(np.int64), np.asarray(minutes["wall_minute"])
    hour = wall_minute.astype(np.int16) // 60
    edges = run_edges(date, hour)
    dates = date[edges[:-1]]
    groups = np.zeros(len(dates), np.int64)
    np.cumsum(dates[1:] != dates[:-1], out=groups[1:])
    day, *_, waking, from_morning = range(len(SPANS))

    # The last series is the time on the clock while the device was worn.
    channels, worn = channels_in(minutes), np.where(covered_minutes(minutes), wall_minute, np.nan)
    series = [*(np.asarray(minutes[channel]) for channel in channels), worn]
    sums = _Sums.of_runs(series, edges, groups, IS_IN_SPAN[hour[edges[:-1]]])
    found = sums.statistics()
    is_partial = found["coverage"] < WHOLE_SHARE
    is_partial[:, day] = sums.known[:, waking] < WHOLE_SHARE * sums.minutes[:, waking]
    found["sum"][is_partial] = np.nan
    columns = dict(zip(COVERAGE_NAMES, ratio(sums.known[-1], sums.minutes[-1]), strict=False))
    columns |= {"first_worn_h": sums.least[-1, from_morning] / 60, "last_worn_h": (sums.most[-1, day] + 1) / 60}
    for at, channel in enumerate(channels):
        columns[summary_name(channel, "coverage")] = found["coverage"][at, day]
        for name in STATISTICS[settings.kind_of(channel)]:
            columns |= zip(
                [summary_name(channel, name, span) for span in ("", *PERIODS)], found[name][at], strict=False
            )
    return columns


def covered_minutes(minutes: Minutes) -> Bools:
    covered = np.zeros(len(minutes["wall_minute"]), dtype=bool)
    for channel in channels_in(minutes):
        values = np.asarray(minutes[channel])
        present = values >= 0.5 if channel == "worn" else ~np.isnan(values)
        # A diary goes on while the device is off.
        if channel == "asleep" and "worn" in minutes:
            present &= ~(np.asarray(minutes["worn"]) < 0.5)
        covered |= present
    return covered
