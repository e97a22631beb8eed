"""The l2,1 multi-task least squares problem, solved exactly in a few batched steps.

    F(W) = sum_t |y_t - X_t w_t|² / 2  +  l2 |W|²  +  l21 sum_j |W[:, j]|

A norm |w| is the least value of (|w|² / s + s) / 2 over s >= 0. With such a size s for each feature, the tasks fall
apart into ridge regressions, each solved from its own small Gram matrix. What is left to minimise is a smooth convex
function of the sizes alone: one number a feature, however many tasks there are. Newton's method does that.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from diurna.core.arrays import Floats, Ints

# Setting each size to the norm of its weights converges in this many steps unless features have to be switched off.
REWEIGHTING_STEPS = 8
# Of the objective, to first order.
TOLERANCE = 1e-6
# About six are needed.
MOST_NEWTON_STEPS = 200


@dataclass(frozen=True)
class _Batch:
    """Tasks of about the same length, padded with rows of zeros."""

    tasks: Ints
    X: Floats
    y: Floats


@dataclass(frozen=True)
class _Point:
    """The objective at some sizes, and its gradient. `weights` are the best for those sizes.

    `pulls` are the products of each task's residuals with its columns, and `grams` each batch's Gram matrices.
    """

    sizes: Floats
    value: float
    gradient: Floats
    weights: Floats
    pulls: Floats
    grams: list[Floats]

    def is_optimal(self, l21: float) -> bool:
        return bool(np.abs(self.gradient) @ self.sizes <= TOLERANCE * self.value and self.gradient.min() > -l21 / 1000)


class L21Problem:
    """The data of all tasks, numbered from 0. With `intercept_days`, each task also gets an intercept, held toward
    zero as if by that many more rows."""

    def __init__(self, X: Floats, y: Floats, task: Ints, intercept_days: float | None = None) -> None:
        self.features, self.tasks = X.shape[1], int(task.max()) + 1
        self._intercept_variance = np.array([] if intercept_days is None else [1 / intercept_days])
        X = X if intercept_days is None else np.column_stack([X, np.ones(len(X))])
        self._batches = _make_batches(X, y, task)
        # The size at which a feature would explain its equal share of the ratings.
        energy = np.einsum("nf,nf->f", X, X)[: self.features]
        self._sizes: Floats = np.sqrt((y @ y + 1e-12) * self.tasks / self.features / np.where(energy, energy, 1))

    def solve(self, l21: float, l2: float) -> Floats:
        """Weights (tasks x features, then any intercept). Each call starts from the one before."""
        if l21 == 0:
            return self._ridge_weights(l2)
        point = self._evaluate(self._sizes, l21, l2)
        # Reweighting cannot switch a feature on, so it is of little use once some are off.
        for _ in range(REWEIGHTING_STEPS if self._sizes.all() else 0):
            if not point.is_optimal(l21):
                point = self._evaluate(np.linalg.norm(point.weights[:, : self.features], axis=0), l21, l2)
        damping = 0.01
        for _ in range(MOST_NEWTON_STEPS):
            if point.is_optimal(l21):
                break
            tried = self._evaluate(self._newton_sizes(point, l21, l2, damping), l21, l2)
            point, damping = (tried, damping / 10) if tried.value < point.value else (point, max(10 * damping, 1e-3))
        self._sizes = point.sizes
        return point.weights

    def _ridge_weights(self, l2: float) -> Floats:
        """With no sizes to scale it down, a huge column, such as Unix times, would swamp the Gram matrices."""
        scales = np.sqrt(np.append(np.full(self.features, 0.5 / l2), self._intercept_variance))
        weights = np.empty((self.tasks, len(scales)))
        for batch in self._batches:
            left, singular, right = np.linalg.svd(batch.X * scales, full_matrices=False)
            weights[batch.tasks] = (batch.y[:, None] @ left * (singular / (singular**2 + 1))[:, None] @ right)[:, 0]
        return np.asarray(weights * scales)

    def _evaluate(self, sizes: Floats, l21: float, l2: float) -> _Point:
        """Solve every task's ridge regression."""
        penalty = 2 * l2 * sizes + l21
        variances = np.concatenate([sizes / penalty, self._intercept_variance])
        value, pulls, grams = l21 * sizes.sum() / 2, np.empty((self.tasks, len(variances))), []
        for batch in self._batches:
            grams.append((batch.X * variances) @ batch.X.mT + np.eye(batch.y.shape[1]))
            residuals = np.linalg.solve(grams[-1], batch.y[..., None]).mT
            value += np.vdot(residuals, batch.y) / 2
            pulls[batch.tasks] = (residuals @ batch.X)[:, 0]
        gradient = l21 / 2 * (1 - np.square(pulls[:, : self.features]).sum(axis=0) / penalty**2)
        return _Point(sizes, value, gradient, pulls * variances, pulls, grams)

    def _newton_sizes(self, point: _Point, l21: float, l2: float, damping: float) -> Floats:
        """The sizes after one step, in the features that are on or want to be."""
        live = np.flatnonzero((point.sizes > 0) | (point.gradient < 0))
        penalty = 2 * l2 * point.sizes[live] + l21
        pulls = point.pulls[:, None, live] * l21 / penalty**2
        factors = [
            (np.linalg.inv(np.linalg.cholesky(gram)) @ batch.X[..., live] * pulls[batch.tasks]).reshape(-1, len(live))
            for batch, gram in zip(self._batches, point.grams, strict=True)
        ]
        diagonal = 2 * l2 / l21 * penalty * np.square(pulls).sum(axis=(0, 1))
        sizes = point.sizes.copy()
        sizes[live] += _step(np.concatenate(factors), diagonal, damping, point.gradient[live], -sizes[live])
        return sizes


def _step(factor: Floats, diagonal: Floats, damping: float, gradient: Floats, lowest: Floats) -> Floats:
    """Newton's step for the Hessian `factor.T @ factor + diagonal`, which is too large to form.

    What would fall below `lowest` is held there, and the rest is solved for again.
    """
    curvature = np.einsum("nf,nf->f", factor, factor) + diagonal
    diagonal = diagonal + damping * curvature
    step, free = np.zeros(len(gradient)), curvature > 0

    def hessian_times(vector: Floats) -> Floats:
        return np.asarray(free * (factor @ vector @ factor + diagonal * vector))

    shape = len(step), len(step)
    hessian = LinearOperator(shape, hessian_times, dtype=float)
    scaling = LinearOperator(shape, lambda vector: vector / np.where(free, curvature, 1), dtype=float)
    while True:
        held = np.where(free, 0, lowest)
        downhill = -(free * gradient + hessian_times(held))
        step = held + cg(hessian, downhill, free * step, rtol=0.01, M=scaling)[0]
        if not (too_low := step < lowest).any():
            return np.asarray(step)
        free &= ~too_low


def _make_batches(X: Floats, y: Floats, task: Ints) -> list[_Batch]:
    rows = np.split(np.argsort(task, kind="stable"), np.cumsum(np.bincount(task))[:-1])
    most = X.shape[1] + 1
    lengths = np.minimum([len(own) for own in rows], most)
    # A batch of about 512 kB stays in the processor's cache through a whole step.
    by_length = np.argsort(lengths, kind="stable")
    batches = []
    for tasks in np.split(by_length, np.flatnonzero(np.diff(np.cumsum(lengths[by_length]) * most // 2**16)) + 1):
        shape = (len(tasks), lengths[tasks].max())
        batch = _Batch(tasks, np.zeros((*shape, X.shape[1])), np.zeros(shape))
        for slot, number in enumerate(tasks):
            own_x, own_y = X[rows[number]], y[rows[number]]
            if len(own_y) > most:
                # The triangular factor has the same Gram matrix in far fewer rows.
                factor = np.asarray(np.linalg.qr(np.column_stack([own_x, own_y]), mode="r"))
                own_x, own_y = factor[:, :-1], factor[:, -1]
            batch.X[slot, : len(own_y)], batch.y[slot, : len(own_y)] = own_x, own_y
        batches.append(batch)
    return batches
