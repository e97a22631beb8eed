"""Timed answers as momentary labels: each labels the minutes before it."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from diurna.core.errors import DiurnaError
from diurna.core.recording import MINUTE_NS, Clock
from diurna.settings import Settings
from diurna.study.answer_times import read_answer_times, when_columns
from diurna.study.people import Roster
from diurna.study.segments import read_moments, with_task
from diurna.study.sheet import ADD_A_ZONE, Sheet


def with_answers(
    segments: pd.DataFrame | None,
    clock: Clock,
    reports: list[Sheet],
    ratings: Collection[str],
    roster: Roster,
    settings: Settings,
) -> tuple[pd.DataFrame, Clock]:
    """The study's `segments` and their `clock`, with a task for each of `affect.ratings`."""
    tables, clocks = [], set[Clock]()
    if segments is not None and len(segments):
        tables, clocks = [with_task(segments)], {clock}
    for name in settings.affect.ratings:
        if name not in ratings:
            known = f"Its ratings are {', '.join(ratings)}." if ratings else "It has no reports.csv."
            raise DiurnaError(f"affect.ratings names {name!r}, which is no rating of this study. {known}")
        if tables and segments is not None and "task" in segments and name in set(segments["task"]):
            raise DiurnaError(f"affect.ratings names {name!r}, and so does a task of segments.csv. Rename one.")
        found = [_answers(sheet, name, roster, settings) for sheet in reports if sheet.table.find(name) is not None]
        if not (found := [(table, own) for table, own in found if len(table)]):
            raise DiurnaError(
                f"affect.ratings names {name!r}, but its answers have no time of day. Give each its time, as in "
                "2024-03-01 14:30."
            )
        tables += [pd.concat(table for table, _ in found).drop_duplicates(["person", "end"], keep="last")]
        clocks |= {own for _, own in found}
    if len(clocks) > 1:
        raise DiurnaError(f"Some segments or answers are in UTC, and some on the local clock. {ADD_A_ZONE}")
    if len({table["label"].dtype for table in tables}) > 1:
        tables = [table.astype({"label": object}) for table in tables]
    return pd.concat(tables).sort_values(["person", "start", "end"], kind="stable", ignore_index=True), clocks.pop()


def _answers(report: Sheet, name: str, roster: Roster, settings: Settings) -> tuple[pd.DataFrame, Clock]:
    # A copy, since the daily ratings have already left their notes on the sheet.
    sheet = Sheet(report.table, export_zones=report.export_zones)
    sheet.drop(~np.isfinite(sheet.numbers(sheet.table.require(name))), "row", "")
    untimed = read_answer_times(sheet, roster.identify(sheet), roster, settings, by_timestamp=True)["hour"].isna()
    report.note("noted", "report", f"has no time of day, so it is no momentary label of {name}", untimed.sum())
    sheet.drop(untimed, "row", "")
    if not len(sheet.table):
        return pd.DataFrame(), "utc"
    (date, time, zone), people = when_columns(sheet), roster.identify(sheet)
    columns = date if time is None else time, date, zone
    moments_ns, clock = read_moments(sheet, columns, people, roster, settings, exact=False)
    edges_ns = moments_ns - settings.affect.minutes_before * MINUTE_NS, moments_ns
    start, end = (pd.to_datetime(ns, unit="ns", utc=True) for ns in edges_ns)
    label = sheet.numbers(sheet.table.require(name))
    table = pd.DataFrame({"person": people, "start": start, "end": end, "label": label, "task": name, "answered": end})
    return table, clock
