import shutil
from contextlib import ExitStack
from itertools import count
from types import SimpleNamespace

import pytest

from tests.service.laboratory import Laboratory
from tests.service.running import SETTINGS, running


@pytest.fixture
def start_service(tmp_path, tmp_path_factory, monkeypatch):
    """Starts a real server on loopback, for a new study with this study.toml or for one that exists."""
    # A withdrawal also waits for jobs on studies that are gone, as those of earlier tests may be.
    monkeypatch.setenv("DIURNA_CACHE", str(tmp_path_factory.mktemp("cache")))
    numbers = count(1)
    with ExitStack() as stack:

        def start(toml=SETTINGS, *, study=None, background=False):
            if study is None:
                (study := tmp_path / f"study{next(numbers)}").mkdir()
                (study / "study.toml").write_text(toml, encoding="utf-8")
            return stack.enter_context(running(study, background=background))

        yield start


@pytest.fixture
def service(start_service):
    return start_service()


@pytest.fixture
def no_refills(monkeypatch):
    """The limits on rates see a clock that stands still, however slow the machine."""
    monkeypatch.setattr("diurna.service.web.rates.time", SimpleNamespace(monotonic=lambda: 0))


@pytest.fixture(scope="module")
def browser():
    """Playwright on the system's Chromium. While it lives, this thread cannot start an event loop of its own."""
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on the path")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu", "--disable-quic"])
        yield launched
        launched.close()


@pytest.fixture
def lab(service, monkeypatch):
    """The service's laboratory, on a clock that the test moves."""
    laboratory = Laboratory(service, service.staff())
    monkeypatch.setattr("diurna.service.lab.sessions.now_s", lambda: laboratory.now_s)
    yield laboratory
    for context in laboratory.contexts:
        context.close()
