"""What a fitted model says about new days and new people."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from diurna.core.errors import DiurnaError
from diurna.core.quality import Note
from diurna.study.calendar import Calendar
from diurna.tasks.alerts import RECENT_DAYS
from diurna.tasks.result_base import Parts, Result
from diurna.tasks.screen.labels import Outcome

if TYPE_CHECKING:
    from diurna.figures.canvas import Chart
    from diurna.tasks.affect.model import AffectModel
    from diurna.tasks.screen.model import ScreenModel


@dataclass(eq=False)
class Caveats:
    """Where new data are unlike the training data, and what else limits the predictions.

    `unfamiliar_ratings` has each one's lowest and highest training answer, and its number of days far outside them.
    `unwatched_ratings` raise no alerts. Each says whether the model has a detector for it, and lacks only a direction.
    Where no date was asked for, `data_end` is the last day with data, and `outage_until` yesterday if all fell silent.
    `refit_due` has, for a task, those of its inputs that are computed differently than when it was fitted.
    """

    simulated_data: bool = False
    simulated_model: bool = False
    calendar: Calendar | None = None
    unfamiliar_channels: list[Note] = field(default_factory=list)
    missing_ratings: list[str] = field(default_factory=list)
    unfamiliar_ratings: dict[str, tuple[float, float, int]] = field(default_factory=dict)
    unwatched_ratings: dict[str, bool] = field(default_factory=dict)
    data_end: pd.Timestamp | None = None
    outage_until: pd.Timestamp | None = None
    refit_due: dict[str, list[str]] = field(default_factory=dict)


@dataclass(repr=False, eq=False)
class Predictions(Result):
    """A table is None if the model lacks its task. `date` is the latest day that was forecast.

    `caveats` say where the data are unlike the training data, and what was withheld. `item9` has the
    answers above zero to PHQ-9 item 9, and is None if the study has no such item. `unwatched` says for whom a
    kind of alert cannot be raised, and why. A model of same-day estimates gives `estimates`, and no `forecasts`.
    """

    kind = "predictions"

    date: pd.Timestamp | None
    quality: pd.DataFrame
    forecasts: pd.DataFrame | None = None
    screening: pd.DataFrame | None = None
    affect: pd.DataFrame | None = None
    alerts: pd.DataFrame | None = None
    caveats: Caveats = field(default_factory=Caveats)
    item9: pd.DataFrame | None = None
    affect_model: "AffectModel | None" = None
    screen_model: "ScreenModel | None" = None
    unwatched: pd.DataFrame | None = None
    estimates: pd.DataFrame | None = None

    @property
    def noun(self) -> str:
        return "forecast" if self.estimates is None else "estimate"

    @property
    def ratings(self) -> pd.DataFrame | None:
        """The forecasts or the estimates, whichever the model makes."""
        return self.forecasts if self.estimates is None else self.estimates

    def screenings(self) -> Iterator[tuple[Outcome, pd.DataFrame]]:
        """Each outcome, with its rows of `screening`."""
        if (rows := self.screening) is None:
            return
        if self.screen_model is None:
            yield Outcome(), rows
        for label, model in self.screen_model.outcomes.items() if self.screen_model else ():
            yield model.outcome, rows[rows["label"] == label]

    @property
    def recent_alerts(self) -> pd.DataFrame | None:
        """The alerts of the last seven days."""
        if self.alerts is None or self.date is None:
            return None
        return self.alerts[self.alerts["date"] >= self.date - pd.Timedelta(days=RECENT_DAYS)]

    def plot_forecasts(self, person: str) -> "Chart":
        """One person's forecasts of each rating, with their intervals."""
        from diurna.figures.forecast import plot_forecasts

        if self.ratings is None:
            raise DiurnaError("This model makes no forecasts. Fit one on a study with reports.csv.")
        return plot_forecasts(self.ratings, [person])

    def save(self, folder: str | Path) -> None:
        """Write each table as a CSV file, and `affect`, which has a row for every window, as Parquet."""
        super().save(folder)
        if self.affect is not None:
            self.affect.to_parquet(Path(folder, "affect.parquet"), index=False)

    def _parts(self) -> Parts:
        names = ("forecasts", "estimates", "screening", "alerts", "unwatched", "item9", "quality")
        tables = {name: getattr(self, name) for name in names}
        return {name: table for name, table in tables.items() if table is not None}
