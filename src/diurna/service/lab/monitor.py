"""All that the experimenter's screen shows of a session, at one moment."""

import sqlite3
from typing import Any

from diurna.service.lab import sessions
from diurna.service.lab.beats import SILENT_S, live_signal
from diurna.service.lab.protocol import SCALES
from diurna.service.store import Store
from diurna.study.lab import Progress, answers_about, recordings_folder, why_left_out

STEP_NAMES = {
    "welcome": "Welcome",
    "practice": "Practice",
    "break": "Breathing",
    "before": "Rating",
    "instructions": "Instructions",
    "blank": "Blank screen",
    "sitting": "Sitting",
    "arithmetic": "Arithmetic",
    "video": "Video",
    "after": "Rating",
    "seen": "Seen before?",
}


def describe_session(store: Store, session: sqlite3.Row) -> dict[str, Any]:
    steps, now_s = sessions.progress(store, session), sessions.now_s()
    current = next((own for own in steps if own.start_s and not own.end_s), None)
    signal = live_signal(store, session, session["ended_s"] or now_s)
    is_live = bool(session["contact_s"]) and not session["outcome"]
    if not is_live:
        problem = ""
    elif now_s - session["contact_s"] > SILENT_S:
        problem = "The participant's screen does not answer. If only its connection is lost, it goes on by itself."
    else:
        problem = session["screen_problem"] or (signal.problem if current and session["source"] != "recorder" else "")
    waiting = "Setting up the participant's screen" if session["contact_s"] else "Waiting for the participant's screen"
    doing = STEP_NAMES[current.step.kind] if current else waiting
    return {
        "stage": session["outcome"].capitalize() or doing,
        "has_ended": bool(session["outcome"]),
        "ends_s": current.start_s + current.step.seconds if current and current.start_s and current.step.seconds else 0,
        "code": session["code"] if session["code"] and session["code_expires_s"] > now_s else "",
        "problem": problem,
        "signal": signal._asdict(),
        "rows": [_row(session, steps, own) for own in steps if own.step.seconds or own.step.label],
        "marker_s": session["marker_s"],
        "clock_shift_s": session["clock_shift_s"],
        "files": _files(store, session, steps) if session["source"] == "recorder" else [],
    }


def _row(session: sqlite3.Row, steps: list[Progress], own: Progress) -> dict[str, Any]:
    answers, remarks = answers_about(steps, own) if own.step.label else {}, []
    is_current = bool(own.start_s and not own.end_s and not session["outcome"])
    if own.trials:
        remarks.append(f"{own.right_answers} of {len(own.trials)} right ({own.right_answers / len(own.trials):.0%}).")
    if own.interrupted_by:
        remarks.append(f"Interrupted by {own.interrupted_by}.")
    if own.step.label and own.start_s and session["outcome"] and (why := why_left_out(session, steps, own)):
        remarks.append(f"Left out: {why}.")
    ratings = {scale: [answers.get(f"{scale}_{when}") for when in ("before", "after")] for scale in SCALES}
    return {
        "name": STEP_NAMES[own.step.kind] + (f" ({own.step.label})" if own.step.label else ""),
        "seconds": own.step.seconds or (own.end_s and own.start_s and own.end_s - own.start_s),
        "state": "now" if is_current else "done" if own.end_s else "stopped" if own.start_s else "",
        **{scale: " → ".join(str(point) for point in points if point) for scale, points in ratings.items()},
        "remarks": " ".join(remarks),
    }


def _files(store: Store, session: sqlite3.Row, steps: list[Progress]) -> list[str]:
    """A sentence for each upload, which says whether it lies in the session's time."""
    times_s = [time_s for own in steps for time_s in (own.start_s, own.end_s) if time_s]
    query = "SELECT * FROM uploads WHERE person = ? AND instr(name, ?) = 1 ORDER BY id"
    found, shift_s, folder = [], session["clock_shift_s"], recordings_folder(session["id"])
    for row in store.rows(query, [session["person"], folder]):
        if row["status"] != "read":
            finding = row["reason"] or "stored, and waiting to be read."
        elif row["first_s"] is None:
            finding = "has no samples with a clock time."
        elif shift_s is None or not times_s:
            finding = f"read as {row['format']}."
        elif row["first_s"] + shift_s < max(times_s) and row["last_s"] + shift_s > min(times_s):
            finding = f"read as {row['format']}, and lies in the session."
        else:
            finding = "lies outside the session. Check the file, and the marker's time."
        found.append(f"{row['name'].removeprefix(folder)}: {finding}")
    return found
