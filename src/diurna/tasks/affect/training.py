"""Choosing, calibrating and fitting a model, without a look at the people on whom it is scored."""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any, get_args

import numpy as np
import pandas as pd

from diurna.core.arrays import Bools, Floats, Ints
from diurna.core.errors import DiurnaError
from diurna.core.progress import track
from diurna.evaluation.splits import fold_of_each_row
from diurna.features.norms import Norm, NormKind
from diurna.models.affect.calibration import calibration, scale_calibration
from diurna.models.contract.affect import AffectScorer
from diurna.models.registry import model_class
from diurna.settings import Settings
from diurna.settings.affect import FeatureSet, Scaling
from diurna.tasks.affect.choosing import Candidate, Choice, People, Trial, first_near_best, trials_without
from diurna.tasks.affect.inputs import (
    ONLY_INDIVIDUAL,
    WIDE,
    as_inputs,
    feature_names,
    is_usable,
    population_norm,
    sets_for,
)
from diurna.tasks.affect.labelled import Labelled
from diurna.tasks.affect.model import Head
from diurna.tasks.affect.windowing import LEAST_PEOPLE

# What results call a user's own estimator, in place of a name from the registry.
OWN = "own"


@dataclass(frozen=True)
class Trained:
    """A head fitted without each fold, its `outputs` for that fold's rows, and the `final` head, fitted on all.

    `choices` has that of each of `heads`, and last that of `final`.
    `usual` has, for each row, its head's mean output over the rows that it was fitted on.
    """

    heads: list[Head]
    outputs: Floats
    usual: Floats
    final: Head
    choices: list[Choice]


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
        self.windows = as_inputs(data.windows)
        self.usable = is_usable(data.windows)
        self.trains = self.usable & data.windows["trains"].to_numpy()
        self._person, self._people = pd.factorize(data.windows["person"].to_numpy())
        self._trial_scores: dict[tuple[Candidate, People], Floats] = {}

    def people_in(self, rows: Bools) -> People:
        return frozenset(self._people[np.unique(self._person[rows])])

    def rows_of(self, people: People) -> Bools:
        """Those that train."""
        return np.asarray(self.trains & np.array([person in people for person in self._people])[self._person])

    def candidates(self, norm: NormKind) -> list[Candidate]:
        """Simplest first. Heart rate alone needs only the simplest model, and so do heartbeats beside other sensors."""
        affect = self.settings.affect
        models = affect.models if self.estimator is None else [OWN]
        scalings = affect.scalings if norm == "individual" and self.data.windowing.norm_over != "population" else [None]
        sets = self._sets_to_try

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

    @cached_property
    def _sets_to_try(self) -> list[FeatureSet]:
        """A user's own estimator may need more columns than a narrow set has, as a PCA of many components does."""
        *narrow, widest = sets_for(self.settings.affect.features, self.data.windowing.sensors)
        return [*(one for one in narrow if self.estimator is None or self._can_fit(Candidate(OWN, one, None))), widest]

    def _can_fit(self, candidate: Candidate) -> bool:
        try:
            self.fit(candidate, self.trains)
        except DiurnaError:
            return False
        return True

    def rate_candidates(self, norm: NormKind) -> list[Candidate]:
        return list(dict.fromkeys(Candidate("linear", "rate", one.scaling) for one in self.candidates(norm)))

    def train(self, candidates: list[Candidate], fold: Ints) -> Trained:
        """`fold` is each row's."""
        parts = [self.people_in(self.trains & (fold == number)) for number in range(fold.max() + 1)]
        trials = [trials_without(number, parts) for number in range(len(parts))]
        trials.append([one for some in trials for one in some])
        choices = [self.choose(candidates, some) for some in track(trials, "Choosing among models")]
        heads, (outputs, usual) = [], np.empty((2, len(fold), max(1, self.n_labels)))
        for number, choice in enumerate(choices[:-1]):
            held, fitted = fold == number, self.trains & (fold != number)
            head, inputs = self.fit(choice.candidate, fitted)
            heads.append(head := self.calibrated(head, choice, fitted))
            outputs[held] = head.outputs(inputs[held], self.usable[held])
            usual[held] = head.scorer.predict(inputs[fitted]).mean(axis=0)
        final = self.calibrated(self.fit(choices[-1].candidate, self.trains)[0], choices[-1], self.trains)
        return Trained(heads, outputs, usual, final, choices)

    def trained_on(self, rows: Ints, candidates: list[Candidate]) -> Floats | None:
        """Every row's outputs from a model that was chosen and fitted on `rows` alone. None with too few people."""
        taken = self.trains & np.isin(np.arange(len(self.trains)), rows)
        people = self.data.windows["person"][taken]
        if people.nunique() < LEAST_PEOPLE:
            return None
        fold = fold_of_each_row(people, LEAST_PEOPLE, self.settings.seed)
        data, targets = self.data.take(taken), self.targets[taken]
        part = Trainer(data, targets, self.n_labels, self.settings, self.estimator, self.feature_sets)
        head = part.train(candidates, fold).final
        return head.outputs(self._inputs(head.population, head.scaling), self.usable)

    def fit(self, candidate: Candidate, rows: Bools) -> tuple[Head, Floats]:
        """An uncalibrated head fitted on `rows`, and its inputs for all rows."""
        population = population_norm(self.windows.where(rows), self._columns(candidate))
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
        if scaling:
            return _matrix(self.data.individual[scaling], population.features)
        return population.scores(self.windows)

    def _limits(self, rows: Bools) -> tuple[float, float] | None:
        return None if self.n_labels else (float(self.targets[rows].min()), float(self.targets[rows].max()))

    def candidate_of(self, head: Head) -> Candidate | None:
        """The candidate that gives such a head, if there is one under these settings."""
        for one in self.candidates("population" if head.scaling is None else "individual"):
            same_inputs = self._columns(one) == head.population.features
            if same_inputs and one.scaling == head.scaling and type(self._unfitted(one.model)) is type(head.scorer):
                return one
        return None

    def choose(self, candidates: list[Candidate], trials: Sequence[Trial]) -> Choice:
        """By log loss, or absolute error for a number. The winner's trials also calibrate it."""
        if not trials or (len(candidates) == 1 and not self._calibrates(candidates[0])):
            return Choice(candidates[0], losses={candidates[0]: np.nan})
        calibrations, losses, people = self._judge(candidates, trials)
        best, mean_losses = first_near_best(losses, people), dict(zip(candidates, losses.mean(axis=1), strict=True))
        return Choice(candidates[best], calibrations[best] if self._calibrates(candidates[best]) else None, mean_losses)

    def calibrated(self, head: Head, choice: Choice, rows: Bools) -> Head:
        """`head` was fitted on `rows`, and stays as it is."""
        if choice.calibration is None:
            return head
        scorer = copy(head.scorer)
        scorer.calibrate(*choice.calibration)
        scorer.limits_ = self._limits(rows)
        return replace(head, scorer=scorer)

    def _judge(
        self, candidates: list[Candidate], trials: Sequence[Trial]
    ) -> tuple[list[tuple[float, Floats]], Floats, Ints]:
        """Each candidate's calibration, the losses then by (candidate, scored row), and each such row's person."""
        scored = [self.rows_of(trial.scored) for trial in trials]
        by_trial = [
            self._scores_without(candidates, trial.left_out)[:, rows[self.rows_of(trial.left_out)]]
            for trial, rows in zip(trials, scored, strict=True)
        ]
        rows = np.nonzero(scored)[1]
        targets, judged = self.targets[rows], []
        for candidate, scores in zip(candidates, np.concatenate(by_trial, axis=1), strict=True):
            scores = scores + self._base_score(candidate, targets)
            judged.append(
                calibration(scores, targets.astype(int))
                if self.n_labels
                else scale_calibration(scores[:, 0], targets.astype(float))
            )
        return [one[:2] for one in judged], np.array([one[2] for one in judged]), self._person[rows]

    def _scores_without(self, candidates: list[Candidate], left_out: People) -> Floats:
        """(candidate, row of those `left_out`, output), less what the labels alone give. Each fit is made once."""
        if new := [one for one in candidates if (one, left_out) not in self._trial_scores]:
            scored = self.rows_of(left_out)
            fitted = self.trains & ~scored
            windows, targets = self.windows.where(fitted), self.targets[fitted]
            for one in new:
                if one.scaling:
                    inputs = _matrix(self.data.individual[one.scaling], self._columns(one))
                else:
                    inputs = Norm.fit(windows, self._columns(one)).scores(self.windows)
                scorer = self._unfitted(one.model, trial=True).fit(inputs[fitted], targets)
                self._trial_scores[one, left_out] = scorer.scores(inputs[scored]) - self._base_score(one, targets)
        return np.array([self._trial_scores[one, left_out] for one in candidates])

    def _unfitted(self, model: str, trial: bool = False) -> AffectScorer:
        if model == OWN:
            from diurna.models.affect.own import OwnScorer

            return OwnScorer(self.n_labels, self.settings.seed, estimator=self.estimator)
        kind: type[AffectScorer] = model_class("affect", model)
        return kind.from_settings(self.settings, self.n_labels, trial)

    def _calibrates(self, candidate: Candidate) -> bool:
        needed = self.n_labels > 0 and self._unfitted(candidate.model).needs_calibration
        return self.settings.affect.calibrate or needed


def _matrix(table: pd.DataFrame, names: list[str]) -> Floats:
    """`table[names].to_numpy()`, which would take as long as a small fit."""
    return np.asarray(table.to_numpy()[:, [table.columns.get_loc(name) for name in names]])
