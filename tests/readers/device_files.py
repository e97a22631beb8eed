"""Writers of small files in each device's format, with the signals that a reader must find in them."""

import io
import json
import struct
import warnings
from dataclasses import dataclass
from datetime import datetime

import edfio
import fastavro
import numpy as np
import pandas as pd
from fitdecode.utils import compute_crc

from diurna.readers.dispatch import read_recording
from diurna.settings.study import StudySettings

# The reference implementation uses deprecated parts of pandas.
with warnings.catch_warnings(action="ignore"):
    import wfdb

ZONE = "America/Chicago"
START = pd.Timestamp("2024-05-06 08:30:00", tz=ZONE)
LOCAL = START.tz_localize(None)
UTC = START.tz_convert("UTC")
RR_MS = np.rint(800 + 40 * np.sin(np.arange(80)))
BEAT_S = np.cumsum(RR_MS) / 1000
# The second half of the beats follows a gap of ten minutes.
GAPPED_BEAT_S = BEAT_S + 600 * (np.arange(80) >= 40)
GAPPED_MINUTES = np.array([0, 1, 2, 30, 31])
STEPS = np.array([0, 12, 90, 7, 3])


@dataclass
class Planted:
    """For each channel, seconds since START and values."""

    name: str
    content: bytes
    truth: dict
    tolerance_s: float = 1e-3
    beside: tuple = ()

    def write(self, folder):
        for name, content in ((self.name, self.content), *self.beside):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)
        return folder / self.name


def read_as(folder, name, content, zone=ZONE):
    """Write a file and read it: its signals by channel, and its notes."""
    path = Planted(name, content.encode() if isinstance(content, str) else content, {}).write(folder)
    recording = read_recording(path, StudySettings(), zone)
    return {signal.channel: signal for signal in recording.signals}, recording.notes


def seconds(signal):
    return (signal.time_ns - START.value) / 1e9


def lines(*rows):
    return "".join(f"{row}\n" for row in rows).encode()


def after(start, elapsed_s):
    return start + pd.Timedelta(seconds=float(elapsed_s))


def _avro_schema(value, name):
    if isinstance(value, dict):
        fields = [{"name": key, "type": _avro_schema(item, f"{name}_{key}")} for key, item in value.items()]
        return {"type": "record", "name": name, "fields": fields}
    if isinstance(value, list):
        return {"type": "array", "items": _avro_schema(value[0] if value else 0, name)}
    return "long" if isinstance(value, int) else "double"


def avro_bytes(record):
    stream = io.BytesIO()
    fastavro.writer(stream, _avro_schema(record, "file"), [record], codec="deflate", sync_marker=b"0123456789abcdef")
    return stream.getvalue()


def embrace_avro(factor=None):
    start_us, counts = START.value // 1000, [2048, -1024, 0]
    scale = {"physicalMin": -16, "physicalMax": 16, "digitalMin": -32768, "digitalMax": 32768}
    scale |= {"conversionFactor": factor} if factor else {}
    raw = {
        "accelerometer": {"timestampStart": start_us, "samplingFrequency": 64.0, "imuParams": scale}
        | dict.fromkeys("xyz", counts),
        "eda": {"timestampStart": start_us + 2_000_000, "samplingFrequency": 3.99, "values": [0.5, 0.25, 1.0]},
        "temperature": {"timestampStart": 0, "samplingFrequency": 0.0, "values": []},
        "systolicPeaks": {"peaksTimeNanos": [START.value + round(s * 1e9) for s in [0, *BEAT_S]]},
    }
    truth = {f"acc_{axis}_g": (np.arange(3) / 64, np.array(counts) * (factor or 1 / 2048)) for axis in "xyz"}
    truth |= {"eda_us": (2 + np.arange(3) / 3.99, [0.5, 0.25, 1]), "rr_ms": (BEAT_S, RR_MS)}
    return Planted("1-1-A_1715002200.avro", avro_bytes({"timezone": -18000, "rawData": raw}), truth)


def embrace_avro_with_factor():
    return embrace_avro(0.000488)


def embrace_minutes():
    rows = [
        "timestamp_unix,timestamp_iso,participant_full_id,wearing_detection_percentage,sleep_detection_stage,missing_value_reason"
    ]
    for minute, cells in enumerate(["100,0,", "50,101,", ",,device_not_recording", "100,102,", "100,300,"]):
        moment = after(UTC, 60 * minute)
        rows.append(f"{moment.value // 10**6},{moment:%Y-%m-%dT%H:%M:%SZ},1-1-A,{cells}")
    time_s = [0, 60, 180, 240]
    return Planted("day.csv", lines(*rows), {"worn": (time_s, [1, 0.5, 1, 1]), "asleep": (time_s, [0, 1, 0, 0])})


def older_embrace():
    rows = [f"{START.value // 10**6 + ms},{value}" for ms, value in [(0, 0.5), (250, -0.25), (9000, 2)]]
    truth = {"eda_us": ([0, 0.25, 9], [0.5, -0.25, 2])}
    return Planted("eda.csv", lines("Unix Timestamp (UTC),EDA (microS)", *rows), truth)


def affectiva_q(export=False):
    header = [
        "File Exported by Q - (c) 2011 Affectiva Inc." if export else "Log File Created by Q - (c) 2011 Affectiva Inc.",
        *["File Version: 1.01", "Firmware Version: 1.61", "UUID: AQL0", "Sampling Rate: 8"],
        "Start Time: 2024-05-06 09:30:00 Offset:-04",
        "Time,Z-axis,Y-axis,X-axis,Battery,Celsius,EDA(uS),Event"
        if export
        else " Z-axis | Y-axis | X-axis | Battery | °Celsius | EDA(uS)",
        "-" * 57,
    ]
    rows = [f"0.9,0.2,-0.1,-1,31.5,{1 + index / 100}" for index in range(8)]
    if export:
        rows = [f"09:30:{10 + index / 8:06.3f},{row},0" for index, row in enumerate(rows)]
    values = {"acc_z_g": 0.9, "acc_y_g": 0.2, "acc_x_g": -0.1, "temp_c": 31.5, "eda_us": 1 + np.arange(8) / 100}
    truth = {channel: (10 * export + np.arange(8) / 8, np.zeros(8) + value) for channel, value in values.items()}
    return Planted("LOG01.eda", "\r\n".join([*header, *rows, ""]).encode("latin-1"), truth)


def affectiva_q_export():
    return affectiva_q(export=True)


def actigraph_text(rows, date="5/6/2024", order="M/d/yyyy", epoch="00:01:00", mode=13, time="08:30:00"):
    return lines(
        f"------------ Data File Created By ActiGraph GT3X+ ActiLife v6.13.3 date format {order} at 30 Hz -----------",
        *["Serial Number: X", f"Start Time {time}", f"Start Date {date}", f"Epoch Period (hh:mm:ss) {epoch}"],
        *["Download Time 12:00:00", f"Download Date {date}", "Current Memory Address: 0"],
        f"Current Battery Voltage: 4.03     Mode = {mode}",
        "-" * 50,
        *rows,
    )


def actigraph_counts():
    values = {"activity": 10 * STEPS, "activity_axis2": [5] * 5, "activity_axis3": [6] * 5, "steps": STEPS}
    truth = {channel: (60 * np.arange(5), column) for channel, column in (values | {"light_lux": [40] * 5}).items()}
    return Planted("counts.csv", actigraph_text([f"{10 * n},5,6,{n},40,0,60,0,0" for n in STEPS], mode=61), truth)


def actigraph_table():
    rows = [
        f"06.05.2024,{after(LOCAL, 60 * m):%H:%M:%S},{10 * n},{n}" for m, n in zip(GAPPED_MINUTES, STEPS, strict=True)
    ]
    truth = {"activity": (60 * GAPPED_MINUTES, 10 * STEPS), "steps": (60 * GAPPED_MINUTES, STEPS)}
    return Planted("table.csv", actigraph_text(["Date, Time, Axis1,Steps", *rows], "06.05.2024", "dd.MM.yyyy"), truth)


def actigraph_raw():
    rows = ["Accelerometer X,Accelerometer Y,Accelerometer Z", '"0,5","-0,25",1', "0,0,0", '"0,5","-0,25",1']
    truth = {f"acc_{axis}_g": ([0, 2 / 30], [g, g]) for axis, g in zip("xyz", (0.5, -0.25, 1), strict=True)}
    return Planted("raw.csv", actigraph_text(rows, epoch="00:00:00", mode=12), truth)


def polar_hrm(interval=238, rows=None):
    header = ["[Params]", "Version=106", "Date=20240506", "StartTime=08:30:00.0", f"Interval={interval}", "[HRData]"]
    return Planted("24050601.hrm", lines(*header, *(rows or RR_MS.astype(int))), {"rr_ms": (BEAT_S, RR_MS)})


def polar_heart_rate():
    content = polar_hrm(5, ["80\t120\t60", "0\t0\t0", "90\t130\t61"]).content
    return Planted("24050602.hrm", content, {"hr_bpm": ([0, 10], [80, 90])})


def polar_logger():
    arrival_s = np.ceil(GAPPED_BEAT_S)
    rows = [f"{after(LOCAL, s):%Y-%m-%dT%H:%M:%S}.000;{ms:.0f}" for s, ms in zip(arrival_s, RR_MS, strict=True)]
    content = lines("Phone timestamp;RR-interval [ms]", *rows)
    return Planted("Polar_H10_A_20240506_083000_RR.txt", content, {"rr_ms": (GAPPED_BEAT_S, RR_MS)}, 0.25)


def polar_logger_acceleration():
    time_s = np.arange(20) / 25
    rows = [f"{after(LOCAL, 0.76):%H:%M:%S.%f};{599616000 * 10**9 + round(s * 1e9)};-20;500;1000" for s in time_s]
    content = lines("Phone timestamp;sensor timestamp [ns];X [mg];Y [mg];Z [mg]", *rows)
    truth = {f"acc_{axis}_g": (time_s, [g] * 20) for axis, g in zip("xyz", (-0.02, 0.5, 1), strict=True)}
    return Planted("Polar_H10_A_20240506_083000_ACC.txt", content, truth)


def elite_hrv():
    return Planted("2024-05-06 08-30-00.txt", lines(*RR_MS.astype(int)), {"rr_ms": (BEAT_S, RR_MS)})


def kubios_input():
    rows = [f"{s:.3f}\t{ms / 1000:.3f}" for s, ms in zip(GAPPED_BEAT_S, RR_MS, strict=True)]
    return Planted("2024-05-06_08-30-00.dat", lines(*rows), {"rr_ms": (GAPPED_BEAT_S, RR_MS)})


FIT_START_S = START.value // 10**9 - 631065600
FIT_TYPES = {"B": 0x02, "H": 0x84, "I": 0x86}


def fit_bytes(messages):
    """Each message is (number, [(field number, struct code, values)]) and gets a definition of its own."""
    body = b""
    for number, fields in messages:
        body += struct.pack("<BBBHB", 0x40, 0, 0, number, len(fields))
        for field, code, values in fields:
            body += bytes([field, struct.calcsize(code) * len(values), FIT_TYPES[code]])
        body += b"\0" + b"".join(struct.pack(f"<{len(v)}{code}", *map(int, v)) for _, code, v in fields)
    content = struct.pack("<BBHI4s", 12, 16, 2000, len(body), b".FIT") + body
    return content + struct.pack("<H", compute_crc(content))


def fit_record(elapsed_s):
    return 20, [(253, "I", [FIT_START_S + elapsed_s]), (3, "B", [75])]


def fit_hrv(rr_ms):
    return 78, [(0, "H", [*rr_ms, *[65535] * (5 - len(rr_ms))])]


def fit_activity():
    messages, time_s = [], [*range(34), *range(632, 666)]
    for second in time_s:
        if len(arrived := RR_MS[np.ceil(GAPPED_BEAT_S) == second]):
            messages.append(fit_hrv(arrived))
        messages.append(fit_record(second))
    truth = {"rr_ms": (GAPPED_BEAT_S, RR_MS), "hr_bpm": (time_s, [75] * len(time_s))}
    return Planted("activity.fit", fit_bytes(messages), truth, 0.25)


def fitbit_steps():
    entries = [
        {"dateTime": f"{after(UTC, 60 * minute):%m/%d/%y %H:%M:%S}", "value": str(steps)}
        for minute, steps in zip(GAPPED_MINUTES, STEPS, strict=True)
    ]
    return Planted("steps-2024-05-06.json", json.dumps(entries).encode(), {"steps": (60 * GAPPED_MINUTES, STEPS)})


def fitbit_heart_rate():
    entries = [{"dateTime": f"05/06/24 13:30:{s:02}", "value": {"bpm": 60 + s, "confidence": 2}} for s in (10, 0, 5)]
    return Planted("renamed.json", json.dumps(entries).encode(), {"hr_bpm": ([0, 5, 10], [60, 65, 70])})


def fitbit_sleep():
    def stage(minute, level, minutes):
        return {"dateTime": f"2024-05-06T08:{30 + minute}:00.000", "level": level, "seconds": 60 * minutes}

    levels = {
        "data": [stage(0, "wake", 1), stage(1, "light", 3), stage(4, "rem", 1)],
        "shortData": [stage(2, "wake", 1)],
    }
    log = {"dateOfSleep": "2024-05-06", "startTime": "2024-05-06T08:30:00.000", "levels": levels}
    return Planted(
        "sleep-2024-05-06.json", json.dumps([log]).encode(), {"asleep": (60 * np.arange(5), [0, 1, 0, 1, 1])}
    )


def fitbit_csv():
    rows = [f"{after(UTC, 60 * m):%Y-%m-%dT%H:%M:%SZ},{n},Charge 5" for m, n in zip(GAPPED_MINUTES, STEPS, strict=True)]
    phone = [f"{after(UTC, 5 + 60 * minute):%Y-%m-%dT%H:%M:%SZ},50,Phone Health Kit" for minute in range(9)]
    content = lines("timestamp,steps,data source", *phone, *rows)
    return Planted(
        "Physical Activity_GoogleData/steps_2024-05-01.csv", content, {"steps": (60 * GAPPED_MINUTES, STEPS)}
    )


def fitbit_sleep_stages():
    content = lines(
        "sleep_id,sleep_stage_type,start_utc_offset,sleep_stage_start,end_utc_offset,sleep_stage_end",
        "1,DEEP,-05:00,2024-05-06 13:31:00+0000,-05:00,2024-05-06 13:33:00+0000",
        "1,AWAKE,-05:00,2024-05-06 13:30:00+0000,-05:00,2024-05-06 13:31:00+0000",
    )
    return Planted("UserSleepStages_2024-05-06.csv", content, {"asleep": ([0, 60, 120], [0, 1, 1])})


def apple_record(kind, first_s, last_s, value, source="Apple Watch", inside=""):
    kind = f"HK{'Category' if kind == 'SleepAnalysis' else 'Quantity'}TypeIdentifier{kind}"
    start, end = (f"{after(START.tz_convert('Europe/Paris'), s):%Y-%m-%d %H:%M:%S %z}" for s in (first_s, last_s))
    attributes = f'type="{kind}" sourceName="{source}" startDate="{start}" endDate="{end}" value="{value}"'
    return f"<Record {attributes}>{inside}</Record>"


def apple_text(records, definition="<!ELEMENT HealthData ANY>"):
    head = (
        f'<?xml version="1.0" encoding="UTF-8"?>\n<!DOCTYPE HealthData [\n{definition}\n]>\n<HealthData locale="en_US">'
    )
    return lines(head, *records, "</HealthData>")


def apple_health():
    beats = [
        ("8:30:01.00\u202fAM", 60),
        ("8:30:01.80 AM", 75),
        ("08:30:02,80", 60),
        ("8:30:07.00 AM", 60),
        ("8:30:07.75 AM", 80),
    ]
    inside = "".join(f'<InstantaneousBeatsPerMinute bpm="{bpm}" time="{time}"/>' for time, bpm in beats)
    records = [
        apple_record("HeartRate", 300, 300, 70),
        apple_record("HeartRate", 0, 0, 65),
        apple_record("StepCount", 0, 600, 480, "iPhone"),
        apple_record("StepCount", 60, 300, 500),
        apple_record("StepCount", 3600, 3660, 90, "iPhone"),
        apple_record("HeartRateVariabilitySDNN", 0, 60, 41.5, inside=inside),
        apple_record("SleepAnalysis", 0, 6000, "HKCategoryValueSleepAnalysisInBed", "iPhone"),
        apple_record("SleepAnalysis", 60, 180, "HKCategoryValueSleepAnalysisAsleepCore"),
        apple_record("SleepAnalysis", 180, 240, "HKCategoryValueSleepAnalysisAwake"),
        apple_record("BodyMass", 0, 0, 70),
    ]
    truth = {
        "hr_bpm": ([0, 300], [65, 70]),
        "steps": ([60, 120, 180, 240, 3600], [125, 125, 125, 125, 90]),
        "hrv_sdnn_ms": ([0], [41.5]),
        "rr_ms": ([1.8, 2.8, 7.75], [800, 1000, 750]),
        "asleep": ([60, 120, 180], [1, 1, 0]),
    }
    return Planted("apple_health_export/export.xml", apple_text(records), truth)


def edf_bytes(signals, start=LOCAL, annotations=None):
    whole = {"physical_range": (-32768, 32767)}
    stored = [
        edfio.EdfSignal(np.array(v, float), hz, label=label, physical_dimension=unit, **whole)
        for label, unit, hz, v in signals
    ]
    recording = edfio.Recording(startdate=start.date()) if start else None
    return edfio.Edf(
        stored, recording=recording, starttime=start.time() if start else None, annotations=annotations
    ).to_bytes()


def edf():
    signals = [
        ("Accelerometer_X", "mg", 2, [1000, 500, 0, -500]),
        ("EDA", "nS", 1, [1500, 2500]),
        ("ECG", "uV", 1, [3, 4]),
    ]
    truth = {
        "acc_x_g": (np.arange(4) / 2, [1, 0.5, 0, -0.5]),
        "eda_us": ([0, 1], [1.5, 2.5]),
        "ecg_uv": ([0, 1], [3, 4]),
    }
    return Planted("holter.edf", edf_bytes(signals), truth)


def interrupted_edf():
    content = edf_bytes([("Pleth", "", 2, [1, 2, 3, 4])], annotations=[edfio.EdfAnnotation(0, None, "start")])
    content = content.replace(b"EDF+C", b"EDF+D").replace(b"+1\x14\x14", b"+9\x14\x14")
    return Planted("interrupted.edf", content, {"ppg": ([0, 0.5, 9, 9.5], [1, 2, 3, 4])})


def wfdb_bytes(folder, samples, symbols, **options):
    with warnings.catch_warnings(action="ignore"):
        wfdb.wrann("record", "atr", np.array(samples), symbols, write_dir=str(folder), **options)
    return (folder / "record.atr").read_bytes()


def wfdb_annotations():
    words = [1 << 10, 28 << 10 | 10, *(1 << 10 | int(ms) - 10 * (index == 0) for index, ms in enumerate(RR_MS)), 0]
    header = lines("# made for a test", f"r1 1 1000 70000 {datetime.strftime(LOCAL, '%H:%M:%S %d/%m/%Y')}", "r1.dat 16")
    return Planted("r1.atr", np.array(words, "<u2").tobytes(), {"rr_ms": (BEAT_S, RR_MS)}, beside=(("r1.hea", header),))


def empatica_e4():
    content = lines(f"{START.value // 10**9}.000000", "4.000000", 0.5, 0.75)
    return Planted("EDA.csv", content, {"eda_us": ([0, 0.25], [0.5, 0.75])})


def plain_table():
    rows = [f"{after(LOCAL, 60 * minute)},{steps}" for minute, steps in zip(GAPPED_MINUTES, STEPS, strict=True)]
    return Planted("steps.csv", lines("time,steps", *rows[::-1]), {"steps": (60 * GAPPED_MINUTES, STEPS)})


def watch_bursts():
    starts = START + pd.to_timedelta([0, BEAT_S[39] + 600], unit="s")
    bursts = [
        {"start": start.isoformat(), "rr_ms": list(own)} for start, own in zip(starts, np.split(RR_MS, 2), strict=True)
    ]
    return Planted("watch.json", json.dumps({"bursts": bursts[::-1]}).encode(), {"rr_ms": (GAPPED_BEAT_S, RR_MS)})


DEVICE_TEXT = [
    embrace_minutes,
    older_embrace,
    affectiva_q,
    affectiva_q_export,
    actigraph_counts,
    actigraph_table,
    actigraph_raw,
    polar_hrm,
    polar_heart_rate,
    polar_logger,
    polar_logger_acceleration,
    elite_hrv,
    kubios_input,
    fitbit_csv,
    fitbit_sleep_stages,
]
WRITERS = [
    *DEVICE_TEXT,
    embrace_avro,
    embrace_avro_with_factor,
    watch_bursts,
    fit_activity,
    fitbit_steps,
    fitbit_heart_rate,
    fitbit_sleep,
    apple_health,
    edf,
    interrupted_edf,
    wfdb_annotations,
    empatica_e4,
    plain_table,
]
