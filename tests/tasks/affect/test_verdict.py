"""Quick forms of the simulated studies of benchmarks/accuracy/verdicts_affect.py, and a study with two sites."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from benchmarks.accuracy import verdicts_affect as studies
from diurna.tasks.affect.scoring import count_lost

QUICK = {"models": ["linear"], "features": ["core"], "scalings": ["centred"], "folds": 3}


def outcomes(result):
    return {name: gain.outcome for name, gain in result.gains("affect").items()}


@pytest.mark.parametrize("session", [studies.stress_loses_beats, studies.mostly_zero, studies.one_common_label])
def test_a_real_effect_is_found(session):
    result = studies.evaluate(session, 0, True, QUICK)
    assert outcomes(result)["no_sensors"] == outcomes(result)["guessing"] == "better"
    if session is studies.one_common_label:
        own = result.metrics["affect"]["norms"]["individual"]
        assert result.main_metric("affect") == "auc"
        assert own["evenly_weighted"]["balanced_accuracy"]["value"] > 0.68


def test_lost_beats_are_no_physiology():
    metrics = studies.evaluate(studies.stress_loses_beats, 0, False, QUICK).metrics["affect"]
    assert metrics["score"]["value"] > 0.75
    assert metrics["no_physiology"]["signal_quality"]["value"] > 0.75
    assert metrics["sensor_lift"]["value"] < 0.03
    assert metrics["lift_over_heart_rate"]["value"] < 0.03


def test_a_label_that_is_mostly_zero_meets_the_best_constant():
    result = studies.evaluate(studies.mostly_zero, 0, False, QUICK)
    metrics, rows = result.metrics["affect"], result.tables["heldout_by_norm"].query("norm == 'individual'")
    assert result.guessing_score("affect") == pytest.approx(rows["observed"].abs().mean())
    assert metrics["no_physiology"]["constant_mean"]["value"] > 1.25 * result.guessing_score("affect")
    assert abs(metrics["sensor_lift"]["value"]) < 0.05
    assert rows["predicted"].min() >= 0


def test_a_common_label_alone_earns_nothing():
    metrics = studies.evaluate(studies.one_common_label, 0, False, QUICK).metrics["affect"]
    assert metrics["norms"]["individual"]["accuracy"]["value"] > 0.8
    assert metrics["sensor_lift"]["value"] < 0.1


def test_the_hour_is_no_physiology():
    metrics = studies.evaluate(studies.stress_rises_through_the_afternoon, 0, False, QUICK).metrics["affect"]
    assert metrics["score"]["value"] > 0.6
    assert metrics["no_physiology"]["wear"]["value"] > 0.6
    assert metrics["sensor_lift"]["value"] < 0.03


@pytest.mark.parametrize("effect", [False, True])
def test_the_drift_of_the_skin_is_no_physiology(effect):
    result = studies.evaluate(studies.stress_comes_last, 0, effect, QUICK | {"features": ["sensors"]})
    metrics = result.metrics["affect"]
    assert min(metrics["score"]["value"], metrics["timetable"]["value"]) > 0.95
    assert metrics["beyond_drift"] == ["beats"] * effect
    assert (outcomes(result)["no_sensors"] == "better") == effect


def test_a_site_that_the_heartbeats_give_away_earns_nothing():
    people = pd.DataFrame({"site": ["north", "south"] * 12}, [f"p{n:02}" for n in range(24)])
    turns = iter(range(24))

    def session(rng):
        """In the south most windows are stress, and the rate varies far more, whatever the label."""
        south = next(turns) % 2
        stress = rng.random(studies.WINDOWS) < (0.8 if south else 0.2)
        return studies.Plan(np.where(stress, "stress", "rest"), south * rng.choice([-1, 1], studies.WINDOWS))

    result = studies.evaluate(session, 0, True, QUICK | {"models": ["svm"]}, people)
    metrics = result.metrics["affect"]
    assert metrics["norms"]["individual"]["auc"]["value"] > 0.68
    assert metrics["sensor_lift"]["value"] < 0.1
    assert {"site", "signal_quality"} < set(metrics["no_physiology"])
    for found in metrics["sites"].values():
        assert found["people"] == 12
        assert found["within"]["score"]["value"] < 0.7
        assert found["held_out"]["score"]["value"] < 0.7


def test_what_was_lost_is_counted_by_label():
    start = pd.Timestamp("2024-03-01 10:00")
    ends = start + pd.to_timedelta([180, 60, 89, 90], "s")
    segments = pd.DataFrame({"start": start, "end": ends, "label": ["rest", "sad", "sad", "sad"]})
    windows = pd.DataFrame({"label": ["rest", "rest", "sad"], "reason": ["", "exercise", "no beats"]})
    assert count_lost(segments, windows, 90) == {
        "rest": {"segments": 1, "too_short": 0, "windows": 2, "refused": 1, "exercise": 1},
        "sad": {"segments": 3, "too_short": 2, "windows": 1, "refused": 1, "exercise": 0},
    }


def test_people_with_unlike_shares_of_a_label_do_not_rank_the_windows_backwards():
    shares = iter([1] + [0.01] * 23)

    def session(rng):
        return studies.Plan(np.where(rng.random(studies.WINDOWS) < next(shares), "stress", "rest"), 0)

    result = studies.evaluate(session, 0, False, QUICK | {"features": ["rate"], "folds": 4})
    rows = result.tables["heldout_by_norm"].query("norm == 'individual'")
    assert roc_auc_score(rows["observed"] == "stress", rows["p_stress"]) < 0.3
    assert result.metrics["affect"]["norms"]["individual"]["auc"]["value"] == pytest.approx(0.5, abs=0.15)
