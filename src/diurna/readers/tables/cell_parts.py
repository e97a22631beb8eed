"""Cutting every cell of a long column into the groups of a pattern, with no need to match each one."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from diurna.core.arrays import Ints

DIGITS_TO_ZERO = bytes.maketrans(b"123456789", b"000000000")


def with_bytes_replaced(cells: pa.Array, translation: bytes) -> pa.Array:
    """As `bytes.translate` on each cell, in one pass over them all."""
    validity, offsets, text = cells.buffers()
    replaced = pa.py_buffer(bytes(text or b"").translate(translation))
    return pa.Array.from_buffers(cells.type, len(cells), [validity, offsets, replaced], offset=cells.offset)


class CellParts:
    """The named groups of a `pattern` that treats all digits alike. A group that a cell lacks is empty.

    Cells that differ only in their digits have their groups in the same places. A million times have only a few such
    shapes, so the pattern is matched once for each shape.
    """

    def __init__(self, cells: pa.ChunkedArray, pattern: str) -> None:
        joined = cells.cast(pa.large_string()).combine_chunks()
        _, offsets, self._text = joined.buffers()
        self._cell_starts = np.frombuffer(offsets, np.int64, len(joined), 8 * joined.offset)
        shapes = pc.dictionary_encode(with_bytes_replaced(joined, DIGITS_TO_ZERO))
        self._shape = np.asarray(shapes.indices, np.intp)
        spans = pc.extract_regex_span(shapes.dictionary, pattern)
        self._spans = dict(zip(spans.type.names, map(_starts_and_lengths, spans.flatten()), strict=True))

    def lengths(self, name: str) -> Ints:
        """In bytes."""
        return np.asarray(self._spans[name][1][self._shape])

    def text(self, name: str) -> pa.Array:
        starts = self._starts(name)
        # With these offsets, every other cell is a group, and the rest is what lies between two.
        offsets = np.append(np.c_[starts, starts + self.lengths(name)], self._text.size)
        pieces = pa.LargeStringArray.from_buffers(len(offsets) - 1, pa.py_buffer(offsets), self._text)
        return pieces.take(np.arange(0, len(pieces), 2)).cast(pa.string())

    def number(self, name: str) -> Ints:
        """The value of a group of digits, which is 0 if it is empty."""
        starts, lengths = self._starts(name), self.lengths(name)
        characters, values = np.frombuffer(self._text, np.uint8), np.zeros(len(starts), np.int64)
        for place in range(lengths.max(initial=0)):
            digits = characters.take(starts + place, mode="clip") - ord("0")
            values = np.where(place < lengths, 10 * values + digits, values)
        return values

    def _starts(self, name: str) -> Ints:
        return np.asarray(self._cell_starts + self._spans[name][0][self._shape])


def _starts_and_lengths(spans: pa.FixedSizeListArray) -> Ints:
    """As two rows. Both are 0 where the group is missing."""
    pairs = np.zeros((len(spans), 2), np.int64)
    pairs[np.asarray(spans.is_valid())] = np.asarray(spans.flatten()).reshape(-1, 2)
    return pairs.T
