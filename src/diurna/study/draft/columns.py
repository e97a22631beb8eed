"""What a table's columns seem to be, by their headings and their cells."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from diurna.core.arrays import Floats
from diurna.core.channels import channel_named
from diurna.core.errors import DiurnaError
from diurna.core.recording import DAY_NS
from diurna.readers.tables.dates import AmbiguousDateError
from diurna.readers.tables.numbers import NO_VALUE, read_numbers
from diurna.readers.tables.table import Table, name_key
from diurna.readers.tables.times import TIME_NAMES, TimeKind, Times, holds_times_of_day, read_times
from diurna.study.draft.samples import ID_HEADING
from diurna.study.people import fold
from diurna.study.phq_columns import WORDING

ABOUT_TIME = r"time|date|stamp|start|end|day|hour|epoch|ts|utc|unix"
START, END = r"start|begin|onset|from", r"end|stop|finish|offset|until|to|wake"
BAD_FEELINGS = (
    r"stress(ed)?|anxiety|anxious|worry|worried|sad|sadness|tired|fatigue|tense|depressed|lonely|loneliness|"
    r"irritable|angry|nervous|pain|soreness|down|upset|rumination"
)
GOOD_FEELINGS = r"happy|happiness|calm|relaxed|energy|cheerful|readiness|wellbeing|alert|rested|content|motivation"
FEELINGS = rf"{BAD_FEELINGS}|{GOOD_FEELINGS}|mood|valence|arousal|affect"
AROUND_A_FEELING = r"level|rating|feel|feeling|ema|daily|today|now|positive|negative|vas|self|how|am|pm|morning|evening"
NIGHT = r"sleep|asleep|tst|tib|waso|se|sol|rem|nrem|deep|light|bed|night|nightly|nremhr|awake|efficiency"
SENSED = (
    rf"{NIGHT}|steps?|hr|heart|bpm|hrv|rmssd|sdnn|calories|distance|active|sedentary|spo2|temperature|breathing|eda"
)
# What a study's authors worked out from the measurements.
DERIVED = r"ssd|sd|mean|cm|mc|ve|z|p|num|lag|next|previous|norm|goal|ratio|percentage|\d{3,}"
LABELS = r"label|condition|class|phase|block|task|activity|state|stimulus|emotion"
TRAITS = r"age|gender|sex|bmi|site|device|arm|time_?zone"
QUESTIONNAIRES = (
    rf"(.*_)?(phq_?[89]|gad_?7|bdi_?(2|ii)|ces_?d)(_.*|[a-z]?\d*)|madrs|phq_?1|.*({WORDING[0]}|{WORDING[-1]}).*"
)
VISIT = r"baseline|bl|pre|post|follow_?up\d*|fu\d*|(t|v|w|m|wk|week|month|wave|visit)\d+"
CASE = r"case|dep|depressed|depression|diagnosis|diagnosed|mdd|patient"
DAYS_FROM_1970 = (10_000, 32_000)


def words_of(heading: str) -> str:
    """A `name_key` that also parts TotalSteps1000."""
    return name_key(re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[a-z])(?=\d{3})", " ", heading))


@dataclass
class Columns:
    """`person` is None where the path says who it is. `doubts` are the reader's own questions about the table."""

    table: Table
    person: int | None = None
    doubts: list[str] = field(default_factory=list)

    @cached_property
    def words(self) -> list[str]:
        return [words_of(heading) for heading in self.table.headings]

    def with_word(self, pattern: str, among: Collection[int]) -> list[int]:
        return [column for column in among if re.search(rf"(^|_)({pattern})($|_)", self.words[column])]

    def called(self, pattern: str, among: Collection[int] | None = None) -> list[int]:
        among = range(len(self.words)) if among is None else among
        return [
            at for at in among if re.fullmatch(pattern, self.words[at]) or re.fullmatch(pattern, self.table.keys[at])
        ]

    def headings(self, columns: Collection[int]) -> list[str]:
        return [self.table.headings[column] for column in columns]

    def texts(self, column: int) -> pd.Series:
        """The cells that hold a value."""
        texts = pd.Series(self.table.text(column), dtype="str")
        return texts[~texts.str.lower().isin(NO_VALUE)]

    @cached_property
    def people(self) -> pd.Series:
        return pd.Series("" if self.person is None else self.table.text(self.person), range(len(self.table)), "str")

    def find_person(self, known: set[str]) -> None:
        """The column that holds the ids of the recordings, or else one that is named like ids."""
        named = self.called(ID_HEADING.pattern)
        named.sort(key=lambda column: self.table.keys[column] in ("id", "number"))
        known = set(map(fold, known))
        for column in [*named, *range(min(len(self.words), 10))]:
            ids = set(map(fold, self.texts(column).unique()))
            is_telling = column in named or not all(map(str.isdigit, ids))
            if is_telling and ids and 2 * len(ids & known) >= min(len(ids), len(known)) > 0:
                self.person = column
                return
        self.person = named[0] if named else None

    @cached_property
    def numbers(self) -> dict[int, Floats]:
        found = {}
        for column in range(len(self.words)):
            try:
                numbers = read_numbers(self.table, column)
            except DiurnaError as error:
                self.doubts.append(str(error))
                continue
            if numbers.is_numeric and self.words[column] and column != self.person:
                found[column] = numbers.values
        return found

    @cached_property
    def moments(self) -> dict[int, Times]:
        """The columns of dates and of full times. Numbers count only under a heading that speaks of time."""
        found = {}
        for column in self._maybe_times:
            try:
                times = read_times(self.table, column)
            except DiurnaError as error:
                if not isinstance(error.__cause__, AmbiguousDateError):
                    continue
                self.doubts.append(str(error))
                times = read_times(self.table.respelt(date_order="dmy"), column)
            is_moment = times.usual_kind in (TimeKind.DATE, TimeKind.LOCAL, TimeKind.UTC)
            if is_moment and 2 * np.count_nonzero(times.kinds) > len(self.texts(column)):
                found[column] = times
        # The likeliest to say when a row was measured come first.
        ranks = {at: (self.table.keys[at] not in TIME_NAMES, not self.with_word(f"{START}|date", [at])) for at in found}
        return {column: found[column] for column in sorted(found, key=ranks.__getitem__)}

    @cached_property
    def times_of_day(self) -> list[int]:
        found = [column for column in self._maybe_times if holds_times_of_day(self.table, column)]
        return [column for column in found if not self.with_word("duration|length", [column])]

    @cached_property
    def _maybe_times(self) -> list[int]:
        found = []
        for column, words in enumerate(self.words):
            texts = self.texts(column)[:20]
            is_written = len(texts) and texts.str.contains(r"\d[-/.:]\d+[-/.:]\d|\d:\d\d|\d{4}$").all()
            is_named = column in self.numbers and re.search(ABOUT_TIME, words) and "offset" not in words
            if (is_named or (is_written and column not in self.numbers)) and not re.search("birth|dob", words):
                found += [column] * (column != self.person)
        return found

    def is_daily(self, column: int) -> bool:
        return not (self.moments[column].ns % DAY_NS).any()

    @cached_property
    def days_from_1970(self) -> int | None:
        dated = self.with_word("date", self.numbers)
        low, high = DAYS_FROM_1970
        return next(
            (at for at in dated if low < np.nanmin(self.numbers[at]) <= np.nanmax(self.numbers[at]) < high), None
        )

    @cached_property
    def measures(self) -> list[int]:
        """The numbers that are neither times nor labels of rows, and that vary within a person."""
        labels = self.called(r"(.*_)?(id|index|offset|nr|no)|day|hour|unnamed.*")
        clock = {*self.moments, *self.times_of_day, self.days_from_1970, *labels}
        return [column for column in self.numbers if column not in clock and column not in self.traits]

    @cached_property
    def traits(self) -> list[int]:
        """The columns that are the same on all of each person's rows, and differ between people or name a trait.

        The first rows may be of few people, or of a night with no steps.
        """
        found, is_named = [], self.called(TRAITS)
        for column in set(range(len(self.words))) - {self.person} if self.person is not None else ():
            texts = self.texts(column)
            may_be = column in is_named or (texts.nunique() > 1 and not channel_named(self.words[column]))
            if may_be and texts.groupby(self.people).nunique().max() == 1:
                found.append(column)
        return sorted(found)

    def feelings(self) -> tuple[list[int], list[int]]:
        """The columns that are named for a feeling and nothing else, and those that only mention one."""
        mentions = self.with_word(FEELINGS, self.measures)
        plain = self.called(rf"(({FEELINGS}|{AROUND_A_FEELING})(_|$))+", mentions)
        return plain, [column for column in mentions if column not in plain]

    def step_s(self, column: int) -> float:
        """The usual time between a person's rows."""
        steps_ns = pd.Series(self.moments[column].ns).sort_values().groupby(self.people).diff()
        return float(steps_ns[steps_ns > 0].median() / 1e9) if (steps_ns > 0).any() else np.inf

    def numbered_run(self) -> tuple[str, list[int]] | None:
        """A pattern for `wide` and its columns, where there is one for each minute or hour."""
        families: dict[str, list[int]] = {}
        for column, heading in enumerate(self.table.headings):
            if re.fullmatch(r"\d\d?:\d\d(:\d\d)?", heading):
                families.setdefault("{time=*:*}", []).append(column)
            elif found := re.fullmatch(r"([^\d{}*]*)\d+", heading):
                families.setdefault(found[1], []).append(column)
        for stem, own in families.items():
            count = "time" if "{" in stem else {24: "hour", 60: "minute", 1440: "minute"}.get(len(own))
            if count and len(own) >= 24:
                return stem if count == "time" else f"{stem}{{{count}}}", own
        return None
