"""One affect task's ONNX graph: from a window's features and the person's running norm, to its probabilities."""

from dataclasses import replace
from typing import Any

import ndonnx as ndx
import numpy as np

from diurna.core.arrays import Array
from diurna.features.catalogue import Catalogue
from diurna.features.norms import DERIVED, Columns, Norm, numeric_columns
from diurna.features.sai_pai import SERIES
from diurna.features.sensor_windows import SIGNS
from diurna.models.contract import Departure
from diurna.models.graph import Graph
from diurna.tasks.affect.inputs import LOGGED, for_scaling
from diurna.tasks.affect.model import TaskModel, falls_back
from diurna.tasks.affect.windowing import Windowing

USE_ONCE = (
    "Run it on each of one person's usable windows, in the order of time. Keep `next_norm`, and pass it as `norm` with "
    "the next window. After a window in sleep, keep the norm as it was. Leave out windows with exercise "
    "(docs/affect.md)."
)
USE_TWICE = (
    "Run it over all of one person's usable windows before the screening's date, passing each `next_norm` on as `norm`."
    " Then run it on each window again with that last norm, and use these outputs."
)
NEW_SESSION = " When over an hour has passed since the last window that entered the norm, start again from zeros."
MEANINGS = {
    "window": "One window's features, each in its `unit`. NaN where a sensor is missing.",
    "series": "The index at each beat of the window, with a NaN at each gap: see docs/heartbeats.md.",
    "norm": "Running sums of the person's windows. All zeros for the first.",
    "individual": "Each label's probability, or the expected number, relative to the person's own windows.",
    "population": "The same, relative to the people whom the model learned from.",
    "next_norm": "`norm` with this window added.",
}
# In float32, a smaller share of the population's SD may be rounding alone.
LEAST_OWN_SD = 1e-3


def for_export(task: TaskModel, exact: bool) -> tuple[TaskModel, list[Departure]]:
    """The task with a stand-in for each model that holds people's windows, unless `exact`, and how it departs."""
    safe = {sensor: for_export(model, exact) for sensor, model in task.fallbacks.items()}
    task = replace(task, fallbacks={sensor: model for sensor, (model, _) in safe.items()})
    heads, departures = dict(task.heads), [one for _, theirs in safe.values() for one in theirs]
    for norm, head in task.heads.items():
        if not head.scorer.exportable:
            raise head.scorer.cannot_export()
        if not head.scorer.holds_windows:
            continue
        if exact:
            departures.append(Departure("holds_windows", norm, head.scorer.words))
            continue
        scorer, gap = head.scorer.stand_in()
        heads[norm] = replace(head, scorer=scorer)
        departures.append(Departure("stand_in", norm, head.scorer.words, gap))
    return replace(task, heads=heads), departures


def about_graph(name: str, windowing: Windowing, causal: bool) -> dict[str, Any]:
    use = (USE_ONCE if causal else USE_TWICE) + NEW_SESSION * windowing.by_session
    return {"kind": "affect", "task": name, "use": use, "window_s": windowing.window_s, "sensors": [*windowing.sensors]}


def affect_graph(name: str, task: TaskModel, outputs: list[str], causal: bool = True) -> Graph:
    """Unless `causal`, the individual norm is that of the windows in `norm` alone."""
    windowing, models = task.windowing, [task, *task.fallbacks.values()]
    graph = Graph(**about_graph(name, windowing, causal))
    features = [feature for model in models for head in model.heads.values() for feature in head.population.features]
    signs = [SIGNS[sensor] for sensor in windowing.sensors if task.fallbacks]
    names = list(dict.fromkeys([*(LOGGED.get(column, column) for column in numeric_columns(features)), *signs]))
    described = [feature.describe() for feature in map(Catalogue().window, names)]
    window = graph.input("window", [len(names)], meaning=MEANINGS["window"], columns=described)
    columns = {column: ndx.take(window, ndx.asarray([at])) for at, column in enumerate(names)}
    columns |= {one: ndx.log(1 + columns[LOGGED[one]]) for one in features if one in LOGGED}
    has = {sensor: ~ndx.isnan(columns[SIGNS[sensor]]) for sensor in windowing.sensors if task.fallbacks}
    if "beats" in has and "quality" in columns:
        columns["quality"] = ndx.where(has["beats"], columns["quality"], np.nan)
    for series in SERIES if set(DERIVED).intersection(features) else ():
        # The two NaN give even a window with no beats a difference between beats.
        beats = graph.input(series, ["beats"], meaning=MEANINGS["series"])
        columns[series] = ndx.concat([beats, ndx.full(2, np.nan)])[None, :]

    # The models' sums lie side by side, and the last column counts the windows.
    norms = [for_scaling(model.heads["individual"].population, model.heads["individual"].scaling) for model in models]
    bounds = np.cumsum([0, *(len(norm.mean) for norm in norms)]).tolist()
    shape = [3, bounds[-1] + 1]
    sums = graph.input("norm", shape, meaning=MEANINGS["norm"])
    individual, population = _outputs(task, norms[0], columns, sums[:, None, : bounds[1]], causal)
    for at, (sensor, model) in enumerate(task.fallbacks.items(), 1):
        theirs = _outputs(model, norms[at], columns, sums[:, None, bounds[at] : bounds[at + 1]], causal)
        falls = falls_back(has, sensor)
        individual, population = ndx.where(falls, theirs[0], individual), ndx.where(falls, theirs[1], population)
    if causal:
        individual = ndx.where(sums[0, -1] >= windowing.least_own_windows, individual, population)
    for kind, result in (("individual", individual), ("population", population)):
        graph.output(kind, result, [len(outputs)], meaning=MEANINGS[kind], columns=[{"name": one} for one in outputs])
    added = ndx.concat([*(norm.terms(columns)[:, 0, :] for norm in norms), ndx.ones((3, 1))], axis=1)
    graph.output("next_norm", sums + added, shape, meaning=MEANINGS["next_norm"])
    return graph


def _outputs(task: TaskModel, norm: Norm, columns: Columns, sums: Array, causal: bool) -> tuple[Array, Array]:
    """Under the individual norm, and under the population's."""
    own, shared = task.heads["individual"], task.heads["population"]
    least_sd = LEAST_OWN_SD if own.scaling == "standardised" else np.inf
    moments = norm.own_moments(sums, causal, least_sd) if own.scaling else norm.moments
    return (
        own.scorer.predict(norm.standard_scores(columns, *moments)),
        shared.scorer.predict(shared.population.standard_scores(columns, *shared.population.moments)),
    )
