"""Keeping a person's cached tables up to date. Only the days whose files changed are computed again."""

import os
from bisect import bisect_left
from dataclasses import replace
from pathlib import Path

import numpy as np

from diurna.core.locks import mark_used
from diurna.core.storage import digest, remove
from diurna.core.version import STAGE_VERSIONS
from diurna.features.measures import LOOK_BACK_DAYS, updated_measures
from diurna.features.new_days import compute_days
from diurna.features.person import PersonFeatures
from diurna.features.tables import (
    BY_PERIOD,
    MOMENT,
    NO_TABLES,
    PERIOD_DAYS,
    Tables,
    between,
    joined,
    read_table,
    read_tables,
    without_dates,
    write_period,
    write_tables,
)
from diurna.study.cache import JustRead, PersonSource, refresh_files


def refresh_person(source: PersonSource, until: dict[str, int] | None = None) -> tuple[PersonFeatures, Tables]:
    """Bring the person's cache up to date, and return their tables too. A file of tables is only ever replaced.

    With `until`, these are a second set of tables, in which each date ends at that minute on the clock.
    """
    with source.lock():
        reading = replace(source, just_read=JustRead())
        person = PersonFeatures(reading, refresh_files(reading), None, until=until)
        if {"utc", "local"} <= person.clocks:
            person.require_timezone()
        keys = {date: f"{STAGE_VERSIONS['tables']}:{key}" for date, key in person.day_keys().items()}
        if until is not None:
            keys = {date: f"{key}:{until[date]}" for date, key in keys.items() if date in until}
        start = f"{'tables' if until is None else 'so-far'}-{source.cleaning_key}-"
        path, period_start, names = source.cache / (start + digest(keys)), f"{start}period-", source.cached(start)
        older = [source.cache / name for name in names if name != path.name and period_start not in name]
        if (tables := read_tables(path) if keys else NO_TABLES) is None:
            previous = next(filter(None, map(read_tables, sorted(older, key=os.path.getmtime, reverse=True))), None)
            tables = _updated(person, keys, previous or NO_TABLES, source.cache / period_start)
            write_tables(tables, path)
        if keys:
            mark_used(path)
        source.lease.clear(older)
        # A job that still uses older tables may need their periods too.
        if not any(map(os.path.exists, older)):
            for name in {name for name in names if period_start in name} - {one.file for one in tables.periods}:
                remove(source.cache / name)
    person = replace(person, source=source, periods=tables.periods, found_zone=person.timezone)
    return replace(person, tables_file=path if keys else None, channels=tables.minute_channels), tables


def _updated(person: PersonFeatures, keys: dict[str, str], previous: Tables, period_start: Path) -> Tables:
    """Periods that lie well before the first change are neither read nor written."""
    dates, kept = sorted(keys), {date for date, key in keys.items() if previous.day_keys.get(date) == key}
    stale, missing = (sorted(known - kept) for known in (previous.day_keys.keys(), keys.keys()))
    first_change = min(stale[:1] + missing[:1], default=dates[-1])
    first_needed = max(bisect_left(dates, first_change) - LOOK_BACK_DAYS, 0)
    periods = previous.periods[: first_needed // PERIOD_DAYS]
    opened = [period_start.with_name(period.file) for period in previous.periods[len(periods) :]]

    new, notes = compute_days(person, np.array(missing, MOMENT))
    by_name = dict(previous.by_name)
    for name in ("days", *BY_PERIOD):
        old = [*(read_table(path, name) for path in opened if name in BY_PERIOD), by_name[name]]
        parts = [part for table in old for part in without_dates(table, np.array(stale, MOMENT))]
        by_name[name] = joined(parts + ([new[name]] if name in new else []), name)
    if person.until is None:
        needed = {name: between(by_name[name], dates[first_needed]) for name in BY_PERIOD}
        by_name["measures"] = updated_measures(by_name["measures"], first_change, needed, person.timezone)

    written = {period.file: period for period in previous.periods}
    for end in range((len(periods) + 1) * PERIOD_DAYS, len(dates), PERIOD_DAYS):
        file = period_start.name + digest({date: keys[date] for date in dates[end - PERIOD_DAYS : end]})
        periods.append(written.get(file) or write_period(by_name, dates[end - 1], period_start.with_name(file)))
        by_name |= {name: between(by_name[name], dates[end]) for name in BY_PERIOD}
    by_name |= {name: joined([by_name[name]], name) for name in BY_PERIOD}
    notes = [note for note in previous.notes if note.date in kept] + notes
    return Tables(by_name, sorted(notes, key=lambda note: note.date), keys, periods)
