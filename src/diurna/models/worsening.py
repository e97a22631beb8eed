"""A sustained change against a person's own earlier answers, by a self-starting cumulative sum (Hawkins 1987).

What is summed is the evidence in each answer's surprise. Surprises are about independent whatever the person's
autocorrelation and weekly cycle, and the evidence allows for their skew, so one formula gives the threshold for a
false-alarm rate.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Literal, Self

import numpy as np

from diurna.core.arrays import Floats
from diurna.models.state import Migrations
from diurna.models.surprises import (
    CARRY_OVER_LIMITS,
    LARGEST_SD,
    PERSISTENCE_LIMITS,
    Group,
    Surprises,
    echo_products,
    find_surprises,
)

# The change that is found soonest, in the person's SDs.
SHIFT_SD = 1.0
# One bad answer, or a bad weekend, is no sustained change.
FEWEST_RUN_DAYS = 3

Direction = Literal["high", "low"]


@dataclass(frozen=True)
class Alarm:
    """Positions among one person's answers: the alarm, and the start of the run that led to it."""

    person: int
    answer: int
    since: int
    baseline: float


@dataclass(frozen=True)
class WorseningDetector(Group):
    """Watches people, each of whom starts as the group is. Format 1 stored only its variance."""

    migrations: ClassVar[Migrations] = {1: lambda state: {"group_variance": state["group_variance"]}}

    @classmethod
    def fit(cls, answers: Sequence[Floats], days: Sequence[Floats] | None = None) -> Self | None:
        """From each person's answers in order, and `days` as for `detect`. None if nobody's answers vary."""
        several = [own for own in answers if len(own) > 1]
        if not any(np.ptp(own) for own in several):
            return None
        steps = np.concatenate([np.diff(own) for own in several])
        variance = float(sum(len(own) * own.var() for own in several) / len(steps))
        carry_over = float(np.clip(1 - np.mean(steps**2) / (2 * variance), *CARRY_OVER_LIMITS))
        step = float(np.median(np.abs(steps[steps != 0])))
        table, day = _tables(answers, days)
        draft = cls(variance, carry_over, _skew(table, day, step), 1.0, step)
        products = echo_products(find_surprises(table, day, draft).size)
        # Only what exceeds chance by two standard errors counts.
        excess = (np.nansum(products) - 2 * np.sqrt(np.nansum(products**2))) / max(np.isfinite(products).sum(), 1)
        return replace(draft, group_persistence=float(np.clip(1 + excess, 1, PERSISTENCE_LIMITS[1])))

    def detect(
        self,
        answers: Sequence[Floats],
        bad: Direction,
        false_alarms_per_year: float,
        days: Sequence[Floats] | None = None,
    ) -> list[Alarm]:
        """The alarms of each person, in order. Each rests on answers up to its own alone.

        `days` numbers the day of each answer. Without it, there is one a day.
        """
        if not len(answers):
            return []
        table, day = _tables(answers, days)
        found = find_surprises(table, day, self)
        alarms = _alarms(np.nan_to_num(_evidence(found, bad, 365 / false_alarms_per_year / _days_apart(day))), day)
        return [Alarm(person, answer, since, float(found.level[since, person])) for person, answer, since in alarms]


def _evidence(found: Surprises, bad: Direction, answers_per_alarm: Floats) -> Floats:
    """Each answer's log likelihood ratio for a lasting shift, as a share of the threshold.

    Surprises are taken to be a Poisson count with their skew. That is normal with none, and a rare yes with much.
    """
    sign, lasting = 1 if bad == "high" else -1, found.carry_over.clip(0)
    skew = np.where(np.abs(found.skew) < 0.03, 0.03, sign * found.skew)
    # Carry-over explains part of a lasting shift away, so less of it is left in each surprise.
    shift = SHIFT_SD * np.sqrt((1 - lasting) / (1 + lasting) / found.persistence)
    # Rare answers have to be remembered for longer, so each counts for less.
    rarity = np.where(skew > 0, np.minimum(skew, 3) * skew, -0.3 * skew)
    tilt = np.log1p(shift * rarity) / rarity
    allowance = (np.expm1(tilt * skew) - tilt * skew) / skew**2

    # The arccosh is exact for a sum that moves smoothly from zero to the threshold and back (Siegmund 1985). The rest
    # allows for its steps, for skewed answers that come in spells, and for estimating all else. The constants were
    # fitted on simulated steady answers.
    smooth = np.arccosh(1 + answers_per_alarm * allowance / 2)
    long_tail, short_tail = np.tanh(skew).clip(0), np.tanh(-skew).clip(0)
    threshold = 1.02 * smooth - 1.34 * tilt + 0.12 + 0.96 / answers_per_alarm
    threshold += long_tail * (lasting * (2.22 * smooth - 3.19) - 0.39)
    threshold += short_tail * (1.50 - 0.54 * lasting * smooth) - 1.65 * np.tanh(-tilt * skew).clip(0)
    return np.asarray((tilt * sign * found.size / np.sqrt(found.persistence) - allowance) / threshold.clip(0.3))


def _skew(answers: Floats, day: Floats, step: float) -> float:
    """Within those people whose answers vary, and apart from the weekly cycle that they share."""
    varies = np.fmax.reduce(answers) > np.fmin.reduce(answers)
    deviations, weekday = answers[:, varies] - np.nanmean(answers[:, varies], axis=0), day[:, varies] % 7
    for one in np.unique(weekday[np.isfinite(weekday)]):
        deviations[weekday == one] -= deviations[weekday == one].sum() / ((weekday == one).sum() + 7)
    spread = np.nanstd(deviations, axis=0)
    limit = np.maximum(LARGEST_SD * spread, step)
    return float(np.nanmean((deviations.clip(-limit, limit) / spread) ** 3))


def _tables(answers: Sequence[Floats], days: Sequence[Floats] | None) -> tuple[Floats, Floats]:
    days = [np.arange(len(own), dtype=float) for own in answers] if days is None else days
    return _side_by_side(answers), _side_by_side(days)


def _side_by_side(series: Sequence[Floats]) -> Floats:
    table = np.full((max(1, *map(len, series)), len(series)), np.nan)
    for person, own in enumerate(series):
        table[: len(own), person] = own
    return table


def _days_apart(day: Floats) -> Floats:
    """The mean gap between answers so far. A break of over a month counts as one."""
    gaps = np.diff(day, axis=0, prepend=day[:1]).clip(0, 31)
    return np.asarray((gaps.cumsum(axis=0) / np.arange(len(day)).clip(1)[:, None]).clip(1))


def _alarms(evidence: Floats, day: Floats) -> list[tuple[int, int, int]]:
    """The person, the answer and the start of its run. `evidence` is in shares of the threshold."""
    people = np.arange(evidence.shape[1])
    total, armed, since, alarms = np.zeros(len(people)), np.ones(len(people), bool), np.zeros_like(people), []
    for answer, added in enumerate(evidence):
        since[total == 0] = answer
        total = np.clip(total + added, 0, 1)
        sounds = armed & (total == 1) & (added > 0) & (day[answer] - day[since, people] + 1 >= FEWEST_RUN_DAYS)
        alarms += [(int(person), answer, int(since[person])) for person in people[sounds]]
        # One episode sounds once: the sum has to fall back to zero before the next alarm.
        armed = (armed & ~sounds) | (total == 0)
    return sorted(alarms)
