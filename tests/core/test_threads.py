import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from threadpoolctl import ThreadpoolController, threadpool_info, threadpool_limits

from diurna.core.threads import THREAD_LIMITS, environment_for, most_threads, torch_threads, using_at_most


def blas_threads():
    return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}


@pytest.fixture(autouse=True)
def eight_threads(monkeypatch):
    for name in THREAD_LIMITS:
        monkeypatch.delenv(name, raising=False)
    usual = torch.get_num_threads()
    # Set from a thread that ends, since threadpoolctl lets no other change OpenBLAS's limit while that one lives.
    limits = in_new_thread(lambda: ThreadpoolController().select(user_api="blas").limit(limits=8))
    torch.set_num_threads(8)
    yield
    in_new_thread(limits.restore_original_limits)
    torch.set_num_threads(usual)


def in_new_thread(function):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function).result()


def test_limits_only_fall_and_come_back_after_an_error():
    def fail():
        with using_at_most(2), using_at_most(4), torch_threads(1):
            assert (blas_threads(), torch.get_num_threads()) == ({2}, 1)
            raise KeyError

    with pytest.raises(KeyError):
        fail()
    assert (blas_threads(), torch.get_num_threads(), most_threads.get()) == ({8}, 8, None)
    assert in_new_thread(torch.get_num_threads) == 8


def test_two_threads_whose_jobs_overlap_leave_no_limit_behind():
    second_began, first_ended = threading.Event(), threading.Event()

    def second():
        with using_at_most(1):
            second_began.set()
            first_ended.wait(60)

    with ThreadPoolExecutor(1) as other:
        # A thread's first use of PyTorch takes the count that was set last.
        other.submit(torch.get_num_threads).result()
        with using_at_most(4):
            ended = other.submit(second)
            second_began.wait(60)
        first_ended.set()
        ended.result()
    assert (blas_threads(), torch.get_num_threads()) == ({8}, 8)


def test_a_new_process_gets_no_more_threads_than_the_user_allows(monkeypatch):
    with threadpool_limits(8):
        assert set(environment_for(4).values()) == {"4"}
        with threadpool_limits(3, "blas"):
            assert set(environment_for(4).values()) == {"3"}
        monkeypatch.setenv("OMP_NUM_THREADS", "2")
        assert set(environment_for(4).values()) == {"2"}
        assert set(environment_for(1).values()) == {"1"}
