"""All that one run of a study gives."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import pandas as pd

from diurna.core.errors import DiurnaError
from diurna.core.quality import quality_table
from diurna.features.study import StudyFeatures
from diurna.tasks.result_base import Parts, Plots, Result

if TYPE_CHECKING:
    from diurna.figures.canvas import Chart
    from diurna.tasks.affect.result import AffectResult
    from diurna.tasks.associations.result import AssociationResult
    from diurna.tasks.forecast.result import ForecastResult
    from diurna.tasks.screen.result import ScreenResult


@dataclass(repr=False, eq=False)
class StudyResults(Result):
    """A task is None if the study has no labels for it, or if it could not run; `failures` then says why.

    `estimators` are the user's own, by task.
    `item9` has the answers above zero to PHQ-9 item 9, and is None if the study has no such item.
    """

    kind = "study"

    features: StudyFeatures
    forecast: "ForecastResult | None" = None
    affect: "AffectResult | None" = None
    screen: "ScreenResult | None" = None
    failures: dict[str, str] = field(default_factory=dict)
    estimators: dict[str, Any] = field(default_factory=dict)
    item9: pd.DataFrame | None = None
    associations: "AssociationResult | None" = None

    @property
    def tasks(self) -> "dict[str, ForecastResult | AffectResult | ScreenResult]":
        """The results of the tasks that fit a model to be used again."""
        results = {"forecast": self.forecast, "affect": self.affect, "screen": self.screen}
        return {name: result for name, result in results.items() if result is not None}

    def name_of(self, task: str) -> str:
        """What a task is called in sentences and folders. Same-day estimates are no forecasts."""
        return self.features.study.settings.forecast.noun if task == "forecast" else task

    @property
    def analyses(self) -> "dict[str, AssociationResult | ForecastResult | AffectResult | ScreenResult]":
        """The associations, and then `tasks`."""
        return {**({"associations": self.associations} if self.associations else {}), **self.tasks}

    @property
    def models_to_store(self) -> dict[str, Any]:
        """A user's own estimator could be stored only as a pickle, which runs code when it is read."""
        return {task: result.model for task, result in self.tasks.items() if task not in self.estimators}

    @property
    def quality(self) -> pd.DataFrame:
        """What was dropped, repaired or noted, from reading the files to fitting the models."""
        notes = quality_table(note for result in self.analyses.values() for note in result.notes)
        return pd.concat([self.features.quality, notes], ignore_index=True)

    def plot_wear(self) -> "Chart":
        """The hours recorded, by person and day."""
        from diurna.figures.wear import plot_wear

        return plot_wear(self.features.recorded_days, self.features.study.people.index)

    def plot_reconstructions(self, kind: str | None = None) -> "Chart":
        """Held-out days beside what a day encoder of the forecast rebuilds them to. By default the first encoder."""
        from diurna.figures.day_curves import example_days, plot_reconstructions

        encoders = self.forecast.encoders if self.forecast else {}
        encoder = encoders.get(kind) if kind else next(iter(encoders.values()), None)
        if self.forecast is None or encoder is None:
            raise DiurnaError("The forecast learned no such features. Name their kind in forecast.features.")
        days = self.features.days
        chosen = example_days(days[days["date"] >= self.forecast.cut], list(encoder.channels))
        examples = encoder.examples(self.features, chosen).astype(chosen.dtypes).merge(chosen)
        return plot_reconstructions(examples, self.features.study.settings.autoencoder.scale_daily)

    def _parts(self) -> Parts:
        return {
            **{self.name_of(task): result for task, result in self.analyses.items()},
            "quality": self.quality,
            **({} if self.item9 is None else {"item9": self.item9}),
        }

    def _notebook_plots(self) -> Plots:
        return [self.plot_wear]
