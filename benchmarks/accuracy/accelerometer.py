"""Simulated days from a miscalibrated 100 Hz wrist sensor, as an Axivity file: wear, sleep, ENMO and peak memory."""

from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import timed_python
from tests.readers.research_files import cwa_bytes

START, RATE_HZ, NOISE_G = pd.Timestamp("2024-05-06"), 100, 0.011
GAINS, OFFSETS_G = np.array([1.03, 0.97, 1.02]), np.array([0.04, -0.03, 0.05])
ASLEEP_FROM_H, ASLEEP_TO_H, OFF_FROM_H, OFF_TO_H = 23, 7, 14, 17
DAYS_WITH_TIME_OFF = (1, 4)


def simulated_day(rng: np.random.Generator, taken_off: bool) -> tuple[np.ndarray, np.ndarray]:
    """A day's samples in 256ths of a g, and each minute's ENMO as a perfect sensor with no noise would give it."""
    hour = np.arange(1440) / 60
    asleep, off = (hour >= ASLEEP_FROM_H) | (hour < ASLEEP_TO_H), (hour >= OFF_FROM_H) & (hour < OFF_TO_H) & taken_off
    moves = ~off & (rng.random(1440) < np.where(asleep, 0.05, 0.85))
    swing_g = moves * np.where(asleep, 0.05, rng.uniform(0.03, 0.4, 1440))
    postures = rng.normal(size=(1441, 3))[moves.cumsum()]
    postures /= np.linalg.norm(postures, axis=1, keepdims=True)
    wave = np.sin(2 * np.pi * 1.9 * np.arange(60 * RATE_HZ) / RATE_HZ)[:, None]
    noise_g = rng.normal(0, NOISE_G, (10 * len(wave), 3))
    minutes = []
    for posture, swing in zip(postures, swing_g, strict=True):
        noise = noise_g[(first := rng.integers(9 * len(wave))) : first + len(wave)]
        minutes.append(np.rint(256 * ((posture * (1 + swing * wave) - OFFSETS_G) / GAINS + noise)).astype(np.int16))
    return np.concatenate(minutes), swing_g / np.pi


def write_days(path: Path, days: int) -> np.ndarray:
    rng, enmo_g = np.random.default_rng(0), []
    with path.open("wb") as file:
        for day in range(days):
            samples, true_g = simulated_day(rng, day in DAYS_WITH_TIME_OFF)
            content = cwa_bytes(86_400 * day + np.arange(len(samples) // 80) * 80 / RATE_HZ, samples, START)
            file.write(content[1024 if day else 0 :])
            enmo_g.append(true_g)
    return np.concatenate(enmo_g)


def measure(data: Path, work: Path) -> dict:
    memory = {}
    for days in (2, 7):
        true_g = write_days(path := work / f"{days}.cwa", days)
        memory[f"{days} days"] = {
            "file_mb": path.stat().st_size / 1e6,
            "features_mb": timed_python("-m", "diurna", "features", path, "--out", work / f"out{days}")["peak_mb"],
            "read_mb": timed_python("-c", "import diurna, sys; diurna.read(sys.argv[1])", path)["peak_mb"],
        }
    hours, table, people = (pd.read_parquet(work / "out7" / f"{name}.parquet") for name in ("hours", "days", "people"))
    off = hours["hour"].between(OFF_FROM_H, OFF_TO_H - 1) & np.isin(hours.index // 24, DAYS_WITH_TIME_OFF)
    asleep = ~hours["hour"].between(ASLEEP_TO_H, ASLEEP_FROM_H - 1)
    error_mg = 1000 * (hours["enmo_g"] - true_g.reshape(-1, 60).mean(axis=1))
    return {
        "memory": memory,
        "off_found": 1 - hours["worn"][off].mean(),
        "worn_kept": hours["worn"][~off].mean(),
        "enmo_error_asleep_mg": error_mg[asleep].abs().mean(),
        "enmo_error_awake_mg": error_mg[~asleep].abs().mean(),
        "onset_error_min": 60 * (table["sleep_onset_h"] - (ASLEEP_FROM_H - 24)).abs().mean(),
        "wake_error_min": 60 * (table["sleep_wake_h"] - ASLEEP_TO_H).abs().mean(),
        "rhythm": people.iloc[0][["rhythm_channel", "interdaily_stability", "relative_amplitude"]].to_dict(),
        "nights": int(table["sleep_length_h"].count()),
    }


PARTS = {"all": measure}
