"""Any channel on the minutes of local days, as an array of (day, minute). A minute with no data is NaN, never zero."""

from collections.abc import Mapping

import numpy as np

from diurna.core.arrays import Bools, Floats, Ints, count_by_row
from diurna.core.channels import Kind
from diurna.core.kernels import kernel, kernel_input
from diurna.core.local_time import MINUTES_PER_DAY, LocalDay
from diurna.core.recording import MINUTE_NS, Signal

# People do sit this long without a step: the usual bound on zeros in wear detection (Choi et al. 2011).
STILL_MINUTES = 90
# With nothing to show whether the device was on, a silence as long as a night's sleep is still taken for rest.
NIGHT_MINUTES = 12 * 60


def mean_by_minute(signal: Signal, days: list[LocalDay]) -> Floats:
    totals, samples = _sums_by_minute(signal, days)
    return totals / samples


def by_minute(signal: Signal, days: list[LocalDay], kind: Kind) -> Floats:
    """A level's mean or a count's sum in each minute of days in a row that are equally long.

    On a day with a slower series, a sample is spread over the minutes that it stands for.
    """
    values, samples = _sums_by_minute(signal, days)
    is_held = samples > 0
    has_next = is_held[:, 1:] & is_held[:, :-1]
    if kind == "level":
        values /= samples
        # The median step is then longer than a minute.
        for row in (count_by_row(has_next) <= (count_by_row(is_held) - 2) // 2).nonzero()[0]:
            _hold_levels(values[row], is_held[row].nonzero()[0])
    else:
        for row in np.flatnonzero(~has_next.any(axis=1)):
            _share_counts(values[row], is_held[row].nonzero()[0], days[row])
    return values


def _hold_levels(means: Floats, held: Ints) -> None:
    """A sample holds for the series' usual step, if that is within an hour."""
    if len(held) > 2 and (step := int(np.sort(held[1:] - held[:-1])[(len(held) - 2) // 2])) <= 60:
        _spread(means, held, step, is_shared=False)


def _share_counts(totals: Floats, held: Ints, day: LocalDay) -> None:
    """The count of a longer epoch is shared evenly among its minutes."""
    if len(held) < 2:
        return
    step = int(np.gcd.reduce(held[1:] - held[:-1], initial=60))
    # A sparse count can fall on whole hours by chance, so epochs of several hours must fill the day.
    if step == 60 and (day.wall_minutes[held] == np.arange(len(held)) * MINUTES_PER_DAY / len(held)).all():
        step = day.minutes
    _spread(totals, held, step, is_shared=True)


def _spread(values: Floats, held: Ints, step: int, is_shared: bool) -> None:
    """Fill in the minutes after each that is held, for a step or up to the next."""
    until_next = np.append(held[1:], len(values)) - held
    spread = values[held] / np.minimum(until_next, step) if is_shared else values[held]
    within = np.arange(held[0], len(values)) - held.repeat(until_next)
    values[held[0] :] = np.where(within < step, spread.repeat(until_next), np.nan)


def restore_zeros(counts: Floats, levels: Mapping[str, Floats]) -> None:
    """Put back the zeros that a device left out, given the other channels, which show when it was worn.

    On a day on which the series states zeros, or is nearly unbroken, none are left out: its gaps stay missing.
    """
    for row in (~(counts == 0).any(axis=1)).nonzero()[0]:
        own = counts[row]
        held = np.flatnonzero(~np.isnan(own))
        if len(held) and len(held) < max(60, 0.8 * (held[-1] - held[0] + 1)):
            worn = np.zeros(len(own), dtype=bool)
            for name, values in levels.items():
                worn |= values[row] >= 0.5 if name == "worn" else ~np.isnan(values[row])
            lengths = np.diff(np.concatenate([[-1], held, [len(own)]]))
            silence = np.repeat(lengths - 1, lengths)[: len(own)]
            own[np.isnan(own) & (worn | (silence <= longest_silence(own > 0, worn)))] = 0


def longest_silence(counted: Bools, worn: Bools) -> Ints:
    """For how many minutes a worn device may count nothing. It is fewer if `worn` shows most minutes with counts."""
    count = count_by_row(counted)
    return np.where((count > 0) & (count <= 2 * count_by_row(counted & worn)), STILL_MINUTES, NIGHT_MINUTES)


def _sums_by_minute(signal: Signal, days: list[LocalDay]) -> tuple[Floats, Ints]:
    """Each minute's sum, which is NaN with no sample, and its number of samples."""
    shape = len(days), days[0].minutes
    totals, samples = np.full(shape, np.nan), np.zeros(shape, np.int32)
    time_ns, values = kernel_input(signal.time_ns, np.int64), kernel_input(signal.values, float)
    _add_to_minutes(time_ns, values, days[0].start_ns, totals.ravel(), samples.ravel())
    return totals, samples


@kernel()
def _add_to_minutes(time_ns: Ints, values: Floats, start_ns: int, totals: Floats, samples: Ints) -> None:
    for at in range(len(values)):
        minute = (time_ns[at] - start_ns) // MINUTE_NS
        if 0 <= minute < len(totals):
            totals[minute] = values[at] + (totals[minute] if samples[minute] else 0.0)
            samples[minute] += 1
