"""A fitted screening model, with all that it needs to go from recordings to a probability."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from diurna.core.storage import read_json, write_json
from diurna.features.study import StudyFeatures
from diurna.models.episode import EpisodeClassifier
from diurna.models.histories import Histories, summary_layout
from diurna.settings.screen import ScreenSettings
from diurna.tasks.affect.model import AffectModel
from diurna.tasks.screen.inputs import Inputs, gather

# A probability is withheld unless inputs that carry this share of the model's weight were recorded.
MIN_SUPPORT = 1 / 3
# Histories of about this many dates are held at once, which bounds memory.
ROWS_AT_ONCE = 10_000


@dataclass(frozen=True)
class ScreenModel:
    settings: ScreenSettings
    inputs: Inputs
    classifier: EpisodeClassifier
    affect_model: AffectModel | None

    @property
    def threshold(self) -> float:
        return self.settings.threshold or self.classifier.prevalence_

    def predict(self, features: StudyFeatures, dates: Iterable[pd.Timestamp | str] | None = None) -> pd.DataFrame:
        """`person`, `date`, `probability`, `predicted` and, where those are empty, the `reason`.

        Each row uses recordings up to the end of the day before. The rows are everyone on the given `dates`, or else
        the day after each day that a person recorded.
        """
        if dates is None:
            rows = features.days[["person", "date"]].assign(date=lambda days: days["date"] + pd.Timedelta(days=1))
        else:
            chosen = pd.DatetimeIndex(list(dates)).as_unit("ns").normalize().unique().sort_values()
            product = pd.MultiIndex.from_product([features.study.people.index, chosen], names=["person", "date"])
            rows = product.to_frame(index=False)
        if rows.empty:
            return rows.assign(probability=np.nan, predicted=pd.array([], "Int64"), reason="")
        first_row = rows.reset_index(drop=True).reset_index().groupby("person")["index"].transform("min")
        tables = []
        for _, batch in rows.groupby(first_row.to_numpy() // ROWS_AT_ONCE):
            histories = gather(features, batch, self.settings, self.affect_model, self.inputs)[0]
            tables.append(batch.reset_index(drop=True).join(self.screen(histories)))
        return pd.concat(tables, ignore_index=True)

    def screen(self, histories: Histories) -> pd.DataFrame:
        """`probability`, `predicted` and `reason` for each history."""
        reason = shortage(histories, self.settings)
        shares = self.classifier.input_shares(len(self.inputs.series), len(self.inputs.measures))
        recorded = histories.recorded().sum(axis=1) >= self.settings.min_days
        for case in np.flatnonzero((reason == "") & (recorded @ shares < MIN_SUPPORT)):
            lacking = self.inputs.names[int(np.argmax(shares * ~recorded[case]))]
            reason[case] = f"too few days of the inputs that the model rests on, such as {lacking}"
        probability = np.full(len(histories), np.nan)
        if (able := reason == "").any():
            probability[able] = self.classifier.predict_proba(histories[able])[:, 1]
        predicted = pd.Series(probability >= self.threshold, dtype="Int64").where(able)
        return pd.DataFrame({"probability": probability, "predicted": predicted, "reason": reason.astype(str)})

    def weights(self) -> pd.DataFrame:
        """The change in log odds for one SD of each feature of the linear candidates, largest first."""
        inputs, statistics, _ = summary_layout(len(self.inputs.series), len(self.inputs.measures))
        arrays = self.classifier.arrays_
        weights = arrays.get("linear_weights", np.zeros(len(inputs))) * arrays["calibration"][1:, 1].prod()
        family, name = np.array(self.inputs.families)[inputs], np.array(self.inputs.names)[inputs]
        table = pd.DataFrame({"family": family, "input": name, "statistic": statistics, "weight": weights})
        return table[weights != 0].sort_values("weight", key=abs, ascending=False, ignore_index=True)

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        # Where the affect model came from is a path on the machine that fitted this one, and is of no use later.
        settings = self.settings.model_dump(mode="json", exclude={"affect_model"})
        stored = {"settings": settings, "inputs": vars(self.inputs), "affect_model": self.affect_model is not None}
        write_json(stored, folder / "screen.json")
        self.classifier.save(folder)
        if self.affect_model:
            (folder / "affect").mkdir(exist_ok=True)
            self.affect_model.save(folder / "affect")

    @classmethod
    def load(cls, folder: Path) -> Self:
        stored = read_json(folder / "screen.json")
        series, measures = ([tuple(key) for key in stored["inputs"][axis]] for axis in ("series", "measures"))
        return cls(
            ScreenSettings(**stored["settings"]),
            Inputs(series, measures, stored["inputs"]["covariates"]),
            EpisodeClassifier.load(folder),
            AffectModel.load(folder / "affect") if stored["affect_model"] else None,
        )


def shortage(histories: Histories, settings: ScreenSettings) -> np.ndarray:
    """For each history, why it has too few usable days, or an empty text."""
    usable = histories.recorded().any(axis=2).sum(axis=1)
    reasons = [
        f"too little data: {count} of the {settings.days} days before were usable, and it takes {settings.min_days}"
        for count in range(settings.min_days)
    ]
    return np.asarray(np.array([*reasons, ""], dtype=object)[np.minimum(usable, settings.min_days)])
