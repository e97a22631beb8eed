"""The held-out figures of a screening, each with a 95% interval from resampling people, widened for refitting."""

from typing import Any

import numpy as np
import pandas as pd

from diurna.core.arrays import Floats, Ints
from diurna.evaluation.classification import auc_lift, binary_metrics
from diurna.evaluation.intervals import bootstrap_people, mean_over_people

MIN_REPEATED_PEOPLE = 5
# Resampling treats held-out predictions as independent, but each person also trained the models that judge the others.
# When there is nothing to learn that doubles the variance, since every pair of people meets twice.
REFIT_WIDENING = np.sqrt(2)
LIMITS = dict.fromkeys(("mcc", "bias", "lift", "sensor_lift", "correlation"), (-1, 1)) | {"slope": (-np.inf, np.inf)}


def screening_metrics(heldout: pd.DataFrame, prevalence: float, seed: int) -> dict[str, Any]:
    """The figures over the assessments that got a probability. `refused` counts the others."""
    scored = heldout.dropna(subset="probability")
    observed, predicted = scored["observed"].to_numpy(int), scored["predicted"].to_numpy(int)
    probability, people = scored["probability"].to_numpy(), scored["person"].to_numpy()
    metrics = _classification(observed, predicted, probability, people, seed)
    metrics |= {"rows": len(scored), "people": len(set(people)), "cases": int(observed.sum())}
    metrics |= {"refused": len(heldout) - len(scored), "calibration": _calibration(observed, probability, people, seed)}
    metrics["predictive_value"] = _predictive_values(observed, predicted, people, prevalence, seed)
    if "age_gender_probability" in scored:
        baseline = scored["age_gender_probability"].to_numpy()
        called = scored["age_gender_predicted"].to_numpy(int)
        metrics["age_gender"] = _classification(observed, called, baseline, people, seed)
        metrics["sensor_lift"] = auc_lift(observed == 1, probability, baseline, people, seed)
    repeated = scored.dropna(subset="previous")
    if repeated["person"].nunique() >= MIN_REPEATED_PEOPLE and repeated["observed"].nunique() == 2:
        metrics["previous_score"] = _against_previous(repeated, seed)
        metrics["within_person"] = _within_person(scored, seed)
    return _widen(metrics)


def _widen(figures: dict[str, Any], name: str = "") -> dict[str, Any]:
    """Stretch every interval about its value, within the figure's limits. Those not in `LIMITS` are shares."""
    if "low" not in figures:
        return {key: _widen(inner, key) if isinstance(inner, dict) else inner for key, inner in figures.items()}
    value = figures["value"]
    bounds = value + REFIT_WIDENING * (np.array([figures["low"], figures["high"]]) - value)
    low, high = np.clip(bounds, *LIMITS.get(name, (0, 1)))
    return {"value": value, "low": float(low), "high": float(high)}


def _classification(observed: Ints, predicted: Ints, probability: Floats, people: Any, seed: int) -> dict[str, Any]:
    metrics = binary_metrics(observed, predicted, probability, people, seed)
    kept = ("accuracy", "balanced_accuracy", "specificity", "auc", "mcc", "confusion")
    return {"sensitivity": metrics["recall"]} | {name: metrics[name] for name in kept}


def _calibration(observed: Ints, probability: Floats, people: Any, seed: int) -> dict[str, Any]:
    """A calibrated model has no `bias`, and the share of cases rises with its probability at a `slope` of 1."""

    def slope(rows: Ints) -> float:
        centred = probability[rows] - probability[rows].mean()
        return _quotient(centred @ observed[rows], centred @ centred)

    return {
        "brier": vars(mean_over_people((probability - observed) ** 2, people, seed)),
        "brier_of_prevalence": float(observed.var()),
        "bias": vars(mean_over_people(probability - observed, people, seed)),
        "slope": vars(bootstrap_people(slope, people, seed)),
    }


def _predictive_values(observed: Ints, predicted: Ints, people: Any, prevalence: float, seed: int) -> dict[str, Any]:
    """How often a positive and a negative screening would be right among people with this share of cases."""
    cell, shares = 2 * observed + predicted, np.array([[1 - prevalence], [prevalence]])

    def right(rows: Ints, call: int) -> float:
        counts = np.bincount(cell[rows], minlength=4).reshape(2, 2)
        if not counts.sum(axis=1).all():
            return np.nan
        joint = shares * counts / counts.sum(axis=1, keepdims=True)
        return _quotient(joint[call, call], joint[:, call].sum())

    return {
        "prevalence": prevalence,
        "positive": vars(bootstrap_people(lambda rows: right(rows, 1), people, seed)),
        "negative": vars(bootstrap_people(lambda rows: right(rows, 0), people, seed)),
    }


def _against_previous(repeated: pd.DataFrame, seed: int) -> dict[str, Any]:
    positive, people = repeated["observed"].to_numpy() == 1, repeated["person"].to_numpy()
    previous, probability = repeated["previous"].to_numpy(), repeated["probability"].to_numpy()
    # A score that never varies has an AUC of exactly one half.
    over_chance = auc_lift(positive, previous, np.zeros(len(previous)), people, seed)
    return {
        "rows": len(repeated),
        "auc": {name: value + 0.5 for name, value in over_chance.items()},
        "lift": auc_lift(positive, probability, previous, people, seed),
    }


def _within_person(scored: pd.DataFrame, seed: int) -> dict[str, Any]:
    """The correlation between the change in probability and the change in score, from one assessment to the next."""
    changes = scored.groupby("person")[["probability", "score"]].diff().dropna()
    values = changes.to_numpy()

    def correlation(rows: Ints) -> float:
        if len(rows) < 3:
            return np.nan
        first, second = (values[rows] - values[rows].mean(axis=0)).T
        return _quotient(first @ second, np.sqrt((first @ first) * (second @ second)))

    people = scored.loc[changes.index, "person"].to_numpy()
    return {"changes": len(changes), "correlation": vars(bootstrap_people(correlation, people, seed))}


def _quotient(top: float, bottom: float) -> float:
    return float(top / bottom) if bottom > 1e-12 else np.nan
