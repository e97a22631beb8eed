"""The part of a forecast that comes from the sensors: the group's slopes, and each person's departures from them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, Self

import numpy as np
import pandas as pd

from diurna.core.arrays import Array, Bools, Floats, matmul, solve
from diurna.models.deviations import LIMIT_SD, deviation_terms, group_spreads
from diurna.models.panel import Panel
from diurna.models.personal.changes import Changes, changes_of
from diurna.models.personal.search import FEWEST_FOR_SHAPES, find_terms
from diurna.models.personal.shapes import Curve, Reading, Sensors, Shape, shape_terms
from diurna.models.personal.shortlist import least_personal_score, most_personal_lag, personal_scores
from diurna.models.terms import Term, Terms, add_up

Selection = Literal["few", "all"]

FEWEST_ANSWERS = 20
MOST_PERSONAL = 4


@dataclass(frozen=True)
class SensorEffects:
    """`slopes` are everyone's, by term. A term in `penalties` also has a personal slope, shrunk that strongly.

    A term is one of the `shapes`, or else a column's deviation yesterday or lately. The columns `so_far` are of the
    day after their row, up to its answer.
    """

    days: int
    spreads: dict[str, float] = field(default_factory=dict)
    slopes: dict[str, float] = field(default_factory=dict)
    penalties: dict[str, float] = field(default_factory=dict)
    half_life: float = 4.0
    weekday_changes: list[float] = field(default_factory=lambda: [0.0] * 7)
    shapes: list[Shape] = field(default_factory=list)
    so_far: Sequence[str] = ()

    @classmethod
    def fit(
        cls, panel: Panel, columns: list[str], answers: Floats, days: int, selection: Selection, so_far: Sequence[str]
    ) -> Self:
        """With "few", only terms that stand out from chance are kept, in whatever shape fits. With "all", every
        column's deviation yesterday and lately gets a small ridge weight."""
        spreads, count = group_spreads(panel, columns), int(np.isfinite(answers - panel.latest(answers)).sum())
        if not spreads or count < FEWEST_ANSWERS or not (changes := Changes(panel, answers)).variance > 0:
            return cls(days)
        sensors = Sensors(panel, spreads, days, so_far)
        recent = changes.of(sensors.recent.values)
        if selection == "few":
            slopes, shapes = find_terms(sensors, changes, recent)
        else:
            weighted = changes.weighted(np.column_stack([recent, changes.target]))
            ridge = zip(sensors.recent.labels, _ridge_slopes(weighted, count).tolist(), strict=True)
            slopes, shapes = {term.name: slope for term, slope in ridge if slope}, []
        shared = cls(days, spreads, slopes, shapes=shapes, so_far=so_far)
        rest = answers - add_up(shared._shared_terms(sensors)[0])
        return shared._with_personal_slopes(sensors, rest, any_lag=selection == "few" and count >= FEWEST_FOR_SHAPES)

    def _with_personal_slopes(self, sensors: Sensors, rest: Floats, any_lag: bool) -> Self:
        """Also the slopes that differ between people, and only what some slope needs. `rest` is yet unexplained."""
        panel, changes, shapes = sensors.panel, Changes(sensors.panel, rest), self.shapes
        if any_lag and self.days > 1 and (day := most_personal_lag(sensors, changes.target)):
            ends = [-LIMIT_SD, LIMIT_SD]
            lag = Shape([Curve(Reading(*day, relative=True), ends, ends)])
            shapes = shapes if lag.term(self.days, self.so_far).name in self.slopes else [*shapes, lag]
        inputs = shape_terms(sensors, shapes)[0]
        terms = {term.name: term for term in inputs.labels}
        names, values = list(terms), inputs.only(dict.fromkeys(terms, 1.0)).values
        personal = _personal_penalties(changes, changes.of(values), np.isin(names, list(self.slopes)))
        penalties = {names[at]: penalty for at, penalty in personal.items()}
        slopes = dict.fromkeys(penalties, 0.0) | self.slopes
        used = [factor.column for name in slopes for factor in terms[name].factors]
        weekdays = pd.Series(changes_of(panel, rest, changes.half_life)).groupby(panel.weekday).mean()
        return type(self)(
            self.days,
            {column: self.spreads[column] for column in used},
            slopes,
            penalties,
            changes.half_life,
            weekdays.reindex(range(7)).fillna(0).tolist(),
            [shape for shape in shapes if shape.term(self.days, self.so_far).name in slopes],
            tuple(column for column in self.so_far if column in used),
        )

    def labels(self) -> dict[str, Term]:
        """Every term that a slope may name."""
        terms = [
            *deviation_terms(self.spreads, self.days, self.so_far),
            *(shape.term(self.days, self.so_far) for shape in self.shapes),
        ]
        return {term.name: term for term in terms}

    def terms(self, panel: Panel, answers: Array, start: Array) -> tuple[list[Terms], Array]:
        """The terms, with each row's slopes learned from the person's earlier answers, and those departures.

        `start` has the departures to begin from: a row for each of the panel's, and a column for each of `penalties`.
        """
        if not self.slopes:
            return [], start
        terms, inputs = self._shared_terms(Sensors(panel, self.spreads, self.days, self.so_far))
        if not self.penalties:
            return terms, start
        own = inputs.only({name: self.slopes[name] for name in self.penalties})
        unexplained = answers - add_up([*terms, replace(own, weights=start + own.weights)])
        target = changes_of(panel, unexplained, self.half_life) - matmul(panel.weekdays, np.array(self.weekday_changes))
        changes = changes_of(panel, own.values + 0 * answers[:, None], self.half_life)
        gram = panel.earlier_sums(changes[:, :, None] * changes[:, None, :]) + np.diag(list(self.penalties.values()))
        departures = start + solve(gram, panel.earlier_sums(changes * target[:, None]), len(self.penalties))
        return [*terms, replace(own, weights=departures + own.weights)], departures

    def _shared_terms(self, sensors: Sensors) -> tuple[list[Terms], Terms]:
        """The terms with no personal slope, and the inputs of all."""
        inputs, drift = shape_terms(sensors, self.shapes)
        shared = {name: slope for name, slope in self.slopes.items() if name not in self.penalties}
        terms = [inputs.only(shared)] if shared else []
        if drift:
            slopes = np.array([self.slopes[term.name] for term in drift.labels])
            terms.append(Terms.of({Term.of("drift"): matmul(drift.values, slopes)}))
        return terms, inputs


def _ridge_slopes(table: Floats, rows: int) -> Floats:
    """Ridge regression of the last column, at the penalty under which it is most likely. Zeros if it is as likely
    without."""
    table = table[table.any(axis=1)]
    inputs, target = table[:, :-1], table[:, -1]
    # The products of the rows have the same eigenvalues as those of the columns, so the smaller table is used.
    wide = inputs.shape[1] > len(inputs)
    energies, directions = np.linalg.eigh(inputs @ inputs.T if wide else inputs.T @ inputs)
    pulls, penalties = directions.T @ (target if wide else inputs.T @ target), np.geomspace(3, 3e5, 21)[:, None]
    explained = (pulls**2 * (energies if wide else 1) / (energies + penalties)).sum(axis=1) / (target @ target)
    deviance = rows * np.log1p(-explained) + np.log1p(energies / penalties).sum(axis=1)
    solved = directions @ (pulls / (energies + penalties[deviance.argmin()])) * (deviance.min() < -2)
    return np.asarray(inputs.T @ solved if wide else solved)


def _personal_penalties(changes: Changes, inputs: Floats, shared: Bools) -> dict[int, float]:
    """The terms whose slope differs between people by more than chance, each with its ridge penalty."""
    panel, residuals, rows = changes.panel, changes.target, changes.rows.sum()
    energies = panel.totals(inputs**2)
    penalties: dict[int, float] = {}
    for _ in range(MOST_PERSONAL):
        products = inputs * residuals[:, None]
        scores, excess = personal_scores(panel, products)
        scores[list(penalties)] = 0
        # Among near copies, the term that already has a shared slope is preferred, so that one term tells the story.
        best = int((scores * np.where(shared, 1.1, 1)).argmax())
        if scores[best] < least_personal_score(len(scores)):
            break
        penalties[best] = float(residuals @ residuals / rows * (energies[:, best] ** 2).sum() / excess[best])
        slopes = panel.totals(products[:, best]) / (energies[:, best] + penalties[best])
        residuals = residuals - inputs[:, best] * slopes[panel.person]
    return penalties
