"""One channel's uploads as one signal, in which everything counts once."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from diurna.core.arrays import Bools, Floats, Ints
from diurna.core.channels import Kind, describe_channel
from diurna.core.local_time import LocalDay, day_edges_ns
from diurna.core.quality import Note
from diurna.core.recording import Signal, Signals
from diurna.readers.overlap import concatenate, count_once, overlap
from diurna.settings.study import StudySettings

# Fewer doubled timestamps in a row can be true beats of equal length.
MIN_REPEATED_TIMESTAMPS = 3


def stitch(parts: list[Signal], kind: Kind | None = None) -> tuple[Signal, list[Note]]:
    """Join one or more sorted parts. Where they overlap, the fullest is kept; among equals, the first.

    On one timestamp, levels are averaged and the largest count is kept. Distinct beats all stay.
    """
    kind = kind or describe_channel(parts[0].channel).kind
    single = [_once_per_timestamp(part, kind) for part in parts]
    signal, notes = count_once(single, kind)
    if repeats := sum(map(len, parts)) - sum(map(len, single)):
        notes.append(Note("dropped", "sample", "repeats a timestamp", repeats, signal.channel))
    return signal, notes


def stitch_channels(parts: Iterable[Signal], settings: StudySettings) -> tuple[Signals, list[Note]]:
    """Parts of any channels, as one signal for each channel that has samples."""
    stitched = {channel: stitch(own, settings.kind_of(channel)) for channel, own in _by_channel(parts).items()}
    notes = [note for _, notes in stitched.values() for note in notes]
    return {channel: signal for channel, (signal, _) in stitched.items() if len(signal)}, notes


def stitch_days(parts: Iterable[Signal], days: list[LocalDay], settings: StudySettings) -> tuple[Signals, list[Note]]:
    """The same for parts that lie within these days in a row. Each day is stitched alone, and its notes are dated."""
    signals, notes = {}, []
    for channel, own in _by_channel(parts).items():
        if _may_repeat(own):
            stitched = [(day, *stitch(on_day, settings.kind_of(channel))) for day, on_day in _by_day(own, days)]
            notes += [replace(note, date=day.iso_date) for day, _, found in stitched for note in found]
            own = [signal for _, signal, _ in stitched]
        signals[channel] = concatenate(own)
    return signals, notes


def _by_channel(parts: Iterable[Signal]) -> dict[str, list[Signal]]:
    by_channel: dict[str, list[Signal]] = {}
    for part in filter(len, parts):
        by_channel.setdefault(part.channel, []).append(part)
    return dict(sorted(by_channel.items()))


def _by_day(parts: list[Signal], days: list[LocalDay]) -> list[tuple[LocalDay, list[Signal]]]:
    """The days that have samples, each with its pieces of the parts."""
    edges_ns, pieces = day_edges_ns(days), [list[Signal]() for _ in days]
    for part in parts:
        edges = part.time_ns.searchsorted(edges_ns)
        for at in (edges[1:] > edges[:-1]).nonzero()[0].tolist():
            pieces[at].append(part.take(slice(edges[at], edges[at + 1])))
    return [(day, own) for day, own in zip(days, pieces, strict=True) if own]


def _may_repeat(parts: list[Signal]) -> bool:
    return overlap(parts) or any((part.time_ns[1:] == part.time_ns[:-1]).any() for part in parts)


def _once_per_timestamp(signal: Signal, kind: Kind) -> Signal:
    moves = signal.time_ns[1:] != signal.time_ns[:-1]
    if moves.all():
        return signal
    if signal.channel == "rr_ms":
        return _beats_once(signal, ~moves)
    firsts = np.flatnonzero(np.append(True, moves))
    sizes = np.diff(firsts, append=len(signal))
    values = np.maximum.reduceat(signal.values, firsts)
    if kind == "level":
        # As a departure from the largest, the mean of equal values is exactly that value.
        values += np.add.reduceat(signal.values - np.repeat(values, sizes), firsts) / sizes
    return replace(signal, time_ns=signal.time_ns[firsts], values=values)


def _beats_once(beats: Signal, shares_stamp: Bools) -> Signal:
    """Without the beats that were written more than once. `shares_stamp` compares each beat with the next.

    Two equal beats can share a timestamp. They are copies only where that goes on, and the beats then add up to
    far more than the time that passed.
    """
    # Of fewer than four beats, two neighbours must be equal. That rules out most timestamps at little cost.
    suspect = shares_stamp & (beats.values[1:] == beats.values[:-1])
    suspect[2:] |= shares_stamp[2:] & shares_stamp[1:-1] & shares_stamp[:-2]
    if not suspect.any():
        return beats
    stamps_ns = beats.time_ns[1:][suspect]
    stamps_ns = stamps_ns[np.append(True, stamps_ns[1:] != stamps_ns[:-1])]
    firsts, ends = beats.time_ns.searchsorted(stamps_ns), beats.time_ns.searchsorted(stamps_ns, "right")
    # Chance leaves many lone suspects, and only a run of them can be copies.
    run = np.cumsum(firsts != np.append(-1, ends[:-1]))
    if not (in_a_run := np.bincount(run)[run] >= MIN_REPEATED_TIMESTAMPS).any():
        return beats
    firsts, ends = firsts[in_a_run], ends[in_a_run]
    copies = _copies_on_each_stamp(beats.values, firsts, ends - firsts)
    firsts, ends, copies = firsts[copies > 1], ends[copies > 1], copies[copies > 1]
    begins_run = firsts != np.append(-1, ends)[:-1]
    run, (at, stamp) = np.cumsum(begins_run) - 1, _members(firsts, ends - firsts)
    beats_ms = np.bincount(stamp, beats.values[at])
    # A longer wait is a gap in the recording, which says nothing either way.
    passed_ms = (beats.time_ns[firsts] - beats.time_ns[np.maximum(firsts - 1, 0)]) / 1e6
    counted = (passed_ms > 0) & (passed_ms <= 2 * beats_ms)
    repeated = np.bincount(run, beats_ms * counted) > 1.5 * np.bincount(run, passed_ms * counted)
    repeated &= np.bincount(run) >= MIN_REPEATED_TIMESTAMPS
    if not repeated.any():
        return beats
    fewest = np.where(repeated, np.minimum.reduceat(copies, np.flatnonzero(begins_run)), 1)
    kept = np.ones(len(beats), np.bool_)
    kept[at] = at < (firsts + (ends - firsts) // np.gcd(fewest[run], copies))[stamp]
    return beats.take(kept)


def _copies_on_each_stamp(rr_ms: Floats, firsts: Ints, sizes: Ints) -> Ints:
    """The most equal parts into which each timestamp's intervals divide."""
    at, stamp = _members(firsts, sizes)
    values, moves = rr_ms[at[np.lexsort((rr_ms[at], stamp))]], np.diff(stamp, prepend=-1) != 0
    distinct = np.flatnonzero(moves | np.append(True, values[1:] != values[:-1]))
    return np.asarray(np.gcd.reduceat(np.diff(distinct, append=len(values)), np.flatnonzero(moves[distinct])))


def _members(firsts: Ints, sizes: Ints) -> tuple[Ints, Ints]:
    """Each index in these spans, and the number of its span."""
    span = np.repeat(np.arange(len(sizes)), sizes)
    return np.arange(len(span)) + (firsts + sizes - np.cumsum(sizes))[span], span
