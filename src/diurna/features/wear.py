"""The one decision on which minutes of a day the device was off. Every table then has those minutes as missing."""

from collections.abc import Mapping

import numpy as np

from diurna.core.arrays import Bools, Floats, Ints, count_by_row, has_values, row_spans
from diurna.core.channels import ACCELERATION, is_vital_sign
from diurna.features.day_grid import MOVEMENT_UNITS
from diurna.features.minutes import NIGHT_MINUTES, longest_silence
from diurna.settings.wrist import WristSettings
from diurna.signals.stillness import (
    FLANK_MINUTES,
    NOISE_COUNTS,
    SPELL_MINUTES,
    epoch_minutes,
    noise_ceilings,
    off_by_stillness,
    still_counts,
)
from diurna.signals.wear import RESTING_DEVIATION_G, SURELY_SKIN_C

# A channel is stuck if it repeats one value for a spell and this many readings, and changes as often elsewhere.
STUCK_READINGS = 30
# With an evening on the couch, an ordinary night has no step for over 12 hours. So across midnight it takes longer.
EVENING_AND_NIGHT_MINUTES = 18 * 60
# The channels that can show that the device was off, and those that can only speak against it, as vital signs do.
SIGNS = {*MOVEMENT_UNITS, *ACCELERATION, "acc_g", "temp_c", "hr_bpm"}
OTHER_SIGNS = {"eda_us", "worn", "asleep"}


def looks_back(minutes: Mapping[str, Floats], days: int) -> Bools:
    """The days on whose wear the day before can bear."""
    has_sign = np.zeros(days, bool)
    for name in minutes.keys() & SIGNS:
        has_sign |= has_values(minutes[name])
    return has_sign & ~has_values(minutes["worn"]) if "worn" in minutes else has_sign


def infer_off(today: Mapping[str, Floats], settings: WristSettings, yesterday: Mapping[str, Floats]) -> Bools:
    """The minutes that were recorded with the device off. Those in which `worn` has a value are not judged.

    Stillness is the sign, and a vital sign, warm skin or conductance outweighs it. docs/sleep.md has the rules.
    All arrays are of (day, minute). `yesterday` has the day before each as it was recorded, and may be empty.
    """
    days, length = next(iter(today.values())).shape
    if SIGNS.isdisjoint(today):
        return np.zeros((days, length), bool)
    minutes, midnight, firsts = _after_yesterday(today, yesterday)
    never = np.zeros((days, midnight + length), bool)
    stuck = _is_stuck(minutes["hr_bpm"]) if "hr_bpm" in minutes else never
    on_body = _shows_body(minutes, stuck, settings)
    doubtful = ~on_body & np.isnan(minutes["worn"]) if "worn" in minutes else ~on_body
    doubtful[firsts > 0, :midnight] = False
    idle = doubtful & ~(minutes["steps"] > 0) if "steps" in minutes else doubtful
    movement, still = _stillness(minutes, midnight, firsts, never)
    unmeasured = np.isnan(movement)
    is_measured = np.asarray(~unmeasured[:, midnight:].all(axis=1))

    off = stuck & idle & unmeasured
    # Some software fills the hours that were marked as off with the mean count.
    if "activity" in minutes and (filled := _is_stuck(minutes["activity"], above=NOISE_COUNTS)).any():
        for row in np.flatnonzero(filled.any(axis=1)):
            off[row] |= filled[row] & doubtful[row] & (len(np.unique(movement[row, firsts[row] :])) > STUCK_READINGS)
    if is_measured.any():
        # A gap in the recording does not end a spell, as when a device stops storing while it lies still.
        at_rest = idle & (still | _between_values(unmeasured))
        off |= off_by_stillness(at_rest, epoch_minutes(movement), midnight, firsts < midnight) & doubtful & ~unmeasured
    if "steps" in minutes and not is_measured.all():
        stepless = idle & ~(minutes["asleep"] >= 0.5) if "asleep" in minutes else idle.copy()
        silence = longest_silence(minutes["steps"][:, midnight:] > 0, on_body[:, midnight:])
        silent = _long_spans(stepless, EVENING_AND_NIGHT_MINUTES + 1)
        stepless[silence >= NIGHT_MINUTES, :midnight] = False
        off |= (silent | _long_spans(stepless, silence + 1)) & (minutes["steps"] == 0) & ~is_measured[:, None]
    if "temp_c" in minutes:
        off |= _long_spans(idle & (minutes["temp_c"] < settings.min_skin_c) & (still | unmeasured), FLANK_MINUTES)
    return off[:, midnight:]


def _after_yesterday(
    today: Mapping[str, Floats], yesterday: Mapping[str, Floats]
) -> tuple[dict[str, Floats], int, Ints]:
    """Rows of two days, the place of their midnight, and that of each row's first minute.

    A row starts at midnight if the day before is unknown or cannot bear on it. It has only the channels of its own day.
    """
    days, midnight = len(next(iter(today.values()))), max((rows.shape[1] for rows in yesterday.values()), default=0)
    goes_back = looks_back(today, days) & np.any([has_values(rows) for rows in yesterday.values()], axis=0)
    minutes = {}
    for name, own in today.items():
        if name in SIGNS or name in OTHER_SIGNS or is_vital_sign(name):
            before = yesterday[name] if name in yesterday else np.full((days, midnight), np.nan)
            minutes[name] = np.concatenate([before, own], axis=1, dtype=float)
            minutes[name][~(goes_back & has_values(own)), :midnight] = np.nan
    return minutes, midnight, np.where(goes_back, 0, midnight)


def _shows_body(minutes: Mapping[str, Floats], stuck: Bools, settings: WristSettings) -> Bools:
    """The minutes with warm skin, with conductance, or with a vital sign from a device that is not `stuck`."""
    on_body = np.zeros(stuck.shape, dtype=bool)
    for name, least in (("eda_us", settings.min_contact_us), ("temp_c", SURELY_SKIN_C)):
        if name in minutes:
            on_body |= minutes[name] >= least
    for name in filter(is_vital_sign, minutes):
        on_body |= ~(np.isnan(minutes[name]) | stuck)
    return on_body


def _is_stuck(values: Floats, above: float = -np.inf) -> Bools:
    """The minutes in which a device repeats its last reading, as some do once they are taken off."""
    repeats = values > above
    repeats[:, 1:] &= values[:, 1:] == values[:, :-1]
    repeats[:, 0] = False
    if not (repeats := _long_spans(repeats, SPELL_MINUTES)).any():
        return repeats
    changes = count_by_row((values[:, 1:] > values[:, :-1]) | (values[:, 1:] < values[:, :-1]))
    return _long_spans(repeats & (changes >= STUCK_READINGS)[:, None], STUCK_READINGS * epoch_minutes(values))


def _long_spans(flags: Bools, shortest: int | Ints) -> Bools:
    """The runs of true flags that are long enough, which may be another length in each row."""
    long, least = np.zeros(flags.shape, bool), np.full(len(flags), shortest).tolist()
    for row, start, end in zip(*(each.tolist() for each in row_spans(flags, min(least))), strict=True):
        long[row, start:end] = end - start >= least[row]
    return long


def _between_values(is_missing: Bools) -> Bools:
    """The missing minutes that have a value somewhere before them and after them in their row."""
    between = is_missing.copy()
    for row in (is_missing[:, 0] | is_missing[:, -1]).nonzero()[0]:
        own = is_missing[row]
        between[row, : own.argmin()] = between[row, len(own) - own[::-1].argmin() :] = False
    return between


def _stillness(minutes: Mapping[str, Floats], midnight: int, firsts: Ints, never: Bools) -> tuple[Floats, Bools]:
    """Each day's best measure of movement other than steps, and the minutes in which it shows none."""
    measures, in_g = [], [minutes["motion_g"]] if "motion_g" in minutes else []
    if "activity" in minutes:
        measures.append((minutes["activity"], still_counts(minutes["activity"], midnight)))
    if axes := [minutes[axis] for axis in (*ACCELERATION, "acc_g") if axis in minutes]:
        in_g.append(_change(np.array(axes), firsts))
    for movement in in_g:
        least = np.maximum(MOVEMENT_UNITS["motion_g"], noise_ceilings(movement, firsts, RESTING_DEVIATION_G))
        measures.append((movement, movement < least[:, None]))
    (movement, still), *others = measures or [(never + np.nan, never)]
    for other, other_still in others:
        is_measured = has_values(movement[:, midnight:])[:, None]
        movement, still = np.where(is_measured, movement, other), np.where(is_measured, still, other_still)
    return movement, still


def _change(axes: Floats, firsts: Ints) -> Floats:
    """How far acceleration moves from minute to minute, along the axes that each day has."""
    changes, rows, is_there = np.diff(axes, prepend=np.nan), np.arange(len(firsts)), has_values(axes)
    changes[:, rows, firsts] = 0 * axes[:, rows, firsts]
    changes[~is_there & is_there.any(axis=0)] = 0
    return np.asarray(np.linalg.norm(changes, axis=0))
