"""Acceleration: its magnitude, steps and jolts, by the rules of EDA Explorer (Taylor et al. 2015)."""

from dataclasses import replace

import numpy as np

from diurna.core.arrays import Floats, Ints
from diurna.core.channels import ACCELERATION, NO_OTHER_AXIS
from diurna.core.quality import Note
from diurna.core.recording import Signal, Signals, drop_missing
from diurna.settings.wrist import WristSettings
from diurna.signals.resampling import find_runs, low_pass

SLOWEST_STEP_RATE_HZ = 4
STEP_JOLT_G = 0.3
STEP_REACH_S = 0.5
STEP_FILTER_S = 32


def acceleration_magnitude(signals: Signals) -> tuple[Signal, list[Note]]:
    """The length of the acceleration vector, gravity included.

    Parameters
    ----------
    signals : dict of str to Signal
        `acc_x_g`, `acc_y_g` and `acc_z_g`, in g. Without all three, `acc_g` is taken as it is.

    Returns
    -------
    magnitude : Signal
        `acc_g`, in g. A time at which any axis is missing is left out.
    notes : list of Note
        How many samples were dropped, and why.

    Examples
    --------
    >>> import diurna
    >>> axes = {"acc_x_g": [0.0], "acc_y_g": [3.0], "acc_z_g": [4.0]}
    >>> signals = {name: diurna.Signal.sampled(name, values, 0, 32) for name, values in axes.items()}
    >>> diurna.acceleration_magnitude(signals)[0].values
    array([5.])
    """
    axes = [signals[name] for name in ACCELERATION if name in signals]
    if len(axes) == 3:
        x, y, z = shared = at_shared_times(axes)
        squares = x.values * x.values
        squares += y.values * y.values
        squares += z.values * z.values
        magnitude = Signal("acc_g", x.time_ns, np.sqrt(squares, out=squares), x.clock)
        unmatched = [len(axis) - len(kept) for axis, kept in zip(axes, shared, strict=True)]
    else:
        magnitude = signals.get("acc_g", Signal("acc_g", np.empty(0, dtype=np.int64), np.empty(0)))
        unmatched = [len(axis) for axis in axes]
    magnitude, notes = drop_missing(magnitude)
    for axis, count in zip(axes, unmatched, strict=True):
        if count:
            notes.append(Note("dropped", "sample", NO_OTHER_AXIS, count, axis.channel))
    return magnitude, notes


def at_shared_times(axes: list[Signal]) -> list[Signal]:
    times = [axis.time_ns for axis in axes]
    if all(other is times[0] or np.array_equal(other, times[0]) for other in times[1:]):
        return axes
    # A day of these is large, so the axes share one array of times, and the shortest is copied only if it must be.
    shared_ns = min(times, key=len)
    for own_ns in times:
        if not (found := own_ns.take(own_ns.searchsorted(shared_ns), mode="clip") == shared_ns).all():
            shared_ns = shared_ns[found]
    return [
        axis
        if own_ns is shared_ns
        else replace(axis, time_ns=shared_ns, values=axis.values[own_ns.searchsorted(shared_ns)])
        for axis, own_ns in zip(axes, times, strict=True)
    ]


def jolts(magnitude: Signal) -> Floats:
    """Each sample's absolute change from the one before, in g. The first of a run has 0."""
    change_g = np.zeros(len(magnitude))
    np.subtract(magnitude.values[1:], magnitude.values[:-1], out=change_g[1:])
    change_g[find_runs(magnitude).bounds[:-1]] = 0
    return np.abs(change_g, out=change_g)


def find_steps(magnitude: Signal, settings: WristSettings | None = None) -> Ints:
    """Find steps as troughs in acceleration with a jolt beside them. This is an index of activity, not a pedometer.

    Parameters
    ----------
    magnitude : Signal
        The magnitude of acceleration in g, at 4 to 8 Hz. No step is found in a gap.
    settings : WristSettings, optional
        The thresholds and filters of docs/wrist.md.

    Returns
    -------
    ndarray of int64
        The time of each step, in nanoseconds.

    Examples
    --------
    >>> import numpy as np
    >>> import diurna
    >>> once_a_second = 1 + 0.8 * np.cos(2 * np.pi * np.arange(80) / 8)
    >>> len(diurna.find_steps(diurna.Signal.sampled("acc_g", once_a_second, 0, 8)))
    10
    """
    settings = settings or WristSettings()
    runs = find_runs(magnitude)
    strong = np.flatnonzero(jolts(magnitude) > STEP_JOLT_G)
    if not len(strong):
        return np.empty(0, dtype=np.int64)
    reach = max(round(STEP_REACH_S * runs.rate_hz), 1)
    near = np.zeros(len(magnitude), dtype=bool)
    run = np.searchsorted(runs.bounds, strong, side="right")
    first, last = runs.bounds[run - 1], runs.bounds[run] - 1
    for shift in range(-reach, reach):
        near[np.clip(strong + shift, first, last)] = True
    near[runs.bounds[:-1]] = near[runs.bounds[1:] - 1] = False
    # The long filter is costly, so it runs only where a step could be, and on the sample to either side.
    at = np.flatnonzero(near | np.roll(near, 1) | np.roll(near, -1))
    smooth = low_pass(magnitude, settings.step_cutoff_hz, STEP_FILTER_S, at).values
    troughs = at[1:-1][(smooth[1:-1] < smooth[:-2]) & (smooth[1:-1] < smooth[2:])]
    return magnitude.time_ns[troughs[near[troughs]]]
