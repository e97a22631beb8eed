"""Actiwatch data as Actiware exports it: sections of properties and statistics, then a row for each epoch."""

import re
from contextlib import suppress
from datetime import datetime, timedelta, timezone
from itertools import product

import numpy as np
import pandas as pd

from diurna.core.errors import DiurnaError
from diurna.core.quality import Note
from diurna.core.recording import SECOND_NS, Recording, Signal
from diurna.readers.clock import offset_seconds, start_of
from diurna.readers.source import Source
from diurna.readers.tables.rows import as_utf8, head_as_utf8, read_rows, separator_in
from diurna.settings.study import StudySettings

NAME = "Actiware CSV"

TITLE = re.compile(rb"(?i)Actiware.{0,40}\(versi")
# Actiware writes in the computer's language. These are English, Dutch, German and French.
HEADINGS = {
    "line": "line|lijn|zeile|ligne",
    "date": "date|datum",
    "time": "time|tijd|zeit|heure",
    "activity": "activity|activiteit|aktivität|activité",
    "off_wrist": ".*(?:off-wrist|niet-om-pols|handgelenk|poignet).*",
    "light": "white light|wit licht|weißes licht|lumière blanche",
    "awake": "(?:sleep|slapen|schlaf|sommeil) ?/.*",
    "interval": "interval.*status|statut.*intervalle",
}
HEADING_ROW = re.compile(rf'(?im)^[" ]*(?:{HEADINGS["line"]})[" ]*[,;\t].*(?:{HEADINGS["activity"]}).*\n')
EPOCH = re.compile(r'(?im)^[^,;\t\n]*[,;\t][" ]*([1-9]\d{0,2})[" ]*[,;\t][" ]*se[ck][ou]nd')
OFFSET = re.compile(r'(?m)^[^,;\t\n]*[,;\t][" ]*([+-]?)(\d\d?):(\d\d)[" ]*[,;\t][" ]*\w+:[Mm]inut')
RESTING, EXCLUDED = "(?i)rest|rust|ruhe|repos|sleep|slaap|schlaf|sommeil", "(?i)exclu|uitge|ausge"
DATES = {"dmy": "%d %m %Y", "mdy": "%m %d %Y", "ymd": "%Y %m %d"}
YEARS = ("%Y", "%y")  # A spreadsheet may drop the century.
CLOCKS = ("%H %M %S", "%I %M %S %p", "%H %M", "%I %M %p")
# The rows' times may follow a change of the clocks, and a spreadsheet may have cut their seconds off.
CLOCK_SLACK_S = 3660


def recognises(source: Source) -> bool:
    return TITLE.search(head_as_utf8(source.head)[:512]) is not None


def read(source: Source, settings: StudySettings) -> Recording:
    text = as_utf8(source.read_bytes()).decode()
    headings = HEADING_ROW.search(text)
    header = text[: headings.start()] if headings else ""
    if not headings or not (epoch := EPOCH.search(header)):
        raise DiurnaError(
            f"{source.name} lacks the epoch length or the rows of epochs. Export it from Actiware with its properties "
            "and its epoch-by-epoch data, in English, Dutch, German or French."
        )
    rows, notes = _rows(source, headings[0], text[headings.end() :].encode())
    if rows.empty:
        return Recording(NAME, [], notes)
    # The watch counts epochs, so their numbers are right whatever became of the times.
    elapsed_s = (rows["line"] - rows["line"].iloc[0]).to_numpy(np.int64) * int(epoch[1])
    start = _start(source, rows, int(elapsed_s[-1]), settings.spelling_of("recordings").date_order)
    offset_s = None
    if offset := OFFSET.search(header):
        offset_s = offset_seconds(*offset.groups())
        start = start.replace(tzinfo=timezone(timedelta(seconds=offset_s)))
    start_ns, clock = start_of(start, settings.timezone)

    status = rows["interval"].fillna("ACTIVE") if "interval" in rows else pd.Series("ACTIVE", rows.index)
    excluded = status.str.match(EXCLUDED)
    notes.append(Note("dropped", "line", "lies in an interval that Actiware excludes", int(excluded.sum())))
    # Actiware scores any quiet epoch as sleep, but counts it only inside a rest interval.
    resting = status.str.match(RESTING)
    signals = []
    for channel, column, wanted in (
        ("activity", "activity", ~excluded),
        ("light_lux", "light", ~excluded),
        ("asleep", "awake", resting),
        ("worn", "off_wrist", np.ones(len(rows), np.bool_)),
    ):
        if column in rows:
            values = 1 - rows[column] if column in ("awake", "off_wrist") else rows[column]
            signal = Signal(channel, start_ns + elapsed_s * SECOND_NS, values.to_numpy(), clock)
            signals.append(signal.take(np.asarray(wanted)))
    return Recording(NAME, signals, notes, offset_s)


def _rows(source: Source, heading_row: str, body: bytes) -> tuple[pd.DataFrame, list[Note]]:
    """The numbered rows, with columns named as the keys of HEADINGS."""
    separator = separator_in(heading_row)
    cells = [cell.strip('" \r\n').lower() for cell in heading_row.split(separator)]
    names = {place: name for place, cell in enumerate(cells) for name in HEADINGS if re.fullmatch(HEADINGS[name], cell)}
    if len(set(names.values())) < len(names) or not {"date", "time", "activity"} <= set(names.values()):
        raise DiurnaError(f"{source.name} needs one column each for the date, time and activity. Export it again.")
    texts = [place for place, name in names.items() if name in ("date", "time", "interval")]
    rows, notes = read_rows(source.name, body, separator, len(cells), [at for at in names if at not in texts], texts)
    rows = rows.rename(columns=names)
    whole = rows[["line", "date", "time"]].notna().all(axis=1)
    return rows[whole], [*notes, Note("dropped", "line", "has no number, date or time", int((~whole).sum()))]


def _start(source: Source, rows: pd.DataFrame, span_s: int, date_order: str | None) -> datetime:
    """The first row's time, in the order of day and month that puts the last row `span_s` later."""
    ends = [re.sub(r"\W+", " ", f"{row.date} {row.time}").strip() for row in rows.iloc[[0, -1]].itertuples()]
    starts = set()
    for date, year, clock in product([DATES[date_order]] if date_order else DATES.values(), YEARS, CLOCKS):
        with suppress(ValueError):
            first, last = (datetime.strptime(end, f"{date.replace('%Y', year)} {clock}") for end in ends)
            if abs((last - first).total_seconds() - span_s) <= CLOCK_SLACK_S:
                starts.add(first)
    if len(starts) > 1:
        raise DiurnaError(
            f"{source.name} starts on {rows['date'].iloc[0]}, which can be read in two ways. Set date_order to "
            '"dmy" or "mdy" in study.toml.'
        )
    if not starts:
        raise DiurnaError(
            f"{source.name} runs from {ends[0][:30]!r} to {ends[1][:30]!r}, which are not the dates and times of its "
            "first and last epochs. Use the file as Actiware exported it, and check date_order if it is set."
        )
    return starts.pop()
