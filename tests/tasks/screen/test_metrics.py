import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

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


def metrics_of(observed, probability):
    columns = {"observed": observed, "predicted": probability > 0.5, "probability": probability, "previous": np.nan}
    return screening_metrics(pd.DataFrame({"person": np.arange(len(observed)), **columns}), 0.1, 0)


def test_no_error_in_few_people_is_not_certainty():
    metrics = metrics_of(np.repeat([0, 1], [9, 6]), np.append(np.linspace(0.1, 0.4, 9), np.linspace(0.6, 0.9, 6)))
    wilson = {people: binomtest(people, people).proportion_ci(method="wilson").low for people in (6, 9, 15)}
    lows = [metrics[name]["low"] for name in ("sensitivity", "specificity", "accuracy")]
    assert lows == pytest.approx(list(wilson.values()), abs=1e-3)
    positive = 0.1 / (0.1 + 0.9 * (1 - wilson[9]))
    assert metrics["predictive_value"]["positive"]["low"] == pytest.approx(positive, abs=1e-3)
    assert 0.5 < metrics["auc"]["low"] < 0.8
    assert metrics["mcc"]["low"] < 0.8


def test_an_auc_that_noise_often_reaches_in_few_cases_is_not_above_chance():
    observed = np.repeat([0, 1, 0], [21, 5, 4])
    auc = metrics_of(observed, np.linspace(0, 1, 30))["auc"]
    assert (auc["value"], auc["low"]) == pytest.approx((21 / 25, 0.5))
