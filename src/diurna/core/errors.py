"""The errors that users are meant to see, and whose fault each is.

A `DiurnaError` is the input's fault, and may cost just one file or task. A fault of the machine, or a change under a
running job, must stop the job. So it travels as a plain `OSError`, which no `except DiurnaError` catches, and becomes a
`MachineError` only as it leaves Diurna.
"""

import errno
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from os import strerror
from pathlib import Path

MORE_ROOM = "Make room on that disk or use another: DIURNA_CACHE moves the cache, and -o the results."
CHECK_THE_DISK = "Check the disk, or the connection to it, and run it again."
FEWER_FILES = "Close other programs, or raise the limit with 'ulimit -n'."
# The system's errors that say nothing about a file's content.
CURES = {
    errno.ENOMEM: "Free some memory, use fewer processes (DIURNA_JOBS=1), or split the largest files.",
    errno.EAGAIN: "Use fewer processes (DIURNA_JOBS=1), or raise the limits on processes and memory.",
    errno.EROFS: "Use a folder that can be written: DIURNA_CACHE moves the cache, and -o the results.",
    errno.ENOLCK: "Use a file system with working locks: DIURNA_CACHE moves the cache, and -o the results.",
    **dict.fromkeys([errno.EACCES, errno.EPERM], "Give this user the right to use it, and run it again."),
    errno.ENOLINK: "Connect the disk that it leads to, or remove the link.",
    errno.ESTALE: "Run it again when nothing else is changing it.",
    errno.ECONNABORTED: "Check the scheduler and its workers' memory, and run it again.",
    **dict.fromkeys([errno.ENOSPC, errno.EDQUOT, errno.EFBIG], MORE_ROOM),
    **dict.fromkeys([errno.EMFILE, errno.ENFILE], FEWER_FILES),
    **dict.fromkeys([errno.EIO, errno.ENXIO, errno.ENODEV, errno.EBUSY, errno.ETIMEDOUT], CHECK_THE_DISK),
    **dict.fromkeys([errno.ENOTCONN, errno.ECONNRESET, errno.EHOSTDOWN, errno.EHOSTUNREACH], CHECK_THE_DISK),
    **dict.fromkeys([errno.ENETDOWN, errno.ENETUNREACH], CHECK_THE_DISK),
}
# NumPy, Arrow and Numba raise a MemoryError. PyTorch, C++, pandas, expat, zlib, threads and the loader only say so.
NO_MEMORY = re.compile(
    r"DefaultCPUAllocator|CUDA out of memory|std::bad_alloc|C error: out of memory|^out of memory|^Error -4 while"
    r"|can't start new thread|Failed to launch worker thread|failed to map segment|[mM]alloc of size \d+ failed"
)


class DiurnaError(Exception):
    """Input that Diurna cannot use. The message says where, what was found and what to do.

    Examples
    --------
    >>> import diurna
    >>> try:
    ...     diurna.open_study("no_such_folder")
    ... except diurna.DiurnaError as error:
    ...     print(error)
    no_such_folder does not exist. Check the spelling of the path.
    """


class MachineError(DiurnaError, OSError):
    """Memory, a disk, a lock or a permission failed, or something changed under the job. Earlier results are kept.

    It is both a `DiurnaError` and an `OSError`.

    Examples
    --------
    >>> import errno
    >>> import diurna
    >>> print(diurna.MachineError(errno.ENOSPC, "No space left on device", "results"))
    Stopped at results: No space left on device. Make room on that disk ...
    """

    def __str__(self) -> str:
        place = f" at {self.filename}" if self.filename else ""
        return f"Stopped{place}: {self.strerror}. {CURES[self.errno or 0]}"


def require_kind(given: object, kind: type, maker: str) -> None:
    """Where a public function takes what an earlier step has made, a path in its place is an easy slip."""
    if not isinstance(given, kind):
        raise DiurnaError(f"A {kind.__name__} is needed in place of the {type(given).__name__}. Give {maker}.")


def changed_error(path: Path) -> OSError:
    return OSError(errno.ESTALE, "It was added, changed or removed during this run", str(path))


def refuse_vanished_folder(file: Path) -> None:
    """For a file that a model still refers to. Those in the cache go when someone leaves the study."""
    if not file.parent.exists():
        raise changed_error(file.parent)


def refuse_broken_link(path: Path) -> None:
    """For a link to a whole person or to the settings: results without them must not replace the earlier ones."""
    if path.is_symlink() and not path.exists():
        raise OSError(errno.ENOLINK, f"It is a link to {path.readlink()}, which is not there", str(path))


def is_machine_fault(error: BaseException) -> bool:
    """Code that catches `OSError` or `Exception` in order to go on must raise these again."""
    return _as_machine_fault(error) is not None


@contextmanager
def working_on(path: Path | str | None) -> Iterator[None]:
    """A fault of the machine leaves this block as an `OSError` with a path, even if something took it for another."""
    callers_own = sys.exception()
    try:
        yield
    except Exception as error:
        cause: BaseException | None = error
        while cause is not None and cause is not callers_own:
            if fault := _as_machine_fault(cause):
                raise OSError(fault.errno, fault.strerror, fault.filename or (path and str(path))) from error
            cause = cause.__cause__ or cause.__context__
        raise


@contextmanager
def explaining_machine_faults() -> Iterator[None]:
    """Decorates the function of each command, so that a fault of the machine leaves it as a `MachineError`."""
    try:
        with working_on(None):
            yield
    except OSError as error:
        if error.errno not in CURES:
            raise
        raise MachineError(error.errno, error.strerror, error.filename) from error


def _as_machine_fault(error: BaseException) -> OSError | None:
    if isinstance(error, OSError) and error.errno in CURES:
        # Arrow puts a paragraph of its own before the system's words.
        words = strerror(error.errno) if "[errno" in str(error.strerror) else error.strerror
        return OSError(error.errno, words, error.filename)
    if isinstance(error, MemoryError) or (not isinstance(error, DiurnaError) and NO_MEMORY.search(str(error))):
        return OSError(errno.ENOMEM, "Memory ran out")
    return None
