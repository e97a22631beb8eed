"""Forecasters that are not Diurna's: the one that CONTRIBUTING.md adds, and a user's scikit-learn regressor."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.decomposition import PCA
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline

import diurna
import diurna.models
from diurna.core.errors import DiurnaError
from diurna.models.own_sensor_model import OwnSensorModel
from diurna.models.personal import PersonalForecaster
from diurna.models.registry import MODELS
from diurna.settings import make_settings
from diurna.tasks.forecast.run import run_forecast
from tests.models.contract import forecast as cases
from tests.tasks.forecast.helpers import only

CRAFTED = {"features": "crafted"}


def test_the_guide_adds_a_forecaster_in_two_files(small, tmp_path, monkeypatch):
    guide = (Path(__file__).parents[3] / "CONTRIBUTING.md").read_text(encoding="utf-8")
    module, line = re.findall(r"```\w+\n(.*?)```", guide.partition("## Add a forecaster")[2], re.DOTALL)[:2]
    (tmp_path / "yesterday.py").write_text(module)
    monkeypatch.setattr(diurna.models, "__path__", [*diurna.models.__path__, str(tmp_path)])
    monkeypatch.setitem(MODELS["forecast"], *json.loads("{" + line.strip().rstrip(",") + "}").popitem())

    X, y = cases.example()
    model = cases.build("yesterday").fit(X, y)
    cases.check_recovers(model.predict(X))
    np.testing.assert_allclose(cases.exported_predictions(model, X), model.predict(X), atol=1e-3)

    study, out = small.study.path, tmp_path / "out"
    results = diurna.run(study, out, {"forecast": CRAFTED | {"model": "yesterday"}})
    heldout = results.forecast.heldout
    highest = heldout.loc[heldout["forecast"].idxmax(), ["person", "date", "label"]]
    parts = results.forecast.model_before_cut.contributions(results.features, *highest)
    assert {"the study's typical answer", "your total steps (yesterday)"} <= set(parts["words"])
    replayed = diurna.predict(out / "model_before_cut", study).forecasts
    replayed = heldout[["person", "date", "label"]].merge(replayed)
    np.testing.assert_allclose(replayed["forecast"], heldout["forecast"])
    assert "forecast-0.onnx" in diurna.export(out / "model", tmp_path / "phone").graphs


def test_an_own_pipeline_that_refuses_nan_finds_a_planted_effect():
    X, y = cases.example()
    own = OwnSensorModel(PersonalForecaster(), make_pipeline(PCA(), Ridge()), 2, []).fit(X, y)
    cases.check_recovers(own.predict(X, y))
    assert not hasattr(own.estimator[-1], "coef_")
    with pytest.raises(DiurnaError, match="no ONNX graph"):
        own.for_export(None)


def test_an_own_regressor_gets_our_split_and_baselines(small):
    features, settings = only(small, "stress"), make_settings({"forecast": CRAFTED})
    ours, blind = run_forecast(features, settings), run_forecast(features, settings, DummyRegressor())
    same = ["person", "date", "observed"]
    pd.testing.assert_frame_equal(blind.heldout[same], ours.heldout[same])
    assert abs(blind.metrics["stress"]["sensor_lift"]["value"]) < 0.5


@pytest.mark.parametrize(
    ("estimator", "message"),
    [(LogisticRegression(), "needs a scikit-learn regressor"), (Ridge, "regressor"), (Ridge(-1), "Ridge could not be")],
)
def test_an_unfit_estimator_is_named(estimator, message):
    with pytest.raises(DiurnaError, match=message):
        OwnSensorModel(PersonalForecaster(), estimator, 2, []).fit(*cases.example())
