"""From the times in a file to sorted times in UTC."""

from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
import pandas as pd

from diurna.core.arrays import Bools, Ints
from diurna.core.quality import Note
from diurna.core.recording import DAY_NS, MINUTE_NS, SECOND_NS, Clock, Signal

YEAR_NS = 365 * DAY_NS
# The year 2250, shortly before nanoseconds since 1970 outgrow 64 bits.
LAST_YEAR_NS = 280 * YEAR_NS
# Every zone changes its clocks on a quarter of an hour, so one look-up serves all the samples in it.
QUARTER_NS = 15 * MINUTE_NS
STRAY_DISTANCE_NS = 3 * YEAR_NS
STRAY_SHARE = 0.1
# Stamps that come faster than this time a pulse wave well enough as they are.
SHORTEST_PACKET_NS = SECOND_NS // 20
ANCHOR_NS = 30 * SECOND_NS


def start_of(moment: datetime | None, timezone: str | None) -> tuple[int, Clock]:
    """Where a recording starts whose device then counts elapsed time, and so ignores a change of the clocks."""
    if moment is None:
        return 0, "none"
    wall_ns = (moment.replace(tzinfo=None) - datetime(1970, 1, 1)) // timedelta(microseconds=1) * 1000
    if (offset := moment.utcoffset()) is not None:
        return wall_ns - offset // timedelta(microseconds=1) * 1000, "utc"
    return (int(local_to_utc(np.array([wall_ns]), timezone)[0][0]), "utc") if timezone else (wall_ns, "local")


def local_to_utc(wall_ns: Ints, timezone: str) -> tuple[Ints, int]:
    """UTC for wall-clock times in file order, and how many of them lie in an hour that the clocks skipped."""
    quarters = wall_ns // QUARTER_NS
    firsts = np.flatnonzero(np.append(len(quarters) > 0, quarters[1:] != quarters[:-1]))
    lengths = np.diff(firsts, append=len(quarters))
    walls = pd.DatetimeIndex((quarters[firsts] * QUARTER_NS).view("datetime64[ns]"))

    def offsets_ns(summer: bool) -> tuple[Ints, Bools]:
        choice = np.full(len(walls), summer)
        moments = walls.tz_localize(timezone, ambiguous=choice, nonexistent="NaT")
        skipped = np.asarray(moments.isna())
        if not skipped.any():
            return walls.asi8 - moments.asi8, skipped
        # A clock that shows a skipped time still runs on the day before's offset.
        asked = walls.where(~skipped, walls - pd.Timedelta(days=1))
        return asked.asi8 - asked.tz_localize(timezone, ambiguous=choice, nonexistent="shift_forward").asi8, skipped

    (summer_ns, skipped), (winter_ns, _) = offsets_ns(True), offsets_ns(False)
    utc_ns = wall_ns - np.repeat(np.maximum(summer_ns, winter_ns), lengths)
    if (summer_ns != winter_ns).any():
        repeat_ns = np.repeat(np.abs(summer_ns - winter_ns), lengths)
        utc_ns += repeat_ns * _second_pass(wall_ns, repeat_ns > 0)
    return utc_ns, int(lengths[skipped].sum())


def _second_pass(wall_ns: Ints, repeated: Bools) -> Bools:
    """Which samples belong to the second pass of a repeated hour: those after the file's times step back."""
    if wall_ns[0] > wall_ns[-1] and np.median(np.diff(wall_ns)) < 0:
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


def settle(signal: Signal, timezone: str | None) -> tuple[Signal, list[Note]]:
    """The signal without empty samples and stray times, sorted, and in UTC where a zone is known."""
    notes = []
    finite = np.isfinite(signal.values)
    if not finite.all():
        notes.append(Note("dropped", "sample", "has no value", int((~finite).sum()), signal.channel))
        signal = signal.take(finite)
    if not len(signal):
        return signal, notes
    if signal.clock != "none":
        first_ns, last_ns = int(signal.time_ns.min()), int(signal.time_ns.max())
        if last_ns < YEAR_NS or first_ns > LAST_YEAR_NS:
            notes.append(
                Note("noted", "file", "has no real date: the device's clock was not set", channel=signal.channel)
            )
            signal = replace(signal, time_ns=signal.time_ns - first_ns, clock="none")
        elif last_ns - first_ns > STRAY_DISTANCE_NS and (stray := _strays(signal.time_ns)).any():
            reason = "has a time that lies years from the rest"
            notes.append(Note("dropped", "sample", reason, int(stray.sum()), signal.channel))
            signal = signal.take(~stray)
    if signal.clock == "local" and timezone and len(signal):
        time_ns, skipped = local_to_utc(signal.time_ns, timezone)
        if skipped:
            reason = f"has a time that the clocks skipped in {timezone}, and is read as if they had not changed yet"
            notes.append(Note("repaired", "sample", reason, skipped, signal.channel))
        signal = replace(signal, time_ns=time_ns, clock="utc")
    signal = in_order(signal)
    if signal.channel == "ppg" and (spread_ns := _packets_spread_ns(signal)) is not None:
        reason = "shares its timestamp with the rest of a packet, so the samples were spaced evenly"
        notes.append(Note("repaired", "sample", reason, len(signal), signal.channel))
        signal = replace(signal, time_ns=spread_ns)
    return signal, notes


def _packets_spread_ns(wave: Signal) -> Ints | None:
    """A time for each sample of a wave that is stamped by the packet or the second. None if it is not."""
    moves = wave.time_ns[1:] != wave.time_ns[:-1]
    # Rows that were merely written twice share their value too.
    if not 0 < moves.sum() <= len(wave) / 2 or np.mean(np.diff(wave.values)[~moves] != 0) < 0.1:
        return None
    firsts = np.flatnonzero(np.append(True, moves))
    stamps_ns = wave.time_ns[firsts]
    if (step_ns := int(np.median(np.diff(stamps_ns)))) < SHORTEST_PACKET_NS:
        return None
    time_ns = np.empty(len(wave), np.int64)
    edges = np.append(firsts, len(wave))
    for run in np.split(np.arange(len(firsts)), np.flatnonzero(np.diff(stamps_ns) > 1.5 * step_ns) + 1):
        # Packets arrive a little early or late, so only stamps that lie far apart set the pace.
        anchors = run[:: max(1, ANCHOR_NS // step_ns)]
        start, end, origin_ns = edges[run[0]], edges[run[-1] + 1], stamps_ns[run[0]]
        since_ns = np.append(stamps_ns[anchors], stamps_ns[run[-1]] + step_ns) - origin_ns
        spaced_ns = np.interp(np.arange(start, end), np.append(firsts[anchors], end), since_ns)
        time_ns[start:end] = origin_ns + np.rint(spaced_ns).astype(np.int64)
    return time_ns


def _strays(time_ns: Ints) -> Bools:
    """Times in 1970 or before, and small groups of times that lie years from any other."""
    days, of_sample, counts = np.unique(time_ns // DAY_NS, return_inverse=True, return_counts=True)
    group = np.cumsum(np.diff(days, prepend=days[0]) > STRAY_DISTANCE_NS // DAY_NS)
    sizes = np.bincount(group, np.where(days < 365, 0, counts))
    years_from_most = np.abs(days - days[group == sizes.argmax()][0]) / 365
    return np.asarray(((days < 365) | (sizes[group] < STRAY_SHARE * sizes.max()) | (years_from_most > 50))[of_sample])


def in_order(signal: Signal) -> Signal:
    """Sorted by time. Samples on one timestamp keep the file's order."""
    if (signal.time_ns[1:] >= signal.time_ns[:-1]).all():
        return signal
    return signal.take(np.argsort(signal.time_ns, kind="stable"))
