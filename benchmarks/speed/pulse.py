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

    # We time the upstroke and NeuroKit2 the peak, so each of our clean intervals should hold one of its beats.
    ours, peaks_s = detect_pulse(ppg), peer() / RATE_HZ
    ends_s = ours.time_ns / SECOND_NS
    peaks_inside = np.searchsorted(peaks_s, ends_s) - np.searchsorted(peaks_s, ends_s - ours.rr_ms / 1000)
    agreement = np.mean(peaks_inside[ours.confidence > 0.9] == 1)
    assert agreement > 0.95, agreement
    return side_by_side(lambda: detect_pulse(ppg), peer) | {"samples": len(wave), "agreement": agreement}


if __name__ == "__main__":
    main(measure)
