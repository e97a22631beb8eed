"""Telling a device on a table from a person at rest, by the minutes of movement of a day and the one before.

Arrays have a row for each such pair of days, in which the later one starts at the place `midnight`.
"""

import math

import numpy as np

from diurna.core.arrays import Bools, Floats, Ints, row_spans
from diurna.core.kernels import kernel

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


def still_counts(counts: Floats, midnight: int) -> Bools:
    """The minutes of activity counts that show no more than a device's own noise."""
    still = np.empty(counts.shape, bool)
    # The noise depends on how the device lies, so each day has its own.
    for first, end in ((0, midnight), (midnight, counts.shape[1])):
        ceilings, hums = _noise(counts, np.full(len(counts), first), end, NOISE_COUNTS)
        np.less_equal(counts[:, first:end], np.where(hums, NOISE_COUNTS, ceilings)[:, None], out=still[:, first:end])
    return still


def noise_ceilings(movement: Floats, firsts: Ints, highest_floor: float) -> Floats:
    """What a sensor's noise stays under in each row, from its place in `firsts` on. It is 0 if none is seen."""
    return _noise(movement, firsts, movement.shape[1], highest_floor)[0]


def _noise(movement: Floats, firsts: Ints, end: int, highest_floor: float) -> tuple[Floats, Bools]:
    ceilings, hums = np.zeros(len(movement)), np.empty(len(movement), bool)
    _find_noise(movement, firsts, end, float(highest_floor), ceilings, hums)
    return ceilings, hums


@kernel()
def _find_noise(movement: Floats, firsts: Ints, end: int, highest_floor: float, ceilings: Floats, hums: Bools) -> None:
    """A row hums if small whole counts repeat from minute to minute. It has a ceiling if its quietest stretch wavers
    closely around a floor."""
    for row in range(len(movement)):
        own, repeats = movement[row, firsts[row] : end], 0
        for at in range(len(own) - 1):
            repeats += (own[at] <= NOISE_COUNTS) & (own[at] == own[at + 1]) & (own[at] == np.rint(own[at]))
        hums[row] = repeats >= NOISE_REPEAT_SHARE * (len(own) - 1)
        least, quietest = np.inf, 0
        for first in range(0, len(own) - FLOOR_MINUTES + 1, FLOOR_MINUTES):
            total, block = 0.0, own[first:]
            for at in range(FLOOR_MINUTES):
                total += block[at]
            if total < least:
                least, quietest = total, first
        floor, squares, changes, block = least / FLOOR_MINUTES, 0.0, 0, own[quietest:]
        if 0 < floor <= highest_floor:
            for at in range(FLOOR_MINUTES):
                squares += (block[at] - floor) * (block[at] - floor)
                changes += at > 0 and block[at] != block[at - 1]
            spread = math.sqrt(squares / FLOOR_MINUTES)
            if spread <= FLOOR_SPREAD * floor and changes >= FLOOR_CHANGES:
                ceilings[row] = floor + 6 * spread


def epoch_minutes(values: Floats) -> Ints:
    """The length of the epochs that were shared among each row's minutes, from the places where the value changes."""
    epochs = np.empty(len(values), np.int64)
    _find_epochs(values, epochs)
    return epochs


@kernel()
def _find_epochs(values: Floats, epochs: Ints) -> None:
    for row in range(len(values)):
        epoch, changes, changed = 60, 0, 0
        for at in range(1, values.shape[1]):
            if values[row, at] > values[row, at - 1] or values[row, at] < values[row, at - 1]:
                # The greatest common divisor, which is quicker to compile so than as `math.gcd`.
                rest = (at - changed) * (changes > 0)
                while rest:
                    epoch, rest = rest, epoch % rest
                changes, changed = changes + 1, at
                if epoch == 1:
                    break
        epochs[row] = epoch if changes > 2 else 1


def off_by_stillness(still: Bools, epochs: Ints, midnight: int, has_yesterday: Bools) -> Bools:
    """The minutes in Choi's spells of non-wear, but for those that are part of a night's sleep.

    The minutes before midnight show how a day's first spell or sleep began.
    """
    rows, starts, ends = row_spans(still, PAUSE_MINUTES)
    off, is_asleep = np.zeros(still.shape, dtype=bool), np.zeros(len(starts), dtype=bool)
    edges = rows.searchsorted(np.arange(len(still) + 1)).tolist()
    for row, (epoch, looks_back) in enumerate(zip(epochs.tolist(), has_yesterday.tolist(), strict=True)):
        own = slice(edges[row], edges[row + 1])
        if own.start < own.stop and ends[own.stop - 1] > midnight:
            _mark_sleeps(still[row], starts[own], ends[own], epoch, midnight, looks_back, is_asleep[own])
    _mark_spells(rows, starts, ends, is_asleep, midnight, off)
    return off


@kernel()
def _mark_spells(rows: Ints, starts: Ints, ends: Ints, is_asleep: Bools, midnight: int, off: Bools) -> None:
    """A spell is a pause, or several long ones with only a spike of movement between them."""
    start, picked_up, was_off_at_night = 0, 0, False
    for pause in range(len(starts)):
        row, end = rows[pause], ends[pause]
        if not pause or row != rows[pause - 1]:
            start, picked_up, was_off_at_night = starts[pause], -HANDLING_MINUTES, False
        elif not (
            starts[pause] - ends[pause - 1] <= SPIKE_MINUTES
            and ends[pause - 1] - starts[pause - 1] >= FLANK_MINUTES
            and end - starts[pause] >= FLANK_MINUTES
        ):
            start = starts[pause]
        # The next day may not be looked at. Whoever had the device off last night has most likely taken it off again.
        if (end - start >= SPELL_MINUTES and not is_asleep[pause]) or (end == off.shape[1] and was_off_at_night):
            spell = off[row, picked_up if start - picked_up < HANDLING_MINUTES else start : end]
            for at in range(len(spell)):
                spell[at] = True
            picked_up = end
            was_off_at_night |= start <= midnight + SMALL_HOURS_MINUTE < end


@kernel()
def _mark_sleeps(
    still: Bools, starts: Ints, ends: Ints, epoch: int, midnight: int, has_yesterday: bool, is_asleep: Bools
) -> None:
    """Mark the pauses of each of one row's rests that has a sleeper's turns."""
    coarse, longest_break = epoch >= COARSE_EPOCH_MINUTES, epoch if epoch > BREAK_MINUTES else BREAK_MINUTES
    fewest = COARSE_FEWEST_PAUSES if coarse else FEWEST_PAUSES
    today = 0
    while ends[today] <= midnight:
        today += 1
    # Midnight cuts a night short, so the day's two ends vouch for each other.
    around_midnight = (starts[today] - midnight) * (starts[today] > midnight) + len(still) - ends[-1]
    first = morning_pauses = 0
    while first < len(starts):
        last = first + 1
        while last < len(starts) and _is_short_break(still, ends[last - 1], starts[last], longest_break):
            last += 1
        if not _lay_on_table(starts[first:last], ends[first:last], coarse, midnight):
            pauses, vouched_for = last - first, 0
            if last == len(starts) and morning_pauses and around_midnight <= 2 * longest_break:
                pauses += morning_pauses - (around_midnight == 0)
                vouched_for = 0 if has_yesterday else morning_pauses
            if first <= today < last:
                morning_pauses = pauses
            for pause in range(len(starts) if pauses >= fewest else 0):
                is_asleep[pause] |= first <= pause < last or pause < vouched_for
        first = last


@kernel()
def _is_short_break(still: Bools, start: int, end: int, longest: int) -> bool:
    """Whether the minutes between two pauses leave them in one rest."""
    count = 0
    for at in range(start, end):
        count += still[at]
    return end - start <= longest or count >= RESTLESS_STILL_SHARE * (end - start)


@kernel()
def _lay_on_table(starts: Ints, ends: Ints, coarse: bool, midnight: int) -> bool:
    """Whether a pause of the rest is too long for a sleeper."""
    stirring, in_short_pauses, longest = ends[-1] - starts[0], 0, 0
    for pause in range(len(starts)):
        minutes = ends[pause] - starts[pause]
        stirring -= minutes
        in_short_pauses += minutes * (minutes < LONGEST_PAUSE_MINUTES)
        # A device that lay on the table all evening may have been put on for the night.
        if minutes > longest and ends[pause] > midnight:
            longest = minutes
    seldom = coarse or in_short_pauses >= SELDOM_MINUTES * stirring
    return longest >= (LONGEST_SELDOM_PAUSE_MINUTES if seldom else LONGEST_PAUSE_MINUTES)
