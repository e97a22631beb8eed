"""Choosing, calibrating and fitting a model, without a look at the people on whom it is scored.

People are split into folds. Every candidate is fitted once without each pair of folds, and scores both. The
scores from the fits that left a fold out make the inner cross-validation for that fold, at half the usual cost.
"""

from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from itertools import combinations, product
from typing import Any, get_args

import numpy as np
import pandas as pd

from diurna.core.arrays import Bools, Floats, Ints
from diurna.evaluation.splits import person_folds
from diurna.features.norms import Norm, NormKind
from diurna.models.affect.calibration import calibration, scale_calibration
from diurna.models.affect.own import OwnScorer
from diurna.models.contract.affect import AffectScorer
from diurna.models.registry import model_class
from diurna.settings import Settings
from diurna.settings.affect import FeatureSet, Scaling
from diurna.tasks.affect.inputs import (
    ONLY_INDIVIDUAL,
    WIDE,
    feature_names,
    is_usable,
    population_norm,
    sets_for,
    with_inputs,
)
from diurna.tasks.affect.labelled import Labelled
from diurna.tasks.affect.model import Head
from diurna.tasks.affect.windowing import LEAST_PEOPLE

# A loss within this factor of the lowest is as good, however many people there are.
NEAR_ENOUGH = 1.02
# What results call a user's own estimator, in place of a name from the registry.
OWN = "own"


@dataclass(frozen=True)
class Candidate:
    model: str
    features: str
    scaling: Scaling | None

    def __str__(self) -> str:
        return ", ".join(filter(None, [self.model, f"{self.features} features", self.scaling]))


@dataclass(frozen=True)
class Choice:
    """A candidate, the slope and shift that calibrate it if it needs that, and the mean loss of all that were tried."""

    candidate: Candidate
    calibration: tuple[float, Floats] | None = None
    losses: Sequence[float] = (np.nan,)


@dataclass(frozen=True)
class Trained:
    """A head fitted without each fold, its `outputs` for that fold's rows, and the `final` head, fitted on all.

    `chosen` has the candidate of each of `heads`, and last that of `final`.
    `usual` has, for each row, its head's mean output over the rows that it was fitted on.
    `losses` are the candidates' in the last choice: log loss, or absolute error for a number.
    """

    heads: list[Head]
    outputs: Floats
    usual: Floats
    final: Head
    chosen: list[Candidate]
    losses: dict[Candidate, float]


def first_near_best(losses: Floats, people: pd.Series) -> int:
    """From `losses` by (candidate, row): the first within one standard error of the best (Breiman et al. 1984), or 2%.

    In a small study the lowest of a dozen losses is mostly luck. The error is that of the difference, over people.
    """
    means, person = losses.mean(axis=1), pd.factorize(people)[0]
    behind = losses - losses[means.argmin()]
    by_person = np.array([np.bincount(person, one - one.mean()) for one in behind])
    standard_errors = np.sqrt(by_person.var(axis=1) / max(person.max(), 1)) * (person.max() + 1) / len(person)
    return int(np.argmax(means <= np.maximum(means.min() + standard_errors, NEAR_ENOUGH * means.min())))


class Trainer:
    """One task's windows. `targets` number the `n_labels` classes from 0; with no labels they are the numbers.

    A user's own `estimator` takes the place of the models that the settings name. `feature_sets` take the place of
    theirs, as lists of columns by name.
    """

    def __init__(
        self,
        data: Labelled,
        targets: Floats | Ints,
        n_labels: int,
        settings: Settings,
        estimator: Any = None,
        feature_sets: Mapping[str, list[str]] | None = None,
    ) -> None:
        self.data, self.targets, self.n_labels, self.settings = data, targets, n_labels, settings
        self.estimator = estimator
        self.feature_sets = feature_sets or {
            one: feature_names(one, settings.beats, data.windowing.sensors) for one in get_args(FeatureSet)
        }
        self.windows = with_inputs(data.windows, data.features)
        self.usable = is_usable(data.windows)
        self.trains = self.usable & data.windows["trains"].to_numpy()

    def candidates(self, norm: NormKind) -> list[Candidate]:
        """Simplest first. Heart rate alone needs only the simplest model, and so do heartbeats beside other sensors."""
        affect = self.settings.affect
        models = affect.models if self.estimator is None else [OWN]
        scalings = affect.scalings if norm == "individual" and self.data.windowing.norm_over != "population" else [None]
        sets = sets_for(affect.features, self.data.windowing.sensors)

        def worth_trying(model: str, features: FeatureSet) -> bool:
            scorer = self._unfitted(model)
            if features == sets[-1]:
                return features in WIDE or not scorer.needs_several_sensors
            return features != "rate" and not scorer.selects_features and (features in WIDE) == (sets[-1] in WIDE)

        return [
            Candidate(model, features, scaling)
            for model, features, scaling in product(models, sets, scalings)
            if model == models[0] or worth_trying(model, features)
        ]

    def rate_candidates(self, norm: NormKind) -> list[Candidate]:
        return list(dict.fromkeys(Candidate("linear", "rate", one.scaling) for one in self.candidates(norm)))

    def train(self, candidates: list[Candidate], fold: Ints) -> Trained:
        """`fold` is each row's."""
        n_folds = fold.max() + 1
        trials = self._trials_by_fold(candidates, fold) if self.needs_trials(candidates) else None
        chosen = []

        def choose_and_fit(left_out: Iterable[int], rows: Bools) -> tuple[Head, Floats, Sequence[float]]:
            choice = Choice(candidates[0])
            if trials is not None:
                outer, inner = np.nonzero([self.trains & (fold != one) & (one in left_out) for one in range(n_folds)])
                choice = self.choose(candidates, trials[:, outer, inner], inner)
            chosen.append(choice.candidate)
            head, inputs = self.fit(choice.candidate, rows)
            return self.calibrated(head, choice, rows), inputs, choice.losses

        heads, (outputs, usual) = [], np.empty((2, len(fold), max(1, self.n_labels)))
        for number in range(n_folds):
            held = fold == number
            head, inputs, _ = choose_and_fit([number], self.trains & ~held)
            heads.append(head)
            outputs[held] = head.outputs(inputs[held], self.usable[held])
            usual[held] = head.scorer.predict(inputs[self.trains & ~held]).mean(axis=0)
        final, _, losses = choose_and_fit(range(n_folds), self.trains)
        return Trained(heads, outputs, usual, final, chosen, dict(zip(candidates, losses, strict=True)))

    def trained_on(self, rows: Ints, candidates: list[Candidate]) -> Floats | None:
        """Every row's outputs from a model that was chosen and fitted on `rows` alone. None with too few people."""
        taken = self.trains & np.isin(np.arange(len(self.trains)), rows)
        people = self.data.windows["person"][taken]
        if people.nunique() < LEAST_PEOPLE:
            return None
        fold = np.zeros(len(people), dtype=int)
        for turn, (_, test) in enumerate(person_folds(people, LEAST_PEOPLE, self.settings.seed)):
            fold[test] = turn
        data, targets = self.data.take(taken), self.targets[taken]
        part = Trainer(data, targets, self.n_labels, self.settings, self.estimator, self.feature_sets)
        head = part.train(candidates, fold).final
        return head.outputs(self._inputs(head.population, head.scaling), self.usable)

    def fit(self, candidate: Candidate, rows: Bools) -> tuple[Head, Floats]:
        """An uncalibrated head fitted on `rows`, and its inputs for all rows."""
        population = population_norm(self.windows[rows], self._columns(candidate))
        inputs = self._inputs(population, candidate.scaling)
        scorer = self._unfitted(candidate.model).fit(inputs[rows], self.targets[rows])
        return Head(population, candidate.scaling, scorer), inputs

    def _columns(self, candidate: Candidate) -> list[str]:
        return [name for name in self.feature_sets[candidate.features] if candidate.scaling or name != ONLY_INDIVIDUAL]

    def _base_score(self, candidate: Candidate, targets: Floats | Ints) -> Floats:
        """What a model scores from its training `targets` alone. That is low where the held-out people's are high."""
        if not self.n_labels:
            return np.array([targets.mean()])
        if self._unfitted(candidate.model).needs_calibration:
            return np.zeros(self.n_labels)
        counts = np.bincount(targets.astype(int), minlength=self.n_labels)
        return np.asarray(np.log(np.where(counts > 0, counts / counts.sum(), 1)))

    def _inputs(self, population: Norm, scaling: Scaling | None) -> Floats:
        own = self.data.individual[scaling][population.features] if scaling else None
        return np.asarray(population.standardise(self.windows, "population") if own is None else own)

    def _limits(self, rows: Bools) -> tuple[float, float] | None:
        return None if self.n_labels else (float(self.targets[rows].min()), float(self.targets[rows].max()))

    def candidate_of(self, head: Head) -> Candidate | None:
        """The candidate that gives such a head, if there is one under these settings."""
        for one in self.candidates("population" if head.scaling is None else "individual"):
            same_inputs = self._columns(one) == head.population.features
            if same_inputs and one.scaling == head.scaling and type(self._unfitted(one.model)) is type(head.scorer):
                return one
        return None

    def needs_trials(self, candidates: list[Candidate]) -> bool:
        return len(candidates) > 1 or self._calibrates(candidates[0])

    def trial_scores(self, candidates: list[Candidate], fitted: Bools, scored: Ints) -> Floats:
        """(candidate, row of `scored`, output), from fits on the rows `fitted`, less what their labels alone give."""
        tables: dict[Scaling | None, pd.DataFrame] = dict(self.data.individual.items())
        if candidates[0].scaling is None:
            population = Norm.fit(self.windows[fitted], self.data.features)
            tables[None] = population.standardise(self.windows, "population")
        scores = []
        for candidate in candidates:
            inputs = tables[candidate.scaling][self._columns(candidate)].to_numpy()
            scorer = self._unfitted(candidate.model, trial=True).fit(inputs[fitted], self.targets[fitted])
            scores.append(scorer.scores(inputs[scored]) - self._base_score(candidate, self.targets[fitted]))
        return np.array(scores)

    def choose(self, candidates: list[Candidate], trial_scores: Floats, scored: Ints) -> Choice:
        pairs, targets = zip(candidates, trial_scores, strict=True), self.targets[scored]
        judged = [self._judge(scores + self._base_score(one, targets), targets) for one, scores in pairs]
        losses = np.array([loss for *_, loss in judged])
        best = first_near_best(losses, self.data.windows["person"].iloc[scored])
        found = judged[best][:2] if self._calibrates(candidates[best]) else None
        return Choice(candidates[best], found, losses.mean(axis=1).tolist())

    def calibrated(self, head: Head, choice: Choice, rows: Bools) -> Head:
        """`head` was fitted on `rows`, and stays as it is."""
        if choice.calibration is None:
            return head
        scorer = copy(head.scorer)
        scorer.calibrate(*choice.calibration)
        scorer.limits_ = self._limits(rows)
        return replace(head, scorer=scorer)

    def _trials_by_fold(self, candidates: list[Candidate], fold: Ints) -> Floats:
        """(candidate, the other fold that the fit left out, row, output)."""
        n_folds = fold.max() + 1
        scores = np.zeros((len(candidates), n_folds, len(fold), max(1, self.n_labels)))
        for first, second in combinations(range(n_folds), 2):
            pair = (fold == first) | (fold == second)
            fitted, scored = self.trains & ~pair, np.flatnonzero(self.trains & pair)
            scores[:, first + second - fold[scored], scored] = self.trial_scores(candidates, fitted, scored)
        return scores

    def _unfitted(self, model: str, trial: bool = False) -> AffectScorer:
        if model == OWN:
            return OwnScorer(self.n_labels, self.settings.seed, estimator=self.estimator)
        kind: type[AffectScorer] = model_class("affect", model)
        return kind.from_settings(self.settings, self.n_labels, trial)

    def _calibrates(self, candidate: Candidate) -> bool:
        needed = self.n_labels > 0 and self._unfitted(candidate.model).needs_calibration
        return self.settings.affect.calibrate or needed

    def _judge(self, scores: Floats, targets: Floats | Ints) -> tuple[float, Floats, Floats]:
        if self.n_labels:
            return calibration(scores, targets.astype(int))
        return scale_calibration(scores[:, 0], targets.astype(float))
