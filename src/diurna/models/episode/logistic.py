"""A penalised logistic regression that is stored, applied and exported without scikit-learn."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from diurna.core.arrays import Array, Floats, Ints, matmul, namespace
from diurna.models.histories import LIMIT_SD
from diurna.models.regression import favoured_penalties, logistic
from diurna.models.scaling import Scaler

# The least and the greatest precision of a weight's normal prior, for a standardised column.
LIGHT_PENALTY, HEAVY_PENALTY = 1.0, 1000.0


@dataclass(frozen=True, eq=False)
class Logistic:
    scaler: Scaler
    weights: Floats
    intercept: float

    @classmethod
    def fit(cls, X: Floats, y: Ints, doubtful_from: int | None = None) -> Self:
        """The penalty is light, but each column from `doubtful_from` on gets the one that the evidence favours (MacKay
        1992). So a covariate that matters keeps its weight, and many that do not add little noise."""
        scaler = Scaler.fit(X, LIMIT_SD)
        design = np.column_stack([scaler.transform(X), np.ones(len(X))])
        penalties = np.append(np.full(X.shape[1], LIGHT_PENALTY), 1e-6)
        if doubtful_from is not None and doubtful_from < X.shape[1]:
            greatest = penalties.copy()
            greatest[doubtful_from:-1] = HEAVY_PENALTY
            penalties = favoured_penalties(design, y, penalties, greatest)
        weights = logistic(design, y, penalties) @ [-1, 1]
        return cls(scaler, weights[:-1], float(weights[-1]))

    def probability(self, X: Array) -> Array:
        return 1 / (1 + namespace(X).exp(-self.intercept - matmul(self.scaler.transform(X), self.weights)))
