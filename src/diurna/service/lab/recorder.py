"""A device that records on its own. One press of its marker, noted on both clocks, lines its clock up."""

import re
import sqlite3
from contextlib import suppress
from pathlib import Path, PurePosixPath
from zipfile import BadZipFile, ZipFile, is_zipfile

import pandas as pd

from diurna.core.errors import DiurnaError
from diurna.service.store import Store

# Empatica's E4 lists its presses in this file, one a line, in UTC.
TAGS, MOST_TAGS_BYTES = "tags.csv", 1000
UNIX_TIME = re.compile(r"\d{9,10}(\.\d+)?")
DATE_AND_TIME = re.compile(r"20\d\d-\d\d-\d\d[ T]\d\d:\d\d:\d\d(\.\d+)? ?(Z|[+-]\d\d:?\d\d)?")


def note_marker(store: Store, session: sqlite3.Row, time_s: float) -> None:
    """A later press replaces an earlier one, until the clock is lined up."""
    if session["source"] != "recorder" or session["clock_shift_s"] is not None:
        raise DiurnaError("This session takes no marker now.")
    with store.writing() as database:
        database.execute("UPDATE lab_sessions SET marker_s = ? WHERE id = ?", [time_s, session["id"]])


def line_up(store: Store, session: sqlite3.Row, typed: str, zone: str | None) -> None:
    """`typed` is the marker's time on the device's clock. With no offset, it is in this `zone`."""
    if session["marker_s"] is None:
        raise DiurnaError("No marker was noted. Note one now, with the time that the device shows at that moment.")
    shift_s = session["marker_s"] - _unix_s(typed.strip(), zone)
    with store.writing() as database:
        database.execute("UPDATE lab_sessions SET clock_shift_s = ? WHERE id = ?", [shift_s, session["id"]])


def line_up_by_tags(store: Store, session: sqlite3.Row, name: str, upload: Path) -> None:
    """If the upload lists exactly one press. Otherwise the experimenter is asked for its time."""
    if session["marker_s"] is not None and session["clock_shift_s"] is None:
        with suppress(DiurnaError, BadZipFile, RuntimeError, NotImplementedError):
            line_up(store, session, _tags(name, upload).decode("ascii", "replace"), "UTC")


def _tags(name: str, upload: Path) -> bytes:
    if PurePosixPath(name).name == TAGS:
        with upload.open("rb") as file:
            return file.read(MOST_TAGS_BYTES)
    if is_zipfile(upload):
        with ZipFile(upload) as archive:
            if len(members := [own for own in archive.namelist() if PurePosixPath(own).name == TAGS]) == 1:
                with archive.open(members[0]) as member:
                    return member.read(MOST_TAGS_BYTES)
    return b""


def _unix_s(typed: str, zone: str | None) -> float:
    if UNIX_TIME.fullmatch(typed):
        return float(typed)
    if DATE_AND_TIME.fullmatch(typed):
        with suppress(ValueError):
            moment = pd.Timestamp(typed)
            if moment.tzinfo or zone:
                # A time that the clocks skip or repeat becomes NaT, which has no timestamp.
                return float((moment if moment.tzinfo else moment.tz_localize(zone, "NaT", "NaT")).timestamp())
    raise DiurnaError(
        f"{typed[:60]!r} is not one clear moment. Write it as 2024-03-01 14:30:05+01:00, or in Unix seconds."
    )
