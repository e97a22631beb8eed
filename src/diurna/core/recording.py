"""What a reader returns: signals that carry their own times."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Self

import numpy as np

from diurna.core.arrays import Bools, Floats, Ints
from diurna.core.quality import Note

MILLISECOND_NS = 1_000_000
SECOND_NS = 1_000_000_000
MINUTE_NS = 60 * SECOND_NS
HOUR_NS = 60 * MINUTE_NS
DAY_NS = 24 * HOUR_NS
DAY_S = 86_400

# The one format whose units no device vouches for.
PLAIN_TABLE = "plain table"

Clock = Literal["utc", "local", "none"]


@dataclass(frozen=True, eq=False)
class Signal:
    """One channel's samples, each with its time. A gap is an absence of samples, never a filler value.

    Parameters
    ----------
    channel : str
        Its name, which ends in its unit, such as "eda_us".
    time_ns : ndarray of int64
        Nanoseconds, in rising order. For `rr_ms`, the time is that of the beat that ends the interval.
    values : ndarray of float64
        In the channel's unit.
    clock : {"utc", "local", "none"}
        Whether times count from 1970 in UTC, from 1970 on the wall clock, or from the start of the recording.

    Examples
    --------
    >>> import diurna
    >>> diurna.Signal.sampled("eda_us", [2.0, 2.1, 2.3], start_ns=0, rate_hz=4)
    <Signal eda_us: 3 samples at 4 Hz>
    """

    channel: str
    time_ns: Ints
    values: Floats
    clock: Clock = "utc"

    @classmethod
    def sampled(cls, channel: str, values: Floats, start_ns: int, rate_hz: float, clock: Clock = "utc") -> Self:
        """A signal from evenly spaced values."""
        offsets_ns = np.rint(np.arange(len(values)) * (SECOND_NS / rate_hz)).astype(np.int64)
        return cls(channel, start_ns + offsets_ns, np.asarray(values, dtype=np.float64), clock)

    def __len__(self) -> int:
        return len(self.values)

    @property
    def step_ns(self) -> float:
        """The usual time between samples, or NaN with fewer than two. Needs sorted times."""
        if len(self) < 2:
            return np.nan
        stride = (len(self) // 10_000) | 1
        steps_ns = np.sort(self.time_ns[1::stride] - self.time_ns[:-1:stride])
        # The median. NumPy's own takes several times as long, and this is asked of every channel on every day.
        return (int(steps_ns[(len(steps_ns) - 1) // 2]) + int(steps_ns[len(steps_ns) // 2])) / 2

    @property
    def rate_hz(self) -> float:
        return SECOND_NS / self.step_ns if self.step_ns > 0 else np.nan

    def take(self, which: slice | Bools | Ints) -> Self:
        return type(self)(self.channel, self.time_ns[which], self.values[which], self.clock)

    def between(self, start_ns: int, end_ns: int) -> Self:
        """The samples from `start_ns` up to, but not at, `end_ns`. Needs sorted times."""
        first, last = self.time_ns.searchsorted((start_ns, end_ns)).tolist()
        return self.take(slice(first, last))

    def __repr__(self) -> str:
        return f"<Signal {self.channel}: {len(self):,} samples at {self.rate_hz:.3g} Hz>"


Signals = dict[str, Signal]


class Stay(NamedTuple):
    """From the first to the last moment at which a file's clock stood this far ahead of UTC."""

    first_ns: int
    last_ns: int
    offset_s: int


def find_stays(time_ns: Ints, offsets_s: Floats) -> list[Stay]:
    """From moments in any order, each with the offset that it states or NaN."""
    stated = np.flatnonzero(np.isfinite(offsets_s))
    stated = stated[np.argsort(time_ns[stated], kind="stable")]
    runs = np.split(stated, np.flatnonzero(np.diff(offsets_s[stated])) + 1) if len(stated) else []
    return [Stay(int(time_ns[run[0]]), int(time_ns[run[-1]]), int(offsets_s[run[0]])) for run in runs]


@dataclass
class Recording:
    """One file or export. `utc_offset_s` is set where the device stores one offset, and `stays` has all that it states.

    `local_channels` were stamped with local times and no offset. In a part of a long file, `overview` has a few
    samples of each level from all over the file, by which its unit and its dates are judged.
    """

    format: str
    signals: list[Signal]
    notes: list[Note] = field(default_factory=list)
    utc_offset_s: int | None = None
    stays: list[Stay] = field(default_factory=list)
    local_channels: list[str] = field(default_factory=list)
    overview: Signals = field(default_factory=dict)


def drop(signal: Signal, unwanted: Bools, reason: str) -> tuple[Signal, list[Note]]:
    """The signal without these samples, and a note of how many and why."""
    count = int(np.count_nonzero(unwanted))
    if not count:
        return signal, []
    return signal.take(~unwanted), [Note("dropped", "sample", reason, count, signal.channel)]


def leave_out(signal: Signal, reason: str) -> tuple[Signal, list[Note]]:
    """Drop a file's whole channel. The reason says what would settle the doubt."""
    return signal.take(slice(0)), [Note("dropped", "file", reason, channel=signal.channel)]


def drop_missing(signal: Signal) -> tuple[Signal, list[Note]]:
    """Programs write the largest number that they can for no value, such as 9.97e36 or 1.8e308."""
    return drop(signal, ~((signal.values > -1e30) & (signal.values < 1e30)), "has no value")
