"""Empatica E4 exports: a CSV file for each sensor, headed by the start time in UTC and the rate."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import PurePath

import numpy as np
import pyarrow as pa

from diurna.core.arrays import Floats
from diurna.core.channels import ACCELERATION
from diurna.core.errors import DiurnaError
from diurna.core.quality import Note
from diurna.core.recording import SECOND_NS, Recording, Signal
from diurna.readers.parts import PART_BYTES
from diurna.readers.source import HEAD_BYTES, Source
from diurna.readers.tables.rows import StrayLines, as_utf8, head_as_utf8, parse_rows, read_rows
from diurna.readers.tables.text import text_blocks
from diurna.settings.study import StudySettings

NAME = "Empatica E4"

SAMPLED_CHANNELS = {"EDA": ("eda_us",), "TEMP": ("temp_c",), "ACC": ACCELERATION, "BVP": ("ppg",), "HR": ("hr_bpm",)}
BEAT_COLUMNS = ("offset_s", "interval_s")
COUNTS_PER_G = 64

DATE = r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d(?:\.\d+)?"
START = rf"(?P<start>[12]\d{{9}}(?:\.\d+)?|{DATE})"
RATE = r"(?P<rate>[1-9]\d{0,2}(?:\.\d+)?)(?:, ?(?P=rate))*"
SAMPLED_HEADER = re.compile(rf"(?m)^{START}(?:, ?(?P=start))*[,\s]*\n{RATE}[, ]*(?:\r?\n|$)".encode())
BEATS_HEADER = re.compile(rf"(?m)^{START}, ?(?:IBI|(?P=start)) *(?:\r?\n|$)".encode())
FIRST_ROW = re.compile(rf"{START}(?:[,;\r\n]|$)".encode())
LAST_HEADER = re.compile(rf"(?m)^{START}.*\n(?:.*\n)?\Z".encode())
# What a spreadsheet leaves of a header, such as 1.50E+09 or 4,000000. No other reader should take the file.
SPOILT_HEADER = re.compile(rb"(?:\d{10}|\d[.,]\d+E\+09)[\d.,;E+ ]*(?:IBI|\r?\n(?:1|4|32|64)(?:[.,]0+)?[,;\r\n])")
# No sensor gives a value as large as a Unix time.
LARGEST_VALUE = 1e9
# Any start that a header may have.
STAND_IN_S = 10**9


def recognises(source: Source) -> bool:
    head = _as_exported(source.head)
    if SAMPLED_HEADER.match(head) or BEATS_HEADER.match(head):
        return True
    match _sensor(source):
        case "INFO":
            return b"initial time of the session" in head
        case "TAGS" | "IBI" if not head.strip():
            return True
        case "TAGS":
            return FIRST_ROW.match(head) is not None
        case None:
            return False
    return SPOILT_HEADER.match(head) is not None


def read(source: Source, settings: StudySettings) -> Recording:
    """One file of an export. Conductance and temperature files look alike, so the name says which it is."""
    sensor = _sensor(source)
    content = _as_exported(source.read_bytes())
    if sensor == "INFO":
        return Recording(NAME, [], [Note("noted", "file", "describes the export and holds no samples")])
    if sensor == "TAGS":
        presses = sum(bool(line.strip()) for line in content.splitlines())
        return Recording(NAME, [], [Note("noted", "file", f"lists {presses} button presses, which are not used")])
    if not content.strip():
        return Recording(NAME, [], [Note("noted", "file", "is empty: the device found no beats")])
    header = SAMPLED_HEADER.match(content) or BEATS_HEADER.match(content)
    if header is None:
        raise DiurnaError(f"{source.name} does not start with an Empatica E4 header. Use the file as it was exported.")
    if header.re is SAMPLED_HEADER and sensor not in SAMPLED_CHANNELS:
        raise DiurnaError(
            f"{source.name} starts like an Empatica E4 file, but its name does not say which sensor it is from. "
            f"Give it back its name: one of {', '.join(f'{name}.csv' for name in SAMPLED_CHANNELS)}."
        )
    channels = SAMPLED_CHANNELS[str(sensor)] if header.re is SAMPLED_HEADER else BEAT_COLUMNS
    whole = _read_sessions(source, header, channels, strays := StrayLines(source.name))
    strays.refuse_many()
    return whole


def read_parts(source: Source, settings: StudySettings) -> Iterator[Recording]:
    """Each block of a sampled file gets a stand-in for a header, and is then moved to go on from the block before."""
    if not (channels := SAMPLED_CHANNELS.get(str(_sensor(source)))):
        return
    top, shift_ns, strays = b"", 0, StrayLines(source.name)
    for block in filter(bytes.strip, text_blocks(source, None, PART_BYTES)):
        # A further header must stay with its first row.
        end = found.start() if (found := LAST_HEADER.search(block, len(block) - 200)) else len(block)
        if not (header := SAMPLED_HEADER.match(top + block[:end])):
            return
        part = _read_sessions(source, header, channels, strays)
        part.signals[: len(channels)] = (
            replace(one, time_ns=one.time_ns + shift_ns) for one in part.signals[: len(channels)]
        )
        if len(last := part.signals[-1]):
            next_ns = int(last.time_ns[-1]) + round(SECOND_NS / float(header["rate"]))
        else:  # Only stray lines stand below the last header.
            latest = _headers(header)[-1]
            next_ns = _start_ns(source, latest) + (0 if latest.start() else shift_ns)
        shift_ns = next_ns - STAND_IN_S * SECOND_NS
        top = b"%d\n%b\n%b" % (STAND_IN_S, header["rate"], block[end:])
        yield part
    strays.refuse_many()


def _as_exported(content: bytes) -> bytes:
    """Without what saving it again may have brought: another encoding, quotation marks and empty first rows."""
    if SAMPLED_HEADER.match(content) or BEATS_HEADER.match(content):
        return content
    text = head_as_utf8(content) if len(content) <= HEAD_BYTES else as_utf8(content)
    return text.replace(b'"', b"").lstrip(b", \t\r\n")


def _sensor(source: Source) -> str | None:
    """The last sensor named in the file's name, so that `S01_eda (2).csv` is still conductance."""
    words = re.findall("[A-Z]+", PurePath(source.name).stem.upper())
    return next((word for word in reversed(words) if word in {*SAMPLED_CHANNELS, "IBI", "TAGS", "INFO"}), None)


def _signals(source: Source, header: re.Match[bytes], columns: list[Floats], channels: tuple[str, ...]) -> list[Signal]:
    start_ns = _start_ns(source, header)
    if channels == BEAT_COLUMNS:
        offset_s, interval_s = columns
        timed = np.abs(offset_s) < LARGEST_VALUE
        time_ns = start_ns + np.rint(np.where(timed, offset_s, 0) * SECOND_NS).astype(np.int64)
        return [Signal("rr_ms", time_ns, np.where(timed, interval_s * 1000, np.nan))]
    if channels == ACCELERATION:
        columns = [counts / COUNTS_PER_G for counts in columns]
    time_ns = Signal.sampled(channels[0], columns[0], start_ns, float(header["rate"])).time_ns
    return [Signal(name, time_ns, values) for name, values in zip(channels, columns, strict=True)]


def _start_ns(source: Source, header: re.Match[bytes]) -> int:
    text = header["start"].decode()
    try:
        unix_s = datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp() if "-" in text else text
    except ValueError as error:
        raise DiurnaError(
            f"{source.name}: the header's {text} is not a time. Use the file as it was exported."
        ) from error
    return int(Decimal(str(unix_s)) * SECOND_NS)


def _headers(first: re.Match[bytes]) -> list[re.Match[bytes]]:
    """It and the later ones of the same rate."""
    rate = first.groupdict().get("rate")
    return [found for found in first.re.finditer(first.string) if found.groupdict().get("rate") == rate]


def _read_sessions(source: Source, header: re.Match[bytes], channels: tuple[str, ...], strays: StrayLines) -> Recording:
    """Each header with the rows below it. Some exports start again part-way, and people join files."""
    content, width = header.string, len(channels)
    # Acceleration comes as small integers, which parse quicker.
    types = dict.fromkeys(range(width), "int16" if channels == ACCELERATION else "float64")
    # Searching for another header is slower than parsing, so it waits for a sign of one.
    with suppress(pa.ArrowInvalid):
        columns = [cells.to_numpy() for cells in parse_rows(memoryview(content)[header.end() :], ",", width, types)]
        if not (columns[0] > LARGEST_VALUE).any():
            strays.add(0, len(columns[0]))
            return Recording(NAME, _signals(source, header, columns, channels))
    headers = _headers(header)
    reason = "is a further header, from which the times start again"
    signals, notes = [], [Note("noted", "line", reason, len(headers) - 1)]
    for first, end in zip(headers, [*(found.start() for found in headers[1:]), len(content)], strict=True):
        rows, lost = read_rows(source.name, content[first.end() : end], ",", width, range(width), of_file=strays)
        signals += _signals(source, first, list(rows.to_numpy().T), channels)
        notes += lost
    return Recording(NAME, signals, notes)
