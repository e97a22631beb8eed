"""What the screening ensemble asks of each of its components."""

from abc import abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from diurna.core.arrays import Array, Floats, Ints
from diurna.models.contract import Model
from diurna.models.histories import Histories
from diurna.models.splits import RepeatedFolds, repeated_person_folds


class Variant(NamedTuple):
    """One way to fit a component: each case's out-of-fold score, and the weights of its features on all cases."""

    scores: Floats
    weights: Floats


class FeatureWeight(NamedTuple):
    """`input` counts through the series and then the measures. `weight` is for one SD of the `statistic` of it."""

    input: int
    statistic: str
    weight: float


@dataclass(eq=False)
class ScreenComponent(Model):
    """Scores `Histories` by a weighted sum of its `features`. A higher score speaks for a case.

    A model that is not linear has one feature, its own score. The ensemble passes on those of its own settings that
    the component has as fields. It calls `cross_validate` and then, if it keeps a variant, `refit`.
    """

    needs_series: ClassVar[bool] = True
    # Whether the `y` of `cross_validate` may be a questionnaire's total, higher for a case, in place of 0 and 1.
    learns_totals: ClassVar[bool] = False
    # Beside other components, it is tried only from this many people.
    min_people: ClassVar[int] = 0

    weights_: Floats = field(init=False, repr=False)

    @abstractmethod
    def cross_validate(self, X: Histories, y: Any, person: Ints, folds: RepeatedFolds) -> dict[str, Variant]:
        """Learn what needs no labels, and try each variant. The main one is named ""."""

    @abstractmethod
    def features(self, X: Histories) -> Floats:
        """(case, feature), with nothing missing."""

    def refit(self, X: Histories, y: Ints, person: Ints, weights: Floats) -> Self:
        """Finish fitting on all cases. `weights` are a weighted sum of the variants'."""
        self.weights_ = weights
        return self

    def graph_features(self, X: Histories) -> Array:
        """`features`, for one case in an ONNX graph. A component that is not `exportable` can write its own."""
        if not self.exportable:
            raise self.cannot_export()
        return self.features(X)

    def input_shares(self, series: int, measures: int) -> Floats:
        """The share of its weight that rests on each series and then each measure."""
        read = np.arange(series + measures) < (series if self.needs_series else series + measures)
        return np.asarray(read / read.sum())

    def explain(self, series: int, measures: int) -> list[FeatureWeight]:
        """The weights of those features that a reader can interpret."""
        return []

    def fit(self, X: Histories, y: Ints) -> Self:
        """The main variant alone, with each case as a person of their own."""
        person = np.arange(len(X))
        variants = self.cross_validate(X, y, person, repeated_person_folds(y, person, seed=0))
        return self.refit(X, y, person, variants[""].weights)

    def predict(self, X: Histories) -> Floats:
        self.require_fitted()
        return self.features(X) @ self.weights_
