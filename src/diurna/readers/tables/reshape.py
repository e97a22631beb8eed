"""From a table as it was published to one with a row for each time, as its source's settings say."""

import re
from collections.abc import Iterator, Mapping
from unicodedata import normalize

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from diurna.core.arrays import Floats, places_in_runs
from diurna.core.errors import DiurnaError
from diurna.core.patterns import COUNTS_S, compiled, field_names, fits_any
from diurna.core.recording import DAY_NS, SECOND_NS
from diurna.readers.limits import MAX_COLUMNS, MAX_EXPANDED_SAMPLES, refuse_above
from diurna.readers.tables.clocks import read_zoned_times
from diurna.readers.tables.numbers import read_numbers
from diurna.readers.tables.table import Table, mapped_names, name_key
from diurna.readers.tables.times import TIME_NAMES, TimeKind, Times, holds_times_of_day, read_times
from diurna.readers.tables.zones import find_zone_column

# Beside `value`, a column under one of these names says what each row measures.
CHANNEL_NAMES = ("channel", "variable", "metric", "measure", "sensor", "signal", "data_type", "type")
WHO_AND_WHEN = ("person", *TIME_NAMES, "start", "end")
LONGEST_COUNT_S = 5e9


def reshaped(table: Table) -> Table:
    """Every step in turn. One whose setting is absent leaves the table as it is."""
    for step in STEPS:
        table = step(table)
    return table


def with_fields(table: Table, fields: Mapping[str, str]) -> Table:
    """A column for each part of the path that the pattern named. Of those, a recording uses its channel and time."""
    for name, text in fields.items():
        if table.spelling.table != "recordings" or name in ("channel", *TIME_NAMES, *COUNTS_S):
            table = _with_named(table, name, pa.repeat(text, len(table)))
    return table


def _with_named(table: Table, name: str, cells: pa.Array | pa.ChunkedArray) -> Table:
    """With these cells under our `name`. A count of time, or a channel, is used only where it is mapped."""
    if (place := table.find(name)) is not None:
        table = table.without([place])
    if name in (*COUNTS_S, "channel"):
        table = table.respelt(columns=table.spelling.columns | {name: name})
    return table.with_column(None, cells, name)


def _clock_columns(table: Table) -> set[int | None]:
    """Those that say who and when."""
    zone = find_zone_column(table, table.find(*WHO_AND_WHEN[1:]) or 0) if table.columns else None
    return {zone, *(table.find(name) for name in WHO_AND_WHEN)}


def _holds_numbers(table: Table, column: int) -> bool:
    return read_numbers(table.pick(np.arange(0, len(table), len(table) // 200 + 1)), column).is_numeric


def chosen_rows(table: Table) -> Table:
    """Apply `where`, `recode` and `id_like`, which look at one row at a time."""
    layout = table.spelling
    for name, wanted in layout.where.items():
        cells = table.text(table.require(name))
        fitting = [cell for cell in pc.unique(cells).to_pylist() if _fits(wanted, cell)]
        table = table.take(np.asarray(pc.is_in(cells, pa.array(fitting, pa.string()))))
    for name, meanings in layout.recode.items():
        place = table.require(name)
        names = layout.columns
        if name in names and any(other != name and table.find(other) == place for other in names):
            # One column may say two things, as an id that holds the group does. Only this name's copy changes.
            table = table.respelt(columns=table.spelling.columns | {name: name})
            table, place = table.with_column(None, table.columns[place], name), len(table.columns)
        cells = table.text(place)
        meant = {cell: _meaning(meanings, cell) for cell in pc.unique(cells).to_pylist()}
        table = table.with_column(place, _translated(cells, meant))
    if layout.id_like and (person := table.find("person")) is not None:
        cells = table.text(person)
        ids = spelt_like(layout.id_like, pc.unique(cells).to_pylist(), table.name)
        table = table.with_column(person, _translated(cells, ids))
    return table


def _fits(patterns: list[str], cell: str) -> bool:
    """A program may write 2 as 2.0."""
    return fits_any(patterns, cell) or fits_any(patterns, cell.removesuffix(".0"))


def _meaning(meanings: Mapping[str, str], cell: str) -> str:
    if cell in meanings or not cell:
        return meanings.get(cell, cell)
    return next((meaning for pattern, meaning in meanings.items() if _fits([pattern], cell)), cell)


def _translated(cells: pa.ChunkedArray, meanings: Mapping[str, str]) -> pa.ChunkedArray:
    places = pc.index_in(cells, pa.array(list(meanings), pa.string()))
    return pc.take(pa.array(list(meanings.values()), pa.string()), places)


def spelt_like(example: str, ids: list[str], name: str) -> dict[str, str]:
    """Each id that has one number, written as the example writes its own. Two people never become one."""
    before, digits, after = re.split(r"(\d+)", example)
    spelt, stems = {}, dict[str, tuple[str, str]]()
    for given in ids:
        found = re.fullmatch(r"(\D*)(\d{1,18})(?:\.0)?(\D*)", given)
        spelt[given] = f"{before}{int(found[2]):0{len(digits)}}{after}" if found else given
        stem = name_key(found[1] + found[3]) if found else ""
        if (other := stems.setdefault(spelt[given], (stem, given)))[0] != stem:
            raise DiurnaError(
                f"{name}: with id_like = {example!r}, {other[1]!r} and {given!r} would both be {spelt[given]}. "
                "Remove id_like, or say what each stands for under `recode`."
            )
    return spelt


def _lengthened(table: Table) -> Table:
    """A row for each visit or minute that has columns of its own. `Steps07` gives `Steps`, and 7 under `minute`."""
    if not table.spelling.wide:
        return table
    places: dict[str, dict[str, int]] = {}
    for pattern in table.spelling.wide:
        found = [(place, fit) for place, own in enumerate(table.headings) if (fit := compiled(pattern).fullmatch(own))]
        if not found:
            raise DiurnaError(f"{table.name}: no heading fits wide = {pattern!r}. Correct it in study.toml.")
        for place, fit in found:
            stem = (fit.string[: fit.start(1)] + fit.string[fit.end(1) :]).strip(" _.-") or "value"
            places.setdefault(stem, {})[fit[1]] = place
    field, rows = field_names(table.spelling.wide[0])[0], len(table)
    occasions = list(dict.fromkeys(occasion for own in places.values() for occasion in own))
    refuse_above(rows * len(occasions), MAX_EXPANDED_SAMPLES, "values in wide columns", table.name)
    row, occasion = np.divmod(np.arange(rows * len(occasions)), len(occasions))
    wide = {place for own in places.values() for place in own.values()}
    long, blank = table.without(wide).pick(row), pa.chunked_array([pa.repeat("", rows)])
    for stem, own in places.items():
        chunks = [chunk for each in occasions for chunk in (table.text(own[each]) if each in own else blank).chunks]
        long = long.with_column(None, pa.chunked_array(chunks, pa.string()).take(occasion * rows + row), stem)
    if field in ("hour", "minute", "second") and min(map(int, occasions)) == 1:
        occasions = [str(int(each) - 1) for each in occasions]  # Minute 1 is the first.
    return _with_named(long, field, pa.array(occasions).take(occasion))


def _counted(table: Table) -> Table:
    """Add the columns that are mapped to `day`, `hour` and the like to the row's date or time."""
    layout = table.spelling
    counts = {name: table.find(name) for name in COUNTS_S if layout.files and name in layout.columns}
    for name, place in counts.items():
        if place is None:
            continue
        place = table.require(name)  # An earlier count has moved it.
        numbers = read_numbers(table, place, {})
        seconds = numbers.values * COUNTS_S[name]
        table.refuse(
            numbers.unreadable | (np.abs(seconds) > LONGEST_COUNT_S), place, f", which is no count of {name}s."
        )
        table = table.without([place])
        time = table.find(*TIME_NAMES)
        if table.find("date") is None and (time is None or holds_times_of_day(table, time)):
            if layout.counts_from is None and name not in ("day", "week"):
                raise table.missing_column("time", "date")
            if layout.counts_from is None:
                raise DiurnaError(f"{table.name} counts {name}s. Give day 0 in study.toml: counts_from = 2024-01-01.")
            table = _with_named(table, "date", pa.repeat(layout.counts_from.isoformat(), len(table)))
        table = _later(table, seconds, in_days=name in ("day", "week"))
    return table


def _later(table: Table, seconds: Floats, *, in_days: bool = False) -> Table:
    """With each row's time moved. Whole days move the date alone, so that they serve all the row's times of day."""
    date, time = table.find("date"), table.require(*TIME_NAMES)
    column = date if in_days and date is not None and (date == time or holds_times_of_day(table, time)) else time
    times = read_times(table, column, date)
    table.refuse((times.kinds == TimeKind.UNREADABLE) & table.filled(column), column, ", which is not a time.")
    kinds = np.where((times.kinds == TimeKind.DATE) & (seconds % 86_400 != 0), TimeKind.LOCAL, times.kinds)
    moved = Times(times.ns + np.rint(np.nan_to_num(seconds) * SECOND_NS).astype(np.int64), kinds * np.isfinite(seconds))
    return table.with_column(column, as_cells(moved)).without([date] if date != column else [])


def as_cells(times: Times) -> pa.Array:
    kind = times.usual_kind
    absent = (times.kinds == TimeKind.UNREADABLE) | ((times.kinds == TimeKind.UTC) != (kind == TimeKind.UTC))
    if kind == TimeKind.ELAPSED:
        return pa.array(times.ns, pa.duration("ns"), mask=absent)
    moments = pa.array(times.ns, pa.timestamp("ns", "UTC" if kind == TimeKind.UTC else None), mask=absent)
    return moments if (times.kinds[~absent] != TimeKind.DATE).any() else moments.cast(pa.date32())


def _spread(table: Table) -> Table:
    """A row for each value of the lists in a row's cells, `every_s` apart. With no times, the rows are so spaced.

    A column `beat_sample` numbers the samples on which heartbeats fell.
    """
    every_s = table.spelling.every_s
    if every_s is None:
        return table
    if (beat := table.find("beat_sample")) is not None:
        times_s = read_numbers(table, beat).values * every_s
        table = table.without([beat]).with_column(None, pa.array(times_s), "time_s")
        return table.with_column(None, pa.array(np.diff(times_s, prepend=np.nan).round(9) * 1000), "rr_ms")
    if table.find(*TIME_NAMES) is None:
        if (start := table.find("start")) is None:
            return table.with_column(None, pa.array((table.rows_before + np.arange(len(table))) * every_s), "time_s")
        table = _with_named(table.without([start, table.find("end")]), "time", table.columns[start])
    others = set(range(len(table.columns))) - _clock_columns(table)
    lists = {place: own for place in sorted(others) if (own := _lists(table, place)) is not None}
    if not lists:
        return table
    lengths = {place: np.asarray(pc.list_value_length(own)) for place, own in lists.items()}
    longest = np.max(list(lengths.values()), axis=0)
    refuse_above(longest.sum(), MAX_EXPANDED_SAMPLES, "values in lists", table.name)
    row = np.repeat(np.arange(len(table)), longest)
    step = places_in_runs(longest)
    long = table
    for place in lists:
        long = long.with_column(place, pa.nulls(len(table), pa.string()))
    long = long.pick(row)
    for place in others:
        if place in lists:
            at = pa.array(np.asarray(lists[place].offsets)[row] + step, mask=step >= lengths[place][row])
            long = long.with_column(place, lists[place].values.take(at).fill_null(""))
        elif _holds_numbers(table, place):
            # A row's single numbers, such as the day's total, stay with its first sample.
            long = long.with_column(place, pc.if_else(step == 0, long.text(place), ""))
    return _later(long, step * every_s)


def _lists(table: Table, place: int) -> pa.ListArray | None:
    """The column's cells as lists, if some hold several numbers."""
    cells = pc.utf8_trim(table.text(place), "[]() ").combine_chunks()
    mark = r"\s*[;|]\s*|\s+" if table.spelling.decimal == "," else r"\s*[,;|]\s*|\s+"
    if not pc.match_substring_regex(cells, rf"^[^:]*\d(?:{mark})[-+.]?\d[^:]*$").true_count:
        return None
    return pc.split_pattern_regex(cells, mark)


def _one_a_day(table: Table) -> Table:
    if table.spelling.one_a_day is None:
        return table
    sizes = read_numbers(table, table.require(table.spelling.one_a_day)).values
    column, date, person = table.require(*TIME_NAMES), table.find("date"), table.find("person")
    times, offsets_s = read_zoned_times(table, column, date, None, [])
    days_ns = (times.ns + np.nan_to_num(offsets_s).astype(np.int64) * SECOND_NS) // DAY_NS * DAY_NS
    is_dated = np.isin(times.kinds, (TimeKind.DATE, TimeKind.LOCAL, TimeKind.UTC))
    table.refuse(~is_dated & table.filled(column), column, ", which is not a date.")
    rows = pd.DataFrame({"person": "" if person is None else np.asarray(table.text(person)), "day": days_ns})
    stands = (
        ~rows.iloc[np.argsort(np.nan_to_num(sizes, nan=-np.inf), kind="stable")].duplicated(keep="last").sort_index()
    )
    dates = as_cells(Times(days_ns, is_dated * np.int8(TimeKind.DATE)))
    return _with_named(table.without([column, date]), "date", dates).take(np.asarray(stands))


def _next_day(table: Table) -> Table:
    """Each row twice: as it is, and a day later with the columns that belong there."""
    names = table.spelling.next_day
    if not names:
        return table
    later = table.headed(names) | {table.require(name) for name in names if not name.endswith("*")}
    row, is_later = np.divmod(np.arange(2 * len(table)), 2)
    twice = table.pick(row)
    for place in set(range(len(table.columns))) - _clock_columns(table):
        twice = twice.with_column(place, pc.if_else(is_later == (place in later), twice.text(place), ""))
    return _later(twice, is_later * 86_400.0, in_days=True)


def by_channel(table: Table) -> Iterator[Table]:
    """The table with only the columns to `keep`. One that has a row for each channel gives a table for each."""
    value = table.find("value")
    channel = table.find(*CHANNEL_NAMES) if value is not None else None
    is_named = channel is not None and table.mapped.get(channel) == "channel"
    is_value = value is not None and table.mapped.get(value, "value") == "value"
    if channel is None or not is_value or not (is_named or _names_channels(table, channel)):
        yield only_kept(table)
        return
    # Spellings of one name, such as "Light" and "light.", are one channel.
    spelt = {name: normalize("NFKC", name).rstrip(".").lower() for name in pc.unique(table.text(channel)).to_pylist()}
    cells, names = _translated(table.text(channel), spelt), [name for name in dict.fromkeys(spelt.values()) if name]
    refuse_above(len(names), MAX_COLUMNS, "channels", table.name)
    # The other columns describe each row's value, as its unit does, and are no channels.
    others = set(range(len(table.columns))) - _clock_columns(table)
    describing = {place for place in others if _holds_numbers(table, place)}
    for name in names:
        own = table.take(np.asarray(pc.equal(cells, name)))
        yield only_kept(own.without({value, channel, *describing}).with_column(None, own.columns[value or 0], name))


def _names_channels(table: Table, column: int) -> bool:
    names = pc.unique(table.text(column))
    several = len(names) > 1 and not pc.match_substring_regex(names, r"^[-+.\d]").true_count
    if not (in_all := table.throughout("names channels", column, several)) and several:
        heading = table.headings[column]
        table.ask(f"{heading} is the same on nearly every row, but may name channels.", f'channel = "{heading}"')
    return in_all


def only_kept(table: Table) -> Table:
    """With the columns to `keep` mapped, and all others ignored but those that say who and when."""
    layout = table.spelling
    if layout.keep is None:
        return table
    fields = [name for pattern in layout.files + layout.wide for name in field_names(pattern)]
    kept = _clock_columns(table) | table.headed([*layout.keep, *fields, "label", "value"])
    ignore = [heading.rstrip("*") for place, heading in enumerate(table.headings) if place not in kept]
    mapped = {name_key(own) for name in layout.columns for own in (name, *mapped_names(layout, name))}
    named = {name.lower(): name for name in layout.keep if not name.endswith("*") and name_key(name) not in mapped}
    return table.respelt(ignore=layout.ignore + ignore, columns=named | layout.columns)


STEPS = (_lengthened, chosen_rows, _counted, _spread, _one_a_day, _next_day)
