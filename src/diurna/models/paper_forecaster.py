"""Li & Sano's forecasters on a table of days: from the last days' sensor features alone, to the next answer."""

from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd

from diurna.core.arrays import Bools, Floats
from diurna.core.errors import DiurnaError
from diurna.core.storage import read_json, write_json
from diurna.models.multitask import MultiTaskL21, multitask_path
from diurna.models.panel import KEYS, Panel, batches_of_people
from diurna.models.profiles import NO_GROUP, ProfileGroups
from diurna.models.terms import Term, add_up
from diurna.settings.forecast import ForecastSettings

if TYPE_CHECKING:
    from diurna.models.attention_lstm import AttentionLSTM

FEWEST_ANSWERS = 10


class PaperForecaster:
    """Takes the tables that `PersonalForecaster` takes, but reads no answer after `fit`.

    Features are scaled to 0-1 by their training range, so that a model with no intercept can carry a mean. A row
    needs yesterday's features; other missing days take the mean of those present. A row without them, and any row
    of a table with no sensor column, gets the training mean of its task.
    """

    def __init__(self, settings: ForecastSettings, seed: int = 0) -> None:
        self.settings = settings
        self.seed = seed

    def fit(self, X: pd.DataFrame, y: Floats, people: pd.DataFrame) -> Self:
        """`X` must be sorted by person and date."""
        answered = ~np.isnan(y)
        self.last_date_ = X["date"][answered].max()
        self.people_: list[str] = list(X["person"][answered].unique())
        self.groups_ = self._fit_groups(people.reindex(self.people_))
        tasks = self._tasks(X, people)
        self.mean_ = float(y[answered].mean())
        self.task_means_: dict[str, float] = pd.Series(y[answered]).groupby(tasks[answered]).mean().to_dict()

        panel, sensors = Panel(X), X.drop(columns=KEYS)
        seen = sensors[~np.isnan(panel.days_back(y, -1))]
        ranges = seen.loc[:, seen.max() > seen.min()]
        self.ranges_ = {str(name): (float(v.min()), float(v.max()), float(v.mean())) for name, v in ranges.items()}
        self.linear_: MultiTaskL21 | None = None
        self.network_: AttentionLSTM | None = None
        if not len(sensors.columns):
            return self
        window, usable = self._window(X)
        rows = usable & answered
        if rows.sum() < FEWEST_ANSWERS:
            raise DiurnaError(
                f"The {self.settings.model} model needs {FEWEST_ANSWERS} training answers that follow a day of sensor "
                f"data, and a part of the training period has {rows.sum()}. Lower forecast.min_coverage, or set "
                'forecast.model = "personal", which also works without sensors.'
            )
        window, y, tasks = self._scaled(window[rows]), y[rows], tasks[rows]
        late = np.argsort(np.argsort(panel.day[rows], kind="stable")) >= 0.8 * len(y)
        if self.settings.model == "lstm":
            from diurna.models import attention_lstm

            network = attention_lstm.AttentionLSTM(seed=self.seed)
            self.network_ = network.fit(window[~late], y[~late], (window[late], y[late]))
        else:
            self.linear_ = self._fit_linear(window.reshape(len(y), -1), y, tasks, late)
        return self

    def describe(self, X: pd.DataFrame, y: Floats | None, people: pd.DataFrame) -> pd.DataFrame:
        """For each row the `forecast`, its `basis` in words, and a `doubt` of one."""
        parts = []
        for rows in batches_of_people(X):
            table = X.iloc[rows]
            window, usable = self._window(table)
            tasks = self._tasks(table, people)
            forecast = self._fallback(tasks)
            if self.linear_ and usable.any():
                forecast[usable] = self.linear_.predict(
                    self._scaled(window[usable]).reshape(usable.sum(), -1), tasks[usable]
                )
            if self.network_ and usable.any():
                forecast[usable] = self.network_.predict(self._scaled(window[usable]))
            basis = np.where(usable, "sensors", "mean in training")
            parts.append(pd.DataFrame({"forecast": forecast, "basis": basis, "doubt": 1.0}, index=rows))
        return pd.concat(parts).sort_index()

    def terms(self, X: pd.DataFrame, y: Floats | None, people: pd.DataFrame) -> list[Term]:
        """Terms that add up to each row's forecast. The network's are what each day adds to the days before it."""
        window, usable = self._window(X)
        tasks, days = self._tasks(X, people), self.settings.days
        when = [f"{back} days before" for back in range(days, 1, -1)] + ["yesterday"]
        terms = [Term("fallback", "the mean answer in training", np.where(usable, np.nan, self._fallback(tasks)))]
        present = np.where(usable, 1.0, np.nan)
        if self.linear_:
            weights, intercepts = self.linear_.weights_for(tasks)
            weights = weights.reshape(window.shape)
            terms.append(Term("level", "your usual level", present, intercepts))
            for day, (at, (name, (low, high, _))) in product(range(days), enumerate(self.ranges_.items())):
                value, weight = window[:, day, at] * present, weights[:, day, at]
                terms.append(Term(f"{when[day]}:{name}", when[day], value, weight, name, low, high - low, 0, 1))
        if self.network_:
            revealed = np.broadcast_to([mean for *_, mean in self.ranges_.values()], window.shape).copy()
            terms.append(Term("level", "an average week", self.network_.predict(self._scaled(revealed)) * present))
            for day in range(days):
                revealed[:, day] = window[:, day]
                added = self.network_.predict(self._scaled(revealed)) - add_up(terms, len(X))
                terms.append(Term(when[day], f"your sensor data {when[day]}", added * present))
        return terms

    @property
    def sensor_columns(self) -> list[str]:
        return list(self.ranges_)

    def person_weights(self) -> pd.DataFrame:
        """Each training person's weight for a feature's whole range, summed over the days. Empty for the network."""
        people = pd.Index(self.people_, name="person")
        if not self.linear_:
            return pd.DataFrame(index=people)
        weights = self.linear_.weights_for(self._tasks(people.to_frame(index=False), pd.DataFrame()))[0]
        return pd.DataFrame(
            weights.reshape(len(people), self.settings.days, -1).sum(axis=1), people, list(self.ranges_)
        )

    def attention(self, X: pd.DataFrame) -> Floats:
        """The network's attention for each row, yesterday first. NaN where it made no forecast."""
        window, usable = self._window(X)
        attention = np.full(window.shape[:2], np.nan)
        if self.network_ and usable.any():
            attention[usable] = self.network_.attention(self._scaled(window[usable]))[:, ::-1]
        return attention

    def _fit_groups(self, people: pd.DataFrame) -> ProfileGroups | None:
        if self.settings.model == "lstm" or self.settings.tasks != "groups":
            return None
        groups = ProfileGroups(self.settings.n_groups, self.seed).fit(people)
        if set(groups.groups_.values()) == {NO_GROUP}:
            raise DiurnaError('Groups need gender or traits in people.csv. Add them, or set forecast.tasks = "people".')
        return groups

    def _fit_linear(self, inputs: Floats, y: Floats, tasks: np.ndarray, late: Bools) -> MultiTaskL21:
        grid, l2, intercept = sorted(self.settings.l21, reverse=True), self.settings.l2, self.settings.intercept
        errors = [0.0]
        if len(grid) > 1:
            path = multitask_path(inputs[~late], y[~late], tasks[~late], grid, l2, intercept)
            errors = [np.abs(model.predict(inputs[late], tasks[late]) - y[late]).mean() for model in path]
        return MultiTaskL21(grid[int(np.argmin(errors))], l2, intercept).fit(inputs, y, tasks)

    def _tasks(self, X: pd.DataFrame, people: pd.DataFrame) -> np.ndarray:
        if self.groups_:
            codes, distinct = pd.factorize(X["person"])
            return np.asarray(self.groups_.predict(people.reindex(distinct))[codes].astype(str))
        by_person = self.settings.model == "multitask" and self.settings.tasks == "people"
        return X["person"].to_numpy(str) if by_person else np.full(len(X), "all")

    def _fallback(self, tasks: np.ndarray) -> Floats:
        return np.array([self.task_means_.get(task, self.mean_) for task in tasks])

    def _window(self, X: pd.DataFrame) -> tuple[Floats, Bools]:
        """(rows, days, features) with yesterday last and nothing missing, and the rows that have yesterday's data."""
        panel, values = Panel(X), X.reindex(columns=list(self.ranges_)).to_numpy(float)
        window = np.stack([panel.days_back(values, back) for back in range(self.settings.days, 0, -1)], axis=1)
        missing = np.isnan(window)
        days = (~missing).sum(axis=1, keepdims=True)
        training_means = [mean for *_, mean in self.ranges_.values()]
        filling = np.where(days, np.nansum(window, axis=1, keepdims=True) / np.maximum(days, 1), training_means)
        return np.where(missing, filling, window), np.asarray(~missing[:, -1].all(axis=1))

    def _scaled(self, window: Floats) -> Floats:
        low, high, _ = np.array(list(self.ranges_.values())).T
        return np.asarray(np.clip((window - low) / (high - low), 0, 1))

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        parts = {"groups": self.groups_, "linear": self.linear_, "network": self.network_}
        for part in filter(None, parts.values()):
            part.save(folder)
        learned = {name: getattr(self, name) for name in ("last_date_", "people_", "mean_", "task_means_", "ranges_")}
        held = [name for name, part in parts.items() if part]
        stored = {"settings": self.settings.model_dump(), "seed": self.seed, "parts": held, **learned}
        write_json(stored, folder / "paper.json")

    @classmethod
    def load(cls, folder: Path) -> Self:
        stored = read_json(folder / "paper.json")
        model = cls(ForecastSettings(**stored["settings"]), stored["seed"])
        model.last_date_, model.people_ = pd.Timestamp(stored["last_date_"]), stored["people_"]
        model.mean_, model.task_means_, model.ranges_ = stored["mean_"], stored["task_means_"], stored["ranges_"]
        model.groups_ = ProfileGroups.load(folder) if "groups" in stored["parts"] else None
        model.linear_ = MultiTaskL21.load(folder) if "linear" in stored["parts"] else None
        model.network_ = None
        if "network" in stored["parts"]:
            from diurna.models.attention_lstm import AttentionLSTM

            model.network_ = AttentionLSTM.load(folder)
        return model
