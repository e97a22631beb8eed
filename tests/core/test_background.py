import errno
import logging
import os
import signal
import time

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from diurna.core import parallel
from diurna.core.background import in_background
from diurna.core.progress import log
from diurna.core.threads import most_threads
from tests.processes import worker_of_a_step


@pytest.fixture(autouse=True)
def two_jobs(monkeypatch):
    monkeypatch.setenv("DIURNA_JOBS", "2")


def test_the_result_and_the_log_come_back_from_another_process(caplog):
    def work():
        logging.getLogger("diurna").warning("%d%% is missing.", 40)
        logging.getLogger("diurna").info("Below the level that the user asked for.")
        return os.getpid()

    caplog.set_level(logging.WARNING, log.name)
    with in_background(work) as wait:
        other = wait()
    assert other != os.getpid()
    assert caplog.messages == ["40% is missing."]


def test_an_idle_worker_takes_the_work_and_may_then_spread_it(monkeypatch):
    monkeypatch.setattr(parallel, "WORTH_WORKERS_S", -1)
    worker = worker_of_a_step()
    with in_background(lambda: (os.getpid(), parallel.has_spare_cores())) as wait:
        assert wait() == (worker, True)


def test_an_error_here_does_not_wait_for_the_other_process():
    with pytest.raises(ZeroDivisionError), in_background(lambda: time.sleep(3600)):
        raise ZeroDivisionError


def test_a_killed_process_is_a_fault_of_the_machine():
    dying = in_background(lambda: os.kill(os.getpid(), signal.SIGKILL))
    with pytest.raises(OSError, match="was killed") as fault, dying as wait:
        wait()
    assert fault.value.errno == errno.ENOMEM


def test_the_two_processes_share_out_the_cores_threads(monkeypatch):
    monkeypatch.delenv("OPENBLAS_NUM_THREADS", raising=False)
    with threadpool_limits(2), in_background(lambda: os.environ["OPENBLAS_NUM_THREADS"]) as wait:
        assert {library["num_threads"] for library in threadpool_info()} <= {1}
        assert most_threads.get() == 1
        assert wait() == "1"
    assert most_threads.get() is None
