"""Waves that are too long for memory are put aside, and taken back a span of time at once."""

import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import IO, NamedTuple, Self

import numpy as np
import pyarrow as pa

from diurna.core.arrays import Ints
from diurna.core.errors import working_on
from diurna.core.local_time import LAST_NS
from diurna.core.recording import HOUR_NS, Clock, Recording, Signal
from diurna.readers.limits import MIB
from diurna.readers.overlap import concatenate
from diurna.readers.parts import added_up, is_wave
from diurna.settings.study import StudySettings

IN_MEMORY_BYTES = 64 * MIB
# Of all channels together. That is a day and a half of a pulse wave at 64 Hz.
SPAN_SAMPLES = 2**23
OUTLINE_STEP = 2**10


class Piece(NamedTuple):
    """Where some sorted samples lie in the shelf's file: their compressed steps of time, and then their values."""

    first_ns: int
    last_ns: int
    samples: int
    place: int
    time_bytes: int


@dataclass(frozen=True, repr=False, eq=False)
class ShelvedSignal(Signal):
    """`between` gives the samples. Its own arrays are only an outline, from the first sample to the last."""

    file: IO[bytes] = field(kw_only=True)
    pieces: list[Piece] = field(kw_only=True)

    def between(self, start_ns: int, end_ns: int) -> Signal:  # type: ignore[override]
        # Files with no clock time are laid apart by moving their outlines.
        shift_ns = int(self.time_ns[0]) - min(piece.first_ns for piece in self.pieces)
        parts = [Signal(self.channel, np.empty(0, np.int64), np.empty(0), self.clock)]
        for first_ns, last_ns, samples, place, time_bytes in self.pieces:
            if first_ns + shift_ns < end_ns and last_ns + shift_ns >= start_ns:
                self.file.seek(place)
                steps_ns = np.frombuffer(pa.decompress(self.file.read(time_bytes), 8 * samples), np.int64)
                values = np.frombuffer(self.file.read(8 * samples))
                piece = Signal(self.channel, steps_ns.cumsum() + shift_ns, values, self.clock)
                parts.append(piece.between(start_ns, end_ns))
        return concatenate(parts)


class Shelf:
    """What is put here stays in memory while it is small. Then it goes to a temporary file that has no name."""

    def __enter__(self) -> Self:
        self._file: IO[bytes] = tempfile.SpooledTemporaryFile(IN_MEMORY_BYTES)
        return self

    def __exit__(self, *error: object) -> None:
        self._file.close()

    def keep(self, parts: Iterable[Recording], settings: StudySettings) -> Recording:
        """The parts of one file as one recording, with its waves on the shelf."""
        whole = Recording("", [])
        waves: dict[tuple[str, Clock], list[tuple[Signal, Piece]]] = {}
        for part in parts:
            for signal in part.signals:
                if is_wave(signal, settings):
                    outline = signal.take(np.r_[0 : len(signal) : OUTLINE_STEP, -1])
                    waves.setdefault((signal.channel, signal.clock), []).append((outline, self._put(signal)))
                else:
                    whole.signals.append(signal)
            whole.format, whole.utc_offset_s = part.format, part.utc_offset_s
            whole.notes = added_up(whole.notes + part.notes) if whole.notes else part.notes
            whole.stays += part.stays
            whole.local_channels = sorted({*whole.local_channels, *part.local_channels})
        for own in waves.values():
            outlines, pieces = map(list, zip(*own, strict=True))
            whole.signals.append(ShelvedSignal(**vars(concatenate(outlines)), file=self._file, pieces=pieces))
        return whole

    def _put(self, signal: Signal) -> Piece:
        with working_on(tempfile.gettempdir()):
            place = self._file.seek(0, 2)
            time_bytes = self._file.write(pa.compress(np.diff(signal.time_ns, prepend=0)))
            self._file.write(np.ascontiguousarray(signal.values, np.float64).data)
        return Piece(int(signal.time_ns[0]), int(signal.time_ns[-1]), len(signal), place, time_bytes)


def count_samples(signal: Signal) -> int:
    return sum(piece.samples for piece in signal.pieces) if isinstance(signal, ShelvedSignal) else len(signal)


def spans_that_fit(signals: list[Signal]) -> list[tuple[int, int]]:
    """All time, in spans whose shelved samples fit in memory."""
    outlines = [signal.time_ns for signal in signals if isinstance(signal, ShelvedSignal)]
    return cut_time(np.concatenate([np.empty(0, np.int64), *outlines]), OUTLINE_STEP)


def cut_time(marks_ns: Ints, samples_a_mark: int) -> list[tuple[int, int]]:
    """Spans of about `SPAN_SAMPLES`. They meet on the hour, since overlaps are decided for each hour."""
    step = max(SPAN_SAMPLES // samples_a_mark, 1)
    edges_ns = np.sort(marks_ns)[step::step] // HOUR_NS * HOUR_NS
    return list(pairwise([-LAST_NS, *sorted(set(edges_ns.tolist())), LAST_NS]))


def taken_back(recording: Recording) -> Iterator[Recording]:
    """The shelved channels in spans of time, and then the other channels whole, with the notes."""
    outlines = [
        Signal(one.channel, one.time_ns, one.values) for one in recording.signals if isinstance(one, ShelvedSignal)
    ]
    long = {one.channel: concatenate([own for own in outlines if own.channel == one.channel]) for one in outlines}
    for span_ns in spans_that_fit(recording.signals) if long else ():
        inside = (signal.between(*span_ns) for signal in recording.signals if signal.channel in long)
        yield replace(recording, signals=list(filter(len, inside)), notes=[], overview=long)
    yield replace(recording, signals=[signal for signal in recording.signals if signal.channel not in long])
