import numpy as np
import pandas as pd

import diurna
from diurna.tasks.screen.inputs import gather
from tests.studies import features_of, series, write_study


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


def test_a_history_has_each_earlier_day_in_its_place_and_nothing_that_was_withheld(tmp_path):
    """The counts of a day are its number in the month, times 100 or 101. The 4th was not recorded."""
    table = series("2024-01-01", 6 * 1440, activity=np.repeat(np.arange(1, 7), 1440) * np.tile([100, 101], 3 * 1440))
    features = features_of(write_study(tmp_path, {"a/t.parquet": table[table["time"].dt.day != 4]}))
    rows = pd.DataFrame({"person": "a", "date": pd.to_datetime(["2024-01-03", "2024-01-06"]).as_unit("ns")})
    settings = features.study.settings.screen.model_copy(update={"days": 4})

    def assert_days(features, expected):
        histories, inputs, _, _ = gather(features, rows, settings, None)
        daily = histories.daily[:, :, inputs.measures.index(("rhythm", "activity_log_of_mean"))]
        for logs in (daily, histories.hourly[:, :, 0, 0]):
            np.testing.assert_allclose(np.expm1(logs) / 100.5, expected, rtol=1e-4)

    assert_days(features, [[np.nan, np.nan, 1, 2], [2, 3, np.nan, 5]])
    withheld = features.without({"a": {"activity": {pd.Timestamp("2024-01-02")}}})
    assert_days(withheld, [[np.nan, np.nan, 1, np.nan], [np.nan, 3, np.nan, 5]])


def test_a_history_is_the_same_whichever_others_are_gathered_with_it(tmp_path):
    """a's steps come by the minute and later once a day. b has only two readings of temperature a day."""
    by_minute, once_a_day = series("2024-01-01", 2880, steps=np.ones(2880)), series("2024-01-04", 1, steps=[5000.0])
    readings = series("2024-01-01", 2880, temp_c=np.full(2880, 36.5)).iloc[300::720]
    files = {"a/minutes.parquet": by_minute, "a/daily.parquet": once_a_day, "b/t.parquet": readings}
    features = features_of(write_study(tmp_path, files))
    dates = pd.to_datetime(["2024-01-03", "2024-01-05", "2024-01-03"]).as_unit("ns")
    rows = pd.DataFrame({"person": ["a", "a", "b"], "date": dates})
    settings = features.study.settings.screen.model_copy(update={"days": 2, "use": ("channels", "days")})
    histories, inputs, _, _ = gather(features, rows, settings, None)

    def measure(*key):
        return histories.daily[:, :, inputs.measures.index(key)]

    unknown = [np.nan, np.nan]
    np.testing.assert_array_equal(measure("days", "steps_sum"), [[1440, 1440], unknown, unknown])
    np.testing.assert_array_equal(measure("channels", "steps_sum"), [unknown, [np.nan, 5000], unknown])
    np.testing.assert_array_equal(measure("channels", "temp_c_mean"), [unknown, unknown, [36.5, 36.5]])
    for row in range(3):
        alone = gather(features, rows.iloc[[row]], settings, None, inputs)[0]
        np.testing.assert_array_equal(alone.daily[0], histories.daily[row])
        np.testing.assert_array_equal(alone.hourly[0], histories.hourly[row])


def test_the_days_family_has_the_heart_features_of_people_with_rr_intervals(tmp_path):
    diurna.simulate_study(tmp_path, ["cohort"], people=1, days=14)
    features = features_of(tmp_path)
    rows = features.days[["person", "date"]].iloc[[3]]
    settings = features.study.settings.screen.model_copy(update={"days": 3, "use": ("days",)})
    histories, inputs, _, _ = gather(features, rows, settings, None)
    found = histories.daily[0, :, inputs.measures.index(("days", "waking_rmssd_ms"))]
    np.testing.assert_allclose(found, features.days["waking_rmssd_ms"][:3], rtol=1e-6)
