"""K-prototypes (Huang 1997), and the silhouette of every number of groups (Li & Sano, sections 4.2.3 and 5.7).

A search makes hundreds of small clusterings, and the kmodes library takes 60 times as long over each (docs/speed.md).
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.cluster import kmeans_plusplus

from diurna.core.arrays import Floats, Ints

# The cost of a different gender, beside squared differences of standardised traits. Huang advises a third to two
# thirds of the traits' standard deviation.
GENDER_WEIGHT = 0.5
TRIALS = 10
MOST_ROUNDS = 100
# Neighbouring large numbers of groups score alike, so past the first few they are spread out.
EVERY_COUNT_UP_TO, LARGER_COUNTS = 20, 20


@dataclass(frozen=True, eq=False)
class Profiles:
    """Of people, or of the centres of groups: standardised `traits` (profile, trait), and a number for each gender."""

    traits: Floats
    genders: Ints

    def __len__(self) -> int:
        return len(self.genders)

    def __getitem__(self, rows: Ints | slice) -> Self:
        return type(self)(self.traits[rows], self.genders[rows])

    def costs(self, others: "Profiles") -> Floats:
        """The K-prototypes cost between each of these profiles and each of the others."""
        costs: Floats = cdist(self.traits, others.traits, "sqeuclidean")
        costs += GENDER_WEIGHT * (self.genders[:, None] != others.genders)
        return costs

    def points(self) -> Floats:
        """Coordinates whose squared distances are the costs."""
        return np.hstack([self.traits, np.sqrt(GENDER_WEIGHT / 2) * _indicators(self.genders)])

    def distinct(self) -> Self:
        return self[np.sort(np.unique(self.points(), axis=0, return_index=True)[1])]


def best_centres(people: Profiles, count: int, seed: int) -> Profiles:
    """Of `TRIALS` clusterings into `count` groups, the one whose people lie closest to their centres."""
    random = np.random.default_rng(seed)
    trials = (_settle(people, _starts(people, count, random)) for _ in range(TRIALS))
    return min(trials, key=lambda centres: people.costs(centres).min(axis=1).sum())


def mean_silhouettes(people: Profiles, seed: int, clustered_share: float = 1, alone: float = 0) -> dict[int, float]:
    """Everyone's mean silhouette over `TRIALS`, from two groups up to one for each person who is clustered.

    Each trial clusters a random `clustered_share` of the people, and the others join the nearest group.
    After `counts_to_try`, the gaps on both sides of the best count are filled in.
    """
    random, distances = np.random.default_rng(seed), np.sqrt(people.costs(people))
    clustered = round(clustered_share * len(people))
    counts = counts_to_try(min(clustered, len(people.distinct())))
    samples = (people[random.permutation(len(people))[:clustered]] for _ in range(TRIALS))
    trials = [(sample, _starts(sample, counts[-1], random)) for sample in samples]

    def score(count: int) -> float:
        centres = (_settle(sample, starts[:count]) for sample, starts in trials)
        return float(np.mean([silhouette(distances, people.costs(own).argmin(axis=1), alone) for own in centres]))

    scores = {count: score(count) for count in counts}
    best = counts.index(max(scores, key=scores.__getitem__))
    around = counts[max(best - 1, 0) : best + 2]
    scores |= {count: score(count) for count in range(around[0], around[-1]) if count not in scores}
    return dict(sorted(scores.items()))


def counts_to_try(most: int) -> list[int]:
    larger = np.geomspace(EVERY_COUNT_UP_TO, max(most, EVERY_COUNT_UP_TO), LARGER_COUNTS + 1).round().astype(int)
    return [count for count in sorted({*range(2, EVERY_COUNT_UP_TO), *larger.tolist()}) if count <= most]


def silhouette(distances: Floats, groups: Ints, alone: float = 0) -> float:
    """The mean over people (Rousseeuw 1987). His score for someone who is `alone` in a group is 0."""
    members = _indicators(groups)
    if members.shape[1] < 2:
        return 0.0
    sizes, totals, own = members.sum(axis=0), distances @ members, members > 0
    companions = members @ sizes - 1
    within = totals[own] / np.maximum(companions, 1)
    nearest = np.where(own, np.inf, totals / sizes).min(axis=1)
    return float(np.where(companions > 0, (nearest - within) / np.maximum(nearest, within), alone).mean())


def _starts(people: Profiles, count: int, random: np.random.Generator) -> Profiles:
    """People who lie far apart, by K-means++. The first of them serve a smaller count."""
    distinct, seed = people.distinct(), int(random.integers(2**32))
    return distinct[kmeans_plusplus(distinct.points(), min(count, len(distinct)), random_state=seed)[1]]


def _settle(people: Profiles, centres: Profiles) -> Profiles:
    """Move each centre to its people's mean traits and commonest gender, until nobody changes group."""
    groups, genders = np.full(len(people), -1), np.eye(people.genders.max() + 1)[people.genders]
    for _ in range(MOST_ROUNDS):
        if np.array_equal(nearest := people.costs(centres).argmin(axis=1), groups):
            break
        groups, members = nearest, _indicators(nearest).T
        means = members @ people.traits / members.sum(axis=1, keepdims=True)
        centres = Profiles(means, (members @ genders).argmax(axis=1))
    return centres


def _indicators(numbers: Ints) -> Floats:
    """A column of zeros and ones for each number that occurs."""
    return np.asarray(numbers[:, None] == np.flatnonzero(np.bincount(numbers)), dtype=float)
