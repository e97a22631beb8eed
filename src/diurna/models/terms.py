"""A forecast as a sum of terms. Prediction, explanation and export all read the same ones."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from diurna.core.arrays import Floats


@dataclass(frozen=True)
class Term:
    """For each row, `weight * clip((value - centre) / spread, low, high)`, or zero where `value` is NaN.

    A sensor's term names its `column` of the day table, and its `words` then say which days it looks at.
    """

    name: str
    words: str
    value: Floats
    weight: Floats | float = 1.0
    column: str = ""
    centre: Floats | float = 0.0
    spread: Floats | float = 1.0
    low: float = -np.inf
    high: float = np.inf

    @property
    def scaled(self) -> Floats:
        scaled = np.clip((self.value - self.centre) / self.spread, self.low, self.high)
        return np.where(np.isnan(scaled), 0, scaled)

    @property
    def contribution(self) -> Floats:
        return self.weight * self.scaled


def add_up(terms: Iterable[Term], rows: int) -> Floats:
    return sum((term.contribution for term in terms), np.zeros(rows))
