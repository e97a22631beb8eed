import shutil

import pytest

from tests.report.browser import open_browser
from tests.report.pages import PEOPLE, RATINGS

UNFOLD_AND_READ = """
document.querySelectorAll('details').forEach(part => part.open = true);
({
    text: document.body.innerText,
    injected: document.querySelectorAll('script, img, i, u').length,
    overflows: document.documentElement.scrollWidth > window.innerWidth,
    brokenLinks: [...document.links].filter(link => !document.getElementById(link.hash.slice(1))).length,
    emptyPaths: [...document.querySelectorAll('.timeline path')].filter(path => !path.getBBox().x && !path.getBBox().y
        && !path.getAttribute('d').startsWith('M0 ')).length,
})
"""


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("install chromium to open the reports in a browser")
    with open_browser(program, tmp_path_factory.mktemp("profile")) as opened:
        yield opened


@pytest.mark.usefixtures("predictions")
def test_both_reports_open_with_no_errors_and_no_requests(browser, study):
    for command in ("run", "predict"):
        visit = browser.visit(study.parent / command / "report.html", UNFOLD_AND_READ)
        assert (visit.requests, visit.errors) == ([], [])
        text = visit.value.pop("text")
        assert not any(visit.value.values()), visit.value
        assert all(name in text for name in [*PEOPLE.values(), *RATINGS.values()])


def test_the_browser_would_notice_a_request_and_an_error(browser, tmp_path):
    (tmp_path / "page.html").write_text('<img src="absent.png"><svg><path d="Mnan 1"/></svg>')
    visit = browser.visit(tmp_path / "page.html")
    assert visit.requests == [(tmp_path / "absent.png").as_uri()]
    assert "Expected number" in str(visit.errors)
