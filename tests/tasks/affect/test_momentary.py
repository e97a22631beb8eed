"""Simulated people who rate their stress eight times a day, each around a level of their own."""

import numpy as np
import pandas as pd
import pytest

import diurna
from diurna.core.errors import DiurnaError
from diurna.study.simulation.heartbeats import Heart, simulate_beats
from diurna.tasks.affect.labelled import labelled_windows

QUICK = {"models": ["linear"], "features": ["rate"], "scalings": ["centred"], "folds": 3}
SETTINGS = {"timezone": "Asia/Tokyo", "affect": QUICK | {"ratings": ["stress"], "minutes_before": 3}}
TIMES = pd.DatetimeIndex([f"2024-03-0{day} {hour}:00" for day in (1, 2, 3) for hour in range(10, 18)])


def write_study(folder, effect):
    rng, reports = np.random.default_rng(0), []
    for person in (f"p{n}" for n in range(8)):
        state = rng.normal(size=len(TIMES))
        starts_ns = (TIMES.tz_localize("Asia/Tokyo") - pd.Timedelta(minutes=3)).as_unit("ns").asi8
        beats = simulate_beats(Heart.draw(rng), starts_ns, 180, rng, arousal=0.3 * state)
        (own := folder / "recordings" / person).mkdir(parents=True)
        table = pd.DataFrame({"time": pd.to_datetime(beats.time_ns, utc=True), "rr_ms": beats.values})
        table.to_parquet(own / "beats.parquet")
        stress = rng.uniform(25, 75) + 2 * (TIMES.hour - 14) + effect * state + rng.normal(0, 3, len(TIMES))
        reports.append(pd.DataFrame({"person": person, "time": TIMES, "stress": stress.to_numpy().round()}))
    pd.concat(reports).to_csv(folder / "reports.csv", index=False)
    return folder


@pytest.mark.parametrize("effect", [0, 10])
def test_the_sensors_are_judged_beside_earlier_answers_and_the_hour(tmp_path, effect):
    study = diurna.open_study(write_study(tmp_path, effect), SETTINGS)
    result = diurna.run_affect(diurna.build_features(study), study.settings)
    assert set(result.heldout["end"][1::2].dt.tz_convert("Asia/Tokyo").dt.tz_localize(None)) == set(TIMES)
    metrics = result.metrics["stress"]
    errors = {name: score["value"] for name, score in metrics["no_physiology"].items()}
    assert errors["earlier_answers"] < 0.9 * errors["constant_median"]
    assert metrics["lift_over_heart_rate"]["low"] <= 0
    if effect:
        assert result.gains("stress")["no_sensors"].outcome == "better"
        assert "given the person's earlier answers too" in result.summary()[1]
    else:
        assert errors["together"] < errors["earlier_answers"]
        assert abs(metrics["sensor_lift"]["value"]) < 0.4


def test_a_burst_just_before_an_answer_is_read_and_the_pause_before_it_is_no_loss(tmp_path):
    times, rng = TIMES[:3].tz_localize("Asia/Tokyo"), np.random.default_rng(0)
    beats = simulate_beats(Heart(), (times[:2] - pd.Timedelta(seconds=55)).as_unit("ns").asi8, 55, rng)
    (own := tmp_path / "recordings/a").mkdir(parents=True)
    pd.DataFrame({"time": pd.to_datetime(beats.time_ns, utc=True), "rr_ms": beats.values}).to_parquet(own / "b.parquet")
    pd.DataFrame({"person": "a", "time": times, "stress": [0, 1, 1]}).to_csv(tmp_path / "reports.csv", index=False)
    study = diurna.open_study(tmp_path, {"timezone": "Asia/Tokyo", "affect": {"ratings": ["stress"]}})
    windows = labelled_windows(diurna.build_features(study), study.segments, study.settings).windows
    assert list(windows["end"]) == list(times)
    assert list(windows["reason"]) == ["", "", "no beats"]


def test_answers_with_no_time_or_no_such_rating_name_the_cause(tmp_path):
    (tmp_path / "recordings/a").mkdir(parents=True)
    (tmp_path / "reports.csv").write_text("person,date,stress\na,2024-03-01,4\na,2024-03-02,6\n")
    with pytest.raises(DiurnaError, match="no time of day"):
        diurna.open_study(tmp_path, SETTINGS)
    with pytest.raises(DiurnaError, match="Its ratings are stress"):
        diurna.open_study(tmp_path, {"affect": {"ratings": ["mood"]}})


@pytest.mark.parametrize(
    "rows",
    [
        "person,date,time,stress\na,2024-03-01,14:30,4\na,2024-03-01,18:00,\n",
        "person,time,stress\na,2024-03-01T06:30+01:00,4\na,2024-03-01T06:30+01:00,4\n",
    ],
)
def test_an_answer_labels_the_minutes_before_it(tmp_path, rows):
    (tmp_path / "recordings/a").mkdir(parents=True)
    (tmp_path / "reports.csv").write_text(rows)
    (segment,) = diurna.open_study(tmp_path, SETTINGS).segments.itertuples()
    assert (str(segment.start), str(segment.end)) == ("2024-03-01 05:27:00+00:00", "2024-03-01 05:30:00+00:00")
