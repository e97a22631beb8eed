"""What the affect task and the export ask of a model."""

from abc import abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np

from diurna.core.arrays import Array, Floats, matmul, namespace, softmax
from diurna.models.contract import Model
from diurna.models.scaling import Scaler
from diurna.settings import Settings

# One wild feature must not outvote the others.
FARTHEST_SD = 5
UNSEEN_SCORE = -5.0
# The made-up windows that a model's `stand_in` is fitted on.
SYNTHETIC_WINDOWS = 8192


@dataclass(eq=False)
class AffectScorer(Model):
    """Scores windows from their features: a column for each of `n_classes`, or with no classes one for a number.

    A model gives `learn` and `raw_scores`. Scaling, missing values, absent classes and calibration are handled here.
    """

    n_classes: int = 0
    seed: int = 0
    scaler_: Scaler = field(init=False, repr=False)
    # The scores are `raw_scores @ mixing_ + shift_`.
    mixing_: Floats = field(init=False, repr=False)
    shift_: Floats = field(init=False, repr=False)
    # The ends of a calibrated scale.
    limits_: tuple[float, float] | None = field(init=False, repr=False, default=None)

    words: ClassVar[str]
    # Whether its scores only rank windows, so that they are calibrated whatever the settings say.
    needs_calibration: ClassVar[bool] = False
    # Whether it ignores useless features, so that the widest set is enough to try.
    selects_features: ClassVar[bool] = False
    # Whether it is worth its time only on the features of several sensors.
    needs_several_sensors: ClassVar[bool] = False
    standardises_target: ClassVar[bool] = True
    # Whether training windows can be read from what it learned. An export then takes its `stand_in`.
    holds_windows: ClassVar[bool] = True

    @classmethod
    def from_settings(cls, settings: Settings, n_classes: int, trial: bool = False) -> Self:
        """A `trial` is only compared with other candidates, so it may be a cheaper form."""
        return cls(n_classes, settings.seed)

    @abstractmethod
    def learn(self, inputs: Floats, y: Any) -> None:
        """`inputs` are standard scores with no NaN. `y` numbers two or more classes from 0, or has the numbers."""

    @abstractmethod
    def raw_scores(self, inputs: Array) -> Array:
        """A column for each class that `learn` saw, such as its log odds, or one for the number."""

    def stand_in(self) -> tuple["AffectScorer", float]:
        """A model that holds no training window, and how far its predictions lie from these on average."""
        raise self.cannot_export()

    def fit(self, X: Floats, y: Any) -> Self:
        self.scaler_, self.limits_ = Scaler.fit(X, FARTHEST_SD), None
        if self.n_classes:
            # The people who are held out may be the only ones with some class.
            seen, y = np.unique(y, return_inverse=True)
            self.mixing_ = np.eye(self.n_classes)[seen.astype(int)]
            self.shift_ = np.where(self.mixing_.any(axis=0), 0, UNSEEN_SCORE)
            if len(seen) == 1:
                self.mixing_ = self.mixing_[:0]
                return self
        else:
            mean, sd = (y.mean(), y.std() or 1.0) if self.standardises_target else (0.0, 1.0)
            self.mixing_, self.shift_, y = np.array([[sd]]), np.array([mean]), (y - mean) / sd
        self.learn(self.scaler_.transform(X), y)
        return self

    def calibrate(self, slope: float, shift: Floats) -> None:
        """From now on the scores are `slope` times what they were, plus `shift`."""
        self.mixing_, self.shift_ = slope * self.mixing_, slope * self.shift_ + shift

    def scores(self, X: Array) -> Array:
        self.require_fitted()
        return self._scores(self.scaler_.transform(X))

    def predict(self, X: Array) -> Array:
        """(window, output): a probability for each class, or the number."""
        if self.n_classes:
            return softmax(self.scores(X))
        return namespace(X).clip(self.scores(X), *self.limits_) if self.limits_ else self.scores(X)

    def mean_difference(self, other: "AffectScorer", inputs: Floats) -> float:
        """Between the two models' predictions, on standard scores."""
        ours, theirs = self._scores(inputs), other._scores(inputs)
        return float(np.abs(softmax(ours) - softmax(theirs) if self.n_classes else ours - theirs).mean())

    def _scores(self, inputs: Array) -> Array:
        return matmul(self.raw_scores(inputs) if len(self.mixing_) else inputs[:, :0], self.mixing_) + self.shift_


def for_each_class(values: Floats) -> Floats:
    """scikit-learn gives two classes one score, along the last axis. It is shared out between them."""
    return values if values.shape[-1] > 1 else values * np.array([-0.5, 0.5])
