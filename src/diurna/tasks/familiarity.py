"""Whether new recordings are like those that a model was fitted on."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from diurna.core.quality import Cause, Note
from diurna.features.study import StudyFeatures
from diurna.features.summaries import summary_name

# A change of unit moves all values by a factor such as 60 or 1,000, and lasts. One odd day does neither.
DAYS_JUDGED, FACTOR_OUTSIDE, RANGES_OUTSIDE = 5, 10.0, 2.0
OTHER_RATE_FACTOR, TOO_SLOW_FACTOR = 1.5, 5.0
FEWEST_TRAINING_DAYS = 20


@dataclass(frozen=True)
class ChannelRange:
    """The limits of a familiar daily mean, and of the time between samples (None where it is not regular)."""

    low: float | None
    high: float | None
    steps_s: tuple[float, float] | None

    @classmethod
    def of(cls, means: pd.Series, steps_s: list[float]) -> Self:
        steps = (min(steps_s), max(steps_s)) if steps_s else None
        if means.count() < FEWEST_TRAINING_DAYS or means.nunique() < 2:
            return cls(None, None, steps)
        least, most = means.min(), means.max()
        low, high = least - RANGES_OUTSIDE * (most - least), most + RANGES_OUTSIDE * (most - least)
        return cls(float(max(low, least / FACTOR_OUTSIDE) if least > 0 else low), float(high), steps)


def channel_ranges(features: StudyFeatures, before: pd.Timestamp | None = None) -> dict[str, ChannelRange]:
    """What each channel is like in a study, or in its days before a date."""
    days = features.days if before is None else features.days[features.days["date"] < before]
    steps: dict[str, list[float]] = {}
    for person in features.study.people.index:
        for file in features.person(person).files:
            if before is None or any(date < before.date().isoformat() for date in file.samples_by_date):
                for channel, step_s in file.steps_s.items():
                    steps.setdefault(channel, []).append(step_s)
    means = _daily_means(days, features.catalogue.channels)
    return {channel: ChannelRange.of(values, steps.get(channel, [])) for channel, values in means.items()}


def withhold_unfamiliar(features: StudyFeatures, ranges: dict[str, ChannelRange]) -> tuple[StudyFeatures, list[Note]]:
    """The features without the days of any channel that is unlike the training data, and notes on all differences."""
    days, notes = features.days, []
    means = _daily_means(days, features.catalogue.channels)
    withheld: dict[str, dict[str, set[pd.Timestamp]]] = {}

    def withhold(person: str, channel: str, dates: set[pd.Timestamp], reason: str, file: str = "") -> None:
        withheld.setdefault(person, {}).setdefault(channel, set()).update(dates)
        notes.append(Note("dropped", "day", reason, len(dates), channel, person, file))

    for channel, known in ranges.items():
        values = means.get(channel, pd.Series(np.nan, index=days.index)).dropna()
        people = days.loc[values.index, "person"]
        notes += [
            Note("noted", "channel", Cause.LACKS_A_CHANNEL, 1, channel, one)
            for one in sorted(set(days["person"].unique()) - set(people.unique()))
        ]
        if known.low is not None and not values.between(known.low, known.high).all():
            lately = values.groupby(people).rolling(DAYS_JUDGED, min_periods=1).median().droplevel(0)
            outside = (values != 0) & ~values.between(known.low, known.high) & ~lately.between(known.low, known.high)
            for person, dates in days.loc[outside.index[outside]].groupby("person")["date"]:
                withhold(person, channel, set(dates), "its values lie far outside the training data: check the unit")

    for person in features.study.people.index:
        for file in features.person(person).files:
            for channel, step_s in file.steps_s.items():
                if not (known_steps := ranges[channel].steps_s if channel in ranges else None):
                    continue
                if known_steps[0] / OTHER_RATE_FACTOR <= step_s <= known_steps[1] * OTHER_RATE_FACTOR:
                    continue
                reason = f"a sample every {step_s:.5g} s, where the training data had one every {known_steps[1]:.5g} s"
                if step_s > TOO_SLOW_FACTOR * known_steps[1]:
                    withhold(person, channel, set(map(pd.Timestamp, file.samples_by_date)), reason, file.name)
                else:
                    notes.append(Note("noted", "channel", reason, 1, channel, person, file.name))
    return features.without(withheld), notes


def _daily_means(days: pd.DataFrame, channels: list[str]) -> dict[str, pd.Series]:
    """Each channel's level on each day. For a count that is the sum, which a daily total also has."""
    columns = {name: summary_name(name, "sum" if summary_name(name, "sum") in days else "mean") for name in channels}
    return {channel: days[column] for channel, column in columns.items() if column in days and days[column].count()}
