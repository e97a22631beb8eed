"""Stretches of rest in a series of minutes, found in a pass that never looks ahead."""

from bisect import bisect_left
from typing import NamedTuple

import numpy as np

from diurna.core.arrays import Bools, Ints, list_spans
from diurna.core.kernels import kernel

# A stretch grows while two minutes in three are still. A gap is bridged if there is rest on both sides.
STILL_SCORE, MOVING_SCORE, MISSING_SCORE = 1.0, -2.0, -0.25
# This long awake ends a sleep. What follows is another.
AWAKE_MINUTES = 60


class Episode(NamedTuple):
    """From `start` up to `end`, as places in the series."""

    start: int
    end: int

    @property
    def minutes(self) -> int:
        return self.end - self.start


def still_episodes(
    still: Bools, known: Bools, day_starts: list[int], day_ends: list[int], shortest: int
) -> tuple[list[list[Episode]], list[Episode]]:
    """For each day, the episodes that it showed to be over, and the one that was under way at its end.

    An episode runs to the peak of its running score, and is over once that score is spent or has lost what an hour of
    movement costs. Each day's search starts with the day before, so that its result rests on no earlier one.
    """
    found, under_way = np.empty((2 * len(still) // shortest, 3), int), np.empty((len(day_ends), 2), int)
    count = _follow_score(still, known, np.array([day_starts, day_ends]), shortest, found, under_way)
    over: list[list[Episode]] = [[] for _ in day_ends]
    for day, start, end in found[:count].tolist():
        over[day].append(Episode(start, end))
    return over, list(map(Episode._make, under_way.tolist()))


@kernel()
def _follow_score(still: Bools, known: Bools, edges: Ints, shortest: int, found: Ints, under_way: Ints) -> int:
    """Fill rows of `found` with a day, a start and an end, and return how many."""
    count, day_starts, day_ends = 0, edges[0], edges[1]
    for day in range(len(day_ends)):
        follows_on = day > 0 and day_ends[day - 1] == day_starts[day]
        start = end = place = day_starts[day - 1 if follows_on else day]
        score = peak = 0.0
        while place < day_ends[day]:
            score += STILL_SCORE if still[place] else MOVING_SCORE if known[place] else MISSING_SCORE
            place += 1
            if score > peak:
                end, peak = place, score
            elif score <= 0 or score <= peak + MOVING_SCORE * AWAKE_MINUTES:
                if end - start >= shortest and place > day_starts[day]:
                    found[count, 0], found[count, 1], found[count, 2] = day, start, end
                    count += 1
                start, end, score, peak = place, place, 0.0, 0.0
        under_way[day, 0], under_way[day, 1] = start, end
    return count


def flagged_episodes(asleep: Bools, day_starts: list[int], day_ends: list[int]) -> list[list[Episode]]:
    """For each day, the episodes of a sleep flag that it showed to be over."""
    episodes: list[Episode] = []
    for start, end in list_spans(asleep):
        goes_on = episodes and start - episodes[-1].end < AWAKE_MINUTES
        episodes.append(Episode(episodes.pop().start if goes_on else start, end))
    by_day: list[list[Episode]] = [[] for _ in day_ends]
    for episode in episodes:
        day = bisect_left(day_ends, over := episode.end + AWAKE_MINUTES)
        if day < len(day_ends) and over > day_starts[day]:
            by_day[day].append(episode)
    return by_day
