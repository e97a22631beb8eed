"""A signal's samples grouped by the minutes of a day."""

import numpy as np

from diurna.core.arrays import Bools, Floats
from diurna.core.local_time import LocalDay
from diurna.core.recording import Signal


class ByMinute:
    """`signal` is cut to the day, and `counts` holds the number of its samples in each minute."""

    def __init__(self, signal: Signal, day: LocalDay) -> None:
        self.signal = signal.between(day.start_ns, day.end_ns)
        firsts = np.searchsorted(self.signal.time_ns, day.minute_starts_ns)
        self.counts = np.diff(firsts, append=len(self.signal))
        self.recorded = self.counts > 0
        self._firsts = firsts[self.recorded]

    def reduce(self, operation: np.ufunc, values: Floats | Bools) -> Floats:
        """Combine one value a sample into one a minute. A minute with no samples gives NaN."""
        result = np.full(len(self.counts), np.nan)
        result[self.recorded] = operation.reduceat(values, self._firsts, dtype=np.float64)
        return result

    def mean(self, values: Floats | Bools | None = None) -> Floats:
        """The mean in each minute of `values`, or of the signal's own."""
        return self.reduce(np.add, self.signal.values if values is None else values) / self.counts

    def mean_deviation(self) -> Floats:
        """The mean distance of each minute's samples from their mean."""
        deviations = np.repeat(self.mean(), self.counts)
        deviations -= self.signal.values
        return self.mean(np.abs(deviations, out=deviations))

    def samples_in(self, minutes: Bools) -> Bools:
        """Which samples lie in these minutes."""
        return np.repeat(minutes, self.counts)
