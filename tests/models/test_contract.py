"""What every model in the registry must do.

The module in `contract/` for each role gives `build(name)`, an unfitted model; `example()`, an X and a y with a planted
truth; `check_recovers(predictions)`; and `exported_predictions(model, X)`, from the model's graph in ONNX Runtime.
"""

from importlib import import_module

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from diurna.core.errors import DiurnaError
from diurna.features.catalogue import Catalogue
from diurna.models.contract.forecast import Forecaster
from diurna.models.panel import Panel
from diurna.models.registry import MODELS
from diurna.models.terms import add_up
from diurna.report.sentences.terms import describe_part


@pytest.fixture(scope="module", params=[(role, name) for role in MODELS for name in MODELS[role]], ids="-".join)
def fitted(request):
    role, name = request.param
    cases = import_module(f"tests.models.contract.{role}")
    X, y = cases.example()
    model = cases.build(name).fit(X, y)
    return cases, model, X, y, model.predict(X)


def test_it_finds_a_planted_truth_and_a_forecaster_can_explain_it(fitted):
    cases, model, X, _, predictions = fitted
    cases.check_recovers(predictions)
    if isinstance(model, Forecaster):
        parts = model.explain(Panel(X), np.full(len(X), np.nan))
        np.testing.assert_allclose(add_up(parts), predictions, rtol=1e-5)
        assert all(describe_part(term, True, Catalogue(), {}) for part in parts for term in part.labels)


def test_it_predicts_the_same_after_saving_and_loading(fitted, tmp_path):
    _, model, X, _, predictions = fitted
    model.save(str(tmp_path / "new folder"))
    loaded = type(model).load(str(tmp_path / "new folder"))
    np.testing.assert_array_equal(loaded.predict(X), predictions)
    assert {path.suffix for path in (tmp_path / "new folder").iterdir()} <= {".json", ".safetensors"}
    assert len(repr(loaded)) < 500


def test_a_clone_is_unfitted_and_learns_the_same_in_a_pipeline(fitted):
    _, model, X, y, predictions = fitted
    with pytest.raises(DiurnaError, match="not fitted"):
        clone(model).predict(X)
    pipeline = make_pipeline(FunctionTransformer(), clone(model)).fit(X, y)
    np.testing.assert_allclose(pipeline.predict(X), predictions, rtol=1e-6, atol=1e-6)


def test_its_graph_predicts_the_same(fitted):
    cases, model, X, _, predictions = fitted
    np.testing.assert_allclose(cases.exported_predictions(model, X), predictions, rtol=1e-3, atol=2e-3)
