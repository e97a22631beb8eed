"""Actiwatch .AWD files: seven lines of header, then a line for each epoch that begins with its activity count."""

import re
from datetime import datetime

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from diurna.core.errors import DiurnaError
from diurna.core.recording import Recording, Signal
from diurna.readers.clock import start_of
from diurna.readers.source import Source
from diurna.readers.tables.rows import after_lines, as_utf8, head_lines, refuse_many_strays, top_lines
from diurna.settings.study import StudySettings

NAME = "Actiwatch AWD"

# The name, start date, start time, code of the epoch, age, serial number and sex.
HEADER_LINES = 7
EPOCHS_S = {"1": 15, "2": 30, "4": 60, "8": 120, "20": 300, "81": 2, "C1": 5, "C2": 10}
START = re.compile(r"\d\d?-[A-Za-z]{3}-\d{4} \d\d?:\d\d")
# Light or another sensor may follow the count, and then an M for a press of the button.
COUNT = r'^[" ]*(?P<count>\d{1,6})(?:[" ]*[,;\t].*|[" ]*M?[" ]*)$'


def recognises(source: Source) -> bool:
    return source.place.suffix.lower() == ".awd" or START.fullmatch(" ".join(top_lines(source.head)[1:3])) is not None


def read(source: Source, settings: StudySettings) -> Recording:
    content = as_utf8(source.read_bytes())
    _, date, time, code, *_ = [*head_lines(content, HEADER_LINES), "", "", ""]
    try:
        start = datetime.strptime(f"{date} {time}", "%d-%b-%Y %H:%M" + ":%S" * (time.count(":") == 2))
    except ValueError:
        raise DiurnaError(
            f"{source.name} has {date[:30]!r} and {time[:30]!r} on its second and third lines, where an AWD file has "
            "its start, such as 01-Oct-2009 and 17:00. Use the file as it was exported, with the month in English."
        ) from None
    if code.upper() not in EPOCHS_S:
        raise DiurnaError(
            f"{source.name} has {code[:30]!r} on its fourth line, which is no known code for the length of an epoch "
            f"({', '.join(EPOCHS_S)}). Export it as CSV."
        )
    lines = pd.Series(after_lines(content, HEADER_LINES).decode().split("\n"), dtype="str").str.strip(" \t\r,;\x1a")
    # An unreadable line keeps its place, so that the later epochs keep their times.
    found = pc.struct_field(pc.extract_regex(pa.array(lines[lines != ""]), COUNT), "count")
    counts = found.cast(pa.float64()).to_pandas()
    refuse_many_strays(source.name, int(counts.isna().sum()), int(counts.count()))
    start_ns, clock = start_of(start, settings.timezone)
    return Recording(NAME, [Signal.sampled("activity", counts.to_numpy(), start_ns, 1 / EPOCHS_S[code.upper()], clock)])
