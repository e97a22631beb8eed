"""Simulated rhythms with a known sinus RMSSD, and the annotated beats of MIT-BIH."""

import numpy as np
import pytest

import diurna
from benchmarks.accuracy.rhythm import mitdb_windows, shares
from diurna.core.quality import Cause
from diurna.core.recording import Signal
from diurna.study.simulation.heartbeats import pulse_wave

SETTINGS = diurna.BeatSettings()


def sinus(mean_ms=850, depth_ms=35, breath_beats=4.7, count=900):
    rng = np.random.default_rng(0)
    phase = 2 * np.pi * np.cumsum(rng.normal(1, 0.15, count)) / breath_beats
    return mean_ms + depth_ms * (np.sin(phase) + rng.normal(0, 0.2, count))


def patternless(mean_ms, variation, count=900):
    return mean_ms * np.exp(np.random.default_rng(0).normal(0, variation, count))


def windows(rr_ms, settings=SETTINGS):
    return diurna.recording_windows(diurna.beats_from_intervals(rr_ms, settings), settings)


def from_pulse(rr_ms):
    beats = Signal("rr_ms", np.cumsum(rr_ms * 1e6).astype(np.int64), rr_ms)
    wave = pulse_wave(beats, 64, np.random.default_rng(0))
    return diurna.recording_windows(diurna.find_beats({"ppg": wave}, SETTINGS), SETTINGS)


def rmssd(rr_ms):
    return np.sqrt(np.mean(np.diff(rr_ms) ** 2))


@pytest.mark.parametrize("every", [10, 6, 4])
@pytest.mark.parametrize("pause", [0.35, 0.08], ids=["full pause", "reset"])
def test_ectopic_beats_leave_the_sinus_rmssd(every, pause):
    rr_ms = sinus()
    rr_ms[3::every] *= 0.65
    rr_ms[4::every] *= 1 + pause
    found = windows(rr_ms)
    assert (found["reason"] == "").all()
    assert found["rmssd_ms"].median() == pytest.approx(rmssd(sinus()), rel=0.12)


def test_a_spell_of_alternating_beats_does_not_raise_the_rmssd():
    rr_ms = sinus()
    rr_ms[130:170] *= np.tile([0.65, 1.35], 20)
    assert windows(rr_ms)["rmssd_ms"][1] == pytest.approx(rmssd(sinus()), rel=0.2)


@pytest.mark.parametrize("pattern", [[0.65, 1.35], [1, 0.65, 1.35]])
def test_frequent_spells_of_ectopic_beats_leave_the_rmssd_of_the_beats_between(pattern):
    rr_ms = sinus() * np.resize([*pattern * (24 // len(pattern)), *[1] * 13], 900)
    found = windows(rr_ms)
    assert (found["reason"] == "").all()
    assert found["rmssd_ms"].median() == pytest.approx(rmssd(sinus()), rel=0.15)


def test_runs_of_fast_beats_between_long_pauses_are_no_sinus_rhythm():
    rng = np.random.default_rng(0)
    rr_ms = np.where(rng.random(900) < 0.15, rng.uniform(1700, 2900, 900), rng.normal(735, 10, 900))
    assert (windows(rr_ms)["reason"] == Cause.IRREGULAR).all()


def test_many_ectopic_beats_that_are_hardly_early_leave_no_hrv():
    """Those that are found show that others are not: the RMSSD of the rest would be too high."""
    rr_ms, rng = sinus(600, 12), np.random.default_rng(0)
    shares_early = rng.uniform(0.03, 0.14, 150)
    rr_ms[2::6] *= 1 - shares_early
    rr_ms[3::6] *= 1 + shares_early
    assert (windows(rr_ms)["reason"] == Cause.IRREGULAR).mean() > 0.6


@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize("pattern", [[0.65, 1.35], [0.85, 1.15], [0.65, 1.08], [1, 0.65, 1.35], [1, 0.7, 1.05]])
def test_every_second_or_third_beat_early_leaves_no_hrv_and_a_reason(pattern, first):
    found = windows((sinus() * np.resize(pattern, 900))[first:])
    assert (found["reason"] == Cause.IRREGULAR).all()
    assert found[["rmssd_ms", "sdnn_ms", "mean_hr_bpm"]].isna().all(axis=None)


@pytest.mark.parametrize("multiples", [[3, 4], [2, 4], [2, 3, 4]])
def test_intervals_that_switch_between_levels_are_irregular(multiples):
    rng = np.random.default_rng(0)
    found = windows(210 * rng.choice(multiples, 3000) + rng.normal(0, 8, 3000))
    assert (found["reason"] == Cause.IRREGULAR).mean() > 0.75


def test_two_premature_beats_are_not_merged_into_one():
    rr_ms = sinus() * np.resize([1] * 17 + [0.52, 0.48, 1.3], 900)
    assert len(diurna.beats_from_intervals(rr_ms[:-5], SETTINGS)) == 895
    assert windows(rr_ms)["rmssd_ms"].median() == pytest.approx(rmssd(sinus()), rel=0.12)


def test_among_ectopic_beats_a_pause_shows_one_that_was_not_early():
    rr_ms = sinus(600, 15) * np.resize(([1] * 8 + [0.7, 1.3]) * 3 + [1] * 9 + [1.28], 900)
    assert windows(rr_ms)["rmssd_ms"].median() == pytest.approx(rmssd(sinus(600, 15)), rel=0.15)


def test_the_start_and_end_of_exercise_are_left_alone():
    rr_ms = sinus() * np.interp(np.arange(900), [200, 230, 330, 600, 630, 900], [1, 0.65, 0.45, 0.45, 0.6, 0.85])
    found = windows(rr_ms)
    assert (found["reason"] == "").all()
    assert found["n_corrected"].sum() < 10


@pytest.mark.parametrize("correct", [True, False])
@pytest.mark.parametrize(("mean_ms", "variation"), [(480, 0.15), (680, 0.13), (750, 0.3), (1050, 0.2)])
def test_a_patternless_rhythm_has_no_hrv_and_a_reason(mean_ms, variation, correct):
    found = windows(patternless(mean_ms, variation), diurna.BeatSettings(correct=correct))
    assert (found["reason"] == Cause.IRREGULAR).all()
    assert found[["rmssd_ms", "sdnn_ms", "hf_ms2"]].isna().all(axis=None)
    assert found["quality"].mean() < 0.1


def test_only_the_irregular_part_of_a_recording_is_refused():
    found = windows(np.r_[sinus(count=424), patternless(700, 0.18, 506), sinus(count=424)])
    assert (found["reason"] == Cause.IRREGULAR).tolist() == [False] * 4 + [True] * 4 + [False] * 4


@pytest.mark.parametrize("breath_beats", [3, 4, 5.5, 8, 12])
@pytest.mark.parametrize(("mean_ms", "depth_ms"), [(750, 60), (950, 110), (1150, 150)])
def test_deep_breathing_is_not_irregular(mean_ms, depth_ms, breath_beats):
    rr_ms = sinus(mean_ms, depth_ms, breath_beats)
    found = windows(rr_ms)
    assert (found["reason"] == "").all()
    assert found["rmssd_ms"].median() == pytest.approx(rmssd(rr_ms), rel=0.25)


def test_a_clear_pulse_wave_is_judged_as_intervals_are():
    assert (from_pulse(sinus(950, 110, count=400))["reason"] == "").all()
    assert (from_pulse(patternless(750, 0.16, 500))["reason"] == Cause.IRREGULAR).mean() > 0.7


def test_mit_bih(data):
    found = shares(mitdb_windows(data))
    assert found["fibrillation"]["given"] <= 0.1
    assert found["clean"]["given"] >= 0.95
    assert found["ectopic"]["given"] >= 0.75
    assert found["ectopic_in_sinus_rhythm"]["given"] >= 0.75
    assert found["ectopic_in_sinus_rhythm"]["off"] <= 0.08
