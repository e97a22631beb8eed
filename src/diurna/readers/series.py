"""Signals from what devices store instead of timed samples: intervals, spans and placeholders."""

import numpy as np
import pandas as pd

from diurna.core.arrays import Floats, Ints, places_in_runs
from diurna.core.recording import MILLISECOND_NS, MINUTE_NS, SECOND_NS, Clock, Signal
from diurna.readers.limits import MAX_EXPANDED_SAMPLES, refuse_above

# More than the jitter of a radio link or of timestamps in whole seconds.
REANCHOR_NS = 1.5 * SECOND_NS
# Among this many beats, at least one arrives with next to no delay.
PROMPT_WITHIN = 30


def summed_ns(rr_ms: Floats) -> Ints:
    """The time from the first beat to the end of each interval."""
    return np.asarray(np.rint(np.cumsum(rr_ms) * MILLISECOND_NS), dtype=np.int64)


def anchored(elapsed_ns: Ints, arrival_ns: Ints, prompt_within: int = PROMPT_WITHIN) -> Ints:
    """Times with the sensor's exact spacing, placed by when the samples arrived and placed anew after each gap."""
    if not len(elapsed_ns):
        return elapsed_ns
    # Of the samples that arrive together, the last has waited least.
    lasts = np.flatnonzero(np.append(np.diff(arrival_ns), 1))
    lag_ns = np.repeat((arrival_ns - elapsed_ns)[lasts], np.diff(lasts, prepend=-1))
    # Samples arrive late and never early, so the least lag ahead is the true one.
    least_ns = pd.Series((lag_ns - lag_ns[0])[::-1]).rolling(prompt_within, min_periods=1).min().to_numpy()[::-1]
    changes = np.flatnonzero(np.diff(least_ns)) + 1
    starts, anchors = [0], [least_ns[0]]
    for index, lag in zip(changes.tolist(), least_ns[changes].tolist(), strict=True):
        if abs(lag - anchors[-1]) > REANCHOR_NS:
            starts.append(index)
            anchors.append(lag)
    time_ns = elapsed_ns + lag_ns[0] + np.repeat(np.array(anchors, np.int64), np.diff(starts, append=len(elapsed_ns)))
    # Where the sensor's clock ran ahead, a few samples share a time and so keep their order.
    latest_ns = np.maximum.accumulate(time_ns)
    return np.where(latest_ns - time_ns < MINUTE_NS, latest_ns, time_ns)


def without_zero_rates(signals: list[Signal]) -> list[Signal]:
    """Devices write a heart rate of 0 where they found none."""
    return [signal.take(signal.values != 0) if signal.channel == "hr_bpm" else signal for signal in signals]


def spanned_minutes(name: str, first: Ints, stop: Ints) -> tuple[Ints, Ints]:
    """Every minute of each span, counted from 1970, and before it the number of its span."""
    lengths = np.maximum(stop - first, 0)
    refuse_above(lengths.sum(), MAX_EXPANDED_SAMPLES, "minutes in its intervals", name)
    span = np.repeat(np.arange(len(first)), lengths)
    return span, first[span] + places_in_runs(lengths)


def sleep_by_minute(name: str, spans: list[tuple[int, int, bool]], clock: Clock) -> Signal:
    """`asleep` at the start of each minute, from spans of (start_ns, end_ns, asleep). Later spans win."""
    start_ns, end_ns, asleep = np.array(spans, dtype=np.int64).reshape(-1, 3).T
    span, minutes = spanned_minutes(name, -(-start_ns // MINUTE_NS), -(-end_ns // MINUTE_NS))
    minutes, latest = np.unique(minutes[::-1], return_index=True)
    return Signal("asleep", minutes * MINUTE_NS, asleep[span][::-1][latest].astype(np.float64), clock)
