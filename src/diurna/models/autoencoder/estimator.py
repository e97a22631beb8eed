"""The day autoencoder as a scikit-learn transformer, for arrays."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from diurna.core.arrays import Floats
from diurna.core.errors import DiurnaError
from diurna.core.local_time import MINUTES_PER_DAY
from diurna.models.autoencoder.days import CHUNK_DAYS, TrainingDays, prepare_days
from diurna.models.autoencoder.fitting import MIN_DAYS, fit_model
from diurna.models.autoencoder.model import DayModel
from diurna.models.autoencoder.options import Options
from diurna.models.storage import Stored


class DayAutoencoder(Stored, Options, TransformerMixin, BaseEstimator):
    """Learn a few features that describe each day of one channel, as a scikit-learn transformer.

    Parameters
    ----------
    n_features : int
        The number of features for each day. Constant ones are left out.
    min_coverage : float
        A day with a smaller share of its minutes is not learned from, and its features are NaN.
    epochs, max_steps : int
        The most passes over the days, and the most steps of training.

    Notes
    -----
    The other parameters, such as `log_knee` and `seed`, are described in docs/autoencoder.md.

    A row of `X` is a day from midnight to midnight, in any unit: 1,440 values, or a multiple of that. NaN is missing.
    `inverse_transform` gives days in the same unit. After `fit`, `model_.errors` compares the reconstruction with that
    of PCA, on a tenth of the days that was held back.

    Examples
    --------
    >>> import numpy as np
    >>> import diurna
    >>> steps = np.random.default_rng(0).poisson(10, (20, 1440))
    >>> diurna.DayAutoencoder(n_features=8, epochs=1).fit_transform(steps).shape
    (20, 8)
    """

    model_: DayModel
    n_features_in_: int

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        options = Options(**self.get_params())
        options.check()
        curves = _as_days(X)
        prepared = (day for _, day in prepare_days(enumerate(curves), options))
        days = TrainingDays(prepared, len(curves), curves.shape[2], seed=self.seed)
        if len(days) < MIN_DAYS:
            raise DiurnaError(
                f"X has {len(days)} days with at least {self.min_coverage:.0%} of their minutes, "
                f"and {MIN_DAYS} are needed. Add days or lower min_coverage."
            )
        model = fit_model(days, options)
        if not model.kept:
            raise DiurnaError("All days in X are alike, so every feature would be constant. Check the data.")
        if model.collapsed:
            raise DiurnaError("The network learned no more than the mean day. Raise epochs, or keep linear_path on.")
        self.model_, self.n_features_in_ = model, MINUTES_PER_DAY * curves.shape[2]
        return self

    def transform(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        curves = _as_days(X)
        if curves.shape[2] != self.model_.samples_per_minute:
            raise DiurnaError(
                f"X has {MINUTES_PER_DAY * curves.shape[2]} values a day, but the model was fitted on "
                f"{self.n_features_in_}. Resample the days to that."
            )
        codes = np.full((len(curves), len(self.model_.kept)), np.nan)
        for start in range(0, len(curves), CHUNK_DAYS):
            if days := dict(prepare_days(enumerate(curves[start : start + CHUNK_DAYS], start), self.model_.options)):
                codes[list(days)] = self.model_.encode(np.stack(list(days.values())))
        return codes

    def inverse_transform(self, X: ArrayLike) -> Floats:
        """The days that these features stand for, in the unit of the input, or 0-1 under `scale_daily`."""
        check_is_fitted(self)
        return self.model_.decode(np.asarray(X)).reshape(-1, self.n_features_in_)

    def get_feature_names_out(self, input_features: None = None) -> NDArray[np.object_]:
        check_is_fitted(self)
        return np.array([f"learned_{index + 1:02}" for index in self.model_.kept], object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def _as_days(X: ArrayLike) -> Floats:
    values = np.asarray(X)
    if values.ndim != 2 or not values.shape[1] or values.shape[1] % MINUTES_PER_DAY:
        raise DiurnaError(
            f"X has the shape {values.shape}. Give one row a day, with {MINUTES_PER_DAY} values or a multiple of that."
        )
    return values.reshape(len(values), MINUTES_PER_DAY, values.shape[1] // MINUTES_PER_DAY)
