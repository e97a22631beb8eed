"""Support vector machines with an RBF kernel: one for each class against the rest, or one for a number."""

from copy import copy
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from diurna.core.arrays import Array, Floats, matmul, namespace
from diurna.models.contract.affect import FARTHEST_SD, SYNTHETIC_WINDOWS, AffectScorer, for_each_class

# The cost of fitting grows with the square of the rows, so it learns from a sample of at most this many.
MOST_ROWS = 3000
# Kernel values that are computed at once, so that they stay in the processor's cache.
KERNEL_BLOCK = 2**17
STAND_IN_CENTRES = 512


@dataclass(eq=False)
class SvmScorer(AffectScorer):
    support_: Floats = field(init=False, repr=False)
    gamma_: float = field(init=False, repr=False)
    weights_: Floats = field(init=False, repr=False)
    bias_: Floats = field(init=False, repr=False)

    words = "support vector machine"
    needs_calibration = exportable = True

    def learn(self, inputs: Floats, y: Any) -> None:
        from sklearn import config_context
        from sklearn.svm import SVC, SVR

        rows = np.sort(np.random.default_rng(self.seed).permutation(len(y))[:MOST_ROWS])
        if self.n_classes:
            classes, firsts = np.unique(y, return_index=True)
            rows = np.union1d(rows, firsts)
            targets = y[rows, None] == (classes if len(classes) > 2 else [1])
        else:
            targets = y[rows, None]
        inputs = inputs[rows]
        self.gamma_ = float(1 / (inputs.shape[1] * (inputs.var() or 1)))
        weights, bias = np.zeros(targets.shape), np.zeros(targets.shape[1])
        for column, target in enumerate(targets.T):
            with config_context(assume_finite=True, skip_parameter_validation=True):
                machine = (SVC if self.n_classes else SVR)(gamma=self.gamma_).fit(inputs, target)
            weights[machine.support_, column], bias[column] = machine.dual_coef_[0], machine.intercept_[0]
        if self.n_classes:
            weights, bias = for_each_class(weights), for_each_class(bias)
        used = weights.any(axis=1)
        self.support_, self.weights_, self.bias_ = inputs[used], weights[used], bias

    def raw_scores(self, inputs: Array) -> Array:
        xp, support = namespace(inputs), self.support_
        # With two more columns, one product gives -gamma times every squared distance.
        squares = xp.sum(inputs * inputs, axis=1, keepdims=True)
        left = xp.astype(xp.concat([inputs, squares, xp.ones_like(squares)], axis=1), xp.float32)
        right = self.gamma_ * np.vstack([2 * support.T, -np.ones(len(support)), -np.square(support).sum(axis=1)])
        right, weights = right.astype(np.float32), self.weights_.astype(np.float32)
        blocks = np.array_split(left, len(left) * len(support) // KERNEL_BLOCK + 1) if xp is np else [left]
        scores = xp.concat([matmul(xp.exp(matmul(block, right)), weights) for block in blocks])
        return xp.astype(scores, xp.float64) + self.bias_

    def stand_in(self) -> tuple[Self, float]:
        """The same kernel around synthetic windows, fitted to this model's scores on other synthetic windows."""
        from scipy.spatial.distance import cdist

        rng, support, mean = np.random.default_rng(0), self.support_, self.support_.mean(axis=0)
        covariance = (support - mean).T @ (support - mean) / len(support) + 0.01 * np.eye(len(mean))

        def draw(count: int) -> Floats:
            # Widths vary, as real windows have heavier tails than a normal distribution.
            draws = rng.multivariate_normal(0 * mean, covariance, count, method="cholesky")
            return np.asarray(np.clip(mean + draws * rng.uniform(0.5, 1.8, (count, 1)), -FARTHEST_SD, FARTHEST_SD))

        safe = copy(self)
        safe.support_, windows = draw(STAND_IN_CENTRES), draw(SYNTHETIC_WINDOWS)
        kernel = np.exp(-self.gamma_ * cdist(windows, safe.support_, "sqeuclidean"))
        scores = self.raw_scores(windows) - self.bias_
        safe.weights_ = np.linalg.solve(kernel.T @ kernel + 1e-4 * np.eye(STAND_IN_CENTRES), kernel.T @ scores)
        return safe, self.mean_difference(safe, support)
