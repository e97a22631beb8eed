"""reports.csv: from each answer to one row a person and day."""

import re
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from diurna.core.arrays import Bools, Floats
from diurna.core.errors import DiurnaError
from diurna.core.local_time import DAY
from diurna.core.recording import DAY_NS
from diurna.core.wording import toml_key
from diurna.settings.study import RatingSettings, StudySettings
from diurna.study.answer_days import is_for_the_day_before, is_morning, one_row_a_day
from diurna.study.answer_times import drop_undated, read_answer_times, when_columns, with_hours_of_timestamps
from diurna.study.long_format import columns_that_name_questions
from diurna.study.people import Roster
from diurna.study.sheet import OCCASION, WHEN, Sheet

# What a service makes anew each time that it receives a response.
RECEIPT = re.compile(
    r"(row|entry|submission|upload|response|record)?_?id|index|unnamed_\d+|(received|uploaded|synced).*|"
)
FEWEST_ROWS_OF_A_TRAIT = 10
CALENDAR = re.compile(r"year|month|weekday|day_of_(the_)?week|(is_)?weekend")
# R gives its row numbers the heading "X" or "...1" when it reads its own file again.
ROW_NUMBER = re.compile(r"x|1|row(_?(no|number))?")


class Reports(NamedTuple):
    """The `daily` ratings, each one's settings with `yes_no` decided, the days with only answers in the `mornings`,
    and the `hours` of the answers that count. A table is None where there are none."""

    daily: pd.DataFrame | None
    ratings: dict[str, RatingSettings]
    mornings: pd.DataFrame | None
    hours: pd.DataFrame | None


def read_reports(sheet: Sheet, roster: Roster, settings: StudySettings) -> Reports:
    drop_undated(sheet)
    columns = _rating_columns(sheet, settings)
    sheet.note_unused([sheet.table.find("person"), *when_columns(sheet), *columns.values()])
    values = {name: sheet.numbers(column) for name, column in columns.items()}
    ratings = {
        name: _check_rating(sheet, column, values[name], name, settings.ratings.get(name, RatingSettings()))
        for name, column in columns.items()
    }
    answers = pd.DataFrame(values, index=range(len(sheet.table)))
    sheet.drop(answers.isna().all(axis=1), "row", "holds no rating")
    answers = answers.dropna(how="all", ignore_index=True)
    when = read_answer_times(sheet, roster.identify(sheet), roster, settings, bool(settings.day_ends_hour))
    if settings.day_ends_hour is None:
        when = with_hours_of_timestamps(sheet, when, roster, settings)
    repeated = _resent(sheet, when, answers, columns.values())
    sheet.note("dropped", "report", "sent twice: same person, time and answers", repeated.sum())
    when = when[~repeated].sort_values(["wall_ns", "hour"], kind="stable")
    moved = is_for_the_day_before(when, settings.day_ends_hour)
    sheet.note("repaired", "report", "given after midnight: counted for the day before", moved.sum())
    keys = when[["person"]].assign(date=when["date"].mask(moved, when["date"] - DAY))
    answers = keys.join(answers)
    further = int((answers.groupby(["person", "date"]).count().max(axis=1) - 1).sum())
    sheet.note("noted", "report", f"a further answer on one day ({settings.several_answers} taken)", further)
    is_open = is_morning(when["hour"]) & ~moved & (settings.day_ends_hour is None)
    mornings = keys[is_open.groupby([keys["person"], keys["date"]]).transform("all")].drop_duplicates()
    hours = keys.assign(hour=(when["given"] - keys["date"]) / pd.Timedelta(hours=1))
    if settings.several_answers == "last":
        lasts = [answers.dropna(subset=name).drop_duplicates(["person", "date"], keep="last").index for name in ratings]
        hours = hours[hours.index.isin(np.concatenate(lasts))] if lasts else hours
    daily = one_row_a_day(answers, ratings, settings.several_answers)
    return Reports(daily, ratings, mornings if len(mornings) else None, hours.reset_index(drop=True))


def _resent(sheet: Sheet, when: pd.DataFrame, answers: pd.DataFrame, rating_columns: Iterable[int]) -> Bools:
    """The rows that agree with an earlier one in all that could tell two responses apart."""
    table = sheet.table
    timed = (when["wall_ns"] % DAY_NS).any()
    others = set(range(len(table.columns))) - {table.find("person"), *rating_columns}
    others = {column for column in others if not (timed and RECEIPT.fullmatch(table.keys[column]))}
    cells = pd.concat([when[["person"]], *map(sheet.texts, others), answers], axis=1, ignore_index=True)
    repeated = np.asarray(cells.duplicated())
    if not timed and not any(map(OCCASION.fullmatch, table.keys)):
        # Where people mostly answer several times a day and rows bear only a date, a like answer is no copy.
        several = when[~repeated].groupby(["person", "date"]).size() > 1
        return np.asarray(repeated & (several.mean() <= 0.5))
    return repeated


def _rating_columns(sheet: Sheet, settings: StudySettings) -> dict[str, int]:
    table = sheet.table
    used = [table.require("person"), *when_columns(sheet)]
    if reserved := {"person", "date"}.intersection(settings.ratings):
        raise DiurnaError(f"study.toml: a rating cannot be called {reserved.pop()!r}. Give it another name.")
    if settings.ratings:
        return {name: table.require(name) for name in settings.ratings}
    if {"redcap_repeat_instrument", "redcap_event_name", "repeat_instrument", "event_name"}.intersection(table.keys):
        # The rows of REDCap's other instruments have no date here, and their columns are no ratings.
        sheet.drop(~sheet.answered(table.require(*WHEN)), "row", "belongs to another instrument: it has no date")
    used += [column for column, key in enumerate(table.keys) if OCCASION.fullmatch(key) and column not in table.mapped]
    columns = {name: column for name, column in sheet.numeric_columns(used).items() if name not in ("person", *WHEN)}
    columns = {
        name: column
        for name, column in columns.items()
        if column in table.mapped or not (_is_a_trait(sheet, column) or _places_the_row(sheet, column))
    } or columns
    if len(columns) == 1 and (questions := columns_that_name_questions(sheet, answer := min(columns.values()))):
        table.ask(
            f"each row may answer the question named in {table.quoted(questions[:1])}.",
            f'question = "{table.headings[questions[0]]}" and answer = "{table.headings[answer]}"',
        )
    if not columns and len(sheet.table):
        raise DiurnaError(
            f"{table.name}, row {table.header_row}: no column holds ratings. Add a column of numbers or of yes and "
            "no, or give the numbers for your answers in study.toml, as in words = { never = 0, often = 3 }."
        )
    return columns


def _is_a_trait(sheet: Sheet, column: int) -> bool:
    """Such as age or group, repeated on each of a person's rows: it differs between people, and never within one."""
    people = sheet.texts(sheet.table.require("person"))
    cells = sheet.texts(column)[sheet.answered(column)]
    own = cells.groupby(people).agg(["size", "nunique"])
    is_constant = own["nunique"].max() == 1 and own["size"].median() >= FEWEST_ROWS_OF_A_TRAIT
    return bool(is_constant and cells.nunique() > 1)


def _places_the_row(sheet: Sheet, column: int) -> bool:
    """Whether it is a part of the date, or the row's number."""
    key = sheet.table.keys[column]
    if ROW_NUMBER.fullmatch(key) and len(sheet.table) >= FEWEST_ROWS_OF_A_TRAIT:
        cells = sheet.texts(column)
        return bool(cells.is_unique and cells.str.isdigit().all())
    return bool(CALENDAR.fullmatch(key))


def _check_rating(sheet: Sheet, column: int, values: Floats, name: str, rating: RatingSettings) -> RatingSettings:
    cure = "If it means no answer, list it under `missing` in study.toml."
    setting = f"ratings.{toml_key(name)}.range"
    if rating.range:
        low, high = rating.range
        problem = f", outside its range of {low:g} to {high:g}. Correct it, or {setting}. {cure}"
        sheet.table.refuse((values < low) | (values > high), column, problem)
    else:
        sheet.refuse_undeclared_codes(column, values, f"give {setting}")
    other = np.isfinite(values) & (values != 0) & (values != 1)
    if rating.yes_no:
        sheet.table.refuse(other, column, f", but this rating is yes (1) or no (0). Correct it. {cure}")
    yes_no = not other.any() and rating.range in (None, (0, 1)) if rating.yes_no is None else rating.yes_no
    return rating.model_copy(update={"yes_no": yes_no, "range": (0.0, 1.0) if yes_no else rating.range})
