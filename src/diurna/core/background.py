"""Doing one long piece of a job in another process, while this one does the rest."""

import logging
import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import wait
from contextlib import contextmanager
from importlib import import_module
from multiprocessing import parent_process
from typing import Any, TypeVar

from diurna.core import progress
from diurna.core.errors import working_on
from diurna.core.parallel import count_jobs, has_spare_cores
from diurna.core.threads import environment_for, using_at_most
from diurna.core.workers import Workers, killed_on_error, take_idle_workers

Result = TypeVar("Result")

# After Ctrl-C, the process has this long to end by itself. Killed, it would leave its own workers' locks behind.
TIDYING_S = 3.0


@contextmanager
def in_background(function: Callable[[], Result]) -> Iterator[Callable[[], Result]]:
    """Start `function`, and yield a call that waits for its result. With no core to spare, that call runs it."""
    if not has_spare_cores():
        yield function
        return
    from joblib.externals.loky.backend.reduction import dumps

    # The pool would copy it in a thread of its own, while this one goes on to change what it refers to.
    copied = bytes(dumps(function))
    threads = count_jobs() // 2
    # With two cores, the one worker has most of the imports behind it. With more, it would have too few threads.
    process = (take_idle_workers(1) if count_jobs() == 2 else None) or Workers(1, environment_for(threads))
    job = progress.current_job() or progress.Step("Working", None)
    stops_on_ctrl_c = signal.getsignal(signal.SIGINT) is signal.default_int_handler
    with killed_on_error(process.pool):
        future = process.submit(_work, copied, job, count_jobs(), stops_on_ctrl_c)
        relay = threading.Thread(target=process.relay_log, args=(future,), daemon=True)
        relay.start()
        try:
            # SciPy has a BLAS of its own, which can be limited only once it is loaded.
            import_module("scipy.linalg")
            with using_at_most(threads):
                yield future.result
        except KeyboardInterrupt:
            if wait([future], TIDYING_S).done:
                process.pool.shutdown()
            raise
        relay.join()
    # A process that multiprocessing started closes the pool's queues as it ends, so the pool must end first.
    process.pool.shutdown(wait=parent_process() is not None)


def _work(copied: bytes, job: progress.Step, jobs: int, stops_on_ctrl_c: bool) -> Any:
    from joblib.externals.loky.backend.reduction import loads

    progress.log.setLevel(logging.INFO)
    os.environ["DIURNA_JOBS"] = str(jobs)
    try:
        if stops_on_ctrl_c:
            signal.signal(signal.SIGINT, signal.default_int_handler)
        # An error reaches the parent without its causes.
        with working_on(None), progress.step(job.description) as own:
            own.began_s = job.began_s
            return loads(copied)()
    finally:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
