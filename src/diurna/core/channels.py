"""The channels that Diurna knows by name. Any other is a level with no unit and no limits."""

import math
import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

Kind = Literal["level", "count"]


@dataclass(frozen=True)
class Channel:
    """A level is averaged over time and a count is summed. Values outside `low` to `high` are not physical."""

    words: str
    unit: str = ""
    kind: Kind = "level"
    low: float = -math.inf
    high: float = math.inf


ACCELERATION = ("acc_x_g", "acc_y_g", "acc_z_g")
NO_OTHER_AXIS = "another axis has no sample at that time"
ECG_CHANNELS = ("ecg_uv", "ecg_mv", "ecg")
# The waves in which beats are detected.
BEAT_WAVES = ("ppg", *ECG_CHANNELS)
BEAT_CHANNELS = ("rr_ms", *BEAT_WAVES)
# A sprinter's cadence.
MOST_STEPS_A_MINUTE = 300
# Bands write 254 or 255 for no reading.
HIGHEST_HR_BPM = 250
# All the steps of a day, from a record that does not say when they were taken.
DAY_STEPS = "steps_day_total"

KNOWN_CHANNELS = {
    "eda_us": Channel("skin conductance", "µS", low=-1, high=100),
    "temp_c": Channel("skin temperature", "°C", low=-10, high=50),
    "sleep_temp_c": Channel("skin temperature in sleep", "°C", low=15, high=45),
    "temp_change_c": Channel("skin temperature above the usual", "°C", low=-25, high=25),
    "device_temp_c": Channel("temperature of the device", "°C", low=-40, high=85),
    **{axis: Channel(f"acceleration along {axis[4]}", "g", low=-16.5, high=16.5) for axis in ACCELERATION},
    "acc_g": Channel("acceleration", "g", low=0, high=29),
    "motion_g": Channel("movement", "g", low=0),
    "enmo_g": Channel("acceleration beyond gravity (ENMO)", "g", low=0),
    "rr_ms": Channel("time between heartbeats", "ms", low=200, high=3000),
    "ppg": Channel("pulse wave"),
    **{name: Channel("ECG", unit) for name, unit in zip(ECG_CHANNELS, ("µV", "mV", ""), strict=True)},
    "hr_bpm": Channel("heart rate", "bpm", low=20, high=HIGHEST_HR_BPM),
    "resting_hr_bpm": Channel("resting heart rate", "bpm", low=20, high=HIGHEST_HR_BPM),
    "spo2_pct": Channel("blood oxygen", "%", low=20, high=100),
    "breaths_per_min": Channel("breathing rate", "a minute", low=1, high=120),
    "steps": Channel("steps", kind="count", low=0),
    "activity": Channel("activity", "counts", kind="count", low=0),
    "asleep": Channel("sleep", low=0, high=1),
    "worn": Channel("wear", low=0, high=1),
}
# What people call the known channels, in lower case and with "_" between words.
OTHER_NAMES = {
    "steps": r"(total_?)?steps?(_?total|_?count)?",
    "hr_bpm": r"(value_)?(hr|heart_?rate|bpm|pulse)(_bpm)?",
    "resting_hr_bpm": r"resting_?(hr|heart_?rate)",
    "rr_ms": r"(rri?|ibi)(_intervals?)?(_m?s)?",
    "eda_us": r"eda|gsr|skin_conductance",
    "temp_c": r"skin_temp(erature)?",
    "spo2_pct": r"spo2|sp_o2|oxygen(_saturation)?",
    "activity": r"activity(_counts?)?|counts|vector_magnitude",
    "ppg": r"ppg|bvp",
}


def channel_named(words: str) -> str | None:
    return next((channel for channel, pattern in OTHER_NAMES.items() if re.fullmatch(pattern, words)), None)


def is_variability(name: str) -> bool:
    """Whether a channel is a device's own measure of heart rate variability."""
    return re.search("rmssd|sdnn", name) is not None and "log" not in name and not name.startswith("ln")


@lru_cache(maxsize=1024)
def is_vital_sign(name: str) -> bool:
    """Whether a channel has readings only while the device is on a body."""
    return name in ("hr_bpm", "breaths_per_min") or re.search("spo2|oxygen", name) is not None or is_variability(name)


def describe_channel(name: str) -> Channel:
    return KNOWN_CHANNELS.get(name) or Channel(name.replace("_", " "))


# What the last part of a name often says about its unit, and the short forms that a reader may not know.
_UNIT_ENDINGS = {"h": "h", "hours": "h", "minutes": "min", "mins": "min", "s": "s", "ms": "ms", "bpm": "bpm", "c": "°C"}
_UNIT_ENDINGS |= {"pct": "%", "percent": "%", "kcal": "kcal", "km": "km", "kg": "kg", "lux": "lux", "db": "dB"}
_SHORT_FORMS = {"hr": "heart rate", "hrv": "heart rate variability", "rmssd": "(RMSSD)", "sdnn": "(SDNN)"}
_SHORT_FORMS |= {"spo2": "blood oxygen", "temp": "temperature", "eda": "skin conductance", "rem": "REM"}
_SHORT_FORMS |= {"nrem": "in non-REM sleep", "avg": "mean"}


def plain_channel(name: str) -> tuple[str, str]:
    """Words and a unit for a sentence, also for a user's own channel: `deep_sleep_minutes` is deep sleep, in min."""
    if name in KNOWN_CHANNELS:
        return KNOWN_CHANNELS[name].words, KNOWN_CHANNELS[name].unit
    spaced = re.sub(r"^(minutes|hours)(?=asleep|awake)", r"\1_", name.replace("(min)", " minutes"))
    parts = [part for part in re.split(r"[_\s]|\.(?!\d)|\((\w+)\)$", spaced) if part] or [name]
    unit = _UNIT_ENDINGS[parts.pop()] if len(parts) > 1 and parts[-1] in _UNIT_ENDINGS else ""
    if not unit and len(parts) > 1 and parts[0] in ("minutes", "hours"):
        unit, parts[0] = _UNIT_ENDINGS[parts[0]], "time"
    if unit in ("min", "h") and parts[-1] in ("active", "sedentary"):
        parts.append("time")
    if not unit and (parts[-1] == "hr" or parts[-2:] == ["heart", "rate"]):
        unit = "bpm"
    if "hrv" not in parts and (indices := [at for at, part in enumerate(parts) if part in ("rmssd", "sdnn")]):
        parts.insert(indices[0], "hrv")
    return " ".join(_SHORT_FORMS.get(part, part) for part in parts), unit
