"""Reading each uploaded file once, so that the team learns what is unreadable and commands know what is safe."""

import sqlite3

from diurna.service.store import Store
from diurna.study.trial_reading import CappedReader


class Checker:
    """Works through the uploads that wait. It keeps its process only while there is work."""

    def __init__(self, store: Store) -> None:
        self.store, self.reader, self.stopping = store, CappedReader(store.settings, yields=True), store.stopping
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
