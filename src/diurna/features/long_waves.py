"""The beats of a day whose pulse wave or ECG is too large to hold, found a few hours at a time."""

from dataclasses import replace

import numpy as np

from diurna.core.channels import BEAT_WAVES
from diurna.core.local_time import LocalDay
from diurna.core.quality import Note
from diurna.core.recording import HOUR_NS, MILLISECOND_NS, SECOND_NS
from diurna.features.person import PersonFeatures
from diurna.readers.parts import added_up
from diurna.signals.beats import detect_beats
from diurna.signals.pulse import LOUD_REACH_S, PulseBeats
from diurna.signals.stitch import stitch_channels

# Each piece is read with a margin on either side: in motion, a beat is kept for a clear pulse that far away.
PIECE_NS, MARGIN_NS = 2 * HOUR_NS, LOUD_REACH_S * SECOND_NS
# Two pieces may time one beat a little differently.
SAME_BEAT_NS = 150 * MILLISECOND_NS
# A slower wave is a small part of so large a day.
SLOWEST_HZ = 150


def detect_in_pieces(person: PersonFeatures, day: LocalDay, end_ns: int) -> dict[str, PulseBeats]:
    """The intervals in each of the person's fast waves that has samples on the day, up to `end_ns`."""
    steps_s = [step for file in person.files if day.iso_date in file.samples_by_date for step in file.steps_s.items()]
    fast = {channel for channel, step_s in steps_s if channel in BEAT_WAVES and step_s * SLOWEST_HZ < 1}
    found = {channel: _detect(person, channel, day.start_ns, end_ns) for channel in fast}
    return {channel: beats for channel, beats in found.items() if len(beats.rr_ms) or beats.notes}


def _detect(person: PersonFeatures, channel: str, start_ns: int, end_ns: int) -> PulseBeats:
    time_ns, rr_ms, confidence, notes = np.empty(0, np.int64), np.empty(0), np.empty(0), list[Note]()
    for first_ns in range(start_ns, end_ns, PIECE_NS):
        last_ns = min(first_ns + PIECE_NS, end_ns)
        parts = person.file_signals(max(first_ns - MARGIN_NS, start_ns), min(last_ns + MARGIN_NS, end_ns), [channel])
        signals, repeats = stitch_channels((signal for _, signal in parts), person.source.settings)
        if not (wave := signals.get(channel)) or not (own := len(wave.between(first_ns, last_ns))):
            continue
        found = detect_beats(wave)
        new = (found.time_ns > time_ns.max(initial=first_ns - SECOND_NS) + SAME_BEAT_NS) & (found.time_ns < last_ns)
        time_ns, rr_ms = np.append(time_ns, found.time_ns[new]), np.append(rr_ms, found.rr_ms[new])
        confidence = np.append(confidence, found.confidence[new])
        # The margins would count twice.
        notes += [replace(note, count=round(note.count * own / len(wave))) for note in repeats + found.notes]
    return PulseBeats(time_ns, rr_ms, confidence, added_up(notes))
