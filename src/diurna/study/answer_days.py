"""The day that a rating describes, which after midnight is not the date on the clock."""

import numpy as np
import pandas as pd

from diurna.core.arrays import Bools
from diurna.core.local_time import DAY
from diurna.settings.study import RatingSettings

DAY_ENDS_HOUR, EARLY_RISERS_HOUR, NOON, EVENING_HOUR = 4, 3, 12, 17
# Someone has a habit once this share of their earlier answers, of at least so many, came at that time of day.
HABIT_SHARE, HABIT_ANSWERS = 0.75, 3


def is_for_the_day_before(when: pd.DataFrame, day_ends_hour: float | None) -> Bools:
    """`when` has each answer's `person`, `date` and `hour` (NaN for a date alone), in the order of time.

    Only a person's earlier answers show their habit, so a later answer never changes the date of an earlier one.
    """
    hour = when["hour"]
    if day_ends_hour is not None:
        return np.asarray(hour < day_ends_hour)
    at_night, in_the_morning = hour < DAY_ENDS_HOUR, is_morning(hour)

    def is_habit(flags: pd.Series) -> pd.Series:
        earlier, timed = (one.groupby(when["person"]).cumsum() - one for one in (flags * 1, hour.notna() * 1))
        return (timed >= HABIT_ANSWERS) & (earlier >= HABIT_SHARE * timed)

    at_night &= ~((hour >= EARLY_RISERS_HOUR) & is_habit(in_the_morning))
    answered = pd.MultiIndex.from_arrays([when["person"], when["date"] - DAY * (at_night * 1)])[~in_the_morning]
    missed_last_night = ~pd.MultiIndex.from_arrays([when["person"], when["date"] - DAY]).isin(answered)
    makes_up_for_it = in_the_morning & missed_last_night & is_habit(at_night | (hour >= EVENING_HOUR))
    return np.asarray(at_night | makes_up_for_it)


def is_morning(hour: pd.Series) -> pd.Series:
    return hour.between(DAY_ENDS_HOUR, NOON, "left")


def one_row_a_day(answers: pd.DataFrame, ratings: dict[str, RatingSettings], several_answers: str) -> pd.DataFrame:
    """From `person`, `date` and the ratings, in the order of time. A day is a yes if half of its answers are."""
    daily = answers.groupby(["person", "date"]).agg(several_answers)
    for name in (name for name, rating in ratings.items() if rating.yes_no):
        daily[name] = np.floor(daily[name] + 0.5)
    return daily.reset_index()
