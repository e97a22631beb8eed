"""The one parser of a recording's delimited rows, also after a spreadsheet has saved them again."""

import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from functools import lru_cache
from unicodedata import normalize

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from diurna.core.arrays import Ints
from diurna.core.errors import DiurnaError
from diurna.core.quality import Note
from diurna.readers.limits import MAX_COLUMNS, MAX_STRAY_LINES, refuse_above
from diurna.readers.source import HEAD_BYTES
from diurna.readers.tables.numbers import NO_VALUE
from diurna.readers.tables.text import decode
from diurna.readers.tables.times import read_device_times

MAX_STRAY_SHARE, FEW_STRAY_LINES = 0.2, 5
# As a separator, any run of spaces and tabs.
SPACES = r"\s+"
QUOTED_CELL = rb'"[^"\r\n]*"'
QUOTED_LINES = rb'[,;\t|]"[^"]{1,500}"[,;\t|\r\n]'
NUMBER = r"(?i)^[+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d\d?)?$"


def as_utf8(content: bytes) -> bytes:
    """With line feeds and plain spaces, digits and minus signs, or empty if it is not text."""
    text = normalize("NFKC", decode(content, sample_bytes=HEAD_BYTES) or "").replace("\N{MINUS SIGN}", "-")
    return (text if "\n" in text else text.replace("\r", "\n")).encode()


@lru_cache(maxsize=1)
def head_as_utf8(head: bytes) -> bytes:
    """Each format in turn looks at the same head."""
    return as_utf8(head)


def head_lines(content: bytes, count: int = 40) -> list[str]:
    """The first lines, without quotes or the empty cells that a spreadsheet pads them with."""
    lines = content[:65_536].split(b"\n", count)[:count]
    return [line.decode("latin-1").replace('"', "").rstrip(",;\t\r ").lstrip() for line in lines]


@lru_cache(maxsize=1)
def top_lines(head: bytes) -> list[str]:
    """The same, from a file's head in any encoding."""
    return head_lines(head_as_utf8(head))


def after_lines(content: bytes, count: int) -> bytes:
    parts = content.split(b"\n", count)
    return parts[count] if len(parts) > count else b""


def separator_in(line: str) -> str:
    """Beside a semicolon or a tab, a comma is a decimal mark."""
    return next((mark for mark in ";\t" if mark in line), ",")


def split_at_headings(content: bytes, heading: re.Pattern[str]) -> tuple[list[str], str, bytes]:
    """The headings in lower case, their separator and the rows below, from the first line that has this heading."""
    lines = head_lines(content := as_utf8(content))
    row = next((row for row, line in enumerate(lines) if heading.search(line)), 0)
    separator = separator_in(lines[row])
    return [cell.strip().lower() for cell in lines[row].split(separator)], separator, after_lines(content, row + 1)


def parse_rows(
    body: bytes | memoryview,
    separator: str,
    width: int,
    types: dict[int, str],
    quoted: bool = True,
    on_stray: Callable[[csv.InvalidRow], str] | None = None,
) -> pa.Table:
    """The columns in `types`. Raises ArrowInvalid at a cell of another type, or a line without `width` cells."""
    wanted = {str(column): kind for column, kind in types.items()}
    return csv.read_csv(
        pa.py_buffer(body or b"\n"),
        csv.ReadOptions(column_names=list(map(str, range(width))), use_threads=False),
        csv.ParseOptions(
            delimiter=separator,
            quote_char=quoted and '"',
            newlines_in_values=bool(quoted and on_stray),
            invalid_row_handler=on_stray,
        ),
        csv.ConvertOptions(
            check_utf8=False,
            column_types=wanted,
            include_columns=list(wanted),
            null_values=[""],
            strings_can_be_null=True,
        ),
    )


def read_cells(
    name: str, body: bytes, separator: str, width: int, columns: Iterable[int], start: int = 0
) -> tuple[pa.Table, int]:
    """These columns from byte `start` on as text, and how many lines were skipped for not having `width` cells."""
    strays = 0

    def skip(row: csv.InvalidRow) -> str:
        nonlocal strays
        strays += len(row.text.strip(",;\t| ").splitlines())
        return "skip" if strays <= MAX_STRAY_LINES else "error"

    # Where no cell is quoted, a lone quotation mark in a stray line must not swallow the lines after it.
    quoted = b'"' in body and any(re.search(cell, body) for cell in (QUOTED_CELL, QUOTED_LINES))
    try:
        return parse_rows(
            memoryview(body)[start:], separator, width, dict.fromkeys(columns, "string"), quoted, skip
        ), strays
    except pa.ArrowException:
        refuse_above(strays, MAX_STRAY_LINES, "or more lines without one cell for each heading", name)
        raise DiurnaError(f"{name} has a line of over 1 MB, so it is not a table of samples.") from None


def refuse_many_strays(name: str, strays: int, rows: int) -> None:
    """So many stray lines are no accident, and the rows that are left would be a biased few."""
    if strays > max(min(FEW_STRAY_LINES, rows), MAX_STRAY_SHARE * (strays + rows)):
        raise DiurnaError(
            f"{name}: {strays} of {strays + rows} lines do not have one cell for each heading or column. If a "
            "spreadsheet has saved the file, use it as it was exported. If commas serve both as decimal marks and "
            "between cells, save it again with semicolons."
        )


@dataclass
class StrayLines:
    """Those of a file that is read in pieces. Their share is judged at its end."""

    name: str
    strays: int = 0
    rows: int = 0

    def add(self, strays: int, rows: int) -> None:
        self.strays, self.rows = self.strays + strays, self.rows + rows
        refuse_above(self.strays, MAX_STRAY_LINES, "or more stray lines", self.name)

    def refuse_many(self) -> None:
        refuse_many_strays(self.name, self.strays, self.rows)


def read_rows(
    name: str,
    body: bytes,
    separator: str,
    width: int,
    numbers: Collection[int],
    texts: Collection[int] = (),
    of_file: StrayLines | None = None,
) -> tuple[pd.DataFrame, list[Note]]:
    """A device's columns, named by position. A row may lack its last cells, and one with "NA" keeps its place.

    A line that is too wide, or has words and no number in `numbers`, is counted and takes no place in time. If the
    body is only a piece, such lines are added to those `of_file`.
    """
    refuse_above(width, MAX_COLUMNS, "columns", name)
    if separator == SPACES:
        body, separator = re.sub(b"  +", b" ", body.replace(b"\t", b" ")).lstrip().replace(b"\n ", b"\n"), " "
    types = dict.fromkeys(numbers, "float64") | dict.fromkeys(texts, "string")
    rows, strays = _clean_rows(body, separator, width, types), 0
    if rows is None:
        cells, strays = read_cells(name, _evened(body, separator, width), separator, width, types)
        rows = _with_numbers(cells, len(numbers))
        strays += len(cells) - len(rows)
    if of_file:
        of_file.add(strays, len(rows))
    else:
        refuse_many_strays(name, strays, len(rows))
    columns = [
        pc.utf8_trim(cells, ' \t"').to_pandas() if column in texts else cells.to_numpy()
        for column, cells in zip(types, rows.columns, strict=True)
    ]
    frame = pd.DataFrame(dict(zip(types, columns, strict=True)), copy=False)
    return frame, [Note("dropped", "line", "is not a row of numbers", strays)]


def _clean_rows(body: bytes, separator: str, width: int, types: dict[int, str]) -> pa.Table | None:
    """Parsing straight to numbers is several times faster, but needs every line to be as it should be."""
    try:
        rows = parse_rows(body, separator, width, types)
    except pa.ArrowInvalid:
        return None
    has_infinity = any(pc.any(pc.is_inf(cells)).as_py() for cells in rows.columns if cells.type == pa.float64())
    return None if has_infinity or rows.column(0).null_count else rows


def _with_numbers(rows: pa.Table, count: int) -> pa.Table:
    """With the first columns as numbers, and without the rows that have only words there."""
    has_number, has_words = np.zeros((2, len(rows)), np.bool_)
    for place in range(count):
        text = pc.replace_substring(pc.utf8_trim(rows.column(place).fill_null(""), ' \t,;"'), ",", ".")
        is_number = pc.match_substring_regex(text, NUMBER)
        has_number |= np.asarray(is_number)
        has_words |= ~np.asarray(pc.is_in(pc.utf8_lower(text), pa.array(sorted(NO_VALUE))))
        rows = rows.set_column(place, rows.field(place).name, pc.if_else(is_number, text, None).cast(pa.float64()))
    return rows.filter(has_number | ~has_words)


def _evened(body: bytes, separator: str, width: int) -> bytes:
    """Without empty rows, and with each row's empty cells at the end made up or cut down to `width`."""
    text = pa.array([body.replace(b"\0", b"").decode(errors="replace")], pa.large_string())
    lines = pc.utf8_rtrim(pc.split_pattern(text, "\n").flatten(), separator + " \t\r")
    lines = lines.filter(pc.not_equal(lines, ""))
    bare = pc.replace_substring_regex(lines, QUOTED_CELL, "") if b'"' in body else lines
    lacking = (width - 1 - np.asarray(pc.count_substring(bare, separator))).clip(0)
    if len(lines) > 1 and lacking[-1] > lacking[:-1].max() and not body.rstrip(b"\0").endswith(b"\n"):
        # The file was cut in its last row, perhaps in the middle of a number.
        lacking[-1] = 0
    ends = pa.array([separator * count + "\n" for count in range(width)], lines.type).take(lacking)
    evened = pc.binary_join_element_wise(lines, ends, pa.scalar("", lines.type))
    return bytes(evened.buffers()[2] or b"")


def with_times(
    name: str, rows: pd.DataFrame, texts: pd.Series, date_order: str | None = None
) -> tuple[pd.DataFrame, Ints, list[Note]]:
    """The rows whose text is a time, and those times. One with no offset is taken as it stands.

    They are in ISO 8601, unless a `date_order` is given.
    """
    given = read_device_times(texts, date_order) if date_order else texts
    moments = pd.to_datetime(given, format="ISO8601", errors="coerce", utc=True)
    readable = (moments.dt.year.between(1900, 2200)).to_numpy()
    if (~readable).sum() > MAX_STRAY_SHARE * len(rows) + (1 if readable.any() else 0):
        raise DiurnaError(
            f"{name} has {str(texts[~readable].iloc[0])[:40]!r} where the device writes a date and time. "
            "A spreadsheet may have changed the file: use it as it was exported."
        )
    time_ns = pd.DatetimeIndex(moments[readable]).as_unit("ns").asi8
    return rows[readable], time_ns, [Note("dropped", "line", "has no readable time", int((~readable).sum()))]
