"""What Li & Sano's forecasters share: from the last days' sensor features alone, to the next answer."""

from abc import abstractmethod
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np
import pandas as pd

from diurna.core.arrays import Array, Bools, Floats, fill_missing, known_mean
from diurna.core.errors import DiurnaError
from diurna.models.contract.forecast import Basis, Forecaster
from diurna.models.panel import Panel
from diurna.models.terms import Term, Terms

FEWEST_ANSWERS = 10


@dataclass(eq=False)
class PaperForecaster(Forecaster):
    """Features are scaled to 0-1 by their training range, so that a model with no intercept can carry a mean.

    A row needs yesterday's features; other missing days take the mean of those present. A row without them, and any
    row of a table with no sensor column, gets the training mean of its task.
    """

    reads_answers: ClassVar[bool] = False
    selections: ClassVar[tuple[str, ...]] = ("all",)
    exportable: ClassVar[bool] = True

    days: int = 7
    seed: int = 0
    mean_: float = field(init=False, repr=False)
    task_means_: dict[str, float] = field(init=False, repr=False)
    # Each feature's lowest, highest and mean value.
    ranges_: dict[str, tuple[float, float, float]] = field(init=False, repr=False)

    @abstractmethod
    def learn_windows(self, windows: Floats, answers: Floats, tasks: np.ndarray, late: Bools) -> None:
        """`late` marks the latest fifth of the rows, on which to choose."""

    @abstractmethod
    def window_terms(self, panel: Panel, windows: Array, usable: Array) -> list[Terms]:
        """Terms that are zero on rows where `usable` is."""

    def tasks_of(self, people: pd.Index, profiles: pd.DataFrame) -> np.ndarray:
        """The name of each person's task."""
        return np.full(len(people), "all")

    def learn(self, panel: Panel, answers: Floats) -> None:
        answered, tasks = ~np.isnan(answers), self.tasks_of(panel.people, panel.profiles)[panel.person]
        self.mean_ = float(answers[answered].mean())
        self.task_means_ = pd.Series(answers[answered]).groupby(tasks[answered]).mean().to_dict()
        seen = panel.table.loc[~np.isnan(panel.days_back(answers, -1)), panel.other_columns()]
        varying = seen.loc[:, seen.max() > seen.min()].items()
        self.ranges_ = {str(name): (float(one.min()), float(one.max()), float(one.mean())) for name, one in varying}
        if not len(seen.columns):
            return
        windows, usable = self.windows(panel) if self.ranges_ else (None, panel.full(0.0))
        rows = (usable > 0) & answered
        if windows is None or rows.sum() < FEWEST_ANSWERS:
            raise DiurnaError(
                f"This model needs {FEWEST_ANSWERS} training answers that follow a day of sensor data, and a part of "
                f"the training period has {rows.sum()}. Lower forecast.min_coverage, or set "
                'forecast.model = "personal", which also works without sensors.'
            )
        late = np.argsort(np.argsort(panel.day[rows], kind="stable")) >= 0.8 * rows.sum()
        windows = windows[rows]
        self.learn_windows(windows, answers[rows], tasks[rows], late)

    def terms(self, panel: Panel, answers: Array) -> list[Terms]:
        if not self.ranges_:
            return [self.fallback(panel, panel.full(0.0))]
        windows, usable = self.windows(panel)
        return [self.fallback(panel, usable), *self.window_terms(panel, windows, usable)]

    def basis(self, panel: Panel, answers: Floats, terms: list[Terms]) -> np.ndarray:
        return np.where(terms[0].values[:, 0] > 0, Basis.TRAINING_MEAN, Basis.SENSORS)

    @property
    def sensor_columns(self) -> list[str]:
        return list(self.ranges_)

    @property
    def day_names(self) -> dict[int, str]:
        """For the names of terms, by days ago and in the order of `windows`."""
        return {back: f"{back} days before" for back in range(self.days, 1, -1)} | {1: "yesterday"}

    def fallback(self, panel: Panel, usable: Array) -> Terms:
        means = [[self.task_means_.get(task, self.mean_)] for task in self.tasks_of(panel.people, panel.profiles)]
        return Terms([Term.of("fallback")], 1 - usable[:, None], np.array(means)[panel.person])

    def windows(self, panel: Panel) -> tuple[Array, Array]:
        """Scaled (rows, days, features), with yesterday last and nothing missing; and 1 on rows that have yesterday."""
        xp, (low, high, mean) = panel.xp, np.array(list(self.ranges_.values())).T
        values = (panel.columns(self.sensor_columns) - low) / (high - low)
        windows = xp.stack([panel.days_back(values, back) for back in range(self.days, 0, -1)], axis=1)
        usable = xp.astype(~xp.isnan(known_mean(windows[:, -1, :])), xp.float64)
        filling = fill_missing(known_mean(windows, 1), xp.asarray((mean - low) / (high - low)))
        return xp.clip(fill_missing(windows, filling[:, None, :]), 0.0, 1.0), usable
