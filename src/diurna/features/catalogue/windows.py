"""The entries of the features of a window of heartbeats. A difference is between two successive intervals."""

from diurna.features.catalogue.entry import Feature
from diurna.features.ragged import PROFILE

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
ALL = [*QUALITY, *TIME_DOMAIN, *SPECTRAL, *AUTONOMIC]
