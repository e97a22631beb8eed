"""Running medians and quartiles of short windows, many positions at a time."""

import numpy as np
from numba import njit

from diurna.core.arrays import Floats, Ints

LANES = 64


def running_ranks(values: Floats, stretches: Ints, width: int, ranks: tuple[int, ...]) -> Floats:
    """A row for each rank (0 is the least) of the odd `width` float32 values centred on each position.

    `stretches` holds the first index of each independent stretch. A stretch is mirrored at its ends.
    """
    steps = (len(values) + len(stretches) * (width - 1)) // LANES + 1
    padded = np.zeros(steps * LANES + width, np.float32)
    _mirror(values, np.append(stretches, len(values)), width // 2, padded)
    # The series is cut into lanes that advance together, which the compiler turns into vector instructions.
    lanes = np.lib.stride_tricks.sliding_window_view(padded, steps + width)[::steps].T.copy()
    found = np.empty((len(ranks), steps, LANES), np.float32)
    _slide(lanes, np.full((width + 2, LANES), np.inf, np.float32), np.array(ranks), found)
    ranked = found.transpose(0, 2, 1).reshape(len(ranks), -1)
    if len(stretches) == 1:
        return ranked[:, : len(values)]
    padding = np.repeat(np.arange(len(stretches)) * (width - 1), np.diff(stretches, append=len(values)))
    return ranked.take(np.arange(len(values)) + padding, axis=1)


@njit(cache=True)
def _mirror(values: Floats, edges: Ints, half: int, padded: Floats) -> None:
    at = 0
    for stretch in range(len(edges) - 1):
        first, size = edges[stretch], edges[stretch + 1] - edges[stretch]
        for i in range(-half, size + half):
            source = i
            if i < 0 or i >= size:
                period = max(2 * size - 2, 1)
                source = min(i % period, -i % period)
            padded[at] = values[first + source]
            at += 1


@njit(cache=True, fastmath={"nnan", "nsz"})
def _slide(lanes: Floats, window: Floats, ranks: Ints, found: Floats) -> None:
    """Keeps each lane's window sorted: every step takes one value out and puts one in, without a branch."""
    width = len(window) - 2
    below = np.empty(LANES, np.float32)
    leaving = np.empty(LANES, np.float32)
    entering = np.empty(LANES, np.float32)
    for step in range(len(lanes) - 1):
        for lane in range(LANES):
            below[lane] = -np.inf
            entering[lane] = lanes[step, lane]
            leaving[lane] = lanes[step - width, lane] if step >= width else np.inf
        for rank in range(width):
            for lane in range(LANES):
                here, above = window[rank, lane], window[rank + 1, lane]
                kept = here if here < leaving[lane] else above
                window[rank, lane] = min(max(below[lane], entering[lane]), kept)
                below[lane] = kept
        if step >= width - 1:
            for row in range(len(ranks)):
                for lane in range(LANES):
                    found[row, step - width + 1, lane] = window[ranks[row], lane]
