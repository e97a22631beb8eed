"""Local days, which have 23, 24 or 25 hours, and the paper's four periods of a day."""

from dataclasses import dataclass
from datetime import date, timedelta
from datetime import timezone as fixed_offset
from functools import cached_property, lru_cache

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from diurna.core.arrays import Bools, Ints
from diurna.core.recording import DAY_NS, MINUTE_NS

DAY = pd.Timedelta(days=1)
MINUTES_PER_DAY = 1440
LAST_NS = 2**63 - 1
FIRST_DATE = date(1970, 1, 1)
# pandas takes as long to find the start of one day as of many, so they are found in blocks and kept.
BLOCK_DAYS = 256
USUAL_WALL_MINUTES = np.arange(MINUTES_PER_DAY)
USUAL_WALL_MINUTES.flags.writeable = False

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
    """One local date. Arrays over its minutes have 1,380, 1,440 or 1,500 entries, or any number on a day of travel.

    `number` counts the days since 1970.
    """

    number: int
    timezone: Zone
    start_ns: int
    end_ns: int

    @property
    def date(self) -> pd.Timestamp:
        return pd.Timestamp(self.number * DAY_NS)

    @property
    def iso_date(self) -> str:
        return (FIRST_DATE + timedelta(self.number)).isoformat()

    @property
    def length_ns(self) -> int:
        return self.end_ns - self.start_ns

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
            return USUAL_WALL_MINUTES
        return wall_clock_ns(self.minute_starts_ns, self.timezone) % DAY_NS // MINUTE_NS

    @cached_property
    def periods(self) -> dict[str, Bools]:
        """For each of `PERIODS`, which of the day's minutes lie in it."""
        hours = self.wall_minutes // 60
        return {name: (hours >= first) & (hours < last) for name, (first, last) in PERIODS.items()}


def local_days(dates: ArrayLike, timezone: Zone) -> list[LocalDay]:
    return [local_day(number, timezone) for number in days_since_1970(dates).tolist()]


def local_day(number: int, timezone: Zone) -> LocalDay:
    block, place = divmod(number, BLOCK_DAYS)
    return LocalDay(number, timezone, *_block_edges_ns(block, timezone)[place : place + 2])


@lru_cache(maxsize=256)
def _block_edges_ns(block: int, timezone: Zone) -> list[int]:
    dates_ns = (block * BLOCK_DAYS + np.arange(BLOCK_DAYS + 1)) * DAY_NS
    edges_ns: list[int] = day_starts_ns(pd.DatetimeIndex(dates_ns.view("datetime64[ns]")), timezone).tolist()
    return edges_ns


def day_edges_ns(days: list[LocalDay]) -> Ints:
    """When each of some days in a row starts, and when the last one ends."""
    return np.array([*(day.start_ns for day in days), days[-1].end_ns])
