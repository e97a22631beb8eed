"""A user's scikit-learn estimator as an affect model. It is evaluated, and neither stored nor exported."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from diurna.core.arrays import Floats
from diurna.models.contract.affect import AffectScorer, for_each_class
from diurna.models.own_estimator import fit_clone, outputs_of, require_estimator

# Keeps the logarithm of a probability of 0 finite.
LEAST_PROBABILITY = 0.005


@dataclass(eq=False)
class OwnScorer(AffectScorer):
    estimator: Any = None
    estimator_: Any = field(init=False, repr=False)

    # An estimator may need the scale's own range, such as a Poisson regression's positive numbers.
    standardises_target = False

    def __post_init__(self) -> None:
        if self.n_classes:
            require_estimator(self.estimator, "classifier", "a task whose labels are classes (affect.labels)")
        else:
            require_estimator(self.estimator, "regressor", "a task whose labels are a scale (affect.labels)")

    @property
    def needs_calibration(self) -> bool:  # type: ignore[override]
        return not hasattr(self.estimator, "predict_proba")

    def learn(self, inputs: Floats, y: Any) -> None:
        self.estimator_ = fit_clone(self.estimator, inputs, y, self.seed)

    def raw_scores(self, inputs: Floats) -> Floats:
        fitted, n_seen = self.estimator_, len(self.mixing_)
        if not len(inputs):
            return np.empty((0, n_seen))
        if not self.n_classes:
            return outputs_of(fitted, "predict", inputs)
        if hasattr(fitted, "predict_proba"):
            return np.asarray(np.log(np.maximum(outputs_of(fitted, "predict_proba", inputs), LEAST_PROBABILITY)))
        if hasattr(fitted, "decision_function") and not _scores_pairs(fitted):
            return for_each_class(outputs_of(fitted, "decision_function", inputs))
        return np.asarray(np.eye(n_seen)[outputs_of(fitted, "predict", inputs)[:, 0].astype(int)])


def _scores_pairs(estimator: Any) -> bool:
    """Whether its decision function has a column for each pair of classes, in place of each class."""
    shapes = (value for name, value in estimator.get_params().items() if name.endswith("decision_function_shape"))
    return "ovo" in shapes
