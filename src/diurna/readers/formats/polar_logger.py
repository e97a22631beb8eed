"""Polar Sensor Logger: a text file for each stream, stamped with the phone's local time of arrival."""

import re
from datetime import datetime

import numpy as np
import pandas as pd

from diurna.core.arrays import Bools, Ints
from diurna.core.errors import DiurnaError
from diurna.core.quality import Note
from diurna.core.recording import DAY_NS, HOUR_NS, Clock, Recording, Signal
from diurna.readers.clock import local_to_utc
from diurna.readers.series import anchored, summed_ns, without_zero_rates
from diurna.readers.source import Source
from diurna.readers.tables.rows import read_rows, split_at_headings, top_lines, with_times
from diurna.settings.study import StudySettings

NAME = "Polar Sensor Logger"

PHONE_TIME = re.compile(r"phone (?:data rx )?timestamp", re.IGNORECASE)
INTERVAL = re.compile(r"(?:rr|pp)[- ]interval")
SCALED = {
    "hr [bpm]": ("hr_bpm", 1),
    "ecg [uv]": ("ecg_uv", 1),
    **{f"{axis} [mg]": (f"acc_{axis}_g", 0.001) for axis in "xyz"},
}
# Samples come in packets of up to a few hundred.
PACKET_SAMPLES = 1000


def recognises(source: Source) -> bool:
    return any(map(PHONE_TIME.search, top_lines(source.head)[:5]))


def read(source: Source, settings: StudySettings) -> Recording:
    names, separator, body = split_at_headings(source.read_bytes(), PHONE_TIME)
    if len(names) == 1:
        raise DiurnaError(f"{source.name} has no semicolons between its columns. Use the file as the app saved it.")
    phone = next(index for index, name in enumerate(names) if PHONE_TIME.search(name))
    interval = next((index for index, name in enumerate(names) if INTERVAL.match(name)), None)
    light = [index for index, name in enumerate(names) if re.fullmatch(r"channel ?\d", name)]
    if interval is None and not light and not SCALED.keys() & set(names):
        return Recording(NAME, [], [Note("noted", "file", "holds markers or a stream that is not used")])
    numbers = [index for index in range(len(names)) if index != phone]
    rows, notes = read_rows(source.name, body, separator, len(names), numbers, [phone])
    rows, time_ns, clock, lost = _arrivals(source, rows, rows[phone], settings.timezone)
    notes += lost

    if "sensor timestamp [ns]" in names:
        # The sensor's clock is steady, but it is reset at each shutdown and so gives no date.
        sensor_ns = rows[names.index("sensor timestamp [ns]")].interpolate(limit_direction="both").to_numpy()
        if len(sensor_ns) > 1 and np.median(np.diff(sensor_ns)) > 0:
            time_ns = anchored((sensor_ns - sensor_ns[0]).astype(np.int64), time_ns, PACKET_SAMPLES)
    if interval is not None:
        time_ns = anchored(summed_ns(np.where(rows[interval] > 0, rows[interval], 0)), time_ns)
    signals = [
        Signal(SCALED[name][0], time_ns, rows[index].to_numpy() * SCALED[name][1], clock)
        for index, name in enumerate(names)
        if name in SCALED
    ]
    signals = without_zero_rates(signals)
    if light:
        signals.append(Signal("ppg", time_ns, rows[light].mean(axis=1).to_numpy(), clock))
    if interval is not None:
        rr_ms = rows[interval].to_numpy()
        trusted = (rr_ms > 0) & ~_flagged(rows, names)
        signals.append(Signal("rr_ms", time_ns, rr_ms, clock).take(trusted))
        reason = "is empty, or flagged by the sensor for movement or lost contact"
        notes.append(Note("dropped", "beat", reason, int((~trusted).sum()), "rr_ms"))
    return Recording(NAME, signals, notes)


def _flagged(rows: pd.DataFrame, names: list[str]) -> Bools:
    """Some sensors never report contact, and there the flag means nothing."""
    flagged = np.zeros(len(rows), dtype=bool)
    if "blocker" in names:
        flagged |= rows[names.index("blocker")].to_numpy() == 1
    if "contact" in names and (contact := rows[names.index("contact")].to_numpy()).any():
        flagged |= contact == 0
    return flagged


def _arrivals(
    source: Source, rows: pd.DataFrame, texts: pd.Series, timezone: str | None
) -> tuple[pd.DataFrame, Ints, Clock, list[Note]]:
    """Older versions write only the time of day. The date is then in the file's name, or unknown."""
    first = str(texts.iloc[0]) if len(texts) else ""
    clock: Clock = "utc" if re.search(r":.*(?:Z|[+-]\d\d:?\d\d)$", first) else "local"
    if re.match(r"\d\d?:\d\d:\d\d", first):
        named = re.search(r"(20\d\d[01]\d[0-3]\d)_\d{6}", source.place.name)
        date = datetime.strptime(named[1] if named else "19700101", "%Y%m%d")
        rows, time_ns, notes = with_times(source.name, rows, f"{date:%Y-%m-%d}T" + texts)
        time_ns = time_ns + DAY_NS * np.cumsum(np.diff(time_ns, prepend=time_ns[:1]) < -12 * HOUR_NS)
        if not named:
            return rows, time_ns - time_ns[0], "none", notes
    else:
        rows, time_ns, notes = with_times(source.name, rows, texts)
    if clock == "local" and timezone and len(time_ns):
        return rows, local_to_utc(time_ns, timezone)[0], "utc", notes
    return rows, time_ns, clock, notes
