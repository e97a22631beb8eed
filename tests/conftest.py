import gc
import logging
import os
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import settings
from hypothesis.internal.conjecture import providers

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")
# Even with a seed, it would draw on the constants of whichever modules the earlier tests had imported.
providers._get_local_constants = providers.Constants


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that share fixtures stay in one process: those of a file, and those of the report, which share a run."""
    for item in items:
        file = item.nodeid.partition("::")[0]
        item.add_marker(pytest.mark.xdist_group("tests/report" if file.startswith("tests/report/") else file))


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Keeps the tests out of the developer's own cache. They run on every core already, so they start no workers."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DIURNA_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("DIURNA_JOBS", "1")
        yield


@pytest.fixture(autouse=True)
def process_as_it_was():
    """The command line sets these for its whole process, so they would reach whichever tests came next."""
    log = logging.getLogger("diurna")
    level, thresholds = log.level, gc.get_threshold()
    yield
    log.setLevel(level)
    gc.set_threshold(*thresholds)


@pytest.fixture
def stopped_clock(monkeypatch):
    """For pandas it is always the same moment, so no day turns and no clock is put forward during a test."""
    monkeypatch.setattr(pd.Timestamp, "now", lambda tz=None: pd.Timestamp("2024-06-12 12:00", tz="UTC").tz_convert(tz))


@pytest.fixture(scope="session")
def data():
    """The folder of unpacked public data sets."""
    if "DIURNA_DATA" not in os.environ:
        pytest.skip("set DIURNA_DATA to run tests on public data")
    return Path(os.environ["DIURNA_DATA"])
