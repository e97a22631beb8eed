"""Each person's checked samples, kept outside the study. A file is read again only when it changes."""

import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from itertools import pairwise
from pathlib import Path
from typing import BinaryIO, cast

import numpy as np
import pyarrow as pa

from diurna.core.arrays import Floats, Ints
from diurna.core.errors import DiurnaError, changed_error
from diurna.core.local_time import day_edges_ns, day_starts_ns, local_dates, local_day
from diurna.core.locks import Lease, locked, mark_used
from diurna.core.quality import Note
from diurna.core.recording import DAY_NS, SECOND_NS, Clock, Recording, Signal, Stay
from diurna.core.storage import digest, read_sealed, write_sealed, written_whole
from diurna.core.version import STAGE_VERSIONS
from diurna.readers.clock import in_order
from diurna.readers.dispatch import companion
from diurna.readers.parts import added_up
from diurna.readers.shelf import cut_time
from diurna.settings import Settings
from diurna.settings.study import RECORDING_KEYS
from diurna.study.cache_folder import CacheLabel, begin_job, person_folder, remove_people, study_cache_folder
from diurna.study.folder import Study, open_study
from diurna.study.reading import file_state, read_file_in_parts
from diurna.study.received import read_withdrawn
from diurna.study.sample_file import Place, read_chunks, write_chunk
from diurna.study.shared_tables import PIECES, with_own_rows
from diurna.study.sources import Part

# A chunk is the least that can be read, so it bounds the waste in loading one day of a long file.
CHUNK_SAMPLES = 2**15
# So many of a person's samples stay in memory between being cached and being summarised.
JUST_READ_SAMPLES = 2**20
# In a person's folder, the list of their files and the start of the names of those files' samples.
INDEX, SAMPLES = "samples-index", "samples-"


@dataclass
class JustRead:
    """The chunks of a person's small files, by each file's key, and for how many more samples there is `room`."""

    chunks: dict[str, list[Signal]] = field(default_factory=dict)
    room: int = JUST_READ_SAMPLES


@dataclass(frozen=True)
class PersonSource:
    """All that is needed to work on one person, small enough to send to another process.

    `reading_key` stands for the settings by which files are read, and `cleaning_key` for those that clean signals.
    Given `just_read`, small files leave their chunks there as they are cached, and need not be read back.
    """

    person: str
    recordings: list[Part]
    cache: Path
    settings: Settings
    timezone: str | None
    clock_shift_ns: int
    lease: Lease
    reading_key: str
    cleaning_key: str
    just_read: JustRead | None = None

    @property
    def zone(self) -> str:
        """With no zone, wall-clock times are taken as they are."""
        return self.timezone or "UTC"

    def lock(self) -> AbstractContextManager[None]:
        """Held while the person's cache changes. The system frees it if the process is killed."""
        # If the study's cache was deleted under this job, the lock would make it anew for anyone to read.
        self.cache.parents[1].mkdir(mode=0o700, parents=True, exist_ok=True)
        return locked(self.cache / "lock")

    def cached(self, start: str | tuple[str, ...]) -> list[str]:
        """The names in the person's folder that start like this, with any drafts that a killed job left."""
        return [name for name in os.listdir(self.cache) if name.lstrip(".").startswith(start)]  # noqa: PTH208


@dataclass(frozen=True)
class CachedFile:
    """What one file held.

    `chunks` has the channel and the first and last time of each chunk, and `places` where it is in the file of samples.
    `stored_state` is that file's size and times as it was written. `steps_s` has the time between samples, and
    `samples_by_date` goes by the dates at home. `stays` and `local_channels` are the recording's.
    """

    name: str
    key: str
    format: str = ""
    chunks: list[tuple[str, int, int]] = field(default_factory=list)
    samples_by_date: dict[str, int] = field(default_factory=dict)
    steps_s: dict[str, float] = field(default_factory=dict)
    clocks: list[Clock] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)
    stored_state: list[int] | None = None
    stays: list[Stay] = field(default_factory=list)
    local_channels: list[str] = field(default_factory=list)
    places: list[Place] = field(default_factory=list)

    def samples_within(self, start_ns: int, end_ns: int) -> int:
        """Those of the chunks that lie wholly in a span of time."""
        chunks = zip(self.chunks, self.places, strict=True)
        return sum(count for (_, first_ns, last_ns), (_, count) in chunks if start_ns <= first_ns and last_ns < end_ns)

    def spans_that_fit(self, channels: Collection[str]) -> list[tuple[int, int]]:
        """All time, in spans whose samples of these channels fit in memory."""
        firsts_ns = [first_ns for channel, first_ns, _ in self.chunks if channel in channels]
        return cut_time(np.array(firsts_ns, np.int64), CHUNK_SAMPLES)


def person_sources(study: Study) -> list[PersonSource]:
    """A source for each person. While any of them lives, other jobs keep what it reads from the cache."""
    cache = study_cache_folder(*study.inputs)
    folder = str(study.folder.resolve()) if study.folder else ""
    label = CacheLabel(str(study.path.resolve()), bool(folder), list(study.people.index), folder=folder)
    _refuse_withdrawn(study, cache)
    lease, shared = begin_job(cache, label, partial(_people_now, study))
    # A withdrawal that ended just now has not seen this job.
    _refuse_withdrawn(study, cache)
    recordings = with_own_rows(study.recordings, cache, shared)
    reading_key, cleaning_key = (
        digest(study.settings.model_dump(mode="json", include=set(keys)))
        for keys in (RECORDING_KEYS, ("wrist", "beats"))
    )
    return [
        PersonSource(
            person,
            recordings.get(person, []),
            person_folder(cache, person),
            study.settings,
            study.timezone(person),
            study.clock_shift_ns(person),
            lease,
            reading_key,
            cleaning_key,
        )
        for person in study.people.index
    ]


def _refuse_withdrawn(study: Study, cache: Path) -> None:
    """Someone may have withdrawn since the study was opened."""
    if study.folder and any(map(has_withdrawn := read_withdrawn(study.folder).has_withdrawn, study.people.index)):
        remove_people(cache, has_withdrawn)
        raise changed_error(study.path)


def _people_now(study: Study) -> set[str]:
    """By study.toml alone. Nobody, if the study cannot be opened without a job's own settings."""
    with suppress(DiurnaError, OSError):
        return set(open_study(study.path).people.index if study.folder else ())
    return set()


def refresh_files(source: PersonSource) -> list[CachedFile]:
    """Bring the cache up to date with the person's files. The caller holds their lock, which makes their folder."""
    known = {entry["key"]: entry for entry in read_sealed(source.cache / INDEX) or ()}
    reading = STAGE_VERSIONS["samples"], source.reading_key, source.timezone, source.clock_shift_ns

    files, failures = [], []
    for part, layout in ((file, _layout_key(own)) for own in source.recordings for file in own.files()):
        name, beside = part.name, companion(part.path)
        shift_ns = part.clock_shifts_ns.get(name, source.clock_shift_ns)
        layout = layout + [shift_ns] * (shift_ns != source.clock_shift_ns)
        key = digest(reading, name, part.content or file_state(part.path), beside and file_state(beside), *layout)
        if key in known and known[key]["stored_state"] == file_state(source.cache / _samples_name(key)):
            files.append(CachedFile(**known[key] | {"notes": [Note(**note) for note in known[key]["notes"]]}))
            continue
        try:
            parts = read_file_in_parts(part.source(), name, source.settings, source.timezone)
            files.append(_store(CachedFile(name, key), parts, source, shift_ns))
        except DiurnaError as error:
            # A failure is not remembered: its cause may lie outside the file, such as a missing header file.
            failures.append(CachedFile(name, "", notes=[Note("dropped", "file", str(error), file=name)]))

    states = {file.key: file.stored_state for file in files}
    cached = source.cached((SAMPLES, PIECES))
    outdated = set(cached) - {PIECES, INDEX, *map(_samples_name, states)}
    for name in outdated.intersection(map(_samples_name, known)):
        mark_used(source.cache / name)
    if states != {key: entry["stored_state"] for key, entry in known.items()}:
        write_sealed(files, source.cache / INDEX)
    pieces = set((source.cache / PIECES).iterdir() if PIECES in cached else ())
    pieces -= {part.path for part in source.recordings}
    source.lease.clear([*map(source.cache.joinpath, outdated), *pieces])
    return files + failures


def files_key(source: PersonSource) -> str:
    """A name that changes whenever the person's files do. It is found without opening any, or the cache."""
    states: list[object] = []
    for part in source.recordings:
        states += [part.name, part.clock_shifts_ns, _layout_key(part)]
        if part.only is not None:
            states += [(name, file_state(part.path / name)) for name in part.only]
        else:
            for file, beside in ((file, companion(file.path)) for file in part.files()):
                states += [file.name, file.content or file_state(file.path), beside and file_state(beside)]
    return digest(states)


def _layout_key(part: Part) -> list[object]:
    """What a study's own source adds to the settings of reading."""
    return [part.layout.model_dump(mode="json", exclude={"files"}), part.fields] if part.layout.files else []


def _store(file: CachedFile, parts: Iterator[Recording], source: PersonSource, shift_ns: int) -> CachedFile:
    """Write each part as it comes. A file with no samples gets no file in the cache."""
    path, writer, kept = source.cache / _samples_name(file.key), None, list[Signal]()
    just_read = source.just_read or JustRead()
    room = just_read.room
    with ExitStack() as stack:
        for part in parts:
            notes = added_up(file.notes + part.notes) if file.format else part.notes
            file = replace(file, format=part.format, notes=notes)
            file.stays.extend(part.stays)
            file.local_channels[:] = sorted({*file.local_channels, *part.local_channels})
            if part.signals and writer is None:
                writer = stack.enter_context(stack.enter_context(written_whole(path)).open("wb"))
            for signal in part.signals:
                signal = _shifted(signal, source.zone, shift_ns) if shift_ns else signal
                _describe(signal, source.zone, file)
                chunks = [signal.take(slice(at, at + CHUNK_SAMPLES)) for at in range(0, len(signal), CHUNK_SAMPLES)]
                file.places.extend(write_chunk(one, cast(BinaryIO, writer)) for one in chunks)
                room -= len(signal)
                file.chunks.extend((signal.channel, int(one.time_ns[0]), int(one.time_ns[-1])) for one in chunks)
                kept = kept + chunks if room >= 0 else []
    if room < -JUST_READ_SAMPLES:
        # Arrow would keep the memory that it read a long file with.
        pa.default_memory_pool().release_unused()
    if kept:
        just_read.chunks[file.key], just_read.room = kept, room
    if "none" in file.clocks:
        reason = "it has no clock time, so it belongs to no day or segment"
        file.notes.append(Note("noted", "file", reason, file=file.name))
        file = replace(file, samples_by_date={}, steps_s={})
    return replace(file, stored_state=file_state(path))


def _describe(signal: Signal, zone: str, file: CachedFile) -> None:
    """Add the signal's clock, dates and step to what is known of its file."""
    file.clocks[:] = sorted({*file.clocks, signal.clock})
    _count_by_date(signal, zone, file.samples_by_date)
    first_ns = signal.time_ns[:2000]
    steps_ns = first_ns[1:] - first_ns[:-1]
    steps_ns = steps_ns[steps_ns > 0]
    # Of a count that omits its zeros, only the shortest steps show the rate. Beats have none.
    if len(steps_ns) >= 20 and signal.channel != "rr_ms":
        # The 10th percentile, in a fraction of the time of NumPy's own.
        rank, beyond = divmod(0.1 * (len(steps_ns) - 1), 1)
        below, above = np.sort(steps_ns)[int(rank) : int(rank) + 2].tolist()
        file.steps_s.setdefault(signal.channel, (below + beyond * (above - below)) / SECOND_NS)


def _shifted(signal: Signal, zone: str, shift_ns: int) -> Signal:
    """Correct the clock. Daily values, which all stand at midnight, have a date and no time to correct."""
    if signal.clock == "none":
        return signal
    # The first two samples settle it for all but daily values.
    parts = (signal.time_ns[:2], signal.time_ns)
    if all((day_starts_ns(local_dates(part, zone), zone) == part).all() for part in parts):
        return signal
    return replace(signal, time_ns=signal.time_ns + shift_ns)


def _count_by_date(signal: Signal, zone: str, counts: dict[str, int]) -> None:
    # A local date is within a day of UTC's.
    first, last = int(signal.time_ns[0]) // DAY_NS - 1, int(signal.time_ns[-1]) // DAY_NS + 1
    dates, edges_ns = _dates_between(first, last, zone)
    edges = signal.time_ns.searchsorted(edges_ns).tolist()
    for date, (start, end) in zip(dates, pairwise(edges), strict=True):
        if end > start:
            counts[date] = counts.get(date, 0) + end - start


@lru_cache(maxsize=64)
def _dates_between(first: int, last: int, zone: str) -> tuple[list[str], Ints]:
    """The dates of these days since 1970, and their edges. A file's channels share them."""
    days = [local_day(number, zone) for number in range(first, last + 1)]
    return [day.iso_date for day in days], day_edges_ns(days)


def _samples_name(key: str) -> str:
    return f"{SAMPLES}{key}.lz4"


def load_signals(
    source: PersonSource, file: CachedFile, start_ns: int, end_ns: int, channels: Collection[str] | None = None
) -> list[Signal]:
    """One file's samples in a span of time."""
    groups: dict[str, list[int]] = {}
    for group, (channel, first_ns, last_ns) in enumerate(file.chunks):
        if first_ns < end_ns and last_ns >= start_ns and (channels is None or channel in channels):
            groups.setdefault(channel, []).append(group)
    if not groups:
        return []
    signals, times = [], list[Ints]()
    for (channel, wanted), (own_ns, values) in zip(
        groups.items(), _read_samples(source, file, groups.values()), strict=True
    ):
        # The axes of acceleration can share one array of times.
        times.append(next((other for other in times[-2:] if np.array_equal(other, own_ns)), own_ns))
        signal = Signal(channel, times[-1], values)
        # The parts of a long file overlap where its clock was set back.
        if any(file.chunks[before][2] > file.chunks[after][1] for before, after in pairwise(wanted)):
            signal = in_order(signal)
        signals.append(signal.between(start_ns, end_ns))
    return signals


def _read_samples(source: PersonSource, file: CachedFile, wanted: Iterable[list[int]]) -> Iterator[tuple[Ints, Floats]]:
    """The times and values of each of these lists of chunks."""
    if source.just_read and (chunks := source.just_read.chunks.get(file.key)):
        for groups in wanted:
            time_ns, values = zip(*((chunks[group].time_ns, chunks[group].values) for group in groups), strict=True)
            yield np.concatenate(time_ns), np.concatenate(values, dtype=float)
    else:
        places = ([file.places[group] for group in groups] for groups in wanted)
        yield from read_chunks(source.cache / _samples_name(file.key), places)
