import logging
import queue
import re
import threading
from logging.handlers import QueueHandler

import pytest

from diurna.core import progress
from diurna.core.progress import current_job, step, track


@pytest.fixture(autouse=True)
def no_open_steps(monkeypatch):
    monkeypatch.setattr(progress._open, "steps", [])


def test_a_job_says_where_it_is_even_in_the_middle_of_one_long_item(monkeypatch, caplog):
    lines = queue.Queue()
    monkeypatch.setattr(progress, "LINE_EVERY_S", 0.01)
    monkeypatch.setattr(progress.log, "handlers", [QueueHandler(lines)])
    caplog.set_level(logging.INFO, "diurna")
    before = set(threading.enumerate())
    with step("Running"):
        [writer] = set(threading.enumerate()) - before
        for item in track(range(5), "Reading"):
            if item == 3:
                said = (lines.get(timeout=60).getMessage() for _ in range(12_000))
                line = next(own for own in said if "3 of 5" in own)
    assert re.fullmatch(r"\[0:\d\d\] Running > Reading, 3 of 5 done \(about \d+ s more for this step\)", line)
    writer.join(60)
    assert not writer.is_alive()


def test_a_job_that_fails_leaves_no_step_open_for_the_next():
    loop = track(range(5), "Reading")
    with pytest.raises(ZeroDivisionError), step("Running"):
        1 / next(loop)
    assert current_job() is None
    with step("Running again") as again:
        loop.close()
        assert current_job() is again
