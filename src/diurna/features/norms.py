"""Individual and population norms, and the features of Li et al. 2023 (table 1) that depend on them.

Everything here works from a table of windows alone, and uses no labels.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, Self

import numpy as np
import pandas as pd

from diurna.core.arrays import Array, Floats, fill_missing, known_mean, namespace
from diurna.core.errors import DiurnaError
from diurna.features.catalogue.windows import PAPER_INDICES
from diurna.features.ragged import PROFILE, by_size, padded, profile
from diurna.features.sai_pai import SAI_PAI, SERIES
from diurna.features.window_arrays import WindowArrays, Windows, window_arrays

NormKind = Literal["individual", "population"]
# Each column of a table of windows, by name.
Columns = Mapping[str, Array]

RR_PROFILE = tuple(f"z_rr_{number}" for number in PROFILE)
DERIVED = tuple(f"z_{series}_{number}" for series in ("sum", "diff", "autocorr", "step") for number in PROFILE)
PAPER_FEATURES = PAPER_INDICES + SAI_PAI + RR_PROFILE + DERIVED

# A beat-by-beat series is pooled from each window's count, mean and SD.
POOLED = {"rr": ("mean_rr_ms", "sdnn_ms"), "sai": ("sai_mean", "sai_sd"), "pai": ("pai_mean", "pai_sd")}
RR_COLUMNS = ["mean_rr_ms", "min_rr_ms", "max_rr_ms", "range_rr_ms", "sdnn_ms", "median_rr_ms"]


@dataclass(frozen=True)
class Norm:
    """A population's mean and SD, from which features are standardised for the population or for one person.

    Parameters
    ----------
    features : list of str
        Numeric columns of a table of windows, your own included, or names from `RR_PROFILE` and `DERIVED`.
    mean, sd : list of float
        For each of `normed_names(features)`, in its own unit.
    prior_windows : int
        For how many of a person's windows the population counts, in a norm from earlier windows.

    Notes
    -----
    NaN counts in no norm, and stays NaN. `Norm(**vars(norm))` is a copy, so a norm can be kept as JSON.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> from diurna import Norm
    >>> norm = Norm.fit(pd.DataFrame({"hr_bpm": [60, np.nan, 80]}), ["hr_bpm"])
    >>> norm.standardise(pd.DataFrame({"hr_bpm": [75, 90]}), "population")["hr_bpm"].tolist()
    [0.5, 2.0]
    """

    features: list[str]
    mean: list[float] = field(repr=False)
    sd: list[float] = field(repr=False)
    prior_windows: int = 3

    @classmethod
    def fit(cls, windows: Windows, features: Sequence[str]) -> Self:
        """The norm of all these windows. Refused ones, whose features are NaN, do not count."""
        values, variances, weights = _observations(_read(windows, features), features)
        shares = weights / np.maximum(weights.sum(axis=0), 1e-12)
        mean = (shares * values).sum(axis=0)
        sd = np.sqrt((shares * ((values - mean) ** 2 + variances)).sum(axis=0))
        # Rounding alone gives a constant column a small spread.
        return cls(list(features), mean.tolist(), np.where(sd > 1e-9 * np.abs(mean), sd, 1).tolist())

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
        the windows that had ended by its start, pooled with the population's norm, which counts for
        `prior_windows`. Without `own_sd`, only the mean is the person's. What a person has never shown keeps the
        population's mean, and what never varied keeps its SD.
        """
        arrays, theirs = window_arrays(windows), window_arrays(windows if own is None else own)
        scores = self.scores(arrays, theirs if kind == "individual" else None, causal, own_sd)
        return pd.DataFrame(scores, windows.index, self.features)

    def scores(
        self, windows: WindowArrays, own: WindowArrays | None = None, causal: bool = False, own_sd: bool = True
    ) -> Floats:
        """`standardise` as an array of (window, feature). With no `own` windows, the norm is the population's."""
        columns, moments = _read(windows, self.features), self.moments
        if own is not None:
            terms = self.terms(_read(own, self.features))
            if causal:
                order = own["end"].argsort(kind="stable")
                sums = np.zeros((3, len(self.mean), len(own) + 1))
                np.cumsum(terms.mT.take(order, axis=2), axis=2, out=sums[:, :, 1:])
                sums = sums.take(own["end"][order].searchsorted(windows["start"], side="right"), axis=2).mT
            else:
                sums = terms.sum(axis=1, keepdims=True)
            moments = self.own_moments(sums, causal, least_sd=1e-6 if own_sd else np.inf)
        if set(DERIVED).intersection(self.features):
            columns |= {name: windows[name] for name in SERIES}
        return np.asarray(self.standard_scores(columns, *moments))

    @property
    def moments(self) -> tuple[Floats, Floats]:
        """The population's mean and SD, each as one row."""
        return np.array([self.mean], float), np.array([self.sd], float)

    def terms(self, columns: Columns) -> Array:
        """What each window adds to a person's sums: (weight, weighted z and weighted z²; window; normed name)."""
        (values, variances, weights), (mean, sd) = _observations(columns, self.features), self.moments
        z = (values - mean) / sd
        return namespace(z).stack([weights, weights * z, weights * (z * z + variances / sd**2)])

    def own_moments(self, sums: Array, causal: bool, least_sd: float) -> tuple[Array, Array]:
        """A person's mean and SD from sums of `terms`. An SD under `least_sd` of the population's is not used."""
        xp, (mean, sd), prior = namespace(sums), self.moments, self.prior_windows if causal else 0
        count = xp.maximum(sums[0, ...] + prior, 1e-12)
        shift = sums[1, ...] / count
        scale = xp.sqrt(xp.maximum((sums[2, ...] + prior) / count - shift * shift, 0.0))
        return mean + shift * sd, xp.where(scale > least_sd, scale, 1.0) * sd

    def standard_scores(self, columns: Columns, mean: Array, sd: Array) -> Array:
        """(window, feature) under a `mean` and `sd` that have one row, or one for each window."""
        found = {}
        for at, name in enumerate(normed_names(self.features)):
            if name not in POOLED:
                found[name] = (columns[name] - mean[:, at]) / sd[:, at]
            elif name == "rr":
                for feature, column, number in zip(RR_PROFILE, RR_COLUMNS, PROFILE, strict=True):
                    found[feature] = (columns[column] - mean[:, at] * float(number not in ("range", "sd"))) / sd[:, at]
            elif name == "sai":
                profiles = _derived_profiles([columns[one] for one in SERIES], mean[:, at:], sd[:, at:])
                found |= {feature: profiles[:, place] for place, feature in enumerate(DERIVED)}
        return namespace(found[self.features[0]]).stack([found[name] for name in self.features]).T


def normed_names(features: Sequence[str]) -> list[str]:
    """The columns and the beat-by-beat series that need a mean and an SD."""
    plain = [name for name in features if name not in RR_PROFILE + DERIVED]
    return (
        plain + ["rr"] * any(f in RR_PROFILE for f in features) + ["sai", "pai"] * any(f in DERIVED for f in features)
    )


def numeric_columns(features: Sequence[str]) -> list[str]:
    """The columns that `features` are made from. `DERIVED` also needs the `SERIES`."""
    names = normed_names(features)
    columns = [column for name in names for column in POOLED.get(name, [name])] + RR_COLUMNS * ("rr" in names)
    return list(dict.fromkeys(columns + ["n_beats"] * any(name in POOLED for name in names)))


def _read(windows: Windows, features: Sequence[str]) -> dict[str, Array]:
    names = numeric_columns(features)
    for name in names:
        if name not in windows:
            advice = ' Set sai_pai = "scaled" under [beats].' if name in SAI_PAI else ""
            raise DiurnaError(f"The table of windows has no column '{name}'.{advice}")
    return {name: np.asarray(windows[name], float) for name in names}


def _observations(columns: Columns, features: Sequence[str]) -> tuple[Array, Array, Array]:
    """(window, normed name): the value, the variance within the window, and the weight (1, or hundreds of beats).

    All three are 0 where the value is missing.
    """
    xp, rows = namespace(next(iter(columns.values()))), []
    for name in normed_names(features):
        if name in POOLED:
            (mean, sd), beats = (columns[one] for one in POOLED[name]), xp.maximum(columns["n_beats"], 1.0)
            rows.append((mean, sd * sd * (1 - 1 / beats), beats / 100))
        else:
            rows.append((columns[name], xp.zeros_like(columns[name]), xp.ones_like(columns[name])))
    values, variances, weights = (xp.stack(part).T for part in zip(*rows, strict=True))
    known = xp.isfinite(values)
    return xp.where(known, values, 0.0), xp.where(known, variances, 0.0), xp.where(known, weights, 0.0)


def _derived_profiles(series: list[Array], mean: Array, sd: Array) -> Array:
    """`DERIVED`: the sum and difference of standardised SAI and PAI, and the latter's autocorrelation and steps.

    A table has an array in each row of the two `series`. A graph has one window, as (1, beat).
    """

    def of_matrices(matrices: list[Array], mean: Array, sd: Array) -> Array:
        sai, pai = ((matrix - mean[:, at, None]) / sd[:, at, None] for at, matrix in enumerate(matrices))
        difference = sai - pai
        derived = (sai + pai, difference, _autocorrelation(difference), difference[:, 1:] - difference[:, :-1])
        return namespace(sai).concat([profile(one) for one in derived], axis=1)

    if series[0].ndim == 2:
        return of_matrices(series, mean, sd)
    sizes = np.array([len(one) for one in series[0]], dtype=np.intp)
    firsts, flat = np.cumsum(sizes) - sizes, [np.concatenate([np.empty(0), *column]) for column in series]
    mean, sd = (np.broadcast_to(moment, (len(sizes), 2)) for moment in (mean, sd))
    profiles = np.full((len(sizes), len(DERIVED)), np.nan)
    for rows, width in by_size(sizes):
        matrices = [padded(values, firsts[rows], sizes[rows], width) for values in flat]
        profiles[rows] = of_matrices(matrices, mean[rows], sd[rows])
    return profiles


def _autocorrelation(series: Array) -> Array:
    """Each row's normalised autocorrelation, from a lag of one beat to half its length. Gaps are closed up."""
    xp, centred = namespace(series), series - known_mean(series, 1)[:, None]
    missing = xp.isnan(series)
    centred = xp.take_along_axis(fill_missing(centred), xp.argsort(xp.astype(missing, xp.int8), stable=True), axis=1)
    if xp is np:
        width = series.shape[1]
        lags = np.arange(width // 2 + 1)
        products = np.fft.irfft(np.abs(np.fft.rfft(centred, 2 * width)) ** 2)[:, : len(lags)]
    else:
        # ndonnx has no FFT, and a graph has only one row.
        lags = xp.cumulative_sum(xp.ones_like(centred, dtype=xp.int64), axis=1) - 1
        copies = xp.concat([centred, xp.zeros_like(centred)], axis=1) + xp.zeros_like(centred).T
        products = centred @ xp.take_along_axis(copies, lags + lags.T, axis=1)
    wanted = (lags > 0) & (2 * lags <= xp.count_nonzero(~missing, axis=1, keepdims=True)) & (products[:, :1] > 0)
    return products / xp.where(wanted, products[:, :1], xp.nan)
