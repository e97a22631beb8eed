"""A person's minutes in the order in which they passed, for what must not follow the clock's jumps."""

from bisect import bisect_right
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from diurna.core.arrays import Floats, Ints
from diurna.core.local_time import MINUTES_PER_DAY


class Timeline:
    """The rows of a minute table as places in one series. Dates with no rows take up one empty day between them.

    Parameters
    ----------
    day_numbers : ndarray
        Each date, as days since 1970.
    rows_a_day : ndarray
        How many rows each date has.
    columns : mapping
        A value a row, for each channel.
    cells : ndarray, optional
        For each row, its date's index times 1,440 plus its wall-clock minute. Unless the clocks changed, that is the
        row's own number.
    """

    def __init__(
        self, day_numbers: Ints, rows_a_day: Ints, columns: Mapping[str, Floats], cells: Ints | None = None
    ) -> None:
        skipped = np.zeros(len(day_numbers), np.int64)
        skipped[1:] = (day_numbers[1:] - day_numbers[:-1] > 1).cumsum() * MINUTES_PER_DAY
        ends = rows_a_day.cumsum() + skipped
        self.day_starts: list[int] = (ends - rows_a_day).tolist()
        self.day_ends: list[int] = ends.tolist()
        self.length = self.day_ends[-1]
        self._day_numbers, self._skipped = day_numbers.tolist(), skipped.tolist()
        self._columns, self._cells = columns, cells
        self._places = np.arange(rows_a_day.sum()) + skipped.repeat(rows_a_day) if skipped[-1] else slice(None)

    def series(self, channel: str) -> Floats:
        """A channel's value at each place. One that the person lacks is NaN throughout. Only read it."""
        if channel in self._columns and len(self._columns[channel]) == self.length:
            return self._columns[channel]
        values = np.full(self.length, np.nan)
        if channel in self._columns:
            values[self._places] = self._columns[channel]
        return values

    def on_grid(self, series: NDArray[Any], missing: float) -> NDArray[Any]:
        """A series as an array of (day, wall-clock minute)."""
        return on_grid(series[self._places], self._cells, len(self.day_ends), missing)

    def clock_h(self, place: int, day: int) -> float:
        """What the clock showed at a recorded place, in hours from the midnight that starts `day`."""
        own = day if place >= self.day_starts[day] else bisect_right(self.day_ends, place)
        row = place - self._skipped[own]
        minute = (row if self._cells is None else int(self._cells[row])) % MINUTES_PER_DAY
        return float(minute / 60 + 24 * (self._day_numbers[own] - self._day_numbers[day]))


def on_grid(rows: NDArray[Any], cells: Ints | None, days: int, missing: float) -> NDArray[Any]:
    """A value a row as an array of (day, wall-clock minute). `cells` are as for `Timeline`."""
    if cells is None:
        return rows.reshape(days, MINUTES_PER_DAY)
    grid = np.full(days * MINUTES_PER_DAY, missing, rows.dtype)
    grid[cells] = rows
    return grid.reshape(days, MINUTES_PER_DAY)
