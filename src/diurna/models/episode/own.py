"""A user's own scikit-learn classifier in place of the ensemble."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.calibration import CalibratedClassifierCV

from diurna.core.arrays import Array, Floats, Ints
from diurna.models.episode import EpisodeClassifier
from diurna.models.episode.linear import summarise
from diurna.models.histories import LIMIT_SD, Histories
from diurna.models.own_estimator import fit_clone, outputs_of, require_estimator
from diurna.models.scaling import Scaler
from diurna.models.splits import repeated_person_folds


@dataclass(eq=False)
class OwnClassifier(EpisodeClassifier):
    """A clone of `estimator` gets the linear component's summaries and the covariates, standardised, with 0 for NaN.

    A `decision_function` is calibrated on inner folds of people. With only `predict`, the probability is 0 or 1.
    It has no components, and so no scores of theirs.
    """

    estimator: Any = None

    def __post_init__(self) -> None:
        require_estimator(self.estimator, "classifier", "Screening")

    def graph_probability(self, X: Histories) -> Array:
        raise self.cannot_export()

    def input_shares(self, series: int, measures: int) -> Floats:
        return np.full(series + measures, 1 / (series + measures))

    def components_to_try(self, X: Histories, people: int) -> dict[str, Any]:
        return {}

    def _learn(self, X: Histories, y: Ints, person: Ints, target: Floats) -> Floats:
        table, estimator = _table(X), self.estimator
        if hasattr(estimator, "decision_function") and not hasattr(estimator, "predict_proba"):
            folds = [tuple(map(np.flatnonzero, fold)) for fold in repeated_person_folds(y, person, self.seed)[0]]
            estimator = CalibratedClassifierCV(estimator, cv=folds, ensemble=False)
        self.scaler_ = Scaler.fit(table, LIMIT_SD)
        self.estimator_ = fit_clone(estimator, self.scaler_.transform(table), y, self.seed)
        self.shares_ = {type(self.estimator).__name__: 1.0}
        self.selection_, self.components_, self.component_shares_ = {}, {}, {}
        return np.full(len(X), np.nan)

    def _probability(self, X: Histories) -> Array:
        table = self.scaler_.transform(_table(X))
        if hasattr(self.estimator_, "predict_proba"):
            return outputs_of(self.estimator_, "predict_proba", table)[:, 1]
        return outputs_of(self.estimator_, "predict", table)[:, 0]


def _table(X: Histories) -> Floats:
    return np.hstack([summarise(X), X.covariates])
