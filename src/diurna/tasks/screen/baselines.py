"""The models that use no physiology, and the one that adds the sensors to all that they know."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from diurna.core.arrays import Floats, Ints
from diurna.models.episode import EpisodeClassifier
from diurna.models.episode.logistic import Logistic
from diurna.models.episode.ridge import correlation
from diurna.models.histories import Histories
from diurna.study.covariates import USUAL_COLUMNS, covariate_values, find_covariates
from diurna.tasks.screen.inputs import Wear

# The names of the models. One that has a single column of people.csv goes by that column's name.
EARLIER, WEAR, TOGETHER = "earlier scores", "wear of the device", "all of these"
CHANCE = "chance"
BY_OWN_ESTIMATOR, WITH_SENSORS = "all of these, by the same estimator", "all of these and the sensors"

# What a classifier is fitted to: each row's label, person and total.
Labels = tuple[Ints, Ints, Floats]


@dataclass(frozen=True)
class NoPhysiology:
    """What is known at each assessment with no sensor's value: some `columns` for each model, and the `wear`."""

    columns: dict[str, Floats]
    wear: Wear

    @classmethod
    def of(cls, rows: pd.DataFrame, people: pd.DataFrame, controlled: list[str], wear: Wear) -> Self:
        """`rows` are the labelled assessments, in order of person and date. `controlled` are columns of `people`."""
        theirs = people.loc[rows["person"]]
        columns = {column: covariate_values(theirs, find_covariates(people, [column])) for column in controlled}
        return cls(({EARLIER: _earlier_scores(rows)} if rows["previous"].notna().any() else {}) | columns, wear)

    @property
    def usual_columns(self) -> list[str]:
        """Age and gender, as far as the study has them. They also make a model together."""
        return [name for name in USUAL_COLUMNS if name in self.columns]

    def __getitem__(self, rows: Ints) -> "NoPhysiology":
        wear = self.wear._replace(histories=self.wear.histories[rows])
        return NoPhysiology({name: values[rows] for name, values in self.columns.items()}, wear)

    def probabilities(
        self, unfitted: EpisodeClassifier, histories: Histories, train: Ints, labels: Labels, test: Ints
    ) -> pd.DataFrame:
        """A column for each model, which is fitted on the rows `train` and applied to `test`.

        Wear goes through the same ensemble as the sensors do, and every model ends in the same logistic regression.
        """
        wear, wear_score = self.wear.histories, np.zeros(len(histories))
        by_wear = EpisodeClassifier(self.wear.groups, seed=unfitted.seed)
        wear_score[train] = by_wear.fit_scores(wear[train], *labels)
        wear_score[test] = by_wear.decision_scores(wear[test])
        # A score that ranks the inner folds backwards is noise, and the regressions below would turn it round.
        wear_score *= correlation(wear_score[train], labels[0]) > 0
        tables = self.columns | {WEAR: wear_score[:, None]}
        everything = np.hstack(list(tables.values()))
        if usual := self.usual_columns:
            tables[" and ".join(usual)] = np.hstack([self.columns[name] for name in usual])
        tables |= {TOGETHER: everything} if self.columns else {}
        found = {
            name: Logistic.fit(table[train], labels[0], 0 if name == TOGETHER else None).probability(table[test])
            for name, table in tables.items()
        }
        given = {WITH_SENSORS: replace(histories, covariates=everything)}
        # Only the wrapper of a user's own estimator has one. Its class is slow to import.
        if hasattr(unfitted, "estimator"):
            given[BY_OWN_ESTIMATOR] = replace(wear, covariates=everything)
        for name, X in given.items():
            found[name] = replace(unfitted).fit(X[train], *labels).predict_proba(X[test])[:, 1]
        return pd.DataFrame(found, test)


def _earlier_scores(rows: pd.DataFrame) -> Floats:
    """The last score and label, the means of all earlier ones, and whether there are any."""
    earlier = pd.DataFrame({"score": rows["previous"], "label": rows.groupby("person")["observed"].shift()})
    means = earlier.fillna(0).groupby(rows["person"]).cumsum() / earlier.notna().groupby(rows["person"]).cumsum()
    return np.column_stack([earlier, means, rows["previous"].isna()]).astype(float)
