"""A table's cells under their headings, with what is needed to point a user to any of them."""

import re
from bisect import bisect_left
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any, Self, TypeVar
from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from diurna.core.arrays import Bools, Ints
from diurna.core.errors import DiurnaError
from diurna.core.wording import counted
from diurna.readers.limits import MIB
from diurna.settings.study import SourceSettings, TableSettings

# Study tables and workbooks are held as Python text, which takes far more memory than a recording's columns.
MAX_TABLE_BYTES = 200 * MIB
MAX_TABLE_CELLS = 20_000_000

Found = TypeVar("Found")


@lru_cache(maxsize=4096)
def name_key(name: str) -> str:
    """What is left of a name without letter case, spacing and punctuation: "Acc X (g)" gives "acc_x_g"."""
    return re.sub(r"[\W_]+", "_", normalize("NFKC", name).casefold()).strip("_")


def mapped_names(spelling: TableSettings, name: str) -> list[str]:
    """The user's own names for a column."""
    given = [own for ours, own in spelling.columns.items() if name_key(ours) == name_key(name)]
    return [each for own in given for each in ([own] if isinstance(own, str) else own)]


def shorten(text: str, length: int = 60) -> str:
    return repr(text if len(text) <= length else text[:length] + "...")


@dataclass(frozen=True)
class Table:
    """Columns are text, except those of a Parquet file, and are addressed by their place.

    `rows` numbers each row as a spreadsheet would. `delimiter` is empty where cells were not separated by one.
    `stray_lines` counts the lines that were left out for having the wrong number of cells.
    `rows_before` counts the rows in the earlier blocks of a long table.
    `findings` is shared by the blocks of a long table and its overview, which is read first.
    `is_dated` says that times here always have a date, and so are never elapsed seconds.
    `cell_rows` gives each cell's own row, where several rows of the file were joined into one.
    `broken_rows` says, by row, why its cells may not stand under their headings.
    `other_sheets` are the further sheets of its workbook that have some of the headings looked for.
    `refused_rows`, if given, collects the wrong rows, and then `refuse`, `ask` and `find` raise no error.
    `files` has, where several were stacked, each one's name and what was added to the numbers of its rows.
    """

    name: str
    headings: list[str]
    columns: list[pa.ChunkedArray]
    rows: Ints
    spelling: SourceSettings = field(default_factory=SourceSettings)
    header_row: int = 1
    delimiter: str = ""
    stray_lines: int = 0
    rows_before: int = 0
    findings: dict[object, Any] | None = None
    is_dated: bool = False
    cell_rows: Ints | None = None
    broken_rows: dict[int, str] = field(default_factory=dict)
    other_sheets: tuple["Table", ...] = ()
    refused_rows: set[int] | None = None
    files: tuple[tuple[str, int], ...] = ()

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def keys(self) -> list[str]:
        return [name_key(heading) for heading in self.headings]

    @cached_property
    def places(self) -> dict[str, list[int]]:
        """The columns under each key, without the ignored ones."""
        found: dict[str, list[int]] = {}
        for place, key in enumerate(self.keys):
            if key and place not in self.ignored:
                found.setdefault(key, []).append(place)
        return found

    @cached_property
    def ignored(self) -> set[int]:
        """The columns that study.toml says to leave out, unless it also maps them."""
        if not self.spelling.ignore:
            return set()
        mapped = {name_key(own) for name in self.spelling.columns for own in mapped_names(self.spelling, name)}
        return {place for place in self.headed(self.spelling.ignore) if self.keys[place] not in mapped}

    def headed(self, names: Collection[str]) -> set[int]:
        """The columns under these headings. "gad*" stands for all that start so."""
        keys = {name_key(name) for name in names if not name.endswith("*")}
        starts = tuple(name_key(name) for name in names if name.endswith("*"))
        return {place for place, key in enumerate(self.keys) if key in keys or key.startswith(starts)}

    @cached_property
    def mapped(self) -> dict[int, str]:
        """Our name for each column that study.toml maps to one."""
        return {place: name for name in self.spelling.columns if (place := self.find(name)) is not None}

    def find(self, *names: str) -> int | None:
        """The first of these columns that is there. The user's own names for them come first."""
        if self.spelling.columns:
            names = (*(own for ours in names for own in mapped_names(self.spelling, ours)), *names)
        for name in names:
            if not (places := self.places.get(name_key(name))):
                continue
            places = [place for place in places if self.headings[place].casefold() == name.casefold()] or places
            if len(places) > 1 and self.refused_rows is None:
                raise DiurnaError(
                    f"{self.name}, row {self.header_row}: {len(places)} columns are called {shorten(name)}. "
                    "Rename or remove all but one."
                )
            return places[0]
        return None

    def require(self, *names: str) -> int:
        place = self.find(*names)
        if place is None:
            raise self.missing_column(*names)
        return place

    def missing_column(self, *names: str) -> DiurnaError:
        own = [own for name in names for own in mapped_names(self.spelling, name)]
        found = ", ".join(shorten(heading, 30) for heading in self.headings[:12] if heading) or "none"
        return DiurnaError(
            f"{self.name}, row {self.header_row}: there is no column {' or '.join(map(repr, [*own, *names]))}. "
            f"The columns are {found}{', ...' if len(self.headings) > 12 else ''}. Add or rename one, or name "
            f'yours in study.toml: under [columns], write {names[0]} = "your column".'
        )

    def other_columns(self, used: Iterable[int | None], known: Iterable[str]) -> dict[str, int]:
        """The columns not `used`, by name: the mapped or `known` name, or else the heading in lower case."""
        taken = {*used, *self.ignored}
        named: dict[str, int] = {}
        headings = [" ".join(heading.lower().split()) for heading in self.headings]
        spelt = {name_key(name): name for name in [*self.spelling.columns, *known]}
        for key, name in spelt.items():
            place = self.find(name) if key in self.places or self.spelling.columns else None
            if place is not None and place not in taken:
                named[name] = place
                taken.add(place)
        for place, heading in enumerate(headings):
            if place not in taken and self.keys[place] and heading not in named:
                self.find(heading)  # Refuses two columns of one name.
                named[heading] = place
        return dict(sorted(named.items(), key=lambda item: item[1]))

    def throughout(self, question: str, column: int, found: Found) -> Found:
        """The answer for the whole column, given what was `found` in these rows. None is no answer.

        One block of a long table need not show what the table does, so there the first answer holds for all.
        """
        if self.findings is None:
            return found
        key = question, column, *self.headings
        if self.findings.get(key) is None:
            self.findings[key] = found
        answer: Found = self.findings[key]
        return answer

    def text(self, column: int) -> pa.ChunkedArray:
        return pc.utf8_trim_whitespace(pc.cast(self.columns[column], pa.string())).fill_null("")

    def filled(self, column: int) -> Bools:
        return np.asarray(pc.not_equal(self.text(column), ""))

    def take(self, keep: Bools) -> Self:
        if keep.all():
            return self
        columns = [column.filter(keep) for column in self.columns]
        cell_rows = None if self.cell_rows is None else self.cell_rows[keep]
        return replace(self, columns=columns, rows=self.rows[keep], cell_rows=cell_rows)

    def pick(self, indices: Ints) -> Self:
        """These rows, in this order, and as often as they are named."""
        cell_rows = None if self.cell_rows is None else self.cell_rows[indices]
        columns = [column.take(indices) for column in self.columns]
        return replace(self, columns=columns, rows=self.rows[indices], cell_rows=cell_rows)

    def with_column(self, place: int | None, cells: pa.Array | pa.ChunkedArray, heading: str = "") -> Self:
        """With other cells in a column or, where `place` is None, with a new column."""
        cells = cells if isinstance(cells, pa.ChunkedArray) else pa.chunked_array([cells])
        if place is None:
            return replace(self, headings=[*self.headings, heading], columns=[*self.columns, cells])
        return replace(self, columns=[*self.columns[:place], cells, *self.columns[place + 1 :]])

    def respelt(self, **settings: object) -> Self:
        return replace(self, spelling=self.spelling.model_copy(update=settings))

    def without(self, places: Collection[int | None]) -> Self:
        """Without these columns, and the names that were mapped to them."""
        kept = [place for place in range(len(self.columns)) if place not in places]
        names = {name: own for name, own in self.spelling.columns.items() if self.find(name) not in {*places} - {None}}
        headings, columns = [self.headings[place] for place in kept], [self.columns[place] for place in kept]
        return replace(self, headings=headings, columns=columns).respelt(columns=names)

    def file_and_row(self, row: int) -> tuple[str, int]:
        """A row's file, and its number there."""
        name, added = self.files[bisect_left(self.files, row, key=lambda file: file[1]) - 1] if self.files else ("", 0)
        return name or self.name, row - added

    def locate(self, row: int) -> str:
        return "{}, row {}".format(*self.file_and_row(row))

    def error(self, index: int, column: int, problem: str) -> DiurnaError:
        """An error that quotes one cell. `problem` goes on from "stress is '12'"."""
        cell = str(self.text(column)[index].as_py())
        row = self.rows[index] if self.cell_rows is None else self.cell_rows[index, column]
        return DiurnaError(
            f"{self.locate(row)}: {self.headings[column][:60]} is {shorten(cell) if cell else 'empty'}{problem}"
        )

    def quoted(self, columns: Iterable[int]) -> str:
        return ", ".join(shorten(self.headings[column]) for column in columns)

    def ask(self, problem: str, line: str) -> None:
        """Raise an error on what columns mean. `line` is what would settle it under [columns]."""
        if self.refused_rows is None:
            raise DiurnaError(
                f"{self.name}, row {self.header_row}: {problem} Say which is which in study.toml: under [columns], "
                f"write {line}. Or list the columns to leave out under `ignore`."
            )

    def refuse_broken_rows(self) -> None:
        if self.broken_rows and (rows := self.broken_rows.keys() & set(self.rows.tolist())):
            raise DiurnaError(f"{self.name}, row {min(rows)}: {self.broken_rows[min(rows)]}")

    def refuse(self, wrong: Bools, column: int, problem: str) -> None:
        """Raise an error that quotes the first wrong cell, if there is one."""
        if self.refused_rows is not None:
            self.refused_rows.update(self.rows[wrong].tolist())
        elif wrong.any():
            others = int(wrong.sum()) - 1
            more = f" The same goes for {counted(others, 'more row')}." if others else ""
            raise self.error(int(wrong.argmax()), column, problem + more)
