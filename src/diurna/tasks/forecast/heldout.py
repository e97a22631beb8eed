"""Held-out forecasts beside their baselines, for the forward split and for the paper's."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from diurna.core.arrays import Bools
from diurna.core.errors import DiurnaError
from diurna.core.progress import track
from diurna.core.tables import KEYS
from diurna.evaluation.baselines import BASELINES, baseline_forecasts
from diurna.evaluation.regression import MODELS_WITHOUT_PHYSIOLOGY
from diurna.evaluation.sites import site_rows
from diurna.evaluation.splits import user_dependent_folds, user_independent_folds
from diurna.models.panel import Panel
from diurna.settings import Settings
from diurna.settings.forecast import PaperSplit
from diurna.tasks.forecast.inputs import NO_SENSORS, DayTables
from diurna.tasks.forecast.rating import FEWEST_ANSWERS, RatingModel, is_yes_no
from diurna.tasks.forecast.selection import Validation, fit_encoders
from diurna.tasks.forecast.without_physiology import forecasts_without_physiology

COLUMNS = [*KEYS, "label", "observed", "forecast", "low", "high", *MODELS_WITHOUT_PHYSIOLOGY, *BASELINES, "basis"]
MOST_SITE_FOLDS = 10


def hold_out(model: RatingModel, tables: DayTables, train: Bools, test: Bools, settings: Settings) -> pd.DataFrame:
    """The model's forecasts of the answers in `test`, and the baselines', which learn from `train` as it did."""
    rows = model.with_interval(model.forecast(tables))
    answers = rows["observed"].to_numpy()
    yes_no = is_yes_no(tables.features.study, model.label, answers[train])
    rows = rows.join(baseline_forecasts(Panel(rows), answers, answers[train], yes_no))
    rows = rows.assign(**forecasts_without_physiology(model, rows, tables, train, settings))
    return rows[test & ~np.isnan(answers)]


def hold_out_sites(
    model: RatingModel, tables: DayTables, train: Bools, settings: Settings, estimator: Any
) -> pd.DataFrame:
    """Each site's later answers, forecast by the model's candidate fitted on the other sites' earlier ones."""
    table, parts = tables[NO_SENSORS], []
    sites = list(site_rows(tables.features.study.people, table["person"]).values())
    answered = table[model.label].notna().to_numpy()
    for fold in track(range(min(len(sites), MOST_SITE_FOLDS)), "Leaving out each site"):
        here = np.isin(np.arange(len(table)), np.concatenate(sites[fold::MOST_SITE_FOLDS]))
        if (train & ~here & answered).sum() >= FEWEST_ANSWERS and (~train & here & answered).any():
            try:
                elsewhere = RatingModel.fit(tables, model.label, train & ~here, model.candidate, settings, estimator)
            except DiurnaError:
                continue  # The other sites have too few recordings for this forecaster.
            parts.append(hold_out(elsewhere, tables, train & ~here, ~train & here, settings)[COLUMNS])
    return pd.concat(parts) if parts else pd.DataFrame(columns=COLUMNS)


def paper_split(
    split: PaperSplit, tables: DayTables, labels: list[str], settings: Settings, estimator: Any
) -> pd.DataFrame:
    """Li & Sano's four folds, which share one test part. Encoders and choices are made anew without it."""
    features, table = tables.features, tables[NO_SENSORS]
    reported = table[labels].notna().any(axis=1).to_numpy()
    make_folds = user_dependent_folds if split == "user_dependent" else user_independent_folds
    folds = np.zeros((4, 3, len(table)), dtype=bool)
    folds[:, :, reported] = make_folds(table["person"][reported], settings.seed)

    tested = table.loc[folds[0, 2], KEYS]
    if split == "user_dependent":
        days_before = pd.MultiIndex.from_frame(tested.assign(date=tested["date"] - pd.Timedelta(days=1)))
        unseen = pd.MultiIndex.from_frame(features.days[KEYS]).isin(days_before)
    else:
        unseen = features.days["person"].isin(tested["person"]).to_numpy()
    contest = fit_encoders(features, ~unseen, settings, estimator)
    tables = replace(tables, encoders=contest.encoders)

    parts = []
    for number, (train, validation, test) in enumerate(track(folds, f"The {split} split", len(folds)), start=1):
        for label in labels:
            if not all(table[label][part].count() for part in (train, validation, test)):
                continue
            tried = Validation(tables, label, [(train, validation)], settings, estimator).run(contest.candidates)
            candidate, validated, _ = tried.choose()
            model = tried.models[candidate].calibrated(validated, settings.forecast.interval)
            parts.append(hold_out(model, tables, train, test, settings)[COLUMNS].assign(fold=number))
    return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame(columns=[*COLUMNS, "fold"])
