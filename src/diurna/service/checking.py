"""Reading each uploaded file once, in another process and under caps, so that the team learns what is unreadable."""

import multiprocessing
import signal
import sqlite3
import threading
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path

import psutil

from diurna.core.errors import DiurnaError
from diurna.core.recording import SECOND_NS
from diurna.core.wording import legible
from diurna.readers.source import Source
from diurna.service.store import Store
from diurna.service.uploads import Finding
from diurna.settings import Settings
from diurna.study.reading import read_file_in_parts

LOOK_EVERY_S = 0.05
CRASHED = Finding("set aside", "Reading it made the reader fail. It is kept, and left out of the study.")


class Checker:
    """Works through the uploads that wait. It keeps its process only while there is work."""

    def __init__(self, store: Store) -> None:
        self.store, self.reader, self.stopping = store, _Reader(store.settings), threading.Event()
        # The settings may have changed since these failed.
        self.again = [row["id"] for row in store.rows("SELECT id FROM uploads WHERE status NOT IN ('read', 'waiting')")]

    def check_waiting(self) -> None:
        waiting = [row["id"] for row in self.store.rows("SELECT id FROM uploads WHERE status = 'waiting' ORDER BY id")]
        if not waiting and not self.again:
            self.reader.stop()
        for upload in waiting or ([self.again.pop()] if self.again else []):
            if row := self.store.find("SELECT id, person, name, path FROM uploads WHERE id = ?", [upload]):
                self._check(row)

    def _check(self, upload: sqlite3.Row) -> None:
        path = self.store.folder_of(upload["person"]) / upload["path"]
        if not self.stopping.is_set() and (finding := self.reader.read(path, upload["name"], self.stopping)):
            with self.store.writing() as database:
                database.execute(
                    "UPDATE uploads SET status = ?, reason = ?, format = ?, first_s = ?, last_s = ? WHERE id = ?",
                    [*finding, upload["id"]],
                )


class _Reader:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.running: tuple[multiprocessing.process.BaseProcess, Connection] | None = None

    def read(self, path: Path, name: str, stopping: threading.Event) -> Finding | None:
        """None if the file was not at fault and should be tried again."""
        process, pipe = self.running or self._start()
        limits, watched = self.settings.service.limits, psutil.Process(process.pid)
        try:
            began_s = sum(watched.cpu_times()[:2])
            pipe.send((path, name))
            while not pipe.poll(LOOK_EVERY_S):
                if sum(watched.cpu_times()[:2]) - began_s > limits.reading_s:
                    return self._give_up(f"{limits.reading_s:g} s", "reading_s")
                if watched.memory_info().rss > limits.reading_mb * 1e6:
                    return self._give_up(f"{limits.reading_mb:g} MB", "reading_mb")
                if stopping.is_set():
                    return None
            finding: Finding | None = pipe.recv()
        except (EOFError, ConnectionError, psutil.NoSuchProcess):
            # A service manager may end this process a moment before it ends the service.
            is_ours = self.stop() == -signal.SIGTERM or stopping.is_set()
            return None if is_ours else CRASHED
        return finding

    def _start(self) -> tuple[multiprocessing.process.BaseProcess, Connection]:
        context = multiprocessing.get_context("spawn")
        pipe, theirs = context.Pipe()
        process = context.Process(target=_serve_requests, args=(theirs, self.settings), daemon=True)
        process.start()
        theirs.close()
        pipe.recv()  # Its imports do not count against the first file.
        self.running = process, pipe
        return self.running

    def _give_up(self, amount: str, setting: str) -> Finding:
        self.stop()
        cure = f"If it is sound, raise service.limits.{setting} and start the service again."
        return Finding("set aside", f"Reading it takes over {amount}, so it is left out of the study. {cure}")

    def stop(self) -> int | None:
        """End the process, if there is one, and give its exit code."""
        if not self.running:
            return None
        (process, pipe), self.running = self.running, None
        process.kill()
        process.join()
        pipe.close()
        return process.exitcode


def _serve_requests(pipe: Connection, settings: Settings) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    psutil.Process().nice(getattr(psutil, "BELOW_NORMAL_PRIORITY_CLASS", 19))
    with suppress(EOFError, ConnectionError):
        pipe.send(None)
        while True:
            path, name = pipe.recv()
            pipe.send(_finding(path, name, settings))


def _finding(path: Path, name: str, settings: Settings) -> Finding | None:
    """Reads it as the study will. No traceback is printed, since one could show health data."""
    format_name, ends_s, has_samples, reasons = "", [], False, list[str]()
    try:
        for part in read_file_in_parts(Source(path, path.name), name, settings, settings.timezone):
            format_name, signals = part.format, [own for own in part.signals if len(own)]
            has_samples |= bool(signals)
            ends_s += [int(own.time_ns[at]) / SECOND_NS for own in signals if own.clock != "none" for at in (0, -1)]
            reasons += [note.reason for note in part.notes if note.action == "dropped"][:1]
    except DiurnaError as error:
        return Finding("unreadable", legible(str(error)))
    except OSError:
        return None
    except Exception:
        return CRASHED
    if reasons and not has_samples:
        return Finding("unreadable", legible(f"Nothing in it can be used: {reasons[0]}"), format_name)
    return Finding("read", "", format_name, min(ends_s, default=None), max(ends_s, default=None))
