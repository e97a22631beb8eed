"""A file, archive or folder of exports that lies in no study."""

import re
import zipfile
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from diurna.core.errors import DiurnaError
from diurna.core.quality import Cause, Note
from diurna.core.recording import Recording, Signal
from diurna.core.storage import user_path
from diurna.core.wording import legible
from diurna.readers.dispatch import stated_zone
from diurna.readers.folders import list_files
from diurna.readers.gathering import gather_recordings, join_channels
from diurna.readers.shelf import Shelf
from diurna.settings import Overrides, Settings, make_settings
from diurna.signals.stitch import stitch
from diurna.study.cache import CachedFile
from diurna.study.folder import Study
from diurna.study.reading import read_file
from diurna.study.sources import Part
from diurna.study.study_file import is_study

PERSON_IN_NAME = re.compile(
    r"(?:^|/|(?<=[a-z][ _-]))(p|pp|pt|s|id|sub|subj|subject|participant|patient|person|user|case|control|condition)"
    r"[ _-]?0*(\d{1,6})(?![a-z\d])"
)
DEVICE_IN_NAME = re.compile(r"phone|watch|wrist|ring|strap|chest|hip|left|right|garmin|fitbit|polar|oura|apple")
CURE = (
    "Make it a study: 'diurna init' drafts a study.toml for the files as they lie. That also serves for one person "
    "with several devices."
)


def open_export(path: Path | str, overrides: Overrides | None = None) -> Study:
    """One file, archive or folder of exports, as a study of one person who is named after it."""
    path = user_path(path)
    _check_export(path)
    person = legible(path.resolve().name if path.is_dir() else path.stem)
    people = pd.DataFrame(index=pd.Index([person], dtype="str", name="person"))
    settings, notes = make_settings(overrides or {}), []
    if settings.timezone is None and (zone := stated_zone(path, settings)):
        people["timezone"] = zone
        notes.append(Note("noted", "person", f"days and hours are in {zone}, as the files state", person=person))
    whole = Part(path.absolute(), "" if path.is_dir() else legible(path.name), settings.spelling_of("recordings"))
    return Study(path, settings, people, notes=notes, recordings={person: [whole]})


def read_checked(path: Path, settings: Settings, channels: Collection[str] | None = None) -> Recording:
    """One person's files in memory, each checked as in a study, and joined so that every moment counts once."""
    return stitched(read_apart(path, settings, channels), path, settings)


def stitched(recording: Recording, path: Path, settings: Settings) -> Recording:
    return join_channels(
        recording, path.name or str(path), lambda parts: stitch(parts, settings.kind_of(parts[0].channel))
    )


def read_apart(
    path: Path,
    settings: Settings,
    channels: Collection[str] | None,
    beside: Collection[str] = (),
    shelf: Shelf | None = None,
) -> Recording:
    """The checked signals of each of one person's files, with the waves on `shelf`.

    Some of `channels` must be there. Those `beside` them are kept if they are on the same clock.
    """
    if is_study(path):
        raise DiurnaError(f"{path} is a study. Name one person's recording in it, such as recordings/<person>.")
    _check_export(path)
    found: dict[str, Recording] = {}
    others: dict[str, list[Signal]] = {}
    held: set[str] = set()
    for file in list_files(path):
        name = file.relative_to(path if path.is_dir() else path.parent).as_posix()
        recording = read_file(file, name, settings, shelf=shelf)
        held |= {signal.channel for signal in recording.signals}
        wanted = [signal for signal in recording.signals if channels is None or signal.channel in channels]
        found[name] = replace(recording, signals=wanted)
        others[name] = [signal for signal in recording.signals if signal.channel in beside]
    clocks = {signal.clock for recording in found.values() for signal in recording.signals}
    for name, signals in others.items():
        # With no clock time, only a file's own samples are known to be simultaneous.
        if found[name].signals or "none" not in clocks:
            found[name].signals.extend(signal for signal in signals if signal.clock in clocks)
    _refuse_mixtures(path, found)
    whole = gather_recordings(list(found.values()), path.name or str(path))
    if not whole.signals:
        holds = f" It holds {', '.join(sorted(held))}." if held else ""
        notes = [note for note in whole.notes if note.action == "dropped"] or ([] if held else whole.notes)
        cause = next((f" {note.file}: {note.reason}" for note in notes), "")
        raise DiurnaError(f"{path} has no usable {' or '.join(channels or ['samples'])}.{holds}{cause}")
    clockless = sum(signal.clock == "none" for recording in found.values() for signal in recording.signals[:1])
    if whole.signals[0].clock == "none" and clockless > 1:
        whole.notes.append(Note("noted", "file", Cause.LAID_APART, clockless, file=path.name))
    return whole


def _refuse_mixtures(path: Path, found: dict[str, Recording]) -> None:
    """Stop at two kinds of clock, or at two people."""
    if {"utc", "local"} <= {signal.clock for recording in found.values() for signal in recording.signals}:
        raise DiurnaError(
            f"{path} has files in UTC and files in local time. Name the local zone, as in "
            'timezone="America/Chicago" or with --timezone.'
        )
    files = [
        CachedFile(name, "", recording.format, [(one.channel, one.time_ns[0], one.time_ns[-1])], clocks=[one.clock])
        for name, recording in found.items()
        for one in recording.signals
    ]
    refuse_two_bodies(
        files,
        lambda file, start_ns, end_ns, channels: [
            signal.between(start_ns, end_ns) for signal in found[file.name].signals if signal.channel in channels
        ],
    )


def _check_export(path: Path) -> None:
    if not path.exists():
        raise DiurnaError(f"{path} does not exist. Check the spelling of the path.")
    if reason := several_people_in(path):
        raise DiurnaError(f"{path} {reason}")


def several_people_in(path: Path) -> str | None:
    """Why a folder or zip is not one person's, going by its files' names."""
    names = [file.relative_to(path).as_posix() for file in list_files(path)]
    if path.is_file() and zipfile.is_zipfile(path):
        with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
            names = archive.namelist()
    people = {found.groups(): name for name in names if (found := PERSON_IN_NAME.search(name.lower()))}
    if len(people) < 2:
        return None
    examples = legible(" and ".join(list(people.values())[:2]))
    return f"seems to hold {len(people)} people, going by names such as {examples}. {CURE}"


def refuse_two_bodies(files: list[CachedFile], load: Callable[[CachedFile, int, int, list[str]], list[Signal]]) -> None:
    """Stop where two files of one format give the same channel for the same time, and disagree."""
    reaching: dict[tuple[str, str, str], tuple[int, CachedFile]] = {}
    chunks = [(chunk, file) for file in files if "none" not in file.clocks for chunk in file.chunks]
    compared = set()
    for (channel, first_ns, last_ns), file in sorted(chunks, key=lambda found: found[0]):
        kind = (channel, file.format, Path(file.name).suffix)
        until_ns, other = reaching.get(kind, (first_ns, file))
        if other is not file and first_ns < until_ns and (channel, file.name, other.name) not in compared:
            compared.add((channel, file.name, other.name))
            devices = {tuple(DEVICE_IN_NAME.findall(one.name.lower())) for one in (file, other)}
            end_ns = min(until_ns, last_ns) + 1
            shared = [part for one in (file, other) for part in load(one, first_ns, end_ns, [channel])]
            if len(devices) == 1 and len(shared) == 2 and _disagree(*shared):
                raise DiurnaError(
                    f"{other.name} and {file.name} give different {channel} for the same time, so they may be from "
                    f"different people. {CURE}"
                )
        if last_ns >= until_ns:
            reaching[kind] = last_ns, file


def _disagree(one: Signal, other: Signal) -> bool:
    """A second upload repeats the first, though perhaps rounded, or with a last total that has grown."""
    if min(len(one), len(other)) < 3:
        return False
    nearest = np.minimum(np.searchsorted(other.time_ns, one.time_ns), len(other) - 1)
    # Files that take turns, such as days and nights, do not cover the same time.
    near = np.abs(other.time_ns[nearest] - one.time_ns) <= max(one.step_ns, other.step_ns)
    ours, theirs = one.values[near], other.values[nearest[near]]
    differing = np.count_nonzero(~np.isclose(ours, theirs, rtol=0.01))
    return bool(differing > max(2, 0.5 * np.count_nonzero((ours != 0) | (theirs != 0))))
