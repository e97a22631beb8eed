"""When and how well a person wore their devices, day by day. None of it is a value that a sensor measured."""

from functools import reduce

import numpy as np
import pandas as pd

from diurna.core.arrays import Bools, Floats
from diurna.core.channels import KNOWN_CHANNELS
from diurna.core.local_time import MINUTES_PER_DAY
from diurna.features.catalogue.days import WEAR
from diurna.features.day_grid import DayGrid
from diurna.features.extract import column_name
from diurna.features.person import PersonFeatures
from diurna.features.summaries import summary_name

CHANNEL_BLOCK_H = 6
SATURDAY = 5
CALENDAR = "calendar"
# A window that lost no beat still lacks up to one interval at its edge, whose length gives away the heart rate.
WHOLE_WINDOW = 0.98

# A value a day, by group of measures and name.
WearPattern = dict[tuple[str, str], Floats]


def wear_measures(days: pd.DataFrame) -> dict[str, Floats]:
    """A day table's columns of how much and when any device was worn. All are NaN on a day with under an hour."""
    worn = 24 * days["coverage"].to_numpy(float) >= 1
    return {one.name: np.where(worn, days.get(one.name, np.nan), np.nan) for one in WEAR}


def wear_pattern(person: PersonFeatures) -> tuple[pd.DatetimeIndex, WearPattern]:
    """The dates with data, and for each the `hours` worn, their `timing`, each of the `channels`, lost `beats`, and
    its place in the `calendar`."""
    grid = DayGrid.from_minutes(person.minutes)
    days = person.days.set_index("date").reindex(grid.dates)
    channels = (*KNOWN_CHANNELS, *grid.channels, *map(column_name, person.raw_channels))
    coverages = {summary_name(channel, "coverage") for channel in channels}
    pattern: WearPattern = {("channels", name): days[name].to_numpy() for name in days if name in coverages}
    for channel, known in _known_minutes(grid).items():
        blocks = _shares(known, CHANNEL_BLOCK_H)
        pattern |= {("channels", f"{channel}_block_{at}"): block for at, block in enumerate(blocks.T)}
    shares = _shares(_worn_minutes(grid), 1)
    pattern |= {("hours", f"worn_{hour:02}h"): share for hour, share in enumerate(shares.T)}
    timing = wear_measures(days) | {"changes": np.abs(np.diff(shares)).sum(axis=1)}
    pattern |= {("timing", name): values for name, values in timing.items()}
    pattern[CALENDAR, "weekend"] = np.asarray(grid.dates.day_of_week >= SATURDAY, dtype=float)
    return grid.dates, pattern | (_lost_beats(person.windows, grid.dates) if "hr_bpm" in grid.channels else {})


def _known_minutes(grid: DayGrid) -> dict[str, Bools]:
    return {name: ~np.isnan(values) for name, values in grid.channels.items() if name not in ("worn", "asleep")}


def _worn_minutes(grid: DayGrid) -> Bools:
    return reduce(np.logical_or, _known_minutes(grid).values(), np.zeros((len(grid.dates), MINUTES_PER_DAY), bool))


def _shares(minutes: Bools, block_h: int) -> Floats:
    return np.asarray(minutes.reshape(len(minutes), 24 // block_h, 60 * block_h).mean(axis=2))


def _lost_beats(windows: pd.DataFrame, dates: pd.DatetimeIndex) -> WearPattern:
    if windows.empty:
        return {}
    lost = (
        windows[["quality", "coverage"]]
        .clip(upper=WHOLE_WINDOW)
        .assign(refused=windows["reason"] != "", corrected=windows["n_corrected"] / windows["n_beats"].clip(lower=1))
    )
    by_day = lost.groupby(windows["date"]).mean().reindex(dates)
    return {("beats", str(name)): by_day[name].to_numpy(float) for name in by_day}
