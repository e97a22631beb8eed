"""A study's learned day features: one model a channel, side by side."""

import itertools
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd

from diurna.core.arrays import Floats
from diurna.core.errors import DiurnaError
from diurna.core.local_time import MINUTES_PER_DAY
from diurna.core.progress import announce, track
from diurna.core.quality import Note
from diurna.core.tables import KEYS, stack
from diurna.features.catalogue.days import learned_name
from diurna.features.learned.channel import ChannelEncoder, fit_channel, prepared_days
from diurna.features.learned.codes import day_codes
from diurna.features.learned.format_1 import read_encoder
from diurna.features.learned.plan import ChannelPlan, learning_cost, plan_channels
from diurna.features.study import StudyFeatures, require_features
from diurna.models.autoencoder.options import Kind
from diurna.models.state import Migrations
from diurna.models.storage import Stored
from diurna.settings import Settings


@dataclass(eq=False)
class DayEncoder(Stored):
    """Turns each day of a study into learned features, which depend on that day and the fitted models alone.

    Make one with ``DayEncoder.fit(features, train_days, kind, settings)``, which fits a model for each channel on the
    `person` and `date` rows of `train_days`.

    Attributes
    ----------
    kind : str
        "temporal" or "static" for an autoencoder, or "pca".
    notes : list of Note
        The channels and days that were left out.

    Notes
    -----
    Learned features have no unit. They are NaN on a day with too few recorded minutes.

    Examples
    --------
    >>> import tempfile
    >>> import diurna
    >>> study = tempfile.mkdtemp()
    >>> _ = diurna.simulate_study(study, ["ratings"], people=4, days=21)
    >>> features = diurna.build_features(diurna.open_study(study))
    >>> encoder = diurna.DayEncoder.fit(features, features.days[["person", "date"]], "pca", features.study.settings)
    >>> "steps_learned_01" in encoder.transform(features)
    True
    """

    migrations: ClassVar[Migrations] = {1: read_encoder}

    kind: Kind
    channels: dict[str, ChannelEncoder]
    notes: list[Note]

    @classmethod
    def fit(cls, features: StudyFeatures, train_days: pd.DataFrame, kind: Kind, settings: Settings) -> "DayEncoder":
        """Learn from the days (person, date) in `train_days`, labelled or not, and from no others."""
        require_features(features)
        plans, notes = plan_channels(features, train_days, kind, settings)
        announce("Learning day features", [learning_cost(plans, settings)])
        return cls.from_plans(features, plans, notes, settings)

    @classmethod
    def from_plans(
        cls, features: StudyFeatures, plans: list[ChannelPlan], notes: list[Note], settings: Settings
    ) -> "DayEncoder":
        """Fit the channels as `plan_channels` has planned them, and keep its `notes`."""
        channels = {}
        for plan in track(plans, "Learning day features"):
            encoder, found = fit_channel(features, plan, settings)
            notes = [*notes, *found]
            if encoder:
                channels[plan.channel] = encoder
        if not channels:
            reasons = "; ".join(f"{note.channel}: {note.reason}" for note in notes if note.unit == "channel")
            raise DiurnaError(f"No channel gave learned features ({reasons}). Use other features.")
        return cls(plans[0].options.kind, channels, [note for note in notes if note.count])

    def transform(self, features: StudyFeatures, days: pd.DataFrame | None = None) -> pd.DataFrame:
        """`person`, `date` and `columns` for each day with data, or only for those among `days` (person, date).

        A channel's columns are NaN on a day that has too little of it.
        """
        table = _rows(features, days)
        codes = np.hstack([np.empty((len(table), 0)), *day_codes(features, table, self.channels)])
        return pd.concat([table[KEYS], pd.DataFrame(codes, columns=self.columns)], axis=1)

    def giving(self, columns: set[str]) -> "DayEncoder":
        """The same encoder without the channels that give none of these columns."""
        needed = {name: one for name, one in self.channels.items() if columns.intersection(self.columns_of(name))}
        return DayEncoder(self.kind, needed, self.notes)

    @property
    def columns(self) -> list[str]:
        return [column for channel in self.channels for column in self.columns_of(channel)]

    def columns_of(self, channel: str) -> list[str]:
        return [learned_name(channel, index + 1) for index in self.channels[channel].model.kept]

    def decode(self, channel: str, codes: Floats, person: str | None = None) -> Floats:
        """The minute means (day, minute) that rows of `columns_of(channel)` stand for.

        They are in the channel's unit, or 0-1 under `scale_daily`. Name the `person` to use a fine-tuned model.
        """
        minutes: Floats = self.channels[channel].model_of(person).decode(np.atleast_2d(codes)).mean(2)
        return minutes

    def examples(self, features: StudyFeatures, days: pd.DataFrame) -> pd.DataFrame:
        """A few `days` (person, date) by `channel` and `minute`, `observed` and `reconstructed`, in `decode`'s unit."""
        tables = []
        for (person, dates), channel in itertools.product(
            _rows(features, days).groupby("person")["date"], self.channels
        ):
            model = self.channels[channel].model_of(str(person))
            source = features.person(str(person))
            for date, day in prepared_days(source, channel, dates, model.samples_per_minute, model.options):
                curves = {"observed": model.to_unit(day), "reconstructed": model.decode(model.encode(day[None]))[0]}
                keys = {"person": person, "date": date, "channel": channel, "minute": np.arange(MINUTES_PER_DAY)}
                tables.append(pd.DataFrame(keys | {name: curve.mean(1) for name, curve in curves.items()}))
        columns = [*KEYS, "channel", "minute", "observed", "reconstructed"]
        return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=columns)

    @property
    def reconstruction(self) -> pd.DataFrame:
        """A row a channel, with the mean squared errors of the mean day, PCA and the model, in standardised units.

        The `method` is "linear" for an untrained linear path.
        The errors are measured on the tenth of the training days that was held back, which also chose the best epoch.
        """
        return pd.DataFrame(
            {
                "channel": channel,
                "method": encoder.model.method,
                "rate_hz": encoder.model.samples_per_minute / 60,
                "days": encoder.days,
                "steps": encoder.steps,
                "features": len(encoder.model.kept),
                **{f"{name}_error": error for name, error in encoder.model.errors.items()},
            }
            for channel, encoder in self.channels.items()
        )

    @property
    def loss_by_epoch(self) -> pd.DataFrame:
        """For each `channel` and `epoch`, the `steps` so far and the network's `error`, as `reconstruction` has it.

        Epoch 0 is before training. Principal components have no rows.
        """
        types = {"epoch": int, "steps": int, "error": float}
        tables = {name: pd.DataFrame(one.model.by_epoch, columns=list(types)) for name, one in self.channels.items()}
        return stack({name: table.astype(types) for name, table in tables.items()}, "channel")

    def summary(self) -> list[str]:
        """For each channel, what was picked and how well it rebuilds a day."""
        # As for a task's result, this import points up the layers, and pyproject.toml allows it by name.
        from diurna.report.sentences.encoder import summary

        return list(summary(self))

    def __repr__(self) -> str:
        return f"<DayEncoder, {self.kind}: {', '.join(self.channels)}>"


def _rows(features: StudyFeatures, days: pd.DataFrame | None) -> pd.DataFrame:
    require_features(features)
    table = features.days[KEYS].assign(key=features.day_keys)
    return (table if days is None else table.merge(days[KEYS].drop_duplicates(), on=KEYS)).reset_index(drop=True)
