"""Ridge regression on the label, with the penalties weighed on inner folds."""

from collections.abc import Callable

import numpy as np

from diurna.core.arrays import Bools, Floats, Ints
from diurna.models.contract.screen import Variant
from diurna.models.histories import LIMIT_SD
from diurna.models.scaling import Scaler
from diurna.models.splits import Folds, RepeatedFolds

Target = Ints | Floats
# From centred features (fold, row, feature) and a target (fold, row, 1) to the weights (fold, feature, penalty).
RidgePath = Callable[[Floats, Floats], Floats]
# As shares of the total variance of the features.
PENALTIES = np.array([2, 0.3, 0.05, 0.01, 0.001])
# A fit's weight in a blend is its likelihood on the inner folds to this power. Few people cannot tell close fits
# apart, and a blend of those beats a guess among them. With many, the best takes nearly all.
TEMPERING = 1 / 3
# A fit with less than this of the best one's weight is left out.
MIN_WEIGHT = 0.1


def ridge_path(X: Floats, y: Floats) -> Floats:
    """Least-squares weights under each penalty. Their direction is that of shrunk linear discriminant analysis."""
    wide = X.shape[2] > X.shape[1]
    gram, right = (X @ X.mT, y) if wide else (X.mT @ X, X.mT @ y)
    ridges, identity = np.outer(PENALTIES, np.linalg.trace(gram)) + 1e-9, np.eye(gram.shape[1])
    solved = np.concatenate([np.linalg.solve(gram + one[:, None, None] * identity, right) for one in ridges], axis=2)
    return np.asarray(X.mT @ solved if wide else solved)


def adaptive_ridge_path(X: Floats, y: Floats) -> Floats:
    """A feature is penalised less the more it varies with the label, which suits a signal that lies in few."""
    relevance = np.abs(y.mT @ X)
    return np.asarray(ridge_path(X * relevance, y) * relevance.mT)


class RidgeTrials:
    """Ridge regressions of what the covariates leave of the label on what they leave of the features.

    So a feature earns no weight by giving away a person's age or site, and its own effect is not hidden by theirs.
    """

    def __init__(self, features: Floats, y: Target, covariates: Floats, folds: RepeatedFolds) -> None:
        values = np.column_stack([features, y]).astype(float, copy=False)
        table = _Table(values, covariates)
        self.repeats, self.whole = list(map(table.folds, folds)), table.split(np.ones(len(y), bool))[0][None]
        self.design, self.effects = _regress(values, covariates, slice(None))
        self.target = y - self.design @ self.effects[:, -1]
        self.best_correlation = 0.0

    def blend(self, scales: Floats, path: RidgePath = ridge_path) -> Variant:
        """Of the fits under each penalty. A feature with a smaller scale is penalised more, and with 0 left out.

        The folds are repeated only for as long as the fit could still get a share beside the best so far.
        """
        used, target = np.flatnonzero(scales), self.target

        def fit(tables: Floats) -> Floats:
            weights = np.zeros((len(tables), len(scales), len(PENALTIES)))
            weights[:, used] = path(np.take(tables, used, axis=2) * scales[used], tables[:, :, -1:])
            return weights * scales[:, None]

        total = np.zeros((len(target), len(PENALTIES)))
        for done, (training, tests) in enumerate(self.repeats, 1):
            for weights, (test, features) in zip(fit(training), tests, strict=True):
                total[test] += features @ weights
            scores = total / done
            correlations = _correlations(scores, target)
            if not blend_shares([correlations.max(), self.best_correlation], len(target))[0]:
                break
        self.best_correlation = max(self.best_correlation, correlations.max())
        factors = blend_shares(correlations, len(target)) / np.maximum(scores.std(axis=0), 1e-12)
        weights = fit(self.whole)[0] @ factors
        # The weights will be applied to whole features, so the scores get the covariates' part back.
        return Variant(scores @ factors + self.design @ (self.effects[:, :-1] @ weights), weights)


class _Table:
    """The features and the label, less what the covariates explain in the training rows of one fold after another."""

    def __init__(self, values: Floats, covariates: Floats) -> None:
        # Centred, a column's sums of products lose no digits to its mean.
        self.values, self.covariates = values - values.mean(axis=0), covariates
        self.products = self.values.T @ self.values if len(values) > values.shape[1] else None

    def split(self, train: Bools) -> tuple[Floats, Floats]:
        """The training rows, `condensed`, and the other rows."""
        design, effects = _regress(self.values, self.covariates, train)
        held = self.values[~train]
        if self.products is None:
            training = self.values[train] - design[train] @ effects
        else:
            # By the normal equations, this is what the regression takes from the sums of products.
            explained = effects.T @ (design[train].T @ design[train] + 2 * _penalties(design)) @ effects
            training = _rows_with(self.products - held.T @ held - explained, np.diag(self.products))
        return training, held - design[~train] @ effects

    def folds(self, folds: Folds) -> tuple[Floats, list[tuple[Ints, Floats]]]:
        """The training rows by fold, and each fold's test rows and their features.

        Rows of zeros, which change no fit, give all folds one length, so that they are fitted in one step.
        """
        trains, tests = zip(*(self.split(train) for train, _ in folds), strict=True)
        training = np.zeros((len(folds), max(map(len, trains)), self.values.shape[1]))
        for fold, rows in enumerate(trains):
            training[fold, : len(rows)] = rows
        return training, [(np.flatnonzero(test), rows[:, :-1]) for (_, test), rows in zip(folds, tests, strict=True)]


def condensed(table: Floats) -> Floats:
    """No more rows than columns, but the same sums of products. A regression sees nothing else of its rows."""
    if len(table) <= table.shape[1]:
        return table
    products = table.T @ table
    return _rows_with(products, np.diag(products))


def _rows_with(products: Floats, sizes: Floats) -> Floats:
    """Columns may repeat each other or be zero, and Cholesky's method needs them a little apart for their `sizes`."""
    return np.linalg.cholesky(products + np.diag(1e-11 * sizes + 1e-100)).T


def unexplained(values: Floats, covariates: Floats) -> Floats:
    """What is left of each column after a regression on the covariates."""
    return np.asarray(values - np.dot(*_regress(values, covariates, slice(None))))


def _regress(values: Floats, covariates: Floats, train: Bools | slice) -> tuple[Floats, Floats]:
    """The design for all rows, and the effects of its columns on each of `values`, as fitted on the rows `train`."""
    design, counts = np.ones((len(values), 1)), np.zeros(len(values))
    if covariates.any():
        design = np.hstack([design, Scaler.fit(covariates[train], LIMIT_SD).transform(covariates)])
    counts[train] = 1
    fitted = design.T * counts
    return design, np.linalg.solve(fitted @ design + _penalties(design), fitted @ values)


def _penalties(design: Floats) -> Floats:
    """The intercept has none."""
    return np.diag(np.arange(design.shape[1]) > 0).astype(float)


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
