"""Recordings whose values or times cannot be what they seem, from the file to the features."""

import json
import zipfile

import numpy as np
import pandas as pd
import pytest

from diurna.core.errors import DiurnaError
from diurna.settings.beats import BeatSettings
from diurna.signals.beats import beats_from_intervals
from diurna.workflows.features import extract_features
from tests.readers import device_files as files
from tests.readers.device_files import LOCAL, ZONE, after, lines, read_as, seconds

MINUTES = pd.date_range("2024-05-06", periods=2880, freq="min")
RNG = np.random.default_rng(0)
WALKED = RNG.integers(1, 120, 2880) * (RNG.random(2880) < 0.2) * (MINUTES.hour > 6)
WALKED_BY_DAY = WALKED.reshape(2, -1).sum(axis=1).tolist()
RR_MS = np.rint(850 + 35 * np.sin(np.arange(800) * 1.1) + RNG.normal(0, 8, 800))


def features_of(tmp_path, named, **channels):
    """The features of a folder of files, each given as a table or as bytes."""
    for name, content in named.items():
        (path := tmp_path / "export" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else pd.DataFrame(content).to_csv(index=False).encode())
    return extract_features(tmp_path / "export", settings={"timezone": ZONE, "channels": channels})


def daily(tables, column):
    return tables.days[column].tolist()


def reasons(tables):
    return " ".join(tables.quality["reason"])


def running_totals():
    by_day = WALKED.reshape(2, -1).cumsum(axis=1).ravel()
    restarted = WALKED.cumsum() - WALKED[:900].sum() * (np.arange(2880) >= 900)
    dropouts = np.where(np.arange(2880) % 300 == 299, 0, by_day)
    corrected = by_day - 3 * np.isin(np.arange(2880), np.flatnonzero((WALKED == 0) & (by_day > 100))[::200])
    return {
        "reset at midnight": (MINUTES, by_day),
        "never reset": (MINUTES, 81_000 + WALKED.cumsum()),
        "restarted": (MINUTES, restarted),
        "16 bits, full": (MINUTES, (60_000 + WALKED.cumsum()) % 2**16),
        "zeros for no signal": (MINUTES, dropouts),
        "small corrections": (MINUTES, corrected),
        "hourly": (MINUTES[59::60], by_day[59::60]),
    }


@pytest.mark.parametrize("channel", ["steps", "calories"])
@pytest.mark.parametrize("case", running_totals())
def test_a_running_total_gives_each_days_own_sum(tmp_path, case, channel):
    time, totals = running_totals()[case]
    tables = features_of(tmp_path, {"a.csv": {"time": time, channel: totals}}, calories={"kind": "count"})
    assert daily(tables, f"{channel}_sum") == pytest.approx(WALKED_BY_DAY)
    assert "running total" in reasons(tables)


@pytest.mark.parametrize("minutes", [1, 15, 60, 360])
def test_true_counts_are_left_alone(tmp_path, minutes):
    steps = WALKED.reshape(-1, minutes).sum(axis=1)
    tables = features_of(tmp_path, {"a.csv": {"time": MINUTES[::minutes], "steps": steps}})
    assert (daily(tables, "steps_sum"), reasons(tables)) == (pytest.approx(WALKED_BY_DAY), "")


@pytest.mark.parametrize(("declared", "total"), [(True, 30), (False, 60)])
def test_the_study_can_say_whether_a_count_is_a_running_total(tmp_path, declared, total):
    table = {"time": MINUTES[:4], "steps": [0, 10, 20, 30]}
    assert daily(features_of(tmp_path, {"a.csv": table}, steps={"running_total": declared}), "steps_sum") == [total]


def test_a_running_total_that_would_be_averaged_gets_a_question(tmp_path):
    table = {"time": MINUTES, "distance": WALKED.cumsum(), "battery": np.arange(2880), "calories": WALKED}
    tables = features_of(tmp_path, {"a.csv": table})
    assert (tables.study.channels, "channels.distance.kind" in reasons(tables)) == (["battery", "calories"], True)


@pytest.mark.parametrize("each", [2, 10])
@pytest.mark.parametrize(("channel", "code"), [("hr_bpm", 255), ("hr_bpm", 254), ("hrv_rmssd_ms", 0)])
def test_a_bands_code_for_no_reading_is_no_value(tmp_path, channel, code, each):
    table = {"time": MINUTES, channel: np.where(np.arange(2880) % each, code, 70)}
    assert daily(features_of(tmp_path, {"a.csv": table}), f"{channel}_mean") == [70, 70]


@pytest.mark.parametrize(("channel", "spike"), [("steps", 999), ("steps", 65_535), ("activity", 32_767)])
def test_more_than_a_minute_holds_is_dropped(tmp_path, channel, spike):
    steps = np.where(np.isin(np.arange(2880), [5, 6, 1500]), spike, WALKED)
    assert daily(features_of(tmp_path, {"a.csv": {"time": MINUTES, channel: steps}}), f"{channel}_sum") == WALKED_BY_DAY


def test_a_phones_batches_are_kept_beside_a_watchs_minutes(tmp_path):
    table = {"time": MINUTES[[600, 610, 620, 630, 631, 632, 633]], "steps": [900, 400, 700, 20, 500, 30, 5]}
    assert daily(features_of(tmp_path, {"a.csv": table}), "steps_sum") == [2555]


def test_a_days_total_on_every_row_gets_a_question(tmp_path):
    with pytest.raises(DiurnaError, match="running_total"):
        features_of(tmp_path, {"a.csv": {"time": MINUTES, "steps": np.repeat(WALKED_BY_DAY, 1440)}})


@pytest.mark.parametrize("order", [1, -1])
def test_acceleration_stamped_in_whole_seconds_keeps_its_motion(tmp_path, order):
    elapsed_s = np.arange(4500) / 15
    z = 1 + 0.5 * np.sin(2 * np.pi * 1.9 * elapsed_s)
    x = np.where(np.arange(4500) == 77, np.nan, 0)
    table = pd.DataFrame({"time": 1714986000 + elapsed_s.astype(int), "acc_x_g": x, "acc_y_g": 0, "acc_z_g": z})
    tables = features_of(tmp_path, {"a.csv": table[::order]})
    assert daily(tables, "motion_g_mean") == pytest.approx([1 / np.pi], abs=0.01)


@pytest.mark.parametrize("counts", [np.full(2880, 100), WALKED])
@pytest.mark.parametrize("each", [2, 4])
def test_epochs_that_lost_their_seconds_all_count(tmp_path, counts, each):
    table = {"time": MINUTES[: 2880 // each].repeat(each), "activity": counts}
    assert daily(features_of(tmp_path, {"a.csv": table}), "activity_sum") == [counts.sum()]


@pytest.mark.parametrize("case", ["rows twice", "upload twice", "two devices", "declared"])
def test_rows_that_repeat_a_minute_count_once(tmp_path, case):
    once = pd.DataFrame({"time": MINUTES, "steps": WALKED})
    both = pd.concat([once.assign(source="watch"), once.assign(steps=WALKED // 2, source="phone")])
    table = {
        "rows twice": once.loc[once.index.repeat(2)],
        "upload twice": pd.concat([once, once]),
        "two devices": both.sort_index(kind="stable"),
        "declared": both.sort_index(kind="stable").drop(columns="source"),
    }[case]
    tables = features_of(tmp_path, {"a.csv": table}, steps={"shared_times": "copies"} if case == "declared" else {})
    assert daily(tables, "steps_sum") == WALKED_BY_DAY


def test_hourly_counts_with_only_a_date_get_a_question(tmp_path):
    table = {"date": MINUTES[::60].date, "steps": WALKED.reshape(-1, 60).sum(axis=1)}
    with pytest.raises(DiurnaError, match="shared_times"):
        features_of(tmp_path, {"a.csv": table})
    tables = features_of(tmp_path, {"a.csv": table}, steps={"shared_times": "samples"})
    assert daily(tables, "steps_sum") == pytest.approx(WALKED_BY_DAY)


@pytest.mark.parametrize("rate_hz", [2, 4, 5, 25])
def test_intervals_repeated_on_a_timer_count_once(tmp_path, rate_hz):
    held = RR_MS[np.searchsorted(RR_MS.cumsum(), np.arange(0, RR_MS.sum(), 1000 / rate_hz), "right")]
    beats = read_as(tmp_path, "rr.txt", lines(*held))[0]["rr_ms"]
    assert beats.time_ns[-1] / 1e6 == pytest.approx(RR_MS.sum(), rel=0.01)
    assert np.diff(beats.values).std() == pytest.approx(np.diff(RR_MS).std(), rel=0.02)
    np.testing.assert_array_equal(beats_from_intervals(held, BeatSettings(correct=False)).rr_ms, beats.values)


@pytest.mark.parametrize("grid_ms", [8, 16, 40])
def test_a_steady_heart_on_a_coarse_grid_is_no_timer(tmp_path, grid_ms):
    rr_ms = np.rint((800 + np.random.default_rng(1).normal(0, 6, 800)) / grid_ms) * grid_ms
    np.testing.assert_array_equal(read_as(tmp_path, "rr.txt", lines(*rr_ms))[0]["rr_ms"].values, rr_ms)


@pytest.mark.parametrize("spelling", ["{} {}", "{};{}", "{}|{}", "{},{}", "{}, {}", "[{}, {}]", "({}, {})"])
def test_several_intervals_in_a_cell(tmp_path, spelling):
    pairs = RR_MS.astype(int).reshape(-1, 2)
    time = 1715000000 + pairs.sum(axis=1).cumsum() // 1000
    table = pd.DataFrame({"time": time, "rr_ms": [spelling.format(*pair) for pair in pairs]})
    np.testing.assert_array_equal(read_as(tmp_path, "a.csv", table.to_csv(index=False))[0]["rr_ms"].values, RR_MS)


@pytest.mark.parametrize(("cell", "rr_ms"), [("1 012", 1012), ("812,125", 812.125)])
def test_one_interval_in_a_cell_stays_one(tmp_path, cell, rr_ms):
    content = lines("time;rr_ms", *(f"{1715000000 + second};{cell}" for second in range(9)))
    assert read_as(tmp_path, "a.csv", content)[0]["rr_ms"].values.tolist() == [rr_ms] * 9


def test_a_negative_number_in_brackets_is_no_list_of_one(tmp_path):
    rows = (f"{1715000000 + row / 25},{'(12.5)' if row % 10 == 0 else 3}" for row in range(100))
    assert read_as(tmp_path, "a.csv", lines("time,ppg", *rows))[0]["ppg"].values.tolist() == [3] * 90


@pytest.mark.parametrize("per_ms", [1, 1.024])
def test_intervals_in_bluetooth_ticks_are_converted(tmp_path, per_ms):
    table = {"time": 1715000000 + RR_MS.cumsum() // 1000, "rr_ms": np.rint(RR_MS * per_ms)}
    assert np.mean(daily(features_of(tmp_path, {"a.csv": table}), "hr_bpm_mean")) == pytest.approx(
        60_000 / 850, abs=0.3
    )


def test_a_timer_that_misses_beats_gives_a_heart_rate_and_no_variability(tmp_path):
    ticks_s = np.arange(1, 660)
    table = {"time": 1715000000 + ticks_s, "rr_ms": RR_MS[np.searchsorted(RR_MS.cumsum(), 1000 * ticks_s) - 1]}
    tables = features_of(tmp_path, {"a.csv": table})
    assert daily(tables, "hr_bpm_mean") == pytest.approx([60_000 / 850], abs=0.5)
    assert ("rr_ms" in tables.study.channels, "slower than the heart" in reasons(tables)) == (False, True)


@pytest.mark.parametrize("per_ms", [1, 0.001])
def test_beat_times_in_place_of_intervals(tmp_path, per_ms):
    table = {"time": 1715000000 + RR_MS.cumsum() / 1000, "rr_ms": RR_MS.cumsum() * per_ms}
    beats = features_of(tmp_path, {"a.csv": table}).study.person("export").signals(0, 2**62)["rr_ms"]
    np.testing.assert_allclose(beats.values, RR_MS[1:])


def test_intervals_in_samples_get_a_question(tmp_path):
    with pytest.raises(DiurnaError, match=r"0\.5 times the time"):
        features_of(tmp_path, {"a.csv": {"time": 1715000000 + RR_MS.cumsum() / 1000, "rr_ms": RR_MS / 2}})


def test_beats_with_no_clock_leave_the_same_notes(tmp_path):
    rr_ms = RR_MS.copy()
    rr_ms[[100, 300, 500]], rr_ms[[200, 400]] = 5000, 1700
    found = []
    for name in ("rr.txt", "2024-05-06 08-30-00.txt"):
        quality = features_of(tmp_path / name, {name: lines(*rr_ms)}).quality
        found.append(quality[quality["unit"] == "beat"].groupby("action")["count"].sum().to_dict())
    assert found[0] == found[1]
    assert found[0]["dropped"] == 3


def test_fit_beats_go_on_while_the_timer_is_paused(tmp_path):
    def event(second):
        return 21, [(253, "I", [files.FIT_START_S + second]), (0, "B", [0])]

    messages, beat_s = [], RR_MS.cumsum() / 1000
    for second in range(681):
        if len(arrived := RR_MS[np.ceil(beat_s) == second]):
            messages.append(files.fit_hrv(arrived))
        if second in (200, 380, 600):
            messages.append(event(second))
        elif second < 200 or 380 < second < 600:
            messages.append(files.fit_record(second))
    beats = read_as(tmp_path, "a.fit", files.fit_bytes(messages))[0]["rr_ms"]
    np.testing.assert_allclose(seconds(beats), beat_s[: len(beats)], atol=1)
    assert len(beats) == (beat_s <= 680).sum()


def test_fit_heart_rate_that_a_strap_stored(tmp_path):
    ticks = 70_000 + 512 * np.arange(41)
    anchor = [(253, "I", [files.FIT_START_S]), (0, "H", [16384]), (6, "B", [100]), (9, "I", ticks[:1])]
    messages = [(20, [(253, "I", [files.FIT_START_S + 30])]), (132, anchor)]
    for first in range(1, 41, 8):
        packed = sum(int(tick) % 4096 << 12 * place for place, tick in enumerate(ticks[first : first + 8]))
        messages.append((132, [(6, "B", range(100 + first, 108 + first)), (10, "B", packed.to_bytes(12, "little"))]))
    rates = read_as(tmp_path, "a.fit", files.fit_bytes(messages))[0]["hr_bpm"]
    assert rates.values.tolist() == list(range(100, 141))
    np.testing.assert_allclose(seconds(rates), 0.5 + np.arange(41) / 2)


@pytest.mark.parametrize(
    "elapsed_s", [np.arange(90) / 30 + late for late in (0, 5400, -3600)] + [np.r_[0:30, 900:960] / 30]
)
def test_actigraph_raw_rows_keep_their_own_times(tmp_path, elapsed_s):
    rows = [f"{after(LOCAL, s).round('ms'):%m/%d/%Y %H:%M:%S.%f}"[:-3] + ",0,0,1" for s in elapsed_s]
    names = "Timestamp,Accelerometer X,Accelerometer Y,Accelerometer Z"
    content = files.actigraph_text([names, *rows], order="M/d/yyyy at 30 Hz", epoch="00:00:00")
    np.testing.assert_allclose(seconds(read_as(tmp_path, "a.csv", content)[0]["acc_z_g"]), elapsed_s, atol=0.001)


@pytest.mark.parametrize("period", [b"Epoch Period", b"Cycle Period"])
@pytest.mark.parametrize(
    ("order", "date"),
    [("yy-MM-dd", "24-05-06"), ("dd.MM.yy", "06.05.24"), ("M/d/yy", "5/6/24"), ("yyyy/M/d", "2024/5/6")],
)
def test_actigraph_headers(tmp_path, order, date, period):
    content = files.actigraph_text(["100,5,5"] * 3, date, order, mode=12).replace(b"Epoch Period", period)
    counts = read_as(tmp_path, "a.csv", content)[0]["activity"]
    assert (seconds(counts).tolist(), counts.values.sum()) == ([0, 60, 120], 300)


@pytest.mark.parametrize(("column", "hour"), [("data_source", 0), ("data_source,algorithm_version", 5)])
def test_fitbit_sleep_in_both_layouts_is_one_night(tmp_path, column, hour):
    stages = lines(
        f"sleep_id,sleep_stage_type,start_utc_offset,sleep_stage_start,end_utc_offset,sleep_stage_end,{column}",
        f"1,LIGHT,+00:00,2025-06-03 {hour:02}:00:00+0000,+00:00,2025-06-03 {hour + 7:02}:00:00+0000,{column}",
    )
    log = {"dateOfSleep": "2025-06-03", "startTime": "2025-06-03T00:00:00.000", "duration": 7 * 3_600_000}
    named = {"UserSleepStages_2025-06-01.csv": stages, "sleep-2025-06-01.json": json.dumps([log]).encode()}
    minutes = features_of(tmp_path, named).study.person("export").minutes
    assert minutes["wall_minute"][minutes["asleep"] == 1].tolist() == list(range(420))


@pytest.mark.parametrize("timed", [0, 10])
def test_apple_steps_of_a_whole_day_have_no_time(tmp_path, timed):
    records = [files.apple_record("StepCount", -8.5 * 3600, 15.5 * 3600 - 1, 9000, "Ring")]
    records += [files.apple_record("StepCount", 3600 * h, 3600 * h + 600, 500, "iPhone") for h in range(timed)]
    tables = features_of(tmp_path, {"export.xml": files.apple_text(records)})
    minutes = tables.study.person("export").minutes.reindex(columns=["wall_minute", "steps"])
    assert daily(tables, "steps_sum") == [9000]
    assert (minutes["steps"].sum(), minutes["steps"][:180].sum()) == (500 * timed, 0)


def test_takeout_folders_with_no_break_spaces(tmp_path):
    root = "Takeout/Google\u00a0Health"
    named = {
        f"{root}/Sleep\u00a0Score/sleep_score.csv": lines("entry,timestamp,overall_score", "1,2026-03-01T07:00:00Z,80"),
        f"{root}/Physical Activity_GoogleData/steps_2026-03-01.csv": lines("timestamp,steps", "2026-03-01T10:00:00Z,9"),
    }
    assert features_of(tmp_path, named).study.channels == ["steps"]


@pytest.mark.parametrize("space", [" ", "\N{NO-BREAK SPACE}"])
def test_a_column_in_which_every_number_has_a_space(tmp_path, space):
    content = lines("time;activity", *(f"{minute};1{space}000,5" for minute in MINUTES[:9]))
    assert read_as(tmp_path, "a.csv", content)[0]["activity"].values.tolist() == [1000.5] * 9


def test_ids_are_no_channels(tmp_path):
    content = lines("time,id,log_id,steps", "2024-05-06 08:30,1,71,5", "2024-05-06 08:31,2,71,6")
    assert list(read_as(tmp_path, "a.csv", content)[0]) == ["steps"]


@pytest.mark.parametrize("level", [0, 30_000])
@pytest.mark.parametrize(("name", "rate_hz"), [("emg_uv", 130), ("Fp1", 128), ("gyro_x", 2), ("belt", 2)])
def test_a_waveform_is_no_day_feature(tmp_path, name, rate_hz, level):
    elapsed_s = np.arange(120 * rate_hz) / rate_hz
    table = {"time": 1715000040 + elapsed_s, name: level + 300 * np.sin(2 * elapsed_s), "lux": 50 + elapsed_s}
    tables = features_of(tmp_path, {"a.csv": table})
    assert (tables.study.channels, "waveform" in reasons(tables)) == (["lux"], True)


def test_polar_ecg_is_no_day_feature(tmp_path):
    rows = [f"{after(LOCAL, row / 130).isoformat()};{row * 7_692_308};{row % 97}" for row in range(1300)]
    tables = features_of(tmp_path, {"ecg.txt": lines("Phone timestamp;sensor timestamp [ns];ecg [uV]", *rows)})
    assert not tables.study.days.filter(like="ecg").shape[1]


@pytest.mark.parametrize(("name", "sound", "fault"), [("TEMP.csv", 33, 209), ("TEMP.csv", 33, 85), ("EDA.csv", 2, 400)])
def test_a_sensor_that_fails_partway_keeps_its_sound_part(tmp_path, name, sound, fault):
    values = np.repeat([sound, fault], [2400, 4800]) + np.sin(np.arange(7200) / 500) / 10
    minutes = (
        features_of(tmp_path, {name: lines("1715000040.000000", "4.000000", *values)}).study.person("export").minutes
    )
    kept = minutes["temp_c" if name == "TEMP.csv" else "eda_us"].dropna()
    assert kept.tolist() == pytest.approx([sound] * 10, abs=0.2)


@pytest.mark.parametrize(
    ("names", "days_apart"),
    [(["condition_1.csv", "condition_2.csv"], 9), (["P01/a.csv", "P02/a.csv"], 9), (["ann.csv", "bo.csv"], 0)],
)
def test_several_peoples_files_get_a_question(tmp_path, names, days_apart):
    other = {"time": MINUTES + pd.Timedelta(days=days_apart), "steps": WALKED[::-1]}
    with pytest.raises(DiurnaError, match=r"people.*Make it a study"):
        features_of(tmp_path, {names[0]: {"time": MINUTES, "steps": WALKED}, names[1]: other})


def test_several_people_in_a_zip_or_a_table_get_a_question(tmp_path):
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        for person in (1, 2):
            archive.writestr(f"subject_{person}/steps.csv", "time,steps\n2024-05-06 08:30,5\n")
    with pytest.raises(DiurnaError, match="2 people"):
        extract_features(tmp_path / "all.zip")
    for heading in ("Id", "participant_id"):
        with pytest.raises(DiurnaError, match="several people"):
            features_of(tmp_path, {"a.csv": {"time": MINUTES, heading: np.arange(2880) % 2, "steps": WALKED}})


@pytest.mark.parametrize(("names", "share"), [(["week_1.csv", "week_2.csv"], 1), (["a_watch.csv", "phone.csv"], 0.5)])
def test_one_persons_uploads_and_devices_are_one_person(tmp_path, names, share):
    named = {name: {"time": MINUTES, "steps": WALKED * part} for name, part in zip(names, (1, share), strict=True)}
    assert daily(features_of(tmp_path, named), "steps_sum") == WALKED_BY_DAY
