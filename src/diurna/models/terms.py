"""A forecast as a sum of terms. Prediction, explanation and export all read the same ones."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

import numpy as np

from diurna.core.arrays import Array, fill_missing, namespace

# These read a column: as it is, against the person's own earlier days, or through a curve or a product.
SensorKind = Literal["value", "deviation", "shape"]
# `diurna.report.sentences.terms` has the words of each of the others.
Kind = (
    SensorKind
    | Literal["group", "fallback", "profile", "level", "usual", "recent", "last", "repeated", "other", "gap"]
    | Literal["constant", "weekday", "own_weekday", "own_weekend"]
    | Literal["sensors", "sensor_day", "average_week", "drift", "limit", "rounding", "own"]
)


class Term(NamedTuple):
    """What a part of a forecast is. Stored weights and the results' tables know it by `name`, which is never parsed.

    A sensor's term reads a `column` of the day table on the `days_ago`, of which 1 is yesterday. A product has its
    second factor as `partner`, and a curve the `form` of its shape. `subject` is a weekday or another rating or,
    for the kind "own", what a term that only one forecaster has is called.
    """

    name: str
    kind: Kind
    column: str = ""
    days_ago: tuple[int, ...] = ()
    partner: "Term | None" = None
    form: str = ""
    subject: str = ""

    @classmethod
    def of(cls, kind: Kind, subject: str = "") -> "Term":
        """One that reads no column, and is named after its kind."""
        return cls(f"{kind}:{subject}" if subject else kind, kind, subject=subject)

    @property
    def factors(self) -> list["Term"]:
        return [self, self.partner] if self.partner else [self]


@dataclass(frozen=True, eq=False)
class Terms:
    """Terms that are computed together. `values` is (rows, terms), with no NaN, and `weights` broadcast against it."""

    labels: Sequence[Term]
    values: Array
    weights: Array

    @classmethod
    def of(cls, values: Mapping[Term, Array]) -> Self:
        """From each term's value on every row, with a weight of one. NaN adds nothing."""
        columns = list(values.values())
        return cls(list(values), fill_missing(namespace(columns[0]).stack(columns, axis=1)), np.ones(len(columns)))

    def only(self, weights: Mapping[str, float]) -> "Terms":
        """The terms with these names, in this order and with these weights. Of two with one name, the later counts."""
        xp, place = namespace(self.values), {term.name: at for at, term in enumerate(self.labels)}
        kept = [place[name] for name in weights]
        values = xp.take(self.values, xp.asarray(kept), axis=1)
        return Terms([self.labels[at] for at in kept], values, np.array(list(weights.values())))


def add_up(terms: Iterable[Terms]) -> Array:
    return sum(namespace(part.values).sum(part.values * part.weights, axis=1) for part in terms)
