"""Where a person's answers stand now, on several time scales. Answers come in units of their day-to-day noise."""

import numpy as np

from diurna.core.arrays import Floats
from diurna.models.panel import Panel

# In answers. The last tracker is the person's usual level.
HALF_LIVES = (0.5, 1.5, 3.0, 8.0, 30.0)
MOST_ANSWERS = 64
# A soft median treats differences under this like a mean does, and larger ones like a median.
SOFTNESS = 0.25
MEDIAN_STEPS = 5
# How strongly a person's recent errors decide between the trackers, and for how many answers they count.
EAGERNESS = 0.7
ERROR_HALF_LIFE = 15.0


def track_levels(panel: Panel, answers: Floats, robust: bool) -> Floats:
    """A column for each half-life: the weighted soft median, or mean, of earlier answers. Zero before the first."""
    answered = ~np.isnan(answers)
    given, rank = answers[answered], panel.count_earlier(answered)[answered]
    levels = np.full((len(answers), len(HALF_LIVES)), np.nan)
    rows = np.flatnonzero(answered)
    # Small blocks stay in the processor's cache through all the steps.
    for block in np.array_split(np.arange(len(given)), len(given) // 512 + 1):
        back = np.arange(MOST_ANSWERS)
        window, own = given[np.maximum(block[:, None] - back, 0)], back <= rank[block, None]
        for column, half_life in enumerate(HALF_LIVES):
            reach = min(int(8 * half_life), MOST_ANSWERS)
            weights = own[:, :reach] * 0.5 ** (back[:reach] / half_life)
            levels[rows[block], column] = _centre(window[:, :reach], weights, MEDIAN_STEPS if robust else 0)
    return np.nan_to_num(np.column_stack([panel.latest(level) for level in levels.T]))


def blend_levels(panel: Panel, answers: Floats, levels: Floats, robust: bool) -> tuple[Floats, Floats]:
    """The trackers, weighted by how well each has lately served this person, and the size of that blend's errors."""
    errors = np.abs(answers[:, None] - levels)
    size = (panel.earlier_sums(errors.mean(axis=1), 10) + 2) / (panel.earlier_sums(answers * 0 + 1, 10) + 2)
    losses = panel.earlier_sums(errors if robust else errors**2 / 3, ERROR_HALF_LIFE)
    shares = np.exp(-EAGERNESS * (losses - losses.min(axis=1, keepdims=True)) / size[:, None])
    return (shares * levels).sum(axis=1) / shares.sum(axis=1), size


def _centre(values: Floats, weights: Floats, steps: int) -> Floats:
    centre = np.einsum("nk,nk->n", values, weights) / weights.sum(axis=1)
    for _ in range(steps):
        pull = weights / np.sqrt((values - centre[:, None]) ** 2 + SOFTNESS**2)
        centre = np.einsum("nk,nk->n", values, pull) / pull.sum(axis=1)
    return np.asarray(centre)
