"""Affectiva Q logs and exports: a text header with the start and rate, then a row for each sample."""

import re
from datetime import datetime, timedelta, timezone
from itertools import pairwise

from diurna.core.errors import DiurnaError
from diurna.core.quality import Note
from diurna.core.recording import Recording, Signal
from diurna.readers.clock import offset_seconds, start_of
from diurna.readers.source import Source
from diurna.readers.tables.rows import after_lines, as_utf8, head_as_utf8, head_lines, read_rows, separator_in
from diurna.settings.study import StudySettings

NAME = "Affectiva Q"

TITLE = re.compile(rb"File (?:Created|Exported) by Q\b")
RATE = re.compile(r"Sampling Rate:\W*(\d+(?:\.\d+)?)", re.IGNORECASE)
START = re.compile(
    r"Start Time:\W*(\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d(?:\.\d+)?)(?:\W*Offset: *([+-]?)(\d\d?):?(\d\d)?)?",
    re.IGNORECASE,
)
CHANNELS = {"x-axis": "acc_x_g", "y-axis": "acc_y_g", "z-axis": "acc_z_g", "celsius": "temp_c", "eda": "eda_us"}


def recognises(source: Source) -> bool:
    return TITLE.search(head_as_utf8(source.head)[:1024]) is not None


def read(source: Source, settings: StudySettings) -> Recording:
    """Sessions that were joined into one file each keep their own header."""
    content = as_utf8(source.read_bytes())
    starts = [content.rfind(b"\n", 0, title.start()) + 1 for title in TITLE.finditer(content)]
    sessions = [_session(source, content[a:b], settings) for a, b in pairwise([*starts, len(content)])]
    signals = [signal for session in sessions for signal in session.signals]
    return Recording(NAME, signals, [note for session in sessions for note in session.notes], sessions[0].utc_offset_s)


def _session(source: Source, content: bytes, settings: StudySettings) -> Recording:
    lines = head_lines(content)
    header = "\n".join(lines)
    rate, stated = RATE.search(header), START.search(header)
    names_row = next((row for row, line in enumerate(lines) if re.search("eda ?\\(|-axis", line.lower())), None)
    if rate is None or stated is None or names_row is None or not float(rate[1]):
        raise DiurnaError(
            f"{source.name} is an Affectiva Q file without a readable `Sampling Rate`, `Start Time` or row of column "
            "names. Use the file as it was exported."
        )
    names = [name.strip() for name in re.split(r"[|,;\t]", lines[names_row].lower())]
    wanted = {index: channel for index, name in enumerate(names) for key, channel in CHANNELS.items() if key in name}
    first_row = next((row for row in range(names_row + 1, len(lines)) if lines[row].strip("-")), len(lines) - 1)
    separator = separator_in(lines[first_row])
    rows, notes = read_rows(source.name, after_lines(content, first_row), separator, len(names), wanted)

    start, offset_s = datetime.fromisoformat(stated[1]), None
    if names[0] == "time" and (shown := re.match(r"(\d\d?):(\d\d):(\d\d(?:\.\d+)?)[,;\t]", lines[first_row])):
        # An export of a selection begins later than the session that its header describes.
        midnight = start.replace(hour=0, minute=0, second=0, microsecond=0)
        first = midnight + timedelta(hours=int(shown[1]), minutes=int(shown[2]), seconds=float(shown[3]))
        start = first + timedelta(days=first < start - timedelta(minutes=1))
    if stated[3]:
        offset_s = offset_seconds(*stated.groups()[1:])
        start = start.replace(tzinfo=timezone(timedelta(seconds=offset_s)))
    else:
        notes.append(Note("noted", "file", "states no offset from UTC, so its start is taken as local time"))
    start_ns, clock = start_of(start, settings.timezone)
    signals = [Signal.sampled(name, rows[i].to_numpy(), start_ns, float(rate[1]), clock) for i, name in wanted.items()]
    return Recording(NAME, signals, notes, offset_s)
