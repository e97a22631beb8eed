"""Cutting a day short at an answer, before anything is computed from it.

Filters, wear and filled-in zeros all look ahead within a day, so masking a whole day's minutes would not do.
"""

from dataclasses import replace

import numpy as np

from diurna.core.channels import DAY_STEPS
from diurna.core.local_time import LocalDay, day_edges_ns
from diurna.core.recording import DAY_NS, MINUTE_NS, SECOND_NS, Signal
from diurna.features.extract import Days
from diurna.readers.overlap import concatenate
from diurna.study.cache import CachedFile

Parts = list[tuple[CachedFile, Signal]]


def minutes_before(day: LocalDay, wall_minute: int) -> int:
    """How many of the day's minutes pass before the clock first shows this one."""
    return int(np.argmax(np.append(day.wall_minutes >= wall_minute, True)))


def samples_before(parts: Parts, days: list[LocalDay], minutes: list[int]) -> Parts:
    """The samples of some days in a row that were complete within each day's first `minutes`."""
    edges_ns, kept = day_edges_ns(days), []
    for file, signal in parts:
        edges, step_s = signal.time_ns.searchsorted(edges_ns), file.steps_s.get(signal.channel, 0)
        rows = (edges[1:] > edges[:-1]).nonzero()[0]
        kept.append((file, concatenate([_complete_by(signal, step_s, days[row], minutes[row]) for row in rows])))
    return kept


def _complete_by(signal: Signal, file_step_s: float, day: LocalDay, minutes: int) -> Signal:
    """A sample may stand for all the time up to the next one, as an hour's steps do.

    That time is the file's step, or the shortest between the day's samples so far if that is longer. A lone sample may
    sum up the day, whatever its time.
    """
    if minutes == day.minutes:
        return signal.between(day.start_ns, day.end_ns)
    end_ns = day.start_ns + minutes * MINUTE_NS
    earlier = signal.between(day.start_ns, end_ns)
    steps_ns = np.diff(earlier.time_ns)
    step_ns = max(steps_ns.min(where=steps_ns > 0, initial=DAY_NS), round(file_step_s * SECOND_NS))
    is_whole_day = step_ns > DAY_NS // 2 or signal.channel == DAY_STEPS
    return earlier.between(day.start_ns, day.start_ns if is_whole_day else end_ns - step_ns + 1)


def missing_after(features: Days, minutes: list[int]) -> Days:
    """The days without the levels that were held, and the zeros that were filled in, past their first `minutes`."""
    later = np.arange(features.days[0].minutes) >= np.array(minutes)[:, None]
    return replace(
        features,
        minutes={name: np.where(later, np.nan, values) for name, values in features.minutes.items()},
        diary=None if features.diary is None else np.where(later, np.nan, features.diary),
    )
