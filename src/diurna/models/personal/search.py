"""Forward selection of the few sensor terms that stand out from chance.

It starts with straight lines in yesterday's and the last days' deviations. Each round adds drafts of the terms that
the residuals point to, and chooses again from the start.
"""

from dataclasses import dataclass

import numpy as np

from diurna.core.arrays import Floats, Ints, fill_missing
from diurna.models.deviations import LATELY
from diurna.models.personal.changes import Changes
from diurna.models.personal.drafts import Draft, person_means
from diurna.models.personal.shapes import Reading, Sensors, Shape
from diurna.models.personal.shortlist import Day, promising

MOST_TERMS, MOST_FORMS, MOST_ROUNDS = 12, 30, 4
# Fewer changes in answers than this cannot tell a curve from a line.
FEWEST_FOR_SHAPES = 100
# What one more form must gain, in variances, once its term is in.
REFINEMENT_FEE = 14.0
# Where both fit alike, the person's own scale is kept: it does not depend on the device.
OWN_UNIT_FEE = 3.0


@dataclass(frozen=True, eq=False)
class Rival:
    """One way to fit the term of these `days`: a draft, or else that column of `Sensors.recent`. It has a column of
    `changes` for each form, and the fee that the form must gain to bring the term in."""

    days: tuple[Day, ...]
    changes: Floats
    fees: Floats
    draft: Draft | None = None


def find_terms(sensors: Sensors, changes: Changes, recent_changes: Floats) -> tuple[dict[str, float], list[Shape]]:
    """The chosen terms' slopes by name, and the shapes among them. `recent_changes` are those of `sensors.recent`."""
    recent = [((column, days_ago),) for days_ago in (1, LATELY)[: sensors.days] for column in sensors.spreads]
    fee = np.array([_fee(len(recent))])
    lines = [Rival(days, recent_changes[:, at, None], fee) for at, days in enumerate(recent)]
    drafted: dict[tuple[Day, ...], list[Rival]] = {}
    chosen = _choose(lines, changes)
    for _ in range(MOST_ROUNDS if changes.rows.sum() >= FEWEST_FOR_SHAPES else 0):
        residuals = changes.target - sum(rival.changes[:, forms] @ weights for rival, forms, weights in chosen)
        wanted = [*(rival.days for rival, _, _ in chosen), *promising(sensors, residuals * changes.weights**2)]
        if not (new := [days for days in dict.fromkeys(wanted) if days not in drafted]):
            break
        drafted |= {days: _rivals(sensors, changes, days) for days in new}
        drafts = [rival for rivals in drafted.values() for rival in rivals]
        chosen = _choose([line for line in lines if line.days not in drafted] + drafts, changes)

    slopes, shapes = {}, []
    for rival, forms, weights in chosen:
        is_line = rival.draft is None or (rival.draft.factors[0].reading.relative and not forms.any())
        if rival.days in recent and is_line:
            name, slope = sensors.recent.labels[recent.index(rival.days)].name, float(weights[0])
        elif rival.draft:
            shape, slope = rival.draft.shape(sensors.panel, forms, weights)
            name = shape.term(sensors.days, sensors.so_far).name
            shapes.append(shape)
        slopes[name] = slope
    return slopes, shapes


def _fee(tried: int) -> float:
    """The largest of so many chance gains is near 2 log(tried) variances."""
    return float(2 * np.log(tried) + 3)


def _rivals(sensors: Sensors, changes: Changes, days: tuple[Day, ...]) -> list[Rival]:
    """The term's drafts on the person's own scale, and in the column's own unit."""
    rivals, columns, spans = [], len(sensors.spreads), sensors.days + 1
    for relative in (True, False):
        if draft := Draft.of(sensors, [Reading(*day, relative) for day in days]):
            values = draft.values()
            values = fill_missing(values, 0.0 if relative else person_means(sensors.panel, values))
            # Neighbouring forms are so alike that they count as about ten tries.
            fees = np.full(values.shape[1], _fee(10 * spans * columns ** len(days)))
            if len(days) == 1:
                fees[0] = _fee(columns * (2 if days[0][1] in (1, LATELY) else spans))
            rivals.append(Rival(days, changes.of(values), fees + (0 if relative else OWN_UNIT_FEE), draft))
    return rivals


def _choose(rivals: list[Rival], changes: Changes) -> list[tuple[Rival, Ints, Floats]]:
    """The rivals that are chosen, at most one for a term, each with its chosen forms and their weights."""
    inputs = changes.weighted(np.hstack([rival.changes for rival in rivals]))
    target = changes.weighted(changes.target[:, None])[:, 0]
    owner = np.repeat(np.arange(len(rivals)), [len(rival.fees) for rival in rivals])
    fees = np.concatenate([rival.fees for rival in rivals])
    # What is left of each input, and of the target, beside the chosen inputs. The ones are a slight ridge.
    energies, pulls, left = np.einsum("ij,ij->j", inputs, inputs) + 1, target @ inputs, target @ target
    chosen: list[int] = []
    overlaps = np.empty((0, len(owner)))
    while len(chosen) < MOST_FORMS and left > 0:
        gains = pulls**2 / np.maximum(energies, 1)
        best = int(np.argmax(gains / left * len(target) - fees))
        if gains[best] / left * len(target) <= fees[best]:
            break
        size = np.sqrt(max(energies[best], 1))
        overlap = (inputs[:, best] @ inputs - overlaps[:, best] @ overlaps) / size
        energies, pulls, left = energies - overlap**2, pulls - overlap * pulls[best] / size, left - gains[best]
        overlaps = np.vstack([overlaps, overlap])
        if owner[best] not in owner[chosen]:
            days = rivals[owner[best]].days
            fees[np.array([rival.days == days for rival in rivals])[owner]] = np.inf
            fees[owner == owner[best]] = REFINEMENT_FEE if len(days) == 1 else np.inf
        chosen.append(best)
        fees[best] = np.inf
        if len(set(owner[chosen])) == MOST_TERMS:
            fees[~np.isin(owner, owner[chosen])] = np.inf

    picked, owners = inputs[:, chosen], owner[chosen]
    weights = np.linalg.solve(picked.T @ picked + np.eye(len(chosen)), target @ picked)
    forms = np.array(chosen, int) - np.searchsorted(owner, owners)
    return [(rivals[one], forms[owners == one], weights[owners == one]) for one in dict.fromkeys(owners)]
