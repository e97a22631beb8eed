"""The team's pages in Chromium, on the demo's simulated people."""

import re
from contextlib import ExitStack
from datetime import datetime, timedelta

import pandas as pd
import pytest
import segno

import diurna
from diurna.service import accounts, demo
from diurna.service.team import jobs
from diurna.service.team.standing import standings
from tests.service.accessibility import DESK, PHONE, accessibility_faults
from tests.service.running import PASSWORD, phq9, running, send_file

MARKUP, NEWCOMER = "<img src=x onerror=alert(1)>", "ü" * 64
BEGAN_ON = f"{pd.Timestamp.now(demo.TIMEZONE):%Y-%m-%d}"


@pytest.fixture(scope="module")
def shown(tmp_path_factory):
    """The service, and what the demo printed."""
    folder = tmp_path_factory.mktemp("demo")
    demo.simulate_up_to_today(folder / "simulated", folder / "study", people=10, days=28, effect=1, seed=0)
    with running(folder / "study") as service:
        printed = "\n".join(demo.fill(service.store, folder / "simulated"))
        send_file(service.participant(NEWCOMER), "&lt;i&gt;" + "x" * 200)
        with service.store.writing() as database:
            database.execute("UPDATE uploads SET status = 'unreadable', reason = ? WHERE size_bytes < 99", [MARKUP])
        yield service, printed


@pytest.fixture
def sign_in(browser):
    complaints = []
    with ExitStack() as stack:

        def open_page(service, password, viewport):
            page = stack.enter_context(browser.new_page(base_url=service.url, viewport=viewport))
            page.on("console", lambda message: complaints.append(message.text))
            page.on("request", lambda request: request.url.startswith(service.url) or complaints.append(request.url))
            page.goto("/staff")
            page.get_by_label("Name").fill("demo")
            page.get_by_label("Password").fill(password)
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
    assert "Simulated strap" in service.staff().get(re.search(r"simulated strap: (\S+),", printed)[1]).text
    judged = diurna.compliance(service.study).people.set_index("person")
    jobs.run_job(service.store, "model")
    if (today := f"{pd.Timestamp.now(demo.TIMEZONE):%Y-%m-%d}") != BEGAN_ON:
        pytest.skip("the simulated study's day has turned meanwhile")
    people = {person.id: person for person in standings(service.store) if person.id.startswith("p")}
    assert {name for name, own in people.items() if own.must_sync} == {"p02", "p03", "p04"}
    assert {name for name, own in people.items() if own.low_wear} == {"p04", "p05"}
    assert {name for name, own in people.items() if own.few_answers} >= {"p04", "p06"}
    for column in ("wear_hours", "answer_rate", "must_sync"):
        assert [getattr(own, column) for own in people.values()] == judged.loc[list(people), column].tolist()

    assert service.store.rows("SELECT * FROM jobs WHERE problem != ''") == []
    rows = service.store.rows("SELECT date, forecast FROM forecasts ORDER BY person, label")
    predicted = diurna.predict(service.study / "model", service.study, date=today)
    assert [row["forecast"] for row in rows] == pytest.approx(
        predicted.forecasts.sort_values(["person", "label"])["forecast"].tolist()
    )
    alerted = [person for [person] in service.store.rows("SELECT id FROM alerts JOIN people ON person = number")]
    # The newcomer has had no time to upload.
    assert sorted([*alerted, NEWCOMER]) == sorted(predicted.recent_alerts["person"])
    assert {"p04", "p07"} <= set(alerted)
    assert service.store.rows("SELECT count(probability) FROM screenings")[0][0] > 0


@pytest.mark.parametrize("viewport", [PHONE, DESK], ids=["phone", "desk"])
def test_every_page_is_accessible_and_users_text_stays_text(shown, sign_in, viewport):
    service, printed = shown
    page = sign_in(service, printed.split()[-1], viewport)
    assert page.get_by_role("heading", level=2).first.inner_text().startswith("Thoughts of death or self-harm")
    text = page.locator("main").inner_text()
    assert all(words in text for words in (MARKUP, "&lt;i&gt;x", "Everyone in this study is simulated", "Losing data"))
    assert accessibility_faults(page) == []
    for address in ("people", "people/9"):
        assert page.goto(f"/staff/{address}").ok
        assert accessibility_faults(page) == [], address


def test_the_days_work_can_be_done_by_keyboard_on_a_phone(service, sign_in):
    accounts.set_password(service.store, "demo", PASSWORD)
    phq9(service.participant("ada"), [1] * 9)
    page = sign_in(service, PASSWORD, PHONE)
    enter(page, "Mark as handled")
    assert page.get_by_text("No answer to PHQ-9 item 9 is waiting").is_visible()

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
    assert page.locator("body").inner_text().split()[:3] == ["Study", "new1", link]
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
        page.keyboard.press("Enter")
        tab_to(page, "Type their id")
        page.keyboard.type(typed)
        enter(page)
        assert page.get_by_role("heading", level=1).inner_text() == heading
    assert accessibility_faults(page) == []


def test_an_open_overview_learns_of_a_new_answer_to_item_9(service, sign_in):
    accounts.set_password(service.store, "demo", PASSWORD)
    page = sign_in(service, PASSWORD, DESK)
    page.clock.install(), page.clock.pause_at(datetime.now() + timedelta(hours=1)), page.reload()
    page.keyboard.press("Tab")
    phq9(service.participant("ada"), [1] * 9)
    page.clock.run_for(30_000)
    page.get_by_role("alert").get_by_text("A new answer to item 9 has arrived.").wait_for()
    assert (page.title()[:4], page.get_by_text("Mark as handled").count()) == ("(1) ", 0)
    page.clock.fast_forward(60_000)  # Nobody has used it since.
    page.get_by_text("Mark as handled").wait_for()
