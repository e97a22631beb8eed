"""Diurna's own statistics beside a library's, on random numbers: the rows of the table in docs/speed.md.

It fails if two answers differ. Times are CPU time, and an import's is that of a new process which has pandas already.
"""

import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy.special
import torch
from kmodes.kprototypes import KPrototypes
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import roc_auc_score, roc_curve
from sklearn.model_selection import StratifiedKFold
from statsmodels.stats.anova import AnovaRM
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import proportion_confint

from benchmarks.harness import best_seconds
from diurna.core.arrays import softmax
from diurna.evaluation.classification import auc_draws, roc_table
from diurna.evaluation.differences import analysis_of_variance
from diurna.evaluation.intervals import draw_people
from diurna.explain.diurnal import _holm
from diurna.models.affect.forest import ForestScorer
from diurna.models.autoencoder.days import TrainingDays
from diurna.models.autoencoder.linear import smooth_shapes
from diurna.models.autoencoder.model import DayModel
from diurna.models.autoencoder.network import Inputs
from diurna.models.autoencoder.options import Options
from diurna.models.episode.ridge import PENALTIES, ridge_path
from diurna.models.profiles.clustering import GENDER_WEIGHT, Profiles, _settle
from diurna.models.regression import logistic, ridge
from diurna.models.splits import split_people
from diurna.models.training import weights_of
from diurna.tasks.screen.margins import _wilson

RANDOM = np.random.default_rng(0)


class Row(NamedTuple):
    """`library` is the full name of what `theirs` calls. Both functions give the same numbers, within `tolerance`."""

    what: str
    library: str
    ours: Callable[[], object]
    theirs: Callable[[], object]
    tolerance: float = 1e-6


def two_classes(rows: int, columns: int) -> tuple[np.ndarray, np.ndarray]:
    X = RANDOM.normal(size=(rows, columns))
    return X, (RANDOM.logistic(size=rows) < X[:, 0]).astype(int)


def tests_and_intervals() -> Iterator[Row]:
    errors, p = pd.DataFrame(RANDOM.normal(size=(500, 4))), RANDOM.random(20) ** 4
    long = errors.reset_index().melt("index")
    yield Row(
        "ANOVA of 4 variants with 500 people as blocks",
        "statsmodels.stats.anova.AnovaRM",
        lambda: analysis_of_variance(errors)["f"],
        lambda: AnovaRM(long, "value", "index", ["variable"]).fit().anova_table["F Value"].item(),
    )
    yield Row(
        "Holm's correction of 20 tests",
        "statsmodels.stats.multitest.multipletests",
        lambda: _holm(p),
        lambda: multipletests(p, method="holm")[1],
    )
    yield Row(
        "Wilson's interval",
        "statsmodels.stats.proportion.proportion_confint",
        lambda: _wilson(0.71, 50),
        lambda: proportion_confint(0.71 * 50, 50, method="wilson"),
        tolerance=1e-4,
    )


def classification() -> Iterator[Row]:
    (X, y), people, scores = two_classes(2000, 1), np.arange(2000), RANDOM.normal(size=(10_000, 5))
    yield Row(
        "AUC of 2,000 rows in 2,000 draws of people",
        "sklearn.metrics.roc_auc_score",
        lambda: auc_draws(y == 1, X[:, 0], people, seed=0),
        lambda: [roc_auc_score(y, X[:, 0], sample_weight=times) for times in draw_people(people, 0)[1]],
        tolerance=1e-3,
    )
    yield Row(
        "ROC curve of 2,000 rows",
        "sklearn.metrics.roc_curve",
        lambda: roc_table(y == 1, X[:, 0]).to_numpy().T[[1, 2, 0]],
        lambda: roc_curve(y, X[:, 0], drop_intermediate=False),
    )
    yield Row(
        "5 stratified folds of 2,000 people",
        "sklearn.model_selection.StratifiedKFold",
        lambda: np.concatenate([people[test] for _, test in split_people(people, y, 5, 0, inner=True)]),
        lambda: np.concatenate([test for _, test in StratifiedKFold(5, shuffle=True, random_state=0).split(X, y)]),
    )
    yield Row(
        "softmax of 10,000 rows of 5",
        "scipy.special.softmax",
        lambda: softmax(scores),
        lambda: scipy.special.softmax(scores, axis=1),
    )


def screening_ridge(people: int) -> Iterator[Row]:
    X, y = two_classes(people, 100)
    each = Ridge(PENALTIES * np.square(X).sum(), fit_intercept=False)
    yield Row(
        f"the screening's ridge under 5 penalties, {people:,} rows of 100",
        "sklearn.linear_model.Ridge",
        lambda: ridge_path(X[None], y[None, :, None])[0],
        lambda: each.fit(X, np.tile(y[:, None], len(PENALTIES))).coef_.T,
    )


def regressions(rows: int, columns: int) -> Iterator[Row]:
    X, y = two_classes(rows, columns)
    yield Row(
        f"ridge regression, {rows:,} rows of {columns}",
        "sklearn.linear_model.Ridge",
        lambda: ridge(X, y, 10)[0],
        lambda: Ridge(10).fit(X, y).coef_,
    )
    yield Row(
        f"logistic regression by Newton's method, {rows:,} rows of {columns}",
        "sklearn.linear_model.LogisticRegression",
        lambda: logistic(X, y, np.ones(columns)) @ [-1, 1],
        lambda: LogisticRegression(fit_intercept=False, solver="newton-cholesky").fit(X, y).coef_[0],
        tolerance=1e-2,
    )


def forest() -> Iterator[Row]:
    (X, y), scorer = two_classes(300, 10), ForestScorer(2, trees=25)

    def ours() -> np.ndarray:
        scorer.learn(X, y)
        return scorer.trees_.threshold

    def theirs() -> np.ndarray:
        trees = RandomForestClassifier(25, random_state=0).fit(X, y)
        return np.concatenate([tree.tree_.threshold for tree in trees])

    yield Row(
        "the loop over a forest's 25 trees, 300 rows of 10", "sklearn.ensemble.RandomForestClassifier", ours, theirs
    )


def clustering() -> Iterator[Row]:
    people = Profiles(RANDOM.normal(size=(239, 5)), RANDOM.integers(2, size=239))
    starts, table = people[:20], np.column_stack([people.traits, people.genders])
    theirs = KPrototypes(20, init=[starts.traits, starts.genders[:, None]], n_init=1, gamma=GENDER_WEIGHT)
    # kmodes moves a centre after each person and Diurna after each round, so they settle in other, equally good places.
    yield Row(
        "K-prototypes, 239 people in 20 groups",
        "kmodes.kprototypes.KPrototypes",
        lambda: np.log(people.costs(_settle(people, starts)).min(axis=1).sum()),
        lambda: np.log(theirs.fit(table, categorical=[5]).cost_),
        tolerance=0.1,
    )


def encoder(count: int) -> Iterator[Row]:
    days = TrainingDays((RANDOM.random((1440, 480), np.float32) for _ in range(count)), count, 480, seed=0)
    model = DayModel(Options(), 480, days.scale, smooth_shapes(days.levels, Options().n_features))
    network, batch = model.new_network().requires_grad_(False), days.batch(0, count)
    inputs = Inputs.of(batch, torch.device("cpu"))
    yield Row(
        f"a day encoder on {count} × 24 hours at 8 Hz",
        "torch.nn.LSTM",
        partial(replace(model, weights=weights_of(network)).full_codes, batch),
        lambda: network.encode(network.project(inputs), inputs).numpy(),
        tolerance=1e-3,
    )


@cache
def import_s(module: str) -> float:
    code = f"import pandas, time; began = time.process_time(); import {module}; print(time.process_time() - began)"
    return float(subprocess.check_output([sys.executable, "-c", code]))


def milliseconds(work: Callable[[], object]) -> str:
    seconds = best_seconds(work, budget_s=0.2, clock=time.process_time)
    return f"{float(f'{1000 * seconds:.2g}'):,g}"


if __name__ == "__main__":
    rows = [*tests_and_intervals(), *classification(), *screening_ridge(40), *screening_ridge(2000)]
    rows += [*regressions(300, 10), *regressions(5000, 60), *forest(), *clustering(), *encoder(1), *encoder(32)]
    print("| what | Diurna, ms | library, ms | library | its import, s |\n|---|---|---|---|---|")
    for what, library, ours, theirs, tolerance in rows:
        np.testing.assert_allclose(ours(), theirs(), rtol=0, atol=tolerance, err_msg=what)
        module, name = library.rsplit(".", 1)
        times = f"{milliseconds(ours)} | {milliseconds(theirs)}"
        print(f"| {what} | {times} | {module.split('.')[0]}, `{name}` | {import_s(module):.1f} |", flush=True)
