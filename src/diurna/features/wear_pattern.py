"""When and how well a person wore their devices, day by day. None of it is a value that a sensor measured."""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from diurna.core.arrays import Bools, Floats
from diurna.core.channels import KNOWN_CHANNELS
from diurna.core.local_time import MINUTES_PER_DAY
from diurna.features.catalogue.days import WEAR
from diurna.features.day_grid import DayGrid
from diurna.features.people import SATURDAY
from diurna.features.person import PersonFeatures
from diurna.features.summaries import summary_name
from diurna.features.window_arrays import WindowArrays

CHANNEL_BLOCK_H = 6
HOURS = [("hours", f"worn_{hour:02}h") for hour in range(24)]
CALENDAR = "calendar"
# A window that lost no beat still lacks up to one interval at its edge, whose length gives away the heart rate.
WHOLE_WINDOW = 0.98

# A value a day, by group of measures and name.
WearPattern = dict[tuple[str, str], Floats]


def wear_measures(days: Mapping[str, Floats]) -> dict[str, Floats]:
    """A day table's columns of how much and when any device was worn. All are NaN on a day with under an hour."""
    names = [one.name for one in WEAR if one.name in days]
    table = np.where(24 * days.get("coverage", 0) >= 1, [days[name] for name in names], np.nan)
    return dict(zip(names, table, strict=True))


def minutes_worn(person: PersonFeatures, grid: DayGrid) -> WearPattern:
    """For each of the grid's dates the `hours` worn, when each of the `channels` was, and the lost `beats`."""
    pattern: WearPattern = {}
    worn = np.zeros((grid.days, MINUTES_PER_DAY), bool)
    for channel in grid.channels.keys() - {"worn", "asleep"}:
        known = ~np.isnan(grid.channels[channel])
        worn |= known
        blocks = _shares(known, CHANNEL_BLOCK_H)
        pattern |= {("channels", f"{channel}_block_{at}"): block for at, block in enumerate(blocks)}
    pattern |= zip(HOURS, _shares(worn, 1), strict=True)
    return pattern | (_lost_beats(person.window_arrays, grid) if "hr_bpm" in grid.channels else {})


def wear_pattern(
    by_minutes: WearPattern, days: Mapping[str, Floats], dates: pd.Series, channels: Iterable[str]
) -> WearPattern:
    """`minutes_worn` on any rows of the day table, with its `timing` and each day's place in the `calendar`."""
    coverages = days.keys() & {summary_name(channel, "coverage") for channel in (*KNOWN_CHANNELS, *channels)}
    pattern = by_minutes | {("channels", name): days[name] for name in coverages}
    changes = np.abs(np.diff([by_minutes[hour] for hour in HOURS], axis=0)).sum(axis=0)
    pattern |= {("timing", name): values for name, values in (wear_measures(days) | {"changes": changes}).items()}
    return pattern | {(CALENDAR, "weekend"): np.where(dates.isna(), np.nan, dates.dt.day_of_week >= SATURDAY)}


def _shares(minutes: Bools, block_h: int) -> Floats:
    """As an array of (block, day)."""
    counts = minutes.reshape(len(minutes), 24 // block_h, 60 * block_h).sum(axis=2, dtype=np.int16)
    return np.asarray(counts.T / (60 * block_h))


def _lost_beats(windows: WindowArrays, grid: DayGrid) -> WearPattern:
    if not len(windows):
        return {}
    lost = {name: windows[name].astype(float).clip(max=WHOLE_WINDOW) for name in ("quality", "coverage")}
    lost |= {"refused": ~windows["usable"], "corrected": windows["n_corrected"] / windows["n_beats"].clip(min=1)}
    by_day = pd.DataFrame(lost, dtype=float).groupby(windows["date"]).mean().reindex(grid.dates)
    return {("beats", name): values for name, values in zip(lost, by_day.to_numpy().T, strict=True)}
