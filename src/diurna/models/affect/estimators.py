"""The affect models as scikit-learn estimators, for your own tables of features."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from diurna.core.arrays import Floats
from diurna.models.contract.affect import AffectScorer
from diurna.models.registry import model_class
from diurna.models.storage import Stored


class _AffectEstimator(Stored, BaseEstimator):
    scorer_: AffectScorer
    n_features_in_: int
    feature_names_in_: NDArray[np.object_]

    def __init__(self, model: str = "linear", *, trees: int = 100, leaf_rows: int = 1, seed: int = 0) -> None:
        self.model = model
        self.trees = trees
        self.leaf_rows = leaf_rows
        self.seed = seed

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _fit(self, X: Floats, y: NDArray[Any], n_classes: int) -> Self:
        scorer: AffectScorer = model_class("affect", self.model)(n_classes)
        shared = {name: value for name, value in self.get_params().items() if name in scorer.get_params()}
        self.scorer_ = scorer.set_params(**shared).fit(X, y)
        return self

    def _predict(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        inputs = validate_data(self, X, dtype=float, ensure_all_finite="allow-nan", reset=False)
        return np.asarray(self.scorer_.predict(inputs))


class AffectClassifier(ClassifierMixin, _AffectEstimator):
    """Tell affective states apart from the features of windows.

    Features may be in any unit: each is standardised on the training rows and cut off at 5 SD. NaN is missing, and
    counts as the training mean.

    Parameters
    ----------
    model : {"linear", "svm", "forest", "blend"}
        Logistic regression, an RBF SVM for each class against the rest, a random forest, or the mean of the three. An
        SVM's and a blend's probabilities rank windows rightly, but are not calibrated.
    trees : int
        The trees of a forest.
    leaf_rows : int
        The fewest rows in a leaf of a forest's tree.
    seed : int
        For a forest's trees, and for the 3,000 rows that an SVM learns from if there are more.

    Examples
    --------
    >>> from diurna import AffectClassifier
    >>> hr_bpm_and_rmssd_ms = [[62, 45], [65, float("nan")], [91, 20], [88, 24]]
    >>> model = AffectClassifier().fit(hr_bpm_and_rmssd_ms, ["rest", "rest", "task", "task"])
    >>> model.predict([[90, 22]]).tolist()
    ['task']
    """

    classes_: NDArray[Any]

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn from `X` (window, feature) and a label for each window."""
        inputs, labels = validate_data(self, X, y, dtype=float, ensure_all_finite="allow-nan")
        check_classification_targets(labels)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("There is only 1 class to learn from.")
        return self._fit(inputs, codes, len(self.classes_))

    def predict_proba(self, X: ArrayLike) -> Floats:
        """Each window's probability for each of `classes_`."""
        return self._predict(X)

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """Each window's most probable label."""
        best = self._predict(X).argmax(axis=1)
        return np.asarray(self.classes_[best])


class AffectRegressor(RegressorMixin, _AffectEstimator):
    """Estimate a rating, such as self-rated arousal, from the features of windows.

    Features may be in any unit: each is standardised on the training rows and cut off at 5 SD. NaN is missing, and
    counts as the training mean. Predictions are in the unit of the ratings.

    Parameters
    ----------
    model : {"linear", "svm", "forest", "blend"}
        Ridge regression, support vector regression with an RBF kernel, a random forest, or the mean of the three.
    trees, leaf_rows, seed : int
        As in `AffectClassifier`.

    Examples
    --------
    >>> from diurna import AffectRegressor
    >>> hr_bpm = [[rate] for rate in range(60, 101)]
    >>> model = AffectRegressor().fit(hr_bpm, [(rate - 60) / 10 for (rate,) in hr_bpm])
    >>> model.predict([[80], [90]]).round(1).tolist()
    [2.0, 2.8]
    """

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn from `X` (window, feature) and a number for each window."""
        inputs, ratings = validate_data(self, X, y, dtype=float, ensure_all_finite="allow-nan", y_numeric=True)
        return self._fit(inputs, ratings, 0)

    def predict(self, X: ArrayLike) -> Floats:
        """Each window's expected rating."""
        return self._predict(X)[:, 0]
