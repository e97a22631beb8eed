"""Files that were joined end to end. Where a later one has other headings, its cells stand in the wrong columns."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from diurna.readers.tables.table import Table, name_key

OTHER_HEADINGS = (
    "the headings start again here, and differ from the first. Put the rows from here on in a file of their own, or "
    "give them the same columns in the same order."
)
# Surveys and devices put questions or units under the headings.
ROWS_UNDER_THE_HEADER = 2
MOST_ROWS_TRIED, MOST_ROWS_MARKED = 1000, 100_000


def with_other_headings_marked(table: Table, keys: set[str]) -> Table:
    """A row of other headings, found by one of the `keys`, joins the `broken_rows`. So do the rows under it."""
    known = (keys | set(table.keys)) - {""}
    sought = pa.array(telling_headings(table, keys), pa.string())
    has_one = np.zeros(len(table), bool)
    for cells in table.columns:
        has_one |= np.asarray(pc.is_in(cells, sought))
    for row in np.flatnonzero(has_one & (table.rows > table.header_row + ROWS_UNDER_THE_HEADER))[:MOST_ROWS_TRIED]:
        found = [name_key(cells[row].as_py() or "") for cells in table.columns]
        named = [(key, above) for key, above in zip(found, table.keys, strict=True) if key in known]
        has_figures = any(key[:1].isdigit() for key in set(found) - known)
        if len(named) > 1 and not has_figures and any(key != above for key, above in named):
            shifted = dict.fromkeys(table.rows[row:][:MOST_ROWS_MARKED].tolist(), OTHER_HEADINGS)
            return replace(table, broken_rows=table.broken_rows | shifted)
    return table


def telling_headings(table: Table, keys: set[str]) -> list[str]:
    """Those that the reader knows, such as that of the time, which a joined file would have too."""
    return [heading for heading, key in zip(table.headings, table.keys, strict=True) if key in keys]
