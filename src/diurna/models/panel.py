"""Rows of people by days, and the ways in which a row may look back. None of them sees its own day or a later one."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pandas as pd

from diurna.core.arrays import Bools, Floats, Ints

KEYS = ["person", "date"]
# Weights that everyone shares gain nothing from more rows than this, and it bounds the memory of a batch.
MOST_ROWS = 40_000


class Panel:
    """The `person` and `date` of a table that is sorted by them. Dates may have gaps."""

    def __init__(self, table: pd.DataFrame) -> None:
        self.person, self.people = pd.factorize(table["person"])
        self.day: Ints = table["date"].to_numpy().astype("datetime64[D]").astype(np.int64)
        self.weekday: Ints = (self.day + 3) % 7
        self.first_row: Ints = np.searchsorted(self.person, self.person)

    def days_back(self, values: Floats, days: int) -> Floats:
        """The same person's values so many days before each row, or NaN."""
        key = self.person.astype(np.int64) * 2**32 + self.day
        rows = np.minimum(np.searchsorted(key, key - days), len(key) - 1)
        found: Floats = values[rows]
        found[key[rows] != key - days] = np.nan
        return found

    def count_earlier(self, counted: Bools) -> Ints:
        before: Ints = np.cumsum(counted) - counted
        return np.asarray(before - before[self.first_row])

    def latest(self, values: Floats) -> Floats:
        """The last of a column's values that is not NaN before each row, or NaN."""
        present = ~np.isnan(values)
        last = np.append(values[present], np.nan)[np.cumsum(present) - present - 1]
        return np.where(self.count_earlier(present) > 0, last, np.nan)

    def earlier_sums(self, values: Floats, half_life: float = np.inf) -> Floats:
        """Each column's sum over the person's earlier rows. A value fades as others follow it; NaN changes nothing."""
        missing = np.isnan(values)
        kept, added = np.where(missing, 1, 0.5 ** (1 / half_life)), np.where(missing, 0, values)
        sums = np.zeros(values.shape)
        for rows in self._rows_with_a_next:
            sums[rows + 1] = sums[rows] * kept[rows] + added[rows]
        return sums

    def earlier_means(self, values: Floats, half_life: float = np.inf) -> Floats:
        """Weighted as in `earlier_sums`, and NaN where there is no earlier value."""
        weights = self.earlier_sums(values * 0 + 1, half_life)
        return self.earlier_sums(values, half_life) / np.where(weights > 0, weights, np.nan)

    def totals(self, values: Floats) -> Floats:
        """A row for each of `people`, with NaN counted as zero."""
        return np.asarray(np.add.reduceat(np.nan_to_num(values), np.unique(self.first_row)))

    @cached_property
    def _rows_with_a_next(self) -> list[Ints]:
        """Everyone's first row, then everyone's second, and so on: one step serves all people."""
        rows = np.flatnonzero(np.diff(self.person) == 0)
        rank = rows - self.first_row[rows]
        return np.split(rows[np.argsort(rank, kind="stable")], np.cumsum(np.bincount(rank))[:-1])


def batches_of_people(table: pd.DataFrame) -> Iterator[Ints]:
    """Row numbers in the order of person and date, about `MOST_ROWS` at a time, with no person split."""
    person = pd.factorize(table["person"], sort=True)[0]
    order = np.lexsort([table["date"].to_numpy(), person])
    batch = np.searchsorted(person[order], person[order]) // MOST_ROWS
    yield from np.split(order, np.flatnonzero(np.diff(batch)) + 1)


def sample_of_people(table: pd.DataFrame, answered: Bools, seed: int) -> Ints:
    """About `MOST_ROWS` rows of people drawn at random, up to each one's last answer, ordered by person and date."""
    last = table["date"].where(answered).groupby(table["person"]).transform("max")
    rows = np.flatnonzero(table["date"] <= last)
    person = pd.factorize(table["person"].iloc[rows], sort=True)[0]
    sizes = np.bincount(person)
    drawn = np.random.default_rng(seed).permutation(len(sizes))
    chosen = np.isin(person, drawn[np.cumsum(sizes[drawn]) - sizes[drawn] < MOST_ROWS])
    return rows[chosen][np.lexsort([table["date"].to_numpy()[rows[chosen]], person[chosen]])]
