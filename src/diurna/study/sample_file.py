"""A recording's checked samples as a file in the cache, in chunks that are checked and read one at a time.

A chunk has its samples' steps of time and then their values, compressed together. Even steps take next to no room.
Parquet is about as small, and takes several times as long over a short recording.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pyarrow as pa

from diurna.core.arrays import Floats, Ints
from diurna.core.errors import changed_error, working_on
from diurna.core.recording import Signal
from diurna.core.storage import next_part, write_part

LZ4, SAMPLE_BYTES = pa.Codec("lz4_raw"), 16
# Where a chunk starts in the file, and how many samples it has.
Place = tuple[int, int]


def write_chunk(chunk: Signal, file: BinaryIO) -> Place:
    numbers, start = np.empty((2, len(chunk)), np.int64), file.tell()
    numbers[0, 0], numbers[1].view(np.float64)[:] = chunk.time_ns[0], chunk.values
    np.subtract(chunk.time_ns[1:], chunk.time_ns[:-1], out=numbers[0, 1:])
    write_part(LZ4.compress(numbers.ravel(), asbytes=True), file)
    return start, len(chunk)


def read_chunks(path: Path, wanted: Iterable[Sequence[Place]]) -> Iterator[tuple[Ints, Floats]]:
    """The times and values of each of these lists of chunks.

    The file was sound when the job began. If it no longer is, the job stops, and the next one rebuilds it.
    """
    try:
        with working_on(path), path.open("rb") as file:
            yield from (_read_joined(file, places) for places in wanted)
    except (FileNotFoundError, ValueError):
        path.unlink(missing_ok=True)
        raise changed_error(path) from None


def _read_joined(file: BinaryIO, places: Sequence[Place]) -> tuple[Ints, Floats]:
    edges = list(accumulate((samples for _, samples in places), initial=0))
    time_ns, values = np.empty(edges[-1], np.int64), np.empty(edges[-1])
    for (start, samples), first in zip(places, edges, strict=False):
        file.seek(start)
        if (part := next_part(file)) is None:
            raise ValueError("a chunk is damaged")
        numbers = np.frombuffer(LZ4.decompress(part, samples * SAMPLE_BYTES), np.int64).reshape(2, samples)
        numbers[0].cumsum(out=time_ns[first : first + samples])
        values[first : first + samples] = numbers[1].view(np.float64)
    return time_ns, values
