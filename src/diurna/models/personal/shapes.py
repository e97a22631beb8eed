"""Sensor terms beyond a straight line in yesterday's deviation: earlier days, curves, thresholds and products."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from diurna.core.arrays import Array, fill_missing, known_mean, matmul, namespace
from diurna.models.deviations import LATELY, NORM_HALF_LIFE_DAYS, daily_deviations, recent_deviations, span_term
from diurna.models.panel import Panel
from diurna.models.terms import Term, Terms

# A person's level is taken to include the effect of their sensor values on so many first days.
FIRST_DAYS = 14
LAST_DAYS_HALF_LIFE = 1.0


class Reading(NamedTuple):
    """A column so many days ago, or `LATELY`: `relative` to the person's earlier days, or in its own unit."""

    column: str
    days_ago: int
    relative: bool


@dataclass(frozen=True)
class Sensors:
    """The columns that `spreads` names, as seen from each row of a panel."""

    panel: Panel
    spreads: Mapping[str, float]
    days: int
    so_far: Collection[str] = ()

    @cached_property
    def deviations(self) -> Array:
        return daily_deviations(self.panel, self.spreads)

    @cached_property
    def recent(self) -> Terms:
        return recent_deviations(self.panel, self.deviations, self.spreads, self.days, self.so_far)

    def read(self, reading: Reading) -> Array:
        """NaN where the day is missing."""
        panel, place = self.panel, list(self.spreads).index(reading.column)
        daily = self.deviations[:, place] if reading.relative else panel.columns([reading.column])[:, 0]
        if reading.days_ago != LATELY:
            return panel.days_back(daily, reading.days_ago)
        if reading.relative:
            return self.recent.values[:, len(self.spreads) + place]
        return known_mean(panel.xp.stack([panel.days_back(daily, back + 1) for back in range(self.days)], axis=1))


def ramps(values: Array, knots: Sequence[float]) -> Array:
    """(rows, knots - 1): how far each value has come from one knot to the next, from 0 to 1. NaN stays."""
    shares = (fill_missing(values)[:, None] - np.array(knots[:-1])) / np.diff(knots)
    return namespace(values).clip(shares, 0.0, 1.0) + 0 * values[:, None]


@dataclass(frozen=True)
class Curve:
    """A linear spline of a reading: straight from knot to knot, and level beyond the first and the last."""

    reading: Reading
    knots: list[float]
    heights: list[float]

    def values(self, sensors: Sensors) -> Array:
        climbed = ramps(sensors.read(self.reading), self.knots)
        return matmul(climbed, np.diff(self.heights)) + self.heights[0]


@dataclass(frozen=True)
class Shape:
    """One curve, or the product of two, less its mean in training, the `centre`. `form` says in words how it bends.

    On a column's own unit, people differ in their usual value of the term. That is drawn toward the centre as if by
    `group_days`. On a missing day, the share `carry_over` of the last days' departure from it is taken to go on.
    """

    curves: list[Curve]
    form: str = ""
    centre: float = 0.0
    group_days: float = 0.0
    carry_over: float = 0.0

    @property
    def relative(self) -> bool:
        return self.curves[0].reading.relative

    def term(self, days: int, so_far: Collection[str]) -> Term:
        first, *others = (
            span_term(curve.reading.column, curve.reading.days_ago, days, so_far) for curve in self.curves
        )
        for second in others:
            return first._replace(name=f"{first.name} × {second.name}", kind="shape", partner=second)
        return first._replace(name=f"{first.name} (curve)", kind="shape", form=self.form) if self.form else first

    def values(self, sensors: Sensors) -> Array:
        return math.prod(curve.values(sensors) for curve in self.curves) - self.centre


def shape_terms(sensors: Sensors, shapes: Sequence[Shape]) -> tuple[Terms, Terms | None]:
    """`sensors.recent`, followed by each shape against its usual value. A missing day adds nothing to these.

    The second part is for the shapes on a column's own unit: how far that usual value has moved since the first days,
    and what carries over to a missing day. Together they follow a slow drift in full, while a device that always reads
    high changes nothing.
    """
    panel, xp, days = sensors.panel, sensors.panel.xp, sensors.days
    labels, columns, drift = list(sensors.recent.labels), [sensors.recent.values], None
    if relative := [shape for shape in shapes if shape.relative]:
        labels += [shape.term(days, sensors.so_far) for shape in relative]
        columns.append(fill_missing(xp.stack([shape.values(sensors) for shape in relative], axis=1)))
    if absolute := [shape for shape in shapes if not shape.relative]:
        values = xp.stack([shape.values(sensors) for shape in absolute], axis=1)
        # Only days with a recording count, since a table need not have a row for the others.
        recorded = 0 * panel.columns([shape.curves[0].reading.column for shape in absolute])
        first = xp.where(panel.earlier_counts(values + recorded) < FIRST_DAYS, values, np.nan)
        last_days = panel.earlier_means(values + recorded, LAST_DAYS_HALF_LIFE)
        both, recorded = xp.concat([values, first], axis=1), xp.concat([recorded, recorded], axis=1)
        sums, counts = (
            panel.earlier_sums(each + recorded, NORM_HALF_LIFE_DAYS) + fill_missing(each)
            for each in (both, both * 0 + 1)
        )
        means = sums / (counts + np.array([shape.group_days for shape in absolute] * 2))
        usual, at_first = means[:, : len(absolute)], means[:, len(absolute) :]
        carried = fill_missing(last_days - usual) * np.array([shape.carry_over for shape in absolute])
        moved = usual - at_first + xp.where(xp.isnan(values), carried, 0.0)
        drift = Terms([shape.term(days, sensors.so_far) for shape in absolute], moved, 1.0)
        labels += drift.labels
        columns.append(fill_missing(values - usual))
    return Terms(labels, xp.concat(columns, axis=1), 1.0), drift
