"""The laboratory's sessions, as the service's database has them: what each step came to, and which blocks count."""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd

from diurna.core.quality import Note

Measure = Literal["valence", "arousal", "heart_rate"]
Direction = Literal["up", "down"]
Cause = Literal["reload", "hidden", "video", "clock", "connection"]
# A block with several causes is described by the first here.
CAUSES: dict[Cause, str] = {
    "reload": "a reload",
    "hidden": "a hidden tab",
    "clock": "a jump of the clock",
    "video": "a video that paused",
    "connection": "a lost connection",
}
MOST_SEEN_PERCENT = 10
LONGEST_BLOCK_S = 86_400
# The beats are most of the rows. Written like this, the index skips them, while `!=` would look at each.
EVENTS = """
    SELECT step, kind, time_s, content FROM lab_events
    WHERE (session = ?1 AND kind < 'beats') OR (session = ?1 AND kind > 'beats') ORDER BY +id"""


@dataclass(frozen=True)
class Step:
    """One screen. `block` is the place, from 1, of the block that it belongs to. Only the block itself has a `label`.

    With no `seconds`, it lasts until the participant goes on, or the video ends.
    """

    kind: str
    block: int | None = None
    seconds: float | None = None
    text: str = ""
    label: str | None = None
    video: str | None = None
    expect: dict[Measure, Direction] = field(default_factory=dict)


@dataclass
class Progress:
    """What has happened in one step. `interruptions` has the first time of each cause."""

    step: Step
    start_s: float | None = None
    end_s: float | None = None
    answers: dict[str, int] = field(default_factory=dict)
    trials: list[dict[str, Any]] = field(default_factory=list)
    interruptions: dict[Cause, float] = field(default_factory=dict)

    @property
    def right_answers(self) -> int:
        return sum(trial["answer"] == trial["solution"] for trial in self.trials)

    @property
    def interrupted_by(self) -> str:
        return next((words for cause, words in CAUSES.items() if cause in self.interruptions), "")

    @property
    def disturbed_s(self) -> float | None:
        """When the participant's experience was first broken. They notice nothing of a lost connection."""
        return min((at_s for cause, at_s in self.interruptions.items() if cause != "connection"), default=None)

    @property
    def sound_span_s(self) -> tuple[float, float] | None:
        """From its start to its end, or to the first disturbance."""
        if self.start_s is None or self.end_s is None:
            return None
        end_s = min(self.end_s, self.disturbed_s or self.end_s)
        return (self.start_s, end_s) if 0.001 < end_s - self.start_s < LONGEST_BLOCK_S else None


def recordings_folder(session: int) -> str:
    """Within the person's folder."""
    return f"laboratory/{session}/"


def parsed_json(texts: Iterable[str]) -> list[Any]:
    """Each text's content. One call for all is several times as quick as one for each."""
    return list(json.loads(f"[{','.join(texts)}]"))


def follow(session: sqlite3.Row, events: Sequence[sqlite3.Row]) -> list[Progress]:
    """Each step of a row of `lab_sessions`, with its `EVENTS`."""
    steps = [Progress(Step(**step)) for step in json.loads(session["steps"])]
    for (number, kind, time_s, _), values in zip(events, parsed_json(event[3] for event in events), strict=True):
        own = steps[number]
        if kind == "begin":
            own.start_s = own.start_s or time_s
        elif kind == "end":
            own.end_s = own.end_s or time_s
        elif kind == "trial":
            own.trials.append({"time_s": time_s} | values)
        elif kind == "interrupted":
            own.interruptions.setdefault(values["cause"], time_s)
        else:
            own.answers |= values
    return steps


def answers_about(steps: list[Progress], block: Progress) -> dict[str, int]:
    """Any of `valence_before`, `arousal_after` and their like, and `percent_seen`."""
    around = (own for own in steps if own.step.block == block.step.block)
    return {f"{name}_{own.step.kind}": value for own in around for name, value in own.answers.items()}


def why_left_out(session: sqlite3.Row, steps: list[Progress], block: Progress) -> str:
    """Empty if the block becomes a segment."""
    was_stopped = session["outcome"] not in ("", "finished")
    if session["source"] == "simulated":
        return "the strap was simulated"
    if any(own.answers.get("percent", 0) > MOST_SEEN_PERCENT for own in steps):
        return f"the person had seen over {MOST_SEEN_PERCENT}% of a video before"
    if block.end_s is None or (was_stopped and block.end_s > session["ended_s"]):
        return "the session was stopped" if was_stopped else "it has not ended"
    if not block.sound_span_s:
        return "it was interrupted from its start"
    if block.step.video and "percent_seen" not in answers_about(steps, block):
        return "the person did not say whether they had seen the video"
    if session["source"] == "recorder" and session["clock_shift_s"] is None:
        return "the device's clock is not lined up yet"
    return ""


@dataclass(frozen=True, eq=False)
class Laboratory:
    """`blocks` has a row for each that was begun, `breaks` for each that has a sound part, and `trials` for each sum.

    Their `start` and `end` are in UTC, and a block's `left_out` is empty if it counts. `clock_shifts_s` has what to
    add to the times of each session's files, by the person's number and the file's path in their folder.
    """

    blocks: pd.DataFrame
    breaks: pd.DataFrame
    trials: pd.DataFrame
    clock_shifts_s: dict[int, dict[str, float]]

    @property
    def counted_blocks(self) -> pd.DataFrame:
        return self.blocks[self.blocks["left_out"] == ""]

    @property
    def notes(self) -> Iterator[Note]:
        for block in self.blocks.to_dict("records"):
            person, cause = block["person"], block["interrupted_by"]
            if block["left_out"]:
                yield Note("dropped", "block", f"in the laboratory, {block['left_out']}", person=person)
            elif block["is_cut"]:
                yield Note("repaired", "block", f"interrupted by {cause}, and cut short there", person=person)
            elif cause:
                yield Note("noted", "block", f"interrupted by {cause}, and kept whole", person=person)


def read_laboratory(database: sqlite3.Connection) -> Laboratory | None:
    """None until someone has begun a block. Rehearsals have no person, and no part in it."""
    cursor = database.cursor()
    cursor.row_factory = sqlite3.Row
    query = "SELECT lab_sessions.*, people.id AS name FROM lab_sessions JOIN people ON person = number ORDER BY 1"
    rows: dict[str, list[dict[str, Any]]] = defaultdict(list)
    shifts_s: dict[int, dict[str, float]] = defaultdict(dict)
    trials: list[list[dict[str, Any]]] = []
    for session in cursor.execute(query).fetchall():
        steps = follow(session, cursor.execute(EVENTS, [session["id"]]).fetchall())
        keys = {"person": session["name"], "session": session["id"]}
        for own in steps:
            span_s = dict(zip(("start", "end"), own.sound_span_s or (own.start_s, own.end_s), strict=True))
            if own.trials:
                rows["of_trials"].append(keys | {"step": own.step.kind, "block": own.step.block})
                trials.append(own.trials)
            if own.step.kind == "break" and own.sound_span_s:
                rows["breaks"].append(keys | span_s)
            elif own.step.label and own.start_s:
                rows["blocks"].append(keys | span_s | _describe_block(session, steps, own))
        files = "SELECT path FROM uploads WHERE person = ? AND instr(name, ?) = 1"
        for [path] in cursor.execute(files, [session["person"], recordings_folder(session["id"])]):
            shifts_s[session["person"]][path] = session["clock_shift_s"] or 0.0
    if not rows["blocks"]:
        return None
    breaks = pd.DataFrame(rows["breaks"], columns=["person", "session", "start", "end"])
    of_trials = pd.DataFrame(rows["of_trials"]).take(np.arange(len(trials)).repeat([len(own) for own in trials]))
    table = of_trials.reset_index(drop=True).join(pd.DataFrame([one for own in trials for one in own]))
    return Laboratory(_dated(pd.DataFrame(rows["blocks"])), _dated(breaks), table, shifts_s)


def _describe_block(session: sqlite3.Row, steps: list[Progress], block: Progress) -> dict[str, Any]:
    asked = ["valence_before", "valence_after", "arousal_before", "arousal_after", "percent_seen"]
    return {
        **{name: session[name] for name in ("protocol", "seed", "task")},
        "label": block.step.label,
        "place": block.step.block,
        **dict.fromkeys(asked, float("nan")),
        **answers_about(steps, block),
        **{f"{name}_expected": block.step.expect.get(name, "") for name in get_args(Measure)},
        "share_right": block.right_answers / len(block.trials) if block.trials else float("nan"),
        "interrupted_by": block.interrupted_by,
        "is_cut": block.disturbed_s is not None,
        "left_out": why_left_out(session, steps, block),
    }


def _dated(table: pd.DataFrame) -> pd.DataFrame:
    moments = {name: pd.to_datetime(table[name].astype(float), unit="s", utc=True) for name in ("start", "end")}
    return table.assign(**{name: own.dt.round("ms").dt.as_unit("ns") for name, own in moments.items()})
