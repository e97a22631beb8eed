import shutil

import numpy as np
import pandas as pd
import pytest

import diurna
from diurna import extract_features
from diurna.core.errors import DiurnaError
from diurna.core.local_time import PERIODS
from diurna.features import summaries
from diurna.features.summaries import summarise_days
from diurna.settings import Settings
from tests.studies import features_of, series, write_study


def only_day(tmp_path, toml='timezone = "America/Chicago"', **files):
    features = features_of(write_study(tmp_path, {f"a/{name}.csv": table for name, table in files.items()}, toml))
    (_, day), *others = features.days.iterrows()
    assert not others
    return day, features.person("a")


def test_masked_summaries_agree_with_pandas(tmp_path):
    rng = np.random.default_rng(0)
    table = series("2024-03-09", 3 * 1440 - 60, zone="America/Chicago", light=rng.gamma(2, size=3 * 1440 - 60))
    table = table[rng.random(len(table)) < 0.7]
    days = features_of(write_study(tmp_path, {"a/light.parquet": table})).days
    by_date = table.groupby(table["time"].dt.date)["light"]
    np.testing.assert_allclose(days["light_mean"], by_date.mean())
    np.testing.assert_allclose(days["light_sd"], by_date.std(ddof=0))
    np.testing.assert_allclose(days["coverage"], by_date.size() / [1440, 1380, 1440])
    for name, (first, last) in PERIODS.items():
        inside = table[table["time"].dt.hour.between(first, last - 1)]
        np.testing.assert_allclose(days[f"light_{name}_max"], inside.groupby(inside["time"].dt.date)["light"].max())


@pytest.mark.parametrize(
    ("zone", "date", "hours"),
    [
        ("America/Chicago", "2024-03-10", 23),
        ("America/Chicago", "2024-11-03", 25),
        ("America/Santiago", "2024-04-06", 25),
        ("Asia/Kathmandu", "2024-03-10", 24),
    ],
)
def test_days_are_local(tmp_path, zone, date, hours):
    steps = series(date, hours * 60, zone=zone, steps=1)
    steps["time"] = steps["time"].dt.tz_convert("UTC")
    day, person = only_day(tmp_path, f'timezone = "{zone}"', steps=steps)
    assert (day["date"], day["steps_sum"], day["coverage"]) == (pd.Timestamp(date), hours * 60, 1)
    assert pd.DataFrame(person.hour_columns())["steps"].tolist() == [60] * hours


def test_a_count_that_omits_its_zeros_matches_one_that_states_them(tmp_path):
    counts = np.zeros(1440, dtype=int)
    counts[480:1320:7] = 30
    full = series("2024-01-05", 1440, steps=counts)
    stated, _ = only_day(tmp_path / "stated", steps=full)
    omitted, _ = only_day(tmp_path / "omitted", steps=full[full["steps"] > 0])
    pd.testing.assert_series_equal(stated, omitted)
    assert (omitted["steps_sum"], omitted["steps_0h_3h_sum"]) == (3600, 0)


def test_zeros_are_not_invented_while_another_channel_shows_the_device_off(tmp_path):
    steps = series("2024-01-05 10:00", 40, "7min", steps=30)
    day, _ = only_day(tmp_path, steps=steps, pulse=series("2024-01-05 10:00", 360, hr_bpm=70))
    assert (day["steps_mean"] * 360, day["steps_coverage"]) == pytest.approx((1200, 0.25))
    assert "steps_0h_3h_sum" not in day


def test_a_gap_among_stated_zeros_is_missing(tmp_path):
    day, person = only_day(tmp_path, steps=series("2024-01-05", 720, steps=[0, 5] * 360))
    assert (day["steps_mean"], day["coverage"]) == (2.5, 0.5)
    assert pd.DataFrame(person.hour_columns())["steps"].isna().tolist() == [False] * 12 + [True] * 12


def test_slow_series_and_daily_values(tmp_path):
    day, person = only_day(
        tmp_path,
        'timezone = "UTC"\n[channels.calories]\nkind = "count"',
        hourly=series("2024-01-05", 24, "h", calories=np.arange(24) % 5 * 7),
        night=series("2024-01-05", 72, "5min", rmssd=50.0, coverage=0.9),
        daily=pd.DataFrame({"time": ["2024-01-05"], "sleep_score": [81], "steps": [9000]}),
    )
    assert pd.DataFrame(person.hour_columns())["calories"].tolist() == list(np.arange(24) % 5 * 7)
    assert (day["rmssd_coverage"], day["coverage"], day["coverage_channel_max"]) == (0.25, 1, 0.9)
    assert (day["sleep_score_mean"], day["steps_sum"]) == (81, 9000)
    assert "steps" not in pd.DataFrame(person.hour_columns())


def test_daily_values_alone_give_days_and_no_hours(tmp_path):
    daily = pd.DataFrame({"time": ["2024-01-05", "2024-01-06"], "steps": [9000, 7000]})
    recordings = {"daily/steps.csv": daily, "timed/steps.csv": series("2024-01-05", 1440, steps=2)}
    tables = extract_features(write_study(tmp_path / "study", recordings), tmp_path / "out")
    assert tables.days["steps_sum"].tolist() == [9000, 7000, 2880]
    assert tables.people["recorded_days"].tolist() == [2, 1]
    assert pd.read_parquet(tmp_path / "out/hours.parquet")["person"].tolist() == ["timed"] * 24


def test_time_off_the_wrist_is_masked_and_counted(tmp_path):
    table = series("2024-01-05", 1440, worn=[1] * 1080 + [0] * 360, temp_c=[33] * 1080 + [21] * 360)
    features = features_of(write_study(tmp_path, {"a/table.csv": table}, 'timezone = "America/Chicago"'))
    assert features.days[["temp_c_mean", "coverage"]].to_numpy().tolist() == [[33, 0.75]]
    assert features.quality[["unit", "count", "date"]].to_numpy().tolist() == [["minute", 360, "2024-01-05"]]


def test_the_zone_is_asked_for_only_when_needed(tmp_path):
    local = write_study(tmp_path / "local", {"a/x.csv": series("2024-01-05", 60, steps=1)}, toml="")
    assert features_of(local).days["steps_0h_3h_mean"].tolist() == [1]
    utc = write_study(tmp_path / "utc", {"a/x.csv": series("2024-01-05", 60, zone="UTC", steps=1)}, toml="")
    with pytest.raises(DiurnaError, match=r"x\.csv gives UTC times.*timezone ="):
        _ = features_of(utc).days


@pytest.mark.parametrize("upload", ["twice", "again", "zipped"])
def test_daily_values_count_once_and_a_finished_total_wins(tmp_path, upload):
    whole = series("2024-01-01", 30, "D", calories=2000 + np.arange(30), score=80)
    early = whole[:10].assign(calories=[*whole["calories"][:9], 700])
    files = {"a/1.csv": pd.concat([early, whole])} if upload == "twice" else {"a/1.csv": early, "a/2.csv": whole}
    study = write_study(tmp_path, files, 'timezone = "UTC"\n[channels.calories]\nkind = "count"')
    if upload == "zipped":
        (study / "recordings/a").rename(study / "loose")
        shutil.make_archive(study / "recordings/a/export", "zip", study / "loose")
    days = features_of(study).days
    assert days["calories_sum"].tolist() == whole["calories"].tolist()
    assert (days[["calories_coverage", "score_coverage", "score_mean"]] == [1, 1, 80]).all(axis=None)


def test_a_sample_at_midnight_is_a_daily_total_only_in_a_daily_file(tmp_path):
    files = {
        "a/minutes.csv": series("2024-01-05", 1441, steps=2),
        "a/days.csv": pd.DataFrame({"time": ["2024-01-04", "2024-01-05"], "steps": [9000, 2880]}),
    }
    days = features_of(write_study(tmp_path, files)).days
    np.testing.assert_array_equal(days[["steps_sum", "steps_max"]].T, [[9000, 2880, np.nan], [np.nan, 2, 2]])
    assert (days["steps_coverage"] == 1).tolist() == [True, True, False]


def test_no_minutes_give_no_days():
    minutes = {"date": np.empty(0, "datetime64[ns]"), "wall_minute": np.empty(0, int), "steps": np.empty(0)}
    assert {len(values) for values in summarise_days(minutes, Settings()).values()} == {0}


def test_a_channel_named_as_a_period_of_another_is_refused_until_it_is_renamed(tmp_path):
    (tmp_path / "recordings" / "p").mkdir(parents=True)
    table = pd.DataFrame({"time": pd.date_range("2024-03-01", periods=1440, freq="min")})
    noise = np.random.default_rng(0).normal(size=1440)
    table.assign(light=10 + noise, light_0h_3h=50 + noise).to_csv(tmp_path / "recordings/p/day.csv", index=False)
    with pytest.raises(DiurnaError, match="a channel light_0h_3h"):
        diurna.extract_features(tmp_path, settings={"timezone": "UTC"})
    days = diurna.extract_features(tmp_path, settings={"timezone": "UTC", "columns": {"lamp": "light_0h_3h"}}).days
    assert days[["light_0h_3h_mean", "lamp_mean"]].iloc[0].tolist() == pytest.approx([10, 50], abs=0.5)


def test_an_hour_with_no_value_can_be_summarised_under_a_debugger(tmp_path, monkeypatch):
    monkeypatch.setattr(summaries, "_add_runs", summaries._add_runs.__wrapped__)
    features = features_of(write_study(tmp_path / "study", {"a/pulse.parquet": series("2024-03-01", 60, hr_bpm=70)}))
    assert features.days["hr_bpm_mean"].tolist() == [70]
