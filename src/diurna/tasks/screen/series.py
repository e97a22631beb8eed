"""The screening's hourly series and daily measures, as tables."""

from functools import partial

import numpy as np
import pandas as pd

from diurna.core.arrays import Floats, impute_hours
from diurna.features.daily import day_features
from diurna.features.day_grid import DayGrid
from diurna.features.hourly import valid_days
from diurna.features.person import PersonFeatures
from diurna.features.series import build_series
from diurna.features.study import StudyFeatures, require_features, task_settings
from diurna.features.window_arrays import Windows
from diurna.settings import Overrides
from diurna.settings.screen import Family, ScreenSettings
from diurna.tasks.affect.inputs import as_inputs
from diurna.tasks.affect.model import AffectModel
from diurna.tasks.screen.affect_source import affect_columns, choose_affect_model


def hourly_series(
    features: StudyFeatures,
    settings: Overrides | None = None,
    affect_model: AffectModel | None = None,
    *,
    impute: bool = False,
) -> pd.DataFrame:
    """Each person's hourly series of the families in ``screen.use``. It needs no labels.

    Parameters
    ----------
    features : StudyFeatures
        As `build_features` gives them.
    settings : Settings or dict, optional
        Overrides these values of the study's settings, and no others. ``[screen]`` gives the families and the hours.
    affect_model : AffectModel, optional
        In place of the built-in model of arousal, unless ``screen.affect_model`` names one.
    impute : bool
        Whether to fill invalid hours linearly. A day with too many of them is then NaN throughout.

    Returns
    -------
    pandas.DataFrame
        `person`, `date`, `hour` and a column a series, in the units of docs/features.md. An invalid hour is NaN.

    Examples
    --------
    >>> import tempfile
    >>> import diurna
    >>> folder = tempfile.TemporaryDirectory()
    >>> _ = diurna.simulate_study(f"{folder.name}/study", people=1, days=3)
    >>> study = diurna.open_study(f"{folder.name}/study")
    >>> diurna.hourly_series(diurna.build_features(study))["hour"].head(3).tolist()
    [8, 9, 10]
    >>> folder.cleanup()
    """
    settings = task_settings(features, settings)
    affect_model = choose_affect_model(features, settings, affect_model)
    work = partial(person_hourly_table, settings=settings.screen, affect_model=affect_model, impute=impute)
    return pd.concat(features.map_people(work, "Building hourly series"), ignore_index=True)


def daily_measures(features: StudyFeatures, settings: Overrides | None = None) -> pd.DataFrame:
    """Each person's sleep and rest-activity rhythm, a row a day.

    Parameters
    ----------
    features : StudyFeatures
        As `build_features` gives them.
    settings : Settings or dict, optional
        None of them changes these measures.

    Returns
    -------
    pandas.DataFrame
        `person`, `date`, the sleep that ended on that date, and each movement channel's measures. Times and lengths
        are in hours. What a day's data cannot tell is NaN.

    Examples
    --------
    >>> import tempfile
    >>> import diurna
    >>> folder = tempfile.TemporaryDirectory()
    >>> _ = diurna.simulate_study(f"{folder.name}/study", people=1, days=3)
    >>> study = diurna.open_study(f"{folder.name}/study")
    >>> "sleep_length_h" in diurna.daily_measures(diurna.build_features(study))
    True
    >>> folder.cleanup()
    """
    require_features(features)
    return pd.concat(features.map_people(_person_daily_table, "Finding sleep and rhythms"), ignore_index=True)


def affect_scores(
    windows: Windows, settings: ScreenSettings, affect_model: AffectModel | None, own: Windows | None = None
) -> dict[tuple[Family, str], Floats]:
    """The affect model's outputs under each norm, by family and name, for `build_series` to average by hour."""
    found: dict[tuple[Family, str], Floats] = {}
    if affect_model and (columns := affect_columns(affect_model, settings.use)):
        windows = as_inputs(windows)
        for norm in settings.norms:
            outputs = affect_model.outputs(windows, norm, settings.running_norms, own)
            found |= {(family, f"{column}_{norm}"): outputs[column] for column, family in columns.items()}
    return found


def person_hourly_table(
    person: PersonFeatures, settings: ScreenSettings, affect_model: AffectModel | None, impute: bool
) -> pd.DataFrame:
    series = build_series(person, settings, partial(affect_scores, settings=settings, affect_model=affect_model))
    hours = np.array(settings.hours) - (settings.first_hour if settings.align == "waking" else 0)
    table = {
        "person": person.person,
        "date": series.dates.repeat(len(hours)),
        "hour": np.tile(hours, len(series.dates)),
    }
    for (_, name), values in series.hourly.items():
        if impute:
            values = np.where(valid_days(values, settings)[:, None], impute_hours(values), np.nan)
        table[name] = values.ravel().astype(np.float32)
    return pd.DataFrame(table)


def _person_daily_table(person: PersonFeatures) -> pd.DataFrame:
    grid = DayGrid.from_minutes(person.minutes)
    return pd.DataFrame({"person": person.person, "date": grid.dates} | day_features(grid, ["sleep", "rhythm"]))
