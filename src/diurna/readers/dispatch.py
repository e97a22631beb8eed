"""Reading any file, zip or folder: the format is told from the content."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Protocol, cast

import numpy as np

from diurna.core.errors import DiurnaError, is_machine_fault, working_on
from diurna.core.local_time import offset_zone
from diurna.core.quality import Cause, Note
from diurna.core.recording import Recording, Signal, Stay
from diurna.readers import extras
from diurna.readers.archive import Unpacking, is_archive, members
from diurna.readers.clock import YEAR_NS, settle
from diurna.readers.folders import list_files
from diurna.readers.formats import (
    actigraph,
    actigraph_agd,
    actigraph_gt3x,
    actiware,
    actiwatch_awd,
    affectiva_q,
    apple_health,
    axivity,
    bursts,
    edf,
    embrace_avro,
    embrace_csv,
    empatica_e4,
    fit,
    fitbit,
    geneactiv,
    plain,
    polar_hrm,
    polar_logger,
    rr_text,
    wfdb_beats,
    wfdb_waves,
)
from diurna.readers.gathering import gather_recordings, join_channels
from diurna.readers.limits import MAX_COLUMNS, MAX_SPAN_YEARS, refuse_above
from diurna.readers.overlap import count_once
from diurna.readers.parts import LONG_TEXT_BYTES, waves_first
from diurna.readers.shelf import Shelf, taken_back
from diurna.readers.source import Source
from diurna.readers.stamps import time_samples
from diurna.readers.tables.files import PARQUET_START
from diurna.settings.study import StudySettings


class Format(Protocol):
    """A module that reads one format. It gives samples in file order, on the clock that the file uses."""

    NAME: str

    def recognises(self, source: Source) -> bool: ...

    def read(self, source: Source, settings: StudySettings) -> Recording: ...


class LongFormat(Format, Protocol):
    """One that can also give a file in parts, so that a week at 100 Hz need not fit in memory.

    If it gives no samples that way, the file is read whole.
    """

    def read_parts(self, source: Source, settings: StudySettings) -> Iterator[Recording]: ...


# These are always read in parts, and other long formats once a file is large.
RAW_FORMATS: list[LongFormat] = [axivity, geneactiv, actigraph_gt3x]
# The first to recognise a file reads it, so those with the loosest test come last.
FORMATS: list[Format] = [
    embrace_avro,
    bursts,
    fit,
    edf,
    *RAW_FORMATS,
    actigraph_agd,
    actiware,
    actiwatch_awd,
    apple_health,
    empatica_e4,
    affectiva_q,
    actigraph,
    polar_hrm,
    polar_logger,
    embrace_csv,
    fitbit,
    extras,
    wfdb_waves,
    wfdb_beats,
    rr_text,
    plain,
]


def companion(path: Path) -> Path | None:
    """The file beside this one, if there is any, that changes how it is read."""
    name = fitbit.stages_name(path.name) or wfdb_beats.header_name(path.stem)
    return beside if (beside := path.with_name(name)).is_file() else None


def read_recording(path: Path | Source, settings: StudySettings, timezone: str | None = None) -> Recording:
    """One file or zip, as one sorted signal a channel. Members of a zip that overlap count once.

    Local times are turned to UTC if a zone is given here or in the settings. Raises DiurnaError if nothing can be
    read; an unreadable member among readable ones leaves a note.
    """
    return _counted_once(read_each_file(path, settings, timezone), path.name, settings)


def read_in_parts(file: Path | Source, settings: StudySettings, timezone: str | None = None) -> Iterator[Recording]:
    """What `read_recording` gives, but with the waves of a long file a few hours at a time."""
    source = file if isinstance(file, Source) else Source(file, file.name)
    settings = _in_zone(settings, timezone)
    if parts := _long_parts(source, settings):
        yield from parts
        return
    with Shelf() as shelf:
        for part in taken_back(read_each_file(source, settings, shelf=shelf)):
            yield _counted_once(part, source.name, settings)


def read_each_file(
    path: Path | Source, settings: StudySettings, timezone: str | None = None, shelf: Shelf | None = None
) -> Recording:
    """A file, zip or folder with each file's own signals, as they were read. Those of long files go on `shelf`."""
    settings = _in_zone(settings, timezone)
    sources = [path] if isinstance(path, Source) else _sources_in(path)
    recordings = [recording for source in sources for recording in _read(source, settings, Unpacking(source), shelf)]
    return gather_recordings(recordings, path.name or str(path))


def stated_zone(path: Path, settings: StudySettings) -> str | None:
    """Where every recording under `path` states its offsets, the earliest, as a zone such as "UTC-04:00"."""
    stays = []
    for file in list_files(path):
        with suppress(DiurnaError):
            recording = next(read_in_parts(file, settings))
            if recording.signals and not recording.stays:
                return None
            stays += recording.stays
    return offset_zone(min(stays).offset_s) if stays else None


def _sources_in(path: Path) -> list[Source]:
    return [Source(file, file.relative_to(path).as_posix() if file != path else path.name) for file in list_files(path)]


def _in_zone(settings: StudySettings, timezone: str | None) -> StudySettings:
    return settings if timezone in (None, settings.timezone) else settings.model_copy(update={"timezone": timezone})


def _counted_once(recording: Recording, name: str, settings: StudySettings) -> Recording:
    return join_channels(recording, name, lambda parts: count_once(parts, settings.kind_of(parts[0].channel)))


def _long_parts(source: Source, settings: StudySettings) -> Iterator[Recording] | None:
    """The parts of a file, or None if it is to be read whole."""
    reader: Format | None = None
    # Reading it whole has the words for a file that cannot be opened.
    with suppress(DiurnaError), blaming(source, "a file"):
        if source.is_file and source.size > LONG_TEXT_BYTES and not is_archive(source):
            reader = reader_of(source)
        elif source.is_file:
            reader = next((one for one in RAW_FORMATS if one.recognises(source)), None)
    if not hasattr(reader, "read_parts"):
        return None
    parts, notes = _settled_parts(cast(LongFormat, reader), source, settings), list[Note]()
    for part in parts:
        notes += part.notes
        if part.signals:
            return chain([replace(part, notes=notes)], parts)
    return None


def _settled_parts(reader: LongFormat, source: Source, settings: StudySettings) -> Iterator[Recording]:
    parts, begun = waves_first(reader.read_parts(source, settings), settings), False
    while True:
        with blaming(source, reader.NAME):
            if (part := next(parts, None)) is None:
                return
            is_dated = all(signal.clock != "none" for signal in part.signals)
            part = _counted_once(_settled(part, source, settings), source.name, settings)
        if is_dated and (unset := [signal for signal in part.signals if signal.clock == "none"]):
            # A clock that was never set counts from the start of the whole file.
            if not begun:
                return
            part.signals = [signal for signal in part.signals if signal.clock != "none"]
            part.notes = [note for note in part.notes if note.reason != Cause.CLOCK_NOT_SET]
            part.notes += [
                Note("dropped", "sample", Cause.CLOCK_NOT_SET, len(one), one.channel, file=source.name) for one in unset
            ]
        begun |= bool(part.signals)
        yield part


def _read(source: Source, settings: StudySettings, unpacking: Unpacking, shelf: Shelf | None) -> Iterator[Recording]:
    """A recording for the file, or for each file in the archive. One with no format could not be read."""
    try:
        with blaming(source, "a file"):
            if not source.is_file:
                cure = "It is a link: check where it leads." if Path(source.path).is_symlink() else "Check the path."
                raise DiurnaError(f"{source.path} does not exist or is no file that can be read. {cure}")
            packed = is_archive(source)
        if packed:
            with blaming(source, "a zip archive"), members(source, unpacking) as found:
                for member in found:
                    yield from _read(member, settings, unpacking, shelf)
        elif shelf and (parts := _long_parts(source, settings)):
            yield shelf.keep(parts, settings)
        else:
            yield _read_file(source, settings)
    except DiurnaError as error:
        yield Recording("", [], [Note("dropped", "file", str(error), file=source.name)])


def reader_of(source: Source) -> Format | None:
    if source.is_table or source.head.startswith(PARQUET_START):
        return plain
    return next((each for each in FORMATS if each.recognises(source)), None)


def _read_file(source: Source, settings: StudySettings) -> Recording:
    with blaming(source, "a recording"):
        reader = reader_of(source)
    if reader is None:
        raise DiurnaError(_why_unknown(source))
    with blaming(source, reader.NAME):
        recording = _settled(reader.read(source, settings), source, settings)
    if not recording.signals and not any(note.unit == "file" for note in recording.notes):
        recording.notes.append(Note("noted", "file", "holds no samples", file=source.name))
    return recording


def _settled(recording: Recording, source: Source, settings: StudySettings) -> Recording:
    """What a reader gave, with one time for each sample, sorted and within the limits."""
    refuse_above(len({signal.channel for signal in recording.signals}), MAX_COLUMNS, "channels", source.name)
    timed, found = time_samples(recording.signals, settings)
    signals, notes = [], recording.notes + found
    overview = [_started(wave, source).time_ns for wave in recording.overview.values()]
    for signal in timed:
        signal, found = settle(_started(signal, source), settings.timezone, np.hstack(overview) if overview else None)
        notes.extend(found)
        if len(signal):
            span_ns = int(signal.time_ns[-1]) - int(signal.time_ns[0])
            refuse_above(span_ns / YEAR_NS, MAX_SPAN_YEARS, "years between its first and last time", source.name)
            signals.append(signal)
    notes = [replace(note, file=note.file or source.name) for note in notes if note.count]
    stays = recording.stays
    if signals and not stays and recording.utc_offset_s is not None:
        ends_ns = [int(at_ns) for signal in signals for at_ns in signal.time_ns[[0, -1]]]
        stays = [Stay(min(ends_ns), max(ends_ns), recording.utc_offset_s)]
    local = {*recording.local_channels, *(signal.channel for signal in timed if signal.clock == "local")}
    return replace(recording, signals=signals, notes=notes, stays=stays, local_channels=sorted(local))


def _started(signal: Signal, source: Source) -> Signal:
    """A signal with no clock time starts when its source says, if that does."""
    if signal.clock != "none" or not (first_day := source.layout and source.layout.counts_from):
        return signal
    return replace(signal, time_ns=signal.time_ns + np.datetime64(first_day, "ns").astype(np.int64), clock="local")


@contextmanager
def blaming(source: Source, what: str) -> Iterator[None]:
    """Libraries fail on a damaged file in every possible way. The user needs to know which file it was.

    A fault of the machine or of the installation is not the file's, whatever a reader made of it.
    """
    try:
        place = source.archive.filename if source.archive else source.path
        with working_on(place), np.errstate(over="raise", invalid="raise", divide="raise"):
            yield
    except Exception as error:
        if isinstance(error, DiurnaError | ImportError) or is_machine_fault(error):
            raise
        cause = " ".join(str(error).split())[:200].rstrip(".") or type(error).__name__
        raise DiurnaError(
            f"{source.name} could not be read as {what}: {cause}. It may be damaged or cut short."
        ) from error


def _why_unknown(source: Source) -> str:
    if not source.head.strip():
        return f"{source.name} is empty. Export or copy it again."
    if source.head.startswith((b"\x1f\x8b", b"7z\xbc\xaf", b"Rar!", b"\xfd7zXZ", b"BZh")):
        return f"{source.name} is compressed, but is not a zip archive. Unpack it first."
    if source.place.name in ("log.bin", "activity.bin"):
        return f"{source.name} is part of an ActiGraph file. Give that file whole, with its name ending in .gt3x."
    if source.place.suffix.lower() in (".agd", ".gt3x", ".cwa"):
        return f"{source.name} does not begin as a {source.place.suffix} file does. It may be damaged: copy it again."
    return (
        f"{source.name} is in no format that Diurna reads. docs/devices.md lists them; any other data can be given "
        "as a table with a `time` column and a column for each channel."
    )
