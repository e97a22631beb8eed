"""What the service has received, as tables and folders that the study reads like its own. Nothing here writes."""

import os
import re
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from diurna.core.errors import DiurnaError
from diurna.core.quality import Note
from diurna.core.recording import SECOND_NS
from diurna.core.storage import digest
from diurna.readers.formats import sleep_diary
from diurna.readers.tables.table import Table
from diurna.settings.service import USUAL_RATINGS
from diurna.settings.study import SourceSettings, StudySettings, TableName
from diurna.study.lab import Laboratory, parsed_json, read_laboratory
from diurna.study.people import fold
from diurna.study.sheet import Sheet

FOLDER, DATABASE, FILES = "service_data", "service.db", "files"
# How a folder is named that a backup has replaced. The time follows.
MOVED_ASIDE = f"{FOLDER}_until_"
# The number of scripts in service/migrations/.
DATABASE_VERSION = 1
# Otherwise a large sort or a VACUUM puts health data in the system's temporary folder, which may not be encrypted.
NO_TEMPORARY_FILES = "temp_store = MEMORY"
# The `kind` of an answer is this, or one of the instruments.
RATINGS = "ratings"
INSTRUMENTS = ("phq9", "gad7")
# As words, items mean the same however the study's own tables number them.
ITEM_ANSWERS = ("Not at all", "Several days", "More than half the days", "Nearly every day")
# How far a correction may move a diary's first or last time. A log of the latest nights moves by a day.
DIARY_CORRECTION_S = 6 * 3600


@dataclass(frozen=True)
class Received:
    """`folders` has each enrolled person's, within the data's folder, and `files` the paths there that may be read.

    Those have been read under the caps. Of those that are `waiting` for that, it has the person, path and name.
    """

    folders: dict[str, str] = field(default_factory=dict)
    set_aside: list[Note] = field(default_factory=list)
    sheets: list[Sheet] = field(default_factory=list)
    withdrawn: frozenset[str] = frozenset()
    files: dict[str, list[str]] = field(default_factory=dict)
    waiting: list[tuple[str, str, str]] = field(default_factory=list)
    laboratory: Laboratory | None = None

    def clock_shifts_ns(self, folder: str) -> dict[str, int]:
        """What to add to the times in each of the laboratory's files in one of the `folders`."""
        shifts_s = self.laboratory.clock_shifts_s.get(int(Path(folder).name), {}) if self.laboratory else {}
        return {f"{folder}/{path}": round(shift_s * SECOND_NS) for path, shift_s in shifts_s.items()}

    def has_withdrawn(self, person: str) -> bool:
        return bool(self.withdrawn) and id_digest(person) in self.withdrawn


def id_digest(person: str) -> str:
    """All that is kept of someone who withdrew, so that they can be left out of the team's own files too."""
    return digest(fold(person))


def copy_path(name: str, number: int) -> PurePosixPath:
    """Where in a person's folder the first file of this name is kept, or the second, and so on."""
    return PurePosixPath(f"copy-{number}" if number > 1 else "", name)


def latest_first(path: str) -> tuple[list[str], int]:
    """Sorts such paths by name. Where two cover the same time the first is used, so a corrected file leads."""
    copy = re.fullmatch(r"copy-(\d+)/(.+)", path)
    return (copy[2].split("/"), -int(copy[1])) if copy else (path.split("/"), -1)


def is_served(folder: Path) -> bool:
    """A folder that may not be entered counts too, so that its answers are never passed over in silence."""
    place = folder / FOLDER
    return place.is_dir() and (not os.access(place, os.X_OK) or (place / DATABASE).exists())


def read_received(folder: Path, settings: StudySettings) -> Received:
    """All as it stood at one moment, also while the service runs."""
    if not is_served(folder):
        return Received()
    with snapshot(folder / FOLDER / DATABASE) as database:
        folders = _folders(database)
        uploads = database.execute(
            "SELECT people.id, path, name, status, reason FROM uploads JOIN people ON person = number "
            "ORDER BY uploads.id"
        ).fetchall()
        replaced = _replaced_diaries(database, folder, folders)
        sheets = [_reports(database, settings), *(_assessments(database, name) for name in INSTRUMENTS)]
        if laboratory := read_laboratory(database):
            sheets.append(_segments(laboratory))
        withdrawn = _withdrawn(database)
    received = Received(folders, [], [sheet for sheet in sheets if len(sheet.table)], withdrawn, laboratory=laboratory)
    for person, path, name, status, reason in uploads:
        if status == "waiting":
            received.waiting.append((person, path, name))
        elif status == "set aside":
            received.set_aside.append(left_out(person, f"{folders[person]}/{path}", reason))
        elif (person, path) not in replaced:
            received.files.setdefault(person, []).append(path)
    return received


def read_enrolled(folder: Path) -> Received:
    """Only who is enrolled, and nothing that they have sent."""
    with snapshot(folder / FOLDER / DATABASE) as database:
        return Received(_folders(database))


def read_withdrawn(folder: Path) -> Received:
    """Only who has withdrawn."""
    if not is_served(folder):
        return Received()
    with snapshot(folder / FOLDER / DATABASE) as database:
        return Received(withdrawn=_withdrawn(database))


def left_out(person: str, file: str, reason: str) -> Note:
    return Note("dropped", "file", reason, person=person, file=file)


def enrolment_times_s(folder: Path | None) -> dict[str, float]:
    """When each person was enrolled, in Unix seconds. It is empty for a study that does not use the service."""
    if folder is None or not is_served(folder):
        return {}
    with snapshot(folder / FOLDER / DATABASE) as database:
        return dict(database.execute("SELECT id, enrolled_s FROM people"))


def checked_version(database: sqlite3.Connection, known: int) -> int:
    version: int = database.execute("PRAGMA user_version").fetchone()[0]
    if version > known:
        raise DiurnaError(
            f"The service's database has version {version}, and this Diurna knows up to {known}. Upgrade Diurna."
        )
    return version


@contextmanager
def snapshot(path: Path) -> Iterator[sqlite3.Connection]:
    """The service's database as it stands at one moment, to read."""
    # SQLite cannot open a closed WAL database in a read-only folder, unless it is told that nobody will write.
    is_archived = not os.access(path.parent, os.W_OK) and not path.with_name(f"{DATABASE}-wal").exists()
    address = f"{path.absolute().as_uri()}?{'immutable=1' if is_archived else 'mode=ro'}"
    try:
        with closing(sqlite3.connect(address, uri=True, timeout=30)) as database:
            database.execute(f"PRAGMA {NO_TEMPORARY_FILES}")
            database.execute("BEGIN")
            checked_version(database, DATABASE_VERSION)
            yield database
    except sqlite3.Error as error:
        raise DiurnaError(f"{path} cannot be read: {error}. If it is damaged, restore a backup.") from None


def _folders(database: sqlite3.Connection) -> dict[str, str]:
    return {
        person: f"{FOLDER}/{FILES}/{number}" for number, person in database.execute("SELECT number, id FROM people")
    }


def _withdrawn(database: sqlite3.Connection) -> frozenset[str]:
    return frozenset(own for [own] in database.execute("SELECT id_digest FROM withdrawals"))


def _replaced_diaries(database: sqlite3.Connection, folder: Path, folders: dict[str, str]) -> set[tuple[str, str]]:
    """The person and path of each diary whose next version spans its nights. Joined, no night could get shorter."""
    query = (
        "SELECT people.id, path, name, format, first_s, last_s FROM uploads JOIN people ON person = number "
        "WHERE status = 'read' AND instr(format, ?) AND first_s IS NOT NULL ORDER BY uploads.id"
    )
    replaced, latest = set(), dict[tuple[str, str, str], tuple[str, float, float]]()
    for person, path, name, format_name, first_s, last_s in database.execute(query, [sleep_diary.NAME]):
        if not (folder / folders[person] / path).exists():
            continue
        if before := latest.get(key := (person, name, format_name)):
            old_path, old_first_s, old_last_s = before
            overlaps = first_s < old_last_s and last_s > old_first_s
            if overlaps and max(first_s - old_first_s, old_last_s - last_s) <= DIARY_CORRECTION_S:
                replaced.add((person, old_path))
        latest[key] = path, first_s, last_s
    return replaced


def _answers(database: sqlite3.Connection, kind: str) -> tuple[pd.DataFrame, list[Any]]:
    """`person`, `given_s` and `time` in that order, and what each row's JSON holds. Ties stay in order of arrival."""
    # SQLite would jump about the table to give them in order, which takes several times as long.
    query = "SELECT person, given_s, given, content FROM answers WHERE kind = ? ORDER BY id"
    rows = pd.DataFrame(database.execute(query, [kind]).fetchall(), None, ["person", "given_s", "time", "json"], object)
    ids = pd.Series(dict(database.execute("SELECT number, id FROM people ORDER BY id")), dtype="str")
    places, given_s = ids.index.get_indexer(rows["person"].astype(int)), rows["given_s"].to_numpy(float)
    order = np.lexsort([given_s, places])
    columns = {"person": ids.array[places[order]], "given_s": given_s[order], "time": rows["time"].to_numpy()[order]}
    return pd.DataFrame(columns), parsed_json(rows["json"].to_numpy()[order].tolist())


def _reports(database: sqlite3.Connection, settings: StudySettings) -> Sheet:
    """A rating that is sent again for the same moment corrects the earlier one."""
    rows, ratings = _answers(database, RATINGS)
    answered = set[str]().union(*ratings)
    usual = {name: rating for name, rating in USUAL_RATINGS.items() if name in answered and not settings.ratings}
    names = list(dict.fromkeys([*settings.ratings, *usual, *sorted(answered)]))
    is_last = ~rows.duplicated(["person", "given_s"], keep="last").to_numpy()
    values = pd.DataFrame(ratings, columns=names, dtype=float).groupby(is_last.cumsum() - is_last).last()
    columns = {name: rows.loc[is_last, name] for name in ("person", "time")} | dict(values.items())
    return Sheet(_table("reports", RATINGS, columns), lists_people=True, ratings=usual)


def _assessments(database: sqlite3.Connection, instrument: str) -> Sheet:
    """Corrected ones stay in the table, so that no answer to item 9 is hidden. The last of a day gives the total."""
    rows, items = _answers(database, instrument)
    columns = {name: rows[name].tolist() for name in ("person", "time")}
    for number, scores in enumerate(zip(*items, strict=True), 1):
        columns[f"{instrument}_{number}"] = ["" if score is None else ITEM_ANSWERS[score] for score in scores]
    return Sheet(_table("assessments", instrument, columns), lists_people=True)


def _segments(laboratory: Laboratory) -> Sheet:
    blocks = laboratory.counted_blocks
    columns = {name: blocks[name].tolist() for name in ("person", "label", "task")}
    columns |= {name: [own.isoformat(timespec="milliseconds") for own in blocks[name]] for name in ("start", "end")}
    return Sheet(_table("segments", "laboratory", columns), lists_people=True)


def _table(table: TableName, kind: str, columns: Mapping[str, Sequence[object]]) -> Table:
    """The spellings in study.toml are those of the team's own files, and do not apply."""
    name = f"{FOLDER}/{DATABASE} ({kind})"
    cells = [pa.chunked_array([pa.array(column)]) for column in columns.values()]
    rows = np.arange(1, len(cells[0]) + 1)
    return Table(name, list(columns), cells, rows, SourceSettings(files=[name], table=table), is_dated=True)
