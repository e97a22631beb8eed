import numpy as np
import pytest
from scipy import ndimage
from scipy import signal as scipy_signal

from diurna.core.recording import Signal
from diurna.settings.wrist import PAPER_WRIST, WristSettings
from diurna.signals.motion import acceleration_magnitude, find_steps, jolts

PAPER = WristSettings(**PAPER_WRIST)


def axes(**values):
    return {f"acc_{axis}_g": Signal.sampled(f"acc_{axis}_g", np.array(g), 0, 8) for axis, g in values.items()}


def test_magnitude_needs_all_three_axes_at_the_same_time():
    signals = axes(x=[1, 2, 0], y=[2, 3, 0], z=[2, 6, 1])
    assert list(acceleration_magnitude(signals)[0].values) == [3, 7, 1]
    signals["acc_y_g"] = signals["acc_y_g"].take(np.array([0, 2]))
    magnitude, notes = acceleration_magnitude(signals)
    assert list(magnitude.values) == [3, 1]
    assert {note.channel: note.count for note in notes} == {"acc_x_g": 1, "acc_z_g": 1}
    magnitude, notes = acceleration_magnitude(axes(x=[1, 1]))
    assert (len(magnitude), notes[0].count) == (0, 2)


@pytest.mark.parametrize(
    ("cadence_hz", "size_g", "settings", "steps"),
    [(1.8, 0.3, PAPER, 108), (1.8, 0.2, PAPER, 0), (1.8, 0.5, None, 108), (2.6, 0.5, None, 156)],
)
def test_steps_of_a_minutes_walk(cadence_hz, size_g, settings, steps):
    walk = 1 + size_g * np.sin(2 * np.pi * cadence_hz * np.arange(480) / 8 + 0.1)
    assert len(find_steps(Signal.sampled("acc_g", walk, 0, 8), settings)) == pytest.approx(steps, abs=1)


def test_steps_agree_with_filtering_every_sample():
    rng = np.random.default_rng(0)
    values = 1 + rng.normal(0, 1, 4800) * np.repeat(rng.choice([0.01, 0.1, 0.3], 120), 40)
    smooth = ndimage.convolve1d(values, scipy_signal.firwin(257, 2, fs=8), mode="nearest")
    change = np.abs(np.diff(values))
    expected = [
        i
        for i in range(1, len(values) - 1)
        if smooth[i - 1] > smooth[i] < smooth[i + 1] and change[max(i - 4, 0) : i + 4].max() > 0.3
    ]
    signal = Signal.sampled("acc_g", values, 0, 8)
    assert len(expected) > 200
    np.testing.assert_array_equal(find_steps(signal, PAPER), signal.time_ns[expected])


def test_falls_are_jolts_too_and_a_gap_is_none():
    signal = Signal.sampled("acc_g", np.r_[1, 1.5, 1, np.zeros(20), 3, 3], 0, 8)
    assert list(jolts(signal.take(signal.values > 0))) == [0, 0.5, 0.5, 0, 0]
