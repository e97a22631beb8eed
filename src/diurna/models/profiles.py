"""Groups of people with like profiles, by K-prototypes on gender and traits (Li & Sano, section 3.3.2)."""

from pathlib import Path
from typing import Literal, Self

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist
from sklearn.base import BaseEstimator
from sklearn.metrics import silhouette_score
from sklearn.utils.validation import check_is_fitted

from diurna.core.arrays import Bools, Floats, Ints
from diurna.core.storage import read_json, write_json

# The cost of a different gender, beside squared differences of standardised traits. Huang (1997) advises a
# third to two thirds of the traits' standard deviation.
GENDER_WEIGHT = 0.5
MOST_GROUPS_TRIED = 10
# K-prototypes goes person by person in Python, and this many place the centres well enough.
MOST_PEOPLE_CLUSTERED = 300
NO_GROUP = -1


class ProfileGroups(BaseEstimator):
    """Groups from a table indexed by person, with a `gender` column or numeric traits, or both.

    `n_groups` is a number, "silhouette" for the number up to ten with the best mean silhouette, or "each" for a
    group for each person, the paper's best case. A new person joins the nearest group, and gets `NO_GROUP` if
    they have no profile. A missing trait counts as average. Age is used only where there is no other trait.

    After `fit`, `groups_` has each training person's group and `silhouettes_` the score of each number tried.
    """

    def __init__(self, n_groups: int | Literal["silhouette", "each"] = "silhouette", seed: int = 0) -> None:
        self.n_groups = n_groups
        self.seed = seed

    def fit(self, people: pd.DataFrame, y: None = None) -> Self:
        numbers = people.drop(columns=["gender", "timezone"], errors="ignore").select_dtypes("number")
        numbers = numbers.loc[:, numbers.nunique() > 1]
        numbers = numbers.drop(columns="age", errors="ignore") if numbers.shape[1] > 1 else numbers
        self.traits_ = list(numbers.columns)
        self.means_, self.spreads_ = numbers.mean().to_numpy(float), numbers.std(ddof=0).to_numpy(float)
        self.silhouettes_: dict[int, float] = {}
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
        traits = (people.reindex(columns=self.traits_).to_numpy(float) - self.means_) / self.spreads_
        gender = people.reindex(columns=["gender"])["gender"]
        genders = np.array(["" if pd.isna(one) else str(one).strip().lower() for one in gender], dtype=str)
        return np.nan_to_num(traits), genders, ~np.isnan(traits).all(axis=1) | (genders != "")

    def _nearest(self, people: pd.DataFrame) -> Ints:
        traits, genders, known = self._profiles(people)
        if not len(self.centre_groups_):
            return np.full(len(people), NO_GROUP)
        costs = _costs(traits, genders, self.centre_traits_, self.centre_genders_)
        return np.where(known, self.centre_groups_[costs.argmin(axis=1)], NO_GROUP)

    def _best_centres(self, traits: Floats, genders: np.ndarray) -> tuple[Floats, np.ndarray]:
        asked = self.n_groups if isinstance(self.n_groups, int) else 0
        sample = np.random.default_rng(self.seed).permutation(len(genders))[: max(MOST_PEOPLE_CLUSTERED, 3 * asked)]
        traits, genders = traits[sample], genders[sample]
        distinct = pd.DataFrame(traits).assign(gender=genders).drop_duplicates().index.to_numpy()
        if asked >= len(distinct) or len(distinct) <= 2:
            return traits[distinct][: asked or None], genders[distinct][: asked or None]
        if asked:
            return self._cluster(traits, genders, distinct, asked)
        distances = np.sqrt(_costs(traits, genders, traits, genders))
        tried = {}
        for count in range(2, min(MOST_GROUPS_TRIED, len(distinct) - 1) + 1):
            tried[count] = self._cluster(traits, genders, distinct, count)
            groups = _costs(traits, genders, *tried[count]).argmin(axis=1)
            self.silhouettes_[count] = float(silhouette_score(distances, groups, metric="precomputed"))
        return tried[max(self.silhouettes_, key=self.silhouettes_.__getitem__)]

    def _cluster(self, traits: Floats, genders: np.ndarray, distinct: Ints, count: int) -> tuple[Floats, np.ndarray]:
        from kmodes.kprototypes import KPrototypes

        # kmodes starts at random and gives up if a group stays empty. People who lie far apart each keep their own.
        costs = _costs(traits[distinct], genders[distinct], traits[distinct], genders[distinct])
        seeds = [int(costs.sum(axis=1).argmin())]
        while len(seeds) < count:
            seeds.append(int(costs[seeds].min(axis=0).argmax()))
        names, codes = np.unique(genders, return_inverse=True)
        # It also wants at least one numeric column.
        table = np.column_stack([traits, np.zeros(len(codes)), codes])
        start = table[distinct[seeds]]
        model = KPrototypes(count, init=[start[:, :-1], start[:, -1:]], n_init=1, gamma=GENDER_WEIGHT)
        centres = (
            model.set_params(random_state=self.seed).fit(table, categorical=[table.shape[1] - 1]).cluster_centroids_
        )
        return centres[:, :-2].astype(float), names[centres[:, -1].astype(int)]

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        write_json(vars(self), folder / "profiles.json")

    @classmethod
    def load(cls, folder: Path) -> Self:
        stored = read_json(folder / "profiles.json")
        model = cls(stored["n_groups"], stored["seed"])
        model.traits_, model.groups_ = stored["traits_"], stored["groups_"]
        model.means_, model.spreads_ = np.array(stored["means_"]), np.array(stored["spreads_"])
        model.silhouettes_ = {int(count): score for count, score in stored["silhouettes_"].items()}
        model.centre_groups_ = np.array(stored["centre_groups_"], dtype=int)
        model.centre_genders_ = np.array(stored["centre_genders_"], dtype=str)
        model.centre_traits_ = np.reshape(stored["centre_traits_"], (len(model.centre_groups_), len(model.traits_)))
        return model


def _costs(traits: Floats, genders: np.ndarray, other_traits: Floats, other_genders: np.ndarray) -> Floats:
    """The K-prototypes cost between each of some profiles and each of some others."""
    return np.asarray(cdist(traits, other_traits, "sqeuclidean") + GENDER_WEIGHT * (genders[:, None] != other_genders))
