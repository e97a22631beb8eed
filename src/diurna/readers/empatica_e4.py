"""Empatica E4 exports: a CSV file for each sensor, headed by the start time in UTC and the rate."""

import codecs
import re
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import PurePath

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from diurna.core.arrays import Floats
from diurna.core.channels import ACCELERATION
from diurna.core.errors import DiurnaError
from diurna.core.quality import Note
from diurna.core.recording import SECOND_NS, Recording, Signal
from diurna.readers.source import Source
from diurna.settings.study import StudySettings

NAME = "Empatica E4"

SAMPLED_CHANNELS = {"EDA": ("eda_us",), "TEMP": ("temp_c",), "ACC": ACCELERATION, "BVP": ("ppg",), "HR": ("hr_bpm",)}
COUNTS_PER_G = 64
MAX_STRAY_SHARE = 0.05

DATE = r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d(?:\.\d+)?"
START = rf"(?P<start>[12]\d{{9}}(?:\.\d+)?|{DATE})"
SAMPLED_HEADER = re.compile(
    rf"{START}(?:, ?(?P=start))*[, ]*\r?\n(?P<rate>[1-9]\d{{0,2}}(?:\.\d+)?)(?:, ?(?P=rate))*[, ]*(?:\r?\n|$)".encode()
)
BEATS_HEADER = re.compile(rf"{START}, ?(?:IBI|(?P=start)) *(?:\r?\n|$)".encode())
FIRST_ROW = re.compile(rf"{START}(?:[,;\r\n]|$)".encode())
NUMBER = r"(?i)^(?:[+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?|nan)$"
# No sensor gives a value as large as a Unix time.
LARGEST_VALUE = 1e9


def recognises(source: Source) -> bool:
    head = source.head.removeprefix(codecs.BOM_UTF8)
    if SAMPLED_HEADER.match(head) or BEATS_HEADER.match(head):
        return True
    match _sensor(source):
        case "INFO":
            return b"initial time of the session" in head
        case "TAGS" | "IBI" if not head.strip():
            return True
        case "TAGS":
            return FIRST_ROW.match(head) is not None
    return False


def read(source: Source, settings: StudySettings) -> Recording:
    """One file of an export. Conductance and temperature files look alike, so the name says which it is."""
    sensor = _sensor(source)
    content = source.read_bytes().removeprefix(codecs.BOM_UTF8)
    if sensor == "INFO":
        return Recording(NAME, [], [Note("noted", "file", "describes the export and holds no samples")])
    if sensor == "TAGS":
        presses = sum(bool(line.strip()) for line in content.splitlines())
        return Recording(NAME, [], [Note("noted", "file", f"lists {presses} button presses, which are not used")])
    if not content.strip():
        return Recording(NAME, [], [Note("noted", "file", "is empty: the device found no beats")])
    if header := SAMPLED_HEADER.match(content):
        if sensor not in SAMPLED_CHANNELS:
            raise DiurnaError(
                f"{source.name} starts like an Empatica E4 file, but its name does not say which sensor it is from. "
                f"Give it back its name: one of {', '.join(f'{name}.csv' for name in SAMPLED_CHANNELS)}."
            )
        return _read_sampled(source, content, header, sensor)
    if header := BEATS_HEADER.match(content):
        return _read_beats(source, content, header)
    raise DiurnaError(f"{source.name} does not start with an Empatica E4 header. Use the file as it was exported.")


def _sensor(source: Source) -> str | None:
    """The last sensor named in the file's name, so that `S01_eda (2).csv` is still conductance."""
    words = re.findall("[A-Z]+", PurePath(source.name).stem.upper())
    return next((word for word in reversed(words) if word in {*SAMPLED_CHANNELS, "IBI", "TAGS", "INFO"}), None)


def _read_sampled(source: Source, content: bytes, header: re.Match[bytes], sensor: str) -> Recording:
    channels = SAMPLED_CHANNELS[sensor]
    columns, notes = _read_rows(source, content, header.end(), len(channels))
    time_ns = Signal.sampled(channels[0], columns[0], _start_ns(source, header), float(header["rate"])).time_ns
    if sensor == "ACC":
        columns = [counts / COUNTS_PER_G for counts in columns]
    return _recording([Signal(name, time_ns, values) for name, values in zip(channels, columns, strict=True)], notes)


def _read_beats(source: Source, content: bytes, header: re.Match[bytes]) -> Recording:
    (offset_s, interval_s), notes = _read_rows(source, content, header.end(), 2)
    time_ns = _start_ns(source, header) + np.rint(np.nan_to_num(offset_s) * SECOND_NS).astype(np.int64)
    return _recording([Signal("rr_ms", time_ns, np.where(np.isnan(offset_s), np.nan, interval_s * 1000))], notes)


def _recording(signals: list[Signal], notes: list[Note]) -> Recording:
    """A row with no value keeps its place in time, but gives no sample."""
    kept = []
    for signal in signals:
        missing = np.isnan(signal.values)
        if missing.any():
            notes.append(Note("dropped", "sample", "has no value", int(missing.sum()), signal.channel))
            signal = signal.take(~missing)
        if len(signal):
            kept.append(signal)
    return Recording(NAME, kept, notes if kept else [*notes, Note("noted", "file", "has a header and no samples")])


def _start_ns(source: Source, header: re.Match[bytes]) -> int:
    text = header["start"].decode()
    try:
        unix_s = datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp() if "-" in text else text
    except ValueError as error:
        raise DiurnaError(f"{source.name}, row 1: {text} is not a time. Use the file as it was exported.") from error
    return int(Decimal(str(unix_s)) * SECOND_NS)


def _read_rows(source: Source, content: bytes, first_byte: int, width: int) -> tuple[list[Floats], list[Note]]:
    """The columns of numbers below the header. A stray line is no sample, so it takes no place in time."""
    body = pa.py_buffer(content)[first_byte:]
    if not len(body):
        return [np.empty(0)] * width, []
    try:
        columns, strays = _parse(body, width, pa.float64())[0].columns, 0
        joined = False
    except pa.ArrowInvalid:
        columns, strays = _parse_among_stray_lines(body, width)
        joined = re.search(rf"(?m)^{START}(?:,|\r?$)".encode(), content[first_byte:]) is not None
    numbers = [column.to_numpy() for column in columns]
    if joined or any((np.abs(column) > LARGEST_VALUE).any() for column in numbers):
        raise DiurnaError(
            f"{source.name} has a second start time, or a number as large, among its samples. If several sessions "
            "were joined into this file, give each its own folder, as they were exported."
        )
    if strays > max(5, MAX_STRAY_SHARE * len(numbers[0])):
        raise DiurnaError(
            f"{source.name}: {strays} of {strays + len(numbers[0])} lines are not {width} comma-separated number(s) "
            "with a decimal point. A spreadsheet may have changed the file: use it as it was exported."
        )
    return numbers, [Note("dropped", "line", "is not a row of numbers", strays)] if strays else []


def _parse_among_stray_lines(body: pa.Buffer, width: int) -> tuple[list[pa.ChunkedArray], int]:
    table, wrong_width = _parse(pa.py_buffer(body.to_pybytes().decode("ascii", "replace").encode()), width, pa.string())
    texts = [pc.utf8_trim_whitespace(column) for column in table.columns]
    numeric = np.all([pc.match_substring_regex(text, NUMBER).to_numpy() for text in texts], axis=0)
    return [text.filter(numeric).cast(pa.float64()) for text in texts], wrong_width + int((~numeric).sum())


def _parse(body: pa.Buffer, width: int, kind: pa.DataType) -> tuple[pa.Table, int]:
    """As numbers, any stray line raises. As text, lines of another width are skipped and counted."""
    skipped = 0

    def skip(_: object) -> str:
        nonlocal skipped
        skipped += 1
        return "skip"

    names = [str(column) for column in range(width)]
    table = csv.read_csv(
        pa.BufferReader(body),
        csv.ReadOptions(column_names=names, use_threads=False),
        csv.ParseOptions(quote_char=False, invalid_row_handler=skip if kind == pa.string() else None),
        csv.ConvertOptions(column_types=dict.fromkeys(names, kind)),
    )
    return table, skipped
