"""The service's SQLite database: how it is opened, and how it is brought to the present version."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from diurna.core.errors import DiurnaError
from diurna.study.received import NO_TEMPORARY_FILES, checked_version

WAIT_S = 30
PRAGMAS = ("journal_mode = WAL", "synchronous = FULL", "fullfsync = ON", "foreign_keys = ON", "secure_delete = ON")
MIGRATIONS = [path.read_text(encoding="utf-8") for path in sorted(Path(__file__).parent.glob("migrations/*.sql"))]


def connect(path: Path) -> sqlite3.Connection:
    """A connection whose commits are on disk when they return, and whose rows can be read by name."""
    database = sqlite3.connect(path, timeout=WAIT_S, isolation_level=None, check_same_thread=False)
    database.row_factory = sqlite3.Row
    try:
        for pragma in (*PRAGMAS, NO_TEMPORARY_FILES):
            database.execute(f"PRAGMA {pragma}")
    except sqlite3.Error:
        database.close()
        raise
    return database


@contextmanager
def explaining_failures(path: Path) -> Iterator[None]:
    """For commands. In a request this would give a 422, and the sender would give up on data that are sound."""
    try:
        yield
    except sqlite3.DatabaseError as error:
        cure = "Check that its disk has room. If it is damaged, restore a backup."
        raise DiurnaError(f"{path} cannot be used: {error}. {cure}") from None


@contextmanager
def transaction(database: sqlite3.Connection) -> Iterator[sqlite3.Connection]:
    """Commits if the block ends well. Otherwise, or if the commit fails, nothing of it stays."""
    database.execute("BEGIN IMMEDIATE")
    with database:
        yield database


def migrate(database: sqlite3.Connection, migrations: Sequence[str] = MIGRATIONS) -> None:
    """Run the scripts that the database has not had, all or none. Its version is the number that it has had."""
    with transaction(database):
        version = checked_version(database, len(migrations))
        for number, script in enumerate(migrations[version:], version + 1):
            # `executescript` would commit first.
            for statement in _statements(script):
                database.execute(statement)
            database.execute(f"PRAGMA user_version = {number}")


def _statements(script: str) -> Iterator[str]:
    statement = ""
    for line in script.splitlines(keepends=True):
        if sqlite3.complete_statement(statement := statement + line):
            yield statement
            statement = ""
    yield statement
