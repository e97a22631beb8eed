"""Which minutes a wrist device was worn."""

from dataclasses import replace

import numpy as np

from diurna.core.arrays import Bools, Floats
from diurna.core.local_time import LocalDay
from diurna.core.quality import Note
from diurna.core.recording import MINUTE_NS, Signal, drop
from diurna.settings.wrist import WristSettings
from diurna.signals.by_minute import ByMinute

SURELY_SKIN_C = 32
NO_CONTACT_SHARE = 0.9
# What an accelerometer on a table shows at this rate. A faster one is noisier, so it is judged at this rate too.
RESTING_RATE_HZ = 32
RESTING_DEVIATION_G = 0.01
RESTING_RANGE_G = 0.1
MOTIONLESS_MINUTES = 5
# A sleeper lies motionless too, so without another sensor it takes much longer to tell.
MOTIONLESS_MINUTES_ALONE = 90


def evening_before(day: LocalDay) -> LocalDay:
    """The minutes before the day that show how a spell at its start began."""
    return replace(day, start_ns=day.start_ns - MOTIONLESS_MINUTES_ALONE * MINUTE_NS, end_ns=day.start_ns)


def wear_readings(eda: ByMinute, temp: ByMinute, acc: ByMinute, motion_g: Floats, settings: WristSettings) -> Floats:
    """By minute, a row each: how many sensors recorded, the temperature, whether contact was lost, and rest."""
    sensors = np.sum([eda.recorded, temp.recorded, acc.recorded], axis=0)
    no_contact = eda.mean(eda.signal.values < settings.min_contact_us) > NO_CONTACT_SHARE
    range_g = acc.reduce(np.maximum, acc.signal.values) - acc.reduce(np.minimum, acc.signal.values)
    resting = (motion_g < RESTING_DEVIATION_G) & (range_g < RESTING_RANGE_G)
    return np.array([sensors, temp.mean(), no_contact, resting])


def worn_minutes(readings: Floats, settings: WristSettings) -> Floats:
    """From `wear_readings`: 1 where worn, 0 where not, NaN where nothing was recorded.

    Each sensor can give a sign of being off: no contact, cold, or motionless. It takes two signs, or the sign
    of the only sensor there is, since dry skin, a cold day and deep sleep each give one.
    """
    (sensors, temp_c), (no_contact, resting) = readings[:2], readings[2:] == 1
    motionless = _count_in_streak(resting, resting) >= np.where(
        sensors > 1, MOTIONLESS_MINUTES, MOTIONLESS_MINUTES_ALONE
    )
    signs = np.sum([no_contact, temp_c < settings.min_skin_c, motionless], axis=0)
    on_skin = temp_c >= SURELY_SKIN_C
    off = (signs >= np.minimum(sensors, 2)) & ~on_skin
    # A device that was put down takes a while to cool, and may lie somewhere warm.
    off |= _count_in_streak(no_contact & ~on_skin, off) > 0
    return np.where(sensors > 0, ~off, np.nan)


def reported_wear(worn: Signal, day: LocalDay) -> Floats:
    """A `worn` channel as 1, 0 or NaN for each minute. A sample holds for the channel's usual step."""
    share = ByMinute(worn, day).mean()
    if len(worn) > 1:
        before = np.searchsorted(worn.time_ns, day.minute_starts_ns, side="right") - 1
        held = np.isnan(share) & (before >= 0) & (day.minute_starts_ns - worn.time_ns[before] < worn.step_ns)
        share[held] = worn.values[before[held]]
    return np.where(np.isnan(share), np.nan, share >= 0.5)


def drop_off_wrist(minutes: ByMinute, worn: Floats) -> tuple[Signal, list[Note]]:
    return drop(minutes.signal, minutes.samples_in(worn < 0.5), "the device was off the wrist")


def _count_in_streak(flags: Bools, counted: Bools) -> Floats:
    """For each true flag, how many minutes of its unbroken streak are `counted`. 0 for the others."""
    streak = np.cumsum(~flags)
    return np.asarray(np.bincount(streak, weights=flags & counted)[streak] * flags)
