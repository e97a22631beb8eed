"""Keeping a person's cached tables up to date. Only the days whose files changed are computed again."""

import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from diurna.core.local_time import LocalDay
from diurna.core.quality import Note
from diurna.core.recording import Signal
from diurna.core.storage import digest, read_json, remove, written_whole
from diurna.features.extract import DayFeatures, extract_day, tabulate
from diurna.features.person import EMPTY_COLUMNS, PersonFeatures, day_keys
from diurna.signals.stitch import stitch_channels
from diurna.study.cache import CachedFile, PersonSource, refresh_files

# Days are loaded together up to this many samples, which bounds memory however long the person took part.
BATCH_SAMPLES = 4_000_000
DAY_S = 86_400


class _Part(NamedTuple):
    signal: Signal
    may_be_daily: bool


def refresh_person(source: PersonSource) -> PersonFeatures:
    """Bring the person's cache up to date. A finished set of tables is never changed, only replaced."""
    with source.lock():
        files = refresh_files(source)
        keys = day_keys(files)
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
    tables, notes = tabulate(_extract(previous, days), previous.source.settings) if days else ({}, [])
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


def _extract(person: PersonFeatures, days: list[LocalDay]) -> Iterator[DayFeatures]:
    """These days' features, computed from the cached samples."""
    for batch in _batches(person.files, days):
        parts = [
            _Part(signal, file.steps_s.get(signal.channel, DAY_S) > DAY_S / 2)
            for file, signal in person.file_signals(batch[0].start_ns, batch[-1].end_ns)
        ]
        for day in batch:
            samples, daily = _cut(parts, day)
            signals, notes = stitch_channels(samples)
            features = extract_day(signals, day, person.source.settings, daily)
            features.notes += notes
            yield features


def _batches(files: list[CachedFile], days: list[LocalDay]) -> Iterator[list[LocalDay]]:
    samples: dict[str, int] = {}
    for file in files:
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
