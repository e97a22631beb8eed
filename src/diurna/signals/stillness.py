"""Telling a device on a table from a person at rest, by the minutes of movement of a day and the one before."""

import numpy as np

from diurna.core.arrays import Bools, Floats, Ints, find_spans, span_flags

# Choi et al. 2011: 90 still minutes, in which 2 of movement are ignored if 30 still ones lie on each side.
SPELL_MINUTES, SPIKE_MINUTES, FLANK_MINUTES = 90, 2, 30
# A rest is a chain of pauses in movement, each at least this long, with no more than a short break between them.
PAUSE_MINUTES, BREAK_MINUTES = 10, 15
# A longer break is only a restless stretch of the same rest if this share of it is still.
RESTLESS_STILL_SHARE = 2 / 3
# A sleeper turns over, so a night has several pauses, and none that lasts for most of it.
FEWEST_PAUSES, LONGEST_PAUSE_MINUTES = 4, 4 * 60
# Whoever seldom stirs in the rest of the night can lie still for longer.
SELDOM_MINUTES, LONGEST_SELDOM_PAUSE_MINUTES = 30, 6 * 60
# Epochs of five minutes or more show as few turns as that, and fewer pauses.
COARSE_EPOCH_MINUTES, COARSE_FEWEST_PAUSES = 5, 2
# A device that moves for less than this between two spells on the table was carried, not worn.
HANDLING_MINUTES = 30
# A device that is off at 03:00 is off for the night.
SMALL_HOURS_MINUTE = 3 * 60
# Some devices count a little on a table: the same few whole numbers, over and over, for most of a day.
NOISE_COUNTS, NOISE_REPEAT_SHARE = 10, 0.6
# Others waver closely around a floor. Every spell holds one whole block of this length.
FLOOR_MINUTES, FLOOR_CHANGES, FLOOR_SPREAD = SPELL_MINUTES // 2, 8, 0.25


def still_counts(counts: Floats) -> Bools:
    """The minutes of activity counts that show no more than a device's own noise."""
    low = counts <= NOISE_COUNTS
    repeated = low[1:] & (counts[1:] == counts[:-1]) & (counts[1:] == np.rint(counts[1:]))
    hums = np.count_nonzero(repeated) >= NOISE_REPEAT_SHARE * len(repeated)
    return low if hums else counts <= noise_ceiling(counts, NOISE_COUNTS)


def noise_ceiling(movement: Floats, highest_floor: float) -> float:
    """What a sensor's noise stays under, if its quietest stretch wavers closely around a floor. Else 0."""
    blocks = movement[: len(movement) // FLOOR_MINUTES * FLOOR_MINUTES].reshape(-1, FLOOR_MINUTES)
    floors = blocks.mean(axis=1)
    if not (floors <= highest_floor).any():
        return 0.0
    quietest = blocks[np.nanargmin(floors)]
    floor, spread = quietest.mean(), quietest.std()
    wavers = np.count_nonzero(np.diff(quietest)) >= FLOOR_CHANGES and spread <= FLOOR_SPREAD * floor
    return float(floor + 6 * spread) if wavers else 0.0


def epoch_minutes(values: Floats) -> int:
    """The length of the epochs that were shared among these minutes, from the places where the value changes."""
    changes = np.flatnonzero(np.abs(np.diff(values)) > 0)
    return int(np.gcd.reduce(np.diff(changes), initial=60)) if len(changes) > 2 else 1


def off_by_stillness(still: Bools, epoch: int = 1, midnight: int = 0) -> Bools:
    """The minutes in Choi's spells of non-wear, but for those that are part of a night's sleep.

    The day starts at the place `midnight`, and the minutes before it show how its first spell or sleep began.
    """
    starts, ends = find_spans(still, PAUSE_MINUTES)
    lengths, gaps = ends - starts, starts[1:] - ends[:-1]
    if lengths.sum(where=lengths >= FLANK_MINUTES) < SPELL_MINUTES - SPIKE_MINUTES or ends[-1] <= midnight:
        return np.zeros(len(still), dtype=bool)
    flanked = (gaps <= SPIKE_MINUTES) & (np.minimum(lengths[:-1], lengths[1:]) >= FLANK_MINUTES)
    first, last = np.flatnonzero(np.append(True, ~flanked)), np.flatnonzero(np.append(~flanked, True))
    off = (ends[last] - starts[first] >= SPELL_MINUTES) & ~_in_sleep(starts, ends, still, epoch, midnight)[first]
    # The next day may not be looked at. Whoever had the device off last night has most likely taken it off again.
    small_hours = midnight + SMALL_HOURS_MINUTE
    last_night = off & (starts[first] <= small_hours) & (ends[last] > small_hours)
    off[-1] |= last_night.any() and ends[-1] == len(still)
    starts, ends = starts[first[off]], ends[last[off]]
    handled = starts[1:] - ends[:-1] < HANDLING_MINUTES
    ends[:-1][handled] = starts[1:][handled]
    return span_flags(starts, ends, len(still))


def _in_sleep(starts: Ints, ends: Ints, still: Bools, epoch: int, midnight: int) -> Bools:
    """For each pause, whether its rest has a sleeper's turns."""
    coarse, lengths = epoch >= COARSE_EPOCH_MINUTES, ends - starts
    longest_break = max(BREAK_MINUTES, epoch)
    breaks, still_before = starts[1:] - ends[:-1], np.append(0, still.cumsum())
    awake = still_before[starts[1:]] - still_before[ends[:-1]] < RESTLESS_STILL_SHARE * breaks
    apart = (breaks > longest_break) & awake
    rest = np.append(0, np.cumsum(apart))
    ordinary = lengths < LONGEST_PAUSE_MINUTES
    stirs = np.bincount(rest, np.append(breaks * ~apart, 0))
    seldom = coarse | (np.bincount(rest, lengths * ordinary) >= SELDOM_MINUTES * stirs)
    too_long = ~ordinary & ~(seldom[rest] & (lengths < LONGEST_SELDOM_PAUSE_MINUTES))
    # A device that lay on the table all evening may have been put on for the night.
    pauses, on_table = np.bincount(rest), np.bincount(rest, too_long & (ends > midnight)) > 0
    # Midnight cuts a night short, so the day's two ends vouch for each other.
    morning = int(ends.searchsorted(midnight, side="right"))
    around_midnight = max(starts[morning] - midnight, 0) + len(still) - ends[-1]
    if rest[morning] != rest[-1] and around_midnight <= 2 * longest_break and not on_table[rest[[morning, -1]]].any():
        pauses[-1] += pauses[rest[morning]] - (around_midnight == 0)
        if not midnight:
            pauses[0] = pauses[-1]
    return np.asarray(((pauses >= (COARSE_FEWEST_PAUSES if coarse else FEWEST_PAUSES)) & ~on_table)[rest])
