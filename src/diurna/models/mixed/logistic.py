"""A logistic mixed model by maximum likelihood, with adaptive Gauss-Hermite quadrature over intercept and slope."""

from typing import NamedTuple

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from scipy.special import expit, logsumexp

from diurna.core.arrays import Floats
from diurna.models.mixed.design import NEGLIGIBLE, Design
from diurna.models.mixed.fit import FACTOR_PARTS, Fit, determinant_2x2, factor, inverse_2x2, newton_step

# The intercept needs more points than the slope: its distribution is skewed for someone who seldom says yes.
_POINTS, _WEIGHTS = zip(hermegauss(7), hermegauss(3), strict=True)
NODES = np.stack(np.meshgrid(*_POINTS, indexing="ij")).reshape(2, -1)
LOG_WEIGHTS = np.log(np.outer(*_WEIGHTS)).ravel() + (NODES**2).sum(axis=0) / 2
# A normal prior with an SD of 5 log odds. It keeps a term finite if, say, nobody ever says yes on a Sunday.
PRIOR_PRECISION = 1 / 5**2
MOST_STEPS, TOLERANCE = 50, 1e-4


class Point(NamedTuple):
    """`loss` is minus the log likelihood, with the prior. `modes` are the people's standardised random effects."""

    loss: float
    gradient: Floats
    hessian: Floats
    modes: Floats
    residuals: Floats
    weights: Floats


def fit_logistic(design: Design) -> Fit:
    people, width = design.people, design.X.shape[1]
    parameters = np.r_[np.zeros(width), np.array([1.0, 0.0, 0.3]) * (len(people) > 1)]
    parameters[0] = np.log(design.y.mean() / (1 - design.y.mean()))
    best, length = _evaluate(design, parameters, np.zeros((len(people), 2))), 1.0
    for _ in range(MOST_STEPS):
        step = newton_step(best.gradient, best.hessian)
        step *= length / max(1, np.abs(step[-3:]).max() / 0.7)
        if -step @ best.gradient < TOLERANCE:
            break
        tried = _evaluate(design, parameters + step, best.modes)
        # The quadrature's own error can hide a last small gain.
        if tried.loss < best.loss + TOLERANCE * len(people):
            best, parameters, length = tried, parameters + step, min(1, 1.5 * length)
        else:
            length /= 4

    covariance = factor(parameters[-3:]) @ factor(parameters[-3:]).T
    weighted = design.X * best.weights[:, None]
    cross, own = people.cross(design.Z, weighted), people.cross(design.Z, design.Z * best.weights[:, None])
    shrunk = covariance @ inverse_2x2(np.eye(2) + own @ covariance) @ cross
    information = design.X.T @ weighted - cross.reshape(-1, width).T @ shrunk.reshape(-1, width)
    inverse = np.linalg.inv(information + PRIOR_PRECISION * np.eye(width))
    added = _added_variances(best.hessian)
    return Fit(design, parameters[:width], inverse, covariance, 1.0, best.residuals, best.weights, added)


def _added_variances(hessian: Floats) -> Floats:
    """Where a few people give most yeses, the mean slope hangs on how slopes go with intercepts, which is uncertain."""
    follows = np.linalg.solve(hessian[:-3, :-3], hessian[:-3, -3:])
    curvatures, axes = np.linalg.eigh(hessian[-3:, -3:] - hessian[-3:, :-3] @ follows)
    return np.asarray((follows @ axes) ** 2 @ (1 / np.maximum(np.abs(curvatures), PRIOR_PRECISION)))


def _modes(design: Design, fixed: Floats, loadings: Floats, modes: Floats) -> tuple[Floats, Floats]:
    """Each person's likeliest random effects, and their covariance by the curvature there."""
    people = design.people
    products = (loadings[:, :, None] * loadings[:, None]).reshape(-1, 4)
    for _ in range(MOST_STEPS):
        chance = expit(fixed + (loadings * modes[people.index]).sum(axis=1))[:, None]
        spread = inverse_2x2(np.eye(2) + people.sums(products * chance * (1 - chance)).reshape(-1, 2, 2))
        step = (spread @ (people.sums(loadings * (design.y[:, None] - chance)) - modes)[..., None])[..., 0]
        # A full step can overshoot where the chances are near 0 or 1.
        reach = np.maximum.reduceat(np.abs((loadings * step[people.index]).sum(axis=1)), people.starts)
        modes = modes + step / np.maximum(1, reach / 2)[:, None]
        if reach.max() < 0.01:
            break
    return modes, spread


def _evaluate(design: Design, parameters: Floats, modes: Floats) -> Point:
    people, X, Z, y = design.people, design.X, design.Z, design.y[:, None]
    fixed, loadings = X @ parameters[:-3], Z @ factor(parameters[-3:])
    modes, spread = _modes(design, fixed, loadings, modes)
    nodes = modes[..., None] + np.linalg.cholesky(spread) @ NODES  # (person, effect, node)
    log_odds = np.clip(fixed[:, None] + people.expand(loadings, nodes), -30, 30)
    odds_against = 1 + np.exp(-log_odds)
    joint = people.sums((y - 1) * log_odds - np.log(odds_against)) - (nodes**2).sum(axis=1) / 2 + LOG_WEIGHTS
    marginal = logsumexp(joint, axis=1, keepdims=True)
    posterior = np.exp(joint - marginal)
    loss = PRIOR_PRECISION * parameters @ parameters / 2 - marginal.sum() - np.log(determinant_2x2(spread)).sum() / 2

    chance = 1 / odds_against
    errors, variances = y - chance, chance * (1 - chance)
    residuals, weights = (np.einsum("rn,rn->r", part, posterior[people.index]) for part in (errors, variances))

    # By Louis's identity, each person's information on their own intercept and slope and on the three parameters.
    own = people.cross((Z[:, :, None] * Z[:, None]).reshape(-1, 4), variances).mT.reshape(len(people), -1, 2, 2)
    by_parameter = np.einsum("aij,pjn->pnia", FACTOR_PARTS, nodes)
    changes = np.concatenate([np.broadcast_to(np.eye(2), own.shape), by_parameter], axis=-1)
    scores = np.einsum("pin,pnia->pna", people.cross(Z, errors), changes)
    mean_scores = posterior[:, None] @ scores
    weighted = (changes * posterior[..., None, None]).reshape(len(people), -1, 5)
    complete = weighted.mT @ (own @ changes).reshape(weighted.shape)
    missing = (scores * posterior[..., None]).mT @ (scores - mean_scores)

    # A column of X shares in that as far as it resembles the person's columns of Z. This only sets the pace.
    resemblance = inverse_2x2(complete[:, :2, :2] + NEGLIGIBLE * np.eye(2)) @ people.cross(Z * weights[:, None], X)
    stacked = resemblance.reshape(-1, X.shape[1])
    of_fixed = (X.T * weights) @ X - stacked.T @ (missing[:, :2, :2] @ resemblance).reshape(stacked.shape)
    observed = complete - missing
    of_both = stacked.T @ observed[:, :2, 2:].reshape(-1, 3)
    hessian = np.block([[of_fixed, of_both], [of_both.T, observed[:, 2:, 2:].sum(axis=0)]])
    gradient = PRIOR_PRECISION * parameters - np.r_[residuals @ X, mean_scores[:, 0, 2:].sum(axis=0)]
    return Point(loss, gradient, hessian + PRIOR_PRECISION * np.eye(len(parameters)), modes, residuals, weights)
