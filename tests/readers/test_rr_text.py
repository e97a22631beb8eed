import numpy as np
import pandas as pd
import pytest

from diurna.core.errors import DiurnaError
from diurna.readers.dispatch import read_recording
from diurna.settings.study import StudySettings

RR_MS = np.rint(np.random.default_rng(0).normal(800, 30, 300)).astype(int)
ENDS_S = np.cumsum(RR_MS) / 1000


@pytest.fixture
def read(tmp_path):
    def read(header, rows):
        (tmp_path / "a.csv").write_text("\n".join([header, *rows]) + "\n")
        return {signal.channel: signal for signal in read_recording(tmp_path / "a.csv", StudySettings()).signals}

    return read


@pytest.mark.parametrize(
    ("header", "rows", "channels"),
    [
        ("time,ppg", [f"{n * 10},{n % 7}" for n in range(200)], {"ppg"}),
        ("time, light", [f"{n},{n % 7}" for n in range(200)], {"light"}),
        ("time,reaction_ms", [f"{n},{value}" for n, value in enumerate(RR_MS)], {"reaction_ms"}),
        ("time,hrv", [f"10:{n:02}:00,{value}" for n, value in enumerate(RR_MS[:60])], {"hrv"}),
        (
            "time,rr_ms,hr_bpm",
            [f"{end},{rr},{60_000 / rr:.1f}" for end, rr in zip(ENDS_S, RR_MS, strict=True)],
            {"rr_ms", "hr_bpm"},
        ),
    ],
)
def test_a_plain_table_is_not_taken_for_a_list_of_beats(read, header, rows, channels):
    assert {name: len(signal) for name, signal in read(header, rows).items()} == dict.fromkeys(channels, len(rows))


@pytest.mark.parametrize("stated_s", [ENDS_S, ENDS_S - RR_MS / 1000], ids=["ends", "starts"])
def test_exact_times_keep_the_gap_of_one_missed_beat(read, stated_s):
    kept = np.arange(len(RR_MS)) != 100
    beats = read("time,rr_ms", [f"{time:.3f},{rr}" for time, rr in zip(stated_s[kept], RR_MS[kept], strict=True)])
    np.testing.assert_allclose(beats["rr_ms"].time_ns / 1e9, ENDS_S[kept], atol=1e-6)


@pytest.mark.parametrize(("rate_hz", "height"), [(100, 30), (25, 500)])
def test_a_bare_pulse_wave_is_not_taken_for_intervals(read, rate_hz, height):
    wave = 400 + height * np.exp(2 * np.sin(2 * np.pi * 1.1 * np.arange(3000) / rate_hz) - 2)
    with pytest.raises(DiurnaError, match="smooth wave"):
        read("", [f"{value:.0f}" for value in wave])


def test_slow_deep_breathing_is_no_pulse_wave(read):
    rr_ms = 800 + 200 * np.sin(2 * np.pi * np.arange(600) / 17)
    assert len(read("", [f"{value:.0f}" for value in rr_ms])["rr_ms"]) == 600


def test_a_name_that_suggests_another_signal_needs_a_word_for_beats(tmp_path):
    np.savetxt(tmp_path / "activity.txt", RR_MS, fmt="%d")
    with pytest.raises(DiurnaError, match="name suggests 'activity'"):
        read_recording(tmp_path / "activity.txt", StudySettings())
    np.savetxt(tmp_path / "activity.txt", RR_MS, fmt="%d", header="RR", comments="")
    np.testing.assert_array_equal(read_recording(tmp_path / "activity.txt", StudySettings()).signals[0].values, RR_MS)


def test_times_of_day_show_a_gap_after_midnight(read):
    ends_s = ENDS_S + 60 * (np.arange(len(RR_MS)) > 200)
    clock = pd.Timestamp("2024-01-01 23:58") + pd.to_timedelta(ends_s, unit="s")
    beats = read("", [f"{time:%H:%M:%S}\t{rr}\tN" for time, rr in zip(clock, RR_MS, strict=True)])["rr_ms"]
    np.testing.assert_array_equal(beats.values, RR_MS)
    np.testing.assert_allclose(beats.time_ns / 1e9, ends_s, atol=1.5)


@pytest.mark.parametrize(
    ("header", "row"), [("Patient: X\nStart time: 10:00:00\nEnd header", "Q\t{}"), ("RR\tflag", "{}\t0")]
)
def test_holter_lists_with_labels_or_codes(read, header, row):
    np.testing.assert_array_equal(read(header, map(row.format, RR_MS))["rr_ms"].values, RR_MS)
