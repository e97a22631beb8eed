"""The default forecaster: a person's earlier answers, the weekday and the sensors, as one sum."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Literal, Self, cast

import numpy as np
import pandas as pd

from diurna.core.arrays import Array, Floats
from diurna.models.contract.forecast import Basis, Forecaster, Setup, with_sensors
from diurna.models.panel import Panel, batches_of_people, sample_of_people
from diurna.models.personal.answer_history import AnswerHistory
from diurna.models.personal.format_1 import read_personal
from diurna.models.personal.sensor_effects import Selection, SensorEffects
from diurna.models.personal.starting_level import StartingLevel
from diurna.models.state import Migrations
from diurna.models.terms import Term, Terms, add_up
from diurna.study.covariates import Covariate


@dataclass(eq=False)
class PersonalForecaster(Forecaster):
    """Forecasts a daily rating from the person's earlier answers, the weekday and sensor features.

    `fit` learns what everyone shares. What is personal is worked out from the answers that `predict` is given, so it
    follows new answers and new people with no refit. A training person whose training answers are not given starts
    from their stored level and slopes. Forecasts are on the answers' scale, and the sensors' units do not matter.
    A missing answer, sensor value or day adds nothing to a forecast.

    Parameters
    ----------
    sensors : {"few", "all", "none"}
        Keep the few sensor terms that stand out from chance, shrink all by a ridge, or use none. The few may be
        lags, curves, thresholds or products of two columns.
    days : int
        A term reads a sensor column on one of so many earlier days, or its mean over them all.
    loss : {"absolute", "squared"}
        "squared" suits yes/no answers: the forecast is then a probability.
    other_ratings : sequence of str
        The columns of `X` that are other answers, and no sensors.
    seed : int
        Past 40,000 rows, shared weights come from a random sample of people.
    so_far : sequence of str
        The columns of `X` that are of the day after their row, up to its answer. Their terms say "today".

    Examples
    --------
    >>> import pandas as pd
    >>> from diurna import PersonalForecaster
    >>> X = pd.DataFrame({"person": "a", "date": pd.date_range("2024-01-01", periods=31)})
    >>> y = [40] * 15 + [70] * 15 + [None]
    >>> round(PersonalForecaster().fit(X, y).predict(X, y)[-1], -1).item()
    70.0
    """

    selections: ClassVar[tuple[str, ...]] = ("few", "all")
    aims_at_median: ClassVar[bool] = True
    exportable: ClassVar[bool] = True
    migrations: ClassVar[Migrations] = {1: read_personal}

    sensors: Selection | Literal["none"] = "few"
    days: int = 7
    loss: Literal["absolute", "squared"] = "absolute"
    other_ratings: Sequence[str] = ()
    seed: int = 0
    so_far: Sequence[str] = field(default=(), repr=False)
    start_: StartingLevel = field(init=False, repr=False)
    effects_: SensorEffects = field(init=False, repr=False)
    history_: AnswerHistory = field(init=False, repr=False)
    levels_: dict[str, float] = field(init=False, repr=False)
    departures_: dict[str, list[float]] = field(init=False, repr=False)

    @classmethod
    def from_setup(cls, setup: Setup) -> Self:
        loss: Literal["absolute", "squared"] = "squared" if setup.yes_no else "absolute"
        sensors = cast(Selection, setup.selection)
        return cls(sensors, setup.settings.days, loss, setup.other_ratings, setup.seed, setup.so_far)

    def learn(self, panel: Panel, answers: Floats) -> None:
        self.levels_, self.departures_ = {}, {}
        levels = self._centres(answers, panel).set_axis(panel.people).dropna()
        self.start_ = StartingLevel.fit(levels, panel.profiles)

        rows = sample_of_people(panel.table, ~np.isnan(answers), self.seed)
        sample, given = panel.take(rows), answers[rows]
        self.effects_ = SensorEffects(self.days)
        if self.sensors != "none":
            columns = panel.other_columns(self.other_ratings)
            self.effects_ = SensorEffects.fit(sample, columns, given, self.days, self.sensors, self.so_far)
        rest = given - add_up(self._level_and_sensors(sample, given)[0])
        self.history_ = AnswerHistory.fit(sample, rest, list(self.other_ratings), self.loss == "absolute")
        for rows in batches_of_people(panel.table):
            self._remember(panel.take(rows), answers[rows])

    def terms(self, panel: Panel, answers: Array) -> list[Terms]:
        terms = self._level_and_sensors(panel, answers)[0]
        return [*terms, self.history_.terms(panel, answers - add_up(terms))]

    def doubt(self, panel: Panel, answers: Array) -> Array:
        return self.history_.doubt(panel, answers, self._remembered(panel, answers))

    def basis(self, panel: Panel, answers: Floats, terms: list[Terms]) -> np.ndarray:
        has_profile = ~np.isnan(panel.traits(self.traits)).all(axis=1)
        known = [panel.count_earlier(~np.isnan(answers)) > 0, self._remembered(panel, answers), has_profile]
        basis = np.select(known, [Basis.ANSWERS, Basis.USUAL_LEVEL, Basis.PROFILE], Basis.GROUP)
        sensed = np.any([part.values.any(axis=1) for part in terms if part.labels[0].column], axis=0)
        return with_sensors(basis, sensed)

    @property
    def sensor_columns(self) -> list[str]:
        return list(self.effects_.spreads)

    @property
    def traits(self) -> list[Covariate]:
        return self.start_.covariates

    def person_weights(self) -> pd.DataFrame:
        """Each training person's sensor slopes after their last answer, in points for one of their own deviations."""
        departures = pd.DataFrame(self.departures_, index=list(self.effects_.penalties), dtype=float).T
        slopes = pd.Series(self.effects_.slopes, dtype=float)
        return (departures.reindex(columns=slopes.index, fill_value=0.0) + slopes).rename_axis("person")

    def weight_terms(self) -> dict[str, Term]:
        return self.effects_.labels()

    def _level_and_sensors(self, panel: Panel, answers: Array) -> tuple[list[Terms], Array]:
        """The terms that the answers' history is measured from, and each row's departures from the shared slopes."""
        xp, group = panel.xp, panel.full(self.start_.group)
        remembered = xp.astype(self._remembered(panel, answers), xp.float64)
        start = {
            Term.of("group"): group,
            Term.of("profile"): (1 - remembered) * self.start_.profile_shift(panel) + 0 * group,
            Term.of("level"): remembered * (panel.by_person(self.levels_, 0.0) - group),
        }
        stored = panel.by_person(self.departures_, [0.0] * len(self.effects_.penalties))
        sensed, departures = self.effects_.terms(panel, answers, stored * remembered[:, None])
        return [Terms.of(start), *sensed], departures

    def _remembered(self, panel: Panel, answers: Array) -> Array:
        """The rows of training people whose training answers are not among these, which would else count twice."""
        given = panel.any_row(~panel.xp.isnan(answers) & self.in_training(panel))
        return panel.by_person(dict.fromkeys(self.levels_, True), False) & ~given

    def _remember(self, panel: Panel, answers: Floats) -> None:
        terms, departures = self._level_and_sensors(panel, answers)
        start, answered = add_up(terms[:1]), ~np.isnan(answers)
        counts = panel.totals(answered * 1.0)
        shifts = self._centres(answers - add_up(terms), panel) * counts / (counts + self.history_.group_answers)
        for person, row in dict(zip(panel.person[answered], np.flatnonzero(answered), strict=True)).items():
            self.levels_[str(panel.people[person])] = float(start[row] + shifts[person])
            self.departures_[str(panel.people[person])] = departures[row].tolist()

    def _centres(self, values: Floats, panel: Panel) -> pd.Series:
        own = pd.Series(values).groupby(panel.person)
        return own.median() if self.loss == "absolute" else own.mean()
