import numpy as np
import pandas as pd
import pytest

from diurna.core.recording import SECOND_NS, Signal
from diurna.features.sensor_windows import SENSORS, measure_windows, with_reasons
from diurna.settings import Settings

SECONDS = np.arange(0, 900, 1 / 32)


def last_minute(rate_bpm=70, **channels):
    """The window from 13 to 14 minutes, of signals that are given at 32 Hz."""
    signals = {name: Signal.sampled(name, values + 0 * SECONDS, 0, 32) for name, values in channels.items()}
    rr_ms = 60_000 / rate_bpm + 8 * np.sin(np.arange(15 * rate_bpm))
    signals["rr_ms"] = Signal("rr_ms", (rr_ms.cumsum() * 1e6).astype(np.int64), rr_ms)
    if "steps" in channels:
        signals["steps"] = Signal.sampled("steps", np.full(15, channels["steps"]), 0, 1 / 60)
    edges_ns = np.array([[780], [840]]) * SECOND_NS
    return with_reasons(measure_windows(signals, *edges_ns, Settings()), SENSORS).iloc[0]


def swing(size_g, hz=2):
    return 1 + size_g * np.sin(2 * np.pi * hz * SECONDS + 0.1)


def test_features_have_their_planted_values():
    row = last_minute(eda_us=np.exp(0.1 * SECONDS / 60), temp_c=34 - 0.2 * SECONDS / 60, acc_g=swing(0.05))
    expected = {
        "eda_log_us": 1.35,
        "eda_trend": np.arcsinh(10),
        "eda_log_rise": np.log(np.exp(1.4) - np.exp(1.3)),
        "eda_rising_share": 1,
        "eda_log_us_change_2min": 0.15,
        "eda_log_us_change_10min": 0.55,
        "temp_mean_c": 31.3,
        "temp_trend": np.arcsinh(-2),
        "motion_log_g": np.log(0.05 * 2 / np.pi + 0.005),
        "hr_log_bpm": np.log(70),
        "eda_responses_per_min": 0,
    }
    assert row[list(expected)].to_dict() == pytest.approx(expected, abs=0.01)
    assert np.isnan(row["pulse_log_amplitude"])


def test_a_window_rests_on_nothing_after_it():
    changed = np.where(SECONDS < 840, swing(0.05), swing(1))
    names = ["motion_log_g", "moving_share", "steady_share", "motion_log_g_change_2min"]
    assert last_minute(acc_g=changed)[names].tolist() == last_minute(acc_g=swing(0.05))[names].tolist()


@pytest.mark.parametrize(
    ("signals", "reason"),
    [
        ({"acc_g": swing(0.3)}, "exercise"),
        ({"acc_g": swing(0.06, 1.3), "rate_bpm": 125}, "exercise"),
        ({"rate_bpm": 160}, "exercise"),
        ({"steps": 115}, "exercise"),
        ({"steps": 50, "rate_bpm": 105}, "exercise"),
        ({"rate_bpm": 140}, ""),
        ({"steps": 20}, ""),
        ({"acc_g": swing(0.06, 1.3)}, ""),
        ({"acc_g": swing(0.4 * (SECONDS % 10 < 6)), "rate_bpm": 125}, ""),
    ],
    ids=[
        *("walking", "cycling", "a racing heart", "steps", "a walk counted at the wrist"),
        *("a minute of fear", "a few steps", "a bus ride", "a speech with gestures"),
    ],
)
def test_exercise_is_told_from_other_movement(signals, reason):
    assert last_minute(**signals)["reason"] == reason


def test_a_heart_that_is_still_fast_after_exercise_gets_no_probability():
    rates = [70, 160, 110, 70, 70, 160, 160, 160, 120, 105, 90, *[70] * 8, 110]
    starts = pd.date_range("2024-03-01", periods=len(rates), freq="90s", tz="UTC")
    windows = pd.DataFrame({"start": starts, "end": starts.shift(1), "trusted_hr_bpm": rates, "reason": ""})
    assert np.flatnonzero(with_reasons(windows, ["beats"])["reason"] != "").tolist() == [1, 5, 6, 7, 8, 9]
    assert with_reasons(windows[9:11], ["beats"], windows)["reason"].tolist() == ["exercise", ""]
    jog = windows.assign(trusted_hr_bpm=140)
    assert list(with_reasons(jog, ["beats"])["reason"]) == [""] * 3 + ["exercise"] * 17
    assert set(with_reasons(jog.assign(motion_log_g=-5), ["beats"])["reason"]) == {""}
