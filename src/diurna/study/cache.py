"""Each person's recordings as Parquet, kept outside the study. A file is read again only when it changes."""

import os
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from diurna.core.errors import DiurnaError, changed_error, is_machine_fault, working_on
from diurna.core.local_time import day_starts_ns, local_dates
from diurna.core.locks import Lease, locked, mark_used
from diurna.core.quality import Note
from diurna.core.recording import SECOND_NS, Clock, Recording, Signal, Stay
from diurna.core.storage import SEAL, digest, is_intact, read_json, write_sealed, written_whole
from diurna.core.version import STAGE_VERSIONS
from diurna.readers.clock import in_order
from diurna.readers.dispatch import companion
from diurna.readers.parts import added_up
from diurna.settings import Settings
from diurna.settings.study import RECORDING_KEYS
from diurna.study.cache_folder import LEASES, label_cache, person_folder, study_cache_folder
from diurna.study.folder import Study
from diurna.study.reading import file_state, read_file_in_parts
from diurna.study.shared_tables import PIECES, with_own_rows
from diurna.study.sources import Part

# A row group is the least that can be read, so it bounds the waste in loading one day of a long file.
ROW_GROUP_SAMPLES = 2**18
SCHEMA = pa.schema({"time_ns": pa.int64(), "value": pa.float64()})
WRITING = {
    "compression": "lz4",
    "use_dictionary": False,
    "column_encoding": {"time_ns": "DELTA_BINARY_PACKED", "value": "BYTE_STREAM_SPLIT"},
    "write_statistics": False,
    "write_page_checksum": True,
}


@dataclass(frozen=True)
class PersonSource:
    """All that is needed to work on one person, small enough to send to another process."""

    person: str
    recordings: list[Part]
    cache: Path
    settings: Settings
    timezone: str | None
    clock_shift_ns: int
    lease: Lease

    @property
    def zone(self) -> str:
        """With no zone, wall-clock times are taken as they are."""
        return self.timezone or "UTC"

    def lock(self) -> AbstractContextManager[None]:
        """Held while the person's cache changes. The system frees it if the process is killed."""
        self.cache.mkdir(parents=True, exist_ok=True)
        return locked(self.cache / "lock")


@dataclass(frozen=True)
class CachedFile:
    """What one file held.

    `chunks` has the channel and the first and last time of each row group, and `steps_s` the time between samples.
    `stored_state` is the size and times of the Parquet file as it was written. `stays` and `local_channels` are the
    recording's. `samples_by_date` goes by the dates at home.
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


def person_sources(study: Study) -> list[PersonSource]:
    """A source for each person. While any of them lives, other jobs keep what it reads from the cache."""
    cache = study_cache_folder(*study.inputs)
    label_cache(cache, study.path, study.folder is not None, study.people.index)
    lease = Lease(cache / LEASES)
    recordings = with_own_rows(study.recordings, cache)
    return [
        PersonSource(
            person,
            recordings.get(person, []),
            person_folder(cache, person),
            study.settings,
            study.timezone(person),
            study.clock_shift_ns(person),
            lease,
        )
        for person in study.people.index
    ]


def refresh_files(source: PersonSource) -> list[CachedFile]:
    """Bring the cache up to date with the person's files. The caller holds the person's lock."""
    folder = source.cache / "files"
    folder.mkdir(parents=True, exist_ok=True)
    index = folder / "index.json"
    known = {entry["key"]: entry for entry in read_json(index)} if is_intact(index) else {}
    settings = source.settings.model_dump(mode="json", include=set(RECORDING_KEYS))
    reading = digest(STAGE_VERSIONS["samples"], settings, source.timezone, source.clock_shift_ns)

    files, failures = [], []
    for part, layout in ((file, _layout_key(own)) for own in source.recordings for file in own.files()):
        name, beside = part.name, companion(part.path)
        shift_ns = part.clock_shifts_ns.get(name, source.clock_shift_ns)
        layout = layout + [shift_ns] * (shift_ns != source.clock_shift_ns)
        key = digest(reading, name, part.content or file_state(part.path), beside and file_state(beside), *layout)
        if key in known and known[key]["stored_state"] == file_state(folder / f"{key}.parquet"):
            files.append(CachedFile(**known[key] | {"notes": [Note(**note) for note in known[key]["notes"]]}))
            continue
        try:
            parts = read_file_in_parts(part.source(), name, source.settings, source.timezone)
            files.append(_store(CachedFile(name, key), parts, replace(source, clock_shift_ns=shift_ns)))
        except DiurnaError as error:
            # A failure is not remembered: its cause may lie outside the file, such as a missing header file.
            failures.append(CachedFile(name, "", notes=[Note("dropped", "file", str(error), file=name)]))

    states = {file.key: file.stored_state for file in files}
    current = {index.name, index.with_suffix(SEAL).name, *(f"{key}.parquet" for key in states)}
    outdated = [folder / name for name in os.listdir(folder) if name not in current]  # noqa: PTH208
    for path in outdated:
        if path.stem in known:
            mark_used(path)
    if states != {key: entry["stored_state"] for key, entry in known.items()} or not known:
        write_sealed(files, index)
    pieces = set((source.cache / PIECES).glob("*")) - {part.path for part in source.recordings}
    source.lease.clear([*outdated, *pieces])
    return files + failures


def _layout_key(part: Part) -> list[object]:
    """What a study's own source adds to the settings of reading."""
    return [part.layout.model_dump(mode="json", exclude={"files"}), part.fields] if part.layout.files else []


def _store(file: CachedFile, parts: Iterator[Recording], source: PersonSource) -> CachedFile:
    """Write each part as it comes. A file with no samples gets no Parquet file."""
    with ExitStack() as stack:
        writer = None
        for part in parts:
            file = replace(file, format=part.format, notes=added_up(file.notes + part.notes) if writer else part.notes)
            file.stays.extend(part.stays)
            file.local_channels[:] = sorted({*file.local_channels, *part.local_channels})
            if part.signals and writer is None:
                draft = stack.enter_context(written_whole(_parquet_path(source, file)))
                writer = stack.enter_context(pq.ParquetWriter(draft, SCHEMA, **WRITING))
            for signal in part.signals:
                signal = _shifted(signal, source) if source.clock_shift_ns else signal
                _describe(signal, source.zone, file)
                file.chunks.extend(_write_chunks(signal, writer))
    if "none" in file.clocks:
        reason = "it has no clock time, so it belongs to no day or segment"
        file.notes.append(Note("noted", "file", reason, file=file.name))
        file = replace(file, samples_by_date={}, steps_s={})
    return replace(file, stored_state=file_state(_parquet_path(source, file)))


def _describe(signal: Signal, zone: str, file: CachedFile) -> None:
    """Add the signal's clock, dates and step to what is known of its file."""
    file.clocks[:] = sorted({*file.clocks, signal.clock})
    _count_by_date(signal, zone, file.samples_by_date)
    steps_ns = np.diff(signal.time_ns[:2000])
    # Of a count that omits its zeros, only the shortest steps show the rate. Beats have none.
    if np.count_nonzero(steps_ns) >= 20 and signal.channel != "rr_ms":
        file.steps_s.setdefault(signal.channel, float(np.percentile(steps_ns[steps_ns > 0], 10)) / SECOND_NS)


def _shifted(signal: Signal, source: PersonSource) -> Signal:
    """Correct the clock. Daily values, which all stand at midnight, have a date and no time to correct."""
    if signal.clock == "none":
        return signal
    # The first two samples settle it for all but daily values.
    parts = (signal.time_ns[:2], signal.time_ns)
    if all((day_starts_ns(local_dates(part, source.zone), source.zone) == part).all() for part in parts):
        return signal
    return replace(signal, time_ns=signal.time_ns + source.clock_shift_ns)


def _count_by_date(signal: Signal, zone: str, counts: dict[str, int]) -> None:
    first, last = local_dates(signal.time_ns[[0, -1]], zone)
    dates = pd.date_range(first, last)
    samples = np.diff(np.searchsorted(signal.time_ns, day_starts_ns(dates, zone)), append=len(signal))
    for date, count in zip(np.datetime_as_string(dates.to_numpy(), "D").tolist(), samples.tolist(), strict=True):
        if count:
            counts[date] = counts.get(date, 0) + count


def _write_chunks(signal: Signal, writer: pq.ParquetWriter) -> Iterator[tuple[str, int, int]]:
    for start in range(0, len(signal), ROW_GROUP_SAMPLES):
        chunk = signal.take(slice(start, start + ROW_GROUP_SAMPLES))
        writer.write_table(pa.table([chunk.time_ns, chunk.values], schema=SCHEMA))
        yield signal.channel, int(chunk.time_ns[0]), int(chunk.time_ns[-1])


def _parquet_path(source: PersonSource, file: CachedFile) -> Path:
    return source.cache / "files" / f"{file.key}.parquet"


@contextmanager
def cached_parquet(path: Path) -> Iterator[pq.ParquetFile]:
    """A file that was sound when the job began. If it no longer is, the job stops, and the next one rebuilds it."""
    try:
        with working_on(path), pq.ParquetFile(path, page_checksum_verification=True) as parquet:
            yield parquet
    except (OSError, pa.ArrowException) as error:
        if is_machine_fault(error):
            raise
        path.unlink(missing_ok=True)
        raise changed_error(path) from None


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
    signals = []
    with cached_parquet(_parquet_path(source, file)) as parquet:
        for channel, wanted in groups.items():
            time_ns, values = parquet.read_row_groups(wanted, use_threads=False).columns
            # Arrow's own arrays are read-only, for which Numba would compile every kernel again.
            signal = Signal(channel, np.concatenate(time_ns.chunks), np.concatenate(values.chunks))
            # The parts of a long file overlap where its clock was set back.
            if any(file.chunks[before][2] > file.chunks[after][1] for before, after in pairwise(wanted)):
                signal = in_order(signal)
            signals.append(signal.between(start_ns, end_ns))
    return signals
