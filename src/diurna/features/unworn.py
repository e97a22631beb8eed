"""Taking the minutes in which the device was off out of every channel."""

from collections.abc import Iterable

import numpy as np

from diurna.core.arrays import Bools, Floats, count_by_row, has_values
from diurna.core.quality import Note
from diurna.features.extract import Days
from diurna.features.sleep import STATED_WAKE_MINUTES
from diurna.features.wear import infer_off
from diurna.settings import Settings


def without_unworn(recorded: Days, whole: Iterable[Days], settings: Settings) -> Days:
    """The days with their unworn minutes missing. The day before each is looked for among the `whole` recorded days.

    Where the device does not itself say that it was off, a log of sleeps stays. A flag that runs round the clock is
    the device's own, and scores a table as sleep.
    """
    days, minutes, notes = recorded.days, dict(recorded.minutes), list(recorded.notes)
    if not minutes:
        return recorded
    found_off, says_wear = infer_off(minutes, settings.wrist, _days_before(recorded, whole)), np.zeros(len(days), bool)
    if "worn" in minutes and settings.wrist.mask_off_wrist:
        found_off |= minutes["worn"] < 0.5
        says_wear = has_values(minutes["worn"])
    is_log = np.zeros(len(days), bool)
    if "asleep" in minutes:
        is_log = count_by_row(minutes["asleep"] < 0.5) < STATED_WAKE_MINUTES
        if (hides_wear := (found_off & ~np.isnan(minutes["asleep"])).any(axis=1) & ~says_wear).any():
            minutes["worn"] = np.where(found_off & hides_wear[:, None], 0, minutes.get("worn", np.nan))
    for reason, off, spares_sleep in (
        ("the device says that it was not worn", recorded.said_off, np.zeros(len(days), bool)),
        ("the signals show that the device was not worn", found_off, is_log),
    ):
        if off is not None and off.any():
            lost = zip(days, count_by_row(_blank(minutes, off, spares_sleep)).tolist(), strict=True)
            notes += [Note("dropped", "minute", reason, count, date=day.iso_date) for day, count in lost if count]
    if recorded.diary is not None:
        # A diary shows sleep whatever the device did, and never shows wear.
        is_written = ~np.isnan(recorded.diary)
        unseen = is_written & np.all([np.isnan(values) for values in minutes.values()], axis=0)
        minutes["worn"] = np.where(unseen, 0, minutes.get("worn", np.nan))
        minutes["asleep"] = np.where(is_written, recorded.diary, minutes["asleep"])
    return Days(days, minutes, recorded.values, recorded.windows, notes)


def _days_before(today: Days, whole: Iterable[Days]) -> dict[str, Floats]:
    """For each channel, a row for the day before each day. It is NaN if that day is not among `whole`."""
    before: dict[str, Floats] = {}
    for other in whole:
        shift = other.days[0].number + 1 - today.days[0].number
        first, last = max(shift, 0), min(shift + len(other.days), len(today.days))
        for name, values in other.minutes.items() if first < last else ():
            if name not in before:
                before[name] = np.full((len(today.days), values.shape[1]), np.nan)
            before[name][first:last] = values[first - shift : last - shift]
    return before


def _blank(minutes: dict[str, Floats], off: Bools, spares_sleep: Bools) -> Bools:
    """Make these minutes missing in each channel but `worn`, and return those in which one had a value."""
    lost = np.zeros(off.shape, bool)
    for name in minutes.keys() - {"worn"}:
        own = off & ~spares_sleep[:, None] if name == "asleep" else off
        lost |= own & ~np.isnan(minutes[name])
        minutes[name] = np.where(own, np.nan, minutes[name])
    return lost
