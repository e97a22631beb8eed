"""Telling a waveform, whose mean says nothing of the body, from a level."""

import re

import numpy as np

from diurna.core.channels import KNOWN_CHANNELS
from diurna.core.recording import Signal
from diurna.settings.study import StudySettings

# A sensor that is said to run at 1 Hz may run a little slower.
SLOWEST_WAVE_HZ = 0.9
# No level needs this rate, though a logger may write one beside its waves.
FAST_HZ = 8
LONGEST_HALF_CYCLE_S = 4
WAVE_NAME = re.compile(
    r"(?<![a-z])(?:e[cekmo]g|[bp][pv][gp]|pleth|acc(?:el[a-z]*)?|gyro?[a-z]*|magn?|[agm]?[xyz]|lead|wave(?:form)?)"
    r"[xyz]?(?![a-z])"
)
LEVEL_NAME = re.compile(
    r"(?<![a-z])(?:hrv?|bpm|rate|sp?a?o2|lux|light|temp[a-z]*|eda|gsr|scl|counts?|enmo|quality|std|sd)(?![a-z])"
)


def is_waveform(signal: Signal, settings: StudySettings) -> bool:
    """Whether a sorted channel of the user's own is one, by its rate, name or shape. A declared `kind` says no."""
    name = signal.channel.lower()
    if name in KNOWN_CHANNELS or settings.channel(signal.channel).kind or not signal.rate_hz >= SLOWEST_WAVE_HZ:
        return False
    if LEVEL_NAME.search(name):
        return False
    if WAVE_NAME.search(name):
        return True
    values = signal.values[:100_000]
    if signal.rate_hz >= FAST_HZ:
        # A slower value that is merely repeated on each row seldom changes.
        return bool(np.count_nonzero(np.diff(values)) * signal.rate_hz > len(values) or not np.ptp(signal.values))
    if len(values) < 60:
        return False
    # A wave such as breathing is unlike itself half a cycle later, whatever level it rides on.
    swing = values - values.mean()
    likeness = min(swing[lag:] @ swing[:-lag] for lag in range(1, round(LONGEST_HALF_CYCLE_S * signal.rate_hz) + 1))
    return bool(likeness < -0.5 * (swing @ swing) or abs(values.mean()) < 0.2 * values.std() < np.diff(values).std())
