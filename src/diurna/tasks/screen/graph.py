"""The screening model as an ONNX graph: from the days before a date to its probability."""

from collections.abc import Iterable
from typing import Any

import ndonnx as ndx

from diurna.features.catalogue.days import RHYTHM_TERMS
from diurna.features.hourly import valid_days
from diurna.features.series import MIN_DAILY_COVERAGE
from diurna.models.graph import PROFILE, Graph
from diurna.models.histories import Histories
from diurna.study.covariates import bend
from diurna.tasks.screen.affect_source import screen_catalogue
from diurna.tasks.screen.model import MIN_SUPPORT, ScreenModel

USE = "Run it once a day. A probability at or above `threshold` is a positive screening, which is no diagnosis."
HOURLY = (
    "(day, hour, series) for the days before the date, oldest first. The hours run from `first_hour` to `last_hour` "
    "or, if `align` is waking, for as long from waking. An hour is NaN if under `min_hour_share` of it is known. "
    "Series of windows leave out those during sleep or intense activity (docs/screen.md), and so does the affect "
    "graphs' norm. A window belongs to the hour of its middle, and each `burst_minutes` of an hour count by the share "
    "of their windows that were kept."
)
DAILY = (
    "(day, measure) for the days before the date, oldest first. Sleep is that which ended on the day, found as in "
    f"docs/screen.md. {RHYTHM_TERMS}"
)
PROBABILITY = "The probability of {}. It is NaN if too few days were recorded."
SEVERITY = "The estimated {} total, and the lower and upper bound of its 80% interval. NaN with the probability."
NAMED_SETTINGS = {"recalibrate_to", "first_hour", "last_hour", "align", "burst_minutes", "min_hour_share", "intense"}


def screen_graph(model: ScreenModel, affect_files: dict[str, str], channels: Iterable[str] = ()) -> Graph:
    """`affect_files` names the file that gives each of the affect model's outputs. `channels` are the study's."""
    catalogue = screen_catalogue(channels, model.affect_model)
    series = [catalogue.hour(name).describe() for _, name in model.inputs.series]
    series = [one | {"file": affect_files[one["column"]]} if "column" in one else one for one in series]
    measures = [catalogue.day(name, family).describe() for family, name in model.inputs.measures]
    measures = [one | {"min_coverage": MIN_DAILY_COVERAGE} if "statistic" in one else one for one in measures]
    settings, days, hours = model.settings, model.settings.days, len(model.settings.hours)
    about = {"label": model.outcome.label, "threshold": model.recalibrated(model.threshold)}
    graph = Graph(kind="screen", use=USE, **about, **settings.model_dump(include=NAMED_SETTINGS))

    def given(name: str, shape: list[int], meaning: str, columns: list[dict[str, Any]]) -> ndx.Array:
        shape = [*shape, len(columns)]
        values = graph.input(name, shape, meaning=meaning, columns=columns) if columns else ndx.zeros(tuple(shape))
        return ndx.expand_dims(values, axis=0)

    covariates = model.inputs.covariates
    fields = list(dict.fromkeys(one._replace(centre=None) for one in covariates))
    described = [one.describe() for one in fields]
    hourly = given("hourly", [days, hours], HOURLY, series).mT
    hourly = ndx.where(valid_days(hourly, settings)[..., None], hourly, ndx.nan)
    daily, profile = given("daily", [days], DAILY, measures), given("profile", [], PROFILE, described)
    if covariates:
        places = ndx.asarray([fields.index(one._replace(centre=None)) for one in covariates])
        profile = bend(ndx.take(profile, places, axis=1), covariates)
    histories = Histories(hourly, daily, profile)
    able = (model.inputs.sensed.of(histories).usable_days() >= settings.min_days) & (
        model.support(histories) >= MIN_SUPPORT
    )
    probability = ndx.where(able, model.classifier.graph_probability(histories), ndx.nan)
    graph.output("probability", model.recalibrated(probability), [1], meaning=PROBABILITY.format(model.outcome.words))
    if model.severity and (questionnaire := model.outcome.questionnaire):
        severity = ndx.where(able[:, None], model.estimate_severity(histories), ndx.nan)
        graph.output("severity", severity[0, :], [3], meaning=SEVERITY.format(questionnaire.title))
    return graph
