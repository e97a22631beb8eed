"""Apple Health's export.xml, read as a stream because it can reach gigabytes."""

import re
from array import array
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from xml.parsers import expat

import numpy as np

from diurna.core.arrays import Floats, Ints, places_in_runs
from diurna.core.channels import DAY_STEPS, MOST_STEPS_A_MINUTE
from diurna.core.errors import DiurnaError
from diurna.core.quality import Note
from diurna.core.recording import MILLISECOND_NS, SECOND_NS, Recording, Signal, Stay, find_stays
from diurna.readers.clock import in_order
from diurna.readers.limits import MAX_EXPANDED_SAMPLES, MAX_XML_DEPTH, MAX_XML_ELEMENT_BYTES, MIB, refuse_above
from diurna.readers.overlap import count_once
from diurna.readers.series import sleep_by_minute
from diurna.readers.source import Source
from diurna.settings.study import StudySettings

NAME = "Apple Health"

QUANTITY = "HKQuantityTypeIdentifier"
CHANNELS = {
    f"{QUANTITY}HeartRate": "hr_bpm",
    f"{QUANTITY}StepCount": "steps",
    f"{QUANTITY}HeartRateVariabilitySDNN": "hrv_sdnn_ms",
    f"{QUANTITY}RestingHeartRate": "resting_hr_bpm",
    f"{QUANTITY}RespiratoryRate": "breaths_per_min",
    f"{QUANTITY}OxygenSaturation": "spo2_pct",
    "HKCategoryTypeIdentifierSleepAnalysis": "asleep",
}
# A beat's time of day is written in the phone's language.
TIME_OF_DAY = re.compile(r"\d+\D(\d\d)\D(\d\d)(?:[.,](\d+))?")
OFFSET = re.compile(r"[-+]\d{4}")
BEAT_TOLERANCE_MS = 30
# Steps in a record this long are shared among its minutes. One of over half a day says nothing of their time.
LONG_RECORD_S, DAY_RECORD_S = 900, 12 * 3600
# iOS 16 repeats an attribute in these elements, and apps' names can hold control characters. Neither is XML.
MALFORMED = re.compile(rb"<WorkoutStatistics [^<>]*/>")
CONTROL_CHARACTERS = bytes(set(range(32)) - {9, 10, 13})


class Records:
    """Keeps start, end and value of each wanted record, by channel and by (is not from a watch, source)."""

    def __init__(self) -> None:
        self.rows: dict[str, dict[tuple[bool, str], array[float]]] = defaultdict(
            lambda: defaultdict(lambda: array("d"))
        )
        self.beat_ms, self.rr_ms = array("d"), array("d")
        # For each offset as it is written, the starts of the records that bear it.
        self.starts_s: dict[str, array[float]] = defaultdict(lambda: array("d"))
        self.record_start_s: float | None = None
        self.last_beat_ms = 0.0
        self.depth = self.unreadable = self.gaps = 0

    def open(self, tag: str, attributes: dict[str, str]) -> None:
        self.depth += 1
        try:
            if tag == "Record":
                self.record_start_s, self.last_beat_ms = None, 0.0
                if channel := CHANNELS.get(attributes.get("type", "")):
                    self._add_record(channel, attributes)
            elif tag == "InstantaneousBeatsPerMinute" and self.record_start_s is not None:
                self._add_beat(self.record_start_s, attributes["time"], float(attributes["bpm"]))
        except (KeyError, ValueError, ZeroDivisionError):
            self.unreadable += 1

    def close(self, _: str) -> None:
        self.depth -= 1

    def _add_record(self, channel: str, attributes: dict[str, str]) -> None:
        text = attributes["value"]
        if channel == "asleep" and "Asleep" not in text and "Awake" not in text:
            # Time in bed says nothing about sleep.
            return
        value = float("Asleep" in text) if channel == "asleep" else float(text.replace(",", "."))
        start_s = _unix_s(attributes["startDate"])
        end_s = _unix_s(attributes["endDate"]) if channel in ("steps", "asleep", "resting_hr_bpm") else start_s
        source = attributes.get("sourceName", "")
        from_watch = "Watch" in source or "Watch" in attributes.get("device", "")
        self.rows[channel][not from_watch, source].extend((start_s, end_s, value))
        self.starts_s[attributes["startDate"][-5:]].append(start_s)
        self.record_start_s = start_s

    def _add_beat(self, start_s: float, time: str, bpm: float) -> None:
        """Only minutes and seconds are used: the hour may be on a 12-hour clock, or in another zone than the date."""
        shown = TIME_OF_DAY.search(time)
        if shown is None:
            raise ValueError(time)
        within_s = 60 * int(shown[1]) + float(f"{shown[2]}.{shown[3] or 0}")
        # Zones differ by whole quarters of an hour, and a record lasts a few minutes at most.
        beat_ms = round(1000 * (start_s + (within_s - start_s + 60) % 900 - 60))
        rr_ms = beat_ms - self.last_beat_ms
        # `bpm` is a whole number, which blurs a slow beat by more than a fast one.
        if abs(rr_ms - 60_000 / bpm) <= max(BEAT_TOLERANCE_MS, 10 + 60_000 / bpm**2):
            self.beat_ms.append(beat_ms)
            self.rr_ms.append(rr_ms)
        elif self.last_beat_ms:
            self.gaps += 1
        self.last_beat_ms = beat_ms


def recognises(source: Source) -> bool:
    return source.head.lstrip(b"\xef\xbb\xbf \r\n").startswith(b"<") and bool(
        re.search(rb"<!DOCTYPE HealthData|<HealthData[\s>]", source.head)
    )


def read(source: Source, settings: StudySettings) -> Recording:
    records = Records()
    parser = expat.ParserCreate("utf-8")
    parser.StartElementHandler, parser.EndElementHandler = records.open, records.close
    fed = 0
    for chunk in _chunks(source):
        parser.Parse(chunk, False)
        fed += len(chunk)
        refuse_above(records.depth, MAX_XML_DEPTH, "elements inside one another", source.name)
        refuse_above(fed - parser.CurrentByteIndex, MAX_XML_ELEMENT_BYTES, "bytes in one element", source.name)
    parser.Parse(b"", True)

    notes = [
        Note("dropped", "record", "has no readable time or value", records.unreadable),
        Note("dropped", "beat", "follows a missed beat, so its interval is unknown", records.gaps, "rr_ms"),
    ]
    beat_ns, once = np.unique(np.array(records.beat_ms, dtype=np.int64) * MILLISECOND_NS, return_index=True)
    signals = [Signal("rr_ms", beat_ns, np.array(records.rr_ms)[once])]
    for channel, by_source in records.rows.items():
        # A watch comes before the phone and apps; among equals, the source with more records.
        order = sorted(by_source, key=lambda key: (key[0], -len(by_source[key]), key[1]))
        tables: list[Floats] = [np.frombuffer(by_source[key]).reshape(-1, 3) for key in order]
        if channel == "steps":
            totals, tables = _day_totals(tables)
            signals.append(totals)
        signal, found = _channel(source, channel, tables)
        signals.append(signal)
        notes += found
    return Recording(NAME, signals, notes, stays=_stays(records.starts_s))


def _stays(starts_s: dict[str, "array[float]"]) -> list[Stay]:
    midnights_s = [_unix_s(f"1970-01-01 00:00 {offset}") if OFFSET.fullmatch(offset) else np.nan for offset in starts_s]
    offsets_s = np.repeat(-np.array(midnights_s), list(map(len, starts_s.values())))
    return find_stays(_ns(np.concatenate([[], *starts_s.values()])), offsets_s)


def _chunks(source: Source) -> Iterator[bytes]:
    """The document from its root element on, cut between elements.

    The type definition before it is left out. Some versions of iOS write it wrongly, and without it no entity can be
    defined, so none can expand or reach outside the file.
    """
    with source.open() as stream:
        rest = stream.read(MIB)
        root = re.search(rb"<HealthData[\s>]", rest)
        if root is None:
            raise DiurnaError(f"{source.name} ends before its records begin. Export it again.")
        rest = rest[root.start() :]
        while rest:
            more = stream.read(MIB)
            cut = rest.rfind(b"<") if more else -1
            chunk, rest = (rest[:cut], rest[cut:] + more) if cut > 0 else (rest, more)
            yield MALFORMED.sub(b"", chunk).translate(None, CONTROL_CHARACTERS)


def _unix_s(text: str) -> float:
    moment = datetime.fromisoformat(text.replace(" +", "+").replace(" -", "-"))
    if moment.tzinfo is None or not 1900 < moment.year < 2200:
        raise ValueError(text)
    return moment.timestamp()


def _channel(source: Source, channel: str, tables: list[Floats]) -> tuple[Signal, list[Note]]:
    """One signal from each source's rows of (start, end, value), best source first."""
    if channel == "asleep":
        rows = np.concatenate([table[np.argsort(-table[:, 2], kind="stable")] for table in tables[::-1]])
        spans = [(int(start) * SECOND_NS, int(end) * SECOND_NS, bool(value)) for start, end, value in rows.tolist()]
        return sleep_by_minute(source.name, spans, "utc"), []
    if channel == "steps":
        return _steps(source, tables)
    scale = 100 if channel == "spo2_pct" else 1
    # A resting rate is of a whole day. At its middle, no correction of the clock moves it to another.
    return count_once(
        [in_order(Signal(channel, _ns(table[:, :2].mean(axis=1)), table[:, 2] * scale)) for table in tables]
    )


def _day_totals(tables: list[Floats]) -> tuple[Signal, list[Floats]]:
    """The records of a whole day's steps, and the tables without them. Each stands at its middle, in any zone."""
    whole = [table[:, 1] - table[:, 0] > DAY_RECORD_S for table in tables]
    start_s, end_s, steps = np.concatenate([table[rows] for table, rows in zip(tables, whole, strict=True)]).T
    # A record of several days gives no day's total.
    totals = Signal(
        DAY_STEPS, _ns((start_s + end_s) / 2), np.where(end_s - start_s < 2.5 * DAY_RECORD_S, steps, np.nan)
    )
    return totals, [table[~rows] for table, rows in zip(tables, whole, strict=True)]


def _steps(source: Source, tables: list[Floats]) -> tuple[Signal, list[Note]]:
    """A record counts only for the time that no better source covers, and for the steps that none has counted."""
    kept = np.empty((0, 3))
    for table in tables:
        rows = np.unique(table, axis=0)
        rows[:, 1] = np.maximum(rows[:, 1], rows[:, 0] + 1)
        if len(kept):
            reach_s = np.maximum.accumulate(kept[:, 1])
            begins_s = np.maximum(kept[:, 0], np.append(-np.inf, reach_s[:-1]))
            edges_s = np.column_stack([begins_s, reach_s]).ravel()
            covered = _within(rows, edges_s, reach_s - begins_s) / (rows[:, 1] - rows[:, 0])
            rows[:, 2] = np.minimum(rows[:, 2] * (1 - covered), rows[:, 2] - _within(rows, edges_s, kept[:, 2]))
            rows = rows[rows[:, 2] >= 0.5]
        kept = np.concatenate([kept, rows])
        kept = kept[np.argsort(kept[:, 0], kind="stable")]
    length_s = kept[:, 1] - kept[:, 0]
    shared = (length_s >= LONG_RECORD_S) | (kept[:, 2] > MOST_STEPS_A_MINUTE / 2)
    minutes = np.where(shared, np.ceil(length_s / 60), 1).astype(np.int64)
    refuse_above(minutes.sum(), MAX_EXPANDED_SAMPLES, "minutes of steps", source.name)
    within = places_in_runs(minutes)
    start_s, same_start = np.unique(np.repeat(kept[:, 0], minutes) + 60 * within, return_inverse=True)
    # In whole steps, so that a record's minutes add up to it exactly.
    steps, parts = np.repeat(kept[:, 2], minutes), np.repeat(minutes, minutes)
    steps = np.where(within + 1 == parts, steps, steps * (within + 1) // parts) - steps * within // parts
    reason = "repeats steps that another record counts"
    notes = [Note("dropped", "sample", reason, sum(map(len, tables)) - len(kept), "steps")]
    return Signal("steps", _ns(start_s), np.bincount(same_start, steps).astype(np.float64)), notes


def _within(rows: Floats, edges_s: Floats, amounts: Floats) -> Floats:
    """How much falls within each row's time, of amounts that are spread evenly between pairs of edges."""
    so_far = np.column_stack([np.cumsum(amounts) - amounts, np.cumsum(amounts)]).ravel()
    return np.asarray(np.diff(np.interp(rows[:, :2], edges_s, so_far)).ravel())


def _ns(seconds: Floats) -> Ints:
    return seconds.astype(np.int64) * SECOND_NS
