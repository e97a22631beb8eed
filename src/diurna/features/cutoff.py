"""Cutting a day short at an answer, before anything is computed from it.

Filters, wear and filled-in zeros all look ahead within a day, so masking a whole day's minutes would not do.
"""

from dataclasses import replace

import numpy as np

from diurna.core.channels import DAY_STEPS
from diurna.core.local_time import LocalDay
from diurna.core.recording import DAY_NS, MINUTE_NS, SECOND_NS, Signal
from diurna.features.extract import DayFeatures
from diurna.study.cache import CachedFile

Parts = list[tuple[CachedFile, Signal]]


def minutes_before(day: LocalDay, wall_minute: int) -> int:
    """How many of the day's minutes pass before the clock first shows this one."""
    return int(np.argmax(np.append(day.wall_minutes >= wall_minute, True)))


def samples_before(parts: Parts, day: LocalDay, minutes: int) -> Parts:
    """The samples that were complete within the day's first `minutes`.

    A sample may stand for all the time up to the next one, as an hour's steps do. That time is the file's step, or the
    shortest between the day's samples so far if that is longer. A lone sample may sum up the day, whatever its time.
    """
    if minutes == day.minutes:
        return parts
    end_ns, kept = day.start_ns + minutes * MINUTE_NS, []
    for file, signal in parts:
        earlier = signal.between(day.start_ns, end_ns)
        steps_ns = np.diff(earlier.time_ns)
        shortest_ns = steps_ns.min(where=steps_ns > 0, initial=DAY_NS)
        step_ns = max(shortest_ns, round(file.steps_s.get(signal.channel, 0) * SECOND_NS))
        if step_ns <= DAY_NS // 2 and signal.channel != DAY_STEPS:
            kept.append((file, earlier.between(day.start_ns, end_ns - step_ns + 1)))
    return kept


def missing_after(features: DayFeatures, minutes: int) -> DayFeatures:
    """The day without the levels that were held, and the zeros that were filled in, past its first `minutes`."""
    later = np.arange(features.day.minutes) >= minutes
    return replace(
        features,
        minutes={name: np.where(later, np.nan, values) for name, values in features.minutes.items()},
        diary=None if features.diary is None else np.where(later, np.nan, features.diary),
    )
