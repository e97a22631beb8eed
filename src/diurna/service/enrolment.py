"""Enrolling people, and their tokens."""

import re
import secrets
import sqlite3
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress

from diurna.core.errors import DiurnaError
from diurna.core.progress import log
from diurna.core.storage import written_whole
from diurna.service.store import COMMAND_LINE, Change, Person, Store, audit, hash_token, sync
from diurna.settings.service import MAIL_ADDRESS
from diurna.study.people import as_typed
from diurna.study.received import FILES, id_digest

PERSON_ID = re.compile(r"\w([\w.@ -]{0,62}\w)?")
USUAL_PORT = 8000
# The file that holds the address at which the service last listened.
ADDRESS = "address.txt"


def enrol(
    store: Store, ids: Sequence[str], actor: str = COMMAND_LINE, emails: Mapping[str, str] | None = None
) -> dict[str, dict[str, str]]:
    """Enrol all of them or none, and give each one's `token` and `link`. These cannot be shown again."""
    links, emails = {}, emails or {}
    with store.writing() as database:
        for given in ids:
            _check_newcomer(database, given, emails.get(given))
            row = as_typed(given), id_digest(given), emails.get(given), time.time()
            added = database.execute("INSERT INTO people (id, id_digest, email, enrolled_s) VALUES (?, ?, ?, ?)", row)
            person = Person(added.lastrowid or 0, given)
            store.folder_of(person.number).mkdir(exist_ok=True)
            links[given] = _new_link(store, database, person)
            audit(database, actor, Change.ENROLLED, person)
        sync(store.folder / FILES)
    return links


def reissue(store: Store, people: Sequence[Person], actor: str = COMMAND_LINE) -> dict[str, dict[str, str]]:
    """As `enrol` gives them. The earlier links stop working."""
    with store.writing() as database:
        for person in people:
            audit(database, actor, Change.REISSUED, person)
        return {person.id: _new_link(store, database, person) for person in people}


def revoke(store: Store, people: Sequence[Person], actor: str = COMMAND_LINE) -> None:
    """Their links stop working. Their data stay."""
    with store.writing() as database:
        for person in people:
            database.execute("UPDATE people SET token_hash = NULL WHERE number = ?", [person.number])
            audit(database, actor, Change.REVOKED, person)


def set_email(store: Store, person: Person, email: str | None, actor: str) -> None:
    """With None, they get no reminders."""
    _check_email(email)
    with store.writing() as database:
        database.execute("UPDATE people SET email = ? WHERE number = ?", [email, person.number])
        database.execute("DELETE FROM mail WHERE person = ? AND retry_s IS NOT NULL", [person.number])
        audit(database, actor, "changed the mail address", person)


def person_named(store: Store, given: str) -> Person:
    if row := store.find("SELECT number, id FROM people WHERE id_digest = ?", [id_digest(given)]):
        return Person(*row)
    raise DiurnaError(f"{given!r} is not enrolled in this study. Check the spelling.")


def person_with_token(store: Store, token: str) -> Person | None:
    row = store.find("SELECT number, id FROM people WHERE token_hash = ?", [hash_token(token)])
    return Person(*row) if row else None


def known_url(store: Store) -> str | None:
    """None before the first start, unless the settings have it."""
    last = store.folder / ADDRESS
    return store.settings.service.public_url or (last.read_text(encoding="utf-8") if last.exists() else None)


def public_url(store: Store) -> str:
    return known_url(store) or f"http://127.0.0.1:{USUAL_PORT}"


def note_address(store: Store, url: str) -> None:
    """Keep where the service listens for later links, and say so if the earlier ones lead elsewhere."""
    before = public_url(store)
    with suppress(OSError), written_whole(store.folder / ADDRESS) as draft:  # A full disk must not stop the start.
        draft.write_text(url, encoding="utf-8")
    if public_url(store) != before and store.find("SELECT 1 FROM people WHERE token_hash IS NOT NULL LIMIT 1", []):
        log.warning("Earlier links start with %s, and work only with %s in its place.", before, url)


def _check_newcomer(database: sqlite3.Connection, given: str, email: str | None) -> None:
    if not PERSON_ID.fullmatch(as_typed(given)):
        raise DiurnaError(f"{given[:80]!r} cannot be an id. Use up to 64 letters and digits, with - _ . @ between.")
    _check_email(email)
    if database.execute("SELECT 1 FROM people WHERE id_digest = ?", [id_digest(given)]).fetchone():
        raise DiurnaError(f"{given!r} is enrolled already, so nobody was added. For a new link, reissue theirs.")
    if database.execute("SELECT 1 FROM withdrawals WHERE id_digest = ?", [id_digest(given)]).fetchone():
        raise DiurnaError(f"{given!r} has withdrawn, so nobody was added. If they join again, give them a new id.")


def _check_email(email: str | None) -> None:
    if email is not None and not (len(email) <= 254 and re.fullmatch(MAIL_ADDRESS, email) and email.isprintable()):
        raise DiurnaError(f"{email[:80]!r} is no mail address. Correct it, or leave it out.")


def _new_link(store: Store, database: sqlite3.Connection, person: Person) -> dict[str, str]:
    """Browsers never send a fragment, so the token is in no server's or proxy's log."""
    token = secrets.token_hex(32)
    database.execute("UPDATE people SET token_hash = ? WHERE number = ?", [hash_token(token), person.number])
    return {"token": token, "link": f"{public_url(store)}/#token={token}"}
