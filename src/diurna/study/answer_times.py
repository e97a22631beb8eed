"""When an answer was given, on the person's own clock."""

import re

import numpy as np
import pandas as pd

from diurna.core.arrays import Floats, Ints
from diurna.core.local_time import wall_clock_ns
from diurna.core.recording import DAY_NS, HOUR_NS, SECOND_NS
from diurna.readers.tables.times import TimeKind, Times, holds_times_of_day, read_times
from diurna.readers.tables.zones import find_zone_column
from diurna.settings.study import StudySettings
from diurna.study.people import Roster
from diurna.study.sheet import ADD_A_ZONE, WHEN, Sheet, decades_apart
from diurna.study.travel import travellers

# Years that stand for "no date" or come of a slip, and are too far off to be read: 0000, 0024, 1582, 1899, 9999.
FAR_YEAR = re.compile(r"(?!19|2[01])\d{4}([-/.]\d\d?){2}\b|(\d\d?[-/.]){2}(?!19|2[01])\d{4}\b")
EARLIEST_STUDY_NS = pd.Timestamp("1980").value


def when_columns(sheet: Sheet) -> tuple[int, int | None, int | None]:
    """The column of dates (or of times, if there is none), that of times, and that of offsets or zones."""
    date_column = sheet.table.require(*WHEN)
    return date_column, sheet.table.find(*WHEN[1:]), find_zone_column(sheet.table, date_column)


def drop_undated(sheet: Sheet) -> None:
    """Leave out REDCap's surveys that were never sent, and the few rows dated by an unset clock or a birthday."""
    column = sheet.table.require(*WHEN)
    sheet.drop(sheet.texts(column) == "[not completed]", "row", "a survey that was not completed")
    times, texts = read_times(sheet.table, column), sheet.texts(column)
    is_stray = decades_apart(times)
    unread = times.kinds == TimeKind.UNREADABLE
    is_stray[unread] = [bool(FAR_YEAR.match(text)) for text in texts[unread]]
    # Where most rows are such, something else is wrong, and they are left to be refused.
    if 0 < 2 * is_stray.sum() < len(texts) and np.median(times.ns[~is_stray]) > EARLIEST_STUDY_NS:
        example = f"{texts[is_stray.argmax()]!r} in row {sheet.table.rows[is_stray.argmax()]}"
        sheet.drop(is_stray, "row", f"has a stray date, decades from the others, such as {example}")


def read_answer_times(
    sheet: Sheet, people: pd.Series, roster: Roster, settings: StudySettings, by_timestamp: bool = False
) -> pd.DataFrame:
    """For each row: the person, the `date`, the `hour` (NaN for a date alone), and `wall_ns`, which orders rows.

    `given` is the answer's time on its own clock or on the person's, whichever shows the earlier. It is NaT for a date.
    """
    date_column, time_column, zone_column = when_columns(sheet)
    # Beside a date, a full timestamp may only say when the form was sent, so the date decides by default.
    column = date_column
    if time_column is not None and (by_timestamp or holds_times_of_day(sheet.table, time_column)):
        column = time_column
    zones = roster.zones_of(people)
    times, stated_s = sheet.times(column, date_column, zone_column, zones)
    if column == sheet.table.find("date") and np.isnan(stated_s).all() and not (times.ns % DAY_NS).any():
        times.kinds[:] = TimeKind.DATE  # Databases and JSON write a plain date as midnight in UTC.
    offsets_s, home_s = _offsets_s(times, stated_s, people, roster, zone_column, settings)
    sheet.table.refuse(np.isnan(offsets_s), column, f", and its local date depends on the time zone. {ADD_A_ZONE}")
    wall_ns, home_ns = _shifted_ns(times, offsets_s), _shifted_ns(times, home_s)
    if not settings.stated_offsets:
        reason = "dated by its own offset, which is not that of the person's zone (see `stated_offsets`)"
        sheet.note("noted", "row", reason, (np.isfinite(home_s) & (wall_ns // DAY_NS != home_ns // DAY_NS)).sum())
    dates = (wall_ns // DAY_NS * DAY_NS).view("datetime64[ns]")
    hours = _hours(times, wall_ns, people)
    given = _given(times, np.fmin(offsets_s, home_s), hours)
    return pd.DataFrame({"person": people, "date": dates, "hour": hours, "wall_ns": wall_ns, "given": given})


def with_hours_of_timestamps(sheet: Sheet, when: pd.DataFrame, roster: Roster, settings: StudySettings) -> pd.DataFrame:
    """Where a date stands beside a timestamp of that same date, the timestamp gives the answer its hour."""
    date_column, time_column, zone_column = when_columns(sheet)
    if time_column is None or time_column == date_column or when["hour"].notna().any():
        return when
    zones = roster.zones_of(when["person"])
    times, stated_s = sheet.times(time_column, date_column, zone_column, zones, required=False)
    offsets_s, home_s = _offsets_s(times, stated_s, when["person"], roster, zone_column, settings)
    wall_ns = _shifted_ns(times, offsets_s)
    agrees = np.isfinite(offsets_s) & (wall_ns // DAY_NS == when["wall_ns"] // DAY_NS)
    hours = _hours(times, wall_ns, when["person"])
    given = _given(times, np.fmin(offsets_s, home_s), hours)
    return when.assign(hour=np.where(agrees, hours, np.nan), given=given)


def _given(times: Times, offsets_s: Floats, hours: Floats) -> np.ndarray:
    known = np.isfinite(offsets_s + hours) & np.isin(times.kinds, (TimeKind.UTC, TimeKind.LOCAL))
    return np.where(known, _shifted_ns(times, offsets_s).view("datetime64[ns]"), np.datetime64("NaT", "ns"))


def _offsets_s(
    times: Times,
    stated_s: Floats,
    people: pd.Series,
    roster: Roster,
    zone_column: int | None,
    settings: StudySettings,
) -> tuple[Floats, Floats]:
    """What to add to each time to get the clock that dates it, and that of the person's zone. NaN is unknown."""
    absolute, zones = times.kinds == TimeKind.UTC, roster.zones_of(people)
    home_s = np.where(absolute, np.nan, 0)
    homes = [(np.asarray(zones == zone), zone) for zone in set(zones[absolute].unique()) - {""}]
    for theirs, zone in (*homes, *travellers(people, roster, settings)):
        rows = absolute & theirs
        home_s[rows] = (wall_clock_ns(times.ns[rows], zone) - times.ns[rows]) / SECOND_NS
    is_service = zone_column is None and _one_clock_for_all(times.ns, stated_s, home_s)
    is_service = settings.stated_offsets == "service" if settings.stated_offsets else is_service
    return np.where(is_service | np.isnan(stated_s), home_s, stated_s), home_s


def _shifted_ns(times: Times, offsets_s: Floats) -> Ints:
    return times.ns + np.nan_to_num(offsets_s).astype(np.int64) * SECOND_NS


def _hours(times: Times, wall_ns: Ints, people: pd.Series) -> Floats:
    """Spreadsheets and databases write a date as midnight, locally or in UTC. A person with only such has no hours."""
    off_midnight = pd.DataFrame({"local": wall_ns % DAY_NS > 0, "utc": times.ns % DAY_NS > 0})
    timed = off_midnight.groupby(people.to_numpy()).transform("any").all(axis=1)
    return np.where(timed & (times.kinds != TimeKind.DATE), wall_ns % DAY_NS / HOUR_NS, np.nan)


def _one_clock_for_all(utc_ns: Ints, offsets_s: Floats, home_s: Floats) -> bool:
    """Google Forms stamps every answer in its owner's zone. That shows on days when people of several zones answer."""
    days = pd.DataFrame({"stated": offsets_s, "home": home_s}).dropna().assign(day=pd.Series(utc_ns // DAY_NS))
    clocks = days.groupby("day").nunique()
    return bool((clocks.loc[clocks["home"] > 1, "stated"] == 1).mean() > 0.5)
