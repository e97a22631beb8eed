import json
import logging
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pandas as pd
import psutil
import pytest

from diurna.core import parallel
from diurna.core.errors import DiurnaError
from diurna.core.parallel import map_in_order, map_with_idle_workers, start_workers, use_scheduler, while_workers_work
from diurna.core.workers import count_idle_workers, end_idle_workers, worker_pool
from diurna.study.cache import person_sources
from diurna.study.folder import open_study
from tests.processes import map_in_every_process, processes_of_a_step, worker_of_a_step
from tests.service.running import wait_until
from tests.studies import features_of, random_day, write_study


@pytest.fixture
def studies(tmp_path):
    """The same study twice, so that each has its own cache."""
    recordings = {f"p{n}/{day}.csv": random_day(f"2024-01-0{day}", n) for n in range(24) for day in (1, 2)}
    return [write_study(tmp_path / name, recordings) for name in ("here", "there")]


def test_worker_processes_give_the_same_results(studies, monkeypatch):
    monkeypatch.setenv("DIURNA_JOBS", "1")
    alone = features_of(studies[0]).days
    monkeypatch.setenv("DIURNA_JOBS", "2")
    monkeypatch.setattr(parallel, "WORTH_WORKERS_S", -1)
    pd.testing.assert_frame_equal(features_of(studies[1]).days, alone, check_exact=True)
    assert processes_of_a_step() > {os.getpid()}


def test_the_error_is_that_of_the_first_item_to_fail_and_later_jobs_still_run(monkeypatch):
    def refuse(item):
        time.sleep(0.3 if item == 0 else 0)
        raise DiurnaError(f"item {item}")

    monkeypatch.setenv("DIURNA_JOBS", "2")
    monkeypatch.setattr(parallel, "WORTH_WORKERS_S", -1)
    with pytest.raises(DiurnaError, match="item 0"):
        map_in_order(refuse, range(6), "")
    assert map_in_order(abs, range(0, -50, -1), "") == list(range(50))


@pytest.fixture
def with_a_worker(monkeypatch):
    monkeypatch.setenv("DIURNA_JOBS", "2")
    monkeypatch.setattr(parallel, "WORTH_WORKERS_S", -1)


def test_workers_start_early_and_work_while_this_process_does_its_chore(with_a_worker, tmp_path):
    end_idle_workers()
    start_workers("colorsys")
    assert count_idle_workers() == 1

    with while_workers_work(lambda: wait_until(lambda: len(list(tmp_path.iterdir())) == 3)):
        found = map_in_order(
            lambda name: (tmp_path / name).touch() or ("colorsys" in sys.modules and os.getpid()), "abc", ""
        )
    assert len(set(found)) == 1
    assert found[0] not in (False, os.getpid())


def test_a_few_items_go_to_a_worker_only_if_one_is_idle(with_a_worker):
    start_workers()
    assert len(processes_of_a_step(map_with_idle_workers)) == 2
    end_idle_workers()
    assert map_with_idle_workers(lambda _: os.getpid(), range(3), "") == [os.getpid()] * 3
    assert count_idle_workers() == 0


@pytest.mark.parametrize(
    ("work_s", "running", "jobs"),
    [(1, 1, 1), (3, 1, 8), (40, 1, 20), (4000, 1, 64), (0.4, 8, 1), (1, 8, 8), (15, 8, 8), (40, 8, 20), (1, 2, 2)],
)
def test_many_cores_get_as_many_processes_as_the_work_is_worth(monkeypatch, work_s, running, jobs):
    monkeypatch.setenv("DIURNA_JOBS", "64")
    assert parallel._jobs_worth(work_s, running) == jobs


def test_no_more_workers_start_than_there_is_known_work_for(with_a_worker, monkeypatch):
    monkeypatch.setenv("DIURNA_JOBS", "64")
    map_in_order(abs, range(2), "")
    assert count_idle_workers() == 1
    monkeypatch.setattr(parallel, "FEW_JOBS", 3)
    start_workers()
    assert count_idle_workers() == 2
    end_idle_workers()


def test_a_worker_that_was_killed_between_two_jobs_is_replaced(with_a_worker):
    killed = worker_of_a_step()
    with worker_pool(1) as workers:
        psutil.Process(killed).kill()
        # The process is gone a moment before its pool knows. From then on, the pool fails all work.
        with pytest.raises(BrokenExecutor):
            wait_until(lambda: workers.submit(int).result(120))
    assert worker_of_a_step() != killed


def test_a_worker_that_grows_is_kept(with_a_worker):
    def grow(_):
        if os.getpid() == job:
            return None
        sys.kept = b"x" * 310_000_000
        # The pool looks at most once a second.
        return time.sleep(1.1)

    job, worker = os.getpid(), worker_of_a_step()
    map_in_every_process(grow, range(2))
    assert worker_of_a_step() == worker
    end_idle_workers()


def test_what_cannot_be_sent_to_a_worker_is_done_here(with_a_worker):
    lock = threading.Lock()
    assert map_in_order(lambda item: time.sleep(0.02) or (item, lock.locked()), range(4), "") == [
        (item, False) for item in range(4)
    ]


def test_a_worker_finds_a_module_that_was_put_on_the_path_after_it_started(with_a_worker, tmp_path, monkeypatch):
    worker_of_a_step()
    (tmp_path / "own_models.py").write_text("def double(x):\n    return 2 * x\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert map_in_every_process(__import__("own_models").double, range(3)) == [0, 2, 4]


@pytest.mark.skipif(os.name == "nt", reason="Windows cannot hold back a signal")
def test_ctrl_c_leaves_a_worker_that_is_still_starting_to_its_parent(with_a_worker):
    end_idle_workers()
    before = set(psutil.Process().children())
    start_workers()
    started = set(psutil.Process().children()) - before
    # A new process has its command line a moment after it has its id.
    wait_until(lambda: any("LokyProcess" in str(own.cmdline()) for own in started))
    [worker] = [own for own in started if "LokyProcess" in str(own.cmdline())]
    worker.send_signal(signal.SIGINT)
    assert worker_of_a_step() == worker.pid


def test_a_worker_sees_a_changed_setting_and_its_warnings_reach_the_log(with_a_worker, monkeypatch, caplog):
    def warn(item):
        logging.getLogger("diurna").warning("%s %d", os.environ["DIURNA_EXAMPLE"], item)

    for value in "ab":
        monkeypatch.setenv("DIURNA_EXAMPLE", value)
        map_in_every_process(warn, range(3))
    assert sorted(caplog.messages) == ["a 0", "a 1", "a 2", "b 0", "b 1", "b 2"]


def test_a_worker_that_fails_still_passes_on_its_warnings(with_a_worker, caplog):
    def warn_and_fail(item):
        if os.getpid() == job:
            return
        logging.getLogger("diurna").warning("x" * 100_000)
        raise DiurnaError("failed")

    job = os.getpid()
    with pytest.raises(DiurnaError, match="failed"):
        map_in_every_process(warn_and_fail, range(2))
    assert caplog.messages == ["x" * 100_000]


def test_an_error_in_one_thread_leaves_the_workers_of_another_alone(with_a_worker):
    def fail_meanwhile(item):
        if os.getpid() == job:
            with ThreadPoolExecutor() as other:
                assert other.submit(map_in_order, lambda x: 1 / x, [0, 0], "").exception()
        return item

    job = os.getpid()
    assert map_in_every_process(fail_meanwhile, range(2)) == [0, 1]


def test_it_works_and_ends_inside_the_processes_of_multiprocessing():
    program = """
import multiprocessing
from diurna.core import parallel
from tests.processes import processes_of_a_step
parallel.WORTH_WORKERS_S = -1
def work():
    print(len(processes_of_a_step()), flush=True)
work()
for daemon in (True, False):
    (child := multiprocessing.get_context("fork").Process(target=work, daemon=daemon)).start()
    child.join()
"""
    command, jobs = [sys.executable, "-W", "ignore::DeprecationWarning", "-c", program], {"DIURNA_JOBS": "2"}
    ended = subprocess.run(
        command,
        env=os.environ | jobs,
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
        timeout=120,
        check=True,
    )
    assert (ended.stdout.split(), ended.stderr) == (["2", "1", "2"], "")


@pytest.fixture
def cluster(tmp_path):
    """A real scheduler on the loopback address, and two worker processes."""
    # It takes any free port, and says which in this file.
    told = tmp_path / "scheduler.json"
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0", "--scheduler-file", told]
    worker = ["worker", *local, "--no-nanny", "--nthreads", "1", "--local-directory", tmp_path]
    commands = [["scheduler", "--port", "0", *local], worker, worker]
    processes = [subprocess.Popen([sys.executable, "-m", "dask", *one], stderr=subprocess.DEVNULL) for one in commands]
    try:
        from distributed import Client

        wait_until(lambda: told.exists() and told.read_text().endswith("\n}"))
        address = json.loads(told.read_text())["address"]
        with Client(address, timeout=90) as client:
            client.wait_for_workers(2, timeout=90)
        yield address, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_a_cluster_gives_the_same_results_even_if_a_worker_is_killed(studies, cluster, caplog):
    address, workers = cluster
    last = person_sources(open_study(studies[1]))[-1]
    # The job cannot end while this is held.
    (held := ExitStack()).enter_context(last.lock())

    def kill_one_midway():
        with held:
            wait_until(lambda: len(list(last.cache.parent.glob("*"))) > 6)
            workers[0].kill()
            workers[0].wait()

    killer = threading.Thread(target=kill_one_midway)
    killer.start()
    with use_scheduler(address):
        there = features_of(studies[1])
        killer.join()
        assert set(map_in_order(lambda _: os.getpid(), range(4), "")) == {workers[1].pid}
        map_in_order(lambda item: logging.getLogger("diurna").warning("told %s", item), "ab", "")
    assert [message for message in caplog.messages if "told" in message] == ["told a", "told b"]
    here = features_of(studies[0])
    pd.testing.assert_frame_equal(there.days, here.days, check_exact=True)
    pd.testing.assert_frame_equal(there.quality, here.quality)


def test_a_bad_number_of_jobs_is_named_however_little_work_there_is(monkeypatch):
    monkeypatch.setenv("DIURNA_JOBS", "many")
    with pytest.raises(DiurnaError, match="DIURNA_JOBS is 'many'"):
        map_in_order(abs, [1], "")
