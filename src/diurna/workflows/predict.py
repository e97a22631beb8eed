"""Applying a stored model to new days and new people."""

import math
from contextlib import nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from diurna.core.errors import DiurnaError, explaining_machine_faults
from diurna.core.local_time import DAY
from diurna.core.parallel import use_scheduler
from diurna.core.progress import step
from diurna.core.quality import quality_table
from diurna.core.storage import user_path
from diurna.features.study import StudyFeatures, build_features
from diurna.report.rendering import write_page_or_summary
from diurna.report.sentences.alerts import with_details
from diurna.settings import Overrides, merge
from diurna.settings.channels import ChannelSettings
from diurna.study.folder import Study, open_study
from diurna.study.item9 import with_travellers_dates
from diurna.study.received import is_served
from diurna.study.study_file import study_inputs
from diurna.tasks.alerts import Watch, outage_until
from diurna.tasks.familiarity import RANGES_OUTSIDE, withhold_unfamiliar
from diurna.tasks.predictions import Caveats, Predictions
from diurna.tasks.refit import corrected_inputs
from diurna.workflows.item9 import tell_item9
from diurna.workflows.output import output_folder
from diurna.workflows.stored_model import StudyModel, load_model

if TYPE_CHECKING:
    from diurna.tasks.screen.model import ScreenModel

TABLES = ("forecasts.csv", "screening.csv", "affect.parquet", "alerts.csv", "unwatched.csv", "item9.csv", "quality.csv")
OUTPUTS = (*TABLES, "estimates.csv", "report.html")


@explaining_machine_faults()
@step("Predicting")
def predict(
    model: str | Path | StudyModel,
    study: str | Path,
    out: str | Path | None = None,
    settings: Overrides | None = None,
    *,
    date: str | pd.Timestamp | None = None,
    scheduler: str | None = None,
) -> Predictions:
    """Apply a fitted model to new days and new people. No labels are needed.

    Parameters
    ----------
    model : str, Path or StudyModel
        The `model` folder that `run` wrote, or what `load_model` returned. It says how features are computed.
    study : str or Path
        The study folder. Its `study.toml` says how its files are read.
    out : str or Path, optional
        Where to write the tables and a report.
    settings : Settings or dict, optional
        Overrides these values of `study.toml`, and no others.
    date : str, optional
        One local date, such as "2024-03-20". Without it, every day up to each person's tomorrow is predicted.
    scheduler : str, optional
        The address of a Dask scheduler, as for `use_scheduler`.

    Returns
    -------
    Predictions
        The tables `forecasts` (in rating points), `screening` and `affect` (probabilities), `alerts`, and
        the people who are `unwatched`. Each row uses earlier data only. A day with no recording is still forecast,
        from earlier answers. A screening with too little data is NaN, and has a `reason`. A model that was fitted
        with ``forecast.same_day`` gives `estimates` in place of `forecasts`.

    Notes
    -----
    Answers to PHQ-9 item 9 are logged and written first, so that no later failure can hide them.

    Examples
    --------
    >>> import tempfile
    >>> import diurna
    >>> study, out = tempfile.mkdtemp(), tempfile.mkdtemp()
    >>> _ = diurna.simulate_study(study, ["ratings"], people=4, days=21)
    >>> _ = diurna.run(study, out, {"forecast": {"features": "crafted"}})
    >>> forecasts = diurna.predict(f"{out}/model", study).forecasts
    >>> bool(forecasts["forecast"].between(forecasts["low"], forecasts["high"]).all())
    True
    """
    inputs = study_inputs(user_path(study), settings) + ([] if isinstance(model, StudyModel) else [user_path(model)])
    item9 = tell_item9(user_path(study), settings, out, "predict", inputs)
    fitted = model if isinstance(model, StudyModel) else load_model(model)
    opened, day = open_for(fitted, study, settings), parse_date(date)
    output = nullcontext() if out is None else output_folder(out, "predict", OUTPUTS, inputs)
    with use_scheduler(scheduler), output as folder:
        features = build_features(opened)
        item9 = with_travellers_dates(item9, features.study, settings)
        predictions = replace(apply_model(fitted, features, day), item9=item9)
        if folder:
            from diurna.report.daily import write_daily_report

            predictions.save(folder)
            write_page_or_summary(write_daily_report, predictions, folder / "report.html")
    return predictions


def parse_date(date: str | pd.Timestamp | None) -> pd.Timestamp | None:
    if date is None:
        return None
    with suppress(ValueError):
        if pd.notna(day := pd.to_datetime(date, format="%Y-%m-%d")):
            return day.tz_localize(None).normalize().as_unit("ns")
    raise DiurnaError(f"{date!r} is no date. Write it like 2024-03-31.")


def open_for(model: StudyModel, path: str | Path, overrides: Overrides | None = None) -> Study:
    """The study, with the model's way of computing features, and its alert settings unless the study has its own."""
    study = open_study(path, overrides)
    _check_scales(model, study)
    own, trained = study.settings, model.settings
    kinds = {name: {"kind": channel.kind} for name, channel in trained.channels.items()}
    channels = merge({name: channel.model_dump() for name, channel in own.channels.items()}, kinds)
    shared: dict[str, Any] = {"wrist": trained.wrist, "beats": trained.beats}
    shared |= {"channels": {name: ChannelSettings(**channel) for name, channel in channels.items()}}
    shared["alerts"] = alerts = own.alerts if "alerts" in own.model_fields_set else trained.alerts
    has_uploads = "upload_every_days" in own.service.targets.model_fields_set or (
        study.folder and is_served(study.folder)
    )
    if has_uploads and "silent_days" not in own.alerts.model_fields_set:
        # Between two uploads, a device is not silent.
        silent_days = max(alerts.silent_days, math.ceil(own.service.targets.upload_every_days))
        shared["alerts"] = alerts.model_copy(update={"silent_days": silent_days})
    return replace(study, settings=own.model_copy(update=shared))


def apply_model(model: StudyModel, features: StudyFeatures, date: pd.Timestamp | None = None) -> Predictions:
    caveats = Caveats(features.study.settings.simulated, model.settings.simulated, features.calendar)
    caveats.refit_due = corrected_inputs(
        model.feature_versions, features.catalogue, model.forecast, model.affect, model.screen
    )
    if not model.forecast and not model.screen:
        assert model.affect is not None
        affect = model.affect.predict(features, date and [date - DAY])
        return Predictions(date, features.quality, affect=affect, caveats=caveats, affect_model=model.affect)

    familiar, notes = withhold_unfamiliar(features, model.channels)
    reports, dates = familiar.study.reports, date and [date]
    if date is None and pd.isna(features.calendar.today):
        raise DiurnaError(f"{features.study.path} has no dated recording or report, so there is nothing to go on.")
    tomorrow = date or features.calendar.today + DAY
    screen = model.screen and model.screen.recalibrated_as(features.study.settings.screen)
    watch = _watch(model, features, date, caveats)
    screening = screen and _screen(screen, familiar, dates, watch)
    caveats.unfamiliar_channels = notes
    _check_answers(model, reports, caveats)
    ratings = model.forecast and model.forecast.predict(familiar, dates)
    same_day = model.forecast and model.forecast.same_day
    return Predictions(
        tomorrow,
        pd.concat([features.quality, quality_table(notes)], ignore_index=True),
        None if same_day else ratings,
        screening,
        model.affect and model.affect.predict(familiar, date and [date - DAY]),
        with_details(watch.alerts),
        caveats,
        affect_model=model.affect,
        screen_model=screen,
        unwatched=watch.unwatched,
        estimates=ratings if same_day else None,
    )


def _watch(model: StudyModel, features: StudyFeatures, date: pd.Timestamp | None, caveats: Caveats) -> Watch:
    """Watches the ratings, the answering and the devices."""
    study = features.study
    watch = Watch(features, date - DAY if date else features.calendar.today)
    declared = [*model.settings.ratings.items(), *study.ratings.items()]
    bad = {label: rating.bad for label, rating in declared if rating.bad and label in model.detectors}
    for label, direction in bad.items():
        watch.rating(label, model.detectors[label], direction)
    caveats.unwatched_ratings = {label: label in model.detectors for label in study.ratings if label not in bad}
    has_devices = bool(len(features.days) or (model.channels and study.recordings))
    if date is None:
        caveats.data_end = watch.last_date
        caveats.outage_until = outage_until(
            watch.last_date, study.settings.alerts, None if has_devices else study.reports
        )
    if study.reports is not None:
        watch.answering(None if has_devices else caveats.outage_until)
    if model.channels or has_devices:
        watch.devices(caveats.outage_until or watch.last_date)
    return watch


def _screen(
    screen: "ScreenModel", features: StudyFeatures, dates: list[pd.Timestamp] | None, watch: Watch
) -> pd.DataFrame:
    """As `ScreenModel.predict`. The earlier dates that the watch needs are screened in the same pass."""
    from diurna.tasks.screen.nightly import screen_rows

    asked, tables = screen.rows_of(features, dates), []
    for label, model in screen.outcomes.items():
        watched = watch.screening_rows(model, screen.rows_of(features))
        found = screen_rows(model, features, asked.merge(watched, "outer"))
        watch.screening(model, watched.merge(found))
        tables.append(asked.merge(found).assign(label=label))
    return pd.concat(tables, ignore_index=True)


def _check_scales(model: StudyModel, study: Study) -> None:
    """Answers on another scale would be taken for a change of state."""
    for label, rating in model.settings.ratings.items():
        if study.reports is None or label not in study.reports or not rating.range:
            continue
        low, high = study.ratings[label].range or rating.range
        answers = study.reports[label].dropna()
        outside = answers[~answers.between(*rating.range)]
        if (low, high) != rating.range or len(outside):
            found = f"has an answer of {outside.iloc[0]:g}" if len(outside) else f"runs from {low:g} to {high:g}"
            raise DiurnaError(
                f"In {study.path}, {label} {found}, and the model knows it from {rating.range[0]:g} to "
                f"{rating.range[1]:g}. Correct or rescale the answers, or fit a model on this study."
            )


def _check_answers(model: StudyModel, reports: pd.DataFrame | None, caveats: Caveats) -> None:
    """With no declared range nothing can be refused, since a person's answers may rightly leave the training ones."""
    if model.forecast is None or reports is None or reports.empty:
        return
    for label, rating in model.forecast.ratings.items():
        low, high = rating.limits
        margin = RANGES_OUTSIDE * (high - low)
        if label not in reports:
            caveats.missing_ratings.append(label)
        elif days := ((reports[label] < low - margin) | (reports[label] > high + margin)).sum():
            caveats.unfamiliar_ratings[label] = (low, high, days)
