"""The default forecaster: a person's earlier answers, the weekday and the sensors, as one sum."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from diurna.core.arrays import Bools, Floats
from diurna.core.errors import DiurnaError
from diurna.core.storage import read_json, write_json
from diurna.models.answer_history import AnswerHistory
from diurna.models.panel import KEYS, Panel, batches_of_people, sample_of_people
from diurna.models.sensor_effects import Selection, SensorEffects
from diurna.models.starting_level import StartingLevel
from diurna.models.terms import Term, add_up


# It has scikit-learn's interface without its base class, whose import would be a large part of a nightly run.
@dataclass(eq=False)
class PersonalForecaster:
    """Forecasts each row's answer from the same person's earlier rows.

    `X` has a row for each `person` and `date`, with that day's sensor values and `other_ratings`. `y` has that
    day's answer, or NaN. `people`, indexed by person, may hold `gender` and numeric traits.

    `fit` learns what everyone shares. What is personal is worked out from the answers that `predict` is given,
    so it follows new answers and new people with no refit. For a training person whose training answers are not
    given, it starts from their remembered `levels_` and `departures_`.

    `sensors` keeps a "few" columns that stand out, shrinks "all", or uses "none". Each enters with yesterday's
    value and its mean over `days`. The "squared" `loss` suits yes/no answers: the forecast is then a probability.
    """

    sensors: Selection | Literal["none"] = "few"
    days: int = 7
    loss: Literal["absolute", "squared"] = "absolute"
    other_ratings: Sequence[str] = ()
    seed: int = 0

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {entry.name: getattr(self, entry.name) for entry in fields(self)}

    def set_params(self, **params: Any) -> Self:
        vars(self).update(replace(self, **params).get_params())
        return self

    def fit(self, X: pd.DataFrame, y: ArrayLike, people: pd.DataFrame | None = None) -> Self:
        answers = _checked_answers(X, y)
        if np.isnan(answers).all():
            raise DiurnaError("There is no answer to learn from: y is NaN throughout.")
        self.last_date_ = X["date"][~np.isnan(answers)].max()
        self.levels_: dict[str, float] = {}
        self.departures_: dict[str, list[float]] = {}
        own = pd.Series(answers).groupby(X["person"].to_numpy())
        levels = (own.median() if self.loss == "absolute" else own.mean()).dropna()
        self.start_ = StartingLevel.fit(levels, pd.DataFrame() if people is None else people)

        rows = sample_of_people(X, ~np.isnan(answers), self.seed)
        sample, panel = X.iloc[rows], Panel(X.iloc[rows])
        self.effects_ = SensorEffects(self.days)
        if self.sensors != "none":
            sensors = sample.drop(columns=[*KEYS, *self.other_ratings])
            self.effects_ = SensorEffects.fit(panel, sensors, answers[rows], self.days, self.sensors)
        rest = answers[rows] - add_up(self._outside_terms(panel, sample, answers[rows], people)[0], len(rows))
        self.history_ = AnswerHistory.fit(panel, rest, sample[list(self.other_ratings)], self.loss == "absolute")
        self._remember(X[[*KEYS, *self.effects_.spreads]], answers, people)
        return self

    def predict(self, X: pd.DataFrame, y: ArrayLike | None = None, people: pd.DataFrame | None = None) -> Floats:
        return np.asarray(self.describe(X, y, people)["forecast"].to_numpy())

    def describe(self, X: pd.DataFrame, y: ArrayLike | None = None, people: pd.DataFrame | None = None) -> pd.DataFrame:
        """For each row the `forecast`, its `basis` in words, and `doubt`: how far its error may exceed the usual."""
        if not hasattr(self, "history_"):
            raise DiurnaError("This forecaster is not fitted yet. Call `fit` first.")
        answers, parts = _checked_answers(X, y), []
        X = X.reindex(columns=[*KEYS, *self.other_ratings, *self.effects_.spreads])
        for rows in batches_of_people(X):
            table, given = X.iloc[rows], answers[rows]
            panel, terms = Panel(table), {term.name: term for term in self.terms(table, given, people)}
            remembered = self._remembered(panel, given)
            known = [panel.count_earlier(~np.isnan(given)) > 0, remembered, ~np.isnan(terms["profile"].value)]
            basis = np.select(known, ["earlier answers", "usual level in training", "profile"], "the group")
            sensed = np.any([term.scaled != 0 for term in terms.values() if term.column], axis=0)
            columns = {
                "forecast": add_up(terms.values(), len(rows)),
                "basis": basis.astype(object) + np.where(sensed, " and sensors", "").astype(object),
                "doubt": self.history_.doubt(panel, given, remembered),
            }
            parts.append(pd.DataFrame(columns, index=rows))
        return pd.concat(parts).sort_index()

    def terms(self, X: pd.DataFrame, y: Floats, people: pd.DataFrame | None = None) -> list[Term]:
        """The terms that add up to each row's forecast. Here `X` must be sorted by person and date."""
        panel = Panel(X)
        outside = self._outside_terms(panel, X, y, people)[0]
        return outside + self.history_.terms(panel, y - add_up(outside, len(y)), X)

    @property
    def sensor_columns(self) -> list[str]:
        return list(self.effects_.spreads)

    def person_weights(self) -> pd.DataFrame:
        """Each training person's sensor slopes after their last answer, in points for one of their own deviations."""
        departures = pd.DataFrame(self.departures_, index=list(self.effects_.penalties), dtype=float).T
        slopes = pd.Series(self.effects_.slopes, dtype=float)
        return (departures.reindex(columns=slopes.index, fill_value=0.0) + slopes).rename_axis("person")

    def _outside_terms(
        self, panel: Panel, X: pd.DataFrame, answers: Floats, people: pd.DataFrame | None
    ) -> tuple[list[Term], Floats]:
        """The starting level and the sensors' terms, which the answers' history is measured from."""
        remembered, names = self._remembered(panel, answers), [str(person) for person in panel.people]
        level = np.array([self.levels_.get(name, np.nan) for name in names])[panel.person]
        profiles = (pd.DataFrame() if people is None else people).reindex(panel.people)
        profile = self.start_.profile_shift(profiles)[panel.person]
        start = [
            Term("group", "the study's typical answer", np.full(len(answers), self.start_.group)),
            Term("profile", "your profile", np.where(remembered, np.nan, profile)),
            Term("level", "your usual level", np.where(remembered, level - self.start_.group, np.nan)),
        ]
        none = [0.0] * len(self.effects_.penalties)
        departures = np.array([self.departures_.get(name, none) for name in names])[panel.person] * remembered[:, None]
        sensed, departures = self.effects_.terms(panel, X, answers, departures)
        return start + sensed, departures

    def _remembered(self, panel: Panel, answers: Floats) -> Bools:
        """The rows of training people whose training answers are not among these, which would else count twice."""
        in_training = ~np.isnan(answers) & (panel.day <= (self.last_date_ - pd.Timestamp(0)).days)
        known = np.array([str(person) in self.levels_ for person in panel.people])
        return np.asarray((known & (panel.totals(in_training * 1.0) == 0))[panel.person])

    def _remember(self, X: pd.DataFrame, answers: Floats, people: pd.DataFrame | None) -> None:
        for rows in batches_of_people(X):
            panel = Panel(X.iloc[rows])
            terms, departures = self._outside_terms(panel, X.iloc[rows], answers[rows], people)
            start = add_up((term for term in terms if not term.column), len(rows))
            own = pd.Series(answers[rows] - add_up(terms, len(rows))).groupby(panel.person)
            shifts = (own.median() if self.loss == "absolute" else own.mean()) * own.count()
            shifts /= own.count() + self.history_.group_answers
            last_answers = own.obj.dropna().index.to_series().groupby(panel.person[own.obj.notna()]).max()
            for person, row in last_answers.items():
                self.levels_[str(panel.people[person])] = float(start[row] + shifts[person])
                self.departures_[str(panel.people[person])] = departures[row].tolist()

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        parts = {"start": asdict(self.start_), "effects": asdict(self.effects_), "history": asdict(self.history_)}
        people = {"last_date": self.last_date_, "levels": self.levels_, "departures": self.departures_}
        write_json({"settings": self.get_params(), **parts, **people}, folder / "personal.json")

    @classmethod
    def load(cls, folder: Path) -> Self:
        stored = read_json(folder / "personal.json")
        model = cls(**stored["settings"])
        model.start_, model.effects_ = StartingLevel(**stored["start"]), SensorEffects(**stored["effects"])
        model.history_, model.last_date_ = AnswerHistory(**stored["history"]), pd.Timestamp(stored["last_date"])
        model.levels_, model.departures_ = stored["levels"], stored["departures"]
        return model


def _checked_answers(X: pd.DataFrame, y: ArrayLike | None) -> Floats:
    if not set(KEYS) <= set(X.columns) or not pd.api.types.is_datetime64_dtype(X["date"]):
        raise DiurnaError("X needs a `person` column, and a `date` column of datetimes with no time zone.")
    if X.duplicated(KEYS).any():
        raise DiurnaError("X has several rows for one person and date. Average them first.")
    answers = np.full(len(X), np.nan) if y is None else np.asarray(y, dtype=float)
    if answers.shape != (len(X),):
        raise DiurnaError(f"y has shape {answers.shape}, and needs an answer or NaN for each of {len(X)} rows.")
    return answers
