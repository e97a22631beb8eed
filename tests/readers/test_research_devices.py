"""Research accelerometers and WFDB signals: real files against independent reads, damage, and files in parts."""

import sqlite3
import struct
import zipfile
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

import diurna
from diurna.core.errors import DiurnaError
from diurna.readers.dispatch import read_in_parts, read_recording
from diurna.readers.formats import actigraph_gt3x, axivity, geneactiv
from diurna.settings.study import StudySettings
from diurna.study.cache import load_signals, person_sources
from diurna.study.export import open_export
from tests.readers import research_files as files
from tests.readers.device_files import ZONE, edf_bytes, lines, read_as, seconds, wfdb
from tests.readers.research_files import AXES, counts, gt3x_bytes, gt3x_record
from tests.study.laid_out import refreshed_files


@pytest.fixture
def real(data):
    return data / "accelerometers"


def xyz_of(signals):
    return np.transpose([signals[axis].values for axis in AXES])


def reasons(notes):
    return " ".join(note.reason for note in notes)


def test_older_gt3x_is_actilifes_export(real):
    recording = diurna.read(real / "neo.gt3x")
    np.testing.assert_allclose(xyz_of(recording.signals), pd.read_csv(real / "neo.csv", skiprows=10), atol=0.00051)
    assert str(recording.channels["start"].iloc[0]) == "2021-12-20 11:55:00-06:00"


def test_gt3x_holds_the_logs_samples_and_fills_idle_sleep(real):
    log, place, stored = zipfile.ZipFile(real / "small.gt3x").read("log.bin"), 0, {}
    while (place := log.find(b"\x1e", place)) >= 0:
        kind, second, size = struct.unpack_from("<BIH", log, place + 1)
        if (kind, size) == (26, 180):
            stored[second] = np.frombuffer(log, "<i2", 90, place + 8).reshape(30, 3) / 256
        place += size + 9
    for second in range(min(stored), max(stored)):
        if second not in stored:
            stored[second] = stored[second - 1][[-1] * 30]
    signals = diurna.read(real / "small.gt3x").signals
    np.testing.assert_array_equal(xyz_of(signals), np.concatenate([stored[second] for second in sorted(stored)]))
    np.testing.assert_array_equal(signals["acc_x_g"].time_ns[::30] // 10**9 - 5 * 3600, sorted(stored))


def test_agd_is_its_csv_export(real):
    found, table = diurna.read(real / "GT3XPlus-RawData-Day01.agd"), pd.read_csv(real / "GT3XPlus-RawData-Day01.csv")
    frame = found.to_frame(["activity", "activity_axis2", "activity_axis3", "steps", "light_lux"])
    np.testing.assert_array_equal(frame, table[["axis1", "axis2", "axis3", "steps", "lux"]])
    assert frame.index.strftime("%Y-%m-%dT%H:%M:%SZ").tolist() == table["timestamp"].tolist()


@pytest.mark.parametrize(("name", "start"), [("ax3", "2019-02-26 10:55:06"), ("ax6", "2019-12-23 21:04:06.7")])
def test_cwa_is_its_bytes(real, name, start):
    content, rows = (real / f"{name}_testfile.cwa").read_bytes(), []
    for place in range(1024, len(content), 512):
        if name == "ax6":
            rows += [np.array(row[3:]) / 2048 for row in struct.iter_unpack("<6h", content[place + 30 : place + 510])]
        else:
            for word in struct.unpack_from("<120I", content, place + 30):
                rows.append([(((word >> bit) + 512) % 1024 - 512) * 2 ** (word >> 30) / 256 for bit in (0, 10, 20)])
    signals = diurna.read(real / f"{name}_testfile.cwa").signals
    np.testing.assert_array_equal(xyz_of(signals), rows)
    assert abs(signals["acc_x_g"].time_ns[0] - pd.Timestamp(start).value) < 10**6
    # The blocks' own times show 99 Hz. At the set 100 Hz, each block would end in a step of 14 or 25 ms.
    np.testing.assert_allclose(np.diff(signals["acc_x_g"].time_ns), 10.11e6, rtol=0.05)


def test_geneactiv_is_its_digits_under_the_headers_calibration(real):
    pages = [line for line in (real / "GENEActiv_testfile.bin").read_text().splitlines() if len(line) == 3600]
    numbers = np.array([int(page[at : at + 3], 16) for page in pages for at in range(0, 3600, 3)]).reshape(-1, 4)
    expected = (100 * ((numbers[:, :3] + 2048) % 4096 - 2048) - [439, -662, -3056]) / [25875, 25734, 25538]
    recording = diurna.read(real / "GENEActiv_testfile.bin")
    np.testing.assert_allclose(xyz_of(recording.signals), expected, atol=1e-6)
    np.testing.assert_allclose(recording["light_lux"], (numbers[:, 3] // 4).reshape(-1, 300).mean(1) * 8 / 3, rtol=1e-5)
    assert str(recording["acc_x_g"].index[0]) == "2013-05-30 10:12:54.500000+01:00"
    assert "cut short" in reasons(recording.notes)


@pytest.mark.parametrize(("name", "start"), [("Actiwatch", "2009-10-01 17:00"), ("example_01", "1918-01-23 13:58")])
def test_awd_is_its_lines(real, name, start):
    expected = [int(line.split()[0]) for line in (real / f"{name}.AWD").read_text().splitlines()[7:]]
    found = diurna.read(real / f"{name}.AWD")["activity"]
    assert found.tolist() == expected
    assert found.index.tolist() == pd.date_range(start, periods=len(expected), freq="min").tolist()


@pytest.mark.parametrize(("name", "column", "epochs"), [("Actiwatch", 4, 63), ("test_sample_rpx_eng", 3, 20_160)])
def test_actiware_is_its_rows(real, name, column, epochs):
    rows = [
        line.replace('"', "").split(",") for line in (real / f"{name}.csv").read_text("utf-8").splitlines()[-epochs:]
    ]
    found = diurna.read(real / f"{name}.csv")["activity"]
    assert found.tolist() == [float(row[column]) for row in rows]
    assert found.index.strftime("%d/%m/%Y %H:%M:%S%z").tolist() == [f"{row[1]} {row[2]}+0100" for row in rows]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_mitdb_signal_is_the_wfdb_packages(data):
    expected = wfdb.rdsamp(str(data / "mitdb/108"))[0][:, 0]
    np.testing.assert_allclose(diurna.read(data / "mitdb/108.dat").signals["ecg_mv"].values, expected, atol=1e-12)


@pytest.mark.parametrize("file_format", ["16", "24", "32", "80", "212"])
def test_wfdb_formats_as_the_wfdb_package_writes_them(tmp_path, file_format):
    stored = np.array([[-100], [0], [127], [-1], [5]])
    layout = {"fmt": [file_format], "adc_gain": [50.0], "baseline": [3], "write_dir": str(tmp_path)}
    wfdb.wrsamp("r", 250, ["mV"], ["ECG1"], d_signal=stored, **layout)
    np.testing.assert_allclose(diurna.read(tmp_path / "r.dat")["ecg_mv"], (stored[:, 0] - 3) / 50)


def test_only_the_first_lead_of_an_edf_is_the_ecg(tmp_path):
    signals, _ = read_as(tmp_path, "a.edf", edf_bytes([("ECG II", "mV", 1, [1, 2]), ("ECG V5", "uV", 1, [3, 4])]))
    assert list(signals) == ["ecg_mv", "ecg_v5_uv"]


def second_of_log(second):
    return gt3x_record(26, second, counts(30).astype("<i2").tobytes())


def test_gt3x_goes_on_after_a_damaged_record_and_stops_at_a_cut(tmp_path):
    spoilt = second_of_log(1)[:50] + b"\x1e\x1a" + second_of_log(1)[52:]
    log = second_of_log(0) + spoilt + second_of_log(2) + second_of_log(2) + second_of_log(3)[:-9]
    signals, notes = read_as(tmp_path, "a.gt3x", gt3x_bytes({"log.bin": log}))
    assert seconds(signals["acc_x_g"])[::30].tolist() == [0, 2]
    assert ("sound records are used" in reasons(notes), "twice" in reasons(notes)) == (True, True)


def test_a_day_in_idle_sleep_mode_stays_a_gap(tmp_path):
    log = second_of_log(0) + gt3x_record(3, 1, b"\x08") + second_of_log(86_400)
    signals, notes = read_as(tmp_path, "a.gt3x", gt3x_bytes({"log.bin": log}))
    assert (len(signals["acc_x_g"]), [(note.action, note.count) for note in notes]) == (60, [("dropped", 86_399)])


def test_the_firmware_that_turns_the_axes_is_turned_back(tmp_path):
    signals, _ = read_as(tmp_path, "a.gt3x", gt3x_bytes({"log.bin": second_of_log(0)}, Firmware="1.6.0"))
    assert (256 * xyz_of(signals)[0]).tolist() == [-150, 20, 200]


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.gt3x", files.gt3x().content[:-40], "damaged or cut short"),
        ("a.gt3x", gt3x_bytes({"log.bin": gt3x_record(27, 0, bytes(135))}), "no acceleration"),
        ("a.gt3x", gt3x_bytes({"log.bin": b"", "calibration.json": '{"isCalibrated": false}'}), "uncalibrated"),
        ("a.gt3x", gt3x_bytes({"log.bin": b""}, **{"Serial Number": "NEW1"}), "scale"),
        ("a.agd", files.agd().content[:600], "damaged or cut short"),
        ("a.bin", files.geneactiv().content.replace(b"y gain", b"y"), "calibration"),
        ("a.AWD", files.awd().content.replace(b" 2 ", b"77"), "length of an epoch"),
        ("a.csv", files.actiware("05/06/2024").content, "two ways"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_is_named(tmp_path, name, content, words):
    with pytest.raises(DiurnaError, match=f"{name}.*{words}"):
        read_as(tmp_path, name, content)


def test_an_agd_whose_epochs_are_a_query_is_refused(tmp_path):
    with closing(sqlite3.connect(tmp_path / "a.agd")) as database:
        database.execute("CREATE VIEW data AS SELECT 1 AS dataTimestamp")
    with pytest.raises(DiurnaError, match="no table of epochs"):
        diurna.read(tmp_path / "a.agd")


@pytest.mark.parametrize("date", ["05/06/2024", "5/6/24"])
def test_a_stated_order_settles_actiwares_dates(tmp_path, date):
    found = diurna.read(files.actiware(date).write(tmp_path), settings={"date_order": "mdy"})
    assert str(found["activity"].index[0]) == "2024-05-06 08:30:00-05:00"


@pytest.mark.parametrize(
    ("writer", "spoilt_byte", "kept"), [(files.cwa, 1600, np.r_[:80, 160:240]), (files.geneactiv, 6000, np.r_[:300])]
)
def test_the_sound_part_of_a_damaged_and_cut_file_is_used(tmp_path, writer, spoilt_byte, kept):
    planted = writer()
    content = planted.content[:spoilt_byte] + b"??" + planted.content[spoilt_byte + 2 : -100]
    signals, notes = read_as(tmp_path, planted.name, content)
    np.testing.assert_allclose(signals["acc_x_g"].values, planted.truth["acc_x_g"][1][kept], atol=1e-6)
    assert "cut short or damaged" in reasons(notes)


def test_an_unreadable_line_of_an_awd_keeps_its_place(tmp_path):
    signals, _ = read_as(tmp_path, "a.awd", files.awd().content.replace(b"12 M", b"1?2"))
    assert seconds(signals["activity"]).tolist() == [0, 60]


@pytest.mark.parametrize(
    ("module", "writer", "part_samples"),
    [
        (axivity, files.cwa, 360),
        (geneactiv, files.geneactiv, 300),
        (actigraph_gt3x, files.gt3x, 60),
        (actigraph_gt3x, files.older_gt3x, 20),
    ],
)
def test_a_file_is_cached_in_parts_as_it_is_read_whole(tmp_path, monkeypatch, module, writer, part_samples):
    path = writer().write(tmp_path)
    whole = read_recording(path, StudySettings(), ZONE)
    monkeypatch.setattr(module, "PART_SAMPLES", part_samples)
    assert sum(bool(part.signals) for part in read_in_parts(path, StudySettings(), ZONE)) > 1
    (source,) = person_sources(open_export(path, {"timezone": ZONE}))
    (file,) = refreshed_files(source)
    cached = {signal.channel: signal for signal in load_signals(source, file, 0, 2**62)}
    for signal in whole.signals:
        np.testing.assert_array_equal(cached[signal.channel].values, signal.values)
        np.testing.assert_allclose(seconds(cached[signal.channel]), seconds(signal), atol=0.02)
    assert (file.notes, file.samples_by_date) == (whole.notes, {"2024-05-06": sum(map(len, whole.signals))})


def test_parts_come_sorted_from_the_cache_after_a_clock_was_set_back(tmp_path, monkeypatch):
    monkeypatch.setattr(axivity, "PART_SAMPLES", 120)
    (tmp_path / "a.cwa").write_bytes(files.cwa_bytes(np.array([600.0, 0.0]), counts(160)))
    (source,) = person_sources(open_export(tmp_path / "a.cwa"))
    (signal,) = load_signals(source, refreshed_files(source)[0], 0, 2**62, ["acc_x_g"])
    np.testing.assert_array_equal(256 * signal.values, counts(160)[np.r_[80:160, :80], 0])


@pytest.mark.parametrize(
    ("name", "headings", "channel", "value", "hour"),
    [
        ("oxygen_saturation_2024-05-01", "timestamp,oxygen saturation percentage", "spo2_pct", 96.5, 5),
        ("heart_rate_variability_2024-05-01", "timestamp,root mean square of differences", "hrv_rmssd_ms", 41, 5),
        ("body_temperature_2024-05-01", "timestamp,temperature celsius", "device_temp_c", 31.5, 5),
        ("Wrist Temperature - 2024-05-06", "recorded_time,temperature", "temp_change_c", -1.5, 10),
        ("daily_sleep_temperature_derivations", "timestamp,nightly temperature celsius", "sleep_temp_c", 33, 0),
        ("daily_resting_heart_rate", "timestamp,beats per minute", "resting_hr_bpm", 61, 0),
        ("daily_respiratory_rate", "timestamp,breaths per minute", "breaths_per_min", 14, 0),
        ("Daily Respiratory Rate Summary - 2024-05-06", "timestamp,daily_respiratory_rate", "breaths_per_min", 14, 0),
    ],
)
def test_fitbits_further_files(tmp_path, name, headings, channel, value, hour):
    (tmp_path / f"{name}.csv").write_bytes(lines(headings, f"2024-05-06T10:00:00{'Z' * name.islower()},{value}"))
    found = diurna.read(tmp_path / f"{name}.csv", ZONE)[channel]
    assert found.to_dict() == {pd.Timestamp(2024, 5, 6, hour, tz=ZONE): value}
