"""What a model gave for each of a study's days, kept so that a nightly job asks it about the new days alone.

Each row has a key: a number that changes with all that it was computed from, as `StudyFeatures.day_keys` do.
"""

import hashlib
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from diurna.core.arrays import Ints
from diurna.core.locks import locked
from diurna.core.storage import digest, read_part, remove, write_sealed
from diurna.features.tables import Columns, packed, unpacked
from diurna.study.cache_folder import shared_folder

if TYPE_CHECKING:
    from diurna.features.study import StudyFeatures

# In the cache's shared folder, which is deleted when someone leaves the study.
FOLDER = "by-day"


def key_of(text: str) -> int:
    """Keys are combined by adding them, and the sum wraps round."""
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:8], signed=True)


class KeptRows:
    """The rows with some `keys`, of which `is_missing` marks those that must be computed.

    They are in one file for everyone, since a file for each person would cost more than the new day does. Other rows
    stay in it if their keys are among the `current`.
    """

    def __init__(self, features: "StudyFeatures", name: str, keys: Ints, current: Ints) -> None:
        self._keys, self._current = keys, current
        shared = shared_folder(features.cache_folder, features.study.people.index)
        self._path = shared / FOLDER / digest(name) if shared else None
        self._kept = unpacked(part) if self._path and (part := read_part(self._path, 1)) else {"key": keys[:0]}
        self.is_missing = ~pd.Index(keys).isin(self._kept["key"])

    def completed(self, new: Columns) -> Columns:
        """All the rows, given the missing ones."""
        table = self._kept
        if self.is_missing.any():
            stays = pd.Index(table["key"]).isin(np.concatenate([self._current, self._keys]))
            new = {"key": self._keys[self.is_missing]} | new
            table = {name: np.concatenate([table[name][stays], new[name]]) for name in new} if stays.any() else new
            self._write(table)
        rows = pd.Index(table["key"]).get_indexer(self._keys)
        return {name: values[rows] for name, values in table.items() if name != "key"}

    def _write(self, table: Columns) -> None:
        """Not if someone has left the study since this job began."""
        if self._path and self._path.parents[1].exists():
            with locked(self._path.parent.with_suffix(".lock")):
                self._path.parent.mkdir(exist_ok=True)
                for draft_of_killed_job in self._path.parent.glob(".*"):
                    remove(draft_of_killed_job)
                write_sealed(None, self._path, [packed(table, compressed=False)])
