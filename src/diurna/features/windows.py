"""The table of windows: for each, its quality, why it was refused, and its features."""

from typing import Any

import numpy as np
import pandas as pd

from diurna.core.arrays import Bools, Floats, Ints
from diurna.core.kernels import kernel, kernel_input
from diurna.core.quality import Cause
from diurna.core.recording import SECOND_NS
from diurna.features.catalogue.windows import AUTONOMIC, SPECTRAL, TIME_DOMAIN, WINDOW_S
from diurna.features.hrv import time_domain
from diurna.features.hrv_spectrum import band_powers
from diurna.features.sai_pai import sai_pai_columns
from diurna.settings.beats import BeatSettings
from diurna.signals.beats import Beats
from diurna.signals.irregular_rhythm import LEAST_CONFIDENCE

# The share of a window's intervals that may lie in irregular pieces.
MOST_IRREGULAR = 1 / 3
# The share of its intervals, and of their time, that may be repairs. One ectopic beat in four makes it half.
MOST_CORRECTED = 0.55
# With more repairs, a window needs this many differences between intervals that are sure.
ENOUGH_DIFFERENCES = 20


def feature_columns(settings: BeatSettings) -> list[str]:
    """The features in a table of windows. `features.norms` adds those that depend on a norm."""
    return [feature.name for feature in (*TIME_DOMAIN, *SPECTRAL, *(AUTONOMIC if settings.sai_pai != "off" else ()))]


def recording_windows(beats: Beats, settings: BeatSettings) -> pd.DataFrame:
    """HRV in consecutive 90 s windows over continuous beats, and in one window on each shorter burst.

    Parameters
    ----------
    beats : Beats
        Intervals in ms with their times, as `find_beats` or `beats_from_intervals` gives them.
    settings : BeatSettings
        When a window is refused, and whether SAI and PAI are added.

    Returns
    -------
    pandas.DataFrame
        A row a window, with the columns of `beat_windows`. Windows start afresh after a gap of over 90 s, which gets no
        rows. Nor does the last part of a stretch, if it fills under nine tenths of a window.

    Examples
    --------
    >>> import numpy as np
    >>> from diurna import BeatSettings, beats_from_intervals, recording_windows
    >>> settings = BeatSettings(correct=False)
    >>> beats = beats_from_intervals(np.tile([790.0, 810.0], 120), settings)
    >>> recording_windows(beats, settings)["rmssd_ms"].tolist()
    [20.0, 20.0]
    """
    return beat_windows(beats, consecutive_starts_ns(beats.time_ns, WINDOW_S), settings)


def consecutive_starts_ns(time_ns: Ints, window_s: int) -> Ints:
    """Where windows start over samples at these times, by the rules of `recording_windows`."""
    window_ns = window_s * SECOND_NS
    breaks = np.flatnonzero(np.diff(time_ns) > window_ns)
    begins_ns = np.append(time_ns[:1], time_ns[breaks + 1]) // SECOND_NS * SECOND_NS
    ends_ns = np.append(time_ns[breaks], time_ns[-1:])
    counts = np.maximum((ends_ns - begins_ns + window_ns // 10) // window_ns, 1)
    earlier = np.cumsum(counts) - counts
    return np.asarray(np.repeat(begins_ns - earlier * window_ns, counts) + np.arange(counts.sum()) * window_ns)


def beat_windows(beats: Beats, starts_ns: Ints, settings: BeatSettings, length_s: float = WINDOW_S) -> pd.DataFrame:
    """HRV in windows that start at given times. A window holds the intervals that end in it.

    Parameters
    ----------
    beats : Beats
        Intervals in ms with their times, as `find_beats` or `beats_from_intervals` gives them.
    starts_ns : array of int
        Nanoseconds since 1970 in UTC.
    settings : BeatSettings
        When a window is refused, and whether SAI and PAI are added.
    length_s : float
        The length of each window.

    Returns
    -------
    pandas.DataFrame
        `start`, `end` (UTC), `quality`, `reason`, `coverage`, `n_beats`, `n_corrected` and the features, whose names
        end in their units. `coverage` is the share of a window that its intervals cover, and `quality` the same with
        each weighted by its confidence. `reason` is empty unless the window is refused, and its features are then NaN.

    Examples
    --------
    >>> import numpy as np
    >>> from diurna import BeatSettings, beat_windows, beats_from_intervals
    >>> settings = BeatSettings(correct=False)
    >>> beats = beats_from_intervals(np.tile([790.0, 810.0], 120), settings)
    >>> beat_windows(beats, beats.time_ns[0] + np.array([0, 600]) * 10**9, settings)["reason"].tolist()
    ['', 'no beats']
    """
    starts_ns = np.asarray(starts_ns, dtype=np.int64)
    ends_ns = starts_ns + round(length_s * SECOND_NS)
    times = {
        name: pd.DatetimeIndex(moments_ns.view("datetime64[ns]"), tz="UTC")
        for name, moments_ns in (("start", starts_ns), ("end", ends_ns))
    }
    columns = window_columns(beats, starts_ns, ends_ns, settings)
    return pd.DataFrame(times | columns | {"reason": pd.array(columns["reason"], dtype="str")}, copy=False)


def window_columns(beats: Beats, starts_ns: Ints, ends_ns: Ints, settings: BeatSettings) -> dict[str, Any]:
    """The columns of `beat_windows` after `start` and `end`, for windows of any lengths."""
    firsts, lasts = np.searchsorted(beats.time_ns, starts_ns), np.searchsorted(beats.time_ns, ends_ns)
    sizes, length_ms = lasts - firsts, (ends_ns - starts_ns) / 1e6
    totals = np.zeros((5, len(sizes)))
    flags = kernel_input(beats.follows, bool), kernel_input(beats.corrected, bool)
    _tally(kernel_input(beats.rr_ms, float), kernel_input(beats.confidence, float), *flags, firsts, lasts, totals)
    covered_ms, trusted_ms, repairs, repaired_ms, sure_differences = totals
    quality, reasons = np.minimum(trusted_ms / length_ms, 1), np.full(len(sizes), "", object)
    irregular = (repairs > MOST_CORRECTED * sizes) | (repaired_ms > MOST_CORRECTED * covered_ms)
    irregular &= sure_differences < ENOUGH_DIFFERENCES
    irregular |= _count(beats.irregular_ns, starts_ns, ends_ns) > MOST_IRREGULAR * sizes
    reasons[quality < settings.min_quality] = Cause.UNCERTAIN_BEATS
    reasons[irregular] = Cause.IRREGULAR
    reasons[sizes < settings.min_beats] = Cause.FEW_BEATS
    reasons[sizes == 0] = Cause.NO_BEATS
    refused = (quality < settings.min_quality) | (sizes < settings.min_beats) | irregular
    for cause, dropped_ns in beats.dropped.items():
        reasons[refused & (_count(dropped_ns, starts_ns, ends_ns) > sizes)] = cause

    usable_sizes = np.where(refused, 0, sizes)
    columns = {
        "quality": quality,
        "reason": reasons,
        "coverage": np.minimum(covered_ms / length_ms, 1),
        "n_beats": sizes,
        "n_corrected": repairs.astype(np.int64),
        **time_domain(beats, firsts, usable_sizes),
        **band_powers(beats, firsts, usable_sizes),
    }
    if settings.sai_pai != "off":
        columns |= sai_pai_columns(beats, firsts, usable_sizes, scaled=settings.sai_pai == "scaled")
    return columns


def _count(ordered: Ints, starts: Ints, ends: Ints) -> Ints:
    return np.searchsorted(ordered, ends) - np.searchsorted(ordered, starts)


@kernel()
def _tally(
    rr_ms: Floats, confidence: Floats, follows: Bools, corrected: Bools, firsts: Ints, lasts: Ints, totals: Floats
) -> None:
    for window in range(len(firsts)):
        covered_ms = trusted_ms = repairs = repaired_ms = sure_differences = 0.0
        own = slice(firsts[window], lasts[window])
        own_ms, trust, joined, repaired = rr_ms[own], confidence[own], follows[own], corrected[own]
        trust_before = confidence[firsts[window] - 1] if len(own_ms) else 0.0
        for i in range(len(own_ms)):
            covered_ms, trusted_ms = covered_ms + own_ms[i], trusted_ms + own_ms[i] * trust[i]
            repairs, repaired_ms = repairs + repaired[i], repaired_ms + own_ms[i] * repaired[i]
            sure_differences += joined[i] & (trust[i] >= LEAST_CONFIDENCE) & (trust_before >= LEAST_CONFIDENCE)
            trust_before = trust[i]
        for row, total in enumerate((covered_ms, trusted_ms, repairs, repaired_ms, sure_differences)):
            totals[row, window] = total
