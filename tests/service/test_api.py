import errno
import hashlib
import json
import os
import socket
import threading
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pandas as pd
import pytest

import diurna
from diurna.service import enrolment, uploads
from diurna.service.routes import api
from tests.service.running import SETTINGS, STEPS, TIME, holding, phq9, rate, send_bursts, send_file, wait_until


def kept_files(service):
    home = service.store.folder_of(1)
    return {path.relative_to(home).as_posix(): path.read_bytes() for path in home.rglob("*") if path.is_file()}


def test_what_is_sent_is_in_the_study_at_once_and_only_once(service):
    ada = service.participant("007")
    sendings = [
        lambda: rate(ada, stress=40.125, headache=1),
        lambda: phq9(ada, [1, 2, 1, 2, 1, 2, 1, 2, 1]),
        lambda: send_file(ada),
        lambda: send_bursts(ada, (TIME, [812, 790.5, 801])),
    ]
    assert [send().json()["new"] for send in sendings * 2] == [True] * 4 + [False] * 4
    study, day = diurna.open_study(service.study), {"person": "007", "date": pd.Timestamp("2024-03-01")}
    assert study.reports.to_dict("records") == [day | {"stress": 40.125, "headache": 1}]
    assert study.assessments.to_dict("records") == [day | {"phq9": 13, "item9": 1}]
    found = diurna.inspect(service.study)
    assert (found["people"]["007"]["files"], found["people"]["007"]["channels"]) == (2, ["rr_ms", "steps"])
    assert (found["problems"], len(found["item9"])) == ([], 1)


def test_the_same_file_sent_many_times_at_once_is_kept_once(service):
    ada = service.participant("ada")
    with ThreadPoolExecutor(8) as pool:
        assert sum(pool.map(lambda _: send_file(ada).json()["new"], range(16))) == 1
    assert kept_files(service) == {"steps.csv": STEPS}


def test_bursts_that_are_spelt_in_another_way_are_a_repeat(service):
    ada, later = service.participant("ada"), "2024-03-01T21:05:00+01:00"
    sent = {"bursts": [{"start": TIME, "rr_ms": [812, 790, 801]}, {"start": later, "rr_ms": [700]}]}
    turned = {"bursts": [{"rr_ms": [7e2], "start": later.replace(":00+", ":00.000+")}, sent["bursts"][0]]}
    others = [json.dumps(sent).replace(*change) for change in [("812, 790", "790, 812"), ("+01:00", "+02:00")]]
    bodies = [json.dumps(sent), json.dumps(sent, indent=2), json.dumps(turned, separators=(",", ":")), *others]
    assert [ada.post("/api/v1/beats", content=body).json()["new"] for body in bodies] == [
        True,
        False,
        False,
        True,
        True,
    ]
    assert (len(kept_files(service)), list(service.store.incoming.iterdir())) == (3, [])


def test_so_they_are_when_they_come_at_once(service, monkeypatch):
    ada, keep, all_have_looked = service.participant("ada"), uploads._keep, threading.Barrier(4)

    def keep_late(*given):
        """If the others can look for a repeat before this one is stored, they will have."""
        with suppress(threading.BrokenBarrierError):
            all_have_looked.wait(0.5)
        return keep(*given)

    monkeypatch.setattr(uploads, "_keep", keep_late)
    burst = {"start": "2024-03-01T20:00:00.1Z", "rr_ms": [812, 790]}
    sent, turned = {"bursts": [burst]}, {"bursts": [dict(reversed(burst.items()))]}
    bodies = json.dumps(sent), json.dumps(sent, indent=2), json.dumps(turned), json.dumps(sent).replace("Z", "+00:00")
    with ThreadPoolExecutor(4) as pool:
        news = list(pool.map(lambda body: ada.post("/api/v1/beats", content=body).json()["new"], bodies))
    assert (sum(news), len(kept_files(service)), len(ada.get("/api/v1/recordings").json())) == (1, 1, 1)


def test_a_repeat_is_known_among_many_uploads_that_begin_and_end_alike(service):
    ada, ends = service.participant("ada"), [(TIME, [812]), ("2024-03-01T22:00:00+01:00", [790])]
    sets = [[*ends, ("2024-03-01T21:30:00+01:00", [800 + number])] for number in range(6)]
    assert [send_bursts(ada, *bursts).json()["new"] for bursts in sets] == [True] * 6
    assert [send_bursts(ada, *bursts[::-1]).json()["new"] for bursts in sets] == [False] * 6
    with service.store.writing() as database:
        database.execute("UPDATE uploads SET status = 'set aside', first_s = NULL, last_s = NULL")
    assert [send_bursts(ada, *bursts).json()["new"] for bursts in sets] == [False] * 6


def test_a_repeat_needs_no_room(start_service):
    service = start_service(f"{SETTINGS}[service.limits]\nperson_mb = 0.00016")
    ada = service.participant("ada")
    answers = [send for _ in range(2) for send in (send_file(ada), send_bursts(ada, (TIME, [812, 790])))]
    assert [answer.json()["new"] for answer in answers] == [True, True, False, False]
    others = send_file(ada, content=STEPS[::-1]), send_file(ada, "other.csv"), send_bursts(ada, (TIME, [812, 791]))
    assert ([answer.status_code for answer in others], len(kept_files(service))) == ([413] * 3, 2)


def test_a_file_that_was_deleted_by_hand_makes_no_other_a_repeat_or_a_double(service):
    ada = service.participant("ada")
    send_file(ada, content=b"1"), send_file(ada, content=b"2")
    (service.store.folder_of(1) / "steps.csv").unlink()
    assert [send_file(ada, content=content).json()["new"] for content in (b"2", b"3")] == [False, True]
    listed = [own["sha256"] for own in ada.get("/api/v1/recordings").json()]
    assert kept_files(service) == {"steps.csv": b"3", "copy-2/steps.csv": b"2"}
    assert listed == [hashlib.sha256(content).hexdigest() for content in (b"2", b"3")]


def test_files_whose_names_clash_are_all_kept(service):
    ada = service.participant("ada")
    for name, content in [("a/b.csv", b"1"), ("a/b.csv", b"2"), ("a", b"3"), ("a/b.csv/c", b"4"), ("a\\b.csv", b"2")]:
        assert send_file(ada, name, content).is_success
    assert kept_files(service) == {"a/b.csv": b"1", "copy-2/a/b.csv": b"2", "copy-3/a": b"3", "copy-4/a/b.csv/c": b"4"}


@pytest.mark.parametrize("name", ["Export/hr.csv", "export/hr.csv"])
def test_the_latest_version_of_a_file_is_used_and_earlier_ones_fill_its_gaps(service, name):
    ada = service.participant("ada")

    def send(bpm, days):
        rows = (f"2024-03-0{day} 09:{minute:02},{bpm + minute % 2}\n" for day in days for minute in range(60))
        assert send_file(ada, name, "time,hr_bpm\n" + "".join(rows)).json()["new"]

    send(60, [1, 2])
    for bpm in range(61, 71):
        send(bpm, [2])
        if bpm in (61, 70):
            assert diurna.extract_features(service.study).days["hr_bpm_mean"].tolist() == [60.5, bpm + 0.5]


@pytest.mark.parametrize(
    ("earlier", "later", "hours"),
    [
        (["01 21:00,02 07:00", "02 21:00,03 07:00"], ["01 23:00,02 07:00", "03 01:00,03 06:00"], [8, 5]),
        (["01 23:00,02 07:00", "02 23:00,03 07:00"], ["02 23:00,03 07:00", "03 23:00,04 05:00"], [8, 8, 6]),
        (["01 23:00,02 07:00", "02 23:00,03 07:00"], ["01 23:00,02 07:00"], [8, 8]),
        (["01 23:00,02 07:00"], ["02 23:00,03 05:00"], [8, 6]),
    ],
    ids=["corrected", "the latest nights", "an older copy", "a night at a time"],
)
def test_a_sleep_diary_replaces_the_version_whose_nights_it_spans(start_service, earlier, later, hours):
    service = start_service(background=True)
    ada = service.participant("ada")

    def hours_asleep():
        wait_until(lambda: not service.store.rows("SELECT 1 FROM uploads WHERE status = 'waiting'"))
        return diurna.extract_features(service.study).days["sleep_length_h"].dropna().tolist()

    def send(nights):
        rows = "".join(f"2024-03-{night.replace(',', ',2024-03-')}\n" for night in nights)
        assert send_file(ada, "diary.csv", f"sleep_start,sleep_end\n{rows}").json()["new"]
        return hours_asleep()

    at_first = send(earlier)
    assert send(later) == hours
    (service.store.folder_of(1) / "copy-2/diary.csv").unlink()
    assert hours_asleep() == at_first


def test_a_correction_stands_and_a_late_repeat_does_not_undo_it(service):
    ada = service.participant("ada")
    for answers in [{"stress": 10, "headache": 1}, {"stress": 30}, {"stress": 10, "headache": 1}]:
        rate(ada, **answers)
    rate(ada, "2024-03-02T01:30:00+01:00", stress=50)
    phq9(ada, [3] * 9), phq9(ada, [1] * 8 + [0])
    study = diurna.open_study(service.study)
    assert study.reports[["stress", "headache"]].to_numpy().tolist() == [[40, 1]]
    assert study.assessments[["phq9", "item9"]].to_numpy().tolist() == [[8, 3]]


def test_bursts_count_once_however_they_overlap(service):
    ada, bursts = service.participant("ada"), [(f"2024-03-01T09:{5 * n:02}:00Z", [800 + n] * 100) for n in range(5)]
    for batch in ([4, 2, 4], [0, 2, 1], [3, 1]):
        send_bursts(ada, *(bursts[number] for number in batch))
    beats = diurna.read(service.store.folder_of(1), timezone="UTC").to_frame()["rr_ms"]
    assert beats.tolist() == [value for _, own in bursts for value in own]
    assert beats.index[0] == pd.Timestamp("2024-03-01T09:00:00.8Z")


def test_the_teams_own_tables_and_their_spellings_stand_beside_what_arrives(start_service):
    service = start_service(f'phq_first_code = 1\nmissing = [99]\ndecimal = ","\n{SETTINGS}')
    (service.study / "reports.csv").write_text("person;date;stress\nADA;2024-02-28;7,5\n")
    items = ",".join(f"phq9_{number}" for number in range(1, 10))
    (service.study / "assessments.csv").write_text(f"person,date,{items}\nada,2024-02-01{',2' * 9}\n")
    ada = service.participant("ada")
    rate(ada, stress=99)
    assert phq9(ada, [1] * 7 + [None, 1]).json()["help_text"] == "Call the study's doctor."
    assert phq9(ada, [3] * 8 + [0], "2024-03-15T09:00:00Z").json()["help_text"] is None
    ada.post("/api/v1/assessments", json={"time": TIME, "instrument": "gad7", "items": [2] * 7})
    study = diurna.open_study(service.study)
    assert study.reports["stress"].tolist() == [7.5, 99]
    assert (study.assessments["phq9"].tolist(), study.assessments["gad7"].max()) == ([9, 9, 24], 14)
    assert diurna.read_item9(service.study)["item9"].tolist() == [1, 1]


def test_a_study_that_declares_nothing_takes_the_usual_sliders(start_service):
    service = start_service("")
    for day, stress in enumerate([99, 1, 0], 1):
        assert rate(service.participant("ada"), f"2024-03-0{day}T21:00:00-06:00", stress=stress, mood=1).is_success
    study = diurna.open_study(service.study)
    assert (study.reports["stress"].tolist(), study.ratings["mood"].yes_no) == ([99, 1, 0], False)


def test_a_rating_that_is_declared_with_no_range_is_taken(start_service):
    service = start_service('timezone = "UTC"\n[ratings.worry]\nbad = "high"')
    assert [rate(service.participant("ada"), worry=value).status_code for value in (1e300, 140)] == [422, 200]
    assert diurna.open_study(service.study).reports["worry"].tolist() == [140]


def report(answers, time=f'"{TIME}"'):
    return "reports", f'{{"time": {time}, "answers": {answers}}}'


def burst(rr_ms, start=TIME):
    return "beats", f'{{"bursts": [{{"start": "{start}", "rr_ms": {rr_ms}}}]}}'


def questionnaire(items, instrument="phq9"):
    return "assessments", json.dumps({"time": TIME, "instrument": instrument, "items": items})


def test_a_bad_body_gets_its_reason_and_nothing_is_kept(service):
    ada, stress = service.participant("ada"), '{"stress": 1}'
    numbers = ["NaN", "Infinity", "1e999", "9" * 400, "-1", '"40"', "true", "null", "[1]"]
    times = ["2024-03-01T21:00:00", "2024-03-01", "0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59-23:59", "\\u0000"]
    cases = [
        *((report(f'{{"stress": {number}}}'), "answers.stress") for number in numbers),
        *((burst(f"[800, {number}]"), "bursts.0.rr_ms.1") for number in numbers),
        *((report(stress, f'"{time}"'), "time") for time in [*times, "2099-01-01T00:00:00Z"]),
        *((burst("[800]", time), "bursts.0.start") for time in times),
        (report('{"headache": 0.5}'), "1 for yes"),
        (report('{"person\\u0000": 1}'), "no rating"),
        (report('{"\\ud800": 1}'), "JSON"),
        (report("{}"), "answers"),
        (report(stress + ', "person": "bob"'), "person"),
        (burst("[]"), "rr_ms"),
        (questionnaire([0] * 8), "9 items"),
        (questionnaire([None] * 9), "at least one"),
        (questionnaire([0] * 8 + [4]), "items.8"),
        (questionnaire([0] * 9, "other"), "instrument"),
        *(((route, body), "JSON") for route in ("reports", "beats") for body in (b"", b"\xff\x00", b"[" * 9999)),
    ]
    for (route, body), reason in cases:
        answer = ada.post(f"/api/v1/{route}", content=body)
        assert (answer.status_code, reason in answer.json()["detail"]) == (422, True), (body, answer.text)
    for name in ["", "..", "../x.csv", "/x.csv", "a//b", "a/../b", "..\\x", ".hidden", "é" * 200, "a/" * 30 + "b"]:
        assert send_file(ada, name).status_code == 422, name
    assert (send_file(ada, content=b"").status_code, ada.post("/api/v1/recordings").status_code) == (422, 422)
    assert (kept_files(service), service.store.rows("SELECT * FROM answers")) == ({}, [])
    assert not list(service.store.incoming.iterdir())
    assert ada.post("/api/v1/recordings?name=C:%00%0A%ff%E6%AD%A5.csv", content=STEPS).is_success
    assert list(kept_files(service)) == ["C___\N{REPLACEMENT CHARACTER}步.csv"]


def test_limits_on_size_and_rate(start_service, no_refills):
    limits = "file_mb = 0.001\nperson_mb = 0.0015\nrequests_per_minute = 6\nwrong_tokens_per_minute = 2"
    service = start_service(f"{SETTINGS}[service.limits]\n{limits}")
    ada, bob = service.participant("ada"), service.participant("bob")
    contents = [b"1" * 1001, iter([b"1" * 600] * 2), b"1" * 1000, b"2" * 501]
    assert [send_file(ada, content=content).status_code for content in contents] == [413, 413, 200, 413]
    assert ada.post("/api/v1/reports", content=b" " * 300_000).status_code == 413
    answers = [rate(ada, stress=1) for _ in range(5)]
    assert (answers[0].status_code, answers[-1].status_code, "retry-after" in answers[-1].headers) == (200, 429, True)
    assert [rate(service.client("wrong"), stress=1).status_code for _ in range(3)] == [401, 401, 429]
    assert rate(bob, stress=1).is_success


def test_tokens_are_hashed_and_can_be_revoked_and_replaced(service):
    ada, first = service.participant("ada"), service.links["ada"]
    assert first["link"] == f"{service.url}/#token={first['token']}"
    enrolment.revoke(service.store, [service.person("ada")])
    assert rate(ada, stress=1).status_code == 401
    second = enrolment.reissue(service.store, [service.person("ada")])["ada"]["token"]
    assert (rate(ada, stress=1).status_code, rate(service.client(second), stress=1).status_code) == (401, 200)
    assert not holding(service.study, second.encode())


@pytest.mark.parametrize("ids", [["new", "ADA"], ["new", "../up"], ["=1+1"], ["new", "NEW"], [""]])
def test_enrolment_takes_all_or_none(service, ids):
    service.participant("ada")
    with pytest.raises(diurna.DiurnaError):
        enrolment.enrol(service.store, ids)
    assert list(diurna.open_study(service.study).people.index) == ["ada"]


def test_a_file_and_its_folders_are_synced_before_its_row(service, monkeypatch):
    ada, synced = service.participant("ada"), []
    monkeypatch.setattr(
        os, "fsync", lambda own: synced.append((os.fstat(own), service.store.rows("SELECT * FROM uploads")))
    )
    send_file(ada, "a/b.csv")
    home = service.store.folder_of(1)
    expected = [(status.st_ino, status.st_size, []) for status in map(os.stat, (home / "a/b.csv", home / "a", home))]
    assert [(status.st_ino, status.st_size, rows) for status, rows in synced] == expected


@pytest.mark.parametrize("failing_sync", [1, 2])
def test_a_full_disk_is_never_acknowledged_and_a_retry_stores_once(service, monkeypatch, failing_sync):
    ada, calls, fsync = service.participant("ada"), [], os.fsync

    def full(descriptor):
        calls.append(fsync(descriptor))
        if len(calls) == failing_sync:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    assert (send_file(ada).status_code, send_file(ada).json()["new"]) == (507, True)
    assert (kept_files(service), list(service.store.incoming.iterdir())) == ({"steps.csv": STEPS}, [])


def test_a_full_database_keeps_just_what_it_acknowledged(service):
    ada = service.participant("ada")
    with service.store.writing() as database:
        database.execute("PRAGMA max_page_count = 1")
    codes = [rate(ada, stress=number / 2).status_code for number in range(100)]
    assert (set(codes), len(service.store.rows("SELECT * FROM answers"))) == ({200, 507}, codes.count(200))
    with service.store.writing() as database:
        database.execute("PRAGMA max_page_count = 100000")
    assert rate(ada, stress=100).json()["new"]


def test_logs_hold_no_token_name_or_answer(service, monkeypatch, caplog):
    def fail(store, person, report):
        raise RuntimeError(report)

    monkeypatch.setattr(api, "keep_report", fail)
    caplog.set_level("DEBUG", "diurna")
    ada = service.participant("ada")
    assert (rate(ada, stress=73.25).status_code, send_file(ada, "insomnia.csv").status_code) == (500, 200)
    assert "RuntimeError" in caplog.text
    assert not any(secret in caplog.text for secret in ("73.25", "insomnia", service.links["ada"]["token"]))


def test_a_client_that_reads_only_after_sending_gets_the_refusal(service):
    service.participant("ada")
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    for token, code in [(service.links["ada"]["token"], 413), ("wrong", 401)]:
        request = urllib.request.Request(
            f"{service.url}/api/v1/beats", b" " * 17_000_000, {"Authorization": f"Bearer {token}"}
        )
        with pytest.raises(urllib.error.HTTPError) as refusal:
            opener.open(request, timeout=60)
        with refusal.value as answer:
            assert (answer.code, "detail" in json.load(answer)) == (code, True)


def test_a_form_is_not_taken_for_the_file_in_it(service):
    answer = service.participant("ada").post("/api/v1/recordings?name=steps.csv", files={"file": STEPS})
    assert (answer.status_code, "bytes alone" in answer.text, kept_files(service)) == (422, True, {})


def test_uploads_that_are_under_way_count_towards_a_persons_room(start_service):
    service = start_service(f"{SETTINGS}[service.limits]\nperson_mb = 5")
    ada, codes = service.participant("ada"), []

    def slowly():
        yield b"1" * 4_000_000
        wait_until(lambda: sum(draft.written_bytes for draft in tuple(service.app.state.arriving[1])) >= 3_000_000)
        codes.extend(send_file(service.participant(own), "b", b"2" * 3_000_000).status_code for own in ("ada", "bob"))

    assert (send_file(ada, "a", slowly()).status_code, codes) == (200, [413, 200])


def test_a_value_too_large_to_be_a_reading_is_no_value(service):
    rows = "".join(f"2024-03-01 09:0{at},{value}\n" for at, value in enumerate([1e308, 5, -1e308, 9.97e36, 7]))
    send_file(service.participant("ada"), content=f"time,light\n{rows}")
    assert diurna.build_features(diurna.open_study(service.study)).days["light_mean"].tolist() == [6]


def test_a_connection_that_sends_no_whole_request_is_closed(service, monkeypatch):
    monkeypatch.setattr("diurna.service.web.connections.IDLE_S", 0.05)
    with socket.create_connection(("127.0.0.1", int(service.url.rpartition(":")[2])), timeout=60) as silent:
        assert silent.recv(1) == b""
