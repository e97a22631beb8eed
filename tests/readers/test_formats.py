"""The variants and traps of each device's format."""

import json
import tracemalloc

import edfio
import numpy as np
import pandas as pd
import pytest

from diurna.core.errors import DiurnaError
from tests.readers import device_files as files
from tests.readers.device_files import BEAT_S, LOCAL, RR_MS, after, lines, read_as, seconds

PAIRS = list(zip(BEAT_S, RR_MS, strict=True))
RR_LAYOUTS = {
    "milliseconds": [f"{ms:.0f}" for ms in RR_MS],
    "seconds": [f"{ms / 1000}" for ms in RR_MS],
    "decimal commas": [f"{ms / 1000}".replace(".", ",") for ms in RR_MS],
    "header": ["RR", *RR_MS],
    "comments": ["# Holter of 6 May", "# lead II", *RR_MS],
    "trailing commas": [f"{ms / 1000}," for ms in RR_MS],
    "labels": [f"{ms:.0f} N" for ms in RR_MS],
    "offline flag": ["duration,offline", *(f"{ms:.0f},false" for ms in RR_MS)],
    "row numbers": [",rr", *(f"{row},{ms:.0f}" for row, ms in enumerate(RR_MS))],
    "times and labels": [f"  {s:.3f}  {ms / 1000:.3f}  N" for s, ms in PAIRS],
    "times in ms": [f"{1000 * s:.0f};{ms:.0f}" for s, ms in PAIRS],
    "beat times": [f"{s:.3f}" for s in [0, *BEAT_S]],
    "one row": [",".join(f"{ms:.0f}" for ms in RR_MS)],
}


@pytest.mark.parametrize("layout", RR_LAYOUTS)
def test_rr_text_layouts_give_the_same_beats_with_no_clock(tmp_path, layout):
    beats = read_as(tmp_path, "beats.csv", lines(*RR_LAYOUTS[layout]))[0]["rr_ms"]
    assert beats.clock == "none"
    np.testing.assert_allclose(beats.values, RR_MS)
    np.testing.assert_allclose(beats.time_ns / 1e9, BEAT_S)


def test_rr_text_counts_a_stray_line_and_notes_seconds(tmp_path):
    signals, notes = read_as(tmp_path, "rr.txt", lines(*RR_MS[:9] / 1000, "paused", *RR_MS[9:] / 1000))
    np.testing.assert_allclose(signals["rr_ms"].values, RR_MS)
    assert [(note.action, note.count) for note in notes] == [("dropped", 1), ("repaired", 80)]


@pytest.mark.parametrize(
    ("name", "rows"), [("a.txt", [70, 72, 71, 69]), ("gsr.txt", RR_MS / 1000), ("a.txt", ["eda_us", *RR_MS / 1000])]
)
def test_other_lists_of_numbers_are_not_taken_for_beats(tmp_path, name, rows):
    with pytest.raises(DiurnaError, match=name):
        read_as(tmp_path, name, lines(*rows))


def test_joined_q_sessions_keep_their_own_starts(tmp_path):
    content = files.affectiva_q().content
    eda = read_as(tmp_path, "q.csv", content + content.replace(b"09:30:00", b"10:30:00"))[0]["eda_us"]
    assert seconds(eda)[[0, 8]].tolist() == [0, 3600]


def test_actigraph_counts_on_through_a_change_of_the_clocks(tmp_path):
    content = files.actigraph_text(["1,2,3,4"] * 180, date="3/10/2024", time="01:00:00")
    steps = read_as(tmp_path, "a.csv", content)[0]["steps"]
    assert np.diff(steps.time_ns).tolist() == [60 * 10**9] * 179


@pytest.mark.parametrize("date", ["5/6/2024", "2024-05-06"])
def test_actigraph_rows_with_only_a_date_count_on_from_the_header(tmp_path, date):
    rows = [f"{date},08:3{minute}:00,{count}" for minute, count in enumerate([7, 0, 5])]
    counts = read_as(tmp_path, "a.csv", files.actigraph_text(["Date,Epoch,Axis1", *rows]))[0]["activity"]
    assert (seconds(counts).tolist(), counts.values.tolist()) == ([0, 60, 120], [7, 0, 5])


def test_a_total_below_an_actigraph_table_is_no_epoch(tmp_path):
    signals, notes = read_as(tmp_path, "a.csv", files.actigraph_table().content + b"Total,,1120,112\n")
    assert (signals["steps"].values.sum(), [note.count for note in notes]) == (112, [1])


def test_fitbit_sources_are_not_added_below_a_title(tmp_path):
    signals, _ = read_as(tmp_path, "steps_2024-05-01.csv", b"My steps\n\n" + files.fitbit_csv().content)
    assert signals["steps"].values.sum() == 112


def test_fitbit_placeholders_are_no_samples(tmp_path):
    rows = ["timestamp,value", "2024-05-06T13:30:00Z,50.0", "2024-05-06T13:31:00Z,96.5"]
    oxygen = read_as(tmp_path, "Minute SpO2 - 2024-05-06.csv", lines(*rows))[0]["spo2_pct"]
    assert (seconds(oxygen).tolist(), oxygen.values.tolist()) == ([60], [96.5])
    days = [{"dateTime": f"05/0{day}/24 00:00:00", "value": {"value": bpm}} for day, bpm in [(6, 58.5), (7, 0.0)]]
    resting = read_as(tmp_path, "resting_heart_rate-2024-05-06.json", json.dumps(days))[0]["resting_hr_bpm"]
    assert (seconds(resting).tolist(), resting.values.tolist()) == ([-8.5 * 3600], [58.5])


def test_actigraph_columns_that_do_not_fit_the_mode_are_refused(tmp_path):
    with pytest.raises(DiurnaError, match="column names"):
        read_as(tmp_path, "a.csv", files.actigraph_text(["1,2"] * 3))


def test_polar_flagged_intervals_leave_gaps(tmp_path):
    header = "Phone Data RX timestamp;PP-interval [ms];error estimate [ms];blocker;contact;contact;hr [bpm]"
    rows = [
        f"{after(LOCAL, np.ceil(s / 5) * 5).isoformat()};{ms:.0f};10;{int(row == 3)};{int(row != 7)};1;75"
        for row, (s, ms) in enumerate(PAIRS)
    ]
    signals, notes = read_as(tmp_path, "ppi.txt", lines(header, *rows))
    np.testing.assert_allclose(seconds(signals["rr_ms"]), np.delete(BEAT_S, [3, 7]), atol=0.3)
    assert [note.count for note in notes] == [2]


def test_polar_pulse_wave_is_the_mean_of_the_lit_channels(tmp_path):
    header = "Phone timestamp;sensor timestamp [ns];channel 0;channel 1;channel 2;ambient"
    wave = read_as(tmp_path, "ppg.txt", lines(header, "2024-05-06T08:30:00.000;5;1;2;6;99"))[0]["ppg"]
    assert (seconds(wave).tolist(), wave.values.tolist()) == ([0], [3])


def test_polar_heart_rate_rows_may_be_short(tmp_path):
    header = "Phone timestamp;HR [bpm];HRV [ms];Breathing interval [rpm];"
    signals, _ = read_as(tmp_path, "hr.txt", lines(header, "23:59:59.000;70", "00:00:01.000;72;31,5;14"))
    assert (signals["hr_bpm"].values.tolist(), signals["hr_bpm"].time_ns.tolist()) == ([70, 72], [0, 2 * 10**9])


@pytest.mark.parametrize("beats_first", [True, False])
def test_fit_beats_written_apart_from_the_records(tmp_path, beats_first):
    records, beats = [files.fit_record(s) for s in range(64)], [files.fit_hrv(five) for five in RR_MS.reshape(-1, 5)]
    signals, _ = read_as(tmp_path, "a.fit", files.fit_bytes(beats + records if beats_first else records + beats))
    np.testing.assert_allclose(seconds(signals["rr_ms"]), BEAT_S, atol=1)


def test_fit_raw_beats_keep_only_the_confident(tmp_path):
    message = 372, [(253, "I", [files.FIT_START_S]), (0, "H", [0]), (1, "H", [800 | 1 << 14, 900, 700 | 1 << 14])]
    beats = read_as(tmp_path, "a.fit", files.fit_bytes([message]))[0]["rr_ms"]
    assert (beats.values.tolist(), np.diff(beats.time_ns).tolist()) == ([800, 700], [1600 * 10**6])


def test_fit_beat_intervals_end_at_their_timestamp(tmp_path):
    message = 290, [(253, "I", [files.FIT_START_S]), (0, "H", [250]), (1, "H", [800, 900, 65535])]
    beats = read_as(tmp_path, "a.fit", files.fit_bytes([message]))[0]["rr_ms"]
    assert (beats.values.tolist(), seconds(beats).tolist()) == ([800, 900], [-0.65, 0.25])


def test_fit_step_totals_become_steps(tmp_path):
    def total(elapsed_s, steps):
        return 55, [(253, "I", [files.FIT_START_S + elapsed_s]), (5, "B", [6]), (3, "I", [steps])]

    steps = read_as(tmp_path, "a.fit", files.fit_bytes([total(0, 9000), total(60, 9080), total(600, 15)]))[0]["steps"]
    assert (seconds(steps).tolist(), steps.values.tolist()) == ([0, 540], [80, 15])


def test_a_cut_fit_file_gives_its_start_and_a_failure(tmp_path):
    content = files.fit_activity().content
    signals, notes = read_as(tmp_path, "a.fit", content[: len(content) // 2])
    np.testing.assert_array_equal(signals["rr_ms"].values[:30], RR_MS[:30])
    assert [(note.action, note.unit) for note in notes] == [("dropped", "file")]
    with pytest.raises(DiurnaError, match="checksum"):
        read_as(tmp_path, "a.fit", content[:-3] + b"\x50" + content[-2:])


def test_edf_hypnogram_and_anonymised_date(tmp_path):
    stages = [edfio.EdfAnnotation(0, 120, "Sleep stage W"), edfio.EdfAnnotation(120, 60, "Sleep stage 2")]
    asleep = read_as(tmp_path, "a.edf", files.edf_bytes([], None, stages))[0]["asleep"]
    assert (asleep.clock, asleep.values.tolist()) == ("none", [0, 0, 1])


def test_bdf(tmp_path):
    stored = edfio.BdfSignal(np.array([1.5, 2.5]), 1, label="GSR", physical_dimension="uS")
    signals, _ = read_as(tmp_path, "a.bdf", edfio.Bdf([stored]).to_bytes())
    np.testing.assert_allclose(signals["eda_us"].values, [1.5, 2.5])


def test_a_cut_edf_file_gives_its_whole_records_and_a_failure(tmp_path):
    signals, notes = read_as(tmp_path, "a.edf", files.edf().content[:-3])
    assert (signals["eda_us"].values.tolist(), [note.action for note in notes]) == ([1.5], ["dropped"])


def test_wfdb_agrees_with_the_reference_writer(tmp_path):
    samples, symbols = [5, 100, 300, 520, 90_000, 90_200], ["+", "N", "V", "~", "N", "N"]
    options = {"aux_note": ["(N", "", "odd", "", "", ""], "chan": np.array([0, 0, 1, 1, 0, 0])}
    signals, _ = read_as(tmp_path, "a.xyz", files.wfdb_bytes(tmp_path, samples, symbols, fs=250, **options))
    assert signals["rr_ms"].values.tolist() == [800, 358_800, 800]
    with pytest.raises(DiurnaError, match=r"a\.hea"):
        read_as(tmp_path, "a.atr", files.wfdb_bytes(tmp_path, samples, symbols))


def test_apple_export_with_the_faults_of_ios_16(tmp_path):
    records = ['<WorkoutStatistics startDate="a" startDate="b"/>', files.apple_record("HeartRate", 0, 0, 61, "A\x0bB")]
    signals, _ = read_as(tmp_path, "export.xml", files.apple_text(records, "<!ATTLIST Record\n<!ELEMENT"))
    assert signals["hr_bpm"].values.tolist() == [61]


def test_apple_entities_are_never_resolved(tmp_path):
    (tmp_path / "outside.txt").write_text(files.apple_record("HeartRate", 0, 0, 61))
    content = files.apple_text(["&outside;"], f'<!ENTITY outside SYSTEM "{(tmp_path / "outside.txt").as_uri()}">')
    with pytest.raises(DiurnaError, match="undefined entity"):
        read_as(tmp_path, "export.xml", content)


def test_a_cut_apple_export_is_refused(tmp_path):
    with pytest.raises(DiurnaError, match="cut short"):
        read_as(tmp_path, "export.xml", files.apple_health().content[:-200])


def test_apple_export_is_streamed(tmp_path):
    unused = files.apple_record("BodyMass", 0, 0, 70, "scale" * 200)
    content = files.apple_text([unused] * 25_000 + [files.apple_record("HeartRate", 0, 0, 61)])
    tracemalloc.start()
    signals, _ = read_as(tmp_path, "export.xml", content)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert signals["hr_bpm"].values.tolist() == [61]
    assert peak < len(content) / 2


@pytest.mark.parametrize(
    "stamp", ["5/6/2024-08:{:02}:00", "5/6/2024 8:{}:0", "2024.05.06.8:{}:0", "6.5.2024 8.{:02}.00"]
)
def test_actigraph_stamps_show_a_gap_however_they_are_spelt(tmp_path, stamp):
    rows = ["Timestamp,Axis1", *(f"{stamp.format(minute)},7" for minute in (0, 1, 9, 10))]
    signals, _ = read_as(tmp_path, "table.csv", files.actigraph_text(rows, time="08:00:00"))
    assert (np.diff(signals["activity"].time_ns) / 60e9).tolist() == [1, 8, 1]


def test_actigraph_stamps_that_a_spreadsheet_has_half_converted_are_refused(tmp_path):
    hours = pd.date_range("2024-03-01", periods=20 * 24, freq="h")
    rows = [hour.strftime("%Y-%d-%m %H:%M,7" if hour.day <= 12 else "%d/%m/%Y %H:%M,7") for hour in hours]
    text = files.actigraph_text(["Timestamp,Axis1", *rows], "01/03/2024", "dd/MM/yyyy", "01:00:00", time="00:00:00")
    with pytest.raises(DiurnaError, match=r"^table\.csv has dates whose day and month"):
        read_as(tmp_path, "table.csv", text)


@pytest.mark.parametrize(
    ("heading", "clock", "minutes", "noted"),
    [("Epoch", "08:3{}:00", [0, 1, 9], []), ("Time", "8h3{}", [0, 1, 2], [3])],
)
def test_no_gap_in_an_actigraph_table_closes_in_silence(tmp_path, heading, clock, minutes, noted):
    rows = [f"Date,{heading},Axis1", *(f"5/6/2024,{clock.format(minute)},7" for minute in (0, 1, 9))]
    signals, notes = read_as(tmp_path, "table.csv", files.actigraph_text(rows))
    assert (seconds(signals["activity"]) / 60).tolist() == minutes
    assert [note.count for note in notes if "timed from the header" in note.reason] == noted
