"""A study's calendar: what day it is, and which dates are stray."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import pandas as pd

from diurna.core.quality import Note
from diurna.core.tables import KEYS
from diurna.study.cache import CachedFile
from diurna.study.folder import Study
from diurna.study.stray_rules import judge_dates

TABLES = {"report": "reports", "segment": "segments", "assessment": "assessments"}


@dataclass(frozen=True, eq=False)
class Calendar:
    """`today` is the last believed date of any report or recording, or NaT if there is none.

    `strays` has `person`, `date`, `source`, `reason` and `dropped` for each date that is not believed.
    """

    today: pd.Timestamp
    strays: pd.DataFrame

    def believed(self, reports: pd.DataFrame) -> pd.DataFrame:
        """The reports whose dates are not in doubt, or all if none is left."""
        doubted = is_among(reports, self.strays[self.strays["source"] == "report"])
        return reports if doubted.all() else reports[~doubted]

    def notes(self, files_of: Callable[[str], list[CachedFile]]) -> Iterator[Note]:
        for stray in self.strays.itertuples():
            date, reason = stray.date.date().isoformat(), f"has a stray date, which {stray.reason}"
            note = Note("dropped" if stray.dropped else "noted", stray.source, reason, person=stray.person, date=date)
            if stray.source == "recording":
                file = next((file.name for file in files_of(stray.person) if date in file.samples_by_date), "")
                note = replace(note, unit="day", file=file)
            yield note


def study_calendar(study: Study, recorded: pd.DataFrame) -> Calendar:
    """`recorded` has the `person` and `date` of each day with samples."""
    dated = [recorded[KEYS].assign(source="recording")]
    dated += [dates.assign(source=source) for source in TABLES for dates in dates_of(study, source)]
    return Calendar(*judge_dates(pd.concat(dated).dropna(), study.settings.true_dates))


def dates_of(study: Study, source: str) -> list[pd.DataFrame]:
    """`person` and `date` for each row of a table. A segment has two dates, and either may be wrong."""
    if (table := getattr(study, TABLES[source])) is None:
        return []
    if source != "segment":
        return [table[KEYS]]
    return [table[["person"]].assign(date=table[edge].dt.tz_localize(None).dt.normalize()) for edge in ("start", "end")]


def is_among(table: pd.DataFrame, others: pd.DataFrame) -> pd.Series:
    """Which rows have a person and date that one of the others has."""
    found = pd.MultiIndex.from_frame(table[KEYS]).isin(pd.MultiIndex.from_frame(others[KEYS])) if len(others) else False
    return pd.Series(found, table.index)
