"""Locks between processes. The system frees a lock when its holder ends, however that happens."""

import errno
import os
import time
import uuid
import weakref
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from filelock import lock_descriptor, unlock_descriptor

from diurna.core.progress import log
from diurna.core.storage import remove

ANNOUNCE_WAIT_S, RETRY_S = 10, 0.05
# Some file systems round a file's time down by this much.
FILE_TIME_STEP_NS = 2_000_000_000


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Hold the lock at `path`, and wait for it if another job has it."""
    with try_lock(path) or _wait_for(path) as file:
        try:
            yield
        finally:
            # Closing is not enough: a forked process shares the open file, and Windows frees the lock only later.
            unlock_descriptor(file.fileno())


def _wait_for(path: Path) -> BinaryIO:
    # Some file systems refuse every lock as if it were taken. One that nobody else knows tells the two apart.
    unknown = path.with_name(f".{uuid.uuid4().hex}.lock")
    try:
        new_lock(unknown).close()
    finally:
        unknown.unlink(missing_ok=True)
    tries = 0
    # Each try opens the file anew, since its holder may have deleted the folder.
    while (lock := try_lock(path)) is None:
        time.sleep(RETRY_S)
        if (tries := tries + 1) == round(ANNOUNCE_WAIT_S / RETRY_S):
            log.info("Waiting for another job that uses %s.", path.parent)
    return lock


def new_lock(path: Path) -> BinaryIO:
    """Take a lock that nobody else can be holding."""
    if (lock := try_lock(path)) is None:
        raise _no_locks(path, "every lock is refused")
    return lock


def try_lock(path: Path) -> BinaryIO | None:
    """A file that holds the lock until it is closed, or None if another has it. Its folder is made if need be."""
    path.parent.mkdir(parents=True, exist_ok=True)
    file = path.open("ab", buffering=0)
    try:
        if lock_descriptor(file.fileno(), blocking=False):
            return file
    except OSError as error:
        file.close()
        raise _no_locks(path, error.strerror) from None
    file.close()
    return None


class Lease:
    """While this object lives, other jobs leave in place the cached files that its job may be using.

    A copy in a worker process can `clear` too, but only the original holds the lease.
    """

    def __init__(self, folder: Path) -> None:
        self.path = folder / f"{time.time_ns()}-{os.getpid()}-{uuid.uuid4().hex}.lease"
        with locked(folder / "lock"):
            weakref.finalize(self, _end_lease, new_lock(self.path), self.path)

    def clear(self, outdated: Collection[Path]) -> None:
        """Delete those that were last marked as used before every other live job began."""
        others = _live_leases(self.path.parent, self.path) if outdated else []
        began_ns = min(map(_began_ns, others), default=None)
        for path in outdated:
            if began_ns is None or path.lstat().st_mtime_ns < began_ns - FILE_TIME_STEP_NS:
                remove(path)


def mark_used(path: Path) -> None:
    """Keep this from `Lease.clear` for as long as any job that has begun by now lives."""
    now_ns = time.time_ns()
    os.utime(path, ns=(now_ns, now_ns))


def is_leased_from_before(folder: Path, moment_ns: int) -> bool:
    return any(_began_ns(path) < moment_ns for path in _live_leases(folder))


def _began_ns(lease: Path) -> int:
    return int(lease.name.partition("-")[0])


def _live_leases(folder: Path, own: Path | None = None) -> list[Path]:
    """All but `own`. Those that killed jobs left are deleted."""
    leases = [path for path in folder.glob("[0-9]*.lease") if path != own]
    if leases:
        with locked(folder / "lock"):
            for path in leases:
                if lock := try_lock(path):
                    _end_lease(lock, path)
    return [path for path in leases if path.exists()]


def _end_lease(lock: BinaryIO, path: Path) -> None:
    lock.close()
    with suppress(OSError):
        path.unlink()


def _no_locks(path: Path, reason: str | None) -> OSError:
    return OSError(errno.ENOLCK, f"Files cannot be locked there ({reason})", str(path.parent))
