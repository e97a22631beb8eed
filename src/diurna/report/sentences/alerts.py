"""Alerts, and the people who are not watched, in words."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from diurna.core.wording import counted, listed
from diurna.tasks.predictions import Predictions

KINDS = {
    "worsening": "worsening",
    "fewer_answers": "fall in answering",
    "rising_probability": "rise in probability",
    "silent_device": "silent device",
}
MOST_NAMED = 10


def with_details(alerts: pd.DataFrame) -> pd.DataFrame:
    """The rows of alerts.csv: those of a `Watch`, with a sentence of `detail` in place of their `length`."""
    return alerts.drop(columns="length").assign(detail=pd.array(list(map(_detail, alerts.itertuples())), "str"))


def _detail(row: Any) -> str:
    if row.kind == "worsening":
        return f"The last {row.length} answers average {row.recent:.3g}, against a usual {row.baseline:.3g}."
    if row.kind == "fewer_answers":
        given = round(row.recent * row.length)
        return f"Gave {given} of the last {row.length} answers due, against a usual {row.baseline:.0%}."
    if row.kind == "rising_probability":
        return f"The screening's probability is {row.recent:.2g}, against a usual {row.baseline:.2g}."
    return f"No usable data for {counted(row.length, 'day')}."


def alert_words(kind: str, label: str | list[str], predictions: Predictions) -> str:
    """As in "worsening of stress" or "rise in probability of a GAD-7 of 10 or more"."""
    labels = [label] if isinstance(label, str) else label
    if kind == "rising_probability" and predictions.screen_model:
        labels = [predictions.screen_model.outcomes[own].outcome.words for own in labels]
    return KINDS[kind] + f" of {listed(labels)}" * any(labels)


def describe_alerts(predictions: Predictions) -> Iterator[str]:
    if (rows := predictions.recent_alerts) is None:
        return
    caveats, counts = predictions.caveats, rows["kind"].value_counts()
    if caveats.data_end and caveats.outage_until:
        days = counted((caveats.outage_until - caveats.data_end).days, "day")
        yield f"Nothing has come from anyone for {days}, since {caveats.data_end.date()}. Check the uploads."
    shown = [kind for kind in KINDS if kind in counts or kind in ("worsening", "silent_device")]
    yield f"Alerts in the last seven days: {', '.join(f'{counts.get(kind, 0)} for a {KINDS[kind]}' for kind in shown)}."
    if caveats.data_end and not caveats.outage_until and not caveats.simulated_data:
        yield f"Those are the days up to {caveats.data_end.date()}, the last with data from anyone."
    yield from _unwatched(predictions)


def _unwatched(predictions: Predictions) -> Iterator[str]:
    """The same people, for the same reason, are named once."""
    if predictions.unwatched is None:
        return
    alike: dict[tuple[str, tuple[str, ...]], dict[str, list[str]]] = {}
    for (kind, label, reason), rows in predictions.unwatched.groupby(["kind", "label", "reason"], sort=False):
        alike.setdefault((reason, tuple(rows["person"])), {}).setdefault(kind, []).append(label)
    for (reason, people), kinds in alike.items():
        words = [f"a {alert_words(kind, labels, predictions)}" for kind, labels in kinds.items()]
        more = [f"{len(people) - MOST_NAMED:,} more in unwatched.csv"] * (len(people) > MOST_NAMED)
        yield f"Not watched for {' or '.join(words)}, because {reason}: {listed([*people[:MOST_NAMED], *more])}."
