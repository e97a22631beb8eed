"""The forecaster of one rating, with its scale and its interval."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from diurna.core.arrays import Array, Bools, Floats, namespace
from diurna.core.tables import KEYS
from diurna.evaluation.conformal import Conformal, error_record
from diurna.features.catalogue.days import UNWORN
from diurna.models.contract.forecast import Forecaster, Setup
from diurna.models.panel import Panel
from diurna.models.registry import model_class
from diurna.models.splits import latest_share
from diurna.models.terms import Terms
from diurna.settings import Settings
from diurna.settings.study import RatingSettings
from diurna.study.folder import Study
from diurna.tasks.forecast.inputs import NO_SENSORS, DayTables, profiles_of
from diurna.tasks.forecast.rounding import Rounding

FEWEST_ANSWERS = 10


def forecaster_class(settings: Settings) -> type[Forecaster]:
    kind: type[Forecaster] = model_class("forecast", settings.forecast.model)
    return kind


def follows_answers(settings: Settings) -> bool:
    """Whether forecasts use answers that were given after training."""
    return forecaster_class(settings).reads_answers and not settings.forecast.sensors_only


def is_yes_no(study: Study, label: str, answers: Floats) -> bool:
    """Unless the study says, it is judged by these answers alone, so that a later 2 changes no earlier forecast."""
    declared = study.settings.ratings.get(label, RatingSettings())
    undecided = declared.yes_no is None and declared.range in (None, (0, 1))
    return bool(study.ratings[label].yes_no or (undecided and np.isin(answers[~np.isnan(answers)], (0, 1)).all()))


class Candidate(NamedTuple):
    """A kind of feature, and the forecaster's way of using it."""

    features: str = NO_SENSORS
    selection: str = "all"


@dataclass(frozen=True)
class RatingModel:
    """Forecasts stay inside the declared range. With none, `limits` are the training answers' and grow with the
    person's own. A yes/no rating has no `rounding`, and its interval is even about the probability."""

    label: str
    scale: RatingSettings
    limits: tuple[float, float]
    candidate: Candidate
    uses_answers: bool
    forecaster: Forecaster
    conformal: Conformal | None = None
    rounding: Rounding | None = None

    @classmethod
    def fit(
        cls,
        tables: DayTables,
        label: str,
        train: Bools,
        candidate: Candidate,
        settings: Settings,
        estimator: Any = None,
        profiles: pd.DataFrame | None = None,
    ) -> Self:
        """Learn from the answers in the rows `train`, and from no day after a person's last such answer."""
        chosen, study = settings.forecast, tables.features.study
        table, scale = tables[candidate.features], study.ratings[label]
        kept = latest_share(table, train & table[label].notna().to_numpy(), chosen.training_fraction)
        rows = table["date"] <= table["date"].where(kept).groupby(table["person"]).transform("max")
        table = table[rows].copy()
        if so_far := tables.so_far_columns(candidate.features):
            # On a person's last row, these are of the day after.
            table.loc[~table["person"].duplicated(keep="last"), so_far] = np.nan
        table.loc[~train[rows], list(tables.labels)] = np.nan
        answers = table.pop(label).where(kept[rows]).to_numpy(float)
        others = [other for other in tables.labels if other != label]
        yes_no = is_yes_no(study, label, answers)

        kind = forecaster_class(settings)
        forecaster = kind.from_setup(Setup(chosen, candidate.selection, yes_no, others, settings.seed, tuple(so_far)))
        if estimator is not None:
            from diurna.models.own_sensor_model import OwnSensorModel

            forecaster = OwnSensorModel(forecaster, estimator, chosen.days, others, settings.seed)
        profiles = profiles_of(study, settings) if profiles is None else profiles
        # A forecaster that reads only the sensors has its own way with a day that has none.
        withheld = [] if kind.reads_answers else [*others, UNWORN.name]
        forecaster.fit(table.drop(columns=withheld, errors="ignore"), answers, profiles)
        limits = scale.range or ((0.0, 1.0) if yes_no else (float(np.nanmin(answers)), float(np.nanmax(answers))))
        answered, rounding = ~np.isnan(answers), None
        if not yes_no:
            rounding = Rounding.fit(answers[answered], limits, kind.aims_at_median)
        if rounding and rounding.crowded_ends(answers[answered]):
            rows, earlier = (table, answers) if follows_answers(settings) else (table.drop(columns=others), None)
            fitted = np.clip(forecaster.predict(rows, earlier, profiles), *limits)
            rounding = rounding.with_crowded_ends(answers[answered], fitted[answered])
        return cls(label, scale, limits, candidate, follows_answers(settings), forecaster, None, rounding)

    def forecast(self, tables: DayTables, until: pd.Timestamp = pd.Timestamp.max) -> pd.DataFrame:
        """For each row up to that date: observed, forecast, basis, its limits, and the person's record of errors."""
        panel, answers = self._visible(tables, until)
        result = self.forecaster.describe(panel.table, answers, panel.profiles).set_axis(panel.table.index)
        observed = tables[NO_SENSORS][self.label].loc[result.index]
        record = self.record(
            panel, answers, *(one.to_numpy() for one in (observed, result["forecast"], result["doubt"]))
        )
        keys = {name: panel.table[name] for name in KEYS}
        return pd.DataFrame(keys | {"label": self.label, "observed": observed, "basis": result["basis"]} | record)

    def record(self, panel: Panel, answers: Array, observed: Array, forecast: Array, doubt: Array) -> dict[str, Array]:
        """The forecast within its limits, and all that its interval rests on. `answers` are those that it may read."""
        xp, (low, high) = panel.xp, self.limits
        lowest, highest = panel.full(low), panel.full(high)
        if not self.scale.range:
            lowest, highest = -panel.earlier_highest(-answers, -low), panel.earlier_highest(answers, high)
        centre = forecast = xp.minimum(xp.maximum(forecast, lowest), highest)
        if self.rounding:
            centre = self.rounding.centre(forecast)
            forecast = xp.minimum(xp.maximum(self.rounding.forecast(centre), lowest), highest)
        errors = observed - centre
        if not self.uses_answers:
            # Such a model has the training answers in its weights, so its errors on them are too small.
            errors = xp.where(self.forecaster.in_training(panel), np.nan, errors)
        record = error_record(panel, observed, errors, doubt)
        return {"forecast": forecast, "centre": centre, "lowest": lowest, "highest": highest} | record

    def calibrated(self, unseen: pd.DataFrame, coverage: float) -> Self:
        """With an interval, from rows of `forecast` whose answers the model that made them had not seen."""
        record = _numbers(unseen)
        return replace(self, conformal=Conformal.fit(record["observed"], record, coverage, even=not self.rounding))

    def interval(self, record: Mapping[str, Array]) -> dict[str, Array]:
        if not self.conformal:
            return dict.fromkeys(("low", "high"), record["forecast"] * np.nan)
        xp, (low, high) = namespace(record["forecast"]), self.conformal.ends(record)
        if self.rounding:
            low, high = self.rounding.interval(low, record["forecast"], high)
        return {"low": xp.maximum(low, record["lowest"]), "high": xp.minimum(high, record["highest"])}

    def with_interval(self, forecasts: pd.DataFrame) -> pd.DataFrame:
        return forecasts.assign(**self.interval(_numbers(forecasts)))

    def explain(self, tables: DayTables) -> list[Terms]:
        """The terms that add up to each row's forecast, before it is kept within its limits."""
        return self.forecaster.explain(*self._visible(tables))

    def attention(self, tables: DayTables) -> Floats:
        return self.forecaster.attention(self._visible(tables)[0])

    def _visible(self, tables: DayTables, until: pd.Timestamp = pd.Timestamp.max) -> tuple[Panel, Floats]:
        columns = [*KEYS, *tables.labels, *self.forecaster.sensor_columns]
        table = tables[self.candidate.features].reindex(columns=columns).loc[lambda rows: rows["date"] <= until]
        if not self.uses_answers:
            table[list(tables.labels)] = np.nan
        return Panel(table, tables.features.study.people), table[self.label].to_numpy(float)


def _numbers(forecasts: pd.DataFrame) -> dict[str, Floats]:
    return {name: forecasts[name].to_numpy() for name in forecasts.select_dtypes("number").columns}
