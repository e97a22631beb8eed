"""Sensor columns in standard deviations of the person's own earlier days."""

from collections.abc import Collection, Mapping

import numpy as np

from diurna.core.arrays import Array, fill_missing, ratio
from diurna.models.panel import Panel
from diurna.models.terms import Term, Terms

NORM_HALF_LIFE_DAYS = 60.0
# A person's own spread is drawn toward everyone's as if by this many days.
GROUP_SPREAD_DAYS = 5
LIMIT_SD = 3.0
FEWEST_DAYS = 10
# In place of a number of days ago: all of the last days together.
LATELY = 0


def group_spreads(panel: Panel, columns: list[str]) -> dict[str, float]:
    """The pooled standard deviation within people, of each column that has enough days and varies."""
    values = panel.columns(columns)
    counts = panel.totals(~np.isnan(values) * 1.0)
    squares = panel.totals((values - ratio(panel.totals(values), counts)[panel.person]) ** 2).sum(axis=0)
    variances = ratio(squares, np.maximum(counts - 1, 0).sum(axis=0))
    usable = (counts.sum(axis=0) >= FEWEST_DAYS) & (variances > 1e-18 * np.fmax.reduce(abs(values), initial=0) ** 2)
    return {columns[at]: float(variances[at] ** 0.5) for at in np.flatnonzero(usable)}


def span_term(column: str, days_ago: int, days: int, so_far: Collection[str]) -> Term:
    """The term for a column's deviation on one earlier day, or over the last `days`.

    The columns `so_far` hold what a day had up to its answer, which stands in the row of the day before.
    """
    back = days_ago - (column in so_far)
    day = {0: "today", 1: "yesterday"}.get(back, f"{back} days ago")
    name, span = ("lately", range(back + 1, back + 1 + days)) if days_ago == LATELY else (day, [back])
    return Term(f"{name}:{column}", "deviation", column, tuple(span))


def deviation_terms(columns: Collection[str], days: int, so_far: Collection[str]) -> list[Term]:
    return [span_term(name, days_ago, days, so_far) for days_ago in (1, LATELY)[:days] for name in columns]


def daily_deviations(panel: Panel, spreads: Mapping[str, float]) -> Array:
    """(rows, columns): each day's own deviation. It is NaN on a missing day, and on the person's first."""
    xp, values = panel.xp, panel.columns(list(spreads))
    centred = values - panel.earlier_means(values, NORM_HALF_LIFE_DAYS)
    group = GROUP_SPREAD_DAYS * np.array(list(spreads.values())) ** 2
    squares = panel.earlier_sums(centred * centred, NORM_HALF_LIFE_DAYS) + group
    counts = panel.earlier_counts(centred, NORM_HALF_LIFE_DAYS) + GROUP_SPREAD_DAYS
    # ONNX leaves open what clipping does to NaN.
    return xp.clip(fill_missing(centred / xp.sqrt(squares / counts)), -LIMIT_SD, LIMIT_SD) + 0 * centred


def recent_deviations(
    panel: Panel, daily: Array, columns: Collection[str], days: int, so_far: Collection[str] = ()
) -> Terms:
    """Each column of `daily_deviations` yesterday, and over the last `days`. A missing day counts as a usual one."""
    daily = fill_missing(daily)
    inputs = panel.days_back(daily, 1, 0.0)
    if days > 1:
        total = sum((panel.days_back(daily, back, 0.0) for back in range(2, days + 1)), inputs)
        inputs = panel.xp.concat([inputs, total / days**0.5], axis=1)
    return Terms(deviation_terms(columns, days, so_far), inputs, 1.0)


def sensor_deviations(panel: Panel, spreads: Mapping[str, float], days: int) -> Terms:
    return recent_deviations(panel, daily_deviations(panel, spreads), spreads, days)
