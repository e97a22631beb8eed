"""Writing a stored model as ONNX graphs, with a description from which a phone's inputs can be built."""

from collections.abc import Iterable
from copy import copy
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import joblib

from diurna.core.channels import describe_channel
from diurna.core.errors import DiurnaError, explaining_machine_faults
from diurna.core.progress import step
from diurna.core.storage import user_path, write_json
from diurna.core.version import __version__
from diurna.features.catalogue import Catalogue
from diurna.models.autoencoder.graph import encoder_graph
from diurna.models.graph import Graph
from diurna.report.sentences.export import describe_departures
from diurna.study.people import fold
from diurna.tasks.affect.graph import about_graph, affect_graph, for_export
from diurna.tasks.affect.model import AffectModel
from diurna.tasks.forecast.graph import forecast_graph
from diurna.tasks.forecast.model import ForecastModel
from diurna.tasks.screen.graph import screen_graph
from diurna.tasks.screen.model import ScreenModel
from diurna.workflows.output import output_folder
from diurna.workflows.stored_model import StudyModel, load_model

DESCRIPTION = "export.json"
# What it says of all graphs. Each graph describes its own inputs and outputs.
GENERAL = {
    "tensors": "Every input and output is float32. NaN is missing: never put 0 in its place. `columns` lie along the "
    "last axis, in order, and a word in a `shape` stands for any length.",
    "days": "A day runs from midnight to midnight on the person's local clock.",
    "minutes": "A channel's value for a minute is the mean of its samples if its `kind` is level, and their sum if it "
    "is count. A minute with no sample, or in which the device was off, is missing. A minute in which a worn device "
    "counted nothing is 0. Of a channel that comes less often, a level holds until its next sample is due, and a "
    "count is shared evenly among its minutes. A channel with one value a day has only that, as its mean or sum, and "
    "a coverage of 1. From heartbeats, hr_bpm is 60,000 over the minute's mean interval in ms. From raw acceleration, "
    "acc_g is the magnitude, and motion_g its mean absolute deviation within the minute.",
    "cleaning": "Conductance, temperature and acceleration at 1 Hz or faster are first cleaned as in Diurna's "
    "docs/wrist.md, and heartbeats are corrected as in docs/heartbeats.md, under the `settings` given here.",
    "windows": "A window holds the intervals between heartbeats that end in it, and lasts its graph's `window_s`. "
    "Windows follow one another "
    "without overlap. A difference is between two intervals with no gap between them, every SD divides by n - 1, and "
    "percentiles are linear. An interval's confidence is 1 if it is sound, and nearer 0 the less certain it is. A "
    "window is usable with at least `min_beats` intervals and a quality of at least `min_quality`. One under 90 s "
    "needs fewer intervals in proportion, down to 8. With conductance among a graph's `sensors`, a window is also "
    "usable if that covers half of it. A sensor that covers less gives NaN, and so do refused heartbeats.",
    "spectrum": "The power in LF or HF is twice the integral over f of |sum(r rr w exp(-2 pi i f t))|² / (1000 sum(rr "
    "w²)). Here rr is an interval in ms, t its end in s, r its residual from a line over t that is fitted with "
    "weights rr, and w = u (1 - u), where u runs from 0 at the first t to 1 at the last. It is NaN with under 40 s of "
    "intervals.",
}


@dataclass(eq=False)
class Export:
    """`graphs` are by file name, which goes by number because labels are the user's text. `remarks` say where they
    depart from the model. `affect_graphs` are by a hash of what they were made from."""

    graphs: dict[str, Graph] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)
    affect_graphs: dict[str, Graph] = field(default_factory=dict)

    def summary(self) -> list[str]:
        return [f"Exported {', '.join(self.graphs)}. {DESCRIPTION} describes their inputs.", *self.remarks]

    def add(self, stem: str, graph: Graph) -> str:
        name = f"{stem}-{sum(name.startswith(f'{stem}-') for name in self.graphs)}.onnx"
        self.graphs[name] = graph
        return name

    def __repr__(self) -> str:
        return f"<Export: {', '.join(self.graphs)}>"


@explaining_machine_faults()
@step("Exporting")
def export(
    model: str | Path | StudyModel, out: str | Path, person: str | None = None, *, exact: bool = False
) -> Export:
    """Write a model as ONNX graphs, for a phone or watch.

    Parameters
    ----------
    model : str, Path or StudyModel
        The `model` folder that `run` wrote, or what `load_model` returned.
    out : str or Path
        Where to write the graphs, and `export.json`, which gives each input's shape and unit. NaN marks a missing
        input.
    person : str, optional
        Someone whom the model learned from. Their own encoder and forecasters are written, in place of the general
        ones.
    exact : bool
        Keep an affect SVM or forest, although it holds other people's windows. By default a simpler model replaces it.

    Returns
    -------
    Export
        What was written. docs/export.md describes the graphs.

    Examples
    --------
    >>> import tempfile
    >>> import diurna
    >>> study, out = tempfile.mkdtemp(), tempfile.mkdtemp()
    >>> _ = diurna.simulate_study(study, ["ratings"], people=4, days=21)
    >>> _ = diurna.run(study, out, {"forecast": {"features": "crafted"}})
    >>> _ = diurna.export(f"{out}/model", f"{out}/phone")
    >>> from pathlib import Path
    >>> Path(out, "phone", "forecast-0.onnx").is_file()
    True
    """
    fitted, result = model if isinstance(model, StudyModel) else load_model(model), Export()
    if unknown := set(fitted.tasks) - {"forecast", "affect", "screen"}:
        raise DiurnaError(f"The {unknown.pop()} model has no ONNX graph, so this model cannot be exported.")
    ratings = fitted.forecast.ratings.values() if fitted.forecast else ()
    known = {one for rating in ratings for one in rating.forecaster.people_}
    if person is not None and person not in known:
        person = {fold(one): one for one in sorted(known)}.get(fold(person), person)
    if person is not None and person not in known:
        raise DiurnaError(
            f"The model has no forecaster of its own for {person!r}. Check the id, or leave out --person to export "
            "what holds for anyone."
        )
    with output_folder(
        out, "export", [DESCRIPTION], [] if isinstance(model, StudyModel) else [user_path(model)]
    ) as folder:
        if fitted.forecast:
            _add_forecast(result, fitted.forecast, person, Catalogue(fitted.channels))
        if fitted.affect and person is None:
            _add_affect(result, fitted.affect, "affect", exact, causal=True)
        if fitted.screen and person is None:
            _add_screening(result, fitted.screen, fitted.channels, exact)
        for name, graph in result.graphs.items():
            (folder / name).write_bytes(graph.to_onnx().SerializeToString())
        write_json(_describe(result, fitted, person), folder / DESCRIPTION)
    return result


def _add_forecast(result: Export, model: ForecastModel, person: str | None, catalogue: Catalogue) -> None:
    learned: dict[str, dict[str, str]] = {kind: {} for kind in model.encoders}
    for kind, encoder in model.encoders.items():
        used = {
            column
            for rating in model.ratings.values()
            if rating.candidate.features == kind
            for column in rating.forecaster.sensor_columns
        }
        for channel in encoder.channels:
            if used.intersection(columns := encoder.columns_of(channel)):
                graph = encoder_graph(encoder.channels[channel].model_of(person), channel, columns)
                learned[kind] |= dict.fromkeys(columns, result.add("encoder", graph))
    for label, rating in model.ratings.items():
        files = learned.get(rating.candidate.features, {})
        sensors = [
            catalogue.day(column).describe() | ({"file": files[column]} if column in files else {})
            for column in rating.forecaster.sensor_columns
        ]
        graph, departures = forecast_graph(model, label, person, sensors)
        name = result.add(model.noun, graph)
        result.remarks += describe_departures(name, departures)


def _add_screening(result: Export, model: ScreenModel, channels: Iterable[str], exact: bool) -> None:
    """The outcomes share one affect model."""
    files: dict[str, str] = {}
    for one in model.outcomes.values():
        if one.affect_model and {"arousal", "valence"} & set(one.inputs.families):
            files = files or _add_affect(result, one.affect_model, "screen_affect", exact, one.settings.running_norms)
        if one is model:
            result.graphs["screen.onnx"] = screen_graph(one, files, channels)
        else:
            result.add("screen", screen_graph(one, files, channels))


def _add_affect(result: Export, model: AffectModel, stem: str, exact: bool, causal: bool) -> dict[str, str]:
    """Returns the file that gives each output."""
    files: dict[str, str] = {}
    for name, task in model.tasks.items():
        safe, departures = for_export(task, exact)
        # The screening often holds a copy of the study's own affect model. What its norm spans changes only the words.
        key = joblib.hash((name, safe.heads, safe.fallbacks, model.window_s, model.columns[name], causal))
        if key not in result.affect_graphs:
            result.affect_graphs[key] = affect_graph(name, safe, model.columns[name], causal)
        graph = copy(result.affect_graphs[key])
        graph.about = about_graph(name, task.windowing, causal)
        file = result.add(stem, graph)
        result.remarks += describe_departures(file, departures)
        files |= dict.fromkeys(model.columns[name], file)
    return files


def _describe(result: Export, model: StudyModel, person: str | None) -> dict[str, Any]:
    channels = {
        name: {
            "meaning": describe_channel(name).words,
            "unit": describe_channel(name).unit,
            "kind": model.settings.kind_of(name),
        }
        for name in model.channels
    }
    return {
        "diurna": __version__,
        "person": person,
        "remarks": result.remarks,
        **GENERAL,
        "settings": model.settings.model_dump(mode="json", include={"wrist", "beats"}),
        "channels": channels,
        "graphs": {
            name: graph.about | {"inputs": graph.inputs, "outputs": graph.outputs}
            for name, graph in result.graphs.items()
        },
    }
