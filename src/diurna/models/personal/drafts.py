"""The forms that one sensor term may take, and how those that were chosen become a `Shape`."""

from dataclasses import dataclass, replace
from itertools import product
from typing import Self

import numpy as np

from diurna.core.arrays import Floats, Ints, fill_missing, ratio
from diurna.models.deviations import LIMIT_SD
from diurna.models.panel import Panel
from diurna.models.personal.shapes import Curve, Reading, Sensors, Shape, ramps

# A step rises from one of these quantiles to the next, and a hinge bends at one.
STEP_QUANTILES = np.linspace(0.05, 0.95, 37)
HINGE_QUANTILES = (0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9)
TAIL_QUANTILES = (0.002, 0.01, 0.025, 0.975, 0.99, 0.998)
# The steps that a factor of a product may be.
PAIR_QUANTILES = (0.25, 0.5, 0.75)
# A person's usual value of a term is drawn toward everyone's by between so many days.
GROUP_DAYS = (0.01, 100.0)


@dataclass(frozen=True, eq=False)
class Forms:
    """Curves of one reading on the same knots, each with a mean of zero. `heights` has a row for each and `values` a
    column. The first is the straight line, which rises by one in a standard deviation within people."""

    reading: Reading
    knots: Floats
    heights: Floats
    values: Floats

    @classmethod
    def of(cls, sensors: Sensors, reading: Reading, in_pair: bool) -> Self:
        read, spread = sensors.read(reading), 1.0 if reading.relative else sensors.spreads[reading.column]
        known = read[~np.isnan(read)]
        inner = np.quantile(known, np.union1d(STEP_QUANTILES, TAIL_QUANTILES))
        # Later days may drift past the range of the training days, but a faulty reading must not count in full.
        ends = (-LIMIT_SD, LIMIT_SD) if reading.relative else (inner[0] - spread, inner[-1] + spread)
        line = np.unique(np.round((np.append(inner, ends) - known.mean()) / spread, 2))
        knots = known.mean() + line * spread
        steps = np.quantile(known, PAIR_QUANTILES if in_pair else STEP_QUANTILES[:-1]) + 0.005 * spread
        forms = [line, *(knots > step for step in np.unique(steps))]
        if not in_pair:
            bends = [(knots - bend) / spread for bend in np.unique(np.quantile(known, HINGE_QUANTILES))]
            forms += [line**2, *(np.maximum(bend, 0) for bend in bends), *(np.minimum(bend, 0) for bend in bends)]
        heights = np.array(forms)
        values = ramps(read, knots.tolist()) @ np.diff(heights).T + heights[:, 0]
        means = np.nanmean(values, axis=0)
        return cls(reading, knots, heights - means[:, None], values - means)

    def curve(self, heights: Floats) -> Curve:
        """With only the knots at which it bends."""
        slopes = np.diff(heights) / np.diff(self.knots)
        kept = np.r_[True, abs(np.diff(slopes)) > 1e-9 * abs(slopes).max(), True]
        return Curve(self.reading, self.knots[kept].tolist(), heights[kept].tolist())


@dataclass(frozen=True)
class Draft:
    """A term of one reading, which is any sum of its forms, or of two, which is the product of one form of each."""

    factors: list[Forms]

    @classmethod
    def of(cls, sensors: Sensors, readings: list[Reading]) -> Self | None:
        """None if a reading is never known."""
        if any(np.isnan(sensors.read(reading)).all() for reading in readings):
            return None
        return cls([Forms.of(sensors, reading, len(readings) > 1) for reading in readings])

    def values(self) -> Floats:
        """A column for each form, with NaN on missing days."""
        first, *others = (forms.values for forms in self.factors)
        return np.asarray((first[:, :, None] * others[0][:, None, :]).reshape(len(first), -1) if others else first)

    def shape(self, panel: Panel, chosen: Ints, weights: Floats) -> tuple[Shape, float]:
        """The sum of the `chosen` forms with these weights, as a shape and its slope.

        A shape that is no straight line varies by one standard deviation, so that all slopes can be compared.
        """
        first, *others = self.factors
        values = self.values()[:, chosen] @ weights
        departures = values - person_means(panel, values[:, None])[:, 0]
        within = float(np.nanmean(departures**2)) or 1.0
        form, slope = "", within**0.5
        if others:
            one, other = list(product(first.heights, others[0].heights))[chosen[0]]
            slope *= np.sign(weights[0])
            curves = [first.curve(one * weights[0] / slope), others[0].curve(other)]
        else:
            heights = weights @ first.heights[chosen]
            if chosen.any():
                form, sign = _form_in_words(first, heights)
                slope *= sign
            else:
                slope = weights[0]
            curves = [first.curve(heights / slope)]
        shape = Shape(curves, form, float(np.nanmean(values) / slope))
        if not shape.relative:
            between = np.nanvar(values) - within * (1 + len(panel.people) / np.isfinite(values).sum())
            group_days = float(np.clip(within / max(between, 1e-9 * within), *GROUP_DAYS))
            products = departures * panel.days_back(departures, 1)
            carry_over = np.nansum(products) / max(np.isfinite(products).sum(), 1) / within
            shape = replace(shape, group_days=group_days, carry_over=float(np.clip(carry_over, 0, 1)))
        return shape, float(slope)


def person_means(panel: Panel, values: Floats) -> Floats:
    """On each row, the mean of each column over all the person's rows, or zero if they have no value."""
    return np.asarray(fill_missing(ratio(panel.totals(values), panel.totals(np.isfinite(values) * 1.0)))[panel.person])


def _form_in_words(forms: Forms, heights: Floats) -> tuple[str, float]:
    """How a curve bends, and the sign with which it rises: with the reading, or away from its turning point."""
    knots, span = forms.knots, np.ptp(heights)

    def at(value: float) -> str:
        if not forms.reading.relative:
            return np.format_float_positional(value, 3, fractional=False, trim="-")
        side = "above" if value > 0 else "below"
        return "your usual" if abs(value) < 0.25 else f"{abs(value):.1f} SD {side} your usual"

    travel = abs(np.diff(heights)).sum() / span
    for sign in (1.0, -1.0) if travel < 2.2 else ():
        turned = sign * heights
        if min(turned[0], turned[-1]) - turned.min() > 0.2 * span:
            return f"by its distance from {at(knots[np.isclose(turned, turned.min())].mean())}", sign
    sign = 1.0 if heights[-1] > heights[0] else -1.0
    rises = np.diff(sign * heights)
    steepest = int(np.argmax(rises / np.diff(knots)))
    if travel < 1.5 and 2 < steepest < len(rises) - 3 and rises[steepest - 2 : steepest + 3].sum() > 0.6 * span:
        return f"by whether it is over {at(knots[steepest : steepest + 2].mean())}", sign
    return "on a curve", sign
