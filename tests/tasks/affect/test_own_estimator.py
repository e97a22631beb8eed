import numpy as np
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.decomposition import PCA
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import PoissonRegressor
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC, LinearSVC

import diurna
from diurna.core.errors import DiurnaError
from diurna.models.affect.own import OwnScorer
from diurna.settings import make_settings
from diurna.study.simulation.study import simulate_study
from diurna.tasks.affect.graph import for_export
from diurna.tasks.affect.run import run_affect
from tests.models.contract.affect import check_recovers, example

QUICK = {"affect": {"models": ["linear"], "features": ["core"], "scalings": ["centred"], "folds": 3}}


class Highest(ClassifierMixin, BaseEstimator):
    """A classifier that has nothing but `predict`."""

    def fit(self, X, y):
        return self

    def predict(self, X):
        return X[:, :3].argmax(axis=1)


@pytest.mark.parametrize(
    "estimator",
    [KNeighborsClassifier(), LinearSVC(), make_pipeline(SVC(decision_function_shape="ovo")), Highest()],
    ids=str,
)
def test_any_classifier_takes_missing_values_and_is_left_unfitted(estimator):
    (X, y), before = example(), set(vars(estimator))
    check_recovers(OwnScorer(3, estimator=estimator).fit(X, y).predict(X))
    assert set(vars(estimator)) == before


def test_a_regressor_gets_the_scales_own_numbers():
    X = np.random.default_rng(0).normal(size=(200, 1))
    scorer = OwnScorer(estimator=PoissonRegressor(alpha=0)).fit(X, np.exp(1 + X[:, 0] / 2))
    np.testing.assert_allclose(scorer.predict(X), np.exp(1 + X / 2), rtol=0.01)


@pytest.mark.parametrize("estimator", [PoissonRegressor(), SVC, "svm"], ids=str)
def test_what_is_no_classifier_is_refused(estimator):
    with pytest.raises(DiurnaError, match="needs a scikit-learn classifier"):
        OwnScorer(2, estimator=estimator)


def test_a_run_scores_and_reports_it_beside_our_baseline_and_never_stores_it(tmp_path):
    simulate_study(tmp_path / "study", ["segments"], people=9, days=1)
    results = diurna.run(tmp_path / "study", tmp_path / "out", QUICK, estimators={"affect": LinearSVC()})
    assert "a scikit-learn LinearSVC on a core set" in (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert not (tmp_path / "out/model").exists()
    with pytest.raises(DiurnaError, match="evaluated, but not stored"):
        results.affect.model.save(tmp_path / "model")
    with pytest.raises(DiurnaError, match="cannot be exported"):
        for_export(results.affect.model.tasks["arousal"], exact=True)

    blind = run_affect(results.features, results.features.study.settings, estimator=DummyClassifier())
    good, blind = (one.metrics["arousal"]["norms"]["individual"] for one in (results.affect, blind))
    assert good["accuracy"]["value"] > 0.85
    assert blind["accuracy"]["value"] < 0.65
    assert blind["heart_rate"]["accuracy"] == good["heart_rate"]["accuracy"]

    settings = make_settings({"affect": QUICK["affect"] | {"features": ["rate", "core"]}})
    reduced = run_affect(results.features, settings, estimator=make_pipeline(PCA(3), LinearSVC()))
    assert set(reduced.tables["candidates"]["features"]) == {"core"}
    assert reduced.metrics["arousal"]["norms"]["individual"]["accuracy"]["value"] > 0.85
