"""Whole signals as the features see them: cleaned a local day at a time, by the same steps as in a study."""

from collections.abc import Collection
from dataclasses import replace

from diurna.core.channels import BEAT_CHANNELS
from diurna.core.local_time import LocalDay
from diurna.core.quality import Note
from diurna.core.recording import Clock, Signal, Signals
from diurna.features.extract import raw_wrist_signals
from diurna.features.wrist import wrist_day
from diurna.readers.overlap import concatenate
from diurna.settings import Settings
from diurna.signals.beats import Beats, find_beats
from diurna.signals.by_minute import ByMinute
from diurna.signals.wear import drop_off_wrist, reported_wear


def clean_signals(
    signals: Signals, days: list[LocalDay], settings: Settings, wanted: Collection[str] | None = None
) -> tuple[Signals, list[Beats], list[Note]]:
    """The channels that keep any sample, each day's beats, and the notes. `wanted` spares the work on others."""
    wanted = set(signals if wanted is None else wanted)
    clock: Clock = next((signal.clock for signal in signals.values()), "utc")
    parts: dict[str, list[Signal]] = {}
    beats, notes = [], []
    for day in days:
        today = {name: part for name, one in signals.items() if (part := one.between(day.start_ns, day.end_ns))}
        wrist, cleaned, found = raw_wrist_signals(today), [], []
        if wanted & wrist.keys():
            with_worn = wrist | {name: today[name] for name in {"worn"} & set(today)}
            result = wrist_day(with_worn, day, settings.wrist, {name: signals[name] for name in wrist})
            cleaned += result.cleaned
            found += [note for note in result.notes if note.unit == "sample"]
        if wanted & today.keys() & set(BEAT_CHANNELS):
            beats.append(find_beats(today, settings.beats))
            cleaned.append(Signal("rr_ms", beats[-1].time_ns, beats[-1].rr_ms))
            found += beats[-1].notes
        for name in sorted(wanted & today.keys() - {*wrist, *BEAT_CHANNELS}):
            signal = today[name]
            if "worn" in today and name != "worn":
                signal, lost = drop_off_wrist(ByMinute(signal, day), reported_wear(today["worn"], day))
                found += lost
            cleaned.append(signal)
        for signal in filter(len, cleaned):
            parts.setdefault(signal.channel, []).append(replace(signal, clock=clock))
        notes += [replace(note, date="" if clock == "none" else f"{day.date:%Y-%m-%d}") for note in found if note.count]
    return {name: concatenate(parts[name]) for name in sorted(parts)}, beats, notes
