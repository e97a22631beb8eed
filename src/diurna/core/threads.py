"""The threads of numerical libraries. They spin while they wait, so more threads than cores can double a job's time."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar

THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")

# For PyTorch, which may be loaded later and keeps a count of its own.
most_threads: ContextVar[int | None] = ContextVar("most_threads", default=None)
# A BLAS has one limit for the whole process. A second thread would take the first one's for the usual, and restore it.
_sets_limits = threading.RLock()


def environment_for(threads: int) -> dict[str, str]:
    """The variables that give a new process so many threads, or fewer if the user has limited this one to fewer."""
    from threadpoolctl import threadpool_info

    stated = [int(value) for name in THREAD_LIMITS if (value := os.environ.get(name, "")).isdecimal()]
    in_use = [library["num_threads"] for library in threadpool_info()]
    return dict.fromkeys(THREAD_LIMITS, str(min(filter(None, [threads, *stated, *in_use]))))


@contextmanager
def using_at_most(threads: int) -> Iterator[None]:
    """Limit the libraries that are loaded by now. While another thread is in such a block, its limits stand."""
    from threadpoolctl import ThreadpoolController

    with ExitStack() as undo:
        undo.callback(most_threads.reset, most_threads.set(threads))
        # First, since PyTorch would take the limit on its OpenMP for its usual count.
        if "torch" in sys.modules:
            undo.enter_context(torch_threads(threads))
        if _sets_limits.acquire(blocking=False):
            undo.callback(_sets_limits.release)
            loaded = ThreadpoolController()
            too_many = [library["filepath"] for library in loaded.info() if (library["num_threads"] or 0) > threads]
            undo.enter_context(loaded.select(filepath=too_many).limit(limits=threads))
        yield


@contextmanager
def torch_threads(most: int | None) -> Iterator[None]:
    import torch

    threads = torch.get_num_threads()
    torch.set_num_threads(min(threads, most or threads))
    try:
        yield
    finally:
        torch.set_num_threads(threads)
