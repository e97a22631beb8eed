"""Whose each recording is: by its path, or by a column in it."""

from dataclasses import replace
from pathlib import Path

from diurna.core.errors import DiurnaError
from diurna.core.quality import Note
from diurna.core.wording import listed, toml_text
from diurna.readers.tables.files import TABLE_SUFFIXES
from diurna.study.cache_folder import cache_of
from diurna.study.people import as_typed, fold
from diurna.study.shared_tables import list_people
from diurna.study.sources import Feed, Part


def find_recordings(
    study: Path, feeds: list[Feed], *, lenient: bool = False
) -> tuple[dict[str, list[Part]], list[Note]]:
    """Each person's files and folders, and their share of the tables that hold everyone.

    An id is spelt as the first path that has it is. Two paths of one source that differ in letter case are two people.
    """
    recordings: dict[str, list[Part]] = {}
    notes, shared = [], []
    for feed in (feed for feed in feeds if feed.table == "recordings"):
        spelt = {fold(person): person for person in recordings}
        for part in feed.parts:
            if given := part.fields.get("person"):
                recordings.setdefault(given if given in recordings else spelt.get(fold(given), given), []).append(part)
            else:
                shared.append((feed, part))
    spelt = {fold(person): person for person in recordings}
    for feed, part in shared:
        try:
            listing = list_people(part, cache_of(study))
        except DiurnaError as error:
            if not (feed.is_plain or lenient):
                raise
            notes.append(Note("dropped", "file", _why_loose(part, error), file=part.name))
            continue
        reason = "names no person, or does not have one cell for each heading"
        notes += [Note("dropped", "line", reason, listing.lost_lines, file=part.name)] * bool(listing.lost_lines)
        ids: dict[str, list[str]] = {}
        for given in listing.ids:
            ids.setdefault(given if given in recordings else _spelling(given, spelt), []).append(given)
        for person, own in ids.items():
            recordings.setdefault(person, []).append(replace(part, ids=tuple(own)))
    return recordings, notes


def _why_loose(part: Part, error: DiurnaError) -> str:
    pattern = toml_text(f"recordings/{{person}}{part.path.suffix}")
    reason = (
        "lies in no person's folder: move it to recordings/<person>/. If its name is the person's id, a source with "
        f"files = {pattern} reads it where it is."
    )
    return (
        f"{reason} As a table of everyone, it fails: {error}" if part.path.suffix.lower() in TABLE_SUFFIXES else reason
    )


def refuse_folders_of_people(recordings: dict[str, list[Part]], in_no_table: list[str], in_tables: set[str]) -> None:
    """A folder for a site or a group would be taken for one person, and its people's recordings would be mixed."""
    recorded = set(map(fold, recordings))
    lacking = set(map(fold, in_tables)) - recorded
    for part in (part for person in in_no_table for part in recordings[person] if lacking and part.path.is_dir()):
        inside = {fold(path.name if path.is_dir() else path.stem): path for path in part.path.iterdir()}
        found = sorted(inside[person] for person in inside.keys() & lacking)
        # Where ids are numbers, so may be the names of one person's files. Some are then those of recorded people too.
        if len(found) > 1 and recorded.isdisjoint(inside):
            ending = "/**" if found[0].is_dir() else found[0].suffix
            # Beside people's own folders, a star would take what is in those for people too.
            group = "*" if len(in_no_table) == len(recordings) else Path(part.name).name
            pattern = toml_text(f"{Path(part.name).parent.as_posix()}/{group}/{{person}}{ending}")
            raise DiurnaError(
                f"{part.name} would be one person, but holds {listed([path.name for path in found[:2]])}, who are "
                f"people of the study. Give each a folder of their own beside it, or add a source with "
                f"files = {pattern} to study.toml. If it is one person, list them in people.csv."
            )


def _spelling(given: str, spelt: dict[str, str]) -> str:
    return spelt.setdefault(fold(given), as_typed(given))
