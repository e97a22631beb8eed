"""A random forest."""

from copy import copy
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from diurna.core.arrays import Array, Floats, namespace
from diurna.models.affect.linear import LinearScorer
from diurna.models.affect.trees import Trees
from diurna.models.contract.affect import SYNTHETIC_WINDOWS, AffectScorer
from diurna.settings import Settings

TREES, TRIAL_TREES = 100, 25
MOST_ROWS_A_TREE = 3000
# Keeps the logarithm of a unanimous vote finite.
LEAST_VOTE = 0.005
FEWEST_LEAF_WINDOWS, THRESHOLD_STEP_SD = 10, 0.1
TEST_WINDOWS = 1024


@dataclass(eq=False)
class ForestScorer(AffectScorer):
    trees: int = TREES
    leaf_rows: int = 1
    trees_: Trees = field(init=False, repr=False)

    words = "random forest"
    selects_features = exportable = True

    @classmethod
    def from_settings(cls, settings: Settings, n_classes: int, trial: bool = False) -> Self:
        return cls(n_classes, settings.seed, TRIAL_TREES if trial else TREES, settings.affect.leaf_windows)

    def learn(self, inputs: Floats, y: Any) -> None:
        """The trees of scikit-learn's forest, whose own loop takes longer to set up a small tree than to grow it."""
        from sklearn import config_context
        from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

        rng, inputs, grown = np.random.RandomState(self.seed), inputs.astype(np.float32), []
        kind = DecisionTreeClassifier if self.n_classes else DecisionTreeRegressor
        grower = kind(min_samples_leaf=self.leaf_rows, max_features="sqrt", random_state=rng)
        with config_context(assume_finite=True, skip_parameter_validation=True):
            for seed in rng.randint(2**31 - 1, size=self.trees):
                rng.seed(seed)
                times_drawn = np.bincount(rng.randint(len(y), size=min(len(y), MOST_ROWS_A_TREE)), minlength=len(y))
                rng.seed(seed)
                grown.append(grower.fit(inputs, y, times_drawn, check_input=False).tree_)
        self.trees_ = Trees.from_scikit_learn(grown)

    def raw_scores(self, inputs: Array) -> Array:
        votes = self.trees_.mean_leaf(inputs)
        return namespace(inputs).log(votes + LEAST_VOTE) if self.n_classes else votes

    def stand_in(self) -> tuple[AffectScorer, float]:
        """The pruned trees or, where few windows leave little of them, a linear model of the forest's scores."""
        rng, width = np.random.default_rng(0), len(self.scaler_.mean)
        tests, windows = rng.normal(size=(TEST_WINDOWS, width)), rng.normal(size=(SYNTHETIC_WINDOWS, width))
        pruned, linear = copy(self), LinearScorer(self.n_classes)
        pruned.trees_ = self.trees_.pruned(FEWEST_LEAF_WINDOWS, THRESHOLD_STEP_SD)
        weights = np.linalg.lstsq(np.column_stack([windows, np.ones(len(windows))]), self.raw_scores(windows))[0]
        linear.scaler_, linear.mixing_, linear.shift_ = self.scaler_, self.mixing_, self.shift_
        linear.weights_, linear.bias_ = weights[:-1], weights[-1]
        return min(((one, self.mean_difference(one, tests)) for one in (pruned, linear)), key=lambda pair: pair[1])
