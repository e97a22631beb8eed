"""One of a study's own tables. A wrong cell stops the reading, with its row and the cure."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from diurna.core.arrays import Bools, Floats, Ints
from diurna.core.errors import DiurnaError
from diurna.core.local_time import wall_clock_ns
from diurna.core.quality import Action, Note
from diurna.readers.clock import YEAR_NS
from diurna.readers.limits import MAX_SPAN_YEARS
from diurna.readers.source import Source
from diurna.readers.table import Table
from diurna.readers.table_files import read_table
from diurna.readers.table_numbers import YES_NO, no_value_words, read_numbers
from diurna.readers.table_times import TimeKind, Times, read_times
from diurna.settings.study import StudySettings, TableName, TableSettings, check_timezone

SUFFIXES = (".csv", ".tsv", ".xlsx")
TABLE_ENDINGS = "csv|tsv|xlsx|xls|xlsm|ods|numbers|txt|parquet|sav|dta|gz|zip"
USUAL_CODES = (-9999, -999, -99, -98, -88, -77, -9, 99, 777, 888, 999, 9999)
SUMS = ("total", "totals", "grand total", "sum", "average", "mean")

# Columns that REDCap and Qualtrics add to an export, by their `name_key`.
REDCAP = r"redcap_.*|.*_complete|.*_timestamp|record_id|event_name|repeat_(instrument|instance)|complete(_[0-9]+)?|"
QUALTRICS = (
    r"(start|end|recorded)_?date|response_?(id|type|set)|ip_?address|duration_in_seconds|finished|recipient.*|"
    r"external_?(data_?)?reference|location_?(latitude|longitude|accuracy)|distribution_?channel|user_?language|"
    r".*_(first_click|last_click|page_submit|click_count)|"
)
BOOKKEEPING = re.compile(
    REDCAP + QUALTRICS + r"survey_identifier|data_access_group|unnamed_[0-9]+|index|id|comments?|notes"
)
# Qualtrics adds these too, but in a table of one's own `progress` or `q_mood` is a rating.
BESIDE_QUALTRICS = re.compile(r"status|progress|q_[a-z].*|.*_do(_.*)?|sc[0-9]+|.*_text|random_?id")


@dataclass
class Sheet:
    """`export_zones` holds, by column, the zone in which a survey service wrote its times."""

    table: Table
    notes: list[Note] = field(default_factory=list)
    export_zones: dict[int, str] = field(default_factory=dict)

    def note(self, action: Action, unit: str, reason: str, count: int = 1, person: str = "") -> None:
        if count:
            self.notes.append(Note(action, unit, reason, int(count), person=person, file=self.table.name))

    def keep(self, rows: Bools) -> None:
        self.table = self.table.take(rows)

    def texts(self, column: int) -> pd.Series:
        return pd.Series(self.table.text(column), dtype="str")

    def answered(self, column: int) -> Bools:
        return np.asarray(~self.texts(column).str.lower().isin(no_value_words(self.table)))

    def numbers(self, column: int, words: Mapping[str, float] = YES_NO) -> Floats:
        numbers = read_numbers(self.table, column, words)
        self.table.refuse(
            numbers.unreadable,
            column,
            ", which is not a number. Correct it, or list it in study.toml under `missing` (no answer) or `words`.",
        )
        return numbers.values

    def refuse_undeclared_codes(self, column: int, values: Floats, other_cure: str) -> None:
        """-99 among answers from 0 to 10 is no answer, and would spoil every mean."""
        coded = np.isin(values, USUAL_CODES)
        others = values[np.isfinite(values) & ~coded]
        if len(others):
            apart = ((values < 0) & (others.min() >= 0)) | (np.abs(values) / 9 > np.abs(others).max())
            problem = ", which looks like a code for no answer. List it under `missing` in study.toml, or "
            self.table.refuse(coded & apart, column, f"{problem}{other_cure}.")

    def numeric_columns(self, used: Iterable[int | None], known: Iterable[str] = ()) -> dict[str, int]:
        """The other columns that hold numbers. A survey's bookkeeping counts only if it is mapped to a name."""
        numeric, table = {}, self.table
        from_qualtrics = any(re.fullmatch(QUALTRICS, key) for key in table.keys if key)
        for name, column in table.other_columns(used, known).items():
            numbers, key = read_numbers(table, column), table.keys[column]
            is_bookkeeping = BOOKKEEPING.fullmatch(key) or (from_qualtrics and BESIDE_QUALTRICS.fullmatch(key))
            if name not in table.spelling.columns and is_bookkeeping:
                self.note("noted", "column", f"'{name}' is a survey's bookkeeping and is not used", numbers.is_numeric)
            elif numbers.is_numeric and not self._holds_comments(column, numbers.unreadable):
                numeric[name] = column
            elif numbers.unreadable.any():
                self.note("noted", "column", f"'{name}' holds text, not numbers, and is not used")
        return numeric

    def _holds_comments(self, column: int, unreadable: Bools) -> bool:
        """Asked for remarks, many people write "no". One slip among answers of yes and no is still an error."""
        texts = self.texts(column)
        return texts[unreadable].nunique() > 1 and not texts[~unreadable].str.contains("[0-9]").any()

    def times(self, column: int, date_column: int | None, zones: pd.Series) -> Times:
        """Dates and moments. `zones` gives each row's zone, or "" where none is known."""
        times = read_times(self.table, column, date_column)
        self.table.refuse(
            np.isin(times.kinds, (TimeKind.UNREADABLE, TimeKind.ELAPSED)),
            column,
            ", which is not a date. Write it as 2024-03-01 or 2024-03-01 14:30, or check `date_order` in study.toml.",
        )
        years = times.ns / YEAR_NS
        self.table.refuse(
            np.abs(years - np.sort(years)[len(years) // 2 :][:1]) > MAX_SPAN_YEARS,
            column,
            f", which lies over {MAX_SPAN_YEARS} years from the other dates. Correct it, or remove the row.",
        )
        if column in self.export_zones:
            moved = (times.kinds == TimeKind.LOCAL) & np.asarray(zones != "")
            moments = pd.DatetimeIndex(times.ns[moved].view("datetime64[ns]"))
            zone, summer = self.export_zones[column], np.ones(len(moments), bool)
            times.ns[moved] = moments.tz_localize(zone, ambiguous=summer, nonexistent="shift_forward").asi8
            times.kinds[moved] = TimeKind.UTC
        return times

    def wall_clock_ns(self, times: Times, column: int, zones: pd.Series) -> Ints:
        """What each person's own clock showed."""
        absolute = times.kinds == TimeKind.UTC
        self.table.refuse(
            absolute & np.asarray(zones == ""),
            column,
            ', and its local date depends on the time zone. Add a line such as timezone = "America/Chicago" '
            "to study.toml, or a timezone column to people.csv.",
        )
        wall_ns = times.ns.copy()
        for zone in zones[absolute].unique():
            rows = absolute & np.asarray(zones == zone)
            wall_ns[rows] = wall_clock_ns(times.ns[rows], zone)
        return wall_ns

    def stacked(self, columns: list[int]) -> "Sheet":
        """These columns as one, so that what any of them shows of its spelling holds for all."""
        table = self.table
        cells = pa.chunked_array([chunk for column in columns for chunk in table.columns[column].chunks], pa.string())
        heading = " or ".join(table.headings[column] for column in columns)
        return Sheet(replace(table, headings=[heading], columns=[cells], rows=np.tile(table.rows, len(columns))))


def open_sheet(folder: Path, name: TableName, columns: list[str], settings: StudySettings) -> Sheet | None:
    """The study's table of this name, if it has one. `columns` helps to find its header."""
    files = sorted(folder.iterdir())
    paths = [path for path in files if path.stem.lower() == name and path.suffix.lower() in SUFFIXES]
    if not paths:
        for path in files:
            if re.fullmatch(rf"{name}(\.({TABLE_ENDINGS}))+|{name}?\.(csv|xlsx)", path.name.lower()):
                raise DiurnaError(f"{path} would not be read. Save it as {name}.csv or {name}.xlsx, or move it away.")
        return None
    if len(paths) > 1:
        raise DiurnaError(f"{folder} holds both {paths[0].name} and {paths[1].name}. Keep only the current one.")
    try:
        table = read_table(Source(paths[0], paths[0].name), ["person", *columns], settings.spelling_of(name))
    except OSError as error:
        raise DiurnaError(f"{paths[0]} cannot be opened: {error.strerror}. Check that you may read it.") from None
    for column in settings.tables.get(name, TableSettings()).columns:
        table.require(column)
    sheet = Sheet(replace(table, is_dated=True))
    last = [str(cells[-1]).strip(" :").lower() for cells in table.columns if len(cells)]
    if "" in last and last[0] in SUMS:
        sheet.note("dropped", "row", "sums up the rows above it")
        sheet.keep(np.arange(len(table)) < len(table) - 1)
    _drop_qualtrics_rows(sheet)
    return sheet


def _drop_qualtrics_rows(sheet: Sheet) -> None:
    """Qualtrics puts the questions under the header and, in CSV, a row of import ids. Previews are no answers."""
    table = sheet.table
    extra = 0
    for index in range(min(len(table), 2)):
        cells = [str(column[index].as_py()) for column in table.columns]
        if any(cell.startswith('{"ImportId"') for cell in cells):
            extra = index + 1
            sheet.export_zones = {place: zone for place, cell in enumerate(cells) if (zone := _export_zone(cell))}
        elif {"Response ID", "Recorded Date", "Start Date"}.intersection(cells):
            extra = index + 1
    sheet.keep(np.arange(len(table)) >= extra)
    for key, marks in [("distributionchannel", ["preview", "test"]), ("status", ["survey preview", "survey test"])]:
        if key in table.keys:
            trial = np.asarray(sheet.texts(table.keys.index(key)).str.lower().isin(marks))
            sheet.note("dropped", "row", "a preview or test of the survey", trial.sum())
            sheet.keep(~trial)


def _export_zone(cell: str) -> str | None:
    try:
        zone = str(json.loads(cell)["timeZone"])
        return check_timezone("UTC" if zone == "Z" else zone)
    except (ValueError, KeyError, TypeError):
        return None
