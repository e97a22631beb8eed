"""A person's channels as arrays with a row a day and a column a wall-clock minute."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from diurna.core.arrays import Floats, Ints, run_edges
from diurna.core.errors import DiurnaError
from diurna.core.kernels import kernel, kernel_input
from diurna.core.local_time import MINUTES_PER_DAY, USUAL_WALL_MINUTES, days_since_1970
from diurna.features.summaries import Minutes, channels_in
from diurna.features.timeline import Timeline, on_grid

if TYPE_CHECKING:
    from diurna.features.sleep import Sleep

# The channels that measure movement, best first, each with the least amount that counts as any.
MOVEMENT_UNITS = {"activity": 1.0, "motion_g": 0.005, "steps": 1.0}


class DayGrid:
    """One person's channels, with a row a day and a column a wall-clock minute.

    Parameters
    ----------
    dates : pandas.DatetimeIndex
        The local dates, in order. They need not be consecutive.
    channels : dict
        Arrays of (day, 1440) in each channel's unit. NaN is missing, as is the hour that the clocks skip in spring.

    Examples
    --------
    >>> grid = DayGrid(pd.to_datetime(["2024-03-01", "2024-03-02", "2024-03-09"]), {"steps": np.ones((3, 1440))})
    >>> grid.yesterday(grid.channels["steps"].sum(axis=1)).tolist()
    [nan, 1440.0, nan]
    """

    def __init__(self, dates: ArrayLike, channels: dict[str, Floats]) -> None:
        self._dates, self.channels = np.asarray(dates), channels
        self.day_numbers = days_since_1970(self._dates)
        # The table's own rows, which keep the minutes that a change of the clocks repeats, as `Timeline` takes them.
        self._rows: tuple[Ints, dict[str, Floats], Ints | None] | None = None
        # Kernels check no index, and would read past an array of another shape.
        for name, values in channels.items():
            if values.shape != (shape := (self.days, MINUTES_PER_DAY)):
                raise DiurnaError(f"{name} has the shape {values.shape}. With a row a date, it must be {shape}.")

    @classmethod
    def from_minutes(cls, minutes: Minutes) -> "DayGrid":
        """From columns of `date`, `wall_minute` and channels, in the order of the dates.

        Of autumn's repeated hour, the second is kept.
        """
        date, wall_minute = np.asarray(minutes["date"]), np.asarray(minutes["wall_minute"])
        edges = run_edges(date.view(np.int64))
        days, rows_a_day, cells = len(edges) - 1, edges[1:] - edges[:-1], None
        whole_days = (rows_a_day == MINUTES_PER_DAY).all()
        if not (whole_days and (wall_minute.reshape(days, MINUTES_PER_DAY) == USUAL_WALL_MINUTES).all()):
            cells = (np.arange(days) * MINUTES_PER_DAY).repeat(rows_a_day) + wall_minute
        columns = {name: np.asarray(minutes[name], float) for name in channels_in(minutes)}
        grid = cls(date[edges[:-1]], {name: on_grid(values, cells, days, np.nan) for name, values in columns.items()})
        grid._rows = rows_a_day, columns, cells
        return grid

    @property
    def days(self) -> int:
        return len(self.day_numbers)

    @cached_property
    def dates(self) -> pd.DatetimeIndex:
        return pd.DatetimeIndex(self._dates)

    @cached_property
    def timeline(self) -> Timeline:
        """The same minutes in the order in which they passed."""
        if self._rows:
            return Timeline(self.day_numbers, *self._rows)
        columns = {name: values.ravel() for name, values in self.channels.items()}
        return Timeline(self.day_numbers, np.full(self.days, MINUTES_PER_DAY), columns)

    @cached_property
    def sleep(self) -> "Sleep":
        """Each day's sleep, found once for all the features that need it."""
        from diurna.features.sleep import find_sleep

        return find_sleep(self)

    def yesterday(self, values: Floats) -> Floats:
        """For each day, the row of the day before."""
        earlier = np.full(values.shape, np.nan)
        earlier[1:] = values[:-1]
        earlier[1:][self.day_numbers[1:] - self.day_numbers[:-1] != 1] = np.nan
        return earlier


def moving_mean(values: Floats, width: int) -> Floats:
    """The mean of the known values among the odd `width` around each column. A missing value stays missing."""
    means = np.empty(values.shape)
    _slide(kernel_input(values, float), width // 2, means)
    return means


@kernel()
def _slide(values: Floats, reach: int, means: Floats) -> None:
    rows, columns = values.shape
    for row in range(rows):
        total, count = 0.0, 0
        for at in range(-reach, columns):
            entering = values[row, at + reach] if at + reach < columns else np.nan
            leaving = values[row, at - reach - 1] if at > reach else np.nan
            total += (0.0 if np.isnan(entering) else entering) - (0.0 if np.isnan(leaving) else leaving)
            count += int(np.isnan(leaving)) - int(np.isnan(entering))
            if at >= 0:
                means[row, at] = np.nan if np.isnan(values[row, at]) else total / count


def log_movement(values: Floats, channel: str) -> Floats:
    """Counts span orders of magnitude, so they are compared as logarithms. No movement stays 0."""
    amounts: Floats = np.asarray(np.maximum(values, 0.0))
    if (unit := MOVEMENT_UNITS.get(channel, 1.0)) != 1:
        amounts /= unit
    amounts += 1
    np.log(amounts, out=amounts)
    return amounts
