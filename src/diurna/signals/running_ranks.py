"""Running medians and quartiles of short windows, many positions at a time."""

import numpy as np
from numba import njit

from diurna.core.arrays import Floats, Ints

LANES = 64


def running_ranks(values: Floats, stretches: Ints, width: int, ranks: list[int]) -> list[Floats]:
    """For each rank (0 is the least), its float32 value among the odd `width` values centred on each position.

    `stretches` holds the first index of each independent stretch, which is mirrored at its ends.
    """
    half, sizes = width // 2, np.diff(stretches, append=len(values))
    layout = np.column_stack([np.full_like(sizes, half), sizes, np.full_like(sizes, half)])
    real = np.repeat(np.tile([False, True, False], len(sizes)), layout.ravel())
    beyond = np.r_[-half:0, 0:half] + np.outer(sizes, np.arange(2 * half) >= half)
    period = np.maximum(2 * sizes - 2, 1)[:, None]
    beyond %= period
    steps = len(real) // LANES + 1
    padded = np.zeros(steps * LANES + width - 1, np.float32)
    padded[: len(real)][real] = values
    padded[: len(real)][~real] = values[stretches[:, None] + np.minimum(beyond, period - beyond)].ravel()

    # The series is cut into lanes that advance together, which the compiler turns into vector instructions.
    lanes = np.full((steps + 2 * width - 1, LANES), np.inf, np.float32)
    lanes[width:] = np.lib.stride_tricks.sliding_window_view(padded, steps + width - 1)[::steps].T
    windows = np.full((2, width + 2, LANES), np.inf, np.float32)
    windows[:, 0] = -np.inf
    found = np.empty((len(ranks), steps + width - 1, LANES), np.float32)
    _slide(lanes, windows[0], windows[1], np.array(ranks), found)
    return [rank[width - 1 :].T.ravel()[: len(real) - half][real[half:]] for rank in found]


@njit(cache=True, fastmath={"nnan", "nsz"})
def _slide(lanes: Floats, window: Floats, moved: Floats, ranks: Ints, found: Floats) -> None:
    """Keeps each lane's window sorted, between -inf and inf: a step takes one value out and puts one in."""
    width = window.shape[0] - 2
    for step in range(found.shape[1]):
        for rank in range(width):
            for lane in range(window.shape[1]):
                below, here, above = window[rank, lane], window[rank + 1, lane], window[rank + 2, lane]
                leaving, entering = lanes[step, lane], lanes[step + width, lane]
                low = below if below < leaving else here
                high = here if here < leaving else above
                low = low if low > entering else entering
                moved[rank + 1, lane] = low if low < high else high
        window, moved = moved, window
        for row in range(len(ranks)):
            rank = ranks[row] + 1
            for lane in range(window.shape[1]):
                found[row, step, lane] = window[rank, lane]
