"""A fitted screening model, with all that it needs to go from recordings to a probability."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

import numpy as np
import pandas as pd

from diurna.core.arrays import Array, Bools, matmul, namespace
from diurna.evaluation.decisions import recalibrate
from diurna.features.study import StudyFeatures
from diurna.models.episode import EpisodeClassifier
from diurna.models.episode.linear import summarise
from diurna.models.histories import Histories
from diurna.models.severity import SeverityModel
from diurna.models.state import Migrations
from diurna.models.storage import Stored
from diurna.settings.screen import ScreenSettings
from diurna.tasks.affect.model import AffectModel
from diurna.tasks.reasons import InputLacking, TooFewDays
from diurna.tasks.screen.format_1 import read_screen_model
from diurna.tasks.screen.inputs import Inputs, gather
from diurna.tasks.screen.labels import Outcome

# A probability is withheld unless inputs that carry this share of the model's weight were recorded.
MIN_SUPPORT = 1 / 3
# Histories of about this many dates are held at once, which bounds memory.
ROWS_AT_ONCE = 10_000
# So many are screened together, since they stay in the processor's cache.
ROWS_A_BLOCK = 512
SEVERITY_COLUMNS = ["severity", "severity_low", "severity_high"]


@dataclass(frozen=True, eq=False)
class ScreenModel(Stored):
    """`affect_model` gives the series of arousal and valence, if the classifier reads any.

    `severity` estimates the total of the outcome's questionnaire, if it has one. `others` are for further outcomes.
    `log_odds_sd` is the spread of the held-out probabilities, from which the watch for a rise starts.
    """

    migrations: ClassVar[Migrations] = {1: read_screen_model}

    settings: ScreenSettings
    inputs: Inputs
    classifier: EpisodeClassifier
    affect_model: AffectModel | None
    outcome: Outcome = field(default_factory=Outcome)
    severity: SeverityModel | None = None
    log_odds_sd: float = 1.0
    others: dict[str, "ScreenModel"] = field(default_factory=dict)

    @property
    def outcomes(self) -> dict[str, "ScreenModel"]:
        """The model of each outcome, this one first."""
        return {self.outcome.label: self} | self.others

    @property
    def prevalence(self) -> float | None:
        """The share of cases to which `predict` recalibrates, if any."""
        return share if isinstance(share := self.settings.recalibrate_to, float) else None

    @property
    def threshold(self) -> float:
        """Before recalibration. The setting is for the probabilities after it."""
        return self.threshold_at(self.classifier.prevalence_)

    def threshold_at(self, share: float) -> float:
        """For probabilities that are calibrated to this `share` of cases."""
        stated = self.settings.threshold
        return recalibrate(stated, self.prevalence, share) if stated and self.prevalence else stated or share

    def recalibrated(self, probability: Array) -> Array:
        share = self.prevalence
        return probability if share is None else recalibrate(probability, self.classifier.prevalence_, share)

    def recalibrated_as(self, settings: ScreenSettings) -> Self:
        """The model for a place where `recalibrate_to` gives the share of cases."""
        share = settings.for_outcome(self.outcome.label).recalibrate_to or self.prevalence
        others = {label: other.recalibrated_as(settings) for label, other in self.others.items()}
        return replace(self, settings=self.settings.model_copy(update={"recalibrate_to": share}), others=others)

    def predict(self, features: StudyFeatures, dates: Iterable[pd.Timestamp | str] | None = None) -> pd.DataFrame:
        """`person`, `date`, `probability`, `predicted` and, where those are empty, the `reason`.

        Each row uses recordings up to the end of the day before. The rows are everyone on the given `dates`, or else
        the day after each day that a person recorded. `label` names the outcome, and each has such rows. Where it has
        a questionnaire, `severity` estimates its total, with an 80% interval from `severity_low` to `severity_high`.
        """
        rows = self.rows_of(features, dates)
        tables = [one.predict_rows(features, rows).assign(label=label) for label, one in self.outcomes.items()]
        return pd.concat(tables, ignore_index=True)

    def rows_of(self, features: StudyFeatures, dates: Iterable[pd.Timestamp | str] | None = None) -> pd.DataFrame:
        """`person` and `date` for everyone on these dates, or else for the day after each day that was recorded."""
        if dates is None:
            return features.days[["person", "date"]].assign(date=lambda days: days["date"] + pd.Timedelta(days=1))
        chosen = pd.DatetimeIndex(list(dates)).as_unit("ns").normalize().unique().sort_values()
        product = pd.MultiIndex.from_product([features.study.people.index, chosen], names=["person", "date"])
        return product.to_frame(index=False)

    def predict_rows(self, features: StudyFeatures, rows: pd.DataFrame) -> pd.DataFrame:
        """As `predict`, for this outcome alone and for these people and dates."""
        if rows.empty:
            return rows.assign(probability=np.nan, predicted=pd.array([], "Int64"), reason="")
        first_row = rows.reset_index(drop=True).reset_index().groupby("person")["index"].transform("min")
        tables = []
        for _, batch in rows.groupby(first_row.to_numpy() // ROWS_AT_ONCE):
            histories = gather(features, batch, self.settings, self.affect_model, self.inputs)[0]
            starts = range(0, len(batch), ROWS_A_BLOCK)
            found = pd.concat([self.screen(histories[at : at + ROWS_A_BLOCK]) for at in starts], ignore_index=True)
            tables.append(batch.reset_index(drop=True).join(found))
        table = pd.concat(tables, ignore_index=True)
        return table.assign(probability=self.recalibrated(table["probability"]))

    def screen(self, histories: Histories) -> pd.DataFrame:
        """`probability` (before any recalibration), `predicted`, `reason` and any severity, for each history."""
        has_days, reason = check_days(self.inputs.sensed.of(histories), self.settings)
        if (unsupported := has_days & (self.support(histories) < MIN_SUPPORT)).any():
            lacking = np.argmax(self._input_shares * ~self._enough_days(histories[unsupported]), axis=1)
            reason[unsupported] = [str(InputLacking(self.inputs.names[at])) for at in lacking]
        probability, severity = np.full(len(histories), np.nan), np.full((len(histories), 3), np.nan)
        if (able := has_days & ~unsupported).any():
            probability[able] = self.classifier.predict_proba(usable := histories[able])[:, 1]
            severity[able] = self.estimate_severity(usable) if self.severity else np.nan
        predicted = pd.Series(probability >= self.threshold, dtype="Int64").where(able)
        table = pd.DataFrame({"probability": probability, "predicted": predicted, "reason": reason.astype(str)})
        if self.severity:
            table[SEVERITY_COLUMNS] = severity
        return table

    def estimate_severity(self, histories: Histories) -> Array:
        assert self.severity is not None
        return self.severity.predict(summarise(histories), histories.covariates)

    def support(self, histories: Histories) -> Array:
        """For each history, the share of the model's weight that rests on inputs with enough days."""
        xp = namespace(histories.hourly)
        return matmul(xp.astype(self._enough_days(histories), xp.float64), self._input_shares)

    def weights(self) -> pd.DataFrame:
        """The change in log odds for one SD of each feature that can be interpreted, largest first."""
        families, names = self.inputs.families, self.inputs.names
        rows = self.classifier.explain(len(self.inputs.series), len(self.inputs.measures))
        table = pd.DataFrame(
            [(families[row.input], names[row.input], row.statistic, row.weight) for row in rows if row.weight],
            columns=["family", "input", "statistic", "weight"],
        )
        return table.astype({"weight": float}).sort_values("weight", key=abs, ascending=False, ignore_index=True)

    @property
    def _input_shares(self) -> Array:
        """Among the sensed inputs: that the device was worn does not make up for a sensor that is gone."""
        shares = self.classifier.input_shares(len(self.inputs.series), len(self.inputs.measures)) + 1e-12
        shares[len(self.inputs.sensed.names) :] = 0
        return shares / shares.sum()

    def _enough_days(self, histories: Histories) -> Array:
        return namespace(histories.hourly).count_nonzero(histories.recorded(), axis=1) >= self.settings.min_days

    def __repr__(self) -> str:
        inputs = f"{len(self.inputs.series)} series and {len(self.inputs.measures)} measures"
        return f"<ScreenModel: {', '.join(self.classifier.shares_)} on {self.settings.days} days of {inputs}>"


def check_days(histories: Histories, settings: ScreenSettings) -> tuple[Bools, np.ndarray]:
    """Whether each history has enough usable days, and its `reason`, which is empty if it has."""
    usable, needed = histories.usable_days(), settings.min_days
    reasons = np.array([*(str(TooFewDays(count, settings.days, needed)) for count in range(needed)), ""], dtype=object)
    return usable >= needed, reasons[np.minimum(usable, needed)]
