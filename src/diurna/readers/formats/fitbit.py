"""Fitbit data from Google Takeout, in its two layouts: JSON files and the newer CSV files."""

import json
import re
from datetime import datetime, timedelta
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from diurna.core.arrays import Bools
from diurna.core.errors import DiurnaError
from diurna.core.memory import pausing_garbage_collection
from diurna.core.quality import Note
from diurna.core.recording import DAY_NS, SECOND_NS, Clock, Recording, Signal, drop
from diurna.readers.clock import local_to_utc, start_of
from diurna.readers.limits import MAX_DECODED_BYTES
from diurna.readers.series import sleep_by_minute
from diurna.readers.source import Source
from diurna.readers.tables.rows import head_as_utf8, read_rows, split_at_headings, top_lines, with_times
from diurna.settings.study import StudySettings

NAME = "Fitbit Takeout"


class Values(NamedTuple):
    """A kind of CSV file, by the start of its name. `clock` is that of a time with no offset."""

    name: str
    time_column: str
    value_column: str
    channel: str
    clock: Clock = "local"
    daily: bool = False


# Steps, calories and distance look alike inside, so the name counts too. It also exposes a damaged file.
JSON_NAME = re.compile(r"(steps|heart_rate|resting_heart_rate|sleep)-\d{4}-\d\d-\d\d.*\.json")
JSON_CONTENT = {"heart_rate": rb'"dateTime".{0,80}"bpm"', "sleep": rb'"dateOfSleep"'}
CSV_FILES = [
    Values(r"steps_\d{4}-\d\d-\d\d", "timestamp", "steps", "steps", "utc"),
    Values(r"heart_rate_\d{4}-\d\d-\d\d", "timestamp", "beats per minute", "hr_bpm", "utc"),
    Values(r"heart rate variability details - \d", "timestamp", "rmssd", "hrv_rmssd_ms"),
    Values(r"minute spo2 - \d", "timestamp", "value", "spo2_pct", "utc"),
]
# Files that are told by their name and columns together. A nightly value is dated by the morning that ends the night.
FURTHER_FILES = [
    Values(r"oxygen_saturation_\d", "timestamp", "oxygen saturation percentage", "spo2_pct", "utc"),
    Values(r"heart_rate_variability_\d", "timestamp", "root mean square.*", "hrv_rmssd_ms", "utc"),
    Values(r"body_temperature_\d", "timestamp", "temperature celsius", "device_temp_c", "utc"),
    Values(r"wrist temperature - \d", "recorded_time", "temperature", "temp_change_c"),
    Values(r"computed temperature - \d", "sleep_end", "nightly_temperature", "sleep_temp_c", daily=True),
    Values("daily_sleep_temperature", "timestamp", "nightly temperature celsius", "sleep_temp_c", daily=True),
    Values("daily_resting_heart_rate", "timestamp", "beats per minute", "resting_hr_bpm", daily=True),
    Values("daily_respiratory_rate", "timestamp", "breaths per minute", "breaths_per_min", daily=True),
    Values("daily respiratory rate summary", "timestamp", "daily_respiratory_rate", "breaths_per_min", daily=True),
]
TIME_HEADING = re.compile("timestamp|recorded_time|sleep_(?:stage_)?start", re.IGNORECASE)
SPO2_PLACEHOLDER = 50
PHONE_SOURCE = re.compile(r"phone|mobile|health ?(?:kit|connect)|\bapp\b", re.IGNORECASE)
# Fitbit leaves restless minutes out of its own count of minutes asleep.
SLEEP_LEVELS = {
    "light": True,
    "deep": True,
    "rem": True,
    "asleep": True,
    "wake": False,
    "awake": False,
    "restless": False,
}


def recognises(source: Source) -> bool:
    return bool(_json_kind(source) or _csv_kind(source) or _sleep_columns(source))


def read(source: Source, settings: StudySettings) -> Recording:
    if kind := _json_kind(source):
        return _read_json(source, kind, settings)
    names, separator, body = split_at_headings(source.read_bytes(), TIME_HEADING)
    if described := _csv_kind(source):
        return _read_csv(source, body, separator, names, described)
    return _read_sleep_csv(source, body, separator, names, settings.timezone)


def _json_kind(source: Source) -> str | None:
    name = source.place.name.lower()
    if named := JSON_NAME.match(name):
        return named[1]
    head = head_as_utf8(source.head).lstrip()
    if not head.startswith((b"[", b"{")):
        return None
    if "steps" in name and b'"dateTime"' in head:
        return "steps"
    return next((kind for kind, pattern in JSON_CONTENT.items() if re.search(pattern, head[:500], re.DOTALL)), None)


def _csv_kind(source: Source) -> Values | None:
    """A user's own steps_2024-01-01.csv is left to the reader of plain tables."""
    name = source.place.name.lower()
    for kind in FURTHER_FILES:
        if re.match(rf"{kind.name}.*\.csv", name):
            names = split_at_headings(source.head, TIME_HEADING)[0]
            return (
                kind if kind.time_column in names and any(re.fullmatch(kind.value_column, n) for n in names) else None
            )
    described = next((kind for kind in CSV_FILES if re.match(rf"{kind.name}.*\.csv", name)), None)
    in_export = any(part.endswith("_GoogleData") for part in source.place.parts[-3:])
    if described and described.channel in ("steps", "hr_bpm") and not in_export:
        return described if re.search(rb"(?i)data source|beats per minute", head_as_utf8(source.head)) else None
    return described


def _sleep_columns(source: Source) -> bool:
    header = top_lines(source.head)[0]
    named = re.match(r"UserSleep(?:Stage)?s_\d.*\.csv", source.place.name)
    return bool(named) or ("start_utc_offset" in header and re.search("sleep_(stage_)?start", header) is not None)


@pausing_garbage_collection()
def _read_json(source: Source, kind: str, settings: StudySettings) -> Recording:
    entries = json.loads(source.read_bytes(MAX_DECODED_BYTES))
    if kind == "sleep":
        return _read_sleep_json(source, entries["sleep"] if isinstance(entries, dict) else entries, settings)
    channel, key = {"steps": ("steps", ""), "heart_rate": ("hr_bpm", "bpm")}.get(kind, ("resting_hr_bpm", "value"))
    values = pd.DataFrame({"value": np.array([one["value"][key] if key else one["value"] for one in entries], float)})
    texts = pd.Series([entry["dateTime"] for entry in entries], dtype="str")
    rows, time_ns, notes = with_times(source.name, values, texts, "mdy" if len(texts) and "/" in texts[0] else None)
    # Minutes and seconds are in UTC, though unmarked. A daily value's time is only its local date.
    signal = Signal(channel, time_ns, rows.value.to_numpy(), "local" if key == "value" else "utc")
    return Recording(NAME, [signal.take(signal.values != 0) if key else signal], notes)


def _read_sleep_json(source: Source, logs: list[dict[str, Any]], settings: StudySettings) -> Recording:
    """Sleep is in local time. Short wakings are listed apart, on top of the stage in which they fall."""
    spans, unknown = [], 0
    clock: Clock = "local"
    for log in logs:
        start = datetime.fromisoformat(log["startTime"])
        start_ns, clock = start_of(start, settings.timezone)
        levels = log.get("levels") or {}
        whole = {"dateTime": log["startTime"], "level": "asleep", "seconds": int(log.get("duration") or 0) / 1000}
        for stage in (levels.get("data") or [whole]) + (levels.get("shortData") or []):
            unknown += stage["level"] not in SLEEP_LEVELS
            if stage["level"] in SLEEP_LEVELS:
                first_ns = (
                    start_ns + (datetime.fromisoformat(stage["dateTime"]) - start) // timedelta(seconds=1) * SECOND_NS
                )
                spans.append((first_ns, first_ns + int(stage["seconds"]) * SECOND_NS, SLEEP_LEVELS[stage["level"]]))
    return Recording(
        NAME,
        [sleep_by_minute(source.name, spans, clock)],
        [Note("dropped", "stage", "is neither sleep nor wake", unknown, "asleep")],
        local_channels=["asleep"],
    )


def _read_csv(source: Source, body: bytes, separator: str, names: list[str], kind: Values) -> Recording:
    column = next((name for name in names if re.fullmatch(kind.value_column, name)), kind.value_column)
    time, value = _positions(source, names, kind.time_column, column)
    sources = [names.index("data source")] if "data source" in names else []
    rows, notes = read_rows(source.name, body, separator, len(names), [value], [time, *sources])
    rows, time_ns, lost = with_times(source.name, rows, rows[time])
    # A daily value's time is only its local date, even where it is marked as UTC.
    time_ns = time_ns // DAY_NS * DAY_NS if kind.daily else time_ns
    signal = Signal(kind.channel, time_ns, rows[value].to_numpy(), kind.clock)
    if sources and rows[sources[0]].nunique() > 1:
        others = ~_one_source_a_day(signal, rows[sources[0]].fillna(""))
        signal, repeats = drop(signal, others, "comes from a second device on the same day")
        notes += repeats
    if kind.channel == "spo2_pct":
        signal, placeholders = drop(signal, signal.values == SPO2_PLACEHOLDER, "is Fitbit's placeholder")
        notes += placeholders
    return Recording(NAME, [signal], notes + lost)


def _one_source_a_day(signal: Signal, sources: pd.Series) -> Bools:
    """The rows of each UTC day's best source: a tracker before a phone, and then the one with more rows."""
    rows = pd.DataFrame({"day": signal.time_ns // DAY_NS, "source": sources.to_numpy()})
    sizes = rows.groupby(["day", "source"]).size().reset_index(name="size")
    sizes["phone"] = [PHONE_SOURCE.search(source) is not None for source in sizes.source]
    best = sizes.sort_values(["phone", "size"], ascending=[True, False]).groupby("day").source.first()
    return np.asarray(rows.source == rows.day.map(best))


def stages_name(name: str) -> str | None:
    """For a list of whole sleeps, the name of the list of their stages."""
    return name.replace("UserSleeps", "UserSleepStages") if name.startswith("UserSleeps") else None


def _read_sleep_csv(source: Source, body: bytes, separator: str, names: list[str], timezone: str | None) -> Recording:
    """The list of whole sleeps serves only where the list of stages is absent."""
    staged = "sleep_stage_type" in names
    stages = stages_name(source.place.name)
    if not staged and stages and source.sibling(stages):
        return Recording(NAME, [], [Note("noted", "file", "lists sleeps that are read from their stages")])
    wanted = ("sleep_stage_start", "sleep_stage_end", "sleep_stage_type") if staged else ("sleep_start", "sleep_end")
    columns = _positions(source, names, *wanted)
    rows, notes = read_rows(source.name, body, separator, len(names), [], columns)
    rows, start_ns, no_start = with_times(source.name, rows, rows[columns[0]])
    rows, end_ns, no_end = with_times(source.name, rows.assign(start_ns=start_ns), rows[columns[1]])
    start_ns = rows.start_ns.to_numpy()
    clock: Clock = "utc"
    # The layout of 2025 labels local times +0000. Later ones add `algorithm_version`, and are in UTC.
    of_2025 = "algorithm_version" not in names and any(re.search("data_source|_created|_updated", n) for n in names)
    if of_2025 and len(rows) and rows[columns[0]].str.endswith("+0000").all():
        notes.append(Note("repaired", "line", "has a local time that Fitbit labels +0000", len(rows), "asleep"))
        if timezone:
            start_ns, end_ns = local_to_utc(np.c_[start_ns, end_ns].ravel(), timezone)[0].reshape(-1, 2).T
        else:
            clock = "local"
    levels = rows[columns[2]].str.lower() if staged else ["asleep"] * len(rows)
    spans = [
        (start, end, SLEEP_LEVELS[level])
        for start, end, level in zip(start_ns, end_ns, levels, strict=True)
        if level in SLEEP_LEVELS
    ]
    notes.append(Note("dropped", "stage", "is neither sleep nor wake", len(rows) - len(spans), "asleep"))
    spans.sort(key=lambda span: not span[2])
    return Recording(NAME, [sleep_by_minute(source.name, spans, clock)], notes + no_start + no_end)


def _positions(source: Source, names: list[str], *wanted: str) -> list[int]:
    if missing := [name for name in wanted if name not in names]:
        raise DiurnaError(f"{source.name} is named like a Fitbit file but has no `{missing[0]}` column. Copy it again.")
    return [names.index(name) for name in wanted]
