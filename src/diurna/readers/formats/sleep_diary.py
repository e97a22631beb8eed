"""Sleep given as intervals: a table with a row for each sleep or stage, and columns for its start and end."""

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from diurna.core.arrays import Floats, Ints
from diurna.core.errors import DiurnaError
from diurna.core.quality import Note
from diurna.core.recording import DAY_NS, HOUR_NS, Clock, Recording
from diurna.readers.clock import local_to_utc
from diurna.readers.series import sleep_by_minute
from diurna.readers.tables.table import Table
from diurna.readers.tables.times import TimeKind, Times, holds_times_of_day, read_times

NAME = "sleep diary"

START_NAMES = (
    *("sleep_start", "sleep_onset", "sleep_start_time", "sleep_onset_time", "fell_asleep", "asleep_at"),
    *("bedtime", "bed_time", "bedtime_start", "lights_off"),
)
END_NAMES = (
    *("sleep_end", "sleep_offset", "sleep_end_time", "wake_time", "waketime", "wake_up", "wakeup", "wake_up_time"),
    *("woke_up", "woke", "wake", "waking", "bedtime_end", "lights_on"),
)
# Any interval has these, so they count only where the file's name or a column speaks of sleep.
BARE_START_NAMES, BARE_END_NAMES = ("start", "start_time", "onset", "from"), ("end", "end_time", "offset", "to", "stop")
STAGE_NAMES = ("asleep", "sleep_stage", "stage", "state", "type")
MORNING_NAMES, EVENING_NAMES = ("morning", "wake_date"), ("evening", "night", "night_of", "bed_date")
ABOUT_SLEEP = re.compile(r"(?i)sleep|diary|\bnaps?\b|night")
ASLEEP = r"^(1|1\.0|true|yes|.*sleep.*|night|nap|main|light|deep|core|rem|n?[1-4])$"
AWAKE = r"^(0|0\.0|false|no|w|a?wake.*|restless)$"
# 11pm, 11.30 pm, 23h30 and 2024-05-06 23.30, which are rewritten with a colon and minutes.
TYPED_TIMES = (
    (r"(?i)(^|\s)(\d\d?)\s*([ap]\.?m)", r"\1\2:00 \3"),
    (r"(?i)(^|\s)(\d\d?)\.(\d\d\s*[ap]\.?m)", r"\1\2:\3"),
    (r"(?i)(^|\s)(\d\d?)h([0-5]\d)$", r"\1\2:\3"),
    (r"(\d\s+)(\d\d?)\.([0-5]\d)$", r"\1\2:\3"),
)
DOTTED = re.compile(r"([01]?\d|2[0-4])(?:[.,:]([0-5]\d?))?")
# The decimals of hours that are rounded to a quarter. 75 is no number of minutes, so it needs no listing.
QUARTER_HOURS = {"0", "00", "25", "5", "50"}
# Times of day that lie further apart than this, such as 11:30 and 7:00, are on a 12-hour clock.
LONGEST_SLEEP_NS = 16 * HOUR_NS


def find_interval(table: Table) -> tuple[int, int] | None:
    """The columns of start and end, if this table is a diary."""
    stage = table.find(*STAGE_NAMES)
    about_sleep = ABOUT_SLEEP.search(table.name.rpartition("/")[2]) or table.find(*STAGE_NAMES[:2]) is not None
    if not about_sleep and stage is not None:
        about_sleep = pc.match_substring(pc.unique(table.text(stage)), "sleep", ignore_case=True).true_count > 0
    start = table.find(*START_NAMES, *(BARE_START_NAMES if about_sleep else ()))
    end = table.find(*END_NAMES, *(BARE_END_NAMES if about_sleep else ()))
    if start is None or end is None:
        return None
    table = _with_typed_times(table, start, end)
    # Under the same headings, a table of daily values has hours or minutes as numbers.
    timed = holds_times_of_day(table, start) or read_times(table, start).usual_kind in (TimeKind.LOCAL, TimeKind.UTC)
    return (start, end) if timed else None


def with_sleep(rest: Recording, table: Table, interval: tuple[int, int], timezone: str | None) -> Recording:
    """Add a diary's sleep to what its other columns gave, such as a daily score. A fault in it loses none of that."""
    try:
        diary = _read_diary(table, *interval, timezone)
    except DiurnaError as error:
        if not rest.signals:
            raise
        return replace(rest, notes=[*rest.notes, Note("dropped", "channel", str(error), channel="asleep")])
    used = {" ".join(table.headings[column].lower().split()) for column in interval}
    notes = [note for note in rest.notes if note.channel not in used] + diary.notes
    others = [signal for signal in rest.signals if signal.channel not in used]
    signals, name = others + diary.signals, f"{rest.format} with a {NAME}" if others else NAME
    return replace(rest, format=name, signals=signals, notes=notes, local_channels=diary.local_channels)


def _read_diary(table: Table, start: int, end: int, timezone: str | None) -> Recording:
    """`asleep` for each minute of each row. A row with a blank time is a night that was not filled in."""
    table = _with_typed_times(table, start, end)
    starts, ends = (read_times(table, column, None, [timezone] if timezone else []) for column in (start, end))
    filled = table.filled(start) & table.filled(end)
    lacks_pm = np.zeros(len(table), dtype=bool)
    if starts.usual_kind == TimeKind.ELAPSED:
        lacks_pm = filled & (starts.ns < 13 * HOUR_NS) & ((ends.ns - starts.ns) % DAY_NS > LONGEST_SLEEP_NS)
        lacks_pm &= ~np.asarray(pc.match_substring_regex(table.text(start), "(?i)m"))
        starts = _dated_starts(table, Times((starts.ns + 12 * HOUR_NS * lacks_pm) % DAY_NS, starts.kinds), ends)
    if ends.usual_kind == TimeKind.ELAPSED and starts.usual_kind == TimeKind.LOCAL:
        kinds = np.where(ends.kinds == TimeKind.ELAPSED, TimeKind.LOCAL, ends.kinds)
        ends = Times(starts.ns + (ends.ns - starts.ns) % DAY_NS, kinds)
    kind = starts.usual_kind
    for column, times in ((start, starts), (end, ends)):
        problem = ", which is not a time like the others. Write it as 2024-03-01 23:30."
        table.refuse(filled & ((times.kinds != kind) | (kind == TimeKind.ELAPSED)), column, problem)
    length_ns = ends.ns - starts.ns
    problem = f", which is not within a day after {table.headings[start]}. Check the dates."
    table.refuse(filled & ((length_ns < 0) | (length_ns > DAY_NS)), end, problem)

    asleep = _stages(table)
    kept = filled & ~np.isnan(asleep)
    edges_ns: Ints = np.column_stack([starts.ns[kept], ends.ns[kept]])
    clock: Clock = "utc" if kind == TimeKind.UTC or timezone else "local"
    is_placed = kind == TimeKind.LOCAL and timezone and kept.any()
    if timezone and is_placed:
        edges_ns = local_to_utc(edges_ns.ravel(), timezone)[0].reshape(-1, 2)
    # Wakings are often listed inside a sleep, so they are laid on top.
    spans = sorted(zip(*edges_ns.T.tolist(), (asleep[kept] == 1).tolist(), strict=True), key=lambda span: not span[2])
    notes = [
        Note("repaired", "line", "its start was read on a 12-hour clock", int(lacks_pm.sum()), "asleep"),
        Note("dropped", "line", "has no start or no end", int((~filled).sum()), "asleep"),
        Note("dropped", "stage", "is neither sleep nor wake", int((filled & ~kept).sum()), "asleep"),
    ]
    return Recording(
        NAME, [sleep_by_minute(table.name, spans, clock)], notes, local_channels=["asleep"] if is_placed else []
    )


def _with_typed_times(table: Table, *places: int) -> Table:
    columns = list(table.columns)
    for place, times in _dotted_times(table, places).items():
        columns[place] = pa.chunked_array([times], pa.string())
    for place in places:
        for pattern, tidy in TYPED_TIMES if columns[place].type == pa.string() else ():
            columns[place] = pc.replace_substring_regex(columns[place], pattern, tidy)
    return replace(table, columns=columns)


def _dotted_times(table: Table, places: tuple[int, ...]) -> dict[int, list[str]]:
    """Columns of times such as 23.30, with a colon, unless they may be decimal hours. A spreadsheet writes 23.3."""
    cells = {place: table.text(place) for place in places}
    if not all(pc.all(pc.match_substring_regex(texts, rf"^({DOTTED.pattern})?$")).as_py() for texts in cells.values()):
        return {}
    found = {place: [DOTTED.fullmatch(text) for text in texts.to_pylist()] for place, texts in cells.items()}
    minutes = {time[2] for times in found.values() for time in times if time and time[2]}
    may_be_decimal = minutes <= QUARTER_HOURS and minutes != {"00"}
    if may_be_decimal or all(len(digits) == 1 for digits in minutes):
        return {}
    return {
        place: [f"{time[1]}:{time[2] or '':0<2}" if time else "" for time in times] for place, times in found.items()
    }


def _dated_starts(table: Table, starts: Times, ends: Times) -> Times:
    """Times of day get their date from a column that says whether it is the evening's or the morning's."""
    morning, evening, bare = table.find(*MORNING_NAMES), table.find(*EVENING_NAMES), table.find("date")
    column = next((place for place in (morning, evening, bare) if place is not None), None)
    if column is None:
        raise table.missing_column(*MORNING_NAMES[:1], *EVENING_NAMES[:1])
    if morning is None and evening is None:
        date = table.headings[column]
        line = f'morning = "{date}" or evening = "{date}"'
        table.ask(f"{date} may be the evening on which a sleep began, or the morning on which it ended.", line)
    dates = read_times(table, column)
    if morning is not None:
        start_ns = dates.ns + ends.ns - (ends.ns - starts.ns) % DAY_NS
    else:
        # Whoever falls asleep at 00:30 has done so in the night of the evening before.
        start_ns = dates.ns + starts.ns + DAY_NS * (starts.ns < 12 * HOUR_NS)
    is_dated = (starts.kinds == TimeKind.ELAPSED) & np.isin(dates.kinds, (TimeKind.DATE, TimeKind.LOCAL))
    return Times(start_ns, np.where(is_dated, TimeKind.LOCAL, TimeKind.UNREADABLE))


def _stages(table: Table) -> Floats:
    """1 for sleep, 0 for waking, and NaN for anything else, such as time in bed."""
    if (column := table.find(*STAGE_NAMES)) is None:
        return np.ones(len(table))
    words = pc.utf8_lower(table.text(column))
    is_awake, is_asleep = (np.asarray(pc.match_substring_regex(words, pattern)) for pattern in (AWAKE, ASLEEP))
    return np.select([is_awake, is_asleep | ~table.filled(column)], [0.0, 1.0], np.nan)
