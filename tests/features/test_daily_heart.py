"""Two simulated days of beats in bursts, with a known rate and RMSSD awake and asleep."""

import numpy as np
import pandas as pd
import pytest

import diurna
from diurna.features.daily_heart import heart_measures
from diurna.features.day_grid import DayGrid
from diurna.features.window_sleep import asleep_by_heart_rate
from diurna.tasks.affect.model import builtin_model
from tests.studies import features_of, write_study

MINUTES = pd.date_range("2024-03-01 08:00", "2024-03-03 07:59", freq="min")
ASLEEP = (MINUTES.hour >= 23) | (MINUTES.hour < 7)


def beats(asleep_ms=1050):
    """Intervals alternate, so RMSSD is twice the swing: 20 ms awake, 40 on the first night and 60 on the second."""
    parts = []
    for start, asleep in zip(MINUTES[::5], ASLEEP[::5], strict=True):
        mean_ms, swing_ms = (asleep_ms, 20 if start < pd.Timestamp("2024-03-02 12:00") else 30) if asleep else (750, 10)
        rr_ms = mean_ms + swing_ms * (-1) ** np.arange(88_000 // mean_ms)
        parts.append(pd.DataFrame({"time": start + pd.to_timedelta(np.cumsum(rr_ms), "ms"), "rr_ms": rr_ms}))
    return pd.concat(parts)


@pytest.fixture(scope="module")
def features(tmp_path_factory):
    moves = np.where(
        ASLEEP, np.arange(len(MINUTES)) % 20 == 0, np.random.default_rng(0).integers(100, 400, len(MINUTES))
    )
    recordings = {
        "moving/beats.parquet": beats(),
        "moving/activity.parquet": pd.DataFrame({"time": MINUTES, "activity": moves}),
        "beats_only/beats.parquet": beats(),
    }
    folder = tmp_path_factory.mktemp("heart")
    write_study(folder, recordings, 'timezone = "Europe/Berlin"')
    return features_of(folder)


@pytest.mark.parametrize("person", ["moving", "beats_only"])
def test_waking_and_sleeping_hrv_are_kept_apart_and_a_night_belongs_to_its_morning(features, person):
    days = features.days.query("person == @person")
    np.testing.assert_allclose(days["sleeping_rmssd_ms"], [np.nan, 40, 60], rtol=0.03)
    np.testing.assert_allclose(days["sleeping_hr_bpm"], [np.nan, 57.1, 57.1], rtol=0.03)
    np.testing.assert_allclose(days["waking_rmssd_ms"][:2], 20, rtol=0.06)
    np.testing.assert_allclose(days["waking_hr_bpm"][:2], 80, rtol=0.03)
    assert features.catalogue.day("sleeping_rmssd_ms").unit == "ms"


def test_the_next_days_sleep_takes_no_window_from_a_days_own(features):
    """On a clock that is five hours behind, the heart's sleep starts before 20:00."""
    person = features.person("beats_only")
    grid = DayGrid.from_minutes(person.arrays("minutes"))
    alone = heart_measures(person.window_arrays, grid, "Etc/GMT+4")["sleeping_hr_bpm"][1]
    grid.sleep.onset_h[2] = -24
    assert heart_measures(person.window_arrays, grid, "Etc/GMT+4")["sleeping_hr_bpm"][1] == alone > 0


def test_sleep_does_not_make_waking_hours_look_aroused(features, tmp_path):
    predicted = builtin_model().predict(features)
    noon = predicted["start"].dt.floor("h") == pd.Timestamp("2024-03-02 11:00", tz="UTC")
    assert predicted["p_aroused"][noon].max() < 0.55

    beats().to_parquet(tmp_path / "beats.parquet")
    table = diurna.arousal_over_time(tmp_path / "beats.parquet")
    assert table["p_aroused"][table["hr_bpm"] > 75].max() < 0.5


def test_hours_of_sitting_are_no_sleep():
    windows = pd.DataFrame({"start": MINUTES[:600], "trusted_hr_bpm": np.repeat([70.0, 77.0], 300)})
    assert not asleep_by_heart_rate(windows).any()
