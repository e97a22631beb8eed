import numpy as np
import pandas as pd
import pytest

from diurna.core.errors import DiurnaError
from diurna.evaluation.splits import forward_cut, person_folds, user_dependent_folds, user_independent_folds

PEOPLE = np.repeat([f"p{n}" for n in range(10)], 20)


def test_the_cut_follows_reports_and_not_the_calendar():
    dates = pd.to_datetime(["2024-12-01", *[f"2024-01-0{day}" for day in range(1, 10)]])
    assert forward_cut(dates) == pd.Timestamp("2024-01-07")


def test_user_dependent_folds_split_every_person_60_20_20():
    folds = user_dependent_folds(PEOPLE, seed=0)
    for fold in folds:
        assert [set(pd.Series(mask).groupby(PEOPLE).sum()) for mask in fold] == [{12}, {4}, {4}]
    assert (sum(fold.validation.astype(int) for fold in folds) + folds[0].test == 1).all()


def test_user_independent_folds_keep_people_whole():
    for fold in user_independent_folds(PEOPLE, seed=0):
        assert [len(set(PEOPLE[mask])) for mask in fold] == [6, 2, 2]
    with pytest.raises(DiurnaError, match="needs 5 people"):
        user_independent_folds(PEOPLE[:40], seed=0)


def test_person_folds_test_everyone_once_and_spread_the_cases():
    case = np.arange(200) % 40 == 0
    folds = person_folds(PEOPLE, 5, seed=3, strata=case)
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(200))
    assert all(case[test].sum() == 1 and not set(PEOPLE[train]) & set(PEOPLE[test]) for train, test in folds)
