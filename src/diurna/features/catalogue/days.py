"""The entries of day features, other than the crafted wrist features."""

from collections.abc import Iterator
from itertools import product
from typing import Any

from diurna.core.channels import describe_channel
from diurna.core.local_time import PERIODS
from diurna.features.catalogue.entry import Feature
from diurna.features.day_grid import MOVEMENT_UNITS
from diurna.features.rhythm import PERCENTILES
from diurna.features.summaries import WAKING_HOURS, WEAR_DAY_STARTS_H, WHOLE_SHARE, summary_name

# A new day feature goes here: see CONTRIBUTING.md.
OTHER: list[Feature] = []

_SUMMARISE = "diurna.features.summaries:summarise_days"
COVERAGE = Feature("coverage", "", "", "time with the device on", _SUMMARISE, family="coverage", statistic="coverage")
# Its name has a space, so that it is no rating's and no channel's.
UNWORN = Feature(
    "not worn",
    "",
    "",
    "days without the device",
    "diurna.tasks.forecast.inputs:DayTables",
    "1 on a day with no data and 0 on any other, also where the rest of the row is NaN. It is NaN before the first "
    "day with data, and is made for the models of ratings alone",
    "coverage",
)
# How much and when the device was worn.
WEAR = [
    COVERAGE,
    *(
        Feature(
            f"coverage_{period}",
            "",
            "",
            f"time with the device on, {first:02}:00 to {last:02}:00",
            _SUMMARISE,
            f"the share of minutes from {first:02}:00 to {last:02}:00 in which any channel has data",
            "coverage",
            statistic="coverage",
            period=period,
        )
        for period, (first, last) in PERIODS.items()
    ),
    *(
        Feature(
            name,
            "",
            "h",
            words,
            _SUMMARISE,
            f"the {edge} with any data, in hours from midnight",
            "coverage",
            is_time_of_day=True,
        )
        for name, words, edge in (
            (
                "first_worn_h",
                "time of putting the device on",
                f"start of the first minute from {WEAR_DAY_STARTS_H:02}:00",
            ),
            ("last_worn_h", "time of taking the device off", "end of the day's last minute"),
        )
    ),
]
BEAT_QUALITY = Feature(
    "beat_quality",
    "rr_ms",
    "",
    "share of heartbeats that were caught",
    "diurna.features.extract:extract_days",
    "the mean `quality` of the day's windows of heartbeats",
    "coverage",
)
MOST_LEARNED = 64

STATISTICS = {
    "mean": "average {}",
    "sum": "total {}",
    "sd": "variation in {}",
    "min": "lowest {}",
    "max": "highest {}",
    "coverage": "time with a reading of {}",
}
# Name, unit, plain words, definition.
_SLEEP = [
    ("sleep_onset_h", "h", "time of falling asleep", "hours from midnight, so 23:00 the night before is -1"),
    ("sleep_wake_h", "h", "time of waking", "when the day's main sleep ended"),
    ("sleep_midpoint_h", "h", "midpoint of sleep", "halfway from onset to waking"),
    (
        "sleep_midpoint_deviation_h",
        "h",
        "distance of sleep's timing from the usual",
        "the midpoint's distance round the clock from its circular mean over the 28 days before, given 3 nights",
    ),
    ("sleep_length_h", "h", "length of sleep", "the time that passed from onset to waking"),
    ("sleep_efficiency", "", "sleep efficiency", "the share of minutes from onset to waking that are still or flagged"),
    ("sleep_other_h", "h", "time in naps and further sleeps", "the length of the day's sleeps other than the main one"),
    ("sleep_other_count", "", "number of naps and further sleeps", "the day's sleeps other than the main one"),
]
RHYTHM_TERMS = (
    "Measures of the waking minutes, the busiest half hour and the chance of stopping need 8 hours with at least 15 "
    "known minutes each. The other measures of rhythm take in the night, and need 18. "
    "In them, log(x) is ln(1 + x / `log_unit`), "
    "an hourly log is the hour's mean of each minute's log, and a still minute has x under `log_unit`. RMSSD is the "
    "root mean square of successive differences, every SD divides by n, and the day wraps round for M10 and L5."
)
_RHYTHM = [
    ("log_of_mean", "", "average {}", "log of the mean minute"),
    ("log_mean", "", "typical {}", "the mean of each minute's log"),
    ("log_sd", "", "spread of {}", "the SD of each minute's log"),
    ("variation", "", "relative spread of {}", "the SD of the minutes over their mean"),
    ("still_share", "", "share of minutes with no {}", "the share of still minutes"),
    ("log_peak_31min", "", "{} in the busiest half hour", "log of the highest centred mean of 31 minutes"),
    ("awake_log_mean", "", "{} while awake", "the mean of each waking minute's log"),
    ("awake_log_sd", "", "spread of {} while awake", "the SD of each waking minute's log"),
    ("awake_still_share", "", "share of waking minutes with no {}", "the share of waking minutes that are still"),
    ("asleep_log_mean", "", "{} during sleep", "the mean of each sleeping minute's log"),
    *(
        (
            f"log_p{share}",
            "",
            f"{{}} that {100 - share}% of waking minutes exceed",
            f"log of the {share}th percentile of waking minutes, or the minute just below it",
        )
        for share in PERCENTILES
    ),
    ("autocorrelation", "", "steadiness of {} from minute to minute", "the correlation of each minute with the next"),
    ("awake_rmssd_ratio", "", "jumps in {} from minute to minute", "the RMSSD of waking minutes over their mean"),
    ("chance_of_stopping", "", "chance of stopping, by {}", "the share of moving minutes that a still one follows"),
    ("chance_of_starting", "", "chance of starting to move, by {}", "the share of still minutes that movement follows"),
    ("log_m10", "", "{} in the most active 10 hours", "log of M10, the highest mean of 10 hourly means in a row"),
    ("log_l5", "", "{} in the least active 5 hours", "log of L5, the lowest mean of 5 hourly means in a row"),
    ("m10_onset_h", "h", "start of the 10 hours with most {}", "the first of M10's hours"),
    ("relative_amplitude", "", "contrast of {} between day and night", "(M10 - L5) / (M10 + L5)"),
    ("intradaily_variability", "", "fragmentation of {} within the day", "the hourly means' RMSSD² over their SD²"),
    ("amplitude", "", "daily swing of {}", "the amplitude of the 24 h cosine that best fits the hourly logs"),
    ("acrophase_h", "h", "peak hour of {}", "the time of that cosine's peak, from 3 to 27"),
    ("log_0h_3h", "", "{}, 00:00 to 03:00", "the mean of the hourly logs, 00:00 to 03:00"),
    ("log_3h_10h", "", "{}, 03:00 to 10:00", "the mean of the hourly logs, 03:00 to 10:00"),
    ("stability", "", "likeness of {} to the day before", "the correlation of the hourly logs with the day before's"),
]

_TIMES_OF_DAY = ("sleep_onset_h", "sleep_wake_h", "sleep_midpoint_h", "m10_onset_h", "acrophase_h")

SLEEP = [
    Feature(
        name,
        "",
        unit,
        words,
        "diurna.features.sleep:sleep_measures",
        definition,
        "sleep",
        night_words="" if name in ("sleep_other_h", "sleep_other_count") else words,
        is_time_of_day=name in _TIMES_OF_DAY,
    )
    for name, unit, words, definition in _SLEEP
]
RHYTHM = [
    Feature(
        f"{channel}_{name}",
        channel,
        unit,
        words.format(describe_channel(channel).words),
        "diurna.features.rhythm:rhythm_measures",
        definition,
        "rhythm",
        recipe={"channel": channel, "log_unit": log_unit},
        night_words=describe_channel(channel).words if name == "asleep_log_mean" else "",
        is_time_of_day=name in _TIMES_OF_DAY,
    )
    for channel, log_unit in MOVEMENT_UNITS.items()
    for name, unit, words, definition in _RHYTHM
]
_HEART = [
    ("hr_bpm", "bpm", "heart rate", "`trusted_hr_bpm`"),
    ("rmssd_ms", "ms", "heart rate variability (RMSSD)", "`trusted_rmssd_ms`"),
    ("sdnn_ms", "ms", "heart rate variability (SDNN)", "`sdnn_ms`"),
]
HEART = [
    Feature(
        f"{state}_{name}",
        "rr_ms",
        unit,
        f"{words} {when}",
        "diurna.features.daily_heart:heart_measures",
        f"the geometric mean of {index} over the windows {when}, weighted by quality: see docs/heartbeats.md",
        "heart",
        night_words=words if state == "sleeping" else "",
    )
    for state, when in (("waking", "while awake"), ("sleeping", "during sleep"))
    for name, unit, words, index in _HEART
]


def summaries(channel: str) -> Iterator[Feature]:
    """The statistics of any channel, for the day and for each period. A level has no sum, and a count no minimum."""
    known = describe_channel(channel)
    for (period, hours), (statistic, template) in product({"": (0, 24), **PERIODS}.items(), STATISTICS.items()):
        name, unit = summary_name(channel, statistic, period), "" if statistic == "coverage" else known.unit
        words = template.format(known.words) + (", {:02}:00 to {:02}:00".format(*hours) if period else "")
        recipe: dict[str, Any] = {"channel": channel, "statistic": statistic, "hours": hours}
        if statistic == "sum":
            recipe |= {"needs_share": WHOLE_SHARE, "needs_hours": hours if period else WAKING_HOURS}
        if not (period and statistic == "coverage"):
            about: dict[str, Any] = {"statistic": statistic, "period": period, "subject": known.words, "recipe": recipe}
            yield Feature(name, channel, unit, words, _SUMMARISE, family="channels", **about)


def learned_name(channel: str, number: int) -> str:
    return f"{channel}_learned_{number:02}"


def learned(channel: str) -> Iterator[Feature]:
    """The features that an autoencoder can learn from a channel. Their `statistic` is their number, from 1."""
    subject, function = describe_channel(channel).words, "diurna.features.learned.encoder:DayEncoder"
    for number in range(1, MOST_LEARNED + 1):
        name, words = learned_name(channel, number), f"daily pattern {number} of {subject}"
        yield Feature(name, channel, "", words, function, family="learned", statistic=str(number))
