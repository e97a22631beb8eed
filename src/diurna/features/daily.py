"""The catalogue's day features that are computed from a person's minutes, and may look at earlier days.

`SLEEP` and `RHYTHM` are cached, by `features/measures.py`. Those in `OTHER` never are, whatever their family, so a new
one needs no change to the cache.
"""

from collections.abc import Collection, Iterable
from itertools import groupby
from pkgutil import resolve_name

import numpy as np

from diurna.core.arrays import Floats
from diurna.core.local_time import Zone
from diurna.features.catalogue import Feature, days
from diurna.features.daily_heart import heart_measures
from diurna.features.day_grid import DayGrid
from diurna.features.window_arrays import WindowArrays


def day_entries(families: Collection[str] | None = None) -> list[Feature]:
    """All of them, or those of some families."""
    return [one for one in (*days.SLEEP, *days.RHYTHM, *days.OTHER) if families is None or one.family in families]


def computable(entries: Iterable[Feature], channels: Collection[str]) -> list[Feature]:
    """Those that can be computed from the minutes of these channels."""
    return [one for one in entries if one.channel in channels or not one.channel]


def measured_columns(
    grid: DayGrid, windows: WindowArrays, timezone: Zone, entries: list[Feature] | None = None
) -> dict[str, Floats]:
    """What a person's day table has beside the summaries of each day, less the columns with no value."""
    found = _computed(grid, day_entries() if entries is None else entries)
    found |= heart_measures(windows, grid, timezone) if len(windows) else {}
    is_empty = np.isnan(np.array(list(found.values()), ndmin=2)).all(axis=1).tolist()
    return {name: values for at, (name, values) in enumerate(found.items()) if not is_empty[at]}


def day_features(grid: DayGrid, families: Collection[str]) -> dict[str, Floats]:
    """Compute families of day features.

    An entry's function is called with the grid and the entry's channel. It returns a value a day or, if it serves
    several entries, a dict of them by name.

    Parameters
    ----------
    grid : DayGrid
        One person's days.
    families : collection of str
        Any of "sleep", "rhythm" and "other".

    Returns
    -------
    dict
        A value for each of ``grid.dates``, by name, in the catalogue's unit. It is NaN on a day with no
        minute of the feature's channel.

    Examples
    --------
    >>> import pandas as pd
    >>> steps = np.tile(np.where(np.arange(1440) < 420, 0.0, 30.0), (2, 1))
    >>> grid = DayGrid(pd.date_range("2024-03-01", periods=2), {"steps": steps})
    >>> day_features(grid, ["rhythm"])["steps_relative_amplitude"]
    array([1., 1.])
    """
    return _computed(grid, day_entries(families))


def _computed(grid: DayGrid, entries: list[Feature]) -> dict[str, Floats]:
    columns: dict[str, Floats] = {}
    entries = computable(entries, grid.channels) if grid.days else []
    for (function, channel), served in groupby(entries, lambda one: (one.function, one.channel)):
        found, names = resolve_name(function)(grid, channel), [one.name for one in served]
        table = np.array([found[name] if isinstance(found, dict) else found for name in names], float)
        if channel:
            table[:, np.isnan(grid.channels[channel]).all(axis=1)] = np.nan
        columns |= zip(names, table, strict=True)
    return columns
