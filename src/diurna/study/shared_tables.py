"""A table of recordings with everyone in it. It is split by person as it streams, into each one's own cache."""

import csv
import hashlib
import io
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.csv import WriteOptions, write_csv

from diurna.core.channels import KNOWN_CHANNELS
from diurna.core.errors import DiurnaError, working_on
from diurna.core.locks import locked
from diurna.core.storage import digest, read_sealed, remove, write_sealed
from diurna.core.version import STAGE_VERSIONS
from diurna.readers.dispatch import blaming
from diurna.readers.formats.plain import find_person
from diurna.readers.tables.dates import shown_order
from diurna.readers.tables.files import read_blocks
from diurna.readers.tables.numbers import shown_mark
from diurna.readers.tables.reshape import chosen_rows
from diurna.readers.tables.rows import refuse_many_strays
from diurna.readers.tables.table import Table, name_key
from diurna.readers.tables.times import TIME_NAMES, dates_in_digits
from diurna.settings.study import SourceSettings
from diurna.study.cache_folder import person_folder, shared_folder
from diurna.study.footnotes import is_footnote
from diurna.study.reading import file_state, unchanged
from diurna.study.sources import Part

# In the cache's shared folder, and in a person's.
LISTINGS, PIECES = "tables", "rows"


@dataclass
class Listing:
    """What one pass over the table found.

    `heading` is that of the ids. `spelling` is what the whole table shows of its dates and numbers, and one person's
    rows may not. `pieces` has, by the ids of each person, the digest of their rows and the state of their file.
    """

    heading: str = ""
    ids: list[str] = field(default_factory=list)
    lost_lines: int = 0
    spelling: dict[str, str] = field(default_factory=dict)
    pieces: dict[str, tuple[str, list[int] | None]] = field(default_factory=dict)


# One job asks more than once who is in a table, before it has a cache.
_listed: dict[str, Listing] = {}


def list_people(part: Part, cache: Path) -> Listing:
    """Who is in the table. Nothing is written."""
    key = _key(part)
    if (shared := shared_folder(cache)) and (listing := _stored(shared, key)) and listing.ids:
        return listing
    if key not in _listed:
        listing = Listing()
        for _ in _people_rows(part, listing):
            pass
        _listed[key] = listing
    return _listed[key]


def with_own_rows(recordings: Mapping[str, list[Part]], cache: Path, shared: Path) -> dict[str, list[Part]]:
    """Each person's recordings, with a copy of their own rows in place of every table that they share."""
    tables: dict[tuple[str, int], dict[str, Part]] = {}
    for person, theirs in recordings.items():
        for part in theirs:
            if part.ids:
                tables.setdefault((part.name, id(part.layout)), {})[person] = part
    own = {person: [part for part in parts if not part.ids] for person, parts in recordings.items()}
    with locked(cache / "lock"):
        keys = set()
        for parts in tables.values():
            keys.add(key := _key(whole := next(iter(parts.values()))))
            listing = _stored(shared, key)
            if listing is None or not all(_is_whole(listing, cache, *each) for each in parts.items()):
                listing = _split(parts, cache, shared / LISTINGS / "drafts")
                if set(listing.ids).difference(*(part.ids for part in parts.values())):
                    # The table still has someone who has withdrawn. Until it does not, each job lists its ids anew.
                    listing.ids = []
                write_sealed(asdict(listing), shared / LISTINGS / key)
            if listing.ids:
                _listed.pop(key, None)
            update = _settings_on_rows(whole.layout, listing, on_ids=False) | {"encoding": "utf-8", "headings": []}
            layout = whole.layout.model_copy(update=update | listing.spelling)
            for person, part in parts.items():
                if content := listing.pieces[digest(part.ids)][0]:
                    path = _piece(cache, person, content)
                    own[person].append(replace(part, path=path, layout=layout, is_table=True, content=content))
        for path in (shared / LISTINGS).glob("*"):
            if path.stem not in keys:
                remove(path)
    return own


def _settings_on_rows(layout: SourceSettings, listing: Listing, *, on_ids: bool) -> dict[str, Any]:
    """Those on ids are used in splitting, and the others on each person's rows."""
    keys = ("person", name_key(listing.heading))
    return {
        setting: {name: own for name, own in given.items() if (name_key(name) in keys) == on_ids}
        for setting, given in (("where", layout.where), ("recode", layout.recode))
    }


def _key(part: Part) -> str:
    return digest(STAGE_VERSIONS["samples"], part.path, file_state(part.path), part.layout.model_dump(mode="json"))


def _stored(shared: Path, key: str) -> Listing | None:
    stored = read_sealed(shared / LISTINGS / key)
    return Listing(**stored) if stored else None


def _piece(cache: Path, person: str, content: str) -> Path:
    return person_folder(cache, person) / PIECES / f"{content}.csv"


def _is_whole(listing: Listing, cache: Path, person: str, part: Part) -> bool:
    content, state = listing.pieces.get(digest(part.ids), ("?", []))
    return file_state(_piece(cache, person, content)) == state


def _people_rows(part: Part, listing: Listing) -> Iterator[tuple[Table, pa.ChunkedArray]]:
    """Blocks of rows without their ids, and those ids. `listing` takes note of them."""
    source, ids, rows, strays = part.source(), dict[str, bool](), 0, 0
    with unchanged(part.path), blaming(source, "a table"):
        for block in read_blocks(source, ["person", *TIME_NAMES, *KNOWN_CHANNELS], part.layout):
            block.refuse_broken_rows()
            rows, strays = rows + len(block), strays + block.stray_lines
            if (column := find_person(block)) is None:
                raise DiurnaError(f"{block.missing_column('person')} Or put {{person}} in its source's pattern.")
            for sheet in (sheet for sheet in block.other_sheets if len(sheet) and find_person(sheet) is not None):
                raise DiurnaError(f"{sheet.name} has people's rows too. Put all rows on one sheet, or remove it.")
            listing.heading = block.headings[column]
            block = block.respelt(columns=block.spelling.columns | {"person": listing.heading})
            block = chosen_rows(block.respelt(**_settings_on_rows(part.layout, listing, on_ids=True)))
            cells = block.text(column := block.require("person"))
            for given in pc.unique(cells).to_pylist():
                if given not in ids:
                    ids[given] = given not in ("", block.headings[column]) and not is_footnote(given)
            is_named = np.asarray(pc.is_in(cells, pa.array([one for one, is_id in ids.items() if is_id], pa.string())))
            listing.lost_lines += block.stray_lines + int((~is_named).sum())
            yield block.take(is_named).without([column]), cells.filter(is_named)
        refuse_many_strays(source.name, strays, rows)
    listing.ids = [given for given, is_id in ids.items() if is_id]


def _split(parts: dict[str, Part], cache: Path, drafts: Path) -> Listing:
    """A piece is named by its content, so rows that are added for some people leave the others' caches as they are."""
    whole, listing, dates = next(iter(parts.values())), Listing(), set[str]()
    owners = {given: number for number, part in enumerate(parts.values()) for given in part.ids}
    given_ids, numbers = pa.array(list(owners), pa.string()), pa.array(list(owners.values()), pa.int32())
    hashes: dict[int, Any] = {}
    remove(drafts)
    drafts.mkdir(parents=True)
    for block, ids in _people_rows(whole, listing):
        dates |= dates_in_digits(block)
        _note_decimal_mark(block, listing)
        owner = np.asarray(numbers.take(pc.index_in(ids, given_ids)).fill_null(-1))
        order = np.argsort(owner, kind="stable")
        cells = pa.table(block.columns, names=block.headings).take(order)
        edges = np.searchsorted(owner[order], np.arange(len(parts) + 1))
        for number in np.flatnonzero(np.diff(edges)).tolist():
            text = _as_csv(cells[edges[number] : edges[number + 1]], block.delimiter or ",", number not in hashes)
            hashes.setdefault(number, hashlib.sha256()).update(text)
            with working_on(drafts), (drafts / str(number)).open("ab") as piece:
                piece.write(text)
    if dates and not whole.layout.date_order and (date_order := shown_order(sorted(dates))):
        listing.spelling["date_order"] = date_order
    for number, (person, part) in enumerate(parts.items()):
        content = ""
        if number in hashes:
            content = digest(hashes[number].hexdigest(), whole.name, whole.layout.model_dump(), listing.spelling)
            _piece(cache, person, content).parent.mkdir(parents=True, exist_ok=True)
            (drafts / str(number)).replace(_piece(cache, person, content))
        listing.pieces[digest(part.ids)] = content, file_state(_piece(cache, person, content))
    return listing


def _note_decimal_mark(block: Table, listing: Listing) -> None:
    is_open = block.delimiter != "," and not block.spelling.decimal and "decimal" not in listing.spelling
    if is_open and (mark := shown_mark([cells[:5000] for cells in block.columns]) if block.delimiter else "."):
        listing.spelling["decimal"] = mark


def _as_csv(cells: pa.Table, delimiter: str, with_headings: bool) -> bytes:
    headings, rows = io.StringIO(), io.BytesIO()
    if with_headings:
        csv.writer(headings, delimiter=delimiter).writerow(cells.column_names)
    write_csv(cells, rows, WriteOptions(include_header=False, delimiter=delimiter))
    return headings.getvalue().encode() + rows.getvalue()
