"""When each analysis is due, and the process that it runs in. A failure is kept, for the team to see."""

import multiprocessing
import os
import signal
import sqlite3
import threading
import time
from contextlib import suppress
from datetime import datetime, timedelta
from multiprocessing.connection import Connection
from pathlib import Path
from zoneinfo import ZoneInfo

import psutil

from diurna.core.errors import DiurnaError, explaining_machine_faults
from diurna.core.progress import log
from diurna.core.wording import legible
from diurna.core.workers import begin_worker
from diurna.service.store import Store, audit
from diurna.service.team.findings import Findings, keep_findings
from diurna.settings import Overrides
from diurna.study.item9 import TABLES
from diurna.study.received import Received
from diurna.study.sources import find_feeds

# Each is a function in `analyses`.
TITLES = {
    "item9": "Reading item 9 from the study's own tables",
    "compliance": "Counting wear and answers",
    "model": "Applying the model",
}
FIRST_AFTER_S, COMPLIANCE_EVERY_S, RETRY_AFTER_S = 60, 15 * 60, 60 * 60
LOOK_EVERY_S, TIDYING_S = 0.2, 5
KILLED = "Its process was ended, most likely because memory ran out."


def read_own_item9(store: Store) -> None:
    """It has a thread to itself, so that it never waits for the recordings to be read."""
    job = _job(store, "item9")
    feeds = find_feeds(store.folder.parent, store.settings, Received(), lenient=True)
    tables, changes_s = [part.path for feed in feeds if feed.table in TABLES for part in feed.parts], list[float]()
    for path in tables:
        with suppress(OSError):  # A table that is out of reach must not hide the answers in the others.
            changes_s += [path.stat().st_ctime, path.stat().st_mtime]
    # A folder that is moved in keeps its files' times, so the tables are also read each hour.
    wanted_s = max([time.time() - RETRY_AFTER_S, *(moment_s for moment_s in changes_s if moment_s < time.time())])
    if (tables or (job and job["problem"])) and _is_due(job, wanted_s):
        run_job(store, "item9")


def analyse_when_due(store: Store) -> None:
    first = store.find("SELECT enrolled_s FROM people ORDER BY number LIMIT 1", [])
    job = _job(store, "compliance")
    if not first or (not job and time.time() - first[0] < FIRST_AFTER_S):
        return
    if _is_due(job, 0) or (job and time.time() - job["ended_s"] > COMPLIANCE_EVERY_S):
        run_job(store, "compliance")
    if store.settings.service.model and _is_due(_job(store, "model"), last_night_s(store)):
        run_job(store, "model")


def last_night_s(store: Store) -> float:
    now = datetime.now(ZoneInfo(store.settings.timezone or "UTC"))
    night = datetime.combine(now.date(), store.settings.service.schedule.nightly_at, now.tzinfo)
    return (night if night <= now else night - timedelta(days=1)).timestamp()


def ask_for_update(store: Store, actor: str) -> None:
    names = [["item9"], ["compliance"], *[["model"]] * bool(store.settings.service.model)]
    with store.writing() as database:
        database.executemany("INSERT OR IGNORE INTO jobs (name) VALUES (?)", names)
        database.execute("UPDATE jobs SET asked_s = ?", [time.time()])
        audit(database, actor, "asked for an update")


def run_job(store: Store, name: str) -> None:
    if store.stopping.is_set():
        return
    with store.writing() as database:
        database.execute("INSERT OR IGNORE INTO jobs (name) VALUES (?)", [name])
        database.execute("UPDATE jobs SET started_s = ? WHERE name = ?", [started_s := time.time(), name])
    outcome = _in_another_process(name, store.study, store.overrides, store.stopping)
    if isinstance(outcome, Findings):
        keep_findings(store, name, outcome)
    elif outcome:
        with store.writing() as database:
            # A withdrawal can make it fail, and the message may then name that person. It is simply run again.
            if not database.execute("SELECT 1 FROM withdrawals WHERE withdrawn_s >= ?", [started_s]).fetchone():
                row = time.time(), outcome, name
                database.execute("UPDATE jobs SET ended_s = ?, problem = ? WHERE name = ?", row)
                log.error("%s failed. /staff has the reason.", TITLES[name])


def _job(store: Store, name: str) -> sqlite3.Row | None:
    return store.find("SELECT * FROM jobs WHERE name = ?", [name])


def _is_due(job: sqlite3.Row | None, wanted_s: float) -> bool:
    """Unless a run has begun since it was wanted or asked for, and has ended. One that failed is tried again."""
    if not job or not job["ended_s"]:
        return True
    started_s = job["started_s"] or job["ended_s"]
    has_waited = bool(job["problem"]) and time.time() - job["ended_s"] > RETRY_AFTER_S
    return bool(has_waited or not max(wanted_s, job["asked_s"] or 0) <= started_s <= job["ended_s"])


def _in_another_process(name: str, study: Path, overrides: Overrides, stop: threading.Event) -> Findings | str | None:
    """What it found, or why it failed. None if the service is stopping."""
    context = multiprocessing.get_context("spawn")
    pipe, theirs = context.Pipe(duplex=False)
    process = context.Process(target=_analyse, args=(theirs, name, study, overrides, os.getpid()))
    with pipe:
        with theirs:
            process.start()
        try:
            while not pipe.poll(LOOK_EVERY_S):
                if stop.is_set():
                    return None
            outcome: Findings | str = pipe.recv()
            process.join(TIDYING_S)
        except (EOFError, OSError):
            process.join()
            # A service manager may end this process a moment before it ends the service.
            return None if stop.is_set() or process.exitcode == -signal.SIGTERM else KILLED
        finally:
            process.kill()
            process.join()
    return outcome


def _analyse(pipe: Connection, name: str, study: Path, overrides: Overrides, parent: int) -> None:
    begin_worker(parent)
    psutil.Process().nice(getattr(psutil, "BELOW_NORMAL_PRIORITY_CLASS", 19))
    # Warnings and tracebacks could put health data into the service's log.
    silence = os.open(os.devnull, os.O_WRONLY)
    for stream in (1, 2):
        os.dup2(silence, stream)
    try:
        with explaining_machine_faults():
            from joblib import cpu_count

            from diurna.service.team import analyses

            # One core stays free for the participants.
            os.environ.setdefault("DIURNA_JOBS", str(max(cpu_count() - 1, 1)))
            pipe.send(getattr(analyses, name)(study, overrides))
    except (DiurnaError, OSError) as error:
        pipe.send(legible(str(error)))
    except Exception as error:
        pipe.send(legible(f"This is a fault in Diurna. {type(error).__name__}: {error}"))
