"""The multi-task regression as a forecaster of daily ratings."""

from copy import copy
from dataclasses import dataclass, field
from typing import ClassVar, Literal, Self

import numpy as np
import pandas as pd

from diurna.core.arrays import Array, Bools, Floats
from diurna.core.errors import DiurnaError
from diurna.models.contract import Departure
from diurna.models.contract.forecast import Forecaster, Setup
from diurna.models.multitask import MultiTaskL21, multitask_path
from diurna.models.multitask.format_1 import read_forecaster
from diurna.models.panel import Panel
from diurna.models.paper_forecaster import PaperForecaster
from diurna.models.profiles import NO_GROUP, ProfileGroups
from diurna.models.state import Migrations
from diurna.models.terms import Term, Terms
from diurna.settings.forecast import ForecastSettings

# No task has this name, so the model gives it the mean of all tasks.
ANYONE = ""
DEFAULTS = ForecastSettings()


@dataclass(eq=False)
class MultiTaskForecaster(PaperForecaster):
    """Its parameters are the `[forecast]` settings of the same names."""

    migrations: ClassVar[Migrations] = {1: read_forecaster}

    tasks: Literal["people", "groups", "one"] = DEFAULTS.tasks
    n_groups: int | Literal["silhouette", "each"] = DEFAULTS.n_groups
    l21: tuple[float, ...] = DEFAULTS.l21
    l2: float = DEFAULTS.l2
    intercept: bool = DEFAULTS.intercept
    groups_: ProfileGroups | None = field(init=False, repr=False)
    linear_: MultiTaskL21 | None = field(init=False, repr=False)
    _only_task = "all"

    @classmethod
    def from_setup(cls, setup: Setup) -> Self:
        return cls(**setup.settings.model_dump(include=set(cls().get_params())), seed=setup.seed)

    def learn(self, panel: Panel, answers: Floats) -> None:
        self.groups_ = self.linear_ = None
        if self.tasks == "groups":
            answering = panel.people[np.unique(panel.person[~np.isnan(answers)])]
            self.groups_ = ProfileGroups(self.n_groups, self.seed).fit(panel.profiles.reindex(answering))
            if set(self.groups_.groups_.values()) == {NO_GROUP}:
                cure = 'Add them, or set forecast.tasks = "people".'
                raise DiurnaError(f"Groups need gender or traits in people.csv. {cure}")
        super().learn(panel, answers)

    def learn_windows(self, windows: Floats, answers: Floats, tasks: np.ndarray, late: Bools) -> None:
        inputs, grid, errors = windows.reshape(len(answers), -1), sorted(self.l21, reverse=True), [0.0]
        if len(grid) > 1:
            path = multitask_path(inputs[~late], answers[~late], tasks[~late], grid, self.l2, self.intercept)
            errors = [np.abs(model.predict(inputs[late], tasks[late]) - answers[late]).mean() for model in path]
        self.linear_ = MultiTaskL21(grid[int(np.argmin(errors))], self.l2, self.intercept).fit(inputs, answers, tasks)

    def window_terms(self, panel: Panel, windows: Array, usable: Array) -> list[Terms]:
        assert self.linear_ is not None
        weights, intercepts = self.linear_.weights_for(self.tasks_of(panel.people, panel.profiles))
        days = self.day_names.items()
        labels = [Term(f"{day}:{name}", "value", name, (back,)) for back, day in days for name in self.ranges_]
        return [
            Terms([Term.of("level")], usable[:, None], intercepts[panel.person, None]),
            Terms(labels, panel.xp.reshape(windows, (-1, len(labels))) * usable[:, None], weights[panel.person]),
        ]

    def tasks_of(self, people: pd.Index, profiles: pd.DataFrame) -> np.ndarray:
        if self.groups_:
            return np.asarray(self.groups_.predict(profiles.reindex(people)).astype(str))
        return people.to_numpy(str) if self.tasks == "people" else np.full(len(people), self._only_task)

    def person_weights(self) -> pd.DataFrame:
        """Each training person's weight for a feature's whole range, summed over the days."""
        table = super().person_weights()
        if not self.linear_:
            return table
        weights = self.linear_.weights_for(self.tasks_of(table.index, table))[0].reshape(len(table), self.days, -1)
        return pd.DataFrame(weights.sum(axis=1), table.index, self.sensor_columns)

    def fitting_tables(self) -> dict[str, pd.DataFrame]:
        if not self.groups_ or not self.groups_.silhouettes_:
            return {}
        scores = pd.DataFrame(
            {"silhouette": self.groups_.silhouettes_, "optimistic": self.groups_.optimistic_silhouettes_}, dtype=float
        )
        scores = scores.sort_index().rename_axis("groups").reset_index()
        return {"profile_silhouettes": scores.assign(chosen=scores.index == scores["silhouette"].idxmax())}

    def for_export(self, person: str | None) -> tuple[Forecaster, list[Departure]]:
        """Nobody gets a task from which another person's weights can be read: a neighbour's, or that of a pair."""
        if not self.groups_:
            return self, []
        groups, exported = self.groups_.groups_, copy(self)
        group = groups.get(person or "")
        is_own = group is not None and list(groups.values()).count(group) != 2
        exported.groups_, exported._only_task = None, str(group) if is_own else ANYONE
        return exported, [] if is_own else [Departure("mean_of_groups")]
