"""The screening classifier: cross-validation over people weighs its candidates, and calibrates their blend."""

from collections.abc import Callable, Sequence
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
# A candidate's weight is its likelihood on the inner folds to this power. Few people cannot tell close candidates
# apart, and a blend of those beats a guess among them. With many, the best takes nearly all.
TEMPERING = 1 / 3
# A candidate with less than this of the best one's weight is left out.
MIN_WEIGHT = 0.1

Rounds = list[list[tuple[Bools, Bools]]]


class EpisodeClassifier(ClassifierMixin, BaseEstimator):
    """`X` is `Histories`. `families` names the family of each series and then each measure; each is also tried alone.

    After `fit`, `selection_` gives every candidate's correlation with the label on the inner folds, `shares_` the
    weights of those that were kept, and `choice_` the best. `arrays_` holds all that prediction needs, which without
    an LSTM is plain arithmetic: see `_score`.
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
        tried, weights = self._try_candidates(X, labels, person)
        self.selection_ = {name: _correlation(scores, labels) for name, scores in tried.items()}
        self.shares_ = _shares(self.selection_, int(person.max()) + 1)
        blend = np.zeros(len(X))
        for name, share in self.shares_.items():
            factor = share / max(tried[name].std(), 1e-12)
            blend += factor * tried[name]
            key = f"{name.split()[0]}_weights"
            self.arrays_[key] = self.arrays_.get(key, 0) + factor * weights[name]
        if "lstm" in self.shares_:
            network = fit_lstm(X.hourly, self.arrays_["series_scaling"], labels, person, self._lstm, self.seed)
            self.arrays_ |= {f"network.{name}": array for name, array in network.weights().items()}
        self.arrays_["calibration"] = fit_logistic(np.column_stack([blend, X.covariates]), labels)
        return self

    @property
    def choice_(self) -> str:
        return max(self.shares_, key=self.shares_.__getitem__)

    def predict_proba(self, X: Histories) -> Floats:
        probability = apply_logistic(np.column_stack([self._score(X), X.covariates]), self.arrays_["calibration"])
        return np.column_stack([1 - probability, probability])

    def predict(self, X: Histories) -> Ints:
        """1 where a case is likelier than it was in training, which balances sensitivity and specificity."""
        return (self.predict_proba(X)[:, 1] >= self.prevalence_).astype(np.int64)

    def input_shares(self, series: int, measures: int) -> Floats:
        """The share of the model's weight that rests on each series and then each measure."""
        linear = sum(share for name, share in self.shares_.items() if name.startswith("linear"))
        shares = (1 - linear) * (np.arange(series + measures) < series) / max(series, 1)
        if linear:
            sizes = np.bincount(summary_layout(series, measures)[0], np.abs(self.arrays_["linear_weights"])) + 1e-12
            shares += linear * sizes / sizes.sum()
        return np.asarray(shares)

    def save(self, folder: Path) -> None:
        parameters = self.get_params() | {"lstm": self._lstm.model_dump()}
        learned = {"shares_": self.shares_, "selection_": self.selection_, "prevalence_": self.prevalence_}
        write_json({"parameters": parameters, "learned": learned}, folder / "classifier.json")
        write_arrays(self.arrays_, folder / "classifier.safetensors")

    @classmethod
    def load(cls, folder: Path) -> Self:
        stored = read_json(folder / "classifier.json")
        model = cls(**stored["parameters"] | {"lstm": LstmSettings(**stored["parameters"]["lstm"])})
        learned = stored["learned"]
        model.shares_, model.selection_ = learned["shares_"], learned["selection_"]
        model.classes_, model.prevalence_ = np.array([0, 1]), learned["prevalence_"]
        model.arrays_ = read_arrays(folder / "classifier.safetensors")
        return model

    @property
    def _lstm(self) -> LstmSettings:
        return self.lstm or LstmSettings()

    def _try_candidates(self, X: Histories, y: Ints, person: Ints) -> tuple[dict[str, Floats], dict[str, Floats]]:
        """Each candidate's out-of-fold scores, and its weights on all rows. Their scalings go into `arrays_`."""
        series, arrays, scaling = X.hourly.shape[2], self.arrays_, self.arrays_["series_scaling"]
        rounds = _inner_rounds(y, person, self.seed)
        scores: dict[str, Floats] = {}
        weights: dict[str, Floats] = {"lstm": np.ones(1)}
        if "linear" in self.candidates or not series:
            summaries = summarise(X)
            arrays["linear_scaling"] = fit_scaling(summaries)
            design = standardise(summaries, arrays["linear_scaling"])
            inputs, _, prior = summary_layout(series, X.daily.shape[2])
            views = {"linear": prior}
            if len(set(self.families)) > 1:
                family = np.array(self.families)[inputs]
                views |= {f"linear ({name})": prior * (family == name) for name in dict.fromkeys(self.families)}
            for name, view in views.items():
                scores[name], weights[name] = _best_ridge(design, view, y, rounds, _ridge_path)
            name = "linear (adaptive)"
            scores[name], weights[name] = _best_ridge(design, prior, y, rounds, _adaptive_ridge_path)
        if "convolution" in self.candidates and series:
            arrays["kernels"] = random_kernels(series, self.seed)
            responses = convolve(X.hourly, scaling, arrays["kernels"])
            arrays["convolution_scaling"] = fit_scaling(responses)
            design = standardise(responses, arrays["convolution_scaling"])
            name = "convolution"
            scores[name], weights[name] = _best_ridge(design, np.ones(design.shape[1]), y, rounds, _ridge_path)
        if series and tries_lstm(self.candidates, int(person.max()) + 1):
            scores["lstm"] = np.zeros(len(y))
            for train, test in rounds[0]:
                network = fit_lstm(X.hourly[train], scaling, y[train], person[train], self._lstm, self.seed)
                scores["lstm"][test] = lstm_scores(network, X.hourly[test], scaling, self._lstm.span)
        return scores, weights

    def _score(self, X: Histories) -> Floats:
        arrays, scaling = self.arrays_, self.arrays_["series_scaling"]
        score = np.zeros(len(X))
        if "linear_weights" in arrays:
            score += standardise(summarise(X), arrays["linear_scaling"]) @ arrays["linear_weights"]
        if "convolution_weights" in arrays:
            responses = convolve(X.hourly, scaling, arrays["kernels"])
            score += standardise(responses, arrays["convolution_scaling"]) @ arrays["convolution_weights"]
        if "lstm_weights" in arrays:
            stored = {name.removeprefix("network."): array for name, array in arrays.items() if "network." in name}
            network = new_lstm(self._lstm, self.seed).set_weights(stored)
            score += arrays["lstm_weights"] * lstm_scores(network, X.hourly, scaling, self._lstm.span)
        return score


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


def _shares(correlations: dict[str, float], people: int) -> dict[str, float]:
    log_likelihood = -people / 2 * np.log1p(-(np.clip(list(correlations.values()), 0, 0.999) ** 2))
    weights = np.exp(TEMPERING * (log_likelihood - log_likelihood.max()))
    weights[weights < MIN_WEIGHT] = 0
    return {name: float(share) for name, share in zip(correlations, weights / weights.sum(), strict=True) if share}


def _best_ridge(
    features: Floats, view: Floats, y: Ints, rounds: Rounds, path: Callable[[Floats, Ints], Floats]
) -> tuple[Floats, Floats]:
    """The out-of-fold scores under the best penalty, and the weights on all rows. `view` scales each feature."""
    used = view > 0
    design = (features * view)[:, used]
    scores = np.zeros((len(y), len(PENALTIES)))
    for folds in rounds:
        for train, test in folds:
            scores[test] += (design[test] - design[train].mean(axis=0)) @ path(design[train], y[train])
    best = int(np.argmax([_correlation(column, y) for column in scores.T]))
    weights = np.zeros(len(view))
    weights[used] = path(design, y)[:, best] * view[used]
    return scores[:, best] / len(rounds), weights


def _adaptive_ridge_path(X: Floats, y: Ints) -> Floats:
    """A feature is penalised less the more it varies with the label, which suits a signal that lies in few."""
    relevance = np.abs((y - y.mean()) @ X)
    return np.asarray(_ridge_path(X * relevance, y) * relevance[:, None])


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
