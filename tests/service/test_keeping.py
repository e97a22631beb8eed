"""Migrations, checks of uploads, withdrawal, download, backup and restore."""

import hashlib
import io
import json
import sqlite3
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

import diurna
from diurna.service import accounts, answers, backup, enrolment, rights, uploads
from diurna.service.checking import Checker
from diurna.service.database import MIGRATIONS, connect, migrate
from diurna.service.store import Person
from diurna.study.cache_folder import cache_of
from diurna.study.received import DATABASE_VERSION
from tests.service.running import (
    PASSWORD,
    SETTINGS,
    STEPS,
    TIME,
    holding,
    phq9,
    rate,
    running,
    send_bursts,
    send_file,
    wait_until,
)


def send_everything(service, person, stress):
    client = service.participant(person)
    sent = rate(client, stress=stress), phq9(client, [1] * 9), send_file(client, f"{person}/steps.csv")
    assert all(answer.is_success for answer in (*sent, send_bursts(client, (TIME, [812, 790]))))
    return client


def test_migrations_keep_the_data_and_apply_whole_or_not_at_all(service):
    rate(service.participant("ada"), stress=40)
    later = [*MIGRATIONS, "ALTER TABLE answers ADD note TEXT; -- a; b\nUPDATE answers SET note = 'x;\ny';"]
    with closing(connect(service.store.folder / "service.db")) as database:
        with pytest.raises(sqlite3.OperationalError):
            migrate(database, [*later, "DELETE FROM answers;\nDROP TABLE absent;"])
        assert database.execute("PRAGMA user_version").fetchone()[0] == len(MIGRATIONS)
        migrate(database, later), migrate(database, later)
        assert [*map(tuple, database.execute("SELECT content, note FROM answers"))] == [('{"stress": 40.0}', "x;\ny")]
        with pytest.raises(diurna.DiurnaError, match="Upgrade Diurna"):
            migrate(database)
    with pytest.raises(diurna.DiurnaError, match="Upgrade Diurna"):
        diurna.open_study(service.study)
    assert len(MIGRATIONS) == DATABASE_VERSION


def test_every_row_about_a_person_goes_with_them(service):
    query = """SELECT t.name, k.on_delete FROM sqlite_schema t JOIN pragma_table_info(t.name) c
        LEFT JOIN pragma_foreign_key_list(t.name) k ON k."from" = c.name WHERE c.name = 'person' AND t.type = 'table'"""
    rules = dict(service.store.rows(query))
    assert rules == dict.fromkeys({*rules, "answers", "uploads"}, "CASCADE")


def test_uploads_are_read_afterwards_and_an_unreadable_one_is_kept_with_its_reason(start_service):
    service = start_service(background=True)
    ada = service.participant("ada")
    send_file(ada, "broken.fit", b"\0\1" * 50), send_file(ada)
    wait_until(lambda: not service.store.find("SELECT 1 FROM uploads WHERE status = 'waiting'", []))
    broken, sound = service.store.rows("SELECT * FROM uploads ORDER BY id")
    assert (broken["status"], "no format that Diurna reads" in broken["reason"]) == ("unreadable", True)
    assert (sound["status"], sound["first_s"], sound["last_s"]) == ("read", 1709280000, 1709280060)
    found = diurna.inspect(service.study)
    assert [problem["file"] for problem in found["problems"]] == ["service_data/files/1/broken.fit"]
    assert found["people"]["ada"]["channels"] == ["steps"]


@pytest.mark.parametrize("is_interrupted", [False, True])
def test_withdrawal_leaves_no_trace_in_files_database_or_cache(service, monkeypatch, is_interrupted):
    ada, _ = send_everything(service, "ada-7731", 73.25), send_everything(service, "bob", 20)
    diurna.inspect(service.study)
    cache = cache_of(service.study)
    assert holding(service.study, b"73.25")
    assert holding(cache, b"ada-7731")
    with monkeypatch.context() as patch:
        if is_interrupted:
            patch.setattr(rights, "finish_withdrawals", lambda store: None)
        rights.withdraw(service.store, service.person("ada-7731"))
    if is_interrupted:
        rights.finish_withdrawals(service.store)
    assert not holding(service.study, b"73.25") + holding(service.study, b"ada-7731") + holding(cache, b"ada-7731")
    assert (len(holding(service.study, STEPS)), len(list(cache.glob("people/*")))) == (1, 1)
    assert rate(ada, stress=1).status_code == 401
    with pytest.raises(diurna.DiurnaError, match="has withdrawn"):
        enrolment.enrol(service.store, ["ADA-7731"])


def test_whoever_has_withdrawn_is_left_out_of_the_teams_own_files_too(service):
    (service.study / "people.csv").write_text("person,age\nada,30\nbob,40\n")
    (service.study / "reports.csv").write_text("person,date,stress,headache\nada,2024-02-01,5,0\nbob,2024-02-01,6,1\n")
    service.participant("ada")
    rights.withdraw(service.store, service.person("ada"))
    study = diurna.open_study(service.study)
    assert (list(study.people.index), study.reports["stress"].tolist()) == (["bob"], [6])
    assert ["has withdrawn" in note.reason for note in study.notes if note.person == "ada"] == [True]


def test_a_download_has_all_of_ones_own_and_nothing_of_anothers(service):
    send_everything(service, "ada", 73.25), send_everything(service, "bob", 20)
    rights.write_own_data(service.store, service.person("ada"), out := io.BytesIO())
    with zipfile.ZipFile(out) as archive:
        content = {name: archive.read(name) for name in archive.namelist()}
    assert json.loads(content["ratings.json"]) == [{"time": TIME, "rating": "stress", "value": 73.25}]
    assert [row["item"] for row in json.loads(content["questionnaires.json"])] == list(range(1, 10))
    assert (content["files/ada/steps.csv"], sum(name.startswith("files/") for name in content)) == (STEPS, 2)
    assert "bob" not in str(content)


def test_a_backup_made_while_serving_restores_a_working_study(service, start_service, tmp_path):
    ada, _ = send_everything(service, "ada", 73.25), service.participant("bob")
    backup.back_up(service.store, tmp_path / "backup")
    expected = diurna.inspect(service.study) | {"path": str(tmp_path / "restored")}
    rate(ada, "2024-03-02T21:00:00+01:00", stress=1)
    backup.restore(tmp_path / "backup", tmp_path / "restored")
    assert diurna.inspect(tmp_path / "restored") == expected
    again = start_service(study=tmp_path / "restored")
    assert [send_file(again.client(own["token"]), "ada/steps.csv").json()["new"] for own in service.links.values()] == [
        False,
        True,
    ]
    with pytest.raises(diurna.DiurnaError, match="Stop that service"):
        backup.restore(tmp_path / "backup", service.study)
    next((tmp_path / "backup").rglob("steps.csv")).write_bytes(b"damaged")
    with pytest.raises(diurna.DiurnaError, match="not as it was uploaded"):
        backup.restore(tmp_path / "backup", tmp_path / "third")
    assert [path.name for path in (tmp_path / "third").iterdir()] == ["study.toml"]


def test_a_file_that_was_deleted_by_hand_stops_no_backup_and_waits_no_longer(service, tmp_path, caplog):
    send_file(service.participant("ada"))
    (service.store.folder_of(1) / "steps.csv").unlink()
    Checker(service.store).check_waiting()
    assert "It is no longer in the" in service.staff().get("/staff").text
    backup.back_up(service.store, tmp_path / "backup"), backup.restore(tmp_path / "backup", tmp_path / "restored")
    assert ("steps.csv is gone" in caplog.text, list(diurna.open_study(tmp_path / "restored").people.index)) == (
        True,
        ["ada"],
    )


def test_a_restore_brings_back_no_withdrawn_person_lost_link_or_removed_account(start_service, tmp_path):
    (study := tmp_path / "study").mkdir()
    (study / "study.toml").write_text(SETTINGS)
    with running(study) as before:
        send_everything(before, "ada-7731", 73.25), send_everything(before, "bob", 20)
        accounts.set_password(before.store, "nurse", PASSWORD)
        backup.back_up(before.store, tmp_path / "backup")
        before.participant("late")
        for person in ("ada-7731", "late"):
            rights.withdraw(before.store, before.person(person))
        new = enrolment.reissue(before.store, [before.person("bob")])["bob"]
        accounts.remove_account(before.store, "nurse")
    assert (backup.restore(tmp_path / "backup", study) / "service.db").is_file()
    assert not holding(study, b"73.25") + holding(study, b"ada-7731")
    restored = diurna.open_study(study)
    assert (restored.reports["stress"].tolist(), "_until_" in str(restored.notes)) == ([20], False)
    after = start_service(study=study)
    links = before.links["ada-7731"], before.links["bob"], new
    assert [rate(after.client(own["token"]), stress=1).status_code for own in links] == [401, 401, 200]
    assert after.store.rows("SELECT * FROM staff") == []
    with pytest.raises(diurna.DiurnaError, match="has withdrawn"):
        enrolment.enrol(after.store, ["late"])


def test_a_withdrawal_outlasts_a_job_that_holds_the_cache_and_stays_out_of_the_log(service, monkeypatch, caplog):
    send_bursts(service.participant("ada-7731"), (TIME, [812, 790]))
    diurna.inspect(service.study)
    with monkeypatch.context() as patch:
        patch.setattr("diurna.study.cache_folder.is_leased_by_another_process", lambda _: True)
        assert not rights.withdraw(service.store, service.person("ada-7731"))
    rights.finish_withdrawals(service.store)
    assert (holding(cache_of(service.study), b"ada-7731"), "ada-7731" in caplog.text) == ([], False)


def test_a_write_for_someone_who_has_left_does_not_fail_those_that_share_its_commit(service):
    service.participant("ada")
    store, report = (
        service.store,
        answers.Report.model_validate_json(f'{{"time": "{TIME}", "answers": {{"stress": 1}}}}'),
    )
    with ThreadPoolExecutor(4) as pool:
        with store.writing():  # The first then waits to commit, and the others queue behind it.
            first = pool.submit(answers.keep_report, store, service.person("ada"), report)
            wait_until(lambda: store.commits.is_committing)
            gone = pool.submit(answers.keep_report, store, Person(99, "gone"), report)
            other = report.model_copy(update={"answers": {"stress": 2}})
            twice = [pool.submit(answers.keep_report, store, service.person("ada"), other) for _ in range(2)]
            wait_until(lambda: len(store.commits.queued) == 3)
        assert (first.result(), sorted(own.result() for own in twice)) == (True, [False, True])
        assert isinstance(gone.exception(), sqlite3.IntegrityError)
    assert len(store.rows("SELECT * FROM answers")) == 2


def test_bursts_that_go_to_disk_in_parts_are_checked_and_kept_whole(service, monkeypatch):
    monkeypatch.setattr(uploads, "HELD_BYTES", 0)
    sent = send_bursts(service.participant("ada"), (TIME, [1000] * 100_000))
    [row] = service.store.rows("SELECT * FROM uploads")
    content = (service.store.folder_of(1) / row["path"]).read_bytes()
    assert (content, row["last_s"] - row["first_s"]) == (sent.request.content, 100_000)
    assert row["sha256"] == hashlib.sha256(content).hexdigest()
