"""The forecaster of one rating, with its scale and its interval."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple, Self

import numpy as np
import pandas as pd

from diurna.core.arrays import Bools, Floats
from diurna.core.storage import read_json, write_json
from diurna.evaluation.conformal import Conformal, error_record
from diurna.models.panel import KEYS, Panel
from diurna.models.personal import PersonalForecaster
from diurna.models.sensor_effects import Selection
from diurna.models.terms import Term
from diurna.settings import Settings
from diurna.settings.study import RatingSettings
from diurna.study.folder import Study
from diurna.tasks.forecast.inputs import NO_SENSORS, DayTables, latest_share

if TYPE_CHECKING:
    from diurna.models.paper_forecaster import PaperForecaster


def _paper_forecaster() -> "type[PaperForecaster]":
    """Imported late: it needs scikit-learn and SciPy, which a nightly run of the default model does not."""
    from diurna.models.paper_forecaster import PaperForecaster

    return PaperForecaster


def is_yes_no(study: Study, label: str, answers: Floats) -> bool:
    """Unless the study says, it is judged by these answers alone, so that a later 2 changes no earlier forecast."""
    declared = study.settings.ratings.get(label, RatingSettings())
    undecided = declared.yes_no is None and declared.range in (None, (0, 1))
    return bool(study.ratings[label].yes_no or (undecided and np.isin(answers[~np.isnan(answers)], (0, 1)).all()))


class Candidate(NamedTuple):
    """A kind of feature, and how many of them the personal model keeps."""

    features: str = NO_SENSORS
    selection: Selection = "all"


@dataclass(frozen=True)
class RatingModel:
    """Forecasts stay inside the declared range. With none, `limits` are the training answers' and grow with the
    person's own."""

    label: str
    scale: RatingSettings
    limits: tuple[float, float]
    candidate: Candidate
    uses_answers: bool
    forecaster: "PersonalForecaster | PaperForecaster"
    conformal: Conformal | None = None

    @classmethod
    def fit(cls, tables: DayTables, label: str, train: Bools, candidate: Candidate, settings: Settings) -> Self:
        """Learn from the answers in the rows `train`, and from no day after a person's last such answer."""
        chosen, study = settings.forecast, tables.features.study
        table, scale = tables[candidate.features], study.ratings[label]
        kept = latest_share(table, train & table[label].notna().to_numpy(), chosen.training_fraction)
        rows = table["date"] <= table["date"].where(kept).groupby(table["person"]).transform("max")
        table = table[rows].copy()
        table.loc[~train[rows], list(tables.labels)] = np.nan
        answers = table.pop(label).where(kept[rows]).to_numpy(float)
        others = [other for other in tables.labels if other != label]
        yes_no = is_yes_no(study, label, answers)

        forecaster: PersonalForecaster | PaperForecaster
        if chosen.model == "personal":
            loss: Literal["absolute", "squared"] = "squared" if yes_no else "absolute"
            forecaster = PersonalForecaster(candidate.selection, chosen.days, loss, others, settings.seed)
            forecaster.fit(table, answers, study.people)
        else:
            forecaster = _paper_forecaster()(chosen, settings.seed).fit(
                table.drop(columns=others), answers, study.people
            )
        limits = scale.range or ((0.0, 1.0) if yes_no else (float(np.nanmin(answers)), float(np.nanmax(answers))))
        return cls(label, scale, limits, candidate, chosen.model == "personal" and not chosen.sensors_only, forecaster)

    def forecast(self, tables: DayTables) -> pd.DataFrame:
        """For every row of the tables: observed, forecast, basis, its limits, and the person's record of errors."""
        table, answers = self._visible(tables)
        result = self.forecaster.describe(table, answers, tables.features.study.people)
        panel, observed = Panel(table), tables[NO_SENSORS][self.label]
        lowest, highest = self._limits(panel, answers)
        forecast = result["forecast"].clip(lowest, highest)
        # A model that reads no new answers has the old ones in its weights, so its errors on them are too small.
        errors = (observed - forecast).where(self.uses_answers | (table["date"] > self.forecaster.last_date_))
        record = error_record(panel, errors.to_numpy(), result["doubt"].to_numpy())
        columns = {"observed": observed, "forecast": forecast, "basis": result["basis"]}
        return table[KEYS].assign(label=self.label, **columns, lowest=lowest, highest=highest).join(record)

    def calibrated(self, unseen: pd.DataFrame, coverage: float) -> Self:
        """With an interval, from rows of `forecast` whose answers the model that made them had not seen."""
        errors = (unseen["observed"] - unseen["forecast"]).to_numpy()
        return replace(self, conformal=Conformal.fit(errors, unseen, coverage))

    def with_interval(self, forecasts: pd.DataFrame) -> pd.DataFrame:
        reach = self.conformal.half_widths(forecasts) if self.conformal else np.full(len(forecasts), np.nan)
        low = (forecasts["forecast"] - reach).clip(lower=forecasts["lowest"])
        high = (forecasts["forecast"] + reach).clip(upper=forecasts["highest"])
        return forecasts.assign(low=low, high=high)

    def terms(self, tables: DayTables) -> list[Term]:
        """The terms that add up to each row's forecast, before it is kept within its limits."""
        return self.forecaster.terms(*self._visible(tables), tables.features.study.people)

    def _visible(self, tables: DayTables) -> tuple[pd.DataFrame, Floats]:
        columns = [*KEYS, *tables.labels, *self.forecaster.sensor_columns]
        table = tables[self.candidate.features].reindex(columns=columns)
        if not self.uses_answers:
            table[list(tables.labels)] = np.nan
        return table, table[self.label].to_numpy(float)

    def _limits(self, panel: Panel, answers: Floats) -> tuple[Floats, Floats]:
        own = pd.Series(np.full(len(answers), np.nan) if self.scale.range else answers).groupby(panel.person)
        lowest, highest = (panel.latest(so_far.to_numpy()) for so_far in (own.cummin(), own.cummax()))
        return np.fmin(self.limits[0], lowest), np.fmax(self.limits[1], highest)

    def save(self, folder: Path) -> None:
        self.forecaster.save(folder)
        stored = {
            "label": self.label,
            "scale": self.scale.model_dump(),
            "limits": self.limits,
            "candidate": self.candidate._asdict(),
            "uses_answers": self.uses_answers,
            "personal": isinstance(self.forecaster, PersonalForecaster),
            "conformal": self.conformal and asdict(self.conformal),
        }
        write_json(stored, folder / "rating.json")

    @classmethod
    def load(cls, folder: Path) -> Self:
        stored = read_json(folder / "rating.json")
        return cls(
            stored["label"],
            RatingSettings(**stored["scale"]),
            tuple(stored["limits"]),
            Candidate(**stored["candidate"]),
            stored["uses_answers"],
            PersonalForecaster.load(folder) if stored["personal"] else _paper_forecaster().load(folder),
            stored["conformal"] and Conformal(**stored["conformal"]),
        )
