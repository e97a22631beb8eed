"""The mean of a linear model, an SVM and a forest. Their errors differ, so with many features the mean errs less."""

from copy import copy
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from diurna.core.arrays import Array, Floats
from diurna.models.affect.forest import TEST_WINDOWS, TREES, ForestScorer
from diurna.models.affect.linear import LinearScorer
from diurna.models.affect.svm import SvmScorer
from diurna.models.contract.affect import AffectScorer
from diurna.settings import Settings

# An SVM's margin is about two units of log odds (Platt 1999).
LOG_ODDS_A_MARGIN = 2.0


@dataclass(eq=False)
class BlendScorer(AffectScorer):
    trees: int = TREES
    leaf_rows: int = 1
    members_: list[AffectScorer] = field(init=False, repr=False)

    words = "blend of a linear model, a support vector machine and a random forest"
    needs_calibration = selects_features = exportable = needs_several_sensors = True

    @classmethod
    def from_settings(cls, settings: Settings, n_classes: int, trial: bool = False) -> Self:
        forest = ForestScorer.from_settings(settings, n_classes, trial)
        return cls(n_classes, settings.seed, forest.trees, forest.leaf_rows)

    def learn(self, inputs: Floats, y: Any) -> None:
        seen = len(np.unique(y)) if self.n_classes else 0
        linear, svm = LinearScorer(seen).fit(inputs, y), SvmScorer(seen, self.seed).fit(inputs, y)
        if seen:
            svm.calibrate(LOG_ODDS_A_MARGIN, np.zeros(seen))
        self.members_ = [linear, svm, ForestScorer(seen, self.seed, self.trees, self.leaf_rows).fit(inputs, y)]

    def raw_scores(self, inputs: Array) -> Array:
        return sum(member.scores(inputs) for member in self.members_) / len(self.members_)

    def stand_in(self) -> tuple[AffectScorer, float]:
        safe = copy(self)
        safe.members_ = [member.stand_in()[0] if member.holds_windows else member for member in self.members_]
        tests = np.random.default_rng(0).normal(size=(TEST_WINDOWS, len(self.scaler_.mean)))
        return safe, self.mean_difference(safe, tests)
