"""A night worker's bedtime is in the morning. Only movement can tell their answer from a morning survey."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from diurna.core.arrays import Bools
from diurna.core.local_time import DAY
from diurna.core.quality import Note, quality_table
from diurna.core.tables import KEYS
from diurna.features.day_grid import MOVEMENT_UNITS
from diurna.features.summaries import summary_name
from diurna.study.answer_days import one_row_a_day

if TYPE_CHECKING:
    from diurna.features.study import StudyFeatures

# Both parts of the night must have this many times the movement of the daytime.
NIGHT_OVER_DAY = 2
MOVEMENT_COLUMNS = {
    channel: [summary_name(channel, "mean", period) for period in ("0h_3h", "3h_10h", "10h_17h")]
    for channel in MOVEMENT_UNITS
}


def with_night_shifts_dated(features: "StudyFeatures") -> "StudyFeatures":
    """The features, with each morning answer that ends a night awake counted for the day before."""
    study, mornings = features.study, features.study.morning_reports
    if study.reports is None or mornings is None:
        return features
    after_a_shift = pd.MultiIndex.from_frame(mornings[_ends_a_night_awake(mornings, features._days)])
    moved = pd.MultiIndex.from_frame(study.reports[KEYS]).isin(after_a_shift)
    if not moved.any():
        return features
    reports = study.reports.assign(date=study.reports["date"].mask(moved, study.reports["date"] - DAY))
    reports = one_row_a_day(reports, study.ratings, study.settings.several_answers)
    if (hours := study.report_hours) is not None:
        late = pd.MultiIndex.from_frame(hours[KEYS]).isin(after_a_shift)
        hours = hours.assign(date=hours["date"].mask(late, hours["date"] - DAY), hour=hours["hour"] + 24 * late)
    reason = "given in the morning after a night awake: counted for the day before"
    counts = study.reports["person"][moved].value_counts(sort=False)
    notes = quality_table([Note("repaired", "report", reason, n, person=str(who)) for who, n in counts.items()])
    return replace(
        features,
        study=replace(study, reports=reports, morning_reports=None, report_hours=hours),
        quality=pd.concat([features.quality, notes], ignore_index=True),
    )


def _ends_a_night_awake(mornings: pd.DataFrame, days: pd.DataFrame) -> Bools:
    """Moving from midnight into the morning, and far less in the daytime before or after."""
    awake, days = np.zeros(len(mornings), dtype=bool), days.set_index(KEYS)
    for channel, least in MOVEMENT_UNITS.items():
        periods = days.reindex(columns=MOVEMENT_COLUMNS[channel])
        today, yesterday = (
            periods.reindex(pd.MultiIndex.from_arrays([mornings["person"], dates])).to_numpy(float)
            for dates in (mornings["date"], mornings["date"] - DAY)
        )
        daytime = np.fmin(today[:, 2], yesterday[:, 2])
        awake |= today[:, :2].min(axis=1) > np.maximum(NIGHT_OVER_DAY * daytime, least)
    return awake
