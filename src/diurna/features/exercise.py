"""Which windows hold exercise. It raises heart rate and sweating as stress does, so no affect is read from them."""

import numpy as np
import pandas as pd

from diurna.core.arrays import Bools, Floats, Ints
from diurna.core.recording import MINUTE_NS, SECOND_NS, Signals, drop_missing
from diurna.features.sessions import edges_ns
from diurna.features.window_arrays import numbers_of

# A brisk walk, and the slowest purposeful one (Tudor-Locke et al. 2018). On a wrist, a walk often counts as no more.
BRISK_STEPS_PER_MIN, PURPOSEFUL_STEPS_PER_MIN = 100, 40
# Above the range of a heart at rest.
RAISED_BPM = 100
# Walking and running are steady. Other sports come in bursts as gestures do, but leave no pause.
STEADY_SHARE, UNBROKEN_SHARE = 0.5, 0.9
# On a bicycle or a machine the wrist moves little, so steady movement counts with a fast heart.
WORKING_BPM = 110
# Vigorous effort for a young adult (77% of the highest rate; Garber et al. 2011), which stress at rest seldom reaches.
VIGOROUS_BPM = 150
# Moderate effort (70%). Stress can reach it briefly, so it counts only towards a bout, and only with no accelerometer.
MODERATE_BPM = 135
# After this much exercise, a raised rate counts as recovery for this long.
LEAST_BOUT_NS, RECOVERY_NS = 4 * MINUTE_NS, 15 * MINUTE_NS


def is_exercise(windows: pd.DataFrame, recorded: pd.DataFrame) -> Bools:
    """Where there is effort, or the heart has not yet recovered from that in the consecutive `recorded` windows."""
    rate, motion = numbers_of(recorded, "trusted_hr_bpm"), numbers_of(recorded, "motion_log_g")
    moderate = (rate >= MODERATE_BPM) & np.isnan(motion)
    starts_ns, ends_ns = np.array(edges_ns(recorded))[:, _shows_effort(recorded) | moderate]
    so_far_ns, now_ns = np.append(0, np.cumsum(ends_ns - starts_ns)), edges_ns(windows)[0]
    until_now, until_then = (so_far_ns[ends_ns.searchsorted(at, "right")] for at in (now_ns, now_ns - RECOVERY_NS))
    recovers = (until_now - until_then >= LEAST_BOUT_NS) & (windows["trusted_hr_bpm"].to_numpy() >= RAISED_BPM)
    return np.asarray(_shows_effort(windows) | recovers)


def cadence(signals: Signals, starts_ns: Ints, ends_ns: Ints) -> Floats:
    """Steps a minute in each window. A count is spread evenly over the time that follows its stamp: the series' usual
    step, or up to the next."""
    if "steps" not in signals or len(steps := drop_missing(signals["steps"])[0]) < 2:
        return np.full(len(starts_ns), np.nan)
    from_ns = steps.time_ns - steps.time_ns[0]
    until_ns = np.minimum(from_ns + steps.step_ns, np.append(from_ns[1:], np.inf))
    so_far = np.cumsum(steps.values)
    corners = np.column_stack([from_ns, until_ns]).ravel(), np.column_stack([so_far - steps.values, so_far]).ravel()
    at_start, at_end = (np.interp(edge_ns - steps.time_ns[0], *corners) for edge_ns in (starts_ns, ends_ns))
    return np.asarray(60 * (at_end - at_start) / ((ends_ns - starts_ns) / SECOND_NS))


def _shows_effort(windows: pd.DataFrame) -> Bools:
    """Each sign counts where the table has its columns."""
    names = ["steps_per_min", "brisk_share", "steady_share", "steady_brisk_share", "trusted_hr_bpm"]
    steps, brisk, steady, steady_brisk, rate = (numbers_of(windows, name) for name in names)
    moves = (steps >= BRISK_STEPS_PER_MIN) | (steady_brisk >= STEADY_SHARE) | (brisk >= UNBROKEN_SHARE)
    walks = (steps >= PURPOSEFUL_STEPS_PER_MIN) & (rate >= RAISED_BPM)
    works = (steady >= STEADY_SHARE) & (rate >= WORKING_BPM)
    return np.asarray(moves | walks | works | (rate >= VIGOROUS_BPM))
