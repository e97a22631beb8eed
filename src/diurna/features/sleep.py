"""Sleep and intense activity, from a device's flag, a diary, or movement in any unit. docs/sleep.md has the method.

A sleep belongs to the date that shows it to be over, so a day's result never rests on a later minute.
"""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial, reduce
from typing import Any, NamedTuple

import numpy as np

from diurna.core.arrays import Bools, Floats, Ints, find_spans, known_mean
from diurna.core.channels import is_vital_sign
from diurna.core.kernels import kernel, kernel_input
from diurna.core.local_time import MINUTES_PER_DAY
from diurna.features.day_grid import MOVEMENT_UNITS, DayGrid, moving_mean
from diurna.features.episodes import AWAKE_MINUTES, Episode, flagged_episodes, still_episodes
from diurna.features.timeline import Timeline
from diurna.signals.stillness import SPELL_MINUTES

NOON = 720
# Steps are left out: they cannot tell sleep from sitting.
SLEEP_CHANNELS = ("activity", "motion_g")
# Rest is movement under this share of the mean, as in the Munich actimetry algorithm of Roenneberg et al.
STILL_SHARE = 0.15
# The floor is what this share of minutes lie under, so that it is not the lowest of a sensor's noise.
FLOOR_SHARE = 0.05
# Sitting is rest too, so a nap must be all but motionless.
MOTIONLESS_SHARE, NAP_MOTIONLESS_MINUTES_SHARE, MIN_NAP_MINUTES = 0.02, 0.85, 40
MIN_SLEEP_MINUTES, MIN_EVENING_SLEEP_MINUTES = 120, 30
# So must the first and last stretch of this length in any sleep. An hour or more beyond them is sitting.
SETTLED_MINUTES = 30
# Stillness for longer is lying awake as well, unless it is motionless and unbroken. A flag on for longer is stuck.
LONGEST_STILL_MINUTES, LONGEST_MOTIONLESS_MINUTES, LONGEST_FLAGGED_MINUTES = 12 * 60, 14 * 60, 18 * 60
# A flight east over the date line makes a date this long, and sleeps that end this far apart on it are two nights.
TWO_NIGHTS_DATE_MINUTES, NIGHTS_APART_MINUTES = 32 * 60, 12 * 60
# A gap this long that reaches into the small hours may hide the main sleep.
HIDING_GAP_MINUTES, SMALL_HOURS = 180, (120, 300)
# Any time missing that could hold a sleep may hide it too, if what was seen is shorter than this.
MIN_SLEEP_BESIDE_GAP_MINUTES = 200
# A sleep's edge is known only if the device recorded at least half of this many minutes beyond it.
EDGE_MINUTES = 10
# A flag with this many waking minutes in a day runs round the clock, so its gaps are unknown. A log's are waking.
STATED_WAKE_MINUTES = 240
# With no sleep found on the day beside it, a person is known to be awake for this long around a sleep.
SURELY_AWAKE_MINUTES = 240
USUAL_DAYS, FEWEST_USUAL_DAYS = 28, 3
INTENSE = {"steps": 130.0, "motion_g": 0.3}
# Counts have no common unit, so they are set against the person's own.
INTENSE_TIMES_MEAN = 5.0
INTENSE_SMOOTHING_MINUTES = 3


@dataclass(frozen=True)
class Sleep:
    """A row a day, for the main sleep that ended on it. NaN is what the signal cannot tell.

    Attributes
    ----------
    asleep : ndarray of bool
        For each day and wall-clock minute, whether the days so far show the person asleep, in any sleep or nap.
    onset_h, wake_h : ndarray
        The clock's hours from the midnight that starts the day, so 23:00 the night before is -1.
    length_h : ndarray
        The hours that passed between them, whatever the clocks did.
    efficiency : ndarray
        The share of those minutes that were still, or flagged as sleep.
    other_h, other_count : ndarray
        The length and number of naps and of further parts of a split sleep.
    """

    asleep: Bools
    _find_state: Callable[[], Floats] = field(repr=False)
    onset_h: Floats
    wake_h: Floats
    length_h: Floats
    efficiency: Floats
    other_h: Floats
    other_count: Floats

    @cached_property
    def state(self) -> Floats:
        """For each minute, 1 asleep, 0 awake or NaN, in hindsight: an evening's minutes rest on the next day too."""
        return self._find_state()

    @property
    def midpoint_h(self) -> Floats:
        return (self.onset_h + self.wake_h) / 2


class _Signal(NamedTuple):
    """What sleep is found in: the minutes that are still or flagged, and those that were recorded at all."""

    resting: Bools
    known: Bools
    is_flag: bool = False


class _Sleeps(NamedTuple):
    """One day's sleeps, longest first, and the start of the next day's as far as the evening shows it.

    A log's edges need no recording beyond them.
    """

    episodes: list[Episode]
    signal: _Signal
    longest_minutes: int
    evening: Episode = Episode(0, 0)
    is_log: bool = False

    @property
    def has_main_sleep(self) -> bool:
        return bool(self.episodes) and MIN_SLEEP_MINUTES <= self.episodes[0].minutes <= self.longest_minutes

    def shows_edge(self, first: int) -> bool:
        beyond = self.signal.known[max(first, 0) : max(first + EDGE_MINUTES, 0)]
        return self.is_log or bool(2 * np.count_nonzero(beyond) >= EDGE_MINUTES)


def sleep_measures(grid: DayGrid, channel: str = "") -> dict[str, Floats]:
    """The catalogue's sleep features, from whichever channels `find_sleep` uses."""
    sleep = grid.sleep
    return {
        "sleep_onset_h": sleep.onset_h,
        "sleep_wake_h": sleep.wake_h,
        "sleep_midpoint_h": sleep.midpoint_h,
        "sleep_midpoint_deviation_h": distance_from_usual(sleep.midpoint_h, grid.day_numbers),
        "sleep_length_h": sleep.length_h,
        "sleep_efficiency": sleep.efficiency,
        "sleep_other_h": sleep.other_h,
        "sleep_other_count": sleep.other_count,
    }


def find_sleep(grid: DayGrid) -> Sleep:
    """Each day's sleep, from `asleep` where the day has it, else from `activity` or `motion_g`.

    Parameters
    ----------
    grid : DayGrid
        One person's days, with the minutes in which the device was off as NaN.

    Returns
    -------
    Sleep
        Times are in hours. One is NaN if no sleep was found, or nothing was recorded just beyond it.

    Examples
    --------
    >>> import pandas as pd
    >>> counts = np.tile(np.where(np.arange(1440) < 420, 0.0, 30.0), (2, 1))  # still until 07:00
    >>> grid = DayGrid(pd.date_range("2024-03-01", periods=2), {"activity": counts})
    >>> find_sleep(grid).wake_h
    array([7., 7.])
    """
    measures = np.full((6, grid.days), np.nan)
    if not grid.days or grid.channels.keys().isdisjoint({"asleep", *SLEEP_CHANNELS}):
        shape = grid.days, MINUTES_PER_DAY
        return Sleep(np.zeros(shape, dtype=bool), partial(np.full, shape, np.nan), *measures)
    line, never = grid.timeline, np.zeros(grid.timeline.length, dtype=bool)
    flag = _Signal(never, never, is_flag=True)
    if "asleep" in grid.channels:
        flag = _Signal((values := line.series("asleep")) >= 0.5, ~np.isnan(values), is_flag=True)
    asleep, by_day = flag.resting.copy(), _by_day(grid, flag)
    for day, sleeps in enumerate(by_day):
        for start, end in () if sleeps.signal.is_flag else (*sleeps.episodes, sleeps.evening):
            asleep[max(start, line.day_starts[day]) : end] = True
        if sleeps.has_main_sleep:
            measures[:, day] = _measure(sleeps, line, day)
    return Sleep(line.on_grid(asleep, False), partial(_find_state, by_day, flag, line), *measures)


def find_intense(grid: DayGrid, thresholds: Mapping[Any, float]) -> Bools:
    """The minutes in which any channel of movement, averaged over three, reaches its threshold."""
    intense = np.zeros((grid.days, MINUTES_PER_DAY), dtype=bool)
    for channel in MOVEMENT_UNITS.keys() & grid.channels.keys():
        limit: float | Floats | None = thresholds.get(channel, INTENSE.get(channel))
        if limit is None:
            limit = np.maximum(INTENSE_TIMES_MEAN * known_mean(_since_noon(grid, channel))[:, None], 1)
        intense |= moving_mean(grid.channels[channel], INTENSE_SMOOTHING_MINUTES) >= limit
    return intense


def _by_day(grid: DayGrid, flag: _Signal) -> list[_Sleeps]:
    """Each day's sleeps, from the flag or else from movement."""
    line = grid.timeline
    found = [_Sleeps([], flag, LONGEST_FLAGGED_MINUTES, is_log=True)] * len(line.day_ends)
    if "asleep" in grid.channels:
        waking = flag.known & ~flag.resting
        for day, episodes in enumerate(flagged_episodes(flag.resting, line.day_starts, line.day_ends)):
            is_log = int(np.count_nonzero(waking[line.day_starts[day] : line.day_ends[day]])) < STATED_WAKE_MINUTES
            found[day] = _Sleeps(_longest_first(episodes), flag, LONGEST_FLAGGED_MINUTES, is_log=is_log)
    unflagged = [day for day, sleeps in enumerate(found) if sleeps.is_log and not sleeps.episodes]
    for day, sleeps in _from_movement(grid, unflagged) if unflagged else ():
        found[day] = sleeps
    return found


def _from_movement(grid: DayGrid, days: list[int]) -> Iterator[tuple[int, _Sleeps]]:
    """The sleeps of those of these days on which the device was on at night."""
    line = grid.timeline
    movement = {channel: line.series(channel) for channel in SLEEP_CHANNELS if channel in grid.channels}
    if not movement or not _with_night_seen(days, reduce(np.logical_and, map(np.isnan, movement.values())), line):
        return
    level = _movement_level(grid, movement)
    _drop_device_set_down(level, grid)
    signal, stirs = _Signal(level <= STILL_SHARE, ~np.isnan(level)), level > MOTIONLESS_SHARE
    motionless = signal.known & ~stirs
    rests, under_way = still_episodes(signal.resting, signal.known, line.day_starts, line.day_ends, MIN_NAP_MINUTES)
    for day in _with_night_seen(days, ~signal.known, line):
        first, last, evening = line.day_starts[day], line.day_ends[day], under_way[day]
        parts = [part for rest in rests[day] for part in _without_lying_awake(rest, motionless, signal.known, first)]
        if evening.minutes > LONGEST_STILL_MINUTES:
            # Someone who mostly sits never ends their rest, but its parts end.
            pieces = _without_lying_awake(evening, motionless, signal.known, first)
            evening = pieces.pop() if pieces and pieces[-1].end + AWAKE_MINUTES > last else Episode(0, 0)
            parts += pieces
        found = _longest_first([_without_sitting(part, stirs) for part in parts])
        known = signal.known[first:last]
        partly_seen = len(known) - np.count_nonzero(known) >= MIN_SLEEP_MINUTES
        shortest = MIN_SLEEP_BESIDE_GAP_MINUTES if partly_seen else MIN_SLEEP_MINUTES
        main = [one for one in found[:1] if one.minutes >= shortest]
        naps = [one for one in found[1:] if main and _is_nap(motionless[one.start : one.end])]
        lasts = evening.minutes >= MIN_EVENING_SLEEP_MINUTES and last - evening.end < EDGE_MINUTES
        is_broken = any(one.minutes > LONGEST_STILL_MINUTES and _is_broken(one, signal) for one in main)
        longest = LONGEST_STILL_MINUTES if is_broken else LONGEST_MOTIONLESS_MINUTES
        yield day, _Sleeps(main + naps, signal, longest, evening if lasts else Episode(0, 0))


def _is_broken(rest: Episode, signal: _Signal) -> bool:
    """Whether the person moved for most of a half hour. What lies on either side may be a rest, and not the sleep."""
    moving = signal.known[rest.start : rest.end] & ~signal.resting[rest.start : rest.end]
    return _calm_half_hours(moving, SETTLED_MINUTES / 2)[0] <= rest.minutes - SETTLED_MINUTES


@kernel()
def _calm_half_hours(stirs: Bools, most: float) -> tuple[int, int, int]:
    """How many stretches of `SETTLED_MINUTES` have no more stirs than this, and the minutes before and after them."""
    count = calm = before = after = 0
    for at in range(len(stirs)):
        first = at + 1 - SETTLED_MINUTES
        count += int(stirs[at]) - int(first > 0 and stirs[first - 1])
        if first >= 0 and count <= most:
            before, after = before if calm else first, len(stirs) - 1 - at
            calm += 1
    return calm, before, after


def _longest_first(episodes: list[Episode]) -> list[Episode]:
    return sorted(episodes, key=lambda episode: -episode.minutes)


def _without_lying_awake(rest: Episode, motionless: Bools, known: Bools, midnight: int) -> list[Episode]:
    """A rest that is too long for one sleep is searched again, for its motionless parts.

    If it was as long by `midnight`, those that were over by then belong to the day before.
    """
    if rest.minutes <= LONGEST_STILL_MINUTES:
        return [rest]
    inside = slice(rest.start, rest.end)
    (parts,), (last,) = still_episodes(motionless[inside], known[inside], [0], [rest.minutes], MIN_NAP_MINUTES)
    parts += [last] if last.minutes >= MIN_NAP_MINUTES else []
    if (before := midnight - rest.start) > LONGEST_STILL_MINUTES:
        parts = [part for part in parts if part.end + AWAKE_MINUTES > before]
    return [Episode(rest.start + start, rest.start + end) for start, end in parts]


def _without_sitting(rest: Episode, stirs: Bools) -> Episode:
    """A rest less the sitting that runs into it, as on an evening on the couch. One that seldom settles stays whole."""
    if rest.minutes < 2 * AWAKE_MINUTES:
        return rest
    most_stirs = (1 - NAP_MOTIONLESS_MINUTES_SHARE) * SETTLED_MINUTES
    settled, before, after = _calm_half_hours(stirs[rest.start : rest.end], most_stirs)
    if 2 * settled <= rest.minutes - SETTLED_MINUTES:
        return rest
    return Episode(rest.start + before * (before >= AWAKE_MINUTES), rest.end - after * (after >= AWAKE_MINUTES))


def _drop_device_set_down(level: Floats, grid: DayGrid) -> None:
    """No movement at all between two bouts of it may be a charge or a shower, too short for the rules of wear."""
    line, lifeless = grid.timeline, level == 0
    for channel in grid.channels:
        if channel == "worn" or is_vital_sign(channel):
            lifeless &= ~(line.series(channel) > 0)
    starts, ends = find_spans(lifeless, SETTLED_MINUTES)
    # How many of the minutes on each side are still. None is before the first.
    beside = np.array([starts - EDGE_MINUTES, ends])[:, :, None] + np.arange(EDGE_MINUTES)
    still_beside = ((level.take(beside, mode="clip") <= STILL_SHARE) & (beside >= 0)).sum(axis=2).max(axis=0)
    is_set_down = (ends - starts < SPELL_MINUTES) & (ends + EDGE_MINUTES <= line.length)
    for start, end in np.transpose([starts, ends])[is_set_down & (2 * still_beside < EDGE_MINUTES)].tolist():
        # Only the day that shows the second bout may know of it.
        level[max(start, line.day_starts[bisect_left(line.day_ends, end + EDGE_MINUTES)]) : end] = np.nan


def _is_nap(motionless: Bools) -> bool:
    return bool(np.count_nonzero(motionless) >= NAP_MOTIONLESS_MINUTES_SHARE * len(motionless))


def _movement_level(grid: DayGrid, movement: Mapping[str, Floats]) -> Floats:
    """Each minute's movement, from 0 at the floor since noon yesterday to 1 at the mean. The best channel wins."""
    line, levels = grid.timeline, []
    for channel, series in movement.items():
        recent = _since_noon(grid, channel)
        recent.sort()
        levels.append(np.empty(line.length))
        _scale(kernel_input(series, float), recent, np.array([*line.day_starts, line.length]), levels[-1])
    return reduce(lambda best, other: np.where(np.isnan(best), other, best), levels)


@kernel(fastmath={"reassoc"})
def _scale(series: Floats, ordered: Floats, day_edges: Ints, level: Floats) -> None:
    """`ordered` has each day's recent values, rising, with NaN last."""
    for day in range(len(ordered)):
        recent, own, own_level = ordered[day], series[day_edges[day] : day_edges[day + 1]], level[day_edges[day] :]
        count, total = 0, 0.0
        for at in range(len(recent)):
            count += not np.isnan(recent[at])
            total += 0.0 if np.isnan(recent[at]) else recent[at]
        # An accelerometer's noise is its level at rest. A device that never moves is not on a sleeper.
        floor = recent[int(FLOOR_SHARE * count)]
        scale = 1 / (total / count - floor) if count and recent[count - 1] > floor < total / count else np.nan
        for at in range(len(own)):
            own_level[at] = (0.0 if own[at] < floor else own[at] - floor) * scale


def _with_night_seen(days: list[int], missing: Bools, line: Timeline) -> list[int]:
    """These days, less those on which the device was off at night. Any rest that those show may as well be sitting."""
    # What came before the first day is missing too.
    starts, ends = find_spans(np.append(np.ones(HIDING_GAP_MINUTES, bool), missing), HIDING_GAP_MINUTES)
    midnights, day_ends = np.array([line.day_starts, line.day_ends]) + HIDING_GAP_MINUTES
    # A day of travel can be over before a gap has lasted long enough.
    begun = starts.searchsorted(np.minimum(midnights + SMALL_HOURS[1], day_ends - HIDING_GAP_MINUTES + 1))
    over = ends.searchsorted(midnights + SMALL_HOURS[0], "right")
    return [day for day in days if begun[day] <= over[day]]


def _measure(sleeps: _Sleeps, line: Timeline, day: int) -> tuple[float, ...]:
    """In the order of `Sleep`."""
    (start, end), *others = sleeps.episodes
    onset_h = line.clock_h(start, day) if sleeps.shows_edge(start - EDGE_MINUTES) else np.nan
    wake_h = line.clock_h(end - 1, day) + 1 / 60 if sleeps.shows_edge(end) else np.nan
    # Where the zone changed during a sleep, or the date went back before it, its onset is on the clock of its waking.
    if abs(wake_h - onset_h - (end - start) / 60) > 1.5:
        onset_h = round(wake_h - (end - start) / 60, 12)
    if line.day_ends[day] - line.day_starts[day] >= TWO_NIGHTS_DATE_MINUTES:
        second_night = [one for one in others if abs(one.end - end) >= NIGHTS_APART_MINUTES][:1]
        others = [one for one in others if one not in second_night or one.minutes < MIN_SLEEP_MINUTES]
    known = end - start if sleeps.is_log else np.count_nonzero(sleeps.signal.known[start:end])
    efficiency = np.count_nonzero(sleeps.signal.resting[start:end]) / known
    length_h = np.nan if math.isnan(onset_h + wake_h) else (end - start) / 60
    return onset_h, round(wake_h, 12), length_h, efficiency, sum(one.minutes for one in others) / 60, len(others)


def _find_state(by_day: list[_Sleeps], flag: _Signal, line: Timeline) -> Floats:
    state, awake_since = np.full(line.length, np.nan), None
    for day, sleeps in enumerate(by_day):
        follows_on = day and line.day_ends[day - 1] == line.day_starts[day]
        awake_since = _mark_state(state, sleeps, awake_since if follows_on else None) if sleeps.has_main_sleep else None
    np.copyto(state, flag.resting, where=flag.known)
    return line.on_grid(state, np.nan)


def _mark_state(state: Floats, sleeps: _Sleeps, awake_since: int | None) -> int:
    """Mark a day's sleeps and the waking around them, and return where the last one ended."""
    first, last = min(sleeps.episodes).start, max(sleeps.episodes).end
    around = slice(
        max(first - SURELY_AWAKE_MINUTES, 0) if awake_since is None else awake_since, last + SURELY_AWAKE_MINUTES
    )
    known = sleeps.signal.known
    state[around] = 0 if sleeps.is_log else np.where(known[around], 0.0, np.nan)
    # A flag's own minutes are laid over these later.
    for start, end in () if sleeps.is_log else sleeps.episodes:
        state[start:end] += 1.0
    return last


def distance_from_usual(hours: Floats, day_numbers: Ints) -> Floats:
    """Each time's distance round the clock from the circular mean of those in the four weeks before."""
    distance_h, known = np.full(len(hours), np.nan), np.flatnonzero(~np.isnan(hours))
    if len(known) > FEWEST_USUAL_DAYS:
        day, points = day_numbers[known], np.exp(hours[known] * (2j * np.pi / 24))
        first, sums = day.searchsorted(day - USUAL_DAYS), np.append(0, points.cumsum())
        found_h = np.abs(np.angle(points * np.conj(sums[:-1] - sums[first]))) * (12 / np.pi)
        distance_h[known] = np.where(np.arange(len(known)) - first >= FEWEST_USUAL_DAYS, found_h.round(9), np.nan)
    return distance_h


def _since_noon(grid: DayGrid, channel: str) -> Floats:
    values = grid.channels[channel]
    return np.concatenate([grid.yesterday(values[:, NOON:]), values], axis=1, dtype=float)
