"""A long text file is read in parts, and must give what it gives when read whole. Here the parts are tiny."""

import os
import tempfile
import zipfile

import numpy as np
import pandas as pd
import pytest

import diurna
from diurna.core.recording import Recording
from diurna.readers import dispatch, shelf
from diurna.readers.formats import actigraph, empatica_e4, plain
from diurna.readers.overlap import concatenate
from diurna.readers.parts import added_up
from diurna.readers.source import Source
from diurna.readers.tables import files
from diurna.settings import Settings
from diurna.settings.study import SourceSettings
from diurna.study import reading
from diurna.study.reading import read_file, read_file_in_parts

SETTINGS = Settings(timezone="Europe/Berlin")
ROWS = 3000
ROW = np.arange(ROWS)
WAVE = np.random.default_rng(0).normal(size=ROWS).round(2)


def in_small_parts(monkeypatch, part_bytes=9000):
    monkeypatch.setattr(dispatch, "LONG_TEXT_BYTES", 1000)
    monkeypatch.setattr(files, "OVERVIEW_PLACES", 16)
    monkeypatch.setattr(files, "LAST_BYTES", 200)
    monkeypatch.setattr(shelf, "IN_MEMORY_BYTES", 1000)
    monkeypatch.setattr(reading, "SAMPLE_STEP", 7)
    for module in (plain, actigraph, empatica_e4):
        monkeypatch.setattr(module, "PART_BYTES", part_bytes)


def moments(start, step="100ms"):
    return pd.date_range(start, periods=ROWS, freq=step, unit="ms")


def table(time, sep=",", **columns):
    return pd.DataFrame({"time": time, "ppg": WAVE} | columns).to_csv(index=False, sep=sep)


def between(first, last, inside, outside):
    """A column that is different from row `first` to row `last`."""
    return np.where(np.isin(ROW, range(first, last)), np.asarray(inside, object), np.asarray(outside, object))


def with_lines(text, row, lines):
    return "".join([*text.splitlines(True)[:row], lines, *text.splitlines(True)[row:]])


def in_bursts(start, every):
    """Ten seconds at 10 Hz, again and again."""
    return moments(start)[np.arange(ROWS) % 100] + pd.Timedelta(every) * (np.arange(ROWS) // 100)


def messy():
    lines = table(moments("2024-05-06 23:58"), note="", temp_c=[""] * 2000 + [33] * 1000).replace(",", ";").splitlines()
    return "\r\n".join(["Export of Zoë", "", *lines[:900], "battery low", *lines[900:], "end"]).replace(".", ",")


def raw_actigraph(rate_hz=10, lost=range(1500, 1600), digits=23):
    stamps = pd.to_datetime(ROW * 1000 // rate_hz, unit="ms", origin="2024-05-06 10:00").astype(str).str[:digits]
    rows = pd.DataFrame({"Timestamp": stamps} | {f"Accelerometer {x}": WAVE + 0.001 for x in "XYZ"})
    title = f"--- Data File Created By ActiGraph GT3X+ date format M/d/yyyy at {rate_hz} Hz ---\nStart Time 10:00:00\n"
    rest = "Start Date 5/6/2024\nEpoch Period (hh:mm:ss) 00:00:00\n--------------------\n"
    return title + rest + rows.drop(index=lost).to_csv(index=False)


AUTUMN = in_bursts("2024-10-26 23:50", "5min").tz_localize("UTC").tz_convert("Europe/Berlin").tz_localize(None)
AUTUMN_UTC = in_bursts("2024-10-26 22:00", "13min").tz_localize("UTC")
MAY, UNIX_S = moments("2024-05-06").astype(str), 1_715_000_000 + ROW / 10
PULSE = "".join(f"{value:f}\n" for value in WAVE)
# More than two whole parts.
JUNK = f"{'no signal ' * 10}\n" * 200
DOTTED = moments("2024-05-06").strftime("%m.%d.%Y %H:%M:%S.%f")
CONTENTS = {
    "units_row_actigraph.csv": with_lines(raw_actigraph(), 6, "date,g,g,g\n"),
    "cut_off_actigraph.csv": raw_actigraph(30)[:-26],
    "whole_seconds_actigraph.csv": raw_actigraph(lost=range(50, 750), digits=19),
    "no_break_spaces.csv": table([f"{s:,.1f}".replace(",", "\xa0").replace(".", ",") for s in UNIX_S], ";"),
    "some_in_ms.csv": table(between(1000, 2000, UNIX_S * 1000, UNIX_S)),
    "some_in_s.csv": table(between(0, 1000, UNIX_S, UNIX_S * 1000)),
    "clock_reset.csv": table(between(2800, 3000, moments("2000-01-01").astype(str), MAY)),
    "no_times_for_a_while.csv": table(between(1000, 2000, "waiting", MAY)),
    "some_offsets.csv": table(between(1000, 1500, MAY + "+02:00", MAY)),
    "autumn_and_sparse.csv": table(AUTUMN, hr_bpm=np.where(ROW % 500, np.nan, 60)),
    "uneven_packets.csv": table(1_715_000_000 + np.cumsum(WAVE > 1.3)),
    "late_decimal_comma.csv": table(MAY, "\t", acc_g=between(2000, 3000, "0,998", "1,002")),
    "thousands.csv": table(MAY, ";", light_lux=between(2000, 3000, "1,200.5", "1,200")),
    "words_for_a_while.csv": table(MAY, own=between(1000, 1800, "error", WAVE), eda_us=between(0, 900, "off", 2)),
    "numbers_for_a_while.csv": table(MAY, remark=between(1000, 1800, 1, "fine")),
    "cold_in_fahrenheit.csv": table(MAY, temp_c=between(1000, 1800, 45, 91 + WAVE)),
    "dry_in_nanosiemens.csv": table(MAY, eda_us=between(1000, 1800, 20, 2000)),
    "running.csv": table(MAY, acc_x_g=0, acc_y_g=0, acc_z_g=between(1000, 1800, 13, 9.8)),
    "resting_total.csv": table(MAY, distance=np.minimum(ROW, 2000)),
    "sensor_by_sensor.csv": table(MAY, sensor=between(0, 1400, "ppg", "ecg")).replace("ppg", "value", 1),
    "strays_early.csv": with_lines(table(MAY), 200, "connecting\n" * 300),
    "header_again.csv": with_lines(table(MAY), 1500, "time,ppg\n")[:-12],
    "lost_power.csv": with_lines(table(MAY), 1500, "\0" * 30_000),
    "quoted_breaks.csv": table(MAY, remark=between(1000, 2000, "sat\ndown", "a, b")),
    "messy.csv": messy().encode("cp1252"),
    "utf16.csv": messy().encode("utf-16"),
    "autumn.csv": table(AUTUMN),
    "day_first.csv": table(in_bursts("2024-05-12", "1h").strftime("%d/%m/%Y %H:%M:%S.%f")),
    "whole_seconds.csv": table(1_715_000_000 + np.arange(ROWS) // 25),
    "elapsed.csv": table((np.arange(ROWS) // 100 * 3000 + np.arange(ROWS) % 100 / 10).round(1)),
    "newest_first.csv": table(moments("2024-05-06")[::-1]),
    "running_total.csv": table(moments("2024-05-06"), steps=np.arange(ROWS) // 2),
    "autumn_in_whole_seconds.csv": table(AUTUMN_UTC.tz_convert("Europe/Berlin").tz_localize(None).floor("s")),
    "steps_repeated_on_a_stamp.csv": table(1_715_000_000 + ROW // 25, steps=between(500, 2500, 2, ROW // 25 % 3)),
    "briefly_in_fahrenheit.csv": table(MAY, temp_c=between(1650, 1710, np.where(ROW < 1690, 91, 45), "")),
    "short_gap_actigraph.csv": raw_actigraph(lost=range(50, 350), digits=19),
    "strays_actigraph.csv": with_lines(raw_actigraph(), 900, "the device was searching\n" * 300),
    "strays_BVP.csv": with_lines("1715000000\n64\n" + PULSE, 900, "x\n" * 600),
    "junk_BVP.csv": with_lines("1715000000\n64\n" + PULSE, 900, JUNK),
    "junk_below_headers_BVP.csv": "".join(f"{start}\n64\n{JUNK}{PULSE}" for start in (1715000000, 1715009000)),
    "junk_actigraph.csv": with_lines(raw_actigraph(), 900, JUNK),
    "junk.csv": with_lines(table(MAY), 900, JUNK),
    "shifted_date_BVP.csv": "2150-05-06 10:00:00\n64\n" + PULSE,
    "actigraph.csv": raw_actigraph(),
    "BVP.csv": "".join(f"{start}.0\n64.0\n" + PULSE for start in (1715000000, 1715009000)),
}


def assert_as_if_read_whole(source, whole):
    parts = list(read_file_in_parts(source, source.name, SETTINGS, None))
    assert sum(bool(part.signals) for part in parts) > 1
    signals = [signal for part in parts for signal in part.signals]
    assert {signal.channel for signal in signals} == {signal.channel for signal in whole.signals}
    for expected in whole.signals:
        found = concatenate([signal for signal in signals if signal.channel == expected.channel])
        assert found.clock == expected.clock
        np.testing.assert_array_equal(found.time_ns, expected.time_ns)
        np.testing.assert_array_equal(found.values, expected.values)
    assert set(added_up([note for part in parts for note in part.notes])) == set(added_up(whole.notes))


@pytest.mark.parametrize("name", CONTENTS)
def test_parts_give_what_the_whole_file_gives(tmp_path, monkeypatch, name):
    content = CONTENTS[name]
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    whole = read_file(tmp_path / name, name, SETTINGS)
    in_small_parts(monkeypatch)
    assert_as_if_read_whole(Source(tmp_path / name, name), whole)


@pytest.mark.parametrize("name", ["units_row_actigraph.csv", "cut_off_actigraph.csv"])
def test_odd_lines_hide_no_gap_in_an_actigraph_file(tmp_path, name):
    (tmp_path / name).write_text(CONTENTS[name])
    axis = dispatch.read_recording(tmp_path / name, SETTINGS).signals[0]
    assert np.diff(axis.time_ns).max() / axis.step_ns == pytest.approx(101, rel=0.02)


def test_a_gap_of_seconds_shows_in_an_actigraph_file_with_whole_seconds(tmp_path):
    (tmp_path / "a.csv").write_text(CONTENTS["short_gap_actigraph.csv"])
    axis = dispatch.read_recording(tmp_path / "a.csv", SETTINGS).signals[0]
    np.testing.assert_array_equal(axis.time_ns - axis.time_ns[0], np.delete(ROW, range(50, 350)) * 10**8)


@pytest.mark.parametrize("order", [1, -1], ids=["oldest first", "newest first"])
@pytest.mark.parametrize("years", [1, 2])
@pytest.mark.parametrize("stray", ["", "1970-01-01 00:00:00,0\n"])
def test_whole_seconds_keep_both_passes_of_a_repeated_hour(tmp_path, order, years, stray):
    true = AUTUMN_UTC.append([AUTUMN_UTC + pd.Timedelta(weeks=52)] * (years - 1))
    stamps = true.tz_convert("Europe/Berlin").tz_localize(None).floor("s")
    rows = pd.DataFrame({"time": stamps, "ppg": np.tile(WAVE, years)})[::order]
    (tmp_path / "a.csv").write_text(with_lines(rows.to_csv(index=False), 101, stray))
    (wave,) = dispatch.read_recording(tmp_path / "a.csv", SETTINGS).signals
    np.testing.assert_array_equal(wave.time_ns, true.as_unit("ns").asi8)
    np.testing.assert_array_equal(wave.values, np.tile(WAVE, years))


def test_a_short_file_that_is_newest_first_keeps_both_passes_of_a_repeated_hour(tmp_path):
    utc = moments("2024-10-27 00:58").tz_localize("UTC")
    (tmp_path / "a.csv").write_text(table(utc.tz_convert("Europe/Berlin").tz_localize(None)[::-1]))
    np.testing.assert_array_equal(
        read_file(tmp_path / "a.csv", "a.csv", SETTINGS).signals[0].time_ns, utc.as_unit("ns").asi8
    )


def test_a_rate_that_drifts_against_whole_seconds_is_read_in_parts(tmp_path, monkeypatch):
    """It first changes with the stamp, as copies do, and later between stamps, as samples do."""
    hr_bpm = 60 + (ROW + 3 * (ROW >= 1500)) // 25 % 7
    (tmp_path / "a.csv").write_text(table(1_715_000_000 + ROW // 25, hr_bpm=hr_bpm))
    in_small_parts(monkeypatch)
    signals = [one for part in dispatch.read_in_parts(tmp_path / "a.csv", SETTINGS) for one in part.signals]
    wave, rate = (concatenate([one for one in signals if one.channel == name]) for name in ("ppg", "hr_bpm"))
    np.testing.assert_array_equal(wave.time_ns, 1_715_000_000 * 10**9 + ROW * 40_000_000)
    np.testing.assert_array_equal(rate.values, hr_bpm)
    np.testing.assert_array_equal(rate.time_ns // 10**9, 1_715_000_000 + ROW // 25)


@pytest.mark.parametrize("is_total", [False, True])
@pytest.mark.parametrize("order", [1, -1])
def test_a_count_on_every_row_keeps_its_steps_in_far_fewer(tmp_path, monkeypatch, is_total, order):
    steps = 1 * (ROW % 97 == 50)
    lines = table(moments("2024-05-06", "20ms"), steps=500 + steps.cumsum() if is_total else steps).splitlines(True)
    (tmp_path / "a.csv").write_text("".join([lines[0], *lines[1:][::order]]))
    in_small_parts(monkeypatch)
    *_, last = read_file_in_parts(Source(tmp_path / "a.csv", "a.csv"), "a.csv", SETTINGS, None)
    (count,) = last.signals
    assert len(count) < ROWS / 10
    assert count.values.sum() == steps.sum()
    np.testing.assert_array_equal(count.time_ns[count.values > 0] // 10**6 % 60_000, 20 * steps.nonzero()[0])


@pytest.mark.skipif(os.name != "posix", reason="elsewhere a temporary file has a name until it is closed")
def test_shelved_samples_are_in_a_private_file_with_no_name(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    in_small_parts(monkeypatch)
    with shelf.Shelf() as own:
        (wave,) = own.keep([Recording("", [diurna.Signal.sampled("ppg", WAVE, 0, 64)])], SETTINGS).signals
        assert os.fstat(wave.file.fileno()).st_mode & 0o077 == 0
        assert not list(tmp_path.iterdir())
    assert wave.file.closed


def test_a_line_break_in_a_quoted_cell_may_fall_anywhere(tmp_path):
    """Arrow parses a megabyte at a time."""
    rows = (f'{1_715_000_000 + row},"a\n{"b" * 400}",60\n' for row in range(6000))
    (tmp_path / "a.csv").write_text("time,remark,hr_bpm\n" + "".join(rows))
    assert len(dispatch.read_recording(tmp_path / "a.csv", SETTINGS).signals[0]) == 6000


def test_rows_with_no_times_are_counted_on_from_part_to_part(tmp_path, monkeypatch):
    (tmp_path / "a.csv").write_text("ppg\n" + "".join(f"{value}\n" for value in WAVE))
    source = Source(tmp_path / "a.csv", "a.csv", layout=SourceSettings(every_s=0.04), is_table=True)
    whole = read_file(source, source.name, SETTINGS)
    in_small_parts(monkeypatch)
    assert_as_if_read_whole(source, whole)


def test_long_files_that_overlap_in_a_zip_count_once(tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("1.csv", table(in_bursts("2024-05-06 00:00", "10min")))
        archive.writestr("2.csv", table(in_bursts("2024-05-06 03:00:00.05", "10min")))
        archive.writestr("3.csv", "time,hr_bpm\n2024-05-06 01:00,60\n")
    whole = read_file(tmp_path / "a.zip", "a.zip", SETTINGS)
    described = diurna.inspect(tmp_path / "a.zip")
    in_small_parts(monkeypatch)
    monkeypatch.setattr(shelf, "SPAN_SAMPLES", 2048)
    assert_as_if_read_whole(Source(tmp_path / "a.zip", "a.zip"), whole)
    assert diurna.inspect(tmp_path / "a.zip")["channels"]["ppg"] == described["channels"]["ppg"]


@pytest.mark.parametrize(
    ("content", "told"),
    [
        (table(moments("2024-05-06"), person=["a"] * 1500 + ["b"] * 1500), "holds several people"),
        (table(moments("2024-05-06").strftime("%d/%m/%Y %H:%M:%S.%f")), "row 2: time is '06/05/2024"),
        (with_lines(table(MAY), 2000, "x\n" * 900), "900 of 3900 lines"),
        (table(MAY, type=between(1650, 1651, "battery", "ppg")).replace("ppg", "value", 1), 'channel = "type"'),
        (with_lines(raw_actigraph(lost=[]), 2000, "x,x,x,x\n" * 900), "900 of 3900 lines"),
        (table(between(1650, 1651, "05.13.2024 10:00:00", DOTTED)), "another order of day and month"),
        (table(UNIX_S.round().astype(int), ";", ppg=1, own=between(1650, 1651, "1,200.5", "1,200")), "decimal mark"),
    ],
    ids=["people", "dates", "strays", "rare channel", "ActiGraph strays", "rare date", "rare mark"],
)
def test_a_fault_is_refused_in_parts_too(tmp_path, monkeypatch, content, told):
    (tmp_path / "a.csv").write_text(content)
    in_small_parts(monkeypatch)
    with pytest.raises(diurna.DiurnaError, match=told):
        list(dispatch.read_in_parts(tmp_path / "a.csv", SETTINGS))


def test_a_unit_that_the_overview_mistook_is_refused(tmp_path, monkeypatch):
    """The overview's places are spread by bytes, so most lie in the few long rows."""
    eda_us, remark = between(0, 1000, 2e-6, 2), between(0, 1000, "x" * 200, "")
    (tmp_path / "a.csv").write_text(table(MAY, eda_us=eda_us, remark=remark))
    in_small_parts(monkeypatch)
    with pytest.raises(diurna.DiurnaError, match="eda_us seems to have one unit in some stretches"):
        list(read_file_in_parts(Source(tmp_path / "a.csv", "a.csv"), "a.csv", SETTINGS, None))


def test_axes_stay_in_step_and_on_one_timestamp_each(tmp_path, monkeypatch):
    axes = {f"acc_{axis}_g": between(row, row + 1, 99, 0.6) for axis, row in zip("xyz", (5, 900, 2000), strict=True)}
    (tmp_path / "a.csv").write_text(table(between(1500, 1501, MAY[1499], MAY), **axes))
    in_small_parts(monkeypatch)
    parts = list(read_file_in_parts(Source(tmp_path / "a.csv", "a.csv"), "a.csv", SETTINGS, None))
    for name in axes:
        axis = concatenate([signal for part in parts for signal in part.signals if signal.channel == name])
        np.testing.assert_array_equal(axis.time_ns - axis.time_ns[0], np.delete(ROW, [5, 900, 1500, 2000]) * 10**8)


def test_a_long_pulse_wave_gives_its_windows_a_span_at_a_time(tmp_path, monkeypatch):
    seconds = np.arange(25 * 3 * 3600) / 25
    phase = 2 * np.pi * (1.2 * seconds + 20 * np.sin(seconds / 200) + 0.03 * np.sin(1.5 * seconds))
    wave = np.sin(phase) + 0.4 * np.sin(2 * phase)
    pd.DataFrame({"time_s": seconds, "ppg": wave.round(3)}).to_parquet(tmp_path / "a.parquet")
    whole = diurna.arousal_over_time(tmp_path / "a.parquet")
    monkeypatch.setattr(shelf, "SPAN_SAMPLES", 2**17)
    in_spans = diurna.arousal_over_time(tmp_path / "a.parquet")
    pd.testing.assert_frame_equal(in_spans, whole, atol=0.01)
    windows = diurna.extract_features(tmp_path / "a.parquet").windows
    np.testing.assert_allclose(windows["start_s"], whole["start"], atol=2)
    np.testing.assert_allclose(windows["trusted_hr_bpm"], whole["hr_bpm"], atol=1)
