"""The laboratory's manipulation check in words."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

from diurna.core.wording import counted, listed, sentence_case
from diurna.report.numbers import interval, number

if TYPE_CHECKING:
    from diurna.tasks.affect.manipulation import Change, ManipulationCheck

MEASURES = {
    "valence": ("rated valence", "points"),
    "arousal": ("rated arousal", "points"),
    "heart_rate": ("heart rate", "bpm"),
}
MOVED = {"up": "rose", "down": "fell"}
MOVE = {"up": "rise", "down": "fall"}


def describe_manipulation(check: "ManipulationCheck | None") -> Iterator[str]:
    if not check:
        return
    intended = [change for change in check.changes if change.expected]
    for task, label in dict.fromkeys((change.task, change.label) for change in intended):
        own = [_describe(change) for change in intended if (change.task, change.label) == (task, label)]
        yield f"In the block labelled {label}, {'; '.join(own)}."
    if check.left_out:
        reasons = [f"{counted(count, 'block')} because {reason}" for reason, count in check.left_out.items()]
        yield f"Left out of the laboratory's blocks: {'; '.join(reasons)}."


def describe_doubt(check: "ManipulationCheck | None", task: str) -> Iterator[str]:
    """For the verdict on a task's model, if one of its blocks did not do what it should."""
    intended = [change for change in check.changes if change.task == task and change.expected] if check else []
    if labels := dict.fromkeys(change.label for change in intended if change.outcome != "as intended"):
        yield (
            f"The manipulation check does not confirm {listed(list(labels))}, so the model may have learned something "
            "other than that state."
        )


def _describe(change: "Change") -> str:
    name, unit = MEASURES[change.measure]
    if change.outcome == "not measured":
        return f"{name} was not measured"
    did = {
        "as intended": f"{MOVED[change.expected]} as intended",
        "opposite": f"moved against the intended {MOVE[change.expected]}",
        "unclear": f"did not clearly {MOVE[change.expected]}",
    }[change.outcome]
    value, low, high = (number(one, 1) for one in (change.estimate.value, change.estimate.low, change.estimate.high))
    bounds = "" if math.isnan(change.estimate.low) else f" (95% interval {low} to {high})"
    return f"{name} {did}, with a change of {value} {unit}{bounds}"


def manipulation_rows(check: "ManipulationCheck") -> list[dict[str, object]]:
    return [
        {
            "Block": f"{sentence_case(change.task)}: {change.label}",
            "Measure": sentence_case("{} ({})".format(*MEASURES[change.measure])),
            "People": change.people,
            "Change": interval(vars(change.estimate), 1),
            "Intended": MOVE.get(change.expected, ""),
            "Finding": change.outcome if change.expected else "",
        }
        for change in check.changes
    ]
