"""A day's minute means as the mean day plus a few fixed shapes: PCA, and the autoencoder's linear path."""

from dataclasses import dataclass

import numpy as np

from diurna.core.arrays import Array, Floats, fill_missing, matmul, namespace, solve
from diurna.core.local_time import MINUTES_PER_DAY

# A missing minute is taken as the mean day's, with this weight. At 0, a gap of some hours throws a code far out.
MISSING_WEIGHT = 0.03
# Keeps the equations solvable when the days have fewer shapes than there are features.
RIDGE = 0.1
BIN_MINUTES = 5


@dataclass(frozen=True, eq=False)
class Shapes:
    """`mean_day` (minute) and `basis` (minute, feature), scaled so that codes have a variance of about 1."""

    mean_day: Floats
    basis: Floats

    def encode(self, levels: Array) -> Array:
        """Codes (day, feature) of minute means (day, minute): a ridge regression on the minutes that are not NaN."""
        xp, (basis, ridge) = namespace(levels), self.regression_terms()
        recorded = xp.astype(~xp.isnan(levels), xp.float64)[:, None, :] * np.ascontiguousarray(basis.T)
        normal = (1 - MISSING_WEIGHT) * matmul(recorded, basis) + ridge
        return solve(normal, matmul(xp.astype(fill_missing(levels - self.mean_day), xp.float64), basis), len(ridge))

    def decode(self, codes: Floats) -> Floats:
        return self.mean_day + codes @ self.basis.T

    def regression_terms(self) -> tuple[Floats, Floats]:
        """The basis, and the part of the normal matrix that is the same on every day, as float64."""
        basis = self.basis.astype(np.float64)
        return basis, MISSING_WEIGHT * basis.T @ basis + RIDGE * np.eye(basis.shape[1])


def principal_shapes(levels: Floats, n_features: int) -> Shapes:
    """Principal components of minute means, with missing minutes taken as the mean day's."""
    mean_day = np.nansum(levels, 0) / np.maximum((~np.isnan(levels)).sum(0), 1, dtype=np.float32)
    deviations = np.nan_to_num(levels - mean_day)
    # Subspace iteration finds the leading directions in a fraction of the time of a full decomposition.
    span = np.random.default_rng(0).standard_normal((MINUTES_PER_DAY, 3 * n_features), np.float32)
    for _ in range(8):
        span = np.linalg.qr(deviations.T @ (deviations @ span))[0]
    scores = (deviations @ span).astype(np.float64)
    return Shapes(mean_day, (span @ _leading(scores.T @ scores / len(levels), n_features)).astype(np.float32))


def smooth_shapes(levels: Floats, n_features: int) -> Shapes:
    """Leading shapes of a covariance that is averaged over shifts in time, as if each day also came earlier and later.

    Plain PCA spends its later components on the noise of the training days. The fewer days there are, the wider the
    shifts. Each pair of times counts only the days that have both, and hours weigh by how often they are recorded.
    """
    present = (~np.isnan(levels)).astype(np.float32)
    whole_days = float(present.sum()) / MINUTES_PER_DAY
    shift_minutes = float(np.clip(800 / np.sqrt(whole_days), 15, 180))
    # Five imagined days at the overall mean (0) steady the hours that are seldom recorded.
    mean_day = _blur(np.nansum(levels, 0), shift_minutes / 4) / (_blur(present.sum(0), shift_minutes / 4) + 5)
    deviations = np.nan_to_num(levels - mean_day.astype(np.float32))
    sums, pairs = (_shifted_products(values, shift_minutes) for values in (deviations, present))
    weights = np.sqrt(np.diag(pairs) / np.diag(pairs).max() + 0.01)
    covariance = sums / (pairs + 0.01 * pairs.mean())
    binned = _leading(covariance * np.outer(weights, weights), n_features) / weights[:, None]
    basis = _blur(np.repeat(binned, BIN_MINUTES, 0), 0.6 * BIN_MINUTES)
    return Shapes(mean_day.astype(np.float32), basis.astype(np.float32))


def _shifted_products(values: Floats, shift_minutes: float) -> Floats:
    """Sums over days of the product of each two time bins, blurred along the diagonals."""
    binned = values.reshape(len(values), -1, BIN_MINUTES).mean(2)
    products: Floats = (binned.T @ binned).astype(np.float64)
    first = np.arange(len(products))[:, None]
    second = (first + first.T) % len(products)
    products[first, second] = _blur(products[first, second], shift_minutes / BIN_MINUTES)
    return products


def _leading(covariance: Floats, count: int) -> Floats:
    """The first eigenvectors, each times its standard deviation."""
    variances, vectors = np.linalg.eigh(covariance)
    scaled: Floats = vectors * np.sqrt(np.maximum(variances, 0))
    return scaled[:, ::-1][:, :count]


def _blur(values: Floats, sd: float) -> Floats:
    """A Gaussian filter along the first axis, around the clock."""
    gain = np.exp(-2 * (np.pi * sd * np.fft.rfftfreq(len(values))) ** 2)
    blurred: Floats = np.fft.irfft(np.fft.rfft(values.T.astype(np.float64)) * gain, len(values))
    return blurred.T
