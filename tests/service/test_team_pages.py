"""The team's pages in Chromium, on the demo's simulated people."""

import re

import pandas as pd
import pytest
import segno

import diurna
from diurna.service import demo
from diurna.service.team import jobs
from diurna.service.team.standing import standings
from tests.service.accessibility import DESK, PHONE, accessibility_faults
from tests.service.running import running, send_file

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def shown(tmp_path_factory):
    """The service, and what the demo printed."""
    folder = tmp_path_factory.mktemp("demo")
    demo.simulate_up_to_today(folder / "simulated", folder / "study", people=10, days=28, effect=1, seed=0)
    with running(folder / "study") as service:
        printed = "\n".join(demo.fill(service.store, folder / "simulated"))
        send_file(service.participant("ü" * 64), "&lt;i&gt;" + "x" * 200)
        with service.store.writing() as database:
            database.execute("UPDATE uploads SET status = 'unreadable', reason = ? WHERE size_bytes < 99", [MARKUP])
        yield service, printed


@pytest.fixture
def sign_in(shown, browser):
    service, printed = shown
    complaints = []
    with browser.new_context(base_url=service.url) as context:

        def open_page(viewport):
            page = context.new_page()
            page.set_viewport_size(viewport)
            page.on("console", lambda message: complaints.append(message.text))
            page.on("request", lambda request: request.url.startswith(service.url) or complaints.append(request.url))
            page.goto("/staff")
            page.get_by_label("Name").press_sequentially("demo\t")
            page.get_by_label("Password").fill(printed.split()[-1])
            enter(page)
            return page

        yield open_page
    assert [complaint for complaint in complaints if "422" not in complaint] == []


def tab_to(page, words):
    for _ in range(80):
        page.keyboard.press("Tab")
        if page.evaluate("(document.activeElement.labels?.[0] ?? document.activeElement).textContent").startswith(
            words
        ):
            return
    pytest.fail(f"The keyboard does not reach {words!r}")


def enter(page, on=None):
    if on:
        tab_to(page, on)
    with page.expect_navigation():
        page.keyboard.press("Enter")


def test_the_demo_has_what_was_planted_and_the_figures_of_the_commands(shown):
    service, printed = shown
    assert service.client(re.search("token=(.*)", printed)[1]).get("/api/v1/recordings").is_success
    people = {person.id: person for person in standings(service.store) if person.id.startswith("p")}
    assert {name for name, own in people.items() if own.must_sync} == {"p02", "p03", "p04"}
    assert {name for name, own in people.items() if own.low_wear} == {"p04", "p05"}
    assert {name for name, own in people.items() if own.few_answers} >= {"p04", "p06"}
    judged = diurna.compliance(service.study).people.set_index("person").loc[list(people)]
    for column in ("wear_hours", "answer_rate", "must_sync"):
        assert [getattr(own, column) for own in people.values()] == judged[column].tolist()

    jobs.run_job(service.store, "model")
    assert service.store.rows("SELECT * FROM jobs WHERE problem != ''") == []
    rows = service.store.rows("SELECT date, forecast FROM forecasts ORDER BY person, label")
    today = f"{pd.Timestamp.now(service.store.settings.timezone):%Y-%m-%d}"
    predicted = diurna.predict(service.study / "model", service.study, date=today)
    assert [row["forecast"] for row in rows] == pytest.approx(
        predicted.forecasts.sort_values(["person", "label"])["forecast"].tolist()
    )
    assert service.store.rows("SELECT count(*) FROM alerts")[0][0] == len(predicted.recent_alerts) > 0
    assert service.store.rows("SELECT count(probability) FROM screenings")[0][0] > 0


@pytest.mark.parametrize("viewport", [PHONE, DESK], ids=["phone", "desk"])
def test_every_page_is_accessible_and_users_text_stays_text(sign_in, viewport):
    page = sign_in(viewport)
    assert page.get_by_role("heading", level=2).first.inner_text().startswith("Thoughts of death or self-harm")
    text = page.locator("main").inner_text()
    assert all(words in text for words in (MARKUP, "&lt;i&gt;x", "Everyone in this study is simulated", "Losing data"))
    assert accessibility_faults(page) == []
    for address in ("people", "people/9", "audit"):
        assert page.goto(f"/staff/{address}").ok
        assert accessibility_faults(page) == [], address


def test_the_days_work_can_be_done_by_keyboard_on_a_phone(shown, sign_in):
    service, page = shown[0], sign_in(PHONE)
    before = page.get_by_role("button", name="Mark as handled").count()
    enter(page, "Mark as handled")
    assert page.get_by_role("button", name="Mark as handled").count() == before - 1

    enter(page, "Enrol")
    assert accessibility_faults(page) == []
    page.keyboard.type("new1, new1@example.org\nnew2")
    enter(page, "Enrol, and show")
    assert accessibility_faults(page) == []
    link = page.locator("li code").first.inner_text()
    assert page.locator("li img").first.get_attribute("src") == segno.make_qr(link, error="m").svg_data_uri(
        light="#fff"
    )
    page.emulate_media(media="print")
    assert page.locator("body").inner_text().split()[:4] == ["Simulated", "study", "new1", link]
    page.emulate_media(media="screen")

    def works(link):
        return service.client(link.partition("=")[2]).get("/api/v1/recordings").is_success

    address = f"/staff/people/{service.person('new1').number}"
    assert works(link)
    enter(page, "People")
    tab_to(page, "Id, or part")
    page.keyboard.type("new1")
    enter(page)
    enter(page, "new1")
    assert "viewed their page" in page.locator("main").inner_text()
    tab_to(page, "Issue a new link")
    page.keyboard.press("Enter")
    enter(page, "Show the new QR code")
    second = page.locator("li code").inner_text()
    page.reload()
    assert (works(link), works(second)) == (False, True)

    page.goto(address)
    tab_to(page, "Revoke the link")
    page.keyboard.press("Enter")
    enter(page, "Revoke")
    assert not works(second)
    for typed, heading in [("new2", "That did not work"), ("new1", "new1 has withdrawn")]:
        page.goto(address)
        tab_to(page, "Withdraw from")
        page.keyboard.type(f"\n\t{typed}")
        enter(page)
        assert page.get_by_role("heading", level=1).inner_text() == heading
    assert accessibility_faults(page) == []
