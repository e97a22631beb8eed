"""Rows that are not one sample each: samples that share a coarse timestamp, and intervals repeated on a timer."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from diurna.core.arrays import Bools, Floats, Ints, run_edges
from diurna.core.channels import ACCELERATION
from diurna.core.quality import Note
from diurna.core.recording import DAY_NS, HOUR_NS, MILLISECOND_NS, MINUTE_NS, SECOND_NS, Signal, leave_out
from diurna.core.wording import toml_key
from diurna.readers.clock import QUARTER_NS, in_order, offsets_at
from diurna.readers.overlap import end_to_end
from diurna.readers.series import summed_ns
from diurna.settings.study import StudySettings

# Stamps that come faster than this time any signal well enough as they are.
SHORTEST_PACKET_NS = SECOND_NS // 20
ANCHOR_NS = 30 * SECOND_NS
# Fewer rows on stamps that lie far apart are several devices or uploads.
ROWS_OF_A_PACKET = 6
FEWEST_HELD_BEATS = 20
# Where more of the rows have a stamp of their own, the others are slips.
OWN_STAMP_SHARE = 0.8


def time_samples(signals: list[Signal], settings: StudySettings) -> tuple[list[Signal], list[Note]]:
    """One file's signals, in file order, with one row and one time for each sample."""
    timed, notes = [], []
    axes = [signal for signal in signals if signal.channel in ACCELERATION]
    for signal in signals:
        if signal.channel == "rr_ms":
            signal, found = without_timer_copies(signal)
        else:
            signal, found = _spread(signal, axes if signal.channel in ACCELERATION else [signal], settings)
        timed.append(signal)
        notes += found
    return timed, notes


def _spread(signal: Signal, judged_with: list[Signal], settings: StudySettings) -> tuple[Signal, list[Note]]:
    name, declared = signal.channel, settings.channel(signal.channel).shared_times
    moves = signal.time_ns[1:] != signal.time_ns[:-1]
    if moves.all() or not moves.any() or declared == "copies":
        return signal, []
    if not declared and (moves.mean() > OWN_STAMP_SHARE or _are_copies(judged_with)):
        return signal, []
    newest_first = 2 * np.count_nonzero(signal.time_ns[1:] < signal.time_ns[:-1]) > moves.sum()
    forward = signal.take(slice(None, None, -1)) if newest_first else signal
    if cuts := _clocks_go_back(forward, settings.timezone):
        # Sorting would shuffle the two passes of a repeated hour into one.
        stretches = (forward.take(slice(*rows)) for rows in pairwise([0, *cuts, len(signal)]))
        timed, notes = zip(*(_spread(one, judged_with, settings) for one in stretches), strict=True)
        return end_to_end(list(timed)), [note for own in notes for note in own]
    ordered = in_order(forward)
    firsts = run_edges(ordered.time_ns)[:-1]
    step_ns, rows = int(np.median(np.diff(ordered.time_ns[firsts]))), len(signal) / len(firsts)
    # A device writes the rows of one stamp together. Two uploads or devices stand one below the other.
    together = moves.sum() < 1.2 * len(firsts)
    if not declared:
        if not together or step_ns < SHORTEST_PACKET_NS or (step_ns > MINUTE_NS and rows < ROWS_OF_A_PACKET):
            return signal, []
        if step_ns > HOUR_NS and settings.kind_of(name) == "level":
            return signal, []
        if step_ns > HOUR_NS:
            reason = (
                f"{name} has about {rows:.0f} rows on each date or time, so their own times are unknown. Add the time "
                f'of day, or set channels.{toml_key(name)}.shared_times in study.toml: "samples" spaces them '
                'evenly, and "copies" keeps the largest'
            )
            return leave_out(signal, reason)
    reason = (
        "shares a coarse timestamp with others, so the samples were spaced evenly. If they are copies, set "
        f'channels.{toml_key(name)}.shared_times = "copies"'
    )
    spaced = replace(ordered, time_ns=_evenly_ns(ordered.time_ns, firsts, step_ns))
    return spaced, [Note("repaired", "sample", reason, len(signal), name)]


def _clocks_go_back(signal: Signal, timezone: str | None) -> list[int]:
    """The rows at which local times start a repeated hour again. None count if that happens twice on one date."""
    if signal.clock != "local" or not timezone:
        return []
    back = np.flatnonzero(np.diff(signal.time_ns) <= -MINUTE_NS) + 1
    quarters_ns, which = np.unique(signal.time_ns[back] // QUARTER_NS * QUARTER_NS, return_inverse=True)
    is_repeated = np.array([np.greater(*offsets_at(at_ns, timezone)) for at_ns in quarters_ns.tolist()], bool)
    rows = back[is_repeated[which]]
    return rows.tolist() if len(np.unique(signal.time_ns[rows] // DAY_NS)) == len(rows) else []


def _are_copies(signals: list[Signal]) -> bool:
    """Copies change their value only when the timestamp changes. Samples do so about as often in between."""
    within = between = 0.0
    for signal in signals:
        moves, changes = np.diff(signal.time_ns) != 0, np.abs(np.diff(signal.values)) > 0
        within += (changes & ~moves).sum() / max((~moves).sum(), 1)
        between += (changes & moves).sum() / max(moves.sum(), 1)
    return within < 0.25 * between


def last_anchor(time_ns: Ints) -> int:
    """The last row from which samples that share their stamps are spaced anew. Those before it need none after it."""
    firsts = run_edges(time_ns)[:-1]
    step_ns = int(np.median(np.diff(time_ns[firsts]))) if len(firsts) > 1 else 0
    return int(firsts[_anchors(time_ns[firsts], step_ns)[0][-1] if step_ns > 0 else -1])


def _anchors(stamps_ns: Ints, step_ns: int) -> tuple[Ints, Bools]:
    """Packets arrive a little early or late, so only stamps that lie far apart, or after a gap, set the pace."""
    places, after_gap = np.arange(len(stamps_ns)), np.append(True, np.abs(np.diff(stamps_ns)) > 1.5 * step_ns)
    since_gap = places - np.maximum.accumulate(places * after_gap)
    return np.flatnonzero(since_gap % max(1, ANCHOR_NS // step_ns) == 0), after_gap


def _evenly_ns(time_ns: Ints, firsts: Ints, step_ns: int) -> Ints:
    stamps_ns = time_ns[firsts]
    anchors, after_gap = _anchors(stamps_ns, step_ns)
    ends_ns = np.append(np.where(after_gap[1:], stamps_ns[:-1] + step_ns, stamps_ns[1:]), stamps_ns[-1] + step_ns)
    sizes = np.diff(firsts[anchors], append=len(time_ns))
    pace_ns = (ends_ns[np.append(anchors[1:], 0) - 1] - stamps_ns[anchors]) / sizes
    since_ns = (np.arange(len(time_ns)) - np.repeat(firsts[anchors], sizes)) * np.repeat(pace_ns, sizes)
    return np.asarray(np.repeat(stamps_ns[anchors], sizes) + np.rint(since_ns).astype(np.int64))


def without_timer_copies(beats: Signal) -> tuple[Signal, list[Note]]:
    """Each beat once, from a list that repeats the last interval on a timer and has no times but its own sum.

    Where the rows state times, beat detection sees that there is no room for the copies.
    """
    rr_ms = _held_intervals(beats.values)
    if rr_ms is None or np.abs(np.diff(beats.time_ns) / MILLISECOND_NS - beats.values[1:]).max() > 1:
        return beats, []
    time_ns = beats.time_ns[0] + summed_ns(rr_ms) - round(rr_ms[0] * MILLISECOND_NS)
    note = Note("dropped", "sample", "repeats the last interval on a timer", len(beats) - len(rr_ms), "rr_ms")
    return replace(beats, time_ns=time_ns, values=rr_ms), [note]


def _held_intervals(rr_ms: Floats) -> Floats | None:
    """A timer repeats each interval for as long as a beat lasts. By chance, a value most often comes just once."""
    is_new = np.append(True, rr_ms[1:] != rr_ms[:-1])
    if not FEWEST_HELD_BEATS <= np.count_nonzero(is_new) <= len(rr_ms) / 1.5 or not (rr_ms > 0).all():
        return None
    firsts = np.flatnonzero(is_new)
    held_ms, rows = rr_ms[firsts], np.diff(firsts, append=len(rr_ms))
    single = rows < 1.75 * np.median(rows / held_ms) * held_ms
    expected = held_ms * rows[single].sum() / held_ms[single].sum()
    if np.bincount(rows).argmax() == 1 or np.mean(np.abs(rows - expected) < np.maximum(1, 0.15 * expected)) < 0.75:
        return None
    # Two beats in a row can be equally long. A longer run is a strap that has lost the signal.
    return np.repeat(held_ms, np.where(single, 1, np.rint(rows / expected)).astype(np.int64))
