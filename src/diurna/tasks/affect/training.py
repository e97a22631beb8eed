"""Choosing, calibrating and fitting a model, without a look at the people on whom it is scored.

People are dealt into folds. Every candidate is fitted once without each pair of folds, and scores both. The
scores from the fits that left a fold out make the inner cross-validation for that fold, at half the usual cost.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import combinations, product

import numpy as np
import pandas as pd

from diurna.core.arrays import Bools, Floats, Ints
from diurna.features.norms import Norm, NormKind
from diurna.models.affect import AffectClassifier, AffectRegressor, calibration
from diurna.models.scorer import Scorer
from diurna.settings import Settings
from diurna.settings.affect import FeatureSet, ModelKind, Scaling
from diurna.tasks.affect.inputs import feature_names, is_usable, with_inputs
from diurna.tasks.affect.labelled import Labelled
from diurna.tasks.affect.model import Head

TREES, TRIAL_TREES = 100, 25
# The simplest candidate whose loss is within this factor of the lowest wins.
NEAR_ENOUGH = 1.02
UNSEEN_SCORE = -5.0


@dataclass(frozen=True)
class Candidate:
    model: ModelKind
    features: FeatureSet
    scaling: Scaling | None

    def __str__(self) -> str:
        return ", ".join(filter(None, [self.model, f"{self.features} features", self.scaling]))


@dataclass(frozen=True)
class Trained:
    """A head fitted without each fold, its `outputs` for that fold's rows, and the `final` head, fitted on all.

    `losses` are the candidates' in the last choice: log loss, or squared error for a number.
    """

    heads: list[Head]
    outputs: Floats
    final: Head
    losses: dict[Candidate, float]


def list_candidates(norm: NormKind, settings: Settings) -> list[Candidate]:
    """Simplest first. Heart rate alone needs only the simplest model, and a forest picks its own features."""
    affect = settings.affect
    scalings = affect.scalings if norm == "individual" else [None]
    every = [Candidate(*choice) for choice in product(affect.models, affect.features, scalings)]
    return [
        one
        for one in every
        if one.model == affect.models[0]
        or one.features == affect.features[-1]
        or (one.model != "forest" and one.features != "rate")
    ]


class Trainer:
    """One task's windows. `targets` number the `n_labels` classes from 0; with no labels they are the numbers."""

    def __init__(self, data: Labelled, targets: Floats | Ints, n_labels: int, settings: Settings) -> None:
        self.data, self.targets, self.n_labels, self.settings = data, targets, n_labels, settings
        self.windows = with_inputs(data.windows, data.features)
        self.usable = is_usable(data.windows)
        self.trains = self.usable & data.windows["trains"].to_numpy()

    def train(self, candidates: list[Candidate], fold: Ints) -> Trained:
        """`fold` is each row's."""
        n_folds = fold.max() + 1
        needs_trials = len(candidates) > 1 or self._calibrates(candidates[0])
        trials = self._trial_scores(candidates, fold) if needs_trials else None

        def choose_and_fit(left_out: Iterable[int], rows: Bools) -> tuple[Head, Floats, list[float]]:
            if trials is None:
                return (*self.fit(candidates[0], rows), [np.nan])
            turns, inner = np.nonzero([self.trains & (fold != turn) & (turn in left_out) for turn in range(n_folds)])
            judged = [self._judge(scores[turns, inner], self.targets[inner]) for scores in trials]
            losses = [loss for *_, loss in judged]
            best = int(np.argmax(np.array(losses) <= NEAR_ENOUGH * min(losses)))
            head, inputs = self.fit(candidates[best], rows)
            if self._calibrates(candidates[best]):
                head = replace(head, scorer=head.scorer.adjusted(*judged[best][:2]))
            return head, inputs, losses

        heads, outputs = [], np.empty((len(fold), max(1, self.n_labels)))
        for turn in range(n_folds):
            held = fold == turn
            head, inputs, _ = choose_and_fit([turn], self.trains & ~held)
            heads.append(head)
            outputs[held] = head.outputs(inputs[held], self.usable[held])
        final, _, losses = choose_and_fit(range(n_folds), self.trains)
        return Trained(heads, outputs, final, dict(zip(candidates, losses, strict=True)))

    def fit(self, candidate: Candidate, rows: Bools) -> tuple[Head, Floats]:
        """An uncalibrated head fitted on `rows`, and its inputs for all rows."""
        features = feature_names(candidate.features, self.settings.beats)
        population = Norm.fit(self.windows[rows], features)
        table = self.data.individual[candidate.scaling] if candidate.scaling else None
        inputs = (population.standardise(self.windows, "population") if table is None else table[features]).to_numpy()
        scorer = self._fit_scorer(candidate.model, inputs[rows], self.targets[rows], TREES)
        return Head(str(candidate), population, candidate.scaling, scorer), inputs

    def _trial_scores(self, candidates: list[Candidate], fold: Ints) -> Floats:
        """(candidate, the other fold that the fit left out, row, output)."""
        n_folds = fold.max() + 1
        scores = np.zeros((len(candidates), n_folds, len(fold), max(1, self.n_labels)))
        for first, second in combinations(range(n_folds), 2):
            pair = (fold == first) | (fold == second)
            fitted, scored = self.trains & ~pair, np.flatnonzero(self.trains & pair)
            tables: dict[Scaling | None, pd.DataFrame] = dict(self.data.individual.items())
            if candidates[0].scaling is None:
                population = Norm.fit(self.windows[fitted], self.data.features)
                tables[None] = population.standardise(self.windows, "population")
            for at, candidate in enumerate(candidates):
                inputs = tables[candidate.scaling][feature_names(candidate.features, self.settings.beats)].to_numpy()
                scorer = self._fit_scorer(candidate.model, inputs[fitted], self.targets[fitted], TRIAL_TREES)
                scores[at, first + second - fold[scored], scored] = scorer.scores(inputs[scored])
        return scores

    def _fit_scorer(self, model: ModelKind, inputs: Floats, targets: Floats | Ints, trees: int) -> Scorer:
        options = {"trees": trees, "leaf_rows": self.settings.affect.leaf_windows, "seed": self.settings.seed}
        if not self.n_labels:
            return AffectRegressor(model, **options).fit(inputs, targets).scorer_
        # The people of a fold may be the only ones with some label.
        seen = np.eye(self.n_labels)[np.unique(targets).astype(int)]
        if len(seen) > 1:
            scorer = AffectClassifier(model, **options).fit(inputs, targets).scorer_
        else:
            width = inputs.shape[1]
            scorer = Scorer(np.zeros(width), np.ones(width), np.zeros((width, 1)), np.zeros(1))
        bias = np.where(seen.any(axis=0), scorer.bias @ seen, UNSEEN_SCORE)
        return replace(scorer, weights=scorer.weights @ seen, bias=bias)

    def _calibrates(self, candidate: Candidate) -> bool:
        return self.n_labels > 0 and (self.settings.affect.calibrate or candidate.model == "svm")

    def _judge(self, scores: Floats, targets: Floats | Ints) -> tuple[float, Floats, float]:
        if self.n_labels:
            return calibration(scores, targets.astype(int))
        return 1, np.zeros(1), float(np.mean((scores[:, 0] - targets) ** 2))
