"""A study's fitted forecasters: new forecasts, and what each is made of."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd

from diurna.core.errors import DiurnaError
from diurna.core.local_time import DAY
from diurna.core.tables import KEYS
from diurna.features.catalogue import Meanings
from diurna.features.learned.encoder import DayEncoder
from diurna.features.so_far import AnswerHours
from diurna.features.study import StudyFeatures
from diurna.models.state import Migrations
from diurna.models.storage import Stored
from diurna.models.terms import Term
from diurna.report.sentences.terms import describe_part
from diurna.tasks.forecast.format_1 import read_forecast_model
from diurna.tasks.forecast.inputs import NO_SENSORS, DayTables, days_between
from diurna.tasks.forecast.rating import RatingModel

COLUMNS = [*KEYS, "label", "forecast", "low", "high", "basis"]


@dataclass(frozen=True, eq=False)
class ForecastModel(Stored):
    """`labels` are all the ratings that the forecasters read. `encoders` are those that some rating uses, by kind,
    and `meanings` put their features into words. With `same_day`, it gives estimates, which also rest on that day up to
    the answer."""

    migrations: ClassVar[Migrations] = {1: read_forecast_model}

    ratings: dict[str, RatingModel]
    labels: list[str]
    min_coverage: float
    encoders: dict[str, DayEncoder]
    meanings: dict[str, Meanings]
    same_day: AnswerHours | None = None

    @property
    def noun(self) -> str:
        """What its results are called, also as a column."""
        return "estimate" if self.same_day else "forecast"

    def predict(self, features: StudyFeatures, dates: Iterable[pd.Timestamp | str] | None = None) -> pd.DataFrame:
        """`person, date, label, forecast, low, high`, and the `basis` of each forecast in words.

        Rows run from each person's first day to the day after their last, or are everyone's on the given `dates`.
        Each uses only the days before it. Same-day estimates are in a column `estimate`, and end on the last day.
        """
        if dates is None:
            wanted = _every_day(features, DAY * (0 if self.same_day else 1))
        else:
            days = pd.to_datetime(list(dates)).normalize().unique()
            wanted = pd.MultiIndex.from_product([features.study.people.index, days], names=KEYS).to_frame(index=False)
        tables = self._tables(features, wanted)
        rows = pd.MultiIndex.from_frame(tables[NO_SENSORS][KEYS]).isin(pd.MultiIndex.from_frame(wanted))
        forecasts = [model.with_interval(model.forecast(tables)[rows])[COLUMNS] for model in self.ratings.values()]
        table = pd.concat(forecasts).sort_index(kind="stable").reset_index(drop=True)
        return table.rename(columns={"forecast": self.noun})

    def contributions(self, features: StudyFeatures, person: str, date: pd.Timestamp | str, label: str) -> pd.DataFrame:
        """The `name`, `words` and `contribution` of each part of one forecast, largest first. They add up to it."""
        if person not in features.study.people.index:
            raise DiurnaError(f"There is no person {person!r} in {features.study.path}. Spell the id as its folder is.")
        if label not in self.ratings:
            raise DiurnaError(f"This model does not {self.noun} {label!r}. Choose from: {', '.join(self.ratings)}.")
        model, day = self.ratings[label], pd.Timestamp(date).normalize()
        tables = self._tables(features, pd.DataFrame({"person": [person], "date": [day]}), [person])
        forecasts = model.forecast(tables)
        row = int(np.flatnonzero(forecasts["date"] == day)[0])
        terms = [
            one
            for part in model.explain(tables)
            for one in zip(part.labels, part.values[row] > 0, (part.values * part.weights)[row], strict=True)
        ]
        forecast, lowest, highest = forecasts.loc[row, ["forecast", "lowest", "highest"]]
        total = sum(contribution for *_, contribution in terms)
        within = np.clip(total, lowest, highest)
        terms.append((Term.of("limit"), False, within - total))
        if not np.isclose(forecast, within):
            terms.append((Term.of("rounding"), False, forecast - within))
        catalogue, meanings = features.catalogue, self.meanings.get(model.candidate.features, {})
        rows = [(term.name, describe_part(term, above, catalogue, meanings), added) for term, above, added in terms]
        parts = pd.DataFrame(rows, columns=["name", "words", "contribution"]).query("contribution != 0")
        return parts.sort_values("contribution", key=abs, ascending=False, kind="stable", ignore_index=True)

    def _tables(self, features: StudyFeatures, wanted: pd.DataFrame, people: list[str] | None = None) -> DayTables:
        used = {column for rating in self.ratings.values() for column in rating.forecaster.sensor_columns}
        encoders = {kind: encoder.giving(used) for kind, encoder in self.encoders.items()}
        return DayTables(features, self.labels, self.min_coverage, encoders, wanted, people, self.same_day)

    def __repr__(self) -> str:
        return f"<ForecastModel: {'same-day estimates of ' * bool(self.same_day)}{', '.join(self.ratings)}>"


def _every_day(features: StudyFeatures, ahead: pd.Timedelta) -> pd.DataFrame:
    """From each person's first day to `ahead` of their last. For someone with no data yet, that is the study's."""
    known = pd.concat([table[KEYS] for table in (features.days, features.study.reports) if table is not None])
    if known.empty:
        raise DiurnaError(f"{features.study.path} has no dated recording or report, so there is no day to forecast.")
    own, people, latest = known.groupby("person")["date"], features.study.people.index, features.calendar.today + ahead
    first, last = own.min().reindex(people).fillna(latest), (own.max() + ahead).reindex(people).fillna(latest)
    return days_between(first, last)
