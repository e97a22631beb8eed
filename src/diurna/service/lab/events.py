"""What the participant's screen sends. It keeps each event until it is told that it is on disk."""

import json
import sqlite3
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from diurna.core.errors import DiurnaError
from diurna.core.recording import DAY_S
from diurna.service.lab import sessions
from diurna.service.store import Store
from diurna.study.lab import Cause

# A strap sends about one a second, so this is over a day of them.
MOST_EVENTS = 100_000
Digit = Annotated[int, Field(ge=0, le=9)]
Point = Annotated[int, Field(ge=1, le=9)]


class Strict(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", allow_inf_nan=False)


class Event(Strict):
    key: str = Field(max_length=40)
    step: int = Field(ge=0)
    time_s: float


class Mark(Event):
    """With no strap, `alive` shows how far a step had come if the browser crashes."""

    kind: Literal["begin", "end", "stop", "alive"]


class Interruption(Event):
    kind: Literal["interrupted"]
    cause: Cause


class Rating(Event):
    kind: Literal["rating"]
    valence: Point
    arousal: Point


class Seen(Event):
    """At most this much of the video had been seen before."""

    kind: Literal["seen"]
    percent: int = Field(ge=0, le=100)


class Trial(Event):
    """With no `answer`, the time ran out. Practice has no limit and no reward."""

    kind: Literal["trial"]
    question: str = Field(max_length=60)
    solution: Digit
    answer: Digit | None
    level: Digit
    took_s: float
    limit_s: float | None
    reward: float | None


class Notification(Event):
    """One packet of the strap, at the time that it arrived."""

    kind: Literal["beats"]
    rr_ms: list[Annotated[float, Field(gt=0, le=64_000)]] = Field(max_length=256)
    touches_skin: bool


class Batch(Strict):
    """`problem` is what the screen wants the experimenter to know."""

    events: list[Annotated[Mark | Interruption | Rating | Seen | Trial | Notification, Field(discriminator="kind")]]
    problem: str = Field("", max_length=500)


def keep_batch(store: Store, session: sqlite3.Row, batch: Batch) -> None:
    """All of it or none. An event that has arrived before is not stored again.

    A screen that was replaced may still hand in the beats and sums of its time. The new one repeats the other steps.
    """
    events = batch.events
    if session["has_moved"]:
        events = [own for own in events if own.kind in ("beats", "trial") and own.time_s < session["paired_s"]]
    number, last_step, now_s = session["id"], len(json.loads(session["steps"])) - 1, sessions.now_s()
    for event in events:
        if event.step > last_step or not session["created_s"] - DAY_S < event.time_s < now_s + DAY_S:
            raise DiurnaError(f"The event {event.key!r} has a step or a time that this session does not have.")
    with store.writing() as database:
        [count] = database.execute("SELECT count(*) FROM lab_events WHERE session = ?", [number]).fetchone()
        if count + len(events) > MOST_EVENTS:
            # A refusal would leave a forgotten screen sending the same for ever.
            sessions.end(database, number, "stopped at the limit of its length", now_s)
            return
        for event in events:
            content = event.model_dump_json(exclude={"kind", *Event.model_fields})
            database.execute(
                "INSERT INTO lab_events (session, key, step, kind, time_s, content) VALUES (?, ?, ?, ?, ?, ?) "
                "ON CONFLICT DO NOTHING",
                [number, event.key, event.step, event.kind, event.time_s, content],
            )
            if event.kind == "stop":
                sessions.end(database, number, "stopped by the participant", event.time_s)
            elif event.kind == "end" and event.step == last_step:
                sessions.end(database, number, "finished", event.time_s)
        if session["source"] == "strap" and any(event.kind == "beats" for event in events):
            database.execute("UPDATE lab_sessions SET has_beats_to_file = 1 WHERE id = ?", [number])
        if not session["has_moved"]:
            query = "UPDATE lab_sessions SET contact_s = ?, screen_problem = ? WHERE id = ?"
            database.execute(query, [now_s, batch.problem, number])
