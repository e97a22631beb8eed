"""One way to spread work: over this machine's cores, or over a Dask cluster that the user names."""

import errno
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from importlib import import_module
from pickle import PicklingError
from typing import Any, TypeVar

from diurna.core.errors import DiurnaError, working_on
from diurna.core.progress import log, track
from diurna.core.threads import using_at_most
from diurna.core.workers import SendingHandler, Workers, count_idle_workers, worker_pool

Item = TypeVar("Item")
Result = TypeVar("Result")

# Workers take over a second to start and import, so they are worth it only with more work than that left.
WORTH_WORKERS_S = 2.0
# Those that run already are worth it for this many times less.
RUNNING_WORKERS_GAIN = 4
# Each holds 0.2 GB of libraries, so more processes than this start only if each has that much work.
FEW_JOBS = 8
# What the first item may spend on imports and on loading compiled code.
FIRST_ITEM_EXTRA_S = 2.0
# Long enough to hide the cost of sending a batch, and short enough that all processes end together.
BATCH_S = 0.2

_cluster: ContextVar[Any] = ContextVar("cluster", default=None)
_in_worker = ContextVar("in_worker", default=False)
_chore: ContextVar[Callable[[], None] | None] = ContextVar("chore", default=None)


def map_in_order(function: Callable[[Item], Result], items: Sequence[Item], description: str) -> list[Result]:
    """`function` of each item, under a progress bar. Where it ran makes no difference to the results."""
    if _in_worker.get():
        return [function(item) for item in items]
    client = _cluster.get()
    results = _on_cluster(client, function, items) if client else _on_this_machine(function, items)
    # Closing ends the workers and lifts the limit on threads now, even if a notebook keeps the error's traceback.
    with closing(results):
        return list(track(results, description, total=len(items)))


def map_with_idle_workers(function: Callable[[Item], Result], items: Sequence[Item], description: str) -> list[Result]:
    """As `map_in_order`, for a few items that are each worth sending to a worker, but not worth starting one."""
    if not (items and (idle := count_idle_workers()) and has_spare_cores()):
        return [function(item) for item in track(items, description)]
    with closing(_with_workers(function, [[item] for item in items], 1 + idle)) as results:
        return list(track(results, description, total=len(items)))


def start_workers(*modules: str) -> None:
    """Before a job that will need them. Meanwhile they import what reading takes, and one of them `modules`."""
    # A failure comes again once workers are needed. By then, any answers to item 9 have been told.
    with suppress(Exception):
        if has_spare_cores():
            with worker_pool(min(count_jobs(), FEW_JOBS) - 1) as workers:
                for own in [modules, *[()] * (workers.count - 1)]:
                    workers.submit(_import_all, "diurna.features.study", "numba", *own)


def _import_all(*modules: str) -> None:
    for module in modules:
        import_module(module)


@contextmanager
def while_workers_work(chore: Callable[[], None]) -> Iterator[None]:
    """If a step in this block calls in workers, this process does the chore first. Done later, it would idle them."""
    token = _chore.set(chore)
    try:
        yield
    finally:
        _chore.reset(token)


def count_jobs() -> int:
    """DIURNA_JOBS, or else all cores. In a process that a program has started to spread its own work, it is one."""
    from multiprocessing import current_process, parent_process

    if not (jobs := os.environ.get("DIURNA_JOBS")):
        from joblib import cpu_count

        jobs = str(1 if parent_process() else cpu_count())
    if not jobs.isdecimal() or int(jobs) < 1:
        raise DiurnaError(f"DIURNA_JOBS is {jobs!r}. Set it to a whole number of processes, or unset it.")
    # Python lets a daemon start no processes.
    return 1 if current_process().daemon else int(jobs)


def has_spare_cores() -> bool:
    """Whether to start another process here. A worker has its share already, and a cluster is reached from this one."""
    return not _in_worker.get() and _cluster.get() is None and count_jobs() > 1


def _on_this_machine(function: Callable[[Item], Result], items: Sequence[Item]) -> Generator[Result]:
    """Begin alone, and call in workers once the time left makes them worth it."""
    if os.environ.get("DIURNA_JOBS"):
        count_jobs()  # A mistake in it shows now, and not only in a job that is large enough.
    item_s, later_s, running = 0.0, 0.0, 1 + count_idle_workers()
    for done, item in enumerate(items):
        left = len(items) - done
        if (jobs := min(left, _jobs_worth(item_s * left, running))) > 1:
            yield from _with_workers(function, list(_batches(items[done:], item_s, jobs)), jobs)
            return
        start = time.perf_counter()
        yield function(item)
        took_s = time.perf_counter() - start
        later_s += took_s if done else 0
        item_s = later_s / done if done else took_s - FIRST_ITEM_EXTRA_S


def _jobs_worth(work_s: float, running: int) -> int:
    """How many processes should share this much work, if so many are `running`. Both numbers count this one."""
    if work_s > running * WORTH_WORKERS_S:
        return min(count_jobs(), max(FEW_JOBS, int(work_s / WORTH_WORKERS_S)))
    return running if work_s > WORTH_WORKERS_S / RUNNING_WORKERS_GAIN else 1


def _batches(items: Sequence[Item], item_s: float, jobs: int) -> Iterator[Sequence[Item]]:
    """They shrink towards the end, so that no process waits long for another's last."""
    first = 0
    while first < len(items):
        size = max(1, min(int(BATCH_S / max(item_s, 1e-6)), (len(items) - first) // (3 * jobs)))
        yield items[first : first + size]
        first += size


def _with_workers(function: Callable[[Item], Result], batches: list[Sequence[Item]], jobs: int) -> Generator[Result]:
    """This process is one of the `jobs`, so no time is lost while the others start."""
    # Each thread hands out one batch at a time, so that the others are still free for this process. With quick items
    # a worker has two such threads, or it would idle while this process is too busy to send its next batch.
    handing_out = ThreadPoolExecutor((jobs - 1) * min(2, len(batches[0])))
    taken: deque[tuple[Sequence[Item], Future[list[Result]]]] = deque()
    with worker_pool(jobs - 1) as workers, using_at_most(1):
        try:
            offered = [handing_out.submit(_hand_over, workers, function, batch) for batch in batches]
            if chore := _chore.get():
                chore()
            for batch, future in zip(batches, offered, strict=True):
                taken.append((batch, _work_here(function, batch) if future.cancel() else future))
                while taken and taken[0][1].done():
                    yield from _results(function, *taken.popleft())
            for batch, future in taken:
                yield from _results(function, batch, future)
        finally:
            handing_out.shutdown(wait=False, cancel_futures=True)


def _hand_over(workers: Workers, function: Callable[[Item], Result], batch: Sequence[Item]) -> list[Result]:
    future: Future[list[Result]] = workers.submit(_work, function, batch)
    workers.relay_log(future)
    return future.result()


def _results(function: Callable[[Item], Result], batch: Sequence[Item], future: Future[list[Result]]) -> list[Result]:
    """What could not be sent to a worker, such as a user's own estimator with a lock in it, is done here."""
    return _work(function, batch) if isinstance(future.exception(), PicklingError) else future.result()


def _work_here(function: Callable[[Item], Result], batch: Sequence[Item]) -> Future[list[Result]]:
    """An error waits its turn, so that the one raised is the first in the order of the items."""
    future: Future[list[Result]] = Future()
    try:
        future.set_result(_work(function, batch))
    except Exception as error:
        future.set_exception(error)
    return future


def _on_cluster(client: Any, function: Callable[[Item], Result], items: Sequence[Item]) -> Generator[Result]:
    from distributed import KilledWorker

    try:
        for future in client.map(partial(_work_on_cluster, function), [[item] for item in items], pure=False):
            results, lines = future.result()
            for level, message in lines:
                log.log(level, "%s", message)
            yield from results
    except (KilledWorker, CancelledError) as error:
        raise OSError(errno.ECONNABORTED, "The cluster lost the work") from error


def _work_on_cluster(
    function: Callable[[Item], Result], batch: Sequence[Item]
) -> tuple[list[Result], list[tuple[int, str]]]:
    """The results, and what was logged meanwhile. The worker's other threads may serve other users."""
    lines: list[tuple[int, str]] = []
    handler, thread = SendingHandler(lines.append), threading.get_ident()
    handler.addFilter(lambda record: record.thread == thread)
    log.addHandler(handler)
    try:
        return _work(function, batch), lines
    finally:
        log.removeHandler(handler)


def _work(function: Callable[[Item], Result], batch: Sequence[Item]) -> list[Result]:
    """A worker has its share of the cores already, so it starts no workers of its own."""
    token = _in_worker.set(True)
    try:
        # An error reaches the parent without its causes.
        with working_on(None):
            return [function(item) for item in batch]
    finally:
        _in_worker.reset(token)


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
