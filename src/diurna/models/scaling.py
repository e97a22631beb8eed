"""Standard scores for tables with missing values."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from diurna.core.arrays import Array, Floats, fill_missing, known_mean, namespace


@dataclass(frozen=True, eq=False)
class Scaler:
    """Standardises along the last axis. A missing value counts as the mean, and a column that never varied as 0.

    Scores are cut off at `limit_sd`, so that one faulty device cannot steer a fit or a prediction.
    """

    mean: Floats = field(repr=False)
    sd: Floats = field(repr=False)
    limit_sd: float = np.inf

    @classmethod
    def fit(cls, values: Floats, limit_sd: float = np.inf) -> Self:
        """From the rows of a table."""
        mean = known_mean(values, 0)
        return cls._of(fill_missing(mean), np.sqrt(known_mean((values - mean) ** 2, 0)), limit_sd)

    @classmethod
    def fit_series(cls, series: Iterable[Floats], limit_sd: float = np.inf) -> Self:
        """A column from all the values of each array. Scores of float32 stay float32, which halves their memory."""
        known = (values[~np.isnan(values)] for values in series)
        moments = [(one.mean(dtype=float), one.std(dtype=float)) if one.size else (0, 0) for one in known]
        mean, sd = np.array(moments, np.float32).T
        return cls._of(mean, sd, limit_sd)

    @classmethod
    def _of(cls, mean: Floats, sd: Floats, limit_sd: float) -> Self:
        # Rounding alone gives a constant column a small spread.
        return cls(mean, np.where(sd > 1e-6 * np.abs(mean) + 1e-12, sd, np.inf), limit_sd)

    def transform(self, values: Array) -> Array:
        return namespace(values).clip(fill_missing(self.standardise(values)), -self.limit_sd, self.limit_sd)

    def standardise(self, values: Array) -> Array:
        """Scores that are not cut off, and in which a missing value stays NaN."""
        return (values - self.mean) / self.sd

    def restore(self, scores: Floats) -> Floats:
        """The reverse of `standardise`."""
        return scores * np.nan_to_num(self.sd, posinf=0) + self.mean
