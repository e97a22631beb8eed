"""The screening's scores in words."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from diurna.core.wording import listed, sentence_case
from diurna.features.catalogue import Catalogue
from diurna.report.numbers import named_interval, percent
from diurna.report.sentences.screen_use import describe_groups, describe_recalibration, describe_severity
from diurna.report.sentences.verdict import verdict
from diurna.study.covariates import covariate_columns
from diurna.tasks.reasons import omitted
from diurna.tasks.screen.baselines import BY_OWN_ESTIMATOR, CHANCE, TOGETHER

if TYPE_CHECKING:
    from diurna.tasks.screen.result import ScreenResult

FAMILIES = {
    "arousal": "arousal",
    "valence": "sadness and joy",
    "heart": "heart rate and its variability",
    "sleep": "sleep",
    "rhythm": "rest-activity rhythm",
    "wear": "the hours of wear",
    "days": "the other day features",
}
MOST_DIFFERENCES, MOST_CHANNELS = 3, 5


def summary(result: "ScreenResult") -> Iterator[str]:
    """With several outcomes, each sentence starts with the name of its own."""
    for own in result.outcomes.values():
        name = f"{own.model.outcome.title or 'Case'}: " * bool(result.others)
        sentences = [*describe_scores(own), *describe_details(own), *describe_severity(own)]
        yield from (name + sentence for sentence in sentences)
    yield from (note.reason for note in omitted(result.notes))


def describe_scores(result: "ScreenResult") -> Iterator[str]:
    metrics, gains = result.metrics, result.gains()
    yield (
        f"In {metrics['people']:,} people it had not seen, the {result.model.outcome.screening} has an AUC of "
        f"{named_interval(metrics['auc'])}: {verdict(gains['chance'])}. {_cases_found(result)}"
    )
    without = metrics["without_sensors"]
    yield (
        f"With no physiology, the best AUC is {without['auc']['value']:.2f} ({_best_baseline(without)}). "
        f"{sentence_case(verdict(gains['no_sensors']))}: adding them to all that is known without physiology "
        f"changes that AUC by {named_interval(metrics['sensor_lift'])}."
    )
    for key, where in (("within_site", "Within a site"), ("site_held_out", "At a site that it has not seen")):
        if figures := metrics.get(key):
            yield (
                f"{where}, its AUC is {named_interval(figures['auc'])}, and the sensors add "
                f"{named_interval(figures['sensor_lift'])} to the best with no physiology."
            )
    if gains["chance"].outcome == "better":
        value = metrics["predictive_value"]
        yield (
            f"Where {100 * value['prevalence']:g}% of people are cases, "
            f"{named_interval(value['positive'], 0, percent)} of positive screenings would be right."
        )


def _cases_found(result: "ScreenResult") -> str:
    """A case who got no probability was not found, so the first figure counts them."""
    metrics, everyone = result.metrics, result.metrics["all_assessments"]
    scores = f"{metrics['sensitivity']['value']:.0%} and its specificity {metrics['specificity']['value']:.0%}"
    if not metrics["refused"]:
        return f"Its sensitivity is {scores}."
    return (
        f"It found {everyone['sensitivity']['value']:.0%} of all cases: for lack of data, "
        f"{everyone['refused_cases']:,} of {everyone['cases']:,} cases and {everyone['refused_controls']:,} of "
        f"{everyone['controls']:,} controls got no probability. Among the rest, its sensitivity is {scores}."
    )


def _best_baseline(without: dict[str, Any]) -> str:
    if (name := without["strongest"]) in (TOGETHER, BY_OWN_ESTIMATOR):
        return f"from {listed(without['given'])} together"
    return name if name == CHANCE else f"from {name} alone"


def describe_details(result: "ScreenResult") -> Iterator[str]:
    metrics, families = result.metrics, result.metrics["families"]
    yield f"With {metrics['label']}, {named_interval(metrics['accuracy'], 0, percent)} of screenings were right."
    lacking = ""
    if not {"arousal", "valence", "heart"} & set(families):
        lacking = " It used no heartbeats."
    elif "valence" in result.model.settings.use and "valence" not in families:
        lacking = " There was no model of sadness and joy."
    yield f"The screening could draw on: {', '.join(input_words(result))}.{lacking}"
    yield from describe_groups(result)
    yield from describe_recalibration(result)
    if "previous_score" in metrics:
        yield from _repeated_assessments(result)
    for variant, figures in metrics.get("paper_protocol", {}).items():
        yield (
            f"{variant} on balanced 7:3 splits has an accuracy of {figures['sound']['mean']:.2f}. The paper's "
            f"best-epoch figure, which is optimistic, is {figures['best_epoch']['mean']:.2f}, and "
            f"{figures['best_epoch_shuffled']['mean']:.2f} on shuffled labels."
        )
    if len(result.tables.get("diurnal_delays", ())):
        yield _daily_curves(result)


def input_words(result: "ScreenResult") -> list[str]:
    """What the screening could draw on: the families of input, with each channel by name, and the covariates."""
    inputs, used = result.model.inputs, []
    entries = [entry for (family, _), entry in result.input_features().items() if family == "channels"]
    named_already = {"hr_bpm"} if "heart" in inputs.families else set()
    channels = list(dict.fromkeys(entry.subject for entry in entries if entry.channel not in named_already))
    if len(channels) > MOST_CHANNELS + 1:
        channels[MOST_CHANNELS:] = [f"{len(channels) - MOST_CHANNELS} more channels"]
    for family in result.metrics["families"]:
        used += channels if family == "channels" else [FAMILIES[family]]
    return list(dict.fromkeys(used + covariate_columns(inputs.covariates)))


def _repeated_assessments(result: "ScreenResult") -> Iterator[str]:
    previous, change = result.metrics["previous_score"], result.metrics["within_person"]["correlation"]
    yield (
        f"Where there is an earlier assessment, the model is {verdict(result.gains()['previous_score'])}, which gives "
        f"an AUC of {previous['auc']['value']:.2f}: the gain is {named_interval(previous['lift'])}."
    )
    if pd.isna(change["value"]):
        yield "Too few scores changed to tell whether change within a person is tracked."
    else:
        tracked = "tracked" if change["low"] > 0 else "not shown to be tracked"
        yield f"Change within a person is {tracked}: correlation {named_interval(change)}."


def _daily_curves(result: "ScreenResult") -> str:
    differences = _clearest(result.tables["diurnal_differences"], result.catalogue)
    findings = [
        f"{'higher' if row.difference > 0 else 'lower'} {row.words} in the {row.period}"
        for row in differences.head(MOST_DIFFERENCES).itertuples()
    ]
    for row in _clearest(result.tables["diurnal_delays"], result.catalogue).head(1).itertuples():
        low, high = sorted(np.sign(row.delay_h) * np.array([row.low, row.high]))
        findings.append(
            f"a daily curve of {row.words} that runs {abs(row.delay_h):.1f} h "
            f"{'later' if row.delay_h > 0 else 'earlier'} (95% interval {low:.1f} to {high:.1f})"
        )
    return f"Cases have {'; '.join(findings)}." if findings else "The groups' daily curves do not clearly differ."


def _clearest(table: pd.DataFrame, catalogue: Catalogue) -> pd.DataFrame:
    """The clearest finding about each subject, under either norm. The neutral state only mirrors the others."""
    rows: dict[str, dict[str, object]] = {}
    for row in table[table["found"]].sort_values("p", kind="stable").to_dict("records"):
        entry = catalogue.hour(row["series"])
        # Higher, lower and later mean the same on a log scale.
        words = entry.subject if entry.family == "channels" else entry.words
        if entry.state != "neutral":
            rows.setdefault(entry.subject or entry.name, row | {"words": words})
    return pd.DataFrame(rows.values())
