"""A copy of all that the service keeps, made while it runs, and the way back."""

import hashlib
import re
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

from diurna.core.errors import DiurnaError, changed_error, refuse_broken_link
from diurna.core.progress import log, step, track
from diurna.core.storage import remove, written_whole
from diurna.service.database import connect, explaining_failures, migrate, transaction
from diurna.service.enrolment import ADDRESS
from diurna.service.store import COMMAND_LINE, Change, Store, audit, not_being_served, sync
from diurna.study.received import DATABASE, FILES, FOLDER, MOVED_ASIDE, snapshot
from diurna.study.study_file import data_folder, home_folder, settings_file, study_settings
from diurna.workflows.output import refuse_inside

# Most of the time goes to waiting for the disk, which can confirm many files at once.
COPYING_THREADS = 32
WITHDRAWALS = "SELECT id_digest, withdrawn_s FROM withdrawals"
LATEST_ENTRIES = """
    SELECT max(time_s) AS latest_s, actor, action, id_digest FROM audit LEFT JOIN people ON about = number
    GROUP BY action, about ORDER BY latest_s"""
LINK_CHANGES = Change.ENROLLED, Change.REISSUED, Change.REVOKED
ACCOUNT_CHANGES = Change.PASSWORD_SET, Change.ACCOUNT_REMOVED
MARK_CHANGES = Change.HANDLED, Change.NOT_HANDLED
# An entry on the link of someone whom a restored backup lacked has no number, and so ends in the digest of their id.
WITH_DIGEST, DIGEST_AT_THE_END = "{} ({})", re.compile(r"(.+) \((\w+)\)")
ITEM9_COLUMNS = "person_id, id_digest, is_own, date, question, answer, total, doubt, noticed_s"
# The restored database gives out the numbers of later answers again, so those cannot stay in a key.
SAME_ITEM9 = "id_digest = ?3 AND noticed_s = ?10 AND ?1 IN (key, 'earlier ' || key || ' ' || noticed_s)"
CARRY_OVER_ITEM9 = f"""
    INSERT OR IGNORE INTO item9 (key, {ITEM9_COLUMNS})
    SELECT iif(?1 GLOB 'answer *', 'earlier ' || ?1 || ' ' || ?10, ?1), ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10
    WHERE NOT EXISTS (SELECT 1 FROM item9 WHERE {SAME_ITEM9}) AND ?3 NOT IN (SELECT id_digest FROM withdrawals)"""


@step("Making a backup")
def back_up(store: Store, out: Path) -> None:
    """Write a new folder with study.toml and the service's data. It appears only once it is whole and checked."""
    refuse_inside(out, [store.folder.parent])
    if out.exists():
        raise DiurnaError(f"{out} exists already. Give each backup a new folder.")
    with suppress(sqlite3.OperationalError):  # A full disk is a reason for a backup, and must not stop it.
        store.audit(COMMAND_LINE, "made a backup")
    _make_folder(out.parent)
    with written_whole(out) as draft:
        draft.mkdir(mode=0o700)
        shutil.copyfile(settings_file(store.study), draft / "study.toml")
        _copy(store.folder, draft / FOLDER, is_served=True)
        sync(draft / "study.toml")
        sync(draft)
    sync(out.parent)


@step("Restoring a backup")
def restore(backup: Path, study: Path) -> Path | None:
    """Put a backup's data into a study. One with no study.toml gets the backup's.

    The data that the study had are moved to the folder that is returned. What is `Lasting` in them goes on.
    """
    if not (backup / FOLDER / DATABASE).is_file():
        raise DiurnaError(f"{backup} is no backup. Name a folder that 'diurna backup' wrote.")
    if not settings_file(study).exists():
        _adopt_settings(backup, study)
    refuse_broken_link(target := data_folder(study, study_settings(study, {})) / FOLDER)
    # A link may lead to an encrypted disk, and the data must stay there.
    target, moved = target.resolve() if target.is_symlink() else target, None
    if target.is_mount():
        raise DiurnaError(
            f"{target} is the top of a disk, so it cannot be moved aside. Move its content into a folder on that disk, "
            f"make {FOLDER} a link to that folder, and restore again."
        )
    _make_folder(target.parent)
    with written_whole(target) as draft:
        if target.exists():
            with not_being_served(target):
                _copy(backup / FOLDER, draft, lasting := _lasting(target))
                if (target / ADDRESS).exists():
                    shutil.copyfile(target / ADDRESS, draft / ADDRESS)
                if _lasting(target) != lasting:
                    raise changed_error(target)
            moved = target.rename(target.with_name(f"{MOVED_ASIDE}{datetime.now():%Y-%m-%d_%H%M%S_%f}"))
        else:
            _copy(backup / FOLDER, draft)
    sync(target.parent)
    return moved


def _adopt_settings(backup: Path, study: Path) -> None:
    """Trying out a backup in a new folder must not replace the data of the study that it came from."""
    target = data_folder(study, study_settings(backup, {})).resolve() / FOLDER
    if target.exists() and not target.is_relative_to(home_folder(study).resolve()):
        raise DiurnaError(
            f"`folder` in the backup's study.toml leads to {target}, which has data. Copy that file to "
            f"{settings_file(study)}, make sure of its `folder`, and restore again."
        )
    _make_folder(home_folder(study))
    sync(shutil.copyfile(backup / "study.toml", settings_file(study)))
    sync(home_folder(study))


def _make_folder(folder: Path) -> None:
    """With any that are missing above it, and so that their names are on disk."""
    if not folder.exists():
        _make_folder(folder.parent)
        folder.mkdir(exist_ok=True)
        sync(folder.parent)


class Subject(NamedTuple):
    """What a `Change` is to: the link of the id with this digest, the account of this name, or the marks of item 9."""

    kind: Literal["link", "account", "marks"]
    name: str = ""


class Entry(NamedTuple):
    """One in the audit trail. `id_digest` is that of the person whom it is about."""

    time_s: float
    actor: str
    action: str
    id_digest: str | None

    @property
    def subject(self) -> Subject | None:
        if self.action in LINK_CHANGES and self.id_digest:
            return Subject("link", self.id_digest)
        for words in filter(self.action.startswith, ACCOUNT_CHANGES):
            return Subject("account", self.action.removeprefix(words))
        return Subject("marks") if self.action in MARK_CHANGES else None


class Lasting(NamedTuple):
    """A backup must not bring back a withdrawn person, a lost link or an account, nor hide an answer to item 9."""

    withdrawals: list[tuple[str, float]]
    tokens: dict[str, str | None]
    staff: list[tuple[str, str]]
    unhandled_item9: list[tuple[object, ...]]
    changes: dict[Subject, Entry]


def _lasting(folder: Path) -> Lasting:
    try:
        with snapshot(folder / DATABASE) as database:
            return Lasting(
                database.execute(WITHDRAWALS).fetchall(),
                dict(database.execute("SELECT id_digest, token_hash FROM people")),
                database.execute("SELECT name, password_hash FROM staff").fetchall(),
                database.execute(f"SELECT key, {ITEM9_COLUMNS} FROM item9 WHERE handled_s IS NULL").fetchall(),
                _last_changes(database),
            )
    except DiurnaError:
        raise DiurnaError(
            f"The withdrawals and links in {folder} cannot be read, so they cannot be carried over. Move that folder "
            "away, and restore again."
        ) from None


def _last_changes(database: sqlite3.Connection) -> dict[Subject, Entry]:
    changes = {}
    for time_s, actor, action, digest in database.execute(LATEST_ENTRIES):
        if found := DIGEST_AT_THE_END.fullmatch(action):
            action, digest = found.groups()
        if subject := (entry := Entry(time_s, actor, action, digest)).subject:
            changes[subject] = entry
    return changes


def _carry_over_entry(database: sqlite3.Connection, subject: Subject, entry: Entry) -> None:
    [number] = database.execute("SELECT number FROM people WHERE id_digest = ?", [entry.id_digest]).fetchone() or [None]
    action = WITH_DIGEST.format(entry.action, subject.name) if subject.kind == "link" and not number else entry.action
    row = entry.time_s, entry.actor, action, number
    database.execute("INSERT INTO audit (time_s, actor, action, about) VALUES (?, ?, ?, ?)", row)


def _carry_over(database: sqlite3.Connection, lasting: Lasting) -> None:
    with transaction(database):
        # Where such an answer went unhandled, the entry that took its place is carried over.
        database.executemany("DELETE FROM item9 WHERE id_digest = ?", [own[:1] for own in lasting.withdrawals])
        database.executemany(CARRY_OVER_ITEM9, lasting.unhandled_item9)
        # The backup may be the newer one, as on a spare server. So each thing is taken from where it changed last.
        known = {subject: entry.time_s for subject, entry in _last_changes(database).items()}
        later = [subject for subject, entry in lasting.changes.items() if entry.time_s > known.get(subject, 0)]
        for subject in later:
            _carry_over_entry(database, subject, lasting.changes[subject])
        if Subject("marks") in later:
            unmark = f"UPDATE item9 SET handled_s = NULL, handled_by = NULL WHERE {SAME_ITEM9}"
            database.executemany(unmark, lasting.unhandled_item9)
        # The later link of someone whom an earlier restore left out is lost, and they then have none.
        tokens = [(lasting.tokens.get(digest), digest) for kind, digest in later if kind == "link"]
        database.executemany("UPDATE people SET token_hash = ? WHERE id_digest = ?", tokens)
        accounts = [name for kind, name in later if kind == "account"]
        database.executemany("DELETE FROM staff WHERE name = ?", [[name] for name in accounts])
        staff = [(name, password) for name, password in lasting.staff if name in accounts]
        database.executemany("INSERT INTO staff (name, password_hash) VALUES (?, ?)", staff)
        audit(database, COMMAND_LINE, "restored a backup")
    _repeat_withdrawals(database, lasting.withdrawals)


def _repeat_withdrawals(database: sqlite3.Connection, withdrawals: list[tuple[str, float]]) -> None:
    with transaction(database):
        for digest, withdrawn_s in withdrawals:
            if not database.execute("SELECT 1 FROM withdrawals WHERE id_digest = ?", [digest]).fetchone():
                # Someone who joined after the backup needs a number too.
                database.execute("INSERT OR IGNORE INTO people (id, id_digest, enrolled_s) VALUES ('', ?, 0)", [digest])
                database.execute(
                    "INSERT INTO withdrawals (number, id_digest, withdrawn_s) "
                    "SELECT number, id_digest, ? FROM people WHERE id_digest = ?",
                    [withdrawn_s, digest],
                )
                database.execute("DELETE FROM people WHERE id_digest = ?", [digest])
    if database.execute("SELECT 1 FROM withdrawals WHERE NOT is_finished").fetchone():
        database.execute("VACUUM")


def _copy(source: Path, target: Path, lasting: Lasting | None = None, *, is_served: bool = False) -> None:
    """The database comes first. Files never change and precede their rows, so all that it names can then be copied."""
    target.mkdir(mode=0o700)
    (target / FILES).mkdir()
    with explaining_failures(target / DATABASE), closing(connect(target / DATABASE)) as copy:
        with snapshot(source / DATABASE) as original:
            try:
                original.backup(copy)
                [verdict] = copy.execute("PRAGMA integrity_check(1)").fetchone()
            except sqlite3.Error as error:
                verdict = str(error)
        if verdict != "ok":
            raise DiurnaError(f"{source / DATABASE} could not be copied whole: {verdict}.")
        migrate(copy)
        copy.execute("DELETE FROM sessions")
        if lasting:
            _carry_over(copy, lasting)
        uploads: dict[int, dict[str, str]] = {number: {} for [number] in copy.execute("SELECT number FROM people")}
        for number, path, sha256 in copy.execute("SELECT person, path, sha256 FROM uploads"):
            uploads[number][path] = sha256
        with ThreadPoolExecutor(COPYING_THREADS) as threads:
            copying = threads.map(partial(_copy_files, source, target, is_served), uploads, uploads.values())
            lacking = [upload for own in track(copying, "Copying each person's files", len(uploads)) for upload in own]
        if is_served:
            _leave_out_what_has_gone(source, target, copy, lacking)
    for path in [*target.iterdir(), target]:
        sync(path)


def _leave_out_what_has_gone(
    source: Path, target: Path, copy: sqlite3.Connection, lacking: list[tuple[int, str]]
) -> None:
    """Whoever withdrew during the backup would be in it with some of their data, and nobody would look for them."""
    with snapshot(source / DATABASE) as original:
        withdrawals = original.execute(WITHDRAWALS).fetchall()
    _repeat_withdrawals(copy, withdrawals)
    for [number] in copy.execute("SELECT number FROM withdrawals"):
        remove(target / FILES / str(number))
    with transaction(copy):
        for number, path in lacking:
            if copy.execute("DELETE FROM uploads WHERE person = ? AND path = ?", [number, path]).rowcount:
                log.warning("%s is gone, so this backup lacks it.", source / FILES / str(number) / path)


def _copy_files(
    source: Path, target: Path, may_lack_files: bool, number: int, hashes: dict[str, str]
) -> list[tuple[int, str]]:
    """Put one person's files on disk, and check them. Gives the person and the path of those that are gone."""
    source, target, lacking = Path(source, FILES, str(number)), Path(target, FILES, str(number)), []
    folders = {target, *(target / folder for path in hashes for folder in Path(path).parents)}
    for folder in sorted(folders):
        folder.mkdir(exist_ok=True)
    for path, sha256 in hashes.items():
        try:
            shutil.copyfile(source / path, target / path)
        except FileNotFoundError:
            # Neither a withdrawal nor one file that was deleted by hand may stop a backup.
            if not may_lack_files or (source / path).exists():
                raise
            lacking.append((number, path))
            continue
        with (target / path).open("rb") as file:
            if hashlib.file_digest(file, "sha256").hexdigest() != sha256:
                raise DiurnaError(f"{source / path} is not as it was uploaded. Take that file from another backup.")
    for written in [*target.rglob("*"), target]:
        sync(written)
    return lacking
