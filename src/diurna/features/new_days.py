"""The tables of some of a person's days, computed from their cached samples."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from diurna.core.local_time import Itinerary, LocalDay, local_days
from diurna.core.quality import Note
from diurna.core.recording import DAY_NS, DAY_S, MINUTE_NS, Signal
from diurna.features.cutoff import Parts, minutes_before, missing_after, samples_before
from diurna.features.extract import (
    WRIST_CHANNELS,
    DayFeatures,
    extract_day,
    raw_wrist_signals,
    tabulate,
    without_unworn,
)
from diurna.features.person import PersonFeatures
from diurna.features.tables import Columns
from diurna.features.wear import looks_back
from diurna.readers.formats.sleep_diary import NAME as DIARY
from diurna.signals.stitch import stitch_channels
from diurna.signals.wear import evening_before
from diurna.study.cache import CachedFile

# Days are loaded together up to this many samples, which bounds memory however long the person took part.
BATCH_SAMPLES = 4_000_000


def compute_days(
    person: PersonFeatures, wanted: NDArray[np.datetime64], dates: Collection[str]
) -> tuple[dict[str, Columns], list[Note]]:
    """The tables and notes of the `wanted` dates, which are sorted. `dates` are all that the person has."""
    found = list(_extract(person, local_days(pd.DatetimeIndex(wanted), person.timezone), dates))
    return tabulate(found, person.source.settings) if found else ({}, [])


def _extract(person: PersonFeatures, days: list[LocalDay], dates: Collection[str]) -> Iterator[DayFeatures]:
    """These days' features. Wear rests on the whole day before too, if that is among the person's `dates`."""
    latest, whole = None, replace(person, until=None) if person.until else person
    whole_days = _recorded(whole, days) if person.until else None
    for today in _recorded(person, days):
        yesterday, date_ns = None, today.day.date.value - DAY_NS
        if looks_back(today.minutes):
            if whole_days and latest is not None and latest.day.date.value == date_ns:
                latest = next((one for one in whole_days if one.day.date.value >= date_ns), None)
            if latest is not None and latest.day.date.value == date_ns:
                yesterday = latest
            elif pd.Timestamp(date_ns).date().isoformat() in dates:
                yesterday = next(_recorded(whole, local_days(pd.DatetimeIndex([date_ns]), person.timezone)), None)
        yield without_unworn(today, yesterday.minutes if yesterday else {}, person.source.settings)
        latest = today


def _recorded(person: PersonFeatures, days: list[LocalDay]) -> Iterator[DayFeatures]:
    """These days as they were recorded, computed from the cached samples."""
    for batch in _batches(person.files, days):
        # No name holds the samples, so they are let go before the next are loaded.
        yield from filter(None, map(partial(_recorded_day, person), batch, _parts_by_day(person, batch)))


def _recorded_day(person: PersonFeatures, day: LocalDay, parts: Parts) -> DayFeatures | None:
    settings = person.source.settings
    minutes = minutes_before(day, person.until[day.date.date().isoformat()]) if person.until else day.minutes
    samples, totals = _without_daily_values(samples_before(parts, day, minutes), day)
    signals, notes = stitch_channels(samples, settings)
    daily, daily_notes = stitch_channels(totals, settings) if totals else ({}, [])
    # A traveller's keys include dates on which nothing may have been recorded.
    if isinstance(day.timezone, Itinerary) and not (signals or daily or person.until):
        return None
    logs = (signal for file, signal in parts if signal.channel == "asleep" and DIARY not in file.format)
    has_diary = not any(log.time_ns[0] < day.start_ns + minutes * MINUTE_NS for log in logs)
    values, evening = {name: one.values[0] for name, one in daily.items()}, {}
    if raw_wrist_signals(signals):
        span = evening_before(day)
        evening = raw_wrist_signals(person.signals(span.start_ns, span.end_ns, WRIST_CHANNELS))
    features = extract_day(signals, day, settings, values, has_diary, evening)
    features.notes += notes + daily_notes
    return missing_after(features, minutes) if person.until else features


def _parts_by_day(person: PersonFeatures, days: list[LocalDay]) -> list[Parts]:
    """For each of some consecutive days, the samples that each file has of each channel."""
    edges_ns = np.array([*(day.start_ns for day in days), days[-1].end_ns])
    parts: list[Parts] = [[] for _ in days]
    for file, signal in person.file_signals(days[0].start_ns, days[-1].end_ns):
        edges = signal.time_ns.searchsorted(edges_ns)
        for at in (edges[1:] > edges[:-1]).nonzero()[0].tolist():
            parts[at].append((file, signal.take(slice(edges[at], edges[at + 1]))))
    return parts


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


def _without_daily_values(parts: Parts, day: LocalDay) -> tuple[list[Signal], list[Signal]]:
    """A day's samples, and its daily values: those at midnight alone, which is what a date with no time gives."""
    samples, daily = [], []
    for file, signal in parts:
        may_be_daily = file.steps_s.get(signal.channel, DAY_S) > DAY_S / 2
        # After a flight a day can start at any hour, and a sample stamped with that moment is a sample.
        if isinstance(day.timezone, Itinerary) and day.wall_minutes[:1].any():
            may_be_daily &= signal.channel in file.local_channels
        if may_be_daily and len(signal) and signal.time_ns[-1] == day.start_ns:
            daily.append(signal)
        else:
            samples.append(signal)
    return samples, daily
