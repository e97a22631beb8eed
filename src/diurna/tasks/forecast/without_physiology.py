"""The forecasts that the sensors have to beat: from earlier answers, covariates, and how the device was worn."""

from typing import Any

import numpy as np
import pandas as pd

from diurna.core.arrays import Bools, Floats
from diurna.evaluation.baselines import BASELINES, CONSTANTS
from diurna.evaluation.regression import losses
from diurna.models.panel import Panel
from diurna.models.personal.starting_level import StartingLevel
from diurna.models.splits import latest_share
from diurna.models.terms import add_up
from diurna.settings import Settings
from diurna.study.covariates import DESIGN_COLUMNS
from diurna.tasks.forecast.inputs import NO_SENSORS, WEAR, DayTables, profiles_of
from diurna.tasks.forecast.rating import Candidate, RatingModel, forecaster_class, is_yes_no


def uses_physiology(model: RatingModel, tables: DayTables) -> bool:
    catalogue = tables.features.catalogue
    return not all(catalogue.day(column).is_wear for column in model.forecaster.sensor_columns)


def forecasts_without_physiology(
    model: RatingModel, rows: pd.DataFrame, tables: DayTables, train: Bools, settings: Settings
) -> dict[str, Floats]:
    """For `rows`, which are the tables' with the model's forecast and the simple rules'.

    `no_recordings` is the chosen forecaster with no sensor column. `without_sensors` is the default forecaster with the
    columns of wear, whichever was chosen, since one that reads no answers may only learn from the sensors who is who.
    A simple rule takes its place if it did better on the later half of each person's training answers, from their
    first answer on.
    """
    plain = blind = rows["forecast"].to_numpy()
    if model.forecaster.sensor_columns:
        plain = _forecast(RatingModel.fit(tables, model.label, train, Candidate(), settings), tables)
    if uses_physiology(model, tables):
        # For people who have stopped answering, a rule that follows their answers is not to be had.
        rules = CONSTANTS if settings.forecast.sensors_only else BASELINES
        rivals = [_forecast(_wear_model(model, tables, train, settings), tables), *(rows[name] for name in rules)]
        answers = rows["observed"].to_numpy()
        late = latest_share(rows, train & ~np.isnan(answers), 0.5)
        yes_no = is_yes_no(tables.features.study, model.label, answers[train])
        blind = np.asarray(min(rivals, key=lambda guess: losses(answers, guess, yes_no)[late].mean()))
        # A rule knows nothing of a newcomer, whose site and covariates the full model has.
        answered = rows["observed"].notna()
        is_new = answered.groupby(rows["person"]).cumsum() == answered
        blind = np.where(is_new, rivals[0], blind)
    return {"without_sensors": blind, "no_recordings": plain}


def forecasts_alone(model: RatingModel, tables: DayTables, train: Bools, settings: Settings) -> dict[str, Floats]:
    """A forecast from each part of `without_sensors` alone, where the study has that part."""
    table, label = tables[NO_SENSORS], model.label
    own = table[label][train].groupby(table["person"])
    levels = (own.mean() if model.scale.yes_no else own.median()).dropna()
    usual = table[label][train].mean() if model.scale.yes_no else table[label][train].median()

    def from_profiles(profiles: pd.DataFrame) -> Floats:
        start = StartingLevel.fit(levels, profiles)
        return np.asarray((start.group if start.weights else usual) + start.profile_shift(Panel(table, profiles)))

    profiles = profiles_of(tables.features.study, settings)
    columns = {"covariates": profiles.columns.difference(DESIGN_COLUMNS)} | {name: [name] for name in DESIGN_COLUMNS}
    parts = {name: profiles.filter(names) for name, names in columns.items()}
    found = {name: from_profiles(part) for name, part in parts.items() if (part.nunique() > 1).any()}
    if tables.features.channels or len(tables.features.days):
        mean_wear = tables[WEAR].loc[train, tables.wear_columns].groupby(table["person"]).mean()
        terms = [part for part in _wear_model(model, tables, train, settings).explain(tables) if part.labels[0].column]
        found["wear"] = from_profiles(mean_wear) + (add_up(terms) if terms else 0)
    history = RatingModel.fit(tables, label, train, Candidate(), _default_model(settings), profiles=profiles[[]])
    clipped = {name: np.clip(values, *model.limits) for name, values in found.items()}
    return {"earlier_answers": _forecast(history, tables)} | clipped


def _wear_model(model: RatingModel, tables: DayTables, train: Bools, settings: Settings) -> RatingModel:
    """Where the default forecaster was chosen, this one selects its columns in the same way."""
    default = _default_model(settings)
    ways = forecaster_class(default).selections
    is_twin = isinstance(model.forecaster, forecaster_class(default)) and model.candidate.features != NO_SENSORS
    candidate = Candidate(WEAR, model.candidate.selection if is_twin else ways[0])
    return RatingModel.fit(tables, model.label, train, candidate, default)


def _default_model(settings: Settings) -> Settings:
    default: dict[str, Any] = {"forecast": settings.forecast.model_copy(update={"model": "personal"})}
    return settings.model_copy(update=default)


def _forecast(model: RatingModel, tables: DayTables) -> Floats:
    return np.asarray(model.forecast(tables)["forecast"].to_numpy())
