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


@dataclass(frozen=True)
class StartingLevel:
    """The group's level, and a ridge regression on the profile if that predicts people who are left out."""

    group: float
    means: dict[str, float] = field(default_factory=dict)
    weights: dict[str, float] = field(default_factory=dict)

    @classmethod
    def fit(cls, levels: pd.Series, people: pd.DataFrame) -> Self:
        """`levels` and `people` are indexed by person."""
        group = float(levels.mean())
        traits = _traits(people.reindex(levels.index)).dropna(how="all")
        traits = traits.loc[:, traits.nunique() > 1]
        if len(traits) < FEWEST_PROFILES or traits.empty:
            return cls(group)
        inputs = ((traits - traits.mean()) / traits.std()).fillna(0).to_numpy()
        target = (levels[traits.index] - levels[traits.index].mean()).to_numpy()
        least_error, best = (1 - LEAST_GAIN) * np.mean((target / (1 - 1 / len(target))) ** 2), cls(group)
        for penalty in PENALTIES:
            solver = np.linalg.solve(inputs.T @ inputs + penalty * np.eye(inputs.shape[1]), inputs.T)
            leverage = np.einsum("nf,fn->n", inputs, solver) + 1 / len(target)
            error = np.mean(((target - inputs @ (solver @ target)) / (1 - leverage)) ** 2)
            if error < least_error:
                weights = solver @ target / traits.std()
                least_error, best = error, cls(group, traits.mean().to_dict(), weights.to_dict())
        return best

    def profile_shift(self, people: pd.DataFrame) -> Floats:
        """How far each person's profile moves them from the group. NaN if it is empty or not used."""
        traits = _traits(people).reindex(columns=list(self.weights))
        # A gender that nobody here has is known not to be theirs.
        for name in set(self.weights) - set(_traits(people)):
            if name.startswith("gender: "):
                traits[name] = np.where(people.reindex(columns=["gender"])["gender"].isna(), np.nan, 0)
        shifts = (traits - pd.Series(self.means, dtype=float)) * pd.Series(self.weights, dtype=float)
        return np.asarray(shifts.sum(axis=1, min_count=1).to_numpy(float))


def _traits(people: pd.DataFrame) -> pd.DataFrame:
    """The numeric columns, and one for each gender."""
    gender = people.reindex(columns=["gender"])["gender"].astype("str").str.strip().str.lower()
    genders = pd.get_dummies(gender, prefix="gender", prefix_sep=": ", dtype=float).where(gender.notna())
    return people.drop(columns=["gender", "timezone"], errors="ignore").select_dtypes("number").join(genders)
