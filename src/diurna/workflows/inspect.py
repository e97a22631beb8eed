"""What a file, export or study holds, and what is wrong with it."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from diurna.core.arrays import Floats
from diurna.core.channels import describe_channel
from diurna.core.errors import DiurnaError, explaining_machine_faults
from diurna.core.parallel import map_in_order
from diurna.core.progress import log, step
from diurna.core.quality import Note, quality_table
from diurna.core.recording import SECOND_NS, Signal
from diurna.core.storage import user_path
from diurna.core.wording import legible
from diurna.readers.clock import in_order
from diurna.readers.dispatch import read_each_file
from diurna.readers.gathering import join_channels
from diurna.readers.overlap import concatenate
from diurna.readers.parts import added_up
from diurna.readers.shelf import Shelf, count_samples, taken_back
from diurna.report.sentences.item9 import describe_item9
from diurna.settings import Overrides, make_settings
from diurna.signals.plausible import keep_all_plausible
from diurna.study.cache import CachedFile, PersonSource, person_sources, refresh_files
from diurna.study.calendar import TABLES, study_calendar
from diurna.study.doubts import misnamed_channels, rated_at_another_time
from diurna.study.export import several_people_in
from diurna.study.folder import Study, open_study
from diurna.study.item9 import read_item9
from diurna.study.sources import unused_paths
from diurna.study.study_file import is_study

MEDIAN_SAMPLES = 2**22


@explaining_machine_faults()
@step("Inspecting")
def inspect(path: str | Path, settings: Overrides | None = None) -> dict[str, Any]:
    """Say what a study, file or export holds, and what is wrong with it.

    Parameters
    ----------
    path : str or Path
        A study folder, or one file, zip or export folder.
    settings : Settings or dict, optional
        Overrides these values of `study.toml`, and no others.

    Returns
    -------
    dict
        For a file or export, `channels` has each channel's unit, range, rate in Hz and times, as read and before
        cleaning, and the median of up to four million samples from all over it. For a study, `people` and `tables` say
        what there is. `problems` lists all that was dropped, repaired or left unused. If the study asks PHQ-9 item 9,
        `item9` lists every answer above zero.

    Examples
    --------
    >>> import tempfile
    >>> import diurna
    >>> study = tempfile.mkdtemp()
    >>> _ = diurna.simulate_study(study, ["ratings"], people=4, days=21)
    >>> diurna.inspect(study)["ratings"]
    ['stress', 'mood']
    """
    path = user_path(path)
    item9 = read_item9(path, settings) if path.is_dir() or is_study(path) else None
    try:
        found = (
            _describe_study(open_study(path, settings))
            if is_study(path, settings)
            else _describe_export(path, settings)
        )
    except BaseException:
        for sentence in describe_item9(item9):
            log.warning(sentence)
        raise
    if item9 is not None:
        dates = pd.to_datetime(item9["date"]).dt.strftime("%Y-%m-%d")
        found["item9"] = item9.assign(date=dates).to_dict("records")
    return found


def _describe_export(path: Path, settings: Overrides | None) -> dict[str, Any]:
    if path.is_file() and path.stem.lower() in ("people", *TABLES.values()) and is_study(path.parent):
        raise DiurnaError(f"{path} is one of a study's tables. To check it, name the study's folder.")
    chosen = make_settings(settings or {})
    notes, samples, repeats = list[Note](), Counter[str](), Counter[str]()
    summaries: dict[str, list[tuple[Floats, Signal, float]]] = {}
    with Shelf() as shelf:
        recording = read_each_file(path, chosen, shelf=shelf)
        for signal in recording.signals:
            samples[signal.channel] += count_samples(signal)
        for part in taken_back(recording):
            signals = join_channels(part, path.name, lambda parts: (concatenate(parts), [])).signals
            notes += keep_all_plausible(signals, chosen, part.format, part.overview)[1]
            for signal in signals:
                repeats[signal.channel] += int(np.count_nonzero(signal.time_ns[1:] == signal.time_ns[:-1]))
                thinned = signal.take(np.arange(0, len(signal), samples[signal.channel] // MEDIAN_SAMPLES + 1))
                extremes = signal.take(np.array([0, -1, signal.values.argmin(), signal.values.argmax()]))
                summaries.setdefault(signal.channel, []).append((thinned.values, extremes, signal.rate_hz))
    notes = recording.notes + added_up(notes)
    if reason := several_people_in(path):
        notes.insert(0, Note("noted", "folder", reason))
    notes += [Note("noted", "sample", "has the same time as another", count, name) for name, count in repeats.items()]
    channels = {name: _describe_channel(count, *zip(*summaries[name], strict=True)) for name, count in samples.items()}
    return {"path": legible(str(path)), "format": recording.format, "channels": channels, "problems": _problems(notes)}


def _describe_channel(
    samples: int, values: Sequence[Floats], extremes: Sequence[Signal], rates_hz: Sequence[float]
) -> dict[str, Any]:
    """From some of the values of each part, its first, last, lowest and highest sample, and its rate."""
    signal = in_order(concatenate(list(extremes)))
    ends = pd.to_datetime(signal.time_ns[[0, -1]], unit="ns", utc=signal.clock == "utc").floor("ms")
    start, end = (None if signal.clock == "none" else moment.isoformat() for moment in ends)
    return {
        "samples": samples,
        "unit": describe_channel(signal.channel).unit,
        "median": float(np.median(np.concatenate(values), overwrite_input=True)),
        "min": float(signal.values.min()),
        "max": float(signal.values.max()),
        "rate_hz": float(pd.Series(rates_hz).median()),
        "clock": signal.clock,
        "start": start,
        "end": end,
        "span_s": int(signal.time_ns[-1] - signal.time_ns[0]) / SECOND_NS,
    }


def _describe_study(study: Study) -> dict[str, Any]:
    sources = person_sources(study)
    people: dict[str, dict[str, Any]] = {}
    files_of, recorded, notes = {}, [], [*study.all_notes, *_unused_files(study)]
    for source, files in zip(sources, map_in_order(_read_files, sources, "Reading recordings"), strict=True):
        dates = sorted({date for file in files for date in file.samples_by_date})
        files_of[source.person] = files
        recorded += [(source.person, date) for date in dates]
        people[source.person] = {
            "files": len(files),
            "days": len(dates),
            "first_date": dates[0] if dates else None,
            "last_date": dates[-1] if dates else None,
            "channels": sorted({chunk[0] for file in files for chunk in file.chunks}),
        }
        notes += [replace(note, person=source.person) for file in files for note in file.notes]
        notes += _overlaps(source.person, files)
        if not dates and source.person in study.recordings:
            notes.append(Note("noted", "person", "no recording with a clock time", person=source.person))
        if source.timezone is None and any("utc" in file.clocks for file in files):
            reason = "the recordings give UTC times, so days need a timezone in study.toml"
            notes.append(Note("noted", "person", reason, person=source.person))
    days = pd.DataFrame(recorded, columns=["person", "date"]).astype({"person": "str", "date": "datetime64[ns]"})
    notes += study_calendar(study, days).notes(files_of.__getitem__)
    notes += rated_at_another_time(study, days)
    notes += _unrecorded_segments(study.segments, files_of)
    notes += misnamed_channels((own["channels"] for own in people.values()), study.settings)
    absent = study.settings.channels.keys() - {channel for own in people.values() for channel in own["channels"]}
    reason = "has settings in study.toml, and is in no recording"
    notes += [Note("noted", "channel", reason, channel=name) for name in sorted(absent)]
    tables = {name: table for name in TABLES.values() if (table := getattr(study, name)) is not None}
    return {
        "path": legible(str(study.path)),
        "format": "study",
        "timezone": study.settings.timezone,
        "ratings": list(study.ratings),
        "tables": {name: {"rows": len(table), "people": table["person"].nunique()} for name, table in tables.items()},
        "people": people,
        "problems": _problems(notes),
    }


def _unused_files(study: Study) -> Iterator[Note]:
    """What lies beside the recordings and gives nothing, such as ratings under another name."""
    assert study.folder
    for feed in (feed for feed in study.feeds if feed.table != "recordings"):
        name = feed.parts[0].name if len(feed.parts) == 1 else feed.layout.files[0]
        yield Note("noted", "file", "has no row that can be used", int(getattr(study, feed.table) is None), file=name)
    reason = "is not read: name it under [[sources]] in study.toml, or under ignore_files"
    alike: dict[tuple[str, bool], list[str]] = {}
    for name, is_folder in unused_paths(study.folder, study.feeds, study.settings.ignore_files):
        # A file that everyone has takes one line.
        alike.setdefault((re.sub(r"^[^/]+/|[0-9]+", "*", name) if "/" in name else name, is_folder), []).append(name)
    for (_, is_folder), names in alike.items():
        shown = names[0] if len(names) == 1 else f"{names[0]} and its like"
        yield Note("noted", "folder" if is_folder else "file", reason, len(names), file=shown)


def _overlaps(person: str, files: list[CachedFile]) -> Iterator[Note]:
    """Files that cover some of the same time in one channel."""
    spans = sorted((*chunk, file.name) for file in files if file.samples_by_date for chunk in file.chunks)
    latest: dict[str, tuple[int, str]] = {}
    found = {}
    for channel, first_ns, last_ns, name in spans:
        end_ns, other = latest.get(channel, (first_ns, name))
        if other != name and first_ns <= end_ns:
            found[name] = other
        latest[channel] = max((end_ns, other), (last_ns, name))
    for name, other in found.items():
        yield Note("noted", "file", f"overlaps {other}, and time that they share counts once", person=person, file=name)


def _unrecorded_segments(segments: pd.DataFrame | None, files_of: dict[str, list[CachedFile]]) -> Iterator[Note]:
    reason = "lies outside the person's recordings: check its times and their zone"
    for person, own in () if segments is None else segments.groupby("person"):
        if spans_ns := [chunk[1:] for file in files_of[person] for chunk in file.chunks]:
            firsts_ns, lasts_ns = np.sort(spans_ns, axis=0).T
            starts_ns, ends_ns = (pd.DatetimeIndex(own[edge]).as_unit("ns").asi8 for edge in ("start", "end"))
            # Every span that began before the segment's end was over before its start.
            is_outside = firsts_ns.searchsorted(ends_ns) == lasts_ns.searchsorted(starts_ns)
            yield Note("noted", "segment", reason, int(is_outside.sum()), person=person)


def _read_files(source: PersonSource) -> list[CachedFile]:
    with source.lock():
        return refresh_files(source)


def _problems(notes: list[Note]) -> list[dict[str, Any]]:
    return list(quality_table(notes).to_dict("records"))
