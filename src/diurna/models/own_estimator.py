"""Checking, fitting and applying a user's own scikit-learn estimator, in the same way for every task."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal

import numpy as np
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.calibration import CalibratedClassifierCV

from diurna.core.arrays import Floats
from diurna.core.errors import DiurnaError, is_machine_fault


def require_estimator(estimator: Any, kind: Literal["classifier", "regressor"], needed_by: str) -> None:
    is_estimator = hasattr(estimator, "__sklearn_tags__") and not isinstance(estimator, type)
    if not (is_estimator and (is_classifier if kind == "classifier" else is_regressor)(estimator)):
        example = "SVC()" if kind == "classifier" else "Ridge()"
        raise DiurnaError(f"{needed_by} needs a scikit-learn {kind}, such as {example}, and got {estimator!r}.")


def fit_clone(estimator: Any, X: Floats, y: np.ndarray, seed: int) -> Any:
    """A fitted copy, so that the user's own object stays as it is. A `random_state` left unset is `seed`."""
    with _explaining(estimator, "could not be fitted to", X):
        fitted = clone(estimator)
        unset = [name for name, value in fitted.get_params().items() if name.endswith("random_state") and value is None]
        fitted.set_params(**dict.fromkeys(unset, seed)).fit(X, y)
    return fitted


def outputs_of(fitted: Any, method: Literal["predict", "predict_proba", "decision_function"], X: Floats) -> Floats:
    """(row, output). A NaN is refused, since the results would count it as a lack of data."""
    with _explaining(fitted, "could not predict from", X):
        outputs = np.asarray(getattr(fitted, method)(X), float).reshape(len(X), -1)
    if rows := int((~np.isfinite(outputs)).any(axis=1).sum()):
        raise DiurnaError(
            f"Your {_name(fitted)}'s {method} gave NaN or infinity for {rows} of {len(X)} rows. Make it give a number "
            "for every row."
        )
    return outputs


@contextmanager
def _explaining(estimator: Any, failure: str, X: Floats) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if is_machine_fault(error):
            raise
        raise DiurnaError(
            f"Your {_name(estimator)} {failure} an array of {len(X)} rows and {X.shape[1]} standardised columns. "
            f"It raised {type(error).__name__}: {error}"
        ) from error


def _name(estimator: Any) -> str:
    """The screening wraps a classifier in order to calibrate it."""
    return type(estimator.estimator if isinstance(estimator, CalibratedClassifierCV) else estimator).__name__
