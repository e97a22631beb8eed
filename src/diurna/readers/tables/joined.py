"""Files that were joined end to end. Where a later one has other headings, its cells stand in the wrong columns."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from diurna.core.arrays import Ints
from diurna.core.errors import DiurnaError
from diurna.readers.tables.table import Table, name_key
from diurna.readers.tables.times import TIME_NAMES, TimeKind, read_times

OTHER_HEADINGS = (
    "the headings start again here, and differ from the first. Put the rows from here on in a file of their own, or "
    "give them the same columns in the same order."
)
# Surveys and devices put questions or units under the headings.
ROWS_UNDER_THE_HEADER = 2
MOST_ROWS_TRIED, MOST_ROWS_MARKED = 1000, 100_000
# Above and below a row that may be a legend.
ROWS_LOOKED_AT = 30


def with_other_headings_marked(table: Table, keys: set[str], *, goes_on: bool = False) -> Table:
    """A row of other headings, found by one of the `keys`, joins the `broken_rows`. So do the rows under it.

    `goes_on` says that the table is a block of a longer one, and not the last.
    """
    known = (keys | set(table.keys)) - {""}
    sought = pa.array(telling_headings(table, keys), pa.string())
    has_one = np.zeros(len(table), bool)
    for cells in table.columns:
        has_one |= np.asarray(pc.is_in(cells, sought))
    for row in np.flatnonzero(has_one & (table.rows > table.header_row + ROWS_UNDER_THE_HEADER))[:MOST_ROWS_TRIED]:
        found = _keys_in(table, row)
        named = [(key, above) for key, above in zip(found, table.keys, strict=True) if key in known]
        has_figures = any(key[:1].isdigit() for key in set(found) - known)
        if len(named) < 2 or has_figures or all(key == above for key, above in named):
            continue
        may_head_the_next_block = goes_on and row + ROWS_UNDER_THE_HEADER + 1 >= len(table)
        if may_head_the_next_block or not _is_legend(table, row, found, len(named)):
            shifted = dict.fromkeys(table.rows[row:][:MOST_ROWS_MARKED].tolist(), OTHER_HEADINGS)
            return replace(table, broken_rows=table.broken_rows | shifted)
    return table


def _keys_in(table: Table, row: int) -> list[str]:
    return [name_key(cells[row].as_py() or "") for cells in table.columns]


def _is_legend(table: Table, row: int, found: list[str], headings: int) -> bool:
    """Whether the rows under one that has so many `headings` show that it heads no data. In doubt, they do not."""
    later = range(row + 1, len(table))[:ROWS_LOOKED_AT]
    end = next((own for own in later if _keys_in(table, own) == table.keys), later.stop)
    if not (rows_below := [own for own in range(row + 1, end) if any(_keys_in(table, own))]):
        return True
    above, below = (_kinds(table.pick(np.array(own, int))) for own in (range(row)[-ROWS_LOOKED_AT:], rows_below))
    if not (times := [place for place, key in enumerate(table.keys) if key in TIME_NAMES and above[place]]):
        return False
    clocks_above, clocks_below = ((own != TimeKind.UNREADABLE) & (own != TimeKind.ELAPSED) for own in (above, below))
    moves = [(table.keys.index(key), now) for now, key in enumerate(found) if key and key in table.keys]
    misfits = [clocks_above[was] != clocks_below[now] for was, now in moves if was in times or now in times]
    if any(misfits) and (clocks_above == clocks_below).all():
        return True  # The first table goes on, and this row would put "steps" over its times, or "time" over numbers.
    # A footer may have totals or the date of the export. But it has no times, and so nothing in it is read.
    has_times = below[[*times, *(now for was, now in moves if was in times)]].any()
    has_times_elsewhere = clocks_below.any() and TimeKind.ELAPSED in below
    return not (has_times or has_times_elsewhere or headings > max(2, len(found) / 2))


def _kinds(table: Table) -> Ints:
    """The usual `TimeKind` of each column. Plain numbers count as elapsed times, and words as unreadable."""

    def kind(column: int) -> TimeKind:
        try:
            return read_times(table, column).usual_kind
        except DiurnaError:  # They are times that can be read in two ways.
            return TimeKind.LOCAL

    return np.array([kind(column) for column in range(len(table.columns))])


def telling_headings(table: Table, keys: set[str]) -> list[str]:
    """Those that the reader knows, such as that of the time, which a joined file would have too."""
    return [heading for heading, key in zip(table.headings, table.keys, strict=True) if key in keys]
