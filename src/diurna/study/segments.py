"""segments.csv: labelled stretches of time."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from diurna.core.arrays import Ints
from diurna.core.recording import Clock
from diurna.readers.tables.numbers import LABELLED, read_numbers
from diurna.readers.tables.table import Table
from diurna.readers.tables.times import TimeKind
from diurna.readers.tables.zones import find_zone_column
from diurna.settings.study import StudySettings
from diurna.study.people import Roster
from diurna.study.sheet import ADD_A_ZONE, Sheet
from diurna.study.travel import travelled_ns, travellers

# The columns of the time, and of any date and zone that go with it.
TimeColumns = tuple[int, int | None, int | None]


def with_task(segments: pd.DataFrame) -> pd.DataFrame:
    """Segments that name no task all belong to one, which is called "affect"."""
    return segments if "task" in segments else segments.assign(task="affect")


def read_segments(sheet: Sheet, roster: Roster, settings: StudySettings) -> tuple[pd.DataFrame, Clock]:
    """person, start, end, label and any task, and the clock of the times. Labels that are all numbers are numeric."""
    person, start, end, label = (sheet.table.require(name) for name in ("person", "start", "end", "label"))
    zone_columns = [find_zone_column(sheet.table, column) for column in (start, end)]
    date_column, task = sheet.table.find("date"), sheet.table.find("task")
    sheet.note_unused([person, start, end, label, date_column, task, *zone_columns])
    # "none" and "NA" can be the names of conditions, so only an empty cell or a declared code is no label.
    codes = [code if isinstance(code, str) else f"{code:g}" for code in sheet.table.spelling.missing]
    labelled = np.asarray(~sheet.texts(label).isin(["", *codes]))
    numbers = read_numbers(sheet.table, label, {})
    has_words = sheet.texts(label)[np.isfinite(numbers.values)].str.fullmatch(LABELLED.pattern).any()
    numeric = numbers.is_numeric and not numbers.unreadable.any() and not has_words
    labelled = np.isfinite(numbers.values) if numeric else labelled
    sheet.drop(~labelled, "segment", "has no label")
    people = roster.identify(sheet)
    both, columns = _end_to_end(sheet.table, [start, end], [date_column] * 2, zone_columns)
    moments_ns, clock = read_moments(Sheet(both), columns, pd.concat([people, people]), roster, settings, exact=True)
    start_ns, end_ns = np.split(moments_ns, 2)
    sheet.table.refuse(end_ns <= start_ns, end, ", which is not after the start. Correct it, with its date.")
    values = pd.Series(numbers.values[labelled])
    if numeric:
        labels = values.astype("int64") if ((values % 1 == 0) & (values.abs() < 2**53)).all() else values
    else:
        labels = _one_spelling(sheet, label)
        labels = labels.mask(values.notna(), labels.str.replace(",", "."))
    starts, ends = (pd.to_datetime(ns, unit="ns", utc=True) for ns in (start_ns, end_ns))
    segments = pd.DataFrame({"person": people, "start": starts, "end": ends, "label": labels})
    if task is not None and sheet.table.filled(task).any():
        sheet.table.refuse(~sheet.table.filled(task), task, ". Name the task on every row, or on none.")
        segments["task"] = _one_spelling(sheet, task)
    repeated = segments.duplicated()
    sheet.note("dropped", "segment", "listed twice", repeated.sum())
    segments = segments[~repeated].sort_values(["person", "start", "end"], kind="stable", ignore_index=True)
    groups = [segments[name] for name in ("person", "task") if name in segments]
    latest_end = segments["end"].groupby(groups).cummax().groupby(groups).shift()
    sheet.note("noted", "segment", "overlaps an earlier one", (segments["start"] < latest_end).sum())
    return segments, clock


def _one_spelling(sheet: Sheet, column: int) -> pd.Series:
    """Stress and stress are one label, spelt the commoner way, or else in lower case."""
    texts = sheet.texts(column).str.normalize("NFC")
    keys = texts.str.normalize("NFKC").str.casefold().str.rstrip(".")
    commonest = texts.groupby(keys).transform(lambda spellings: min(spellings.mode(), key=str.swapcase))
    sheet.note("repaired", "segment", "another spelling of a label or task", (commonest != texts).sum())
    return commonest.astype("str")


def read_moments(
    sheet: Sheet, columns: TimeColumns, people: pd.Series, roster: Roster, settings: StudySettings, *, exact: bool
) -> tuple[Ints, Clock]:
    """Each row's moment in UTC, and their clock. With no zone, local times stay as they are.

    A time that the clocks skipped or showed twice is refused if it must be `exact`.
    """
    table, zones = sheet.table, roster.zones_of(people).reset_index(drop=True)
    times = sheet.times(*columns, zones)[0]
    moments_ns, local = times.ns.copy(), times.kinds != TimeKind.UTC
    unplaced = local & np.asarray(zones == "")
    table.refuse(unplaced & ~unplaced.all(), columns[0], f", with no offset and no time zone. {ADD_A_ZONE}")
    ambiguous, nonexistent = ("NaT", "NaT") if exact else (True, "shift_forward")
    for zone in set(zones[local]) - {""}:
        rows = local & np.asarray(zones == zone)
        moments = pd.DatetimeIndex(times.ns).tz_localize(zone, ambiguous=ambiguous, nonexistent=nonexistent)
        problem = f", a time that the clocks in {zone} skipped or showed twice. Add its offset, as in 01:30-05:00."
        table.refuse(rows & moments.isna(), columns[0], problem)
        moments_ns[rows] = moments.asi8[rows]
    for theirs, itinerary in travellers(people, roster, settings):
        moments_ns[local & theirs] = travelled_ns(moments_ns[local & theirs], itinerary)
    return moments_ns, "local" if unplaced.any() else "utc"


def _end_to_end(
    table: Table, times: list[int], dates: list[int | None], zones: list[int | None]
) -> tuple[Table, TimeColumns]:
    """Each pair of columns as one, so that what either shows, such as the order of day and month, holds for both."""
    pairs = [[column for column in pair if column is not None] for pair in (times, dates, zones)]
    given = [pair for pair in pairs if pair]
    cells = [pa.chunked_array([table.text(column).combine_chunks() for column in pair]) for pair in given]
    headings = [" or ".join(table.headings[column] for column in times)]
    headings += [table.headings[first] for first, _ in given[1:]]
    both = replace(table, headings=headings, columns=cells, rows=np.tile(table.rows, 2))
    return both, (0, 1 if pairs[1] else None, len(given) - 1 if pairs[2] else None)
