"""Intervals from resampling people, since one person's days or windows are not independent."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from diurna.core.arrays import Floats, Ints


@dataclass(frozen=True)
class Estimate:
    """A value with its 95% interval. With one person, or none, the bounds are NaN."""

    value: float
    low: float
    high: float


def bootstrap_people(statistic: Callable[[Ints], float], people: ArrayLike, seed: int, draws: int = 1000) -> Estimate:
    """`statistic` takes row indices. Draws for which it is NaN, such as an AUC with one class, are left out."""
    codes, distinct = pd.factorize(np.asarray(people))
    rows, sizes = np.argsort(codes, kind="stable"), np.bincount(codes)
    starts = np.cumsum(sizes) - sizes
    rng = np.random.default_rng(seed)
    values = []
    for _ in range(draws if len(distinct) > 1 else 0):
        drawn = rng.integers(len(distinct), size=len(distinct))
        lengths = sizes[drawn]
        positions = np.repeat(starts[drawn] - np.cumsum(lengths) + lengths, lengths) + np.arange(lengths.sum())
        values.append(statistic(rows[positions]))
    return _estimate(statistic(np.arange(len(codes))), np.array(values, dtype=float))


def mean_over_people(values: ArrayLike, people: ArrayLike, seed: int, draws: int = 2000) -> Estimate:
    """The mean of all rows, with the interval that `bootstrap_people` would give, found from per-person sums."""
    codes, distinct = pd.factorize(np.asarray(people))
    if not len(codes):
        return Estimate(np.nan, np.nan, np.nan)
    totals, sizes = np.bincount(codes, np.asarray(values, dtype=float)), np.bincount(codes)
    rng = np.random.default_rng(seed)
    drawn = (rng.integers(len(distinct), size=len(distinct)) for _ in range(draws if len(distinct) > 1 else 0))
    return _estimate(totals.sum() / sizes.sum(), np.array([totals[who].sum() / sizes[who].sum() for who in drawn]))


def _estimate(value: float, draws: Floats) -> Estimate:
    draws = draws[~np.isnan(draws)]
    low, high = np.percentile(draws, [2.5, 97.5]) if len(draws) else (np.nan, np.nan)
    return Estimate(float(value), float(low), float(high))
