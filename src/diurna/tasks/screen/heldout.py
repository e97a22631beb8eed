"""Fitting the screening and its baselines without some people, and applying them to those."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from diurna.core.arrays import Floats, Ints
from diurna.core.parallel import map_with_idle_workers
from diurna.core.progress import track
from diurna.evaluation.decisions import recalibrate
from diurna.evaluation.sites import site_folds
from diurna.evaluation.splits import person_folds
from diurna.models.histories import Histories
from diurna.settings.screen import ScreenSettings
from diurna.study.covariates import DESIGN_COLUMNS
from diurna.tasks.screen.baselines import Labels, NoPhysiology
from diurna.tasks.screen.model import ScreenModel

# From this many people, five folds do in place of ten.
MANY_PEOPLE = 200
MIN_GROUP_PEOPLE, MIN_TRAINING_GROUP_PEOPLE = 4, 2
# Probabilities that differ by less are ties, so that rounding errors rank nobody.
TIED_DECIMALS = 6
# With fewer assessments, the folds take less time than a worker needs to import what fits them.
ROWS_FOR_WORKERS = 500

Folds = list[tuple[Ints, Ints]]
# From the rows that a fold holds out, or None for the final model, to everyone's histories.
HistoriesFor = Callable[[Ints | None], Histories]


def count_folds(settings: ScreenSettings, people: int, smaller_group: int) -> int:
    return settings.folds or min(smaller_group, 5 if people >= MANY_PEOPLE else 10)


@dataclass(frozen=True)
class Trial:
    """The assessments that have enough data, with the model that is not yet fitted. `people` count from 0."""

    unfitted: ScreenModel
    known: NoPhysiology
    y: Ints
    people: Ints
    # The scores that `y` was cut from, or else `y`.
    totals: Floats

    def fit(self, histories: Histories, train: Ints) -> ScreenModel:
        classifier = replace(self.unfitted.classifier).fit(histories[train], *self._labels(train))
        return replace(self.unfitted, classifier=classifier)

    def hold_out(self, folds: Folds, histories_for: HistoriesFor, words: str) -> tuple[pd.DataFrame, pd.DataFrame]:
        """For the test rows of all folds: the screening, and the probabilities of the models that it is judged by.

        Those are for the share of cases in the whole study.
        """
        classifier, fit = self.unfitted.classifier, partial(self._fold, histories_for)
        # A user's own estimator and a network may each have threads of their own.
        if len(self.y) < ROWS_FOR_WORKERS or hasattr(classifier, "estimator") or "lstm" in classifier.candidates:
            found = [fit(fold) for fold in track(folds, words)]
        else:
            found = map_with_idle_workers(fit, folds, words)
        screenings, others = (pd.concat(tables).sort_index() for tables in zip(*found, strict=True))
        return screenings, others

    def _fold(self, histories_for: HistoriesFor, fold: tuple[Ints, Ints]) -> tuple[pd.DataFrame, pd.DataFrame]:
        train, test = fold
        histories = histories_for(test)
        model = self.fit(histories, train)
        screened = model.screen(histories[test]).set_axis(test)
        sensed = self.unfitted.inputs.sensed
        unfitted = replace(self.unfitted.classifier, families=sensed.families, parts=sensed.parts)
        found = self.known.probabilities(unfitted, sensed.of(histories), train, self._labels(train), test)
        # Holding out more cases leaves a model that expects fewer. Pooled as they are, the folds' probabilities
        # would rank people backwards wherever a model knows little (Parker et al. 2007).
        found = recalibrate(found, self.y[train].mean(), self.y.mean()).round(TIED_DECIMALS)
        return screened.assign(threshold=model.threshold, model=model.classifier.choice_), found

    def folds_of_people(self, profiles: pd.DataFrame, seed: int) -> Folds:
        """Each site's cases are spread evenly too. `profiles` has the people.csv of each row.

        A fold with more than its share of them is judged by a model that saw fewer, which sinks the AUC.
        """
        count = count_folds(self.unfitted.settings, self.people.max() + 1, self._smaller_group(np.arange(len(self.y))))
        design = profiles.reindex(columns=list(DESIGN_COLUMNS))
        kind = design.groupby(list(design), dropna=False).ngroup().to_numpy()
        return person_folds(self.people, count, seed, self.y * (kind.max() + 1) + kind)

    def folds_of_sites(self, sites: dict[str, Ints]) -> Folds:
        """A site is not held out if the others have too few cases or controls to learn from."""
        folds: Iterable[tuple[Ints, Ints]] = site_folds(sites).values()
        return [(train, test) for train, test in folds if self._smaller_group(train) >= MIN_TRAINING_GROUP_PEOPLE]

    def _labels(self, rows: Ints) -> Labels:
        return self.y[rows], self.people[rows], self.totals[rows]

    def _smaller_group(self, rows: Ints) -> int:
        return min(len(np.unique(self.people[rows][self.y[rows] == label])) for label in (0, 1))
