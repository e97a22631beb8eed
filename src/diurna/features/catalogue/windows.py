"""The entries of the features of a window. A difference is between two successive intervals between heartbeats."""

from dataclasses import replace

from diurna.features.catalogue.entry import Feature
from diurna.features.ragged import PROFILE

WINDOW_S = 90

PAPER_INDICES = (
    *("pnn10", "pnn50", "cvnn", "cvsd", "sdnn_ms", "sdsd_ms"),
    *("median_rr_ms", "range_rr_ms", "max_hr_bpm", "min_hr_bpm", "sd_hr_bpm"),
)


def _entries(family: str, function: str, *rows: tuple[str, str, str]) -> list[Feature]:
    return [Feature(name, "rr_ms", unit, words, function, family=family, table="window") for name, unit, words in rows]


QUALITY = _entries(
    "quality",
    "diurna.features.windows:window_columns",
    ("quality", "", "the sum of each interval times its confidence, over the window's length, and at most 1"),
    ("n_beats", "", "the number of intervals"),
)
TIME_DOMAIN = _entries(
    "heart",
    "diurna.features.hrv:time_domain",
    ("pnn10", "%", "the number of absolute differences over 10 ms, over the number of differences plus one"),
    ("pnn50", "%", "the number of absolute differences over 50 ms, over the number of differences plus one"),
    ("cvnn", "", "the SD of the intervals over their mean"),
    ("cvsd", "", "the root mean square of the differences over the mean interval"),
    ("sdnn_ms", "ms", "the SD of the intervals"),
    ("sdsd_ms", "ms", "the SD of the differences"),
    ("median_rr_ms", "ms", "the median interval"),
    ("range_rr_ms", "ms", "the longest interval less the shortest"),
    ("max_hr_bpm", "bpm", "the highest 60,000 / interval"),
    ("min_hr_bpm", "bpm", "the lowest 60,000 / interval"),
    ("sd_hr_bpm", "bpm", "the SD of 60,000 / interval"),
    ("mean_hr_bpm", "bpm", "the mean of 60,000 / interval"),
    ("mean_rr_ms", "ms", "the mean interval"),
    ("min_rr_ms", "ms", "the shortest interval"),
    ("max_rr_ms", "ms", "the longest interval"),
    ("rmssd_ms", "ms", "the root mean square of the differences"),
    ("nn50", "", "the number of absolute differences over 50 ms"),
    ("pnn20", "%", "the number of absolute differences over 20 ms, over the number of differences plus one"),
    ("sd1_ms", "ms", "the SD of the differences over the square root of 2"),
    ("sd2_ms", "ms", "the SD of the sums of adjacent intervals, over the square root of 2"),
    ("iqr_rr_ms", "ms", "the 75th percentile of the intervals less the 25th"),
    ("p10_rr_ms", "ms", "the 10th percentile of the intervals"),
    ("p90_rr_ms", "ms", "the 90th percentile of the intervals"),
    ("median_diff_ms", "ms", "the median absolute difference"),
    ("trusted_hr_bpm", "bpm", "60,000 over the mean interval, each weighted by its squared confidence"),
    ("trusted_rmssd_ms", "ms", "`rmssd_ms` with each difference weighted by both its intervals' squared confidences"),
)
SPECTRAL = _entries(
    "heart",
    "diurna.features.hrv_spectrum:band_powers",
    ("lf_ms2", "ms²", "the power from 0.04 to 0.15 Hz (LF)"),
    ("hf_ms2", "ms²", "the power from 0.15 to 0.4 Hz (HF)"),
    ("lf_hf", "", "LF over HF"),
)
AUTONOMIC = _entries(
    "sai_pai",
    "diurna.features.sai_pai:sai_pai_columns",
    *(
        (f"{index}_{statistic}", "", f"the {statistic} of {index.upper()} over the beats: see docs/heartbeats.md")
        for index in ("sai", "pai")
        for statistic in PROFILE
    ),
)


def _of_sensor(family: str, channel: str, *rows: tuple[str, str, str]) -> list[Feature]:
    function = "diurna.features.window_sensors:sensor_columns"
    return [Feature(name, channel, unit, words, function, family=family, table="window") for name, unit, words in rows]


def _coverage(name: str, channel: str) -> list[Feature]:
    return _of_sensor("quality", channel, (f"{name}_coverage", "", "the share of the window with usable samples"))


def change_name(name: str, minutes: int) -> str:
    return f"{name}_change_{minutes}min"


_DEVIATION = "a 2 s epoch's mean absolute deviation"
# Each family is a sensor of `affect.sensors`.
OTHER_SENSORS = [
    *_of_sensor("pulse", "ppg", ("pulse_log_amplitude", "", f"the mean ln of {_DEVIATION} of the pulse wave")),
    *_of_sensor(
        "conductance",
        "eda_us",
        ("eda_log_us", "", "the mean ln of each second's mean conductance in µS"),
        ("eda_log_sd_us", "", "ln(0.001 + the SD of the seconds' means in µS)"),
        ("eda_log_rise", "", "ln(0.001 + the rises from one second's mean to the next, in µS a minute)"),
        ("eda_rising_share", "", "the share of seconds in which conductance rises by over 0.001 µS a minute"),
        ("eda_trend", "", "asinh(100 times the mean change of ln conductance a minute)"),
        ("eda_responses_per_min", "a minute", "the skin conductance responses that peak in the window"),
    ),
    *_of_sensor(
        "temperature",
        "temp_c",
        ("temp_mean_c", "°C", "the mean skin temperature"),
        ("temp_trend", "", "asinh(10 times the mean change of skin temperature in °C a minute)"),
    ),
    *_of_sensor(
        "movement",
        "acc_g",
        ("motion_log_g", "", f"the mean ln(0.005 + {_DEVIATION} of the magnitude of acceleration in g)"),
        ("turning_log_g", "", "as `motion_log_g`, from the root of the sum of the three axes' squared deviations"),
        ("moving_share", "", f"the share of the window in which {_DEVIATION} of acceleration is 0.02 g or more"),
    ),
]
_RATE = _of_sensor("beats", "rr_ms", ("hr_log_bpm", "", "ln(`trusted_hr_bpm`)"))
# Psychophysiology measures a response against the minutes before it, which also takes out slow drift.
BEFORE_MINUTES = (2, 10)
CHANGED = ("hr_log_bpm", "pulse_log_amplitude", "eda_log_us", "eda_log_rise", "temp_mean_c", "motion_log_g")
CHANGES = [
    replace(
        one,
        name=change_name(one.name, minutes),
        words=f"`{one.name}` less its value over the {minutes} minutes before the window",
    )
    for one in (*_RATE, *OTHER_SENSORS)
    for minutes in BEFORE_MINUTES
    if one.name in CHANGED
]
COVERAGES = [
    *(*_coverage("pulse", "ppg"), *_coverage("eda", "eda_us")),
    *(*_coverage("temp", "temp_c"), *_coverage("motion", "acc_g")),
]
EXERCISE = [
    *_of_sensor(
        "exercise",
        "acc_g",
        ("brisk_share", "", "as `moving_share`, from 0.1 g"),
        ("steady_share", "", "as `moving_share`, where that has held for 10 s and varied by a factor of 2 at most"),
        ("steady_brisk_share", "", "as `steady_share`, from 0.1 g"),
    ),
    *_of_sensor("exercise", "steps", ("steps_per_min", "a minute", "the steps counted in the window")),
]
ALL = [*QUALITY, *TIME_DOMAIN, *SPECTRAL, *AUTONOMIC, *_RATE, *OTHER_SENSORS, *CHANGES, *COVERAGES, *EXERCISE]
