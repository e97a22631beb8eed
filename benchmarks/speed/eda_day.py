"""24 hours of the nurses' conductance, cleaned and its responses found, beside NeuroKit2's `eda_process`.

The work differs: NeuroKit2 also splits tonic from phasic, and keeps the peaks above a tenth of the largest.
Diurna also masks artifacts, and keeps the peaks above 0.02 µS. So the counts are shown, and are not the same.
"""

import warnings
from pathlib import Path

import neurokit2
import numpy as np

from benchmarks.harness import main, side_by_side
from benchmarks.speed.e4_day import day_of_rows
from diurna.core.recording import Signal
from diurna.signals.conductance import clean_conductance
from diurna.signals.responses import find_responses

RATE_HZ = 4


def our_count(values_us):
    return len(find_responses(clean_conductance(Signal.sampled("eda_us", values_us, 0, RATE_HZ))[0]))


def peer_count(values_us):
    with warnings.catch_warnings(action="ignore"):
        return len(neurokit2.eda_process(values_us, sampling_rate=RATE_HZ)[1]["SCR_Peaks"])


def measure(data: Path) -> dict:
    values_us = np.array(day_of_rows(data, "EDA"), dtype=float)
    counts = {
        f"{name}_responses": {"whole_day": count(values_us), "hour_by_hour": sum(map(count, values_us.reshape(24, -1)))}
        for name, count in (("diurna", our_count), ("peer", peer_count))
    }
    return side_by_side(lambda: our_count(values_us), lambda: peer_count(values_us)) | counts


if __name__ == "__main__":
    main(measure)
