"""The screening classifier: cross-validation over people weighs its components, and calibrates their blend."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from diurna.core.arrays import Array, Floats, Ints, matmul, namespace
from diurna.core.errors import DiurnaError
from diurna.models.contract import Model
from diurna.models.contract.screen import FeatureWeight, ScreenComponent
from diurna.models.episode.format_1 import read_classifier
from diurna.models.episode.logistic import Logistic
from diurna.models.episode.ridge import blend_shares, correlation, unexplained
from diurna.models.histories import Histories
from diurna.models.registry import MODELS, model_class
from diurna.models.scaling import Scaler
from diurna.models.splits import repeated_person_folds
from diurna.models.state import Migrations
from diurna.settings.screen import LstmSettings

# With this many people for each covariate, those that do not matter cost next to nothing.
PEOPLE_A_COVARIATE = 50


@dataclass(eq=False)
class EpisodeClassifier(Model):
    """The probability of a depressive episode, from the days before a date.

    `X` is `Histories`, whose inputs may have any unit, and `y` is 1 for a case and 0 for a control. A missing hour is
    interpolated, a missing day is skipped, and an input that is missing throughout counts as the training mean.

    Parameters
    ----------
    families : sequence of str
        The family of each series and then each measure. Each family is also tried alone.
    candidates : sequence of str
        The components to blend, of "linear", "convolution" and "lstm". Beside others, the LSTM needs 200 people.
    lstm : LstmSettings, optional
        The size of the LSTM, and how it is trained.
    seed : int
        Fixes the inner folds and the components' random weights.
    parts : sequence of str
        For each input, the part of its family that it belongs to, or "". Each part is tried alone too.

    Attributes
    ----------
    selection_ : dict of str to float
        For each variant of each component, its correlation with the label on the inner folds, given the covariates.
    shares_ : dict of str to float
        The weights of the variants that were kept. `choice_` names the best.
    components_, component_shares_ : dict
        The fitted components that were kept, and their weights.
    prevalence_ : float
        The share of cases in training.

    Examples
    --------
    >>> import numpy as np
    >>> from diurna import EpisodeClassifier, Histories
    >>> rng, y = np.random.default_rng(0), np.arange(60) % 2
    >>> heart_rate_bpm = rng.normal(70 + 5 * y[:, None, None, None], 3, (60, 7, 1, 16))
    >>> X = Histories(heart_rate_bpm, np.empty((60, 7, 0)), np.empty((60, 0)))
    >>> EpisodeClassifier().fit(X[:40], y[:40]).score(X[40:], y[40:])
    1.0
    """

    migrations: ClassVar[Migrations] = {1: read_classifier}
    classes_: ClassVar[Ints] = np.array([0, 1])

    families: Sequence[str] = field(default=(), repr=False)
    candidates: Sequence[str] = ("linear", "convolution")
    lstm: LstmSettings | None = field(default=None, repr=False)
    seed: int = 0
    parts: Sequence[str] = field(default=(), repr=False)
    selection_: dict[str, float] = field(init=False, repr=False)
    shares_: dict[str, float] = field(init=False, repr=False)
    components_: dict[str, ScreenComponent] = field(init=False, repr=False)
    component_shares_: dict[str, float] = field(init=False, repr=False)
    calibration_: Logistic = field(init=False, repr=False)
    prevalence_: float = field(init=False, repr=False)

    def fit(self, X: Histories, y: ArrayLike, people: ArrayLike | None = None, totals: ArrayLike | None = None) -> Self:
        """`people` only keeps each person's cases on one side of the inner splits.

        `totals` are the questionnaire's scores that `y` was cut from, with none missing. They say more than the label
        does, so the components learn from them. The probability is still that of `y`.
        """
        self.fit_scores(X, y, people, totals)
        return self

    def fit_scores(
        self, X: Histories, y: ArrayLike, people: ArrayLike | None = None, totals: ArrayLike | None = None
    ) -> Floats:
        """Fit, and return what `decision_scores` gave each case while it was out of the inner folds' training."""
        labels = np.asarray(y, dtype=np.int64)
        person = np.arange(len(X)) if people is None else pd.factorize(np.asarray(people))[0]
        if min(len(np.unique(person[labels == label])) for label in (0, 1)) < 2:
            raise DiurnaError("A screening model needs at least 2 people who are cases (1) and 2 who are not (0).")
        target = np.asarray(labels if totals is None else totals, dtype=float)
        scores = self._learn(X, labels, person, target if correlation(target, labels) >= 0 else -target)
        self.prevalence_ = float(labels.mean())
        return scores

    def decision_scores(self, X: Histories) -> Floats:
        """The blend of the components, before the covariates and the calibration. Higher speaks for a case."""
        self.require_fitted()
        return np.asarray(sum(component.predict(X) for component in self.components_.values()))

    def predict_proba(self, X: Histories) -> Floats:
        """(case, 2): the probabilities of a control and of a case."""
        self.require_fitted()
        probability = self._probability(X)
        return np.column_stack([1 - probability, probability])

    def predict(self, X: Histories) -> Ints:
        """1 where a case is likelier than it was in training, which balances sensitivity and specificity."""
        return (self.predict_proba(X)[:, 1] >= self.prevalence_).astype(np.int64)

    def score(self, X: Histories, y: ArrayLike) -> float:
        """The accuracy of `predict`."""
        return float(np.mean(self.predict(X) == np.asarray(y)))

    @property
    def choice_(self) -> str:
        return max(self.shares_, key=self.shares_.__getitem__)

    def graph_probability(self, X: Histories) -> Array:
        """The probability of one case in an ONNX graph."""
        return self._calibrated([matmul(one.graph_features(X), one.weights_) for one in self.components_.values()], X)

    def input_shares(self, series: int, measures: int) -> Floats:
        """The share of the model's weight that rests on each series and then each measure."""
        shares = [one.input_shares(series, measures) for one in self.components_.values()]
        return np.asarray(np.dot([self.component_shares_[name] for name in self.components_], shares))

    def explain(self, series: int, measures: int) -> list[FeatureWeight]:
        """The change in log odds for one SD of each feature that a reader can interpret."""
        return [
            row._replace(weight=row.weight * self.calibration_.weights[0] / self.calibration_.scaler.sd[0])
            for component in self.components_.values()
            for row in component.explain(series, measures)
        ]

    def components_to_try(self, X: Histories, people: int) -> dict[str, ScreenComponent]:
        """Those `candidates` that suit the data or, if none does, the components that do. They are not yet fitted."""
        asked = {model_class("screen", name) for name in self.candidates}
        kinds = {name: model_class("screen", name) for name in MODELS["screen"]}
        suited = {
            name: kind
            for name, kind in kinds.items()
            if (X.n_series or not kind.needs_series) and (people >= kind.min_people or asked == {kind})
        }
        chosen = {name: kind for name, kind in suited.items() if kind in asked} or suited
        given = {name: value for name, value in self.get_params().items() if value is not None}
        return {
            name: kind(**{one.name: given[one.name] for one in fields(kind) if one.name in given})
            for name, kind in chosen.items()
        }

    def _learn(self, X: Histories, y: Ints, person: Ints, target: Floats) -> Floats:
        people, folds = int(person.max()) + 1, repeated_person_folds(y, person, self.seed)
        X = replace(X, covariates=_affordable(X.covariates, target, people))
        components = self.components_to_try(X, people)
        tried = {
            f"{name} ({label})" if label else name: (name, variant)
            for name, component in components.items()
            for label, variant in component.cross_validate(
                X, target if component.learns_totals else y, person, folds
            ).items()
        }
        *left, own_target = unexplained(
            np.column_stack([*(one.scores for _, one in tried.values()), target]), X.covariates
        ).T
        own_scores = dict(zip(tried, left, strict=True))
        self.selection_ = {title: correlation(scores, own_target) for title, scores in own_scores.items()}
        shares = zip(tried, blend_shares(list(self.selection_.values()), people), strict=True)
        self.shares_, self.component_shares_ = {title: float(share) for title, share in shares if share}, {}
        blend, weights = np.zeros(len(X)), dict[str, Floats]()
        for title, share in self.shares_.items():
            name, variant = tried[title]
            factor = share / max(own_scores[title].std(), 1e-12)
            blend += factor * variant.scores
            weights[name] = weights.get(name, 0) + factor * variant.weights
            self.component_shares_[name] = self.component_shares_.get(name, 0) + share
        self.components_ = {name: components[name].refit(X, y, person, weights[name]) for name in weights}
        self.calibration_ = Logistic.fit(np.column_stack([blend, X.covariates]), y, doubtful_from=1)
        return blend

    def _probability(self, X: Histories) -> Array:
        return self._calibrated([self.decision_scores(X)], X)

    def _calibrated(self, scores: list[Array], X: Histories) -> Array:
        blend: Array = sum(scores)
        return self.calibration_.probability(namespace(blend).concat([blend[:, None], X.covariates], axis=1))

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags

        tags = super().__sklearn_tags__()
        tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags(multi_class=False)
        return tags


def _affordable(covariates: Floats, target: Floats, people: int) -> Floats:
    """In a small study, a covariate is blanked unless it goes with the target by Schwarz's criterion."""
    if people >= PEOPLE_A_COVARIATE * covariates.shape[1]:
        return covariates
    r = np.array([correlation(column, target) for column in Scaler.fit(covariates).transform(covariates).T])
    return np.where(people * r**2 > np.log(people), covariates, 0)
