"""The screening's series, measures and terms in plain words."""

import re

import numpy as np

from diurna.core.channels import describe_channel
from diurna.features.day_grid import MOVEMENT_UNITS
from diurna.features.hourly import DAY_PERIODS
from diurna.settings.screen import ScreenSettings
from diurna.tasks.forecast.words import column_words

FIXED = {
    "awake_hr_bpm": "heart rate while awake",
    "awake_log_rmssd_ms": "heart rate variability (log RMSSD)",
    "awake_log_sdnn_ms": "heart rate variability (log SDNN)",
    "acc_change_g": "change in acceleration",
    "sleep_onset_h": "time of falling asleep",
    "sleep_wake_h": "time of waking",
    "sleep_midpoint_h": "midpoint of sleep",
    "sleep_length_h": "length of sleep",
    "sleep_efficiency": "sleep efficiency",
}
RHYTHM = {
    "log_of_mean": "average {}",
    "log_mean": "typical {}",
    "log_sd": "spread of {}",
    "variation": "relative spread of {}",
    "still_share": "share of minutes with no {}",
    "log_peak_31min": "{} in the busiest half hour",
    "awake_log_mean": "{} while awake",
    "awake_log_sd": "spread of {} while awake",
    "awake_still_share": "share of waking minutes with no {}",
    "asleep_log_mean": "{} during sleep",
    "log_0h_3h": "{}, 00:00 to 03:00",
    "log_3h_10h": "{}, 03:00 to 10:00",
    "autocorrelation": "steadiness of {} from minute to minute",
    "awake_rmssd_ratio": "jumps in {} from minute to minute",
    "chance_of_stopping": "chance of stopping, by {}",
    "chance_of_starting": "chance of starting to move, by {}",
    "log_m10": "{} in the most active 10 hours",
    "log_l5": "{} in the least active 5 hours",
    "m10_onset_h": "start of the 10 hours with most {}",
    "relative_amplitude": "contrast of {} between day and night",
    "intradaily_variability": "fragmentation of {} within the day",
    "amplitude": "daily swing of {}",
    "acrophase_h": "peak hour of {}",
    "stability": "likeness of {} to the day before",
}
STATISTICS = {"level": "usual level", "spread": "spread within the day", "change": "change from day to day"}
AFFECT = re.compile(r"(p|expected)_(.+)_(individual|population)", re.DOTALL)


def series_words(name: str) -> str:
    """An hourly series or a daily measure."""
    if name in FIXED:
        return FIXED[name]
    if affect := AFFECT.fullmatch(name):
        return (
            f"{'probability of' if affect[1] == 'p' else 'expected'} “{affect[2].replace('_', ' ')}” ({affect[3]} norm)"
        )
    for channel in MOVEMENT_UNITS:
        if (measure := name.removeprefix(f"{channel}_")) != name and measure in RHYTHM:
            return RHYTHM[measure].format(describe_channel(channel).words)
    if name.startswith("log_"):
        return f"{series_words(name.removeprefix('log_'))} (log)"
    return column_words(name) if name.endswith(("_mean", "_sum")) else describe_channel(name).words


def statistic_words(statistic: str, settings: ScreenSettings) -> str:
    """What a weight reads of its input. "part 2 of 8" is a stretch of the day, less the day's level."""
    if not (part := re.fullmatch(r"part (\d+) of (\d+)", statistic)):
        return STATISTICS[statistic]
    hours = np.array_split(settings.hours, int(part[2]))[int(part[1]) - 1]
    first, end = hours[0], hours[-1] + 1
    if settings.align == "waking":
        return f"{first - settings.first_hour} to {end - settings.first_hour} h after waking, against the whole day"
    return f"{first:02}:00 to {end:02}:00, against the whole day"


def diurnal_term_words(term: str) -> str:
    """A term of the logistic model, such as "morning log_steps low" or "morning log_steps : evening log_steps"."""
    period, _, rest = term.partition(" ")
    if period not in DAY_PERIODS:
        return term.replace("=", ": ")
    series, pair, second = rest.partition(" : ")
    if pair:
        return f"{series_words(series)}: low in both the {period} and the {second.partition(' ')[0]}"
    return (
        f"{series_words(series.removesuffix(' low'))}: {'low' if series.endswith(' low') else 'mean'} in the {period}"
    )
