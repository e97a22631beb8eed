"""The one decision on which minutes of a day the device was off. Every table then has those minutes as missing."""

from collections.abc import Mapping

import numpy as np

from diurna.core.arrays import Bools, Floats, find_spans, span_flags
from diurna.core.channels import ACCELERATION, is_vital_sign
from diurna.features.day_grid import MOVEMENT_UNITS
from diurna.features.minutes import NIGHT_MINUTES, longest_silence
from diurna.settings.wrist import WristSettings
from diurna.signals.stillness import (
    FLANK_MINUTES,
    NOISE_COUNTS,
    SPELL_MINUTES,
    epoch_minutes,
    noise_ceiling,
    off_by_stillness,
    still_counts,
)
from diurna.signals.wear import RESTING_DEVIATION_G, SURELY_SKIN_C

# A channel is stuck if it repeats one value for a spell and this many readings, and changes as often elsewhere.
STUCK_READINGS = 30
# With an evening on the couch, an ordinary night has no step for over 12 hours. So across midnight it takes longer.
EVENING_AND_NIGHT_MINUTES = 18 * 60


def looks_back(minutes: Mapping[str, Floats]) -> bool:
    """Whether the day before can bear on this one's wear."""
    undecided = "worn" not in minutes or np.isnan(minutes["worn"]).all()
    return bool(undecided and minutes.keys() & {*MOVEMENT_UNITS, *ACCELERATION, "acc_g", "temp_c", "hr_bpm"})


def infer_off(today: Mapping[str, Floats], settings: WristSettings, yesterday: Mapping[str, Floats]) -> Bools:
    """Today's minutes that were recorded with the device off. Those in which `worn` has a value are not judged.

    Stillness is the sign, and a vital sign, warm skin or conductance outweighs it. docs/sleep.md has the rules.
    `yesterday` is as it was recorded, and may be empty.
    """
    midnight = max(map(len, yesterday.values()), default=0)
    minutes = {name: np.append(yesterday.get(name, np.full(midnight, np.nan)), own) for name, own in today.items()}
    length = max(map(len, minutes.values()))
    unknown = np.full(length, np.nan)
    temp_c, on_body = minutes.get("temp_c", unknown), minutes.get("eda_us", unknown) >= settings.min_contact_us
    on_body |= temp_c >= SURELY_SKIN_C
    stuck = _is_stuck(minutes["hr_bpm"]) if "hr_bpm" in minutes else np.zeros(length, dtype=bool)
    for name in filter(is_vital_sign, minutes):
        on_body |= ~np.isnan(minutes[name]) & ~stuck
    doubtful = ~on_body & np.isnan(minutes.get("worn", unknown))
    steps = minutes.get("steps", unknown)
    movement, still = _stillness(minutes, unknown, midnight)
    idle, measured = doubtful & ~(steps > 0), ~np.isnan(movement)

    off = stuck & idle & ~measured
    if "activity" in minutes and len(np.unique(movement)) > STUCK_READINGS:
        # Some software fills the hours that were marked as off with the mean count.
        off |= _is_stuck(movement) & (movement > NOISE_COUNTS) & doubtful
    if measured[midnight:].any():
        # A gap in the recording does not end a spell, as when a device stops storing while it lies still.
        held = np.flatnonzero(measured)
        gaps = ~measured & span_flags(held[:1], held[-1:], length)
        off |= off_by_stillness(idle & (still | gaps), epoch_minutes(movement), midnight) & doubtful & measured
    elif "steps" in minutes:
        stepless = idle & ~(minutes.get("asleep", unknown) >= 0.5)
        silence = longest_silence(steps[midnight:] > 0, on_body[midnight:])
        silent = span_flags(*find_spans(stepless, EVENING_AND_NIGHT_MINUTES + 1), length)
        stepless[:midnight] &= silence < NIGHT_MINUTES
        off |= (silent | span_flags(*find_spans(stepless, silence + 1), length)) & (steps == 0)
    if "temp_c" in minutes:
        cold = idle & (temp_c < settings.min_skin_c) & (still | ~measured)
        off |= span_flags(*find_spans(cold, FLANK_MINUTES), length)
    return off[midnight:]


def _is_stuck(values: Floats) -> Bools:
    """The minutes in which a device repeats its last reading, as some do once they are taken off."""
    changes = np.diff(values, prepend=np.nan)
    if np.count_nonzero(np.abs(changes) > 0) < STUCK_READINGS:
        return np.zeros(len(values), dtype=bool)
    shortest = max(SPELL_MINUTES, STUCK_READINGS * epoch_minutes(values))
    return span_flags(*find_spans(changes == 0, shortest), len(values))


def _stillness(minutes: Mapping[str, Floats], unknown: Floats, midnight: int) -> tuple[Floats, Bools]:
    """The best measure of movement other than steps, and the minutes in which it shows none."""
    if "activity" in minutes:
        # A device's noise depends on how it lies, so each day has its own.
        days = np.split(minutes["activity"], [midnight])
        return minutes["activity"], np.concatenate([still_counts(counts) for counts in days])
    movement = minutes.get("motion_g", unknown)
    if "motion_g" not in minutes and (axes := [axis for axis in (*ACCELERATION, "acc_g") if axis in minutes]):
        movement = np.linalg.norm([np.diff(minutes[axis], prepend=minutes[axis][0]) for axis in axes], axis=0)
    return movement, movement < max(MOVEMENT_UNITS["motion_g"], noise_ceiling(movement, RESTING_DEVIATION_G))
