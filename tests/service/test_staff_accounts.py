import pytest

import diurna
from diurna.service import accounts
from tests.service.running import PASSWORD, SETTINGS, holding


def sign_in(client, name="nurse", password=PASSWORD):
    return client.post("/staff/sign-in", data={"name": name, "password": password})


def test_a_view_of_a_person_is_audited_and_needs_a_live_session(service):
    service.participant("ada")
    staff = service.staff()
    assert ("<h1>ada</h1>" in staff.get("/staff/people/1").text, staff.get("/staff/people/2").status_code) == (
        True,
        404,
    )
    last = service.store.rows("SELECT actor, action, about FROM audit ORDER BY id")[-1]
    assert tuple(last) == ("nurse", "viewed their page", 1)
    assert not holding(service.study, PASSWORD.encode()) + holding(
        service.study, staff.cookies["diurna_session"].encode()
    )
    with service.store.writing() as database:
        database.execute("UPDATE sessions SET expires_s = expires_s - 12 * 3600")
    assert staff.get("/staff/people/1", headers={"Accept": "text/html"}).headers["location"] == "/staff/sign-in"


def test_a_new_password_or_a_removal_ends_the_sessions(service):
    first, second = service.staff(), service.staff()
    assert first.post("/staff/sign-out").status_code == 401
    accounts.remove_account(service.store, "Nurse")
    assert second.post("/staff/sign-out").status_code == 401
    with pytest.raises(diurna.DiurnaError, match="12 characters"):
        accounts.set_password(service.store, "nurse", "short")


def test_failed_sign_ins_are_limited_and_right_ones_are_not_counted(start_service, no_refills):
    service = start_service(f"{SETTINGS}[service.limits]\nfailed_sign_ins = 2")
    nurse, stranger = service.staff(), service.client()
    assert [sign_in(stranger, password=own).status_code for own in ("wrong", "\0", PASSWORD)] == [401, 401, 429]
    # No proxy is declared, so nobody may claim another address.
    stranger.headers["X-Forwarded-For"] = "192.0.2.1"
    assert sign_in(stranger).status_code == 429
    # That holds up neither a colleague at the same address, nor the browser that has signed in before.
    assert service.staff("doctor").get("/staff").is_success
    assert [sign_in(nurse, password=own).status_code for own in ("a", PASSWORD, "b", PASSWORD)] == [401, 303, 401, 429]


def test_the_pages_work_in_a_browser_and_ask_no_other_host(service, browser):
    accounts.set_password(service.store, "nurse", PASSWORD)
    page, asked, complaints = browser.new_page(), [], []
    page.on("request", lambda request: asked.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.goto(f"{service.url}/docs")
    assert page.get_by_role("heading", name="POST /api/v1/beats").is_visible()
    page.goto(f"{service.url}/staff/sign-in")
    assert not complaints
    page.get_by_label("Name").fill("nurse")
    page.get_by_label("Password").fill(PASSWORD)
    page.keyboard.press("Enter")
    page.wait_for_url(f"{service.url}/staff")
    assert {(cookie["httpOnly"], cookie["sameSite"]) for cookie in page.context.cookies()} == {(True, "Strict")}
    assert all(url.startswith(service.url) for url in asked)
    page.close()
