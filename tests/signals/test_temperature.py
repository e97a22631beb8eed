import numpy as np
import pytest
import pywt

from diurna.core.recording import Signal
from diurna.settings.wrist import PAPER_WRIST, WristSettings
from diurna.signals.temperature import clean_temperature, sure_denoise, sure_threshold


def slow_wave(rate_hz):
    return 33 + np.sin(np.arange(3600 * rate_hz) / rate_hz / 300)


def plain_threshold(coefficients):
    w, n = np.sort(coefficients**2), len(coefficients)
    risks = [(n - 2 * k + w[:k].sum() + (n - k) * w[k - 1]) / n for k in range(1, n + 1)]
    return np.sqrt(w[np.argmin(risks)])


def test_sure_threshold_of_a_worked_example():
    assert sure_threshold(np.array([0.2, -0.5, 1, -1.5, 3, 0.1, -4, 0.7])) == pytest.approx(0.7)


def test_denoising_agrees_with_the_steps_written_out():
    values = slow_wave(1)[:1001] + np.random.default_rng(0).laplace(0, 0.05, 1001)
    approximation, *details = pywt.wavedec(values, "sym4", level=5)
    noise = np.median(np.abs(details[-1])) / 0.6745
    shrunk = [pywt.threshold(detail, noise * plain_threshold(detail / noise), "soft") for detail in details]
    np.testing.assert_allclose(sure_denoise(values, 5), pywt.waverec([approximation, *shrunk], "sym4")[:1001])


@pytest.mark.parametrize(("rate_hz", "left_c"), [(8, 0.011), (4, 0.015), (1, 0.028)])
def test_white_noise_falls(rate_hz, left_c):
    noisy = slow_wave(rate_hz) + np.random.default_rng(0).normal(0, 0.05, 3600 * rate_hz)
    clean, _ = clean_temperature(Signal.sampled("temp_c", noisy, 0, rate_hz))
    assert np.std(clean.values - slow_wave(rate_hz)) < left_c


def test_a_rounded_signal_has_no_noise_to_estimate_and_is_left_alone():
    rounded = slow_wave(8).round(1)
    np.testing.assert_array_equal(clean_temperature(Signal.sampled("temp_c", rounded, 0, 8))[0].values, rounded)


def test_a_spike_survives_the_papers_filter_and_not_the_default():
    values = 33 + np.random.default_rng(0).normal(0, 0.05, 28800)
    values[9000] += 3
    signal = Signal.sampled("temp_c", values, 0, 8)
    assert clean_temperature(signal, WristSettings(**PAPER_WRIST))[0].values.max() > 35
    clean, notes = clean_temperature(signal)
    assert clean.values.max() < 33.2
    assert [note.count for note in notes] == [34]


def test_each_side_of_a_gap_is_cleaned_alone():
    values = np.r_[np.full(400, 28.0), np.full(40, np.nan), np.full(3, 35.0)]
    clean, _ = clean_temperature(Signal.sampled("temp_c", values + np.random.default_rng(0).normal(0, 0.01, 443), 0, 4))
    np.testing.assert_allclose(clean.values, [28] * 400 + [35] * 3, atol=0.04)
