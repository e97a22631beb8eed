"""A plain recording: a CSV, TSV, .xlsx or Parquet table with `time` and then any channels."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from diurna.core.arrays import Bools, Floats, Ints
from diurna.core.channels import ACCELERATION, BEAT_CHANNELS, KNOWN_CHANNELS, describe_channel
from diurna.core.errors import DiurnaError
from diurna.core.quality import Note
from diurna.core.recording import (
    DAY_NS,
    MINUTE_NS,
    PLAIN_TABLE,
    SECOND_NS,
    Clock,
    Recording,
    Signal,
    Stay,
    drop_missing,
    find_stays,
)
from diurna.readers.clock import in_order, local_to_utc
from diurna.readers.formats import sleep_diary
from diurna.readers.parts import PART_BYTES, is_level, is_wave, with_clean_cuts
from diurna.readers.source import Source
from diurna.readers.tables.clocks import read_placed_times, read_zoned_times
from diurna.readers.tables.files import PARQUET_START, is_text, read_blocks, read_overview, read_table
from diurna.readers.tables.intervals import by_minute, find_start_and_end
from diurna.readers.tables.numbers import read_numbers
from diurna.readers.tables.records import STATISTICAL
from diurna.readers.tables.reshape import by_channel, only_kept, reshaped, with_fields
from diurna.readers.tables.rows import StrayLines, refuse_many_strays
from diurna.readers.tables.table import Table, mapped_names, name_key
from diurna.readers.tables.times import TIME_NAMES, TimeKind, Times, holds_times_of_day
from diurna.readers.tables.zones import find_zone_column
from diurna.settings.channels import UNITS
from diurna.settings.study import SourceSettings, StudySettings

NAME = PLAIN_TABLE

CLOCKS: dict[TimeKind, Clock] = {TimeKind.UTC: "utc", TimeKind.LOCAL: "local", TimeKind.ELAPSED: "none"}
TIME_HEADING = re.compile(rb'(?im)(?:^|[,;\t|\r\xbf\xfe])[ "]*(?:time|timestamp|datetime|date)[ "]*[,;\t|]')
PERSON_KEY = re.compile(r"(?:person|participant|subject|subj|patient|user)(?:_?(?:id|code|number|no))?|pid")
DEVICE_KEY = re.compile(r"(?:data_)?(?:source|device)(?:_?(?:id|name))?")
LABEL_KEY = re.compile(r"(?:.*_)?(?:id|index|serial)|logid|unnamed_\d+|row")
# Two numbers of three digits or more, or with decimals. "1 012" is one number, and "(12)" is a spreadsheet's -12.
SEVERAL_NUMBERS = r"(?:\d{3}|\.\d+)(?:[ ;|/]+|, +)-?(?:\d{3}|\d\.)|^\[-?\d|^\(-?[\d.]+[, ]|\d{3},\d{3,4},\d{3}"
UNTIMED = "has no time, or one unlike the others"
# A stay abroad that is shorter than a file's length over this may go unseen.
OFFSET_ROWS = 1000
# The places of the time, the date and the zone.
ClockColumns = tuple[int, int | None, int | None]


def recognises(source: Source) -> bool:
    """Any table may be one under the user's own column names, so this format is tried last."""
    return (
        source.head.startswith(PARQUET_START)
        or source.name.lower().endswith((".csv", ".tsv", ".xlsx", *STATISTICAL))
        or TIME_HEADING.search(source.head.replace(b"\0", b"")) is not None
    )


def read(source: Source, settings: StudySettings) -> Recording:
    table = read_table(source, *_names_and_spelling(source, settings), skip_stray=True)
    return _read_rows(table, source, settings)


def read_parts(source: Source, settings: StudySettings) -> Iterator[Recording]:
    """A long table of waves, a block of rows at a time. Any other gives nothing here, and is read whole."""
    names, spelling = _names_and_spelling(source, settings)
    if not is_text(source) or spelling.one_a_day or (spelling.every_s and spelling.where):
        return
    overview = replace(read_overview(source, names, spelling), findings={})
    blocks = (replace(one, findings=overview.findings) for one in read_blocks(source, names, spelling, PART_BYTES))
    try:
        signals = [in_order(drop_missing(signal)[0]) for signal in _read_rows(overview, source, settings).signals]
    except DiurnaError:
        # The same fault is looked for where its row's number is known.
        for block in blocks:
            _read_rows(block, source, settings)
        raise
    levels = {signal.channel: signal for signal in signals if len(signal) and is_level(signal, settings)}
    time = overview.find(*TIME_NAMES)
    if not any(is_wave(signal, settings) for signal in signals) or _device_numbers(overview) is not None:
        return
    if signals[0].clock != "none" or time is None or not holds_times_of_day(overview, time):
        for part in with_clean_cuts(_read_each(blocks, source, settings), settings.timezone):
            yield replace(part, overview=levels)


def _read_each(blocks: Iterator[Table], source: Source, settings: StudySettings) -> Iterator[Recording]:
    """A column is reported as left out only at the end, and if no block had a use for it."""
    strays, used, on_columns = StrayLines(source.name), set[str](), dict[Note, None]()
    for block in blocks:
        strays.add(block.stray_lines, len(block))
        part = _read_rows(block, source, settings)
        used |= {signal.channel for signal in part.signals}
        on_columns |= {note: None for note in part.notes if note.unit in ("column", "channel")}
        yield replace(part, notes=[note for note in part.notes if note not in on_columns])
    strays.refuse_many()
    yield replace(part, signals=[], notes=[note for note in on_columns if note.channel not in used], stays=[])


def _names_and_spelling(source: Source, settings: StudySettings) -> tuple[list[str], SourceSettings]:
    return [*TIME_NAMES, *KNOWN_CHANNELS, *settings.channels], source.layout or settings.spelling_of("recordings")


def _read_rows(table: Table, source: Source, settings: StudySettings) -> Recording:
    table.refuse_broken_rows()
    known = [*KNOWN_CHANNELS, *settings.channels]
    notes = [Note("dropped", "line", "does not have one cell for each heading", table.stray_lines)]
    notes += _unread_sheets(table)
    whole = reshaped(with_fields(table, source.fields))
    if not (interval := sleep_diary.find_interval(only_kept(whole))) and not find_start_and_end(whole):
        _time_column(whole)
    if table.findings is None:
        refuse_many_strays(source.name, table.stray_lines, len(table))
    refuse_several_people(whole)
    # A diary with a column of dates may hold daily values too.
    has_samples = not interval or (whole.find(*TIME_NAMES) not in (None, *interval) and whole.find("asleep") is None)
    tables = (by_minute(part, known, settings.kind_of) for part in by_channel(whole) if has_samples)
    parts = [_read_channels(part, known, settings) for part in tables]
    notes += _absent_columns(whole, settings)
    notes += [note for part in parts for note in part.notes]
    signals = [signal for part in parts for signal in part.signals]
    stays = sorted(stay for part in parts for stay in part.stays)
    offset_s = stays[0].offset_s if len({stay.offset_s for stay in stays}) == 1 else None
    recording = Recording(NAME, signals, [note for note in notes if note.count], offset_s, stays)
    return sleep_diary.with_sleep(recording, whole, interval, settings.timezone) if interval else recording


def _read_channels(table: Table, known: list[str], settings: StudySettings) -> Recording:
    time_column, date_column = _time_column(table), table.find("date")
    zone_column, zones = find_zone_column(table, time_column), [settings.timezone] if settings.timezone else []
    times = read_placed_times(table, time_column, date_column, zone_column, zones)
    _settle_utc(table, time_column, times)
    times = _on_one_clock(times, settings.timezone)
    kind = table.throughout("kind", time_column, times.usual_kind or None) or TimeKind.UNREADABLE
    if zones and {kind, times.usual_kind} == {TimeKind.UTC, TimeKind.LOCAL}:
        kind = times.usual_kind
    if kind == TimeKind.UNREADABLE:
        table.refuse(table.filled(time_column), time_column, ", which is not a time. Write it as 2024-03-01 14:30:00.")
        return Recording(NAME, [])
    notes = []
    timed = times.kinds == kind.value
    if not timed.all():
        untimed = table.take(~timed)
        filled = np.any([untimed.filled(column) for column in range(len(table.columns))], axis=0)
        notes.append(Note("dropped", "line", UNTIMED, int(filled.sum())))
        table, times = table.take(timed), times[timed]
    if not len(table):
        return Recording(NAME, [], notes)
    if kind == TimeKind.ELAPSED and holds_times_of_day(table, time_column):
        # With no date beside them, times of day start again at midnight.
        times.ns[1:] += np.rint(-np.diff(times.ns) / DAY_NS).astype(np.int64).clip(0).cumsum() * DAY_NS
    clock_columns = time_column, date_column, zone_column
    if (dates_ns := _dates_shown(table, times, clock_columns, zones)) is not None:
        reason = "is stamped with a day's start or end, and counts for the date that it shows"
        midnights_ns = local_to_utc(dates_ns, zones[0])[0] if zones and kind == TimeKind.UTC else dates_ns
        notes.append(Note("repaired", "line", reason, int((midnights_ns != times.ns).sum())))
        times, kind = replace(times, ns=dates_ns), TimeKind.LOCAL
    stays = _stays(table, times, clock_columns, zones) if kind == TimeKind.UTC else []
    signals, axes, devices = [], [], _devices(table, times.ns)
    used = [time_column, date_column, zone_column, find_person(table)]
    for channel, column in table.other_columns(used, known).items():
        if channel not in known and LABEL_KEY.fullmatch(table.keys[column]):
            notes.append(Note("dropped", "column", f"{channel} is a label, not a measurement", 1, channel))
            continue
        cells, rows = _one_number_a_cell(table, column) if channel in BEAT_CHANNELS else (table, slice(None))
        numbers = read_numbers(cells, column)
        has_numbers, has_text = np.isfinite(numbers.values).any(), numbers.unreadable.any()
        is_numeric = (has_numbers or None) if channel in known or not has_text else numbers.is_numeric
        if not table.throughout("holds numbers", column, is_numeric):
            reason = f"{channel} holds text, not numbers" if has_text or has_numbers else f"{channel} holds no values"
            notes.append(Note("dropped", "channel" if has_text and channel in known else "column", reason, 1, channel))
            continue
        notes.append(Note("dropped", "sample", "not a number", int(np.count_nonzero(numbers.unreadable)), channel))
        signal = Signal(channel, times.ns[rows], _in_our_unit(numbers.values, channel, settings), CLOCKS[kind])
        if channel not in ACCELERATION:
            signals += _by_device(signal, np.isfinite(signal.values), None if devices is None else devices[rows])
        else:
            axes.append(signal)
    if axes:
        # The axes keep the same rows, so that they get the same times.
        present = np.any([np.isfinite(axis.values) for axis in axes], axis=0)
        signals += [part for axis in axes for part in _by_device(axis, present, devices)]
    return Recording(NAME, signals, notes, stays=stays)


def _unread_sheets(table: Table) -> list[Note]:
    """They may be other days, other channels or other people, so they are not joined by a guess."""
    cure = "only one sheet of a workbook is read. Save this one as a file of its own"
    return [Note("dropped", "sheet", f"{sheet.name}: {cure}") for sheet in table.other_sheets if len(sheet)]


def _absent_columns(table: Table, settings: StudySettings) -> list[Note]:
    """Those that a source names, where it is for one kind of file and its channels are columns."""
    layout = table.spelling
    if len(layout.files) != 1 or table.find("value") is not None:
        return []
    for_all = {"person", *settings.spelling_of("recordings").columns}
    names = [name for name in (*layout.columns, *(layout.keep or ())) if name not in for_all and not name.endswith("*")]
    return [
        Note("noted", "column", f"{name} is named in study.toml, and is not here")
        for name in names
        if table.find(name) is None
    ]


def _time_column(table: Table) -> int:
    # pandas saves an index of times under no heading.
    indexed = table.headings[:1] == [""] and len(table) and ":" in str(table.columns[0][0])
    column = table.find(*TIME_NAMES)
    if column is None and not indexed:
        raise table.missing_column("time")
    return column or 0


def find_person(table: Table) -> int | None:
    named = next((place for place, key in enumerate(table.keys) if PERSON_KEY.fullmatch(key)), None)
    column = table.find("person")
    return named if column is None else column


def refuse_several_people(table: Table) -> None:
    """Several people's rows in one file would be averaged into one person."""
    column = find_person(table)
    # A bare id that is new on most rows numbers the rows.
    for place, most in ((column, len(table)), (table.find("id"), len(table) / 2)):
        if place is not None and 1 < _count_ids(table, place) <= most:
            raise DiurnaError(
                f"{table.name} holds several people, going by its column {table.headings[place]!r}. Put it "
                "directly in a study's recordings/, or in a source with no {person} in its pattern. If that column "
                "means something else, rename it."
            )


def _count_ids(table: Table, column: int) -> int:
    """Files that were joined end to end repeat the heading. A row of totals has its label here, and no time."""
    ids = pc.unique(cells := table.text(column))
    if len(ids) > 1:
        keys = {name_key(own) for name in TIME_NAMES for own in (name, *mapped_names(table.spelling, name))}
        is_timed = np.any([table.filled(place) for place, key in enumerate(table.keys) if key in keys], axis=0)
        ids = pc.unique(cells.filter(is_timed)) if is_timed.any() else ids
    return len(ids) - int(np.count_nonzero(pc.is_in(ids, pa.array(["", table.headings[column]]))))


def _devices(table: Table, time_ns: Ints) -> Ints | None:
    """A number for each row's device, where several devices report on the same timestamps."""
    devices = _device_numbers(table)
    return devices if devices is not None and len(np.unique(time_ns)) < len(time_ns) else None


def _device_numbers(table: Table) -> Ints | None:
    """None unless a column names several devices."""
    column = next((place for place, key in enumerate(table.keys) if DEVICE_KEY.fullmatch(key)), None)
    if column is None:
        return None
    devices = np.asarray(table.text(column).combine_chunks().dictionary_encode().indices, dtype=np.int64)
    return devices if 0 < devices.max(initial=0) < 20 else None


def _by_device(signal: Signal, present: Bools, devices: Ints | None) -> list[Signal]:
    """Each device's samples apart, so that they count once, as those of two files do."""
    if devices is None:
        return [signal if present.all() else signal.take(present)]
    return [signal.take(present & (devices == device)) for device in np.unique(devices)]


def _one_number_a_cell(table: Table, column: int) -> tuple[Table, Ints | slice]:
    """Straps send several beats at a time, which apps write in one cell. Gives the row that each came from."""
    cells = table.columns[column]
    texts = (bytes(chunk.buffers()[2] or b"") for chunk in cells.chunks)
    if cells.type != pa.string() or not any(mark in text for text in texts for mark in b" ;|/,[("):
        return table, slice(None)
    cells = table.text(column).combine_chunks()
    # A comma that is no decimal mark: the number after it is about as large as the one before.
    pairs = pc.extract_regex(cells, r"^(?P<before>\d{3,4}),(?P<after>\d{3,4})$").drop_null()
    before, after = (np.asarray(pairs.field(name).cast(pa.int64())) for name in ("before", "after"))
    are_alike = len(pairs) >= 5 and np.mean(np.abs(before - after) < 0.25 * before) > 0.9
    by_comma = table.throughout("commas separate beats", column, are_alike or None)
    if not by_comma and not pc.match_substring_regex(cells, SEVERAL_NUMBERS).true_count:
        return table, slice(None)
    by_comma = by_comma or pc.match_substring_regex(cells, r"^[\[(]|,\d+,").true_count > 0
    lists = pc.split_pattern_regex(pc.utf8_trim(cells, "[]() ;|,"), "[ ;|/,]+" if by_comma else ",?[ ;|/]+")
    rows = np.asarray(lists.value_parent_indices())
    columns = [pa.chunked_array([lists.flatten()])] * (column + 1)
    return replace(table, columns=columns, rows=table.rows[rows]), rows


def _on_one_clock(times: Times, timezone: str | None) -> Times:
    """A date is its local midnight. Where only some times have an offset, the others are turned to UTC too."""
    times.kinds[times.kinds == TimeKind.DATE.value] = TimeKind.LOCAL
    if timezone and TimeKind.UTC.value in times.kinds and (local := times.kinds == TimeKind.LOCAL.value).any():
        times.ns[local], times.kinds[local] = local_to_utc(times.ns[local], timezone)[0], TimeKind.UTC
    return times


def _settle_utc(table: Table, column: int, times: Times) -> None:
    """Samsung Health writes times with no mark beside a `time_offset`, which does not say if they are in UTC."""
    unmarked = times.kinds == TimeKind.LOCAL.value
    if not unmarked.any():
        return
    if table.mapped.get(column, "").endswith("_utc"):
        times.kinds[unmarked] = TimeKind.UTC
    elif "utc_offset" not in table.mapped.values():
        for place, key in enumerate(table.keys):
            if key.endswith("time_offset") and place not in table.ignored and "UTC" in str(table.columns[place][0]):
                time, offset = table.headings[column], table.headings[place]
                line = f'time_utc = "{time}" if it is in UTC, or else utc_offset = "{offset}"'
                table.ask(f"{time} may be in UTC, or on the clock that {offset} states.", line)


def _dates_shown(table: Table, times: Times, columns: ClockColumns, zones: list[str]) -> Ints | None:
    """The dates of daily values that are stamped 23:59, or with midnight in UTC or at a stated offset. Else None."""
    # The first rows settle it for most tables.
    steps_ns = np.diff(np.sort(times.ns[:50]))
    if ((steps_ns > 0) & (steps_ns < DAY_NS // 2)).any() or times.kinds[0] == TimeKind.ELAPSED:
        return None
    is_utc = times.kinds[0] == TimeKind.UTC
    offsets_s = np.nan_to_num(_offsets_s(table, columns, zones)).astype(np.int64) if is_utc else 0
    days, within_ns = np.divmod(times.ns + offsets_s * SECOND_NS, DAY_NS)
    at_an_end = (within_ns >= DAY_NS - MINUTE_NS).all() or (is_utc and not within_ns.any())
    return days * DAY_NS if at_an_end and (np.ptp(days) or table.keys[columns[0]] == "date") else None


def _stays(table: Table, times: Times, columns: ClockColumns, zones: list[str]) -> list[Stay]:
    """The offsets that the rows state. Reading them is slow, so more rows are read only around a change."""
    cells = table.columns[columns[0]]
    in_utc = cells.type.tz == "UTC" if pa.types.is_timestamp(cells.type) else str(cells[0]).endswith("Z")
    if columns[2] is None and (in_utc or pa.types.is_integer(cells.type)):
        return []
    is_read, offsets_s = np.zeros(len(table), np.bool_), np.full(len(table), np.nan)
    rows = np.unique(np.linspace(0, len(table) - 1, OFFSET_ROWS, dtype=int))
    while len(rows):
        is_read[rows] = True
        offsets_s[is_read] = _offsets_s(table.take(is_read), columns, zones)
        read = np.flatnonzero(is_read)
        changes = (np.abs(np.diff(offsets_s[read])) > 0) & (np.diff(read) > 1)
        rows = np.linspace(read[:-1][changes] + 1, read[1:][changes] - 1, OFFSET_ROWS, dtype=int).ravel()
    return find_stays(times.ns[is_read], offsets_s[is_read])


def _offsets_s(table: Table, columns: ClockColumns, zones: list[str]) -> Floats:
    """NaN where a row states none. Z and +00:00 say nothing of where the person was."""
    cells = table.columns[columns[0]]
    if columns[2] is None and pa.types.is_timestamp(cells.type) and cells.type.tz:
        offsets_s = (pc.local_timestamp(cells).to_numpy() - cells.to_numpy()) / np.timedelta64(1, "s")
        return np.where(np.nan_to_num(offsets_s).any(), offsets_s, np.nan)
    with suppress(DiurnaError):
        return read_zoned_times(table, *columns, zones)[1]
    return np.full(len(table), np.nan)


def _in_our_unit(values: Floats, channel: str, settings: StudySettings) -> Floats:
    declared = settings.channel(channel)
    if declared.missing:
        values[np.isin(values, declared.missing)] = np.nan
    if declared.unit is None:
        return values
    factor, offset = UNITS[describe_channel(channel).unit][declared.unit]
    return values * factor + offset
