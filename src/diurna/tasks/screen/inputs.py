"""The histories that precede given dates, for everyone in a study."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple, get_args

import numpy as np
import pandas as pd

from diurna.core.arrays import Bools, Floats, Ints, known_mean
from diurna.core.quality import Note
from diurna.features.hourly import valid_days
from diurna.features.person import PersonFeatures
from diurna.features.rhythm import rests_on_sleep
from diurna.features.series import PersonSeries, WindowScores, build_series
from diurna.features.study import StudyFeatures
from diurna.features.wear_pattern import CALENDAR, WearPattern, wear_pattern
from diurna.models.histories import Histories
from diurna.settings.screen import Family, ScreenSettings
from diurna.study.covariates import DESIGN_COLUMNS, Covariate, covariate_values, find_covariates, named_columns
from diurna.tasks.affect.model import AffectModel
from diurna.tasks.screen.series import affect_scores

Key = tuple[Family, str]
# An input that few histories have is left out, so that a single odd device does not widen everyone's arrays.
MIN_INPUT_SHARE = 0.2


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


@dataclass
class _Cut:
    """The days before one date: (day, hour) for each series and (day,) for each measure that has any data."""

    hourly: dict[Key, Floats]
    daily: dict[Key, Floats]
    wear: WearPattern = field(default_factory=dict)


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
    dates = {str(person): group.to_numpy() for person, group in rows.groupby("person", sort=False)["date"]}
    work = partial(_cuts_and_wear, dates=dates, settings=settings, affect_model=affect_model, with_wear=not inputs)
    results = features.map_people(work, "Building hourly series", dates)
    cuts = [cut for theirs, _ in results for cut in theirs]
    inputs = inputs or Inputs(_common([cut.hourly for cut in cuts]), _common([cut.daily for cut in cuts]), covariates)
    histories = Histories(
        stack_series(cuts, inputs.series, settings),
        _stack([cut.daily for cut in cuts], inputs.measures, settings.days),
        covariate_values(people.loc[rows["person"]], covariates),
    )
    return histories, inputs, [note for _, notes in results for note in notes], _wear(cuts, settings)


def stack_series(cuts: list[_Cut], keys: list[Key], settings: ScreenSettings) -> Floats:
    return _stack([cut.hourly for cut in cuts], keys, settings.days, len(settings.hours))


def _stack(found: Sequence[Mapping[Any, Floats]], keys: Sequence[Any], days: int, *hours: int) -> Floats:
    stacked = np.full((len(found), days, len(keys), *hours), np.nan, np.float32)
    for case, arrays in enumerate(found):
        for at, key in enumerate(keys):
            stacked[case, :, at] = arrays.get(key, np.nan)
    return stacked


def _wear(cuts: list[_Cut], settings: ScreenSettings) -> Wear:
    keys = sorted({key for cut in cuts for key in cut.wear})
    daily, groups = _stack([cut.wear for cut in cuts], keys, settings.days), [group for group, _ in keys]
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
    return Wear(Histories(stack_series(cuts, [], settings), daily, np.empty((len(cuts), 0))), groups)


def _common(found: list[dict[Key, Floats]]) -> list[Key]:
    counts = pd.Series([key for keys in found for key in keys], dtype=object).value_counts()
    keys = counts.index[counts >= MIN_INPUT_SHARE * sum(map(bool, found))]
    return sorted(keys, key=lambda key: (get_args(Family).index(key[0]), key[1]))


def _cuts_and_wear(
    person: PersonFeatures,
    dates: dict[str, np.ndarray],
    settings: ScreenSettings,
    affect_model: AffectModel | None,
    with_wear: bool,
) -> tuple[list[_Cut], list[Note]]:
    theirs = pd.DatetimeIndex(dates[person.person])
    scores = partial(affect_scores, settings=settings, affect_model=affect_model)
    cuts, notes = person_cuts(person, theirs, settings, scores)
    if with_wear:
        worn_dates, pattern = wear_pattern(person)
        table = np.array(list(pattern.values()), np.float32)
        for cut, date in zip(cuts, theirs, strict=True):
            place, inside = _places(worn_dates, date, settings)
            days = np.full((len(table), settings.days), np.nan, np.float32)
            days[:, place[inside]] = table[:, inside]
            cut.wear = dict(zip(pattern, days, strict=True))
    return cuts, notes


def person_cuts(
    person: PersonFeatures, dates: pd.DatetimeIndex, settings: ScreenSettings, scores: WindowScores
) -> tuple[list[_Cut], list[Note]]:
    series = build_series(person, settings, scores, dates.max())
    notes = series.notes + _invalid_days(series, person.person, settings)
    # A running norm is the same whatever comes later. Any other has to be found afresh for each date.
    return [
        _cut(
            series if settings.running_norms or date == dates.max() else build_series(person, settings, scores, date),
            date,
            settings,
        )
        for date in dates
    ], notes


def _places(dates: pd.DatetimeIndex, date: pd.Timestamp, settings: ScreenSettings) -> tuple[Ints, Bools]:
    """The place of each of `dates` in the history before `date`, and whether it lies inside."""
    place = (dates.to_numpy() - date.to_datetime64()) // np.timedelta64(1, "D") + settings.days
    return place, (place >= 0) & (place < settings.days)


def _cut(series: PersonSeries, date: pd.Timestamp, settings: ScreenSettings) -> _Cut:
    place, inside = _places(series.dates, date, settings)
    cut = _Cut({}, {})
    for found, arrays in ((cut.hourly, series.hourly), (cut.daily, series.daily)):
        for key, values in arrays.items():
            usable = inside & (valid_days(values, settings) if values.ndim == 2 else np.isfinite(values))
            if usable.any():
                found[key] = np.full((settings.days, *values.shape[1:]), np.nan, np.float32)
                found[key][place[usable]] = values[usable]
    return cut


def _invalid_days(series: PersonSeries, person: str, settings: ScreenSettings) -> list[Note]:
    """The days that were left out and the hours that are imputed. The first series of beats speaks for the rest."""
    notes = []
    for at, ((family, name), values) in enumerate(series.hourly.items()):
        if family == "channels" or at == 0:
            valid, invalid_hours = valid_days(values, settings), np.isnan(values)
            short = ~valid & ~invalid_hours.all(axis=1)
            channel = name if family == "channels" else "rr_ms"
            notes.append(Note("dropped", "day", "too many invalid hours", int(short.sum()), channel, person))
            notes.append(
                Note("repaired", "hour", "invalid, so imputed", int(invalid_hours[valid].sum()), channel, person)
            )
    return [note for note in notes if note.count]
