"""ActiGraph .agd files: an SQLite database with the counts of each epoch, on the device's local clock."""

import sqlite3
from contextlib import closing
from datetime import datetime, timedelta

import numpy as np
import pandas as pd

from diurna.core.errors import DiurnaError
from diurna.core.recording import Recording, Signal
from diurna.readers.clock import start_of
from diurna.readers.formats.actigraph import CHANNELS
from diurna.readers.series import without_zero_rates
from diurna.readers.source import Source
from diurna.settings.study import StudySettings

NAME = "ActiGraph AGD"

# ActiLife counts ticks from the year 1.
TICK_NS, TICKS_TO_1970 = 100, 621_355_968_000_000_000


def recognises(source: Source) -> bool:
    is_database = source.head.startswith(b"SQLite format 3\0")
    return is_database and (source.place.suffix.lower() == ".agd" or b"dataTimestamp" in source.head)


def read(source: Source, settings: StudySettings) -> Recording:
    content = source.read_bytes()
    # SQLite would read the missing part of a page as zeros. The header has the size of a page, and their number.
    if len(content) < int.from_bytes(content[16:18]) * int.from_bytes(content[28:32]):
        raise DiurnaError(f"{source.name} is shorter than it says, so it is damaged or cut short. Copy it again.")
    with closing(sqlite3.connect(":memory:")) as database:
        database.deserialize(content)
        # A view of that name would run whatever query the file holds.
        if not database.execute("SELECT 1 FROM sqlite_master WHERE type = 'table' AND name = 'data'").fetchone():
            raise DiurnaError(f"{source.name} has no table of epochs. Make it again in ActiLife.")
        rows = pd.read_sql_query("SELECT * FROM data WHERE typeof(dataTimestamp) = 'integer'", database)
    if rows.empty:
        return Recording(NAME, [])
    ticks = rows["dataTimestamp"].to_numpy(np.int64)
    start = datetime(1970, 1, 1) + timedelta(microseconds=(int(ticks[0]) - TICKS_TO_1970) * TICK_NS // 1000)
    start_ns, clock = start_of(start, settings.timezone)
    time_ns = start_ns + (ticks - ticks[0]) * TICK_NS
    signals = [
        Signal(CHANNELS[name.lower()], time_ns, pd.to_numeric(rows[name], errors="coerce").to_numpy(float), clock)
        for name in rows.columns
        if name.lower() in CHANNELS
    ]
    return Recording(NAME, without_zero_rates(signals))
