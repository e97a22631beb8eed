"""One task's held-out outputs as metrics, tables and sentences."""

from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from diurna.core.arrays import Floats, Ints
from diurna.evaluation.classification import REFUSED, calibration_table, class_metrics, prediction_lift, roc_table
from diurna.evaluation.intervals import mean_over_people

NORM_WORDS = {
    "individual": "with each person's norm from their whole recording",
    "individual_earlier": "with norms from earlier windows only",
    "population": "with population norms",
}


def predicted_classes(probabilities: Floats) -> Ints:
    return np.where(np.isnan(probabilities[:, 0]), REFUSED, probabilities.argmax(axis=1))


def heldout_table(windows: pd.DataFrame, outputs: Floats, labels: list[str]) -> pd.DataFrame:
    table = windows[["person", "start", "end"]].assign(observed=windows["label"])
    if labels:
        table["predicted"] = np.array([*labels, None], dtype=object)[predicted_classes(outputs)]
        table[[f"p_{label}" for label in labels]] = outputs
    else:
        table["predicted"] = outputs[:, 0]
    return table.assign(task=windows["task"], quality=windows["quality"], reason=windows["reason"])


def score_classes(
    observed: Ints, outputs: Floats, rate_outputs: Floats, people: pd.Series, labels: list[str], seed: int
) -> dict[str, Any]:
    """The model's metrics, those of `heart_rate` alone, and the `lift` of one over the other."""
    predicted, by_rate = predicted_classes(outputs), predicted_classes(rate_outputs)
    return class_metrics(observed, predicted, outputs, people, labels, seed) | {
        "heart_rate": class_metrics(observed, by_rate, rate_outputs, people, labels, seed),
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
        "people": people.nunique(),
        "refused": int((~usable).sum()),
        "mae": mean(errors),
        "rmse": {bound: value**0.5 for bound, value in mean(errors**2).items()},
        "heart_rate": {"mae": mean(rate_errors)},
        "training_mean": {"mae": mean(mean_errors)},
        "lift": {"mae": mean(rate_errors - errors)},
    }


def curves(
    observed: Ints, outputs: Floats, people: pd.Series, labels: list[str], seed: int
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The ROC and calibration tables of each label against the rest."""
    pairs = {label: (observed == code, outputs[:, code]) for code, label in enumerate(labels)}
    roc = {label: roc_table(positive, chance.round(3)) for label, (positive, chance) in pairs.items()}
    calibration = {label: calibration_table(*pair, people, seed) for label, pair in pairs.items()}
    return stack(roc, "label"), stack(calibration, "label")


def stack(tables: dict[str, pd.DataFrame], key: str) -> pd.DataFrame:
    """The tables as one, with their keys in a first column."""
    if not tables:
        return pd.DataFrame(columns=[key])
    return pd.concat(tables, names=[key]).reset_index(key).reset_index(drop=True)


def describe(task: str, metrics: dict[str, Any]) -> list[str]:
    labels, norms = metrics["labels"], metrics["norms"]
    own, metric = norms["individual"], "accuracy" if labels else "mae"
    digits = ".2f" if labels else ".3g"

    def interval(estimate: dict[str, float]) -> str:
        return f"{estimate['value']:{digits}} ({estimate['low']:{digits}} to {estimate['high']:{digits}})"

    subject = f"{'Affect' if task == 'affect' else f'Affect, {task}'} ({', '.join(labels) or 'a numeric scale'})"
    figures = "; ".join(f"{interval(norms[norm][metric])} {words}" for norm, words in NORM_WORDS.items())
    if labels:
        counts = np.sum(own["confusion"]["counts"], axis=1) + own["confusion"]["refused"]
        plain = f"Always giving the commonest label would score {counts.max() / counts.sum():.2f}"
    else:
        plain = f"Always giving the training mean would score {own['training_mean']['mae']['value']:{digits}}"
    lift = own["lift"][metric]
    verdict = "helped" if lift["low"] > 0 else "did harm" if lift["high"] < 0 else "made no clear difference"
    sentences = [
        f"{subject}: on {own['rows']:,} windows of {own['people']:,} people held out, "
        f"{'accuracy' if labels else 'mean absolute error'} was {figures}.",
        f"{plain}, and heart rate alone scores {own['heart_rate'][metric]['value']:{digits}} with individual norms; "
        f"the other features {verdict}, with a gain of {interval(lift)}.",
        "Under an individual norm, a result is relative to the person's own recording.",
    ]
    if own["refused"]:
        fate = "count as errors" if labels else "have no prediction"
        sentences.append(f"{own['refused']:,} of the windows had no usable signal, and {fate}.")
    overall = [row for row in metrics.get("random_splits", []) if not row["label"] and row["norm"] == "individual"]
    if overall:
        scores = "; ".join(f"{row['model']}, {row['split']}: {row['mean']:{digits}}" for row in overall)
        sentences.append(f"On the usable training windows, with individual norms: {scores}.")
    return sentences
