"""Migrations, connections, checks of uploads, withdrawal and download."""

import gc
import hashlib
import io
import json
import os
import sqlite3
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psutil
import pytest

import diurna
from diurna.features import kept_rows
from diurna.service import answers, enrolment, rights, uploads
from diurna.service.database import MIGRATIONS, connect, migrate
from diurna.service.store import Person
from diurna.study import cache, shared_tables
from diurna.study.cache_folder import cache_of, cache_root
from diurna.study.received import DATABASE_VERSION, snapshot
from tests.service.running import (
    SETTINGS,
    STEPS,
    TIME,
    holding,
    phq9,
    rate,
    running,
    send_bursts,
    send_everything,
    send_file,
    wait_until,
)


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
    (cache / kept_rows.FOLDER).mkdir()
    (cache / kept_rows.FOLDER / "everyone").write_text("ada-7731")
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


def test_a_withdrawal_reaches_every_cache_that_was_made_from_the_services_data(start_service, tmp_path):
    service, other = start_service(), start_service()
    for own in (service, other):
        send_everything(own, "ada-7731", 73.25), send_everything(own, "bob", 20)
    studies = [service.study / "strict.toml", *(tmp_path / f"{name}.toml" for name in ("set", "broken", "deleted"))]
    for study in studies:
        study.write_text(SETTINGS)
        diurna.inspect(study, {"folder": str(service.study)})
    studies[-2].write_bytes(b'folder = "\\u0000"\n\xff[')
    studies[-1].unlink()
    diurna.inspect(other.study)
    theirs, bobs = service.store.folder_of(1) / "ada-7731", service.store.folder_of(2)
    exports = theirs, service.store.folder_of(1).parent
    for export in (*exports, bobs):
        diurna.extract_features(export, settings={"timezone": "Europe/Berlin"})
    (cache_root() / "no cache/label").mkdir(parents=True)
    assert all(holding(cache_of(path), b"ada-7731") for path in (*studies, *exports))
    gc.collect()
    assert rights.withdraw(service.store, service.person("ada-7731"))
    assert not [path for path in (*studies, *exports) if holding(cache_of(path), b"ada-7731")]
    people = [len(list(cache_of(path).glob("people/*"))) for path in (*studies, *exports, bobs, other.study)]
    assert people == [1, 1, 1, 1, 0, 0, 1, 2]


def test_a_withdrawal_reaches_the_cache_from_before_the_study_was_moved(start_service, tmp_path):
    (study := tmp_path / "study").mkdir()
    (study / "study.toml").write_text(SETTINGS)
    with running(study) as before:
        send_everything(before, "ada-7731", 73.25), send_everything(before, "bob", 20)
    diurna.inspect(study)
    service = start_service(study=study.rename(tmp_path / "moved"))
    assert holding(cache_of(study), b"ada-7731")
    gc.collect()
    assert rights.withdraw(service.store, service.person("ada-7731"))
    assert not holding(cache_of(study), b"ada-7731")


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


def test_a_withdrawal_outlasts_a_job_that_holds_the_cache_and_stays_out_of_the_log(service, caplog):
    for person in ("ada-7731", "bob"):
        send_bursts(service.participant(person), (TIME, [812, 790]))
    old = diurna.build_features(diurna.open_study(service.study))
    late = old.cache_for("late")
    assert not rights.withdraw(service.store, service.person("ada-7731"))
    diurna.inspect(service.study)
    rights.finish_withdrawals(service.store)
    assert service.store.rows("SELECT * FROM withdrawals WHERE NOT is_finished")
    del old
    gc.collect()
    # What it would have left, had it been killed.
    late.mkdir(parents=True), (late / "model").write_text("ada-7731")
    rights.finish_withdrawals(service.store)
    assert not service.store.rows("SELECT * FROM withdrawals WHERE NOT is_finished")
    assert (holding(cache_of(service.study), b"ada-7731"), "ada-7731" in caplog.text) == ([], False)


def test_a_job_that_opened_the_study_before_a_withdrawal_does_not_cache_that_person_after_it(service):
    send_everything(service, "ada-7731", 73.25), send_everything(service, "bob", 20)
    opened = diurna.open_study(service.study)
    assert rights.withdraw(service.store, service.person("ada-7731"))
    encoders = diurna.build_features(diurna.open_study(service.study)).cache_for("autoencoder")
    with pytest.raises(OSError, match="during this run"):
        diurna.build_features(opened)
    assert (holding(cache_of(service.study), b"ada-7731"), encoders.exists()) == ([], True)


def test_a_withdrawal_that_ends_as_a_job_begins_is_noticed(service, monkeypatch):
    send_everything(service, "ada-7731", 73.25), send_everything(service, "bob", 20)
    ada, begin_job = service.person("ada-7731"), cache.begin_job
    monkeypatch.setattr(cache, "begin_job", lambda *given: rights.withdraw(service.store, ada) and begin_job(*given))
    with pytest.raises(OSError, match="during this run"):
        diurna.extract_features(service.study)
    assert holding(cache_of(service.study), b"ada-7731") == []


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


def test_a_withdrawal_waits_for_a_long_reader_while_others_write_and_rewrites_only_once(service, monkeypatch):
    bob, store = service.participant("bob"), service.store
    send_everything(service, "ada-7731", 73.25)
    codes, log = [], store.folder / "service.db-wal"
    store.rows("PRAGMA wal_checkpoint")
    with monkeypatch.context() as patch, snapshot(store.database_file) as reader:
        reader.execute("SELECT * FROM people").fetchall()
        patch.setattr("diurna.service.store.EMPTYING_TRIES", 2)
        patch.setattr(store.stopping, "wait", lambda _: codes.append(rate(bob, stress=1).status_code))
        page = service.staff().post("/staff/people/2/withdraw", data={"sure": "ada-7731"}).text
        size_bytes = log.stat().st_size
        rights.finish_withdrawals(store)
        assert (codes, "still holds" in page) == ([200] * 4, True)
        assert log.stat().st_size - size_bytes < store.database_file.stat().st_size / 2
    rights.finish_withdrawals(store)
    assert not holding(service.study, b"73.25") + store.rows("SELECT * FROM withdrawals WHERE NOT is_finished")


def test_a_withdrawal_takes_what_is_still_arriving_or_was_cut_short(service):
    service.participant("ada"), service.participant("bob")
    ada, bob = (uploads.new_draft(service.store, service.person(own)) for own in ("ada", "bob"))
    with ada as first, bob as second:
        for draft in (first, second):
            draft.add(STEPS), draft.write()
        rights.withdraw(service.store, service.person("ada"))
        assert holding(service.study, STEPS) == [second.path.name]


@pytest.mark.skipif(not psutil.LINUX, reason="looks at Linux's list of open files")
def test_no_health_data_go_to_the_systems_temporary_folder(service):
    """SQLite deletes such a file as it opens it, so only the open file shows."""

    def open_files():
        return {os.path.realpath(f"/proc/self/fd/{number}") for number in range(psutil.Process().num_fds() + 50)}

    large_sort = """WITH RECURSIVE counted(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM counted LIMIT 5000)
        SELECT n, randomblob(1000) FROM counted ORDER BY 2"""
    for opened in (snapshot(service.store.database_file), closing(connect(service.store.database_file))):
        with opened as database, closing(database.execute(large_sort)):
            assert not [path for path in open_files() if "etilqs" in path]


def test_a_database_that_stops_answering_within_a_request_asks_the_sender_to_try_again(service, monkeypatch):
    def fail(*_):
        monkeypatch.setattr(service.store, "rows", fail)
        raise sqlite3.OperationalError("disk I/O error")

    monkeypatch.setattr(service.store.commits, "write", fail)
    assert phq9(service.participant("ada"), [1] * 9).status_code == 503


def test_a_connection_that_fails_is_no_fault_of_the_sender_and_does_not_spoil_the_next(service, monkeypatch):
    ada, store = service.participant("ada"), service.store
    with monkeypatch.context() as patch:
        patch.setattr(store, "_readers", [])
        patch.setattr("diurna.service.database.PRAGMAS", ["which fails, as with too many open files"])
        assert phq9(ada, [1] * 9).status_code == 503
    with pytest.raises(sqlite3.OperationalError) as kept_alive:
        store.rows("SELECT CAST(iif(value, x'ff', 'text') AS TEXT) FROM people, json_each('[0, 1, 0]')")
    enrolment.revoke(store, [service.person("ada")])
    assert (phq9(ada, [1] * 9).status_code, "UTF-8" in str(kept_alive.value)) == (401, True)


def test_the_cache_names_nobody_who_has_withdrawn_and_is_still_in_a_table_with_everyone(service):
    service.participant("ada-7731"), service.participant("bob")
    (service.study / "recordings").mkdir()
    rows = [f"{person},2024-03-01 10:0{minute},60\n" for person in ("ada-7731", "bob") for minute in range(3)]
    (service.study / "recordings/all.csv").write_text("person,time,hr_bpm\n" + "".join(rows))
    diurna.inspect(service.study)
    assert rights.withdraw(service.store, service.person("ada-7731"))
    for _ in range(2):
        shared_tables._listed.clear()
        features = diurna.build_features(diurna.open_study(service.study))
        assert features.days["person"].tolist() == ["bob"]
        assert features.quality.query("action == 'dropped'")["person"].tolist() == ["ada-7731"]
        assert holding(cache_of(service.study), b"ada-7731") == []
    del features
    rights.withdraw(service.store, service.person("bob"))
    with pytest.raises(diurna.DiurnaError, match="has withdrawn"):
        diurna.extract_features(service.study)
