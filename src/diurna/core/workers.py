"""The life of worker processes: starting them, relaying their log, keeping them between steps, and ending them."""

import errno
import logging
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Future, wait
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from diurna.core import progress
from diurna.core.memory import collect_garbage_seldom
from diurna.core.threads import environment_for

IDLE_WORKER_S = 300
WATCH_PARENT_S = 0.5
RELAY_LOG_S = 0.1
# Above that of multiprocessing's queues, which must still be open to tell the workers to end.
EXIT_PRIORITY = 20

# The pool that the last step left, by all that its workers took from this process as they started.
_idle: dict[tuple[object, ...], "Workers"] = {}

if os.name == "posix":
    # A forked copy of this process has none of the threads that serve a pool.
    os.register_at_fork(after_in_child=_idle.clear)


class Workers:
    """A `pool` of processes. The parent has the terminal and the user's logging set up, so they log through it."""

    def __init__(self, count: int, environment: dict[str, str]) -> None:
        from joblib.externals.loky import ProcessPoolExecutor
        from joblib.externals.loky.backend import get_context

        self.count, self._log, self._relaying = count, get_context().SimpleQueue(), threading.Lock()
        self.pool = ProcessPoolExecutor(
            count, timeout=IDLE_WORKER_S, initializer=_begin, initargs=(os.getpid(), self._log), env=environment
        )

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        """This starts the processes, if they do not run yet."""
        with _ctrl_c_held_back():
            future: Future[Any] = self.pool.submit(function, *arguments)
        return future

    def relay_log(self, future: Future[Any]) -> None:
        """Log here what the processes log, until this work of theirs has ended."""
        ended = False
        while not ended:
            ended = bool(wait([future], RELAY_LOG_S).done)
            with self._relaying:
                while not self._log.empty():
                    level, message = self._log.get()
                    progress.log.log(level, "%s", message)


@contextmanager
def worker_pool(count: int) -> Iterator[Workers]:
    """At least so many workers for one step, which no other thread shares. If it ends well, they stay for the next."""
    from multiprocessing.util import Finalize

    key = _key()
    if (workers := take_idle_workers(count)) is None:
        workers = Workers(count, environment_for(1))
        # A process that multiprocessing started runs no `atexit`, and would wait for its idle workers.
        Finalize(None, end_idle_workers, exitpriority=EXIT_PRIORITY)
    with killed_on_error(workers.pool):
        yield workers
    end_idle_workers()
    _idle[key] = workers


def take_idle_workers(least: int) -> Workers | None:
    """The pool that the last step left, if it has so many workers and none of them was killed meanwhile."""
    if count_idle_workers() >= least and (workers := _idle.pop(_key(), None)):
        with suppress(BrokenExecutor):
            workers.submit(int)
            return workers
    return None


def count_idle_workers() -> int:
    """Those that still suit this process."""
    return workers.count if _idle and (workers := _idle.get(_key())) else 0


def _key() -> tuple[object, ...]:
    return Path.cwd(), *sys.path, *(item for item in os.environ.items() if item[0].startswith("DIURNA_"))


def end_idle_workers() -> None:
    """They hold no work, but may still be importing what a job that has failed would have needed."""
    for key in list(_idle):
        if workers := _idle.pop(key, None):
            workers.pool.shutdown(kill_workers=True)


@contextmanager
def killed_on_error(pool: Any) -> Iterator[None]:
    """An error or Ctrl-C does not wait for the workers. One that was killed from outside is a fault of the machine."""
    from joblib.externals.loky.process_executor import TerminatedWorkerError

    try:
        yield
    except BaseException as error:
        pool.shutdown(kill_workers=True)
        if isinstance(error, TerminatedWorkerError):
            raise OSError(errno.ENOMEM, "A worker process was killed, most likely because memory ran out") from error
        raise


@contextmanager
def _ctrl_c_held_back() -> Iterator[None]:
    """A new process inherits this, so it prints no traceback if Ctrl-C comes before `begin_worker`."""
    if sys.platform == "win32":
        yield
        return
    from multiprocessing.resource_tracker import ensure_running

    # The first worker would start this, which lets Ctrl-C through again.
    ensure_running()
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


class SendingHandler(logging.Handler):
    """Sends each line of the log as its level and its words."""

    def __init__(self, send: Callable[[tuple[int, str]], object]) -> None:
        super().__init__()
        self.send = send

    def emit(self, record: logging.LogRecord) -> None:
        self.send((record.levelno, record.getMessage()))


def _begin(parent: int, log_queue: Any) -> None:
    from joblib.externals.loky import process_executor

    begin_worker(parent)
    # The pool takes a worker that grows by 300 MB after its first task for a leak, and replaces it with a warning.
    process_executor._MAX_MEMORY_LEAK_SIZE = sys.maxsize
    progress.bars_allowed = False
    progress.log.addHandler(SendingHandler(log_queue.put))


def begin_worker(parent: int) -> None:
    """Ctrl-C reaches every process of a terminal or a notebook, and it is the parent's to act on."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    collect_garbage_seldom()

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(WATCH_PARENT_S)
        os._exit(1)

    # A job that is killed cannot end its workers, so each watches for being handed to another parent.
    if os.name == "posix":
        threading.Thread(target=watch, daemon=True).start()
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
