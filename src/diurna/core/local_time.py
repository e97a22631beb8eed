"""Local days, which have 23, 24 or 25 hours, and the paper's four periods of a day."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from diurna.core.arrays import Bools, Ints
from diurna.core.recording import DAY_NS, MINUTE_NS

MINUTES_PER_DAY = 1440

# Wall-clock hours, as in the SNAPSHOT study's features that Li & Sano use.
PERIODS = {"0h_3h": (0, 3), "3h_10h": (3, 10), "10h_17h": (10, 17), "17h_24h": (17, 24)}


def wall_clock_ns(utc_ns: Ints, timezone: str) -> Ints:
    """What a clock on the wall showed at these moments, counted from 1970."""
    moments = pd.DatetimeIndex(np.asarray(utc_ns, dtype=np.int64).view("datetime64[ns]"), tz="UTC")
    return np.asarray(moments.tz_convert(timezone).tz_localize(None).asi8)


def local_dates(utc_ns: Ints, timezone: str) -> pd.DatetimeIndex:
    """The local date of each moment, as a midnight with no zone."""
    return pd.DatetimeIndex((wall_clock_ns(utc_ns, timezone) // DAY_NS * DAY_NS).view("datetime64[ns]"))


def day_starts_ns(dates: pd.DatetimeIndex, timezone: str) -> Ints:
    """The first moment of each local date, also where the clocks change at midnight."""
    earlier = np.ones(len(dates), dtype=bool)
    starts = dates.as_unit("ns").tz_localize(timezone, ambiguous=earlier, nonexistent="shift_forward")
    return np.asarray(starts.asi8)


@dataclass(frozen=True)
class LocalDay:
    """One date in one zone. Arrays over its minutes have 1,380, 1,440 or 1,500 entries."""

    date: pd.Timestamp
    timezone: str
    start_ns: int
    end_ns: int

    @property
    def minutes(self) -> int:
        return (self.end_ns - self.start_ns) // MINUTE_NS

    @cached_property
    def minute_starts_ns(self) -> Ints:
        return self.start_ns + np.arange(self.minutes) * MINUTE_NS

    @cached_property
    def wall_minutes(self) -> Ints:
        """Each minute's place on the wall clock, 0 to 1,439. A change of the clocks skips or repeats an hour."""
        if self.minutes == MINUTES_PER_DAY:
            return np.arange(MINUTES_PER_DAY)
        return wall_clock_ns(self.minute_starts_ns, self.timezone) % DAY_NS // MINUTE_NS

    @cached_property
    def periods(self) -> dict[str, Bools]:
        """For each of `PERIODS`, which of the day's minutes lie in it."""
        hours = self.wall_minutes // 60
        return {name: (hours >= first) & (hours < last) for name, (first, last) in PERIODS.items()}


def local_days(dates: pd.DatetimeIndex, timezone: str) -> list[LocalDay]:
    starts, ends = day_starts_ns(dates, timezone), day_starts_ns(dates + pd.Timedelta(days=1), timezone)
    return [LocalDay(date, timezone, int(a), int(b)) for date, a, b in zip(dates, starts, ends, strict=True)]
