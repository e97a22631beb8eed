"""Axivity AX3 and AX6 .cwa files: a header, then blocks of samples that each carry a local time and a checksum."""

from collections.abc import Iterator
from datetime import datetime, timedelta

import numpy as np

from diurna.core.arrays import Ints, places_in_runs
from diurna.core.quality import Note
from diurna.core.recording import Recording, Signal
from diurna.readers.clock import start_of
from diurna.readers.parts import PART_SAMPLES, axis_signals, decode_with_actfast, join_parts
from diurna.readers.source import Source
from diurna.settings.study import StudySettings

NAME = "Axivity CWA"

HEADER_BYTES, BLOCK_BYTES, MOST_BLOCK_SAMPLES = 1024, 512, 120
# Places in a block, in words of 16 bits.
MARK, SAMPLE_COUNT = 0, 14
DATA_MARK = int.from_bytes(b"AX", "little")
# The sensor runs a few per cent off its set rate. A block that seems further off lies before a gap.
RATE_TOLERANCE = 0.1


def recognises(source: Source) -> bool:
    return source.head.startswith(b"MD\xfc\x03")


def read(source: Source, settings: StudySettings) -> Recording:
    return join_parts(read_parts(source, settings))


def read_parts(source: Source, settings: StudySettings) -> Iterator[Recording]:
    shift_ns = None
    damaged = 0
    with source.open() as stream:
        header = stream.read(HEADER_BYTES)
        while content := stream.read(PART_SAMPLES // MOST_BLOCK_SAMPLES * BLOCK_BYTES):
            blocks = np.frombuffer(content, "<u2", len(content) // BLOCK_BYTES * BLOCK_BYTES // 2)
            blocks = blocks.reshape(-1, BLOCK_BYTES // 2)
            intact = blocks.sum(axis=1, dtype=np.uint16) == 0
            damaged += int(np.count_nonzero(~intact))
            blocks = blocks[intact & (blocks[:, MARK] == DATA_MARK) & (blocks[:, SAMPLE_COUNT] > 1)]
            if not len(blocks):
                continue
            found = decode_with_actfast(header + blocks.tobytes())
            samples, by_block = found["high_frequency"], found["low_frequency"]
            wall_ns = _at_true_rate(samples["datetime"], blocks[:, SAMPLE_COUNT].astype(np.int64))
            if shift_ns is None:
                first_us = int(wall_ns[0]) // 1000
                start_ns, clock = start_of(datetime(1970, 1, 1) + timedelta(microseconds=first_us), settings.timezone)
                shift_ns = start_ns - 1000 * first_us
            temp_c = Signal(
                "device_temp_c", by_block["datetime"] + shift_ns, by_block["temperature"].astype(float), clock
            )
            yield Recording(NAME, [*axis_signals(wall_ns + shift_ns, samples["acceleration"], clock), temp_c])
    cut = source.size < HEADER_BYTES or source.size % BLOCK_BYTES > 0
    notes = [
        Note("dropped", "block", "fails its checksum", damaged),
        Note("dropped", "file", "is cut short or damaged: its sound blocks are used", int(cut or damaged > 0)),
    ]
    yield Recording(NAME, [], notes)


def _at_true_rate(nominal_ns: Ints, counts: Ints) -> Ints:
    """Each block's samples, spread up to the start of the next. At the set rate they would overlap or leave holes."""
    firsts = np.cumsum(counts) - counts
    starts_ns, set_step_ns = nominal_ns[firsts], nominal_ns[1] - nominal_ns[0]
    steps_ns = np.diff(starts_ns, append=starts_ns[-1]) / counts
    steady = np.abs(steps_ns - set_step_ns) < RATE_TOLERANCE * set_step_ns
    steps_ns[~steady] = np.median(steps_ns[steady]) if steady.any() else set_step_ns
    within = places_in_runs(counts)
    return np.asarray(np.repeat(starts_ns, counts) + np.rint(within * np.repeat(steps_ns, counts)).astype(np.int64))
