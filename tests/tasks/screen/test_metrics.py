import numpy as np
import pandas as pd

from diurna.evaluation.splits import person_folds
from diurna.tasks.screen.metrics import screening_metrics


def heldout_noise(seed, people=60):
    """Cross-validated scores of a classifier that has only noise to learn from."""
    X, y = np.random.default_rng(seed).normal(size=(people, 30)), np.arange(people) % 2
    score = np.zeros(people)
    for train, test in person_folds(np.arange(people), 10, seed, y):
        score[test] = X[test] @ (X[train].T @ (y[train] - 0.5))
    probability = 1 / (1 + np.exp(-score / 30))
    columns = {"observed": y, "predicted": score > 0, "probability": probability, "previous": np.nan}
    return pd.DataFrame({"person": np.arange(people), **columns})


def test_the_interval_is_as_wide_as_cross_validated_noise_varies():
    def auc(rows):
        ranks = rows["probability"].rank()[rows["observed"] == 1]
        return (ranks.mean() - 15.5) / 30

    true_sd = np.std([auc(heldout_noise(seed)) for seed in range(200)])
    intervals = [screening_metrics(heldout_noise(seed), 0.1, seed)["auc"] for seed in range(3)]
    stated_sd = np.mean([interval["high"] - interval["low"] for interval in intervals]) / (2 * 1.96)
    assert 0.87 < stated_sd / true_sd < 1.15
