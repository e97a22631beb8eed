"""Numbers as people write them: 1.5 and 1,5, grouped thousands, yes and no, and words for no value."""

import math
import re
from collections.abc import Mapping
from typing import NamedTuple
from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from diurna.core.arrays import Bools, Floats
from diurna.core.errors import DiurnaError
from diurna.readers.tables.cell_parts import with_bytes_replaced
from diurna.readers.tables.table import Table, name_key

NO_VALUE = {"", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", ".", "-", "–", "—", "--", "?"}
YES_NO = {"yes": 1, "y": 1, "true": 1, "no": 0, "n": 0, "false": 0}

PLAIN = r"^[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]{1,3})?$"
EITHER_WAY = r"^[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}$"
# Spellings that make sense with one decimal mark only, once those above are set aside.
SHOWS_MARK = {
    mark: rf"^[-+−]?(?:[0-9]*\{mark}[0-9]+(?:[eE][+-]?[0-9]+)?|[0-9]{{1,3}}(?:[{group}][0-9]{{3}}){{2,}}"
    rf"|[0-9]{{1,3}}(?:[{group}\pZ'\x{{2019}}][0-9]{{3}})+\{mark}[0-9]+)(?:\pZ?%)?$"
    for mark, group in [(".", ","), (",", ".")]
}
GROUPED = {
    mark: re.compile(rf"[+-]?[1-9][0-9]{{0,2}}(?:[{group}\s'\u2019][0-9]{{3}})+(?:\{mark}[0-9]*)?")
    for mark, group in [(".", ","), (",", ".")]
}
# Surveys export a scale's point with its words: "1 - Not at all", "1 = never", "1 (calm)".
LABELLED = re.compile(r"([+-]?[0-9]{1,3})(?: [-–] | ?= ?| \()[^\W\d]\D*")
# The mark that goes without saying: a semicolon separates cells because the comma is taken.
USUAL_MARK = {";": ",", "\t": None, "|": None}
FIRST_LOOK_ROWS = 500
NUMERIC_KINDS = (pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean, pa.types.is_decimal)


class Numbers(NamedTuple):
    """`values` is NaN where a cell holds no value or is `unreadable`."""

    values: Floats
    unreadable: Bools

    @property
    def is_numeric(self) -> bool:
        """Whether the column is one of numbers, with at most some slips in it."""
        numbers = np.count_nonzero(np.isfinite(self.values))
        return bool(numbers and numbers >= np.count_nonzero(self.unreadable))


def read_numbers(table: Table, column: int, words: Mapping[str, float] = YES_NO) -> Numbers:
    """A column's numbers. `words` gives the values of words, by their `name_key`."""
    cells = table.columns[column]
    kind = cells.type
    if any(is_kind(kind) for is_kind in NUMERIC_KINDS):
        values = np.asarray(pc.cast(cells, pa.float64(), safe=False)).copy()
    elif kind == pa.string():
        values = _from_text(table, column, words)
    else:
        values = np.full(len(table), np.inf)
    unreadable = np.isinf(values)
    values[unreadable] = np.nan
    for code in table.spelling.missing:
        values[values == (_spelt_number(code, ".") if isinstance(code, str) else code)] = np.nan
    return Numbers(values, unreadable)


def no_value_words(table: Table) -> set[str]:
    codes = table.spelling.missing
    return NO_VALUE | {code.casefold() if isinstance(code, str) else f"{code:g}" for code in codes}


def _from_text(table: Table, column: int, words: Mapping[str, float]) -> Floats:
    """Infinity marks an unreadable cell. Only the blocks that hold an odd cell take the slower way."""
    mark = _decimal_mark(table, column)
    known = {**words, **{name_key(word): value for word, value in table.spelling.words.items()}}
    blank = no_value_words(table)

    def odd_cell(cell: str) -> float:
        if known and (key := name_key(cell)) and key in known:
            return known[key]
        return math.nan if cell.casefold() in blank else _spelt_number(cell, mark)

    def block(cells: pa.Array) -> Floats:
        plain = cells if mark == "." else with_bytes_replaced(cells, bytes.maketrans(b".,", b",."))
        try:
            pc.cast(plain[:20], pa.float64())  # A cast fails only after it has worded an error for every cell.
            return np.asarray(pc.cast(plain, pa.float64()))
        except pa.ArrowInvalid:
            plain = pc.utf8_trim_whitespace(plain)
            fits = pc.match_substring_regex(plain, PLAIN).fill_null(True)
            values = np.asarray(pc.cast(pc.if_else(fits, plain, None), pa.float64())).copy()
            odd = pc.dictionary_encode(cells.filter(pc.invert(fits)))
            meanings = np.array([odd_cell(cell.strip()) for cell in odd.dictionary.to_pylist()])
            values[~np.asarray(fits)] = meanings[np.asarray(odd.indices)]
            return values

    return np.concatenate([np.empty(0), *map(block, table.columns[column].chunks)])


def _spelt_number(cell: str, mark: str) -> float:
    cell = normalize("NFKC", cell).replace("−", "-").removesuffix("%").rstrip()
    if labelled := LABELLED.fullmatch(cell):
        return float(labelled[1])
    if GROUPED[mark].fullmatch(cell):
        cell = re.sub(rf"[^-+0-9{mark}]", "", cell)
    cell = cell.replace(",", ".")
    return float(cell) if re.match(PLAIN, cell) else math.inf


def _decimal_mark(table: Table, column: int) -> str:
    """The mark that the column shows, or else the table. An error if it matters and neither does."""
    if table.spelling.decimal:
        return table.spelling.decimal
    cells = table.columns[column]
    usual = USUAL_MARK.get(table.delimiter, ".")
    if usual == "." and not any(b"," in bytes(chunk.buffers()[2] or b"") for chunk in cells.chunks):
        return "."
    if mark := table.throughout("mark", column, shown_mark([cells[:FIRST_LOOK_ROWS]]) or shown_mark([cells])):
        return _as_before(table, column, mark)
    unclear = pc.match_substring_regex(table.text(column), EITHER_WAY)
    if not pc.any(unclear).as_py():
        return "."
    others = [other for other in table.columns if other.type == pa.string()]
    if mark := table.throughout("mark of the table", column, shown_mark(others)):
        return _as_before(table, column, mark)
    if usual:
        unclear = pc.and_not(unclear, pc.match_substring(table.text(column), usual))
    problem = ', which may have three decimals or be over a thousand. Set decimal = "." or decimal = "," in study.toml.'
    table.refuse(np.asarray(unclear), column, problem)
    return _as_before(table, column, usual or ".")


def _as_before(table: Table, column: int, mark: str) -> str:
    """A block of a long table may show a mark that its overview missed, when earlier blocks have had the other."""
    if table.throughout("mark in use", column, mark) != mark:
        raise DiurnaError(
            f"{table.name}: from about row {table.rows[0]} on, {table.headings[column]} shows another decimal mark "
            'than the rest seemed to have. Set decimal = "." or decimal = "," in study.toml.'
        )
    return mark


def shown_mark(columns: list[pa.ChunkedArray]) -> str | None:
    votes = dict.fromkeys(SHOWS_MARK, 0)
    for cells in columns:
        distinct = pc.utf8_trim_whitespace(pc.unique(cells))
        clear = distinct.filter(pc.invert(pc.match_substring_regex(distinct, EITHER_WAY)))
        for mark, pattern in SHOWS_MARK.items():
            votes[mark] += pc.match_substring_regex(clear, pattern).true_count
    return max(votes, key=lambda mark: votes[mark]) if any(votes.values()) else None
