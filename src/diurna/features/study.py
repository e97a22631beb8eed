"""The features of a whole study. Only the day table is held in memory; the rest is read a person at a time."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from diurna.core.arrays import Floats, Ints
from diurna.core.errors import DiurnaError, changed_error, require_kind
from diurna.core.local_time import PERIODS, Itinerary
from diurna.core.memory import keep_freed_memory
from diurna.core.parallel import map_in_order
from diurna.core.quality import Note, quality_table
from diurna.core.version import STAGE_VERSIONS
from diurna.features.catalogue import Catalogue
from diurna.features.catalogue.days import OTHER
from diurna.features.daily import computable, measured_columns
from diurna.features.day_grid import DayGrid
from diurna.features.extract import column_name
from diurna.features.kept_rows import key_of
from diurna.features.night_shifts import with_night_shifts_dated
from diurna.features.person import PersonFeatures
from diurna.features.refresh import refresh_person
from diurna.features.stray_dates import without_stray_dates
from diurna.features.summaries import summary_name
from diurna.features.undated import with_assessments_dated
from diurna.features.window_arrays import NO_WINDOWS
from diurna.features.withholding import withhold
from diurna.settings import Overrides, Settings, make_settings
from diurna.study.cache import PersonSource, person_sources
from diurna.study.cache_folder import cache_of, shared_folder
from diurna.study.calendar import Calendar, study_calendar
from diurna.study.doubts import copied_recordings, misnamed_channels, rated_at_another_time
from diurna.study.folder import Study, with_itineraries

if TYPE_CHECKING:
    from diurna.features.learned.plan import ChannelPlan

Result = TypeVar("Result")

# On import, so that it holds in every process that works on people, a cluster's included.
keep_freed_memory()


@dataclass(frozen=True, eq=False)
class StudyFeatures:
    """Everyone's features, as `build_features` gives them. `person` has one person's minutes, days and windows.

    Attributes
    ----------
    study : Study
        The study that they are from.
    channels : list of str
        The columns of the minute tables, over all people.
    quality : pandas.DataFrame
        A row for each thing that was dropped, repaired or noted.
    """

    study: Study
    cache_folder: Path
    channels: list[str]
    quality: pd.DataFrame
    _people: dict[str, PersonFeatures]
    _days: pd.DataFrame
    calendar: Calendar
    # The plans for learned features, which a run's estimate makes and its forecast then follows.
    plans: dict[str, tuple[list["ChannelPlan"], list[Note]]] = field(default_factory=dict, init=False)

    def __repr__(self) -> str:
        return f"StudyFeatures(people={len(self._people)}, days={len(self._days)}, channels={self.channels})"

    @cached_property
    def days(self) -> pd.DataFrame:
        """A row for each person and local date with any sample."""
        self.require_timezone()
        return self._days

    @cached_property
    def day_keys(self) -> Ints:
        """For each row of `days`, a number that changes whenever the samples of that day or the one before can."""
        of_files = {name: person.day_keys() for name, person in self._people.items()}
        start = {
            name: f"{STAGE_VERSIONS['tables']}:{one.source.cleaning_key}:{name}" for name, one in self._people.items()
        }
        dates = np.datetime_as_string(self._days["date"].to_numpy(), "D").tolist()
        days = zip(self._days["person"].tolist(), dates, strict=True)
        return np.array([key_of(f"{start[name]}:{date}:{of_files[name][date]}") for name, date in days], np.int64)

    @cached_property
    def catalogue(self) -> Catalogue:
        """The entries of this study's features, with those of channels that have one value a day."""
        raw = {column_name(channel) for person in self._people.values() for channel in person.raw_channels}
        return Catalogue([*self.channels, *(name for name in raw if summary_name(name, "coverage") in self._days)])

    @property
    def recorded_days(self) -> pd.DataFrame:
        """`person`, `date`, `coverage` and `usable`, for display. Where a zone is unknown, the days are UTC's."""
        # A diary and daily values are usable, though they are no wear.
        names = (summary_name(name, "coverage") for name in self.catalogue.channels if name != "worn")
        usable = (self._days.filter(["coverage", *names]) > 0).any(axis=1)
        return self._days[["person", "date", "coverage"]].assign(usable=usable)

    def require_timezone(self, only_for_segments: bool = False) -> None:
        """Refuse to guess a zone. Segments need none if they are on the same clock as the recordings."""
        for person in self._people.values():
            if not only_for_segments or self.study.segments_clock == "local":
                person.require_timezone()
            if self.study.segments is not None and self.study.segments_clock == "utc":
                person.require_timezone("local")

    def cache_for(self, name: str) -> Path:
        """A folder for what is made from everyone. There is none once one of them has left the study."""
        if not (shared := shared_folder(self.cache_folder, self._people)):
            raise changed_error(self.cache_folder)
        (shared / name).mkdir(parents=True, exist_ok=True)
        return shared / name

    def person(self, person: str) -> PersonFeatures:
        # A copy, so that the tables it loads are freed with it.
        return replace(self._people[person])

    def withheld(self, person: str) -> dict[str, set[pd.Timestamp]]:
        """For a channel, the person's dates on which it is taken as missing."""
        return self._people[person].withheld

    def without(self, withheld: dict[str, dict[str, set[pd.Timestamp]]]) -> "StudyFeatures":
        """The same features with, for some people and channels, some dates taken as missing."""
        if not withheld:
            return self
        days = [withhold(own, withheld.get(person, {})) for person, own in self._days.groupby("person", sort=False)]
        people = {name: replace(person, withheld=withheld.get(name, {})) for name, person in self._people.items()}
        return replace(self, _people=people, _days=pd.concat(days))

    def map_people(
        self, function: Callable[[PersonFeatures], Result], description: str, people: Iterable[str] | None = None
    ) -> list[Result]:
        """`function` of each person, in order, on all cores or on the cluster."""
        chosen = [self._people[person] for person in (self._people if people is None else people)]
        return map_in_order(partial(_apply_to_copy, function), chosen, description)


def build_features(study: Study) -> StudyFeatures:
    """Read what is new in a study's recordings, and return everyone's features.

    Parameters
    ----------
    study : Study
        As `open_study` gives it.

    Returns
    -------
    StudyFeatures
        Its `catalogue` has each feature's unit. A missing value is NaN, and `quality` says what was dropped and why.

    Examples
    --------
    >>> import tempfile
    >>> import diurna
    >>> folder = tempfile.TemporaryDirectory()
    >>> _ = diurna.simulate_study(f"{folder.name}/study", people=1, days=3)
    >>> study = diurna.open_study(f"{folder.name}/study")
    >>> features = diurna.build_features(study)
    >>> [features.catalogue.day(name).words for name in features.days[["coverage", "steps_sum"]]]
    ['time with the device on', 'total steps']
    >>> folder.cleanup()
    """
    require_kind(study, Study, "diurna.open_study(path)")
    sources = person_sources(study)
    refreshed = map_in_order(_refresh, sources, "Reading recordings")
    people, days, notes = zip(*refreshed, strict=True)
    itineraries = {person.person: person.timezone for person in people if isinstance(person.timezone, Itinerary)}
    study = with_itineraries(study, itineraries)
    table = _day_table(study.people.index, days)
    doubts = misnamed_channels((person.raw_channels for person in people), study.settings)
    doubts += copied_recordings(table) + rated_at_another_time(study, table)
    features = StudyFeatures(
        study,
        cache_of(study.path),
        sorted({channel for person in people for channel in person.channels}),
        quality_table([*study.all_notes, *doubts, *(note for theirs in notes for note in theirs)]),
        # A worker returns a copy of its source, which holds no lease.
        {source.person: replace(person, source=source) for person, source in zip(people, sources, strict=True)},
        table,
        study_calendar(study, table),
    )
    _refuse_channels_named_as_periods(features, table.columns)
    return with_assessments_dated(with_night_shifts_dated(without_stray_dates(features)))


def require_features(features: StudyFeatures) -> None:
    require_kind(features, StudyFeatures, "diurna.build_features(diurna.open_study(path))")


def task_settings(features: StudyFeatures, overrides: Overrides | None) -> Settings:
    """The study's settings, with these values in place of its own."""
    require_features(features)
    own = features.study.settings
    return own if overrides is None or overrides is own else make_settings(own, overrides)


def _refuse_channels_named_as_periods(features: StudyFeatures, day_columns: pd.Index) -> None:
    """The mean of a channel `steps_0h_3h` and that of `steps` over those hours would share a column."""
    for channel, period in product(features.channels, PERIODS):
        if summary_name(channel, "coverage", period) in day_columns:
            raise DiurnaError(
                f"{features.study.path} has a channel {channel}_{period}, which is also Diurna's name for those hours "
                f"of {channel}. Give it another name under [columns], or list it in `ignore`."
            )


class _Days(NamedTuple):
    """One person's day table. `values` is (column, day): one array is far quicker to pass on than a hundred."""

    dates: NDArray[np.datetime64]
    columns: list[str]
    values: Floats


def _refresh(source: PersonSource) -> tuple[PersonFeatures, _Days, list[Note]]:
    person, tables = refresh_person(source)
    days, notes = dict(tables.by_name["measures"]), person.notes_with(tables.notes)
    if uncached := computable(OTHER, person.channels):
        grid = DayGrid.from_minutes(person.read_columns("minutes"))
        days |= measured_columns(grid, NO_WINDOWS, person.timezone, uncached)
    days |= tables.by_name["days"]
    columns = [name for name in days if name != "date"]
    return person, _Days(days["date"], columns, np.array([days[name] for name in columns])), notes


def _day_table(people: pd.Index, days: Sequence[_Days]) -> pd.DataFrame:
    columns = ["coverage", *sorted({name for own in days for name in own.columns} - {"coverage"})]
    place, lengths = {name: at for at, name in enumerate(columns)}, [len(own.dates) for own in days]
    values = np.full((len(columns), sum(lengths)), np.nan)
    for own, end in zip(days, np.cumsum(lengths), strict=True):
        values[[place[name] for name in own.columns], end - len(own.dates) : end] = own.values
    table = pd.DataFrame(values.T, columns=columns, copy=False)
    table.insert(0, "date", np.concatenate([own.dates for own in days]))
    table.insert(0, "person", people.repeat(lengths))
    return table


def _apply_to_copy(function: Callable[[PersonFeatures], Result], person: PersonFeatures) -> Result:
    return function(replace(person))
