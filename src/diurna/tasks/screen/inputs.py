"""The histories that precede given dates, for everyone in a study."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple, get_args

import numpy as np
import pandas as pd

from diurna.core.arrays import Floats, Ints, known_mean, run_edges
from diurna.core.channels import BEAT_CHANNELS
from diurna.core.local_time import days_since_1970
from diurna.core.parallel import map_in_order
from diurna.core.quality import Note
from diurna.features.day_grid import DayGrid
from diurna.features.hourly import valid_days
from diurna.features.measures import LOOK_BACK_DAYS
from diurna.features.person import PersonFeatures
from diurna.features.rhythm import rests_on_sleep
from diurna.features.series import WindowScores, build_series, day_measures, days_afresh, grid_before, spot_readings
from diurna.features.study import StudyFeatures
from diurna.features.wear_pattern import CALENDAR, minutes_worn, wear_pattern
from diurna.models.histories import Histories
from diurna.settings.screen import Family, ScreenSettings
from diurna.study.covariates import DESIGN_COLUMNS, Covariate, covariate_values, find_covariates, named_columns
from diurna.tasks.affect.model import AffectModel
from diurna.tasks.screen.series import affect_scores

Key = tuple[Family, str]
# An input that few histories have is left out, so that a single odd device does not widen everyone's arrays.
MIN_INPUT_SHARE = 0.2
SPOT = "spot readings"


@dataclass(frozen=True)
class Inputs:
    """What lies along the axes of `Histories`. Series and measures are given as (family, name)."""

    series: list[Key]
    measures: list[Key]
    covariates: list[Covariate]

    @property
    def families(self) -> list[str]:
        return [family for family, _ in self.series + self.measures]

    @property
    def parts(self) -> list[str]:
        """Rhythm has two parts, and other families none. The classifier weighs each of them on its inner folds."""
        return [
            ("awake and asleep" if rests_on_sleep(name) else "whole day") if family == "rhythm" else ""
            for family, name in self.series + self.measures
        ]

    @property
    def names(self) -> list[str]:
        return [name for _, name in self.series + self.measures]

    @property
    def sensed(self) -> "Inputs":
        """All but the measures of wear, which come last. Those alone make no day usable."""
        return replace(self, measures=[key for key in self.measures if key[0] != "wear"])

    def of(self, histories: Histories) -> Histories:
        """The histories with no measures after these."""
        return replace(histories, daily=histories.daily[:, :, : len(self.measures)])

    def __repr__(self) -> str:
        return f"<Inputs: {len(self.series)} hourly series, {len(self.measures)} daily measures>"


class Wear(NamedTuple):
    """When and how well the devices were worn, as daily measures, and the group that each measure belongs to."""

    histories: Histories
    groups: list[str]


class _Cut(NamedTuple):
    """Some histories, of one person or several. They overlap, so each day is held once.

    `values` is (day, key) or (day, key, hour), and `places` gives the rows there that make up each history.
    """

    keys: list[Any]
    values: Floats
    places: Ints


def gather(
    features: StudyFeatures,
    rows: pd.DataFrame,
    settings: ScreenSettings,
    affect_model: AffectModel | None,
    inputs: Inputs | None = None,
) -> tuple[Histories, Inputs, list[Note], Wear]:
    """A history for each of `rows` (person, date), which are sorted by person.

    `inputs` default to all there are. Only then, as a new model is to be evaluated, is the wear measured.
    """
    people, covariates = features.study.people, inputs.covariates if inputs else []
    if inputs is None:
        columns = [*named_columns(people, settings.covariates, "screen.covariates"), *DESIGN_COLUMNS]
        covariates = find_covariates(people, list(dict.fromkeys(columns)))
    person, names = pd.factorize(rows["person"])
    dates = np.split(rows["date"].to_numpy(), run_edges(person)[1:-1])
    jobs = list(zip(map(features.person, names), dates, strict=True))
    work = partial(_from_minutes, settings=settings, affect_model=affect_model, with_wear=not inputs)
    found = zip(*map_in_order(work, jobs, "Building hourly series"), strict=True)
    hourly, by_minutes, notes = ([one for own in part for one in own] for part in found)
    hourly, (daily, wear) = _merged(hourly), _daily_cuts(features, rows, _merged(by_minutes), settings)
    inputs = inputs or Inputs(_common(hourly), _common([daily]), covariates)
    histories = Histories(
        stack_series(hourly, inputs.series, settings),
        _stack([daily], inputs.measures, settings.days),
        covariate_values(people.loc[rows["person"]], covariates),
    )
    return histories, inputs, notes, _wear(wear, settings)


def _daily_cuts(
    features: StudyFeatures, rows: pd.DataFrame, by_minutes: list[_Cut], settings: ScreenSettings
) -> tuple[_Cut, _Cut]:
    """Everyone's daily measures, and their wear if `by_minutes` has it. Those have the days wanted, in order."""
    people = pd.Index(rows["person"].unique())

    def person_days(table: pd.DataFrame) -> Ints:
        return np.asarray(people.get_indexer(table["person"]) * 2**32 + days_since_1970(table["date"]))

    wanted = person_days(rows)[:, None] + np.arange(-settings.days, 0)
    each_once, table = np.unique(wanted), _day_table(features, people)
    table = table.set_axis(person_days(table)).reindex(each_once)
    numbers = table.select_dtypes("number")
    days = dict(zip(numbers.columns, numbers.to_numpy(float).T, strict=True))
    keys = sorted({key for cut in by_minutes for key in cut.keys})
    columns = dict(zip(keys, _stack(by_minutes, keys, 1)[:, 0].T, strict=True))
    spot = {name: columns.pop((group, name)) == 1 for group, name in keys if group == SPOT}
    daily = day_measures(days, spot, features.catalogue, settings.use)
    wear = wear_pattern(columns, days, table["date"], features.catalogue.channels) if columns else {}
    every_row, places = np.arange(len(table)), each_once.searchsorted(wanted)
    return _cut(daily, every_row, places), _cut(wear, every_row, places)


def _day_table(features: StudyFeatures, people: pd.Index) -> pd.DataFrame:
    """These people's days. One that is withheld also bears on the sleep and rhythm of the next."""
    withheld = [person for person in people if features.withheld(person)]
    days = features.days[features.days["person"].isin(people.drop(withheld))]
    return pd.concat([days, *features.map_people(days_afresh, "Finding sleep and rhythms", withheld)])


def _merged(cuts: list[_Cut]) -> list[_Cut]:
    """Most people have the keys of the one before, and few large arrays are far quicker than many small ones."""
    merged = []
    for keys, alike in groupby(cuts, lambda cut: cut.keys):
        _, values, places = zip(*alike, strict=True)
        first_rows = np.cumsum([0, *map(len, values[:-1])]).repeat(list(map(len, places)))
        merged.append(_Cut(keys, np.concatenate(values), np.concatenate(places) + first_rows[:, None]))
    return merged


def stack_series(cuts: Sequence[_Cut], keys: list[Key], settings: ScreenSettings) -> Floats:
    return _stack(cuts, keys, settings.days, len(settings.hours))


def _stack(cuts: Sequence[_Cut], keys: Sequence[Any], days: int, *hours: int) -> Floats:
    stacked = np.empty((sum(len(cut.places) for cut in cuts), days, len(keys), *hours), np.float32)
    columns, first = {key: at for at, key in enumerate(keys)}, 0
    for cut in cuts:
        # Keys that are not wanted land in a spare column.
        values = np.full((len(cut.values), len(keys) + 1, *hours), np.nan, np.float32)
        values[:, [columns.get(key, -1) for key in cut.keys]] = cut.values
        stacked[first : first + len(cut.places)] = values[cut.places, :-1]
        first += len(cut.places)
    return stacked


def _wear(cut: _Cut, settings: ScreenSettings) -> Wear:
    keys = sorted(cut.keys)
    daily, groups = _stack([cut], keys, settings.days), [group for group, _ in keys]
    recorded = ~np.isnan(daily).all(axis=2, keepdims=True)
    # On a day with data, a channel that has none was not worn.
    daily[np.isnan(daily) & recorded & np.array([group == "channels" for group in groups], dtype=bool)] = 0
    # A device that came only after these dates leaves no trace.
    used = np.flatnonzero(np.nan_to_num(daily).any(axis=(0, 1)))
    daily = np.concatenate([daily[:, :, used], recorded], axis=2)
    groups = [*(groups[at] for at in used), CALENDAR]
    # Which days were recorded is known exactly. Given day by day, it would be penalised as noise.
    exact = np.array(groups) == CALENDAR
    daily[:, :, exact] = known_mean(daily[:, :, exact], 1)[:, None]
    no_series = np.empty((len(daily), settings.days, 0, len(settings.hours)), np.float32)
    return Wear(Histories(no_series, daily, np.empty((len(daily), 0))), groups)


def _common(cuts: list[_Cut]) -> list[Key]:
    counts: dict[Key, int] = defaultdict(int)
    histories = 0
    for cut in cuts:
        is_empty = np.asarray(np.isnan(cut.values).all(axis=tuple(range(2, cut.values.ndim))))
        has_data = np.asarray(~is_empty[cut.places].all(axis=1))
        histories += int(has_data.any(axis=1).sum())
        for key, count in zip(cut.keys, has_data.sum(axis=0).tolist(), strict=True):
            counts[key] += count
    keys = [key for key, count in counts.items() if count and count >= MIN_INPUT_SHARE * histories]
    return sorted(keys, key=lambda key: (get_args(Family).index(key[0]), key[1]))


def _from_minutes(
    job: tuple[PersonFeatures, np.ndarray], settings: ScreenSettings, affect_model: AffectModel | None, with_wear: bool
) -> tuple[list[_Cut], list[_Cut], list[Note]]:
    """For a person and their dates: the hourly series, what else the day table lacks (a day at a time), and notes."""
    # A copy, so that the tables it loads are freed with it.
    person, dates = replace(job[0]), job[1]
    # A new model's notes cover all days, and the norms of heartbeats rest on them.
    if not with_wear and set(BEAT_CHANNELS).isdisjoint(person.raw_channels):
        days = settings.days + (LOOK_BACK_DAYS if settings.align == "waking" else 0)
        person = replace(person, since=dates.min() - np.timedelta64(days, "D"))
    grid = grid_before(person, dates.max())
    scores = partial(affect_scores, settings=settings, affect_model=affect_model)
    hourly, notes = person_cuts(person, dates, settings, scores, grid)
    by_day: dict[tuple[str, str], Any] = minutes_worn(person, grid) if with_wear else {}
    by_day |= {(SPOT, channel): flags for channel, flags in spot_readings(grid).items()}
    rows = _days_before(dates, grid, settings)[0]
    return hourly, [_cut(by_day, rows, np.arange(len(rows))[:, None])], notes


def person_cuts(
    person: PersonFeatures,
    dates: np.ndarray | pd.DatetimeIndex,
    settings: ScreenSettings,
    scores: WindowScores,
    grid: DayGrid | None = None,
) -> tuple[list[_Cut], list[Note]]:
    """The hourly series before each of the dates. `grid` has the days before the last of them, if it is at hand."""
    dates = np.asarray(dates)
    grid = grid or grid_before(person, dates.max())
    series = build_series(person, settings, scores, grid)
    notes = series.notes + _invalid_days(series.hourly, person.person, settings)

    def cut(hourly: Mapping[Key, Floats], some: np.ndarray) -> _Cut:
        found = _cut(hourly, *_days_before(some, grid, settings), len(settings.hours))
        found.values[~valid_days(found.values, settings)] = np.nan
        return found

    if settings.running_norms or not any(family in ("arousal", "valence") for family, _ in series.hourly):
        return [cut(series.hourly, dates)], notes
    # A running norm is the same whatever comes later. Any other has to be found afresh for each date.
    each = (
        series if date == dates.max() else build_series(person, settings, scores, grid_before(person, date))
        for date in dates
    )
    return [cut(own.hourly, date) for own, date in zip(each, dates[:, None], strict=True)], notes


def _days_before(dates: np.ndarray, grid: DayGrid, settings: ScreenSettings) -> tuple[Ints, Ints]:
    """The grid's row of each day that the histories need, or -1 if it was not recorded, and their `places` in those."""
    wanted = days_since_1970(dates)[:, None] + np.arange(-settings.days, 0)
    days = np.unique(wanted) if len(dates) > 1 else wanted[0]
    rows = grid.day_numbers.searchsorted(days)
    return np.where(rows < grid.day_numbers.searchsorted(days, side="right"), rows, -1), days.searchsorted(wanted)


def _cut(by_day: Mapping[Any, Floats], rows: Ints, places: Ints, *hours: int) -> _Cut:
    values, recorded = np.full((len(rows), len(by_day), *hours), np.nan, np.float32), rows >= 0
    if by_day:
        values[recorded] = np.array(list(by_day.values())).swapaxes(0, 1)[rows[recorded]]
        values[np.isinf(values)] = np.nan
    return _Cut(list(by_day), values, places)


def _invalid_days(hourly: Mapping[Key, Floats], person: str, settings: ScreenSettings) -> list[Note]:
    """The days that were left out and the hours that are imputed. The first series of beats speaks for the rest."""
    notes = []
    for at, ((family, name), values) in enumerate(hourly.items()):
        if family == "channels" or at == 0:
            valid, invalid_hours = valid_days(values, settings), np.isnan(values).sum(axis=1)
            short = np.count_nonzero(~valid & (invalid_hours < values.shape[1]))
            channel = name if family == "channels" else "rr_ms"
            notes.append(Note("dropped", "day", "too many invalid hours", int(short), channel, person))
            notes.append(Note("repaired", "hour", "invalid, so imputed", int(invalid_hours @ valid), channel, person))
    return [note for note in notes if note.count]
