"""reports.csv: from each answer to one row a person and day."""

import numpy as np
import pandas as pd

from diurna.core.arrays import Bools, Floats
from diurna.core.errors import DiurnaError
from diurna.core.recording import DAY_NS, HOUR_NS
from diurna.readers.clock import YEAR_NS
from diurna.readers.table_times import TimeKind, holds_times_of_day, read_times
from diurna.settings.study import RatingSettings, StudySettings
from diurna.study.people import Roster
from diurna.study.sheet import Sheet

WHEN = ("date", "time", "timestamp", "datetime")


def when_columns(sheet: Sheet) -> tuple[int, int | None]:
    """The column of dates (or of times, if there is none), and that of times."""
    return sheet.table.require(*WHEN), sheet.table.find(*WHEN[1:])


def drop_unfinished(sheet: Sheet) -> None:
    """REDCap gives a survey that was never sent no time, and these words in its place."""
    unfinished = np.asarray(sheet.texts(sheet.table.require(*WHEN)) == "[not completed]")
    sheet.note("dropped", "row", "a survey that was not completed", unfinished.sum())
    sheet.keep(~unfinished)


def read_answer_times(sheet: Sheet, roster: Roster, day_ends_hour: float) -> pd.DataFrame:
    """For each row: the person, the date that it counts for, and `wall_ns`, which orders a day's rows."""
    people = roster.identify(sheet)
    zones = roster.zones_of(people)
    date_column, time_column = when_columns(sheet)
    column = date_column
    # Beside a date, a full timestamp may only say when the form was sent, so the date decides by default.
    if time_column is not None and (day_ends_hour or holds_times_of_day(sheet.table, time_column)):
        column = time_column
    times = sheet.times(column, date_column, zones)
    wall_ns = sheet.wall_clock_ns(times, column, zones)
    # A spreadsheet shows a date as midnight. That is no answer given after midnight.
    timed = (times.kinds != TimeKind.DATE) & (wall_ns % DAY_NS).any()
    dates_ns = (wall_ns - timed * round(day_ends_hour * HOUR_NS)) // DAY_NS * DAY_NS
    sheet.note(
        "repaired", "report", "given after midnight: counted for the day before", (wall_ns - dates_ns >= DAY_NS).sum()
    )
    return pd.DataFrame({"person": people, "date": dates_ns.view("datetime64[ns]"), "wall_ns": wall_ns})


def read_reports(
    sheet: Sheet, roster: Roster, settings: StudySettings
) -> tuple[pd.DataFrame, dict[str, RatingSettings]]:
    """The daily ratings, and each one's settings with `yes_no` decided."""
    drop_unfinished(sheet)
    columns = _rating_columns(sheet, settings)
    values = {name: sheet.numbers(column) for name, column in columns.items()}
    ratings = {
        name: _check_rating(sheet, column, values[name], name, settings.ratings.get(name, RatingSettings()))
        for name, column in columns.items()
    }
    answers = pd.DataFrame(values, index=range(len(sheet.table)))
    answered = np.asarray(answers.notna().any(axis=1))
    sheet.note("dropped", "row", "holds no rating", (~answered).sum())
    sheet.keep(answered)
    dated = ~_from_unset_clock(sheet)
    sheet.note("dropped", "report", "is dated 1970: the clock was not set", (~dated).sum())
    sheet.keep(dated)
    when = read_answer_times(sheet, roster, settings.day_ends_hour)
    answers = answers[answered][dated].reset_index(drop=True)
    sent = [sheet.texts(column) for column in when_columns(sheet) if column is not None]
    repeated = np.asarray(pd.concat([when[["person"]], *sent, answers], axis=1, ignore_index=True).duplicated())
    sheet.note("dropped", "report", "sent twice: same person, time and answers", repeated.sum())
    when = when[~repeated].sort_values("wall_ns", kind="stable")
    answers = answers.loc[when.index]
    daily = answers.groupby([when["person"], when["date"]]).agg(settings.several_answers)
    sheet.note(
        "noted", "report", f"a further answer on one day ({settings.several_answers} taken)", len(answers) - len(daily)
    )
    for name, rating in ratings.items():
        if rating.yes_no:
            daily[name] = np.floor(daily[name] + 0.5)
    return daily.reset_index(), ratings


def _from_unset_clock(sheet: Sheet) -> Bools:
    """The stray rows of 1970. Where most rows are such, something else is wrong, and they are left to be judged."""
    times = read_times(sheet.table, sheet.table.require(*WHEN))
    unset = np.isin(times.kinds, (TimeKind.DATE, TimeKind.LOCAL, TimeKind.UTC)) & (np.abs(times.ns) < YEAR_NS)
    return np.asarray(unset & (2 * unset.sum() < len(unset)))


def _rating_columns(sheet: Sheet, settings: StudySettings) -> dict[str, int]:
    table = sheet.table
    used = [table.require("person"), *when_columns(sheet)]
    if reserved := {"person", "date"}.intersection(settings.ratings):
        raise DiurnaError(f"study.toml: a rating cannot be called {reserved.pop()!r}. Give it another name.")
    if settings.ratings:
        return {name: table.require(name) for name in settings.ratings}
    if {"redcap_repeat_instrument", "redcap_event_name", "repeat_instrument", "event_name"}.intersection(table.keys):
        # The rows of REDCap's other instruments have no date here, and their columns are no ratings.
        dated = sheet.answered(table.require(*WHEN))
        sheet.note("dropped", "row", "belongs to another instrument: it has no date", (~dated).sum())
        sheet.keep(dated)
    columns = {name: column for name, column in sheet.numeric_columns(used).items() if name not in ("person", *WHEN)}
    if not columns and len(sheet.table):
        raise DiurnaError(
            f"{table.name}, row {table.header_row}: no column holds ratings. Add a column of numbers or of yes and "
            "no, or give the numbers for your answers in study.toml, as in words = { never = 0, often = 3 }."
        )
    return columns


def _check_rating(sheet: Sheet, column: int, values: Floats, name: str, rating: RatingSettings) -> RatingSettings:
    cure = "If it means no answer, list it under `missing` in study.toml."
    if rating.range:
        low, high = rating.range
        problem = f", outside its range of {low:g} to {high:g}. Correct it, or ratings.{name}.range. {cure}"
        sheet.table.refuse((values < low) | (values > high), column, problem)
    else:
        sheet.refuse_undeclared_codes(column, values, f"give ratings.{name}.range")
    other = np.isfinite(values) & (values != 0) & (values != 1)
    if rating.yes_no:
        sheet.table.refuse(other, column, f", but this rating is yes (1) or no (0). Correct it. {cure}")
    yes_no = not other.any() and rating.range in (None, (0, 1)) if rating.yes_no is None else rating.yes_no
    return rating.model_copy(update={"yes_no": yes_no, "range": (0.0, 1.0) if yes_no else rating.range})
