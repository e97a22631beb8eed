"""Intervals from resampling people, since one person's days or windows are not independent."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from diurna.core.arrays import Floats, Ints

DRAWS = 2000
# People are drawn in blocks of this many, so that only the result takes much memory.
DRAWN_AT_ONCE = 50_000


@dataclass(frozen=True)
class Estimate:
    """A value with its 95% interval. With one person, or none, the bounds are NaN."""

    value: float
    low: float
    high: float


def draw_people(people: ArrayLike, seed: int, draws: int = DRAWS) -> tuple[Ints, Floats]:
    """Each row's person, and how often each draw takes each person. Draw 0 is the data as it is."""
    person, names = pd.factorize(np.asarray(people))
    return person, _times_drawn(len(names), seed, max(draws, DRAWS))[: draws + 1]


# One figure after another asks for the same draws, or for the first of them.
@lru_cache(maxsize=1)
def _times_drawn(count: int, seed: int, draws: int) -> Floats:
    draws = draws if count > 1 else 0
    rng, block = np.random.default_rng(seed), max(16, DRAWN_AT_ONCE // max(count, 1))
    # Each person's draws lie together in memory, as sums over people need them.
    times = np.empty((draws + 1, count), order="F")
    times[0] = 1
    for first in range(1, draws + 1, block):
        size = len(times[first : first + block])
        cells = size * rng.integers(count, size=(size, count)) + np.arange(size)[:, None]
        times.T[:, first : first + size] = np.bincount(cells.ravel(), minlength=cells.size).reshape(count, size)
    times.flags.writeable = False
    return times


def tally(cell: Ints, n_cells: int, person: Ints, weights: Floats) -> Floats:
    """(draw, cell): how many rows lie in each cell. `person` and `weights` are as `draw_people` gives them."""
    from scipy.sparse import csr_array

    return np.asarray(csr_array((np.ones(len(cell)), (cell, person)), (n_cells, weights.shape[1])) @ weights.T).T


def estimate_from_draws(values: Floats) -> Estimate:
    """From a statistic's value in each draw. Draws where it is NaN, such as an AUC with one class, are left out."""
    drawn = values[1:][~np.isnan(values[1:])]
    low, high = np.percentile(drawn, [2.5, 97.5]) if len(drawn) else (np.nan, np.nan)
    return Estimate(float(values[0]), float(low), float(high))


def bootstrap_people(statistic: Callable[[Ints], float], people: ArrayLike, seed: int, draws: int = 1000) -> Estimate:
    """A statistic with its 95% confidence interval, from resampling people rather than rows.

    Parameters
    ----------
    statistic : callable
        Takes row indices, in which a person's rows come as often as the person was drawn, and returns a number.
    people : array-like
        Each row's person.
    seed : int
        Fixes the draws.
    draws : int
        The number of resamples. Those in which the statistic is NaN are left out.

    Returns
    -------
    Estimate
        `value`, `low` and `high`, in the statistic's unit. With one person, the bounds are NaN.

    Examples
    --------
    >>> import numpy as np
    >>> import diurna
    >>> errors = np.array([1.0, 1.0, 3.0, 3.0])
    >>> diurna.bootstrap_people(lambda rows: errors[rows].mean(), ["a", "a", "b", "b"], seed=0)
    Estimate(value=2.0, low=1.0, high=3.0)
    """
    person, weights = draw_people(people, seed, draws)
    rows = np.arange(len(person))
    return estimate_from_draws(
        np.array([statistic(rows.repeat(times[person])) for times in weights.astype(int)], float)
    )


def mean_over_people(values: ArrayLike, people: ArrayLike, seed: int, draws: int = DRAWS) -> Estimate:
    """The mean of all rows, with the interval that `bootstrap_people` would give, found from per-person sums."""
    if not np.size(people):
        return Estimate(np.nan, np.nan, np.nan)
    return estimate_from_draws(mean_draws(np.asarray(values, dtype=float)[:, None], people, seed, draws)[:, 0])


def mean_draws(values: ArrayLike, people: ArrayLike, seed: int, draws: int = DRAWS) -> Floats:
    """(draw, column): the mean of each column of (row, column) in each draw of people."""
    person, weights = draw_people(people, seed, draws)
    sizes = weights @ np.bincount(person)
    return np.column_stack([weights @ np.bincount(person, one) / sizes for one in np.asarray(values, dtype=float).T])


def gain_from_draws(values: Floats, people: int) -> Estimate:
    """As `estimate_from_draws`, for a difference that decides a verdict.

    Resampling few people gives too narrow an interval, so it is stretched to the width of Student's t.
    """
    from scipy.special import ndtri, stdtrit

    estimate = estimate_from_draws(values)
    if people < 2:
        return estimate
    stretch = float(stdtrit(people - 1, 0.975) / ndtri(0.975) * np.sqrt(people / (people - 1)))
    low, high = (estimate.value + stretch * (bound - estimate.value) for bound in (estimate.low, estimate.high))
    return Estimate(estimate.value, low, high)
