"""Windows of unequal length, as matrices that NumPy can sort and transform all at once."""

from collections.abc import Iterator

import numpy as np

from diurna.core.arrays import Floats, Ints

PROFILE = ("mean", "min", "max", "range", "sd", "median")


def by_size(sizes: Ints) -> Iterator[tuple[Ints, int]]:
    """Batches of rows, each with the power of two that holds them. Empty rows are left out.

    One long window then does not widen all the others, and a batch stays in the processor's cache.
    """
    powers = np.where(sizes > 0, np.frexp(np.maximum(sizes, 32) - 1)[1], 0)
    for power in np.flatnonzero(np.bincount(powers)[1:]) + 1:
        rows, width = np.flatnonzero(powers == power), 1 << int(power)
        batch = max(1, 2**16 // width)
        for at in range(0, len(rows), batch):
            yield rows[at : at + batch], width


def padded(values: Floats, firsts: Ints, sizes: Ints, width: int) -> Floats:
    """A row for each window, filled up with NaN."""
    matrix = values.take(firsts[:, None] + np.arange(width), mode="clip")
    matrix[np.arange(width) >= sizes[:, None]] = np.nan
    return matrix


def sorted_quantiles(matrix: Floats, counts: Ints, shares: list[float]) -> Floats:
    """For each share, the quantile of the first `counts` values of each sorted row, interpolated as NumPy does."""
    position = np.outer(shares, np.maximum(counts - 1, 0))
    fraction = position - np.floor(position)
    below = position.astype(np.intp) + np.arange(len(matrix)) * matrix.shape[1]
    low = matrix.take(below).astype(np.float64)
    quantiles: Floats = low + fraction * (matrix.take(below + (fraction > 0)) - low)
    return quantiles


def profile(matrix: Floats) -> Floats:
    """The six numbers of Li et al. 2023, in the order of `PROFILE`, for each row. NaN is skipped."""
    matrix = np.sort(matrix, axis=1)
    counts = np.count_nonzero(~np.isnan(matrix), axis=1)
    low, median, high = sorted_quantiles(matrix, counts, [0, 0.5, 1])
    mean = np.nansum(matrix, axis=1) / np.where(counts > 0, counts, np.nan)
    sd = np.sqrt(np.nansum((matrix - mean[:, None]) ** 2, axis=1) / np.where(counts > 1, counts - 1, np.nan))
    return np.column_stack([mean, low, high, high - low, sd, median])
