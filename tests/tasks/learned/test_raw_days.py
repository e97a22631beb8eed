import numpy as np
import pyarrow.parquet as pq
import pytest

from diurna.features.study import build_features
from diurna.settings import make_settings
from diurna.study.folder import open_study
from diurna.study.simulation.study import simulate_study
from diurna.tasks.forecast.run import run_forecast
from diurna.tasks.learned.encoder import DayEncoder
from diurna.tasks.learned.plan import plan_channels
from examples.nurses import build_study


@pytest.fixture(scope="module")
def raw_study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wrist")
    simulate_study(folder, ("wrist",), people=2, days=40)
    # Conductance alone is enough, and much quicker to read.
    for path in folder.glob("recordings/*/*.parquet"):
        pq.write_table(pq.read_table(path, columns=["time", "eda_us"]), path, use_dictionary=False)
    return folder


# The paper's regression has 16 weights a person and almost no penalty, so it gains less from so few days.
@pytest.mark.parametrize(("preset", "rate_hz", "error_share"), [("default", 1 / 60, 0.8), ("paper", 8, 0.9)])
def test_the_planted_effect_is_recovered_from_learned_features_alone(raw_study, preset, rate_hz, error_share):
    small = {"epochs": 40} | ({"budget_s": 1} if preset == "default" else {})
    study = open_study(raw_study, {"preset": preset, "forecast": {"features": "temporal"}, "autoencoder": small})
    result = run_forecast(build_features(study), study.settings)
    learned = result.encoders["temporal"].reconstruction.iloc[0]
    assert (learned["method"], learned["rate_hz"]) == ("temporal", rate_hz)
    errors = result.heldout[["forecast", "without_sensors"]].sub(result.heldout["observed"], axis=0).abs().mean()
    assert errors["forecast"] < error_share * errors["without_sensors"]


def test_the_rate_is_the_highest_that_fits_the_budget(raw_study):
    features = build_features(open_study(raw_study))

    def rate_hz(budget_s):
        settings = make_settings({"autoencoder": {"budget_s": budget_s}})
        return plan_channels(features, features.days, "temporal", settings)[0][0].rate_hz

    low, middle, high = (rate_hz(budget_s) for budget_s in (1, 11, 100))
    assert 1 / 60 == low < middle < high == 8


def test_a_nurses_partial_days_train_at_the_devices_own_rate(data, tmp_path):
    (tmp_path / "source").mkdir()
    (tmp_path / "source" / "DF").symlink_to(data / "nurses" / "DF")
    build_study(tmp_path / "source", tmp_path / "study")
    features = build_features(open_study(tmp_path / "study"))
    settings = make_settings({"autoencoder": {"channels": ["eda_us"], "rate_hz": 8, "epochs": 10}})
    encoder = DayEncoder.fit(features, features.days, "temporal", settings)
    learned = encoder.reconstruction.iloc[0]
    assert (learned["method"], learned["rate_hz"], learned["features"]) == ("temporal", 4, 16)
    assert learned["model_error"] < learned["pca_error"] < learned["mean_day_error"]
    assert np.isfinite(encoder.transform(features)[encoder.columns]).all(axis=1).sum() == learned["days"]
