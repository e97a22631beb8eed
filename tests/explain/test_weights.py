import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import silhouette_score

from diurna.explain.weights import cluster_differences, cluster_weights, summarise_weights


def planted(sizes, centres):
    """Groups that differ in `split` alone."""
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(len(sizes)), sizes)
    weights = pd.DataFrame(rng.normal(0, 0.4, (len(groups), 3)), columns=["split", "noise", "shared"])
    return weights.assign(split=weights["split"] + np.array(centres)[groups], shared=weights["shared"] + 9), groups + 1


@pytest.mark.parametrize(("sizes", "centres"), [((20, 12), (3, -3)), ((900, 700, 400), (0, 5, -5))])
def test_planted_groups_are_found_and_numbered_by_size(sizes, centres):
    weights, groups = planted(sizes, centres)
    clusters = cluster_weights(weights)
    assert list(clusters.members) == list(groups)
    assert clusters.silhouettes[len(sizes)] == pytest.approx(silhouette_score(weights, groups), abs=0.02)
    assert clusters.clear


def test_one_cloud_splits_with_a_high_silhouette_but_not_beyond_chance():
    clusters = cluster_weights(pd.DataFrame({"slope": np.random.default_rng(0).normal(6, 3, 60)}))
    assert 0.5 < max(clusters.silhouettes.values()) < clusters.by_chance
    assert not clusters.clear


def test_two_outliers_beat_chance_but_are_no_group():
    clusters = cluster_weights(planted((33, 2), (0, 9))[0])
    assert (clusters.silhouettes[2] > clusters.by_chance, clusters.clear) == (True, False)


def test_differences_agree_with_scipy_and_mark_opposite_signs():
    weights, groups = planted((20, 12, 9), (3, -3, 0))
    found = cluster_differences(weights.assign(same=1.0), pd.Series(groups)).set_index("feature")
    assert list(found.index) == list(weights)
    for feature in weights:
        expected = stats.f_oneway(*(own for _, own in weights[feature].groupby(groups)))
        assert tuple(found.loc[feature, ["f", "p"]]) == pytest.approx(tuple(expected), rel=1e-6, abs=0)
    assert found.loc["split", "gap"] == pytest.approx(6, abs=0.4)
    assert list(found.loc[["split", "shared"], "opposite"]) == [True, False]


def test_people_who_are_few_or_whom_the_model_ties_together_have_no_clusters():
    assert cluster_weights(planted((3, 2), (3, -3))[0]) is None
    assert cluster_weights(pd.DataFrame({"slope": [2.0] * 30})) is None
    assert cluster_weights(pd.DataFrame({"slope": [2.0] * 20 + [-1.0] * 10})) is None
    weights, _ = planted((8, 6), (3, -3))
    copied = cluster_weights(pd.concat([weights, weights.loc[[13] * 9]], ignore_index=True))
    assert copied.silhouettes == cluster_weights(weights).silhouettes
    assert list(copied.members) == [2] * 8 + [1] * 15


def test_a_weight_that_cancels_between_people_still_ranks_by_its_size():
    summary = summarise_weights(pd.DataFrame({"small": [1.0, 1, 1, 1], "cancels": [3.0, -3, 3, -3]}))
    assert summary.to_numpy().tolist() == [["cancels", 0, 3, 3, 0.5], ["small", 1, 1, 0, 1]]
