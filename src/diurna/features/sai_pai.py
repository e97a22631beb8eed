"""The sympathetic and parasympathetic activity indices (SAI, PAI) of Valenza et al. 2018, window by window.

US patent 11,075,009 concerns these indices. The constants come from one third-party implementation, and the
estimator's settings are Diurna's own: see docs/heartbeats.md.
"""

from typing import TYPE_CHECKING

import numpy as np

from diurna.core.arrays import Bools, Floats, Ints
from diurna.features.catalogue.windows import AUTONOMIC
from diurna.features.ragged import by_size, padded, profile

if TYPE_CHECKING:
    from diurna.signals.beats import Beats

SAI_PAI = tuple(feature.name for feature in AUTONOMIC)
SERIES = ("sai_series", "pai_series")

ALPHA = 0.2
ORDERS = 9
CONSTANTS = np.array([39.2343, 28.4875])
# Columns: the intercept, which enters neither index, then the Laguerre orders 0 to 8.
WEIGHTS = np.array(
    [
        [0, 10.1963, -5.9242, 0, 0, 0, 0, 0, 0, 0],
        [0, 0, 0, -17.3627, 5.8798, 12.0628, 5.6408, -7.0664, -5.6779, -3.9474],
    ]
)
START_VARIANCE = 0.1
DRIFT_VARIANCE = 1e-4


def sai_pai_columns(beats: "Beats", firsts: Ints, sizes: Ints, scaled: bool) -> dict[str, Floats]:
    """`SAI_PAI`, and in `SERIES` each window's value at every beat, with a NaN at each gap.

    The series are kept because table 1's features need them under a norm that is only known later.
    """
    profiles = np.full((len(firsts), len(SAI_PAI)), np.nan)
    series = np.empty((2, len(firsts)), object)
    series.fill(np.empty(0, np.float32))
    follows = beats.follows.astype(np.float32)
    for rows, _ in by_size(sizes):
        layout = firsts[rows], sizes[rows], int(sizes[rows].max())
        after_gap = padded(follows, *layout) == 0
        indices = sai_pai(padded(beats.rr_ms, *layout) / 1000, after_gap, scaled)
        profiles[rows] = np.hstack([profile(index) for index in indices])
        for at, row in enumerate(rows):
            values, gaps = indices[:, at, : sizes[row]].astype(np.float32), np.flatnonzero(after_gap[at, 1:]) + 1
            series[0, row], series[1, row] = np.insert(values, gaps, np.nan, axis=1) if len(gaps) else values
    return dict(zip(SAI_PAI + SERIES, [*profiles.T, *series], strict=True))


def sai_pai(rr_s: Floats, after_gap: Bools, scaled: bool = True) -> Floats:
    """SAI and PAI, (2, windows, beats), from rows of intervals in seconds that are filled up with NaN.

    A window whose intervals are all equal has no indices.
    """
    present = ~np.isnan(rr_s)
    sd = np.nanstd(rr_s, axis=1, keepdims=True)
    z = np.nan_to_num((rr_s - np.nanmean(rr_s, axis=1, keepdims=True)) / np.maximum(sd, 1e-9)).T
    regressors = _laguerre(z, after_gap.T) * present.T[:, None]
    indices: Floats = CONSTANTS[:, None, None] + (WEIGHTS @ _smooth_weights(regressors, z)).transpose(1, 2, 0)
    if scaled:
        indices *= [rr_s**-2, 2 * rr_s]
    return np.where(present & (sd > 1e-9), indices, np.nan)


def _laguerre(z: Floats, after_gap: Bools) -> Floats:
    """(beats, 1 + orders, windows): a one, then the Laguerre filters of the past beats, which a gap empties."""
    root, shift = np.sqrt(ALPHA), np.eye(ORDERS, k=-1)
    # l_j(k) - a l_{j-1}(k) = a l_j(k-1) - l_{j-1}(k-1), solved for all orders at once.
    inverse = np.linalg.inv(np.eye(ORDERS) - root * shift)
    transition, gain = inverse @ (root * np.eye(ORDERS) - shift), inverse[:, :1] * np.sqrt(1 - ALPHA)
    rows = np.zeros((len(z), 1 + ORDERS, z.shape[1]))
    rows[:, 0] = 1
    for k in range(1, len(z)):
        rows[k, 1:] = (transition @ rows[k - 1, 1:] + gain * z[k - 1]) * ~after_gap[k]
    return rows


def _smooth_weights(h: Floats, z: Floats) -> Floats:
    """The regression's weights at every beat: a ridge start, a random-walk Kalman filter, and a smoother."""
    design = h.transpose(2, 0, 1).copy()
    penalised = design.mT @ design + np.diag([0.0] + [1.0] * ORDERS)
    state = np.linalg.solve(penalised, design.mT @ z.T[..., None])[..., 0].T.copy()
    residuals = z - np.einsum("kiw,iw->kw", h, state)
    noise = np.maximum((residuals**2).sum(axis=0) / h[:, 0].sum(axis=0), 1e-3)

    covariance = np.tile(START_VARIANCE * np.eye(1 + ORDERS)[..., None], z.shape[1])
    diagonal = np.einsum("iiw->iw", covariance)
    gains, innovations = np.empty_like(h), np.empty_like(z)
    for k in range(len(z)):
        diagonal += DRIFT_VARIANCE
        spread = np.einsum("ijw,jw->iw", covariance, h[k])
        variance = np.einsum("iw,iw->w", h[k], spread) + noise
        gains[k], innovations[k] = spread / variance, (z[k] - np.einsum("iw,iw->w", h[k], state)) / variance
        state += spread * innovations[k]
        covariance -= gains[k][:, None] * spread

    # The disturbance form gives the Rauch-Tung-Striebel result without a matrix inverse at each beat.
    smoothed, adjoint = np.empty_like(h), np.zeros_like(state)
    for k in reversed(range(len(z))):
        smoothed[k] = state
        adjoint += h[k] * (innovations[k] - np.einsum("iw,iw->w", gains[k], adjoint))
        state -= DRIFT_VARIANCE * adjoint
    return smoothed
