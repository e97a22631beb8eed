import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from scipy import signal as scipy_signal

from diurna.core.recording import SECOND_NS, Signal
from diurna.signals.resampling import at_most, find_runs, low_pass, resample

NOISE = np.random.default_rng(0).normal(size=3840)


def sampled(values, rate_hz, start_s=0):
    return Signal.sampled("x", values, round(start_s * SECOND_NS), rate_hz)


def joined(*parts):
    return Signal("x", np.concatenate([p.time_ns for p in parts]), np.concatenate([p.values for p in parts]))


@pytest.mark.parametrize(("rate_hz", "taps"), [(8, 33), (4, 17), (3.9999967, 17), (1, 5)])
def test_low_pass_is_scipys_window_design_without_delay(rate_hz, taps):
    expected = ndimage.convolve1d(NOISE, scipy_signal.firwin(taps, 0.4, fs=rate_hz), mode="nearest")
    np.testing.assert_allclose(low_pass(sampled(NOISE, rate_hz), 0.4, 4).values, expected, atol=1e-8)


@pytest.mark.parametrize("factor", [2, 4, 8])
def test_downsampling_is_a_gaussian_then_a_first_order_spline(factor):
    smooth = ndimage.gaussian_filter1d(NOISE, (factor - 1) / 2, mode="nearest")
    expected = ndimage.zoom(smooth, 1 / factor, order=1, grid_mode=True, mode="nearest")
    np.testing.assert_allclose(resample(sampled(NOISE, 8), 8 / factor).values, expected, atol=1e-12)


def test_a_fast_wave_does_not_alias():
    wave = np.sin(2 * np.pi * 1.9 * np.arange(4800) / 8)
    assert wave[::8].std() > 0.7
    assert resample(sampled(wave, 8), 1).values[5:-5].std() < 0.001


def test_nothing_crosses_or_fills_a_gap():
    signal = joined(sampled(np.full(80, 1.0), 8), sampled(np.full(80, 9.0), 8, start_s=13))
    np.testing.assert_allclose(low_pass(signal, 0.4, 4).values, signal.values)
    slow = resample(signal, 1)
    assert list(slow.time_ns // SECOND_NS) == [*range(10), *range(13, 23)]
    np.testing.assert_allclose(slow.values, [1] * 10 + [9] * 10)


def test_the_same_rate_changes_nothing_and_at_most_never_upsamples():
    signal = sampled(NOISE, 4)
    np.testing.assert_array_equal(resample(signal, 4).values, NOISE)
    assert at_most(signal, 8) is signal
    assert at_most(sampled(NOISE, 32), 8).rate_hz == 8


def test_jittered_samples_land_at_their_own_times():
    time_s = np.arange(2400) / 4 + np.random.default_rng(1).uniform(-0.08, 0.08, 2400)
    signal = Signal("x", np.rint(time_s * SECOND_NS).astype(np.int64), np.sin(time_s / 10))
    even = resample(signal, 4)
    assert len(even) == 2400
    np.testing.assert_allclose(even.values[1:-1], np.sin(even.time_ns[1:-1] / SECOND_NS / 10), atol=2e-4)


def test_stamps_rounded_to_milliseconds_do_not_bias_the_rate():
    signal = sampled(NOISE, 32)
    assert find_runs(Signal("x", signal.time_ns // 10**6 * 10**6, NOISE)).rate_hz == pytest.approx(32, rel=1e-4)


@given(st.lists(st.tuples(st.integers(1, 90), st.floats(1.3, 500)), min_size=1, max_size=8), st.sampled_from([1, 4, 8]))
def test_runs_are_found_and_each_is_resampled_as_if_alone(layout, rate_hz):
    parts, start_s = [], 0.3
    for length, gap_s in [(200, 2), *layout]:
        parts.append(sampled(NOISE[length : 2 * length], 8, start_s))
        start_s += (length - 1) / 8 + gap_s
    signal = joined(*parts)
    assert list(np.diff(find_runs(signal).bounds)) == [len(part) for part in parts]
    whole = resample(signal, rate_hz)
    assert (np.diff(whole.time_ns) > 0).all()
    for part in parts:
        alone = resample(part, rate_hz)
        np.testing.assert_allclose(whole.values[np.isin(whole.time_ns, alone.time_ns)], alone.values, atol=1e-9)
