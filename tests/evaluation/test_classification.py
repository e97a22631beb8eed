import numpy as np
import pytest
from sklearn import metrics as oracle

from diurna.evaluation.classification import (
    REFUSED,
    auc_lift,
    binary_metrics,
    calibration_table,
    class_metrics,
    prediction_lift,
    roc_table,
)


def noisy_guesses(n_classes, rows=900, seed=0):
    rng = np.random.default_rng(seed)
    observed = rng.integers(n_classes, size=rows)
    odds = np.exp(np.eye(n_classes)[observed] + rng.normal(size=(rows, n_classes)))
    probabilities = odds / odds.sum(axis=1, keepdims=True)
    return observed, probabilities.argmax(axis=1), probabilities, rng.integers(30, size=rows).astype(str)


def test_three_classes_agree_with_scikit_learn():
    observed, predicted, probabilities, people = noisy_guesses(3)
    found = class_metrics(observed, predicted, probabilities, people, ["a", "b", "c"])
    expected = {
        "accuracy": oracle.accuracy_score(observed, predicted),
        "balanced_accuracy": oracle.balanced_accuracy_score(observed, predicted),
        "mcc": oracle.matthews_corrcoef(observed, predicted),
        "precision": oracle.precision_score(observed, predicted, average="macro"),
        "recall": oracle.recall_score(observed, predicted, average="macro"),
        "f1": oracle.f1_score(observed, predicted, average="macro"),
        "auc": oracle.roc_auc_score(observed, probabilities, multi_class="ovr"),
    }
    for name, value in expected.items():
        assert found[name]["value"] == pytest.approx(value)
        assert found[name]["low"] < value < found[name]["high"]
    assert found["confusion"]["counts"] == oracle.confusion_matrix(observed, predicted).tolist()
    assert found["classes"]["b"]["accuracy"]["value"] == pytest.approx(np.mean((observed == 1) == (predicted == 1)))
    assert found["classes"]["b"]["specificity"]["value"] == pytest.approx(np.mean(predicted[observed != 1] != 1))


def test_a_refusal_is_an_error_for_either_class():
    observed, predicted = np.array([0, 0, 1, 1]), np.array([0, REFUSED, 1, REFUSED])
    found = binary_metrics(observed, predicted, np.array([0.1, np.nan, 0.9, np.nan]), list("abcd"))
    values = {name: found[name]["value"] for name in ("accuracy", "recall", "specificity", "precision", "auc")}
    assert values == {"accuracy": 0.5, "recall": 0.5, "specificity": 0.5, "precision": 1, "auc": 1}
    assert found["refused"] == 2


def test_all_refused_gives_no_auc():
    found = binary_metrics(np.array([0, 1]), np.full(2, REFUSED), np.full(2, np.nan), ["a", "b"])
    assert found["accuracy"]["value"] == 0
    assert np.isnan(found["auc"]["value"])


def test_the_interval_is_over_people_not_rows():
    people = np.repeat(np.arange(20), 100)
    observed = np.tile([0, 1], 1000)
    predicted = np.where(people < 10, observed, 1 - observed)
    accuracy = binary_metrics(observed, predicted, predicted.astype(float), people)["accuracy"]
    assert (accuracy["low"], accuracy["high"]) == pytest.approx((0.3, 0.7), abs=0.051)


def test_lifts_are_paired():
    observed, predicted, probabilities, people = noisy_guesses(2)
    assert prediction_lift(observed, predicted, predicted, people)["accuracy"] == {"value": 0, "low": 0, "high": 0}
    lift = auc_lift(observed == 1, probabilities[:, 1], np.zeros(len(observed)), people)
    assert lift["value"] == pytest.approx(oracle.roc_auc_score(observed, probabilities[:, 1]) - 0.5)
    assert lift["low"] > 0


def test_roc_with_ties_agrees_with_scikit_learn():
    observed, _, probabilities, _ = noisy_guesses(2)
    score = probabilities[:, 1].round(1)
    expected = oracle.roc_curve(observed, score, drop_intermediate=False)
    table = roc_table(observed == 1, score)
    np.testing.assert_allclose(table[["false_positive_rate", "true_positive_rate", "threshold"]].T, expected)


def test_true_probabilities_are_calibrated():
    rng = np.random.default_rng(0)
    probability = rng.random(20_000)
    table = calibration_table(rng.random(20_000) < probability, probability, rng.integers(50, size=20_000))
    assert table["rows"].sum() == 20_000
    np.testing.assert_allclose(table["observed"], table["probability"], atol=0.03)
    assert (table["low"] < table["high"]).all()
