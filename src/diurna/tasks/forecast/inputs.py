"""The tables that forecasters take: a row for each person and date, with that day's ratings and sensor features."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import TYPE_CHECKING

import pandas as pd

from diurna.core.errors import DiurnaError
from diurna.core.local_time import DAY
from diurna.core.tables import KEYS
from diurna.features.catalogue import SENSOR_SUFFIX, SO_FAR_SUFFIX
from diurna.features.catalogue.days import UNWORN
from diurna.features.so_far import AnswerHours, days_so_far, days_still_running
from diurna.features.study import StudyFeatures
from diurna.features.withholding import withhold
from diurna.settings import Settings
from diurna.study.covariates import control_columns
from diurna.study.folder import Study

if TYPE_CHECKING:
    from diurna.features.learned.encoder import DayEncoder

NO_SENSORS, WEAR = "none", "wear"


@dataclass
class DayTables:
    """One table for each kind of feature, built when first asked for. All have the same rows, sorted by person and
    date: every day from their first to their last with a report, a recording or a place in `wanted`. `only_people`
    leaves the others out.

    With `same_day`, a row also has the features of the next day up to its answer, as columns that end in "(so far)".
    A forecaster looks at earlier rows only, so that is how it gets to see them, and nothing else of that day. A day
    that was not over at a later date's answer has no features of the whole day.
    """

    features: StudyFeatures
    labels: Sequence[str]
    min_coverage: float
    encoders: "dict[str, DayEncoder]" = field(default_factory=dict)
    wanted: pd.DataFrame | None = None
    only_people: Sequence[str] | None = None
    same_day: AnswerHours | None = None
    _built: dict[str, pd.DataFrame] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        columns = self.features.days.columns.drop(KEYS)
        made = [UNWORN.name, *(name + SENSOR_SUFFIX for name in columns.intersection(self.labels))]
        made += [name + SO_FAR_SUFFIX for name in columns if self.same_day]
        if taken := [label for label in self.labels if label in made]:
            raise DiurnaError(f"The rating {taken[0]!r} has the name of a column that Diurna makes. Rename the rating.")

    def __getitem__(self, kind: str) -> pd.DataFrame:
        if kind not in self._built:
            build = {NO_SENSORS: self._ratings, WEAR: self._with_wear}.get(kind, partial(self._with_sensors, kind))
            # A copy has its numbers in one block, from which rows are taken many times faster.
            self._built[kind] = build().copy()
            if self.same_day and kind != NO_SENSORS:
                so_far = self._so_far
                wear = [name for name in so_far if self.features.catalogue.day(name).is_wear]
                self._built[kind] = self._days_over(self._built[kind]).join(so_far[wear] if kind == WEAR else so_far)
        return self._built[kind]

    def forget(self, kind: str) -> None:
        """Build this kind's table anew when it is next asked for, as after its encoder has changed."""
        self._built.pop(kind, None)

    @property
    def wear_columns(self) -> list[str]:
        return list(self[WEAR].columns.drop([*KEYS, *self.labels]))

    def so_far_columns(self, kind: str) -> list[str]:
        """The columns that are of the next day, up to its answer."""
        return [name for name in self[kind] if name in self._so_far] if self.same_day and kind != NO_SENSORS else []

    def _ratings(self) -> pd.DataFrame:
        reports = self.features.study.reports
        keys = pd.concat([table[KEYS] for table in (self.features.days, reports, self.wanted) if table is not None])
        keys = keys.astype({"person": "str", "date": "datetime64[ns]"})
        if self.only_people is not None:
            keys = keys[keys["person"].isin(self.only_people)]
        span = keys.groupby("person")["date"].agg(["min", "max"])
        keys = days_between(span["min"] - DAY * (1 if self.same_day else 0), span["max"])
        table = keys if reports is None else keys.merge(reports, "left", KEYS)
        return table.reindex(columns=[*KEYS, *self.labels])

    def _with_sensors(self, kind: str) -> pd.DataFrame:
        days = self.features.days
        is_wanted = days["person"].isin(self[NO_SENSORS]["person"].unique())
        days = days[is_wanted & (days["coverage"].fillna(0) >= self.min_coverage)]
        sensors = days if kind == "crafted" else self.encoders[kind].transform(self.features, days)
        table = self[NO_SENSORS].merge(sensors, "left", KEYS, suffixes=("", SENSOR_SUFFIX))
        return table.join(self[WEAR][UNWORN.name]) if kind == "crafted" else table

    def _with_wear(self) -> pd.DataFrame:
        """Once a person has worn the device, a day with no recording has a coverage of 0: that is wear too."""
        days, entry = self.features.days, self.features.catalogue.day
        wear = days[[*KEYS, *(name for name in days.columns.drop(KEYS) if entry(name).is_wear)]]
        table = self[NO_SENSORS].merge(wear, "left", KEYS, suffixes=("", SENSOR_SUFFIX))
        shares = self._shares(table.drop(columns=[*KEYS, *self.labels]))
        recorded = (shares > 0).any(axis=1)
        unworn = (1.0 - recorded).where(recorded.groupby(table["person"]).cummax())
        joined = pd.concat([table.drop(columns=shares.columns), shares, unworn.rename(UNWORN.name)], axis=1)
        return joined[[*table, UNWORN.name]]

    def _days_over(self, table: pd.DataFrame) -> pd.DataFrame:
        running = pd.MultiIndex.from_frame(table[KEYS]).isin(days_still_running(self.features.study).index)
        sensors = table.columns.drop([*KEYS, *self.labels])
        return table.assign(**table[sensors].mask(pd.Series(running, table.index), axis=0)) if running.any() else table

    @cached_property
    def _so_far(self) -> pd.DataFrame:
        """A channel that is withheld on a day is withheld in the next day's part too. Judging that day itself would
        take all of it."""
        assert self.same_day is not None
        keys, features = self[NO_SENSORS][KEYS], self.features
        days = days_so_far(features, self.same_day, keys["person"].unique())
        days = days.assign(date=days["date"] - DAY)
        parts = [withhold(own, features.person(str(who)).withheld) for who, own in days.groupby("person")]
        table = keys.merge(pd.concat(parts or [days]), "left", KEYS).drop(columns=KEYS)
        return table.assign(**self._shares(table)).add_suffix(SO_FAR_SUFFIX)

    def _shares(self, sensors: pd.DataFrame) -> pd.DataFrame:
        """The columns of coverage, with 0 where they are missing after the person's first value."""
        shares = sensors[[name for name in sensors if self.features.catalogue.day(str(name)).statistic == "coverage"]]
        return shares.fillna(0).where(shares.notna().groupby(self[NO_SENSORS]["person"]).cummax())


def days_between(first: pd.Series, last: pd.Series) -> pd.DataFrame:
    """`person` and `date` for every day from each person's first to their last. Both are indexed by person."""
    starts = first.rename("date").repeat((last - first).dt.days + 1)
    return (starts + starts.groupby("person").cumcount().to_numpy() * DAY).reset_index()


def profiles_of(study: Study, settings: Settings) -> pd.DataFrame:
    """The columns of people.csv that a forecaster is given: all numbers, gender, site, device, arm and those named."""
    people = study.people
    named = control_columns(people, settings.forecast.covariates, "forecast.covariates")
    return people.loc[:, people.columns.isin([*people.select_dtypes("number"), "gender", *named])]
