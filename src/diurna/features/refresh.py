"""Keeping a person's cached tables up to date. Only the days whose files changed are computed again."""

import json
import os
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from diurna.core.local_time import Itinerary, LocalDay, local_days
from diurna.core.locks import mark_used
from diurna.core.quality import Note
from diurna.core.recording import MINUTE_NS, Signal, Signals
from diurna.core.storage import digest, is_intact, read_json, remove, seal, written_whole
from diurna.core.version import STAGE_VERSIONS
from diurna.features.cutoff import Parts, minutes_before, missing_after, samples_before
from diurna.features.extract import (
    WRIST_CHANNELS,
    DayFeatures,
    extract_day,
    raw_wrist_signals,
    tabulate,
    without_unworn,
)
from diurna.features.person import EMPTY_COLUMNS, PersonFeatures
from diurna.features.wear import looks_back
from diurna.readers.formats.sleep_diary import NAME as DIARY
from diurna.settings import Settings
from diurna.signals.stitch import stitch_channels
from diurna.signals.wear import evening_before
from diurna.study.cache import CachedFile, PersonSource, refresh_files

# Days are loaded together up to this many samples, which bounds memory however long the person took part.
BATCH_SAMPLES = 4_000_000
DAY_S = 86_400


def refresh_person(source: PersonSource, until: dict[str, int] | None = None) -> PersonFeatures:
    """Bring the person's cache up to date. A finished set of tables is never changed, only replaced.

    With `until`, these are a second set of tables, in which each date ends at that minute on the clock.
    """
    with source.lock():
        files = refresh_files(source)
        of_files = PersonFeatures(source, files, None).day_keys()
        keys = {date: f"{STAGE_VERSIONS['tables']}:{key}" for date, key in of_files.items()}
        versions = source.cache / digest(source.settings.model_dump(mode="json", include={"wrist", "beats"}))
        if until is not None:
            keys = {date: f"{key}:{until[date]}" for date, key in keys.items() if date in until}
            versions = versions.with_name(digest(versions.name, "so far"))
        versions.mkdir(exist_ok=True)
        person = PersonFeatures(source, files, versions / digest(keys) if keys else None, until=until)
        if {"utc", "local"} <= person.clocks:
            person.require_timezone()
        older = [path for path in versions.iterdir() if path != person.folder]
        if person.folder:
            if not is_intact(person.folder):
                remove(person.folder)
                previous = next(filter(is_intact, sorted(older, key=os.path.getmtime, reverse=True)), None)
                with written_whole(person.folder) as draft:
                    _write_tables(replace(person, folder=previous), keys, draft)
                    seal(draft)
            mark_used(person.folder)
        source.lease.clear(older)
    return person


def _write_tables(previous: PersonFeatures, keys: dict[str, str], folder: Path) -> None:
    before = read_json(previous.folder / "days.json") if previous.folder else {"keys": {}, "notes": []}
    kept = {date for date, key in keys.items() if before["keys"].get(date) == key}
    days = local_days(pd.DatetimeIndex(sorted(keys.keys() - kept), dtype="datetime64[ns]"), previous.timezone)
    found = list(_extract(previous, days, keys))
    tables, notes = tabulate(found, previous.source.settings) if found else ({}, [])
    notes = [Note(**note) for note in before["notes"] if note["date"] in kept] + notes

    folder.mkdir()
    for name in EMPTY_COLUMNS:
        # In Arrow throughout: taking the old rows through pandas would be most of a nightly run.
        parts = [_kept_rows(previous, name, set(before["keys"]) - kept)] if kept else []
        _write_table(_join(parts + ([tables[name]] if found else [])), name, folder)
    content = {"keys": keys, "notes": sorted(notes, key=lambda note: note.date)}
    (folder / "days.json").write_text(json.dumps(content, default=vars), encoding="utf-8")


def _extract(person: PersonFeatures, days: list[LocalDay], dates: Collection[str]) -> Iterator[DayFeatures]:
    """These days' features. Wear rests on the whole day before too, if that is among the person's `dates`."""
    latest, whole = None, replace(person, until=None)
    whole_days = _recorded(whole, days) if person.until else None
    for today in _recorded(person, days):
        yesterday, date = None, today.day.date - pd.Timedelta(days=1)
        if looks_back(today.minutes):
            if whole_days and latest is not None and latest.day.date == date:
                latest = next((one for one in whole_days if one.day.date >= date), None)
            if latest is not None and latest.day.date == date:
                yesterday = latest
            elif f"{date:%Y-%m-%d}" in dates:
                yesterday = next(_recorded(whole, local_days(pd.DatetimeIndex([date]), person.timezone)), None)
        yield without_unworn(today, yesterday.minutes if yesterday else {}, person.source.settings)
        latest = today


def _recorded(person: PersonFeatures, days: list[LocalDay]) -> Iterator[DayFeatures]:
    """These days as they were recorded, computed from the cached samples."""
    settings = person.source.settings
    for batch in _batches(person.files, days):
        parts = list(person.file_signals(evening_before(batch[0]).start_ns, batch[-1].end_ns))
        logs = [signal for file, signal in parts if signal.channel == "asleep" and DIARY not in file.format]
        for day in batch:
            minutes = minutes_before(day, person.until[f"{day.date:%Y-%m-%d}"]) if person.until else day.minutes
            known = _cut(samples_before(parts, day, minutes), day)
            (signals, notes), (daily, daily_notes) = (stitch_channels(some, settings) for some in known)
            # A traveller's keys include dates on which nothing may have been recorded.
            is_empty = not any(map(len, (*signals.values(), *daily.values())))
            if isinstance(day.timezone, Itinerary) and is_empty and not person.until:
                continue
            has_diary = not any(len(log.between(day.start_ns, day.start_ns + minutes * MINUTE_NS)) for log in logs)
            values = {name: one.values[0] for name, one in daily.items()}
            evening = _wrist_signals(parts, evening_before(day), settings) if raw_wrist_signals(signals) else {}
            features = extract_day(signals, day, settings, values, has_diary, evening)
            features.notes += notes + daily_notes
            yield missing_after(features, minutes) if person.until else features


def _wrist_signals(parts: Parts, span: LocalDay, settings: Settings) -> Signals:
    inside = (signal.between(span.start_ns, span.end_ns) for _, signal in parts if signal.channel in WRIST_CHANNELS)
    return raw_wrist_signals(stitch_channels(inside, settings)[0])


def _batches(files: list[CachedFile], days: list[LocalDay]) -> Iterator[list[LocalDay]]:
    samples: Counter[str] = Counter()
    for file in files:
        samples.update(file.samples_by_date)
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


def _cut(parts: Parts, day: LocalDay) -> tuple[list[Signal], list[Signal]]:
    """A day's samples, and its daily values: those at midnight alone, which is what a date with no time gives."""
    samples, daily = [], []
    for file, signal in parts:
        may_be_daily = file.steps_s.get(signal.channel, DAY_S) > DAY_S / 2
        # After a flight a day can start at any hour, and a sample stamped with that moment is a sample.
        if isinstance(day.timezone, Itinerary) and day.wall_minutes[:1].any():
            may_be_daily &= signal.channel in file.local_channels
        inside = signal.between(day.start_ns, day.end_ns)
        if may_be_daily and len(inside) and inside.time_ns[-1] == day.start_ns:
            daily.append(inside)
        else:
            samples.append(inside)
    return samples, daily


def _kept_rows(previous: PersonFeatures, name: str, stale: set[str]) -> pa.Table:
    table, dates = previous.read_arrow(name), np.array(list(stale), "datetime64[ns]")
    return table.filter(~np.isin(table["date"].to_numpy(), dates)) if stale else table


def _join(parts: list[pa.Table]) -> pa.Table:
    """In the order of the dates."""
    filled = [part for part in parts if len(part)]
    if not filled:
        return parts[0].select(["date"])
    table = pa.concat_tables(filled, promote_options="permissive")
    dates = table["date"].to_numpy().view(np.int64)
    return table if (dates[:-1] <= dates[1:]).all() else table.take(np.argsort(dates, kind="stable"))


def _write_table(table: pa.Table, name: str, folder: Path) -> None:
    """Columns are kept and ordered by their content alone, so that a table does not show how it was built up."""
    if name != "windows":
        filled = {column for column in table.column_names if table[column].null_count < len(table)}
        table = table.select([*EMPTY_COLUMNS[name], *sorted(filled - set(EMPTY_COLUMNS[name]))])
    options = {"compression": "lz4", "use_dictionary": False, "write_statistics": False}
    steady = dict.fromkeys(EMPTY_COLUMNS[name].keys() - {"coverage"}, "DELTA_BINARY_PACKED")
    pq.write_table(table, folder / f"{name}.parquet", column_encoding=steady, **options)
