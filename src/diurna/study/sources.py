"""Which files feed which table. A plain study folder is the sources that hold beside a study's own."""

import os
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import timedelta
from functools import cache
from pathlib import Path

from diurna.core.errors import DiurnaError, refuse_broken_link
from diurna.core.patterns import COUNTS_S, compiled, field_names, fits_any
from diurna.core.wording import legible
from diurna.readers.folders import is_litter, list_files
from diurna.readers.source import Source
from diurna.readers.tables.reshape import spelt_like
from diurna.settings.study import SourceSettings, StudySettings, TableName, TableSettings
from diurna.study.received import FOLDER, MOVED_ASIDE, Received, is_served, latest_first, read_received
from diurna.study.sheet import Sheet

TABLES: tuple[TableName, ...] = ("people", "reports", "segments", "assessments")
PLAIN_SOURCES = [
    SourceSettings(files=["recordings/{person}/**"]),
    SourceSettings(files=["recordings/*"]),
    *(SourceSettings(files=[f"{name.removesuffix('s')}*"], table=name) for name in TABLES),
]
SUFFIXES = (".csv", ".tsv", ".xlsx")
# These count where there is none of those, since a CSV file is often exported from one.
OTHER_SUFFIXES = (".parquet", ".sav", ".dta", ".sas7bdat", ".xpt")
TABLE_ENDINGS = "csv|tsv|xlsx|xls|xlsm|ods|numbers|txt|parquet|sav|dta|sas7bdat|xpt|gz|zip"
PROSE = re.compile(r"(?i).*\.(md|pdf|docx?|rtf|odt)|(readme|licen[cs]e)(\..*)?|.*\.toml")
# One person's files may differ in these. Any other text before the id may tell two people apart.
PARTS_OF_A_PERSON = {"part", "visit", "channel", "label", "task", "date", "time", *COUNTS_S}


@dataclass(frozen=True)
class Part:
    """A file that a source names, or a folder of which it takes every file that is not `ignored` or `named_elsewhere`.

    `name` is its path in the data's folder, and `fields` what the pattern found there. Of a table with everyone,
    `ids` are those of one person's rows. Once those have been split off, `path` is that copy, and `content` its digest.
    Of a folder that the service fills, `only` these paths are taken, whatever has arrived since.
    A file that `clock_shifts_ns` names has that shift, in place of its person's.
    """

    path: Path
    name: str
    layout: SourceSettings
    fields: dict[str, str] = field(default_factory=dict)
    is_table: bool = False
    ignored: tuple[str, ...] = ()
    named_elsewhere: frozenset[str] = frozenset()
    ids: tuple[str, ...] = ()
    content: str = ""
    only: tuple[str, ...] | None = None
    clock_shifts_ns: dict[str, int] = field(default_factory=dict)

    def files(self) -> list["Part"]:
        if not self.path.is_dir():
            return [self]
        found, others, depth = [], self.named_elsewhere, len(self.path.parts)
        if self.only is None:
            listed = sorted(list_files(self.path), key=lambda path: path.parts)
        else:
            listed = [path for path in map(self.path.joinpath, sorted(self.only, key=latest_first)) if path.exists()]
        start = Path(self.name).parts
        for path in listed:
            name = legible("/".join(start + path.parts[depth:]))
            if not (_is_ignored(self.ignored, name) or (others and others.intersection(_with_folders(name)))):
                found.append(replace(self, path=path, name=name))
        return found

    def source(self) -> Source:
        name = f"this person's part of {Path(self.name).name}" if self.content else Path(self.name).name
        return Source(self.path, name, None, self.layout, self.fields, self.is_table)


@dataclass(frozen=True)
class Feed:
    """A source and the files that it found. The columns that it or its table's own settings map are `required`.

    A table that the service `received` has no files.
    """

    layout: SourceSettings
    parts: list[Part]
    required: tuple[str, ...] = ()
    is_plain: bool = False
    received: Sheet | None = None

    def __repr__(self) -> str:
        return f"Feed(table={self.table!r}, parts={len(self.parts)})"

    @property
    def table(self) -> TableName:
        return self.layout.table


def find_feeds(
    folder: Path, settings: StudySettings, received: Received | None = None, *, lenient: bool = False
) -> list[Feed]:
    """The study's own sources, those of a plain folder on the files that are left, and what the service received.

    With `lenient`, no mistake stops the search, and a table under nearly its name is taken.
    """
    walk, feeds = _Walk(folder.absolute(), settings.ignore_files, lenient), list[Feed]()
    for number, source in enumerate([*settings.sources, *PLAIN_SOURCES]):
        is_plain = number >= len(settings.sources)
        layout = settings.spelling_of(source.table, None if is_plain else source)
        required = (*settings.tables.get(source.table, TableSettings()).columns, *source.columns)
        feed = Feed(layout, [], required, is_plain)
        try:
            parts = [part for pattern in source.files for part in walk.parts(pattern, source, layout)]
        except (DiurnaError, PermissionError, FileNotFoundError, NotADirectoryError):
            if lenient:
                continue
            raise
        if is_plain:
            taken = {part.name for own in feeds if not own.is_plain for part in own.parts}
            parts = [part for part in parts if not taken or taken.isdisjoint(_with_folders(part.name))]
        elif not parts and not lenient:
            raise DiurnaError(
                f"No file in {folder} fits {' or '.join(map(repr, source.files))}. Correct `files`, `ignore_files` "
                "or `folder` in study.toml. 'diurna init' drafts the patterns."
            )
        if is_plain and source.table != "recordings":
            feeds += [replace(feed, parts=[part]) for part in _named_tables(parts, source.table, lenient)]
        elif parts := list({part.name: part for part in reversed(parts)}.values())[::-1]:
            feeds.append(replace(feed, parts=_settled(parts, source, feeds)))
    with suppress(*[DiurnaError, PermissionError] * lenient):
        received = received or read_received(folder, settings)
    feeds = _without_named_files(feeds)
    if not lenient:
        feeds = _without_emptied_folders(feeds)
    return [*feeds, *(_received_feeds(folder, settings, received) if received else ())]


def _received_feeds(folder: Path, settings: StudySettings, received: Received) -> Iterator[Feed]:
    layout, ignored = settings.spelling_of("recordings"), tuple(settings.ignore_files)
    checked = {person: tuple(received.files.get(person, ())) for person in received.folders}
    parts = [
        Part(folder.absolute() / name, name, layout, {"person": person}, ignored=ignored, only=checked[person])
        for person, name in received.folders.items()
    ]
    parts = [replace(part, clock_shifts_ns=received.clock_shifts_ns(part.name)) for part in parts]
    yield from [Feed(layout, parts, is_plain=True)] if parts else []
    yield from (Feed(sheet.table.spelling, [], received=sheet) for sheet in received.sheets)


def _with_folders(name: str) -> list[str]:
    return [name, *(parent.as_posix() for parent in Path(name).parents)]


def _is_ignored(patterns: Collection[str], name: str) -> bool:
    """As in .gitignore, a pattern with no "/" holds in every folder, and one for a folder holds for all in it."""
    if not patterns:
        return False
    steps = name.split("/")
    places = ["/".join(steps[: depth + 1]) for depth in range(len(steps))]
    return any(
        fits_any([pattern.removesuffix("/**")], text)
        for pattern in patterns
        for text in (places if "/" in pattern else steps)
    )


class _Walk:
    """Follows patterns folder by folder, so that a person's folder is listed only by the process that reads it."""

    def __init__(self, folder: Path, ignored: list[str], lenient: bool = False) -> None:
        self.folder, self.ignored, self.lenient, self.entries = folder, ignored, lenient, cache(self._entries)

    def _entries(self, name: str) -> list[tuple[str, str, bool]]:
        """Each entry's name, its path in the data's folder, and whether it is a folder."""
        with os.scandir(self.folder / name) as found:
            entries = [(each.name, f"{name}/{each.name}".lstrip("/"), each.is_dir()) for each in found]
        if not name and is_served(self.folder):
            entries = [each for each in entries if each[0] != FOLDER and not each[0].startswith(MOVED_ASIDE)]
        return sorted(each for each in entries if not (is_litter(each[0]) or _is_ignored(self.ignored, each[1])))

    def _names(self, name: str, steps: list[str], above: frozenset[Path] = frozenset()) -> Iterator[str]:
        step, *rest = steps
        if step == "**" and not rest:
            yield name
        elif step == "**":
            yield from self._names(name, rest)
            if (real := (self.folder / name).resolve()) not in above:
                for _, inner, is_folder in self.entries(name):
                    yield from self._names(inner, steps, above | {real}) if is_folder else ()
        else:
            for own, inner, is_folder in self.entries(name):
                if not compiled(step).fullmatch(own):
                    continue
                if rest and not is_folder and not self.lenient:
                    refuse_broken_link(self.folder / inner)  # A missing disk must not leave someone out.
                if is_folder == bool(rest):
                    yield from self._names(inner, rest) if rest else [inner]

    def parts(self, pattern: str, source: SourceSettings, layout: SourceSettings) -> Iterator[Part]:
        first_files: dict[str, tuple[str, str]] = {}
        for name in self._names("", pattern.split("/")):
            found = compiled(pattern).fullmatch(f"{name}/".lstrip("/") if pattern.split("/")[-1] == "**" else name)
            assert found
            fields: dict[str, str] = {}
            for key, text in zip(field_names(pattern), found.groups(), strict=True):
                # A name that comes twice is said twice, or else has two halves.
                fields[key] = text if fields.get(key, text) == text else f"{fields[key]}_{text}"
            if "person" in fields and not self.lenient:
                _check_person(fields["person"], name, _before_person(pattern, found), first_files)
            is_table = bool(source.columns or source.headings or source.keep or source.wide)
            part = Part(self.folder / name, legible(name), layout, fields, is_table, tuple(self.ignored))
            is_own = source.table == "recordings" and "person" in fields
            yield from [part] if is_own else part.files()


def _before_person(pattern: str, found: re.Match[str]) -> str:
    """The path up to the id, without the fields that tell one person's files apart."""
    names = field_names(pattern)
    groups = range(len(names) - names[::-1].index("person"), 0, -1)
    text = found.string[: found.start(groups[0])]
    for group in groups[1:]:
        if names[group - 1] in PARTS_OF_A_PERSON:
            text = text[: found.start(group)] + text[found.end(group) :]
    return text


def _check_person(person: str, name: str, before: str, first_files: dict[str, tuple[str, str]]) -> None:
    if legible(person) != person:
        raise DiurnaError(f"The name of {legible(name)} is not UTF-8 text, so it is no id. Rename it.")
    other_before, other = first_files.setdefault(person, (before, name))
    if other_before != before:
        raise DiurnaError(
            f"{legible(other)} and {legible(name)} would both be of {person!r}. If they are of two people, write "
            "{person} in the pattern for what differs too. If they are of one, write {part} for it."
        )


def _named_tables(parts: list[Part], table: TableName, lenient: bool) -> list[Part]:
    """Of the files in a plain folder, the one that is this table. One that nearly is must not be passed over."""
    near = [
        part
        for part in parts
        if re.fullmatch(rf"{table}(\.({TABLE_ENDINGS}))+|{table}?\.(csv|xlsx)", part.name.lower())
    ]
    usual, others = (
        [part for part in near if part.name.lower() in [table + suffix for suffix in suffixes]]
        for suffixes in (SUFFIXES, OTHER_SUFFIXES)
    )
    found = near if lenient else usual or others
    if near and not found:
        raise DiurnaError(f"{near[0].path} would not be read. Save it as {table}.csv or {table}.xlsx, or move it away.")
    if len(found) > 1 and not lenient:
        folder = found[0].path.parent
        raise DiurnaError(f"{folder} holds both {found[0].name} and {found[1].name}. Keep only the current one.")
    return found


def _settled(parts: list[Part], source: SourceSettings, earlier: list[Feed]) -> list[Part]:
    """With what rests on a source's files together."""
    if source.blocks:  # A person whose tags differ from the others' has an earlier source.
        taken = {part.name for feed in earlier if feed.layout.blocks for part in feed.parts}
        parts = [part for part in parts if part.name not in taken]
    if source.table != "recordings":
        return parts
    ids = {person: person for part in parts if (person := part.fields.get("person"))}
    ids = spelt_like(source.id_like, list(ids), source.files[0]) if source.id_like else ids
    settled, days = [], dict[str, int]()
    for part in parts:
        if person := part.fields.get("person"):
            person = source.recode.get("person", {}).get(person, ids[person])
            recode = {name: own for name, own in source.recode.items() if name != "person"}
            update: dict[str, object] = {"recode": recode}
            if source.counts_from and "label" in part.fields:
                # Blocks with no clock time must not overlap.
                days[person] = days.get(person, -1) + 1
                update["counts_from"] = source.counts_from + timedelta(days[person])
            layout = part.layout.model_copy(update=update) if source.recode or len(update) > 1 else part.layout
            part = replace(part, layout=layout, fields=part.fields | {"person": person})
        settled.append(part)
    return settled


def _without_named_files(feeds: list[Feed]) -> list[Feed]:
    """A pattern that ends in `**` takes what no other source names."""
    named: dict[str, list[str]] = {}
    for part in (part for feed in feeds if not feed.is_plain for part in feed.parts):
        for folder in _with_folders(part.name)[1:]:
            named.setdefault(folder, []).append(part.name)
    return [
        replace(feed, parts=[replace(part, named_elsewhere=frozenset(named.get(part.name, ()))) for part in feed.parts])
        for feed in feeds
    ]


def _without_emptied_folders(feeds: list[Feed]) -> list[Feed]:
    """A folder whose every file other sources name, such as a site's, is no person. One with only its own tables is."""
    tables = {
        part.name: part.fields.get("person") for feed in feeds if feed.table != "recordings" for part in feed.parts
    }

    def is_kept(part: Part) -> bool:
        owners = (None, part.fields.get("person"))
        has_only_tables = all(name in tables and tables[name] in owners for name in part.named_elsewhere)
        return has_only_tables or bool(part.files())

    return [replace(feed, parts=list(filter(is_kept, feed.parts))) if feed.is_plain else feed for feed in feeds]


def unused_paths(folder: Path, feeds: list[Feed], ignored: list[str]) -> Iterator[tuple[str, bool]]:
    """The files that no source reads, or the folders that hold only such, each with whether it is a folder."""
    used = {part.name for feed in feeds for part in feed.parts}
    holding = {parent for name in used for parent in [*_with_folders(name)[1:], "recordings"]} - used
    walk, folders = _Walk(folder, ignored), [""]
    while folders:
        for own, name, is_folder in walk.entries(folders.pop(0)):
            if is_folder and name in holding:
                folders.append(name)
            elif legible(name) not in used and (is_folder or not PROSE.fullmatch(own)):
                yield legible(name), is_folder
