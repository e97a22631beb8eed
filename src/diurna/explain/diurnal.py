"""How cases and controls differ over the day (Li et al. 2023, figure 14).

A person's days are averaged first, so each person counts once in their group, and the intervals resample people.
"""

from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass
from functools import cache

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.interpolate import CubicSpline
from scipy.special import stdtr

from diurna.core.arrays import Bools, Floats, Ints, impute_hours, known_mean, ratio
from diurna.evaluation.intervals import draw_people, estimate_from_draws
from diurna.features.hourly import DAY_PERIODS

DRAWS = 1000
GROUPS = ("control", "case")
MIN_GROUP_PEOPLE = 3
MAX_DELAY_H, DELAY_STEP_H = 3.5, 0.05
# Curves that agree less than this, even at their best shift, have no common shape to be delayed.
MIN_MATCH = 0.7
ALPHA = 0.05
SHIFTS_H = np.linspace(-MAX_DELAY_H, MAX_DELAY_H, round(2 * MAX_DELAY_H / DELAY_STEP_H) + 1)


@dataclass(frozen=True, eq=False)
class DiurnalCurves:
    """`curves` has series, group, hour, mean, low and high. `differences` (by period) and `delays` are the cases' less
    the controls', with `p` corrected by Holm's method over both tables, and `found` where it is under 0.05."""

    curves: pd.DataFrame
    differences: pd.DataFrame
    delays: pd.DataFrame


def diurnal_curves(
    series: Mapping[str, Floats], hours: Sequence[int], observed: Ints, people: ArrayLike, seed: int = 0
) -> DiurnalCurves:
    """Each of `series` is (day, hour) with NaN where invalid. `observed` (0 or 1) and `people` are each day's."""
    person, weights = draw_people(people, seed, DRAWS)
    curves, differences, delays = [], [], []
    for name, values in series.items():
        groups = [_person_means(values, person, observed == label, weights.shape[1]) for label in (0, 1)]
        fewest = min(int((~np.isnan(group)).any(axis=1).sum()) for group in groups)
        if fewest < MIN_GROUP_PEOPLE:
            continue
        control, case = means = [ratio(weights @ np.nan_to_num(group), weights @ ~np.isnan(group)) for group in groups]
        for group, draws in zip(GROUPS, means, strict=True):
            curves += [[name, group, hour, *_band(column)] for hour, column in zip(hours, draws.T, strict=True)]
        for period, inside in period_masks(hours).items():
            gap = known_mean((case - control)[:, inside])
            differences.append([name, period, *_band(gap), _p_value(gap, fewest)])
        delay, match = best_shift(control, case)
        alike = match[0] >= MIN_MATCH and abs(delay[0]) < MAX_DELAY_H
        delays.append(
            [name, *(_band(delay) if alike else [np.nan] * 3), match[0], _p_value(delay, fewest) if alike else 1]
        )

    by_period = pd.DataFrame(differences, columns=["series", "period", "difference", "low", "high", "p"])
    shifts = pd.DataFrame(delays, columns=["series", "delay_h", "low", "high", "match", "p"])
    if delays:
        corrected = _holm(np.append(by_period["p"], shifts["p"]))
        by_period["p"], shifts["p"] = np.split(corrected, [len(by_period)])
    return DiurnalCurves(
        pd.DataFrame(curves, columns=["series", "group", "hour", "mean", "low", "high"]),
        by_period.assign(found=by_period["p"] < ALPHA),
        shifts.assign(found=shifts["p"] < ALPHA),
    )


def period_masks(hours: Sequence[int]) -> dict[str, Bools]:
    return {name: (np.array(hours) >= first) & (np.array(hours) < last) for name, (first, last) in DAY_PERIODS.items()}


def best_shift(first: Floats, second: Floats) -> tuple[Floats, Floats]:
    """For each pair of rows, the hours by which `second` runs behind `first`, and their correlation once aligned.

    Correlation ignores differences of level and height. Both curves are moved half way, so that the answer changes
    only in sign when they swap.
    """
    curves = [np.nan_to_num(impute_hours(curve)) for curve in (first, second)]
    curves = [curve - curve.mean(axis=1, keepdims=True) for curve in curves]
    splines = _shifted_splines(first.shape[1])

    def products(one: int, other: int) -> Floats:
        """(row, shift): the sum of products of two shifted curves, from the products of their hours."""
        of_hours = (curves[one][:, :, None] * curves[other][:, None, :]).reshape(len(first), -1)
        return np.asarray(of_hours @ (splines[one].mT @ splines[other]).reshape(len(SHIFTS_H), -1).T)

    matches = products(0, 1) / np.sqrt(np.abs(products(0, 0) * products(1, 1)) + 1e-24)
    return SHIFTS_H[matches.argmax(axis=1)].round(2), matches.max(axis=1)


@cache
def _shifted_splines(hours: int) -> Floats:
    """(earlier or later, shift, point, hour): from hourly values to their natural cubic spline, less its mean, at
    points over the hours that both shifted curves cover."""
    overlap = np.linspace(abs(SHIFTS_H) / 2, hours - 1 - abs(SHIFTS_H) / 2, 2 * hours)
    points = np.array([overlap - SHIFTS_H / 2, overlap + SHIFTS_H / 2]).mT
    splines = CubicSpline(np.arange(hours), np.eye(hours), bc_type="natural")(points)
    return np.asarray(splines - splines.mean(axis=2, keepdims=True))


def _person_means(values: Floats, person: Ints, rows: Bools, people: int) -> Floats:
    return np.asarray(pd.DataFrame(values[rows], dtype=float).groupby(person[rows]).mean().reindex(range(people)))


def _band(draws: Floats) -> list[float]:
    """The value for the data as they are, which is the first draw, and the 95% interval of the other draws."""
    return list(astuple(estimate_from_draws(draws)))


def _holm(p: Floats) -> Floats:
    order = np.argsort(p)
    return np.asarray(np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)).clip(max=1)[order.argsort()])


def _p_value(draws: Floats, people: int) -> float:
    """The bootstrap's SE is too small in a small group, which the t distribution on that group's people allows for."""
    known = draws[1:][~np.isnan(draws[1:])]
    if np.isnan(draws[0]) or len(known) < 2:
        return 1.0
    error = max(known.std() * np.sqrt(people / (people - 1)), 1e-9)
    return float(2 * stdtr(people - 1, -abs(draws[0]) / error))
