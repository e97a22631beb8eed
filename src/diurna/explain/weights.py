"""What people's sensor weights share, and where they differ (Li & Sano 3.4.3).

Every function takes a table with a row for each person and a column for each feature.
"""

import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats
from scipy.spatial.distance import cdist
from sklearn import config_context
from sklearn.cluster import KMeans

from diurna.core.arrays import Floats, Ints
from diurna.models.profiles.clustering import silhouette

PEOPLE_A_CLUSTER = 3
MOST_CLUSTERS = 6
SMALLEST_GROUP_SHARE = 0.1
# A silhouette compares every pair of people, so the number of clusters is chosen on a sample.
MOST_SCORED = 200
# Beating all of 19 draws is a test at the 5% level.
CHANCE_DRAWS = 19


@dataclass(frozen=True, eq=False)
class WeightClusters:
    """`members` has each person's cluster, numbered from 1 for the largest. `silhouettes` are by number of clusters.

    K-means splits any cloud, so `by_chance` is the highest silhouette that the same search finds in 19 normal
    clouds of the same shape, which hold no groups.
    """

    members: pd.Series
    silhouettes: dict[int, float]
    by_chance: float

    @property
    def clear(self) -> bool:
        """Whether these are groups: better separated than by chance, and not just one crowd and its outliers."""
        second_largest = (self.members == 2).sum()
        enough = max(PEOPLE_A_CLUSTER, SMALLEST_GROUP_SHARE * len(self.members))
        return bool(max(self.silhouettes.values()) > self.by_chance and second_largest >= enough)


def summarise_weights(weights: pd.DataFrame) -> pd.DataFrame:
    """Summarise each feature's weight across people.

    Parameters
    ----------
    weights : pandas.DataFrame
        A row a person and a column a feature, in rating points, with no NaN.

    Returns
    -------
    pandas.DataFrame
        Each `feature`'s `mean` weight, mean absolute `size`, `sd` between people and `share_positive`, largest first.

    Examples
    --------
    >>> import pandas as pd
    >>> import diurna
    >>> summary = diurna.summarise_weights(pd.DataFrame({"sleep": [1, 1], "steps": [-3, 3]}))
    >>> summary[["feature", "mean", "size"]].values.tolist()
    [['steps', 0.0, 3.0], ['sleep', 1.0, 1.0]]
    """
    columns = {"mean": weights.mean(), "size": weights.abs().mean(), "sd": weights.std(ddof=0)}
    table = pd.DataFrame(columns | {"share_positive": (weights > 0).mean()}).rename_axis("feature").reset_index()
    return table.sort_values("size", ascending=False, kind="stable", ignore_index=True)


def cluster_weights(weights: pd.DataFrame, seed: int = 0) -> WeightClusters | None:
    """Group people by their weights, with K-means and the number of clusters that has the best silhouette.

    Parameters
    ----------
    weights : pandas.DataFrame
        A row a person and a column a feature, in rating points, with no NaN.
        People with exactly the same weights count once, because it was the model that tied them together.
    seed : int
        Fixes the starts of K-means.

    Returns
    -------
    WeightClusters or None
        Each person's cluster in `members`, and whether the groups are `clear` of chance. None with under six distinct
        people.

    Examples
    --------
    >>> import pandas as pd
    >>> import diurna
    >>> diurna.cluster_weights(pd.DataFrame({"steps": [5, 5.1, 5.2, 5.3, -5, -5.1, -5.2]})).members.tolist()
    [1, 1, 1, 1, 2, 2, 2]
    """
    rng = np.random.default_rng(seed)
    values, row_of_person = np.unique(weights.to_numpy(float), axis=0, return_inverse=True)
    if len(values) < 2 * PEOPLE_A_CLUSTER:
        return None
    sample = values[rng.permutation(len(values))[:MOST_SCORED]]
    counts = range(2, min(MOST_CLUSTERS, len(sample) // PEOPLE_A_CLUSTER) + 1)
    silhouettes = _silhouettes(sample, counts, seed)
    best = max(silhouettes, key=silhouettes.__getitem__)

    centred = sample - sample.mean(axis=0)
    clouds = (rng.standard_normal((len(sample), len(sample))) @ centred for _ in range(CHANCE_DRAWS))
    # The first fits have checked the arguments, which takes scikit-learn as long as a fit this small.
    with config_context(assume_finite=True, skip_parameter_validation=True):
        by_chance = max(max(_silhouettes(cloud, counts, seed).values()) for cloud in clouds)

    found = _k_means(values, best, seed)[row_of_person]
    by_size = np.argsort(np.argsort(-np.bincount(found), kind="stable"))
    return WeightClusters(pd.Series(by_size[found] + 1, weights.index, name="cluster"), silhouettes, by_chance)


def _k_means(values: Floats, count: int, seed: int) -> Ints:
    return np.asarray(KMeans(count, n_init=3, random_state=seed % 2**32).fit_predict(values))


def _silhouettes(values: Floats, counts: range, seed: int) -> dict[int, float]:
    distances = cdist(values, values)
    return {count: silhouette(distances, _k_means(values, count, seed)) for count in counts}


def cluster_differences(weights: pd.DataFrame, members: pd.Series) -> pd.DataFrame:
    """How each feature's weight differs between clusters of people.

    Parameters
    ----------
    weights : pandas.DataFrame
        A row a person and a column a feature, in rating points, with no NaN.
    members : pandas.Series
        Each person's cluster, as `cluster_weights` gives it.

    Returns
    -------
    pandas.DataFrame
        For each `feature` that differs between people: the `gap` between the highest and lowest cluster mean, whether
        those have `opposite` signs, and a one-way ANOVA's `f` and `p`. The p-values only describe, since the clusters
        were made from these same weights.

    Examples
    --------
    >>> import pandas as pd
    >>> import diurna
    >>> differences = diurna.cluster_differences(pd.DataFrame({"steps": [4, 6, -4, -6]}), pd.Series([1, 1, 2, 2]))
    >>> differences[["gap", "opposite"]].values.tolist()
    [[10.0, True]]
    """
    weights = weights.loc[:, weights.nunique() > 1]
    by_cluster = weights.groupby(members)
    means = by_cluster.mean()
    # With no spread inside the clusters, F is rightly infinite.
    with warnings.catch_warnings(action="ignore", category=stats.ConstantInputWarning):
        f, p = stats.f_oneway(*(own.to_numpy() for _, own in by_cluster))
    columns = {"gap": means.max() - means.min(), "opposite": means.max() * means.min() < 0}
    table = pd.DataFrame(columns | {"f": f, "p": p})
    return table.rename_axis("feature").reset_index()
