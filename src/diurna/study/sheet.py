"""One of a study's own tables. A wrong cell stops the reading, with its row and the cure."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from diurna.core.arrays import Bools, Floats
from diurna.core.quality import Action, Note
from diurna.readers.clock import YEAR_NS
from diurna.readers.limits import MAX_SPAN_YEARS
from diurna.readers.tables.clocks import read_zoned_times
from diurna.readers.tables.numbers import YES_NO, no_value_words, read_numbers
from diurna.readers.tables.table import Table, name_key, shorten
from diurna.readers.tables.times import TimeKind, Times
from diurna.settings.study import RatingSettings

WHEN = ("date", "time", "timestamp", "datetime")
NOT_A_NUMBER = ", which is not a number. Correct it, or list it in study.toml under `missing` (no answer) or `words`."
ADD_A_ZONE = 'Add a line such as timezone = "America/Chicago" to study.toml, or a timezone column to people.csv.'
USUAL_CODES = (-9999, -999, -99, -98, -88, -77, -9, 99, 777, 888, 999, 9999)

# Columns that survey services add to an export, by their `name_key`.
REDCAP = r"redcap_.*|.*_complete|.*_timestamp|record_id|event_name|repeat_(instrument|instance)|complete(_[0-9]+)?|"
QUALTRICS = (
    r"(start|end|recorded)_?date|response_?(id|type|set)|ip_?address|duration_in_seconds|finished|recipient.*|"
    r"external_?(data_?)?reference|location_?(latitude|longitude|accuracy)|distribution_?channel|user_?language|"
    r".*_(first_click|last_click|page_submit|click_count)|"
)
OTHERS = (
    r"(respondent|collector)_id|submitdate|datestamp|lastpage|startlanguage|ipaddr|refurl|interviewtime|grouptime[0-9]+|"
    r"connectionid|(scheduled|sent)beepid|(original)?timestamp(scheduled|sent|start|stop)|deltautc|legacycode|"
    r"accountcode|reminderfororiginalsentbeepid|questionlist(name|label)|fromprotocolname|"
)
BOOKKEEPING = re.compile(
    REDCAP + QUALTRICS + OTHERS + r"survey_identifier|data_access_group|unnamed_[0-9]+|index|id|comments?|notes"
)
# Qualtrics and LimeSurvey add these too, but in a table of one's own `progress` or `q_mood` is a rating.
BESIDE_AN_EXPORT = re.compile(r"status|progress|q_[a-z].*|.*_do(_.*)?|sc[0-9]+|.*_text|random_?id|seed|token|last_page")
# Columns that count a person's prompts or visits.
OCCASION = re.compile(
    r"(beep|prompt|ping|signal|notification|occasion|session|wave|visit|trial|obs|observation|day|week|study_day)"
    r"_?(no|nr|num|number|id|index)?"
)


def decades_apart(times: Times) -> Bools:
    """The dates that lie too far from the middle one to be of the same study."""
    is_dated = np.isin(times.kinds, (TimeKind.DATE, TimeKind.LOCAL, TimeKind.UTC))
    years = times.ns / YEAR_NS
    middle = np.quantile(years[is_dated], 0.5, method="higher") if is_dated.any() else 0
    return np.asarray(is_dated & (np.abs(years - middle) > MAX_SPAN_YEARS))


@dataclass
class Sheet:
    """By column, `export_zones` has the zone of a survey service's times, and `questions` the wording of questions.

    In a table that had a row a question, the columns `aside` are those that hold no answers.
    One that `lists_people` is believed about who is in the study. Its `ratings` hold where study.toml has none.
    """

    table: Table
    notes: list[Note] = field(default_factory=list)
    export_zones: dict[int, str] = field(default_factory=dict)
    questions: dict[int, str] = field(default_factory=dict)
    aside: set[int] = field(default_factory=set)
    lists_people: bool = False
    ratings: dict[str, RatingSettings] = field(default_factory=dict)

    def note(self, action: Action, unit: str, reason: str, count: int = 1) -> None:
        if count:
            self.notes.append(Note(action, unit, reason, int(count), file=self.table.name))

    def drop(self, rows: Bools | pd.Series, unit: str, reason: str) -> None:
        self.note("dropped", unit, reason, rows.sum())
        self.table = self.table.take(~np.asarray(rows))

    def texts(self, column: int) -> pd.Series:
        return pd.Series(self.table.text(column), dtype="str")

    def wording(self, column: int) -> str:
        """The column's heading and any text of its question, as a `name_key`."""
        return name_key(f"{self.table.keys[column]} {self.questions.get(column, '')}")

    def answered(self, column: int) -> Bools:
        return np.asarray(~self.texts(column).str.lower().isin(no_value_words(self.table)))

    def numbers(self, column: int, words: Mapping[str, float] = YES_NO) -> Floats:
        numbers = read_numbers(self.table, column, words)
        self.table.refuse(numbers.unreadable, column, NOT_A_NUMBER)
        return numbers.values

    def refuse_undeclared_codes(self, column: int, values: Floats, other_cure: str) -> None:
        """-99 among answers from 0 to 10 is no answer, and would spoil every mean."""
        coded = np.isin(values, USUAL_CODES)
        others = values[np.isfinite(values) & ~coded]
        if len(others):
            apart = ((values < 0) & (others.min() >= 0)) | (np.abs(values) / 9 > np.abs(others).max())
            problem = ", which looks like a code for no answer. List it under `missing` in study.toml, or "
            self.table.refuse(coded & apart, column, f"{problem}{other_cure}.")

    def is_bookkeeping(self, column: int) -> bool:
        keys, key = self.table.keys, self.table.keys[column]
        is_added = BESIDE_AN_EXPORT.fullmatch(key) and any(re.fullmatch(QUALTRICS, own) for own in keys if own)
        return bool(is_added or BOOKKEEPING.fullmatch(key))

    def numeric_columns(self, used: Iterable[int | None], known: Iterable[str] = ()) -> dict[str, int]:
        """The other columns that hold numbers. A survey's bookkeeping counts only if it is mapped to a name."""
        numeric, table = {}, self.table
        for name, column in table.other_columns(used, known).items():
            if name in table.spelling.columns or not (self.is_bookkeeping(column) or column in self.aside):
                numbers = read_numbers(table, column)
                if numbers.is_numeric and not self._holds_comments(column, numbers.unreadable):
                    numeric[name] = column
        return numeric

    def note_unused(self, used: Iterable[int | None]) -> None:
        table, bookkeeping = self.table, []
        for column in sorted(set(range(len(table.columns))) - {*used, *table.ignored}):
            name = shorten(table.headings[column]) if table.headings[column] else f"column {column + 1}"
            if not self.answered(column).any():
                self.note("noted", "column", f"{name} holds no values", bool(table.keys[column] and len(table)))
            elif table.keys[column] and self.is_bookkeeping(column):
                bookkeeping.append(column)
            else:
                is_text = self.texts(column)[self.answered(column)].str.contains(r"[^\W\d]").all()
                why = " holds text, not numbers, and" if is_text else ""
                self.note("noted", "column", f"{name}{why} is not used")
        self.note("noted", "column", f"a survey's bookkeeping, not used: {table.quoted(bookkeeping)}", len(bookkeeping))

    def _holds_comments(self, column: int, unreadable: Bools) -> bool:
        """Asked for remarks, many people write "no". One slip among answers of yes and no is still an error."""
        texts = self.texts(column)
        return texts[unreadable].nunique() > 1 and not texts[~unreadable].str.contains("[0-9]").any()

    def times(
        self, column: int, date: int | None, zone: int | None, zones: pd.Series, required: bool = True
    ) -> tuple[Times, Floats]:
        """A column's moments, and the offsets that its rows state.

        `date` and `zone` are the columns that go with it. `zones` gives each person's zone, or "" for none.
        A cell that is no date is an error if the column is `required`.
        """
        times, offsets_s = read_zoned_times(self.table, column, date, zone, set(zones.unique()) - {""})
        self.table.refuse(
            np.isin(times.kinds, (TimeKind.UNREADABLE, TimeKind.ELAPSED)) & required,
            column,
            ", which is not a date. Write it as 2024-03-01 or 2024-03-01 14:30, with any zone as an offset such as "
            "+01:00, or check `date_order` in study.toml.",
        )
        problem = f", which lies over {MAX_SPAN_YEARS} years from the other dates. Correct it, or remove the row."
        self.table.refuse(decades_apart(times) & required, column, problem)
        if column in self.export_zones:
            moved = (times.kinds == TimeKind.LOCAL) & np.asarray(zones != "")
            moments = pd.DatetimeIndex(times.ns[moved].view("datetime64[ns]"))
            placed = moments.tz_localize(self.export_zones[column], ambiguous=True, nonexistent="shift_forward")
            times.ns[moved], times.kinds[moved] = placed.asi8, TimeKind.UTC
        return times, offsets_s
