import numpy as np
import pandas as pd
import pytest

import diurna
from tests.studies import series, write_study

PLAN = {"task": "autoencoder", "settings": {"forecast": {"features": "pca"}}}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """No labels. Each day is a level and a wave, with noise of a known size that grows at the cut, on day 12."""
    rng, wave = np.random.default_rng(0), np.sin(np.linspace(0, 2 * np.pi, 1440))
    noise_sd, recordings = np.where(np.arange(20) < 12, 0.05, 0.2)[:, None], {}
    for person in "abc":
        days = rng.normal(33, 1, (20, 1)) + rng.normal(0, 1, (20, 1)) * wave + rng.normal(0, noise_sd, (20, 1440))
        recordings[f"{person}/temp.parquet"] = series("2024-01-01", days.size, temp_c=days.ravel())
    return write_study(tmp_path_factory.mktemp("unlabelled"), recordings)


def test_later_days_are_rebuilt_down_to_their_noise_and_scales_are_never_mixed(study, tmp_path):
    comparison = diurna.compare(study, PLAN | {"grid": {"autoencoder.scale_daily": [False, True]}}, tmp_path)
    assert list(comparison.scores["outcome"]) == ["temp_c (°C)", "temp_c (0-1 scale)"]
    assert comparison.differences.empty
    assert comparison.scores["error"][0] == pytest.approx(0.2**2, rel=0.05)
    assert list(comparison.reconstruction["days"]) == [36, 36]
    heldout = pd.read_csv(tmp_path / "variants/1/heldout.csv")
    assert (heldout["date"].min(), len(heldout)) == ("2024-01-13", 24)


def test_a_variant_with_no_encoder_fails_alone(study):
    comparison = diurna.compare(study, PLAN | {"grid": {"forecast.features": ["crafted", "pca"]}})
    assert "Set forecast.features" in comparison.failures["forecast.features=crafted"]
    assert len(comparison.scores) == 1
