"""The beats of a very large day are found in pieces. Here the pieces are tiny."""

import numpy as np
import pandas as pd
import pytest

import diurna
from diurna.features import long_waves, new_days
from diurna.features.refresh import refresh_person

SECONDS = np.arange(200 * 1200) / 200
BEATS = 1.2 * SECONDS + 0.03 * np.sin(1.5 * SECONDS)
NOISE = np.random.default_rng(0).normal(size=len(SECONDS))
WAVES = {
    "ppg": np.exp(np.sin(2 * np.pi * BEATS)) + 0.005 * NOISE,
    "ecg_mv": np.exp(-(((BEATS % 1 - 0.5) / 0.015) ** 2)) + 0.005 * NOISE,
}


def person_with(study, settings=(), seconds=SECONDS, **channels):
    (study / "recordings/p1").mkdir(parents=True)
    time = pd.to_datetime(seconds, unit="s", origin="2024-05-06")
    pd.DataFrame({"time": time} | channels).to_parquet(study / "recordings/p1/a.parquet")
    return diurna.build_features(diurna.open_study(study, {"timezone": "UTC", **dict(settings)})).person("p1")


def in_small_pieces(monkeypatch, whole_day_samples=1000):
    monkeypatch.setattr(new_days, "WHOLE_DAY_SAMPLES", whole_day_samples)
    monkeypatch.setattr(long_waves, "PIECE_NS", 400 * 10**9)


@pytest.mark.parametrize("channel", WAVES)
def test_a_large_day_gives_its_beats_in_pieces_as_it_does_whole(tmp_path, monkeypatch, channel):
    whole = person_with(tmp_path / "whole", **{channel: WAVES[channel]}).windows
    in_small_pieces(monkeypatch)
    monkeypatch.setattr(long_waves, "MARGIN_NS", 60 * 10**9)
    in_pieces = person_with(tmp_path / "pieces", **{channel: WAVES[channel]}).windows
    assert len(whole) == 13
    assert whole["trusted_hr_bpm"].to_numpy() == pytest.approx(72, abs=0.1)
    pd.testing.assert_frame_equal(in_pieces, whole, rtol=0.01, atol=0.01)


def test_motion_that_fills_a_piece_keeps_its_heart_rate(tmp_path, monkeypatch):
    in_small_pieces(monkeypatch)
    shaken = WAVES["ppg"] + 20 * NOISE * (np.abs(SECONDS - 600) < 300)
    assert person_with(tmp_path, ppg=shaken).minutes["hr_bpm"][:20].notna().all()


def test_the_size_of_the_rest_of_a_day_leaves_its_start_as_it_is(tmp_path, monkeypatch):
    in_small_pieces(monkeypatch, 200_000)
    # With no margin, reading in pieces would show.
    monkeypatch.setattr(long_waves, "MARGIN_NS", 0)
    so_far = []
    for rows in (190_000, len(SECONDS)):
        person = person_with(tmp_path / str(rows), seconds=SECONDS[:rows], ecg_mv=WAVES["ecg_mv"][:rows])
        so_far.append(refresh_person(person.source, {"2024-05-06": 15})[0].windows)
    assert len(so_far[0]) == 10
    pd.testing.assert_frame_equal(*so_far, check_exact=True)


def test_a_large_day_without_the_wave_keeps_the_beats_of_the_device(tmp_path, monkeypatch):
    in_small_pieces(monkeypatch)
    rr_ms = 800 + 20 * NOISE[:1500]
    seconds = np.append(SECONDS[:5000], 86_400 + rr_ms.cumsum() / 1000)
    channels = {"ppg": np.append(WAVES["ppg"][:5000], rr_ms * np.nan), "rr_ms": np.append([np.nan] * 5000, rr_ms)}
    windows = person_with(tmp_path, {"beats": {"source": "pulse"}}, seconds, **channels).windows
    rates_bpm = windows.loc[windows["date"] == "2024-05-07", "trusted_hr_bpm"]
    assert rates_bpm.tolist() == pytest.approx([75] * 13, abs=1)
