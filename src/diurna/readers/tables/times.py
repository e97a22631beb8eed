"""Moments as people write them: dates with or without a time and an offset, Unix times, and elapsed times."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from enum import IntEnum
from itertools import accumulate

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from diurna.core.arrays import Bools, Floats, Ints
from diurna.core.errors import DiurnaError
from diurna.core.recording import DAY_NS, HOUR_NS, MINUTE_NS, SECOND_NS
from diurna.readers.tables.cell_parts import CellParts
from diurna.readers.tables.dates import THREE_NUMBERS, AmbiguousDateError, half_converted, read_dates
from diurna.readers.tables.numbers import read_numbers
from diurna.readers.tables.table import Table
from diurna.readers.tables.zones import zone_offsets_s
from diurna.settings.study import SourceSettings

MOMENT = (
    r"(?i)^(?P<day>.*?)(?:(?:^|T|_|[\s,]+(?:at |- )?)(?P<hour>\d{1,2}):(?P<minute>\d\d)"
    r"(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d{1,9})\d*)?)?[\s\pZ]*(?:(?:(?P<am>a)|(?P<pm>p))(?:\.\pZ?)?m\b\.?)?\s*"
    r"(?P<zone>[-+−\[(a-z].*)?)?$"
)
# Java and the `date` command put the year last: Mon May 06 21:12:03 EDT 2024.
YEAR_LAST = r"^(\D+\d{1,2}) (\d\d:\d\d:\d\d(?: \S+)?) (\d{4})$"
DAY_AND_MONTH = r"^(?P<date>\d{1,2}[-/. ] ?\d{1,2}[-/. ] ?\d{2,4})\b"
M_PATH_TIME = re.compile(r"(original)?timestamp(scheduled|sent|start|stop)")
TIME_NAMES = (
    *("time", "timestamp", "datetime", "date_time", "time_utc", "timestamp_utc"),
    *("time_s", "time_ms", "time_us", "time_ns", "date"),
)
UNIT_NS = {"s": SECOND_NS, "ms": 10**6, "us": 10**3, "ns": 1, "excel": DAY_NS}
DECIMAL_PLACE_NS = SECOND_NS // 10 ** np.arange(10)
UNIX_S = (3e8, 7e9)  # 1979 to 2191: narrow enough for a number's size to tell its unit.
EXCEL_DAYS = (32_874, 73_051)  # 1990 to 2100.
ROUNDED = r"^\d[.,]\d{1,5}E\+\d+$"
EXCEL_1970 = 25_569
LIMIT_NS = 7.3e18


class TimeKind(IntEnum):
    """What a cell turned out to hold."""

    UNREADABLE = 0
    DATE = 1
    LOCAL = 2
    UTC = 3
    ELAPSED = 4


@dataclass(frozen=True)
class Times:
    """`ns` counts from 1970 on the wall clock (DATE, LOCAL) or in UTC, or from an unknown start (ELAPSED)."""

    ns: Ints
    kinds: Ints

    def __getitem__(self, which: slice | Bools) -> "Times":
        return Times(self.ns[which], self.kinds[which])

    @property
    def usual_kind(self) -> TimeKind:
        if len(self.kinds) and self.kinds.min() == self.kinds.max():
            return TimeKind(self.kinds[0])
        counts = np.bincount(self.kinds, minlength=len(TimeKind))
        counts[TimeKind.UNREADABLE] = 0
        return TimeKind(int(counts.argmax()))


def read_times(table: Table, column: int, date_column: int | None = None, zones: Collection[str] = ()) -> Times:
    """A column's moments. Times of day are joined to the dates in `date_column`. A heading may say "(UTC)".

    `zones` are the study's. Without them, an abbreviation that several zones share, such as CST, is unreadable.
    """
    if date_column is None or date_column == column or not holds_times_of_day(table, column):
        times = _read_column(table, column, zones)
    else:
        times = _read_joined(table, column, date_column, zones)
    if {"utc", "gmt"}.intersection(table.keys[column].split("_")) and not re.search(r"[-+]\d", table.headings[column]):
        times.kinds[times.kinds == TimeKind.LOCAL] = TimeKind.UTC
    return times


def read_device_times(texts: pd.Series, date_order: str) -> pd.Series:
    """A device's times, whose order of day and month is known. Any other text gives NaT, a bare date too."""
    cells = pa.chunked_array(texts)
    spelling = SourceSettings.model_validate({"date_order": date_order})
    times = _from_text(Table("", ["time"], [cells], np.arange(len(texts)), spelling), 0, ())
    return pd.Series(times.ns.view("datetime64[ns]"), texts.index).where(times.kinds == TimeKind.LOCAL)


def _read_joined(table: Table, column: int, date_column: int, zones: Collection[str]) -> Times:
    dates = _read_column(table, date_column, zones)
    dated = (dates.kinds == TimeKind.DATE) | (dates.kinds == TimeKind.LOCAL)
    days = pa.array(dates.ns.view("datetime64[ns]").astype("datetime64[D]"), mask=~dated).cast(pa.string())
    joined = pc.binary_join_element_wise(days, table.text(column), " ")
    return _read_column(replace(table, headings=[table.headings[column]], columns=[joined]), 0, zones)


def holds_times_of_day(table: Table, column: int) -> bool:
    """Whether the column has cells such as 14:30, with no date."""
    return _has_cells_like(table, column, r"^\d{1,2}:\d\d")


def _has_cells_like(table: Table, column: int, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(_sample(table, column).text(0), pattern)).as_py())


def dates_in_digits(table: Table) -> set[str]:
    """The dates in the table's columns of times that start with a day or a month."""
    dates = set()
    for column in {table.find(name) for name in (*TIME_NAMES, "start", "end")}:
        if column is not None and _has_cells_like(table, column, DAY_AND_MONTH):
            dates.update(pc.unique(CellParts(table.text(column), DAY_AND_MONTH).text("date")).to_pylist())
    return dates - {""}


def _sample(table: Table, column: int) -> Table:
    """Some fifty of the column's filled cells, from all over it."""
    cells = table.columns[column]
    if cells.type == pa.string() and len(cells) and not cells[0].as_py():
        cells = cells.filter(pc.not_equal(cells, ""))
    # Taking from all chunks at once would first join them.
    step = len(cells) // 50 + 1
    starts = accumulate(map(len, cells.chunks), initial=0)
    picks = [chunk[-start % step :: step] for chunk, start in zip(cells.chunks, starts, strict=False)]
    spread = pa.chunked_array([pa.concat_arrays(picks)] if picks else [], cells.type)
    return Table(table.name, [""], [spread], np.arange(len(spread)))


def _read_column(table: Table, column: int, zones: Collection[str]) -> Times:
    cells = table.columns[column]
    if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
        return _from_timestamps(cells)
    if pa.types.is_time(cells.type) or pa.types.is_duration(cells.type):
        whole = cells.cast(pa.int32() if cells.type.bit_width == 32 else pa.int64()).cast(pa.int64())
        return _times(np.asarray(whole.fill_null(0)) * UNIT_NS[cells.type.unit], cells.is_valid(), TimeKind.ELAPSED)
    sample = _sample(table, column)
    is_iso = cells.type == pa.string() and all(map(_from_iso, sample.columns[0].chunks))
    is_numeric = not is_iso and any(read_numbers(sample.respelt(decimal=mark), 0, {}).is_numeric for mark in ".,")
    if table.throughout("times are numbers", column, is_numeric):
        return _from_numbers(table, column)
    return _from_text(table, column, zones)


def _times(ns: Ints, valid: Bools | pa.Array, kind: TimeKind) -> Times:
    return Times(ns, np.asarray(valid).view(np.int8) * np.int8(kind))


def _from_timestamps(cells: pa.ChunkedArray | pa.Array) -> Times:
    is_date = pa.types.is_date(cells.type)
    kind = TimeKind.DATE if is_date else TimeKind.UTC if cells.type.tz else TimeKind.LOCAL
    cells = cells.cast(pa.timestamp("s")) if is_date else cells
    # An empty cell becomes NaT, which is the lowest number and so out of range.
    counts, unit_ns = np.asarray(cells).view(np.int64), UNIT_NS[cells.type.unit]
    limit = int(LIMIT_NS) // unit_ns
    valid = (counts < limit) & (counts > -limit)
    return _times(counts * unit_ns if valid.all() else counts * valid * unit_ns, valid, kind)


def _from_numbers(table: Table, column: int) -> Times:
    values = read_numbers(table, column, {}).values
    valid = np.isfinite(values)
    if not valid.any():
        return _times(np.zeros(len(table), np.int64), valid, TimeKind.UNREADABLE)
    numbers = values[valid]
    sizes = numbers.min(), float(np.median(numbers[:: max(len(values) // 1001, 1)])), numbers.max()
    lowest, usual, highest = table.throughout("sizes", column, sizes)
    if not table.spelling.time_unit and 19_700_101 <= usual <= 21_000_101 and _holds_dates(table, column):
        return _from_text(table, column, ())
    unit = table.spelling.time_unit or _unit(table, column, lowest, usual, highest)
    unit_ns = UNIT_NS[unit]
    if unit == "excel":
        kind = TimeKind.LOCAL if (numbers % 1).any() else TimeKind.DATE
        values, unit_ns = np.rint((values.clip(-1e9, 1e9) - EXCEL_1970) * 86_400_000), UNIT_NS["ms"]
    else:
        kind = TimeKind.UTC if usual * unit_ns >= UNIX_S[0] * SECOND_NS else TimeKind.ELAPSED
    if kind == TimeKind.UTC and np.mean(pc.match_substring_regex(_sample(table, column).text(0), ROUNDED)) > 0.5:
        problem = ": a spreadsheet has rounded these Unix times. Use the file as it was exported."
        raise table.error(int(valid.argmax()), column, problem)
    if kind == TimeKind.UTC and _counts_on_the_local_clock(table, column):
        kind = TimeKind.LOCAL
    valid &= np.abs(values) < LIMIT_NS / unit_ns
    values = np.where(valid, values, 0)
    whole = np.floor(values)
    # A float holds today's Unix time to a quarter of a microsecond, so finer digits are noise.
    grain_ns = min(unit_ns, 1000)
    ns = whole.astype(np.int64) * unit_ns + np.rint((values - whole) * (unit_ns / grain_ns)).astype(np.int64) * grain_ns
    return _times(_exact_ns(table, column, ns) if unit == "ns" else ns, valid, kind)


def _holds_dates(table: Table, column: int) -> bool:
    return table.is_dated or "date" in table.keys[column]


def _counts_on_the_local_clock(table: Table, column: int) -> bool:
    """m-Path's stamps look like Unix times, but count from 1970 on the person's own clock."""
    key = table.keys[column]
    from_m_path = M_PATH_TIME.fullmatch(key) and {"timezoneoffset", "connectionid"}.intersection(table.keys)
    return bool(from_m_path or {"timezoneoffset", "deltautc"}.issubset(table.keys) or "local" in key.split("_"))


def _exact_ns(table: Table, column: int, rounded_ns: Ints) -> Ints:
    try:
        return np.asarray(table.columns[column].cast(pa.int64()).fill_null(0))
    except pa.ArrowInvalid:
        return rounded_ns


def _unit(table: Table, column: int, lowest: float, usual: float, highest: float) -> str:
    named = table.keys[column].rpartition("_")[2]
    if named in UNIT_NS:
        return named
    for unit in ("s", "ms", "us", "ns"):
        if UNIX_S[0] <= usual * UNIT_NS[unit] / SECOND_NS <= UNIX_S[1]:
            return unit
    if EXCEL_DAYS[0] <= lowest and highest <= EXCEL_DAYS[1]:
        if _holds_dates(table, column):
            return "excel"
        problem = ', which may be seconds or a spreadsheet\'s day number. Set time_unit = "s" or "excel" in study.toml.'
        raise table.error(int(table.filled(column).argmax()), column, problem)
    return "s"


def _from_text(table: Table, column: int, zones: Collection[str]) -> Times:
    """Blocks in ISO 8601 are read at PyArrow's speed, and the others together, to find their one date order."""
    cells = table.columns[column].cast(pa.string())
    times = Times(np.zeros(len(table), np.int64), np.zeros(len(table), np.int8))
    spelt = np.zeros(len(table), bool)
    start = 0
    for chunk in cells.chunks:
        block = slice(start, start := start + len(chunk))
        if iso := _from_iso(chunk):
            times.ns[block], times.kinds[block] = iso.ns, iso.kinds
        else:
            spelt[block] = True
    if spelt.any():
        # One row of each day joins them, since a spreadsheet may have swapped day and month in those that it converted.
        own, joining = np.flatnonzero(spelt), np.flatnonzero(~spelt & (np.diff(times.ns // DAY_NS, prepend=0) != 0))
        rest = _from_spelt(table.pick(np.append(own, joining)) if len(joining) else table.take(spelt), column, zones)
        times.ns[own], times.kinds[own] = rest.ns[: len(own)], rest.kinds[: len(own)]
    return times


def _from_iso(cells: pa.Array) -> Times | None:
    for zone in (None, "UTC"):
        try:
            cells[:1].cast(pa.timestamp("ns", zone))  # A cast that fails is slow, so try one cell first.
            times = _from_timestamps(cells.cast(pa.timestamp("ns", zone)))
        except pa.ArrowInvalid:
            continue
        times.kinds[np.asarray(pc.binary_length(cells)) == len("2024-03-01")] = TimeKind.DATE
        return times
    return None


def moment_parts(table: Table, column: int) -> CellParts:
    """Each cell's day, hour, zone and so on."""
    cells = table.text(column)
    if len(cells) and re.match(YEAR_LAST, cells[0].as_py()):
        cells = pc.replace_substring_regex(cells, YEAR_LAST, r"\1 \3 \2")
    return CellParts(cells, MOMENT)


def _days(table: Table, column: int, own: list[str]) -> Floats:
    """These distinct dates, read together with those of a long table's overview and earlier blocks."""
    earlier = table.throughout("dates", column, dict[str, float]())
    dates = list(dict.fromkeys([*own, *earlier]))
    days = dict(zip(dates, read_dates(dates, table.spelling.date_order), strict=True))
    if not np.array_equal([days[date] for date in earlier], list(earlier.values()), equal_nan=True):
        raise DiurnaError(
            f"{table.name}: from about row {table.rows[0]} on, {table.headings[column]} shows another order of day "
            'and month than the rest seemed to have. Set date_order = "dmy", "mdy" or "ymd" in study.toml.'
        )
    earlier |= {date: day for date, day in days.items() if THREE_NUMBERS.search(date)}
    return np.array([days[date] for date in own])


def _from_spelt(table: Table, column: int, zones: Collection[str]) -> Times:
    parts = moment_parts(table, column)
    dates = pc.dictionary_encode(parts.text("day"))
    texts = dates.dictionary.to_pylist()
    try:
        days = _days(table, column, texts)
    except AmbiguousDateError as error:
        example, one, other = error.args
        cure = f'Set date_order = "{one}" or date_order = "{other}" in study.toml.'
        problem = f", and the column does not show which number is the day. {cure}"
        raise table.error(max(pc.index(parts.text("day"), example).as_py(), 0), column, problem) from error
    if swapped := half_converted(texts, days):
        problem = (
            ", while every date after the 12th is spelt another way. A spreadsheet seems to have swapped day and "
            "month where it could. Use the file as it was exported, or write all its dates in one way."
        )
        raise table.error(pc.index(parts.text("day"), swapped).as_py(), column, problem)
    days = days[np.asarray(dates.indices)]
    has_day, has_hour, is_am, is_pm, has_zone = (parts.lengths(one) > 0 for one in ("day", "hour", "am", "pm", "zone"))
    hours, minutes, seconds, fractions = map(parts.number, ("hour", "minute", "second", "fraction"))
    hours = np.where(is_am | is_pm, hours % 12 + 12 * is_pm, hours)
    ns = np.nan_to_num(days).astype(np.int64) * DAY_NS + hours * HOUR_NS + minutes * MINUTE_NS + seconds * SECOND_NS
    ns += fractions * DECIMAL_PLACE_NS[parts.lengths("fraction")]
    is_sound = (minutes < 60) & (seconds < 60)
    if has_zone.any():
        offsets_s = zone_offsets_s(parts.text("zone"), ns, np.zeros(len(ns), bool), zones)
        ns -= np.nan_to_num(offsets_s, posinf=0).astype(np.int64) * SECOND_NS
        is_sound &= ~np.isinf(offsets_s)
    dated = is_sound & np.isfinite(days) & (hours <= 24)
    kinds = np.select(
        [dated & has_zone, dated & has_hour, dated, is_sound & has_hour & ~has_day],
        [TimeKind.UTC, TimeKind.LOCAL, TimeKind.DATE, TimeKind.ELAPSED],
    )
    return Times(ns, kinds.astype(np.int8))
