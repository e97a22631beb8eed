"""Quick versions of the studies that are built to fool the screening's verdict."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from benchmarks.accuracy import verdicts_screen as studies
from benchmarks.accuracy.verdicts_screen import says_sensors_helped
from diurna.core.errors import DiurnaError
from diurna.report import screen_tables
from diurna.report.numbers import named_interval
from diurna.tasks.screen.baselines import WITH_SENSORS
from diurna.tasks.screen.lift import lift_figures
from diurna.tasks.screen.run import run_screen


def alone(result):
    return {name: auc["value"] for name, auc in result.metrics["without_sensors"]["models"].items()}


def small_study(people=24, **columns):
    cases = np.arange(people) % 2
    channels = [{"temp_c": values} for values in studies.levels(np.random.default_rng(0), cases, False, 33, 0.3)]
    return studies.features_in_memory(pd.DataFrame(columns, range(people)), cases, channels, studies.settings_of(0))


def test_a_named_category_is_in_the_baseline():
    result = studies.site_among_covariates(0, False, people=100)
    assert alone(result)["clinic"] > 0.65
    assert not says_sensors_helped(result)


def test_a_misspelt_covariate_is_an_error():
    with pytest.raises(DiurnaError, match=r"screen\.covariates names 'clinik'.*is it 'clinic'"):
        run_screen(small_study(clinic="north"), studies.settings_of(0, covariates=["clinik"]))


def test_a_sites_devices_are_no_help_within_a_site_or_at_a_new_one():
    result = studies.device_offset(0, False)
    assert result.metrics["auc"]["value"] > 0.65
    assert not says_sensors_helped(result)
    assert all(result.metrics[name]["auc"]["low"] < 0.5 for name in ("within_site", "site_held_out"))
    assert not result.tables["diurnal_differences"]["found"].any()
    assert [row["Site"] for row in screen_tables.sites(result.metrics)] == ["All sites", "north", "south"]
    south = result.heldout[::2]
    expected = roc_auc_score(south["observed"], south["probability"])
    assert result.metrics["within_site"]["sites"]["south"]["auc"]["value"] == pytest.approx(expected)


def test_a_real_effect_shows_through_a_sites_devices():
    result = studies.device_offset(0, True)
    assert says_sensors_helped(result)
    assert all(result.metrics[name]["sensor_lift"]["low"] > 0 for name in ("within_site", "site_held_out"))


def test_the_hours_of_wear_are_not_credited_to_the_heart():
    result = studies.hours_of_wear(0, False)
    assert min(result.metrics["auc"]["value"], alone(result)["wear of the device"]) > 0.7
    assert not says_sensors_helped(result)


def test_cases_with_no_probability_count_as_not_found():
    result = studies.cases_with_little_data(0, True, people=48)
    everyone, rows = result.metrics["all_assessments"], result.heldout
    assert (everyone["refused_cases"], everyone["cases"], everyone["refused_controls"]) == (12, 24, 0)
    assert everyone["sensitivity"]["value"] == pytest.approx(result.metrics["sensitivity"]["value"] / 2)
    assert everyone["auc"]["value"] == pytest.approx(roc_auc_score(rows["observed"], rows["probability"].fillna(1 / 3)))
    assert studies.states_the_share_found(result)


def test_an_affect_model_that_knows_each_heart_tells_the_screening_nothing(monkeypatch):
    monkeypatch.setattr("diurna.models.affect.forest.TREES", 15)
    result = studies.fingerprints(0, False)
    assert "p_sad_population" in result.metrics["series"]
    assert result.metrics["auc"]["value"] < 0.72
    assert not says_sensors_helped(result)


def test_a_sensor_that_only_repeats_the_earlier_score_is_no_help():
    rng, cases = np.random.default_rng(0), np.arange(40) % 2
    channels = [{"temp_c": values} for values in studies.levels(rng, 2 * cases, True, 33, 0.3)]
    settings = studies.settings_of(0, folds=2)
    features = studies.features_in_memory(pd.DataFrame(index=range(40)), cases, channels, settings)
    last = features.study.assessments
    assessments = pd.concat([last.assign(date=last["date"] - pd.Timedelta(days=30)), last])
    result = run_screen(replace(features, study=replace(features.study, assessments=assessments)), settings)
    assert result.metrics["auc"]["value"] > 0.9
    assert alone(result)["earlier scores"] == 1
    assert not says_sensors_helped(result)


def test_the_verdict_and_its_sentence_are_those_of_the_sensor_lift():
    for effect in (False, True):
        result = studies.site_among_covariates(0, effect, people=80)
        lift, gain = result.metrics["sensor_lift"], result.gains()["no_sensors"]
        assert (gain.value, gain.low, gain.high) == (lift["value"], lift["low"], lift["high"])
        assert says_sensors_helped(result) == (lift["low"] > 0) == effect
        assert named_interval(lift) in result.summary()[1]


def test_a_baseline_that_knows_nothing_is_at_chance_however_the_cases_fall_into_folds():
    result = run_screen(small_study(), studies.settings_of(0))
    assert result.heldout["threshold"].nunique() > 1
    assert alone(result)["wear of the device"] == 0.5


def lift_of(observed, with_sensors, screening_low=1.0, **baselines):
    scored = pd.DataFrame({"observed": np.asarray(observed, int), "person": range(len(observed))})
    models = pd.DataFrame(baselines | {WITH_SENSORS: with_sensors})
    return lift_figures(scored, models, {"low": screening_low}, 0)["sensor_lift"]


def test_the_lift_is_over_the_best_baseline_whatever_the_calibration():
    rng = np.random.default_rng(0)
    known, sensed = rng.normal(size=(2, 1000))
    observed = rng.random(1000) < expit(known + sensed)
    baselines = {"noise": rng.random(1000), "timid": expit(0.1 * known)}
    lift = lift_of(observed, expit(0.3 * (known + sensed) + 2), **baselines)
    assert lift["value"] == pytest.approx(roc_auc_score(observed, known + sensed) - roc_auc_score(observed, known))
    assert 0 < lift["low"] < lift["value"]
    assert lift_of(observed, expit(known + sensed), screening_low=0.49, **baselines)["low"] <= 0


def test_recalibrating_a_bent_baseline_is_no_help():
    rng = np.random.default_rng(0)
    known = rng.normal(size=1000)
    observed = rng.random(1000) < expit(2 * known)
    lift = lift_of(observed, expit(2 * known), bent=expit(known**5 / 50))
    assert lift["low"] <= 0
    assert lift["value"] == pytest.approx(0, abs=0.001)


def test_breaking_a_baselines_ties_by_a_hair_is_no_help():
    clinic, place = np.arange(400) % 2, np.arange(400) // 2 % 10
    observed, by_clinic = place < np.where(clinic, 7, 1), np.where(clinic, 0.7, 0.1)
    lift = lift_of(observed, by_clinic + np.where(place % 5 == 4, 0.08, 0) - 1e-4 * place, clinic=by_clinic)
    assert lift["value"] > 0.03
    assert lift["low"] <= 0


def test_a_few_people_who_were_all_ranked_rightly_leave_room_for_mistakes():
    ten, twenty = np.arange(10) % 2, np.arange(20) % 2
    assert lift_of(ten, ten)["low"] <= 0
    assert lift_of(twenty, twenty)["value"] == 0.5
    assert 0 < lift_of(twenty, twenty)["low"] < 0.4
