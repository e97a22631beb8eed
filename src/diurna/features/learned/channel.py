"""One channel of a study: reading its days, fitting its model, and fine-tuning that for each person."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import pandas as pd

from diurna.core.arrays import Floats
from diurna.core.channels import describe_channel
from diurna.core.errors import refuse_vanished_folder
from diurna.core.progress import log, track
from diurna.core.quality import Note
from diurna.features.curves import day_curves
from diurna.features.learned.plan import TOO_SHORT, ChannelPlan
from diurna.features.person import PersonFeatures
from diurna.features.study import StudyFeatures
from diurna.models.autoencoder.days import TrainingDays, prepare_days
from diurna.models.autoencoder.fitting import MIN_DAYS, clear_unused, fine_tune, fit_model
from diurna.models.autoencoder.model import DayModel
from diurna.models.autoencoder.options import Options
from diurna.models.storage import load_from_file
from diurna.settings import Settings


@dataclass
class ChannelEncoder:
    """`personal` has the files of the fine-tuned models, which are loaded one at a time."""

    model: DayModel
    days: int
    steps: int
    personal: dict[str, Path] = field(default_factory=dict)

    def model_of(self, person: str | None) -> DayModel:
        if person not in self.personal:
            return self.model
        refuse_vanished_folder(self.personal[person])
        return load_from_file(DayModel, self.personal[person])


def fit_channel(
    features: StudyFeatures, plan: ChannelPlan, settings: Settings
) -> tuple[ChannelEncoder | None, list[Note]]:
    """The channel's encoder, or None if it has nothing to learn from, and what was left out."""
    cache = features.cache_for("autoencoder")
    clear_unused(cache)
    words, note = describe_channel(plan.channel).words, partial(Note, channel=plan.channel)
    store = partial(
        TrainingDays,
        samples_per_minute=plan.samples_per_minute,
        seed=settings.seed,
        memory_mb=settings.autoencoder.memory_mb,
        folder=cache,
    )
    people = [(str(person), dates) for person, dates in plan.days.groupby("person")["date"]]

    def read(person: str, dates: pd.Series) -> Iterator[Floats]:
        own = replace(features.person(person), only_channels=[plan.channel])
        days = prepared_days(own, plan.channel, dates, plan.samples_per_minute, plan.options)
        return (day for _, day in days)

    days = store(
        itertools.chain.from_iterable(itertools.starmap(read, track(people, f"Reading {words}"))), len(plan.days)
    )
    notes = [note("dropped", "day", TOO_SHORT, len(plan.days) - len(days))]
    if len(days) < MIN_DAYS:
        return None, [*notes, note("dropped", "channel", "too few days to learn features from")]
    model = fit_model(days, plan.options, cache, partial(track, description=f"Learning {words}"))
    if not model.kept:
        return None, [*notes, note("dropped", "channel", "all days are alike, so learned features would be constant")]
    notes.append(note("dropped", "feature", "a learned feature is constant", len(model.constants)))
    if model.collapsed:
        log.warning("The network for %s learned next to nothing. Principal components take its place.", words)
        notes.append(note("repaired", "channel", "the network collapsed, and principal components take its place"))

    encoder = ChannelEncoder(model, len(days), plan.steps)
    if settings.autoencoder.fine_tune and model.weights:
        for person, dates in track(people, f"Fine-tuning {words}"):
            days = store(read(person, dates), len(dates), scale=model.scale)
            if len(days) >= MIN_DAYS:
                encoder.personal[person] = fine_tune(model, days, cache)
            else:
                notes.append(note("noted", "person", "too few days to fine-tune learned features on", person=person))
    return encoder, notes


def prepared_days(
    person: PersonFeatures, channel: str, dates: pd.Series | pd.DatetimeIndex, samples_per_minute: int, options: Options
) -> Iterator[tuple[pd.Timestamp, Floats]]:
    return prepare_days(curves_at_rate(person, channel, dates, samples_per_minute), options)


def curves_at_rate(
    person: PersonFeatures, channel: str, dates: pd.Series | pd.DatetimeIndex, samples_per_minute: int
) -> Iterator[tuple[pd.Timestamp, Floats]]:
    """The rate is settled by now. A new person with a slower device is interpolated to it, not refused."""
    wrist = person.source.settings.wrist.model_copy(update={"upsample": True})
    return day_curves(person, channel, samples_per_minute / 60, wrist, dates)
