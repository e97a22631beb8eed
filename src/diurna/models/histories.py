"""What a screening model is given."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from diurna.core.arrays import Array, Bools, Floats, Ints, any_true, impute_hours, namespace
from diurna.models.scaling import Scaler

LIMIT_SD = 3.0


@dataclass(frozen=True, repr=False, eq=False)
class Histories:
    """The days before each of some dates, oldest first. There are no ids and no dates in it.

    Each input may have any unit, since models standardise it. NaN is missing. An axis of inputs may be empty.

    Parameters
    ----------
    hourly : ndarray of shape (case, day, series, hour)
        Series such as heart rate in each hour of the waking day.
    daily : ndarray of shape (case, day, measure)
        Measures such as the length of sleep.
    covariates : ndarray of shape (case, covariate)
        What is known of the person, such as age.

    Examples
    --------
    >>> import numpy as np
    >>> from diurna import Histories
    >>> Histories(np.zeros((30, 14, 2, 16)), np.zeros((30, 14, 5)), np.empty((30, 0)))[:10]
    Histories(cases=10, days=14, series=2, hours=16, measures=5, covariates=0)
    """

    hourly: Array
    daily: Array
    covariates: Array

    @property
    def shape(self) -> tuple[int, ...]:
        """With this, scikit-learn's splitters index histories as they do an array."""
        return tuple(self.hourly.shape)

    @property
    def n_series(self) -> int:
        return self.shape[2]

    @property
    def n_measures(self) -> int:
        return int(self.daily.shape[2])

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, cases: Ints | Bools | slice) -> "Histories":
        return Histories(self.hourly[cases], self.daily[cases], self.covariates[cases])

    def __repr__(self) -> str:
        sizes = "cases={}, days={}, series={}, hours={}".format(*self.shape)
        return f"Histories({sizes}, measures={self.n_measures}, covariates={self.covariates.shape[1]})"

    def recorded(self) -> Array:
        """(case, day, input): whether each series, and then each measure, has data."""
        xp = namespace(self.hourly)
        return xp.concat([any_true(~xp.isnan(self.hourly), axis=3), ~xp.isnan(self.daily)], axis=2)

    def usable_days(self) -> Array:
        """For each case, the number of days on which any input has data."""
        xp = namespace(self.hourly)
        return xp.count_nonzero(any_true(self.recorded(), axis=2), axis=1)


def for_each_day(function: Callable[[Array], Array], hourly: Array) -> Array:
    """(case, day, ...): the result for each day, from a `function` that takes an array of days.

    The histories of successive dates share all days but one, and those are computed only once.
    """
    if namespace(hourly) is not np:
        return function(hourly)
    # As bits, NaN equals itself.
    bits, is_new = hourly.view(f"u{hourly.itemsize}"), np.ones(hourly.shape[:2], dtype=bool)
    is_new[1:, :-1] = (bits[1:, :-1] != bits[:-1, 1:]).any(axis=(1, 2, 3))[:, None]
    ends = is_new.sum(axis=1).cumsum()
    return function(hourly[is_new])[ends[:, None] + np.arange(-hourly.shape[1], 0)]


def fit_series_scaler(hourly: Floats) -> Scaler:
    return Scaler.fit_series(np.moveaxis(hourly, 2, 0), LIMIT_SD)


def day_sequences(hourly: Array, scaler: Scaler) -> tuple[Array, Array]:
    """(case, day, hour, series) in standard scores with invalid hours imputed, and which days have any data."""
    return scaler.transform(impute_hours(hourly).mT), any_true(~namespace(hourly).isnan(hourly), axis=(2, 3))


def block_means(hours: int, blocks: int) -> Floats:
    """(hour, block). A product with it gives the mean of each stretch of the day."""
    return np.column_stack([np.eye(hours)[part].mean(axis=0) for part in np.array_split(np.arange(hours), blocks)])
