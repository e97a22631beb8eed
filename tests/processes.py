"""Sharing work with a worker process for certain, however the machine schedules the two."""

import os
import tempfile
import time
from pathlib import Path

from diurna.core.parallel import count_jobs, map_in_order


def map_in_every_process(work, items, spread=map_in_order):
    """No item is begun until each of the job's processes has taken one."""
    jobs = count_jobs()

    def once_all_have_come(item):
        Path(folder, str(os.getpid())).touch()
        for _ in range(12_000):
            if len(list(Path(folder).iterdir())) >= jobs:
                return work(item)
            time.sleep(0.01)
        raise TimeoutError

    with tempfile.TemporaryDirectory() as folder:
        return spread(once_all_have_come, items, "")


def processes_of_a_step(spread=map_in_order):
    return set(map_in_every_process(lambda _: os.getpid(), range(4), spread))


def worker_of_a_step():
    [worker] = processes_of_a_step() - {os.getpid()}
    return worker
