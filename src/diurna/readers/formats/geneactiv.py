"""GENEActiv .bin files: a header with the factory's calibration, then pages of 300 samples in hexadecimal text."""

import re
from collections.abc import Iterator

from diurna.core.errors import DiurnaError
from diurna.core.quality import Note
from diurna.core.recording import SECOND_NS, Recording, Signal
from diurna.readers.clock import offset_seconds
from diurna.readers.parts import PART_SAMPLES, axis_signals, decode_with_actfast, join_parts
from diurna.readers.source import Source
from diurna.settings.study import StudySettings

NAME = "GENEActiv BIN"

PAGE_START = b"Recorded Data"
PAGE_SAMPLES, SAMPLE_BYTES = 300, 12
PAGE = re.compile(
    rb"Recorded Data\r?\nDevice Unique Serial Code:[ -~]*\r?\nSequence Number:\d{1,9}\r?\n"
    rb"Page Time:2\d{3}-\d\d?-\d\d? \d\d:\d\d:\d\d:\d{3}\r?\nUnassigned:[ -~]*\r?\n"
    rb"Temperature:-?\d{1,3}(?:[.,]\d+)?\r?\nBattery voltage:\d(?:[.,]\d+)?\r?\nDevice Status:[ -~]*\r?\n"
    rb"Measurement Frequency:[1-9]\d{1,3}(?:[.,]\d+)?\r?\n[0-9A-Fa-f]{3600}(?![^\r\n])"
)
CALIBRATION = re.compile(
    rb"Calibration Data\s+(?:[xyz] gain:[1-9]\d{0,6}\s+[xyz] offset:-?\d{1,6}\s+){3}Volts:\d{1,6}\s+Lux:\d{1,6}\s"
)
ZONE = re.compile(rb"Time Zone:GMT *(?:([+-]) *(\d\d?)(?::?(\d\d))?)?\s")


def recognises(source: Source) -> bool:
    return source.head.startswith(b"Device Identity") and b"Device Unique Serial Code" in source.head


def read(source: Source, settings: StudySettings) -> Recording:
    return join_parts(read_parts(source, settings))


def read_parts(source: Source, settings: StudySettings) -> Iterator[Recording]:
    header = source.head.partition(PAGE_START)[0]
    if not CALIBRATION.search(header) or not (zone := ZONE.search(header)):
        raise DiurnaError(f"{source.name} has no readable calibration or time zone in its header. Extract it again.")
    offset_s = offset_seconds(*zone.groups())
    damaged = 0
    for text in _whole_pages(source):
        pages = PAGE.findall(text)
        damaged += text.count(PAGE_START) - len(pages)
        if not pages:
            continue
        # A computer that is set to a decimal comma writes one in the pages.
        found = decode_with_actfast(header + b"\r\n".join(pages).replace(b",", b".") + b"\r\n")
        samples, by_page = found["high_frequency"], found["low_frequency"]
        page_ns = by_page["datetime"] - offset_s * SECOND_NS
        signals = [
            *axis_signals(samples["datetime"] - offset_s * SECOND_NS, samples["acceleration"], "utc"),
            Signal("device_temp_c", page_ns, by_page["temperature"].astype(float)),
            Signal("light_lux", page_ns, samples["light"].reshape(-1, PAGE_SAMPLES).mean(axis=1, dtype=float)),
        ]
        yield Recording(NAME, signals, utc_offset_s=offset_s)
    notes = [
        Note("dropped", "page", "is incomplete or unreadable", damaged),
        Note("dropped", "file", "is cut short or damaged: its sound pages are used", int(damaged > 0)),
    ]
    yield Recording(NAME, [], notes, offset_s)


def _whole_pages(source: Source) -> Iterator[bytes]:
    """The file in pieces that end where a page does."""
    with source.open() as stream:
        rest = b""
        while content := stream.read(PART_SAMPLES * SAMPLE_BYTES):
            text, mark, last = (rest + content).rpartition(PAGE_START)
            rest = mark + last[: 2 * PAGE_SAMPLES * SAMPLE_BYTES]
            yield text
        yield rest
