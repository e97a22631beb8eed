"""The participants' page, in Chromium. The phone's clock is set, and lies in Berlin."""

import io
import json
import re
import zipfile
from contextlib import ExitStack
from datetime import datetime

import pytest
from playwright.sync_api import expect

from diurna.service import enrolment, survey
from diurna.service.web.guard import Guard
from diurna.settings import make_settings
from diurna.settings.service_labels import LABELS
from tests.service.accessibility import DESK, PHONE, accessibility_faults
from tests.service.running import STEPS, TIME, phq9, rate, wait_until

HELP = "Call the study's doctor. <b>112</b>"
STUDY = f"""
timezone = "Europe/Berlin"
[ratings]
stress = {{ range = [0, 100], bad = "high" }}
mood = {{ range = [1, 5], bad = "low" }}
headache = {{ yes_no = true }}
[service]
help_text = "{HELP}"
questions.stress = {{ text = "How stressed?", low = "Not at all", high = "Extremely" }}
"""
WITH_CONSENT = 'consent = "We record your beats.\\n\\nYou can <i>leave</i>."\n'
WITH_PHQ9 = "schedule.phq9_every_days = 14\n"
# The page gives up a request after 15 s, and tries again at its next look, which comes every 30 s.
expect.set_options(timeout=120_000)


@pytest.fixture
def new_phone(browser):
    """Gives the page of a new device. A script's error, or a breach of the content policy, fails the test."""
    faults = []
    with ExitStack() as stack:

        def new(viewport=PHONE, **options):
            context = stack.enter_context(
                browser.new_context(viewport=viewport, timezone_id="Europe/Berlin", **options)
            )
            page = context.new_page()
            page.on("pageerror", lambda error: faults.append(error))
            page.on("console", lambda line: faults.extend([line.text] * ("Content Security" in line.text)))
            set_clock(page, TIME)
            return page

        yield new
    assert faults == []


def set_clock(page, time):
    page.clock.set_fixed_time(datetime.fromisoformat(time))


def open_link(page, service, person):
    service.participant(person)
    page.goto("about:blank")
    page.goto(service.links[person]["link"])
    expect(page.locator("#who")).to_contain_text(person)


def cut_off(page, monkeypatch):
    """Playwright's offline mode does not hold for all that a service worker sends, so the service fails too."""

    async def unreachable(self, scope, receive, send):
        await send({"type": "http.response.start", "status": 502})
        await send({"type": "http.response.body"})

    page.evaluate("navigator.serviceWorker.ready.then(() => {})")
    page.context.set_offline(True)
    monkeypatch.setattr(Guard, "__call__", unreachable)


def connect(page, monkeypatch):
    monkeypatch.undo()
    page.context.set_offline(False)


def press(page, label, within="body"):
    page.locator(within).get_by_role("button", name=LABELS[label], exact=True).click()


def says(page, label):
    expect(page.get_by_role("status")).to_have_text(LABELS[label])


def help_text(page):
    return page.get_by_role("alert").get_by_text(HELP).filter(visible=True)


def send_stress(page, key):
    page.get_by_role("slider", name="How stressed?").press(key)
    press(page, "send", "#ratings")


def answers(service):
    query = "SELECT people.id, given, content FROM answers JOIN people ON person = number ORDER BY given_s, kind"
    return [(person, given, json.loads(content)) for person, given, content in service.store.rows(query)]


def kept_on_the_phone(page):
    return page.evaluate("""async () => {
        const {stored} = await import("/static/participant/storage.js");
        return Promise.all(["outbox", "people"].map((table) => stored(table, (rows) => rows.getAll())));
    }""")


@pytest.mark.parametrize("viewport", [PHONE, DESK], ids=["phone", "desk"])
def test_from_consent_to_withdrawal(start_service, new_phone, viewport):
    service, page = start_service(STUDY + WITH_CONSENT + WITH_PHQ9), new_phone(viewport)
    open_link(page, service, "ada")
    expect(page.locator("#consent p.prose")).to_have_text(["We record your beats.", "You can <i>leave</i>."])
    expect(page.locator("input:visible")).to_have_count(0)
    assert accessibility_faults(page) == []
    press(page, "agree")
    press(page, "send", "#ratings")
    expect(page.get_by_text(LABELS["answer_one"])).to_be_visible()

    page.get_by_role("slider", name="mood").click()  # In the middle, where the unseen thumb is.
    page.get_by_role("group", name="headache").get_by_label("No").check()
    page.get_by_role("group", name=LABELS["phq9_1"]).get_by_label("Nearly every day").check()
    page.get_by_role("group", name=LABELS["phq9_9"]).get_by_label("Several days").check()
    expect(help_text(page)).to_be_in_viewport()
    assert (answers(service), accessibility_faults(page)) == ([], [])
    press(page, "send", "#ratings"), says(page, "sent")
    press(page, "send", "#phq9")
    expect(page.locator("#arrived tbody tr")).to_have_count(2)
    expect(help_text(page)).to_be_in_viewport()
    assert answers(service) == [("ada", TIME, [3, *[None] * 7, 1]), ("ada", TIME, {"headache": 0, "mood": 3})]
    assert service.store.rows("SELECT consented_s FROM people")[0][0] == datetime.fromisoformat(TIME).timestamp()

    files = [("<b>a+b & c.csv", STEPS), ("empty.csv", b"")]
    chosen = [{"name": name, "mimeType": "text/csv", "buffer": content} for name, content in files]
    page.get_by_label(LABELS["upload_choose"]).set_input_files(chosen)
    expect(page.locator("#uploads span")).to_have_text([LABELS["upload_sent"], LABELS["upload_refused"]])
    expect(page.locator("#arrived li bdi")).to_have_text(["_b_a+b & c.csv"])
    assert accessibility_faults(page) == []
    with page.expect_download() as download:
        press(page, "download")
    with zipfile.ZipFile(download.value.path()) as archive:
        assert archive.read("files/_b_a+b & c.csv") == STEPS

    press(page, "withdraw")
    assert accessibility_faults(page) == []
    press(page, "withdraw_no")
    assert len(answers(service)) == 2
    press(page, "withdraw"), press(page, "withdraw_yes"), says(page, "withdrawn")
    assert (service.store.rows("SELECT * FROM people"), kept_on_the_phone(page)) == ([], [[], []])
    page.reload(), says(page, "wrong_link")


def test_by_keyboard_alone_and_a_slider_has_no_thumb_until_it_is_touched(start_service, new_phone):
    service, page = start_service(STUDY + WITH_CONSENT), new_phone(DESK)
    open_link(page, service, "ada")
    page.keyboard.press("Tab"), page.keyboard.press("Enter")
    expect(page.locator("#news")).to_be_focused()
    stress, mood = page.get_by_role("slider").all()
    expect(stress).to_have_attribute("aria-valuetext", LABELS["not_answered"])
    expect(stress).to_have_accessible_description("0 Not at all 100 Extremely")
    untouched = mood.screenshot()
    mood.evaluate("slider => slider.value = 5")
    assert mood.screenshot() == untouched
    mood.evaluate("slider => slider.value = ''")
    # Stress is set. Mood is set and cleared again, and the headache is a yes.
    for key in ["Tab", "Home", "ArrowRight", "ArrowRight", "Tab", "Tab", "End", "Tab"]:
        page.keyboard.press(key)
    assert mood.screenshot() != untouched
    for key in ["Enter", "Tab", "Space", "Tab", "Tab", "Enter"]:
        page.keyboard.press(key)
    says(page, "sent")
    assert answers(service) == [("ada", TIME, {"headache": 1, "stress": 2})]


def test_a_tap_answers_and_a_finger_that_scrolls_does_not(start_service, new_phone):
    service, page = start_service(STUDY + WITH_PHQ9), new_phone(has_touch=True, is_mobile=True)
    open_link(page, service, "ada")
    stress, mood = (slider.bounding_box() for slider in page.get_by_role("slider").all())
    page.touchscreen.tap(stress["x"] + stress["width"] - 2, stress["y"] + 20)
    finger = page.context.new_cdp_session(page)
    for step, kind in enumerate(["touchStart", *["touchMove"] * 5, "touchEnd"]):
        points = [{"x": mood["x"] + 30, "y": mood["y"] + 20 - 25 * step}] * (kind != "touchEnd")
        finger.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    wait_until(lambda: page.evaluate("scrollY") > 0)
    press(page, "send", "#ratings"), says(page, "sent")
    assert answers(service) == [("ada", TIME, {"stress": 100})]


def test_two_people_answer_offline_on_one_phone(start_service, new_phone, monkeypatch):
    service, page = start_service(STUDY + WITH_PHQ9), new_phone()
    open_link(page, service, "bob"), open_link(page, service, "ada")
    cut_off(page, monkeypatch)
    open_link(page, service, "ada"), says(page, "offline")
    send_stress(page, "End"), says(page, "kept_offline")
    page.get_by_role("group", name=LABELS["phq9_9"]).get_by_label("Nearly every day").check()
    expect(help_text(page)).to_be_in_viewport()
    press(page, "send", "#phq9")
    expect(page.get_by_text(LABELS["nothing_due"])).to_be_visible()

    set_clock(page, later := "2024-03-01T22:30:00+01:00")
    page.goto(service.links["bob"]["link"])  # Only the part after the # changes.
    expect(page.locator("#who")).to_contain_text("bob"), says(page, "offline")
    expect(help_text(page)).to_have_count(0)
    send_stress(page, "Home"), says(page, "kept_offline")
    page.reload(), says(page, "kept_offline")
    expect(page.get_by_role("slider")).to_have_count(0)
    assert answers(service) == []

    set_clock(page, "2024-03-04T09:00:00+01:00")
    connect(page, monkeypatch), says(page, "sent")
    expected = [("ada", TIME, [*[None] * 8, 3]), ("ada", TIME, {"stress": 100}), ("bob", later, {"stress": 0})]
    outbox, people = kept_on_the_phone(page)
    assert (answers(service), outbox) == (expected, [])
    cached = page.evaluate("caches.open('diurna-participant').then(c => c.keys()).then(all => all.map(r => r.url))")
    assert not any(own["token"] in str([people, cached]) for own in service.links.values())
    page.goto(service.url), says(page, "wrong_link")


def test_a_kept_answer_follows_its_person_to_a_new_link(start_service, new_phone, monkeypatch):
    service, page = start_service(STUDY), new_phone()
    open_link(page, service, "ada"), cut_off(page, monkeypatch)
    send_stress(page, "End"), says(page, "kept_offline")
    service.links |= enrolment.reissue(service.store, [service.person("ada")])
    connect(page, monkeypatch), says(page, "wrong_link")
    open_link(page, service, "bob")
    assert answers(service) == []
    open_link(page, service, "ada")
    expect(page.get_by_text(LABELS["nothing_due"])).to_be_visible()
    assert answers(service) == [("ada", TIME, {"stress": 100})]


def test_an_answer_that_is_refused_or_cannot_be_kept_is_never_called_sent(start_service, new_phone, monkeypatch):
    service, page = start_service(STUDY), new_phone()
    set_clock(page, "2099-03-01T21:00:00+01:00"), open_link(page, service, "ada")
    send_stress(page, "End"), says(page, "refused")
    set_clock(page, TIME)
    page.add_init_script("indexedDB.open = () => { throw new DOMException('', 'SecurityError') }")
    open_link(page, service, "ada"), cut_off(page, monkeypatch)
    send_stress(page, "Home")
    expect(page.locator("#ratings").get_by_role("alert")).to_have_text(LABELS["failed"])
    connect(page, monkeypatch), press(page, "send"), says(page, "sent")
    assert answers(service) == [("ada", TIME, {"stress": 0})]


def test_what_is_due_follows_the_schedule_on_the_phones_clock(start_service, new_phone):
    days = 'schedule.weekdays = ["fri", "sat", "mon"]\nschedule.ratings_from = 18:00:00\n'
    service, page = start_service(STUDY + WITH_PHQ9 + days), new_phone()
    ada = service.participant("ada")
    rate(ada, "2024-03-23T00:30:00+01:00", stress=1), phq9(ada, [0] * 9, "2024-03-18T23:00:00+01:00")
    open_link(page, service, "ada")
    for time, day, has_ratings, has_phq9 in [
        ("2024-03-23T03:00:00+01:00", "Friday", False, False),  # Answered after midnight.
        ("2024-03-23T17:59:00+01:00", "Saturday", False, False),
        ("2024-03-23T18:00:00+01:00", "Saturday", True, False),
        ("2024-03-24T03:59:00+01:00", "Saturday", True, False),
        ("2024-03-31T19:00:00+02:00", "Sunday", False, False),
        ("2024-04-01T04:00:00+02:00", "Monday", False, True),  # Fourteen days, of which one had 23 hours.
    ]:
        set_clock(page, time), page.reload()
        expect(page.locator("#date")).to_contain_text(day)
        assert (page.is_visible("#ratings"), page.is_visible("#phq9")) == (has_ratings, has_phq9), time


def test_a_study_in_arabic_is_mirrored_and_has_no_english(start_service, new_phone, caplog):
    words = "\n".join(f'labels.{name} = "كلمة {number}"' for number, name in enumerate(LABELS))
    service = start_service(f"""timezone = "Asia/Amman"\nratings.stress.range = [0, 100]\nratings.pain.yes_no = true
        [service]\nlanguage = "ar"\ntitle = "دراسة"\nconsent = "موافقة"\nhelp_text = "مساعدة"\n{WITH_PHQ9}{words}
        questions.stress.text = "توتر"\nquestions.pain.text = "ألم"\n""")
    page = new_phone()
    rate(service.participant("7"), "2024-02-01T21:00:00+03:00", stress=1), open_link(page, service, "7")
    page.click("#consent button")
    page.get_by_role("slider").click(position={"x": 2, "y": 20})
    assert accessibility_faults(page) == []
    page.click("#ratings .main")
    expect(page.locator("#arrived td.number").first).to_have_text(re.compile("2|٢"))
    assert answers(service)[-1][2] == {"stress": 100}
    assert page.evaluate("[document.documentElement.lang, document.dir]") == ["ar", "rtl"]
    everything = page.title()
    everything += page.evaluate("document.querySelector('noscript').remove(), document.body.textContent")
    assert (re.findall("[A-Za-z]+", everything), "English" in caplog.text) == ([], False)


def test_a_study_learns_which_of_its_words_are_still_english():
    service = {"language": "de", "title": "Studie", "labels": {"send": "Senden"}, "questions": {"mood": {"text": "?"}}}
    missing = set(survey.left_in_english(make_settings({"service": service})))
    assert {"labels.yes", "questions.stress.text"} <= missing
    assert not {"title", "labels.send", "labels.phq9_1", "labels.agree", "questions.mood.text"} & missing
    tags = ["he", "fa-IR", "pa-Arab", "ckb", "de", "pa", "ks-Deva", "zh-Hans", "de-1996"]
    assert [survey.direction(tag) for tag in tags] == ["rtl"] * 4 + ["ltr"] * 5


@pytest.mark.parametrize("is_shown", [False, True])
def test_the_forecast_is_shown_only_if_turned_on_and_screening_never(start_service, new_phone, is_shown):
    service, page = start_service(f'{STUDY}model = "model"\nshow_forecast = {str(is_shown).lower()}'), new_phone()
    ada, _ = service.participant("ada"), service.participant("bob")
    with service.store.writing() as database:
        database.executemany(
            "INSERT INTO forecasts (person, date, label, forecast, low, high) VALUES (?, ?, ?, ?, ?, ?)",
            [
                (1, "2024-02-29", "stress", 11, 1, 21),
                (1, "2024-03-01", "stress", 41.4, 30, 52),
                (1, "2024-03-02", "headache", 0.25, None, None),
                (2, "2024-03-02", "stress", 77, 66, 88),
            ],
        )
        database.execute(
            "INSERT INTO screenings (person, date, outcome, probability, reason) "
            "VALUES (1, '2024-03-01', 'phq9', 0.87654321, '')"
        )
    open_link(page, service, "ada")
    expect(page.locator("#arrived")).to_be_visible()
    tomorrow, today = "Saturday, March 2Chance of a yes 25%", "Friday, March 141 · Likely range 30–52"
    expect(page.locator("#forecast li")).to_have_text([tomorrow] * is_shown)
    send_stress(page, "End"), says(page, "sent")
    expect(page.locator("#forecast li")).to_have_text([today, tomorrow] * is_shown)
    assert not is_shown or accessibility_faults(page) == []
    with zipfile.ZipFile(io.BytesIO(ada.get("/api/v1/me/data").content)) as archive:
        told = ada.get("/api/v1/me").text + "".join(archive.read(name).decode() for name in archive.namelist())
    has_screening = bool(re.search(r"(?<!\d)0\.876", told))  # The time of enrolment may end in these digits.
    assert (has_screening, '"value":41.4' in told) == (False, is_shown)
