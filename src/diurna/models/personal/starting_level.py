"""What to expect of a person before their first answer."""

from dataclasses import dataclass, field
from itertools import compress
from typing import Self

import numpy as np
import pandas as pd

from diurna.core.arrays import Array, fill_missing
from diurna.models.panel import Panel
from diurna.models.scaling import Scaler
from diurna.study.covariates import Covariate, covariate_values, find_covariates

FEWEST_PROFILES = 10
PENALTIES = (1.0, 3.0, 10.0, 30.0, 100.0)
# Traits that mean nothing often win a few percent by chance.
LEAST_GAIN = 0.1


@dataclass(frozen=True)
class StartingLevel:
    """The group's level, and a ridge regression on the profile if that predicts people who are left out."""

    group: float
    means: dict[str, float] = field(default_factory=dict, repr=False)
    weights: dict[str, float] = field(default_factory=dict)
    covariates: list[Covariate] = field(default_factory=list, repr=False)

    @classmethod
    def fit(cls, levels: pd.Series, people: pd.DataFrame) -> Self:
        """`levels` and `people` are indexed by person."""
        group, people = float(levels.mean()), people.reindex(levels.index)
        found = find_covariates(people, list(people.columns.difference(["timezone"])))
        traits = covariate_values(people, found)
        varies = np.fmax.reduce(traits) > np.fmin.reduce(traits)
        found, known = list(compress(found, varies)), ~np.isnan(traits[:, varies]).all(axis=1)
        if known.sum() < FEWEST_PROFILES:
            return cls(group)
        from sklearn.linear_model import RidgeCV

        traits, target = traits[np.ix_(known, varies)], levels.to_numpy()[known]
        scaler = Scaler.fit(traits)
        ridge = RidgeCV(PENALTIES).fit(scaler.transform(traits), target)
        # Both errors are of people who are left out, one at a time.
        if -ridge.best_score_ >= (1 - LEAST_GAIN) * target.var() / (1 - 1 / len(target)) ** 2:
            return cls(group)
        names = [one.name for one in found]
        means, weights = (dict(zip(names, one.tolist(), strict=True)) for one in (scaler.mean, ridge.coef_ / scaler.sd))
        return cls(group, means, weights, found)

    def profile_shift(self, panel: Panel) -> Array:
        """How far the person's profile moves each row from the group."""
        if not self.weights:
            return panel.full(0.0)
        means, weights = np.array([[self.means[name], weight] for name, weight in self.weights.items()]).T
        return panel.xp.sum(fill_missing((panel.traits(self.covariates) - means) * weights), axis=1)
