"""What became of the data: how much reached each step, and what was dropped or repaired on the way."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd

from diurna.core.channels import plain_channel
from diurna.core.wording import counted, sentence_case
from diurna.report.rendering import Rows
from diurna.report.sentences.quality import like_errors
from diurna.tasks.results import StudyResults


@dataclass(frozen=True)
class Step:
    """`lost` says, by reason, what the step before had and this one has not."""

    amount: str
    words: str
    lost: dict[str, int]


def flows(results: StudyResults) -> Iterator[tuple[str, list[Step]]]:
    features, study = results.features, results.features.study
    files = [file for person in study.people.index for file in features.person(person).files]
    empty = [file for file in files if not file.chunks]
    read, failed = len(files) - len(empty), sum(any(note.action == "dropped" for note in file.notes) for file in empty)
    reasons = {"could not be read": failed, "held no signal": len(empty) - failed}
    yield "Files", [_step(len(files), "file", "found"), _step(read, "file", "gave signals", reasons)]

    days, everyone = features.recorded_days, len(study.people)
    worn = days[days["usable"]]
    recorded, some = days["person"].nunique(), worn["person"].nunique()
    reasons = {"had no dated recording": everyone - recorded, "had nothing usable": recorded - some}
    usable = f"with usable data, on {counted(len(worn), 'day')}"
    yield "People", [_step(everyone, "person", "in the study"), _step(some, "person", usable, reasons)]

    if results.forecast and study.reports is not None:
        answers = study.reports.set_index(["person", "date"]).notna()
        given, used = int(answers.sum(axis=None)), answers[list(results.forecast.model.ratings)]
        kept, scored = int(used.sum(axis=None)), len(results.forecast.heldout)
        first = _step(given, "answer", "over all ratings")
        second = _step(
            kept,
            "answer",
            f"of ratings that were {study.settings.forecast.participle}",
            {"in ratings with too few": given - kept},
        )
        last = _step(scored, "answer", "held out and scored", {"came before the cut, for training": kept - scored})
        yield sentence_case(f"{results.forecast.noun}s"), [first, second, last] if given > kept else [first, last]
    if results.affect and study.segments is not None:
        reason = results.affect.heldout["reason"]
        short = sum(row["too_short"] for task in results.affect.metrics.values() for row in task["lost"].values())
        length = f"of {results.affect.model.window_s} s, all scored"
        scored_windows = _step(len(reason), "window", length, {"segments were too short": short})
        steps = [_step(len(study.segments), "segment", "labelled"), scored_windows]
        yield (
            "Affect",
            [
                *steps,
                _step(int((reason == "").sum()), "window", "with a usable signal and no exercise", _tally(reason)),
            ],
        )
    for screen in results.screen.outcomes.values() if results.screen else ():
        assert study.assessments is not None
        rows, title = screen.heldout, sentence_case(screen.model.outcome.screening)
        given, scored = len(study.assessments), int(rows["probability"].count())
        first = _step(given, "assessment", "in the study")
        second = _step(len(rows), "assessment", "of a case or a control", {"were neither": given - len(rows)})
        last = _step(scored, "assessment", "given a probability", {"had too little data": len(rows) - scored})
        yield title, [first, second, last] if given > len(rows) else [first, last]


@dataclass(frozen=True)
class LostFiles:
    """Every file that was left out, whole or in part, and the same with like errors in one row."""

    each: Rows
    grouped: Rows

    def __len__(self) -> int:
        return len({row["File"] for row in self.each})


def lost_files(quality: pd.DataFrame) -> LostFiles:
    def row_of(note: Any) -> dict[str, str]:
        part = plain_channel(note.channel)[0] if note.unit == "channel" else "whole file"
        return {"File": note.file, "Part": part, "Why": note.reason}

    groups = [[row_of(note) for note in group.itertuples()] for group in like_errors(quality[_is_lost_file(quality)])]
    grouped = [
        rows[0] | {"File": f"{rows[0]['File']}, and {len(rows) - 1:,} more like it"} if rows[1:] else rows[0]
        for rows in groups
    ]
    return LostFiles([row for rows in groups for row in rows], grouped)


def notes_by_reason(quality: pd.DataFrame) -> dict[str, Rows]:
    """For each action, what met it and why, beginning with what touched most people. `lost_files` has the rest."""
    notes = quality[~_is_lost_file(quality)]
    notes = notes.assign(person=notes["person"].where(notes["person"] != ""))
    totals = (
        notes.groupby(["action", "unit", "channel", "reason"])
        .agg(amount=("count", "sum"), people=("person", "nunique"))
        .reset_index()
        .sort_values(["people", "amount"], ascending=False, kind="stable")
    )
    return {
        str(action): [
            {
                "Why": sentence_case(row.reason),
                "Signal": plain_channel(row.channel)[0],
                "Amount": counted(row.amount, row.unit),
                "People": row.people or "",
            }
            for row in rows.itertuples()
        ]
        for action, rows in totals.groupby("action")
    }


def _step(count: int, unit: str, words: str, lost: dict[str, int] | None = None) -> Step:
    return Step(counted(count, unit), words, {reason: number for reason, number in (lost or {}).items() if number > 0})


def _tally(reasons: pd.Series) -> dict[str, int]:
    return {f"refused: {reason}": int(count) for reason, count in reasons[reasons != ""].value_counts().items()}


def _is_lost_file(quality: pd.DataFrame) -> pd.Series:
    return (quality["action"] == "dropped") & quality["unit"].isin(["file", "channel"]) & (quality["file"] != "")
