"""One rating's scores as tables."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from diurna.core.wording import sentence_case
from diurna.evaluation.regression import judged_scores
from diurna.figures.captions import BASELINE_NAMES
from diurna.report.numbers import decimals, error_decimals, interval, number
from diurna.report.rendering import Rows

SPLITS = {
    "new_people": "Of those, people new after the cut",
    "new_sites": "With each site left out of training",
    "user_independent": "Li & Sano: people left out",
    "user_dependent": "Li & Sano: days shuffled (optimistic)",
}
FEATURE_KINDS = {
    "none": "no sensor features",
    "crafted": "hand-crafted features",
    "pca": "principal components",
    "static": "static autoencoder features",
    "temporal": "temporal autoencoder features",
}
ALONE = {
    "earlier_answers": "Earlier answers and the weekday",
    "covariates": "Covariates",
    "site": "Site",
    "device": "Device",
    "arm": "Arm",
    "wear": "When and how well the device was worn",
}

Scores = Mapping[str, Any]


def splits(scores: Scores) -> Rows:
    parts = {"Forward in time": scores} | {words: scores[name] for name, words in SPLITS.items() if name in scores}
    return [{"Split": words} | _gains(part, scores) for words, part in parts.items()]


def sites(scores: Scores) -> Rows:
    left_out = scores.get("new_sites", {}).get("sites", {})
    return [
        {"Site": site, "Its training answers": how} | _gains(part, scores)
        for site, within in scores["sites"].items()
        for how, part in (("used", within), ("left out", left_out.get(site)))
        if part
    ]


def alone(scores: Scores) -> Rows:
    places = error_decimals(scores)
    errors = {"Nothing: the best constant": number(scores["baselines"]["best_constant"], places)}
    errors |= {ALONE[name]: number(error["value"], places) for name, error in scores["alone"].items()}
    if scores["uses_physiology"]:
        errors["All of these together"] = number(scores["baselines"]["without_sensors"], places)
    errors[f"The chosen {scores['kind']}"] = number(scores["error"]["value"], places)
    return [{"From": words, "Error": error} for words, error in errors.items()]


def yes_no(scores: Scores) -> Rows:
    measures = {"AUC": scores["auc"], "Balanced accuracy": scores["balanced_accuracy"]}
    return [{"Model": sentence_case(scores["kind"])} | {words: interval(one) for words, one in measures.items()}] + [
        {"Model": BASELINE_NAMES[name]} | {words: number(one["baselines"][name]) for words, one in measures.items()}
        for name in dict.fromkeys(["without_sensors", *(one["best_baseline"] for one in measures.values())])
    ]


def candidates(tried: pd.DataFrame, label: str) -> Rows:
    return [
        {
            "Candidate": sentence_case(FEATURE_KINDS[row.features]) + ", a few selected" * (row.selection == "few"),
            "Validation error": number(row.error, decimals(row.error) + 1),
            "Chosen": "yes" * row.chosen,
        }
        for row in tried[tried["label"] == label].itertuples()
    ]


def _gains(part: Scores, scores: Scores) -> dict[str, Any]:
    """A part of the held-out answers, by the measure that judges them all."""
    measure, places = "AUC" if scores["judged_by"] == "auc" else "Error", error_decimals(scores)
    headings = (measure, "Best simple rule", "Gain over that rule", "Gain from the sensors")
    if scores["judged_by"] == "auc" and "auc" not in part:
        return {"Answers": part["answers"]} | dict.fromkeys(headings, number(None))
    judged = judged_scores({**part, "judged_by": scores["judged_by"]})
    cells = (
        interval(judged, places),
        number(judged["baselines"][judged["best_baseline"]], places),
        interval(judged["gain_over_baseline"], places),
        interval(judged["sensor_lift"], places) if judged["sensor_lift"]["value"] else "left out",
    )
    return {"Answers": part["answers"]} | dict(zip(headings, cells, strict=True))
