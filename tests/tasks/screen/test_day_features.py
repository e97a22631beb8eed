import numpy as np
import pandas as pd

import diurna
from tests.studies import series, write_study


def test_the_days_family_brings_any_day_feature_to_the_screening(tmp_path):
    """Cases differ only in how much their temperature varies from minute to minute, which no hourly mean shows."""
    rng, people = np.random.default_rng(0), [f"p{number}" for number in range(24)]
    is_case = np.arange(24) % 2
    recordings = {}
    for person, case in zip(people, is_case, strict=True):
        hourly = np.repeat(rng.normal(33, 0.1, 72), 60)
        recordings[f"{person}/t.parquet"] = series("2024-01-01", 4320, temp_c=hourly + np.tile([1, -1], 2160) * case)
    recordings["p0/t.parquet"] = recordings["p0/t.parquet"].iloc[np.arange(4320) % 1440 < 5]
    study = write_study(tmp_path, recordings)
    pd.DataFrame({"person": people, "date": "2024-01-04", "phq9": 2 + 14 * is_case}).to_csv(
        study / "assessments.csv", index=False
    )
    features = diurna.build_features(diurna.open_study(study, {"screen": {"use": ["days"], "days": 3, "folds": 3}}))
    result = diurna.run_screen(features, features.study.settings)
    metrics = result.metrics

    # Five minutes do not describe a day.
    assert result.heldout.set_index("person")["reason"]["p0"].startswith("too little data: 0 of the 3 days")
    assert metrics["refused"] == 1
    assert "temp_c_10h_17h_sd" in metrics["measures"]
    assert not [name for name in metrics["measures"] if features.catalogue.day(name).is_wear]
    assert metrics["auc"]["value"] > 0.9
