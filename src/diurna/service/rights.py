"""A participant's rights: a copy of their data, and to withdraw."""

import shutil
import time
from contextlib import suppress
from pathlib import Path
from typing import IO
from zipfile import ZIP_DEFLATED, ZipFile

from diurna.core.storage import remove, to_json
from diurna.readers.folders import list_files
from diurna.service.store import PARTICIPANT, Person, Store, audit, sync
from diurna.study.cache_folder import CacheLabel, cache_folders, read_label, remove_people
from diurna.study.received import FILES, id_digest
from diurna.study.study_file import settings_file

STILL_HELD = "A running job still holds some of their data. The service removes those once the job has ended."
# What a person may download, each as a JSON file. Tables of the team's, such as screening results, are not listed.
OWN_ROWS = {
    "enrolment": "SELECT id, email, enrolled_s, consented_s FROM people WHERE number = ?",
    "ratings": "SELECT given AS time, key AS rating, value FROM answers, json_each(content) "
    "WHERE person = ? AND kind = 'ratings' ORDER BY given_s, answers.id",
    "questionnaires": "SELECT given AS time, kind AS instrument, key + 1 AS item, value "
    "FROM answers, json_each(content) WHERE person = ? AND kind != 'ratings' ORDER BY given_s, answers.id, key",
    "uploads": "SELECT name, path, size_bytes, sha256, received_s, status FROM uploads WHERE person = ? ORDER BY id",
    "laboratory_sessions": "SELECT id, title, source, steps, created_s, outcome, ended_s, marker_s, clock_shift_s "
    "FROM lab_sessions WHERE person = ? ORDER BY id",
    "laboratory_events": "SELECT session, step, kind, time_s, content FROM lab_events "
    "WHERE session IN (SELECT id FROM lab_sessions WHERE person = ?) ORDER BY id",
}


def write_own_data(store: Store, person: Person, out: Path | IO[bytes], actor: str = PARTICIPANT) -> None:
    """Write a zip of all that the person has sent."""
    store.audit(actor, "downloaded the data", person)
    home = store.folder_of(person.number)
    with ZipFile(out, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        for name, query in OWN_ROWS.items():
            archive.writestr(f"{name}.json", to_json([dict(row) for row in store.rows(query, [person.number])]))
        for path in list_files(home):
            archive.write(path, Path(FILES, path.relative_to(home)))


def has_unhandled_item9(store: Store, person: Person) -> bool:
    return bool(store.find("SELECT 1 FROM item9 WHERE id_digest = ? AND handled_s IS NULL", [id_digest(person.id)]))


def withdraw(store: Store, person: Person, actor: str = PARTICIPANT) -> bool:
    """Remove the person from the service's files, its database and the study's caches. It cannot be undone.

    False if a running job still holds some of their data, which `finish_withdrawals` then removes.
    """
    with store.writing() as database:
        row = person.number, id_digest(person.id), time.time()
        database.execute("INSERT OR IGNORE INTO withdrawals (number, id_digest, withdrawn_s) VALUES (?, ?, ?)", row)
        database.execute("DELETE FROM people WHERE number = ?", [person.number])
        audit(database, actor, "withdrew", person)
    finish_withdrawals(store)
    return not store.find("SELECT 1 FROM withdrawals WHERE number = ? AND NOT is_finished", [person.number])


def finish_withdrawals(store: Store) -> None:
    """The running service repeats this, so a withdrawal ends even after a kill, or while a job holds on to the data."""
    unfinished = store.rows("SELECT number, id_digest FROM withdrawals WHERE NOT is_finished")
    for number, _ in unfinished:
        # Once it is renamed, no upload that is under way can reach the folder.
        doomed = store.incoming / f"withdrawn-{number}"
        with suppress(FileNotFoundError):
            store.folder_of(number).rename(doomed)
        while doomed.exists():
            with suppress(FileNotFoundError):  # Another withdrawal is deleting them too.
                shutil.rmtree(doomed)
        sync(store.folder / FILES)
        for draft in store.incoming.glob(f"{number}-*"):
            remove(draft)
    cleared = [[number] for number, digest in unfinished if _clear_caches(store, number, digest)]
    if unfinished and store.erase([number for number, _ in unfinished]):
        with store.writing() as database:
            database.executemany("UPDATE withdrawals SET is_finished = 1 WHERE number = ?", cleared)


def _clear_caches(store: Store, number: int, digest: str) -> bool:
    """False if a running job may write their data again. Each path that a command was given has a cache of its own."""
    is_clear, home = True, store.folder_of(number).resolve()
    for cache in cache_folders():
        if not (label := read_label(cache)):
            continue
        made_from = Path(label.folder or label.path)
        if made_from.is_relative_to(home) or (not label.is_study and home.is_relative_to(made_from)):
            # Their files were read as a lone export. Its label may name them, so it goes too once no job is left.
            if is_free := remove_people(cache, lambda _: True):
                remove(cache)
            is_clear &= is_free
        elif label.is_study and _may_share_data(label, store):
            is_clear &= remove_people(cache, lambda person: id_digest(person) == digest)
    return is_clear


def _may_share_data(label: CacheLabel, store: Store) -> bool:
    """Several settings files can name the service's folder. One that is gone may be this one, before a move."""
    with suppress(OSError):
        is_own = settings_file(Path(label.path)) == settings_file(store.study.resolve())
        return is_own or store.folder.parent.samefile(label.folder)
    return True
