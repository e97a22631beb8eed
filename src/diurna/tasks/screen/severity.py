"""The questionnaire's total, estimated for the same held-out people as the screening, beside its baselines."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from diurna.core.arrays import Floats, Ints
from diurna.core.progress import track
from diurna.evaluation.intervals import mean_over_people
from diurna.models.episode.linear import summarise
from diurna.models.histories import Histories
from diurna.models.severity import COVERAGE, SeverityModel
from diurna.tasks.reasons import TooFewTotals
from diurna.tasks.screen.baselines import NoPhysiology
from diurna.tasks.screen.margins import widen_for_refitting
from diurna.tasks.screen.metrics import MIN_REPEATED_PEOPLE
from diurna.tasks.screen.model import SEVERITY_COLUMNS
from diurna.tasks.screen.result import ScreenResult

# A model of the cases' totals alone would call every control ill.
MIN_PEOPLE_OF_EACH_GROUP = 4


def with_severity(
    result: ScreenResult, usable: Ints, histories: Histories, others: NoPhysiology, folds: Sequence[Any], seed: int
) -> ScreenResult:
    """`histories`, `others` (all that is known without sensors) and `folds` are those of the `usable` held-out rows."""
    if (questionnaire := result.model.outcome.questionnaire) is None:
        return result
    rows = result.heldout.iloc[usable]
    totals, people, known = rows["score"].to_numpy(), rows["person"].to_numpy(), rows["score"].notna().to_numpy()
    scored = [len(set(people[known & (rows["observed"] == label)])) for label in (1, 0)]
    fewest_in_training = min(len(set(people[train][known[train]])) for train, _ in folds)
    if min(*scored, fewest_in_training) < MIN_PEOPLE_OF_EACH_GROUP:
        why = TooFewTotals(questionnaire.name, questionnaire.title, *scored)
        return replace(result, notes=[*result.notes, why.note("noted", "task")])
    low, high = questionnaire.range
    ends = (low, high) if questionnaire.bad == "high" else (high, low)

    def fit(train: Ints, features: Floats, covariates: Floats) -> SeverityModel:
        train = train[known[train]]
        person = pd.factorize(people[train])[0]
        return SeverityModel.fit(features[train], covariates[train], totals[train], person, ends, seed)

    sensors, wear = summarise(result.model.inputs.sensed.of(histories)), summarise(others.wear.histories)
    controls = np.hstack([np.empty((len(rows), 0)), *others.columns.values()])
    full = summarise(histories), histories.covariates
    compared = {
        "severity_no_sensors": (wear, controls),
        "severity_with_sensors": (np.hstack([wear, sensors]), controls),
    }
    estimates = pd.DataFrame(np.nan, rows.index, [*SEVERITY_COLUMNS, *compared, "severity_median"])
    for train, test in track(folds, "Estimating the totals of held-out people"):
        ours, *theirs = (fit(train, *one).predict(*(part[test] for part in one)) for one in (full, *compared.values()))
        median = np.full(len(test), np.nanmedian(totals[train]))
        estimates.iloc[test] = np.column_stack([ours, *(one[:, 0] for one in theirs), median])
    heldout = result.heldout.join(estimates[rows["probability"].notna()])
    metrics = result.metrics | {"severity": {"questionnaire": questionnaire.title} | severity_metrics(heldout, seed)}
    model = replace(result.model, severity=fit(np.arange(len(rows)), *full))
    return replace(result, heldout=heldout, metrics=metrics, model=model)


def severity_metrics(heldout: pd.DataFrame, seed: int) -> dict[str, Any]:
    """Each `error` is a mean absolute one, in points. A baseline's `gain` is its error less the model's. That
    over `no_sensors` is less the error of that same baseline once it is given the sensors."""
    rows = heldout.dropna(subset=["score", "severity"])

    def mean(values: pd.Series) -> dict[str, float]:
        values = values.dropna()
        return vars(mean_over_people(values, rows.loc[values.index, "person"], seed))

    def errors(column: str) -> pd.Series:
        return (rows[column] - rows["score"]).abs()

    baselines = {"median": "severity_median", "no_sensors": "severity_no_sensors"}
    if rows.dropna(subset="previous")["person"].nunique() >= MIN_REPEATED_PEOPLE:
        baselines["previous_score"] = "previous"
    gains = {name: errors(column) - errors("severity") for name, column in baselines.items()}
    gains["no_sensors"] = errors("severity_no_sensors") - errors("severity_with_sensors")
    spread = np.square(rows["score"] - rows["severity_median"]).mean()
    return widen_for_refitting(
        {
            "rows": len(rows),
            "error": mean(errors("severity")),
            "rmse": float(np.sqrt(np.square(errors("severity")).mean())),
            "rmse_of_median": float(np.sqrt(spread)),
            "asked_coverage": COVERAGE,
            "coverage": mean(rows["score"].between(rows["severity_low"], rows["severity_high"])),
            "mean_width": float((rows["severity_high"] - rows["severity_low"]).mean()),
            "baselines": {
                name: {"error": mean(errors(column)), "gain": mean(gains[name])} for name, column in baselines.items()
            },
        }
    )
