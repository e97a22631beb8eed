"""A session's life: it is prepared, paired with the participant's screen, and ended."""

import json
import secrets
import sqlite3
import time
from dataclasses import asdict
from typing import Literal

from diurna.core.errors import DiurnaError
from diurna.service.lab.protocol import Materials, Protocol
from diurna.service.lab.schedule import lay_out, next_order
from diurna.service.lab.words import WORDS
from diurna.service.store import Person, Store, audit, hash_token
from diurna.study.lab import EVENTS, MOST_SEEN_PERCENT, Progress, follow

Source = Literal["strap", "recorder"]
Outcome = Literal[
    "finished",
    "stopped by the participant",
    "stopped by the experimenter",
    "stopped for a new session",
    "stopped at the limit of its length",
]
# None of these is mistaken for another. Eight of them are 37 bits, which the limit on wrong tokens protects.
CODE_LETTERS, CODE_LENGTH, CODE_LASTS_S = "ACDEFHJKLMNPRTUVWXY34679", 8, 15 * 60
SESSIONS = "SELECT lab_sessions.*, people.id AS name FROM lab_sessions LEFT JOIN people ON person = number"


def now_s() -> float:
    """The laboratory's one clock, which both screens follow."""
    return time.time()


def prepare(store: Store, name: str, person: Person | None, source: Source, actor: str) -> int:
    """The new session's number. A protocol with a simulated strap is nobody's, whoever is named."""
    materials = Materials.of(store.study)
    materials.check(protocol := materials.protocol(name))
    if protocol.simulated:
        person = None
    elif not person:
        raise DiurnaError("Choose the participant.")
    else:
        _refuse_videos_shown_before(store, person, protocol)
    display = protocol.model_dump(include={"debriefing", "reward", "penalty", "currency"})
    display |= {"words": WORDS | protocol.words, "pictures": materials.pictures()}
    with store.writing() as database:
        if person:
            _call_off_unbegun(database, person, name)
        # One that was stopped gives its order back, so that those who finish are in balance.
        query = "SELECT block_order FROM lab_sessions WHERE protocol = ? AND outcome IN ('', 'finished')"
        earlier = database.execute(query, [name]).fetchall()
        seed = f"{store.settings.seed}/{name}/{len(earlier)}"
        order = next_order(len(protocol.blocks), [tuple(json.loads(own)) for [own] in earlier], seed)
        steps = [asdict(step) for step in lay_out(protocol, order)]
        row = {
            "person": person and person.number,
            "protocol": name,
            "title": protocol.title,
            "task": protocol.task,
            "source": source if person else "simulated",
            "seed": seed,
            "block_order": json.dumps(order),
            "steps": json.dumps(steps),
            "display": json.dumps(display),
            "created_s": now_s(),
        }
        query = f"INSERT INTO lab_sessions ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})"
        number = database.execute(query, list(row.values())).lastrowid or 0
        issue_code(database, number)
        audit(database, actor, "prepared a laboratory session", person)
    return number


def _refuse_videos_shown_before(store: Store, person: Person, protocol: Protocol) -> None:
    videos = {block.video for block in protocol.blocks if block.video}
    for session in store.rows(f"{SESSIONS} WHERE person = ?", [person.number]):
        if shown := [own.step.video for own in progress(store, session) if own.end_s and own.step.video in videos]:
            raise DiurnaError(
                f"{person.id} has watched the video {shown[0]!r} in an earlier session, and whoever has seen over "
                f"{MOST_SEEN_PERCENT}% of a video is left out. Choose another participant, or another protocol."
            )


def _call_off_unbegun(database: sqlite3.Connection, person: Person, protocol: str) -> None:
    """A session that is prepared again, if only by a double click, would otherwise hold an order for ever."""
    query = (
        "SELECT id FROM lab_sessions WHERE person = ? AND protocol = ? AND NOT EXISTS "
        "(SELECT 1 FROM lab_events WHERE session = lab_sessions.id AND kind = 'begin')"
    )
    for [number] in database.execute(query, [person.number, protocol]).fetchall():
        end(database, number, "stopped for a new session", now_s())


def issue_code(database: sqlite3.Connection, number: int) -> None:
    code = "".join(secrets.choice(CODE_LETTERS) for _ in range(CODE_LENGTH))
    query = "UPDATE lab_sessions SET code = ?, code_expires_s = ? WHERE id = ?"
    database.execute(query, [code, now_s() + CODE_LASTS_S, number])


def pair(store: Store, typed: str) -> str | None:
    """The token of the session with this code. The code is spent, and this screen replaces any earlier one."""
    code, token = "".join(filter(str.isalnum, typed)).upper(), secrets.token_hex(32)
    with store.writing() as database:
        paired = database.execute(
            "UPDATE lab_sessions SET earlier_token_hash = token_hash, token_hash = :hash, paired_s = :now_s, "
            "code = NULL WHERE code = :code AND code_expires_s > :now_s",
            {"hash": hash_token(token), "code": code, "now_s": now_s()},
        )
        return token if paired.rowcount else None


def session_numbered(store: Store, number: int) -> sqlite3.Row | None:
    return store.find(f"{SESSIONS} WHERE lab_sessions.id = ?", [number])


def session_of_screen(store: Store, token: str) -> sqlite3.Row | None:
    """With `has_moved`, if another screen has replaced this one."""
    query = "SELECT *, token_hash != ? AS has_moved FROM lab_sessions WHERE token_hash = ? OR earlier_token_hash = ?"
    return store.find(query, [hash_token(token)] * 3)


def person_of(session: sqlite3.Row) -> Person | None:
    return Person(session["person"], session["name"]) if session["person"] else None


def progress(store: Store, session: sqlite3.Row) -> list[Progress]:
    return follow(session, store.rows(EVENTS, [session["id"]]))


def end(database: sqlite3.Connection, number: int, outcome: Outcome, time_s: float) -> None:
    """The earliest end holds, also if it arrives last."""
    database.execute(
        "UPDATE lab_sessions SET outcome = ?, ended_s = ?, code = NULL WHERE id = ? AND (outcome = '' OR ended_s > ?)",
        [outcome, time_s, number, time_s],
    )
