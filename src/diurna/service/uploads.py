"""From a draft to a file in the person's folder. A file appears whole or not at all, and is never changed."""

import filecmp
import hashlib
import math
import os
import re
import sqlite3
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path, PurePosixPath

import numpy as np

from diurna.core.arrays import Floats
from diurna.core.errors import DiurnaError
from diurna.readers.folders import is_litter
from diurna.readers.formats import bursts
from diurna.service.store import Person, Store, sync
from diurna.study.received import copy_path
from diurna.study.trial_reading import Finding, Status

MAX_STEP_BYTES, MAX_NAME_BYTES, MAX_DEPTH = 255, 700, 20
QUICK_BYTES, QUICK_BURSTS, QUICK_DAYS, QUICK_BURSTS_AN_HOUR = 2_000_000, 2500, 31, 120
# Three days of bursts fit in this, and are then written in one step.
HELD_BYTES = 1_000_000
_holding = threading.BoundedSemaphore(64)
# Once bursts have been read, their times are those of beats, and so up to one interval from a burst's own.
LONGEST_INTERVAL_S = 66
# So that a small request cannot cause much work. Indenting makes JSON up to about six times as long.
MOST_COMPARED, MOST_TIMES_LONGER = 3, 10
# Uploads of bursts are named by their bytes if none like them was there, and otherwise by their fingerprint. So few
# need to be opened: the first kind comes first.
ALIKE_BURSTS = f"""
    SELECT path FROM uploads WHERE person = ?1 AND (sha256 = ?2 OR (
        abs(first_s - ?4) < {LONGEST_INTERVAL_S} AND abs(last_s - ?5) < {LONGEST_INTERVAL_S}
        AND size_bytes < {MOST_TIMES_LONGER} * ?6)) AND name GLOB ?3 || '{"?" * 20}{bursts.SUFFIX}'
    ORDER BY sha256 != ?2, NOT instr(name, substr(sha256, 1, 20)), abs(last_s - ?5) LIMIT {MOST_COMPARED}"""
# Checking bursts can take many times their size in memory.
_checking_large = threading.Lock()
# A person's bursts that begin alike take turns, so that each finds those that came just before it. Others seldom wait.
_turns = [threading.Lock() for _ in range(1024)]


class NoRoomError(DiurnaError):
    """The person has sent as much as one may."""


@dataclass(eq=False)
class Draft:
    """A file that is still arriving. It is not held open, so slow senders use up no file descriptors.

    Above `room_bytes`, it is taken only as a repeat.
    """

    path: Path
    may_hold_bytes: int
    room_bytes: float = math.inf
    size_bytes: int = 0
    written_bytes: int = 0
    is_deleted: bool = False
    held: list[bytes] = field(default_factory=list)
    sha256: "hashlib._Hash" = field(default_factory=hashlib.sha256)

    def add(self, chunk: bytes) -> None:
        """In memory. Call `write` whenever it `is_full`."""
        self.held.append(chunk)
        self.size_bytes += len(chunk)

    @property
    def is_full(self) -> bool:
        return self.size_bytes - self.written_bytes > self.may_hold_bytes

    def write(self, *, is_last: bool = False) -> bytes:
        """Write what it holds, and give that. After the last, the whole file is on disk."""
        content, self.held = b"".join(self.held), []
        self.sha256.update(content)
        with self.path.open("ab") as file:
            file.write(content)
            if is_last:
                file.flush()
                os.fsync(file.fileno())
        self.written_bytes = self.size_bytes
        return content

    def delete(self) -> None:
        """Best done off the event loop, where it would hold up every request while the disk is busy."""
        if not self.is_deleted:
            self.path.unlink(missing_ok=True)
            self.is_deleted = True


@contextmanager
def new_draft(store: Store, person: Person) -> Iterator[Draft]:
    """However many arrive at once, only so many drafts hold anything in memory. A withdrawal finds them by name."""
    may_hold = _holding.acquire(blocking=False)
    draft = Draft(store.incoming / f"{person.number}-{uuid.uuid4().hex}", HELD_BYTES * may_hold)
    try:
        yield draft
    finally:
        if may_hold:
            _holding.release()
        draft.delete()


def safe_name(given: str) -> str:
    """The name with its folders, as some formats need it, if it stays within the person's folder and will be read."""
    name = re.sub(r'[\x00-\x1f\x7f<>:"|?*\ud800-\udfff]', "_", given.replace("\\", "/"))
    steps = name.split("/")
    if any(not step.strip(" .") or is_litter(step) for step in steps):
        raise DiurnaError("name: give a relative path, such as export/EDA.csv, with no hidden file or folder in it.")
    too_long = len(name.encode()) > MAX_NAME_BYTES or any(len(step.encode()) > MAX_STEP_BYTES for step in steps)
    if too_long or len(steps) > MAX_DEPTH:
        raise DiurnaError(
            f"name: it may have {MAX_NAME_BYTES} bytes in {MAX_DEPTH} parts, and {MAX_STEP_BYTES} bytes in one part."
        )
    return name


def used_bytes(store: Store, person: Person, name: str | None) -> tuple[float, float]:
    """The size of all of the person's uploads, and of the largest that has this name."""
    query = "SELECT total(size_bytes), max(iif(name = ?, size_bytes, 0)) FROM uploads WHERE person = ?"
    [[total, largest]] = store.rows(query, [name, person.number])
    return total, largest or 0


def keep_file(store: Store, person: Person, name: str, draft: Draft) -> bool:
    """True if it is new. Either way it is on disk, and is read later."""
    name = safe_name(name)
    if not draft.size_bytes:
        raise DiurnaError("The body is empty. Send the file's bytes as the body.")
    draft.write(is_last=True)
    query = "SELECT path FROM uploads WHERE person = ? AND name = ? AND sha256 = ?"
    earlier = _kept_files(store, person, query, name, draft.sha256.hexdigest())
    if any(filecmp.cmp(draft.path, path, shallow=False) for path in earlier):
        draft.delete()
        return False
    return _keep(store, person, name, draft, Finding())


def keep_bursts(store: Store, person: Person, draft: Draft, folder: str = "") -> bool:
    """True if they are new. The JSON is kept as it came. Raises Pydantic's ValidationError if it is not sound."""
    content = draft.write(is_last=True)
    sha256 = draft.sha256.hexdigest()
    name = folder + sha256[:20] + bursts.SUFFIX
    checking = _checking_large if draft.size_bytes > HELD_BYTES else nullcontext()
    with checking:
        content = content if len(content) == draft.size_bytes else draft.path.read_bytes()
        starts_s, end_s = bursts.checked_outline(content)
    first_s = float(starts_s.min())
    with _turns[hash((person.number, round(first_s))) % len(_turns)]:
        with checking:
            outline = sha256, folder, first_s, end_s, len(content)
            alike = [path.read_bytes() for path in _kept_files(store, person, ALIKE_BURSTS, *outline)]
            is_repeat = content in alike
            if alike and not is_repeat:
                name = f"{folder}{(own := bursts.fingerprint(content))}{bursts.SUFFIX}"
                same_name = _kept_files(store, person, "SELECT path FROM uploads WHERE person = ? AND name = ?", name)
                is_repeat = any(same_name) or own in map(bursts.fingerprint, alike)
        if is_repeat:
            draft.delete()
            return False
        status: Status = "read" if _are_quick_to_read(starts_s, draft.size_bytes) else "waiting"
        return _keep(store, person, name, draft, Finding(status, "", bursts.NAME, first_s, end_s))


def _kept_files(store: Store, person: Person, query: str, *values: object) -> Iterator[Path]:
    """Those that were deleted by hand may be sent again."""
    paths = (store.folder_of(person.number) / path for [path] in store.rows(query, [person.number, *values]))
    return filter(Path.is_file, paths)


def _are_quick_to_read(starts_s: Floats, size_bytes: int) -> bool:
    """As a watch's are. Others get a first reading under the caps, like any file."""
    if size_bytes > QUICK_BYTES or len(starts_s) > QUICK_BURSTS or np.ptp(starts_s) > QUICK_DAYS * 86_400:
        return False
    # Where bursts overlap, each is compared with every other of its hour.
    hours = starts_s.astype(int) // 3600
    return bool(np.bincount(hours - hours.min()).max() <= QUICK_BURSTS_AN_HOUR)


def _keep(store: Store, person: Person, name: str, draft: Draft, finding: Finding) -> bool:
    """The file comes before its row. After a kill between the two, sending it again finds the file and adds the row."""
    if draft.size_bytes > draft.room_bytes:
        raise NoRoomError(f"The body is too large. There is room for {max(draft.room_bytes, 0):,.0f} bytes.")
    path = _place(draft.path, store.folder_of(person.number), name)
    draft.delete()
    sha256 = draft.sha256.hexdigest()
    row = person.number, name, str(path), sha256, draft.size_bytes, time.time(), *finding

    def add_row(database: sqlite3.Connection) -> bool:
        # The row of another file that stood there, and was deleted by hand.
        database.execute(
            "DELETE FROM uploads WHERE person = ? AND path = ? AND sha256 != ?", [person.number, str(path), sha256]
        )
        added = database.execute(
            "INSERT INTO uploads (person, name, path, sha256, size_bytes, received_s, status, reason, format, first_s, "
            "last_s) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING",
            row,
        ).rowcount
        if added and finding.status == "waiting":
            # It may be the header that a file of the same stem lacked.
            database.execute(
                "UPDATE uploads SET status = 'waiting' WHERE person = ? AND status = 'unreadable' "
                "AND instr(path, ?) = 1",
                [person.number, f"{path.parent / path.stem}."],
            )
        return bool(added)

    return store.commits.write(add_row)


def _place(draft: Path, home: Path, name: str) -> PurePosixPath:
    """Another file of the same name goes to copy-2/, and so on, so that it keeps its name and folders."""
    paths = (copy_path(name, number) for number in count(1))
    path = next(path for path in paths if _link(draft, home, path))
    for folder in path.parents:
        sync(home / folder)
    return path


def _link(draft: Path, home: Path, path: PurePosixPath) -> bool:
    """Whether this content now stands at `path`. Unlike a rename, a link never replaces what is there."""
    try:
        # `home` itself is never made here, so nothing comes back after a withdrawal.
        for folder in reversed(path.parents[:-1]):
            (home / folder).mkdir(exist_ok=True)
        os.link(draft, home / path)
    except FileExistsError:
        return (home / path).is_file() and filecmp.cmp(draft, home / path, shallow=False)
    return True
