"""One task's held-out outputs as metrics and tables."""

from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from diurna.core.arrays import Floats, Ints
from diurna.core.quality import Cause
from diurna.core.tables import stack
from diurna.evaluation.classification import (
    REFUSED,
    balanced_accuracy,
    calibration_table,
    class_metrics,
    prediction_lift,
    roc_table,
)
from diurna.evaluation.intervals import mean_over_people

# Models that say nothing differ by their solver's tolerance, and must tie.
EVEN_DECIMALS = 4


@dataclass(frozen=True)
class Outputs:
    """Held-out (window, output) as the models have `given` them, and each model's `usual` output in training."""

    given: Floats
    usual: Floats

    def take(self, rows: Ints) -> Self:
        return type(self)(self.given[rows], self.usual[rows])

    @property
    def comparable(self) -> Floats:
        """Each label's probability had the labels been equally common in training. A number stays as it is.

        Holding out people who have much of a label leaves a model that expects little of it. Pooled as they are, the
        folds' probabilities would therefore rank the windows backwards (Parker et al. 2007).
        """
        if self.given.shape[1] == 1:
            return self.given
        odds = self.given / self.usual
        return np.asarray(odds / odds.sum(axis=1, keepdims=True)).round(EVEN_DECIMALS)


def predicted_classes(probabilities: Floats) -> Ints:
    return np.where(np.isnan(probabilities[:, 0]), REFUSED, probabilities.argmax(axis=1))


def heldout_table(windows: pd.DataFrame, outputs: Outputs, labels: list[str]) -> pd.DataFrame:
    table = windows[["person", "start", "end"]].assign(observed=windows["label"])
    if labels:
        table["predicted"] = np.array([*labels, None], dtype=object)[predicted_classes(outputs.given)]
        table[[f"p_{label}" for label in labels]] = outputs.given
        table[[f"even_{label}" for label in labels]] = outputs.comparable
    else:
        table["predicted"] = outputs.given[:, 0]
    return table.assign(task=windows["task"], quality=windows["quality"], reason=windows["reason"])


def score_classes(
    observed: Ints, outputs: Outputs, rate_outputs: Outputs, people: pd.Series, labels: list[str], seed: int
) -> dict[str, Any]:
    """The model's metrics, those of `heart_rate` alone, and the `lift` of one over the other."""
    predicted, by_rate = predicted_classes(outputs.given), predicted_classes(rate_outputs.given)
    # The likeliest label is seldom a rare one, so here each is called where it is most above its usual chance.
    even = outputs.comparable
    evenly = predicted_classes(even)
    metrics = with_refused = class_metrics(observed, predicted, even, people, labels, seed)
    if metrics["refused"]:
        toss_ups = np.nan_to_num(even, nan=1 / len(labels))
        with_refused = class_metrics(observed, predicted, toss_ups, people, labels, seed)
    return metrics | {
        "auc_with_refused": with_refused["auc"],
        "evenly_weighted": {"balanced_accuracy": balanced_accuracy(observed, evenly, people, len(labels), seed)},
        "heart_rate": class_metrics(observed, by_rate, rate_outputs.comparable, people, labels, seed),
        "lift": prediction_lift(observed, predicted, by_rate, people, seed),
    }


def score_numbers(
    observed: Floats, outputs: Floats, rate_outputs: Floats, mean_outputs: Floats, people: pd.Series, seed: int
) -> dict[str, Any]:
    """As `score_classes`, over the usable windows. `lift` is the baseline's error less the model's."""
    usable = ~np.isnan(outputs[:, 0])
    guesses = (outputs[:, 0], rate_outputs[:, 0], mean_outputs)
    errors, rate_errors, mean_errors = (np.abs(guess - observed)[usable] for guess in guesses)

    def mean(values: Floats) -> dict[str, float]:
        return asdict(mean_over_people(values, people[usable], seed))

    return {
        "rows": len(observed),
        "people": people[usable].nunique(),
        "refused": int((~usable).sum()),
        "mae": mean(errors),
        "rmse": {bound: value**0.5 for bound, value in mean(errors**2).items()},
        "heart_rate": {"mae": mean(rate_errors)},
        "training_mean": {"mae": mean(mean_errors)},
        "lift": {"mae": mean(rate_errors - errors)},
    }


def too_short(segments: pd.DataFrame, window_s: int) -> pd.Series:
    return segments["end"] - segments["start"] < pd.Timedelta(seconds=window_s)


def count_lost(segments: pd.DataFrame, windows: pd.DataFrame, window_s: int) -> dict[str, dict[str, int]]:
    """For each label: its `segments`, those `too_short`, its `windows`, those `refused`, and those with `exercise`."""
    counts = {
        "segments": segments["label"].value_counts(),
        "too_short": segments["label"][too_short(segments, window_s)].value_counts(),
        "windows": windows["label"].value_counts(),
        "refused": windows["label"][windows["reason"] != ""].value_counts(),
        "exercise": windows["label"][windows["reason"] == Cause.EXERCISE].value_counts(),
    }
    table = pd.DataFrame(counts).fillna(0).astype(int).sort_index().rename(index=label_name)
    return {str(label): {name: int(row[name]) for name in counts} for label, row in table.iterrows()}


def label_name(label: object) -> str:
    """A column that also holds fractions makes floats of the whole numbers."""
    return str(label).removesuffix(".0") if isinstance(label, float) else str(label)


def curves(
    observed: Ints, outputs: Outputs, people: pd.Series, labels: list[str], seed: int
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The ROC and calibration tables of each label against the rest."""
    pairs = {label: (observed == code, outputs.given[:, code]) for code, label in enumerate(labels)}
    roc = {
        label: roc_table(observed == code, outputs.comparable[:, code].round(3)) for code, label in enumerate(labels)
    }
    calibration = {label: calibration_table(*pair, people, seed) for label, pair in pairs.items()}
    return stack(roc, "label"), stack(calibration, "label")
