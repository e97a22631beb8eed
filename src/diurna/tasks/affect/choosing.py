"""Choosing among candidates by cross-validation, without a look at the people on whom the winner is scored.

People are split into parts. A fit without two of them serves the inner cross-validation of both, which halves the
usual cost. Every candidate has every trial, since dropping those that are behind halfway can change the choice.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

from diurna.core.arrays import Floats, Ints
from diurna.settings.affect import Scaling

People = frozenset[str]
# A loss within this factor of the lowest is as good, however many people there are.
NEAR_ENOUGH = 1.02


@dataclass(frozen=True)
class Candidate:
    model: str
    features: str
    scaling: Scaling | None

    def __str__(self) -> str:
        return ", ".join(filter(None, [self.model, f"{self.features} features", self.scaling]))


@dataclass(frozen=True, eq=False)
class Choice:
    """A candidate, and the slope and shift that calibrate it if it needs that. `losses` are every candidate's."""

    candidate: Candidate
    calibration: tuple[float, Floats] | None = None
    losses: dict[Candidate, float] = field(default_factory=dict)

    def table(self) -> pd.DataFrame:
        return pd.DataFrame([vars(one) | {"loss": loss} for one, loss in self.losses.items()])


class Trial(NamedTuple):
    """A fit without the people `left_out`, judged on those of them who are `scored`."""

    left_out: People
    scored: People


def trials_without(held: int, parts: Sequence[People]) -> list[Trial]:
    """One for each other part."""
    return [Trial(parts[held] | part, part) for at, part in enumerate(parts) if part and at != held]


def first_near_best(losses: Floats, people: pd.Series | Ints) -> int:
    """From `losses` by (candidate, row): the first within one standard error of the best (Breiman et al. 1984), or 2%.

    In a small study the lowest of a dozen losses is mostly luck.
    """
    means = losses.mean(axis=1)
    errors = _standard_errors(losses - losses[means.argmin()], people)
    return int(np.argmax(means <= np.maximum(means.min() + errors, NEAR_ENOUGH * means.min())))


def _standard_errors(differences: Floats, people: pd.Series | Ints) -> Floats:
    """Of the mean of each row, taken over people."""
    person = pd.factorize(people)[0]
    by_person = np.array([np.bincount(person, one - one.mean()) for one in differences])
    return np.asarray(np.sqrt(by_person.var(axis=1) / max(person.max(), 1)) * (person.max() + 1) / len(person))
