import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from diurna.core.errors import DiurnaError
from diurna.core.recording import SECOND_NS
from diurna.figures.arousal import plot_arousal
from diurna.report.sentences.affect import describe_arousal
from diurna.study.simulation.heartbeats import Heart, pulse_wave, simulate_beats
from diurna.tasks.affect.model import builtin_model
from diurna.workflows.affect import arousal_over_time
from examples.train_arousal_model import train

START = pd.Timestamp("2024-03-01 23:45", tz="UTC")
AROUSED = np.repeat([0.0, 1, 0], [8, 4, 4])


def beats(arousal=AROUSED):
    starts_ns = START.value + np.arange(len(arousal)) * 90 * SECOND_NS
    return simulate_beats(Heart(), starts_ns, 90, np.random.default_rng(0), arousal=arousal)


def write(signal, path, zone="UTC"):
    times = pd.to_datetime(signal.time_ns, utc=True).tz_convert(zone)
    pd.DataFrame({"time": times, signal.channel: signal.values}).to_csv(path, index=False)
    return path


@pytest.mark.parametrize("channel", ["rr_ms", "ppg"])
def test_planted_arousal_is_found_in_consecutive_windows(tmp_path, channel):
    signal = beats() if channel == "rr_ms" else pulse_wave(beats(), 25, np.random.default_rng(0))
    table = arousal_over_time(write(signal, tmp_path / "in.csv"), "Asia/Tokyo", tmp_path / "out.csv")
    assert list(table["start"]) == list(pd.date_range(START, periods=16, freq="90s"))
    assert str(table["end"].dt.tz) == "Asia/Tokyo"
    assert list(table["p_aroused"] > 0.5) == list(AROUSED == 1)
    assert "relative to the rest of each session" in describe_arousal(table)[1]
    assert list(pd.read_csv(tmp_path / "out.csv").columns[:3]) == ["start", "end", "p_aroused"]
    assert (tmp_path / "out.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(("packet", "jitter_ms"), [(25, 0), (5, 30)])
def test_a_wave_stamped_by_the_packet_gives_the_same_beats(tmp_path, packet, jitter_ms):
    rng = np.random.default_rng(0)
    wave = pulse_wave(beats(), 25, rng)
    wave = wave.take(np.arange(len(wave)) // 2000 != 3)
    stamps_ns = wave.time_ns[::packet] + rng.integers(jitter_ms * 10**6 + 1, size=len(wave.time_ns[::packet]))
    in_packets = replace(wave, time_ns=stamps_ns.repeat(packet)[: len(wave)])
    exact, found = (arousal_over_time(write(signal, tmp_path / "in.csv")) for signal in (wave, in_packets))
    np.testing.assert_allclose(found["hr_bpm"], exact["hr_bpm"], atol=0.3)


def test_a_timer_that_starts_late_adds_no_empty_windows(tmp_path):
    signal = beats()
    seconds = (signal.time_ns - START.value) / SECOND_NS + 1000
    pd.DataFrame({"time": seconds, "rr_ms": signal.values}).to_csv(tmp_path / "in.csv", index=False)
    assert list(arousal_over_time(tmp_path / "in.csv")["start"]) == list(range(1000, 1000 + 16 * 90, 90))


def test_a_short_recording_is_judged_against_other_people(tmp_path):
    calm, tense = (arousal_over_time(write(beats(np.full(2, level)), tmp_path / "in.csv")) for level in (0.0, 2.0))
    assert set(calm["norm"]) == {"population"}
    assert calm["p_aroused"].max() < 0.5 < tense["p_aroused"].min()
    assert "no personal norm" in describe_arousal(calm)[1]


def test_a_gap_keeps_its_rows_and_shows_in_the_plot(tmp_path):
    signal = beats()
    signal = signal.take(np.abs(signal.time_ns - START.value - 270 * SECOND_NS) > 90 * SECOND_NS)
    table = arousal_over_time(write(signal, tmp_path / "in.csv", None))
    assert list(table["p_aroused"].isna()) == [row in (2, 3) for row in range(16)]
    assert table["reason"][2] == "no beats"
    assert table["start"][0] == START.tz_localize(None)
    np.testing.assert_array_equal(plot_arousal(table).axes[0].lines[0].get_ydata()[::3], table["p_aroused"])


def test_a_list_of_intervals_is_timed_in_seconds(tmp_path):
    np.savetxt(tmp_path / "rr.txt", beats().values, fmt="%d")
    table = arousal_over_time(tmp_path / "rr.txt", out=tmp_path / "out.csv")
    assert list(table["start"]) == list(range(0, 16 * 90, 90))
    assert list(table["p_aroused"] > 0.5) == list(AROUSED == 1)


def test_overlapping_uploads_in_a_folder_or_zip_count_once(tmp_path):
    signal, folder = beats(), tmp_path / "export"
    folder.mkdir()
    write(signal.take(slice(1000)), folder / "a.csv")
    write(signal.take(slice(700, None)), folder / "b.csv")
    whole = arousal_over_time(write(signal, tmp_path / "whole.csv"))
    for path in (folder, shutil.make_archive(folder, "zip", folder)):
        pd.testing.assert_frame_equal(arousal_over_time(path), whole)


@pytest.mark.parametrize(("column", "cause"), [("ppg", "looks like a heart rate"), ("hr_bpm", "It holds hr_bpm")])
def test_a_heart_rate_is_not_enough(tmp_path, column, cause):
    times = pd.date_range(START, periods=900, freq="s")
    pd.DataFrame({"time": times, column: 70 + np.arange(900) % 9}).to_csv(tmp_path / "in.csv", index=False)
    with pytest.raises(DiurnaError, match=cause):
        arousal_over_time(tmp_path / "in.csv")


def test_only_its_own_output_is_replaced(tmp_path):
    source = write(beats(), tmp_path / "in.csv")
    for _ in range(2):
        arousal_over_time(source, out=tmp_path / "out.csv")
    (tmp_path / "holiday.png").write_bytes(b"a photo")
    for name in ("in.csv", "holiday.csv"):
        with pytest.raises(DiurnaError):
            arousal_over_time(source, out=tmp_path / name)
    assert (tmp_path / "holiday.png").read_bytes() == b"a photo"


def test_the_built_in_model_is_the_one_that_its_script_trains(data, tmp_path):
    trained = train(data, tmp_path)[0].tasks["arousal"]
    for norm, head in builtin_model().tasks["arousal"].heads.items():
        assert head.population.features == trained.heads[norm].population.features
        np.testing.assert_allclose(head.scorer.weights_, trained.heads[norm].scorer.weights_, atol=0.02)
