"""The mixed models against statsmodels, a dense covariance matrix, and brute-force integration."""

import warnings

import numpy as np
import pytest
from scipy.linalg import block_diag
from scipy.optimize import minimize
from scipy.signal import lfilter
from scipy.special import expit, log_expit, logsumexp
from statsmodels.regression.mixed_linear_model import MixedLM

from diurna.models.mixed.design import Observations, build_design, serial_correlation
from diurna.models.mixed.groups import Groups
from diurna.models.mixed.linear import fit_linear
from diurna.models.mixed.logistic import fit_logistic


def study(seed, people=20, days=25, slope_sd=0.5, correlation=0.0, own_trends=False, yes_no=False):
    """Rows with gaps, one covariate of each kind, and a predictor."""
    rng = np.random.default_rng(seed)
    kept = rng.random((people, days)) < rng.uniform(0.5, 1, (people, 1))
    person, day = np.nonzero(kept)
    noise = lfilter([np.sqrt(1 - correlation**2)], [1, -correlation], rng.normal(size=(people, days + 30)))[:, 30:]
    x, covariate = rng.normal(size=(2, len(day)))
    level, trait, usual, slope = rng.normal(size=(4, people))
    y = level[person] + (0.4 + slope_sd * (slope + 0.5 * level)[person]) * x + 0.5 * covariate
    y = 1.0 * (rng.random(len(y)) < expit(y - 1)) if yes_no else y + noise[kept]
    rows = Observations(Groups(person), day, y, covariate[:, None], trait[:, None], own_trends)
    return rows, x + usual[person]


def by_hand(rows, x):
    """The fixed and the random columns, with the between effect third and the within effect last."""
    person = rows.people.index
    means, of_covariate = (np.bincount(person, one) / np.bincount(person) for one in (x, rows.day_terms[:, 0]))
    within = x - means[person]
    between = [np.ones(len(x)), rows.person_terms[person, 0], means[person]]
    X = np.column_stack([*between, rows.day_terms[:, 0] - of_covariate[person], within])
    return X, np.column_stack([np.ones(len(x)), within])


def test_models_of_different_sizes_fitted_together_equal_statsmodels():
    studies = [study(0), study(1, people=8, days=40), study(2, people=45, days=9)]
    fits = fit_linear([build_design(rows, x, 0, False) for rows, x in studies])
    for (rows, x), fit in zip(studies, fits, strict=True):
        X, Z = by_hand(rows, x)
        with warnings.catch_warnings(action="ignore"):
            theirs = MixedLM(rows.outcome, X, rows.people.index, Z).fit(gtol=1e-8)
        for level, column in (("between", 2), ("within", 4)):
            ours, sd = fit.effect(level, robust=False), fit.design.sds[level]
            assert ours.effect / sd == pytest.approx(theirs.fe_params[column], abs=1e-4)
            # statsmodels inverts the Hessian of all parameters together, and lme4 and Diurna that of the effects.
            assert ours.se / sd == pytest.approx(theirs.bse_fe[column], rel=0.01 if level == "within" else 0.2)
        assert fit.slope_sd / fit.design.sds["within"] == pytest.approx(np.sqrt(theirs.cov_re[1, 1]), rel=1e-3)
        assert fit.variance * fit.design.y_scale**2 == pytest.approx(theirs.scale, rel=1e-4)


def dense_fit(y, X, covariance):
    """Minus twice the restricted log likelihood, and the generalised least-squares coefficients."""
    weighted = np.linalg.solve(covariance, X)
    coefficients = np.linalg.solve(X.T @ weighted, weighted.T @ y)
    errors = y - X @ coefficients
    logs = np.linalg.slogdet(covariance)[1] + np.linalg.slogdet(X.T @ weighted)[1]
    return logs + errors @ np.linalg.solve(covariance, errors), coefficients


@pytest.mark.parametrize("seed", range(4))
def test_a_fit_with_no_slope_variance_is_at_least_as_likely_as_that_of_statsmodels(seed):
    rows, x = study(seed, people=6, days=15, slope_sd=0)
    [fit], (X, Z) = fit_linear([build_design(rows, x, 0, False)]), by_hand(rows, x)
    with warnings.catch_warnings(action="ignore"):
        theirs = MixedLM(rows.outcome, X, rows.people.index, Z).fit()
    same_person, units = rows.people.index[:, None] == rows.people.index, np.array([1, fit.design.sds["within"]])
    variance = fit.variance * fit.design.y_scale**2
    ours, other = (
        dense_fit(rows.outcome, X, Z @ random @ Z.T * same_person + errors * np.eye(len(x)))[0]
        for random, errors in (
            (variance * fit.covariance / np.outer(units, units), variance),
            (theirs.cov_re, theirs.scale),
        )
    )
    assert ours < other + 1e-4


def test_serial_correlation_over_gaps_and_own_trends_equal_dense_least_squares():
    rows, x = study(3, people=8, days=18, correlation=0.6, own_trends=True)
    [fit], person = fit_linear([build_design(rows, x, 0.6, False)]), rows.people.index
    same_person = person[:, None] == person
    errors = 0.6 ** abs(rows.day[:, None] - rows.day) * same_person
    precision, ones = np.linalg.inv(errors), np.eye(8)[person]

    def without(columns, values):
        return values - columns @ np.linalg.solve(columns.T @ precision @ columns, columns.T @ precision @ values)

    trends = without(ones, ones * rows.day[:, None])
    X, _ = by_hand(rows, x)
    X[:, 3:] = without(np.hstack([ones, trends]), X[:, 3:]) / [1, fit.design.sds["within"]]
    Z = X[:, [0, 4]]
    _, coefficients = dense_fit(rows.outcome, np.hstack([X, trends]), errors + Z @ fit.covariance @ Z.T * same_person)
    assert fit.effect("within", robust=False).effect == pytest.approx(coefficients[4], rel=1e-6)
    assert fit.effect("between", robust=False).effect / fit.design.sds["between"] == pytest.approx(coefficients[2])


@pytest.mark.parametrize("correlation", [0, 0.6])
def test_serial_correlation_is_found_through_gaps_and_detrending(correlation):
    rows, _ = study(0, people=400, days=25, correlation=correlation, own_trends=True)
    noise = lfilter([1], [1, -correlation], np.random.default_rng(1).normal(size=(400, 55)))[:, 30:]
    outcome = noise[rows.people.index, rows.day] + rows.day * np.sin(rows.people.index)
    found = serial_correlation(Observations(rows.people, rows.day, outcome, rows.day_terms, rows.person_terms, True))
    assert found == pytest.approx(correlation, abs=0.07)


def test_the_robust_interval_of_a_balanced_study_is_a_t_test_of_the_peoples_own_slopes():
    rng, person, x = np.random.default_rng(0), np.repeat(range(6), 20), np.tile(np.linspace(-1, 1, 20), 6)
    y = rng.normal(size=6)[person] * x + rng.normal(size=120) * (1 + person)
    rows = Observations(Groups(person), np.tile(range(20), 6), y, np.empty((120, 0)), np.empty((6, 0)), False)
    [fit] = fit_linear([build_design(rows, x, 0, False)])
    slopes = np.polyfit(x[:20], y.reshape(6, 20).T, 1)[0] * fit.design.sds["within"]
    assert fit.effect("within", robust=True)[:3] == pytest.approx((slopes.mean(), slopes.std(ddof=1) / 6**0.5, 5))


def test_the_logistic_model_equals_the_maximum_of_a_likelihood_summed_on_a_grid():
    rows, x = study(5, people=16, days=25, slope_sd=0.7, yes_no=True)
    fit, (X, Z) = fit_logistic(build_design(rows, x, 0, True)), by_hand(rows, x)
    grid = np.stack(np.meshgrid(*[np.linspace(-4.5, 4.5, 21)] * 2)).reshape(2, -1)
    members, signs = block_diag(*map(np.ones, rows.people.sizes)), 2 * rows.outcome[:, None] - 1

    def loss(values):
        log_odds = (X @ values[:5])[:, None] + Z @ [[values[5], 0], values[6:]] @ grid
        return -logsumexp(members @ log_expit(signs * log_odds) - (grid**2).sum(axis=0) / 2, axis=1).sum()

    best = minimize(loss, [0, 0, 0, 0, 0, 1, 0, 0.5], method="L-BFGS-B", options={"ftol": 1e-8}).x
    for level, column in (("between", 2), ("within", 4)):
        assert fit.effect(level, robust=False).effect / fit.design.sds[level] == pytest.approx(best[column], abs=0.005)
    assert fit.slope_sd / fit.design.sds["within"] == pytest.approx(np.hypot(*best[6:]), abs=0.01)
    steps = 0.01 * np.eye(8)
    hessian = [[loss(best + a + b) - loss(best + a) - loss(best + b) + loss(best) for a in steps] for b in steps]
    se = 0.01 * np.sqrt(np.linalg.inv(hessian)[4, 4])
    assert fit.effect("within", robust=False).se / fit.design.sds["within"] == pytest.approx(se, rel=0.1)
