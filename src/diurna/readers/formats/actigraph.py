"""ActiGraph CSV files from ActiLife: counts for each epoch, or raw acceleration, on the device's local clock."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import chain

import numpy as np
import pandas as pd

from diurna.core.arrays import Ints
from diurna.core.channels import ACCELERATION
from diurna.core.errors import DiurnaError
from diurna.core.quality import Note
from diurna.core.recording import MILLISECOND_NS, MINUTE_NS, SECOND_NS, Recording, Signal
from diurna.readers.clock import start_of
from diurna.readers.parts import PART_BYTES, with_clean_cuts
from diurna.readers.series import without_zero_rates
from diurna.readers.source import Source
from diurna.readers.tables.dates import ORDERS
from diurna.readers.tables.rows import (
    StrayLines,
    after_lines,
    as_utf8,
    head_as_utf8,
    head_lines,
    read_rows,
    separator_in,
)
from diurna.readers.tables.text import text_blocks
from diurna.readers.tables.times import read_device_times
from diurna.settings.study import StudySettings

NAME = "ActiGraph CSV"

TITLE = re.compile(rb"File Created By ActiGraph", re.IGNORECASE)
NAMES = re.compile(r"axis ?\d|activity|steps|accelerometer|magnitude", re.IGNORECASE)
# Column names in lower case, without spaces or brackets.
CHANNELS = {
    **dict.fromkeys(["axis1", "activity"], "activity"),
    **dict.fromkeys(["axis2", "activityhorizontal"], "activity_axis2"),
    **dict.fromkeys(["axis3", "3rdaxis"], "activity_axis3"),
    **dict.fromkeys(["vm", "vectormagnitude"], "activity_magnitude"),
    **dict.fromkeys(["hr", "heartrate"], "hr_bpm"),
    "steps": "steps",
    "lux": "light_lux",
    **{f"accelerometer{axis}": channel for axis, channel in zip("xyz", ACCELERATION, strict=True)},
}
RAW_CHANNELS = CHANNELS | {f"axis{number}": channel for number, channel in enumerate(ACCELERATION, 1)}
# With no row of names, each bit of the header's mode adds a column after the first axis, in this order.
MODE_COLUMNS = {4: "axis2", 8: "axis3", 1: "steps", 2: "hr", 16: "lux"}
INCLINOMETER_BIT = 32
HALF_CONVERTED = "has dates whose day and month a spreadsheet seems to have swapped. Use it as ActiLife exported it."
COUNTED_ON = "is timed from the header as if no row were missing: the rows' own times are unreadable or out of order"


def recognises(source: Source) -> bool:
    return TITLE.search(head_as_utf8(source.head)[:1024]) is not None


def read(source: Source, settings: StudySettings) -> Recording:
    (whole,) = _read_blocks(source, settings, iter([as_utf8(source.read_bytes())]))
    return whole


def read_parts(source: Source, settings: StudySettings) -> Iterator[Recording]:
    return with_clean_cuts(_read_blocks(source, settings, map(as_utf8, text_blocks(source, None, PART_BYTES))), None)


def _read_blocks(source: Source, settings: StudySettings, blocks: Iterator[bytes]) -> Iterator[Recording]:
    content = next(blocks)
    lines = head_lines(content)
    rule = next((row for row, line in enumerate(lines) if re.fullmatch("'?-{10,}", line)), 0)
    header = "\n".join(lines[:rule])
    epoch_s = _seconds(_field(source, header, "(?:Epoch|Cycle) Period", r"\(hh:mm:ss\)\W*(\d+:\d\d:\d\d)"))
    rate_hz = 1 / epoch_s if epoch_s else float(_field(source, header, "at", r"([1-9]\d*) ?Hz"))

    below = range(rule + 1, len(lines))
    names_row = next((row for row in below if NAMES.search(lines[row])), None)
    first_row = names_row or next((row for row in below if re.match(r"[-\d]", lines[row])), len(lines) - 1)
    separator = separator_in(lines[first_row])
    if names_row:
        names = [re.sub(r"[\W_]", "", name.lower()) for name in lines[first_row].split(separator)]
        body = after_lines(content, first_row + 1)
    else:
        body = after_lines(content, first_row)
        names = _names_from_mode(source, header, bool(epoch_s), _cells(body, separator))
    channels = CHANNELS if epoch_s else RAW_CHANNELS
    wanted = {index: channels[name] for index, name in enumerate(names) if name in channels}
    if not wanted:
        raise DiurnaError(f"{source.name} has no column of counts, steps or acceleration. Export those from ActiLife.")
    # Some tables head the time of day "epoch".
    clock_name = "epoch" if "date" in names and "time" not in names else "time"
    stamps = [index for index, name in enumerate(names) if name in ("timestamp", "date", clock_name)]
    first = _cells(body, separator)
    start = _start(source, header, first[stamps[0]].strip() if stamps and len(first) > stamps[0] else "")
    (start_ns, clock), before, lost_ns = start_of(start, settings.timezone), 0, 0
    strays = StrayLines(source.name)
    for block in chain([body], blocks):
        stated = stamps if epoch_s or not _keeps_pace(block, separator, stamps, start, before, rate_hz) else []
        rows, notes = read_rows(source.name, block, separator, len(names), wanted, stated, strays)
        if stated:
            timed = rows[stated[0]].str.contains(r"\d", na=False)
            # The file may have been cut in its last time.
            timed.iloc[-1:] &= rows[list(wanted)].iloc[-1:].notna().any(axis=1)
            notes.append(Note("dropped", "line", "has no readable time", int((~timed).sum())))
            rows = rows[timed]
        elapsed_ns = np.rint(np.arange(before, before + len(rows)) * (SECOND_NS / rate_hz)).astype(np.int64)
        try:
            stated_ns = _stated_elapsed_ns(rows[stated], start, before / rate_hz) if stated and len(rows) else None
        except DiurnaError:
            raise DiurnaError(f"{source.name} {HALF_CONVERTED}") from None
        if stated_ns is None:
            elapsed_ns += lost_ns
            notes.append(Note("noted", "line", COUNTED_ON, len(rows) if stated else 0))
        # Counting on from the header is more exact than milliseconds, or times whose seconds a spreadsheet cut off.
        elif np.diff(stated_ns).all() or np.abs(stated_ns - elapsed_ns).max() >= _grain_ns(stated_ns):
            lost_ns = int(stated_ns[-1] - elapsed_ns[-1])
            elapsed_ns = np.where(np.abs(stated_ns - elapsed_ns) < MILLISECOND_NS, elapsed_ns, stated_ns)
        time_ns, before = start_ns + elapsed_ns, before + len(rows)
        if not epoch_s and (idle := (rows[list(wanted)] == 0).all(axis=1).to_numpy()).any():
            notes.append(Note("dropped", "line", "is all zeros, which ActiLife writes for no data", int(idle.sum())))
            rows, time_ns = rows[~idle], time_ns[~idle]
        signals = [Signal(channel, time_ns, rows[index].to_numpy(), clock) for index, channel in wanted.items()]
        yield Recording(NAME, without_zero_rates(signals), notes)
    strays.refuse_many()


def _grain_ns(stated_ns: Ints) -> int:
    """By less than this, times that several rows share can be off when no row is missing."""
    return SECOND_NS if (np.diff(stated_ns) % MINUTE_NS).any() else MINUTE_NS


def _keeps_pace(body: bytes, separator: str, stamps: list[int], start: datetime, before: int, rate_hz: float) -> bool:
    """Reading millions of times is slow, and needless where the first and the last are what the header implies."""
    first, last = _cells(body, separator), _cells(body[-4096:].rstrip().rpartition(b"\n")[2], separator)
    if not stamps or min(len(first), len(last)) <= max(stamps):
        return False
    ends = pd.DataFrame([[row[at] for at in stamps] for row in (first, last)])
    ends_ns = _stated_elapsed_ns(ends, start, before / rate_hz)
    implied_s = np.array([before, before + body.count(b"\n") - body.endswith(b"\n")]) / rate_hz
    return ends_ns is not None and bool(np.allclose(ends_ns / SECOND_NS, implied_s, 0, 0.5 / rate_hz))


def _field(source: Source, header: str, label: str, pattern: str) -> str:
    if found := re.search(rf"{label}\W*?{pattern}", header, re.IGNORECASE):
        return found[1]
    what = "rate" if label == "at" else f"`{label.replace('(?:Epoch|Cycle)', 'Epoch')}`"
    raise DiurnaError(f"{source.name} has no readable {what} in its header. Use the file as ActiLife exported it.")


def _seconds(text: str) -> int:
    hours, minutes, seconds = map(int, text.split(":"))
    return 3600 * hours + 60 * minutes + seconds


def _cells(body: bytes, separator: str) -> list[str]:
    """Those of the first line."""
    line = body[:4096].split(b"\n")[0].decode("latin-1").rstrip(",;\t\r ")
    return next(csv.reader([line], delimiter=separator), [])


def _names_from_mode(source: Source, header: str, has_epochs: bool, cells: list[str]) -> list[str]:
    stamps = [cell for cell in cells[:2] if re.search(r"\d[:/-]\d|\d\.\d+\.\d", cell)]
    names = [["timestamp"], ["date", "time"]][len(stamps) - 1] if stamps else []
    mode = int(_field(source, header, "Mode", r"(\d+)")) if has_epochs else 4 + 8
    names += ["axis1", *(name for bit, name in MODE_COLUMNS.items() if mode & bit)]
    # The inclinometer takes one or four columns, and a data table adds the vector magnitude.
    spare = len(cells) - len(names)
    if cells and spare not in ((1, 2, 4, 5) if mode & INCLINOMETER_BIT else (0, 1) if stamps else (0,)):
        raise DiurnaError(
            f"{source.name} has {len(cells)} columns with no names, but its header's mode stands for {len(names)}. "
            "Export it again with column names."
        )
    return names + [""] * spare


def _start(source: Source, header: str, first_stamp: str) -> datetime:
    """The header's stated order of day and month is kept unless one of the file's own dates disproves it."""
    clock = datetime.strptime(_field(source, header, "Start Time", r"(\d+:\d\d:\d\d)"), "%H:%M:%S").time()
    texts = [_field(source, header, "Start Date", r"(\d+\W+\w+\W+\d+)")]
    texts += re.findall(r"Download Date\W*(\d+\W+\w+\W+[12]\d{3})", header)
    stated = re.search(r"date format (\S+)", header, re.IGNORECASE)
    day_first = stated is not None and stated[1].lower().startswith("d")
    orders = ["%d %m %Y", "%m %d %Y"] if day_first else ["%m %d %Y", "%d %m %Y"]
    orders.insert(0 if stated and stated[1].lower().startswith("y") else 2, "%Y %m %d")
    orders.append("%d %b %Y")
    starts = []
    for order in [*orders, *(order.replace("Y", "y") for order in orders)]:
        with suppress(ValueError):
            dates = [datetime.strptime(re.sub(r"\W+", " ", text), order) for text in texts]
            starts.append((dates[-1] < dates[0], datetime.combine(dates[0], clock)))
    if not starts:
        raise DiurnaError(f"{source.name} has the start date {texts[0]!r}, which is no date. Export it again.")
    return min(starts, key=lambda start: (start[1].date().isoformat() != first_stamp[:10], start[0]))[1]


def _stated_elapsed_ns(stamps: pd.DataFrame, start: datetime, expected_s: float) -> Ints | None:
    """The rows' own times, which matter if rows were left out. A `Z` there is a label on local time, not UTC.

    Of the ways to read their dates, the one nearest to `expected_s` after the header's start is taken.
    """
    texts = stamps.iloc[:, 0] if stamps.shape[1] == 1 else stamps.iloc[:, 0] + " " + stamps.iloc[:, 1]
    texts = texts.str.strip().str.removesuffix("Z")
    # The computer's own settings spell the stamps, as in 3/4/2013-23:0:0 or 4.3.2013 23.00.00.
    texts = texts.str.replace(r"^(\d+\D+\d+\D+\d+\D+\d\d?)\.(\d\d)\.", r"\1:\2:", regex=True)
    texts = texts.str.replace(r"[-/.](\d+:)", r" \1", regex=True).str.replace(r":(\d)\b", r":0\1", regex=True)
    expected, readings = start + timedelta(seconds=expected_s), []
    for order in ORDERS:
        first, last = read_device_times(texts.iloc[[0, -1]], order)
        if first <= last:
            readings.append((max(abs(first - expected), abs(last - expected)), order))
    for _, order in sorted(readings):
        elapsed = read_device_times(texts, order) - start
        if elapsed.notna().all() and elapsed.is_monotonic_increasing:
            return np.asarray(elapsed.to_numpy("timedelta64[ns]").view(np.int64))
    return None
