"""Backup and restore, also while other things happen to the study."""

import os
import sqlite3
from pathlib import Path

import pytest

import diurna
from diurna.service import accounts, backup, enrolment, rights
from diurna.service.checking import Checker
from diurna.service.server import listening
from diurna.service.store import Store
from diurna.service.team.standing import mark_handled
from tests.service.running import PASSWORD, SETTINGS, holding, phq9, rate, running, send_everything, send_file


@pytest.fixture
def study(tmp_path):
    """It is not being served. Its backup is beside it, and has ada and bob."""
    (study := tmp_path / "study").mkdir()
    (study / "study.toml").write_text(SETTINGS)
    with Store(study) as store:
        enrolment.enrol(store, ["ada", "bob"])
        backup.back_up(store, tmp_path / "backup")
    return study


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
    assert sorted(person for [person] in after.store.rows("SELECT person_id FROM item9")) == ["", "bob"]
    with pytest.raises(diurna.DiurnaError, match="has withdrawn"):
        enrolment.enrol(after.store, ["late"])


def test_all_of_a_backup_and_of_a_restore_is_synced_with_the_folders_that_they_made(service, tmp_path, monkeypatch):
    send_everything(service, "ada", 73.25)
    synced, new = set(), tmp_path / "new"
    monkeypatch.setattr(os, "fsync", lambda own: synced.add(os.fstat(own).st_ino))
    backup.back_up(service.store, new / "2025" / "backup"), backup.restore(new / "2025" / "backup", new / "a" / "study")
    written = [path for path in (tmp_path, new, *new.rglob("*")) if not path.name.endswith(("-wal", "-shm"))]
    assert [path for path in written if path.stat().st_ino not in synced] == []


def test_whoever_withdraws_during_a_backup_is_not_in_it(service, tmp_path, monkeypatch, caplog):
    ada, _ = send_everything(service, "ada-7731", 73.25), send_everything(service, "bob", 20)
    copy, copied = backup.shutil.copyfile, []

    def withdraw_after_the_first_file(source, target):
        if service.store.folder_of(1) in Path(source).parents and copied.append(source) is None and len(copied) == 2:
            assert ada.delete("/api/v1/me").is_success
        return copy(source, target)

    monkeypatch.setattr(backup.shutil, "copyfile", withdraw_after_the_first_file)
    monkeypatch.setattr("diurna.service.store.EMPTYING_TRIES", 1)
    backup.back_up(service.store, out := tmp_path / "backup")
    assert not holding(out, b"73.25") + holding(out, b"ada-7731") + list(out.glob("service_data/files/1"))
    backup.restore(out, tmp_path / "restored")
    assert (diurna.open_study(tmp_path / "restored").reports["stress"].tolist(), caplog.text) == ([20], "")


def test_a_full_database_can_be_backed_up(service, tmp_path, monkeypatch):
    def full(*_):
        raise sqlite3.OperationalError("database or disk is full")

    send_everything(service, "ada", 73.25)
    monkeypatch.setattr("diurna.service.store.audit", full)
    backup.back_up(service.store, tmp_path / "backup")
    assert holding(tmp_path / "backup", b"73.25")


def test_a_restore_hides_no_answer_to_item_9_and_keeps_the_links_address(study, tmp_path, start_service):
    with running(study) as before:
        phq9(cy := before.participant("cy"), [1] * 9)
        backup.back_up(before.store, tmp_path / "later")
        phq9(cy, [2] * 9)
    moved = {backup.restore(tmp_path / "later", study) for _ in range(3)}
    assert [(folder / "service.db").is_file() for folder in moved] == [True] * 3
    with Store(study) as store:
        assert enrolment.public_url(store) == before.url
    after = start_service(study=study)
    assert phq9(after.client(before.links["cy"]["token"]), [3] * 9).is_success
    assert [answer for [answer] in after.store.rows("SELECT answer FROM item9 WHERE handled_s IS NULL")] == [1, 2, 3]


@pytest.mark.skipif(os.name == "nt", reason="Windows moves no folder that has an open file")
def test_a_command_that_began_before_a_restore_does_not_write_to_what_was_moved_aside(study, tmp_path):
    with Store(study) as store:
        ada = enrolment.person_named(store, "ada")  # As `withdraw` does, before it asks whether to go on.
        backup.restore(tmp_path / "backup", study)
        with pytest.raises(OSError, match="changed or removed"):
            rights.withdraw(store, ada)
        with pytest.raises(OSError, match="changed or removed"), listening(store, "127.0.0.1", 0):
            pass
    assert list(diurna.open_study(study).people.index) == ["ada", "bob"]


def test_a_withdrawal_during_a_restore_is_not_undone(study, tmp_path, monkeypatch):
    def withdraw(items, *_):
        with Store(study) as store:
            rights.withdraw(store, enrolment.person_named(store, "ada"))
        return items

    with monkeypatch.context() as patch:
        patch.setattr(backup, "track", withdraw)
        with pytest.raises(OSError, match="changed or removed"):
            backup.restore(tmp_path / "backup", study)
    (left_by_a_kill := study / ".service_data.0123abcd.part").mkdir()
    backup.restore(tmp_path / "backup", study)
    assert (list(diurna.open_study(study).people.index), left_by_a_kill.exists()) == (["bob"], False)


def test_trying_out_a_backup_elsewhere_leaves_the_study_alone(study, tmp_path):
    (tmp_path / "backup" / "study.toml").write_text(f"folder = '{study}'\n{SETTINGS}")
    with pytest.raises(diurna.DiurnaError, match="which has data"):
        backup.restore(tmp_path / "backup", tmp_path / "trial")
    assert sorted(path.name for path in study.iterdir()) == ["service_data", "study.toml"]


def unhandled(study):
    with Store(study) as store:
        return sorted(map(tuple, store.rows("SELECT person_id, answer FROM item9 WHERE handled_s IS NULL")), key=str)


def test_a_restore_lists_each_unhandled_answer_once_even_if_the_backup_has_it_as_handled(study, tmp_path):
    with running(study) as before:
        phq9(before.participant("cy"), [1] * 9), phq9(before.participant("di"), [2] * 9)
        mark_handled(before.store, 1, "nurse")
        backup.back_up(before.store, tmp_path / "later")
        mark_handled(before.store, 1, "nurse", is_handled=False)
    for turn, name in enumerate(["later", "backup", "later"]):
        backup.restore(tmp_path / name, study).rename(tmp_path / f"moved{turn}")
        assert unhandled(study) == [("cy", 1), ("di", 2)]


def test_an_earlier_restore_brings_nobody_back_into_a_newer_backup(study, tmp_path):
    with running(study) as live:
        phq9(live.participant("cy-7731"), [1] * 9), phq9(live.participant("di"), [2] * 9)
        accounts.set_password(live.store, "nurse", PASSWORD)
        backup.back_up(live.store, tmp_path / "monday")
        backup.restore(tmp_path / "monday", spare := tmp_path / "spare")
        rights.withdraw(live.store, live.person("cy-7731"))
        mark_handled(live.store, 2, "nurse")
        new = enrolment.reissue(live.store, [live.person("di")])["di"]
        accounts.remove_account(live.store, "nurse"), accounts.set_password(live.store, "doctor", PASSWORD)
        backup.back_up(live.store, tmp_path / "tuesday")
    # What was carried over into Monday's state is still the latest when Tuesday's comes back.
    for turn, name in enumerate(["tuesday", "monday", "tuesday"]):
        backup.restore(tmp_path / name, spare).rename(tmp_path / f"moved{turn}")
        assert not holding(spare, b"cy-7731")
        with Store(spare) as store:
            works = [bool(enrolment.person_with_token(store, own["token"])) for own in (live.links["di"], new)]
            assert (works, [name for [name] in store.rows("SELECT name FROM staff")]) == ([False, True], ["doctor"])
        assert turn or unhandled(spare) == [("", None)]


def test_a_link_that_was_revoked_after_two_backups_stays_so_through_both(study, tmp_path):
    with Store(study) as store:
        backup.back_up(store, tmp_path / "later")
        enrolment.revoke(store, [enrolment.person_named(store, "ada")])
    for name in ("backup", "later"):
        backup.restore(tmp_path / name, study).rename(tmp_path / f"before {name}")
    with Store(study) as store:
        assert [person for [person] in store.rows("SELECT id FROM people WHERE token_hash IS NULL")] == ["ada"]


@pytest.mark.parametrize("meanwhile", ["sign in", "restore again", "add an account", "reissue another's link"])
def test_what_is_done_on_a_spare_server_undoes_no_change_that_a_newer_backup_has(study, tmp_path, meanwhile):
    with Store(study) as live:
        accounts.set_password(live, "nurse", PASSWORD)
        backup.back_up(live, tmp_path / "monday")
        enrolment.revoke(live, [enrolment.person_named(live, "ada")])
        accounts.remove_account(live, "nurse")
        backup.back_up(live, tmp_path / "tuesday")
    backup.restore(tmp_path / "monday", spare := tmp_path / "spare")
    with Store(spare) as store:
        if meanwhile == "sign in":
            assert accounts.sign_in(store, "nurse", PASSWORD)
        elif meanwhile == "add an account":
            accounts.set_password(store, "doctor", PASSWORD)
        elif meanwhile == "reissue another's link":
            enrolment.reissue(store, [enrolment.person_named(store, "bob")])
        [[bobs]] = store.rows("SELECT token_hash FROM people WHERE id = 'bob'")
    if meanwhile == "restore again":
        backup.restore(tmp_path / "monday", spare).rename(tmp_path / "moved")
    backup.restore(tmp_path / "tuesday", spare)
    with Store(spare) as store:
        assert dict(store.rows("SELECT id, token_hash FROM people")) == {"ada": None, "bob": bobs}
        assert [name for [name] in store.rows("SELECT name FROM staff")] == ["doctor"] * (meanwhile == "add an account")


def test_a_restore_keeps_the_data_on_the_disk_that_a_link_leads_to(study, tmp_path):
    (disk := tmp_path / "encrypted").mkdir()
    (link := study / "service_data").symlink_to(link.rename(disk / "trial"))
    assert (backup.restore(tmp_path / "backup", study).parent, link.is_symlink()) == (disk, True)
    assert list(diurna.open_study(study).people.index) == ["ada", "bob"]
    disk.rename(tmp_path / "not mounted")
    with pytest.raises(OSError, match="which is not there"):
        backup.restore(tmp_path / "backup", study)


@pytest.mark.parametrize("change", [None, enrolment.revoke, enrolment.reissue])
def test_a_link_that_was_ended_stays_so_through_a_backup_that_lacks_the_person(study, tmp_path, change):
    with Store(study) as store:
        first = enrolment.enrol(store, ["cy-7731"])["cy-7731"]["token"]
        backup.back_up(store, tmp_path / "later")
        change and change(store, [enrolment.person_named(store, "cy-7731")])
    for turn, name in enumerate(["backup", "backup", "later", "later"]):
        backup.restore(tmp_path / name, study).rename(tmp_path / f"moved{turn}")
        with Store(study) as store:
            assert bool(enrolment.person_with_token(store, first)) == (name == "later" and not change)
        assert bool(holding(study, b"cy-7731")) == (name == "later")


def test_a_restore_writes_nothing_beside_a_disk_that_is_the_data_folder(study, tmp_path, monkeypatch):
    monkeypatch.setattr(Path, "is_mount", lambda path: path.name == "service_data")
    with pytest.raises(diurna.DiurnaError, match="top of a disk"):
        backup.restore(tmp_path / "backup", study)
