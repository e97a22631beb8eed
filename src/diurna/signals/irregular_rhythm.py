"""Stretches of heartbeats whose intervals follow no pattern, so that their variability is not that of a sinus rhythm.

A sinus rhythm changes gradually or in step with breathing, and ectopic beats leave the rest of it in place. Either way,
intervals resemble those a fixed number of beats before. docs/heartbeats.md gives the rule and its reasons.
"""

import numpy as np

from diurna.core.arrays import Bools, Floats, Ints, places_in_runs
from diurna.core.kernels import kernel

PIECE_BEATS, LEAST_PAIRS = 80, 20
# A breath lasts up to six beats, or else is so slow that each interval resembles the last.
LAGS = 6
# Distances between two intervals are shares of the mean interval. Their size is the mean, capped against artifacts. It
# must pass a limit that rises with the interval, since the vagus moves a slow heart further than a fast one.
SIZE_CAP, LIMIT_AT_MS, SIZE_LIMITS = 0.3, (750, 1000), (0.09, 0.115)
# Their spread is the mean of those too small to come from an ectopic beat, capped so that close matches decide it.
ECTOPIC_DISTANCE, SPREAD_CAP, SPREAD_LIMIT = 0.25, 0.06, 0.043
# At this size, too few distances are small to give a spread.
SIZE_OF_NOISE = 0.2
# The closest lag's size over the farthest's. It is about 0.85 for independent intervals.
LEAST_EVENNESS = 0.7
# A step is a jump of this share between two pairs of like intervals. The pause after an ectopic beat is none, since it
# does not last. So several steps up in one piece show intervals that switch between levels.
STEP, ALIKE, LEAST_STEPS = 0.2, 0.05, 3
# Ectopic beats explain a piece if they leave this many pairs of intervals, whose size is this share of the limit.
LEAST_NORMAL_PAIRS, STEADY_SHARE = 10, 0.85
# A pause after an interval that is still this share of the usual shows an ectopic beat that came late in the cycle.
# Where this many are found, and they are this share of all pauses, others will have left no trace in the timing.
HARDLY_EARLY, LEAST_LATE_BEATS, LATE_SHARE = 0.88, 4, 1 / 3
# A pause rises by this many times the mean change between repaired intervals, which deep breathing does not.
PAUSE_CHANGES = 3
# The share of a piece's time that repairs may take out of long intervals, before they are part of the rhythm.
MOST_TIME_LOST = 0.15
# The vagus can lengthen a single interval at once, up to about this multiple of the median.
LONGEST_SLOWING = 1.5
# In a pulse wave that is less clear than this, scatter is the detector's own, and already shows in its confidence.
LEAST_CONFIDENCE = 0.8


def find_irregular(rr_ms: Floats, follows: Bools, confidence: Floats, stretches: Ints, will_repair: bool) -> Bools:
    """Which intervals lie in an irregular piece. One that repairs would leave steady is none, if they will be made."""
    firsts, lengths = _pieces(stretches, len(rr_ms))
    mean_ms, mean_confidence = (np.add.reduceat(values, firsts) / lengths for values in (rr_ms, confidence))

    sums = np.zeros((4, LAGS, len(firsts)))
    rr_ms, run = rr_ms.astype(np.float32), np.cumsum(~follows, dtype=np.int32)
    _add_distances(rr_ms, run, firsts, lengths, mean_ms, sums)
    size, spread = np.where(sums[:2] >= LEAST_PAIRS, sums[2:] / np.maximum(sums[:2], 1), np.nan)
    least_size = np.fmin.reduce(size)
    even = least_size > LEAST_EVENNESS * np.fmax.reduce(size)
    limit = np.interp(mean_ms, LIMIT_AT_MS, SIZE_LIMITS)
    scattered = (least_size > limit) & ((np.fmin.reduce(spread) > SPREAD_LIMIT) | (least_size > SIZE_OF_NOISE))
    steps = np.diff(_steps_up(rr_ms, run).searchsorted(np.append(firsts, len(rr_ms))))
    # Breathing cannot move the heart this far in a cycle of two or three beats.
    alternating = size[0] > np.maximum(SIZE_OF_NOISE, 2 * np.minimum(size[1], size[2]))
    irregular = even & scattered | alternating
    if will_repair and irregular.any():
        between = _distance_between_ectopic_beats(rr_ms, follows, lengths, mean_ms, irregular)
        irregular &= ~(between < STEADY_SHARE * limit)
        # Where nearly every beat is ectopic or its pause, a regular piece beside it shows what to repair them by.
        joined = ~np.isin(firsts, stretches)
        beside = joined & np.roll(~irregular, 1) | np.roll(joined & ~irregular, -1)
        irregular &= ~(np.isnan(between) & beside)
    irregular |= even & (steps >= LEAST_STEPS)
    return np.repeat(irregular & (mean_confidence >= LEAST_CONFIDENCE), lengths)


def find_beyond_repair(measured_ms: Floats, repaired_ms: Floats, confidence: Floats, stretches: Ints) -> Bools:
    """Which intervals lie in a piece whose repairs show that the rest of it is no sinus rhythm either."""
    firsts, lengths = _pieces(stretches, len(measured_ms))
    replaced = np.flatnonzero(measured_ms != repaired_ms)
    piece = firsts.searchsorted(replaced, side="right") - 1
    own_ms, before_ms, usual_ms = measured_ms[replaced], measured_ms[replaced - 1], repaired_ms[replaced]
    change_ms = np.add.reduceat(np.abs(np.diff(repaired_ms, prepend=repaired_ms[0])), firsts) / lengths
    pause = (own_ms > usual_ms) & (own_ms - before_ms > PAUSE_CHANGES * change_ms[piece])
    late = pause & (before_ms > HARDLY_EARLY * usual_ms) & (own_ms < LONGEST_SLOWING * usual_ms)
    pauses, late_beats, lost_ms = (np.bincount(piece, one, len(firsts)) for one in (pause, late, own_ms - usual_ms))
    beyond = late_beats >= np.maximum(LEAST_LATE_BEATS, LATE_SHARE * pauses)
    beyond |= lost_ms > MOST_TIME_LOST * np.add.reduceat(measured_ms, firsts)
    trusted, total = np.add.reduceat(confidence > 0, firsts, dtype=np.intp), np.add.reduceat(confidence, firsts)
    return np.repeat(beyond & (total >= LEAST_CONFIDENCE * trusted), lengths)


def _pieces(stretches: Ints, count: int) -> tuple[Ints, Ints]:
    """The first interval and the length of each piece. Each stretch is cut into equal ones of about 80 intervals."""
    sizes = np.diff(stretches, append=count)
    pieces = np.maximum(np.rint(sizes / PIECE_BEATS).astype(np.intp), 1)
    place = places_in_runs(pieces)
    firsts = np.repeat(stretches, pieces) + place * np.repeat(sizes, pieces) // np.repeat(pieces, pieces)
    return firsts, np.diff(firsts, append=count)


def _distance_between_ectopic_beats(
    rr_ms: Floats, follows: Bools, lengths: Ints, mean_ms: Floats, wanted: Bools
) -> Floats:
    """Each wanted piece's mean distance at one beat, without premature beats and their pauses. NaN if few are left."""
    at, piece = np.flatnonzero(np.repeat(wanted, lengths)), np.repeat(np.flatnonzero(wanted), lengths[wanted])
    near = np.clip(at + np.arange(-2, 2)[:, None], 0, len(rr_ms) - 1)
    near_ms, usual_ms = rr_ms[near], np.repeat(mean_ms, lengths)[near]
    early = (near_ms[:-1] < usual_ms[:-1]) & (near_ms[1:] > (1 + STEP) * near_ms[:-1]) & (near_ms[1:] > usual_ms[1:])
    pairs = follows[at] & ~early.any(axis=0)
    distances = np.minimum(np.abs(near_ms[2] - near_ms[1]) / usual_ms[2], SIZE_CAP)
    count, total = (np.bincount(piece, one, len(lengths)) for one in (pairs, pairs * distances))
    return np.asarray(total / np.where(count >= LEAST_NORMAL_PAIRS, count, np.nan))


def _steps_up(rr_ms: Floats, run: Ints) -> Ints:
    """The intervals that are like the one before them, and are followed by two longer ones that are alike."""
    at = np.flatnonzero(rr_ms[2:-1] > (1 + STEP) * rr_ms[1:-2]) + 1
    wobble_ms = np.maximum(np.abs(rr_ms[at] - rr_ms[at - 1]), np.abs(rr_ms[at + 2] - rr_ms[at + 1]))
    return np.asarray(at[(wobble_ms < ALIKE * rr_ms[at + 1]) & (run[at - 1] == run[at + 2])])


@kernel(fastmath=True)
def _add_distances(rr_ms: Floats, run: Ints, firsts: Ints, lengths: Ints, mean_ms: Floats, sums: Floats) -> None:
    """For each lag and piece: the pairs in one unbroken `run`, those that count in the spread, and both totals."""
    for piece in range(len(firsts)):
        first, last, per_ms = firsts[piece], firsts[piece] + lengths[piece], np.float32(1 / mean_ms[piece])
        for lag in range(1, min(LAGS + 1, lengths[piece])):
            early, late = rr_ms[first : last - lag], rr_ms[first + lag : last]
            early_run, late_run = run[first : last - lag], run[first + lag : last]
            pairs = near = spread = size = np.float32(0)
            for i in range(len(early)):
                joined = np.float32(early_run[i] == late_run[i])
                distance = abs(late[i] - early[i]) * per_ms * joined
                pairs += joined
                close = joined * np.float32(distance < np.float32(ECTOPIC_DISTANCE))
                near += close
                spread += close * min(distance, np.float32(SPREAD_CAP))
                size += min(distance, np.float32(SIZE_CAP))
            for row, total in enumerate((pairs, near, size, spread)):
                sums[row, lag - 1, piece] = total
