"""Day curves made ready for a model, and stored so that a batch is one slice and needs no copy."""

import errno
import hashlib
import itertools
import shutil
import tempfile
import weakref
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np

from diurna.core.arrays import Array, Floats, namespace
from diurna.core.errors import MachineError
from diurna.core.local_time import MINUTES_PER_DAY
from diurna.models.autoencoder.options import Options
from diurna.models.scaling import Scaler

Key = TypeVar("Key")

# Days that a model works on at once outside training: 90 MB at 8 Hz.
CHUNK_DAYS = 32
# Days are prepared together until they have this many samples, which stay in the processor's cache.
BLOCK_SAMPLES = 50_000


def prepare_days(curves: Iterable[tuple[Key, Floats]], options: Options) -> Iterator[tuple[Key, Floats]]:
    """Each curve (minute, sample) of which enough was recorded, with its key, as `fill_and_scale` leaves it."""
    curves = iter(curves)
    for first in curves:
        keys, block = zip(first, *itertools.islice(curves, BLOCK_SAMPLES // first[1].size), strict=True)
        days, enough = fill_and_scale(np.array(block, np.float32), options)
        yield from itertools.compress(zip(keys, days, strict=True), enough.ravel())


def fill_and_scale(days: Array, options: Options) -> tuple[Array, Array]:
    """Days (day, minute, sample) with each minute whole or all NaN, and (day, 1, 1) whether enough was recorded.

    A minute with at least half of its samples is filled up with their mean. Any other is missing.
    A NumPy array is overwritten, since copies of an 8 Hz day cost more than the arithmetic.
    """
    xp, samples = namespace(days), days.shape[2]
    missing = ~(days < np.inf) | (days == -np.inf)
    counts = samples - xp.count_nonzero(missing, axis=2, keepdims=True)
    usable = 2 * counts >= samples
    minutes = xp.sum(xp.astype(usable, xp.float64), axis=1, keepdims=True)

    def mean(total: Array, count: Array) -> Array:
        return xp.astype(total / xp.where(count > 0, count, 1), days.dtype)

    days = _overwrite(days, missing, 0.0)
    sums = xp.sum(days, axis=2, dtype=xp.float64, keepdims=True)
    filler = mean(sums, counts)
    if options.log_knee is not None:
        days, filler = (_log_scale(values, float(options.log_knee)) for values in (days, filler))
        sums = xp.sum(days, axis=2, dtype=xp.float64, keepdims=True) if options.impute_mean else sums
    day_mean: Array = np.nan
    if options.impute_mean:
        filled_sums = xp.where(usable, sums + (samples - counts) * filler, 0.0)
        day_mean = mean(xp.sum(filled_sums, axis=1, keepdims=True), minutes * samples)
    missing, filler = missing | ~usable, xp.where(usable, filler, day_mean)
    enough = (minutes > 0) & (minutes / MINUTES_PER_DAY >= options.min_coverage)
    if not options.scale_daily:
        return _overwrite(days, missing, filler), enough

    def extreme(find: Callable[..., Array], worst: float) -> Array:
        # Filled values do not count: on a flat day, their rounding error would be scaled up to 0-1.
        values = xp.reshape(_overwrite(days, missing, worst), (-1, 1, MINUTES_PER_DAY * samples))
        return xp.where(minutes > 0, xp.take_along_axis(values, find(values, axis=2, keepdims=True), axis=2), 0.0)

    low, high = extreme(xp.argmin, np.inf), extreme(xp.argmax, -np.inf)
    days = _overwrite(days, missing, filler)
    days -= low
    days /= xp.where(high > low, high - low, 1.0)
    return days, enough


def _overwrite(values: Array, flags: Array, new: Array) -> Array:
    if (xp := namespace(values)) is not np:
        return xp.where(flags, new, values)
    np.copyto(values, new, where=flags)
    return values


def _log_scale(values: Array, knee: float) -> Array:
    """ln(1 + values / knee), from zero up. ONNX has no `log1p`."""
    if (xp := namespace(values)) is not np:
        return xp.log(1 + xp.maximum(values, 0.0) / knee)
    np.maximum(values, 0, out=values)
    return np.log1p(np.divide(values, knee, out=values), out=values)


@dataclass(frozen=True)
class Batch:
    """Standardised days. `samples` (day, minute, sample) is 0 and `levels`, the minute means, NaN where missing."""

    samples: Array
    levels: Array

    @classmethod
    def of(cls, prepared: Array, scale: Scaler) -> "Batch":
        xp, samples = namespace(prepared), scale.standardise(prepared)
        levels = xp.sum(samples, axis=2) / samples.shape[2]
        return cls(_overwrite(samples, xp.isnan(levels)[..., None], 0.0), levels)


class DayStore:
    """Room for days: in memory if they fit in `memory_mb`, else in a nameless file that goes away with the store."""

    def __init__(self, days: int, samples_per_minute: int, memory_mb: float, folder: Path | None) -> None:
        self.day_shape = (MINUTES_PER_DAY, samples_per_minute)
        self.day_bytes = 4 * MINUTES_PER_DAY * samples_per_minute
        self.on_disk = days * self.day_bytes > memory_mb * 1e6
        if not self.on_disk:
            self.array = np.empty((days, *self.day_shape), np.float32)
            return
        folder = folder or Path(tempfile.gettempdir())
        if days * self.day_bytes > shutil.disk_usage(folder).free:
            needs = f"The autoencoder needs {days * self.day_bytes / 1e9:.1f} GB at this autoencoder.rate_hz"
            raise MachineError(errno.ENOSPC, f"{needs}, and less is free", str(folder))
        self.file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        weakref.finalize(self, self.file.close)

    def write(self, row: int, day: Floats) -> None:
        if self.on_disk:
            self.file.seek(row * self.day_bytes)
            self.file.write(np.ascontiguousarray(day).data)
            self.file.flush()
        else:
            self.array[row] = day

    def read(self, start: int, stop: int) -> Floats:
        if not self.on_disk:
            return self.array[start:stop]
        # Mapping only these days keeps the resident memory flat, however large the file.
        return np.memmap(self.file, np.float32, "r+", start * self.day_bytes, (stop - start, *self.day_shape))


class TrainingDays:
    """Prepared days, standardised and shuffled once.

    `days` yields at most `capacity` days from `prepare_days`. Without a `scale`, one is learned from all of them
    together, so that a day keeps its level.
    """

    def __init__(
        self,
        days: Iterable[Floats],
        capacity: int,
        samples_per_minute: int,
        *,
        seed: int,
        scale: Scaler | None = None,
        memory_mb: float = 1024,
        folder: Path | None = None,
    ) -> None:
        self.samples_per_minute = samples_per_minute
        self.store = DayStore(capacity, samples_per_minute, memory_mb, folder)
        levels = np.empty((capacity, MINUTES_PER_DAY), np.float32)
        count = 0
        for day in days:
            self.store.write(count, day)
            levels[count] = day.mean(1)
            count += 1
        self.levels = levels[:count]
        self.scale = scale or Scaler.fit_series([self.levels])
        self.digest = self._shuffle_and_standardise(np.random.default_rng(seed))

    def __len__(self) -> int:
        return len(self.levels)

    def batch(self, start: int, stop: int) -> Batch:
        return Batch(self.store.read(start, stop), self.levels[start:stop])

    def chunks(self, first: int, last: int | None = None) -> list[tuple[int, int]]:
        """The start and stop of each batch that the days from `first` up to `last`, or to the end, are read in."""
        last = min(last or len(self), len(self))
        return list(itertools.pairwise([*range(first, last, CHUNK_DAYS), last]))

    def _shuffle_and_standardise(self, random: np.random.Generator) -> str:
        """Fisher-Yates in place, two days in memory at a time. Returns a digest of the result."""
        digest = hashlib.sha256()
        for row in range(len(self)):
            other = int(random.integers(row, len(self)))
            drawn = Batch.of(np.asarray(self.store.read(other, other + 1)), self.scale)
            self.store.write(other, self.store.read(row, row + 1)[0])
            self.store.write(row, drawn.samples[0])
            self.levels[row] = drawn.levels[0]
            # A checksum of the samples is far quicker than their hash, and the levels tell most days apart already.
            digest.update(drawn.levels.tobytes() + zlib.crc32(drawn.samples.data).to_bytes(4))
        return digest.hexdigest()
