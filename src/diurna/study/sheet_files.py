"""From the files of one source to a `Sheet` that has one response a row."""

from collections import Counter
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from diurna.core.errors import DiurnaError, refuse_broken_link
from diurna.readers.formats.plain import refuse_several_people
from diurna.readers.limits import MAX_COLUMNS, refuse_above
from diurna.readers.source import Source
from diurna.readers.tables.files import read_table
from diurna.readers.tables.reshape import STEPS, only_kept, with_fields
from diurna.readers.tables.table import MAX_TABLE_CELLS, Table
from diurna.settings.questionnaires import KNOWN
from diurna.settings.study import StudySettings, TableName
from diurna.study.footnotes import drop_footnotes
from diurna.study.long_format import join_questions
from diurna.study.sheet import WHEN, Sheet
from diurna.study.sources import Feed, Part
from diurna.study.survey_services import tidy_export

HEADINGS: dict[TableName, list[str]] = {
    "people": ["timezone", "gender", "age"],
    "reports": [*WHEN],
    "segments": ["start", "end", "label"],
    "assessments": [*WHEN, "phq9", "phq9_total", "phq9_score", "item9", "case"],
}


def open_sheet(feed: Feed, settings: StudySettings, people: Collection[str]) -> Sheet:
    """The source's rows, from all its files. `people` are those with recordings."""
    [sheet] = read_sheets(feed, settings, people)
    if feed.table in ("reports", "assessments"):
        join_questions(sheet, is_questionnaire=feed.table == "assessments")
    sheet.table = only_kept(sheet.table)
    kept = [name for name in feed.layout.keep or () if not name.endswith("*")]
    # Those that reshaping has used up are no longer mapped.
    for column in [*(name for name in feed.required if name in sheet.table.spelling.columns), *kept]:
        if column not in ("question", "answer"):
            sheet.table.require(column)
    return sheet


def read_sheets(feed: Feed, settings: StudySettings, people: Collection[str], *, lenient: bool = False) -> list[Sheet]:
    """The rows of the source's files, stacked and reshaped.

    With `lenient`, wrong rows are collected, no row is left out by `where`, and a workbook's other sheets follow.
    """
    if feed.received:
        table = replace(feed.received.table, refused_rows=set() if lenient else None)
        return [replace(feed.received, table=table, notes=[], export_zones={}, questions={}, aside=set())]
    names = ["person", *HEADINGS[feed.table], *(settings.ratings if feed.table == "reports" else ())]
    names += [*KNOWN, *settings.questionnaires] if feed.table == "assessments" else []
    forgiven = (DiurnaError,) if lenient else ()
    firsts, further = [], []
    for part in feed.parts:
        with suppress(*forgiven):
            part = replace(part, layout=part.layout.model_copy(update={"where": {}})) if lenient else part
            first, *others = _read_part(part, names, people, lenient, is_alone=len(feed.parts) == 1)
            firsts.append(first)
            further += others
    sheets = [_stacked(firsts, feed), *further] if firsts else []
    for sheet in sheets:
        sheet.lists_people = feed.table == "people" or all("person" in part.fields for part in feed.parts)
        for step in STEPS:
            with suppress(*forgiven):
                _reshape(sheet, step)
    return sheets


def _read_part(part: Part, names: list[str], people: Collection[str], lenient: bool, *, is_alone: bool) -> list[Sheet]:
    refuse_broken_link(part.path)
    table = _read_table(part, names, is_alone)
    first, *others = (
        replace(each, is_dated=True, refused_rows=set() if lenient else None) for each in (table, *table.other_sheets)
    )
    is_own = "person" in part.fields
    sheets = [Sheet(first), *(Sheet(other) for other in others if is_own or other.find("person") is not None)]
    for sheet in sheets:
        tidy_export(sheet)
        if is_alone or _may_have_footnotes(sheet.table):
            drop_footnotes(sheet, people)
    if not lenient:
        _check(sheets[0], [other.table for other in sheets[1:] if len(other.table)], is_own)
    for sheet in sheets:
        fields = {name: text for name, text in part.fields.items() if name != "part"}
        _reshape(sheet, partial(with_fields, fields=fields))
    return sheets if lenient else sheets[:1]


def _may_have_footnotes(table: Table) -> bool:
    """A quick look, for a source of thousands of files. A footnote starts with a word or a mark, or is a sentence."""
    return bool(table.columns and pc.any(pc.match_substring_regex(table.text(0), r"^\D|\s.*\s.*\s")).as_py())


def _read_table(part: Part, names: list[str], is_alone: bool) -> Table:
    source, layout = Source(part.path, part.name), part.layout
    if (
        layout.keep == []
        and "person" in part.fields
        and all(name in part.fields or own in list(part.fields) for name, own in layout.columns.items())
    ):
        return Table(part.name, [], [], np.ones(1, np.int64), layout)  # The path says it all.
    try:
        start = source.head.lstrip(b'\xef\xbb\xbf" \t\r\n')[:1]
        if not start and not is_alone:
            return Table(part.name, [], [], np.ones(0, np.int64), layout)
        if layout.blocks and not layout.headings and start.isdigit():
            # Tags come as bare times, and Empatica's are in UTC.
            heading = "time_utc" if "tags" in part.path.name.lower() else "time"
            layout = layout.model_copy(update={"headings": [heading]})
        return read_table(source, names, layout)
    except OSError as error:
        raise DiurnaError(f"{part.path} cannot be opened: {error.strerror}. Check that you may read it.") from None


def _check(sheet: Sheet, other_sheets: list[Table], is_own: bool) -> None:
    table = sheet.table
    for other in other_sheets:
        if _continues(table, other):
            raise DiurnaError(f"{other.name} has an earlier sheet's headings. Put all rows on one sheet, or remove it.")
        sheet.note("noted", "sheet", f"{other.name} is not read")
    table.refuse_broken_rows()
    if is_own:
        refuse_several_people(table)


def _continues(table: Table, other: Table) -> bool:
    """Whether the other sheet has further rows of the table. A later visit may ask a question more, or one fewer."""
    own, theirs = set(table.keys), set(other.keys)
    places = [place for name in ("person", *WHEN) if (place := table.find(name)) is not None]
    who_and_when = {table.keys[place] for place in places}
    if own == theirs or not (who_and_when < own & theirs and len(own & theirs) > len(own | theirs) / 2):
        return own == theirs
    # Another questionnaire or a scored copy has only the same visits. With no dates, that cannot be seen.
    return table.find(*WHEN) is None or not _rows(other, who_and_when) <= _rows(table, who_and_when)


def _rows(table: Table, keys: set[str]) -> set[tuple[str, ...]]:
    return set(zip(*(table.text(table.keys.index(key)).to_pylist() for key in keys), strict=True))


def _reshape(sheet: Sheet, step: Callable[[Table], Table]) -> None:
    """What is known of a column follows it to its new place."""
    before, sheet.table = sheet.table, step(sheet.table)
    if (after := sheet.table.headings)[: len(before.headings)] != before.headings:
        places = {old: after.index(heading) for old, heading in enumerate(before.headings) if heading in after}
        sheet.export_zones = {places[old]: zone for old, zone in sheet.export_zones.items() if old in places}
        sheet.questions = {places[old]: text for old, text in sheet.questions.items() if old in places}


def _stacked(sheets: list[Sheet], feed: Feed) -> Sheet:
    """Several files as one table, so that what one shows of its dates, numbers and scales holds for all."""
    notes = [note for sheet in sheets for note in sheet.notes]
    sheets = [sheet for sheet in sheets if len(sheet.table)] or sheets[:1]
    if len(sheets) == 1:
        return replace(sheets[0], notes=notes)
    tables, stack = [sheet.table for sheet in sheets], Sheet(sheets[0].table, notes)
    places: dict[tuple[str, int], int] = {}
    headings: dict[int, str] = {}
    own_places: list[dict[int, int]] = []
    for sheet in sheets:
        seen, own = Counter[str](), {}
        for column, key in enumerate(sheet.table.keys):
            # Files may give one column different ones of its mapped names.
            seen[key := sheet.table.mapped.get(column, key)] += 1
            own[place := places.setdefault((key, seen[key]), len(places))] = column
            headings.setdefault(place, sheet.table.headings[column])
        own_places.append(own)
        stack.export_zones |= {place: sheet.export_zones[at] for place, at in own.items() if at in sheet.export_zones}
        stack.questions |= {place: sheet.questions[at] for place, at in own.items() if at in sheet.questions}
    name = feed.layout.files[0]
    refuse_above(len(places), MAX_COLUMNS, "columns", name)
    refuse_above(len(places) * sum(map(len, tables)), MAX_TABLE_CELLS, "cells", name)
    columns = []
    for place in headings:
        pairs = zip(tables, own_places, strict=True)
        cells = [table.text(own[place]).chunks if place in own else [pa.repeat("", len(table))] for table, own in pairs]
        columns.append(pa.chunked_array([pa.concat_arrays([chunk for chunks in cells for chunk in chunks])]))
    added = np.cumsum([0, *(table.rows.max() for table in tables[:-1])]).tolist()
    numbered = list(zip(tables, added, strict=True))
    stack.table = replace(
        tables[0],
        name=name,
        headings=list(headings.values()),
        columns=columns,
        rows=np.concatenate([table.rows + before for table, before in numbered]),
        broken_rows={row + before: why for table, before in numbered for row, why in table.broken_rows.items()},
        files=tuple((table.name, before) for table, before in numbered),
    )
    return stack
