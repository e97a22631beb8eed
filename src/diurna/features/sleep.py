"""Sleep and intense activity, from a device's flag, a diary, or movement in any unit. docs/sleep.md has the method.

A sleep belongs to the date that shows it to be over, so a day's result never rests on a later minute.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from diurna.core.arrays import Bools, Floats, find_spans, known_mean, ratio, span_flags
from diurna.core.channels import is_vital_sign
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
    state : ndarray
        1 asleep, 0 awake or NaN, in hindsight: an evening's minutes rest on the next day too.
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
    state: Floats
    onset_h: Floats
    wake_h: Floats
    length_h: Floats
    efficiency: Floats
    other_h: Floats
    other_count: Floats

    @property
    def midpoint_h(self) -> Floats:
        return (self.onset_h + self.wake_h) / 2


@dataclass(frozen=True)
class _Sleeps:
    """One day's sleeps, longest first, and the series they were found in. A log's edges need no recording beyond."""

    episodes: list[Episode]
    series: Floats
    longest_minutes: int
    is_log: bool = False

    def shows_edge(self, first: int) -> bool:
        beyond = self.series[max(first, 0) : max(first + EDGE_MINUTES, 0)]
        return self.is_log or bool(2 * np.count_nonzero(~np.isnan(beyond)) >= EDGE_MINUTES)


def sleep_measures(grid: DayGrid, channel: str = "") -> dict[str, Floats]:
    """The catalogue's sleep features, from whichever channels `find_sleep` uses."""
    sleep = grid.sleep
    return {
        "sleep_onset_h": sleep.onset_h,
        "sleep_wake_h": sleep.wake_h,
        "sleep_midpoint_h": sleep.midpoint_h,
        "sleep_midpoint_deviation_h": _distance_from_usual(sleep.midpoint_h, grid),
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
    measures = np.full((6, len(grid.dates)), np.nan)
    if not len(grid.dates) or grid.channels.keys().isdisjoint({"asleep", *SLEEP_CHANNELS}):
        shape = len(grid.dates), MINUTES_PER_DAY
        return Sleep(np.zeros(shape, dtype=bool), np.full(shape, np.nan), *measures)
    line = grid.timeline
    asleep, state = np.zeros(line.length, dtype=bool), np.full(line.length, np.nan)
    flag = line.series("asleep")
    flag = np.where(np.isnan(flag), np.nan, flag >= 0.5)
    awake_since = None
    for day, (sleeps, evening) in enumerate(_by_day(grid, flag)):
        first, last = line.day_starts[day], line.day_ends[day]
        for start, end in (*sleeps.episodes, evening):
            asleep[max(start, first) : end] = True
        if sleeps.episodes and MIN_SLEEP_MINUTES <= sleeps.episodes[0].minutes <= sleeps.longest_minutes:
            measures[:, day] = _measure(sleeps, line, day)
            awake_since = _mark_state(state, sleeps, awake_since if day and line.day_ends[day - 1] == first else None)
        else:
            awake_since = None
        if sleeps.series is flag:
            asleep[first:last] = False
    asleep |= flag == 1
    return Sleep(line.on_grid(asleep, False), line.on_grid(np.where(np.isnan(flag), state, flag), np.nan), *measures)


def find_intense(grid: DayGrid, thresholds: Mapping[Any, float]) -> Bools:
    """The minutes in which any channel of movement, averaged over three, reaches its threshold."""
    intense = np.zeros((len(grid.dates), MINUTES_PER_DAY), dtype=bool)
    for channel in MOVEMENT_UNITS.keys() & grid.channels.keys():
        limit: float | Floats | None = thresholds.get(channel, INTENSE.get(channel))
        if limit is None:
            limit = np.maximum(INTENSE_TIMES_MEAN * known_mean(_since_noon(grid, channel))[:, None], 1)
        intense |= moving_mean(grid.channels[channel], INTENSE_SMOOTHING_MINUTES) >= limit
    return intense


def _by_day(grid: DayGrid, flag: Floats) -> Iterator[tuple[_Sleeps, Episode]]:
    """Each day's sleeps, and the start of the next day's as far as the evening shows it."""
    line, nothing = grid.timeline, Episode(0, 0)
    level = _without_device_set_down(_movement_level(grid), grid)
    still = np.where(np.isnan(level), np.nan, level <= STILL_SHARE)
    rests, under_way = still_episodes(still, line.day_ends, MIN_NAP_MINUTES)
    hidden = _night_is_hidden(still, line)
    stated_wake = np.add.reduceat(flag == 0, line.day_starts, dtype=np.int64) >= STATED_WAKE_MINUTES
    for day, flagged in enumerate(flagged_episodes(flag == 1, line.day_ends)):
        if flagged or stated_wake[day] or hidden[day]:
            yield _Sleeps(_longest_first(flagged), flag, LONGEST_FLAGGED_MINUTES, not stated_wake[day]), nothing
            continue
        found = _longest_first(
            [_without_sitting(part, level) for one in rests[day] for part in _without_lying_awake(one, level)]
        )
        partly_seen = np.isnan(still[line.day_starts[day] : line.day_ends[day]]).sum() >= MIN_SLEEP_MINUTES
        shortest = MIN_SLEEP_BESIDE_GAP_MINUTES if partly_seen else MIN_SLEEP_MINUTES
        main = [one for one in found[:1] if one.minutes >= shortest]
        naps = [one for one in found[1:] if main and _is_motionless(level[one.start : one.end])]
        evening = under_way[day]
        lasts = evening.minutes >= MIN_EVENING_SLEEP_MINUTES and line.day_ends[day] - evening.end < EDGE_MINUTES
        is_broken = any(_is_broken(still[one.start : one.end]) for one in main)
        longest = LONGEST_STILL_MINUTES if is_broken else LONGEST_MOTIONLESS_MINUTES
        yield _Sleeps(main + naps, still, longest), evening if lasts else nothing


def _is_broken(still: Floats) -> bool:
    """Whether the person moved for most of a half hour. What lies on either side may be a rest, and not the sleep."""
    return bool(2 * np.convolve(still == 0, np.ones(SETTLED_MINUTES), "valid").max() > SETTLED_MINUTES)


def _longest_first(episodes: list[Episode]) -> list[Episode]:
    return sorted(episodes, key=lambda episode: -episode.minutes)


def _without_lying_awake(rest: Episode, level: Floats) -> list[Episode]:
    """A rest that is too long for one sleep is searched again, for its motionless parts."""
    if rest.minutes <= LONGEST_STILL_MINUTES:
        return [rest]
    inside = level[rest.start : rest.end]
    motionless = np.where(np.isnan(inside), np.nan, inside <= MOTIONLESS_SHARE)
    (parts,), (last,) = still_episodes(motionless, np.array([rest.minutes]), MIN_NAP_MINUTES)
    parts += [last] if last.minutes >= MIN_NAP_MINUTES else []
    return [Episode(rest.start + start, rest.start + end) for start, end in parts]


def _without_sitting(rest: Episode, level: Floats) -> Episode:
    """A rest less the sitting that runs into it, as on an evening on the couch. One that seldom settles stays whole."""
    motionless = ~(level[rest.start : rest.end] > MOTIONLESS_SHARE)
    counts = np.convolve(motionless, np.ones(SETTLED_MINUTES), "valid")
    settled = np.flatnonzero(counts >= NAP_MOTIONLESS_MINUTES_SHARE * SETTLED_MINUTES)
    if 2 * len(settled) < len(counts):
        return rest
    before, after = int(settled[0]), len(counts) - 1 - int(settled[-1])
    return Episode(rest.start + before * (before >= AWAKE_MINUTES), rest.end - after * (after >= AWAKE_MINUTES))


def _without_device_set_down(level: Floats, grid: DayGrid) -> Floats:
    """No movement at all between two bouts of it may be a charge or a shower, too short for the rules of wear."""
    line = grid.timeline
    lifeless = level == 0
    for channel in grid.channels:
        if channel == "worn" or is_vital_sign(channel):
            lifeless &= ~(line.series(channel) > 0)
    starts, ends = find_spans(lifeless, SETTLED_MINUTES)
    stills = np.append(0, np.cumsum(level <= STILL_SHARE))
    first, last = np.maximum(starts - EDGE_MINUTES, 0), np.minimum(ends + EDGE_MINUTES, line.length)
    busy = 2 * np.maximum(stills[starts] - stills[first], stills[last] - stills[ends]) < EDGE_MINUTES
    set_down = busy & (ends - starts < SPELL_MINUTES) & (last - ends == EDGE_MINUTES)
    # Only the day that shows the second bout may know of it.
    starts = np.maximum(starts, line.day_starts[line.day_starts.searchsorted(last) - 1])
    set_down &= starts < ends
    return np.where(span_flags(starts[set_down], ends[set_down], line.length), np.nan, level)


def _is_motionless(level: Floats) -> bool:
    return bool(np.count_nonzero(level <= MOTIONLESS_SHARE) >= NAP_MOTIONLESS_MINUTES_SHARE * len(level))


def _movement_level(grid: DayGrid) -> Floats:
    """Each minute's movement, from 0 at the floor since noon yesterday to 1 at the mean. The best channel wins."""
    line = grid.timeline
    level = np.full(line.length, np.nan)
    for channel in filter(grid.channels.__contains__, reversed(SLEEP_CHANNELS)):
        recent = _since_noon(grid, channel)
        # An accelerometer's noise is its level at rest. A device that never moves is not on a sleeper.
        rank = (FLOOR_SHARE * np.count_nonzero(~np.isnan(recent), axis=1)).astype(int)
        floor = np.sort(recent, axis=1)[np.arange(len(recent)), rank]
        above = np.maximum(line.series(channel) - line.spread(floor), 0)
        own = above * line.spread(ratio(1, known_mean(recent) - floor))
        level = np.where(np.isnan(own), level, own)
    return level


def _night_is_hidden(still: Floats, line: Timeline) -> Bools:
    """The days on which the device was off at night. Any rest that they show may as well be sitting."""
    starts, ends = find_spans(np.isnan(still), HIDING_GAP_MINUTES)
    begun, over = np.searchsorted(starts, line.day_starts + SMALL_HOURS[1]), line.day_starts + SMALL_HOURS[0]
    return np.asarray(begun > np.searchsorted(ends, over, side="right"))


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
    during = sleeps.series[start:end]
    known = end - start if sleeps.is_log else np.count_nonzero(~np.isnan(during))
    length_h = np.nan if np.isnan(onset_h + wake_h) else (end - start) / 60
    other_h = sum(one.minutes for one in others) / 60
    return onset_h, round(wake_h, 12), length_h, np.count_nonzero(during == 1) / known, other_h, len(others)


def _mark_state(state: Floats, sleeps: _Sleeps, awake_since: int | None) -> int:
    """Mark a day's sleeps and the waking around them, and return where the last one ended."""
    first, last = min(sleeps.episodes).start, max(sleeps.episodes).end
    around = slice(
        max(first - SURELY_AWAKE_MINUTES, 0) if awake_since is None else awake_since, last + SURELY_AWAKE_MINUTES
    )
    state[around] = 0 if sleeps.is_log else 0 * sleeps.series[around]
    # A flag's own minutes are laid over these later.
    for start, end in () if sleeps.is_log else sleeps.episodes:
        state[start:end] = 1 + 0 * sleeps.series[start:end]
    return last


def _distance_from_usual(hours: Floats, grid: DayGrid) -> Floats:
    """Each time's distance round the clock from the circular mean of those in the four weeks before."""
    known, day = ~np.isnan(hours), grid.dates.to_numpy().astype("datetime64[D]")
    points = np.where(known, np.exp(np.nan_to_num(hours) * (2j * np.pi / 24)), 0)
    first, sums, counts = (
        np.searchsorted(day, day - np.timedelta64(USUAL_DAYS, "D")),
        np.append(0, points.cumsum()),
        np.append(0, known.cumsum()),
    )
    distance_h = np.abs(np.angle(points * np.conj(sums[:-1] - sums[first]))) * (12 / np.pi)
    return np.where(known & (counts[:-1] - counts[first] >= FEWEST_USUAL_DAYS), distance_h.round(9), np.nan)


def _since_noon(grid: DayGrid, channel: str) -> Floats:
    values = grid.channels[channel]
    return np.hstack([grid.yesterday(values[:, NOON:]), values])
