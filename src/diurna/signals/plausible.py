"""Checking one file's channels against the body and the clock, whatever the format."""

from dataclasses import dataclass, replace

import numpy as np

from diurna.core.arrays import Floats
from diurna.core.channels import ACCELERATION, HIGHEST_HR_BPM, KNOWN_CHANNELS, NO_OTHER_AXIS, is_variability
from diurna.core.quality import Note
from diurna.core.recording import MILLISECOND_NS, PLAIN_TABLE, Signal, Signals, drop, leave_out
from diurna.core.wording import toml_key
from diurna.settings.study import StudySettings
from diurna.signals.counts import is_undeclared_total, keep_possible_counts
from diurna.signals.waveforms import FAST_HZ, is_waveform

STANDARD_GRAVITY = 9.80665
INSPECTED_SAMPLES = 20_000
FEWEST_SOUND_SAMPLES = 10
# Bluetooth straps count intervals in 1/1024 s, which apps often pass on as milliseconds.
TICKS_A_MS = 1.024
BLOCK_BEATS = 400
# Axes that differ in more of their times are left as they are.
LONE_SHARE = 0.1


@dataclass(frozen=True)
class WrongUnit:
    """A unit that is the only explanation for a typical value from `low` to `high`."""

    words: str
    low: float
    high: float
    scale: float
    offset: float = 0.0


WRONG_UNITS = {
    "rr_ms": [WrongUnit("seconds", 0.25, 2.5, 1000), WrongUnit("microseconds", 250_000, 2_500_000, 0.001)],
    "temp_c": [WrongUnit("°F", 68, 108, 5 / 9, -160 / 9), WrongUnit("kelvin", 288, 316, 1, -273.15)],
    "eda_us": [WrongUnit("siemens", 1e-8, 1e-4, 1e6)],
    "worn": [WrongUnit("per cent", 99, 100, 0.01)],
    "spo2_pct": [WrongUnit("shares of 1", 0.5, 1, 100)],
    "acc_g": [WrongUnit("m/s²", 9, 10.6, 1 / STANDARD_GRAVITY), WrongUnit("milli-g", 900, 1100, 0.001)],
}
# A typical value outside these has some other unit, but the values alone do not say which.
TYPICAL = {
    "rr_ms": (200, 3000, "a heart rate or a count of samples"),
    "temp_c": (-10, 50, "tenths or hundredths of a degree"),
    "eda_us": (-1, 100, "nS, a resistance or raw counts"),
    "hr_bpm": (20, HIGHEST_HR_BPM, "beats a second or an interval"),
    "spo2_pct": (20, 100, "tenths of a per cent or raw counts"),
    "acc_g": (0, 3, "m/s², milli-g or raw counts"),
    **dict.fromkeys(ACCELERATION, (0, 2.1, "m/s², milli-g or raw counts")),
    **dict.fromkeys(["asleep", "worn"], (0, 1, "stage codes, minutes or per cent")),
}
# No wrong unit gives these values, so a stretch of them shows that the unit is right.
ONLY_IN_OUR_UNIT = {"temp_c": (20, 42), "hr_bpm": (40, 200)}


def keep_all_plausible(
    signals: list[Signal],
    settings: StudySettings | None = None,
    file_format: str = PLAIN_TABLE,
    overview: Signals | None = None,
) -> tuple[list[Signal], list[Note]]:
    """One file's sorted channels. The axes of acceleration are judged together, since gravity gives their unit away.

    The units of a part of a long file are told from the file's `overview`.
    """
    whole = {signal.channel: signal for signal in signals} | (overview or {})
    axes = [whole[channel] for channel in ACCELERATION if channel in whole]
    results = [
        _check(one, whole[one.channel], settings or StudySettings(), PLAIN_TABLE not in file_format, "hr_bpm" in whole)
        for one in signals
        if len(axes) != 3 or one.channel not in ACCELERATION
    ]
    if len(axes) == 3:
        time_ns = axes[0].time_ns[:: len(axes[0]) // INSPECTED_SAMPLES + 1]
        readings = [axis.values[np.minimum(np.searchsorted(axis.time_ns, time_ns), len(axis) - 1)] for axis in axes]
        typical = _typical(Signal("acc_g", time_ns, np.linalg.norm(readings, axis=0)))
        results += _in_step([_judge(signal, "acc_g", typical) for signal in signals if signal.channel in ACCELERATION])
    return [signal for signal, _ in results if len(signal)], [note for _, notes in results for note in notes]


def _in_step(judged: list[tuple[Signal, list[Note]]]) -> list[tuple[Signal, list[Note]]]:
    """Raw axes without the few samples that another axis lacks. They can then share their times, and need no copy."""
    times = [axis.time_ns for axis, _ in judged]
    if len(times) != 3 or not all(axis.rate_hz >= FAST_HZ for axis, _ in judged):
        return judged
    if np.array_equal(times[0], times[1]) and np.array_equal(times[0], times[2]):
        return judged
    lone = [
        np.any([other.take(other.searchsorted(own), mode="clip") != own for other in times], axis=0) for own in times
    ]
    if max(rows.mean() for rows in lone) > LONE_SHARE:
        return judged
    kept = [drop(axis, rows, NO_OTHER_AXIS) for (axis, _), rows in zip(judged, lone, strict=True)]
    return [(axis, notes + lost) for (_, notes), (axis, lost) in zip(judged, kept, strict=True)]


def _check(
    signal: Signal, whole: Signal, settings: StudySettings, from_device: bool, has_rate: bool
) -> tuple[Signal, list[Note]]:
    name, declared = signal.channel, settings.channel(signal.channel)
    kind = f"channels.{toml_key(name)}.kind"
    if is_waveform(signal, settings):
        reason = f'is a waveform, so it gives no day features. If it is a level, set {kind} = "level"'
        return signal, [Note("noted", "channel", reason, channel=name)]
    if name == "rr_ms" and len(signal) > 100 and (signal.values[1:] > signal.values[:-1]).all():
        reason = "only rises, so it held the times of beats, and is turned into their intervals"
        intervals, notes = keep_plausible(replace(signal.take(slice(1, None)), values=np.diff(signal.values)))
        return intervals, [Note("repaired", "sample", reason, len(signal), name), *notes]
    if name == "rr_ms" and declared.unit is None and (share := _share_of_time(signal)):
        reason = (
            f"each interval is {share:.3g} times the time since the beat before. If the intervals are counts of "
            "samples, convert them to ms. If the times are in another unit, set time_unit in study.toml"
        )
        return leave_out(signal, reason)
    if settings.kind_of(name) == "level" and declared.kind is None and is_undeclared_total(whole):
        cure = f'Set {kind} = "count" in study.toml to sum what each row adds, or "level" to average it'
        return leave_out(signal, f"{name} looks like a running total. {cure}")
    if is_variability(name):
        return drop(signal, signal.values == 0, "is zero, which devices write for no value")
    signal, notes = keep_plausible(signal, from_device or declared.unit is not None, whole)
    if name == "rr_ms" and not from_device and declared.unit is None and _misses_beats(signal):
        reason = (
            "was read on a timer slower than the heart, so beats are missing: it gives a heart rate, but no HRV. If "
            'it holds every beat, set channels.rr_ms.unit = "ms"'
        )
        rates = signal.take((signal.values >= 60_000 / HIGHEST_HR_BPM) & (signal.values <= 3000) & (not has_rate))
        notes.append(Note("dropped", "channel", f"rr_ms {reason}", channel=name))
        return replace(rates, channel="hr_bpm", values=60_000 / rates.values), notes
    if settings.kind_of(name) == "count":
        signal, found = keep_possible_counts(signal, declared.running_total)
        notes += found
    return signal, notes


def keep_plausible(
    signal: Signal, unit_is_stated: bool = False, whole: Signal | None = None
) -> tuple[Signal, list[Note]]:
    """Convert an unmistakable wrong unit, drop a channel in a doubtful one, and drop impossible samples.

    Outlying beats stay for beat correction to judge, and zeros in conductance stay as a sign of no contact.
    The unit is told from `whole`, if the signal is a part of that.
    """
    if signal.channel not in KNOWN_CHANNELS or not len(signal):
        return signal, []
    typical = _typical(whole or signal) if signal.channel in TYPICAL else 0
    if typical and _fails_partway(whole or signal, typical, unit_is_stated):
        typical = 0
    signal, notes = _judge(signal, signal.channel, typical)
    if signal.channel == "rr_ms" and not unit_is_stated and _counts_ticks(signal):
        reason = "adds up to 2.4% more than the time that passed, so it was in 1/1024 s and is converted to ms"
        notes.append(Note("repaired", "sample", reason, len(signal), signal.channel))
        signal = replace(signal, values=signal.values / TICKS_A_MS)
    return signal, notes


def _fails_partway(signal: Signal, typical: float, unit_is_stated: bool) -> bool:
    """Whether an impossible typical value is a sensor's fault beside a sound stretch, and not another unit."""
    low, high, _ = TYPICAL[signal.channel]
    if low <= typical <= high or signal.channel not in (*ONLY_IN_OUR_UNIT, *["eda_us"] * unit_is_stated):
        return False
    values, (least, most) = signal.values, ONLY_IN_OUR_UNIT.get(signal.channel, (0.01, high))
    sound = np.count_nonzero((values >= least) & (values <= most))
    # A fault leaps. Values in another unit pass through what lies between.
    between = np.count_nonzero((values > high) & (values < high + (typical - high) / 4))
    return bool(sound >= FEWEST_SOUND_SAMPLES and (unit_is_stated or between < sound / 10))


def _share_of_time(beats: Signal) -> float | None:
    """Where intervals follow their timestamps exactly but on another scale, that scale. Else None."""
    rr_ms, passed_ms = beats.values[1:2000], np.diff(beats.time_ns[:2000]) / MILLISECOND_NS
    if len(rr_ms) < 30 or not passed_ms.all() or np.median(rr_ms) < 200 or np.median(rr_ms) > 3000:
        return None
    (low, share, high), (short, long) = np.percentile(rr_ms / passed_ms, [25, 50, 75]), np.percentile(rr_ms, [25, 75])
    return float(share) if abs(share - 1) > 0.05 and (high - low) / share < 0.1 * (long - short) / long else None


def _misses_beats(beats: Signal) -> bool:
    """Whether there is a row on each tick of a timer, and the intervals are too short to fill the time."""
    rr_ms, shared = beats.values[1:], np.count_nonzero(beats.time_ns[1:] == beats.time_ns[:-1])
    if len(rr_ms) < 60 or shared > 0.01 * len(rr_ms) or (tick_ms := beats.step_ns / MILLISECOND_NS) > 3000:
        return False
    passed_ms = np.diff(beats.time_ns) / MILLISECOND_NS
    on_tick, beating = np.abs(passed_ms - tick_ms) < 0.02 * tick_ms, rr_ms > 0
    return bool((on_tick & beating).mean() > 0.9 and np.minimum(rr_ms[beating], tick_ms).mean() < 0.95 * tick_ms)


def _counts_ticks(beats: Signal) -> bool:
    edges = np.arange(0, len(beats), min(BLOCK_BEATS, max(len(beats) - 1, 1)))
    # On a timer's rows, the sum says only how the heart rate compares with the timer.
    if len(beats) < BLOCK_BEATS / 2 or np.diff(beats.time_ns[: BLOCK_BEATS // 2]).std() < 5e6:
        return False
    summed_ms, passed_ms = (
        np.add.reduceat(beats.values[1 : edges[-1] + 1], edges[:-1]),
        np.diff(beats.time_ns[edges]) / MILLISECOND_NS,
    )
    # Blocks with a gap say nothing.
    whole = summed_ms > 0.995 * passed_ms
    fits = np.abs(summed_ms - TICKS_A_MS * passed_ms) < 0.005 * passed_ms
    return bool(fits.any() and fits.sum() >= 0.75 * whole.sum() and whole.mean() >= 0.25)


def _judge(signal: Signal, quantity: str, typical: float) -> tuple[Signal, list[Note]]:
    channel, notes = KNOWN_CHANNELS[signal.channel], []
    if typical:
        low, high, suspects = TYPICAL[quantity]
        if unit := next((u for u in WRONG_UNITS.get(quantity, []) if u.low <= typical <= u.high), None):
            reason = f"was in {unit.words}, and is converted to {channel.unit or 'a share'}"
            notes.append(Note("repaired", "sample", reason, len(signal), signal.channel))
            signal = replace(signal, values=signal.values * unit.scale + unit.offset)
        elif not low <= typical <= high:
            reason = (
                f"{channel.words} is typically {typical:.4g} in this file, which cannot be {channel.unit or '0 to 1'}. "
                f"It may be {suspects}: state the column's unit in study.toml, or convert it"
            )
            return leave_out(signal, reason)
    if signal.channel != "rr_ms" and (signal.values.min() < channel.low or signal.values.max() > channel.high):
        reason = f"lies outside {channel.low:g} to {channel.high:g} {channel.unit}".rstrip()
        signal, outside = drop(signal, ~((signal.values >= channel.low) & (signal.values <= channel.high)), reason)
        notes += outside
    return signal, notes


def _typical(signal: Signal) -> float:
    """The median of the readings, or 0 with none. Zeros and fillers fit any unit, so they are left out."""
    values: Floats = signal.values[:: len(signal) // INSPECTED_SAMPLES + 1]
    if signal.channel in ACCELERATION:
        # One axis can lie across gravity for most of a recording, so its larger readings tell more.
        return float(np.quantile(np.abs(values), 0.75))
    values = values[values > 0]
    if not len(values):
        return 0.0
    # A sensor off the skin can sit at one impossible value, such as 255 or 382, for most of a file.
    median, (low, high, _) = float(np.median(values)), TYPICAL[signal.channel]
    others = values[values != median]
    if 0 < len(others) < len(values) / 2 and low <= np.median(others) <= high and signal.channel != "worn":
        return float(np.median(others))
    return median
