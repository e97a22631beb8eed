"""One way to spread work: over this machine's cores, or over a Dask cluster that the user names."""

import errno
import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any, TypeVar

from diurna.core.errors import DiurnaError, working_on
from diurna.core.progress import track

Item = TypeVar("Item")
Result = TypeVar("Result")

# Workers take about this long to start and import, so they are worth it only where they save more.
WORTH_WORKERS_S = 3.0
WATCH_PARENT_S = 0.5

_cluster: ContextVar[Any] = ContextVar("cluster", default=None)
_in_worker = ContextVar("in_worker", default=False)


def map_in_order(function: Callable[[Item], Result], items: Sequence[Item], description: str) -> list[Result]:
    """`function` of each item, under a progress bar. Where it ran makes no difference to the results."""
    if _in_worker.get():
        return [function(item) for item in items]
    client = _cluster.get()
    results = _on_cluster(client, function, items) if client else _on_this_machine(function, items)
    return list(track(results, description, total=len(items)))


def count_jobs() -> int:
    """All cores, unless the environment variable DIURNA_JOBS says otherwise."""
    from joblib import cpu_count

    jobs = os.environ.get("DIURNA_JOBS") or str(cpu_count())
    if not jobs.isdecimal() or int(jobs) < 1:
        raise DiurnaError(f"DIURNA_JOBS is {jobs!r}. Set it to a whole number of processes, or unset it.")
    return int(jobs)


def _on_this_machine(function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    durations_s: list[float] = []
    for done, item in enumerate(items):
        # The first item also pays for imports and compilation, so it says little about the rest.
        left_s = sum(durations_s[1:]) / (done - 1) * (len(items) - done) if done > 1 else 0
        if left_s > WORTH_WORKERS_S and (jobs := count_jobs()) > 1 and left_s - left_s / jobs > WORTH_WORKERS_S:
            yield from _on_workers(function, items[done:])
            return
        start = time.perf_counter()
        yield function(item)
        durations_s.append(time.perf_counter() - start)


def _on_workers(function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    from joblib import Parallel, delayed
    from joblib.externals.loky.process_executor import TerminatedWorkerError

    workers = Parallel(
        count_jobs(), return_as="generator", max_nbytes=None, initializer=end_with, initargs=(os.getpid(),)
    )
    try:
        yield from workers(delayed(_work)(function, item) for item in items)
    except TerminatedWorkerError as error:
        raise OSError(errno.ENOMEM, "A worker process was killed, most likely because memory ran out") from error


def end_with(parent: int) -> None:
    """A job that is killed cannot end its workers, so each watches for being handed to another parent."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(WATCH_PARENT_S)
        os._exit(1)

    if os.name == "posix":
        threading.Thread(target=watch, daemon=True).start()


def _on_cluster(client: Any, function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    from distributed import KilledWorker

    try:
        for future in client.map(partial(_work, function), items, pure=False):
            yield future.result()
    except (KilledWorker, CancelledError) as error:
        raise OSError(errno.ECONNABORTED, "The cluster lost the work") from error


def _work(function: Callable[[Item], Result], item: Item) -> Result:
    """A worker has its share of the cores already, so it starts no workers of its own."""
    _in_worker.set(True)
    # An error reaches the parent without its causes.
    with working_on(None):
        return function(item)


@contextmanager
def use_scheduler(address: str | None) -> Iterator[None]:
    """Inside this block, the work on each person runs on a Dask cluster.

    Parameters
    ----------
    address : str or None
        The scheduler, such as "tcp://HOST:8786". With None, the work stays on this machine.

    Notes
    -----
    The workers need the same version of Diurna, and must see the study and the cache at the same paths.

    Examples
    --------
    >>> import tempfile
    >>> import diurna
    >>> study = tempfile.mkdtemp()
    >>> _ = diurna.simulate_study(study, ["ratings"], people=4, days=21)
    >>> with diurna.use_scheduler(None):
    ...     days = diurna.extract_features(study).days
    """
    if address is None:
        yield
        return
    try:
        from distributed import Client
    except ImportError:
        raise DiurnaError("A scheduler needs Dask. Install Diurna with its extra: pip install '.[dask]'") from None
    try:
        client = Client(address, timeout="10s", set_as_default=False)
    except (OSError, ValueError) as error:
        raise DiurnaError(f"No Dask scheduler answers at {address}: {error}. Check the address.") from None
    token = _cluster.set(client)
    try:
        yield
    finally:
        _cluster.reset(token)
        client.close()
