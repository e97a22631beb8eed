"""One clean series of heartbeats from a device's R-R intervals, a pulse wave or an ECG."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from diurna.core.arrays import Bools, Floats, Ints
from diurna.core.channels import BEAT_WAVES, ECG_CHANNELS
from diurna.core.errors import DiurnaError
from diurna.core.quality import Note
from diurna.core.recording import DAY_NS, SECOND_NS, Signal, Signals
from diurna.readers.stamps import without_timer_copies
from diurna.settings.beats import BeatSettings
from diurna.signals import beat_times
from diurna.signals.beat_correction import Artifact, correct_intervals, is_misplaced
from diurna.signals.irregular_rhythm import find_beyond_repair, find_irregular
from diurna.signals.plausible import keep_plausible

if TYPE_CHECKING:
    from diurna.signals.pulse import PulseBeats

CHOICE_NS = 30 * SECOND_NS
SOURCE_WORDS = {
    "rr_ms": "the device's own beats",
    "ppg": "the beats found in the pulse wave",
    **dict.fromkeys(ECG_CHANNELS, "the beats found in the ECG"),
}
REPAIRS = {
    Artifact.ECTOPIC: "ectopic beat, interpolated",
    Artifact.EXTRA: "extra beat, removed",
    Artifact.MISSED: "missed beat, put back",
    Artifact.LONG_OR_SHORT: "long or short interval, interpolated",
}


@dataclass(frozen=True, eq=False)
class Beats:
    """Intervals in order of time.

    `time_ns` is the beat that ends an interval. `follows` is False after a gap. `confidence` runs from 0 to 1,
    and is 0 for an interval that was made up. `corrected` marks repaired intervals. `dropped` holds, for each
    cause, the times of the samples that were lost to it, so that a refused window can name the cause.
    `irregular_ns` has the times of the intervals that follow no pattern. Their confidence is 0.
    """

    time_ns: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    rr_ms: Floats = field(default_factory=lambda: np.empty(0))
    follows: Bools = field(default_factory=lambda: np.empty(0, np.bool_))
    confidence: Floats = field(default_factory=lambda: np.empty(0))
    corrected: Bools = field(default_factory=lambda: np.empty(0, np.bool_))
    notes: list[Note] = field(default_factory=list)
    dropped: dict[str, Ints] = field(default_factory=dict)
    irregular_ns: Ints = field(default_factory=lambda: np.empty(0, np.int64))

    def __len__(self) -> int:
        return len(self.rr_ms)

    def __repr__(self) -> str:
        return f"<Beats: {len(self):,} intervals, {self.corrected.sum():,} corrected>"


def find_beats(signals: Signals, settings: BeatSettings) -> Beats:
    """One series of corrected heartbeats, from a device's intervals, its pulse wave or its ECG.

    Parameters
    ----------
    signals : dict of str to Signal
        Any of `rr_ms`, `ppg`, `ecg_uv`, `ecg_mv` and `ecg`, as in ``read(path).signals``. With none, there are no
        beats.
    settings : BeatSettings
        Which source to use, and whether to correct artifacts.

    Returns
    -------
    Beats
        The intervals in ms. An impossible one is dropped and leaves a gap. `notes` count what was dropped or repaired.

    Examples
    --------
    >>> import numpy as np
    >>> import diurna
    >>> wave = np.exp(2 * np.sin(2 * np.pi * 1.25 * np.arange(0, 60, 1 / 25)))
    >>> beats = diurna.find_beats({"ppg": diurna.Signal.sampled("ppg", wave, 0, 25)}, diurna.BeatSettings())
    >>> round(np.median(beats.rr_ms))
    800
    """
    return best_beats(signals, {}, settings)


def best_beats(signals: Signals, detected: "Mapping[str, PulseBeats]", settings: BeatSettings) -> Beats:
    """`find_beats`, where the intervals of some waves have been `detected` already."""

    def of_wave(channel: str) -> Beats:
        wave = signals.get(channel)
        pulse = detect_beats(replace(wave, channel=channel)) if wave else detected[channel]
        if not len(pulse.rr_ms):
            return Beats(notes=list(pulse.notes), dropped={note.reason: wave.time_ns for note in pulse.notes if wave})
        follows = beat_times.follows_previous(pulse.time_ns, pulse.rr_ms)
        beats = Beats(pulse.time_ns, pulse.rr_ms, follows, pulse.confidence, np.zeros_like(follows), list(pulse.notes))
        return _checked(beats, channel, settings)

    intervals, waves = signals.get("rr_ms"), [name for name in BEAT_WAVES if signals.get(name) or name in detected]
    if intervals and (settings.source == "device" or not waves):
        return _device_beats(intervals, settings)
    if "ppg" in waves and settings.source == "pulse":
        return of_wave("ppg")
    if not waves:
        return Beats()
    first = "rr_ms" if intervals else waves.pop(0)
    beats = _device_beats(intervals, settings) if intervals else of_wave(first)
    for channel in waves:
        beats = _better_of(beats, of_wave(channel), (first, channel))
    return beats


def beats_from_intervals(rr_ms: ArrayLike, settings: BeatSettings, time_s: ArrayLike | None = None) -> Beats:
    """Corrected heartbeats from an array of R-R intervals.

    Parameters
    ----------
    rr_ms : array-like
        The intervals in milliseconds. Seconds are recognised and converted. NaN is a gap.
    settings : BeatSettings
        Whether to correct artifacts.
    time_s : array-like, optional
        The time of the beat that ends each interval, in seconds from any origin. Without it, the intervals follow one
        another from 0.

    Returns
    -------
    Beats
        The intervals in ms. An impossible one is dropped and leaves a gap. `notes` count what was dropped or repaired.

    Examples
    --------
    >>> import diurna
    >>> one_beat_missed = [790, 810] * 30 + [1600] + [790, 810] * 30
    >>> diurna.beats_from_intervals(one_beat_missed, diurna.BeatSettings())
    <Beats: 122 intervals, 2 corrected>
    """
    intervals, notes = in_milliseconds(rr_ms)
    if time_s is None:
        once, copies = without_timer_copies(Signal("rr_ms", np.cumsum(durations_ns(intervals)), intervals))
        time_ns, intervals, notes = once.time_ns, once.values, notes + copies
    else:
        seconds = np.asarray(time_s, dtype=np.float64)
        if seconds.shape != intervals.shape or not (np.abs(seconds) < 9e9).all() or (np.diff(seconds) < 0).any():
            raise DiurnaError(
                f"time_s must give a time in seconds, in rising order and without NaN, for each of the "
                f"{len(intervals)} intervals. It has shape {seconds.shape}."
            )
        time_ns = np.rint(seconds * 1e6).astype(np.int64) * 1000
    beats = find_beats({"rr_ms": Signal("rr_ms", time_ns, intervals, "none")}, settings)
    return replace(beats, notes=notes + beats.notes)


def in_milliseconds(rr: ArrayLike) -> tuple[Floats, list[Note]]:
    """A caller's intervals as float64 milliseconds. Raises `DiurnaError` if their unit is doubtful."""
    values = np.asarray(rr, dtype=np.float64)
    if values.ndim != 1:
        raise DiurnaError(f"Expected a one-dimensional series of R-R intervals, but found shape {values.shape}.")
    values = np.where(np.isfinite(values), values, np.nan)
    signal, notes = keep_plausible(Signal("rr_ms", np.zeros(len(values), np.int64), values))
    if len(signal) < len(values):
        raise DiurnaError(
            f"The R-R intervals are typically {np.median(values[values > 0]):.4g}, which is neither milliseconds "
            "nor seconds. If these are heart rates or counts of samples, convert them to milliseconds."
        )
    return signal.values, notes


def durations_ns(rr_ms: Floats) -> Ints:
    """How long each interval lasts. One of unknown length, a NaN or a filler such as 0, counts as a second."""
    return np.rint(np.where(rr_ms > 0, np.minimum(rr_ms, DAY_NS / 1e6), 1000) * 1e6).astype(np.int64)


def _device_beats(intervals: Signal, settings: BeatSettings) -> Beats:
    intervals, dropped = beat_times.drop_false_intervals(intervals)
    time_ns, rr_ms = intervals.time_ns, intervals.values
    notes = [Note("dropped", "beat", cause, len(times), "rr_ms") for cause, times in dropped.items()]
    if len(rr_ms) > 1 and beat_times.has_coarse_stamps(time_ns, rr_ms):
        time_ns, follows = beat_times.rebuild_times(time_ns, rr_ms)
        reason = "timestamps are rounded or shared, so beat times were rebuilt from the intervals"
        notes.append(Note("repaired", "beat", reason, len(rr_ms), "rr_ms"))
    else:
        follows = beat_times.follows_previous(time_ns, rr_ms)
    beats = Beats(time_ns, rr_ms, follows, np.ones(len(rr_ms)), np.zeros(len(rr_ms), np.bool_), notes, dropped)
    return _checked(beats, "rr_ms", settings)


def detect_beats(wave: Signal) -> "PulseBeats":
    """The intervals in a pulse wave or an ECG, before any repair."""
    # Each detector takes a second to load.
    if wave.channel in ECG_CHANNELS:
        from diurna.signals.ecg import detect_ecg

        return detect_ecg(wave)
    from diurna.signals.pulse import detect_pulse

    return detect_pulse(wave)


def _checked(beats: Beats, channel: str, settings: BeatSettings) -> Beats:
    """The rhythm is judged before any repair, which would smooth it."""
    if not len(beats):
        return beats
    stretches = beat_times.find_stretches(beats.time_ns)
    irregular = find_irregular(beats.rr_ms, beats.follows, beats.confidence, stretches, settings.correct)
    beats = replace(beats, confidence=np.where(irregular, 0.0, beats.confidence), irregular_ns=beats.time_ns[irregular])
    return correct_beats(beats, channel) if settings.correct else beats


def correct_beats(beats: Beats, channel: str) -> Beats:
    """The beats with their artifacts repaired, and a note on `channel` for each kind of repair."""
    if not len(beats):
        return beats
    time_ns, rr_ms, follows, confidence, artifact = correct_intervals(
        beats.time_ns, beats.rr_ms, beats.follows, beats.confidence
    )
    corrected = artifact != 0
    repairs = np.flatnonzero(corrected)
    counts = np.bincount(artifact[repairs], minlength=len(Artifact))
    counts[Artifact.MISSED] //= 2
    notes = [Note("repaired", "beat", words, int(counts[kind]), channel) for kind, words in REPAIRS.items()]
    notes = beats.notes + [note for note in notes if note.count]
    replaced = repairs[is_misplaced(artifact[repairs])]
    measured_ms = rr_ms.copy()
    measured_ms[replaced] = beats.rr_ms[beats.time_ns.searchsorted(time_ns[replaced])]
    beyond = find_beyond_repair(measured_ms, rr_ms, confidence, beat_times.find_stretches(time_ns))
    confidence[beyond] = 0
    irregular_ns = np.union1d(beats.irregular_ns, time_ns[beyond])
    return Beats(time_ns, rr_ms, follows, confidence, corrected, notes, beats.dropped, irregular_ns)


def _better_of(device: Beats, pulse: Beats, channels: tuple[str, str]) -> Beats:
    """In each 30 s of the clock, the source whose trusted intervals cover more of it."""
    notes, dropped = device.notes + pulse.notes, device.dropped | pulse.dropped
    if not len(device) or not len(pulse):
        return replace(device if len(device) else pulse, notes=notes, dropped=dropped)
    time_ns = np.concatenate([device.time_ns, pulse.time_ns])
    from_device = np.arange(len(time_ns)) < len(device)
    # Detected beats are timed between samples, so a device that rounds its own has to cover more to win.
    steps_ms = beat_times.timing_step_ms(device.rr_ms, beat_times.find_stretches(device.time_ns))
    device_worth = np.where(steps_ms < 15, 1, 0.8)
    lead_ms = np.concatenate([device_worth * device.rr_ms * device.confidence, -pulse.rr_ms * pulse.confidence])
    block = np.unique(time_ns // CHOICE_NS, return_inverse=True)[1]
    device_wins = (np.bincount(block, lead_ms) > 0) | (np.bincount(block, ~from_device) == 0)
    chosen = np.flatnonzero(device_wins[block] == from_device)
    chosen = chosen[np.argsort(time_ns[chosen], kind="stable")]
    rr_ms, follows, confidence, corrected = (
        np.concatenate([getattr(device, name), getattr(pulse, name)])[chosen]
        for name in ("rr_ms", "follows", "confidence", "corrected")
    )
    follows &= np.diff(chosen, prepend=-2) == 1
    kept = int(np.count_nonzero(from_device[chosen]))
    for channel, count, other in (
        (channels[0], len(device) - kept, SOURCE_WORDS[channels[1]]),
        (channels[1], len(pulse) - len(chosen) + kept, SOURCE_WORDS[channels[0]]),
    ):
        if count:
            notes.append(Note("dropped", "beat", f"{other} were better there", count, channel))
    irregular_ns = np.intersect1d(np.concatenate([device.irregular_ns, pulse.irregular_ns]), time_ns[chosen])
    return Beats(time_ns[chosen], rr_ms, follows, confidence, corrected, notes, dropped, irregular_ns)
