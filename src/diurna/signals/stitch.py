"""One channel's uploads as one signal, in which everything counts once."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from diurna.core.arrays import Floats, Ints
from diurna.core.channels import Kind, describe_channel
from diurna.core.quality import Note
from diurna.core.recording import Signal, Signals
from diurna.readers.overlap import count_once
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
    by_channel: dict[str, list[Signal]] = {}
    for part in filter(len, parts):
        by_channel.setdefault(part.channel, []).append(part)
    stitched = {channel: stitch(by_channel[channel], settings.kind_of(channel)) for channel in sorted(by_channel)}
    notes = [note for _, notes in stitched.values() for note in notes]
    return {channel: signal for channel, (signal, _) in stitched.items() if len(signal)}, notes


def _once_per_timestamp(signal: Signal, kind: Kind) -> Signal:
    moves = signal.time_ns[1:] != signal.time_ns[:-1]
    if moves.all():
        return signal
    firsts = np.flatnonzero(np.append(True, moves))
    sizes = np.diff(firsts, append=len(signal))
    if signal.channel == "rr_ms":
        copies = _copies_on_each_stamp(signal.values, firsts, sizes)
        if not (np.convolve(copies > 1, np.ones(MIN_REPEATED_TIMESTAMPS)) == MIN_REPEATED_TIMESTAMPS).any():
            return signal
        place = np.arange(len(signal)) - np.repeat(firsts, sizes)
        return signal.take(place < np.repeat(sizes // _true_copies(signal, firsts, copies), sizes))
    values = np.maximum.reduceat(signal.values, firsts)
    if kind == "level":
        # As a departure from the largest, the mean of equal values is exactly that value.
        values += np.add.reduceat(signal.values - np.repeat(values, sizes), firsts) / sizes
    return replace(signal, time_ns=signal.time_ns[firsts], values=values)


def _copies_on_each_stamp(rr_ms: Floats, firsts: Ints, sizes: Ints) -> Ints:
    """The most equal parts into which each timestamp's intervals divide."""
    copies = np.ones(len(firsts), np.int64)
    # Sorting is slow, and only needed where a timestamp's first interval comes again.
    suspect = np.add.reduceat(rr_ms == np.repeat(rr_ms[firsts], sizes), firsts) > 1
    if suspect.any():
        values, stamp = rr_ms[np.repeat(suspect, sizes)], np.repeat(firsts[suspect], sizes[suspect])
        values, moves = values[np.lexsort((values, stamp))], np.diff(stamp, prepend=-1) != 0
        distinct = np.flatnonzero(moves | np.append(True, values[1:] != values[:-1]))
        copies[suspect] = np.gcd.reduceat(np.diff(distinct, append=len(values)), np.flatnonzero(moves[distinct]))
    return copies


def _true_copies(beats: Signal, firsts: Ints, copies: Ints) -> Ints:
    """How often each timestamp's beats were written.

    Two equal beats can share a timestamp. They are copies only where that goes on, and the beats then add up to
    far more than the time that passed.
    """
    run = np.cumsum(np.append(0, np.diff(copies > 1)))
    beats_ms = np.add.reduceat(beats.values, firsts)
    # A longer wait is a gap in the recording, which says nothing either way.
    passed_ms = np.diff(beats.time_ns[firsts], prepend=beats.time_ns[0]) / 1e6
    counted = (passed_ms > 0) & (passed_ms <= 2 * beats_ms)
    overfull = np.bincount(run, beats_ms * counted) > 1.5 * np.bincount(run, passed_ms * counted)
    fewest = np.minimum.reduceat(copies, np.flatnonzero(np.diff(run, prepend=-1)))
    fewest[~overfull | (np.bincount(run) < MIN_REPEATED_TIMESTAMPS)] = 1
    return np.asarray(np.gcd(fewest[run], copies))
