"""From a CSV, TSV, .xlsx, Parquet, JSON, SPSS, Stata or SAS file to a `Table`."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from diurna.core.errors import DiurnaError
from diurna.readers.limits import MAX_COLUMNS, MAX_FILE_BYTES, refuse_above
from diurna.readers.source import Source
from diurna.readers.tables.joined import telling_headings, with_other_headings_marked
from diurna.readers.tables.records import RECORD_SUFFIXES, read_records
from diurna.readers.tables.rows import read_cells
from diurna.readers.tables.table import MAX_TABLE_BYTES, MAX_TABLE_CELLS, Table, mapped_names, name_key
from diurna.readers.tables.text import decode, not_text_error, text_blocks
from diurna.settings.study import SourceSettings

if TYPE_CHECKING:
    from pyarrow.parquet import ParquetFile

MAX_TABLE_ROWS = 3_000_000
MAX_PARQUET_CELLS = 250_000_000
BLOCK_CHARACTERS = 2**24
TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".parquet", *RECORD_SUFFIXES)

PARQUET_START, ZIP_START, OLD_EXCEL_START = b"PAR1", b"PK\x03\x04", b"\xd0\xcf\x11\xe0"

DELIMITERS = ",;\t|"
ANY_DELIMITER = re.compile(f"[{DELIMITERS}]")
NO_DELIMITER = "\x1f"
LINE = re.compile(r"(?s)(?=.)[^\r\n]*\r?\n?")
ROW = re.compile(LINE.pattern.encode())
HEADER_WITHIN_ROWS = 100
HEAD_CHARACTERS = 2**20
OVERVIEW_PLACES, OVERVIEW_ROWS, LAST_BYTES = 512, 32, 4096
DIALECT_ROWS, DIALECT_CHARACTERS = 20, 4000


def read_table(source: Source, names: Sequence[str], spelling: SourceSettings, *, skip_stray: bool = False) -> Table:
    """The table under the row that holds most of `names`, so that a title above it does no harm.

    With `skip_stray`, as for a recording, a line with the wrong number of cells is counted and left out.
    Otherwise a short row is filled up with empty cells, and one that is too long or has a stray quotation mark is
    read as well as it can be, and listed in the table's `broken_rows`.
    """
    if source.head.startswith(PARQUET_START):
        return _read_parquet(source, spelling)
    if source.place.suffix.lower() in RECORD_SUFFIXES:
        return read_records(source, spelling)
    if source.head.startswith((ZIP_START, OLD_EXCEL_START)):
        return _read_workbook(source, _keys(names, spelling), spelling)
    if skip_stray:
        refuse_above(source.size, MAX_FILE_BYTES, "bytes", source.name)
        return next(read_blocks(source, names, spelling, MAX_FILE_BYTES))
    refuse_above(source.size, MAX_TABLE_BYTES, "bytes", source.name)
    data, keys = source.read_bytes(), _keys(names, spelling)
    if (text := decode(data, spelling.encoding, sample_bytes=len(data) + 1)) is None:
        raise not_text_error(source.name)
    delimiter = _delimiter(_first_lines(text), keys)
    rows, faults = _text_rows(text, delimiter, source.name)
    table = _from_rows(source.name, rows, keys, spelling, delimiter)
    return replace(table, broken_rows=table.broken_rows | faults)


def read_blocks(
    source: Source, names: Sequence[str], spelling: SourceSettings, characters: int = BLOCK_CHARACTERS
) -> Iterator[Table]:
    """A long table in pieces of about this size, so that text or Parquet of any length takes little memory."""
    if source.head.startswith(PARQUET_START):
        with _parquet_file(source) as file:
            for batch in file.iter_batches(characters // 10 // len(file.schema) + 1, use_threads=False):
                yield _from_arrow(source.name, pa.Table.from_batches([batch]), spelling)
    elif is_text(source):
        blocks = text_blocks(source, spelling.encoding, characters)
        yield from _from_long_text(source.name, blocks, _keys(names, spelling), spelling)
    else:
        yield read_table(source, names, spelling)


def read_overview(source: Source, names: Sequence[str], spelling: SourceSettings) -> Table:
    """The top and the end of a long text table, and a few rows from many places between."""
    pieces, last = list[bytes](), b""
    for block in text_blocks(source, spelling.encoding, min(source.size // OVERVIEW_PLACES + 1, BLOCK_CHARACTERS)):
        rows = OVERVIEW_ROWS + (0 if pieces else HEADER_WITHIN_ROWS)
        pieces.append(b"".join(line[0] for line in islice(ROW.finditer(block), rows)))
        last = block[max(len(pieces[-1]), len(block) - LAST_BYTES) :]
    text = b"".join([*pieces, *last.splitlines(keepends=True)[1:]])
    return next(_from_long_text(source.name, iter([text]), _keys(names, spelling), spelling))


def is_text(source: Source) -> bool:
    """Whether a table is delimited text."""
    is_binary = source.head.startswith((PARQUET_START, ZIP_START, OLD_EXCEL_START))
    return not is_binary and source.place.suffix.lower() not in RECORD_SUFFIXES


def _keys(names: Sequence[str], spelling: SourceSettings) -> set[str]:
    names = [*names, *(spelling.columns if spelling.files else ()), *(spelling.keep or ())]
    keys = set(map(name_key, names))
    return keys | {
        name_key(own) for name in spelling.columns if name_key(name) in keys for own in mapped_names(spelling, name)
    }


def _first_lines(text: str) -> list[str]:
    return [line[0] for line in islice(LINE.finditer(text, 0, HEAD_CHARACTERS), HEADER_WITHIN_ROWS + DIALECT_ROWS)]


def _header_place(rows: Sequence[Sequence[str]], keys: set[str]) -> int:
    """The first row with most of the keys. A header beats "Date:, March 1" above it by having figures under it."""
    words: list[list[str]] = []
    has_figures = []
    for row in rows[:HEADER_WITHIN_ROWS]:
        words.append([])
        has_figures.append(False)
        for cell in row[:MAX_COLUMNS]:
            if (text := cell.strip(' "'))[:1].isdigit():
                has_figures[-1] = True
            elif text:
                words[-1].append(text)
    has_figures.append(False)

    def score(place: int) -> tuple[int, bool, bool, int]:
        found = keys.intersection(map(name_key, words[place]))
        # SurveyMonkey has a second row of headings, which may hold more of the keys than its first.
        weight = MAX_COLUMNS if "Collector ID" in words[place] else len(found)
        return weight, not has_figures[place], bool(found) and has_figures[place + 1], len(words[place])

    # A row of nothing but figures beats no other.
    return max((place for place, own in enumerate(words) if own or not has_figures[place]), key=score, default=0)


def _delimiter(lines: list[str], keys: set[str]) -> str:
    """It is one of the marks in the header. Where that has several, as "time;Temp, C" does, the rows below decide."""
    place = _header_place([ANY_DELIMITER.split(line.strip()) for line in lines], keys)
    marks = [mark for mark in DELIMITERS if lines and mark in lines[place]] or [NO_DELIMITER]
    if len(marks) == 1:
        return marks[0]
    from clevercsv import Detector

    dialect = Detector().detect("".join(lines[place : place + DIALECT_ROWS])[:DIALECT_CHARACTERS], delimiters=marks)
    return (dialect and dialect.delimiter) or marks[0]


def _text_rows(text: str, delimiter: str, name: str) -> tuple[list[list[str]], dict[int, str]]:
    """The rows, and the faults of those that could only be read without their quotation marks."""
    refuse_above(max(text.count("\n"), text.count("\r")), MAX_TABLE_ROWS, "rows", name)
    refuse_above(text.count(delimiter), MAX_TABLE_CELLS, "cells", name)
    rows: list[list[str]] = []
    faults = {}
    stream, row_start = io.StringIO(text, newline=""), 0
    while row_start < len(text):
        try:
            for row in csv.reader(stream, delimiter=delimiter, skipinitialspace=True, strict=True):
                rows.append(row)
                row_start = stream.tell()
        except csv.Error:
            stream.seek(row_start)
            rows.append(stream.readline().rstrip("\r\n").replace('"', "").split(delimiter))
            row_start = stream.tell()
            faults[len(rows)] = "a cell starts with a quotation mark and does not end with one. Close it, or remove it."
    return rows, faults


def _from_rows(
    name: str, rows: list[list[str]], keys: set[str], spelling: SourceSettings, delimiter: str = ""
) -> Table:
    place, headings = _header(name, rows, keys, spelling)
    width, header = len(headings), None if spelling.headings else rows[place]
    numbers = [n for n in range(place + 1, len(rows)) if "".join(rows[n]).strip() and rows[n] != header]
    _check_size(name, len(numbers), width)
    faults = {}
    for number in numbers:
        row = rows[number]
        if delimiter and len(row) > width and "".join(row[width:]).strip():
            faults[number + 1] = (
                f"there are {len(row)} cells under {width} headings. "
                f"Put quotation marks around any cell that holds {delimiter!r}, or add the missing heading."
            )
        row.extend([""] * (width - len(row)))
    columns = [pa.chunked_array([[rows[n][column] for n in numbers]], pa.string()) for column in range(width)]
    row_numbers = np.array(numbers, dtype=np.int64) + 1
    table = Table(name, headings, columns, row_numbers, spelling, place + 1, delimiter, broken_rows=faults)
    return with_other_headings_marked(table, keys)


def _header(name: str, rows: list[list[str]], keys: set[str], spelling: SourceSettings) -> tuple[int, list[str]]:
    """The place of the headings, which is -1 where the settings give them, and the headings."""
    if spelling.headings:
        return -1, spelling.headings
    place = _header_place(rows, keys)
    headings = [cell.strip() for cell in (rows[place] if rows else [])]
    if not any(headings):
        raise DiurnaError(f"{name} is empty. Give it a row of column names and the rows below it, or remove it.")
    _check_size(name, 1, len(headings))
    return place, headings


def _check_size(name: str, rows: int, columns: int, max_cells: int = MAX_TABLE_CELLS) -> None:
    refuse_above(columns, MAX_COLUMNS, "columns", name)
    refuse_above(rows * columns, max_cells, "cells", name)


def _from_long_text(name: str, blocks: Iterator[bytes], keys: set[str], spelling: SourceSettings) -> Iterator[Table]:
    """A table for each block. The first shows the headings and the delimiter."""
    first = next(blocks, b"")
    lines = _first_lines(first[:HEAD_CHARACTERS].decode(errors="ignore"))
    delimiter = _delimiter(lines, keys)
    rows = [next(csv.reader([line[: csv.field_size_limit()]], delimiter=delimiter), []) for line in lines]
    place, headings = _header(name, rows, keys, spelling)
    # Some programs end the header, or each row but the header, with a delimiter.
    named = max(column for column, heading in enumerate(headings) if heading) + 1
    widths = [len(row) for row in rows[place + 1 :] if len(row) >= named and not any(row[len(headings) :])]
    width = max(widths, key=widths.count, default=named)
    _check_size(name, 1, width)
    start, before = len("".join(lines[: place + 1]).encode()), 0
    ahead = [first]
    while (block := ahead.pop() if ahead else next(blocks, None)) is not None:
        cells, strays = read_cells(name, block, delimiter, width, range(named), start)
        numbers = np.arange(before + place + 2, before + place + 2 + len(cells))
        table = Table(name, headings[:named], cells.columns, numbers, spelling, place + 1, delimiter, strays, before)
        # A search for a heading's first letter rules out a block of figures at almost no cost.
        texts = [heading.encode() for heading in telling_headings(table, keys)]
        if any(block.find(text[:1], start) >= 0 and block.find(text, start) >= 0 for text in texts):
            ahead += islice(blocks, 1)
            table = with_other_headings_marked(table, keys, goes_on=bool(ahead))
        yield table
        start, before = 0, before + len(cells)


@contextmanager
def _parquet_file(source: Source) -> Iterator["ParquetFile"]:
    from pyarrow.parquet import ParquetFile

    try:
        with source.open() as stream:
            yield ParquetFile(stream, pre_buffer=False)
    except (pa.ArrowException, OSError, ValueError) as error:
        raise DiurnaError(f"{source.name} is a damaged Parquet file ({error}). Export it again.") from None


def _read_parquet(source: Source, spelling: SourceSettings) -> Table:
    with _parquet_file(source) as file:
        _check_size(source.name, file.metadata.num_rows, file.metadata.num_columns, MAX_PARQUET_CELLS)
        return _from_arrow(source.name, file.read(use_threads=False), spelling)


def _from_arrow(name: str, cells: pa.Table, spelling: SourceSettings) -> Table:
    for place, kind in enumerate(kinds := cells.schema.types):
        if pa.types.is_large_string(kind) or pa.types.is_string_view(kind) or pa.types.is_dictionary(kind):
            cells = cells.set_column(place, cells.column_names[place], cells.column(place).cast(pa.string()))
        elif pa.types.is_list(kind) and pa.types.is_primitive(kind.value_type):
            # Lists are read from text, as other formats give them. A gap in one keeps its place.
            lists = pa.array(
                [None if own is None else str(own) for own in cells.column(place).to_pylist()], pa.string()
            )
            cells = cells.set_column(place, cells.column_names[place], lists)
    # pandas stores an index that has no name under this one.
    headings = [
        ("time" if pa.types.is_timestamp(kind) else "") if own.startswith("__index_level_") else own
        for own, kind in zip(cells.schema.names, kinds, strict=True)
    ]
    return Table(name, headings, cells.columns, np.arange(1, len(cells) + 1), spelling)


def _read_workbook(source: Source, keys: set[str], spelling: SourceSettings) -> Table:
    """The first of the sheets whose header has most of the keys."""
    from diurna.readers.tables.workbook import workbook_sheets

    if source.head.startswith(OLD_EXCEL_START):
        raise DiurnaError(f"{source.name} is an old or password-protected workbook. Save it as .xlsx or CSV.")
    tables: list[Table] = []
    for name, rows in workbook_sheets(source):
        header = set(map(name_key, rows[_header_place(rows, keys)] if rows else [])) - {""}
        if header & keys or (header and not tables):
            tables.append(_from_rows(f"{source.name}, sheet {name!r}", rows, keys, spelling))
    tables.sort(key=lambda table: len(keys.intersection(table.keys)), reverse=True)
    table, *others = tables or [_from_rows(source.name, [], keys, spelling)]
    return replace(table, name=source.name, other_sheets=tuple(others))
