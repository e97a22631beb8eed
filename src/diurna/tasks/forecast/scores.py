"""One rating's entry in metrics.json."""

from collections.abc import Mapping
from dataclasses import asdict
from functools import partial
from typing import Any

import pandas as pd

from diurna.core.arrays import Bools
from diurna.core.quality import Note, quality_table
from diurna.core.tables import KEYS
from diurna.evaluation.intervals import mean_over_people
from diurna.evaluation.regression import forecast_metrics, interval_metrics, losses
from diurna.evaluation.sites import site_rows, within_sites
from diurna.evaluation.skipping import skipped_days
from diurna.settings import Settings
from diurna.tasks.forecast.heldout import hold_out_sites
from diurna.tasks.forecast.inputs import NO_SENSORS, DayTables
from diurna.tasks.forecast.rating import RatingModel, forecaster_class
from diurna.tasks.forecast.without_physiology import forecasts_alone, uses_physiology


def rating_scores(
    model: RatingModel,
    rows: pd.DataFrame,
    other_splits: Mapping[str, pd.DataFrame],
    tables: DayTables,
    train: Bools,
    settings: Settings,
    estimator: Any,
) -> dict[str, Any]:
    """`rows` are those that `hold_out` gave for the model, which learned from the rows `train` of the tables."""
    label, yes_no, seed = model.label, bool(model.scale.yes_no), settings.seed
    table, people, columns = tables[NO_SENSORS], tables.features.study.people, model.forecaster.sensor_columns
    answered = table[label].notna()
    scores_of = partial(forecast_metrics, yes_no=yes_no, seed=seed)

    def by_site(part: pd.DataFrame) -> dict[str, Any]:
        sites = within_sites(site_rows(people, part["person"]), lambda own: scores_of(part.iloc[own]))
        return {"sites": sites} if sites else {}

    alone = {
        name: asdict(mean_over_people(losses(rows["observed"], guess[rows.index], yes_no), rows["person"], seed))
        for name, guess in forecasts_alone(model, tables, train, settings).items()
    }
    answers = table.loc[answered, KEYS].assign(observed=table[label])
    scores = scores_of(rows) | interval_metrics(rows, settings.forecast.interval, seed)
    scores |= {
        "interval": settings.forecast.interval,
        "model": settings.forecast.model,
        "reads_answers": forecaster_class(settings).reads_answers,
        "training_answers": int((answered & train).sum()),
        "features": model.candidate.features if columns else NO_SENSORS,
        "sensor_columns": columns,
        "uses_physiology": uses_physiology(model, tables),
        "alone": alone,
        "skipped": skipped_days(answers, (rows["observed"] - rows["forecast"]).to_numpy(), seed),
    }
    parts = {split: part[part["label"] == label] for split, part in other_splits.items()}
    parts["new_people"] = rows[~rows["person"].isin(table["person"][answered & train])]
    parts["new_sites"] = elsewhere = hold_out_sites(model, tables, train, settings, estimator)
    for name, part in parts.items():
        if len(part):
            scores[name] = scores_of(part) | {"optimistic": name == "user_dependent"}
    if len(elsewhere):
        scores["new_sites"] |= by_site(elsewhere)
    return scores | by_site(rows)


def withheld_days(notes: list[Note]) -> dict[str, dict[str, int]]:
    """For each channel that was unlike the training data, on how many `days` and of how many `people`."""
    by_channel = quality_table(notes).groupby("channel")
    return {str(name): {"days": int(own["count"].sum()), "people": own["person"].nunique()} for name, own in by_channel}
