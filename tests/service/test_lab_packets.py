"""However a strap packs and delays its intervals, the recording has the heart's own beats at their own times."""

from datetime import datetime
from itertools import pairwise

import numpy as np
import pytest

from diurna.service.lab.packets import Packet, bursts_of
from tests.service.laboratory import MORNING_S


def heart(mean_ms, beats=900):
    """Intervals in steps of 1/1024 s, and the times at which they end."""
    places, noise = np.arange(beats), np.random.default_rng(1).normal(0, 10, beats)
    rr_ms = (
        np.round((mean_ms * (1 + 0.04 * np.sin(1.3 * places) + 0.04 * np.sin(0.2 * places)) + noise) * 1.024) / 1.024
    )
    return rr_ms, MORNING_S + np.cumsum(rr_ms) / 1000


def packed(rr_ms, times_s, every_s=1):
    sent_s = np.arange(MORNING_S + every_s, times_s[-1] + every_s, every_s)
    parts = np.split(rr_ms, np.searchsorted(times_s, sent_s[:-1], "right"))
    return [Packet(time_s + 0.03, part.tolist(), True) for time_s, part in zip(sent_s, parts, strict=True)]


def held_up(packets, seconds):
    """Once in a hundred seconds nothing arrives for so long, and then all at once."""
    waits_s = [seconds - (own.arrival_s - MORNING_S - 10) % 100 for own in packets]
    return [
        own._replace(arrival_s=own.arrival_s + max(wait_s, 0)) for own, wait_s in zip(packets, waits_s, strict=True)
    ]


def beat_times_s(burst):
    return datetime.fromisoformat(burst["start"]).timestamp() + np.cumsum(burst["rr_ms"]) / 1000


SENDERS = {
    "each second": packed,
    "twice a second": lambda *beats: packed(*beats, 0.5),
    "every five seconds": lambda *beats: packed(*beats, 5),
    "at each beat": lambda rr_ms, times_s: [Packet(at, [own], True) for own, at in zip(rr_ms, times_s, strict=True)],
    "3 s late": lambda *beats: held_up(packed(*beats), 3),
    "10 s late": lambda *beats: held_up(packed(*beats), 10),
    "each one twice": lambda *beats: [own for own in packed(*beats) for _ in range(2)],
    "some twice": lambda *beats: [own for at, own in enumerate(packed(*beats)) for _ in range(1 + (at % 50 == 0))],
}


@pytest.mark.parametrize("mean_ms", [550, 850, 1000, 1150])
@pytest.mark.parametrize("sender", SENDERS)
def test_the_beats_are_the_hearts(sender, mean_ms):
    rr_ms, times_s = heart(mean_ms)
    [burst] = bursts_of(SENDERS[sender](rr_ms, times_s))
    assert burst["rr_ms"] == rr_ms.tolist()
    assert np.abs(beat_times_s(burst) - times_s).max() < 0.2


@pytest.mark.parametrize("mean_ms", [550, 850])
@pytest.mark.parametrize(("lost", "is_told"), [(1, True), (5, True), (3, False), (20, False)])
def test_no_burst_spans_lost_beats(mean_ms, lost, is_told):
    rr_ms, times_s = heart(mean_ms)
    packets = [
        own._replace(touches_skin=not 50 <= at % 100 < 50 + lost) for at, own in enumerate(packed(rr_ms, times_s))
    ]
    sound = [own for own in packets if own.touches_skin]
    bursts = list(bursts_of(packets if is_told else sound))
    assert [one for burst in bursts for one in burst["rr_ms"]] == [one for own in sound for one in own.rr_ms]
    assert all(np.array(burst["rr_ms"]).tobytes() in rr_ms.tobytes() for burst in bursts)


def test_a_packet_that_is_filled_with_the_last_interval_adds_no_beat():
    rr_ms, times_s = heart(1150)
    packets = packed(rr_ms, times_s)[1:]
    filled = [own._replace(rr_ms=own.rr_ms or last.rr_ms[-1:]) for last, own in pairwise([packets[0], *packets])]
    assert sum(len(own.rr_ms) for own in filled) > 1000
    assert sum(len(burst["rr_ms"]) for burst in bursts_of(filled)) == pytest.approx(900, abs=10)


def test_a_strap_whose_clock_is_off_stays_with_the_blocks():
    rr_ms, times_s = heart(850, 4000)
    bursts = bursts_of(packed(rr_ms / 1.001, times_s))
    assert np.abs(np.concatenate([beat_times_s(burst) for burst in bursts]) - times_s).max() < 0.5
