import numpy as np
import pandas as pd
import pytest

import diurna
from diurna.features import new_days
from diurna.features.wear import infer_off
from diurna.settings.wrist import WristSettings
from tests.studies import features_of, series, write_study

HOUR = np.arange(1440) / 60
NIGHT = (HOUR >= 23) | (HOUR < 7)


def wrist_counts(days=1, twitch=0.04, seed=0):
    rng = np.random.default_rng(seed)
    moving = rng.random((days, 1440)) < np.where(NIGHT, twitch, 0.85)
    return (moving * (20 + rng.gamma(2, 200, moving.shape))).round().ravel()


def off(**minutes):
    return infer_off({name: values[None] for name, values in minutes.items()}, WristSettings(), {})[0]


def between(first_h, last_h):
    return (first_h <= HOUR) & (last_h > HOUR)


def test_a_day_in_a_drawer_is_missing_in_every_table(tmp_path):
    counts = wrist_counts(4)
    counts[1440 + 14 * 60 : 2880 + 14 * 60] = 0
    features = features_of(write_study(tmp_path, {"a/x.csv": series("2024-05-06", 4 * 1440, activity=counts)}))
    days, hours = features.days, pd.DataFrame(features.person("a").hour_columns())
    assert days["coverage"].tolist() == pytest.approx([1, 14 / 24, 10 / 24, 1], abs=0.005)
    assert days["activity_sum"].isna().tolist() == [False, True, True, False]
    assert days["activity_mean"][1] == pytest.approx(counts[1440 : 1440 + 14 * 60].mean(), rel=0.01)
    assert np.flatnonzero(hours["activity"].isna()).tolist() == list(range(38, 62))
    assert features.quality.query("unit == 'minute'")["count"].sum() == pytest.approx(1440, abs=5)


@pytest.mark.parametrize("first_date", ["2024-03-07", "2024-10-31"])
def test_days_found_together_are_those_found_one_at_a_time(tmp_path, monkeypatch, first_date):
    """The clocks change on the fourth day, and each day has other channels."""
    counts, day = wrist_counts(8), np.arange(8 * 1440) // 1440
    for midnight in (1, 3, 4, 6):
        counts[1440 * midnight - 400 : 1440 * midnight + 70] = 0
    table = series(first_date, len(counts), zone="America/Chicago", activity=counts, steps=counts // 9)
    table = table.assign(motion_g=counts / 5000, hr_bpm=60 + counts % 17)
    on_days = {"activity": day < 5, "motion_g": day % 3 == 0, "steps": day > 1, "hr_bpm": day == 2}
    files = {f"a/{name}.parquet": table.loc[has, ["time", name]] for name, has in on_days.items()}
    together = features_of(write_study(tmp_path / "together", files))
    monkeypatch.setattr(new_days, "BATCH_SAMPLES", 1)
    alone = features_of(write_study(tmp_path / "alone", files))
    assert together.quality.query("unit == 'minute'")["date"].nunique() >= 4
    pd.testing.assert_frame_equal(together.quality, alone.quality)
    pd.testing.assert_frame_equal(together.days, alone.days, check_exact=True)
    pd.testing.assert_frame_equal(together.person("a").minutes, alone.person("a").minutes, check_exact=True)


def test_hours_filled_in_with_one_count_are_off():
    counts = np.where(between(10, 14), 229, wrist_counts())
    assert np.flatnonzero(off(activity=counts)).tolist() == list(range(10 * 60 + 1, 14 * 60))


def test_a_diary_gives_sleep_but_no_wear(tmp_path):
    files = {
        "a/x.csv": series("2024-05-06", 2880, activity=wrist_counts(2, twitch=0)),
        "a/diary.csv": pd.DataFrame({"start": ["2024-05-06 23:00"], "end": ["2024-05-07 07:00"]}),
    }
    day = features_of(write_study(tmp_path, files)).days.iloc[1]
    assert day[["sleep_length_h", "coverage"]].tolist() == pytest.approx([8, 16 / 24], abs=0.01)


def test_still_sleep_is_worn_though_choi_alone_would_drop_it():
    days = wrist_counts(40, twitch=0.03).reshape(-1, 1440)
    days[:, 100:220] = 0
    assert np.mean([off(activity=day).any() for day in days]) < 0.2


@pytest.mark.parametrize(("first_h", "last_h", "found"), [(12, 13.25, False), (12, 13.6, True), (0, 7, True)])
def test_chois_spells_are_off_with_a_knock_in_them(first_h, last_h, found):
    counts = np.where(between(first_h, last_h), 0, 100 + wrist_counts())
    counts[int(first_h * 60) + 40] = 300
    assert np.array_equal(off(activity=counts), between(first_h, last_h) & found)


def test_a_device_that_hums_on_the_table_is_off():
    hum = np.random.default_rng(0).choice([3.0, 5.0], 144).repeat(10)
    assert off(activity=hum).all()
    assert np.array_equal(off(activity=np.where(HOUR >= 7, hum, 50 + wrist_counts())), HOUR >= 7)
    assert not off(activity=np.where(NIGHT, 5.0, 50 + wrist_counts())).any()
    assert not off(activity=(50 + wrist_counts()) / 1000).any()


@pytest.mark.parametrize("sign", [{"hr_bpm": 55.0}, {"temp_c": 34.0}, {"worn": 1.0}, {"rmssd_ms": 40.0}])
def test_a_sign_of_the_body_outweighs_stillness(sign):
    counts = np.where(NIGHT, 0, wrist_counts())
    assert off(activity=counts)[NIGHT].all()
    assert not off(activity=counts, **{name: np.full(1440, value) for name, value in sign.items()}).any()


def test_cold_and_still_is_off_sooner_and_a_cold_walk_is_worn():
    counts = np.where(between(12, 12.75), 0, 50 + wrist_counts())
    temp_c = np.where(between(12, 12.75) | between(16, 18), 21.0, 33.0)
    assert np.array_equal(off(activity=counts, temp_c=temp_c), between(12, 12.75))


def test_steps_are_zero_all_night_so_it_takes_more_to_call_them_off():
    steps = np.where(NIGHT | between(13, 17), 0.0, 20.0)
    assert not off(steps=steps).any()
    assert off(steps=0 * steps).all()
    assert np.array_equal(off(steps=steps, hr_bpm=np.where(between(13, 17), np.nan, 60)), between(13, 17))


def test_a_sum_needs_most_of_the_waking_day_but_a_lone_session_keeps_its_own(tmp_path):
    table = series("2024-05-06", 3 * 1440, steps=2)
    table = table[np.concatenate([HOUR >= 0, ~NIGHT, HOUR < 15])]
    days = features_of(write_study(tmp_path / "study", {"a/x.csv": table})).days
    np.testing.assert_array_equal(days["steps_sum"], [2880, 1920, np.nan])
    np.testing.assert_array_equal(days["steps_10h_17h_sum"], [840, 840, np.nan])
    table[:90].to_csv(tmp_path / "walk.csv", index=False)
    assert diurna.extract_features(tmp_path / "walk.csv").days["steps_sum"].tolist() == [180]


def test_zeros_that_stand_for_no_reading_are_missing(tmp_path):
    files = {
        "a/hrv.csv": series("2024-05-06", 60, "5min", rmssd_ms=[0, 40, 50] * 20),
        "a/days.csv": pd.DataFrame({"time": ["2024-05-06", "2024-05-07"], "steps": [8000, 0]}),
    }
    days = features_of(write_study(tmp_path, files)).days
    assert days.loc[0, ["rmssd_ms_min", "rmssd_ms_mean"]].tolist() == [40, 45]
    assert days["steps_coverage"].notna().tolist() == [True, False]


def test_two_knocks_on_the_bedside_table_are_not_a_sleepers_turns():
    counts = np.where(NIGHT, 0, 50 + wrist_counts())
    counts[[120, 270]] = 60
    assert np.array_equal(off(activity=counts), NIGHT)


def test_a_restless_stretch_does_not_part_a_still_spell_from_its_night():
    counts = np.where(NIGHT, 0, 50 + wrist_counts())
    counts[[*range(100, 130, 5), *range(160, 420, 40), 1400]] = 60
    assert not off(activity=counts).any()


def test_a_devices_own_flag_gives_no_sleep_on_the_table(tmp_path):
    table = series("2024-05-06", 2880, activity=wrist_counts(2, twitch=0), asleep=np.tile(NIGHT, 2) * 1)
    assert features_of(write_study(tmp_path, {"a/x.csv": table})).days.filter(like="sleep_length").empty


def days_of(tmp_path, **channels):
    length = len(next(iter(channels.values())))
    return features_of(write_study(tmp_path, {"a/x.parquet": series("2024-05-06", length, **channels)})).days


@pytest.mark.parametrize("off_from_h", [15, 23.25])
def test_a_spell_that_ends_soon_after_midnight_is_off_whenever_its_days_arrive(tmp_path, off_from_h):
    counts = 50 + wrist_counts(2)
    counts[int(off_from_h * 60) : 1440 + 70] = 0
    table = series("2024-05-06", 2880, activity=counts)
    for order, parts in (("forward", [table[:1440], table[1440:]]), ("late", [table[1440:], table[:1440]])):
        first = features_of(write_study(tmp_path / order, {"a/1.parquet": parts[0]})).days
        both = features_of(write_study(tmp_path / order, {"a/2.parquet": parts[1]})).days
        assert both["coverage"][1] == pytest.approx(1 - 70 / 1440)
        assert order == "late" or both["coverage"][0] == first["coverage"][0]


def test_a_very_still_sleeper_keeps_most_nights(tmp_path):
    """A twitch every 80 minutes, at random. One night in eight has under three, as a table that is knocked has."""
    lengths_h = days_of(tmp_path, activity=wrist_counts(100, twitch=1 / 80))["sleep_length_h"]
    assert (abs(lengths_h - 8) < 0.5).mean() > 0.65


def test_a_heart_rate_that_sticks_at_its_last_value_is_no_sign_of_wear(tmp_path):
    counts, hr_bpm = wrist_counts(3), np.random.default_rng(0).normal(70, 4, 4320).round()
    counts[840:2280], hr_bpm[840:2280] = 0, hr_bpm[839]
    for name, channels in (("both", {"activity": counts}), ("alone", {})):
        days = days_of(tmp_path / name, hr_bpm=hr_bpm, **channels)
        assert days["coverage"].tolist() == pytest.approx([14 / 24, 10 / 24, 1], abs=0.005)


def test_a_paced_heart_is_worn_where_the_sleeper_turns():
    hr_bpm = np.where(NIGHT, 60, np.random.default_rng(0).normal(75, 4, 1440).round())
    assert not off(hr_bpm=hr_bpm, activity=wrist_counts(twitch=0.06)).any()


@pytest.mark.parametrize(("channel", "unit"), [("activity", 1), ("motion_g", 0.003)])
def test_a_noisy_floor_is_no_movement(tmp_path, channel, unit):
    counts = wrist_counts(4)
    counts[2280:3720] = 0
    days = days_of(tmp_path, **{channel: unit * (counts / 8 + np.random.default_rng(0).normal(2.5, 0.15, 5760))})
    assert days["coverage"].tolist() == pytest.approx([1, 14 / 24, 10 / 24, 1], abs=0.005)
    np.testing.assert_allclose(days["sleep_length_h"], [np.nan, 8, np.nan, 8], atol=0.3)


def test_a_diary_is_no_wear_where_the_device_has_no_rows(tmp_path):
    diary = pd.DataFrame({"start": ["2024-05-06 23:00"], "end": ["2024-05-07 07:00"]})
    files = {"a/x.csv": series("2024-05-06", 2880, hr_bpm=70)[~np.tile(NIGHT, 2)], "a/diary.csv": diary}
    features = features_of(write_study(tmp_path, files | {"b/diary.csv": diary}))
    days = features.days
    assert features.recorded_days["usable"].all()
    assert days["coverage"].tolist() == pytest.approx([16 / 24, 16 / 24, 0, 0])
    assert days["sleep_length_h"][1::2].tolist() == [8, 8]


def test_a_knock_does_not_join_a_long_spell_to_the_rest_before_it():
    counts = np.where(HOUR >= 12, 0, 50 + wrist_counts())
    counts[[735, 750, 765, 780, 840]] = 60
    assert np.array_equal(off(activity=counts), np.arange(1440) > 780)


def test_steps_that_pause_across_midnight_for_longer_than_any_night_are_off(tmp_path):
    """Off from 14:00 to 11:00, and later an evening on the couch and a night, from 18:00 to 09:00."""
    hour = np.arange(4 * 1440) / 60
    steps = 20 * ~(np.tile(NIGHT, 4) | ((hour >= 14) & (hour < 35)) | ((hour >= 66) & (hour < 81)))
    assert days_of(tmp_path, steps=steps)["coverage"][1:].tolist() == pytest.approx([13 / 24, 1, 1])


@pytest.mark.parametrize(("still_from", "off_minutes"), [("21:00", 50), ("23:15", 50), ("23:30", 0)])
def test_raw_stillness_that_ends_soon_after_midnight_counts_from_its_start(tmp_path, still_from, off_minutes):
    table = series("2024-05-06 20:00", 6 * 3600, "s", acc_g=np.random.default_rng(0).normal(1, 0.1, 6 * 3600))
    table.loc[table["time"].between(f"2024-05-06 {still_from}", "2024-05-07 00:50", "left"), "acc_g"] = 1.0
    features_of(write_study(tmp_path, {"a/2.parquet": table[4 * 3600 :]}))
    days = features_of(write_study(tmp_path, {"a/1.parquet": table[: 4 * 3600]})).days
    assert days["coverage"][1] * 1440 == pytest.approx(120 - off_minutes)
