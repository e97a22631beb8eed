"""What the forecast task, its explanations and the export ask of a forecaster."""

from abc import abstractmethod
from dataclasses import dataclass, field
from enum import StrEnum
from typing import ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from diurna.core.arrays import Array, Bools, Floats
from diurna.core.errors import DiurnaError
from diurna.core.tables import KEYS
from diurna.models.contract import Departure, Model
from diurna.models.panel import Panel, batches_of_people
from diurna.models.terms import Term, Terms, add_up
from diurna.settings.forecast import ForecastSettings
from diurna.study.covariates import Covariate


class Basis(StrEnum):
    """What a forecast can rest on. The values are those of the `basis` column, as docs/forecast.md lists them."""

    ANSWERS = "earlier answers"
    USUAL_LEVEL = "usual level in training"
    PROFILE = "profile"
    GROUP = "the group"
    TRAINING_MEAN = "mean in training"
    SENSORS = "sensors"


def with_sensors(basis: np.ndarray, sensed: Bools) -> np.ndarray:
    """Each row's `Basis`, with the sensors as a second one where they were used."""
    return np.where(sensed, basis.astype(object) + f" and {Basis.SENSORS}", basis)


@dataclass(frozen=True)
class Setup:
    """What the task knows when it makes a forecaster for one rating. `selection` is one of its `selections`."""

    settings: ForecastSettings
    selection: str
    yes_no: bool
    other_ratings: list[str]
    seed: int
    # The columns that are of the day after their row, up to its answer.
    so_far: tuple[str, ...] = ()


@dataclass(eq=False)
class Forecaster(Model):
    """Forecasts each row's answer from the same person's earlier rows. A subclass needs only `learn` and `terms`."""

    # Whether it follows answers that were given after training. If so, it is also tried with no sensors.
    reads_answers: ClassVar[bool] = True
    # Whether it aims at the median answer. If so, the task rounds its forecasts on a short scale.
    aims_at_median: ClassVar[bool] = False
    # Its ways of using sensor columns, simplest first, for validation to choose from.
    selections: ClassVar[tuple[str, ...]] = ()

    people_: list[str] = field(init=False, repr=False)
    last_date_: pd.Timestamp = field(init=False, repr=False)

    @classmethod
    def from_setup(cls, setup: Setup) -> Self:
        return cls()

    @abstractmethod
    def learn(self, panel: Panel, answers: Floats) -> None:
        """Fit to the answers, which are NaN on days that have none."""

    @abstractmethod
    def terms(self, panel: Panel, answers: Array) -> list[Terms]:
        """What adds up to each row's forecast. No row may see its own day or a later one."""

    def fit(self, X: pd.DataFrame, y: ArrayLike, people: pd.DataFrame | None = None) -> Self:
        """Learn from a table of people's days.

        Parameters
        ----------
        X : DataFrame
            A row for each `person` and `date`, in any order, with that day's sensor values. NaN is missing.
        y : array-like
            That day's answer on the rating's own scale, or NaN.
        people : DataFrame, optional
            Indexed by person, with `gender` and numeric traits.
        """
        answers = _checked_answers(X, y)
        if np.isnan(answers).all():
            raise DiurnaError("There is no answer to learn from: y is NaN throughout.")
        if (np.diff(order := np.concatenate(list(batches_of_people(X)))) != 1).any():
            X, answers = X.iloc[order], answers[order]
        answered = X[KEYS][~np.isnan(answers)]
        self.people_, self.last_date_ = list(map(str, answered["person"].unique())), answered["date"].max()
        self.learn(Panel(X, people), answers)
        return self

    def predict(self, X: pd.DataFrame, y: ArrayLike | None = None, people: pd.DataFrame | None = None) -> Floats:
        """Each row's forecast, from the rows and answers before its date. The arguments are those of `fit`."""
        return np.asarray(self.describe(X, y, people)["forecast"].to_numpy())

    def describe(self, X: pd.DataFrame, y: ArrayLike | None = None, people: pd.DataFrame | None = None) -> pd.DataFrame:
        """For each row the `forecast`, its `basis`, and its `doubt`."""
        self.require_fitted()
        answers, parts = _checked_answers(X, y), []
        for rows in batches_of_people(X):
            panel, given = Panel(X.iloc[rows], people), answers[rows]
            terms = self.terms(panel, given)
            columns = {"basis": self.basis(panel, given, terms), "doubt": self.doubt(panel, given)}
            parts.append(pd.DataFrame({"forecast": add_up(terms)} | columns, index=rows))
        return pd.concat(parts).sort_index()

    def doubt(self, panel: Panel, answers: Array) -> Array:
        """How many times larger than usual each row's error is expected to be. It widens the interval."""
        return panel.full(1.0)

    def basis(self, panel: Panel, answers: Floats, terms: list[Terms]) -> np.ndarray:
        """Each row's `Basis`."""
        return np.where(panel.count_earlier(~np.isnan(answers)) > 0, Basis.ANSWERS, Basis.GROUP)

    def explain(self, panel: Panel, answers: Floats) -> list[Terms]:
        """The terms that a participant is shown, if they are finer than those that a forecast needs."""
        return self.terms(panel, answers)

    @property
    def sensor_columns(self) -> list[str]:
        """The columns of the day table that it reads."""
        return []

    @property
    def traits(self) -> list[Covariate]:
        """What it asks of `Panel.traits`."""
        return []

    def person_weights(self) -> pd.DataFrame:
        """A row for each training person, and a column for each sensor weight."""
        return pd.DataFrame(index=pd.Index(self.people_, name="person"))

    def weight_terms(self) -> dict[str, Term]:
        """What each column of `person_weights` is the weight of."""
        return {column: Term(column, "value", column) for column in self.sensor_columns}

    def attention(self, panel: Panel) -> Floats:
        """For each row, the share of attention on each earlier day, yesterday first. NaN where there is none."""
        return np.empty((len(panel.day), 0))

    def fitting_tables(self) -> dict[str, pd.DataFrame]:
        """What it tried while it was fitted, by the name of the table in the forecast's explanations."""
        return {}

    def for_export(self, person: str | None) -> "tuple[Forecaster, list[Departure]]":
        """The forecaster that this person, or anyone, may be given, and how it departs from this one."""
        if not self.exportable:
            raise self.cannot_export()
        return self, []

    def in_training(self, panel: Panel) -> Array:
        """The rows up to the day of the last training answer."""
        return panel.day <= (self.last_date_ - pd.Timestamp(0)).days


def _checked_answers(X: pd.DataFrame, y: ArrayLike | None) -> Floats:
    if not set(KEYS) <= set(getattr(X, "columns", ())) or not pd.api.types.is_datetime64_dtype(X["date"]):
        raise DiurnaError("X needs a `person` column, and a `date` column of datetimes with no time zone.")
    if X.duplicated(KEYS).any():
        raise DiurnaError("X has several rows for one person and date. Average them first.")
    answers = np.full(len(X), np.nan) if y is None else np.asarray(y, dtype=float)
    if answers.shape != (len(X),):
        raise DiurnaError(f"y has shape {answers.shape}, and needs an answer or NaN for each of {len(X)} rows.")
    return answers
