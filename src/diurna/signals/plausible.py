"""Catching wrong units and impossible values in one file's channel."""

from dataclasses import dataclass, replace

import numpy as np

from diurna.core.arrays import Floats
from diurna.core.channels import ACCELERATION, KNOWN_CHANNELS
from diurna.core.quality import Note
from diurna.core.recording import Signal

STANDARD_GRAVITY = 9.80665
INSPECTED_SAMPLES = 20_000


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
    "acc_g": [WrongUnit("m/s²", 9, 10.6, 1 / STANDARD_GRAVITY), WrongUnit("milli-g", 900, 1100, 0.001)],
}
# A typical value outside these has some other unit, but the values alone do not say which.
TYPICAL = {
    "rr_ms": (200, 3000, "a heart rate or a count of samples"),
    "temp_c": (-10, 50, "tenths or hundredths of a degree"),
    "eda_us": (-1, 100, "nS, a resistance or raw counts"),
    "hr_bpm": (20, 300, "beats a second or an interval"),
    "acc_g": (0, 3, "m/s², milli-g or raw counts"),
    **dict.fromkeys(ACCELERATION, (0, 2.1, "m/s², milli-g or raw counts")),
    **dict.fromkeys(["asleep", "worn"], (0, 1, "stage codes, minutes or per cent")),
}


def keep_all_plausible(signals: list[Signal]) -> tuple[list[Signal], list[Note]]:
    """One file's channels. The axes of acceleration are judged together, since gravity gives their unit away."""
    axes = [signal for signal in signals if signal.channel in ACCELERATION]
    results = [keep_plausible(signal) for signal in signals if len(axes) != 3 or signal.channel not in ACCELERATION]
    if len(axes) == 3:
        time_ns = axes[0].time_ns[:: len(axes[0]) // INSPECTED_SAMPLES + 1]
        readings = [axis.values[np.minimum(np.searchsorted(axis.time_ns, time_ns), len(axis) - 1)] for axis in axes]
        typical = _typical(Signal("acc_g", time_ns, np.linalg.norm(readings, axis=0)))
        results += [_judge(axis, "acc_g", typical) for axis in axes]
    return [signal for signal, _ in results if len(signal)], [note for _, notes in results for note in notes]


def keep_plausible(signal: Signal) -> tuple[Signal, list[Note]]:
    """Convert an unmistakable wrong unit, drop a channel in a doubtful one, and drop impossible samples.

    Outlying beats stay for beat correction to judge, and zeros in conductance stay as a sign of no contact.
    """
    if signal.channel not in KNOWN_CHANNELS or not len(signal):
        return signal, []
    return _judge(signal, signal.channel, _typical(signal) if signal.channel in TYPICAL else 0)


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
            return signal.take(slice(0)), [Note("dropped", "file", reason, channel=signal.channel)]
    if signal.channel != "rr_ms" and (signal.values.min() < channel.low or signal.values.max() > channel.high):
        possible = (signal.values >= channel.low) & (signal.values <= channel.high)
        reason = f"lies outside {channel.low:g} to {channel.high:g} {channel.unit}".rstrip()
        notes.append(Note("dropped", "sample", reason, int((~possible).sum()), signal.channel))
        signal = signal.take(possible)
    return signal, notes


def _typical(signal: Signal) -> float:
    """The median of the readings, or 0 with none. Zeros and fillers fit any unit, so they are left out."""
    values: Floats = signal.values[:: len(signal) // INSPECTED_SAMPLES + 1]
    if signal.channel in ACCELERATION:
        # One axis can lie across gravity for most of a recording, so its larger readings tell more.
        return float(np.quantile(np.abs(values), 0.75))
    values = values[values > 0]
    if len(values) and np.ptp(values):
        # A sensor off the skin can sit at one impossible value, such as 255 or 382, for most of a file.
        stuck = values == np.median(values)
        low, high, _ = TYPICAL[signal.channel]
        if stuck.mean() > 0.5 and low <= np.median(values[~stuck]) <= high and signal.channel != "worn":
            values = values[~stuck]
    return float(np.median(values)) if len(values) else 0.0
