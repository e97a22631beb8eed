"""From an hour of real wrist pulse wave to beats, beside NeuroKit2's cleaning and peak finding."""

from pathlib import Path

import neurokit2 as nk
import numpy as np

from benchmarks.harness import main, side_by_side
from diurna.core.recording import SECOND_NS, Signal
from diurna.signals.pulse import detect_pulse

RATE_HZ = 64


def measure(data: Path) -> dict:
    wave = np.loadtxt(data / "stress_predict/S05/BVP.csv", skiprows=2)
    ppg = Signal.sampled("ppg", wave, 0, RATE_HZ)

    def peer() -> np.ndarray:
        return nk.ppg_findpeaks(nk.ppg_clean(wave, RATE_HZ), RATE_HZ)["PPG_Peaks"]

    # The methods differ, so they need agree only where the wave is clean. A peak follows its upstroke.
    ours, peaks_s = detect_pulse(ppg), peer() / RATE_HZ
    clean = ours.confidence > 0.9
    following = np.searchsorted(peaks_s, ours.time_ns[clean] / SECOND_NS).clip(1, len(peaks_s) - 1)
    agreement = np.mean(np.abs(1000 * np.diff(peaks_s)[following - 1] - ours.rr_ms[clean]) < 50)
    assert agreement > 0.95, agreement
    return side_by_side(lambda: detect_pulse(ppg), peer) | {"samples": len(wave), "agreement": agreement}


if __name__ == "__main__":
    main(measure)
