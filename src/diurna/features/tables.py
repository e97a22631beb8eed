"""A person's tables of minutes, days, windows and measures, as a file in the cache.

It is written by `write_sealed`. Its first part has the notes and the days' keys, and each table is a further part.
Of the minutes and windows, it has only the last period of dates. Each earlier period is a file of the same format, so
that one more day leaves it alone.
"""

import json
import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from diurna.core.errors import changed_error
from diurna.core.quality import Note
from diurna.core.storage import read_part, read_sealed, write_sealed
from diurna.core.version import STAGE_VERSIONS
from diurna.study.reading import file_state

# A table, in the order of its dates. NaN is missing, and times other than `date` are in UTC.
Columns = dict[str, NDArray[Any]]

MOMENT, SERIES = "datetime64[ns]", "series"
# The columns that each table has even with no rows.
KEY_COLUMNS = {
    "minutes": {"date": MOMENT, "wall_minute": "int64"},
    "days": {"date": MOMENT, "coverage": "float64"},
    "windows": {"date": MOMENT},
    "measures": {"date": MOMENT},
}
BY_PERIOD, PERIOD_DAYS = ("minutes", "windows"), 16
PARTS = {name: number for number, name in enumerate(KEY_COLUMNS, 1)}
LZ4, ALIGNMENT = pa.Codec("lz4"), 8
ARROW_TYPES = {"M": pa.timestamp("ns", "UTC"), "O": pa.large_string(), "U": pa.large_string()}


class Period(NamedTuple):
    """A `file` of minutes and windows. `state` is the file's as it was written."""

    file: str
    last_date: str
    columns: list[str]
    state: list[int] | None


@dataclass(frozen=True)
class Tables:
    """`day_keys` has, for each date, the name of all that its rows and `notes` were computed from.

    The minutes and windows are those that follow the `periods`.
    """

    by_name: dict[str, Columns]
    notes: list[Note]
    day_keys: dict[str, str]
    periods: list[Period] = field(default_factory=list)

    @property
    def minute_channels(self) -> set[str]:
        columns = set(self.by_name["minutes"]).union(*(period.columns for period in self.periods))
        return columns - KEY_COLUMNS["minutes"].keys()


NO_TABLES = Tables(
    {name: {column: np.empty(0, kind) for column, kind in own.items()} for name, own in KEY_COLUMNS.items()}, [], {}
)


def write_tables(tables: Tables, path: Path) -> None:
    # The other tables would shrink little.
    parts = (packed(tables.by_name[name], compressed=name == "minutes") for name in PARTS)
    about = {"version": STAGE_VERSIONS["tables"], "notes": tables.notes, "day_keys": tables.day_keys}
    write_sealed(about | {"periods": tables.periods}, path, parts)


def write_period(by_name: dict[str, Columns], last_date: str, path: Path) -> Period:
    """Write the minutes and windows up to a date."""
    end = np.datetime64(last_date) + np.timedelta64(1, "D")
    own = {name: joined([between(by_name[name], None, end)], name) for name in BY_PERIOD}
    write_tables(Tables(NO_TABLES.by_name | own, [], {}), path)
    return Period(path.name, last_date, list(own["minutes"]), file_state(path))


def read_tables(path: Path) -> Tables | None:
    """None if the file is missing, damaged or of another version, or if a period's file has changed."""
    if (about := read_sealed(path)) is None or about.get("version") != STAGE_VERSIONS["tables"]:
        return None
    by_name, periods = {}, list(map(Period._make, about["periods"]))
    if any(file_state(path.with_name(period.file)) != period.state for period in periods):
        return None
    for name, number in PARTS.items():
        if (part := read_part(path, number)) is None:
            return None
        by_name[name] = unpacked(part)
    return Tables(by_name, [Note(**note) for note in about["notes"]], about["day_keys"], periods)


def read_table(path: Path, name: str, columns: Collection[str] | None = None) -> Columns:
    """From a file that was sound when the job began. If it no longer is, the job stops, and the next rebuilds it."""
    if (part := read_part(path, PARTS[name])) is None:
        path.unlink(missing_ok=True)
        raise changed_error(path)
    return unpacked(part, columns)


def packed(table: Columns, compressed: bool) -> bytes:
    """The columns' bytes, and then a line of JSON that lists them. Text is stored as numbers into a list of labels.

    Arrow's own format takes many times as long over a table of many short columns.
    """
    blocks, listed = [], []
    for name, values in table.items():
        if _holds_series(values):
            block, kind, labels = to_arrow_stream(to_arrow({name: values}), compressed).to_pybytes(), SERIES, None
        else:
            values, labels = pd.factorize(values) if values.dtype.kind in "OU" else (values, None)
            block = LZ4.compress(values.tobytes(), asbytes=True) if compressed else values.tobytes()
            kind = values.dtype.str
        blocks += [block, bytes(-len(block) % ALIGNMENT)]
        listed.append((name, kind, len(block), labels if labels is None else labels.tolist()))
    return b"".join([*blocks, b"\n", json.dumps([len(next(iter(table.values()))), compressed, listed]).encode()])


def unpacked(part: bytes, columns: Collection[str] | None = None) -> Columns:
    """All columns, or those among `columns`. They may be read-only."""
    rows, compressed, listed = json.loads(part[part.rindex(b"\n") :])
    table, start, whole = {}, 0, memoryview(part)
    for name, kind, size, labels in listed:
        block, start = whole[start : start + size], start + size + -size % ALIGNMENT
        if columns is not None and name not in columns:
            continue
        if kind == SERIES:
            values = from_arrow_stream(bytes(block))[name].to_numpy()
        else:
            values = np.frombuffer(LZ4.decompress(block, rows * np.dtype(kind).itemsize) if compressed else block, kind)
        table[name] = values if labels is None else np.array(labels, object)[values]
    return table


def _holds_series(values: NDArray[Any]) -> bool:
    """SAI and PAI have a series of beats in each window, where other objects are text."""
    return values.dtype.kind == "O" and len(values) > 0 and isinstance(values[0], np.ndarray)


def to_arrow_stream(table: pa.Table, compressed: bool) -> pa.Buffer:
    """A table in Arrow's own format, for `write_sealed`."""
    options = pa.ipc.IpcWriteOptions(compression="lz4" if compressed else None, use_threads=False)
    with pa.ipc.new_stream(part := pa.BufferOutputStream(), table.schema, options=options) as writer:
        writer.write_table(table)
    return part.getvalue()


def from_arrow_stream(stream: bytes) -> pa.Table:
    return pa.ipc.open_stream(stream, options=pa.ipc.IpcReadOptions(use_threads=False)).read_all()


def to_arrow(table: Mapping[str, NDArray[Any]]) -> pa.Table:
    arrays = []
    for name, own in table.items():
        is_inferred = name == "date" or _holds_series(own)
        arrays.append(pa.array(own, None if is_inferred else ARROW_TYPES.get(own.dtype.kind)))
    return pa.Table.from_arrays(arrays, list(table))


def between(table: Columns, first: str | np.datetime64 | None, end: str | np.datetime64 | None = None) -> Columns:
    """The rows from one date on, and before another."""
    edges = (None if date is None else table["date"].searchsorted(np.array(date, MOMENT)) for date in (first, end))
    rows = slice(*edges)
    return {name: values[rows] for name, values in table.items()}


def without_dates(table: Columns, dates: NDArray[np.datetime64]) -> list[Columns]:
    """The stretches of rows between those of these sorted dates."""
    starts = [0, *table["date"].searchsorted(dates, "right").tolist()]
    ends = [*table["date"].searchsorted(dates).tolist(), len(table["date"])]
    stretches = (slice(start, end) for start, end in zip(starts, ends, strict=True) if start < end)
    return [{name: values[rows] for name, values in table.items()} for rows in stretches]


def joined(parts: list[Columns], name: str) -> Columns:
    """Parts as one table. Columns go by their content alone, so that it does not show how it grew."""
    if not (parts := [part for part in parts if len(part["date"])]):
        return dict(NO_TABLES.by_name[name])
    table = parts[0]
    if len(parts) > 1:
        missing = [np.broadcast_to(np.nan, len(part["date"])) for part in parts]
        table = {
            column: np.concatenate([part.get(column, gap) for part, gap in zip(parts, missing, strict=True)])
            for column in {column: None for part in parts for column in part}
        }
        if any(before["date"][-1] > after["date"][0] for before, after in pairwise(parts)):
            order = np.argsort(table["date"].view(np.int64), kind="stable")
            table = {column: values[order] for column, values in table.items()}
    if name == "windows":
        return table
    others = sorted(table.keys() - KEY_COLUMNS[name].keys())
    # One known value settles it, and most columns start with one.
    filled = (one for one in others if not math.isnan(table[one][0]) or not np.isnan(table[one]).all())
    return {column: table[column] for column in (*KEY_COLUMNS[name], *filled)}
