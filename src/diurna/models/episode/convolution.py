"""Ridge regression on the responses of random filters over each day's series, after ROCKET (Dempster et al.)."""

from dataclasses import dataclass, field

import numpy as np

from diurna.core.arrays import Array, Floats, Ints, known_mean, matmul, namespace, ratio
from diurna.models.contract.screen import ScreenComponent, Variant
from diurna.models.episode.ridge import RidgeTrials
from diurna.models.histories import LIMIT_SD, Histories, block_means, day_sequences, fit_series_scaler, for_each_day
from diurna.models.scaling import Scaler
from diurna.models.splits import RepeatedFolds

KERNELS, KERNEL_HOURS, POOLS = 48, 7, 3
CASES_AT_ONCE = 64


@dataclass(eq=False)
class ConvolutionComponent(ScreenComponent):
    """Its features are each kernel's mean positive response in each third of the day, over the days with data."""

    learns_totals = True

    seed: int = 0
    kernels_: Floats = field(init=False, repr=False)
    series_scaler_: Scaler = field(init=False, repr=False)
    scaler_: Scaler = field(init=False, repr=False)

    def cross_validate(self, X: Histories, y: Floats, person: Ints, folds: RepeatedFolds) -> dict[str, Variant]:
        self.kernels_, self.series_scaler_ = random_kernels(X.n_series, self.seed), fit_series_scaler(X.hourly)
        responses = self._mean_responses(X)
        self.scaler_ = Scaler.fit(responses, LIMIT_SD)
        trials = RidgeTrials(self.scaler_.transform(responses), y, X.covariates, folds)
        return {"": trials.blend(np.ones(responses.shape[1]))}

    def features(self, X: Histories) -> Array:
        return self.scaler_.transform(self._mean_responses(X))

    def graph_features(self, X: Histories) -> Array:
        days, recorded = day_sequences(X.hourly, self.series_scaler_)
        by_day = namespace(days).where(recorded[..., None], self._responses(days[0, ...]), np.nan)
        return self.scaler_.transform(known_mean(by_day, 1))

    def _mean_responses(self, X: Histories) -> Floats:
        """Unlike a graph, whose shapes are fixed, this skips empty days and bounds its memory."""
        means = []
        for first in range(0, len(X), CASES_AT_ONCE):
            hourly = X.hourly[first : first + CASES_AT_ONCE]
            totals = for_each_day(self._responses_or_zeros, hourly).sum(axis=1, dtype=float)
            means.append(ratio(totals, (~np.isnan(hourly).all(axis=(2, 3))).sum(axis=1, keepdims=True)))
        return np.vstack(means)

    def _responses_or_zeros(self, hourly: Floats) -> Floats:
        """From (day, series, hour) to (day, feature). An empty day has zeros."""
        recorded, responses = ~np.isnan(hourly).all(axis=(1, 2)), np.zeros((len(hourly), POOLS * KERNELS), np.float32)
        days = day_sequences(hourly[recorded][None], self.series_scaler_)[0][0]
        responses[recorded] = self._responses(days.astype(np.float32))
        return responses

    def _responses(self, days: Array) -> Array:
        """From (day, hour, series) to (day, feature). A day's first and last hour go on beyond its ends."""
        xp, (count, hours, series) = namespace(days), days.shape
        taps = np.clip(np.arange(hours)[:, None] + np.arange(KERNEL_HOURS) - KERNEL_HOURS // 2, 0, hours - 1)
        windows = xp.reshape(xp.take(days, xp.asarray(taps.ravel()), axis=1), (count * hours, KERNEL_HOURS * series))
        response = xp.maximum(matmul(windows, self.kernels_.reshape(-1, KERNELS)), 0.0)
        pools = xp.asarray(block_means(hours, POOLS).T, dtype=days.dtype)
        return xp.reshape(matmul(pools, xp.reshape(response, (count, hours, KERNELS))), (count, POOLS * KERNELS))


def random_kernels(series: int, seed: int) -> Floats:
    """(hour, series, kernel). Each kernel is smooth and reads one or two series."""
    rng = np.random.default_rng(seed)
    taps = rng.normal(size=(KERNEL_HOURS, series, KERNELS)).cumsum(axis=0)
    # Most respond to shape alone, the rest to level too.
    taps -= taps.mean(axis=0) * (rng.random(KERNELS) < 0.75)
    reads = np.arange(series)[:, None]
    taps *= (reads == np.arange(KERNELS) % series) | (reads == rng.integers(2 * series, size=KERNELS))
    return np.asarray(taps / np.sqrt((taps**2).sum(axis=(0, 1))), dtype=np.float32)
