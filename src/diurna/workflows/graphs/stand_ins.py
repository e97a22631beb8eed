"""Models that stand in for an SVM, which holds people's windows, and for a forest, whose leaves can single them out."""

from dataclasses import replace

import numpy as np
from scipy.spatial.distance import cdist

from diurna.core.arrays import Floats
from diurna.models.scorer import FARTHEST_SD, Scorer, softmax

CENTRES, LESSONS, TRIALS = 512, 8192, 1024
FEWEST_LEAF_WINDOWS = 10
THRESHOLD_STEP_SD = 0.1


def stand_in(scorer: Scorer) -> tuple[Scorer, float]:
    """The stand-in, and how far its outputs lie from the original's on average.

    That is measured on an SVM's support vectors, and for a forest on standard normal inputs.
    """
    rng = np.random.default_rng(0)
    if "support" in scorer.basis:
        trials, options = scorer.basis["support"], [_distil(scorer, rng)]
    else:
        # Little is left of trees that grew on few windows, and a linear model is then closer.
        trials, options = rng.normal(size=(TRIALS, len(scorer.centre))), [_coarsen(scorer), _linearise(scorer, rng)]
    scores = [one.scores(trials * scorer.spread + scorer.centre) for one in (scorer, *options)]
    original, *outputs = map(softmax, scores) if len(scorer.bias) > 1 else scores
    gaps = [float(np.abs(one - original).mean()) for one in outputs]
    return options[int(np.argmin(gaps))], min(gaps)


def _linearise(forest: Scorer, rng: np.random.Generator) -> Scorer:
    """A linear model, fitted to the forest's scores on made-up windows."""
    lessons = rng.normal(size=(LESSONS, len(forest.centre)))
    scores = forest.scores(lessons * forest.spread + forest.centre)
    weights = np.linalg.lstsq(np.column_stack([lessons, np.ones(LESSONS)]), scores)[0]
    return Scorer(forest.centre, forest.spread, weights[:-1], weights[-1])


def _distil(svm: Scorer, rng: np.random.Generator) -> Scorer:
    """The same kernel around made-up windows, fitted to the SVM's scores on other made-up windows."""
    support, gamma = svm.basis["support"], svm.basis["gamma"].item()
    mean = support.mean(axis=0)
    covariance = (support - mean).T @ (support - mean) / len(support) + 0.01 * np.eye(len(mean))

    def made_up(count: int) -> Floats:
        # Widths vary, as real windows have heavier tails than a normal distribution.
        draws = rng.multivariate_normal(0 * mean, covariance, count, method="cholesky")
        return np.asarray(np.clip(mean + draws * rng.uniform(0.5, 1.8, (count, 1)), -FARTHEST_SD, FARTHEST_SD))

    centres, lessons = made_up(CENTRES), made_up(LESSONS)
    kernel = np.exp(-gamma * cdist(lessons, centres, "sqeuclidean"))
    scores = svm.scores(lessons * svm.spread + svm.centre) - svm.bias
    weights = np.linalg.solve(kernel.T @ kernel + 1e-4 * np.eye(CENTRES), kernel.T @ scores)
    return replace(svm, weights=weights, basis=svm.basis | {"support": centres})


def _coarsen(forest: Scorer) -> Scorer:
    """Without the branches that few windows took, and with thresholds that are no longer two windows' midpoint."""
    old = forest.basis
    kept: list[int] = []
    children: list[list[int]] = []

    def copy(node: int) -> int:
        while len(wide := [one for one in old["children"][node] if old["rows"][one] >= FEWEST_LEAF_WINDOWS]) == 1:
            node = wide[0]
        place = len(kept)
        kept.append(node)
        children.append([place, place])
        if wide and wide[0] != node:
            children[place] = [copy(child) for child in wide]
        return place

    roots = np.array([copy(root) for root in old["root"]])
    split = np.array(children)[:, 0] != np.arange(len(kept))
    basis = {
        "root": roots,
        "children": np.array(children),
        "feature": old["feature"][kept] * split,
        "threshold": np.round(old["threshold"][kept] / THRESHOLD_STEP_SD) * THRESHOLD_STEP_SD * split,
        # A parent's value, beside its children's, would give away the branch that was cut.
        "value": old["value"][kept] * ~split[:, None],
    }
    return replace(forest, basis=basis)
