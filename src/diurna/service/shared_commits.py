"""Writes that come at the same time share one commit, and so one wait for the disk."""

import sqlite3
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import AbstractContextManager

Write = Callable[[sqlite3.Connection], bool]


class SharedCommits:
    """Whichever thread finds no commit under way makes the next, for all that have queued meanwhile."""

    def __init__(self, writing: Callable[[], AbstractContextManager[sqlite3.Connection]]) -> None:
        self.writing, self.turn, self.is_committing = writing, threading.Condition(), False
        self.queued: list[tuple[Write, Future[bool]]] = []

    def write(self, write: Write) -> bool:
        """What `write` gives, once it is on disk. It may break a constraint only before it changes a row."""
        outcome, batch = Future[bool](), []
        with self.turn:
            self.queued.append((write, outcome))
            self.turn.wait_for(lambda: outcome.done() or not self.is_committing)
            if not outcome.done():
                batch, self.queued, self.is_committing = self.queued, [], True
        if batch:
            try:
                self._commit(batch)
            finally:
                with self.turn:
                    self.is_committing = False
                    self.turn.notify_all()
        return outcome.result()

    def _commit(self, batch: list[tuple[Write, Future[bool]]]) -> None:
        written = {}
        try:
            with self.writing() as database:
                for write, outcome in batch:
                    try:
                        written[outcome] = write(database)
                    except sqlite3.IntegrityError as error:  # That person has just withdrawn. The others go on.
                        outcome.set_exception(error)
        except BaseException as error:
            for outcome in (outcome for _, outcome in batch if not outcome.done()):
                outcome.set_exception(error)
        else:
            for outcome, result in written.items():
                outcome.set_result(result)
