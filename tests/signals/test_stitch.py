import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from diurna.core.recording import HOUR_NS, MINUTE_NS, SECOND_NS, Signal
from diurna.signals.stitch import stitch

SPANS = st.lists(st.tuples(st.integers(0, 599), st.integers(1, 400)), min_size=1, max_size=5)


def steady(channel, value, start_s, step_s, count):
    return Signal.sampled(channel, np.full(count, value), round(start_s * SECOND_NS), 1 / step_s)


@given(spans=SPANS, channel=st.sampled_from(["eda_us", "steps", "rr_ms"]))
def test_overlapping_cuts_of_one_recording_give_their_union(spans, channel):
    whole = Signal.sampled(channel, np.ones(1000) + np.arange(1000) % 2 / 2, 7 * SECOND_NS, 1 / 20)
    parts = [whole.take(slice(first, first + length)) for first, length in spans]
    signal, notes = stitch(parts)
    assert signal.time_ns.tolist() == sorted({time for part in parts for time in part.time_ns.tolist()})
    assert sum(note.count for note in notes) == sum(map(len, parts)) - len(signal)


@given(spans=SPANS, hour=st.integers(0, 4), channel=st.sampled_from(["hr_bpm", "steps"]))
def test_an_hour_does_not_depend_on_what_lies_outside_it(spans, hour, channel):
    parts = [steady(channel, n + 1, 20 * first + 0.5 + n, 20 + 15 * n, count) for n, (first, count) in enumerate(spans)]
    span = hour * HOUR_NS, (hour + 1) * HOUR_NS
    alone, within = stitch([part.between(*span) for part in parts])[0], stitch(parts)[0].between(*span)
    assert (alone.time_ns.tolist(), alone.values.tolist()) == (within.time_ns.tolist(), within.values.tolist())


@pytest.mark.parametrize("channel", ["hr_bpm", "steps", "rr_ms"])
def test_two_devices_are_not_interleaved(channel):
    signal, _ = stitch([steady(channel, 1, 0, 60, 180), steady(channel, 2, 30, 60, 180)])
    assert signal.values.tolist() == [1] * 180


def test_a_slower_device_fills_only_the_gaps():
    fast = steady("hr_bpm", 1, 0, 1, 3600)
    fast = fast.take((fast.time_ns < 10 * MINUTE_NS) | (fast.time_ns > 20 * MINUTE_NS))
    signal, _ = stitch([steady("hr_bpm", 2, 30, 60, 60), fast])
    assert (signal.time_ns[signal.values == 2] // MINUTE_NS).tolist() == list(range(10, 20))


def test_an_hourly_total_is_not_added_to_its_minutes():
    assert stitch([steady("steps", 500, 0, 3600, 2), steady("steps", 50, 600, 60, 10)])[0].values.sum() == 1000


@pytest.mark.parametrize(("channel", "kept"), [("hr_bpm", [61, 70]), ("steps", [62, 70])])
def test_one_rule_for_a_repeated_timestamp(channel, kept):
    signal, notes = stitch([Signal(channel, np.array([0, 0, 5]), np.array([60.0, 62, 70]))])
    assert (signal.values.tolist(), notes[0].count) == (kept, 1)


@pytest.mark.parametrize("resolution_s", [1, 5, 60])
@pytest.mark.parametrize("rr_ms", [np.full(600, 500.0), np.rint(700 + 16 * np.sin(np.arange(600)))])
def test_beats_that_share_timestamps_stay_and_their_copies_go(rr_ms, resolution_s):
    beats = Signal("rr_ms", (np.cumsum(rr_ms) // (1000 * resolution_s) * resolution_s * SECOND_NS).astype(int), rr_ms)
    assert stitch([beats, beats])[0].values.tolist() == rr_ms.tolist()
    if np.ptp(rr_ms):
        twice = beats.take(np.argsort(np.tile(beats.time_ns, 2), kind="stable") % len(beats))
        assert stitch([twice])[0].values.tolist() == rr_ms.tolist()


def test_one_part_is_not_copied():
    part = steady("eda_us", 1, 0, 1, 10)
    assert stitch([part])[0] is part
