"""What the affect models see: sets of features, under a population's or a person's norm."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from diurna.core.arrays import Bools, Floats
from diurna.features.catalogue.windows import ALL as WINDOW_FEATURES
from diurna.features.catalogue.windows import CHANGES, OTHER_SENSORS, PAPER_INDICES
from diurna.features.norms import DERIVED, PAPER_FEATURES, RR_PROFILE, Norm
from diurna.features.sai_pai import SAI_PAI
from diurna.features.sensor_windows import has_sensor
from diurna.features.sessions import each_session
from diurna.features.window_arrays import Column, WindowArrays, Windows, numbers_of, window_arrays
from diurna.settings.affect import FeatureSet, Scaling, Sensor
from diurna.settings.beats import BeatSettings

# Rates and spreads change by factors, and are skewed, so models see log(1 + value). Each input's column:
LOGGED = {f"log_{feature.name}": feature.name for feature in WINDOW_FEATURES}
RATE = ("log_trusted_hr_bpm",)
CORE = (*RATE, "log_trusted_rmssd_ms", "log_median_diff_ms", "log_iqr_rr_ms", "log_lf_ms2", "log_hf_ms2", "quality")
MORE = (
    *("log_mean_hr_bpm", "log_min_hr_bpm", "log_max_hr_bpm", "log_sd_hr_bpm", "log_median_rr_ms"),
    *("log_sdnn_ms", "log_rmssd_ms", "log_sd2_ms", "log_range_rr_ms", "pnn10", "pnn20", "pnn50"),
)
# The sets that join other sensors to the heartbeats.
WIDE: tuple[FeatureSet, ...] = ("sensors", "changes")
# Its unit is the device's own, so it says nothing against other people's.
ONLY_INDIVIDUAL = "pulse_log_amplitude"
OTHER_INPUTS = {
    f"log_{one.name}" if one.name == "eda_responses_per_min" else one.name: one for one in (*OTHER_SENSORS, *CHANGES)
}


def feature_names(name: FeatureSet, settings: BeatSettings, sensors: tuple[Sensor, ...] = ("beats",)) -> list[str]:
    """With SAI and PAI switched on, `all` and `paper` have them and their derived series."""
    if name in WIDE:
        known = OTHER_SENSORS + CHANGES * (name == "changes")
        others = [column for column, one in OTHER_INPUTS.items() if one in known and one.family in sensors]
        return [*CORE * ("beats" in sensors), *others]
    indices = settings.sai_pai != "off"
    sets = {
        "rate": RATE,
        "core": CORE,
        "all": CORE + MORE + (SAI_PAI + DERIVED if indices else ()),
        "paper": PAPER_FEATURES if indices else PAPER_INDICES + RR_PROFILE,
    }
    return list(sets[name])


def sets_for(asked: Sequence[FeatureSet], sensors: Collection[Sensor]) -> list[FeatureSet]:
    """Those of the feature sets `asked` for that these sensors can fill."""
    if "beats" not in sensors:
        return [name for name in asked if name in WIDE] or ["sensors"]
    return [name for name in asked if name not in WIDE or len(sensors) > 1] or ["core"]


class _Inputs(WindowArrays):
    """A table's columns and their logarithms, or some rows of those."""

    table: Windows

    def __contains__(self, name: str) -> bool:
        return name in LOGGED or name in OTHER_INPUTS or name in self.table

    def column(self, name: str) -> Column:
        if isinstance(self.table, _Inputs):
            return self.table[name]
        if name in LOGGED:
            return np.log1p(numbers_of(self.table, LOGGED[name]) if name in OTHER_INPUTS else self[LOGGED[name]])
        if name == "quality":
            # The quality of refused heartbeats counts in no norm.
            return np.where(has_sensor(self, "beats"), super().column(name), np.nan)
        return numbers_of(self.table, name) if name in OTHER_INPUTS else super().column(name)


def as_inputs(windows: Windows) -> WindowArrays:
    """Windows as norms and models read them. Each input is worked out once, however many of them do."""
    return windows if isinstance(windows, _Inputs) else _Inputs(windows)


def population_norm(windows: WindowArrays, features: Sequence[str]) -> Norm:
    """People differ in skin and electrodes far more than in affect, so there a person's norm borrows nothing."""
    norm = Norm.fit(windows, features)
    return replace(norm, prior_windows=0) if OTHER_INPUTS.keys() & set(features) else norm


def is_usable(windows: Windows) -> Bools:
    return window_arrays(windows)["usable"]


def for_scaling(norm: Norm, scaling: Scaling | None) -> Norm:
    """Centred features keep their unit."""
    return replace(norm, sd=[1.0] * len(norm.sd)) if scaling == "centred" else norm


def under_own_norm(
    windows: WindowArrays,
    own: WindowArrays,
    features: Sequence[str],
    scaling: Scaling,
    prior: Norm | None = None,
    by_session: bool = False,
) -> Floats:
    """`features` under the norm of a person's `own` windows: all of them or, starting from a `prior`, earlier ones.

    If `by_session`, only those of a window's own session count, and a window that lies in none gets NaN.
    """
    if by_session:
        scores = np.full((len(windows), len(features)), np.nan)
        for rows, session in each_session(windows, own):
            scores[rows] = under_own_norm(windows.where(rows), session, features, scaling, prior)
        return scores
    norm = for_scaling(prior or Norm.fit(own, features), scaling)
    if prior is not None:
        return norm.scores(windows, own, causal=True, own_sd=scaling == "standardised")
    unseen = np.array([name in own and np.isnan(numbers_of(own, name)).all() for name in features])
    return np.where(unseen, np.nan, norm.scores(windows))
