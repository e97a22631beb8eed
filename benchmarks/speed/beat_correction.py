"""100,000 real beats (MMASH) corrected, beside one pass of NeuroKit2's Lipponen & Tarvainen.

Both get the intervals as one series without gaps. Diurna's thresholds have a floor and a ceiling, and it looks at
every beat, so the two flag similar beats but not the same: the counts and their overlap are shown.
"""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import main, side_by_side
from diurna.settings.beats import BeatSettings
from diurna.signals.beats import beats_from_intervals, correct_beats


def real_intervals_ms(data: Path, count: int = 100_000) -> np.ndarray:
    rr_ms = np.concatenate([pd.read_csv(data / f"mmash/user_{n}/RR.csv")["ibi_s"] * 1000 for n in (1, 2)]).round()
    return rr_ms[(rr_ms >= 200) & (rr_ms <= 3000)][:count]


def measure(data: Path) -> dict:
    import neurokit2

    beats = beats_from_intervals(real_intervals_ms(data), BeatSettings(correct=False))
    peaks_ms = beats.time_ns // 1_000_000

    def peer():
        with warnings.catch_warnings(action="ignore"):
            return neurokit2.signal_fixpeaks(peaks_ms, sampling_rate=1000, iterative=False)[0]

    ours, theirs = correct_beats(beats, "rr_ms"), peer()
    flagged = np.unique(np.concatenate([theirs[kind] for kind in ("ectopic", "missed", "extra", "longshort")]))
    at = np.searchsorted(ours.time_ns, beats.time_ns[flagged.astype(int)])
    counts = {"diurna_flagged": int(ours.corrected.sum()), "peer_flagged": len(flagged)}
    counts["share_of_peers_also_flagged"] = float(ours.corrected[at].mean())
    return side_by_side(lambda: correct_beats(beats, "rr_ms"), peer) | counts


if __name__ == "__main__":
    main(measure)
