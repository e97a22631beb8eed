"""Raw acceleration and other waves are too long to hold at once, so their readers give them in parts."""

import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from diurna.core.arrays import Ints
from diurna.core.channels import ACCELERATION
from diurna.core.quality import Note
from diurna.core.recording import SECOND_NS, Clock, Recording, Signal
from diurna.readers.clock import offsets_at
from diurna.readers.limits import MIB
from diurna.readers.overlap import end_to_end
from diurna.readers.stamps import last_anchor
from diurna.settings.study import StudySettings

PART_SAMPLES = 2**20
# Read whole, text takes about six times its size in memory.
LONG_TEXT_BYTES, PART_BYTES = 64 * MIB, 8 * MIB
SLOWEST_WAVE_HZ = 8
# More, on row after row, is either a running total or impossible.
MOST_STEPS_A_SECOND = 10
IDLE_ROWS = "adds nothing to the count of the row before, and is not kept from so long a file"


def is_wave(signal: Signal, settings: StudySettings) -> bool:
    """Whether a signal is a level that comes so fast that any part of it can be checked alone."""
    return is_level(signal, settings) and _is_fast(signal)


def is_level(signal: Signal, settings: StudySettings) -> bool:
    return signal.channel != "rr_ms" and settings.kind_of(signal.channel) == "level"


def _is_fast(signal: Signal) -> bool:
    return abs(signal.step_ns) <= SECOND_NS / SLOWEST_WAVE_HZ


def waves_first(parts: Iterable[Recording], settings: StudySettings) -> Iterator[Recording]:
    """The waves of each part as it comes, and then the other channels whole and in file order.

    A running total needs to be whole, and so does a wave that is too rare for the file's overview to show its unit.
    """
    others: dict[tuple[str, Clock], list[Signal]] = defaultdict(list)
    streamed = set[str]()
    for part in parts:
        waves, notes = [], list(part.notes)
        for signal in part.signals:
            if is_wave(signal, settings) and (signal.channel in part.overview or not part.overview):
                waves.append(signal)
                streamed.add(signal.channel)
            elif len(signal):
                others[signal.channel, signal.clock].append(kept := _without_idle_rows(signal, settings))
                notes.append(Note("noted", "sample", IDLE_ROWS, len(signal) - len(kept), signal.channel))
        yield replace(part, signals=waves, notes=notes)
    if others:
        overview = {channel: one for channel, one in part.overview.items() if channel in streamed}
        yield replace(part, signals=list(map(end_to_end, others.values())), notes=[], stays=[], overview=overview)


def _without_idle_rows(signal: Signal, settings: StudySettings) -> Signal:
    """A count that is written on every row of a wave needs only a row a second while it adds nothing."""
    time_ns, values = signal.time_ns, signal.values
    if settings.kind_of(signal.channel) != "count" or not _is_fast(signal) or not np.diff(time_ns).all():
        return signal
    is_total = settings.channel(signal.channel).running_total
    if is_total is None and signal.channel == "steps":
        is_idle = (values == 0) | (values > MOST_STEPS_A_SECOND)
    else:
        is_idle = (values == 0) | bool(is_total)
    repeats = is_idle[1:] & (values[1:] == values[:-1])
    return signal.take(~np.r_[False, repeats[:-1] & repeats[1:] & (np.diff(time_ns[:-1] // SECOND_NS) == 0), False])


def with_clean_cuts(parts: Iterator[Recording], timezone: str | None) -> Iterator[Recording]:
    """Samples that share a timestamp or a repeated hour are timed by one another, so they go into one part."""
    before = next(parts)
    for part in parts:
        later = {(signal.channel, signal.clock): place for place, signal in enumerate(part.signals)}
        for at, signal in enumerate(before.signals):
            cut, place = _clean_cut(signal, timezone), later.get((signal.channel, signal.clock))
            if place is not None and cut < len(signal):
                part.signals[place] = end_to_end([signal.take(slice(cut, None)), part.signals[place]])
                before.signals[at] = signal.take(slice(cut))
            elif cut == 0:
                part.signals.append(signal)
                before.signals[at] = signal.take(slice(0))
        yield before
        before = part
    yield before


def _clean_cut(signal: Signal, timezone: str | None) -> int:
    """How many of the first samples can be timed without those of the next part."""
    time_ns = signal.time_ns
    cut = last_anchor(time_ns) if (time_ns[1:] == time_ns[:-1]).any() else len(signal)
    if cut and signal.clock == "local" and timezone:
        return 0 if any(len(set(offsets_at(int(at_ns), timezone))) > 1 for at_ns in time_ns[[cut - 1, -1]]) else cut
    return cut


def axis_signals(time_ns: Ints, xyz_g: NDArray[Any], clock: Clock) -> list[Signal]:
    """From a row a sample. The three axes share one array of times."""
    return [Signal(name, time_ns, xyz_g[:, axis].astype(np.float64), clock) for axis, name in enumerate(ACCELERATION)]


def join_parts(parts: Iterable[Recording]) -> Recording:
    """The parts of one file as one recording."""
    whole = Recording("", [])
    # A bytearray grows in place, where joining arrays at the end would take twice the memory.
    times: dict[str, bytearray] = defaultdict(bytearray)
    values: dict[str, bytearray] = defaultdict(bytearray)
    clock: Clock = "utc"
    for part in parts:
        whole = replace(part, signals=[], notes=whole.notes + part.notes)
        for signal in part.signals:
            clock = signal.clock
            values[signal.channel] += signal.values.tobytes()
            if signal.channel not in ACCELERATION[1:]:
                times[signal.channel] += signal.time_ns.tobytes()
    times_ns = {name: np.frombuffer(own, np.int64) for name, own in times.items()}
    signals = [
        Signal(name, times_ns[ACCELERATION[0] if name in ACCELERATION else name], np.frombuffer(own), clock)
        for name, own in values.items()
    ]
    return replace(whole, signals=signals, notes=added_up(whole.notes))


def added_up(notes: list[Note]) -> list[Note]:
    """One note for each thing that happened, in however many parts."""
    counts: Counter[Note] = Counter()
    for note in notes:
        counts[replace(note, count=1)] += note.count
    return [
        replace(note, count=1 if note.unit in ("file", "channel") else count) for note, count in counts.items() if count
    ]


def decode_with_actfast(content: bytes) -> dict[str, Any]:
    """actfast reads only whole files on disk, so each part goes through a private one that is removed at once."""
    import actfast

    with tempfile.TemporaryDirectory(prefix="diurna-") as folder:
        path = Path(folder, "part")
        path.write_bytes(content)
        return dict(actfast.read(path)["timeseries"])
