"""Groups of people with like profiles, by K-prototypes on gender and traits (Li & Sano, section 3.3.2)."""

from functools import lru_cache
from typing import ClassVar, Literal, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from diurna.core.arrays import Bools, Floats, Ints
from diurna.core.errors import DiurnaError
from diurna.models.profiles.clustering import Profiles, best_centres, mean_silhouettes
from diurna.models.profiles.format_1 import read_groups
from diurna.models.scaling import Scaler
from diurna.models.state import Migrations
from diurna.models.storage import Stored

# A silhouette compares every pair of people, and this many place the centres well enough.
MOST_PEOPLE_CLUSTERED = 300
PAPER_CLUSTERED_SHARE = 0.6
NO_GROUP = -1


class ProfileGroups(Stored, BaseEstimator):
    """Groups from a table indexed by person, with a `gender` column or numeric traits, or both.

    Traits are standardised, so their units do not matter, and a missing one counts as average. An infinite one is
    refused. Age is used only where there is no other trait. A new person joins the nearest group, and gets `NO_GROUP`
    (-1) if they have no profile.

    Parameters
    ----------
    n_groups : int, "silhouette" or "each"
        A number; the number with the best mean silhouette over ten trials, from two up to a group for each person; or
        a group for each person, the paper's best case. Past 20, the search tries 20 numbers that are spread out, and
        then those around the best.
    seed : int
        For the trials. Past 300 people, the search and the centres use a random 300, and the others join them.

    Attributes
    ----------
    groups_ : dict
        Each training person's group.
    silhouettes_ : dict
        The score of each number of groups that was tried. Someone who is alone in a group scores 0.
    optimistic_silhouettes_ : dict
        The same on the paper's split, which clusters 60% of the people, and with 1 for someone alone. It chooses
        nothing, because it rises with the number of groups even for random profiles.

    Examples
    --------
    >>> import pandas as pd
    >>> from diurna import ProfileGroups
    >>> model = ProfileGroups("each").fit(pd.DataFrame({"worry": [1, 5, 9]}, index=["a", "b", "c"]))
    >>> model.predict(pd.DataFrame({"worry": [8, None]}, index=["new", "unknown"]))
    array([ 2, -1])
    """

    migrations: ClassVar[Migrations] = {1: read_groups}

    groups_: dict[str, int]
    silhouettes_: dict[int, float]
    optimistic_silhouettes_: dict[int, float]
    traits_: list[str]
    scaler_: Scaler
    centre_groups_: Ints
    centre_traits_: Floats
    centre_genders_: np.ndarray

    def __init__(self, n_groups: int | Literal["silhouette", "each"] = "silhouette", seed: int = 0) -> None:
        self.n_groups = n_groups
        self.seed = seed

    def fit(self, people: pd.DataFrame, y: None = None) -> Self:
        numbers = people.drop(columns=["gender", "timezone"], errors="ignore").select_dtypes("number")
        numbers = numbers.loc[:, numbers.nunique() > 1]
        numbers = numbers.drop(columns="age", errors="ignore") if numbers.shape[1] > 1 else numbers
        self.traits_, self.scaler_ = list(numbers.columns), Scaler.fit(_finite(numbers))
        self.silhouettes_, self.optimistic_silhouettes_ = {}, {}
        traits, genders, known = self._profiles(people)
        if self.n_groups == "each":
            self.centre_groups_ = np.flatnonzero(known)
            self.centre_traits_, self.centre_genders_ = traits[known], genders[known]
            groups: Ints = np.arange(len(people))
        else:
            self.centre_traits_, self.centre_genders_ = self._best_centres(traits[known], genders[known])
            self.centre_groups_ = np.arange(len(self.centre_genders_))
            groups = self._nearest(people)
        self.groups_ = dict(zip(people.index.astype(str), groups.tolist(), strict=True))
        return self

    def predict(self, people: pd.DataFrame) -> Ints:
        """Each person's group: their own if they were in training, and else the nearest."""
        check_is_fitted(self)
        nearest = zip(people.index.astype(str), self._nearest(people), strict=True)
        return np.array([self.groups_.get(person, group) for person, group in nearest], dtype=int)

    def _profiles(self, people: pd.DataFrame) -> tuple[Floats, np.ndarray, Bools]:
        traits = _finite(people.reindex(columns=self.traits_))
        gender = people.reindex(columns=["gender"])["gender"]
        genders = np.array(["" if pd.isna(one) else str(one).strip().lower() for one in gender], dtype=str)
        return self.scaler_.transform(traits), genders, ~np.isnan(traits).all(axis=1) | (genders != "")

    def _nearest(self, people: pd.DataFrame) -> Ints:
        traits, genders, known = self._profiles(people)
        if not len(self.centre_groups_):
            return np.full(len(people), NO_GROUP)
        codes = np.unique(np.concatenate([genders, self.centre_genders_]), return_inverse=True)[1]
        costs = Profiles(traits, codes[: len(people)]).costs(Profiles(self.centre_traits_, codes[len(people) :]))
        return np.where(known, self.centre_groups_[costs.argmin(axis=1)], NO_GROUP)

    def _best_centres(self, traits: Floats, genders: np.ndarray) -> tuple[Floats, np.ndarray]:
        if not len(genders):
            return traits, genders
        count = self.n_groups if isinstance(self.n_groups, int) else 0
        sample = np.random.default_rng(self.seed).permutation(len(genders))[: max(MOST_PEOPLE_CLUSTERED, 3 * count)]
        names, codes = np.unique(genders[sample], return_inverse=True)
        people = Profiles(traits[sample], codes)
        if not count and len(people.distinct()) > 2:
            found = _search(tuple(map(tuple, people.traits)), tuple(codes), self.seed)
            self.silhouettes_, self.optimistic_silhouettes_ = map(dict, found)
            count = max(self.silhouettes_, key=self.silhouettes_.__getitem__)
        centres = best_centres(people, count or 2, self.seed)
        return centres.traits, names[centres.genders]


def _finite(traits: pd.DataFrame) -> Floats:
    values: Floats = traits.to_numpy(float)
    for row, column in np.argwhere(np.isinf(values)):
        raise DiurnaError(
            f"The trait {traits.columns[column]!r} of {traits.index[row]} is infinite. Correct it, or leave it empty."
        )
    return values


@lru_cache(maxsize=16)
def _search(traits: tuple[tuple[float, ...], ...], genders: tuple[int, ...], seed: int) -> list[dict[int, float]]:
    """It is remembered, because a run groups the same people again for each rating and fold."""
    people = Profiles(np.array(traits), np.array(genders))
    return [mean_silhouettes(people, seed), mean_silhouettes(people, seed, PAPER_CLUSTERED_SHARE, alone=1)]
