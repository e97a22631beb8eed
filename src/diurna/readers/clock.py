"""From the times in a file to sorted times in UTC."""

from dataclasses import replace
from datetime import datetime, timedelta, tzinfo
from functools import lru_cache
from typing import cast

import numpy as np
import pandas as pd

from diurna.core.arrays import Bools, Ints
from diurna.core.quality import Cause, Note
from diurna.core.recording import DAY_NS, MINUTE_NS, Clock, Signal, drop, drop_missing

YEAR_NS = 365 * DAY_NS
# The year 2250, shortly before nanoseconds since 1970 outgrow 64 bits.
LAST_YEAR_NS = 280 * YEAR_NS
# Every zone changes its clocks on a quarter of an hour, so one look-up serves all the samples in it.
QUARTER_NS = 15 * MINUTE_NS
STRAY_DISTANCE_NS = 3 * YEAR_NS
STRAY_SHARE = 0.1


def start_of(moment: datetime | None, timezone: str | None) -> tuple[int, Clock]:
    """Where a recording starts whose device then counts elapsed time, and so ignores a change of the clocks."""
    if moment is None:
        return 0, "none"
    wall_ns = (moment.replace(tzinfo=None) - datetime(1970, 1, 1)) // timedelta(microseconds=1) * 1000
    if (offset := moment.utcoffset()) is not None:
        return wall_ns - offset // timedelta(microseconds=1) * 1000, "utc"
    return (int(local_to_utc(np.array([wall_ns]), timezone)[0][0]), "utc") if timezone else (wall_ns, "local")


def offset_seconds(sign: str | bytes | None, hours: str | bytes | None, minutes: str | bytes | None) -> int:
    """An offset from UTC, from its parts as a file's header writes them. A part that is left out is None."""
    return (3600 * int(hours or 0) + 60 * int(minutes or 0)) * (-1 if sign in ("-", b"-") else 1)


def local_to_utc(wall_ns: Ints, timezone: str) -> tuple[Ints, int]:
    """UTC for wall-clock times in file order, and how many of them lie in an hour that the clocks skipped."""
    if not len(wall_ns):
        return wall_ns, 0
    days = range(int(wall_ns.min()) // DAY_NS, int(wall_ns.max()) // DAY_NS + 2)
    by_day = [offsets_at(day * DAY_NS, timezone) for day in days]
    # The moments from which the offsets are different, and those offsets.
    starts_ns, offsets = [days[0] * DAY_NS], by_day[:1]
    for day, at_start, at_end in zip(days, by_day, by_day[1:], strict=False):
        for at_ns in range(day * DAY_NS, (day + 1) * DAY_NS + 1, QUARTER_NS) if at_start != at_end else ():
            if (found := offsets_at(at_ns, timezone)) != offsets[-1]:
                starts_ns.append(at_ns)
                offsets.append(found)
    stretch = np.searchsorted(starts_ns, wall_ns, "right") - 1 if len(offsets) > 1 else np.zeros(1, np.int64)
    before_ns, after_ns = np.array(offsets).T
    utc_ns, repeat_ns = wall_ns - before_ns[stretch], (before_ns - after_ns)[stretch]
    if (repeat_ns > 0).any():
        utc_ns += repeat_ns * _second_pass(wall_ns, repeat_ns > 0)
    return utc_ns, int(np.count_nonzero(repeat_ns < 0))


@lru_cache(maxsize=4096)
def offsets_at(wall_ns: int, timezone: str) -> tuple[int, int]:
    """Nanoseconds ahead of UTC, before and after a change of the clocks that repeats or skips this time.

    At any other time, the two are the same.
    """
    wall = datetime(1970, 1, 1, tzinfo=_zone(timezone)) + timedelta(microseconds=wall_ns // 1000)
    before, after = (wall.replace(fold=fold).utcoffset() or timedelta() for fold in (0, 1))
    return before // timedelta(microseconds=1) * 1000, after // timedelta(microseconds=1) * 1000


@lru_cache
def _zone(name: str) -> tzinfo:
    """pandas also knows names such as "UTC-04:00"."""
    return cast(tzinfo, pd.Timestamp(0, tz=name).tzinfo)


def _second_pass(wall_ns: Ints, repeated: Bools) -> Bools:
    """Which samples belong to the second pass of a repeated hour: those after the file's times step back."""
    if len(wall_ns) > 1 and np.median(np.diff(wall_ns)) < 0:
        return _second_pass(wall_ns[::-1], repeated[::-1])[::-1]
    second = np.zeros(len(wall_ns), dtype=bool)
    rows = np.flatnonzero(repeated)
    days = wall_ns[rows] // DAY_NS
    for day in np.unique(days):
        night = rows[days == day]
        steps_ns = np.diff(wall_ns[night])
        if len(steps_ns) and steps_ns.min() <= -MINUTE_NS:
            second[night[np.argmax(steps_ns <= -MINUTE_NS) + 1 :]] = True
        elif len(night) % 2 == 0 and not steps_ns[::2].any() and steps_ns[1::2].all():
            # An hourly series, or a table that was sorted by its local times, has each time twice.
            second[night[1::2]] = True
        elif night[0] == 0 and night[-1] < len(wall_ns) - 1:
            second[night] = True
    return second


def settle(signal: Signal, timezone: str | None, overview_ns: Ints | None = None) -> tuple[Signal, list[Note]]:
    """The signal without empty samples and stray times, sorted, and in UTC where a zone is known.

    A part of a long file is judged by `overview_ns`, which are times from all over the file.
    """
    signal, notes = drop_missing(signal)
    if not len(signal):
        return signal, notes
    if signal.clock != "none":
        usual_ns = signal.time_ns if overview_ns is None else overview_ns
        all_ns = signal.time_ns if overview_ns is None else np.append(signal.time_ns, overview_ns)
        first_ns, last_ns = int(all_ns.min()), int(all_ns.max())
        # Clocks start in 1900, 1904 or 1970. A date between those was moved there to hide it, and keeps its days.
        moved = first_ns > -64 * YEAR_NS and last_ns < -YEAR_NS and last_ns - first_ns <= STRAY_DISTANCE_NS
        if (last_ns < YEAR_NS and not moved) or first_ns > LAST_YEAR_NS:
            notes.append(Note("noted", "file", Cause.CLOCK_NOT_SET, channel=signal.channel))
            signal = replace(signal, time_ns=signal.time_ns - first_ns, clock="none")
        elif last_ns - first_ns > STRAY_DISTANCE_NS:
            signal, strays = drop(signal, _strays(signal.time_ns, usual_ns), "has a time that lies years from the rest")
            notes += strays
    if signal.clock == "local" and timezone and len(signal):
        time_ns, skipped = local_to_utc(signal.time_ns, timezone)
        if skipped:
            reason = f"has a time that the clocks skipped in {timezone}, and is read as if they had not changed yet"
            notes.append(Note("repaired", "sample", reason, skipped, signal.channel))
        signal = replace(signal, time_ns=time_ns, clock="utc")
    return in_order(signal), notes


def _strays(time_ns: Ints, usual_ns: Ints) -> Bools:
    """Times in 1970 or before, and those that lie years from any large group of the usual times."""
    (days, counts), reach = np.unique(usual_ns // DAY_NS, return_counts=True), STRAY_DISTANCE_NS // DAY_NS
    group = np.cumsum(np.diff(days, prepend=days[0]) > reach)
    sizes = np.bincount(group, np.where(days < 365, 0, counts))
    years_from_most = np.abs(days - days[group == sizes.argmax()][0]) / 365
    sound, own = days[(sizes[group] >= STRAY_SHARE * sizes.max()) & (years_from_most <= 50)], time_ns // DAY_NS
    return np.asarray((own < 365) | (sound.searchsorted(own - reach) == sound.searchsorted(own + reach, "right")))


def in_order(signal: Signal) -> Signal:
    """Sorted by time. Samples on one timestamp keep the file's order."""
    if (signal.time_ns[1:] >= signal.time_ns[:-1]).all():
        return signal
    return signal.take(np.argsort(signal.time_ns, kind="stable"))
