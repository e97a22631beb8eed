"""What is known of a window without its physiology: how well and when the device was worn, and who wore it."""

import numpy as np
import pandas as pd

from diurna.core.arrays import Floats
from diurna.features.catalogue.windows import COVERAGES
from diurna.features.sensor_windows import SENSORS, has_sensor
from diurna.study.covariates import DESIGN_COLUMNS, control_columns, covariate_values, find_covariates
from diurna.tasks.affect.inputs import LOGGED
from diurna.tasks.affect.labelled import Labelled

# A finer clock would read the labels off a laboratory's timetable, so the hour itself counts only for a person whose
# windows lie in several hours of the day.
PERIOD_H, LEAST_HOURS = 6, 4
# In answers: from the last answer alone to the mean of all.
HALF_LIVES = (0.1, 2, 8, 10**6)


def control_values(data: Labelled, people: pd.DataFrame, named: tuple[str, ...]) -> dict[str, Floats]:
    """(window, column) for each part that varies, of `signal_quality`, `wear`, `site`, `device`, `arm`, `covariates`
    and, where the labels are timed answers, `earlier_answers`."""
    windows = data.windows
    quality = pd.DataFrame(
        {
            "quality": windows["quality"],
            "coverage": windows["coverage"],
            "corrected": windows["n_corrected"] / windows["n_beats"].clip(lower=1),
            **{one.name: windows[one.name] for one in COVERAGES if one.name in windows},
            **{str(sensor): has_sensor(windows, sensor) * 1.0 for sensor in SENSORS},
        }
    )
    # A model can tell where a feature is missing, as a change is when the recording has only just begun.
    missing = windows.filter([LOGGED.get(name, name) for name in data.features]).isna()
    patterns = {column.to_numpy().tobytes(): column * 1.0 for _, column in missing.items()}
    quality = quality.assign(**{f"missing {at}": column for at, column in enumerate(patterns.values())})
    # The model sees each window against the person's usual, so its baseline does too.
    against_usual = quality - quality.groupby(windows["person"]).transform("mean")
    periods = np.eye(24 // PERIOD_H)[windows["local_hour"].to_numpy() // PERIOD_H]
    angle = 2 * np.pi * windows["local_hour"] / 24
    clock = pd.DataFrame({"cos": np.cos(angle), "sin": np.sin(angle)})
    spread_out = angle.groupby(windows["person"]).transform("nunique") >= LEAST_HOURS
    clock = (clock - clock.groupby(windows["person"]).transform("mean")).mul(spread_out, axis=0)
    parts = {
        "signal_quality": np.hstack([quality, against_usual]),
        "wear": np.column_stack([periods, clock, np.log1p(windows[["recorded_windows", "session_minutes"]])]),
    }
    if are_answers(windows):
        parts["wear"] = np.column_stack(
            [parts["wear"], *(wave(turns * angle) for wave in (np.cos, np.sin) for turns in (1, 2))]
        )
        parts["earlier_answers"] = _earlier_answers(windows)
    columns = control_columns(people, named, "affect.covariates")
    groups = {name: [name] for name in DESIGN_COLUMNS if name in columns}
    groups["covariates"] = [name for name in columns if name not in groups]
    for name, members in groups.items():
        parts[name] = covariate_values(people.reindex(windows["person"]), find_covariates(people, members))
    varying = {name: values[:, pd.DataFrame(values).nunique() > 1] for name, values in parts.items()}
    return {name: values for name, values in varying.items() if values.size}


def are_answers(windows: pd.DataFrame) -> bool:
    return "answered" in windows and bool(windows["answered"].notna().all())


def _earlier_answers(windows: pd.DataFrame) -> Floats:
    """Before each window's own answer: the person's last one, their mean, and two means that forget."""
    keys = ["person", "answered"]
    answers = windows.groupby(keys)["label"].first().astype(float)
    before = answers.groupby("person").shift().groupby("person")
    means = [before.transform(lambda own, half=half: own.ewm(halflife=half).mean()) for half in HALF_LIVES]
    return np.asarray(pd.concat(means, axis=1).reindex(pd.MultiIndex.from_frame(windows[keys])))
