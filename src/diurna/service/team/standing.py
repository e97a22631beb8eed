"""Where each person stands now, and what needs the team. It reads the database alone, and no recording."""

import sqlite3
import time
from dataclasses import dataclass

from diurna.core.errors import DiurnaError
from diurna.core.recording import DAY_S
from diurna.service.store import Change, Person, Store, audit

# A device's clock that is over a day ahead says nothing about when it was synced.
_SYNCS = "FROM uploads WHERE person = number AND last_s < received_s + 86400"
# An upload that came before the newest one's last sample cannot reach further, and is not looked at.
PEOPLE = f"""
SELECT number, id, email, enrolled_s, consented_s, token_hash IS NULL AS is_revoked, wear_hours, answers, answers_due,
    answer_rate, low_wear, few_answers,
    (SELECT max(received_s) FROM uploads WHERE person = number) AS last_upload_s,
    nullif(max(coalesce(last_sample_s, 0), (
        SELECT coalesce(max(min(last_s, received_s)), 0) {_SYNCS}
        AND received_s >= (SELECT min(last_s, received_s) {_SYNCS} ORDER BY received_s DESC LIMIT 1)
    )), 0) AS last_sample_s,
    (SELECT count(*) FROM alerts WHERE person = number) AS alerts,
    (SELECT max(is_positive) FROM screenings WHERE person = number) AS screens_positive,
    EXISTS (SELECT 1 FROM model_notes WHERE person = number) AS has_model_notes
FROM people LEFT JOIN compliance ON person = number
"""
HAS_DEVICES = (
    "SELECT EXISTS (SELECT 1 FROM uploads) OR EXISTS (SELECT 1 FROM compliance WHERE last_sample_s IS NOT NULL)"
)
# These queries end where a condition or an order may follow.
ITEM9 = "SELECT item9.*, number FROM item9 LEFT JOIN people USING (id_digest)"
ITEM9_ORDER = "ORDER BY handled_s IS NOT NULL, answer IS NOT NULL, answer DESC, item9.id DESC"
ALERTS = "SELECT alerts.*, number, people.id AS person_id FROM alerts JOIN people ON person = number"
UPLOADS = "SELECT uploads.*, number, people.id AS person_id FROM uploads JOIN people ON person = number"
UNREADABLE = f"{UPLOADS} WHERE status IN ('unreadable', 'set aside')"
# With no join, its rows are counted and skipped without looking anyone up.
AUDIT = """
SELECT *, (SELECT number FROM people WHERE number = about) AS number,
    (SELECT id FROM people WHERE number = about) AS person_id FROM audit"""


@dataclass(slots=True)
class Standing:
    """The columns of `PEOPLE`, and what follows from them and the clock."""

    number: int
    id: str
    email: str | None
    enrolled_s: float
    consented_s: float | None
    is_revoked: bool
    wear_hours: float | None
    answers: int | None
    answers_due: int | None
    answer_rate: float | None
    low_wear: bool | None
    few_answers: bool | None
    last_upload_s: float | None
    last_sample_s: float | None
    alerts: int
    screens_positive: bool | None
    has_model_notes: bool
    sync_by_s: float | None = None
    must_sync: bool = False
    is_losing_data: bool = False


def standings(store: Store, only: Person | None = None) -> list[Standing]:
    """Syncing goes by the latest upload, so it is never out of date. Nobody with a revoked link is chased."""
    rows = store.rows(f"{PEOPLE} WHERE number = ?", [only.number]) if only else store.rows(PEOPLE)
    people, targets, now_s = [Standing(*row) for row in rows], store.settings.service.targets, time.time()
    [[has_devices]] = store.rows(HAS_DEVICES)
    for person in people:
        if person.is_revoked:
            person.low_wear = person.few_answers = False
        elif has_devices:
            since_s = person.last_sample_s or person.enrolled_s
            person.sync_by_s = since_s + targets.watch_storage_days * DAY_S
            person.must_sync = now_s - since_s >= targets.sync_after_days * DAY_S
            person.is_losing_data = now_s > person.sync_by_s
    return people


def item9_news(store: Store) -> dict[str, int]:
    """How many answers wait to be handled, and a number that rises with each new one."""
    return dict(
        store.rows("SELECT count(*) - count(handled_s) AS waiting, coalesce(max(id), 0) AS latest FROM item9")[0]
    )


def failed_jobs(store: Store) -> list[sqlite3.Row]:
    has_model = bool(store.settings.service.model)
    return store.rows("SELECT * FROM jobs WHERE problem != '' AND (name != 'model' OR ?)", [has_model])


def mark_handled(store: Store, answer: int, actor: str, is_handled: bool = True) -> None:
    """Of two who mark it at once, the first stays on record."""
    with store.writing() as database:
        if not (row := database.execute(f"{ITEM9} WHERE item9.id = ?", [answer]).fetchone()):
            raise DiurnaError("There is no such answer. The person may have withdrawn.")
        if is_handled == (row["handled_s"] is None):
            marked = (time.time(), actor, answer) if is_handled else (None, None, answer)
            database.execute("UPDATE item9 SET handled_s = ?, handled_by = ? WHERE id = ?", marked)
            person = Person(row["number"], row["person_id"]) if row["number"] else None
            audit(database, actor, Change.HANDLED if is_handled else Change.NOT_HANDLED, person)
