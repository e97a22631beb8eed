"""Ways to hold data out. Each takes the rows' people or dates, so that a caller cannot forget them."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from diurna.core.arrays import Bools, Ints
from diurna.core.errors import DiurnaError
from diurna.models.splits import deal_into_parts, split_people

# Li & Sano split rows or people into five parts: one tests, and each of the others validates in turn.
PAPER_PARTS = 5


class Fold(NamedTuple):
    """Masks over the rows."""

    train: Bools
    validation: Bools
    test: Bools


def forward_cut(dates: ArrayLike, fraction: float = 0.6) -> pd.Timestamp:
    """The date that splits a study into earlier days for training and later days for testing.

    Parameters
    ----------
    dates : array-like
        The date of every report, with none missing.
    fraction : float
        The share of reports that should come before the cut.

    Returns
    -------
    pandas.Timestamp
        Reports from this date on are held out.

    Examples
    --------
    >>> import pandas as pd
    >>> import diurna
    >>> diurna.forward_cut(pd.date_range("2024-03-01", periods=10))
    Timestamp('2024-03-07 00:00:00')
    """
    ordered = pd.DatetimeIndex(dates).sort_values()
    return ordered[min(int(fraction * len(ordered)), len(ordered) - 1)]


def user_dependent_folds(people: ArrayLike, seed: int) -> list[Fold]:
    """Li & Sano's four 60/20/20 folds of each person's shuffled days. Optimistic: later days train for earlier ones.

    Parameters
    ----------
    people : array-like
        Each row's person, with none missing.
    seed : int
        Fixes the shuffle.

    Returns
    -------
    list of Fold
        Boolean masks over the rows: `train`, `validation` and `test`. All four folds have the same test rows.

    Examples
    --------
    >>> import diurna
    >>> folds = diurna.user_dependent_folds(["a"] * 5 + ["b"] * 5, seed=0)
    >>> [int(rows.sum()) for rows in folds[0]]
    [6, 2, 2]
    """
    codes, _ = pd.factorize(np.asarray(people), sort=True)
    return _paper_folds(deal_into_parts(codes, PAPER_PARTS, seed))


def user_independent_folds(people: ArrayLike, seed: int) -> list[Fold]:
    """Li & Sano's four 60/20/20 folds of whole people. It needs five people at least.

    Parameters
    ----------
    people : array-like
        Each row's person, with none missing.
    seed : int
        Fixes the shuffle.

    Returns
    -------
    list of Fold
        Boolean masks over the rows: `train`, `validation` and `test`. All four folds have the same test rows.

    Examples
    --------
    >>> import diurna
    >>> folds = diurna.user_independent_folds(["a", "b", "c", "d", "e"], seed=0)
    >>> [int(rows.sum()) for rows in folds[0]]
    [3, 1, 1]
    """
    codes, distinct = pd.factorize(np.asarray(people), sort=True)
    if len(distinct) < PAPER_PARTS:
        raise DiurnaError(f"The user-independent split needs {PAPER_PARTS} people, and there are {len(distinct)}.")
    return _paper_folds(deal_into_parts(np.zeros(len(distinct), dtype=int), PAPER_PARTS, seed)[codes])


def person_folds(people: ArrayLike, folds: int, seed: int, strata: ArrayLike | None = None) -> list[tuple[Ints, Ints]]:
    """Cross-validation folds that hold out whole people, each exactly once.

    Parameters
    ----------
    people : array-like
        Each row's person, with none missing.
    folds : int
        How many. With fewer people than this, one person is left out at a time.
    seed : int
        Fixes who is in which fold.
    strata : array-like, optional
        Each row's class, such as a diagnosis. People are spread evenly over the folds by the highest that they have.

    Returns
    -------
    list of tuple
        The indices of the training rows and the test rows, as scikit-learn's `cv` takes them.

    Examples
    --------
    >>> import diurna
    >>> sorted(test.tolist() for train, test in diurna.person_folds(["a", "a", "b", "c"], folds=3, seed=0))
    [[0, 1], [2], [3]]
    """
    codes, distinct = pd.factorize(np.asarray(people), sort=True)
    if len(distinct) < 2:
        raise DiurnaError(f"Holding people out needs at least 2 of them, and there are {len(distinct)}.")
    stratum = np.zeros(len(distinct), dtype=int)
    if strata is not None:
        np.maximum.at(stratum, codes, pd.factorize(np.asarray(strata), sort=True)[0])
    masks = split_people(codes, stratum, min(folds, len(distinct)), seed)
    return [(np.flatnonzero(train), np.flatnonzero(test)) for train, test in masks]


def fold_of_each_row(people: ArrayLike, folds: int, seed: int, strata: ArrayLike | None = None) -> Ints:
    """The number of the one of `person_folds` that holds each row out."""
    fold = np.zeros(np.size(people), dtype=int)
    for number, (_, test) in enumerate(person_folds(people, folds, seed, strata)):
        fold[test] = number
    return fold


def _paper_folds(part: Ints) -> list[Fold]:
    test = part == 0
    return [Fold(~test & (part != turn), part == turn, test) for turn in range(1, PAPER_PARTS)]
