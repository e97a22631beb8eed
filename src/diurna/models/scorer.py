"""A fitted linear model, SVM or forest as plain arrays, so that storing and applying it needs no scikit-learn."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from diurna.core.arrays import Floats

# One wild window must not outvote the others' features.
FARTHEST_SD = 5
# Keeps the logarithm of a forest's unanimous vote finite.
LEAST_VOTE = 0.005
KERNEL_BLOCK = 2**17


@dataclass(frozen=True)
class Scorer:
    """`scores = basis((X - centre) / spread) @ weights + bias`: a column for each class, or one for a number.

    A missing input counts as its mean. With an empty `basis` the model is linear. An SVM's has `support` and
    `gamma`; a forest's has the arrays of `forest.mean_leaf`.
    """

    centre: Floats
    spread: Floats
    weights: Floats
    bias: Floats
    basis: dict[str, NDArray[Any]] = field(default_factory=dict)

    def scores(self, X: Floats) -> Floats:
        inputs = scaled(X, self.centre, self.spread)
        if "support" in self.basis:
            return self._kernel_scores(inputs) + self.bias
        if self.basis:
            from diurna.models.forest import mean_leaf

            inputs = mean_leaf(inputs, self.basis)
            inputs = np.log(inputs + LEAST_VOTE) if len(self.bias) > 1 else inputs
        return inputs @ self.weights + self.bias

    def adjusted(self, slope: float, shift: Floats) -> Self:
        """The model whose scores are `slope` times these, plus `shift`."""
        return replace(self, weights=slope * self.weights, bias=slope * self.bias + shift)

    def _kernel_scores(self, inputs: Floats) -> Floats:
        support, gamma = self.basis["support"], self.basis["gamma"].item()
        # With two more columns, one product gives -gamma times every squared distance.
        left = np.column_stack([inputs, np.square(inputs).sum(axis=1), np.ones(len(inputs))]).astype(np.float32)
        right = gamma * np.vstack([2 * support.T, -np.ones(len(support)), -np.square(support).sum(axis=1)])
        right, weights = right.astype(np.float32), self.weights.astype(np.float32)
        scores, rows = np.empty((len(inputs), len(self.bias))), KERNEL_BLOCK // max(1, len(support)) + 1
        for start in range(0, len(inputs), rows):
            kernel = left[start : start + rows] @ right
            scores[start : start + rows] = np.exp(kernel, out=kernel) @ weights
        return scores


def scaled(X: Floats, centre: Floats, spread: Floats) -> Floats:
    inputs = np.clip((X - centre) / spread, -FARTHEST_SD, FARTHEST_SD)
    inputs[np.isnan(inputs)] = 0
    return inputs


def softmax(scores: Floats) -> Floats:
    """Class probabilities from scores."""
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))
