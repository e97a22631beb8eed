"""The manipulation check: did the ratings and the heart rate move as each block of the laboratory intended?"""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
import pandas as pd

from diurna.core.channels import BEAT_CHANNELS
from diurna.core.parallel import map_in_order
from diurna.evaluation.intervals import Estimate, gain_from_draws, mean_draws
from diurna.features.person import PersonFeatures
from diurna.features.study import StudyFeatures
from diurna.settings import Settings
from diurna.signals.beats import find_beats
from diurna.study.lab import Measure
from diurna.study.people import fold

Outcome = Literal["as intended", "opposite", "unclear", "not measured", "none intended"]
# The share of a span that measured beats must cover.
LEAST_COVERAGE = 0.5


@dataclass(frozen=True)
class Change:
    """The mean change of one measure in one kind of block. `expected` is "up", "down" or empty."""

    task: str
    label: str
    measure: Measure
    expected: str
    people: int
    estimate: Estimate

    @property
    def outcome(self) -> Outcome:
        if not self.people:
            return "not measured"
        if not self.expected:
            return "none intended"
        seen = "up" if self.estimate.low > 0 else "down" if self.estimate.high < 0 else ""
        return "unclear" if not seen else "as intended" if seen == self.expected else "opposite"


@dataclass(frozen=True, eq=False)
class ManipulationCheck:
    """A rating's change is after less before, in points. The heart rate's is the block less the session's rest, in bpm.

    Rest is the second half of each break. `blocks` has each block's own values, and `left_out` counts the others.
    """

    changes: list[Change]
    blocks: pd.DataFrame
    left_out: dict[str, int]

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        rows = [vars(one) | vars(one.estimate) | {"outcome": one.outcome} for one in self.changes]
        return {"manipulation": pd.DataFrame(rows).drop(columns="estimate"), "manipulation_blocks": self.blocks}

    def __repr__(self) -> str:
        return f"<ManipulationCheck: {len(self.blocks):,} blocks>"


def check_manipulation(features: StudyFeatures, settings: Settings) -> ManipulationCheck | None:
    """None if no block of a laboratory session counts."""
    laboratory = features.study.laboratory
    if not laboratory or (blocks := laboratory.counted_blocks).empty:
        return None
    breaks = laboratory.breaks
    rests = breaks.assign(start=breaks["start"] + (breaks["end"] - breaks["start"]) / 2)
    spelt = {fold(person): person for person in features.study.people.index}
    jobs = [
        (features.person(spelt[fold(own["person"].iloc[0])]), own, rests[rests["session"] == session], settings)
        for session, own in blocks.groupby("session")
    ]
    blocks = pd.concat(map_in_order(_with_changes, jobs, "Checking the manipulation"), ignore_index=True)
    changes = [
        _mean_change(str(task), str(label), measure, own, settings.seed)
        for (task, label), own in blocks.groupby(["task", "label"])
        for measure in get_args(Measure)
    ]
    reasons = laboratory.blocks["left_out"]
    return ManipulationCheck(changes, blocks.drop(columns="left_out"), reasons[reasons != ""].value_counts().to_dict())


def _with_changes(job: tuple[PersonFeatures, pd.DataFrame, pd.DataFrame, Settings]) -> pd.DataFrame:
    """One session's blocks."""
    person, blocks, rests, settings = job
    spans = pd.concat([blocks, rests]) if len(rests) else blocks
    signals = person.signals(spans["start"].min().value, spans["end"].max().value, BEAT_CHANNELS)
    beats = find_beats(signals, settings.beats)

    def rate_bpm(spans: pd.DataFrame) -> float:
        within, length_ms = np.zeros(len(beats), bool), 0.0
        for start, end in zip(spans["start"], spans["end"], strict=True):
            within |= (beats.time_ns >= start.value) & (beats.time_ns < end.value)
            length_ms += (end - start).total_seconds() * 1000
        rr_ms = beats.rr_ms[within & (beats.confidence > 0)]
        return 60_000 / float(rr_ms.mean()) if rr_ms.sum() > LEAST_COVERAGE * length_ms else np.nan

    rates, rest = np.array([rate_bpm(blocks.iloc[[row]]) for row in range(len(blocks))]), rate_bpm(rests)
    return blocks.assign(
        heart_rate_bpm=rates,
        rest_bpm=rest,
        **{f"{scale}_change": blocks[f"{scale}_after"] - blocks[f"{scale}_before"] for scale in ("valence", "arousal")},
        heart_rate_change=rates - rest,
    )


def _mean_change(task: str, label: str, measure: Measure, blocks: pd.DataFrame, seed: int) -> Change:
    """Each person counts once. If the protocol was edited, its latest intention holds."""
    own = blocks.groupby("person")[f"{measure}_change"].mean().dropna()
    draws = mean_draws(own.to_numpy()[:, None], own.index, seed)[:, 0] if len(own) else np.array([np.nan])
    return Change(
        task, label, measure, blocks[f"{measure}_expected"].iloc[-1], len(own), gain_from_draws(draws, len(own))
    )
