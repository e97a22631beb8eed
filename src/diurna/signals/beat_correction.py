"""Artifacts in R-R intervals, after Lipponen & Tarvainen 2019 (J Med Eng Technol 43:173-181), in one pass.

Departures: no difference is taken across a gap, thresholds have a floor and a ceiling, and the running windows
are mirrored at the ends of a stretch. docs/heartbeats.md gives the reasons.
"""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numba import njit

from diurna.core.arrays import Bools, Floats, Ints
from diurna.signals.beat_times import find_stretches, timing_step_ms
from diurna.signals.running_ranks import running_ranks

QUARTILES = [22, 68]  # of 91 values
DEVIATIONS = 5.2


class Artifact(IntEnum):
    NONE = 0
    ECTOPIC = 1
    EXTRA = 2
    MISSED = 3
    LONG_OR_SHORT = 4


class Correction(NamedTuple):
    """The repaired intervals. `artifact` says which repair made each one, and `confidence` is 0 for a guess."""

    time_ns: Ints
    rr_ms: Floats
    follows: Bools
    confidence: Floats
    artifact: Ints


def correct_intervals(time_ns: Ints, rr_ms: Floats, follows: Bools, confidence: Floats) -> Correction:
    """Finds and repairs artifacts in one or more intervals. `follows` is False at the first and after each gap."""
    rr = rr_ms.astype(np.float32)
    change = np.diff(rr, prepend=rr[:1])
    firsts, stretches = np.flatnonzero(~follows), find_stretches(time_ns)
    (median,) = running_ranks(rr, stretches, 11, [5])
    offset = rr - median
    # Zeros would narrow the quartiles where gaps are many, so the distance from the median stands in.
    change[firsts] = offset[firsts]
    low, high = running_ranks(np.abs(change), stretches, 91, QUARTILES)
    change[firsts] = 0
    # Under steady breathing all changes are alike and the quartiles meet, yet a usual change is no artifact.
    change_limit = np.maximum(DEVIATIONS * (high - low) / 2, 1.5 * high)
    offset += np.minimum(offset, 0)
    low, high = running_ranks(np.abs(offset), stretches, 91, QUARTILES)
    offset_limit = DEVIATIONS * (high - low) / 2

    # In noise the quartiles widen until nothing stands out. No sinus rhythm is so irregular.
    confidence = confidence * np.clip(2 - 2.5 * change_limit / median, 0, 1)
    floor_ms = np.maximum(2.5 * timing_step_ms(rr, stretches), 20)
    change_limit = np.maximum(np.minimum(change_limit, 0.5 * median), floor_ms)
    offset_limit = np.maximum(np.minimum(offset_limit, 0.25 * median), floor_ms)
    artifact = np.zeros(len(rr) + 1, np.int8)
    _classify(rr, follows, np.pad(change / change_limit, (1, 2)), offset / offset_limit, median, offset_limit, artifact)
    return _repair(Correction(time_ns, rr_ms, follows, confidence, artifact[:-1]), median)


@njit(cache=True)
def _classify(rr: Floats, follows: Bools, d: Floats, m: Floats, median: Floats, limit: Floats, artifact: Ints) -> None:
    """The paper's decision tree. `d` and `m` are in thresholds, and `d` has one zero before it and two after."""
    for j in range(len(rr)):
        before, here, after, later = d[j], d[j + 1], d[j + 2], d[j + 3]
        if (abs(here) <= 1 and abs(m[j]) <= 3) or artifact[j - 1] == Artifact.EXTRA.value:
            continue
        long = here > 1 and min(after, later) < -1
        short = here < -1 and max(after, later) > 1
        if (here > 1 and max(before, after) < -0.13 * here - 0.17) or (
            here < -1 and min(before, after) > -0.13 * here + 0.17
        ):
            artifact[j] = Artifact.ECTOPIC.value
        elif short and follows[j + 1] and abs(rr[j] + rr[j + 1] - median[j]) < limit[j]:
            artifact[j] = Artifact.EXTRA.value
        elif long and abs(rr[j] / 2 - median[j]) < limit[j]:
            artifact[j] = Artifact.MISSED.value
        elif long or short or abs(m[j]) > 3:
            artifact[j] = Artifact.LONG_OR_SHORT.value


def _repair(found: Correction, median: Floats) -> Correction:
    """Merges around an extra beat, splits around a missed one, and interpolates the rest."""
    time_ns, rr_ms, follows, confidence, artifact = found
    flagged = np.flatnonzero(artifact != 0)
    kinds = artifact[flagged]
    extra, missed = flagged[kinds == Artifact.EXTRA], flagged[kinds == Artifact.MISSED]
    misplaced = flagged[(kinds == Artifact.ECTOPIC) | (kinds == Artifact.LONG_OR_SHORT)]
    time_ns, rr_ms = time_ns.copy(), rr_ms.copy()
    rr_ms[extra] += rr_ms[extra + 1]
    rr_ms[extra + 1] = rr_ms[extra]
    time_ns[extra] = time_ns[extra + 1]
    rr_ms[missed] /= 2
    rr_ms[misplaced] = median[misplaced]
    # Where a neighbour is itself misplaced, its local median has just taken its place.
    inner = misplaced[follows[misplaced] & np.append(follows, False)[misplaced + 1]]
    rr_ms[inner] = (rr_ms[inner - 1] + rr_ms[inner + 1]) / 2
    confidence[misplaced] = confidence[missed] = 0

    if not len(extra) and not len(missed):
        return Correction(time_ns, rr_ms, follows, confidence, artifact)
    source = np.delete(np.arange(len(rr_ms)), extra + 1)
    source = np.insert(source, np.searchsorted(source, missed), missed)
    repaired = Correction(time_ns[source], rr_ms[source], follows[source], confidence[source], artifact[source])
    halves = np.searchsorted(source, missed)
    midpoints_ns = time_ns[missed] - (rr_ms[missed] * 1e6).astype(np.int64)
    repaired.time_ns[halves] = np.maximum(midpoints_ns, time_ns[missed - 1])
    repaired.follows[halves + 1] = True
    return repaired
