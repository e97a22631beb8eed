"""A column's moments together with the clock that each row says it was on."""

from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from diurna.core.arrays import Floats
from diurna.core.recording import SECOND_NS
from diurna.readers.tables.numbers import NO_VALUE
from diurna.readers.tables.table import Table
from diurna.readers.tables.times import TimeKind, Times, moment_parts, read_times
from diurna.readers.tables.zones import UNIVERSAL, counts_minutes_behind, zone_offsets_s


def read_placed_times(
    table: Table, column: int, date_column: int | None, zone_column: int | None, zones: Collection[str]
) -> Times:
    """The moments alone, which is far quicker for a long table with no column of zones."""
    times = read_times(table, column, date_column, zones)
    if zone_column is not None and (times.kinds == TimeKind.LOCAL).any():
        _place(table, times, zone_column, zones)
    return times


def _place(table: Table, times: Times, zone_column: int, zones: Collection[str]) -> tuple[Floats, pa.ChunkedArray]:
    """Turn local times to UTC by the offset or zone beside them. Gives those offsets, and their cells."""
    cells = table.text(zone_column)
    cells = pc.if_else(pc.is_in(pc.utf8_lower(cells), pa.array(sorted(NO_VALUE))), "", cells)
    offsets_s = zone_offsets_s(cells, times.ns, times.kinds == TimeKind.UTC, zones)
    offsets_s *= -1 if counts_minutes_behind(table, zone_column, offsets_s, times.ns, zones) else 1
    placed = np.isfinite(offsets_s) & (times.kinds == TimeKind.LOCAL)
    times.ns[placed] -= (offsets_s[placed] * SECOND_NS).astype(np.int64)
    times.kinds[placed] = TimeKind.UTC
    return offsets_s, cells


def read_zoned_times(
    table: Table, column: int, date_column: int | None, zone_column: int | None, zones: Collection[str]
) -> tuple[Times, Floats]:
    """As `read_times`, but a local time beside an offset or zone becomes a moment in UTC. `zones` are the study's.

    Also gives how far each row's own clock was ahead of UTC, in seconds, or NaN where the row does not say.
    """
    times = read_times(table, column, date_column, zones)
    is_utc = times.kinds == TimeKind.UTC
    labels = moment_parts(table, column).text("zone")
    offsets_s = zone_offsets_s(labels, times.ns, is_utc, zones)
    if zone_column is not None:
        beside_s, cells = _place(table, times, zone_column, zones)
        problem = ", which is no offset or time zone. Write it as +02:00 or Europe/Berlin, or `ignore` the column."
        table.refuse(np.isinf(beside_s) & (times.kinds != TimeKind.DATE), zone_column, problem)
        stated = np.isfinite(beside_s)
        offsets_s, labels = np.where(stated, beside_s, offsets_s), pc.if_else(stated, cells, labels)
    offsets_s[(times.kinds != TimeKind.UTC) | np.isinf(offsets_s)] = np.nan
    # Z says nothing of where the person was. Nor does +00:00, unless other rows have other offsets.
    silent = np.asarray(pc.match_substring_regex(labels, f"^(?:{UNIVERSAL.pattern})$"))
    if not np.nan_to_num(offsets_s).any():
        silent = silent | ~np.asarray(pc.match_substring(labels, "/"))
    return times, np.where(silent, np.nan, offsets_s)
