"""All that the service keeps for one study: a database and a folder of files, inside the study's folder."""

import hashlib
import os
import sqlite3
import threading
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, contextmanager
from enum import StrEnum
from pathlib import Path
from typing import Any, NamedTuple, Self

from diurna.core.errors import DiurnaError, changed_error
from diurna.core.locks import try_lock
from diurna.core.storage import remove
from diurna.service.database import connect, explaining_failures, migrate, transaction
from diurna.service.shared_commits import SharedCommits
from diurna.settings import Overrides
from diurna.study.received import DATABASE, FILES, FOLDER
from diurna.study.study_file import data_folder, settings_file, study_settings

# Who did it, in the audit trail, if not a member of staff. No account's name has a space.
COMMAND_LINE, PARTICIPANT = "the command line", "the participant"
# Emptying the log holds up writes while it waits for readers, so it waits briefly, and tries again.
EMPTYING_TRIES, EMPTYING_WAIT_MS, EMPTYING_PAUSE_S = 20, 50, 0.25


class Change(StrEnum):
    """The entries in the audit trail that a restore goes by. Databases hold these words, so they never change."""

    ENROLLED = "enrolled"
    REISSUED = "issued a new link"
    REVOKED = "revoked the link"
    # The account's name follows these two.
    PASSWORD_SET = "set the password of "
    ACCOUNT_REMOVED = "removed the account of "
    # The trigger `after_a_withdrawal` knows these two as well.
    HANDLED = "marked an answer as handled"
    NOT_HANDLED = "marked an answer as not handled"


class Person(NamedTuple):
    """Someone who is enrolled. Rows, folders and addresses use their `number`, and the study their `id`."""

    number: int
    id: str


class Store:
    """Opens a study's service data, and creates or migrates them if need be. Threads may share it."""

    def __init__(self, study: Path | str, overrides: Overrides | None = None, *, only_if_served: bool = False) -> None:
        self.study = Path(study).absolute()
        if not settings_file(self.study).is_file():
            raise DiurnaError(f"There is no {settings_file(Path(study))}. Write one first: docs/service.md shows how.")
        self.overrides = overrides or {}
        self.settings = study_settings(self.study, self.overrides)
        # Set when the service stops, so that work in the background can end.
        self.stopping = threading.Event()
        self.folder = data_folder(self.study, self.settings) / FOLDER
        if only_if_served and not self.folder.exists():
            raise DiurnaError(
                f"The service has never collected for {study}, so it holds nothing. Copy or delete your own files "
                "yourself. 'diurna cache --forget ID' removes a person from the caches."
            )
        # Drafts, which nothing reads. It is emptied when the service starts.
        self.incoming = self.folder / "incoming"
        self.database_file = self.folder / DATABASE
        with explaining_failures(self.database_file):
            self._create()
            self._file_at_start = self.database_file.stat()
            self._writer, self._writing = self._connect(), threading.Lock()
            # Opening a connection takes far longer than most queries, so those that are not in use wait here.
            self._readers = [self._connect()]
        self.commits = SharedCommits(self.writing)
        self._rewritten_for = set[int]()

    def _create(self) -> None:
        if self.folder.exists() and not self.database_file.exists() and any(self.folder.iterdir()):
            raise DiurnaError(f"{self.folder} has files but no {DATABASE}. Move it away, or restore a backup.")
        self.folder.mkdir(mode=0o700, exist_ok=True)
        with closing(connect(self.database_file)) as database:
            migrate(database)
        for folder in (self.folder / FILES, self.incoming):
            folder.mkdir(exist_ok=True)
        sync(self.folder)
        sync(self.folder.parent)

    def _connect(self) -> sqlite3.Connection:
        self.refuse_if_replaced()
        return connect(self.database_file)

    def refuse_if_replaced(self) -> None:
        """After a restore, SQLite would go on writing to the file that was moved aside, which nothing reads."""
        if not os.path.samestat(self._file_at_start, self.database_file.stat()):
            raise changed_error(self.database_file)

    def folder_of(self, number: int) -> Path:
        return Path(self.folder, FILES, str(number))

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """One transaction, which is on disk when the block ends. Keep it short, and off the event loop."""
        with self._writing, transaction(self._writer):
            self.refuse_if_replaced()
            yield self._writer

    def rows(self, query: str, values: Sequence[Any] = ()) -> list[sqlite3.Row]:
        """Any query. It has a connection to itself, so a long one holds up nothing else."""
        try:
            reader = self._readers.pop()
        except IndexError:
            reader = self._connect()
        try:
            return reader.execute(query, values).fetchall()
        finally:
            self._readers.append(reader)

    def find(self, query: str, values: Sequence[Any]) -> sqlite3.Row | None:
        """The one row that an index leads to. This is quick enough for the event loop."""
        return next(iter(self.rows(query, values)), None)

    def audit(self, actor: str, action: str, about: Person | None = None) -> None:
        with self.writing() as database:
            audit(database, actor, action, about)

    def erase(self, withdrawn: Collection[int]) -> bool:
        """Leave nothing of these people's deleted rows in any page or log. False if a reader kept the log in use."""
        with closing(self._connect()) as database:
            database.execute("PRAGMA wal_autocheckpoint = 0")
            with self._writing:
                if not self._rewritten_for.issuperset(withdrawn):
                    # `secure_delete` is not enough: a row that once moved to another page can leave a copy behind.
                    database.execute("VACUUM")
                    self._rewritten_for.update(withdrawn)
            database.execute(f"PRAGMA busy_timeout = {EMPTYING_WAIT_MS}")
            for _ in range(EMPTYING_TRIES):
                # This does the copying, and writes go on meanwhile.
                database.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchone()
                with self._writing:
                    if not database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()["busy"]:
                        return True
                self.stopping.wait(EMPTYING_PAUSE_S)
        return False

    def close(self) -> None:
        for database in (*self._readers, self._writer):
            database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


@contextmanager
def not_being_served(folder: Path) -> Iterator[None]:
    """Meanwhile, no other service can start on this folder."""
    if not (lock := try_lock(folder / "serve.lock")):
        raise DiurnaError(f"{folder.parent} is being served already. Stop that service first.")
    with lock:
        # No withdrawal would reach what a restore that was killed has left.
        for draft in folder.resolve().parent.glob(f".{folder.resolve().name}.*.part"):
            remove(draft)
        yield


def audit(database: sqlite3.Connection, actor: str, action: str, about: Person | None = None) -> None:
    """Add to the audit trail within a transaction. `action` must hold no id and no health data."""
    row = time.time(), actor, action, about and about.number
    database.execute("INSERT INTO audit (time_s, actor, action, about) VALUES (?, ?, ?, ?)", row)


def hash_token(token: str) -> str:
    """A token is 256 random bits, so a fast hash is enough."""
    return hashlib.sha256(token.encode()).hexdigest()


def sync(path: Path) -> None:
    """Return once a file's content, or a folder's list of names, is on disk. Windows cannot sync a folder."""
    is_windows = os.name == "nt"
    if not (is_windows and path.is_dir()):
        descriptor = os.open(path, os.O_RDWR if is_windows else os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
