"""Quality as data: whatever is dropped or repaired leaves a note that can be counted."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import pandas as pd

from diurna.core.wording import legible

Action = Literal["dropped", "repaired", "noted"]
IN_NO_TABLE = "has recordings, and is in no table"


@dataclass(frozen=True)
class Note:
    """`count` of `unit` (file, line, sample, beat, window, minute, day, report...) met `action` for `reason`.

    Keep varying numbers out of `reason` where you can, so that notes add up. Whoever knows the person,
    file or date (ISO) fills it in.
    """

    action: Action
    unit: str
    reason: str
    count: int = 1
    channel: str = ""
    person: str = ""
    file: str = ""
    date: str = ""


QUALITY_COLUMNS = ["person", "file", "date", "channel", "action", "unit", "count", "reason"]


def quality_table(notes: Iterable[Note]) -> pd.DataFrame:
    """The rows of `quality.csv`. Notes that count nothing are left out."""
    rows = [vars(note) | {"file": legible(note.file), "reason": legible(note.reason)} for note in notes if note.count]
    return pd.DataFrame(rows, columns=QUALITY_COLUMNS).astype(
        dict.fromkeys(QUALITY_COLUMNS, "str") | {"count": "int64"}
    )


def like_errors(notes: pd.DataFrame) -> list[pd.DataFrame]:
    """Quality rows in groups that differ only in their paths, numbers and quotations, the largest first."""
    kinds = [
        re.sub(r"\S*[/\\]\S*|'[^']*'|\d+", "", reason.replace(file, "").replace(file.rpartition("/")[2], ""))
        for file, reason in zip(notes["file"], notes["reason"], strict=True)
    ]
    groups = notes.groupby([notes["channel"], pd.Series(kinds, notes.index, "str")], sort=False)
    return sorted((group for _, group in groups), key=len, reverse=True)
