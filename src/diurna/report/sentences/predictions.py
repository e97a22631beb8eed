"""What `predict` gave, in words."""

from collections.abc import Iterator

import pandas as pd

from diurna.core.quality import Cause, quality_table
from diurna.core.wording import counted, listed, toml_key
from diurna.report.sentences.alerts import describe_alerts
from diurna.report.sentences.item9 import MOST_IN_SUMMARY, describe_item9
from diurna.report.sentences.quality import describe_stray_dates, summarise_quality
from diurna.tasks.predictions import Caveats, Predictions

MOST_NAMED = 3


def summary(predictions: Predictions) -> Iterator[str]:
    yield from describe_item9(predictions.item9, MOST_IN_SUMMARY)
    if (rows := predictions.forecasts) is not None and predictions.date:
        yield f"{len(rows):,} forecasts for {rows['person'].nunique():,} people, up to {predictions.date.date()}."
    if (rows := predictions.estimates) is not None:
        yield (
            f"{len(rows):,} same-day estimates for {rows['person'].nunique():,} people, up to "
            f"{rows['date'].max().date()}. Each uses its own day's sensors up to the time of the answer."
        )
    for outcome, rows in predictions.screenings():
        share = predictions.screen_model and predictions.screen_model.outcomes[outcome.label].prevalence
        yield (
            f"A screening probability on {rows['probability'].count():,} of {len(rows):,} person-days, for "
            f"{outcome.words}{f', where {100 * share:g}% of people are cases' if share else ''}."
        )
    if (rows := predictions.affect) is not None:
        usable = rows[rows["reason"] == ""]
        yield f"Affect in {len(usable):,} of {len(rows):,} windows, {describe_relative(usable)}."
    yield from describe_alerts(predictions)
    yield from describe_caveats(predictions.caveats, predictions.noun)
    yield from summarise_quality(predictions.quality)


def describe_relative(affect: pd.DataFrame) -> str:
    """What the probabilities of these windows compare them with."""
    if not (others := (affect["norm"] == "population").sum()):
        return "relative to the person"
    return "relative to other people" + f" in {others:,} and to the person in the rest" * bool(others < len(affect))


def describe_caveats(caveats: Caveats, noun: str) -> Iterator[str]:
    if caveats.simulated_data or caveats.simulated_model:
        yield "The data are simulated." if caveats.simulated_data else "The model was fitted on simulated data."
    if caveats.refit_due:
        due = {noun if task == "forecast" else task: inputs for task, inputs in caveats.refit_due.items()}
        tasks = "; ".join(f"{task}: {', '.join(inputs)}" for task, inputs in due.items())
        yield (
            f"A refit is due. The model was fitted on inputs that this release computes differently ({tasks}), "
            "so its numbers may have moved. Fit it again with 'diurna run'."
        )
    yield from describe_stray_dates(caveats.calendar) if caveats.calendar else ()
    by_reason = quality_table(caveats.unfamiliar_channels).groupby(["channel", "action", "reason"])["person"].unique()
    lacking = []
    for (channel, action, reason), people in by_reason.items():
        if reason == Cause.LACKS_A_CHANNEL:
            lacking.append(f"{channel} ({people[0] if len(people) == 1 else counted(len(people), 'person')})")
            continue
        fate = "was withheld" if action == "dropped" else "is unlike the training data"
        more = f" and {len(people) - MOST_NAMED} more" if len(people) > MOST_NAMED else ""
        yield f"{channel} {fate} for {', '.join(people[:MOST_NAMED])}{more}: {reason}."
    if lacking:
        yield f"Some people lack channels that the training study had: {listed(lacking)}. quality.csv names them."
    for label in caveats.missing_ratings:
        yield f"The reports have no column {label}, so its {noun}s use none of the answers to it."
    for label, (low, high, days) in caveats.unfamiliar_ratings.items():
        yield (
            f"{label} ran from {low:g} to {high:g} in training, "
            f"and lies far outside that on {days:,} of the days: check its scale."
        )
    for label, has_detector in caveats.unwatched_ratings.items():
        yield f"{label} is not watched for a worsening: " + (
            f'set bad = "high" or "low" under [ratings.{toml_key(label)}] in study.toml.'
            if has_detector
            else "the training study lacked it, or nobody gave it two different answers."
        )
