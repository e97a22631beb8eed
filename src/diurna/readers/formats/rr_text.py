"""Beat intervals as plain text, in seconds or milliseconds: EliteHRV, Kubios input and Holter lists."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

import numpy as np
import pandas as pd

from diurna.core.arrays import Floats, Ints
from diurna.core.channels import KNOWN_CHANNELS
from diurna.core.errors import DiurnaError
from diurna.core.quality import Note
from diurna.core.recording import MILLISECOND_NS, Recording, Signal
from diurna.readers.clock import start_of
from diurna.readers.series import anchored, summed_ns
from diurna.readers.source import Source
from diurna.readers.tables.files import NO_DELIMITER
from diurna.readers.tables.rows import SPACES, after_lines, as_utf8, head_as_utf8, head_lines, read_rows
from diurna.readers.tables.table import name_key
from diurna.settings.study import StudySettings

NAME = "R-R text"

NUMBER = r"[+-]?(?:\d+(?:[.,]\d*)?|\.\d+)(?:[eE][+-]?\d+)?"
BEAT_LABEL = r"[A-Za-z?+~|/]{1,8}"
TIME_OF_DAY = r"\d\d?:\d\d:\d\d(?:[.,]\d+)?"
KINDS = re.compile(f"(?P<n>{NUMBER})|(?P<l>{BEAT_LABEL})|(?P<t>{TIME_OF_DAY})")
DIGITS_AS_ZEROS = str.maketrans("123456789", "0" * 9)
BEAT_WORDS = re.compile(r"(?<![a-z_])ms\b|(?<![a-z])(?:r-?ri?|ibi|nni?|hrv|intervals?|duration|beats?)(?![a-z])", re.I)
COLUMN_NAME = re.compile(r"(?!(?:na|nan|inf)$)[a-z][\w.-]*(?: ?[(\[].*)?", re.IGNORECASE)
# Conductance in µS looks much like intervals in seconds.
OTHER_SIGNALS = re.compile(r"(?<![a-z])(?:eda|gsr|temp|acc|ppg|bvp|steps|activity)(?![a-z])", re.IGNORECASE)
# EliteHRV names a reading by its local start.
NAMED_START = re.compile(r"(?<!\d)(\d{4})-(\d\d)-(\d\d)[ _T](\d\d)[-_.:](\d\d)[-_.:](\d\d)(Z|\+\d{4}\b|)")
ONE_ROW = re.compile(rb"\s*(?:[\d.]+[,;\t ]+){20,}[\d.]*\s*")
# A single column is tried last, since there a comma is a decimal mark.
SEPARATORS = (";", SPACES, ",", NO_DELIMITER)
# Stated times that agree with the intervals this closely are the beats' own.
EXACT_MS = 10
BLOCK_VALUES, FEWEST_ROWS = 60, 3
LONGEST_BREATH_MS = 20_000
SAY_WHICH = (
    "If these are R-R intervals, put 'rr' in the file's name or in a line above them. Otherwise save them as a table "
    "with a `time` column, under their channel's name, such as ppg."
)


@dataclass(frozen=True)
class Layout:
    """Where the intervals are. `elapsed` is a column of seconds or milliseconds since the start.

    `time_of_day` is a column such as 14:30:00.25, which shows the gaps but gives no date.
    """

    skipped_lines: int
    separator: str
    width: int
    time_of_day: int | None
    intervals: int | None
    elapsed: int | None = None
    elapsed_unit_ms: int = 1000


def recognises(source: Source) -> bool:
    return _layout(source) is not None


def read(source: Source, settings: StudySettings) -> Recording:
    layout = _layout(source)
    assert layout is not None
    content = _in_lines(as_utf8(source.read_bytes()))
    named_beats = BEAT_WORDS.search(" ".join([source.place.stem, *head_lines(content, layout.skipped_lines)]))
    if not named_beats and (other := OTHER_SIGNALS.search(source.place.stem)):
        raise DiurnaError(f"{source.name} is a list of numbers, and its name suggests '{other[0]}'. {SAY_WHICH}")
    body = after_lines(content, layout.skipped_lines)
    columns = [column for column in (layout.intervals, layout.elapsed) if column is not None]
    texts = [] if layout.time_of_day is None else [layout.time_of_day]
    rows, notes = read_rows(source.name, body, layout.separator, layout.width, columns, texts)
    for column in texts:
        rows[column] = _seconds_of_day(rows[column])
    whole = rows[(rows[columns[0]].between(0, 1e9, "right" if layout.intervals is not None else "both"))].dropna()
    notes.append(Note("dropped", "line", "holds no interval", len(rows) - len(whole)))

    if layout.intervals is None:
        beat_ms = whole[layout.elapsed].to_numpy() * 1000
        rr_ms, time_ns = np.diff(beat_ms), np.rint(beat_ms[1:] * MILLISECOND_NS).astype(np.int64)
    else:
        values = whole[layout.intervals].to_numpy()
        in_seconds = np.median(values) < 10
        # With a mark for thousands, 1,012 ms reads as a number of seconds among milliseconds.
        scaled = values < 100 if in_seconds else (values < 10) & ((values % 1 > 0) | (values == 1))
        rr_ms = np.where(scaled, np.round(values * 1000, 6), values)
        notes.append(Note("repaired", "sample", "was in seconds, and is converted to ms", int(scaled.sum()), "rr_ms"))
        if not named_beats and _is_wave(rr_ms):
            raise DiurnaError(
                f"{source.name} looks like a smooth wave, such as a pulse wave, and gives no sampling rate. {SAY_WHICH}"
            )
        if layout.elapsed is not None:
            time_ns = _beat_times_ns(rr_ms, whole[layout.elapsed].to_numpy() * layout.elapsed_unit_ms)
        elif layout.time_of_day is not None:
            seconds = np.unwrap(whole[layout.time_of_day].to_numpy(), period=86_400)
            time_ns = _beat_times_ns(rr_ms, (seconds - seconds[0]) * 1000 + rr_ms[0])
        else:
            time_ns = summed_ns(rr_ms)

    start = None
    if named := NAMED_START.search(source.place.name):
        with suppress(ValueError):
            start = datetime.fromisoformat("{}-{}-{}T{}:{}:{}{}".format(*named.groups()))
            notes.append(Note("noted", "file", f"starts at the {'' if named[7] else 'local '}time in its name"))
    start_ns, clock = start_of(start, settings.timezone)
    return Recording(NAME, [Signal("rr_ms", start_ns + time_ns, rr_ms, clock)], notes)


def _is_wave(rr_ms: Floats) -> bool:
    """Deep breathing makes intervals rise and fall smoothly too, but neither so far nor so slowly."""
    blocks = rr_ms[: min(len(rr_ms) // BLOCK_VALUES, 50) * BLOCK_VALUES].reshape(-1, BLOCK_VALUES)
    if len(blocks) < 4 or not np.diff(blocks.ravel()).std():
        return False
    swings, steps = np.ptp(blocks, axis=1), np.diff(blocks.ravel())
    wide_and_smooth = (swings > 0.7 * blocks.mean(axis=1)) & (np.diff(blocks).std(axis=1) < 0.9 * blocks.std(axis=1))
    likeness = np.correlate(steps, steps, "full")[len(steps) - 1 :] / (steps @ steps)
    unlike = np.argmax(likeness < 0)
    cycle_ms = (unlike + likeness[unlike:].argmax()) * np.median(blocks)
    return bool(wide_and_smooth.mean() > 0.5 or (likeness[1] > 0.5 and cycle_ms > LONGEST_BREATH_MS))


def _beat_times_ns(rr_ms: Floats, stated_ms: Floats) -> Ints:
    """Exact times show even one missed beat. They may mark either end of the interval. Coarse ones only anchor."""
    for ends_ms in (stated_ms, stated_ms + rr_ms):
        if np.median(np.abs(np.diff(ends_ms) - rr_ms[1:])) <= min(EXACT_MS, np.median(np.abs(np.diff(rr_ms))) / 2):
            return np.asarray(np.rint(ends_ms * MILLISECOND_NS), dtype=np.int64)
    return anchored(summed_ns(rr_ms), (stated_ms * MILLISECOND_NS).astype(np.int64), prompt_within=3)


def _in_lines(content: bytes) -> bytes:
    """Some apps write all the intervals in one row."""
    in_one_row = b"\n" not in content[:2000].strip() and ONE_ROW.fullmatch(content[:2000])
    return re.sub(rb"[,;\t ]+", b"\n", content) if in_one_row else content


def _layout(source: Source) -> Layout | None:
    lines = head_lines(_in_lines(head_as_utf8(source.head)), 80)
    lines = lines[:-1] if len(lines) > 20 else lines
    # Most lines differ only in their digits, and so have one shape.
    masked = [line.translate(DIGITS_AS_ZEROS) for line in lines]
    # No row of intervals has a date, which settles it for most tables.
    if sum("0-0" not in line for line in masked) < FEWEST_ROWS:
        return None
    for separator in SEPARATORS:
        shape_of = {line: "".join(map(_kind_of, _cells(line, separator))) for line in set(masked)}
        shapes = [shape_of[line] for line in masked]
        shape = max(dict.fromkeys(shapes), key=lambda shape: shapes.count(shape) * ("n" in shape))
        first = shapes.index(shape)
        if "?" in shape or not 1 <= shape.count("n") <= 3 or shapes.count(shape) < 0.8 * sum(map(bool, lines[first:])):
            continue
        if len(shape) == 1 and separator != NO_DELIMITER:
            continue
        # A first row with one spoilt cell is no heading.
        first -= first > 0 and len(shapes[first - 1]) == len(shape) and "n" in shapes[first - 1] and "l" not in shape
        if _heads_other_data([line for line in lines[:first] if line], shape):
            continue
        table = [_cells(line, separator) for line, found in zip(lines, shapes, strict=True) if found == shape]
        columns = {
            index: np.array([float(row[index].replace(",", ".")) for row in table])
            for index, kind in enumerate(shape)
            if kind == "n"
        }
        time_of_day = shape.index("t") if "t" in shape else None
        if len(table) < FEWEST_ROWS:
            continue
        if time_of_day is not None and not _keeps_pace([row[time_of_day] for row in table]):
            continue
        # Holter lists may end with a code for the kind of beat, in which 0 is normal. "812,0" is one number.
        if len(columns) > 1 and separator != "," and np.median(columns[max(columns)]) == 0:
            del columns[max(columns)]
        if found := _roles(columns):
            return Layout(first, separator, len(shape), time_of_day, *found)
    return None


def _cells(line: str, separator: str) -> list[str]:
    return [cell.strip() for cell in re.split(separator, line)]


def _seconds_of_day(texts: pd.Series) -> Floats:
    return np.asarray(pd.to_timedelta(texts.str.replace(",", "."), errors="coerce").dt.total_seconds())


def _keeps_pace(times_of_day: list[str]) -> bool:
    """A row for each beat, and not a summary such as HRV for each minute."""
    return bool(np.median(np.diff(_seconds_of_day(pd.Series(times_of_day)))) < 2.5)


def _kind_of(cell: str) -> str:
    return str(found.lastgroup) if (found := KINDS.fullmatch(cell)) else "?"


def _heads_other_data(above: list[str], shape: str) -> bool:
    """Whether the lines above the numbers make them a plain table. Its row "10,5" is no number with a comma."""
    if not above:
        return False
    names = re.split("[,;\t] ?", above[-1])
    if (KNOWN_CHANNELS.keys() - {"rr_ms"}).intersection(map(name_key, names)):
        return True
    is_heading = all(map(COLUMN_NAME.fullmatch, names))
    return not BEAT_WORDS.search(" ".join(above)) and (len(shape.replace("l", "")) > 1 or is_heading)


def _roles(columns: dict[int, Floats]) -> tuple[int | None, int | None, int] | None:
    """The columns of intervals and of elapsed time, if every number is one of those, a rate or a row number."""
    if not all((np.abs(values) < 1e8).all() for values in columns.values()):
        return None
    for index, values in columns.items():
        typical = float(np.median(values))
        if len(columns) == 1 and (np.diff(values) > 0).all() and 0.25 <= np.median(np.diff(values)) < 2.5:
            return None if (values % 1 == 0).all() else (None, index, 1000)
        if not (0.25 <= typical <= 2.5 or 250 <= typical <= 2500) or (typical < 10 and not (values % 1).any()):
            continue
        rr_ms = values * 1000 if typical < 10 else values
        elapsed, unit_ms, explained = None, 1000, 1
        for other, numbers in columns.items():
            if other == index:
                continue
            if (np.diff(numbers) == 1).all() or np.median(np.abs(numbers * rr_ms / 60_000 - 1)) < 0.02:
                explained += 1
                continue
            for scale in (1, 1000):
                if (
                    min(np.median(np.abs(np.diff(numbers) * scale - part)) for part in (rr_ms[1:], rr_ms[:-1]))
                    <= EXACT_MS
                ):
                    elapsed, unit_ms, explained = other, scale, explained + 1
        if explained == len(columns):
            return index, elapsed, unit_ms
    return None
