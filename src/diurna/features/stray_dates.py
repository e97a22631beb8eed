"""Taking stray dates out of a study's tables and features, before any task sees them. The cache keeps them."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from diurna.core.quality import quality_table
from diurna.core.tables import KEYS
from diurna.features.person import PersonFeatures
from diurna.features.tables import MOMENT, Columns, joined, without_dates
from diurna.study.calendar import TABLES, dates_of, is_among

if TYPE_CHECKING:
    from diurna.features.study import StudyFeatures


@dataclass(frozen=True, kw_only=True, eq=False)
class _PersonWithoutStrays(PersonFeatures):
    """Has no rows of the `strays`, and no channel that came with those dates alone.

    The other rows are as they were computed from all files, and so are their `keys`.
    """

    strays: list[str]
    keys: dict[str, str]

    def day_keys(self) -> dict[str, str]:
        return self.keys

    def read_columns(self, name: str) -> Columns:
        return joined(without_dates(super().read_columns(name), np.array(self.strays, MOMENT)), name)


def without_stray_dates(features: "StudyFeatures") -> "StudyFeatures":
    """The features with a note on every stray date, and nothing of those that the calendar drops."""
    study, calendar = features.study, features.calendar
    if calendar.strays.empty:
        return features
    notes = quality_table(calendar.notes(lambda person: features.person(person).files))
    features = replace(features, quality=pd.concat([features.quality, notes], ignore_index=True))
    for source, strays in calendar.strays[calendar.strays["dropped"]].groupby("source"):
        if source == "recording":
            features = _without_days(features, strays)
        else:
            stray = np.any([is_among(dates, strays) for dates in dates_of(study, source)], axis=0)
            kept = getattr(study, TABLES[source])[~stray].reset_index(drop=True)
            tables: dict[str, Any] = {TABLES[source]: kept if len(kept) else None}
            study = replace(study, **tables)
    return replace(features, study=study)


def _without_days(features: "StudyFeatures", strays: pd.DataFrame) -> "StudyFeatures":
    days, people = features._days, dict(features._people)
    for person, dates in strays.groupby("person")["date"]:
        people[person] = _person_without(people[person], set(dates.dt.strftime("%Y-%m-%d")))
    kept = days[~is_among(days, strays)].reset_index(drop=True)
    gone = days.columns[days.notna().any() & kept.isna().all()].difference([*KEYS, "coverage"])
    channels = [channel for channel in features.channels if f"{channel}_coverage" not in gone]
    return replace(features, channels=channels, _people=people, _days=kept.drop(columns=gone))


def _person_without(person: PersonFeatures, dates: set[str]) -> PersonFeatures:
    files = []
    for file in person.files:
        kept = {date: count for date, count in file.samples_by_date.items() if date not in dates}
        files.append(replace(file, samples_by_date=kept, steps_s=file.steps_s if kept else {}))
    tables_file = person.tables_file if any(file.samples_by_date for file in files) else None
    fields = vars(replace(person, files=files, tables_file=tables_file))
    return _PersonWithoutStrays(**fields, strays=sorted(dates), keys=person.day_keys())
