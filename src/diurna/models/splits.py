"""The one splitter of people, and the splits that a model makes within its own training data."""

import numpy as np
import pandas as pd

from diurna.core.arrays import Bools, Ints

INNER_FOLDS = 5
# With few people one round of folds is noisy, so rounds are added until about this many people have been scored.
INNER_SCORES, MAX_REPEATS = 250, 5

# For each fold, masks of the training and the test rows.
Folds = list[tuple[Bools, Bools]]
RepeatedFolds = list[Folds]


def deal_into_parts(strata: Ints, parts: int, seed: int, *, inner: bool = False) -> Ints:
    """Each item's part, at random, so that every part gets an even share of each stratum.

    A model's `inner` folds are those of scikit-learn's `StratifiedKFold`, which takes far longer to import than to run.
    """
    if not inner:
        order = np.lexsort([np.random.default_rng(seed).permutation(len(strata)), strata])
        return np.asarray(np.argsort(order) % parts)
    rng, codes, dealt = np.random.RandomState(seed % 2**32), pd.factorize(strata)[0], np.empty(len(strata), int)
    for code in range(codes.max() + 1):
        dealt[codes == code] = rng.permutation(np.sort(np.flatnonzero(np.sort(codes) == code) % parts))
    return dealt


def split_people(person: Ints, strata: Ints, folds: int, seed: int, *, inner: bool = False) -> Folds:
    """Folds that hold out each person once. `person` is each row's, and counts from 0 through the people's `strata`."""
    part = deal_into_parts(strata, folds, seed, inner=inner)[person]
    return [(part != fold, part == fold) for fold in range(folds)]


def repeated_person_folds(y: Ints, person: Ints, seed: int) -> RepeatedFolds:
    """Repeated folds, stratified by whether a person is ever a case. `person` counts from 0."""
    ever_a_case = np.bincount(person, y) > 0
    smaller = np.bincount(ever_a_case, minlength=2).min()
    # With only one person who is never a case, or none, there is nothing to stratify by.
    strata = (ever_a_case & (smaller >= 2)).astype(int)
    folds = min(INNER_FOLDS, smaller if smaller >= 2 else len(strata))
    repeats = range(min(MAX_REPEATS, -(-INNER_SCORES // len(strata))))
    return [split_people(person, strata, folds, seed + repeat, inner=True) for repeat in repeats]


def undersample(y: Ints, rng: np.random.Generator) -> Ints:
    """All rows of the smaller class, and as many of the larger. With one class, all rows."""
    classes = [rng.permutation(np.flatnonzero(y == label)) for label in np.unique(y)]
    return np.sort(np.concatenate([rows[: min(map(len, classes))] for rows in classes]))


def set_people_aside(y: Ints, people: Ints, share: float, rng: np.random.Generator) -> Bools:
    """The rows of about `share` of the people who are ever cases, and of the others. One of each always stays."""
    cases = np.unique(people[y == 1])
    groups = [rng.permutation(group) for group in (cases, np.setdiff1d(people, cases))]
    aside = [group[: min(max(1, round(share * len(group))), len(group) - 1)] for group in groups]
    return np.isin(people, np.concatenate(aside))


def latest_share(table: pd.DataFrame, rows: Bools, fraction: float) -> Bools:
    """The latest `fraction` of each person's `rows`, rounded up."""
    own = table["date"].where(rows).groupby(table["person"])
    return np.asarray(own.rank(ascending=False) <= np.ceil(fraction * own.transform("count")))
