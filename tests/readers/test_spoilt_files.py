"""Recordings that a spreadsheet, a power cut or a slip has changed: each is read rightly or refused with the cause."""

import pytest

from diurna.core.errors import DiurnaError
from diurna.core.quality import quality_table
from diurna.readers.dispatch import read_recording, stated_zone
from diurna.readers.tables import rows as table_rows
from diurna.report.sentences.quality import summarise_quality
from diurna.settings.study import StudySettings

SETTINGS = StudySettings()
MINUTES = [f"2024-03-01 10:{minute:02}:00" for minute in range(60)]


@pytest.fixture
def read(tmp_path):
    def read(text, name="a.csv", zone=None):
        (tmp_path / name).write_text(text)
        return read_recording(tmp_path / name, SETTINGS, zone)

    return read


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.csv", "time,steps\n1.70925E+12,1\n1.70925E+12,2\n1.70926E+12,3\n", "has rounded"),
        ("a.csv", f"person,time,steps\nA,{MINUTES[0]},1\nB,{MINUTES[0]},2\n", "several people"),
        ("IBI.csv", "1.50E+09, IBI\n0.8,0.8\n1.61,0.81\n2.4,0.79\n3.2,0.8\n", "Empatica E4 header"),
        ("ACC.csv", "1495437325;1495437325;1495437325\n32;32;32\n1;2;64\n", "Empatica E4 header"),
        ("RR.txt", "Phone timestamp RR-interval [ms]\n2024-03-01T10:00:00.000 800\n", "semicolons"),
    ],
)
def test_refused_with_the_cause(read, name, text, cause):
    with pytest.raises(DiurnaError, match=cause):
        read(text, name)


def test_zero_bytes_after_a_power_cut_do_no_harm(read):
    (steps,) = read("time,steps\n" + "".join(f"{time},5\n" for time in MINUTES) + "\0" * 4001).signals
    assert steps.values.tolist() == [5] * 60


def test_a_known_channel_keeps_its_few_numbers_and_its_loss_is_told(read):
    recording = read(
        "time,hr_bpm,steps\n" + "".join(f"{t},{'off' if n % 3 else 70},x\n" for n, t in enumerate(MINUTES))
    )
    assert [(signal.channel, len(signal)) for signal in recording.signals] == [("hr_bpm", 20)]
    assert summarise_quality(quality_table(recording.notes)) == ["Left out of a.csv: steps holds text, not numbers"]


def test_a_heading_may_say_utc(read):
    (steps,) = read(f"Time (UTC),steps\n{MINUTES[0]},5\n", zone="Asia/Tokyo").signals
    assert steps.time_ns.tolist() == [1_709_287_200 * 10**9]


@pytest.mark.parametrize("head", ["time,steps\n", "1600000000\n4\n", "Phone timestamp;HR [bpm]\n"])
def test_every_format_has_the_same_limit_of_stray_lines(read, head):
    rows = [{"t": f"{time},70\n", "1": "70\n", "P": f"{time};70\n"}[head[0]] for time in MINUTES]
    assert len(read(head + "".join(rows) + "a,b;c,d;e\n" * 15, "HR.csv").signals[0]) == 60
    with pytest.raises(DiurnaError, match="16 of 76 lines"):
        read(head + "".join(rows) + "a,b;c,d;e\n" * 16, "HR.csv")


def test_a_short_row_is_kept_unless_the_file_was_cut_there(read):
    text = f"Phone timestamp;HR [bpm];HRV [ms];\n{MINUTES[0]};71\n{MINUTES[1]};72;30,5;;;\n{MINUTES[2]};7"
    assert read(text + "3\n").signals[0].values.tolist() == [71, 72, 73]
    assert read(text.replace(";71", ";71;30")).signals[0].values.tolist() == [71, 72]


def test_a_spoilt_cell_costs_no_other_row_its_time(read):
    rows = [f"{MINUTES[1]};{'#N/A' if row == 3 else row * 10**7};{row}\n" for row in range(9)]
    (ecg,) = read("Phone timestamp;sensor timestamp [ns];ecg [uV]\n" + "".join(rows)).signals
    assert (ecg.time_ns - ecg.time_ns[0]).tolist() == [row * 10**7 for row in range(9)]
    (beats,) = read("0.8 NaN\n1.61 0.81\n2.4 0.79\n3.2 0.8\n4.02 0.82\n", "a.dat").signals
    assert (beats.time_ns // 10**6).tolist() == [1610, 2400, 3200, 4020]


def test_too_many_stray_lines_stop_the_reading(read, monkeypatch):
    monkeypatch.setattr(table_rows, "MAX_STRAY_LINES", 10)
    with pytest.raises(DiurnaError, match="has 11 or more lines"):
        read("time,steps\n" + "a\n" * 1000)


@pytest.mark.parametrize(
    ("files", "zone"),
    [
        ([["+05:30"], ["+05:30"]], "UTC+05:30"),
        ([["-06:00", "-05:00", "-06:00"]], "UTC-05:00"),
        ([["-06:00"], ["-05:00"]], "UTC-05:00"),
        ([["-06:00"], ["Z"]], None),
    ],
)
def test_the_earliest_offset_is_the_zone_only_if_every_file_states_one(tmp_path, files, zone):
    for number, offsets in enumerate(files):
        rows = "".join(f"{time}{offset},1\n" for time, offset in zip(MINUTES, offsets, strict=False))
        (tmp_path / f"{number}.csv").write_text("time,steps\n" + rows)
    assert stated_zone(tmp_path, SETTINGS) == zone
