"""Segments that no table lists: between a device's tags, in runs of one label, and as whole files."""

from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd
import pyarrow as pa

from diurna.core.arrays import Ints
from diurna.core.errors import DiurnaError
from diurna.core.quality import Note
from diurna.core.recording import SECOND_NS
from diurna.readers.tables.clocks import read_placed_times
from diurna.readers.tables.reshape import as_cells
from diurna.readers.tables.table import Table
from diurna.readers.tables.times import TIME_NAMES, TimeKind, Times
from diurna.readers.tables.zones import find_zone_column
from diurna.settings import Settings
from diurna.study.reading import read_file
from diurna.study.sheet import Sheet
from diurna.study.sources import Part

# A run of labelled rows ends at a gap of more than this many of their usual steps.
LONGEST_GAP_STEPS = 10
# Rows further apart than this are events, and say nothing of the time between them.
LONGEST_STEP_NS = 300 * SECOND_NS


def with_start_and_end(sheet: Sheet) -> None:
    """Where a row has one time, and not a start and an end."""
    table = sheet.table
    column = table.find(*TIME_NAMES)
    if table.spelling.blocks:
        column = table.require(*TIME_NAMES)
    elif column is None or table.find("start", "end") is not None:
        return
    date, zone = table.find("date"), find_zone_column(table, column)
    times = read_placed_times(table, column, date, zone, [])
    table.refuse(np.isin(times.kinds, (TimeKind.UNREADABLE, TimeKind.ELAPSED)), column, ", which is no date and time.")
    people = pd.factorize(sheet.texts(table.require("person")))[0]
    order = np.lexsort((times.ns, people))
    table, times, people = table.pick(order), Times(times.ns[order], times.kinds[order]), people[order]
    if table.spelling.blocks:
        first, labels = _between_tags(sheet, table, people)
        end_ns = times.ns[first + 1]
        table = table.without([column, date, zone, table.find("label")]).pick(first).with_column(None, labels, "label")
    else:
        first, end_ns = _runs(table, times.ns, people)
        table = table.without([column, date, zone]).pick(first)
    for name, ns in (("start", times.ns[first]), ("end", end_ns)):
        table = table.with_column(None, as_cells(Times(ns, times.kinds[first])), name)
    sheet.table = table


def _between_tags(sheet: Sheet, table: Table, people: Ints) -> tuple[Ints, pa.Array]:
    """The rows that start a block, and the labels. One press too many or too few would mislabel all that follow."""
    blocks, starts = table.spelling.blocks, []
    for first, count in zip(*np.unique(people, return_index=True, return_counts=True)[1:], strict=True):
        if count == len(blocks) + 1:
            starts += [(first + place, label) for place, label in enumerate(blocks) if label]
        else:
            reason = (
                f"it has {count} tags, and {len(blocks)} blocks need {len(blocks) + 1}. Give this person's blocks in "
                "an earlier source."
            )
            sheet.notes.append(Note("dropped", "file", reason, file=table.file_and_row(table.rows[first])[0]))
    return np.array([row for row, _ in starts], np.int64), pa.array([label for _, label in starts], pa.string())


def _runs(table: Table, time_ns: Ints, people: Ints) -> tuple[Ints, Ints]:
    """The first row of each run of one label, and its end: one step after its last row."""
    steps_ns, is_same_person = np.diff(time_ns), np.diff(people) == 0
    within_ns = steps_ns[is_same_person & (steps_ns > 0)]
    if not len(within_ns) or (step_ns := int(np.median(within_ns))) > LONGEST_STEP_NS:
        raise table.missing_column("start")
    goes_on = is_same_person & (steps_ns <= LONGEST_GAP_STEPS * step_ns)
    for column in {table.require("label"), table.find("task")}:
        if column is not None:
            goes_on &= np.diff(pd.factorize(pd.Series(table.text(column), dtype="str"))[0]) == 0
    first = np.flatnonzero(np.append(True, ~goes_on))
    return first, time_ns[np.append(first[1:], len(time_ns)) - 1] + step_ns


def labelled_files(
    recordings: Mapping[str, list[Part]], settings: Settings, zone_of: Callable[[str], str]
) -> Sheet | None:
    """A segment for each recording whose pattern has `{label}`, from its first sample to its last."""
    rows = []
    for person, parts in recordings.items():
        for part in (part for part in parts if "label" in part.fields):
            read = [read_file(file.source(), file.name, settings, zone_of(person) or None) for file in part.files()]
            if signals := [signal for recording in read for signal in recording.signals if len(signal)]:
                if signals[0].clock == "none":
                    raise DiurnaError(
                        f"{part.name} has no clock time. Give its source any date to start from, as in "
                        "counts_from = 2024-01-01."
                    )
                ends_ns = min(one.time_ns[0] for one in signals), max(one.time_ns[-1] for one in signals) + 1000
                start, end = (pd.Timestamp(ns, tz="UTC" if signals[0].clock == "utc" else None) for ns in ends_ns)
                rows.append([person, str(start), str(end), part.fields["label"], part.fields.get("task", "")])
    if not rows:
        return None
    columns = [pa.chunked_array([cells], pa.string()) for cells in zip(*rows, strict=True)]
    table = Table(
        "the labelled recordings", ["person", "start", "end", "label", "task"], columns, np.arange(len(rows)) + 1
    )
    return Sheet(table.without([] if table.filled(4).any() else [4]))
