"""A study folder: its settings, its people and its tables. Nothing here writes into it."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import filterfalse
from pathlib import Path

import pandas as pd

from diurna.core.errors import DiurnaError, changed_error
from diurna.core.local_time import Itinerary
from diurna.core.quality import Cause, Note
from diurna.core.recording import MINUTE_NS, Clock
from diurna.core.storage import user_path
from diurna.settings import Overrides, Settings
from diurna.settings.study import RatingSettings
from diurna.study.joining import join_assessments, join_people, join_reports, join_segments
from diurna.study.lab import Laboratory
from diurna.study.momentary import with_answers
from diurna.study.people import Roster, spelt_in_two_ways
from diurna.study.received import Received, is_served, read_received
from diurna.study.recordings import find_recordings, refuse_folders_of_people
from diurna.study.segment_sources import labelled_files
from diurna.study.sheet_files import open_sheet
from diurna.study.sources import TABLES, Feed, Part, find_feeds
from diurna.study.study_file import data_folder, has_recordings, study_settings


@dataclass(frozen=True, eq=False)
class Study:
    """What a study folder holds, apart from the samples. A table that is absent or has no rows is None.

    - `people`: everyone known, indexed by person, with any of timezone, gender, age, numeric traits and categories.
    - `reports`: person, date and a column for each of `ratings`; one row a person and day.
    - `report_hours`: person, date and `hour` of each answer that counts, from the start of the day that it describes.
      That is over 24 in the small hours, and NaN for a date with no time.
    - `morning_reports`: person and date of those given in the morning, which the recordings may show to end a night.
    - `segments`: person, start, end, label and perhaps task. Times are in UTC, unless they have no offset and no
      zone is known: then they stand as written, labelled UTC, and `segments_clock` is "local". Those that come from the
      timed answers of `affect.ratings` have `answered`.
    - `assessments`: person, date and any of item9, case and each questionnaire's total; one row a person and day.
      One that covers the person's recording has no date until the features are built.
    - `laboratory`: the blocks, ratings and trials of the sessions that the service ran.
    - `recordings`: the files and folders of those who have any. They are found by listing, so no id becomes a path.
    - `folder`: where the data lie, and `feeds`: what each source found there. A lone export has neither.
    - `itineraries`: the zones of those who travelled, once their recordings have been read.
    """

    path: Path
    settings: Settings
    people: pd.DataFrame
    reports: pd.DataFrame | None = None
    ratings: dict[str, RatingSettings] = field(default_factory=dict)
    segments: pd.DataFrame | None = None
    assessments: pd.DataFrame | None = None
    notes: list[Note] = field(default_factory=list)
    recordings: dict[str, list[Part]] = field(default_factory=dict)
    segments_clock: Clock = "utc"
    morning_reports: pd.DataFrame | None = None
    folder: Path | None = None
    feeds: list[Feed] = field(default_factory=list)
    in_no_table: list[str] = field(default_factory=list)
    itineraries: dict[str, Itinerary] = field(default_factory=dict)
    report_hours: pd.DataFrame | None = None
    laboratory: Laboratory | None = None

    @property
    def all_notes(self) -> list[Note]:
        """`notes`, and one for each person who has recordings and is `in_no_table`."""
        return self.notes + [Note("noted", "person", Cause.IN_NO_TABLE, person=person) for person in self.in_no_table]

    @property
    def inputs(self) -> list[Path]:
        """The places that nothing is written into."""
        return [self.path, self.folder or self.path]

    def timezone(self, person: str) -> str | None:
        own = self.people["timezone"].get(person) if "timezone" in self.people else None
        return own if isinstance(own, str) else self.settings.timezone

    def clock_shift_ns(self, person: str) -> int:
        """What to add to every time in this person's recordings."""
        own = self.settings.people.get(person)
        return round(own.clock_shift_minutes * MINUTE_NS) if own else 0

    def __repr__(self) -> str:
        return f"<Study at {self.path}: {len(self.people):,} people>"


def open_study(path: Path | str, overrides: Overrides | None = None) -> Study:
    """Read and check a study's settings and tables. Its recordings are not read yet.

    Parameters
    ----------
    path : str or Path
        The study folder, or its settings file, which may lie outside the data's folder.
    overrides : Settings or dict, optional
        Overrides these values of `study.toml`, and no others.

    Returns
    -------
    Study
        Its `settings`, and the tables `people`, `reports`, `segments` and `assessments`. Ratings keep their own scale,
        and a missing answer is NaN. A table that is absent is None. `notes` say what was dropped or left unused.

    Examples
    --------
    >>> import tempfile
    >>> import diurna
    >>> study = tempfile.mkdtemp()
    >>> _ = diurna.simulate_study(study, ["ratings"], people=4, days=21)
    >>> opened = diurna.open_study(study, diurna.Settings(seed=3))
    >>> len(opened.people), opened.settings.seed, opened.assessments
    (4, 3, None)
    """
    path = user_path(path)
    return _read_study(path, study_settings(path, overrides or {}), {})


def with_itineraries(study: Study, itineraries: dict[str, Itinerary]) -> Study:
    """The study with its tables read again, on the clocks that these people's recordings show."""
    if itineraries and any(table is not None for table in (study.reports, study.segments, study.assessments)):
        people, study = set(study.people.index), _read_study(study.path, study.settings, itineraries)
        if not people.issubset(study.people.index):
            raise changed_error(study.path)
        # Whoever has joined meanwhile is left for the next job.
        study = _without(study, set(study.people.index) - people)
    return replace(study, itineraries=itineraries)


def _read_study(path: Path, settings: Settings, itineraries: dict[str, Itinerary]) -> Study:
    folder = data_folder(path, settings)
    _refuse_what_is_no_study(path, folder, settings)
    received = read_received(folder, settings)
    if received.waiting:
        # Only a served study needs the means to start and watch another process.
        from diurna.study.trial_reading import with_waiting_tried

        received = with_waiting_tried(received, path, folder, settings)
    feeds = find_feeds(folder, settings, received)
    recordings, notes = find_recordings(path, feeds)
    zone = settings.timezone or ""
    roster = Roster(dict.fromkeys(recordings, zone), zone, itineraries=itineraries)
    sheets = {name: [open_sheet(feed, settings, recordings) for feed in feeds if feed.table == name] for name in TABLES}
    listed = join_people(sheets["people"], roster, settings)
    reports, ratings, mornings, hours = join_reports(sheets["reports"], roster, settings)
    of_files = labelled_files(recordings, settings, roster.zones.__getitem__)
    segments, clock = join_segments(sheets["segments"], of_files, roster, settings)
    if settings.affect.ratings:
        segments, clock = with_answers(segments, clock, sheets["reports"], ratings, roster, settings)
    assessments = join_assessments(sheets["assessments"], roster, settings)
    for person in filterfalse(received.has_withdrawn, settings.people.keys() - roster.zones.keys()):
        raise DiurnaError(f"study.toml: [people.{person}] names nobody in this study. Spell the id as its folder is.")
    if not roster.zones:
        cause = "".join(f" {note.file} {note.reason}" for note in notes[:1])
        raise DiurnaError(f"{path} holds no people. Put each person's files in a folder recordings/<person>/.{cause}")
    people = listed.reindex(pd.Index(sorted(roster.zones), dtype="str", name="person"))
    reports, segments, assessments = (None if t is None or t.empty else t for t in (reports, segments, assessments))
    study = Study(path, settings, people, reports, ratings, segments, assessments, notes, recordings, clock, mornings)
    notes += [note for own in sheets.values() for sheet in own for note in sheet.notes]
    notes += _notes_on_people(study, set(listed.index), [sheet.table.name for sheet in sheets["people"]])
    in_tables = set(listed.index).union(
        *(t["person"].unique() for t in (reports, segments, assessments) if t is not None)
    )
    in_no_table = sorted(recordings.keys() - in_tables - received.folders.keys()) * bool(in_tables)
    refuse_folders_of_people(recordings, in_no_table, in_tables)
    notes += [*received.set_aside, *(received.laboratory.notes if received.laboratory else ())]
    study = replace(study, laboratory=received.laboratory)
    return _without_withdrawn(
        replace(study, folder=folder, feeds=feeds, report_hours=hours, in_no_table=in_no_table), received
    )


def _without_withdrawn(study: Study, received: Received) -> Study:
    """The service never changes the team's own files, so whoever has withdrawn may still be in those."""
    gone = set(filter(received.has_withdrawn, study.people.index))
    if len(gone) == len(study.people):
        raise DiurnaError(f"Everyone in {study.path} has withdrawn. Delete their files and rows from the study's own.")
    study = _without(study, gone)
    reason = "has withdrawn, and is left out: delete their files and rows from the study's own"
    return replace(study, notes=study.notes + [Note("dropped", "person", reason, person=one) for one in sorted(gone)])


def _without(study: Study, gone: set[str]) -> Study:
    if not gone:
        return study

    def others(table: pd.DataFrame | None) -> pd.DataFrame | None:
        rest = None if table is None else table[~table["person"].isin(gone)].reset_index(drop=True)
        return None if rest is None or rest.empty else rest

    return replace(
        study,
        people=study.people.drop(index=list(gone)),
        recordings={person: parts for person, parts in study.recordings.items() if person not in gone},
        reports=others(study.reports),
        morning_reports=others(study.morning_reports),
        report_hours=others(study.report_hours),
        segments=others(study.segments),
        assessments=others(study.assessments),
        in_no_table=[person for person in study.in_no_table if person not in gone],
        notes=[note for note in study.notes if note.person not in gone],
    )


def _refuse_what_is_no_study(path: Path, folder: Path, settings: Settings) -> None:
    if not path.exists():
        raise DiurnaError(f"{path} does not exist. Check the spelling of the path.")
    if settings.folder is not None and not folder.is_dir():
        raise DiurnaError(f"There is no folder {folder}. Correct `folder` in study.toml, or give --set folder=PATH.")
    if not (settings.sources and folder.is_dir()) and not has_recordings(folder) and not is_served(folder):
        raise DiurnaError(
            f"{folder} has no recordings/ folder. Put each person's files in recordings/<person>/, or leave them "
            "where they lie, and let 'diurna init' draft a study.toml for them."
        )


def _notes_on_people(study: Study, listed: set[str], lists: list[str]) -> Iterator[Note]:
    for person in study.people.index:
        if person not in study.recordings:
            yield Note("noted", "person", "has no recordings", person=person)
        elif lists and person not in listed:
            yield Note("noted", "person", f"not in {' or '.join(lists)}", person=person)
    for one, other in spelt_in_two_ways(list(study.people.index), listed):
        yield Note("noted", "id", f"may be another spelling of {one!r}, and is kept apart", person=other)
