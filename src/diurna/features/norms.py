"""Individual and population norms, and the features of Li et al. 2023 (table 1) that depend on them.

Everything here works from a table of windows alone, and uses no labels.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
import pandas as pd

from diurna.core.arrays import Floats
from diurna.core.errors import DiurnaError
from diurna.features.hrv import PAPER_INDICES
from diurna.features.ragged import PROFILE, by_size, padded, profile
from diurna.features.sai_pai import SAI_PAI, SERIES

NormKind = Literal["individual", "population"]

RR_PROFILE = tuple(f"z_rr_{number}" for number in PROFILE)
DERIVED = tuple(f"z_{series}_{number}" for series in ("sum", "diff", "autocorr", "step") for number in PROFILE)
PAPER_FEATURES = PAPER_INDICES + SAI_PAI + RR_PROFILE + DERIVED

# A beat-by-beat series is pooled from each window's count, mean and SD.
POOLED = {"rr": ("mean_rr_ms", "sdnn_ms"), "sai": ("sai_mean", "sai_sd"), "pai": ("pai_mean", "pai_sd")}
RR_COLUMNS = ["mean_rr_ms", "min_rr_ms", "max_rr_ms", "range_rr_ms", "sdnn_ms", "median_rr_ms"]
PRIOR_WINDOWS = 3


@dataclass(frozen=True)
class Norm:
    """A population's mean and SD for what `features` need. `Norm(**vars(norm))` is a copy, so it stores as JSON.

    `features` are numeric columns of the table, your own included, or names from `RR_PROFILE` and `DERIVED`.
    """

    features: list[str]
    mean: list[float]
    sd: list[float]

    @classmethod
    def fit(cls, windows: pd.DataFrame, features: Sequence[str]) -> Self:
        """The norm of all these windows. Refused ones, whose features are NaN, do not count."""
        values, variances, weights = _observations(windows, features)
        mean, sd = _moments(weights, values, variances)
        return cls(list(features), mean.tolist(), np.where(sd > 0, sd, 1).tolist())

    def standardise(
        self,
        windows: pd.DataFrame,
        kind: NormKind,
        causal: bool = False,
        *,
        own: pd.DataFrame | None = None,
        own_sd: bool = True,
    ) -> pd.DataFrame:
        """`features` under this norm, or under the norm of the one person whose windows these are.

        An individual norm is taken from `own`, which is `windows` unless given. If `causal`, each row uses only
        the windows that had ended by its start, pooled with the population's norm, which counts for three
        windows. Without `own_sd`, only the mean is the person's. What a person has never shown keeps the
        population's mean, and what never varied keeps its SD.
        """
        values, variances, weights = _observations(windows, self.features)
        mean, sd = np.array(self.mean), np.array(self.sd)
        if kind == "individual":
            seen, variances, weights = (
                (values, variances, weights) if own is None else _observations(own, self.features)
            )
            terms = weights, (seen - mean) / sd, variances / sd**2
            if causal:
                ends, starts = (windows if own is None else own)["end"].array, windows["start"].array
                order = ends.argsort()
                shift, scale = _running_moments(*(term[order] for term in terms))
                ended = ends[order].searchsorted(starts, side="right")
                shift, scale = shift[ended], scale[ended]
            else:
                shift, scale = _moments(*terms)
            mean, sd = mean + shift * sd, np.where((scale > 0) & own_sd, scale * sd, sd)

        names = normed_names(self.features)
        means, sds = (dict(zip(names, np.broadcast_to(a, values.shape).T, strict=True)) for a in (mean, sd))
        columns = dict(zip(names, ((values - mean) / sd).T, strict=True))
        if "rr" in names:
            centres = np.outer(means["rr"], [number not in ("range", "sd") for number in PROFILE])
            z_rr = (windows[RR_COLUMNS].to_numpy() - centres) / sds["rr"][:, None]
            columns |= zip(RR_PROFILE, z_rr.T, strict=True)
        if "sai" in names:
            columns |= zip(DERIVED, _derived_profiles(windows, means, sds).T, strict=True)
        return pd.DataFrame(np.array([columns[name] for name in self.features]).T, windows.index, self.features)


def normed_names(features: Sequence[str]) -> list[str]:
    """The columns and the beat-by-beat series that need a mean and an SD."""
    plain = [name for name in features if name not in RR_PROFILE + DERIVED]
    return (
        plain + ["rr"] * any(f in RR_PROFILE for f in features) + ["sai", "pai"] * any(f in DERIVED for f in features)
    )


def _observations(windows: pd.DataFrame, features: Sequence[str]) -> tuple[Floats, Floats, Floats]:
    """Each window's value, variance within, and weight (1, or hundreds of beats), for everything `normed_names`."""
    names = normed_names(features)
    values, variances, weights = np.zeros((3, len(names), len(windows)))
    for at, name in enumerate(names):
        column, sd_column = POOLED.get(name, (name, None))
        if column not in windows:
            advice = ' Set sai_pai = "scaled" under [beats].' if column in SAI_PAI else ""
            raise DiurnaError(f"The table of windows has no column '{column}'.{advice}")
        values[at], weights[at] = windows[column].to_numpy(), 1
        if sd_column:
            count = np.maximum(windows["n_beats"].to_numpy(), 1)
            variances[at], weights[at] = windows[sd_column].to_numpy() ** 2 * (1 - 1 / count), count / 100
    return values.T, variances.T, (weights * np.isfinite(values)).T


def _moments(weights: Floats, values: Floats, variances: Floats) -> tuple[Floats, Floats]:
    """The pooled mean and SD of each column. Both are 0 without data, and the SD also where it is only rounding."""
    shares = weights / np.maximum(weights.sum(axis=0), 1e-12)
    values, variances = np.where(weights > 0, values, 0), np.where(weights > 0, variances, 0)
    mean = (shares * values).sum(axis=0)
    sd = np.sqrt((shares * ((values - mean) ** 2 + variances)).sum(axis=0))
    return mean, np.where(sd > 1e-9 * np.abs(mean), sd, 0)


def _running_moments(weights: Floats, z: Floats, variances: Floats) -> tuple[Floats, Floats]:
    """Row k has the mean and SD of the first k rows, pooled with a prior of mean 0 and SD 1."""
    earlier = np.zeros((3, len(z) + 1, z.shape[1]))
    np.cumsum(np.where(weights > 0, [np.ones_like(z), z, z**2 + variances], 0) * weights, axis=1, out=earlier[:, 1:])
    count = earlier[0] + PRIOR_WINDOWS
    mean = earlier[1] / count
    return mean, np.sqrt((earlier[2] + PRIOR_WINDOWS) / count - mean**2)


def _derived_profiles(windows: pd.DataFrame, means: dict[str, Floats], sds: dict[str, Floats]) -> Floats:
    """`DERIVED`: the sum and difference of standardised SAI and PAI, and the latter's autocorrelation and steps."""
    sizes = np.array([len(series) for series in windows[SERIES[0]]], dtype=np.intp)
    firsts = np.cumsum(sizes) - sizes
    flat = {name: np.concatenate([np.empty(0), *windows[f"{name}_series"]]) for name in ("sai", "pai")}
    profiles = np.full((len(windows), len(DERIVED)), np.nan)
    for rows, width in by_size(sizes):
        sai, pai = (
            (padded(values, firsts[rows], sizes[rows], width) - means[name][rows, None]) / sds[name][rows, None]
            for name, values in flat.items()
        )
        difference = sai - pai
        derived = (sai + pai, difference, _autocorrelation(difference), np.diff(difference))
        profiles[rows] = np.hstack([profile(series) for series in derived])
    return profiles


def _autocorrelation(series: Floats) -> Floats:
    """Each row's normalised autocorrelation, from a lag of one beat to half its length. Gaps are closed up."""
    missing = np.isnan(series)
    counts = np.count_nonzero(~missing, axis=1, keepdims=True)
    centred = np.nan_to_num(series - np.nansum(series, axis=1, keepdims=True) / np.maximum(counts, 1))
    centred = np.take_along_axis(centred, np.argsort(missing, axis=1, kind="stable"), axis=1)
    width = series.shape[1]
    products = np.fft.irfft(np.abs(np.fft.rfft(centred, 2 * width)) ** 2)[:, : width // 2 + 1]
    correlations = products[:, 1:] / np.where(products[:, :1] > 0, products[:, :1], np.nan)
    return np.where(np.arange(1, width // 2 + 1) <= counts // 2, correlations, np.nan)
