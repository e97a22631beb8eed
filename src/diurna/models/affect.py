"""Linear models, SVMs and random forests for windows of heartbeats. Fitting leaves a `Scorer`."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.optimize import minimize
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.svm import SVC, SVR
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from diurna.core.arrays import Floats, Ints
from diurna.models.scorer import Scorer, scaled, softmax
from diurna.settings.affect import ModelKind

# An SVM's cost grows with the square of its rows, so it and each tree learn from a sample of at most this many.
MOST_ROWS = 3000

Parts = tuple[Floats, Floats, dict[str, NDArray[Any]]]


class _AffectEstimator(BaseEstimator):
    def __init__(self, model: ModelKind = "linear", *, trees: int = 100, leaf_rows: int = 1, seed: int = 0) -> None:
        self.model = model
        self.trees = trees
        self.leaf_rows = leaf_rows
        self.seed = seed

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _fit(self, X: Floats, y: NDArray[Any]) -> Scorer:
        if self.model not in ("linear", "svm", "forest"):
            raise ValueError(f"model is {self.model!r}. Choose 'linear', 'svm' or 'forest'.")
        known = np.maximum(np.count_nonzero(~np.isnan(X), axis=0), 1)
        centre = np.nansum(X, axis=0) / known
        spread = np.sqrt(np.nansum((X - centre) ** 2, axis=0) / known)
        spread = np.where(spread > 1e-9 * np.maximum(np.abs(centre), 1e-3), spread, 1)
        return Scorer(centre, spread, *getattr(self, f"_{self.model}")(scaled(X, centre, spread), y))

    def _scores(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        scorer: Scorer = self.scorer_
        return scorer.scores(validate_data(self, X, dtype=float, ensure_all_finite="allow-nan", reset=False))

    def _grow(self, kind: Any, X: Floats, y: NDArray[Any]) -> Parts:
        from diurna.models.forest import flatten

        options = {"min_samples_leaf": self.leaf_rows, "max_samples": min(len(X), MOST_ROWS), "max_features": "sqrt"}
        forest = flatten([tree.tree_ for tree in kind(self.trees, random_state=self.seed, **options).fit(X, y)])
        outputs = forest["value"].shape[1]
        return np.eye(outputs), np.zeros(outputs), forest

    def _machines(self, kind: Any, X: Floats, targets: NDArray[Any]) -> Parts:
        """A machine with scikit-learn's default settings for each column of `targets`."""
        gamma = 1 / (X.shape[1] * (X.var() or 1))
        weights, bias = np.zeros(targets.shape), np.zeros(targets.shape[1])
        for column, target in enumerate(targets.T):
            machine = kind(gamma=gamma).fit(X, target)
            weights[machine.support_, column], bias[column] = machine.dual_coef_[0], machine.intercept_[0]
        used = weights.any(axis=1)
        return weights[used], bias, {"support": X[used], "gamma": np.array([gamma])}

    def _sample(self, rows: int) -> Ints:
        return np.sort(np.random.default_rng(self.seed).permutation(rows)[:MOST_ROWS])


class AffectClassifier(ClassifierMixin, _AffectEstimator):
    """Logistic regression, an RBF SVM (each class against the rest) or a random forest. Inputs may be NaN.

    An SVM's probabilities rank windows rightly, but need `calibration` before they can be taken as chances.
    """

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        inputs, labels = validate_data(self, X, y, dtype=float, ensure_all_finite="allow-nan")
        check_classification_targets(labels)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("There is only 1 class to learn from.")
        self.scorer_ = self._fit(inputs, codes)
        return self

    def predict_proba(self, X: ArrayLike) -> Floats:
        return softmax(self._scores(X))

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        best = self._scores(X).argmax(axis=1)
        return np.asarray(self.classes_[best])

    def _linear(self, X: Floats, y: Ints) -> Parts:
        # Weighting the rows sets the penalty, whose own parameter changes its name between scikit-learn's versions.
        fitted = LogisticRegression(solver="newton-cholesky").fit(X, y, np.full(len(y), 0.3))
        return _for_each_class((fitted.coef_.T, fitted.intercept_, {}))

    def _svm(self, X: Floats, y: Ints) -> Parts:
        rows = np.union1d(self._sample(len(X)), np.unique(y, return_index=True)[1])
        classes = np.arange(len(self.classes_)) if len(self.classes_) > 2 else [1]
        return _for_each_class(self._machines(SVC, X[rows], y[rows, None] == classes))

    def _forest(self, X: Floats, y: Ints) -> Parts:
        return self._grow(RandomForestClassifier, X, y)


class AffectRegressor(RegressorMixin, _AffectEstimator):
    """Ridge regression, an RBF SVR or a random forest, for a label that is a number. Inputs may be NaN."""

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        inputs, target = validate_data(self, X, y, dtype=float, ensure_all_finite="allow-nan", y_numeric=True)
        mean, sd = target.mean(), target.std() or 1
        self.scorer_ = self._fit(inputs, (target - mean) / sd).adjusted(sd, mean)
        return self

    def predict(self, X: ArrayLike) -> Floats:
        return self._scores(X)[:, 0]

    def _linear(self, X: Floats, y: Floats) -> Parts:
        fitted = Ridge(alpha=10).fit(X, y)
        return fitted.coef_[:, None], np.array([fitted.intercept_]), {}

    def _svm(self, X: Floats, y: Floats) -> Parts:
        rows = self._sample(len(X))
        return self._machines(SVR, X[rows], y[rows, None])

    def _forest(self, X: Floats, y: Floats) -> Parts:
        return self._grow(RandomForestRegressor, X, y)


def _for_each_class(parts: Parts) -> Parts:
    """Two classes come with one score, which is shared out between them."""
    weights, bias, basis = parts
    return parts if len(bias) > 1 else (weights * [-0.5, 0.5], bias * [-0.5, 0.5], basis)


def calibration(scores: Floats, classes: Ints) -> tuple[float, Floats, float]:
    """The slope and the shifts that best turn held-out `scores` into probabilities, and the log loss then.

    This is Platt's scaling for any number of classes, with his softened targets, so that a perfect ranking of a
    few windows does not claim certainty. The slope cannot be negative.
    """
    count, n_classes = scores.shape
    targets = (np.eye(n_classes)[classes] * count + 1) / (count + n_classes)

    def loss_and_gradient(parameters: Floats) -> tuple[float, Floats]:
        chances = np.maximum(softmax(parameters[0] * scores + parameters[1:]), 1e-300)
        excess = (chances - targets) / count
        return -np.vdot(targets, np.log(chances)) / count, np.append(np.vdot(excess, scores), excess.sum(axis=0))

    bounds = [(0, None)] + [(None, None)] * n_classes
    best = minimize(loss_and_gradient, np.append(1, np.zeros(n_classes)), jac=True, bounds=bounds, method="L-BFGS-B")
    return float(best.x[0]), best.x[1:], float(best.fun)
