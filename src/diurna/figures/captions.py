"""What figures and the report's text share. It stays free of Matplotlib, which the daily report does not need."""

import re
from collections.abc import Mapping
from typing import Any

import pandas as pd

from diurna.evaluation.regression import losses

BASELINE_NAMES = {
    "without_sensors": "Without sensors",
    "moving_average": "Moving average",
    "median_of_7": "Median of last 7",
    "median_of_14": "Median of last 14",
    "own_median": "Own earlier median",
    "own_mean": "Own earlier mean",
    "last_answer": "Last answer",
    "best_constant": "Best constant",
    "population_mean": "Everyone's mean",
}
MEASURES = {"mae": "mean absolute error", "brier": "Brier score"}


def noun_of(rows: pd.DataFrame) -> str:
    """What a table of ratings holds, which is also the name of its column."""
    return "estimate" if "estimate" in rows else "forecast"


def natural_order(name: str) -> list[str]:
    """A key that sorts p2 before p10."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", name)]


def person_errors(rows: pd.DataFrame, scores: Mapping[str, Any]) -> pd.DataFrame:
    """For one rating, each person's `answers`, `error`, the best simple rule's (`baseline`), and `coverage`."""
    guesses = {"error": noun_of(rows), "baseline": scores["best_baseline"]}
    loss = {
        name: losses(rows["observed"], rows[guess], scores["measure"] == "brier") for name, guess in guesses.items()
    }
    by_person = pd.DataFrame(loss | {"coverage": rows["observed"].between(rows["low"], rows["high"])}).groupby(
        rows["person"]
    )
    return by_person.mean().assign(answers=by_person.size())


def at_night(text: str) -> str:
    """The caption of a measure of the night, which does not say so twice."""
    return text if re.search("sleep|night", text) else f"{text}, at night"


def lag_name(lag_days: int, is_night: bool = False) -> str:
    """When a feature was measured, seen from the rating's day. A night has the date on which it ends."""
    if is_night:
        nights, side = (lag_days, "after") if lag_days > 0 else (1 - lag_days, "before")
        return f"night {side}" if nights == 1 else f"{nights} nights {side}"
    days, side = abs(lag_days), "after" if lag_days > 0 else "before"
    return "same day" if days == 0 else f"day {side}" if days == 1 else f"{days} days {side}"
