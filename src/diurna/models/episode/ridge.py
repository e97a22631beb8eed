"""Ridge regression on the label, with the penalties weighed on inner folds."""

from collections.abc import Callable

import numpy as np

from diurna.core.arrays import Bools, Floats, Ints
from diurna.models.contract.screen import Variant
from diurna.models.histories import LIMIT_SD
from diurna.models.scaling import Scaler
from diurna.models.splits import RepeatedFolds

Target = Ints | Floats
# From features and a target to the weights under each penalty.
RidgePath = Callable[[Floats, Floats], Floats]
# As shares of the total variance of the features.
PENALTIES = np.array([2, 0.3, 0.05, 0.01, 0.001])
# A fit's weight in a blend is its likelihood on the inner folds to this power. Few people cannot tell close fits
# apart, and a blend of those beats a guess among them. With many, the best takes nearly all.
TEMPERING = 1 / 3
# A fit with less than this of the best one's weight is left out.
MIN_WEIGHT = 0.1


def ridge_path(X: Floats, y: Target) -> Floats:
    """Least-squares weights under each penalty. Their direction is that of shrunk linear discriminant analysis.

    A study needs thousands of these small fits, and scikit-learn's take up to five times as long.
    """
    X, target = X - X.mean(axis=0), y - y.mean()
    wide = X.shape[1] > len(X)
    gram = X @ X.T if wide else X.T @ X
    shrunk = gram + (PENALTIES * np.trace(gram) + 1e-9)[:, None, None] * np.eye(len(gram))
    solved = np.linalg.solve(shrunk, target if wide else X.T @ target).T
    return np.asarray(X.T @ solved if wide else solved)


def adaptive_ridge_path(X: Floats, y: Target) -> Floats:
    """A feature is penalised less the more it varies with the label, which suits a signal that lies in few."""
    relevance = np.abs((y - y.mean()) @ X)
    return np.asarray(ridge_path(X * relevance, y) * relevance[:, None])


class RidgeTrials:
    """Ridge regressions of what the covariates leave of the label on what they leave of the features.

    So a feature earns no weight by giving away a person's age or site, and its own effect is not hidden by theirs.
    """

    def __init__(self, features: Floats, y: Target, covariates: Floats, folds: RepeatedFolds) -> None:
        table = np.column_stack([features, y]).astype(float)
        self.repeats = [[(train, test, unexplained(table, covariates, train)) for train, test in one] for one in folds]
        self.left = unexplained(table, covariates)
        self.explained = (table - self.left)[:, :-1]
        self.best_correlation = 0.0

    def blend(self, scales: Floats, path: RidgePath = ridge_path) -> Variant:
        """Of the fits under each penalty. A feature with a smaller scale is penalised more, and with 0 left out.

        The folds are repeated only for as long as the fit could still get a share beside the best so far.
        """
        used, target = np.flatnonzero(scales), self.left[:, -1]
        by_repeat = []
        for folds in self.repeats:
            by_repeat.append(np.zeros((len(target), len(PENALTIES))))
            for train, test, left in folds:
                design = left[:, used] * scales[used]
                by_repeat[-1][test] = design[test] @ path(design[train], left[train, -1])
            scores = np.mean(by_repeat, axis=0)
            correlations = _correlations(scores, target)
            if not blend_shares([correlations.max(), self.best_correlation], len(target))[0]:
                break
        self.best_correlation = max(self.best_correlation, correlations.max())
        factors = blend_shares(correlations, len(target)) / np.maximum(scores.std(axis=0), 1e-12)
        weights = np.zeros(len(scales))
        weights[used] = path(self.left[:, used] * scales[used], target) @ factors * scales[used]
        # The weights will be applied to whole features, so the scores get the covariates' part back.
        return Variant(scores @ factors + self.explained @ weights, weights)


def unexplained(values: Floats, covariates: Floats, train: Bools | slice = slice(None)) -> Floats:
    """What is left of each column after a regression on the covariates, which is fitted on the rows `train`."""
    values = np.asarray(values - values[train].mean(axis=0))
    if not covariates.any():
        return values
    design = Scaler.fit(covariates[train], LIMIT_SD).transform(covariates)
    design = design - design[train].mean(axis=0)
    gram = design[train].T @ design[train] + np.eye(design.shape[1])
    return np.asarray(values - design @ np.linalg.solve(gram, design[train].T @ values[train]))


def blend_shares(correlations: list[float] | Floats, people: int) -> Floats:
    log_likelihood = -people / 2 * np.log1p(-(np.clip(correlations, 0, 0.999) ** 2))
    weights = np.exp(TEMPERING * (log_likelihood - log_likelihood.max()))
    weights[weights < MIN_WEIGHT] = 0
    return np.asarray(weights / weights.sum())


def correlation(scores: Floats, y: Target) -> float:
    return float(_correlations(scores[:, None], y)[0])


def _correlations(scores: Floats, y: Target) -> Floats:
    """Of each column with `y`, or 0 where either never varies."""
    spreads = scores.std(axis=0)
    covariances = (y - y.mean()) @ (scores - scores.mean(axis=0)) / len(y)
    return np.asarray(covariances / np.where(np.minimum(spreads, y.std()) > 1e-12, spreads * y.std(), np.inf))
