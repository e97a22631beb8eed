"""Hours of wear a day, as a study team counts them.

The service asks for these every few minutes, when few people have anything new. So each person's count is cached, and
their tables are opened only once their files have changed.
"""

import json
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np
import pandas as pd

from diurna.core.arrays import Floats, find_spans, run_edges, span_flags
from diurna.core.local_time import Itinerary
from diurna.core.parallel import map_in_order
from diurna.core.quality import Note, quality_table
from diurna.core.storage import digest, read_part, read_sealed, write_sealed
from diurna.core.tables import KEYS
from diurna.core.version import STAGE_VERSIONS, __version__
from diurna.features.night_shifts import MOVEMENT_COLUMNS, with_night_shifts_dated
from diurna.features.person import PersonFeatures
from diurna.features.refresh import refresh_person
from diurna.features.stray_dates import without_stray_dates
from diurna.features.study import StudyFeatures
from diurna.features.summaries import channels_in, covered_minutes
from diurna.features.tables import MOMENT, Columns
from diurna.features.undated import with_assessments_dated
from diurna.study.cache import PersonSource, files_key, person_sources
from diurna.study.cache_folder import study_cache_folder
from diurna.study.calendar import study_calendar
from diurna.study.folder import Study, with_itineraries

# Li et al.'s watches keep 90 s in every 5 minutes, and are worn in between.
BURST_EVERY_MINUTES = 5
# In a person's cache. Its second part has their notes.
COUNT_FILE = "wear"
# What it takes to date a study's answers and assessments.
DATING_COLUMNS = ["coverage", *chain(*MOVEMENT_COLUMNS.values())]


@dataclass(frozen=True)
class Wear:
    """`hours` is by person and date: the day's `coverage`, and the short pauses between bursts of beats too.

    `study`, `today` and `quality` are as `build_features` gives them. `last_sample` is in UTC, or NaT with none.
    """

    study: Study
    today: pd.Timestamp
    hours: pd.Series
    last_sample: pd.Series
    has_channels: bool
    quality: pd.DataFrame


class _Count(NamedTuple):
    """One person's. `days` has `hours` and any of `DATING_COLUMNS`, and `moves` are those of their itinerary."""

    days_since_1970: list[int]
    days: dict[str, list[float]]
    last_sample_ns: int | None
    has_channels: bool
    moves: list[tuple[int, str]]


def count_wear(study: Study, *, with_quality: bool = True) -> Wear:
    """Without `with_quality`, the notes on people's recordings are left unread."""
    sources = {source.person: source for source in person_sources(study)}
    settings_key = digest(__version__, STAGE_VERSIONS, study.settings.model_dump(mode="json"))
    found = map_in_order(partial(_cached_count, settings_key, with_quality), list(sources.values()), "Counting wear")
    counts = {person: count for person, (count, _) in zip(sources, found, strict=True)}
    moves = {person: tuple((at_ns, zone) for at_ns, zone in count.moves) for person, count in counts.items()}
    study = with_itineraries(study, {name: Itinerary(sources[name].zone, own) for name, own in moves.items() if own})

    days = _day_table(study.people.index, counts)
    calendar = study_calendar(study, days)
    # Settling the dates looks at the files of those with a stray recording, and at nobody else's.
    with_strays = calendar.strays.loc[calendar.strays["source"] == "recording", "person"].unique()
    people = {person: refresh_person(sources[person])[0] for person in with_strays}
    quality = quality_table([*study.all_notes, *(note for _, notes in found for note in notes)])
    features = StudyFeatures(study, study_cache_folder(study.path), [], quality, people, days, calendar)
    features = with_assessments_dated(with_night_shifts_dated(without_stray_dates(features)))
    if people:
        counts |= {person: _count(features.person(person)) for person in people}
        days = _day_table(study.people.index, counts)

    last_sample = np.array([count.last_sample_ns for count in counts.values()], MOMENT)
    return Wear(
        features.study,
        calendar.today,
        days.set_index(KEYS)["hours"],
        pd.Series(last_sample, study.people.index),
        any(count.has_channels for count in counts.values()),
        features.quality,
    )


def _cached_count(settings_key: str, with_notes: bool, source: PersonSource) -> tuple[_Count, list[Note]]:
    key, path = digest(settings_key, source.timezone, files_key(source)), source.cache / COUNT_FILE
    stored_key, stored = read_sealed(path) or ("", [])
    if stored_key == key and (stored_notes := read_part(path, 1) if with_notes else b"[]"):
        return _Count(*stored), [Note(**note) for note in json.loads(stored_notes)]
    person, tables = refresh_person(source)
    count, notes = _count(person), person.notes_with(tables.notes)
    with source.lock():
        write_sealed([key, count], path, [json.dumps(notes, default=vars).encode()])
    return count, notes if with_notes else []


def _count(person: PersonFeatures) -> _Count:
    days, minutes = person.arrays("days"), person.arrays("minutes")
    columns = {name: days[name].astype(float) for name in DATING_COLUMNS if name in days}
    if "beat_quality" in days and not np.isnan(days["beat_quality"]).all():
        columns["hours"] = 24 * _coverage_with_pauses(minutes, days["date"], columns["coverage"])
    elif "coverage" in columns:
        columns["hours"] = 24 * columns["coverage"]
    return _Count(
        days["date"].astype("datetime64[D]").astype(int).tolist(),
        {name: values.tolist() for name, values in columns.items()},
        max((chunk[2] for file in person.files if file.samples_by_date for chunk in file.chunks), default=None),
        bool(channels_in(minutes)),
        list(person.timezone.moves) if isinstance(person.timezone, Itinerary) else [],
    )


def _coverage_with_pauses(minutes: Columns, dates: np.ndarray, coverage: Floats) -> Floats:
    """A date that has no minutes keeps its `coverage`."""
    is_gap, edges, coverage = ~covered_minutes(minutes), run_edges(minutes["date"]), coverage.copy()
    is_worn = ~span_flags(*find_spans(is_gap, BURST_EVERY_MINUTES), len(is_gap))
    rows = dates.searchsorted(minutes["date"][edges[:-1]])
    coverage[rows] = np.add.reduceat(is_worn, edges[:-1], dtype=int) / np.diff(edges)
    return coverage


def _day_table(people: pd.Index, counts: dict[str, _Count]) -> pd.DataFrame:
    lengths = [len(count.days_since_1970) for count in counts.values()]
    dates = np.fromiter(chain(*(count.days_since_1970 for count in counts.values())), np.int64)
    columns = {name: np.full(len(dates), np.nan) for name in ("hours", *DATING_COLUMNS)}
    for count, end in zip(counts.values(), np.cumsum(lengths), strict=True):
        for name, values in count.days.items():
            columns[name][end - len(values) : end] = values
    return pd.DataFrame(
        {"person": people.repeat(lengths), "date": dates.astype("datetime64[D]").astype(MOMENT)} | columns
    )
