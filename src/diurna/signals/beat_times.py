"""When each R-R interval happened, and whether it follows the one before, from a device's timestamps."""

import numpy as np
from numba import njit

from diurna.core.arrays import Bools, Floats, Ints
from diurna.core.recording import SECOND_NS

MS_NS = 1_000_000
REPEATED = "the device repeated its last interval"
OVERFULL = "the intervals add up to more time than their timestamps allow; are two devices mixed?"


def follows_previous(time_ns: Ints, rr_ms: Floats) -> Bools:
    """With exact timestamps: True where an interval begins at the beat that ends the one before."""
    follows = np.zeros(len(rr_ms), np.bool_)
    follows[1:] = np.abs(np.diff(time_ns) / MS_NS - rr_ms[1:]) < 150
    return follows


def has_coarse_stamps(time_ns: Ints, rr_ms: Floats) -> bool:
    """Whether timestamps are whole seconds or mark the arrival of packets. Gaps only ever make a beat late."""
    steps_ns = np.diff(time_ns)
    early = np.count_nonzero(steps_ns < (rr_ms[1:] - 150) * MS_NS)
    return bool(early > 0.01 * len(steps_ns) or not (steps_ns[:: len(steps_ns) // 500 + 1] % SECOND_NS).any())


def timing_step_ms(rr_ms: Floats) -> float:
    """The grid on which the beats were timed, such as 40 ms at 25 Hz. A few milliseconds if there is none."""
    changes_ms = np.abs(np.diff(rr_ms))[:: len(rr_ms) // 2000 + 1]
    changes_ms = np.sort(changes_ms[changes_ms > 1.5])
    return min(float(changes_ms[len(changes_ms) // 20]), 40) if len(changes_ms) else 1.0


def find_stuck(rr_ms: Floats) -> Bools:
    """The copies in each run of equal intervals that is too long for a heart. Coarse timing allows longer runs."""
    same = np.zeros(len(rr_ms) + 1, np.bool_)
    same[1:-1] = rr_ms[1:] == rr_ms[:-1]
    firsts, lasts = np.flatnonzero(same[1:] != same[:-1]).reshape(-1, 2).T + 1
    step_ms = timing_step_ms(rr_ms)
    too_long = lasts - firsts >= (7 if step_ms < 7.5 else step_ms)
    stuck = np.zeros(len(rr_ms), np.bool_)
    for first, last in zip(firsts[too_long], lasts[too_long], strict=True):
        stuck[first:last] = True
    return stuck


def find_overfull(time_ns: Ints, rr_ms: Floats, limit: float) -> Bools:
    """Blocks of 32 timestamps whose intervals add up to over `limit` times the time that passed."""
    edges = np.flatnonzero(time_ns[1:] != time_ns[:-1])[::32]
    overfull = np.zeros(len(rr_ms), np.bool_)
    if len(edges) > 1:
        total_ms = np.add.reduceat(rr_ms, edges + 1)[:-1]
        blocks = total_ms > limit * np.diff(time_ns[edges]) / MS_NS + 1500
        sizes = np.diff(np.r_[0, edges[1:-1] + 1, len(rr_ms)])
        overfull = np.repeat(blocks, sizes)
    return overfull


def rebuild_times(time_ns: Ints, rr_ms: Floats) -> tuple[Ints, Bools]:
    """Beat times and `follows` from coarse timestamps: the intervals set the spacing, the stamps the position.

    A stamp's lag is its distance from the running sum of intervals. It stays within about a second until beats
    are lost. Every interval at which that loss could have happened is marked as following a gap.
    """
    elapsed_ms = np.cumsum(rr_ms)
    ends = np.flatnonzero(np.append(time_ns[1:] != time_ns[:-1], True))
    lag_ms = (time_ns[ends] - time_ns[0]) / MS_NS - elapsed_ms[ends]
    after_gap = np.zeros(len(ends), np.bool_)
    _level_lags(lag_ms, np.maximum(rr_ms[ends], 1000) + 300, after_gap)
    sizes = np.diff(ends, prepend=-1)
    follows = np.ones(len(rr_ms), np.bool_)
    follows[(ends - sizes + 1)[after_gap]] = False
    rebuilt_ns = time_ns[0] + ((elapsed_ms + np.repeat(lag_ms, sizes)) * MS_NS).astype(np.int64)
    return np.maximum.accumulate(rebuilt_ns), follows


@njit(cache=True)
def _level_lags(lag_ms: Floats, tolerance_ms: Floats, after_gap: Bools) -> None:
    """Marks the gaps, and replaces each lag by the mean of its run."""
    after_gap[0] = True
    first = 0
    for i in range(len(lag_ms)):
        for earlier in range(i - 1, max(first, i - 12) - 1, -1):
            if abs(lag_ms[i] - lag_ms[earlier]) > tolerance_ms[i]:
                for doubtful in range(earlier + 1, i + 1):
                    after_gap[doubtful] = True
                first = i
                break
    first, total_ms = 0, 0.0
    for i in range(len(lag_ms)):
        total_ms += lag_ms[i]
        # A long run is placed piece by piece, because the two clocks drift apart.
        if i + 1 == len(lag_ms) or after_gap[i + 1] or i - first == 500:
            for member in range(first, i + 1):
                lag_ms[member] = total_ms / (i + 1 - first)
            first, total_ms = i + 1, 0.0
