"""Which function words each kind of result."""

from collections.abc import Callable, Iterable
from typing import Any

from diurna.report.sentences import (
    affect,
    associations,
    comparison,
    compliance,
    explanations,
    forecast,
    predictions,
    screen,
    study,
)

SUMMARIES: dict[str, Callable[[Any], Iterable[str]]] = {
    "study": study.summary,
    "associations": associations.summary,
    "forecast": forecast.summary,
    "explanations": explanations.summary,
    "affect": affect.summary,
    "screen": screen.summary,
    "predictions": predictions.summary,
    "comparison": comparison.summary,
    "compliance": compliance.summary,
}
