"""All that one run of a study gives."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import pandas as pd

from diurna.core.quality import quality_table, summarise_quality
from diurna.features.study import StudyFeatures

if TYPE_CHECKING:
    from diurna.tasks.affect.run import AffectResult
    from diurna.tasks.forecast.run import ForecastResult
    from diurna.tasks.screen.run import ScreenResult


@dataclass
class StudyResults:
    """A task is None if the study has no labels for it, or if it could not run; `failures` then says why."""

    features: StudyFeatures
    forecast: "ForecastResult | None" = None
    affect: "AffectResult | None" = None
    screen: "ScreenResult | None" = None
    failures: dict[str, str] = field(default_factory=dict)

    @property
    def tasks(self) -> "dict[str, ForecastResult | AffectResult | ScreenResult]":
        results = {"forecast": self.forecast, "affect": self.affect, "screen": self.screen}
        return {name: result for name, result in results.items() if result is not None}

    @property
    def quality(self) -> pd.DataFrame:
        """What was dropped, repaired or noted, from reading the files to fitting the models."""
        notes = quality_table(note for result in self.tasks.values() for note in result.notes)
        return pd.concat([self.features.quality, notes], ignore_index=True)

    def summary(self) -> list[str]:
        """The results in plain sentences."""
        return [
            *(sentence for result in self.tasks.values() for sentence in result.summary()),
            *(f"The {task} task could not run. {reason}" for task, reason in self.failures.items()),
            *summarise_quality(self.features.quality),
        ]

    def __repr__(self) -> str:
        return "\n".join(self.summary())
