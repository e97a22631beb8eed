"""Rows of people by days, and the ways in which a row may look back. None of them sees its own day or a later one."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import pandas as pd

from diurna.core.arrays import Array, Bools, Floats, Ints, fill_missing
from diurna.core.local_time import days_since_1970
from diurna.core.tables import KEYS
from diurna.study.covariates import Covariate, covariate_values

# Weights that everyone shares gain nothing from more rows than this, and it bounds the memory of a batch.
MOST_ROWS = 40_000


class Panel:
    """A table that is sorted by `person` and `date`, and `profiles` indexed by person. Dates may have gaps.

    `GraphPanel` has the methods that return an `Array` too. Code that uses only those, and the functions of the array
    API in `xp`, computes a forecast here and writes its ONNX graph there.
    """

    xp: Any = np

    def __init__(self, table: pd.DataFrame, profiles: pd.DataFrame | None = None) -> None:
        self.table, self.profiles = table, pd.DataFrame() if profiles is None else profiles
        self.person, self.people = pd.factorize(table["person"])
        self.day: Array = days_since_1970(table["date"].to_numpy())
        self.first_row: Ints = np.searchsorted(self.person, self.person)
        # A fit asks for the same columns and traits many times, and pandas is slow to give them.
        self._read: dict[tuple[str | Covariate, ...], Floats] = {}

    def take(self, rows: Ints) -> "Panel":
        """The panel of these rows, which are in order."""
        return self if len(rows) == len(self.table) else Panel(self.table.iloc[rows], self.profiles)

    def other_columns(self, ratings: Sequence[str] = ()) -> list[str]:
        """The names of the sensor columns: all but the keys and these ratings."""
        return list(self.table.columns.drop([*KEYS, *ratings], errors="ignore"))

    @cached_property
    def weekday(self) -> Array:
        """0 on a Monday."""
        return (self.day + 3) % 7

    @cached_property
    def weekdays(self) -> Array:
        """(rows, 7), with a 1 on each row's weekday."""
        return self.xp.take(self.xp.asarray(np.eye(7)), self.weekday, axis=0)

    def full(self, value: float) -> Array:
        return self.xp.full_like(self.day, value, dtype=self.xp.float64)

    def columns(self, names: Sequence[str]) -> Array:
        """(rows, names). A column that the table lacks is NaN."""
        if (key := tuple(names)) not in self._read:
            self._read[key] = np.ascontiguousarray(self.table.reindex(columns=names).to_numpy(float))
        return self._read[key]

    def traits(self, covariates: Sequence[Covariate]) -> Array:
        """(rows, covariates), from the profiles. NaN where unknown."""
        if (key := tuple(covariates)) not in self._read:
            self._read[key] = covariate_values(self.profiles.reindex(self.people), covariates)[self.person]
        return self._read[key]

    def by_person(self, values: Mapping[str, Any], default: Any) -> Array:
        """Each row's entry for its person. A graph then holds no other person's."""
        return self.xp.asarray(np.array([values.get(str(person), default) for person in self.people])[self.person])

    def days_back(self, values: Array, days: int, filler: float = np.nan) -> Array:
        """The same person's values so many days before each row."""
        key = self.person.astype(np.int64) * 2**32 + self.day
        rows = np.minimum(np.searchsorted(key, key - days), len(key) - 1)
        found = values[rows]
        found[key[rows] != key - days] = filler
        return found

    def count_earlier(self, counted: Array) -> Array:
        before = np.cumsum(counted) - counted
        return before - before[self.first_row]

    def latest(self, values: Array) -> Array:
        """The last of a column's values that is not NaN before each row, or NaN."""
        present = ~np.isnan(values)
        last = np.append(values[present], np.nan)[np.cumsum(present) - present - 1]
        return np.where(self.count_earlier(present) > 0, last, np.nan)

    def earlier_sums(self, values: Array, half_life: float = np.inf) -> Array:
        """Each column's sum over the person's earlier rows. A value fades as others follow it; NaN changes nothing."""
        order, places, steps = self._in_step
        added = values[order].astype(float, copy=False)
        missing = np.isnan(added)
        kept, sums = np.where(missing, 1, 0.5 ** (1 / half_life)), np.zeros(values.shape)
        np.putmask(added, missing, 0)
        for rows, next_rows in steps:
            np.add(sums[rows] * kept[rows], added[rows], out=sums[next_rows])
        return sums[places]

    def earlier_counts(self, values: Array, half_life: float = np.inf) -> Array:
        """The weights in `earlier_sums`, added up."""
        return self.earlier_sums(values * 0 + 1, half_life)

    def earlier_means(self, values: Array, half_life: float = np.inf) -> Array:
        """Weighted as in `earlier_sums`, and NaN where there is no earlier value."""
        counts = self.earlier_counts(values, half_life)
        return self.earlier_sums(values, half_life) / self.xp.where(counts > 0, counts, np.nan)

    def earlier_highest(self, values: Array, floor: float) -> Array:
        """The highest of `floor` and a column's values before each row."""
        return np.fmax(floor, self.latest(pd.Series(values).groupby(self.person).cummax().to_numpy()))

    def rolling(self, values: Array, count: int, summarise: Callable[[Array, Array], Array]) -> Array:
        """Summaries of a column's last `count` values before each row, or zeros where there is none.

        `summarise` takes (rows, count) values, latest first, and flags for those that exist, to (rows, summaries).
        """
        present = ~np.isnan(values)
        given, earlier, back = np.append(values[present], 0), self.count_earlier(present), np.arange(count)
        # A window ends at each value. Small blocks stay in the processor's cache through all the steps.
        ranks, ends = np.append(earlier[present], 0), np.arange(len(given))
        blocks = np.array_split(ends[:, None], len(ends) // 512 + 1)
        summaries = np.concatenate([summarise(given[np.maximum(at - back, 0)], back <= ranks[at]) for at in blocks])
        return np.where(earlier[:, None] > 0, summaries[np.cumsum(present) - present - 1], 0.0)

    def any_row(self, flags: Array) -> Array:
        """Whether any row of the same person is flagged, also a later one."""
        return (self.totals(flags * 1.0) > 0)[self.person]

    def totals(self, values: Floats) -> Floats:
        """A row for each of `people`, with NaN counted as zero."""
        return np.asarray(np.add.reduceat(fill_missing(values), np.searchsorted(self.person, range(len(self.people)))))

    @cached_property
    def _in_step(self) -> tuple[Ints, Ints, list[tuple[slice, slice]]]:
        """An order of the rows in which one step serves all people, each row's place in it, and the steps.

        It has everyone's first row, then everyone's second, and so on. People with more rows come first, so the rows
        that have a next one are a slice, and so are those next ones.
        """
        rank = np.arange(len(self.person)) - self.first_row
        order, sizes = np.lexsort([-np.bincount(self.person)[self.person], rank]), np.bincount(rank).tolist()
        starts = pairwise(accumulate(sizes, initial=0))
        steps = [(slice(one, one + n), slice(two, two + n)) for (one, two), n in zip(starts, sizes[1:], strict=False)]
        return order, np.argsort(order), steps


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
