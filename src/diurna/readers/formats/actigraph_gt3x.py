"""ActiGraph .gt3x files: a zip with raw acceleration in log.bin or, up to firmware 2.5, in activity.bin.

They are decoded here from ActiGraph's specification, because actfast reads neither the older layout nor the records
of newer devices, and pygt3x is under the GPL.
"""

import json
import re
import struct
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from diurna.core.arrays import Ints
from diurna.core.errors import DiurnaError
from diurna.core.quality import Note
from diurna.core.recording import SECOND_NS, Recording
from diurna.readers.archive import Unpacking, members
from diurna.readers.clock import offset_seconds
from diurna.readers.formats.actigraph_agd import TICK_NS, TICKS_TO_1970
from diurna.readers.limits import MAX_RAW_SAMPLES, MIB, refuse_above
from diurna.readers.parts import PART_SAMPLES, axis_signals, join_parts
from diurna.readers.source import Source
from diurna.settings.study import StudySettings

NAME = "ActiGraph GT3X"

# For files that do not state it, by the start of the serial number.
COUNTS_A_G = {"NEO": 341, "CLE": 341, "MRA": 341, "MOS": 256, "TAS": 256}
HIGHEST_RATE_HZ = 256
# A record is a separator, its type, the local time in seconds, the size of the payload, the payload and a checksum.
RECORD_HEADER = struct.Struct("<BBIH")
SEPARATOR = 0x1E
LONGEST_RECORD_BYTES = RECORD_HEADER.size + 2**16
PACKED_ACTIVITY, EVENT, ACTIVITY = 0, 3, 26
IDLE_BEGINS, IDLE_ENDS = b"\x08", b"\x09"
# Nobody lies still for this long, so a longer spell of idle sleep mode stays a gap.
LONGEST_IDLE_S = 6 * 3600
IDLE = Note("repaired", "second", "passed in idle sleep mode, and holds the last sample before it")
LONG_IDLE = Note("dropped", "second", "passed in a spell of idle sleep mode of over 6 hours")
UNREADABLE = Note("dropped", "file", "is cut short or damaged: its sound records are used")
REPEATED = Note("dropped", "second", "was recorded twice")
ZEROS = Note("dropped", "sample", "is all zeros, which the device writes for no data")

Counts = NDArray[np.int16]


def recognises(source: Source) -> bool:
    return source.head.startswith(b"PK") and source.place.suffix.lower() == ".gt3x"


def read(source: Source, settings: StudySettings) -> Recording:
    return join_parts(read_parts(source, settings))


def read_parts(source: Source, settings: StudySettings) -> Iterator[Recording]:
    with members(source, Unpacking(source)) as found:
        files = {member.place.name: member for member in found}
        if "info.txt" not in files or not files.keys() & {"log.bin", "activity.bin"}:
            raise DiurnaError(f"{source.name} lacks info.txt or the samples. Download it from the device again.")
        if "calibration.json" in files and not json.loads(files["calibration.json"].read_bytes(MIB))["isCalibrated"]:
            raise DiurnaError(f"{source.name} holds uncalibrated counts. Export it from ActiGraph's software as CSV.")
        info = dict(re.findall(r"(?m)^([\w ]+): *(.*?)\s*$", files["info.txt"].read_bytes(MIB).decode("utf-8-sig")))
        rate_hz, counts_a_g, offset_s = _scales(source, info)
        tally: Counter[Note] = Counter()
        if "log.bin" in files:
            parts = _in_parts(_seconds(files["log.bin"], rate_hz, tally), rate_hz)
        else:
            parts = _older_parts(files["activity.bin"], (int(info["Start Date"]) - TICKS_TO_1970) * TICK_NS, rate_hz)
        total = 0
        for wall_ns, counts in parts:
            refuse_above(total := total + len(counts), MAX_RAW_SAMPLES, "or more samples", source.name)
            if info.get("Serial Number", "").startswith("MOS") and info.get("Firmware") == "1.6.0":
                # This firmware turns the axes by a right angle.
                counts = counts[:, [1, 0, 2]] * np.array([1, -1, 1], np.int16)
            measured = (counts[:, 0] | counts[:, 1] | counts[:, 2]) != 0
            if not measured.all():
                tally[ZEROS] += int(np.count_nonzero(~measured))
                wall_ns, counts = wall_ns[measured], counts[measured]
            signals = axis_signals(wall_ns - offset_s * SECOND_NS, counts / counts_a_g, "utc")
            yield Recording(NAME, signals, utc_offset_s=offset_s)
    if not total:
        raise DiurnaError(f"{source.name} holds no acceleration that Diurna can read. Export it from ActiLife as CSV.")
    yield Recording(NAME, [], [Note(note.action, note.unit, note.reason, tally[note]) for note in tally], offset_s)


def _scales(source: Source, info: dict[str, str]) -> tuple[int, float, int]:
    """The rate in Hz, the counts that make 1 g, and the clock's offset from UTC in seconds."""
    rate_hz = int(info.get("Sample Rate", 0))
    stated = info.get("Acceleration Scale", "0").replace(",", ".")
    counts_a_g = float(stated) or COUNTS_A_G.get(info.get("Serial Number", "")[:3], 0)
    zone = re.match(r"([+-]?)(\d\d?):(\d\d)", info.get("TimeZone", ""))
    if not 0 < rate_hz <= HIGHEST_RATE_HZ or not counts_a_g > 0 or not zone:
        raise DiurnaError(f"{source.name} does not state its rate, scale or time zone. Export it from ActiLife as CSV.")
    return rate_hz, counts_a_g, offset_seconds(*zone.groups())


def _unpack(packed: bytes) -> Counts:
    """Rows of x, y and z, from numbers of 12 bits in the order y, x, z, with the highest bit first."""
    octets = np.frombuffer(packed + bytes(-len(packed) % 9), np.uint8).reshape(-1, 3).astype(np.uint16)
    # Each number is put at the top of 16 bits, so that shifting it down extends its sign.
    at_top = np.stack([octets[:, 0] << 8 | octets[:, 1], octets[:, 1] << 12 | octets[:, 2] << 4], axis=1)
    counts: NDArray[Any] = (at_top.view(np.int16) >> 4).reshape(-1, 3)
    return counts[: len(packed) * 2 // 9, [1, 0, 2]]


def _older_parts(samples: Source, start_ns: int, rate_hz: int) -> Iterator[tuple[Ints, Counts]]:
    first = 0
    with samples.open() as stream:
        while packed := stream.read(PART_SAMPLES // 2 * 9):
            counts = _unpack(packed)
            yield start_ns + np.arange(first, first + len(counts)) * SECOND_NS // rate_hz, counts
            first += len(counts)


def _records(log: Source, tally: Counter[Note]) -> Iterator[tuple[int, int, bytes]]:
    """The type, time and payload of each record whose checksum is right. Zeros between records are padding."""
    with log.open() as stream:
        rest, ended, lost = b"", False, False
        while not ended:
            content = rest + stream.read(4 * MIB)
            ended, place = len(content) == len(rest), 0
            running_xor = b"\0" + np.bitwise_xor.accumulate(np.frombuffer(content, np.uint8)).tobytes()
            while place < len(content) - (0 if ended else LONGEST_RECORD_BYTES + 1):
                if content[place] == SEPARATOR and place + RECORD_HEADER.size < len(content):
                    _, kind, second, size = RECORD_HEADER.unpack_from(content, place)
                    end = place + RECORD_HEADER.size + size + 1
                    intact = end <= len(content) and running_xor[place] ^ running_xor[end] == 0xFF
                    # A checksum of one byte is soon right by chance, so after damage another record must follow.
                    if intact and (not lost or content[end : end + 1] in (b"", bytes([SEPARATOR]))):
                        yield kind, second, content[place + RECORD_HEADER.size : end - 1]
                        place, lost = end, False
                        continue
                following = content.find(SEPARATOR, place + 1)
                following = len(content) if following < 0 else following
                if content[place:following].strip(b"\0"):
                    tally[UNREADABLE], lost = 1, True
                place = following
            rest = content[place:]


def _seconds(log: Source, rate_hz: int, tally: Counter[Note]) -> Iterator[tuple[int, bytes]]:
    """Each second with its samples, as x, y and z in 16 bits. Idle sleep mode is filled in as ActiLife fills it."""
    last_second, samples, idle, second = 0, b"", False, 0

    def held_until(end: int) -> Iterator[tuple[int, bytes]]:
        spell = range(last_second + 1, end)
        tally[LONG_IDLE if len(spell) > LONGEST_IDLE_S else IDLE] += len(spell)
        held = samples[-6:] * rate_hz
        return ((moment, held) for moment in (spell if len(spell) <= LONGEST_IDLE_S else ()))

    for kind, second, payload in _records(log, tally):
        is_activity = kind in (ACTIVITY, PACKED_ACTIVITY)
        if idle and (is_activity or (kind, payload) == (EVENT, IDLE_ENDS)):
            yield from held_until(second)
            last_second, idle = max(last_second, second - 1), False
        if (kind, payload) == (EVENT, IDLE_BEGINS):
            idle = bool(samples)
        # An activity record of one byte marks a connection by USB.
        elif is_activity and len(payload) > 1:
            decoded = payload if kind == ACTIVITY else _unpack(payload).astype("<i2").tobytes()
            if second == last_second:
                tally[REPEATED] += 1
            elif len(decoded) != 6 * rate_hz:
                tally[UNREADABLE] = 1
            else:
                last_second, samples = second, decoded
                yield second, samples
    if idle:
        yield from held_until(second)


def _in_parts(seconds: Iterator[tuple[int, bytes]], rate_hz: int) -> Iterator[tuple[Ints, Counts]]:
    within_ns = np.arange(rate_hz) * SECOND_NS // rate_hz
    while part := list(islice(seconds, PART_SAMPLES // rate_hz)):
        moments, samples = zip(*part, strict=True)
        wall_ns = (np.array(moments, np.int64)[:, None] * SECOND_NS + within_ns).ravel()
        yield wall_ns, np.frombuffer(b"".join(samples), "<i2").reshape(-1, 3)
