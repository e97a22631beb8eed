"""The strap's packets: as a signal for the experimenter to watch, and then as a recording of the person's."""

import json
import sqlite3
import threading
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any, NamedTuple

import numpy as np

from diurna.core.channels import KNOWN_CHANNELS
from diurna.core.recording import SECOND_NS
from diurna.service.lab import sessions
from diurna.service.store import Person, Store
from diurna.service.uploads import keep_bursts, new_draft
from diurna.study.lab import RECORDINGS

SHOWN_S, JUDGED_S, SILENT_S, ABANDONED_S = 120, 30, 5, 60
GOOD_SHARE = 0.85
# A sinus rhythm seldom changes by more from one beat to the next.
LARGEST_CHANGE = 0.2
RR = KNOWN_CHANNELS["rr_ms"]
PACKETS = "SELECT id, time_s, content FROM lab_events WHERE session = ? AND kind = 'beats'"
_filing = threading.Lock()


class LiveSignal(NamedTuple):
    """`beats` has the seconds before now, the interval in ms, and whether it is plausible. `quality` is the share of
    the last half minute that plausible ones cover. It is a quick guide: the analysis judges the beats again.
    """

    beats: list[tuple[float, float, bool]]
    rate_bpm: float | None
    quality: float | None
    problem: str


def live_signal(store: Store, session: sqlite3.Row, now_s: float) -> LiveSignal:
    rows = store.rows(f"{PACKETS} AND time_s > ? ORDER BY time_s, id", [session["id"], now_s - SHOWN_S])
    packets = [(now_s - time_s, json.loads(content)) for _, time_s, content in rows]
    beats: list[tuple[float, float, bool]] = []
    for ago_s, packet in packets:
        for place, rr_ms in enumerate(packet["rr_ms"], 1):
            is_steady = not beats or abs(rr_ms / beats[-1][1] - 1) <= LARGEST_CHANGE
            is_plausible = packet["touches_skin"] and is_steady and RR.low <= rr_ms <= RR.high
            beats.append((ago_s + sum(packet["rr_ms"][place:]) / 1000, rr_ms, is_plausible))
    if not packets or packets[-1][0] > SILENT_S:
        return LiveSignal(beats, None, None, "The strap is sending nothing.")
    if not packets[-1][1]["touches_skin"]:
        return LiveSignal(beats, None, None, "The strap has lost contact with the skin.")
    if not beats or beats[-1][0] > SILENT_S:
        return LiveSignal(beats, None, None, "The strap is sending no R-R intervals.")
    good_ms = [rr_ms for ago_s, rr_ms, is_plausible in beats if is_plausible and ago_s < JUDGED_S]
    quality = min(sum(good_ms) / 1000 / min(JUDGED_S, max(beats[0][0], 1)), 1)
    problem = "" if quality >= GOOD_SHARE else "The signal is poor. Check that the strap is moist and sits tight."
    return LiveSignal(beats, 60_000 / float(np.mean(good_ms[-8:])) if good_ms else None, quality, problem)


def file_beats(store: Store, number: int) -> None:
    """Write the session's packets that are in no file yet. After a kill, the same file is written again."""
    with _filing:
        session = sessions.session_numbered(store, number)
        if not (session and session["has_beats_to_file"]):
            return
        rows = store.rows(f"{PACKETS} AND id > ? ORDER BY time_s, id", [number, session["filed_event"]])
        if bursts := list(_bursts(rows)):
            with new_draft(store) as draft:
                draft.add(json.dumps({"bursts": bursts}).encode())
                keep_bursts(store, Person(session["person"], session["name"]), draft, f"{RECORDINGS}/{number}/")
        last = max((row["id"] for row in rows), default=session["filed_event"])
        with store.writing() as database:
            query = f"UPDATE lab_sessions SET filed_event = ?, has_beats_to_file = EXISTS ({PACKETS} AND id > ?) "
            database.execute(f"{query} WHERE id = ?", [last, number, last, number])


def file_waiting_beats(store: Store) -> None:
    """Those of sessions that have ended, or whose screen has fallen silent."""
    query = "SELECT id FROM lab_sessions WHERE has_beats_to_file AND (outcome != '' OR contact_s < ?)"
    for [number] in store.rows(query, [sessions.now_s() - ABANDONED_S]):
        file_beats(store, number)


def _bursts(rows: list[sqlite3.Row]) -> Iterator[dict[str, Any]]:
    """A packet's arrival is up to a second after its beats, so their times are rebuilt from the intervals."""
    from diurna.signals.beat_times import rebuild_times

    packets = [(row["time_s"], json.loads(row["content"])) for row in rows]
    beats = [(time_s, rr_ms) for time_s, packet in packets if packet["touches_skin"] for rr_ms in packet["rr_ms"]]
    if beats:
        arrival_s, rr_ms = (np.array(column, float) for column in zip(*beats, strict=True))
        time_ns, follows = rebuild_times((arrival_s * SECOND_NS).astype(np.int64), rr_ms)
        for own in np.split(np.arange(len(rr_ms)), np.flatnonzero(~follows)[1:]):
            start = datetime.fromtimestamp(time_ns[own[0]] / SECOND_NS - rr_ms[own[0]] / 1000, UTC)
            yield {"start": start.isoformat(), "rr_ms": rr_ms[own].tolist()}
