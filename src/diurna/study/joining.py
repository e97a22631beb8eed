"""Each of the four tables, from all the sources that feed it."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa

from diurna.core.errors import DiurnaError
from diurna.core.recording import MINUTE_NS, Clock
from diurna.readers.tables.times import TimeKind, read_times
from diurna.settings import Settings
from diurna.settings.study import RatingSettings
from diurna.study.answer_days import one_row_a_day
from diurna.study.assessments import merged_assessments, read_assessments
from diurna.study.people import Roster, read_people
from diurna.study.reports import Reports, read_reports
from diurna.study.segment_sources import with_start_and_end
from diurna.study.segments import read_segments, with_task
from diurna.study.sheet import ADD_A_ZONE, WHEN, Sheet


def join_people(sheets: list[Sheet], roster: Roster, settings: Settings) -> pd.DataFrame:
    tables = [read_people(sheet, roster, settings.people_columns) for sheet in sheets]
    if len(tables) < 2:
        return tables[0] if tables else pd.DataFrame()
    return _agreed(pd.concat(tables).reset_index(), sheets, "Correct one, or `ignore` the column in its source.")


def _agreed(rows: pd.DataFrame, sheets: list[Sheet], cure: str) -> pd.DataFrame:
    """One row a person, from rows that may leave cells empty, but must not disagree."""
    by_person = rows.groupby("person")
    for name, counts in by_person.nunique().items():
        for person in counts.index[counts > 1]:
            one, other, *_ = rows.loc[rows["person"] == person, name].dropna().unique()
            names = " and ".join(dict.fromkeys(sheet.table.name for sheet in sheets))
            raise DiurnaError(f"In {names}, {person!r} has both {one} and {other} under {name}. {cure}")
    return by_person.first()


def join_reports(sheets: list[Sheet], roster: Roster, settings: Settings) -> Reports:
    """A rating that several sources give on one day counts as several answers."""
    found = [read_reports(sheet, roster, own) for sheet, own in _with_own_ratings(sheets, settings)]
    if len(found) < 2:
        return found[0] if found else Reports(None, {}, None, None)
    ratings: dict[str, RatingSettings] = {}
    for name, rating in (each for one in found for each in one.ratings.items()):
        ratings[name] = rating if name not in ratings or not rating.yes_no else ratings[name]
    reports = pd.concat([one.daily for one in found])
    # A day is a morning's only if every source that has it says so.
    mornings = pd.concat([reports[["person", "date"]][:0], *(one.mornings for one in found)]).value_counts()
    is_morning = mornings == reports[["person", "date"]].value_counts().reindex(mornings.index)
    days = mornings.index[is_morning].to_frame(index=False) if is_morning.any() else None
    hours = pd.concat([one.hours for one in found], ignore_index=True)
    return Reports(one_row_a_day(reports, ratings, settings.several_answers), ratings, days, hours)


def _with_own_ratings(sheets: list[Sheet], settings: Settings) -> Iterator[tuple[Sheet, Settings]]:
    """Each declared rating must be in some source, and need not be in all."""
    held = [{name for name in settings.ratings if sheet.table.find(name) is not None} for sheet in sheets]
    for name in (name for name in settings.ratings if sheets and not any(name in own for own in held)):
        raise sheets[0].table.missing_column(name)
    for sheet, own in zip(sheets, held, strict=True):
        if own or not settings.ratings:
            ratings = {name: rating for name, rating in settings.ratings.items() if name in own}
            yield sheet, settings.model_copy(update={"ratings": ratings or sheet.ratings})
        else:
            sheet.note("dropped", "file", "it has none of the ratings that study.toml declares")


def join_segments(
    sheets: list[Sheet], of_files: Sheet | None, roster: Roster, settings: Settings
) -> tuple[pd.DataFrame | None, Clock]:
    """Tags and labelled files are on the device's clock, so a person's shift corrects them too."""
    shifts_ns = {person: round(own.clock_shift_minutes * MINUTE_NS) for person, own in settings.people.items()}
    tables, clocks = [], set[Clock]()
    for sheet in [*sheets, *filter(None, [of_files])]:
        with_start_and_end(sheet)
        segments, clock = read_segments(sheet, roster, settings)
        if sheet is of_files or sheet.table.spelling.blocks:
            shifts = pd.to_timedelta(segments["person"].map(shifts_ns).fillna(0).astype("int64"), unit="ns")
            segments = segments.assign(start=segments["start"] + shifts, end=segments["end"] + shifts)
        if len(segments):
            tables.append(segments)
            clocks.add(clock)
    if len(tables) < 2:
        return (tables[0], clocks.pop()) if tables else (None, "utc")
    if len(clocks) > 1:
        raise DiurnaError(f"Some sources give segments in UTC, and some on the local clock. {ADD_A_ZONE}")
    if any(sheet.lists_people and sheet.table.find("task") is not None for sheet in sheets):
        # The service's blocks always have a task, which the team cannot change.
        tables = list(map(with_task, tables))
    if len({"task" in table for table in tables}) > 1:
        raise DiurnaError("Only some sources of segments have a `task`. Give it in all of them, or in none.")
    if len({pd.api.types.is_numeric_dtype(table["label"]) for table in tables}) > 1:
        tables = [table.astype({"label": "str"}) for table in tables]
    segments = pd.concat(tables).drop_duplicates()
    return segments.sort_values(["person", "start", "end"], kind="stable", ignore_index=True), clocks.pop()


def join_assessments(sheets: list[Sheet], roster: Roster, settings: Settings) -> pd.DataFrame | None:
    """Those with no date have NaT, and perhaps `days`: how many days of the person's recording they cover."""
    undated = [sheet for sheet in sheets if _is_undated(sheet)]
    tables = [read_assessments(sheet, roster, settings) for sheet in sheets if sheet.table.find(*WHEN) is not None]
    if undated:
        rows = pd.concat([_read_undated(sheet, roster, settings) for sheet in undated])
        cure = "With no dates, a person has one assessment. Add a date column, or choose rows with `where`."
        tables.append(_agreed(rows, undated, cure).reset_index().assign(date=np.datetime64("NaT", "ns")))
    elif len(tables) < 2:
        return tables[0] if tables else None
    return merged_assessments(pd.concat(tables))


def _is_undated(sheet: Sheet) -> bool:
    """Dates under a heading that is not known must not go unused."""
    table = sheet.table
    if table.find(*WHEN) is not None:
        return False
    for column in set(range(len(table.columns))) - table.ignored - set(table.mapped) - {table.find("person")}:
        try:
            is_dates = read_times(table, column).usual_kind in (TimeKind.DATE, TimeKind.LOCAL, TimeKind.UTC)
        except DiurnaError:
            is_dates = True
        if (is_dates or "date" in table.keys[column]) and "birth" not in table.keys[column] != "dob":
            raise DiurnaError(f"{table.missing_column(*WHEN)} If {table.quoted([column])} is not that, `ignore` it.")
    return True


def _read_undated(sheet: Sheet, roster: Roster, settings: Settings) -> pd.DataFrame:
    table, covered = sheet.table, []
    if "days" in table.spelling.columns:
        days = sheet.numbers(column := table.require("days"))
        table.refuse((days < 1) | (days > 10_000) | (days % 1 > 0), column, ", which is no number of days.")
        covered = [pd.DataFrame({"person": roster.identify(sheet), "days": days})]
        table = table.without([column])
    # Each of a person's rows gets a day of its own, so that rows which disagree are still apart afterwards.
    people = sheet.texts(sheet.table.require("person")).str.casefold()
    stand_ins = np.datetime64("2000-01-01") + people.groupby(people).cumcount().to_numpy()
    sheet.table = table.with_column(None, pa.array(stand_ins).cast(pa.string()), "date")
    scores = read_assessments(sheet, roster, settings).drop(columns="date")
    sheet.note("noted", "assessment", "has no date, so it covers the person's recording", scores["person"].nunique())
    return pd.concat([scores, *(own[own["person"].isin(scores["person"])] for own in covered)])
