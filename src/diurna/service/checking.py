"""Reading each uploaded file once, so that the team learns what is unreadable and commands know what is safe."""

import sqlite3
import time
from collections import defaultdict

from diurna.service.store import Store
from diurna.study.trial_reading import CappedReader

# After this long, the order is worked out anew.
ROUND_S = 5


class Checker:
    """Works through the uploads that wait. It keeps its process only while there is work."""

    def __init__(self, store: Store) -> None:
        self.store, self.reader, self.stopping = store, CappedReader(store.settings, yields=True), store.stopping
        self.spent_s = defaultdict[int, float](float)
        # The settings may have changed since these failed.
        self.again = [row["id"] for row in store.rows("SELECT id FROM uploads WHERE status NOT IN ('read', 'waiting')")]

    def check_waiting(self) -> None:
        """Whoever has taken the least time goes first, so that one person's slow files hold up nobody else's."""
        while not self.stopping.is_set() and self._has_more_after_a_round():
            pass

    def _has_more_after_a_round(self) -> bool:
        waiting = self.store.rows("SELECT id, person FROM uploads WHERE status = 'waiting' ORDER BY id")
        if not waiting and not self.again:
            self.reader.stop()
        turns = [upload for upload, _ in sorted(waiting, key=lambda row: self.spent_s[row["person"]])]
        round_ends_s = time.monotonic() + ROUND_S
        for upload in turns or ([self.again.pop()] if self.again else []):
            if row := self.store.find("SELECT id, person, name, path FROM uploads WHERE id = ?", [upload]):
                began_s = time.monotonic()
                self._check(row)
                self.spent_s[row["person"]] += time.monotonic() - began_s
            if time.monotonic() >= round_ends_s:
                return bool(turns)
        return False

    def _check(self, upload: sqlite3.Row) -> None:
        path = self.store.folder_of(upload["person"]) / upload["path"]
        if not self.stopping.is_set() and (finding := self.reader.read(path, upload["name"], self.stopping)):
            with self.store.writing() as database:
                database.execute(
                    "UPDATE uploads SET status = ?, reason = ?, format = ?, first_s = ?, last_s = ? WHERE id = ?",
                    [*finding, upload["id"]],
                )
