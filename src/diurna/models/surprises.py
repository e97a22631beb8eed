"""How far each answer lies from what the person's earlier answers led one to expect.

The expectation has their level, their habit on that weekday, and the carry-over from their last answer. All is kept
as fading sums, so one pass serves everyone, and no answer sees a later one.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from diurna.core.arrays import Floats

# A level needs this many answers of the person's own. The next one is the first to be watched.
FEWEST_ANSWERS = 2
# What is known of a person fades over about this many answers.
MEMORY_ANSWERS = 120
# The group's carry-over, skew and persistence count as so many answers.
CARRY_OVER_ANSWERS, SKEW_ANSWERS, PERSISTENCE_ANSWERS = 4, 20, 70
# People's variances differ manyfold, so the group's would hide a steady person's changes. Its weight halves with every
# so many changes in their own answers, down to this share.
SPREAD_HALF_LIFE, LEAST_SPREAD_SHARE = 7, 0.025
CARRY_OVER_LIMITS, PERSISTENCE_LIMITS = (-0.5, 0.9), (0.4, 2.0)
LARGEST_SD = 3.0
# Persistence compares a surprise with those before it, each of which counts this share of the next.
ECHO = 0.8
# It leaves out a person's first answers, whose carry-over was a guess.
FIRST_ANSWERS = 14
# An answer enters the skew and the persistence only after so many more, since it may begin a true change.
SETTLING_ANSWERS = 10
# Weekdays count once they differ by this many times the variance that chance gives them.
WEEKDAY_OVER_CHANCE = 2.5


@dataclass(frozen=True)
class Group:
    """Where a new person starts.

    The variance is within a person, and counts as `group_answers` of their own. The carry-over is the correlation of
    an answer with the one before. The persistence is the variance of a sum of surprises, over that of independent
    ones. An answer within `group_step`, the usual change from one answer to the next, is never taken for extreme.
    """

    group_variance: float
    group_carry_over: float = 0.3
    group_skew: float = 0.0
    group_persistence: float = 1.0
    group_step: float = 0.0
    group_answers: float = 4.0


class Surprises(NamedTuple):
    """By (answer, person): its `size` in SDs, and what was known before it."""

    size: Floats
    level: Floats
    carry_over: Floats
    skew: Floats
    persistence: Floats


def find_surprises(answers: Floats, day: Floats, group: Group) -> Surprises:
    """`answers` and the number of their `day` are (answer, person), and NaN after a person's last."""
    found = Surprises(*np.full((len(Surprises._fields), *answers.shape), np.nan))
    fade, zeros = 1 - 1 / MEMORY_ANSWERS, np.zeros(answers.shape[1])
    weekdays = day[:, None, :] % 7 == np.arange(7)[:, None]
    level = last = answers[0]
    count, carry_over, week = 1.0, zeros + group.group_carry_over, _Week(weekdays[0], last)
    # Sums of squared deviations and of squared steps, and the number of changes.
    squares = steps = changes = zeros
    scores = np.full(answers.shape, np.nan)
    for at, (answer, today) in enumerate(zip(answers[1:], weekdays[1:], strict=True), start=1):
        weight = group.group_answers * np.maximum(0.5 ** (changes / SPREAD_HALF_LIFE), LEAST_SPREAD_SHARE)
        habits, fitted, in_squares, in_steps = week.habits(level, steps, count)
        # Answers that carry over are alike, so that their mean uses up more than one degree of freedom.
        alike = (1 + carry_over) / (1 - carry_over)
        freedom = count - alike * count / (count + alike - 1) + weight
        variance = (np.maximum(squares - in_squares, squares / 20) + weight * group.group_variance) / freedom
        # The group's carry-over keeps its whole weight, more and more on the person's own scale.
        group_squares = weight * group.group_variance + (CARRY_OVER_ANSWERS - weight) * variance
        all_steps = np.maximum(steps - in_steps, steps / 20) + 2 * (1 - group.group_carry_over) * group_squares
        carry_over = np.clip(1 - all_steps / (count - 1 + CARRY_OVER_ANSWERS) / (2 * variance), *CARRY_OVER_LIMITS)

        usual, usual_before = (level + (habits * one).sum(axis=0) for one in (today, weekdays[at - 1]))
        expected = usual + carry_over * (last - usual_before)
        spread = np.sqrt(variance * (1 - carry_over**2) * (1 + (1 + fitted / 2) / count))
        # An extreme answer enters as a milder one, so that a large change does not hide itself.
        limit = np.maximum(LARGEST_SD * spread, group.group_step)
        mild = np.clip(answer, expected - limit, expected + limit)
        size = (mild - expected) / spread
        if at >= FEWEST_ANSWERS:
            found.size[at], found.level[at], found.carry_over[at] = size, level, carry_over

        count, changes = fade * count + 1, changes + (answer != answers[at - 1])
        squares = fade * squares + (mild - level) ** 2 * (1 - 1 / count)
        steps, deviation = fade * steps + (mild - last) ** 2, mild - usual
        scores[at] = deviation / np.sqrt((freedom * variance + deviation**2) / (freedom + 1))
        week.add(today, weekdays[at - 1], mild, last, fade)
        level, last = level + (mild - level) / count, mild
    persistence = 1 + _settled_mean(echo_products(found.size), group.group_persistence - 1, PERSISTENCE_ANSWERS)
    skew = _settled_mean(scores**3, group.group_skew, SKEW_ANSWERS)
    return found._replace(skew=skew, persistence=persistence.clip(*PERSISTENCE_LIMITS))


def echo_products(sizes: Floats) -> Floats:
    """Each surprise times the echo of those before it. Their mean is the persistence, less one.

    Both are limited, since a true change is no sign of persistence.
    """
    sizes = sizes.clip(-2, 2)
    products = 2 * sizes * _fading_sums(np.nan_to_num(sizes), ECHO, 1).clip(-3, 3)
    products[:FIRST_ANSWERS] = np.nan
    return np.asarray(products)


def _settled_mean(values: Floats, start: float, start_answers: int) -> Floats:
    parts = (np.nan_to_num(values), np.isfinite(values) * 1.0)
    total, count = (_fading_sums(part, 1 - 1 / MEMORY_ANSWERS, SETTLING_ANSWERS) for part in parts)
    return (total + start_answers * start) / (count + start_answers)


def _fading_sums(values: Floats, fade: float, lag: int) -> Floats:
    """For each row, the sum of those up to `lag` rows before it."""
    sums = np.zeros(values.shape)
    for at in range(lag, len(values)):
        sums[at] = fade * sums[at - 1] + values[at - lag]
    return sums


class _Week:
    """By (weekday, person): fading counts and sums of the answers, and of the steps to that day less those from it."""

    def __init__(self, today: Floats, answer: Floats) -> None:
        self.counts, self.sums, self.steps = today * 1.0, today * answer, np.zeros(today.shape)

    def add(self, today: Floats, before: Floats, answer: Floats, last: Floats, fade: float) -> None:
        self.counts, self.sums = fade * self.counts + today, fade * self.sums + today * answer
        self.steps = fade * self.steps + (today * 1.0 - before) * (answer - last)

    def habits(self, level: Floats, steps: Floats, count: float) -> tuple[Floats, Floats, Floats, Floats]:
        """Each weekday's distance from the level, shrunk as by James and Stein; how many values that fits; and how
        much of the squared deviations and of the squared steps it explains."""
        totals = self.sums - self.counts * level
        means = totals / np.maximum(self.counts, 1e-9)
        in_squares, in_steps = (means * totals).sum(axis=0), (means * self.steps).sum(axis=0)
        others = np.count_nonzero(self.counts, axis=0) - 1
        spare = count - 1 - others
        by_chance = others * np.maximum(steps - in_steps, 0) / (2 * np.maximum(spare, 1))
        share = np.clip(1 - (WEEKDAY_OVER_CHANCE * by_chance / np.maximum(in_squares, 1e-100)) ** 2, 0, 1)
        share *= (others > 0) & (spare >= others)
        explained = share * (2 - share) * np.maximum(1 - by_chance / np.maximum(in_squares, 1e-100), 0)
        return share * means, share * others, explained * in_squares, explained * in_steps
