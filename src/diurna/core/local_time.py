"""Local days, which have 23, 24 or 25 hours, and the paper's four periods of a day."""

from dataclasses import dataclass
from datetime import timedelta
from datetime import timezone as fixed_offset
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from diurna.core.arrays import Bools, Ints
from diurna.core.recording import DAY_NS, MINUTE_NS

DAY = pd.Timedelta(days=1)
MINUTES_PER_DAY = 1440
LAST_NS = 2**63 - 1

# Wall-clock hours, as in the SNAPSHOT study's features that Li & Sano use.
PERIODS = {"0h_3h": (0, 3), "3h_10h": (3, 10), "10h_17h": (10, 17), "17h_24h": (17, 24)}


@dataclass(frozen=True)
class Itinerary:
    """A traveller's zones: `home`, and then each of `moves` from its moment on, which is in nanoseconds of UTC."""

    home: str
    moves: tuple[tuple[int, str], ...]

    def legs(self) -> list[tuple[int, int, str]]:
        """The start, end and zone of each stretch of time."""
        starts_ns, zones = zip((-LAST_NS, self.home), *self.moves, strict=True)
        return list(zip(starts_ns, (*starts_ns[1:], LAST_NS), zones, strict=True))


Zone = str | Itinerary


def offset_zone(offset_s: int) -> str:
    """The name of the zone that is always this far ahead of UTC, such as "UTC-04:00"."""
    return str(fixed_offset(timedelta(minutes=round(offset_s / 60))))


def wall_clock_ns(utc_ns: Ints, timezone: Zone) -> Ints:
    """What a clock on the wall showed at these moments, counted from 1970."""
    if isinstance(timezone, Itinerary):
        wall_ns = np.empty(len(utc_ns), dtype=np.int64)
        for start_ns, end_ns, zone in timezone.legs():
            if (there := (utc_ns >= start_ns) & (utc_ns < end_ns)).any():
                wall_ns[there] = wall_clock_ns(utc_ns[there], zone)
        return wall_ns
    moments = pd.DatetimeIndex(np.asarray(utc_ns, dtype=np.int64).view("datetime64[ns]"), tz="UTC")
    return np.asarray(moments.tz_convert(timezone).tz_localize(None).asi8)


def local_dates(utc_ns: Ints, timezone: Zone) -> pd.DatetimeIndex:
    """The local date of each moment, as a midnight with no zone."""
    return pd.DatetimeIndex((wall_clock_ns(utc_ns, timezone) // DAY_NS * DAY_NS).view("datetime64[ns]"))


def days_since_1970(dates: ArrayLike) -> Ints:
    return np.asarray(dates).astype("datetime64[D]").view(np.int64)


def day_starts_ns(dates: pd.DatetimeIndex, timezone: Zone) -> Ints:
    """The first moment of each local date, also where the clocks change at midnight."""
    if isinstance(timezone, Itinerary):
        reached = [
            (np.maximum(day_starts_ns(dates, zone), start_ns), end_ns) for start_ns, end_ns, zone in timezone.legs()
        ]
        return np.asarray(np.min([np.where(at_ns < end_ns, at_ns, LAST_NS) for at_ns, end_ns in reached], axis=0))
    earlier = np.ones(len(dates), dtype=bool)
    starts = dates.as_unit("ns").tz_localize(timezone, ambiguous=earlier, nonexistent="shift_forward")
    return np.asarray(starts.asi8)


@dataclass(frozen=True)
class LocalDay:
    """One local date. Arrays over its minutes have 1,380, 1,440 or 1,500 entries, or any number on a day of travel."""

    date: pd.Timestamp
    timezone: Zone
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
        if self.minutes == MINUTES_PER_DAY and isinstance(self.timezone, str):
            return np.arange(MINUTES_PER_DAY)
        return wall_clock_ns(self.minute_starts_ns, self.timezone) % DAY_NS // MINUTE_NS

    @cached_property
    def periods(self) -> dict[str, Bools]:
        """For each of `PERIODS`, which of the day's minutes lie in it."""
        hours = self.wall_minutes // 60
        return {name: (hours >= first) & (hours < last) for name, (first, last) in PERIODS.items()}


def local_days(dates: pd.DatetimeIndex, timezone: Zone) -> list[LocalDay]:
    dates_ns = np.asarray(dates, "datetime64[ns]").view(np.int64)
    both = np.concatenate([dates_ns, dates_ns + DAY_NS]).view("datetime64[ns]")
    starts_ns, ends_ns = day_starts_ns(pd.DatetimeIndex(both), timezone).reshape(2, -1).tolist()
    return [LocalDay(date, timezone, *edges) for date, *edges in zip(dates, starts_ns, ends_ns, strict=True)]
