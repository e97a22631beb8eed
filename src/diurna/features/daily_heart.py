"""Each day's heart rate and variability, awake and asleep. A day's value never rests on a later day."""

import numpy as np

from diurna.core.arrays import Floats, Ints, ratio
from diurna.core.local_time import Zone
from diurna.features.day_grid import DayGrid
from diurna.features.sleep import find_intense
from diurna.features.window_arrays import WindowArrays
from diurna.features.window_sleep import asleep_windows, grid_cells
from diurna.features.window_weights import window_weights

INDICES = {"hr_bpm": "trusted_hr_bpm", "rmssd_ms": "trusted_rmssd_ms", "sdnn_ms": "sdnn_ms"}
# Five perfect windows, or more of a lower quality.
LEAST_WEIGHT = 5
# On a day with no sleep found, other hours could hide one.
SURELY_AWAKE_H = (10, 22)
EVENING_H = 20


def heart_measures(windows: WindowArrays, grid: DayGrid, timezone: Zone) -> dict[str, Floats]:
    """For each of the grid's dates, geometric means of the waking windows and of those in the main sleep."""
    (day, minute), sleep, days = grid_cells(windows, grid, timezone), grid.sleep, grid.days
    asleep, hour = asleep_windows(windows, grid, day, minute), minute / 60
    moves_show_sleep = np.asarray(sleep.asleep.any(axis=1))[day]
    has_sleep = np.bincount(day, asleep, days)[day] + moves_show_sleep > 0
    awake = ~asleep & (has_sleep | ((hour >= SURELY_AWAKE_H[0]) & (hour < SURELY_AWAKE_H[1])))
    awake &= ~find_intense(grid, {})[day, minute]

    # The main sleep belongs to the date on which it ends. Without one, the heart rate's own sleep stands in.
    tomorrow = np.where(np.append(np.diff(grid.day_numbers) == 1, False)[day], day + 1, -1)
    night = np.where(asleep & ~moves_show_sleep, np.where(hour < EVENING_H, day, tomorrow), -1)
    night = np.where((hour >= sleep.onset_h[day]) & (hour < sleep.wake_h[day]), day, night)
    night = np.where((night != day) & (tomorrow >= 0) & (hour - 24 >= sleep.onset_h[tomorrow]), tomorrow, night)

    weights = dict.fromkeys(INDICES, window_weights(windows, variability=True)) | {"hr_bpm": window_weights(windows)}
    values = {name: windows[column] for name, column in INDICES.items()}
    return {
        f"{state}_{name}": _geometric_means(values[name], weights[name], dates, days)
        for state, dates in (("waking", np.where(awake, day, -1)), ("sleeping", night))
        for name in INDICES
    }


def _geometric_means(values: Floats, weights: Floats, day: Ints, days: int) -> Floats:
    kept = (day >= 0) & (values > 0)
    weight = np.bincount(day[kept], weights[kept], days)
    total = np.bincount(day[kept], weights[kept] * np.log(values[kept]), days)
    return np.where(weight >= LEAST_WEIGHT, np.exp(ratio(total, weight)), np.nan)
