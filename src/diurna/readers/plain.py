"""A plain recording: a CSV, TSV, .xlsx or Parquet table with `time` and then any channels."""

import re

import numpy as np

from diurna.core.arrays import Floats
from diurna.core.channels import KNOWN_CHANNELS, describe_channel
from diurna.core.errors import DiurnaError
from diurna.core.quality import Note
from diurna.core.recording import DAY_NS, Clock, Recording, Signal
from diurna.readers.source import Source
from diurna.readers.table import Table
from diurna.readers.table_files import PARQUET_START, read_table
from diurna.readers.table_numbers import read_numbers
from diurna.readers.table_times import TimeKind, Times, read_times
from diurna.settings.study import UNITS, ChannelSettings, StudySettings

NAME = "plain table"

TIME_NAMES = ("time", "timestamp", "datetime", "date_time", "time_s", "time_ms", "time_us", "time_ns", "date")
CLOCKS: dict[TimeKind, Clock] = {TimeKind.UTC: "utc", TimeKind.LOCAL: "local", TimeKind.ELAPSED: "none"}
TIME_HEADING = re.compile(rb'(?im)(?:^|[,;\t|\r\xbf\xfe])[ "]*(?:time|timestamp|datetime|date)[ "]*[,;\t|]')


def recognises(source: Source) -> bool:
    """Any table may be one under the user's own column names, so this format is tried last."""
    return (
        source.head.startswith(PARQUET_START)
        or source.name.lower().endswith((".csv", ".tsv", ".xlsx"))
        or TIME_HEADING.search(source.head.replace(b"\0", b"")) is not None
    )


def read(source: Source, settings: StudySettings) -> Recording:
    spelling = settings.spelling_of("recordings")
    known = [*KNOWN_CHANNELS, *settings.channels]
    table = read_table(source, [*TIME_NAMES, *known], spelling, skip_stray=True)
    time_column, date_column = table.require(*TIME_NAMES), table.find("date")
    times = read_times(table, time_column, date_column)
    times.kinds[times.kinds == TimeKind.DATE] = TimeKind.LOCAL
    kind = times.usual_kind
    if kind == TimeKind.UNREADABLE:
        table.refuse(table.filled(time_column), time_column, ", which is not a time. Write it as 2024-03-01 14:30:00.")
        return Recording(NAME, [], [Note("noted", "file", "holds no samples")])
    timed = times.kinds == kind
    untimed = table.take(~timed)
    stray_lines = table.stray_lines + int(np.any([untimed.filled(n) for n in range(len(table.columns))], axis=0).sum())
    table, times = table.take(timed), times[timed]
    if kind == TimeKind.ELAPSED:
        times = _past_midnight(table, time_column, times)
    notes = [Note("dropped", "line", "not a row of the table", stray_lines)]
    signals = []
    for channel, column in table.other_columns([time_column, date_column, table.find("person")], known).items():
        numbers = read_numbers(table, column)
        if not numbers.is_numeric:
            reason = "holds text, not numbers" if numbers.unreadable.any() else "holds no values"
            notes.append(Note("dropped", "column", reason, channel=channel))
            continue
        notes.append(Note("dropped", "sample", "not a number", int(numbers.unreadable.sum()), channel))
        signal = Signal(channel, times.ns, _in_our_unit(numbers.values, channel, settings), CLOCKS[kind])
        present = np.isfinite(signal.values)
        signals.append(signal if present.all() else signal.take(present))
    if not signals and table.stray_lines > len(table):
        raise DiurnaError(f"{source.name}: most lines do not have one cell for each heading. Export it again.")
    return Recording(NAME, signals, [note for note in notes if note.count])


def _past_midnight(table: Table, column: int, times: Times) -> Times:
    """Times of day with no date start again at midnight."""
    if ":" not in str(table.columns[column][0]):
        return times
    days = np.rint(-np.diff(times.ns, prepend=times.ns[0]) / DAY_NS).astype(np.int64).cumsum()
    return Times(times.ns + days * DAY_NS, times.kinds)


def _in_our_unit(values: Floats, channel: str, settings: StudySettings) -> Floats:
    declared = settings.channels.get(channel, ChannelSettings())
    if declared.missing:
        values[np.isin(values, declared.missing)] = np.nan
    if declared.unit is None:
        return values
    factor, offset = UNITS[describe_channel(channel).unit][declared.unit]
    return values * factor + offset
