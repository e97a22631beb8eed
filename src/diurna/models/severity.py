"""A questionnaire's total, with an 80% interval, from features and covariates.

Totals pile up at the healthy end and spread as they worsen. So the model works on the square root of the distance from
that end, and its intervals are wider towards the worse one. The estimate is a median, which suits an absolute error.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from diurna.core.arrays import Array, Floats, Ints, matmul, namespace
from diurna.models.episode.ridge import RidgeTrials, adaptive_ridge_path, correlation, ridge_path, unexplained
from diurna.models.histories import LIMIT_SD
from diurna.models.regression import ridge
from diurna.models.scaling import Scaler
from diurna.models.splits import Folds, RepeatedFolds, repeated_person_folds

COVERAGE = 0.8
# Of the second step, whose inputs are standard scores. Each counts as this many people who show no effect.
PENALTIES = (1.0, 10.0, 100.0)


@dataclass(frozen=True, repr=False, eq=False)
class SeverityModel:
    """Ridge regression turns the features into one score, and a second one joins that to the covariates.

    `ends` are the best and the worst total. `offsets` lead from the fitted value to the estimate and its lower and
    upper bound: they are quantiles of the errors on people whom the fit had not seen.
    """

    ends: tuple[float, float]
    feature_scaler: Scaler
    feature_weights: Floats
    scaler: Scaler
    weights: Floats
    offsets: Floats

    @classmethod
    def fit(
        cls, features: Floats, covariates: Floats, totals: Floats, person: Ints, ends: tuple[float, float], seed: int
    ) -> Self:
        """`person` counts from 0. With no columns of `features`, it is the model that uses no sensors."""
        target = np.sqrt(np.abs(totals - ends[0]))
        folds = repeated_person_folds((target > np.median(target)).astype(int), person, seed)
        feature_scaler = Scaler.fit(features, LIMIT_SD)
        score, feature_weights = _sensor_score(feature_scaler.transform(features), covariates, target, folds)
        inputs = np.column_stack([score, covariates])
        scaler = Scaler.fit(inputs, LIMIT_SD)
        design = scaler.transform(inputs)
        errors = {penalty: _held_out_errors(design, target, penalty, folds[0]) for penalty in PENALTIES}
        penalty = min(errors, key=lambda penalty: np.square(errors[penalty]).sum())
        shares = [0.5, *((1 + side * COVERAGE) / 2 for side in ((-1, 1) if ends[0] < ends[1] else (1, -1)))]
        # Weibull's ranks are the conformal ones, which keep the coverage in a small study.
        offsets = target.mean() + np.quantile(errors[penalty], shares, method="weibull")
        return cls(ends, feature_scaler, feature_weights, scaler, ridge(design, target, penalty)[0], offsets)

    def predict(self, features: Array, covariates: Array) -> Array:
        """(case, 3): the estimate, and its lower and upper bound, in the questionnaire's points."""
        xp, (best, worst) = namespace(features), self.ends
        score = matmul(self.feature_scaler.transform(features), self.feature_weights)
        fitted = matmul(self.scaler.transform(xp.concat([score[:, None], covariates], axis=1)), self.weights)
        root = xp.clip(fitted[:, None] + self.offsets, 0.0, abs(worst - best) ** 0.5)
        return xp.clip(best + float(np.sign(worst - best)) * root * root, min(self.ends), max(self.ends))


def _held_out_errors(design: Floats, target: Floats, penalty: float, folds: Folds) -> Floats:
    errors = np.empty(len(target))
    for train, test in folds:
        weights, intercept = ridge(design[train], target[train], penalty)
        errors[test] = target[test] - design[test] @ weights - intercept
    return errors


def _sensor_score(design: Floats, covariates: Floats, target: Floats, folds: RepeatedFolds) -> tuple[Floats, Floats]:
    """Each case's score from a fit without it, and the weights on all cases. Both are 0 if nothing was learned."""
    nothing = np.zeros(len(design)), np.zeros(design.shape[1])
    if not design.any():
        return nothing
    trials = RidgeTrials(design, target, covariates, folds)
    fits = [trials.blend(np.ones(design.shape[1]), path) for path in (ridge_path, adaptive_ridge_path)]
    score, weights = (np.mean(parts, axis=0) for parts in zip(*fits, strict=True))
    return (score, weights) if correlation(score, unexplained(target, covariates)) > 0 else nothing
