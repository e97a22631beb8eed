"""The part of a forecast that comes from earlier answers and the weekday, with weights that everyone shares."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from diurna.core.arrays import Array, Floats, fill_missing, matmul
from diurna.models.panel import Panel
from diurna.models.personal.trackers import SOFTNESS, blend_levels, track_levels
from diurna.models.terms import Term, Terms

WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
# After this many days with no answer, half of what was recent has faded into the person's usual level.
FADING_DAYS = 7
# One odd answer is often a passing one, and two alike are a new level. Alike is within this share of the noise.
AGREEMENT = 0.4
# Each weight is drawn toward a value, with the strength of about so many answers. A short study then stays
# close to the blend of trackers, which needs no fitting.
PRIORS = {
    "usual": (1.0, 300),
    "recent": (1.0, 300),
    "last": (0.0, 300),
    "repeated": (0.35, 30),
    "other": (0.0, 300),
    "gap": (0.0, 60),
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
    # For each other rating, the intercept and slope that put it on this one's scale, in units of the noise.
    other_lines: dict[str, tuple[float, float]] = field(default_factory=dict)

    @classmethod
    def fit(cls, panel: Panel, answers: Floats, others: list[str], robust: bool) -> Self:
        answered = ~np.isnan(answers)
        total = float(np.mean(answers[answered] ** 2)) or 1.0
        changes = (answers - panel.latest(answers)) ** 2
        noise = max(float(np.nanmean(changes)) / 2 if np.isfinite(changes).any() else total, 1e-6 * total)
        spreads = {str(name): float(spread) for name, spread in panel.table[others].std().items() if spread > 0}
        # The starting level counts as this many answers: more where people differ little and their days a lot.
        draft = cls(robust, noise**0.5, noise / max(total - noise, noise / 10), spreads)
        draft = replace(draft, other_lines={name: _line(panel, name, answers / draft.noise) for name in spreads})

        terms, size = draft._inputs(panel, answers)
        inputs, names = terms.values[answered], [term.name for term in terms.labels]
        prior, strength = np.array([PRIORS[term.kind] for term in terms.labels]).T
        target = answers[answered] / draft.noise
        weights = prior + _regress(inputs, target - inputs @ prior, 1 / size[answered], strength, robust)

        error = max(np.abs(target - inputs @ weights).mean(), 1e-6)
        return replace(
            draft,
            weights=dict(zip(names, (weights * draft.noise).tolist(), strict=True)),
            stale_doubt=max(1.0, float(np.abs(target - inputs[:, 0]).mean() / error)),
            first_doubt=max(1.0, float(np.abs(target).mean() / error)),
        )

    def terms(self, panel: Panel, answers: Array) -> Terms:
        return self._inputs(panel, answers)[0].only(self.weights)

    def doubt(self, panel: Panel, answers: Array, remembered: Array) -> Array:
        """How many times larger errors tend to be on each row than on the day after an answer."""
        known = remembered | (panel.count_earlier(~panel.xp.isnan(answers)) > 0)
        return panel.xp.where(known, 1 + (1 - _freshness(panel, answers)) * (self.stale_doubt - 1), self.first_doubt)

    def _inputs(self, panel: Panel, answers: Array) -> tuple[Terms, Array]:
        xp, answers = panel.xp, answers / self.noise
        count = panel.count_earlier(~xp.isnan(answers))
        trust = count / (count + self.group_answers)
        levels = track_levels(panel, answers, self.robust) * trust[:, None]
        blend, size = blend_levels(panel, answers, levels, self.robust)
        usual, fresh = levels[:, -1], _freshness(panel, answers)
        # ONNX leaves open what clipping does to NaN.
        surprise = xp.clip(fill_missing(answers - blend), -2.0, 2.0) + 0 * answers
        weekend = matmul(panel.weekdays, np.eye(2)[np.arange(7) // 5])
        last = panel.latest(answers)
        agreement = xp.exp(-panel.latest(xp.abs(answers - last)) / AGREEMENT)
        terms = {
            Term.of("usual"): usual,
            Term.of("recent"): fresh * (blend - usual),
            Term.of("last"): fresh * (last * trust - blend),
            Term.of("repeated"): fresh * (last * trust - blend) * agreement,
            Term.of("constant"): panel.full(1.0),
            Term.of("own_weekday"): _habit(panel, surprise, panel.weekdays),
            Term.of("own_weekend"): _habit(panel, surprise, weekend),
        }
        for number, day in enumerate(WEEKDAYS):
            terms[Term.of("weekday", day)] = panel.weekdays[:, number]
        for name, spread in self.other_spreads.items():
            other = panel.columns([name])[:, 0] / spread
            change = _freshness(panel, other) * (panel.latest(other) - panel.earlier_means(other, 4))
            terms[Term.of("other", name)] = 1.5 * change
        for name, (intercept, slope) in self.other_lines.items():
            other = intercept + slope * panel.columns([name])[:, 0]
            gap = xp.clip(fill_missing(panel.latest(other) - blend), -1.0, 1.0) * _freshness(panel, other) * fresh
            terms[Term.of("gap", name)] = gap
        return Terms.of(terms), size


def _line(panel: Panel, name: str, answers: Floats) -> tuple[float, float]:
    """What gives another rating the mean, spread and direction of these answers."""
    other = panel.columns([name])[:, 0]
    direction = np.sign(np.nansum((other - np.nanmean(other)) * answers)) or 1.0
    slope = direction * np.nanstd(answers) / np.nanstd(other)
    return float(np.nanmean(answers) - slope * np.nanmean(other)), float(slope)


def _freshness(panel: Panel, answers: Array) -> Array:
    """One on the day after an answer, less as days go by, and zero before the first."""
    day = panel.xp.astype(panel.day, panel.xp.float64)
    return fill_missing(FADING_DAYS / (day - panel.latest(day + 0 * answers) + (FADING_DAYS - 1)))


def _habit(panel: Panel, surprise: Array, kinds: Array) -> Array:
    """The person's earlier surprises on days of each row's kind, against those on all days, shrunk toward zero."""
    xp = panel.xp
    sums, counts = (panel.earlier_sums(kinds * each[:, None], 35) for each in (surprise, surprise * 0 + 1))
    own_sum, own_count = xp.sum(kinds * sums, axis=1), xp.sum(kinds * counts, axis=1)
    return (own_sum - own_count * xp.sum(sums, axis=1) / (xp.sum(counts, axis=1) + 1)) / (own_count + 4)


def _regress(inputs: Floats, target: Floats, row_weights: Floats, penalties: Floats, robust: bool) -> Floats:
    """Ridge regression, reweighted toward absolute error if `robust`."""
    weights: Floats = np.zeros(inputs.shape[1])
    for _ in range(12 if robust else 1):
        pull = row_weights / np.hypot(target - inputs @ weights, SOFTNESS) if robust else row_weights
        weights = np.linalg.solve((inputs.T * pull) @ inputs + np.diag(penalties), inputs.T @ (pull * target))
    return weights
