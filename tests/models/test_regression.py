import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression, Ridge

from diurna.core.arrays import softmax
from diurna.models.regression import favoured_penalties, logistic, ridge


@pytest.mark.parametrize("separation", [0, 1, 30])
@pytest.mark.parametrize("n_classes", [2, 4])
def test_logistic_regression_agrees_with_scikit_learn(n_classes, separation):
    rng, y = np.random.default_rng(0), np.arange(90) ** 2 % 7 % n_classes
    y[:n_classes] = np.arange(n_classes)
    X = rng.normal(size=(90, 5)) + separation * np.eye(5)[y]
    design = np.column_stack([X, np.ones(90)])
    found = softmax(design @ logistic(design, y, np.append(np.ones(5), 0)))
    expected = LogisticRegression(solver="newton-cg", tol=1e-8).fit(X, y).predict_proba(X)
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_logistic_regression_copes_with_more_columns_than_rows_and_with_constant_or_repeated_ones():
    X, y = np.random.default_rng(0).standard_cauchy((12, 30)), np.append(np.zeros(10, int), [1, 2])
    X[:, 0], X[:, 1] = 0, X[:, 2]
    design = np.column_stack([X, np.ones(12)])
    found = softmax(design @ logistic(design, y, np.append(np.full(30, 0.01), 0)))
    expected = LogisticRegression(solver="newton-cg", tol=1e-10).fit(X, y, np.full(12, 100)).predict_proba(X)
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_the_evidence_spares_a_column_that_matters_and_shrinks_noise():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=(2000, 21)), np.ones(2000)])
    y = (rng.logistic(size=2000) < 0.5 * X[:, 0]).astype(int)
    penalties = favoured_penalties(X, y, np.ones(22), np.append(np.full(21, 1000.0), 1))
    # A weight of 0.5 that the data pin down is likeliest under a prior with that SD.
    assert penalties[0] == pytest.approx(1 / 0.5**2, rel=0.6)
    assert np.median(penalties[1:-1]) > 200
    assert penalties[-1] == 1


def test_ridge_regression_agrees_with_scikit_learn():
    X, y = np.split(np.random.default_rng(0).normal(3, 2, (40, 6)), [5], axis=1)
    expected = Ridge(10).fit(X, y[:, 0])
    np.testing.assert_allclose(np.append(*ridge(X, y[:, 0], 10)), np.append(expected.coef_, expected.intercept_))
