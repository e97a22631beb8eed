"""From a strap's packets, which have no clock and may come late or twice, to bursts of beats."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from diurna.core.recording import MILLISECOND_NS, SECOND_NS, Signal

# Packets this close came together. After a silence this long they were held up, and may be equal by chance.
TOGETHER_S, HELD_UP_S = 0.1, 1.5
# A packet may be held up for this many beats.
LOOK_AHEAD = 64
# Some devices fill a packet that has no new beat with the last one. Late packets make only a few beats look so.
MOST_REPEATED_BY_CHANCE = 0.02


class Packet(NamedTuple):
    arrival_s: float
    rr_ms: list[float]
    touches_skin: bool


def bursts_of(packets: Iterable[Packet]) -> Iterator[dict[str, Any]]:
    """The packets are in order of arrival. Intervals sent without contact with the skin are left out."""
    for touches_skin, run in groupby(_without_copies(packets), lambda packet: packet.touches_skin):
        beats = [(round(packet.arrival_s * SECOND_NS), rr_ms) for packet in run for rr_ms in packet.rr_ms]
        if touches_skin and beats:
            arrival_ns, rr_ms = zip(*beats, strict=True)
            yield from _bursts(Signal("rr_ms", np.array(arrival_ns), np.array(rr_ms, float)))


def _without_copies(packets: Iterable[Packet]) -> Iterator[Packet]:
    last, were_held_up = None, False
    for packet in packets:
        silence_s = packet.arrival_s - last.arrival_s if last else TOGETHER_S
        if silence_s >= TOGETHER_S:
            were_held_up = silence_s > HELD_UP_S
        if not last or silence_s >= TOGETHER_S or were_held_up or packet.rr_ms != last.rr_ms:
            yield packet
        last = packet


def _bursts(arrived: Signal) -> Iterator[dict[str, Any]]:
    from diurna.signals.beat_times import find_repeated, follows_previous, rebuild_times

    repeated = find_repeated(arrived)
    beats = _on_time(arrived.take(~repeated) if repeated.mean() > MOST_REPEATED_BY_CHANCE else arrived)
    rr_ms = beats.values
    time_ns, follows = rebuild_times(beats.time_ns, rr_ms)
    # Where the strap's clock has drifted from ours, a new burst begins too.
    firsts = np.flatnonzero(~(follows & follows_previous(time_ns, rr_ms)))
    for first, own_ms in zip(firsts, np.split(rr_ms, firsts[1:]), strict=True):
        start = datetime.fromtimestamp(time_ns[first] / SECOND_NS - own_ms[0] / 1000, UTC)
        yield {"start": start.isoformat(), "rr_ms": own_ms.tolist()}


def _on_time(arrived: Signal) -> Signal:
    """No beat arrives before it happens, so the promptest of the next beats places each one, however late it came."""
    elapsed_ns = (np.cumsum(arrived.values) * MILLISECOND_NS).astype(np.int64)
    lags_ns = np.pad(arrived.time_ns - elapsed_ns, (0, LOOK_AHEAD - 1), "edge")
    return Signal("rr_ms", elapsed_ns + sliding_window_view(lags_ns, LOOK_AHEAD).min(axis=1), arrived.values)
