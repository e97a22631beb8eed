"""Quality as data: whatever is dropped or repaired leaves a note that can be counted."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from operator import attrgetter
from typing import Literal

import pandas as pd

from diurna.core.wording import legible

Action = Literal["dropped", "repaired", "noted"]


class Cause(StrEnum):
    """Why a window is refused, and the notes' reasons that code acts on. A value is the text of a `reason` column."""

    NO_BEATS = "no beats"
    FEW_BEATS = "too few beats"
    UNCERTAIN_BEATS = "the beats are too irregular or uncertain to trust"
    IRREGULAR = "the intervals are too irregular to measure variability"
    NO_CONDUCTANCE = "no usable conductance"
    EXERCISE = "exercise"
    CLOCK_NOT_SET = "has no real date: the device's clock was not set"
    LAID_APART = "has no clock time, so the files follow one another by name, an hour apart"
    IN_NO_TABLE = "has recordings, and is in no table"
    LACKS_A_CHANNEL = "the model was fitted with this channel, and this person has none of it"
    SAME_AS_ANOTHER = "has the very same values as another person on that date"
    RATED_AT_ANOTHER_TIME = "has ratings and recordings that lie over two weeks apart"


@dataclass(frozen=True)
class Note:
    """`count` of `unit` (file, line, sample, beat, window, minute, day, report...) met `action` for `reason`.

    `reason` is a message, or a `Cause` if code acts on it. Keep varying numbers out of it where you can, so that notes
    add up. Whoever knows the person, file or date (ISO) fills it in.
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
    notes = [note for note in notes if note.count]
    columns = {name: list(map(attrgetter(name), notes)) for name in QUALITY_COLUMNS}
    columns |= {name: list(map(legible, columns[name])) for name in ("file", "reason")}
    return pd.DataFrame({name: pd.array(own, "int64" if name == "count" else "str") for name, own in columns.items()})
