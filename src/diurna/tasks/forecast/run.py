"""The forecast task: choose and fit before one calendar cut, forecast every later report, then fit on everything."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from diurna.core.arrays import Bools
from diurna.core.errors import DiurnaError
from diurna.core.progress import track
from diurna.core.quality import Note
from diurna.core.tables import KEYS
from diurna.core.wording import counted
from diurna.evaluation.splits import forward_cut
from diurna.features.so_far import AnswerHours, days_still_running
from diurna.features.study import StudyFeatures, task_settings
from diurna.models.panel import sample_of_people
from diurna.settings import Overrides, Settings
from diurna.settings.forecast import ForecastSettings
from diurna.study.doubts import rated_at_another_time
from diurna.study.folder import Study
from diurna.tasks.duration import announce_task
from diurna.tasks.familiarity import channel_ranges, withhold_unfamiliar
from diurna.tasks.forecast.explaining import explain_forecast
from diurna.tasks.forecast.heldout import COLUMNS, hold_out, paper_split
from diurna.tasks.forecast.inputs import NO_SENSORS, DayTables, profiles_of
from diurna.tasks.forecast.model import ForecastModel
from diurna.tasks.forecast.rating import FEWEST_ANSWERS, Candidate, RatingModel
from diurna.tasks.forecast.result import ForecastResult
from diurna.tasks.forecast.scores import rating_scores, withheld_days
from diurna.tasks.forecast.selection import Validation, fit_encoders, forward_folds, train_leading_networks
from diurna.tasks.reasons import NoLaterAnswer, TooFewAnswers, UntimedAnswers

FEWEST_DATES = 3


def run_forecast(features: StudyFeatures, settings: Overrides | None = None, estimator: Any = None) -> ForecastResult:
    """Evaluate next-day forecasts of every rating on later days, and then fit them on all the data.

    Parameters
    ----------
    features : StudyFeatures
        Of a study with a reports.csv. A report with no sensor data is still forecast, from earlier answers.
    settings : Settings or dict, optional
        Overrides these values of the study's settings, and no others. With ``forecast.same_day``, the results are
        same-day estimates, in a column `estimate`.
    estimator : scikit-learn regressor, optional
        Is evaluated in place of the sensor model, and cannot be stored. See docs/python.md.

    Returns
    -------
    ForecastResult
        The held-out rows, their metrics in rating points, and the final model.

    Examples
    --------
    >>> import tempfile
    >>> import diurna
    >>> study = tempfile.mkdtemp()
    >>> _ = diurna.simulate_study(study, ["ratings"], people=4, days=21)
    >>> opened = diurna.open_study(study, {"forecast": {"features": "crafted"}})
    >>> result = diurna.run_forecast(diurna.build_features(opened))
    >>> bool((result.heldout["date"] >= result.cut).all())
    True
    """
    settings = task_settings(features, settings)
    study, chosen = features.study, settings.forecast
    if study.reports is None:
        raise DiurnaError(f"{study.path} has no ratings to forecast. Add reports.csv with person, date and a rating.")
    profiles_of(study, settings)  # A misspelt covariate is refused before anything is trained.
    cut = forward_cut(features.calendar.believed(study.reports)["date"], chosen.cut)
    labels, notes = _labels_with_enough(study.reports, cut, chosen)
    same_day = AnswerHours.fit(study, cut, chosen.answered_after_hour) if chosen.same_day else None
    notes += _untimed(study, chosen) + _still_running(study, chosen)
    before_cut = (features.days["date"] < cut).to_numpy()
    # A network that the user has named, or given a budget, is trained whether or not it leads.
    networks_wait = not chosen.features and settings.autoencoder.budget_s == "auto"
    announce_task(features, settings, "forecast")
    contest = fit_encoders(features, before_cut, settings, estimator, networks_wait)
    encoders = contest.encoders
    tables = DayTables(features, list(study.ratings), chosen.min_coverage, encoders, same_day=same_day)
    validations = {
        label: _validate(contest.candidates, tables, label, cut, settings, estimator)
        for label in track(labels, f"Choosing each rating's {chosen.noun}")
    }
    train_leading_networks(contest, validations.values())
    too_short = int((features.days["coverage"].fillna(0) < chosen.min_coverage).sum())
    notes += [*contest.notes, *(note for encoder in encoders.values() for note in encoder.notes)]
    notes.append(Note("dropped", "day", "less was recorded than forecast.min_coverage asks", too_short))

    # What is scored is what `predict` would give. It withholds no day before the cut, since those set the ranges.
    familiar, unlike = withhold_unfamiliar(features, channel_ranges(features, cut))
    scored = tables if familiar is features else replace(tables, features=familiar)
    notes += (withheld := [note for note in unlike if note.action == "dropped"])
    train = (tables[NO_SENSORS]["date"] < cut).to_numpy()
    early, final, heldout, tried = {}, {}, [], []
    for label in track(labels, "Estimating" if same_day else "Forecasting"):
        candidate, validated, errors = validations[label].choose()
        model = RatingModel.fit(tables, label, train, candidate, settings, estimator)
        early[label] = model.calibrated(validated, chosen.interval)
        rows = hold_out(early[label], scored, train, ~train, settings)
        model = RatingModel.fit(tables, label, np.ones_like(train), candidate, settings, estimator)
        final[label] = model.calibrated(pd.concat([validated, rows]), chosen.interval)
        heldout.append(rows[COLUMNS])
        tried.append(errors.assign(label=label))

    other_splits = {str(split): paper_split(split, tables, labels, settings, estimator) for split in chosen.also_splits}
    used = {kind: encoders[kind] for rating in early.values() if (kind := rating.candidate.features) in encoders}
    attention = pd.concat([_attention(early[label], scored, cut) for label in labels], ignore_index=True)
    # Choosing has already encoded the last sample's days in every way.
    explanations = explain_forecast(final, attention, validations[labels[-1]].tables, cut, settings.seed)
    meanings = {kind: explanations.meanings(kind) for kind in used}
    model_before_cut = ForecastModel(early, list(study.ratings), chosen.min_coverage, used, meanings, same_day)
    named = {"forecast": chosen.noun}
    return ForecastResult(
        pd.concat(heldout).sort_index(kind="stable").reset_index(drop=True).rename(columns=named),
        {
            label: rating_scores(early[label], rows, other_splits, scored, train, settings, estimator)
            | {"kind": chosen.noun, "cut": cut.date().isoformat(), "withheld": withheld_days(withheld)}
            for label, rows in zip(labels, heldout, strict=True)
            if len(rows)
        },
        replace(model_before_cut, ratings=final),
        model_before_cut,
        cut,
        pd.concat(tried, ignore_index=True),
        {split: rows.rename(columns=named) for split, rows in other_splits.items()},
        attention,
        encoders,
        replace(explanations, noun=chosen.noun),
        [note for note in notes if note.count],
        _has_sensor_data(features, study.reports),
    )


def _has_sensor_data(features: StudyFeatures, reports: pd.DataFrame) -> bool:
    """Recordings count only for someone who gave ratings, and at about the same time."""
    apart = [note.person for note in rated_at_another_time(features.study, features.days)]
    rated = reports["person"][~reports["person"].isin(apart)]
    return bool(features.catalogue.channels and rated.isin(features.days["person"].unique()).any())


def _still_running(study: Study, chosen: ForecastSettings) -> list[Note]:
    count = len(days_still_running(study)) if chosen.same_day else 0
    reason = (
        f"Estimates do without {counted(count, 'whole day')} of recordings, which went on after the answer for a later "
        "date. Check these people's time zones."
    )
    return [Note("dropped", "day", reason, count)]


def _untimed(study: Study, chosen: ForecastSettings) -> list[Note]:
    if not chosen.same_day or chosen.answered_after_hour is not None or study.report_hours is None:
        return []
    count = int(study.report_hours["hour"].isna().sum())
    return [UntimedAnswers(count).note("noted", "report", count)]


def _labels_with_enough(
    reports: pd.DataFrame, cut: pd.Timestamp, chosen: ForecastSettings
) -> tuple[list[str], list[Note]]:
    labels, notes = [], list[Note]()
    for label in reports.columns.drop(KEYS):
        dates = reports["date"][reports[label].notna()]
        if (dates < cut).sum() < FEWEST_ANSWERS or dates[dates < cut].nunique() < FEWEST_DATES:
            why = TooFewAnswers(label, FEWEST_ANSWERS, FEWEST_DATES, chosen.same_day)
            notes.append(why.note("dropped", "report", len(dates)))
            continue
        labels.append(label)
        if dates.max() < cut:
            notes.append(NoLaterAnswer(label, chosen.same_day).note("noted", "rating"))
    if not labels:
        need = f"{FEWEST_ANSWERS} answers on at least {FEWEST_DATES} dates before the cut"
        raise DiurnaError(
            f"{'An' if chosen.same_day else 'A'} {chosen.noun} needs {need} ({cut.date()}), and there are "
            f"{(reports['date'] < cut).sum()} reports before it. Collect more days, or raise forecast.cut."
        )
    return labels, notes


def _validate(
    candidates: list[Candidate], tables: DayTables, label: str, cut: pd.Timestamp, settings: Settings, estimator: Any
) -> Validation:
    """In a large study, a sample of people is enough to choose on, and only their days need encoding for it."""

    def answered(table: pd.DataFrame) -> Bools:
        return np.asarray((table["date"] < cut) & table[label].notna())

    table = tables[NO_SENSORS]
    people = list(table["person"].iloc[sample_of_people(table, answered(table), settings.seed)].unique())
    if len(people) < table["person"][answered(table)].nunique():
        tables = replace(tables, only_people=people)
    folds = forward_folds(tables[NO_SENSORS], answered(tables[NO_SENSORS]), settings)
    validation = Validation(tables, label, folds, settings, estimator).run(candidates)
    if tables.only_people:
        tables.forget("crafted")  # It is the widest, and each rating has a sample of its own.
    return validation


def _attention(model: RatingModel, tables: DayTables, cut: pd.Timestamp) -> pd.DataFrame:
    if not (shares := model.attention(tables)).size:
        return pd.DataFrame(columns=[*KEYS, "days_before", "attention", "label"])
    table = tables[NO_SENSORS]
    weights = pd.DataFrame(shares, pd.MultiIndex.from_frame(table[KEYS]))
    weights = weights[((table["date"] >= cut) & table[model.label].notna()).to_numpy()].dropna()
    weights.columns = pd.RangeIndex(1, weights.shape[1] + 1, name="days_before")
    return weights.stack().rename("attention").reset_index().assign(label=model.label)
