"""Associations as part of a study's run."""

from dataclasses import astuple

import numpy as np
import pandas as pd
import pytest

import diurna
from benchmarks.accuracy.associations import INSA_HYPOTHESES
from diurna.tasks.associations.inputs import Days
from tests.report.pages import text_of
from tests.studies import features_of, write_study


def daily_study(folder, toml=""):
    """Ten people's own daily columns. Stress is 2 points higher for each hour less of sleep in the night after."""
    rng, dates, recordings, reports = np.random.default_rng(0), pd.date_range("2024-03-01", periods=21), {}, []
    for person in "abcdefghij":
        sleep, screen = rng.normal(7, 1, 22), rng.normal(200, 30, 21)
        own = {
            "sleep_hours": sleep[:-1],
            "sleep_minutes": 60 * sleep[:-1],
            "Écran <b> (min)": screen,
            "stress": screen**0,
        }
        recordings[f"{person}/days.csv"] = pd.DataFrame(
            {"date": dates.date, "wear_minutes": rng.normal(900, 9, 21)} | own
        )
        reports.append(pd.DataFrame({"person": person, "date": dates, "stress": rng.normal(40 - 2 * sleep[1:], 1)}))
    write_study(folder, recordings, f'timezone = "UTC"\n{toml}')
    pd.concat(reports).to_csv(folder / "reports.csv", index=False)
    return folder


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return daily_study(tmp_path_factory.mktemp("associations") / "study", 'title = "Sleep & <stress>"')


def test_a_study_that_cannot_be_forecast_still_gets_its_associations(study, tmp_path, monkeypatch):
    monkeypatch.setattr("diurna.tasks.forecast.run.FEWEST_DATES", 99)
    results = diurna.run(study, tmp_path)
    assert (results.forecast, list(results.failures)) == (None, ["forecast"])
    effects = pd.read_csv(tmp_path / "associations/effects.csv")
    assert list(effects)[:10] == ["label", "feature", "lag_days", "level", "effect", "sd", "low", "high", "p", "q"]
    # Wear is allowed for, minutes of sleep copy its hours, and the sensor called stress never changes.
    assert effects["feature"].nunique() == 2
    best = effects.loc[effects["p"].idxmin()]
    assert best[["feature", "lag_days", "level"]].tolist() == ["sleep_hours_mean", 1, "within"]
    assert best["effect"] / best["sd"] == pytest.approx(-2, abs=0.3)
    assert results.quality["reason"].str.contains("says nearly the same as sleep").any()

    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert f"Within people, stress was {-best['per_unit']:.1f} points lower" in text_of(page, "answer")
    assert "for each rise of 1 h in sleep in the night after the rating." in text_of(page, "answer")
    assert "<h1>Sleep &amp; &lt;stress&gt;</h1>" in page
    assert page.index('id="associations"') < page.index('id="data"')
    assert "could not be drawn" not in page
    assert "_" not in text_of(page, "methods").partition("All settings")[0]
    assert "10 people with usable data, on 210 days" in text_of(page, "data")
    assert not (tmp_path / "model").exists()


def test_features_are_named_by_column_or_by_channel(study):
    features = features_of(study, {"associations": {"features": ["Sleep_Minutes", "sleep_hours_mean"]}})
    assert list(diurna.run_associations(features, features.study.settings).features) == [
        "sleep_minutes_mean",
        "sleep_hours_mean",
    ]
    with pytest.raises(diurna.DiurnaError, match="Did you mean 'sleep_hours_mean'"):
        diurna.run_associations(features, diurna.Settings(associations={"features": "sleep_hours_men"}))


def test_insas_two_effects_are_reproduced_when_the_model_is_set_alike(data):
    """The figures are those of a plain model with a random intercept and slope, on the published table."""
    rows = pd.read_csv(data / "insa/ema.csv").rename(columns={"ID": "person", "TotalSteps": "steps"})
    rows["date"] = pd.to_datetime(rows["ActivityDate"], unit="D")
    nights = rows[["person"]].assign(date=rows["date"] + pd.Timedelta(days=1), minutes_asleep=rows["TST"])
    settings = {"allow_for": [], "intervals": "model", "hypotheses": INSA_HYPOTHESES}
    named = diurna.find_associations(rows.merge(nights, "outer"), ["stress", "mood"], [], settings).hypotheses
    found = {row.hypothesis: (row.per_unit, row.se / row.sd) for row in named.itertuples()}
    assert found["sleep"] == pytest.approx((-5.75, 1.61), rel=0.015)
    assert found["steps"] == pytest.approx((-0.0232e-3, 0.0045e-3), rel=0.015)


@pytest.mark.parametrize(
    ("feature", "expected"),
    [
        ("sleep_onset_h", ("time of falling asleep", "h", True, True)),
        ("sleep_midpoint_deviation_h", ("distance of sleep's timing from the usual", "h", True, False)),
        ("sleep_other_h", ("time in naps and further sleeps", "h", False, False)),
        ("sleeping_hr_bpm", ("heart rate", "bpm", True, False)),
        ("steps_0h_3h_sum", ("total steps (00:00 to 03:00)", "", True, False)),
        ("bedtime_hours_mean", ("bedtime", "h", True, True)),
        ("bedtime_hours_sd", ("variation in bedtime", "h", True, False)),
    ],
)
def test_a_feature_is_known_to_be_of_the_night_or_a_time_of_day(feature, expected):
    rows = pd.MultiIndex.from_product([["a"], pd.date_range("2024-03-01", periods=2)], names=["person", "date"])
    table = pd.DataFrame({feature: 1.0, "bedtime_hours_mean": 1.0}, rows)
    days = Days(table, table, pd.DataFrame(), {}, diurna.Catalogue(["bedtime_hours"]))
    assert astuple(days.describe(feature)) == expected


def test_an_empty_list_of_features_is_not_taken_for_a_lack_of_them(study):
    result = diurna.run_associations(features_of(study), {"associations": {"features": []}})
    assert result.summary() == ["No association was tested, since associations.features is empty."]
