"""The part of a forecast that comes from the sensors: the group's slopes, and each person's departures from them.

Every column is measured against the person's own earlier days. Slopes are fitted on changes: the same moving average
is taken from the answers and from the sensors, so that a person's level and slow drift cannot pass for an effect.
"""

from dataclasses import dataclass, field, replace
from typing import Literal, Self

import numpy as np
import pandas as pd

from diurna.core.arrays import Bools, Floats
from diurna.models.panel import Panel
from diurna.models.terms import Term, add_up

Selection = Literal["few", "all"]

NORM_HALF_LIFE_DAYS = 60.0
# A person's own spread is drawn toward everyone's as if by this many days.
GROUP_SPREAD_DAYS = 5
DEVIATION_LIMITS = (-3.0, 3.0)
FEWEST_DAYS = 10
MOST_SHARED = 10
MOST_PERSONAL = 4


@dataclass(frozen=True)
class SensorEffects:
    """`slopes` are everyone's, by term. A term in `penalties` also has a personal slope, shrunk that strongly."""

    days: int
    spreads: dict[str, float] = field(default_factory=dict)
    slopes: dict[str, float] = field(default_factory=dict)
    penalties: dict[str, float] = field(default_factory=dict)
    half_life: float = 4.0
    weekday_changes: list[float] = field(default_factory=lambda: [0.0] * 7)

    @classmethod
    def fit(cls, panel: Panel, sensors: pd.DataFrame, answers: Floats, days: int, selection: Selection) -> Self:
        """With "few", only terms that stand out from chance are kept. With "all", each gets a small ridge weight."""
        own = sensors.groupby(panel.person)
        spreads = ((sensors - own.transform("mean")) ** 2).sum() / (own.count() - 1).clip(lower=0).sum()
        usable = (sensors.count() >= FEWEST_DAYS) & (spreads > 1e-18 * sensors.abs().max() ** 2)
        rows = ~np.isnan(answers - panel.latest(answers))
        if not usable.any() or rows.sum() < 2 * FEWEST_DAYS:
            return cls(days)
        half_life = min((1.0, 2.0, 4.0, 8.0, 16.0), key=lambda life: np.nanvar(_changes(panel, answers, life)))
        draft = cls(days, (spreads[usable] ** 0.5).to_dict(), half_life=half_life)

        terms = draft._inputs(panel, sensors)
        inputs = _changes(panel, np.column_stack([term.scaled for term in terms]) + 0 * answers[:, None], half_life)
        both = pd.DataFrame(np.column_stack([inputs, _changes(panel, answers, half_life)]))
        weekday_means = both.groupby(panel.weekday).mean().reindex(range(7)).fillna(0).to_numpy()
        both = np.nan_to_num(both.to_numpy() - weekday_means[panel.weekday])
        inputs, target = both[:, :-1], both[:, -1]
        variance = np.mean(target[rows] ** 2)
        if not variance > 0:
            return cls(days)
        # People whose answers jump about say less about a slope.
        own_variance = (panel.totals(target**2) + 10 * variance) / (panel.totals(rows * 1.0) + 10)
        weighted = both[rows] / np.sqrt(own_variance / variance)[panel.person[rows], None]
        slopes = (_few_slopes if selection == "few" else _ridge_slopes)(weighted.T @ weighted, int(rows.sum()))
        penalties = _personal_penalties(panel, inputs, target - inputs @ slopes, int(rows.sum()), slopes != 0)

        kept = [index for index in range(len(terms)) if slopes[index] or index in penalties]
        return replace(
            draft,
            spreads={terms[index].column: draft.spreads[terms[index].column] for index in kept},
            slopes={terms[index].name: float(slopes[index]) for index in kept},
            penalties={terms[index].name: penalty for index, penalty in penalties.items()},
            weekday_changes=(weekday_means[:, -1] - weekday_means[:, :-1] @ slopes).tolist(),
        )

    def terms(self, panel: Panel, sensors: pd.DataFrame, answers: Floats, start: Floats) -> tuple[list[Term], Floats]:
        """The terms, with each row's slopes learned from the person's earlier answers, and those departures.

        `start` has the departures to begin from: a row for each of the panel's, and a column for each of `penalties`.
        """
        inputs = (term for term in self._inputs(panel, sensors) if term.name in self.slopes)
        terms = {term.name: replace(term, weight=self.slopes[term.name]) for term in inputs}
        if not self.penalties:
            return list(terms.values()), start
        personal = np.column_stack([terms[name].scaled for name in self.penalties])
        unexplained = answers - add_up(terms.values(), len(answers)) - (personal * start).sum(axis=1)
        target = _changes(panel, unexplained, self.half_life) - np.array(self.weekday_changes)[panel.weekday]
        changes = _changes(panel, personal + 0 * answers[:, None], self.half_life)
        gram = panel.earlier_sums(changes[:, :, None] * changes[:, None, :]) + np.diag(list(self.penalties.values()))
        departures = start + np.linalg.solve(gram, panel.earlier_sums(changes * target[:, None])[..., None])[..., 0]
        for name, departure in zip(self.penalties, departures.T, strict=True):
            terms[name] = replace(terms[name], weight=self.slopes[name] + departure)
        return list(terms.values()), departures

    def _inputs(self, panel: Panel, sensors: pd.DataFrame) -> list[Term]:
        if not self.spreads:
            return []
        values = np.ascontiguousarray(sensors[list(self.spreads)].to_numpy(float))
        centres = panel.earlier_means(values, NORM_HALF_LIFE_DAYS)
        squares = (values - centres) ** 2
        group = GROUP_SPREAD_DAYS * np.array(list(self.spreads.values())) ** 2
        counts = panel.earlier_sums(squares * 0 + 1, NORM_HALF_LIFE_DAYS) + GROUP_SPREAD_DAYS
        spreads = np.sqrt((panel.earlier_sums(squares, NORM_HALF_LIFE_DAYS) + group) / counts)

        value, centre, spread = (panel.days_back(each, 1).T for each in (values, centres, spreads))
        terms = [
            Term(f"yesterday:{name}", "yesterday", value[at], 1.0, name, centre[at], spread[at], *DEVIATION_LIMITS)
            for at, name in enumerate(self.spreads)
        ]
        if self.days == 1:
            return terms
        deviations = np.clip((values - centres) / spreads, *DEVIATION_LIMITS)
        total = sum(np.nan_to_num(panel.days_back(deviations, back)) for back in range(1, self.days + 1))
        lately = np.transpose(total) / np.sqrt(self.days)
        words = f"over the last {self.days} days"
        return terms + [Term(f"lately:{name}", words, lately[at], 1.0, name) for at, name in enumerate(self.spreads)]


def _changes(panel: Panel, values: Floats, half_life: float) -> Floats:
    return values - panel.earlier_means(values, half_life)


def _few_slopes(gram: Floats, rows: int) -> Floats:
    """Forward selection from the Gram matrix of the inputs and, last, the target."""
    terms = len(gram) - 1
    chosen: list[int] = []
    left = gram + np.diag(np.append(np.ones(terms), 0))
    while len(chosen) < min(MOST_SHARED, terms):
        gains = left[:-1, -1] ** 2 / np.maximum(left.diagonal()[:-1], 1)
        best = int(gains.argmax())
        # The largest of so many chance gains is near 2 log(terms) variances.
        if gains[best] <= (2 * np.log(terms) + 3) * left[-1, -1] / rows:
            break
        chosen.append(best)
        left = left - np.outer(left[best], left[best]) / left[best, best]
    slopes = np.zeros(terms)
    slopes[chosen] = np.linalg.solve(gram[np.ix_(chosen, chosen)] + np.eye(len(chosen)), gram[chosen, -1])
    return slopes


def _ridge_slopes(gram: Floats, rows: int) -> Floats:
    """Ridge regression at the penalty under which the target is most likely, or zeros if it is as likely without."""
    energies, directions = np.linalg.eigh(gram[:-1, :-1])
    pulls, penalties = directions.T @ gram[:-1, -1], np.geomspace(3, 3e5, 21)[:, None]
    explained = (pulls**2 / (energies + penalties)).sum(axis=1) / gram[-1, -1]
    deviance = rows * np.log1p(-explained) + np.log1p(energies / penalties).sum(axis=1)
    return np.asarray(directions @ (pulls / (energies + penalties[deviance.argmin()])) * (deviance.min() < -2))


def _personal_penalties(panel: Panel, inputs: Floats, residuals: Floats, rows: int, shared: Bools) -> dict[int, float]:
    """The terms whose slope differs between people by more than chance, each with its ridge penalty."""
    energies = panel.totals(inputs**2)
    penalties: dict[int, float] = {}
    for _ in range(MOST_PERSONAL):
        products = inputs * residuals[:, None]
        pulls, by_chance = panel.totals(products), panel.totals(products**2)
        excess = (pulls**2 - by_chance).sum(axis=0)
        scores = excess / np.sqrt(2 * (by_chance**2).sum(axis=0) + 1e-300)
        scores[list(penalties)] = 0
        # Among near copies, the term that already has a shared slope is preferred, so that one term tells the story.
        best = int((scores * np.where(shared, 1.1, 1)).argmax())
        if scores[best] < np.sqrt(2 * np.log(len(scores))) + 2.5:
            break
        penalties[best] = float(residuals @ residuals / rows * (energies[:, best] ** 2).sum() / excess[best])
        residuals = residuals - inputs[:, best] * (pulls[:, best] / (energies[:, best] + penalties[best]))[panel.person]
    return penalties
