"""Heartbeats from a pulse wave (PPG).

Every upstroke is a candidate. The beats are the chain of candidates that is strongest and best keeps the
rate that `pulse_rate` tracks. A beat's time is that of its steepest rise, between samples.
"""

from dataclasses import dataclass, field

import numpy as np
from numba import njit

from diurna.core.arrays import Floats, Ints
from diurna.core.quality import Note
from diurna.core.recording import SECOND_NS, Signal
from diurna.signals.pulse_rate import block_sums, track_rate

LOWEST_RATE_HZ = 25
SHORTEST_S = 5
HOLE_S = 0.13
# The slope is smoothed by a narrow Gaussian, and a wide one takes breathing and drift out of it.
NARROW_S, WIDE_S = 0.04, 0.25
LEVEL_S = 2.0
# A candidate earns its strength, as a share of the usual upstroke's, less the price of being a beat.
USUAL_STRENGTH = 2.0
BEAT_PRICE = 0.3
RHYTHM_COST = 4.0
BREAK_COST = 1.5


@dataclass(frozen=True)
class PulseBeats:
    """Intervals, each at the beat that ends it. None spans a hole in the samples or a stretch with no pulse.

    `confidence`, from 0 to 1, is near 1 for a clean wave and low in motion, where only the rate can be trusted.
    """

    time_ns: Ints
    rr_ms: Floats
    confidence: Floats
    notes: list[Note] = field(default_factory=list)


def detect_pulse(ppg: Signal) -> PulseBeats:
    """The beats of a pulse wave of either polarity and any scale, sampled at 25 Hz or more, with sorted times.

    A signal that is no pulse wave gives no beats and a note with the likely cause.
    """
    rate_hz = ppg.rate_hz
    if cause := _why_no_pulse(ppg, rate_hz):
        return PulseBeats(np.empty(0, np.int64), np.empty(0), np.empty(0), _dropped("sample", cause, len(ppg)))
    factor = max(1, int(rate_hz / LOWEST_RATE_HZ))
    work_hz = rate_hz / factor
    holes = np.flatnonzero(np.diff(ppg.time_ns) > HOLE_S * SECOND_NS)
    slope, level = _slope(ppg.values, factor, holes, work_hz)
    # The wave rises faster than it falls.
    upright = slope / level
    if np.dot(upright * upright, upright) < 0:
        slope, upright = -slope, -upright
    frame_at, frame_period, frame_share = track_rate(np.maximum(upright, 0), work_hz)

    middle = slope[1:-1]
    peaks = np.flatnonzero((middle > slope[:-2]) & (middle >= slope[2:]) & (upright[1:-1] > 0.2)) + 1
    before, top, after = slope[peaks - 1], slope[peaks], slope[peaks + 1]
    position = peaks + (0.5 * (before - after) / (before - 2 * top + after)).astype(np.float64)
    period = np.interp(position, frame_at, frame_period)
    reward = np.minimum(upright[peaks] / USUAL_STRENGTH, 1).astype(np.float64) - BEAT_PRICE
    sample = (position + 1) * factor - 0.5
    run = np.searchsorted(holes, sample)
    ends, starts = _best_chain(position, period, reward, run)

    whole = sample.astype(np.int64)
    time_ns = ppg.time_ns[whole] + ((sample - whole) * (ppg.time_ns[whole + 1] - ppg.time_ns[whole])).astype(np.int64)
    likeness = _likeness(slope, position[starts], position[ends], period[ends])
    confidence = np.clip((likeness - 0.5) / 0.42, 0, 1)
    return PulseBeats(time_ns[ends], (time_ns[ends] - time_ns[starts]) / 1e6, confidence)


def _dropped(unit: str, reason: str, count: int) -> list[Note]:
    return [Note("dropped", unit, reason, count, "ppg")] if count else []


def _why_no_pulse(ppg: Signal, rate_hz: float) -> str:
    if len(ppg) < 2 or ppg.time_ns[-1] - ppg.time_ns[0] < SHORTEST_S * SECOND_NS:
        return f"the pulse wave is shorter than {SHORTEST_S} s"
    if not rate_hz >= 0.95 * LOWEST_RATE_HZ:
        return f"the pulse wave is sampled at under {LOWEST_RATE_HZ} Hz"
    return ""


def _slope(values: Floats, factor: int, holes: Ints, rate_hz: float) -> tuple[Floats, Floats]:
    """The band-passed slope between blocks of `factor` samples, and its local root mean square."""
    steps = np.diff(block_sums(values, factor)).astype(np.float32)
    steps[np.clip(np.concatenate([holes // factor, (holes + 1) // factor - 1]), 0, len(steps) - 1)] = 0
    reach = round(2.5 * WIDE_S * rate_hz)
    lag_s = np.arange(-reach, reach + 1) / rate_hz
    narrow, wide = np.exp(-0.5 * (lag_s / NARROW_S) ** 2), np.exp(-0.5 * (lag_s / WIDE_S) ** 2)
    slope = _convolve(steps, narrow / narrow.sum() - wide / wide.sum())
    taper = np.sqrt(np.hanning(round(LEVEL_S * rate_hz) | 1))
    return slope, np.sqrt(_convolve(slope * slope, taper / taper.sum()) + np.float32(1e-30))


def _convolve(values: Floats, taps: Floats) -> Floats:
    return _filter(np.pad(values, len(taps) // 2), taps.astype(np.float32))


@njit(cache=True, fastmath=True)
def _filter(padded: Floats, taps: Floats) -> Floats:
    """`np.correlate`, several times faster for short taps."""
    out = np.zeros(len(padded) - len(taps) + 1, np.float32)
    for start in range(0, len(out), 2048):
        part = out[start : start + 2048]
        for lag in range(len(taps)):
            tap, shifted = taps[lag], padded[start + lag :]
            for at in range(len(part)):
                part[at] += tap * shifted[at]
    return out


@njit(cache=True, fastmath=True)
def _best_chain(position: Floats, period: Floats, reward: Floats, run: Ints) -> tuple[Ints, Ints]:
    """The candidates that end and start each interval of the best chain, by dynamic programming."""
    count = len(position)
    score, previous, linked = np.zeros(count), np.zeros(count, np.int64), np.zeros(count, np.int64)
    settled, best, best_score = 0, -1, 0.0
    for this in range(count):
        # Candidates too far back to start an interval can still precede a break in the chain.
        while run[settled] != run[this] or position[this] - position[settled] > 1.8 * period[this]:
            if score[settled] > best_score:
                best, best_score = settled, score[settled]
            settled += 1
        score[this], previous[this] = best_score - BREAK_COST, best
        for other in range(settled, this):
            interval = position[this] - position[other]
            linked_score = score[other] - RHYTHM_COST * (interval - period[this]) ** 2 / (interval * period[this])
            if linked_score > score[this]:
                score[this], previous[this], linked[this] = linked_score, other, 1
        score[this] += reward[this]
    for other in range(settled, count):
        if score[other] > best_score:
            best, best_score = other, score[other]
    ends, first = np.zeros(count, np.int64), count
    while best >= 0:
        if linked[best]:
            first -= 1
            ends[first] = best
        best = previous[best]
    return ends[first:], previous[ends[first:]]


@njit(cache=True, fastmath=True)
def _likeness(slope: Floats, start: Floats, end: Floats, period: Floats) -> Floats:
    """How alike the two beats of each interval are in shape and size: 1 if equal, about 0 if unrelated."""
    likeness = np.zeros(len(start))
    for beat in range(len(start)):
        first, shift = int(start[beat]), end[beat] - start[beat]
        lag, part = int(shift), shift - int(shift)
        product, power = 0.0, 1e-30
        for at in range(
            max(0, first - int(0.3 * period[beat])), min(first + int(0.5 * period[beat]), len(slope) - lag - 1)
        ):
            later = (1 - part) * slope[at + lag] + part * slope[at + lag + 1]
            product += slope[at] * later
            power += slope[at] ** 2 + later**2
        likeness[beat] = 2 * product / power
    return likeness
