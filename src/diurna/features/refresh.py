"""Keeping a person's cached tables up to date. Only the days whose files changed are computed again."""

import os
from dataclasses import replace

import numpy as np

from diurna.core.locks import mark_used
from diurna.core.storage import digest
from diurna.core.version import STAGE_VERSIONS
from diurna.features.new_days import compute_days
from diurna.features.person import PersonFeatures
from diurna.features.tables import KEY_COLUMNS, MOMENT, Tables, joined, read_tables, without_dates, write_tables
from diurna.study.cache import PersonSource, refresh_files

NO_TABLES = Tables({name: joined([], name) for name in KEY_COLUMNS}, [], {})


def refresh_person(source: PersonSource, until: dict[str, int] | None = None) -> tuple[PersonFeatures, Tables]:
    """Bring the person's cache up to date, and return their tables too. A file of tables is only ever replaced.

    With `until`, these are a second set of tables, in which each date ends at that minute on the clock.
    """
    with source.lock():
        reading = replace(source, just_read={})
        person = PersonFeatures(reading, refresh_files(reading), None, until=until)
        if {"utc", "local"} <= person.clocks:
            person.require_timezone()
        keys = {date: f"{STAGE_VERSIONS['tables']}:{key}" for date, key in person.day_keys().items()}
        if until is not None:
            keys = {date: f"{key}:{until[date]}" for date, key in keys.items() if date in until}
        start = f"{'tables' if until is None else 'so-far'}-{source.cleaning_key}-"
        path = source.cache / (start + digest(keys))
        older = [source.cache / name for name in source.cached(start) if name != path.name]
        if (tables := read_tables(path) if keys else NO_TABLES) is None:
            previous = next(filter(None, map(read_tables, sorted(older, key=os.path.getmtime, reverse=True))), None)
            write_tables(tables := _updated(person, keys, previous or NO_TABLES), path)
        if keys:
            mark_used(path)
        source.lease.clear(older)
    return replace(person, source=source, tables_file=path if keys else None), tables


def _updated(person: PersonFeatures, keys: dict[str, str], previous: Tables) -> Tables:
    kept = {date for date, key in keys.items() if previous.day_keys.get(date) == key}
    stale, missing = (np.array(sorted(dates - kept), MOMENT) for dates in (previous.day_keys.keys(), keys.keys()))
    new, notes = compute_days(person, missing)
    by_name = {
        name: joined(without_dates(old, stale) + ([new[name]] if name in new else []), name)
        for name, old in previous.by_name.items()
    }
    notes = [note for note in previous.notes if note.date in kept] + notes
    return Tables(by_name, sorted(notes, key=lambda note: note.date), keys)
