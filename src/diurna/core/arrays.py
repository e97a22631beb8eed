"""Short names for array types, and arithmetic in which NaN is a missing value.

A function that takes an `Array` uses the array API standard alone. So the same code computes on NumPy's arrays and,
given ndonnx's, writes the ONNX graph that computes the same.
"""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
# The array API standard has no type of its own yet.
Array: TypeAlias = Any


def namespace(array: Array) -> Any:
    """The module whose functions work on this array: `numpy` or `ndonnx`."""
    return np if isinstance(array, np.ndarray) else array.__array_namespace__()


def ratio(top: Any, bottom: Any) -> Floats:
    """`top / bottom`, and NaN where `bottom` is not above zero."""
    return np.asarray(top / np.where(bottom > 0, bottom, np.nan))


def has_values(rows: Floats) -> Bools:
    """The rows that are not NaN throughout."""
    return np.asarray(~np.isnan(rows).all(axis=-1))


def count_by_row(flags: Bools) -> Ints:
    """How many flags are true in each row of a day's minutes. NumPy's own count takes several times as long."""
    return np.asarray(np.add.reduce(flags.view(np.uint8), axis=-1, dtype=np.uint16), np.int64)


def find_spans(flags: Bools, shortest: int = 1) -> tuple[Ints, Ints]:
    """The start of each unbroken run of true flags that is long enough, and the place just after its end."""
    padded = np.zeros(len(flags) + 2, dtype=bool)
    padded[1:-1] = flags
    (edges,) = (padded[1:] != padded[:-1]).nonzero()
    starts, ends = edges[::2], edges[1::2]
    kept = ends - starts >= shortest
    return starts[kept], ends[kept]


def row_spans(flags: Bools, shortest: int) -> tuple[Ints, Ints, Ints]:
    """As `find_spans`, in each row of an array: the row, start and end of each run."""
    apart = np.zeros((len(flags), flags.shape[1] + 1), dtype=bool)
    apart[:, :-1] = flags
    starts, ends = find_spans(apart.ravel(), shortest)
    rows, places = np.divmod(starts, apart.shape[1])
    return rows, places, places + (ends - starts)


def list_spans(flags: Bools, shortest: int = 1) -> list[tuple[int, int]]:
    """As `find_spans`, in pairs. A loop over a few of them is quicker than arithmetic on short arrays."""
    starts, ends = find_spans(flags, shortest)
    return list(zip(starts.tolist(), ends.tolist(), strict=True))


def span_flags(starts: Ints, ends: Ints, length: int) -> Bools:
    """The reverse of `find_spans`, for spans that are in order and do not overlap."""
    edges = np.zeros(2 * len(starts) + 2, dtype=np.int64)
    edges[1:-1:2], edges[2:-1:2], edges[-1] = starts, ends, length
    return np.repeat(np.arange(len(edges) - 1) % 2 == 1, edges[1:] - edges[:-1])


def run_edges(*keys: NDArray[Any]) -> Ints:
    """Where each run of rows that agree in all the keys starts, and where the last one ends."""
    is_edge = np.zeros(len(keys[0]) + 1, dtype=bool)
    is_edge[0] = is_edge[-1] = True
    for key in keys:
        is_edge[1:-1] |= key[1:] != key[:-1]
    return np.flatnonzero(is_edge)


def places_in_runs(lengths: Ints) -> Ints:
    """For runs of these lengths laid end to end, each item's place in its run: [2, 3] gives [0, 1, 0, 1, 2]."""
    return np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)


def fill_missing(values: Array, filler: Array = 0.0) -> Array:
    xp = namespace(values)
    return xp.where(xp.isnan(values), filler, values)


def any_true(flags: Array, axis: int | tuple[int, ...]) -> Array:
    """`any`, whose own operator is too new for the exported files."""
    return namespace(flags).count_nonzero(flags, axis=axis) > 0


def known_mean(values: Array, axis: int = -1, min_share: float = 0) -> Array:
    """The mean of what is not NaN. It is NaN where nothing is known, or less than `min_share` of the values."""
    xp = namespace(values)
    count = xp.astype(xp.count_nonzero(~xp.isnan(values), axis=axis), xp.float64)
    needed = max(1, min_share * values.shape[axis]) if min_share else 1
    return xp.sum(fill_missing(values), axis=axis) / xp.where(count >= needed, count, xp.nan)


def known_sd(values: Array, axis: int = -1) -> Array:
    """The standard deviation of what is not NaN, with no correction for a small sample."""
    xp = namespace(values)
    return xp.sqrt(known_mean((values - xp.expand_dims(known_mean(values, axis), axis=axis)) ** 2, axis))


def highest(values: Array) -> Array:
    """Along the last axis, which is kept. ndonnx's `max` of floats needs a newer opset than the exported files have."""
    if (xp := namespace(values)) is np:
        return values.max(axis=-1, keepdims=True)
    return xp.take_along_axis(values, xp.argmax(values, axis=-1, keepdims=True), axis=-1)


def matmul(left: Array, right: Array) -> Array:
    """`left @ right`. ndonnx's own guards against empty arrays, at many times the cost in export time and file size."""
    if (xp := namespace(left)) is np or 0 in left.shape:
        return left @ right
    from spox.opset.ai.onnx import v17

    return xp.asarray(v17.matmul(left.unwrap_spox(), xp.asarray(right, dtype=left.dtype).unwrap_spox()))


def solve(matrices: Array, targets: Array, size: int) -> Array:
    """For each case, the solution of a positive definite system of `size` equations."""
    if (xp := namespace(matrices)) is np:
        return np.linalg.solve(matrices, targets[..., None])[..., 0]
    # ONNX has no solver. Gauss-Jordan needs no pivoting for such a system.
    system = xp.concat([matrices, targets[..., None]], axis=-1)
    for unit in np.eye(size)[:, :, None]:
        at = xp.asarray(unit.argmax(axis=0))
        row, column = xp.take(system, at, axis=1), xp.take(system, at, axis=2)
        row = row / xp.take(row, at, axis=2)
        system = xp.where(xp.asarray(unit > 0), row, system - column * row)
    return system[:, :, size]


def softmax(scores: Array) -> Array:
    """Probabilities from the scores in each row. SciPy's own is slow to import, and cannot write a graph."""
    # NumPy is slow along short rows unless each column lies together in memory.
    xp = namespace(scores)
    scores = np.asfortranarray(scores) if xp is np else scores
    odds = xp.exp(scores - highest(scores))
    return odds / xp.sum(odds, axis=1, keepdims=True)


def impute_hours(hourly: Array) -> Array:
    """Fill the last axis linearly between valid hours, and with the nearest at its ends. An empty day stays empty."""
    xp, hours = namespace(hourly), hourly.shape[-1]
    known, at = ~xp.isnan(hourly), xp.arange(hours, dtype=xp.int8 if xp is np else xp.int64)
    before = _running_max(xp.where(known, at, -1))
    after = -_running_max(xp.where(known, -at, -hours)[..., ::-1])[..., ::-1]
    before, after = xp.where(before < 0, after, before) % hours, xp.where(after == hours, before, after) % hours
    first, last = xp.take_along_axis(hourly, before, axis=-1), xp.take_along_axis(hourly, after, axis=-1)
    gone, gap = xp.astype(at - before, hourly.dtype), xp.astype(xp.maximum(after - before, 1), hourly.dtype)
    return first + (last - first) * gone / gap


def _running_max(values: Array) -> Array:
    """Along the last axis. The standard has none, and its way round takes memory by the square of the length."""
    if (xp := namespace(values)) is np:
        return np.maximum.accumulate(values, axis=-1)
    earlier = xp.asarray(np.tri(values.shape[-1], dtype=bool))
    return xp.max(xp.where(earlier, values[..., None, :], values[..., None]), axis=-1)
