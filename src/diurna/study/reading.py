"""The one way from a person's file to checked samples, whether they go on to the cache or stay in memory."""

import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from diurna.core.errors import DiurnaError, changed_error, is_machine_fault
from diurna.core.quality import Note
from diurna.core.recording import Recording, Signal, Signals
from diurna.core.wording import legible
from diurna.readers.dispatch import read_in_parts, read_recording
from diurna.readers.overlap import concatenate
from diurna.readers.shelf import Shelf
from diurna.readers.source import Source
from diurna.settings import Settings
from diurna.signals.plausible import TYPICAL, keep_all_plausible
from diurna.signals.stitch import stitch

# A prime, so that it keeps step with no device.
SAMPLE_STEP = 251


def read_file(
    file: Path | Source, name: str, settings: Settings, timezone: str | None = None, shelf: Shelf | None = None
) -> Recording:
    """The plausible samples of a file or zip, which its notes call `name`. Its waves go on `shelf`.

    One that cannot be read gives a recording with no format, and a note that says why.
    """
    try:
        if shelf:
            source = file if isinstance(file, Source) else Source(file, file.name)
            return shelf.keep(read_file_in_parts(source, name, settings, timezone), settings)
        with unchanged(Path(file.path) if isinstance(file, Source) else file):
            recording = read_recording(file, settings, timezone)
    except DiurnaError as error:
        return Recording("", [], [Note("dropped", "file", str(error), file=name)])
    return _checked(recording, name, settings)


def read_file_in_parts(file: Source, name: str, settings: Settings, timezone: str | None) -> Iterator[Recording]:
    """The same, with a long file in several parts. Raises DiurnaError if it cannot be read."""
    overview: Signals = {}
    sample: dict[str, list[Signal]] = defaultdict(list)
    with unchanged(Path(file.path)):
        for part in read_in_parts(file, settings, timezone):
            overview |= part.overview
            for signal in part.signals:
                if signal.channel in part.overview and signal.channel in TYPICAL:
                    sample[signal.channel].append(signal.take(np.arange(0, len(signal), SAMPLE_STEP)))
            yield _checked(part, name, settings)
    if sample:
        _refuse_other_units(name, list(map(concatenate, sample.values())), overview, settings, part.format)


def _refuse_other_units(
    name: str, sample: list[Signal], overview: Signals, settings: Settings, file_format: str
) -> None:
    """The parts took their units from a few places of the file. An even `sample` of all of it must agree."""
    by_itself = {one.channel: one.values for one in keep_all_plausible(sample, settings, file_format)[0]}
    for signal in keep_all_plausible(sample, settings, file_format, overview)[0]:
        if not np.array_equal(signal.values, by_itself.get(signal.channel, ())):
            raise DiurnaError(
                f"{name}: {signal.channel} seems to have one unit in some stretches and another in the rest. "
                "Split the file where that changes, or convert the column."
            )


def _checked(recording: Recording, name: str, settings: Settings) -> Recording:
    kept, found = keep_all_plausible(recording.signals, settings, recording.format, recording.overview)
    for place, signal in enumerate(kept):
        if signal.channel in recording.overview:
            # Left for later, one repeated timestamp would cost a copy of a whole day of the wave.
            kept[place], repeats = stitch([signal], "level")
            found += repeats
    notes = [replace(note, file=_full_name(name, note.file)) for note in recording.notes + found]
    return replace(recording, signals=kept, notes=notes)


def file_state(path: Path) -> list[int] | None:
    """What changes whenever a file is written to: its size and times. None if there is no such file."""
    try:
        status = path.stat()
    except OSError as error:
        if is_machine_fault(error):
            raise
        return None
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]


@contextmanager
def unchanged(path: Path) -> Iterator[None]:
    """A file that is written to or removed meanwhile would seem short or damaged, through no fault of its own."""
    before = file_state(path) or []
    try:
        yield
    finally:
        if not os.path.lexists(path) or (file_state(path) or [])[:2] != before[:2]:
            raise changed_error(path)


def _full_name(name: str, reported: str) -> str:
    """Readers know a file by its own name, and a member of an archive by its path there."""
    member = legible(reported).rpartition(Path(name).name)[2].lstrip("/")
    return f"{name}/{member}" if member else name
