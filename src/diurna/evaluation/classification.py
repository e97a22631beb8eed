"""How good a classifier is, with 95% intervals from resampling people.

Classes are numbered from 0. A prediction of `REFUSED` is an error. Having no probability (NaN), it is left
out of AUC, ROC and calibration. A metric with nothing to count is NaN.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from diurna.core.arrays import Bools, Floats, Ints, ratio
from diurna.evaluation.intervals import DRAWS, draw_people, estimate_from_draws, tally

REFUSED = -1
# The interval of an AUC treats scores as tied within this many ranks. Its value is exact.
AUC_RANKS = 200

Interval = dict[str, float]


def class_metrics(
    observed: Ints, predicted: Ints, probabilities: Floats, people: ArrayLike, labels: Sequence[str], seed: int = 0
) -> dict[str, Any]:
    """Metrics over all classes (precision, recall, F1 and AUC are means), each class against the rest, and counts.

    `probabilities` has a column for each of `labels`. In `confusion`, rows are observed and columns predicted.
    """
    person, weights = draw_people(people, seed)
    confusion = _confusions(observed, predicted, person, weights, len(labels))
    each = _each_class(confusion)
    each["auc"] = np.column_stack(
        [_aucs(observed == label, probabilities[:, label], person, weights) for label in range(len(labels))]
    )
    overall = _overall(confusion) | {name: _mean(each[name]) for name in ("precision", "recall", "f1", "auc")}
    classes = {
        label: {name: _interval(values[:, at]) for name, values in each.items()} for at, label in enumerate(labels)
    }
    return _with_counts(overall, confusion, weights.shape[1], labels) | {"classes": classes}


def binary_metrics(
    observed: Ints, predicted: Ints, probability: Floats, people: ArrayLike, seed: int = 0
) -> dict[str, Any]:
    """As `class_metrics`, but precision, recall, specificity, F1 and AUC are those of class 1."""
    person, weights = draw_people(people, seed)
    confusion = _confusions(observed, predicted, person, weights, 2)
    positive = {name: values[:, 1] for name, values in _each_class(confusion).items() if name != "accuracy"}
    figures = _overall(confusion) | positive | {"auc": _aucs(observed == 1, probability, person, weights)}
    return _with_counts(figures, confusion, weights.shape[1], ["0", "1"])


def _with_counts(figures: dict[str, Floats], confusion: Floats, people: int, labels: Sequence[str]) -> dict[str, Any]:
    counts = confusion[0].astype(int)
    return {
        "rows": int(counts.sum()),
        "people": people,
        "refused": int(counts[:, -1].sum()),
        **{name: _interval(values) for name, values in figures.items()},
        "confusion": {"labels": list(labels), "counts": counts[:, :-1].tolist(), "refused": counts[:, -1].tolist()},
    }


def balanced_accuracy(observed: Ints, predicted: Ints, people: ArrayLike, n_classes: int, seed: int = 0) -> Interval:
    person, weights = draw_people(people, seed)
    return _interval(_overall(_confusions(observed, predicted, person, weights, n_classes))["balanced_accuracy"])


def prediction_lift(
    observed: Ints, predicted: Ints, baseline: Ints, people: ArrayLike, seed: int = 0
) -> dict[str, Interval]:
    """Accuracy, balanced accuracy and MCC, less those of the `baseline` predictions for the same rows."""
    person, weights = draw_people(people, seed)
    n_classes = 1 + max(observed.max(), predicted.max(), baseline.max())
    ours, theirs = (
        _overall(_confusions(observed, guess, person, weights, n_classes)) for guess in (predicted, baseline)
    )
    return {name: _interval(ours[name] - theirs[name]) for name in ours}


def auc_lift(positive: Bools, score: Floats, baseline: Floats, people: ArrayLike, seed: int = 0) -> Interval:
    """The AUC of `score`, less that of the `baseline` score for the same rows."""
    person, weights = draw_people(people, seed)
    return _interval(_aucs(positive, score, person, weights) - _aucs(positive, baseline, person, weights))


def auc_draws(
    positive: Bools, score: Floats, people: ArrayLike, seed: int, within: Iterable[Ints] = (), draws: int = DRAWS
) -> Floats:
    """The AUC in each draw of people, for `estimate_from_draws`. One seed gives the same draws for any score.

    Given the rows of several groups, such as sites, a case is compared only with the controls `within` its group.
    """
    person, weights = draw_people(people, seed, draws)
    wins, cases = np.zeros(len(weights)), np.zeros(len(weights))
    for rows in list(within) or [np.arange(len(person))]:
        aucs = _aucs(positive[rows], score[rows], person[rows], weights)
        counted = np.bincount(person[rows], positive[rows] & ~np.isnan(score[rows]), weights.shape[1])
        size = np.where(np.isnan(aucs), 0, weights @ counted)
        wins, cases = wins + np.nan_to_num(aucs) * size, cases + size
    return ratio(wins, cases)


def roc_table(positive: Bools, score: Floats) -> pd.DataFrame:
    """The false and true positive rates of calling each distinct score, and all above it, positive."""
    known = ~np.isnan(score)
    negated, rank = np.unique(-score[known], return_inverse=True)
    table = pd.DataFrame({"threshold": np.append(np.inf, -negated)})
    for name, rows in (("false_positive_rate", positive[known] != 1), ("true_positive_rate", positive[known] == 1)):
        # A class that has no rows has no rate, which is NaN in the table.
        table[name] = ratio(np.bincount(rank[rows] + 1, minlength=len(table)).cumsum(), rows.sum())
    return table


def calibration_table(
    positive: Bools, probability: Floats, people: ArrayLike, seed: int = 0, bins: int = 10, *, by_rank: bool = False
) -> pd.DataFrame:
    """For each band of probability that has rows: their count, mean probability, and the share that were positive.

    Bands are equally wide or, `by_rank`, equally full, which suits a rare class.
    """
    person, weights = draw_people(people, seed)
    known = ~np.isnan(probability)
    place = probability[known]
    place = np.searchsorted(np.sort(place), place) / len(place) if by_rank else place
    band = np.minimum((place * bins).astype(int), bins - 1)
    rows = tally(band, bins, person[known], weights)
    hit = positive[known] == 1
    share = ratio(tally(band[hit], bins, person[known][hit], weights), rows)
    table = pd.DataFrame([_interval(column) for column in share.T]).rename(columns={"value": "observed"})
    table.insert(0, "probability", ratio(np.bincount(band, probability[known], bins), rows[0]))
    table.insert(0, "rows", rows[0].astype(int))
    return table[table["rows"] > 0].reset_index(drop=True)


def _interval(values: Floats) -> Interval:
    return vars(estimate_from_draws(values))


def _confusions(observed: Ints, predicted: Ints, person: Ints, weights: Floats, n_classes: int) -> Floats:
    """(draw, observed, predicted), with refusals in the last column."""
    width = n_classes + 1
    cell = observed.astype(int) * width + predicted.astype(int) % width
    return tally(cell, n_classes * width, person, weights).reshape(-1, n_classes, width)


def _margins(confusion: Floats) -> tuple[Floats, Floats, Floats]:
    """For each draw and class: the rows rightly called, observed and called."""
    return np.diagonal(confusion, axis1=1, axis2=2), confusion.sum(axis=2), confusion.sum(axis=1)[:, :-1]


def _overall(confusion: Floats) -> dict[str, Floats]:
    right, seen, called = _margins(confusion)
    total = seen.sum(axis=1)
    spread = (total**2 - (seen**2).sum(axis=1)) * (total**2 - (confusion.sum(axis=1) ** 2).sum(axis=1))
    return {
        "accuracy": right.sum(axis=1) / total,
        "balanced_accuracy": _mean(ratio(right, seen)),
        "mcc": np.nan_to_num(ratio(right.sum(axis=1) * total - (seen * called).sum(axis=1), np.sqrt(spread))),
    }


def _each_class(confusion: Floats) -> dict[str, Floats]:
    right, seen, called = _margins(confusion)
    total, refused = seen.sum(axis=1, keepdims=True), confusion[:, :, -1]
    rightly_not = total - seen - (called - right) - (refused.sum(axis=1, keepdims=True) - refused)
    return {
        "accuracy": (right + rightly_not) / total,
        # A class that is there but never called scores 0, so that ignoring it cannot raise the mean.
        "precision": np.where((called == 0) & (seen > 0), 0, ratio(right, called)),
        "recall": ratio(right, seen),
        "specificity": ratio(rightly_not, total - seen),
        "f1": ratio(2 * right, seen + called),
    }


def _aucs(positive: Bools, score: Floats, person: Ints, weights: Floats) -> Floats:
    known = ~np.isnan(score)
    hit, person = positive[known] == 1, person[known]
    distinct, rank = np.unique(score[known], return_inverse=True)

    def area(rank: Ints, n_ranks: int, person: Ints, weights: Floats) -> Floats:
        hits, others = (tally(rank[rows], n_ranks, person[rows], weights) for rows in (hit, ~hit))
        ties = np.einsum("dr,dr->d", hits, others)
        # In place, since the draws are many: the others at or below each rank.
        others = np.cumsum(others, axis=1, out=others)
        return ratio(np.einsum("dr,dr->d", hits, others) - ties / 2, hits.sum(axis=1) * others[:, -1:].sum(axis=1))

    n_ranks = min(len(distinct), AUC_RANKS)
    aucs = area(rank * n_ranks // max(1, len(distinct)), n_ranks, person, weights)
    exact = area(rank, len(distinct), np.zeros_like(person), np.ones((1, 1)))
    return aucs + (exact - aucs[:1])


def _mean(values: Floats) -> Floats:
    """The mean over the classes that have a value."""
    return ratio(np.nansum(values, axis=1), (~np.isnan(values)).sum(axis=1))
