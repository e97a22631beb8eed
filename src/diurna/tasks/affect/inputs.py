"""What the affect models see: sets of features, under a population's or a person's norm."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from diurna.core.arrays import Bools
from diurna.features.catalogue.windows import ALL as WINDOW_FEATURES
from diurna.features.catalogue.windows import PAPER_INDICES
from diurna.features.norms import DERIVED, PAPER_FEATURES, RR_PROFILE, Norm
from diurna.features.sai_pai import SAI_PAI
from diurna.settings.affect import FeatureSet, Scaling
from diurna.settings.beats import BeatSettings

# Rates and spreads change by factors, and are skewed, so models see log(1 + value). Each input's column:
LOGGED = {f"log_{feature.name}": feature.name for feature in WINDOW_FEATURES}
RATE = ("log_trusted_hr_bpm",)
CORE = (*RATE, "log_trusted_rmssd_ms", "log_median_diff_ms", "log_iqr_rr_ms", "log_lf_ms2", "log_hf_ms2", "quality")
MORE = (
    *("log_mean_hr_bpm", "log_min_hr_bpm", "log_max_hr_bpm", "log_sd_hr_bpm", "log_median_rr_ms"),
    *("log_sdnn_ms", "log_rmssd_ms", "log_sd2_ms", "log_range_rr_ms", "pnn10", "pnn20", "pnn50"),
)


def feature_names(name: FeatureSet, settings: BeatSettings) -> list[str]:
    """With SAI and PAI switched on, the two widest sets have them and their derived series."""
    indices = settings.sai_pai != "off"
    sets = {
        "rate": RATE,
        "core": CORE,
        "all": CORE + MORE + (SAI_PAI + DERIVED if indices else ()),
        "paper": PAPER_FEATURES if indices else PAPER_INDICES + RR_PROFILE,
    }
    return list(sets[name])


def with_inputs(windows: pd.DataFrame, features: Sequence[str]) -> pd.DataFrame:
    """The columns that a norm needs for `features`. A refused window's quality counts in no norm."""
    logs = {name: np.log1p(windows[LOGGED[name]].to_numpy()) for name in features if name in LOGGED}
    plain = [name for name in features if name not in logs]
    # Derived series are made from many columns. Copying them all is most of the cost of a small model.
    kept = ["start", "end", *plain] if all(name in windows for name in plain) else windows.columns
    columns = {name: windows[name].array for name in kept} | logs
    if "quality" in features:
        columns["quality"] = np.where(is_usable(windows), columns["quality"], np.nan)
    return pd.DataFrame(columns, windows.index, copy=False)


def is_usable(windows: pd.DataFrame) -> Bools:
    return np.asarray(windows["reason"].array == "")


def for_scaling(norm: Norm, scaling: Scaling | None) -> Norm:
    """Centred features keep their unit."""
    return replace(norm, sd=[1.0] * len(norm.sd)) if scaling == "centred" else norm


def under_own_norm(
    windows: pd.DataFrame, own: pd.DataFrame, features: Sequence[str], scaling: Scaling, prior: Norm | None = None
) -> pd.DataFrame:
    """`features` under the norm of a person's `own` windows: all of them or, starting from a `prior`, earlier ones."""
    norm = for_scaling(prior or Norm.fit(own, features), scaling)
    if prior is None:
        return norm.standardise(windows, "population")
    return norm.standardise(windows, "individual", causal=True, own=own, own_sd=scaling == "standardised")
