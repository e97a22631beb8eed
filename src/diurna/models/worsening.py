"""A sustained change against a person's own earlier answers, by Page's cumulative sum.

Each answer is scored against the mean and spread of the person's baseline. Scores above a slack add up, and an alarm
sounds when the sum passes a threshold. The threshold for a false-alarm rate is read from the training people's own
answers, shuffled two weeks at a time: that keeps their skew, weekly pattern and short runs, and removes lasting change.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from diurna.core.arrays import Bools, Floats, Ints

# The baseline stops short of the latest answers, so that a change does not hide itself.
BASELINE_ANSWERS, FEWEST_BASELINE_ANSWERS, RECENT_ANSWERS = 60, 14, 7
# A person's spread starts from the group's, which counts as this many answers.
GROUP_SPREAD_ANSWERS = 5
SLACK_SD, LARGEST_SCORE_SD = 0.5, 2.5
# One answer adds at most 2, so an alarm rests on three or more.
THRESHOLDS = np.geomspace(4.01, 60, 24)
BLOCK_ANSWERS, SHUFFLED_PEOPLE = 14, 600

Direction = Literal["high", "low"]


@dataclass(frozen=True)
class Alarm:
    """Positions among one person's answers: the alarm, and the start of the run that led to it."""

    person: int
    answer: int
    since: int
    baseline: float


@dataclass(frozen=True)
class WorseningDetector:
    """`alarms_per_year` has, for each direction, the false-alarm rate at each of `THRESHOLDS`."""

    group_variance: float
    alarms_per_year: dict[str, list[float]]

    @classmethod
    def fit(cls, answers: Sequence[Floats], seed: int = 0) -> Self | None:
        """From each person's answers in order. None if nobody has two weeks of answers, or they never vary."""
        answers = [own for own in answers if len(own) >= FEWEST_BASELINE_ANSWERS]
        variance = float(np.mean([own.var(ddof=1) for own in answers])) if answers else 0.0
        if variance == 0:
            return None
        rng = np.random.default_rng(seed)
        # People count by their answers, and are followed for about as long as the training people were.
        lengths = np.array([len(own) for own in answers])
        length = int(np.clip(np.average(lengths, weights=lengths), 120, 365))
        drawn = rng.choice(len(answers), SHUFFLED_PEOPLE, p=lengths / lengths.sum())
        shuffled = np.array([_shuffle_weeks(answers[person], length, rng) for person in drawn])
        scores = _scores(shuffled, variance)[0]
        years = np.isfinite(scores).sum() / 365
        rates = {
            bad: np.minimum.accumulate(_alarms(sign * scores, THRESHOLDS)[0].sum(axis=(0, 2)) / years).tolist()
            for bad, sign in (("high", 1), ("low", -1))
        }
        return cls(variance, rates)

    def threshold(self, bad: Direction, false_alarms_per_year: float) -> float:
        return float(np.interp(-false_alarms_per_year, -np.array(self.alarms_per_year[bad]), THRESHOLDS))

    def detect(self, answers: Sequence[Floats], bad: Direction, false_alarms_per_year: float) -> list[Alarm]:
        """The alarms of each person, in order. Each rests on answers up to its own alone."""
        padded = np.full((len(answers), max(map(len, answers), default=0)), np.nan)
        for person, own in enumerate(answers):
            padded[person, : len(own)] = own
        scores, baselines = _scores(padded, self.group_variance)
        threshold = np.array([self.threshold(bad, false_alarms_per_year)])
        sounded, since = (part[:, 0].T for part in _alarms(scores if bad == "high" else -scores, threshold))
        return [
            Alarm(int(person), int(answer), int(since[person, answer]), float(baselines[person, since[person, answer]]))
            for person, answer in np.argwhere(sounded)
        ]


def _shuffle_weeks(answers: Floats, length: int, rng: np.random.Generator) -> Floats:
    starts = rng.integers(len(answers), size=-(-length // BLOCK_ANSWERS))
    return answers.take(starts[:, None] + np.arange(BLOCK_ANSWERS), mode="wrap").ravel()[:length]


def _scores(answers: Floats, group_variance: float) -> tuple[Floats, Floats]:
    """Each answer (people x answers) in SDs from its baseline, or NaN while there is none; and that baseline."""
    centred = answers - answers[:, :1]
    last = np.maximum(np.arange(answers.shape[1]) - RECENT_ANSWERS, 0)
    first = np.maximum(last - BASELINE_ANSWERS, 0)
    count = np.where(last - first >= FEWEST_BASELINE_ANSWERS, last - first, np.nan)
    sums = np.pad(np.cumsum([centred, centred**2], axis=2), [(0, 0), (0, 0), (1, 0)])
    mean, mean_square = (sums[..., last] - sums[..., first]) / count
    squares = count * (mean_square - mean**2) + GROUP_SPREAD_ANSWERS * group_variance
    spread = np.sqrt(squares / (count - 1 + GROUP_SPREAD_ANSWERS))
    return np.clip((centred - mean) / spread, -LARGEST_SCORE_SD, LARGEST_SCORE_SD), mean + answers[:, :1]


def _alarms(scores: Floats, thresholds: Floats) -> tuple[Bools, Ints]:
    """Where alarms sound, and where their runs began, as (answers, thresholds, people)."""
    shape = (len(thresholds), len(scores))
    total, armed, since = np.zeros(shape), np.ones(shape, dtype=bool), np.zeros(shape, dtype=np.int32)
    sounded, starts = np.zeros((scores.shape[1], *shape), dtype=bool), np.zeros((scores.shape[1], *shape), np.int32)
    for answer, score in enumerate(np.nan_to_num(scores.T)):
        since[total == 0] = answer
        total = np.clip(total + score - SLACK_SD, 0, thresholds[:, None])
        sounded[answer], starts[answer] = armed & (total == thresholds[:, None]), since
        # One episode sounds once: the sum has to fall back to zero before the next alarm.
        armed = (armed & ~sounded[answer]) | (total == 0)
    return sounded, starts
