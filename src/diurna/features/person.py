"""One person's cached tables. Only the days whose files changed are computed again."""

import json
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from diurna.core.errors import DiurnaError
from diurna.core.local_time import LocalDay, local_days
from diurna.core.quality import Note
from diurna.core.recording import SECOND_NS, Clock, Signal, Signals
from diurna.core.storage import digest, read_json, remove, written_whole
from diurna.features.extract import BEAT_CHANNELS, DayFeatures, extract_day, find_windows, tabulate
from diurna.features.summaries import MINUTE_KEYS, summarise_hours
from diurna.features.withholding import withhold
from diurna.signals.stitch import stitch
from diurna.study.cache import CachedFile, PersonSource, load_signals, refresh_files

# Days are loaded together up to this many samples, which bounds memory however long the person took part.
BATCH_SAMPLES = 4_000_000
DAY_S = 86_400

EMPTY_COLUMNS = {
    "minutes": dict(zip(MINUTE_KEYS, ["datetime64[ns, UTC]", "datetime64[ns]", "int64"], strict=True)),
    "days": {"date": "datetime64[ns]", "coverage": "float64"},
    "windows": {"date": "datetime64[ns]"},
}


class _Part(NamedTuple):
    signal: Signal
    may_be_daily: bool


@dataclass(frozen=True)
class PersonFeatures:
    """A person's tables, each read from the cache when first asked for.

    `folder` is None with no dated samples. `withheld` has, for a channel, dates on which it counts as missing.
    """

    source: PersonSource
    files: list[CachedFile]
    folder: Path | None
    withheld: dict[str, set[pd.Timestamp]] = field(default_factory=dict)

    @property
    def person(self) -> str:
        return self.source.person

    @property
    def timezone(self) -> str:
        return self.source.zone

    @property
    def clocks(self) -> set[Clock]:
        return {clock for file in self.files for clock in file.clocks}

    @property
    def raw_channels(self) -> list[str]:
        return sorted({chunk[0] for file in self.files if file.samples_by_date for chunk in file.chunks})

    @cached_property
    def minutes(self) -> pd.DataFrame:
        """`time`, `date`, `wall_minute` and the channels, for every minute of each day that has data."""
        self.require_timezone()
        return withhold(self.read_table("minutes"), self.withheld)

    @cached_property
    def hours(self) -> pd.DataFrame:
        return summarise_hours(self.minutes, self.source.settings)

    @cached_property
    def days(self) -> pd.DataFrame:
        self.require_timezone()
        return withhold(self.read_table("days"), self.withheld)

    @cached_property
    def windows(self) -> pd.DataFrame:
        """The 90 s windows of heartbeats. With no beats there are no rows, and no column but `date`."""
        return self.read_table("windows")

    @property
    def notes(self) -> list[Note]:
        daily = [Note(**note) for note in read_json(self.folder / "days.json")["notes"]] if self.folder else []
        notes = [note for file in self.files for note in file.notes] + daily
        return [replace(note, person=self.person) for note in notes]

    def local_days(self) -> list[LocalDay]:
        return local_days(pd.DatetimeIndex(sorted(_day_keys(self.files))).as_unit("ns"), self.timezone)

    def signals(self, start_ns: int, end_ns: int, channels: Collection[str] | None = None) -> Signals:
        """The samples of all files in a span of time, with overlaps counted once."""
        return _stitch(part.signal for part in self._parts(start_ns, end_ns, channels))[0]

    def clockless_windows(self) -> Iterator[pd.DataFrame]:
        """The windows of each file that has beats but no clock time, with `file`, `start_s` and `end_s`."""
        for file in self.files:
            if "none" in file.clocks and (signals := load_signals(self.source, file, -(2**62), 2**62, BEAT_CHANNELS)):
                windows = find_windows({signal.channel: signal for signal in signals}, self.source.settings)[1]
                seconds = {f"{edge}_s": windows[edge].astype("int64") / SECOND_NS for edge in ("start", "end")}
                yield windows.assign(file=file.name, **seconds).drop(columns=["start", "end"])

    def require_timezone(self, clock: Clock = "utc") -> None:
        """Refuse to guess where times on this clock have to be set on the other."""
        if self.source.timezone is None and clock in self.clocks:
            name = next(file.name for file in self.files if clock in file.clocks)
            raise DiurnaError(
                f"{name} gives {'UTC' if clock == 'utc' else clock} times, and the local time zone is unknown. Name it "
                'in study.toml, as in timezone = "America/Chicago", in a column of people.csv, or with --timezone.'
            )

    def read_table(self, name: str) -> pd.DataFrame:
        if self.folder is None:
            return pd.DataFrame({column: pd.Series(dtype=kind) for column, kind in EMPTY_COLUMNS[name].items()})
        try:
            with pq.ParquetFile(self.folder / f"{name}.parquet") as parquet:
                return parquet.read(use_threads=False).to_pandas(use_threads=False)
        except FileNotFoundError:
            raise DiurnaError(f"The recordings of {self.person} changed during this run. Run it again.") from None

    def extract(self, days: list[LocalDay]) -> Iterator[DayFeatures]:
        """These days' features, computed from the cached samples."""
        for batch in self._batches(days):
            parts = self._parts(batch[0].start_ns, batch[-1].end_ns)
            for day in batch:
                samples, daily = _cut(parts, day)
                signals, notes = _stitch(samples)
                features = extract_day(signals, day, self.source.settings, daily)
                features.notes += notes
                yield features

    def _batches(self, days: list[LocalDay]) -> Iterator[list[LocalDay]]:
        samples: dict[str, int] = {}
        for file in self.files:
            for date, count in file.samples_by_date.items():
                samples[date] = samples.get(date, 0) + count
        batch: list[LocalDay] = []
        load = 0
        for day in days:
            count = samples[day.date.date().isoformat()]
            if batch and (load + count > BATCH_SAMPLES or batch[-1].end_ns != day.start_ns):
                yield batch
                batch, load = [], 0
            batch.append(day)
            load += count
        if batch:
            yield batch

    def _parts(self, start_ns: int, end_ns: int, channels: Collection[str] | None = None) -> list[_Part]:
        return [
            _Part(signal, file.steps_s.get(signal.channel, DAY_S) > DAY_S / 2)
            for file in self.files
            if file.samples_by_date
            for signal in load_signals(self.source, file, start_ns, end_ns, channels)
        ]


def _cut(parts: list[_Part], day: LocalDay) -> tuple[list[Signal], dict[str, float]]:
    """A day's samples, and its daily values: lone samples at midnight, which is what a date with no time gives."""
    samples = []
    daily: dict[str, float] = {}
    for signal, may_be_daily in parts:
        inside = signal.between(day.start_ns, day.end_ns)
        if may_be_daily and len(inside) == 1 and inside.time_ns[0] == day.start_ns:
            daily.setdefault(signal.channel, float(inside.values[0]))
        else:
            samples.append(inside)
    return samples, daily


def _stitch(parts: Iterable[Signal]) -> tuple[Signals, list[Note]]:
    by_channel: dict[str, list[Signal]] = {}
    for part in filter(len, parts):
        by_channel.setdefault(part.channel, []).append(part)
    stitched = {channel: stitch(by_channel[channel]) for channel in sorted(by_channel)}
    notes = [note for _, notes in stitched.values() for note in notes]
    return {channel: signal for channel, (signal, _) in stitched.items() if len(signal)}, notes


def _day_keys(files: list[CachedFile]) -> dict[str, str]:
    """For each date, a name that changes whenever a file with samples on that date does."""
    keys: dict[str, str] = {}
    for file in files:
        for date in file.samples_by_date:
            keys[date] = keys.get(date, "") + file.key
    return keys


def refresh_person(source: PersonSource) -> PersonFeatures:
    """Bring the person's cache up to date. A finished set of tables is never changed, only replaced."""
    with source.lock():
        files = refresh_files(source)
        keys = _day_keys(files)
        versions = source.cache / digest(source.settings.model_dump(mode="json", include={"wrist", "beats"}))
        versions.mkdir(exist_ok=True)
        person = PersonFeatures(source, files, versions / digest(keys) if keys else None)
        if {"utc", "local"} <= person.clocks:
            person.require_timezone()
        older = [path for path in versions.iterdir() if path != person.folder]
        if person.folder and not person.folder.exists():
            previous = next((path for path in older if path.suffix != ".part"), None)
            with written_whole(person.folder) as draft:
                _write_tables(replace(person, folder=previous), keys, draft)
        for path in older:
            # Renamed first, so that a kill leaves no half-deleted version to be taken for a whole one.
            remove(path.rename(path.with_suffix(".part")))
    return person


def _write_tables(previous: PersonFeatures, keys: dict[str, str], folder: Path) -> None:
    before = read_json(previous.folder / "days.json") if previous.folder else {"keys": {}, "notes": []}
    kept = {date for date, key in keys.items() if before["keys"].get(date) == key}
    days = [day for day in previous.local_days() if day.date.date().isoformat() not in kept]
    tables, notes = tabulate(previous.extract(days), previous.source.settings) if days else ({}, [])
    notes = [Note(**note) for note in before["notes"] if note["date"] in kept] + notes

    folder.mkdir()
    for name in EMPTY_COLUMNS:
        table = tables.get(name)
        if kept:
            old = previous.read_table(name)
            old = old if len(kept) == len(before["keys"]) else old[old["date"].isin(pd.DatetimeIndex(sorted(kept)))]
            table = _join(old, table)
        assert table is not None
        _write_table(table, name, folder)
    content = {"keys": keys, "notes": sorted(notes, key=lambda note: note.date)}
    (folder / "days.json").write_text(json.dumps(content, default=vars), encoding="utf-8")


def _join(old: pd.DataFrame, new: pd.DataFrame | None) -> pd.DataFrame:
    filled = [table for table in (old, new) if table is not None and len(table)]
    return pd.concat(filled).sort_values("date", kind="stable") if filled else old[["date"]]


def _write_table(table: pd.DataFrame, name: str, folder: Path) -> None:
    """Columns are kept and ordered by their content alone, so that a table does not show how it was built up."""
    columns = list(table.columns)
    if name != "windows":
        columns = [*EMPTY_COLUMNS[name], *sorted(set(table.columns[table.notna().any()]) - set(EMPTY_COLUMNS[name]))]
    arrow = pa.table({column: pa.array(table[column]) for column in columns})
    pq.write_table(arrow, folder / f"{name}.parquet", compression="lz4", use_dictionary=False, write_statistics=False)
