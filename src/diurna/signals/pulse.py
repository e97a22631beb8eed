"""Heartbeats from a pulse wave (PPG).

Every upstroke is a candidate. The beats are the chain of candidates that is strongest and best keeps the
rate that `pulse_rate` tracks. A beat's time is that of its steepest rise, between samples.
"""

from dataclasses import dataclass, field

import numpy as np

from diurna.core.arrays import Bools, Floats, Ints
from diurna.core.kernels import kernel
from diurna.core.quality import Note
from diurna.core.recording import SECOND_NS, Signal
from diurna.signals.pulse_rate import block_sums, track_rate

LOWEST_RATE_HZ = 25
SHORTEST_S = 5
HOLE_S = 0.13
# A pulse wave, however slow, changes direction sooner than this.
SLOWEST_TURN_S = 0.95
# The slope is smoothed by a narrow Gaussian, and a wide one takes breathing and drift out of it.
NARROW_S, WIDE_S = 0.035, 0.2
LEVEL_S = 3.0
# A candidate earns its strength, as a share of the usual upstroke's, less the price of being a beat.
USUAL_STRENGTH = 2.0
BEAT_PRICE = 0.3
# What straying from the tracked rate costs, by the share of power at that rate: a clean wave is believed as it is.
RHYTHM_SHARES, RHYTHM_COSTS = (0.2, 0.4), (4.5, 1.5)
BREAK_COST = 1.5
# Noise stays under both of these. A stretch that passes either has a clear pulse.
CLEAR_SHARE, CLEAR_LIKENESS = 0.27, 0.9
# How far from a clear pulse beats are kept: anywhere, and where the wave is loud, as it is in motion.
REACH_S, LOUD_REACH_S = 20, 600
# As many as the processor's registers hold.
TAPS_AT_ONCE = 8


@dataclass(frozen=True, eq=False)
class PulseBeats:
    """Intervals, each at the beat that ends it. None spans a hole in the samples or a stretch with no pulse.

    `confidence`, from 0 to 1, is near 1 for a clean wave and low in motion, where only the rate can be trusted.
    """

    time_ns: Ints
    rr_ms: Floats
    confidence: Floats
    notes: list[Note] = field(default_factory=list)

    def __repr__(self) -> str:
        return f"<PulseBeats: {len(self.rr_ms):,} intervals>"


def detect_pulse(ppg: Signal) -> PulseBeats:
    """Find the heartbeats in a pulse wave (PPG).

    Parameters
    ----------
    ppg : Signal
        Of either polarity and any scale, sampled at 25 Hz or more. NaN counts as a gap.

    Returns
    -------
    PulseBeats
        Each interval's `rr_ms`, its `confidence` from 0 to 1, and the `time_ns` of the beat that ends it. No interval
        spans a gap. A signal that is not a pulse wave gives no beats, and `notes` has the likely cause.

    Examples
    --------
    >>> import numpy as np
    >>> import diurna
    >>> wave = np.exp(2 * np.sin(2 * np.pi * 1.25 * np.arange(0, 60, 1 / 25)))
    >>> round(np.median(diurna.detect_pulse(diurna.Signal.sampled("ppg", wave, 0, 25)).rr_ms))
    800
    """
    if not np.isfinite(ppg.values).all():
        ppg = ppg.take(np.isfinite(ppg.values))
    rate_hz = ppg.rate_hz
    if len(ppg) < 2 or len(ppg) < SHORTEST_S * rate_hz:
        return _refuse(ppg, f"the pulse wave is shorter than {SHORTEST_S} s")
    if np.isnan(rate_hz):
        return _refuse(ppg, "most samples of the pulse wave share their time with another; give each its own")
    if rate_hz < 0.95 * LOWEST_RATE_HZ:
        return _refuse(ppg, f"sampled at under {LOWEST_RATE_HZ} Hz, too slowly for beats{_likely_content(ppg)}")
    factor = max(1, int(rate_hz / LOWEST_RATE_HZ))
    holes = np.flatnonzero(np.diff(ppg.time_ns) > HOLE_S * SECOND_NS)
    steps = np.diff(block_sums(ppg.values, factor)).astype(np.float32)
    steps[np.clip(np.concatenate([holes // factor, (holes + 1) // factor - 1]), 0, len(steps) - 1)] = 0
    if not steps.any():
        return _refuse(ppg, "the pulse wave is flat: the sensor was probably off")
    if _usual_turn(steps) * factor / rate_hz > SLOWEST_TURN_S:
        return _refuse(ppg, f"changes too slowly to be a pulse wave{_likely_content(ppg)}")
    return _find_beats(ppg, steps, factor, holes, rate_hz / factor)


def _refuse(ppg: Signal, cause: str) -> PulseBeats:
    notes = [Note("dropped", "sample", cause, len(ppg), "ppg")]
    return PulseBeats(np.empty(0, np.int64), np.empty(0), np.empty(0), notes)


def _likely_content(ppg: Signal) -> str:
    low, high = np.percentile(ppg.values, [25, 75])
    if low >= 38 and high <= 220:
        return "; it looks like a heart rate, whose channel is hr_bpm"
    if low >= 300 and high <= 2000 and ppg.rate_hz < 4:
        return "; it looks like beat-to-beat intervals, whose channel is rr_ms"
    return ""


def _usual_turn(steps: Floats) -> float:
    """The median number of steps between changes of direction."""
    moving = np.flatnonzero(steps != 0)
    rising = steps[moving] > 0
    turns = moving[np.flatnonzero(rising[1:] != rising[:-1])]
    return float(np.median(np.diff(turns))) if len(turns) > 1 else np.inf


def _find_beats(ppg: Signal, steps: Floats, factor: int, holes: Ints, rate_hz: float) -> PulseBeats:
    """`steps` are the differences between blocks of `factor` samples, and come at `rate_hz`."""
    slope, strength = _rising_slope(steps, rate_hz)
    upstrokes = np.maximum(strength, 0)
    frame_at, frame_period, frame_share = track_rate(upstrokes * np.sqrt(upstrokes), rate_hz)

    middle = slope[1:-1]
    peaks = np.flatnonzero((middle > slope[:-2]) & (middle >= slope[2:]) & (strength[1:-1] > 0.2)) + 1
    # An upstroke that a hole or an end cuts short would be mistimed.
    edges, margin = np.concatenate([[0], holes / factor, [len(slope)]]), 3 * NARROW_S * rate_hz
    run = np.searchsorted(edges, peaks - margin)
    whole = run == np.searchsorted(edges, peaks + margin)
    peaks, run = peaks[whole], run[whole]
    rise, fall = slope[peaks] - slope[peaks - 1], slope[peaks] - slope[peaks + 1]
    position = peaks + (0.5 * (rise - fall) / (rise + fall)).astype(np.float64)
    period = np.interp(position, frame_at, frame_period)
    reward = np.minimum(strength[peaks] / USUAL_STRENGTH, 1).astype(np.float64) - BEAT_PRICE
    share = np.interp(position, frame_at, _moving_mean(frame_share, 21))
    ends, starts = _best_chain(position, period, reward, np.interp(share, RHYTHM_SHARES, RHYTHM_COSTS), run)
    if not len(ends):
        return _refuse(ppg, "no pulse in the wave: it has too many holes, or too few upstrokes")

    start_ns, end_ns = (_time_at(ppg, (position[beat] + 1) * factor - 0.5) for beat in (starts, ends))
    likeness = np.zeros(len(ends))
    _compare_beats(slope, position[starts], position[ends], period[ends], likeness)
    confidence = _confidence(likeness, (position[ends] - position[starts]) / period[ends])
    clear = (share[ends] > CLEAR_SHARE) | (_moving_mean(likeness, 15) > CLEAR_LIKENESS)
    kept = _on_skin(end_ns, clear, _moving_mean(slope[peaks[ends]], 15))
    cause = "no pulse stands out from the noise: the device was probably loose or off the skin"
    notes = [] if kept.all() else [Note("dropped", "beat", cause, int((~kept).sum()), "ppg")]
    return PulseBeats(end_ns[kept], (end_ns - start_ns)[kept] / 1e6, confidence[kept], notes)


def _rising_slope(steps: Floats, rate_hz: float) -> tuple[Floats, Floats]:
    """The band-passed slope, with upstrokes positive: as it is, and divided by its local root mean square."""
    reach = round(2.5 * WIDE_S * rate_hz)
    lag_s = np.arange(-reach, reach + 1) / rate_hz
    narrow, wide = np.exp(-0.5 * (lag_s / NARROW_S) ** 2), np.exp(-0.5 * (lag_s / WIDE_S) ** 2)
    slope = _convolve(steps, narrow / narrow.sum() - wide / wide.sum())
    taper = np.sqrt(np.hanning(round(LEVEL_S * rate_hz) | 1))
    level = np.sqrt(_convolve(slope * slope, taper / taper.sum()) + np.float32(1e-30))
    strength = slope / level
    # A pulse rises faster than it falls. The quieter half of the signal decides, since motion need not.
    block = round(LEVEL_S * rate_hz)
    skew, loudness = block_sums(strength * strength * strength, block), block_sums(level, block)
    skew, loudness = skew[skew != 0], loudness[skew != 0]
    if len(skew) and skew[loudness <= np.median(loudness)].sum() < 0:
        return -slope, -strength
    return slope, strength


def _time_at(ppg: Signal, sample: Floats) -> Ints:
    before = sample.astype(np.int64)
    step_ns = ppg.time_ns[before + 1] - ppg.time_ns[before]
    return ppg.time_ns[before] + ((sample - before) * step_ns).astype(np.int64)


def _confidence(likeness: Floats, stretch: Floats) -> Floats:
    """The chance that an interval is right to 30 ms, as fitted to clean wrist waves with real motion added.

    `stretch` is the interval over the tracked period. It counts against an interval only where the wave is unclear.
    """
    doubt = np.maximum(1 - (likeness + _moving_mean(likeness, 5)) / 2, 1e-3)
    return np.asarray(1 / (1 + np.exp(-0.3 + 0.95 * np.log(doubt) + 34 * doubt * np.abs(np.log(stretch)))))


def _on_skin(time_ns: Ints, clear: Bools, loudness: Floats) -> Bools:
    """Motion buries a pulse under something louder, and leaves a best guess. Off the skin the wave goes quiet."""
    if not clear.any():
        return clear
    loud = loudness > 0.4 * np.interp(time_ns, time_ns[clear], loudness[clear])
    clear_ns, reach_ns = time_ns[clear], np.where(loud, LOUD_REACH_S, REACH_S) * SECOND_NS
    return np.asarray(np.searchsorted(clear_ns, time_ns - reach_ns) < np.searchsorted(clear_ns, time_ns + reach_ns))


def _moving_mean(values: Floats, length: int) -> Floats:
    totals = np.append(0, np.pad(values, length // 2, mode="reflect")).cumsum()
    return np.asarray((totals[length:] - totals[:-length]) / length)


def _convolve(values: Floats, taps: Floats) -> Floats:
    out, padded = np.zeros(len(values), np.float32), np.zeros(len(values) + len(taps) + TAPS_AT_ONCE, np.float32)
    padded[len(taps) // 2 :][: len(values)] = values
    _filter(padded, np.append(taps, np.zeros(-len(taps) % TAPS_AT_ONCE)).astype(np.float32), out)
    return out


@kernel(fastmath=True)
def _filter(padded: Floats, taps: Floats, out: Floats) -> None:
    """Adds `np.correlate` to `out`, several times faster for short taps."""
    for start in range(0, len(out), 2048):
        part = out[start : start + 2048]
        for lag in range(0, len(taps), TAPS_AT_ONCE):
            some, shifted = taps[lag:], padded[start + lag :]
            for at in range(len(part)):
                total = part[at]
                for tap in range(TAPS_AT_ONCE):
                    total += some[tap] * shifted[at + tap]
                part[at] = total


def _best_chain(position: Floats, period: Floats, reward: Floats, rhythm_cost: Floats, run: Ints) -> tuple[Ints, Ints]:
    """The candidates that end and start each interval of the best chain."""
    score, previous = np.zeros(len(position)), np.zeros(len(position), np.int64)
    linked, chosen = np.zeros((2, len(position)), np.bool_)
    _link(position, period, reward, rhythm_cost, run, score, previous, linked, chosen)
    ends = np.flatnonzero(chosen & linked)
    return ends, previous[ends]


@kernel(fastmath=True)
def _link(
    position: Floats,
    period: Floats,
    reward: Floats,
    rhythm_cost: Floats,
    run: Ints,
    score: Floats,
    previous: Ints,
    linked: Bools,
    chosen: Bools,
) -> None:
    """Dynamic programming: each candidate's best `previous` one, `linked` to it unless a break lies between."""
    count = len(position)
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
            linked_score = score[other] - rhythm_cost[this] * (interval - period[this]) ** 2 / (interval * period[this])
            if linked_score > score[this]:
                score[this], previous[this], linked[this] = linked_score, other, True
        score[this] += reward[this]
    for other in range(settled, count):
        if score[other] > best_score:
            best, best_score = other, score[other]
    while best >= 0:
        chosen[best] = True
        best = previous[best]


@kernel(fastmath=True)
def _compare_beats(slope: Floats, start: Floats, end: Floats, period: Floats, likeness: Floats) -> None:
    """How alike the two beats of each interval are in shape and size: 1 if equal, about 0 if unrelated."""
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
