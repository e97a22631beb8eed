"""The team's lists and the work behind them, over HTTP."""

import os
import random
import re
import time
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from diurna.service import enrolment, rights
from diurna.service.team import analyses, jobs
from diurna.service.team.findings import Findings, keep_findings
from diurna.service.team.standing import standings
from tests.service.running import SETTINGS, holding, phq9, send_bursts


def waiting(service):
    rows = service.store.rows("SELECT person_id, answer, total FROM item9 WHERE handled_s IS NULL ORDER BY 1, 2")
    return [tuple(row) for row in rows]


def named(answer):
    return re.findall("<bdi>(.*?)</bdi>", answer.text)


@pytest.fixture
def in_this_process(monkeypatch):
    """Jobs skip the start of a process. Gives the names of those that ran."""
    ran = []

    def analyse(name, study, overrides, _):
        ran.append(name)
        return analyses.item9(study, overrides) if name == "item9" else Findings({})

    monkeypatch.setattr(jobs, "_in_another_process", analyse)
    return ran


def test_an_answer_to_item_9_stays_until_it_is_handled_and_goes_with_a_withdrawal(service):
    ada, staff = service.participant("ada-7731"), service.staff()
    for items in ([3] * 8 + [0], [1] * 8 + [2], [1] * 8 + [2], [None] * 8 + [1], [0] * 9):
        phq9(ada, items)
    assert waiting(service) == [("ada-7731", 1, None), ("ada-7731", 2, 10)]
    assert staff.post("/staff/item9/1/handled", data={"back": "//other.example"}).headers["location"] == "/staff"
    service.staff("doctor").post("/staff/item9/1/handled")
    assert waiting(service) == [("ada-7731", 1, None)]
    assert ", by nurse" in staff.get("/staff/item9").text
    marks = "SELECT actor, about FROM audit WHERE action LIKE '%handled'"
    assert [tuple(row) for row in service.store.rows(marks)] == [("nurse", 1)]
    staff.post("/staff/item9/1/handled", data={"undo": "true"})
    assert len(waiting(service)) == 2

    assert staff.post("/staff/people/1/withdraw", data={"sure": "ada"}).status_code == 422
    assert staff.post("/staff/people/1/withdraw", data={"sure": "ADA-7731"}).is_success
    assert [tuple(row) for row in service.store.rows(marks)] == [("nurse", None)] * 2
    assert not holding(service.study, b"ada-7731")
    assert (waiting(service), "Deleted before it was handled" in staff.get("/staff").text) == ([("", None, None)], True)
    phq9(service.participant("bob"), [1] * 9)
    for [answer] in service.store.rows("SELECT id FROM item9"):
        staff.post(f"/staff/item9/{answer}/handled")
    rights.withdraw(service.store, service.person("bob"))
    assert waiting(service) == []
    assert "number 1, withdrawn" in staff.get("/staff/audit").text


def test_a_wrong_clock_does_not_hide_item_9_from_the_team(service):
    ada = service.participant("ada")
    for items, year in [([1] * 9, 2098), ([1] * 9, 2098), ([2] * 9, 1970), ([0] * 9, 2098), ([4] * 9, 2024)]:
        assert phq9(ada, items, f"{year}-01-01T09:00:00Z").status_code == 422
    assert (waiting(service), service.store.rows("SELECT * FROM answers")) == ([("ada", 1, None), ("ada", 2, None)], [])
    assert "The form was refused" in service.staff().get("/staff").text


def test_the_studys_own_answers_are_listed_once_as_their_table_grows(service, in_this_process):
    phq9(service.participant("ada"), [1] * 9)
    service.participant("gone")
    rights.withdraw(service.store, service.person("gone"))
    jobs.read_own_item9(service.store)
    assert in_this_process == []

    rows = "ADA,2024-02-01,12,3\n<i>x</i>,2024-02-02,9,often?\ngone,2024-02-02,9,1\nada,2024-02-03,2,0\n"
    (table := service.study / "assessments.csv").write_text(f"person,date,phq9,item9\n{rows}")
    for _ in range(2):
        jobs.read_own_item9(service.store)
    assert [row[:2] for row in waiting(service)] == [("<i>x</i>", None), ("ada", 1), ("ada", 3)]
    staff = service.staff()
    assert named(staff.get("/staff"))[:3] == ["&lt;i&gt;x&lt;/i&gt;", "ada", "ada"]
    for answer in (1, 2, 3):
        staff.post(f"/staff/item9/{answer}/handled")
    table.write_text(f"person,date,phq9,item9\nada,2024-01-05,7,2\n{rows}")
    os.utime(table, (time.time(),) * 2)  # A file's own times are coarser than the clock.
    jobs.read_own_item9(service.store)
    assert (waiting(service), in_this_process) == ([("ada", 2, 7)], ["item9"] * 2)


def test_a_table_that_is_out_of_reach_hides_no_answer_in_another(service, in_this_process):
    service.participant("ada")
    (service.study / "assessments.csv").write_text("person,date,phq9,item9\nada,2024-02-01,12,3\n")
    (service.study / "reports.csv").symlink_to(service.study / "on a disk that is not there.csv")
    jobs.read_own_item9(service.store)
    assert waiting(service) == [("ada", 3, 12)]


def test_an_upload_takes_a_person_off_the_list_to_sync_at_once(service):
    def send(person, days_ago):
        start = datetime.now(UTC) - timedelta(days=days_ago)
        assert send_bursts(service.participant(person), (start.isoformat(), [800])).is_success

    for person, days_ago in [("fine", 2.9), ("due", 3.1), ("late", 5.1), ("revoked", 4), ("due", -400)]:
        send(person, days_ago)
    service.participant("new")
    enrolment.revoke(service.store, [service.person("revoked")])
    assert {one.id: one.is_losing_data for one in standings(service.store) if one.must_sync} == {
        "due": False,
        "late": True,
    }
    send("late", 0.1)
    assert named(service.staff().get("/staff/people?group=sync")) == ["due"]


def test_the_count_of_wear_follows_uploads_and_files_that_are_deleted_by_hand(service):
    def last_sample_s():
        return analyses.compliance(service.study, {}).tables["compliance"][0]["last_sample_s"]

    ada, starts = service.participant("ada"), [datetime(2024, 3, 1, hour, tzinfo=UTC) for hour in (9, 10)]
    for start in starts:
        send_bursts(ada, (start.isoformat(), [1000]))
        assert last_sample_s() == start.timestamp() + 1
    (service.store.folder_of(1) / ada.get("/api/v1/recordings").json()[-1]["name"]).unlink()
    assert last_sample_s() == starts[0].timestamp() + 1


def test_the_last_sample_is_the_latest_of_any_upload_whose_clock_is_believed(service):
    enrolment.enrol(service.store, [f"p{number}" for number in range(1, 41)])
    rng, latest_s = random.Random(0), dict.fromkeys(range(1, 41))
    with service.store.writing() as database:
        for path in range(120):
            person, received_s = rng.randint(1, 40), 1e9 + 86_400 * rng.randrange(10)
            last_s = rng.choice([None, received_s + 3600, received_s + 2 * 86_400, received_s - rng.uniform(0, 1e6)])
            row = person, path, received_s, last_s
            database.execute("INSERT INTO uploads VALUES (NULL, ?, '', ?, '', 1, ?, 'read', '', '', NULL, ?)", row)
            if last_s and last_s < received_s + 86_400:
                latest_s[person] = max(latest_s[person] or 0, min(last_s, received_s))
    assert {one.number: one.last_sample_s for one in standings(service.store)} == latest_s


def test_each_job_runs_when_it_is_due_and_not_again(start_service, in_this_process):
    half_a_day_ago = datetime.now(ZoneInfo("Europe/Berlin")) - timedelta(hours=12)
    service = start_service(f'{SETTINGS}model = "model"\nschedule.nightly_at = {half_a_day_ago:%H:%M}:00')
    service.participant("ada")

    def after(seconds):
        with service.store.writing() as database:
            database.execute("UPDATE people SET enrolled_s = enrolled_s - ?", [seconds])
            database.execute(
                "UPDATE jobs SET asked_s = asked_s - :s, started_s = started_s - :s, ended_s = ended_s - :s",
                {"s": seconds},
            )
        in_this_process.clear()
        jobs.analyse_when_due(service.store)
        return list(in_this_process)

    assert (after(-3600), after(3661), after(0)) == ([], ["compliance", "model"], [])
    assert after(1000) == ["compliance"]
    assert (after(25 * 3600), after(0)) == (["compliance", "model"], [])
    service.staff().post("/staff/update")
    assert (after(0), after(0)) == (["compliance", "model"], [])


def test_a_failure_in_the_other_process_is_shown_and_stays_out_of_the_log(start_service, caplog, capfd):
    service = start_service(f'{SETTINGS}model = "<b>lost"')
    phq9(service.participant("ada-7731"), [1] * 9)
    jobs.run_job(service.store, "model")
    page = service.staff().get("/staff").text
    assert re.search(r"Applying the model failed [\w ]+.</strong> .*&lt;b&gt;lost", page)
    assert "lost" not in caplog.text + "".join(capfd.readouterr())


def test_what_is_found_of_someone_who_withdrew_meanwhile_is_not_kept(service):
    for person in ("ada", "bo-7731"):
        service.participant(person)
    findings = Findings({"model_notes": [{"person": one, "note": f"On {one}"} for one in ("ada", "bo-7731")]})
    keep_findings(service.store, "model", findings)
    rights.withdraw(service.store, service.person("bo-7731"))
    assert not holding(service.study, b"bo-7731")
    keep_findings(service.store, "model", findings)
    assert [tuple(row) for row in service.store.rows("SELECT * FROM model_notes")] == [(1, "On ada")]


@pytest.mark.parametrize(
    ("typed", "outcome"),
    [
        (
            "p1\tp1@example.org\r\n\r\n p 2 ,\r\np3 p3@example.org",
            [("p1", "p1@example.org"), ("p 2", None), ("p3", "p3@example.org")],
        ),
        ("p1, p2", "is no mail address"),
        ("p1, p2, p3", "Give one person a line"),
        ("p1\nP1", "in the list twice"),
        ("p1\n</textarea>", "cannot be an id"),
        ("\n".join(map(str, range(201))), "from 1 to 200"),
    ],
    ids=range(6),
)
def test_a_list_is_enrolled_whole_or_not_at_all(service, typed, outcome):
    answer = service.staff().post("/staff/enrol", data={"people": typed})
    enrolled = [tuple(row) for row in service.store.rows("SELECT id, email FROM people")]
    if isinstance(outcome, str):
        assert (answer.status_code, enrolled, answer.text.count("</textarea>")) == (422, [], 1)
        assert outcome in answer.text
    else:
        assert enrolled == outcome


def test_a_large_study_is_shown_in_parts_and_can_be_searched(service):
    with service.store.writing() as database:
        rows = [(f"p{number}",) for number in range(3443, 0, -1)]
        database.executemany("INSERT INTO people (id, id_digest, token_hash, enrolled_s) VALUES (?1, ?1, ?1, 1)", rows)
    staff = service.staff()
    assert len(named(staff.get("/staff"))) == 50
    assert named(staff.get("/staff/people?part=2")) == [f"p{number}" for number in range(51, 101)]
    assert named(staff.get("/staff/people?part=999"))[-1] == "p3443"
    assert named(staff.get("/staff/people?find=+P344")) == ["p344", "p3440", "p3441", "p3442", "p3443"]
