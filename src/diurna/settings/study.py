"""Settings that say how to read a study's own tables and recordings."""

import re
from datetime import date, datetime, time
from difflib import get_close_matches
from typing import Annotated, Literal, Self
from zoneinfo import ZoneInfo, available_timezones

from pydantic import AfterValidator, BeforeValidator, Field, FiniteFloat, field_validator, model_validator

from diurna.core.channels import Kind, describe_channel
from diurna.core.patterns import FIELD, field_names
from diurna.settings.channels import UNITS, ChannelSettings
from diurna.settings.questionnaires import QuestionnaireName, QuestionnaireSettings, all_questionnaires
from diurna.settings.section import OneOrMore, Section

TableName = Literal["people", "reports", "segments", "assessments", "recordings"]


def check_timezone(name: str) -> str:
    """The name, if it is an IANA zone. Otherwise a ValueError that gives the cure."""
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        cities = {zone.rpartition("/")[2].lower(): zone for zone in sorted(available_timezones())}
        close = get_close_matches(name.rpartition("/")[2].lower(), cities, n=1, cutoff=0.75)
        example = cities[close[0]] if close else "America/Chicago"
        raise ValueError(f'That is not a known time zone. Use an IANA name, such as "{example}"') from None
    return name


def _check_encoding(name: str) -> str:
    try:
        b"a".decode(name, errors="replace")
    except (LookupError, ValueError):
        raise ValueError('That is not a known text encoding. Use a name such as "utf-8" or "cp1250"') from None
    return name


def _check_pattern(pattern: str) -> str:
    if re.search("[{}]", FIELD.sub("", pattern)):
        raise ValueError("Put one name between each pair of braces, as in {person}")
    return pattern


def _check_file_pattern(pattern: str) -> str:
    pattern = pattern.replace("\\", "/").removeprefix("./")
    if pattern.startswith("/") or ".." in pattern.split("/") or not pattern:
        raise ValueError("Give a pattern within the data's folder, and name that under `folder`")
    return _check_pattern(f"{pattern}**" if pattern.endswith("/") else pattern)


# A cell's number may be written without quotation marks.
Cell = Annotated[str, BeforeValidator(lambda given: str(given) if isinstance(given, int | float) else given)]
FilePatterns = Annotated[list[Annotated[str, AfterValidator(_check_file_pattern)]], OneOrMore]


class RatingSettings(Section):
    """A `[ratings.<name>]` table."""

    range: tuple[FiniteFloat, FiniteFloat] | None = None
    """The lowest and highest possible answer."""
    bad: Literal["high", "low"] | None = None
    """The direction in which the rating gets worse."""
    yes_no: bool | None = None
    """Whether the answer is yes (1) or no (0). Unset, it is so where every answer is 0 or 1."""

    @field_validator("range")
    @classmethod
    def _lowest_first(cls, ends: tuple[float, float] | None) -> tuple[float, float] | None:
        if ends and ends[0] >= ends[1]:
            raise ValueError("Give the lowest answer, then the highest")
        return ends


class TripSettings(Section):
    """A `[[people.<person>.trips]]` table."""

    timezone: Annotated[str, AfterValidator(check_timezone)]
    """The IANA zone that the person travelled to."""
    start: datetime
    """When they left, on the clock at home. A date alone stands for its noon."""
    end: datetime
    """When they left again, on the clock of that zone. A date alone stands for its noon."""

    @field_validator("start", "end", mode="before")
    @classmethod
    def _noon_of_a_date(cls, moment: object) -> object:
        if isinstance(moment, str):
            moment = date.fromisoformat(moment) if len(moment) == len("2024-03-01") else datetime.fromisoformat(moment)
        return datetime.combine(moment, time(12)) if type(moment) is date else moment

    @model_validator(mode="after")
    def _starts_first(self) -> Self:
        if self.start.date() >= self.end.date():
            raise ValueError("A trip must end on a later date than it starts")
        return self


class PersonSettings(Section):
    """A `[people.<person>]` table."""

    clock_shift_minutes: float = Field(0, ge=-60_000_000, le=60_000_000)
    """Added to every time in this person's recordings: -60 corrects a device that ran an hour ahead.
    Daily values keep their dates."""
    trips: list[TripSettings] = Field(default=[])
    """Stays in other time zones, each a table with `timezone`, `start` and `end`. Days follow the clock there."""


class TableSettings(Section):
    """How tables are spelt: at the top level for all, or in `[tables.<name>]` for one, or for `recordings`."""

    columns: dict[str, str | list[str]] = Field(default={})
    """Diurna's name for a column = your name for it, or a list of your names."""
    ignore: list[str] = Field(default=[])
    """Your names for columns to leave out, with no note and no question. "gad*" stands for all that start so."""
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    """The order of day, month and year in a date such as 03/04/2024. Unset, the dates must show it."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark in a number such as 1.234. Unset, the table must show it."""
    encoding: Annotated[str, AfterValidator(_check_encoding)] | None = None
    """Needed only for text that is not in UTF-8, UTF-16 or Windows-1252, such as "cp1250"."""
    time_unit: Literal["s", "ms", "us", "ns", "excel"] | None = None
    """The unit of times given as numbers. Unset, Unix times are told by size and elapsed times are seconds."""
    missing: list[FiniteFloat | str] = Field(default=[])
    """Codes that stand for no answer, such as -99. Those at the top level do not apply to recordings."""
    words: dict[str, FiniteFloat] = Field(default={})
    """The numbers that answers in words stand for, such as `{ never = 0, often = 3 }`."""


class SourceSettings(TableSettings):
    """A `[[sources]]` table: some files, what they feed, and how they are laid out."""

    files: FilePatterns = Field(default=[])
    """One pattern or several, such as "{person}/steps*.csv". Without `{person}`, the files need a `person` column."""
    table: TableName = "recordings"
    """What the files feed: "recordings", "people", "reports", "segments" or "assessments"."""
    keep: Annotated[list[str], OneOrMore] | None = None
    """The only columns to read, beside the person, the time and those under `columns`."""
    headings: list[str] = Field(default=[])
    """Names for the columns of files that have no row of headings."""
    where: dict[str, Annotated[list[Cell], OneOrMore]] = Field(default={})
    """Only the rows that have one of these values in each of these columns, as in `{ visit = "post" }`."""
    recode: dict[str, dict[str, Cell]] = Field(default={})
    """By column, what its cells stand for, as in `{ gender = { 1 = "female", 2 = "male" } }`. "" is no value."""
    id_like: Annotated[str, Field(pattern=r"^\D*\d+\D*$")] | None = None
    """An id as the other sources spell it, where only its number is the same here. With "S01", 2 is S02."""
    wide: Annotated[list[Annotated[str, AfterValidator(_check_pattern)]], OneOrMore] = Field(default=[])
    """Headings that repeat for each visit or minute, such as "phq9_{visit}" or "Steps{minute}"."""
    every_s: FiniteFloat | None = Field(None, gt=0, le=86_400)
    """The seconds between the values of a list in a cell, or between rows that have no time."""
    counts_from: date | None = None
    """Day 0, for a table that counts its days. A recording with no clock time starts then too."""
    next_day: Annotated[list[str], OneOrMore] = Field(default=[])
    """Columns that belong to the day after their row's, as the night after an evening's rating does."""
    one_a_day: str | None = None
    """Makes the rows daily values, dated as written. Of several on a date, that with the most in this column stands."""
    blocks: list[str] = Field(default=[])
    """For segments from event tags: the label between each tag and the next, or "" for none."""

    @model_validator(mode="after")
    def _is_sound(self) -> Self:
        if any(len(field_names(pattern)) != 1 for pattern in self.wide):
            raise ValueError('Give each pattern under `wide` one name in braces, as in "Steps{minute}"')
        if self.blocks and self.table != "segments":
            raise ValueError('`blocks` makes segments, so write table = "segments"')
        return self


_UNDECLARED = ChannelSettings()


class StudySettings(TableSettings):
    """The top level of `study.toml`."""

    title: str | None = None
    """The heading of the report. Unset, it is the name of the settings file or of the study's folder."""
    folder: str | None = None
    """The data's folder, if study.toml lies elsewhere. A relative path starts from study.toml."""
    sources: list[SourceSettings] = Field(default=[])
    """Which files feed which table or the recordings, beside those of a plain study folder."""
    ignore_files: FilePatterns = Field(default=[])
    """Patterns for files and folders to leave out, with no note. One with no "/" holds in every folder."""
    timezone: Annotated[str, AfterValidator(check_timezone)] | None = None
    """An IANA zone such as "America/Chicago". A `timezone` column in people.csv overrides it."""
    simulated: bool = False
    """The data are made up, and the report says so."""
    several_answers: Literal["mean", "median", "first", "last", "min", "max"] = "mean"
    """How several answers on one day become that day's rating."""
    day_ends_hour: float | None = Field(None, ge=0, le=12)
    """An answer given after midnight and before this hour counts for the day before. Unset, that is 4, and each
    person's habits and night shifts are allowed for."""
    valid_day_hours: float = Field(10, gt=0, le=24)
    """The hours of wear that a day needs to count in `people.parquet`."""
    true_dates: list[tuple[date, date]] = Field(default=[])
    """Periods in which no date is taken for a stray, such as `[[2025-03-01, 2025-03-31]]`."""
    stated_offsets: Literal["person", "service"] | None = None
    """Whose clock an answer's offset or zone shows: the person's own, or the survey service's. Unset, it is the
    person's, unless people in different zones all bear the same one."""
    phq_first_code: Literal[0, 1] | None = None
    """The number that stands for "Not at all" in PHQ-9 items. Unset, the answers must show it."""
    questionnaires: dict[QuestionnaireName, QuestionnaireSettings] = Field(default={})
    """Questionnaires in assessments.csv other than those that Diurna knows, and changes to those."""
    ratings: dict[str, RatingSettings] = Field(default={})
    """The ratings in reports.csv. With none declared, every numeric column is one."""
    channels: dict[str, ChannelSettings] = Field(default={})
    """Settings for single channels."""
    people: dict[str, PersonSettings] = Field(default={})
    """Settings for single people."""
    tables: dict[TableName, TableSettings] = Field(default={})
    """Spellings that hold for one table only."""

    @model_validator(mode="after")
    def _units_are_known(self) -> Self:
        for name, channel in self.channels.items():
            known = UNITS.get(describe_channel(name).unit, {})
            if channel.unit is not None and channel.unit not in known:
                cure = f"Use one of {', '.join(known)}" if known else "Remove it: this channel has no fixed unit"
                raise ValueError(f"channels.{name}.unit is {channel.unit!r}. {cure}")
        return self

    @model_validator(mode="after")
    def _questionnaires_are_sound(self) -> Self:
        all_questionnaires(self.questionnaires)
        return self

    @field_validator("sources")
    @classmethod
    def _sources_name_files(cls, sources: list[SourceSettings]) -> list[SourceSettings]:
        if not all(source.files for source in sources):
            raise ValueError('Give each source its files, as in files = "{person}/*.csv"')
        return sources

    def channel(self, name: str) -> ChannelSettings:
        return self.channels.get(name, _UNDECLARED)

    def kind_of(self, channel: str) -> Kind:
        return self.channel(channel).kind or describe_channel(channel).kind

    def spelling_of(self, table: TableName, source: SourceSettings | None = None) -> SourceSettings:
        """The top level's spellings, with the table's own laid over them, and then the source's settings."""
        spelling = {name: getattr(self, name) for name in TableSettings.model_fields}
        if table == "recordings":
            spelling["missing"] = []  # 999 is a code in a survey, but a count of steps in a recording.
        for layer in filter(None, (self.tables.get(table), source)):
            joined = {"columns": spelling["columns"] | layer.columns, "ignore": spelling["ignore"] + layer.ignore}
            spelling |= layer.model_dump(exclude_defaults=True) | joined
        return SourceSettings(**spelling | {"table": table})


# The settings that change what a reader makes of a recording.
RECORDING_KEYS = frozenset({*TableSettings.model_fields, "timezone", "channels", "tables"} - {"missing"})
