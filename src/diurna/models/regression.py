"""Penalised linear and logistic regression. A study needs thousands of small fits, and scikit-learn would spend most
of each on checking its input."""

from functools import cache
from itertools import combinations_with_replacement

import numpy as np

from diurna.core.arrays import Floats, Ints, softmax

MOST_NEWTON_STEPS, PENALTY_STEPS = 100, 20
# A step that promises to lower the loss by less than this is the last.
LEAST_GAIN = 1e-6


def ridge(X: Floats, y: Floats, penalty: float) -> tuple[Floats, float]:
    """The weights, and the intercept, which is not penalised."""
    centre = X.mean(axis=0)
    X = X - centre
    weights = np.linalg.solve(X.T @ X + penalty * np.eye(X.shape[1]), X.T @ y)
    return weights, float(y.mean() - centre @ weights)


def logistic(X: Floats, y: Ints, penalties: Floats) -> Floats:
    """(column, class): the weights of each class's score, by Newton's method. `y` has every class, numbered from 0.

    `penalties` are the precisions of a normal prior on each column's weights or, with two classes, on their difference.
    """
    contrasts = _contrasts(max(2, y.max() + 1))

    def chances_and_loss(weights: Floats) -> tuple[Floats, float]:
        chances = softmax(X @ weights.T @ contrasts)
        return chances, (weights**2 @ penalties).sum() / 2 - np.log(chances[np.arange(len(y)), y] + 1e-300).sum()

    weights = np.zeros((len(contrasts), X.shape[1]))
    chances, loss = chances_and_loss(weights)
    for _ in range(MOST_NEWTON_STEPS):
        gradient, curvature = _derivatives(X, y, penalties, weights, chances)
        step = np.linalg.solve(curvature, gradient.ravel()).reshape(weights.shape)
        if np.vdot(step, gradient) < LEAST_GAIN:
            return np.asarray((weights - step).T @ contrasts)
        while (after := chances_and_loss(weights - step))[1] > loss:
            step /= 2
        weights, (chances, loss) = weights - step, after
    return weights.T @ contrasts


def favoured_penalties(X: Floats, y: Ints, least: Floats, greatest: Floats) -> Floats:
    """For `logistic` with two classes: each column's penalty that the evidence favours (MacKay 1992), within bounds."""
    penalties, weights = least, np.diff(logistic(X, y, least)).T
    for _ in range(PENALTY_STEPS):
        gradient, curvature = _derivatives(X, y, penalties, weights, softmax(X @ weights.T @ _contrasts(2)))
        covariance = np.linalg.inv(curvature)
        weights = weights - gradient @ covariance
        penalties = np.clip((1 - penalties * np.diag(covariance)) / (weights[0] ** 2 + 1e-12), least, greatest)
    return penalties


@cache
def _contrasts(n_classes: int) -> Floats:
    """(contrast, class). Only the differences between the classes' scores matter, so only those are fitted."""
    return np.array([[-0.5, 0.5]]) if n_classes == 2 else np.linalg.svd(np.ones((1, n_classes)))[2][1:]


def _derivatives(X: Floats, y: Ints, penalties: Floats, weights: Floats, chances: Floats) -> tuple[Floats, Floats]:
    """The penalised log loss's gradient, and its second derivatives with a block for each pair of contrasts."""
    contrasts = _contrasts(chances.shape[1])
    means, blocks = contrasts @ chances.T, np.empty(weights.shape * 2)
    for one, other in combinations_with_replacement(range(len(contrasts)), 2):
        covariance = chances @ (contrasts[one] * contrasts[other]) - means[one] * means[other]
        blocks[one, :, other] = blocks[other, :, one] = X.T * covariance @ X + np.diag(penalties * (one == other))
    return (means - contrasts[:, y]) @ X + penalties * weights, blocks.reshape(weights.size, -1)
