"""Checking a summed channel against the body and the clock: running totals, and more steps than there was time for."""

import re
from dataclasses import replace

import numpy as np

from diurna.core.arrays import Bools
from diurna.core.channels import MOST_STEPS_A_MINUTE
from diurna.core.quality import Note
from diurna.core.recording import DAY_NS, HOUR_NS, MINUTE_NS, Signal, drop, leave_out
from diurna.core.wording import toml_key

# True counts fall as often as they rise. Of nine, one set in 360,000 rises throughout.
FEWEST_RISES = 8
# Daily totals may well grow for a week or two, but not to this many steps, nor for this many days.
MOST_STEPS_A_DAY = 100_000
FEWEST_DAILY_RISES = 20
# A total that falls by less was corrected by the device, and not reset.
CORRECTION_SHARE = 0.1
# Phones report up to ten minutes of steps at once, and a watch's rows may stand right beside such a batch.
BATCH_MINUTES, FEWEST_BATCHES = 10, 3
# The largest numbers that 15, 16, 31 and 32 bits hold, which devices write for no value.
FILLERS = (2**15 - 1, 2**16 - 1, 2**31 - 1, 2**32 - 1)
AMOUNT_NAME = re.compile("dist|calor|kcal|energy|floors|step|cumul")


def keep_possible_counts(signal: Signal, running_total: bool | None) -> tuple[Signal, list[Note]]:
    """A sorted count as the amount of each epoch. `running_total` is what the study declares, if anything."""
    largest = signal.values.max(initial=0)
    fillers = (signal.values == largest) & (largest in FILLERS)
    signal, notes = drop(signal, fillers, f"is {largest:.0f}, which devices write for no value")
    if len(signal) < 2:
        return signal, notes
    if running_total or (running_total is None and _is_running_total(signal)):
        (signal, found), running_total = _increments(signal), True
        notes += found
    if signal.channel != "steps" or not (impossible := _too_many_steps(signal)).any():
        return signal, notes
    if running_total is None and impossible.sum() > max(2, 0.5 * np.count_nonzero(signal.values)):
        reason = (
            f"most of its steps are over {MOST_STEPS_A_MINUTE} a minute. If they are a running total, set "
            "channels.steps.running_total = true in study.toml. If one total is repeated on many rows, give it once"
        )
        return leave_out(signal, reason)
    signal, dropped = drop(signal, impossible, f"is more than {MOST_STEPS_A_MINUTE} steps a minute")
    return signal, notes + dropped


def is_undeclared_total(level: Signal) -> bool:
    """Whether a channel that would be averaged is named like an amount, and rises like its running total."""
    return AMOUNT_NAME.search(level.channel) is not None and _is_running_total(level)


def _is_running_total(signal: Signal) -> bool:
    """It rises or rests, and falls only at a day's end or at the odd restart."""
    changes = np.diff(signal.values[signal.values > 0])
    rises, falls = np.count_nonzero(changes > 0), np.count_nonzero(changes < 0)
    if rises < 2 or falls > rises / 2:
        return False
    days = np.count_nonzero(np.diff(signal.time_ns // DAY_NS))
    if signal.step_ns > DAY_NS / 2:
        if signal.channel == "steps":
            return bool(falls <= rises / 4 and np.median(signal.values) > MOST_STEPS_A_DAY) or bool(
                falls == 0 and rises >= FEWEST_RISES and signal.values[-1] > MOST_STEPS_A_DAY
            )
        return bool(falls == 0 and rises >= FEWEST_DAILY_RISES and signal.values[-1] > 5 * signal.values[0])
    if signal.channel == "steps" and _too_many_steps(signal).sum() > 0.5 * len(changes):
        return bool(falls <= days + rises / 4)
    return bool(rises >= FEWEST_RISES and falls <= rises / 10 + min(days + 1, rises // 4) * (days > 0))


def _increments(totals: Signal) -> tuple[Signal, list[Note]]:
    """What was added since the row before. After a reset, that is the whole of the new total."""
    reason = (
        "was a running total, and is turned into the count of each epoch. If it is not one, set "
        f"channels.{toml_key(totals.channel)}.running_total = false"
    )
    notes = [Note("repaired", "sample", reason, len(totals), totals.channel)]
    totals = totals.take(np.append(np.diff(totals.time_ns) > 0, True))
    totals, lost = drop(totals, _dropouts(totals), "is a zero in the middle of a running total")
    values, soon = totals.values, np.diff(totals.time_ns) <= HOUR_NS
    resets = np.append(False, values[1:] < values[:-1] * np.where(soon, 1 - CORRECTION_SHARE, 1))
    # Lifting each stretch above the one before lets one running maximum pass over corrections in all of them.
    lift = np.cumsum(resets) * (values.max() + 1)
    added = np.where(resets, values, np.diff(np.maximum.accumulate(values + lift), prepend=0))
    # A counter of 16 bits starts again when it is full, and the steps up to there were taken too.
    room = 2**16 - np.append(0, values[:-1])
    added += room * (resets & (room > 0) & (room + values <= added[1:].max(initial=0)) & (values.max() < 2**16))
    unknown = np.zeros(len(added), np.bool_)
    unknown[0] = added[0] > added[1:].max(initial=0)
    counts, first = drop(replace(totals, values=added), unknown, "is the total from before the recording began")
    return counts, notes + lost + first


def _dropouts(totals: Signal) -> Bools:
    """Zeros after which the total goes on from where it was, in a leap that it makes nowhere else."""
    held = np.flatnonzero(totals.values > 0)
    changes, broken = np.diff(totals.values[held]), np.diff(held) > 1
    resumes = broken & (changes >= 0) & (totals.values[held[1:]] > changes[~broken].max(initial=0))
    dropouts = np.zeros(len(totals), np.bool_)
    for before, after in zip(held[:-1][resumes], held[1:][resumes], strict=True):
        dropouts[before + 1 : after] = True
    return dropouts


def _too_many_steps(steps: Signal) -> Bools:
    """A row may count the time since the one before or until the next, so the longer of the two is allowed."""
    stamps = np.flatnonzero(np.append(True, np.diff(steps.time_ns) > 0))
    minutes = steps.time_ns[stamps] // MINUTE_NS
    firsts = np.flatnonzero(np.append(True, np.diff(minutes) > 0))
    if len(firsts) < 2:
        return np.zeros(len(steps), np.bool_)
    totals, waits = np.add.reduceat(np.maximum.reduceat(steps.values, stamps), firsts), np.diff(minutes[firsts])
    # A row that is off the minute may reach into the next.
    room = np.maximum(np.append(waits, 0), np.append(0, waits)) + (steps.time_ns[stamps[firsts]] % MINUTE_NS > 0) / 2
    if np.count_nonzero((totals > MOST_STEPS_A_MINUTE) & (totals <= MOST_STEPS_A_MINUTE * room)) >= FEWEST_BATCHES:
        room = np.maximum(room, BATCH_MINUTES)
    return np.repeat(totals > MOST_STEPS_A_MINUTE * room, np.diff(stamps[firsts], append=len(steps)))
