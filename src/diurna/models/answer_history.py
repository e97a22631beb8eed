"""The part of a forecast that comes from earlier answers and the weekday, with weights that everyone shares."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd

from diurna.core.arrays import Bools, Floats, Ints
from diurna.models.panel import Panel
from diurna.models.terms import Term
from diurna.models.trackers import SOFTNESS, blend_levels, track_levels

WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
# After this many days with no answer, half of what was recent has faded into the person's usual level.
FADING_DAYS = 7
# Each weight is drawn toward a value, with the strength of about so many answers. A short study then stays
# close to the blend of trackers, which needs no fitting.
PRIORS = {
    "usual": (1.0, 300),
    "recent": (1.0, 300),
    "last": (0.0, 300),
    "other": (0.0, 300),
    "constant": (0.0, 100),
    "weekday": (0.0, 100),
    "own_weekday": (0.25, 100),
    "own_weekend": (0.25, 100),
}


@dataclass(frozen=True)
class AnswerHistory:
    """Answers are given as departures from each person's starting level, with NaN on days that have none.

    A `robust` fit minimises absolute error, and any other squared error.
    """

    robust: bool
    noise: float
    group_answers: float
    other_spreads: dict[str, float]
    weights: dict[str, float] = field(default_factory=dict)
    stale_doubt: float = 1.0
    first_doubt: float = 1.0

    @classmethod
    def fit(cls, panel: Panel, answers: Floats, others: pd.DataFrame, robust: bool) -> Self:
        answered = ~np.isnan(answers)
        total = float(np.mean(answers[answered] ** 2)) or 1.0
        changes = (answers - panel.latest(answers)) ** 2
        noise = max(float(np.nanmean(changes)) / 2 if np.isfinite(changes).any() else total, 1e-6 * total)
        spreads = {str(name): float(spread) for name, spread in others.std().items() if spread > 0}
        # The starting level counts as this many answers: more where people differ little and their days a lot.
        draft = cls(robust, noise**0.5, noise / max(total - noise, noise / 10), spreads)

        terms, size = draft._inputs(panel, answers, others)
        inputs = np.column_stack([term.scaled[answered] for term in terms])
        prior, strength = np.array([PRIORS[term.name.partition(":")[0]] for term in terms]).T
        target = answers[answered] / draft.noise
        weights = prior + _regress(inputs, target - inputs @ prior, 1 / size[answered], strength, robust)

        error = max(np.abs(target - inputs @ weights).mean(), 1e-6)
        return replace(
            draft,
            weights={term.name: float(weight) * draft.noise for term, weight in zip(terms, weights, strict=True)},
            stale_doubt=max(1.0, float(np.abs(target - inputs[:, 0]).mean() / error)),
            first_doubt=max(1.0, float(np.abs(target).mean() / error)),
        )

    def terms(self, panel: Panel, answers: Floats, others: pd.DataFrame) -> list[Term]:
        return [replace(term, weight=self.weights[term.name]) for term in self._inputs(panel, answers, others)[0]]

    def doubt(self, panel: Panel, answers: Floats, remembered: Bools) -> Floats:
        """How many times larger errors tend to be on each row than on the day after an answer."""
        known = remembered | (panel.count_earlier(~np.isnan(answers)) > 0)
        return np.where(known, 1 + (1 - _freshness(panel, answers)) * (self.stale_doubt - 1), self.first_doubt)

    def _inputs(self, panel: Panel, answers: Floats, others: pd.DataFrame) -> tuple[list[Term], Floats]:
        answers = answers / self.noise
        count = panel.count_earlier(~np.isnan(answers))
        trust = count / (count + self.group_answers)
        levels = track_levels(panel, answers, self.robust) * trust[:, None]
        blend, size = blend_levels(panel, answers, levels, self.robust)
        usual, fresh = levels[:, -1], _freshness(panel, answers)
        surprise = np.clip(answers - blend, -2, 2)
        terms = [
            Term("usual", "your usual answers", usual),
            Term("recent", "your recent answers, against your usual ones", fresh * (blend - usual)),
            Term("last", "your last answer", fresh * (panel.latest(answers) * trust - blend)),
            Term("constant", "how answers tend to move in this study", np.ones(len(answers))),
            Term("own_weekday", "your answers on this day of the week", _habit(panel, surprise, panel.weekday)),
            Term("own_weekend", "your weekends against your weekdays", _habit(panel, surprise, panel.weekday // 5)),
        ]
        for number, day in enumerate(WEEKDAYS):
            terms.append(Term(f"weekday:{day}", f"it being a {day}", (panel.weekday == number).astype(float)))
        for name, spread in self.other_spreads.items():
            other = others[name].to_numpy(float) / spread
            change = _freshness(panel, other) * (panel.latest(other) - panel.earlier_means(other, 4))
            terms.append(Term(f"other:{name}", f"your last answer about {name}", 1.5 * change))
        return terms, size


def _freshness(panel: Panel, answers: Floats) -> Floats:
    """One on the day after an answer, less as days go by, and zero before the first."""
    days_missed = panel.day - panel.latest(panel.day + 0 * answers) - 1
    return np.asarray(np.nan_to_num(FADING_DAYS / (FADING_DAYS + days_missed)))


def _habit(panel: Panel, surprise: Floats, kind_of_day: Ints) -> Floats:
    """The person's earlier surprises on days of each row's kind, against those on all days, shrunk toward zero."""
    kinds = np.eye(7)[kind_of_day]
    sums, counts = (panel.earlier_sums(kinds * each[:, None], 35) for each in (surprise, surprise * 0 + 1))
    own_sum, own_count = (kinds * sums).sum(axis=1), (kinds * counts).sum(axis=1)
    return np.asarray((own_sum - own_count * sums.sum(axis=1) / (counts.sum(axis=1) + 1)) / (own_count + 4))


def _regress(inputs: Floats, target: Floats, row_weights: Floats, penalties: Floats, robust: bool) -> Floats:
    """Ridge regression, reweighted toward absolute error if `robust`."""
    weights: Floats = np.zeros(inputs.shape[1])
    for _ in range(12 if robust else 1):
        pull = row_weights / np.hypot(target - inputs @ weights, SOFTNESS) if robust else row_weights
        weights = np.linalg.solve((inputs.T * pull) @ inputs + np.diag(penalties), inputs.T @ (pull * target))
    return weights
