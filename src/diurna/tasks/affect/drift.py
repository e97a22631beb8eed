"""Whether the sensors follow the label, or only the time since the device was put on.

Skin warms and sweats under a strap, and a heart settles. Where everyone has the same timetable, that drift alone gives
the label away. So the timetable is a baseline, unless some sensor steps with the label as no smooth drift could.
"""

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from diurna.core.arrays import Floats, Ints
from diurna.settings.affect import Sensor

# What is tested for a step. Movement does not drift, and so its steps clear no other sensor.
LEVELS: dict[str, Sensor] = {
    "trusted_hr_bpm": "beats",
    "trusted_rmssd_ms": "beats",
    "pulse_log_amplitude": "pulse",
    "eda_log_us": "conductance",
    "eda_responses_per_min": "conductance",
    "temp_mean_c": "temperature",
}
# A drift is a polynomial in ln(1 + minutes / SETTLING_MIN), which bends most at first. It has a term for every
# WINDOWS_A_TERM windows of its session.
SETTLING_MIN, MOST_TERMS, WINDOWS_A_TERM = 10, 3, 4
# The chance of any false step. A step under this many of its sessions' SDs may be a drift that the polynomial misses.
ALPHA, LEAST_STEP_SD = 0.01, 0.25
KNOTS = 12


def timetable_values(windows: pd.DataFrame) -> Floats:
    """(window, column), from which a linear model can draw any curve in the minutes and share of a session gone by."""
    columns = []
    for time in (windows["minutes_worn"], windows["minutes_worn"] / windows["session_minutes"]):
        knots = np.unique(np.quantile(time, np.linspace(0, 1, KNOTS)))
        columns += [np.interp(time, knots, peak) for peak in np.eye(len(knots))]
    return np.column_stack(columns)


def stepping_sensors(
    windows: pd.DataFrame, targets: Floats | Ints, n_labels: int, sensors: tuple[Sensor, ...]
) -> list[Sensor]:
    """Those of the `sensors` that clearly change with the label, beyond each session's own drift."""
    # On a scale, a step spans two SDs, as it does between two equally common labels.
    labels = np.eye(n_labels)[targets.astype(int)] if n_labels else targets[:, None] / (2 * targets.std())
    labels = labels[:, 1:] if n_labels == 2 else labels
    tested = {name: sensor for name, sensor in LEVELS.items() if sensor in sensors and name in windows}
    alpha = ALPHA / (max(len(tested), 1) * labels.shape[1])
    return list(dict.fromkeys(sensor for name, sensor in tested.items() if _steps(windows, name, labels, alpha)))


def _steps(windows: pd.DataFrame, name: str, labels: Floats, alpha: float) -> bool:
    """A regression of the column on each label, with a drift for each session and errors clustered by person."""
    known = windows[name].notna().to_numpy()
    windows, table = windows[known], np.column_stack([windows[name], labels])[known]
    person = pd.factorize(windows["person"])[0]
    time = np.log1p(windows["minutes_worn"].to_numpy() / SETTLING_MIN)
    centred, beyond = np.zeros(len(table)), np.zeros_like(table)
    for rows in windows.groupby(["person", "session"]).indices.values():
        terms = np.clip(len(rows) // WINDOWS_A_TERM, 1, MOST_TERMS)
        drift = np.vander(time[rows] - time[rows].mean(), terms + 1)
        beyond[rows] = table[rows] - drift @ np.linalg.lstsq(drift, table[rows])[0]
        centred[rows] = table[rows, 0] - table[rows, 0].mean()
    for label in beyond[:, 1:].T:
        weights, products = np.bincount(person, label**2), np.bincount(person, label * beyond[:, 0])
        if (count := np.count_nonzero(weights > 1e-9)) < 2:
            continue
        step = products.sum() / weights.sum()
        error = np.sqrt(((products - step * weights) ** 2).sum() * count / (count - 1)) / weights.sum()
        if abs(step) > max(stdtrit(count - 1, 1 - alpha / 2) * error, LEAST_STEP_SD * centred.std()):
            return True
    return False
