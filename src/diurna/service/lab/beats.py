"""The strap's packets: as a signal for the experimenter to watch, and then as a recording of the person's."""

import json
import sqlite3
import threading
from typing import NamedTuple

import numpy as np

from diurna.core.channels import KNOWN_CHANNELS
from diurna.service.lab import sessions
from diurna.service.lab.packets import Packet, bursts_of
from diurna.service.store import Person, Store
from diurna.service.uploads import keep_bursts, new_draft
from diurna.study.lab import recordings_folder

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
    packets = _packets(rows)
    beats: list[tuple[float, float, bool]] = []
    for packet in packets:
        for place, rr_ms in enumerate(packet.rr_ms, 1):
            is_steady = not beats or abs(rr_ms / beats[-1][1] - 1) <= LARGEST_CHANGE
            is_plausible = packet.touches_skin and is_steady and RR.low <= rr_ms <= RR.high
            beats.append((now_s - packet.arrival_s + sum(packet.rr_ms[place:]) / 1000, rr_ms, is_plausible))
    if not packets or now_s - packets[-1].arrival_s > SILENT_S:
        return LiveSignal(beats, None, None, "The strap is sending nothing.")
    if not packets[-1].touches_skin:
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
        if bursts := list(bursts_of(_packets(rows))):
            with new_draft(store, person := Person(session["person"], session["name"])) as draft:
                draft.add(json.dumps({"bursts": bursts}).encode())
                keep_bursts(store, person, draft, recordings_folder(number))
        last = max((row["id"] for row in rows), default=session["filed_event"])
        with store.writing() as database:
            query = f"UPDATE lab_sessions SET filed_event = ?, has_beats_to_file = EXISTS ({PACKETS} AND id > ?) "
            database.execute(f"{query} WHERE id = ?", [last, number, last, number])


def file_waiting_beats(store: Store) -> None:
    """Those of sessions that have ended, or whose screen has fallen silent."""
    query = "SELECT id FROM lab_sessions WHERE has_beats_to_file AND (outcome != '' OR contact_s < ?)"
    for [number] in store.rows(query, [sessions.now_s() - ABANDONED_S]):
        file_beats(store, number)


def _packets(rows: list[sqlite3.Row]) -> list[Packet]:
    return [Packet(row["time_s"], **json.loads(row["content"])) for row in rows]
