"""A table of windows as arrays. Norms and models take a few of its columns, for one set of rows after another, and a
DataFrame would spend most of their time on copying the rest."""

from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from diurna.core.arrays import Bools, Floats, Ints

Column: TypeAlias = NDArray[Any]


class WindowArrays:
    """Some `rows` of a table. Each column is read when it is first asked for, and times are UTC to the nanosecond.

    The column `usable` marks the windows that were not refused.
    """

    def __init__(self, table: "Windows | dict[str, Column]", rows: Ints | None = None) -> None:
        self.table, self.rows, self._read = table, rows, dict[str, Column]()

    def __len__(self) -> int:
        if self.rows is not None:
            return len(self.rows)
        return len(self.table["date"] if isinstance(self.table, dict) else self.table)

    def __contains__(self, name: str) -> bool:
        return name in self.table

    def __getitem__(self, name: str) -> Column:
        if name not in self._read:
            self._read[name] = self.column(name) if self.rows is None else self.column(name)[self.rows]
        return self._read[name]

    def column(self, name: str) -> Column:
        """For all rows of the table."""
        is_derived = name == "usable" and not isinstance(self.table, WindowArrays)
        values = self.table["reason"] == "" if is_derived else self.table[name]
        return np.asarray(values, "datetime64[ns]" if values.dtype.kind == "M" else None)

    def where(self, wanted: Bools) -> Self:
        return self if wanted.all() else type(self)(self, np.flatnonzero(wanted))


Windows: TypeAlias = pd.DataFrame | WindowArrays

NO_WINDOWS = WindowArrays({"date": np.empty(0, "datetime64[ns]")})


def window_arrays(windows: Windows) -> WindowArrays:
    return windows if isinstance(windows, WindowArrays) else WindowArrays(windows)


def numbers_of(windows: Windows, name: str) -> Floats:
    """A column, or NaN if the table lacks it."""
    return np.asarray(windows[name], float) if name in windows else np.full(len(windows), np.nan)
