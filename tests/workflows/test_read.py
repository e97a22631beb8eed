"""`diurna.read`: one export as tables, and its plot."""

import shutil
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest
from matplotlib.dates import num2date

import diurna
from diurna.workflows import read as read_module
from tests.readers.device_files import WRITERS, ZONE
from tests.studies import features_of, series, write_study

START = pd.Timestamp("2024-03-06 10:00", tz=ZONE)


def save(path, table):
    path.parent.mkdir(exist_ok=True)
    table.to_csv(path, index=False)
    return path


@pytest.fixture(scope="module")
def wrist(tmp_path_factory):
    """Ten minutes. The electrodes lose contact from 200 s to 260 s, nothing is recorded from 400 s to 460 s, and
    the heart beats every 0.8 s."""
    slow_s, fast_s = np.arange(2400) / 4, np.arange(19_200) / 32
    eda_us = np.where((slow_s >= 200) & (slow_s < 260), 0, 2 + 0.2 * np.sin(slow_s / 9))
    recordings = {
        "p/skin.parquet": series(START, 2400, "250ms", eda_us=eda_us, temp_c=33.0)[(slow_s < 400) | (slow_s >= 460)],
        "p/pulse.parquet": series(START, 19_200, "31250us", ppg=np.exp(2 * np.sin(2 * np.pi * 1.25 * fast_s))),
    }
    return write_study(tmp_path_factory.mktemp("wrist"), recordings)


def test_every_format_gives_the_samples_that_a_study_gets(tmp_path):
    for writer in WRITERS:
        writer().write(tmp_path / "recordings" / writer.__name__)
    features = features_of(write_study(tmp_path, {}), {"timezone": ZONE})
    compared = 0
    for name in features.study.people.index:
        frame = diurna.read(tmp_path / "recordings" / name, ZONE).to_frame()
        assert frame.index.is_monotonic_increasing
        for channel, signal in features.person(name).signals(-(2**62), 2**62).items():
            assert frame[channel].dropna().index.asi8.tolist() == signal.time_ns.tolist()
            assert frame[channel].dropna().tolist() == signal.values.tolist()
            compared += 1
    assert compared > len(WRITERS)


def test_channels_at_different_rates_keep_their_own_times(tmp_path):
    fast, slow = series(START, 8, "1s", hr_bpm=60 + np.arange(8)), series(START, 3, "2500ms", temp_c=[31, 32, 33])
    save(tmp_path / "fast.csv", fast), save(tmp_path / "slow.csv", slow)
    recording = diurna.read(tmp_path, ZONE)
    expected = pd.concat([fast.set_index("time"), slow.set_index("time")], axis=1, sort=True).astype(float)
    expected.index = expected.index.as_unit("ns")
    pd.testing.assert_frame_equal(recording.to_frame(), expected, check_freq=False)
    assert recording["temp_c"].tolist() == [31, 32, 33]
    assert recording.channels["rate_hz"].to_dict() == {"hr_bpm": 1, "temp_c": 0.4}
    assert recording.between("2024-03-06 10:00:02", "2024-03-06 10:00:05")["hr_bpm"].tolist() == [62, 63, 64]
    assert list(diurna.read(tmp_path, channels="temp_c").to_frame()) == ["temp_c"]


def test_beats_that_share_a_timestamp_all_have_a_row(tmp_path):
    rr_ms = 600 + np.arange(50) * 7 % 90
    time = START + pd.to_timedelta(rr_ms.cumsum() // 1000, unit="s")
    save(tmp_path / "beats.csv", pd.DataFrame({"time": time, "rr_ms": rr_ms}))
    save(tmp_path / "skin.csv", series(START, 80, "500ms", temp_c=33.0))
    frame = diurna.read(tmp_path).to_frame()
    assert frame["rr_ms"].dropna().tolist() == rr_ms.tolist()
    assert frame["temp_c"].count() == 80


def test_each_kind_of_clock(tmp_path):
    local = save(tmp_path / "mixed" / "local.csv", series("2024-03-06 10:00", 3, hr_bpm=60))
    utc = save(tmp_path / "mixed" / "utc.csv", series(START.tz_convert("UTC"), 3, temp_c=33))
    (tmp_path / "rr.txt").write_text("800\n810\n790\n" * 10)
    assert diurna.read(local).to_frame().index[0] == pd.Timestamp("2024-03-06 10:00")
    assert diurna.read(utc).to_frame().index[0] == START
    assert diurna.read(local.parent, ZONE).to_frame().iloc[0].tolist() == [60, 33]
    with pytest.raises(diurna.DiurnaError, match="UTC and files in local time"):
        diurna.read(local.parent)
    clockless = diurna.read(tmp_path / "rr.txt", ZONE)
    assert clockless.between(end="2s").to_frame().index.total_seconds().tolist() == pytest.approx([0.8, 1.61])
    with pytest.raises(diurna.DiurnaError, match='like "10min"'):
        clockless.between(60)
    assert clockless.plot().axes[0].get_xlabel() == "Minutes from the start"


def test_overlaps_count_once_and_losses_are_noted(tmp_path, caplog):
    table, folder = series(START, 30, temp_c=np.linspace(90, 95, 30)), tmp_path / "export"
    save(folder / "a.csv", table[:20]), save(folder / "b.csv", table[10:])
    (folder / "broken.csv").write_bytes(b"")
    for path in (folder, shutil.make_archive(folder, "zip", folder)):
        recording = diurna.read(path)
        assert recording["temp_c"].tolist() == pytest.approx((table["temp_c"] - 32) / 1.8)
        lost = recording.quality.query("action == 'dropped'")
        assert lost.groupby("unit")["count"].sum().to_dict() == {"file": 1, "sample": 10}
    assert "broken.csv" in caplog.text


def test_what_is_refused(tmp_path, wrist, monkeypatch):
    save(tmp_path / "anna.csv", series(START, 30, hr_bpm=60)), save(tmp_path / "ben.csv", series(START, 30, hr_bpm=80))
    for path, cause in {tmp_path: "different people", wrist: "is a study", tmp_path / "no": "does not exist"}.items():
        with pytest.raises(diurna.DiurnaError, match=cause):
            diurna.read(path)
    recording = diurna.read(tmp_path / "anna.csv")
    with pytest.raises(diurna.DiurnaError, match="It has hr_bpm"):
        recording.plot("eda_us")
    monkeypatch.setattr(read_module, "MOST_CELLS", 29)
    with pytest.raises(diurna.DiurnaError, match="Name fewer channels"):
        recording.to_frame()


def test_cleaning_is_that_of_a_study(wrist):
    cleaned = diurna.read(wrist / "recordings" / "p", ZONE).clean()
    minutes = features_of(wrist, {"timezone": ZONE}).person("p").minutes.set_index("time")["eda_us"].dropna()
    assert cleaned["eda_us"].resample("min").mean().dropna().tolist() == pytest.approx(minutes.tolist())
    assert cleaned["rr_ms"].median() == pytest.approx(800, abs=2)
    assert "the electrodes did not touch the skin" in set(cleaned.quality["reason"])


def test_the_plot_shades_what_was_masked_and_marks_the_beats(wrist):
    recording = diurna.read(wrist / "recordings" / "p", ZONE)
    skin, temperature, pulse, _ = recording.plot().axes
    (span,) = skin.collections[0].get_paths()
    edges_s = [(num2date(x) - START).total_seconds() for x in span.get_extents().intervalx]
    assert edges_s == pytest.approx([200, 260], abs=3)
    assert not temperature.collections
    assert len(pulse.lines[0].get_xdata()) < 2500
    assert np.ptp(pulse.lines[0].get_ydata()) == np.ptp(recording["ppg"])

    close = recording.plot("ppg", "2024-03-06 10:01:00.4", "2024-03-06 10:01:08.4")
    (marks,) = [line.get_xdata() for line in close.axes[0].lines if line.get_label() == "Beat"]
    assert np.diff(np.unique((marks * 86_400).round(1))) == pytest.approx([0.8] * 10, abs=0.11)
    assert "Cleaned" in recording.plot("eda_us").to_svg()


def test_a_cleaned_recording_is_never_cleaned_again(wrist):
    cleaned = diurna.read(wrist / "recordings/p", ZoneInfo(ZONE)).clean()
    assert list(cleaned) == ["eda_us", "rr_ms", "temp_c"]
    assert "rr_ms" in cleaned
    pd.testing.assert_frame_equal(cleaned.clean().to_frame(), cleaned.to_frame())
    assert "Masked" not in [text.get_text() for text in cleaned.plot().legends[0].get_texts()]


@pytest.mark.parametrize("moment", ["10:05", "10am", "March 6"])
def test_a_time_with_no_year_is_not_taken_for_todays(wrist, moment):
    with pytest.raises(diurna.DiurnaError, match='Write it like "2024-03-01 09:30"'):
        diurna.read(wrist / "recordings/p/skin.parquet", ZONE).between(moment)


def test_a_workbooks_further_sheets_of_samples_are_named(tmp_path, caplog):
    with pd.ExcelWriter(tmp_path / "watch.xlsx") as book:
        for name, day in {"Monday": 4, "Tuesday": 5}.items():
            pd.DataFrame({"time": [f"2024-03-0{day} 09:00"], "hr_bpm": [61]}).to_excel(book, sheet_name=name)
        pd.DataFrame({"remark": ["left wrist"]}).to_excel(book, sheet_name="About")
    quality = diurna.read(tmp_path / "watch.xlsx").quality
    assert quality.loc[quality["unit"] == "sheet", "reason"].str.contains("'Tuesday'").tolist() == [True]
    assert "Tuesday" in caplog.text


def test_a_file_that_only_describes_others_says_where_the_data_are(tmp_path):
    (tmp_path / "r1.hea").write_text("r1 1 250 1000\n")
    with pytest.raises(diurna.DiurnaError, match=r"no usable samples.* the data are in the files of the same name"):
        diurna.read(tmp_path / "r1.hea")
