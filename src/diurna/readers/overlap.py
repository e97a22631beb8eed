"""Several sources of one channel as one signal, in which each moment comes from one source."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from diurna.core.arrays import Bools
from diurna.core.channels import Kind, describe_channel
from diurna.core.quality import Note
from diurna.core.recording import HOUR_NS, MINUTE_NS, Signal
from diurna.readers.clock import in_order

# An earlier source keeps its place with this share of the fullest one's samples, so equals do not take turns.
NEARLY_AS_FULL = 0.8
GAP_STEPS = 3


def concatenate(parts: list[Signal]) -> Signal:
    """Every sample of every part, sorted."""
    if len(parts) == 1:
        return parts[0]
    return in_order(end_to_end(sorted(parts, key=lambda part: int(part.time_ns[0]) if len(part) else 0)))


def end_to_end(parts: list[Signal]) -> Signal:
    time_ns, values = np.concatenate([part.time_ns for part in parts]), np.concatenate([part.values for part in parts])
    return replace(parts[0], time_ns=time_ns, values=values)


def overlap(parts: list[Signal]) -> bool:
    """Whether one of these sorted parts starts before another has ended."""
    by_start = sorted(parts, key=lambda part: part.time_ns[:1].tolist())
    return any(before.time_ns[-1] >= after.time_ns[0] for before, after in pairwise(by_start))


def count_once(parts: list[Signal], kind: Kind | None = None) -> tuple[Signal, list[Note]]:
    """Join sorted parts. In each hour the fullest part is kept, and the others only fill its gaps.

    Each hour of UTC is decided alone, so the result does not depend on what lies outside it. `kind` is the channel's,
    where the study declares one.
    """
    parts = [part for part in parts if len(part)] or parts[:1]
    if not overlap(parts):
        return concatenate(parts), []

    is_count = (kind or describe_channel(parts[0].channel).kind) == "count"
    by_hour: dict[int, list[tuple[Signal, Bools]]] = {}
    masks = [np.ones(len(part), dtype=bool) for part in parts]
    for part, mask in zip(parts, masks, strict=True):
        hours = np.arange(part.time_ns[0] // HOUR_NS, part.time_ns[-1] // HOUR_NS + 2)
        edges = np.searchsorted(part.time_ns, hours * HOUR_NS)
        for index in np.flatnonzero(np.diff(edges)):
            within = slice(edges[index], edges[index + 1])
            by_hour.setdefault(int(hours[index]), []).append((part.take(within), mask[within]))
    for rivals in by_hour.values():
        if is_count and all(len(part) == 1 and part.time_ns[0] == rivals[0][0].time_ns[0] for part, _ in rivals):
            # Of one hour's or day's totals, a smaller one was exported before that time was over.
            rivals.sort(key=lambda rival: -rival[0].values[0])
        while len(rivals) > 1:
            sizes = [np.count_nonzero(mask) for _, mask in rivals]
            enough = NEARLY_AS_FULL * max(sizes)
            best, _ = rivals.pop(next(index for index, size in enumerate(sizes) if size >= enough))
            for other, mask in rivals:
                mask &= ~_covers(best, other, is_count)
            rivals[:] = [rival for rival in rivals if rival[1].any()]

    signal = concatenate([part if mask.all() else part.take(mask) for part, mask in zip(parts, masks, strict=True)])
    dropped = sum(map(len, parts)) - len(signal)
    reason = "covers the same time as another upload or device"
    return signal, [Note("dropped", "sample", reason, dropped, signal.channel)] if dropped else []


def _covers(best: Signal, other: Signal, is_count: bool) -> Bools:
    """Which of `other`'s samples in one hour lie on or between two of `best`'s that have no gap between them."""
    # A lone count on the hour may be the total of the whole hour.
    if is_count and len(other) == 1 and other.time_ns[0] % HOUR_NS == 0 and 2 * other.values[0] > best.values.sum():
        return np.ones(1, dtype=bool)
    if other.time_ns[0] > best.time_ns[-1] or other.time_ns[-1] < best.time_ns[0]:
        return np.zeros(len(other), dtype=bool)
    time_ns, gap_ns = best.time_ns, float(MINUTE_NS)
    if len(best) > 1:
        steps_ns, long_ns = np.diff(time_ns), GAP_STEPS * best.step_ns
        reach_ns, gap_ns = steps_ns[steps_ns <= long_ns].max(), max(gap_ns, long_ns)
        # A part that runs up to an edge of the hour goes on beyond it.
        start_ns = time_ns[0] // HOUR_NS * HOUR_NS
        edges_ns = np.array([start_ns, start_ns + HOUR_NS - 1])
        ends_ns = np.where(np.abs(edges_ns - time_ns[[0, -1]]) < reach_ns, edges_ns, time_ns[[0, -1]])
        time_ns = np.concatenate([ends_ns[:1], time_ns, ends_ns[1:]])
    # Devices leave zero counts out, so there a silence is no gap.
    gaps = np.flatnonzero(np.diff(time_ns) > (HOUR_NS if is_count else gap_ns))
    firsts_ns, lasts_ns = time_ns[np.append(0, gaps + 1)], time_ns[np.append(gaps, -1)]
    stretch = np.searchsorted(firsts_ns, other.time_ns, side="right") - 1
    return np.asarray((stretch >= 0) & (other.time_ns <= lasts_ns[stretch]))
