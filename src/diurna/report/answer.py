"""The answer that opens the report: for each result a verdict, its figure beside the baseline's, and its sentences."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from diurna.core.wording import sentence_case
from diurna.evaluation.gains import Baseline, Gain
from diurna.evaluation.regression import judged_scores
from diurna.figures.captions import BASELINE_NAMES, MEASURES
from diurna.report.numbers import error_decimals, number
from diurna.report.screen_tables import BASELINES as SEVERITY_BASELINES
from diurna.report.sentences import affect, forecast, screen, screen_use
from diurna.report.sentences.verdict import verdict
from diurna.tasks.results import StudyResults

if TYPE_CHECKING:
    from diurna.tasks.affect.result import AffectResult
    from diurna.tasks.forecast.result import ForecastResult
    from diurna.tasks.screen.result import ScreenResult

TASK_TITLES = {
    "associations": "Associations",
    "forecast": "Forecasts",
    "affect": "Momentary affect",
    "screen": "Screening",
}


@dataclass(frozen=True)
class Finding:
    """`figures` are the model's and then the baselines', by name. The `details` are folded away."""

    task: str
    title: str
    gains: dict[Baseline, Gain]
    measure: str
    figures: dict[str, str]
    sentences: list[str]
    details: list[str]

    @property
    def verdict(self) -> str:
        return " ".join(f"{sentence_case(verdict(gain))}." for gain in self.gains.values())


def findings(results: StudyResults) -> Iterator[Finding]:
    if results.forecast:
        yield from (_forecast(results.forecast, label) for label in results.forecast.metrics)
    if results.affect:
        yield from (_affect(results.affect, task) for task in results.affect.metrics)
    if results.screen:
        for own in results.screen.outcomes.values():
            yield _screen(own)
            if "severity" in own.metrics:
                yield _severity(own)


def _forecast(result: "ForecastResult", label: str) -> Finding:
    scores, judged = result.metrics[label], judged_scores(result.metrics[label])
    values = {sentence_case(result.noun): judged["value"]}
    values |= {BASELINE_NAMES[name]: judged["baselines"][name] for name in ("without_sensors", judged["best_baseline"])}
    figures: dict[str, str] = {name: number(value, error_decimals(scores)) for name, value in values.items()}
    measure = f"{sentence_case(MEASURES[scores['measure']])}, lower is better"
    measure = "AUC, higher is better" if scores["judged_by"] == "auc" else measure
    sentences, details = list(forecast.describe_verdict(result, label)), list(forecast.describe_splits(scores, label))
    title = f"{'Same-day' if result.model.same_day else 'Next-day'} {result.noun}: {label}"
    return Finding("forecast", title, result.gains(label), measure, figures, sentences, details)


def _affect(result: "AffectResult", task: str) -> Finding:
    metrics = result.metrics[task]
    measure = f"{sentence_case(affect.lift_measure(metrics))}, {'higher' if metrics['labels'] else 'lower'} is better"
    shown = {"Model": "score", "No physiology": "baseline_score"}
    shown |= {"Heart rate and quality": "heart_rate_and_controls"} if "beats" in metrics["sensors"] else {}
    figures: dict[str, str] = {words: number(metrics[name]["value"]) for words, name in shown.items()}
    title = TASK_TITLES["affect"] + ("" if task == "affect" else f": {task}")
    sentences, details = (list(words(result, task)) for words in (affect.describe_verdict, affect.describe_details))
    return Finding("affect", title, result.gains(task), measure, figures, sentences, details)


def _screen(result: "ScreenResult") -> Finding:
    metrics = result.metrics
    aucs = {"Model": metrics["auc"]["value"]}
    aucs["Best with no physiology"] = metrics["without_sensors"]["auc"]["value"]
    if "previous_score" in metrics:
        aucs["Previous score, if any"] = metrics["previous_score"]["auc"]["value"]
    figures: dict[str, str] = {name: number(auc) for name, auc in (aucs | {"Chance": 0.5}).items()}
    title, measure = f"Screening for {result.model.outcome.words}", "AUC, higher is better"
    sentences, details = list(screen.describe_scores(result)), list(screen.describe_details(result))
    return Finding("screen", title, result.gains(), measure, figures, sentences, details)


def _severity(result: "ScreenResult") -> Finding:
    scores, sentences = result.metrics["severity"], list(screen_use.describe_severity(result))
    errors = {"Model": scores} | {SEVERITY_BASELINES[name]: own for name, own in scores["baselines"].items()}
    figures: dict[str, str] = {name: number(own["error"]["value"]) for name, own in errors.items()}
    title, measure = f"Severity: the {scores['questionnaire']} total", "Mean absolute error, lower is better"
    return Finding("screen", title, result.severity_gains(), measure, figures, sentences[:2], sentences[2:])
