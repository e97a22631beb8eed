"""The screening classifier: it picks a scorer by cross-validation over people, and calibrates its score."""

from collections.abc import Sequence
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold

from diurna.core.arrays import Bools, Floats, Ints
from diurna.core.errors import DiurnaError
from diurna.core.storage import read_arrays, read_json, write_arrays, write_json
from diurna.models.episode_lstm import fit_lstm, lstm_scores, new_lstm
from diurna.models.histories import (
    Histories,
    convolve,
    fit_scaling,
    fit_series_scaling,
    random_kernels,
    standardise,
    summarise,
    summary_layout,
)
from diurna.settings.screen import Candidate, LstmSettings

# Ridge penalties, as shares of the total variance of the features.
PENALTIES = np.array([0.3, 0.05, 0.01, 0.001])
INNER_FOLDS = 5
# With few people one round of folds is noisy, so rounds are added until about this many people have been scored.
INNER_SCORES, MAX_ROUNDS = 250, 5
LSTM_MIN_PEOPLE = 200
# Another candidate displaces the linear model on all inputs only if it is ahead by this, over the root of the people.
MARGIN = 0.5

Rounds = list[list[tuple[Bools, Bools]]]


class EpisodeClassifier(ClassifierMixin, BaseEstimator):
    """`X` is `Histories`. `families` names the family of each series and then each measure; each is also tried alone.

    After `fit`, `choice_` names the winner and `selection_` gives every candidate's correlation with the label on the
    inner folds. `arrays_` holds all that prediction needs, which without an LSTM is plain arithmetic.
    """

    def __init__(
        self,
        families: Sequence[str] = (),
        candidates: Sequence[Candidate] = ("linear", "convolution", "lstm"),
        lstm: LstmSettings | None = None,
        seed: int = 0,
    ) -> None:
        self.families = families
        self.candidates = candidates
        self.lstm = lstm
        self.seed = seed

    def fit(self, X: Histories, y: ArrayLike, people: ArrayLike | None = None) -> Self:
        """`people` only keeps each person's cases on one side of the inner splits."""
        labels = np.asarray(y, dtype=np.int64)
        person = np.arange(len(X)) if people is None else pd.factorize(np.asarray(people))[0]
        if min(len(np.unique(person[labels == label])) for label in (0, 1)) < 2:
            raise DiurnaError("A screening model needs at least 2 people who are cases (1) and 2 who are not (0).")
        self.classes_, self.prevalence_ = np.array([0, 1]), float(labels.mean())
        self.arrays_ = {"series_scaling": fit_series_scaling(X.hourly)}
        tried, fitted = self._try_candidates(X, labels, person)
        self.selection_ = {name: _correlation(scores, labels) for name, scores in tried.items()}
        margin = MARGIN / np.sqrt(person.max() + 1)
        self.choice_ = max(tried, key=lambda name: self.selection_[name] + margin * (name == "linear"))
        if self.choice_ == "lstm":
            network = fit_lstm(X.hourly, self.arrays_["series_scaling"], labels, person, self._lstm, self.seed)
            self.arrays_ |= {f"network.{name}": array for name, array in network.weights().items()}
        else:
            self.arrays_ |= fitted[self.choice_]
        self.arrays_["calibration"] = fit_logistic(np.column_stack([tried[self.choice_], X.covariates]), labels)
        return self

    def predict_proba(self, X: Histories) -> Floats:
        probability = apply_logistic(np.column_stack([self._score(X), X.covariates]), self.arrays_["calibration"])
        return np.column_stack([1 - probability, probability])

    def predict(self, X: Histories) -> Ints:
        """1 where a case is likelier than it was in training, which balances sensitivity and specificity."""
        return (self.predict_proba(X)[:, 1] >= self.prevalence_).astype(np.int64)

    def input_shares(self, series: int, measures: int) -> Floats:
        """The share of the model's weight that rests on each series and then each measure."""
        if self.choice_.startswith("linear"):
            weight = np.bincount(summary_layout(series, measures)[0], np.abs(self.arrays_["weights"]))
        else:
            weight = (np.arange(series + measures) < series).astype(float)
        return np.asarray(weight / weight.sum() if weight.any() else np.full(len(weight), 1 / len(weight)))

    def save(self, folder: Path) -> None:
        parameters = self.get_params() | {"lstm": self._lstm.model_dump()}
        learned = {"choice_": self.choice_, "selection_": self.selection_, "prevalence_": self.prevalence_}
        write_json({"parameters": parameters, "learned": learned}, folder / "classifier.json")
        write_arrays(self.arrays_, folder / "classifier.safetensors")

    @classmethod
    def load(cls, folder: Path) -> Self:
        stored = read_json(folder / "classifier.json")
        model = cls(**stored["parameters"] | {"lstm": LstmSettings(**stored["parameters"]["lstm"])})
        learned = stored["learned"]
        model.choice_, model.selection_ = learned["choice_"], learned["selection_"]
        model.classes_, model.prevalence_ = np.array([0, 1]), learned["prevalence_"]
        model.arrays_ = read_arrays(folder / "classifier.safetensors")
        return model

    @property
    def _lstm(self) -> LstmSettings:
        return self.lstm or LstmSettings()

    def _try_candidates(
        self, X: Histories, y: Ints, person: Ints
    ) -> tuple[dict[str, Floats], dict[str, dict[str, Floats]]]:
        """Each candidate's out-of-fold scores, and the arrays of those that are cheap to fit on all rows."""
        series, scaling = X.hourly.shape[2], self.arrays_["series_scaling"]
        rounds = _inner_rounds(y, person, self.seed)
        scores, fitted = {}, {}
        if "linear" in self.candidates or not series:
            summaries = summarise(X)
            inputs, _, weights = summary_layout(series, X.daily.shape[2])
            views = {"linear": weights}
            if len(set(self.families)) > 1:
                family = np.array(self.families)[inputs]
                views |= {f"linear ({name})": weights * (family == name) for name in dict.fromkeys(self.families)}
            for name, view in views.items():
                scores[name], fitted[name] = _best_ridge(summaries, view, y, rounds)
        if "convolution" in self.candidates and series:
            kernels = random_kernels(series, self.seed)
            responses = convolve(X.hourly, scaling, kernels)
            scores["convolution"], arrays = _best_ridge(responses, np.ones(responses.shape[1]), y, rounds)
            fitted["convolution"] = arrays | {"kernels": kernels}
        if series and tries_lstm(self.candidates, int(person.max()) + 1):
            scores["lstm"] = np.zeros(len(y))
            for train, test in rounds[0]:
                network = fit_lstm(X.hourly[train], scaling, y[train], person[train], self._lstm, self.seed)
                scores["lstm"][test] = lstm_scores(network, X.hourly[test], scaling, self._lstm.span)
        return scores, fitted

    def _score(self, X: Histories) -> Floats:
        arrays, scaling = self.arrays_, self.arrays_["series_scaling"]
        if self.choice_ == "lstm":
            weights = {name[8:]: array for name, array in arrays.items() if name.startswith("network.")}
            return lstm_scores(new_lstm(self._lstm, self.seed).set_weights(weights), X.hourly, scaling, self._lstm.span)
        described = convolve(X.hourly, scaling, arrays["kernels"]) if "kernels" in arrays else summarise(X)
        return np.asarray(standardise(described, arrays["scaling"]) @ arrays["weights"])


def tries_lstm(candidates: Sequence[Candidate], people: int) -> bool:
    return "lstm" in candidates and (people >= LSTM_MIN_PEOPLE or len(set(candidates)) == 1)


def fit_logistic(X: Floats, y: Ints) -> Floats:
    """A lightly penalised logistic model, as rows of means, reciprocal SDs and weights. Column 0 is the intercept."""
    design = np.column_stack([np.zeros(len(X)), X])
    scaling = fit_scaling(design)
    model = LogisticRegression().fit(standardise(design, scaling), y)
    return np.vstack([scaling, np.append(model.intercept_, model.coef_[0, 1:])])


def apply_logistic(X: Floats, model: Floats) -> Floats:
    return np.asarray(1 / (1 + np.exp(-model[2, 0] - standardise(X, model[:2, 1:]) @ model[2, 1:])))


def _inner_rounds(y: Ints, person: Ints, seed: int) -> Rounds:
    ever_a_case = np.bincount(person, y) > 0
    smaller = np.bincount(ever_a_case, minlength=2).min()
    # With only one person who is never a case, or none, there is nothing to stratify by.
    strata = ever_a_case if smaller >= 2 else np.ones(len(ever_a_case))
    folds = min(INNER_FOLDS, smaller if smaller >= 2 else len(strata))
    rounds = []
    for turn in range(min(MAX_ROUNDS, -(-INNER_SCORES // len(strata)))):
        splitter = StratifiedKFold(folds, shuffle=True, random_state=(seed + turn) % 2**32)
        tests = [np.isin(person, test) for _, test in splitter.split(strata, strata)]
        rounds.append([(~test, test) for test in tests])
    return rounds


def _best_ridge(features: Floats, view: Floats, y: Ints, rounds: Rounds) -> tuple[Floats, dict[str, Floats]]:
    """The out-of-fold scores under the best penalty, and the fit to all rows. `view` weighs each feature."""
    scaling, used = fit_scaling(features), view > 0
    design = (standardise(features, scaling) * view)[:, used]
    scores = np.zeros((len(y), len(PENALTIES)))
    for folds in rounds:
        for train, test in folds:
            scores[test] += (design[test] - design[train].mean(axis=0)) @ _ridge_path(design[train], y[train])
    best = int(np.argmax([_correlation(column, y) for column in scores.T]))
    weights = np.zeros(len(view))
    weights[used] = _ridge_path(design, y)[:, best] * view[used]
    return scores[:, best] / len(rounds), {"scaling": scaling, "weights": weights}


def _ridge_path(X: Floats, y: Ints) -> Floats:
    """Least-squares weights under each penalty. Their direction is that of shrunk linear discriminant analysis."""
    X, target = X - X.mean(axis=0), y - y.mean()
    wide = X.shape[1] > len(X)
    gram = X @ X.T if wide else X.T @ X
    shrunk = gram + (PENALTIES * np.trace(gram) + 1e-9)[:, None, None] * np.eye(len(gram))
    solved = np.linalg.solve(shrunk, target if wide else X.T @ target).T
    return np.asarray(X.T @ solved if wide else solved)


def _correlation(scores: Floats, y: Ints) -> float:
    return float(np.corrcoef(scores, y)[0, 1]) if scores.std() > 1e-12 else 0.0
