"""From a person's signals to their tables. No row rests on a sample after its own local day."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from diurna.core.arrays import Bools, Floats, has_values
from diurna.core.channels import ACCELERATION, BEAT_CHANNELS, DAY_STEPS, KNOWN_CHANNELS
from diurna.core.local_time import LocalDay, day_edges_ns
from diurna.core.quality import Note
from diurna.core.recording import DAY_NS, SECOND_NS, Signal, Signals
from diurna.features.catalogue.windows import WINDOW_S
from diurna.features.day_grid import MOVEMENT_UNITS
from diurna.features.minutes import by_minute, mean_by_minute, restore_zeros
from diurna.features.summaries import MINUTE_KEYS, main_statistic, summarise_days, summary_name
from diurna.features.tables import MOMENT, Columns
from diurna.settings import Settings
from diurna.signals.waveforms import SLOWEST_WAVE_HZ, is_waveform

if TYPE_CHECKING:
    from diurna.signals.pulse import PulseBeats

WRIST_CHANNELS = ("eda_us", "temp_c", "acc_g", *ACCELERATION)
RESERVED_NAMES = {*MINUTE_KEYS, "person", "hour", "coverage"}


@dataclass
class Days:
    """The features of days in a row that are equally long. NaN is missing, also on a day that lacks the channel.

    `minutes` are arrays of (day, minute), and `values` the days' own numbers: wrist features, and channels that have
    one value a day. `said_off` marks the minutes in which the device says that it was not worn, and `diary` is a
    diary's `asleep`.
    """

    days: list[LocalDay]
    minutes: dict[str, Floats] = field(default_factory=dict)
    values: dict[str, Floats] = field(default_factory=dict)
    windows: list[Columns] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)
    said_off: Bools | None = None
    diary: Floats | None = None

    def add_minutes(self, row: int, minutes: Mapping[str, Floats]) -> None:
        """A channel that has minutes on that day keeps them."""
        for name, own in minutes.items():
            if name not in self.minutes:
                self.minutes[name] = np.full((len(self.days), len(own)), np.nan)
            if not has_values(self.minutes[name][row]):
                self.minutes[name][row] = own

    def add_values(self, row: int, values: Mapping[str, float]) -> None:
        for name, value in values.items():
            if name not in self.values:
                self.values[name] = np.full(len(self.days), np.nan)
            self.values[name][row] = value

    def add_notes(self, row: int, notes: Iterable[Note]) -> None:
        self.notes += [replace(note, date=self.days[row].iso_date) for note in notes if note.count]


def extract_days(
    signals: Signals,
    days: list[LocalDay],
    settings: Settings,
    daily: Signals | None = None,
    has_diary: Bools | None = None,
    evening: Callable[[LocalDay], Signals] = lambda day: {},
    detected: "Mapping[str, PulseBeats] | None" = None,
) -> Days:
    """Days in a row that are equally long, as they were recorded.

    `daily` has values for whole days, which give way to a channel's own samples. On the days that `has_diary`, `asleep`
    is a diary's. `evening` gives the raw wrist signals just before a day, by which its first minutes' wear is judged.
    `detected` has the intervals of a single day's waves that were too large to be among the `signals`.
    """
    features, daily = Days(days), daily or {}
    for name in sorted(daily.keys() - {DAY_STEPS}):
        _add_daily(features, daily[name], signals.get(name), settings)
    fast = [name for name, signal in signals.items() if _may_be_raw(signal)]
    for name in signals.keys() - {*fast, DAY_STEPS}:
        features.minutes[column_name(name)] = by_minute(signals[name], days, settings.kind_of(name))
    features.said_off = features.minutes["worn"] < 0.5 if "worn" in features.minutes else None
    if "asleep" in features.minutes and has_diary is not None and has_diary.any():
        features.diary = np.where(has_diary[:, None], features.minutes["asleep"], np.nan)
        features.minutes["asleep"][has_diary] = np.nan

    for row, day in enumerate(days) if fast or detected else ():
        inside = (signals[name].between(day.start_ns, day.end_ns) for name in signals.keys() & {*fast, "worn"})
        own = {signal.channel: signal for signal in inside if len(signal)}
        _add_raw(features, row, own, settings, evening)
        if detected or own.keys() & set(BEAT_CHANNELS):
            _add_beats(features, row, own, detected or {}, settings)

    counts = [name for name in features.minutes if settings.kind_of(name) == "count"]
    levels = {name: values for name, values in features.minutes.items() if name not in counts}
    for name in counts:
        restore_zeros(features.minutes[name], levels)
    if DAY_STEPS in signals or DAY_STEPS in daily:
        _add_day_steps(features, signals.get(DAY_STEPS), daily.get(DAY_STEPS))
    return features


def raw_wrist_signals(signals: Signals) -> Signals:
    """The wrist channels that are sampled fast enough to be cleaned."""
    wrist = {name: signals[name] for name in WRIST_CHANNELS if name in signals}
    return {name: signal for name, signal in wrist.items() if signal.rate_hz >= SLOWEST_WAVE_HZ}


def column_name(channel: str) -> str:
    """A channel's name in the tables, where some names are taken."""
    return f"{channel}_channel" if channel in RESERVED_NAMES else channel


def _may_be_raw(signal: Signal) -> bool:
    """Whether it has beats, or may be a raw wrist signal or a waveform on some day. The others only need averaging."""
    if signal.channel in KNOWN_CHANNELS and signal.channel not in WRIST_CHANNELS:
        return signal.channel in BEAT_CHANNELS
    longest_step_ns, time_ns = SECOND_NS / SLOWEST_WAVE_HZ, signal.time_ns
    # The first samples settle it for most long signals.
    steps_ns = (own[1:] - own[:-1] for own in (time_ns[:100], time_ns) if len(own) > 1)
    return signal.channel != DAY_STEPS and any(own.min() <= longest_step_ns for own in steps_ns)


def _add_daily(features: Days, daily: Signal, samples: Signal | None, settings: Settings) -> None:
    name, values = daily.channel, _value_a_day(daily, features.days)
    if samples is not None:
        values[~np.isnan(_value_a_day(samples, features.days))] = np.nan
    for row in np.flatnonzero(values == 0).tolist() if name in MOVEMENT_UNITS else ():
        features.add_notes(row, [Note("dropped", "day", "no movement: the device was off", channel=name)])
        values[row] = np.nan
    features.values[summary_name(column_name(name), "coverage")] = np.where(np.isnan(values), np.nan, 1.0)
    features.values[summary_name(column_name(name), main_statistic(settings.kind_of(name)))] = values


def _value_a_day(signal: Signal, days: list[LocalDay]) -> Floats:
    """Each day's first value."""
    edges = signal.time_ns.searchsorted(day_edges_ns(days))
    return np.where(edges[1:] > edges[:-1], signal.values.take(edges[:-1], mode="clip"), np.nan)


def _add_day_steps(features: Days, timed: Signal | None, daily: Signal | None) -> None:
    """A device's own total of a day, unless the minutes add up to more."""
    totals = np.full(len(features.days), np.nan) if daily is None else _value_a_day(daily, features.days)
    for row, day in enumerate(features.days):
        own = timed.between(day.start_ns, day.end_ns) if timed else None
        if (total := own.values.max() if own else totals[row]) and not np.isnan(total):
            counted = np.nansum(features.minutes["steps"][row]) if "steps" in features.minutes else 0
            features.add_values(row, {"steps_coverage": 1.0, "steps_sum": max(total, counted)})


def _add_raw(
    features: Days, row: int, signals: Signals, settings: Settings, evening: Callable[[LocalDay], Signals]
) -> None:
    """One day of the channels that may be raw, which come with `worn`."""
    day, wrist = features.days[row], raw_wrist_signals(signals)
    for name in signals.keys() - {*wrist, *BEAT_CHANNELS, "worn"}:
        if not is_waveform(signals[name], settings):
            features.add_minutes(row, {column_name(name): by_minute(signals[name], [day], settings.kind_of(name))[0]})
    if wrist:
        from diurna.features.wrist import wrist_day

        with_worn = wrist | {name: signals[name] for name in {"worn"} & set(signals)}
        result = wrist_day(with_worn, day, settings.wrist, evening(day))
        features.add_minutes(row, result.minutes)
        features.add_values(row, result.features)
        features.add_notes(row, result.notes)


def _add_beats(
    features: Days, row: int, signals: Signals, detected: "Mapping[str, PulseBeats]", settings: Settings
) -> None:
    # Imported here, so that a study with no heartbeats is spared these modules.
    from diurna.features.windows import consecutive_starts_ns, window_columns
    from diurna.signals.beats import best_beats

    day, beats = features.days[row], best_beats(signals, detected, settings.beats)
    features.add_notes(row, beats.notes)
    if not len(beats):
        return
    starts_ns = consecutive_starts_ns(beats.time_ns, WINDOW_S)
    ends_ns = starts_ns + WINDOW_S * SECOND_NS
    times_ns = {"date": np.full(len(starts_ns), day.number * DAY_NS), "start": starts_ns, "end": ends_ns}
    windows = {name: own.view(MOMENT) for name, own in times_ns.items()}
    windows |= window_columns(beats, starts_ns, ends_ns, settings.beats)
    features.windows.append(windows)
    refused = Counter(filter(None, windows["reason"]))
    features.add_notes(row, (Note("dropped", "window", reason, count) for reason, count in refused.most_common()))
    features.add_values(row, {"beat_quality": windows["quality"].mean()})
    (mean_rr_ms,) = mean_by_minute(Signal("rr_ms", beats.time_ns, beats.rr_ms), [day])
    features.add_minutes(row, {"hr_bpm": 60_000 / mean_rr_ms})


def tabulate(found: list[Days], settings: Settings) -> tuple[dict[str, Columns], list[Note]]:
    """The `minutes`, `days` and any `windows` of these days, and their notes in the order of the dates."""
    days = [day for one in found for day in one.days]
    dates = np.array([day.number * DAY_NS for day in days]).view(MOMENT)
    minutes: Columns = {
        "date": dates.repeat([day.minutes for day in days]),
        "wall_minute": np.concatenate([day.wall_minutes for day in days]),
    }
    minutes |= _end_to_end([one.minutes for one in found], [len(one.days) * one.days[0].minutes for one in found])

    summaries = summarise_days(minutes, settings)
    for name, values in _end_to_end([one.values for one in found], [len(one.days) for one in found]).items():
        summaries[name] = np.where(np.isnan(values), summaries.get(name, np.nan), values)

    tables = {"minutes": minutes, "days": {"date": dates} | summaries}
    if parts := [part for one in found for part in one.windows]:
        tables["windows"] = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    return tables, sorted((note for one in found for note in one.notes), key=lambda note: note.date)


def _end_to_end(parts: list[dict[str, Floats]], sizes: list[int]) -> dict[str, Floats]:
    """Each name's values in all the parts, which are NaN in a part that lacks it."""
    return {
        name: np.concatenate(
            [part[name] if name in part else np.full(size, np.nan) for part, size in zip(parts, sizes, strict=True)],
            axis=None,
        )
        for name in sorted({name for part in parts for name in part})
    }
