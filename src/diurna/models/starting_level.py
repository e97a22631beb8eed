"""What to expect of a person before their first answer."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pandas as pd

from diurna.core.arrays import Floats

FEWEST_PROFILES = 10
PENALTIES = (1.0, 3.0, 10.0, 30.0, 100.0)
# Traits that mean nothing often win a few percent by chance.
LEAST_GAIN = 0.1
GENDER = "gender: "


@dataclass(frozen=True)
class StartingLevel:
    """The group's level, and a ridge regression on the profile if that predicts people who are left out."""

    group: float
    means: dict[str, float] = field(default_factory=dict)
    weights: dict[str, float] = field(default_factory=dict)

    @classmethod
    def fit(cls, levels: pd.Series, people: pd.DataFrame) -> Self:
        """`levels` and `people` are indexed by person."""
        best, people = cls(float(levels.mean())), people.reindex(levels.index)
        genders = sorted(people["gender"].dropna().unique()) if "gender" in people else []
        numbers = people.select_dtypes("number").columns.difference(["gender", "timezone"])
        names = [name for name in [*numbers, *(f"{GENDER}{one}" for one in genders)] if _varies(_trait(people, name))]
        traits = np.array([_trait(people, name) for name in names]).reshape(len(names), len(people)).T
        known = ~np.isnan(traits).all(axis=1)
        if known.sum() < FEWEST_PROFILES:
            return best
        means, spreads = np.nanmean(traits, axis=0), np.nanstd(traits, axis=0)
        inputs = np.nan_to_num((traits[known] - means) / spreads)
        target = levels.to_numpy()[known] - levels[known].mean()
        least_error = (1 - LEAST_GAIN) * np.mean((target / (1 - 1 / len(target))) ** 2)
        for penalty in PENALTIES:
            solver = np.linalg.solve(inputs.T @ inputs + penalty * np.eye(len(names)), inputs.T)
            leverage = np.einsum("nf,fn->n", inputs, solver) + 1 / len(target)
            error = np.mean(((target - inputs @ (solver @ target)) / (1 - leverage)) ** 2)
            if error < least_error:
                by_name = (dict(zip(names, each.tolist(), strict=True)) for each in (means, solver @ target / spreads))
                least_error, best = error, cls(best.group, *by_name)
        return best

    def profile_shift(self, people: pd.DataFrame) -> Floats:
        """How far each person's profile moves them from the group. NaN if it is empty or not used."""
        shifts = [(_trait(people, name) - self.means[name]) * weight for name, weight in self.weights.items()]
        by_trait = np.reshape(shifts, (len(shifts), len(people)))
        return np.where(np.isnan(by_trait).all(axis=0), np.nan, np.nansum(by_trait, axis=0))


def _trait(people: pd.DataFrame, name: str) -> Floats:
    """A numeric column, or whether each person has the gender in `name`. NaN where unknown."""
    if name in people:
        return np.asarray(people[name].to_numpy(float))
    if name.startswith(GENDER) and "gender" in people:
        return np.array([np.nan if pd.isna(one) else name == f"{GENDER}{one}" for one in people["gender"]], dtype=float)
    return np.full(len(people), np.nan)


def _varies(values: Floats) -> bool:
    return len(np.unique(values[~np.isnan(values)])) > 1
