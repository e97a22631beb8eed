"""The day features of each day as it stood when a rating was given."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
import pandas as pd

from diurna.core.errors import DiurnaError
from diurna.core.local_time import days_since_1970
from diurna.core.tables import KEYS
from diurna.features.daily import measured_columns
from diurna.features.day_grid import DayGrid
from diurna.features.person import PersonFeatures
from diurna.features.refresh import refresh_person
from diurna.features.study import StudyFeatures
from diurna.features.window_arrays import WindowArrays
from diurna.study.folder import Study

WHOLE_DAY_H = 24


@dataclass(frozen=True)
class AnswerHours:
    """Where a day ends that has no answer with a time: at `untimed` if its answer has only a date, and otherwise at
    the median of the person's earlier answers or, before the first, at the group's `usual` hour."""

    usual: float
    untimed: float

    @classmethod
    def fit(cls, study: Study, before: pd.Timestamp, untimed: float | None) -> Self:
        assert study.report_hours is not None
        hours = study.report_hours.loc[study.report_hours["date"] < before]
        if untimed is None and hours["hour"].isna().all():
            raise DiurnaError(
                "A same-day estimate needs the time of each answer, and these answers have only dates. Add a column "
                "`time`, or set forecast.answered_after_hour to an hour before which nobody answered: 24 if the day "
                "was over."
            )
        known = hours.assign(hour=hours["hour"].fillna(np.nan if untimed is None else untimed))
        return cls(float(known.groupby(KEYS)["hour"].min().clip(0, WHOLE_DAY_H).median()), untimed or 0.0)

    def cutoffs(self, study: Study, days: pd.DataFrame) -> pd.Series:
        """The hour at which each of the days ends, by person and date. Of several answers, the first decides."""
        hours = days[KEYS][:0].assign(hour=0.0) if study.report_hours is None else study.report_hours
        first = hours.fillna({"hour": self.untimed}).groupby(KEYS)["hour"].min().clip(0, WHOLE_DAY_H)
        wanted = pd.MultiIndex.from_frame(days[KEYS])
        own = first.reindex(first.index.union(wanted)).sort_index()
        habit = own.where(own > 0).groupby("person").expanding().median().droplevel(0)
        ends = own.fillna(habit).fillna(self.usual).reindex(wanted)
        return ends.clip(upper=days_still_running(study).reindex(wanted, fill_value=WHOLE_DAY_H))


def days_still_running(study: Study) -> pd.Series:
    """By person and date, the hour of a day's recordings at which an answer for a later date was already given.

    That happens where the phone's clock is ahead of the recordings'. No two zones are over 26 hours apart.
    """
    if (hours := study.report_hours) is None:
        return pd.Series(index=pd.MultiIndex.from_tuples([], names=KEYS), dtype=float)
    earlier = pd.concat(
        hours.assign(date=hours["date"] - pd.Timedelta(days=back), hour=hours["hour"] + back * WHOLE_DAY_H)
        for back in (1, 2)
    )
    return earlier[earlier["hour"] < WHOLE_DAY_H].groupby(KEYS)["hour"].min().clip(lower=0)


def days_so_far(features: StudyFeatures, hours: AnswerHours, people: Iterable[str]) -> pd.DataFrame:
    """As `features.days`, for these people, from each day's samples before its cutoff. A day with none has no row."""
    days = features.days[features.days["person"].isin(list(people))]
    if days.empty:
        return days
    minutes = (hours.cutoffs(features.study, days) * 60 + 1e-9).astype(int)
    tables = features.map_people(partial(_person_so_far, minutes), "Days up to the answers", days["person"].unique())
    table = pd.concat(tables, ignore_index=True)
    shares = [name for name in table.columns.drop(KEYS) if features.catalogue.day(name).statistic == "coverage"]
    table = table[(table[shares] > 0).any(axis=1)]
    return table.loc[:, table.notna().any() | table.columns.isin(KEYS)]


def _person_so_far(minutes: pd.Series, whole: PersonFeatures) -> pd.DataFrame:
    until = {f"{date:%Y-%m-%d}": int(minute) for date, minute in minutes.xs(whole.person).items()}
    cut, _ = refresh_person(whole.source, until)
    days = cut.read_table("days").set_index("date")
    tables = [(one.read_table("minutes"), one.read_table("windows")) for one in (cut, whole)]
    # Last night's sleep needs the whole of yesterday. So every other day is cut short, and then the rest.
    found = []
    for parity in (0, 1):
        by_minute, windows = (
            pd.concat([_every_other_day(short, parity), _every_other_day(full, 1 - parity)])
            .sort_values("date", kind="stable")
            .reset_index(drop=True)
            for short, full in zip(*tables, strict=True)
        )
        grid = DayGrid.from_minutes(by_minute)
        columns = pd.DataFrame(measured_columns(grid, WindowArrays(windows), whole.timezone), grid.dates)
        found.append(columns[grid.day_numbers % 2 == parity])
    table = days.join(pd.concat(found).drop(columns=days.columns, errors="ignore"))
    return table.rename_axis("date").reset_index().assign(person=whole.person)


def _every_other_day(table: pd.DataFrame, parity: int) -> pd.DataFrame:
    return table[days_since_1970(table["date"]) % 2 == parity]
