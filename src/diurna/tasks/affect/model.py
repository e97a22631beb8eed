"""Fitted affect models: one for each task of `segments.csv` and each kind of norm."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from operator import or_
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

import numpy as np
import pandas as pd

from diurna.core.arrays import Array, Bools, Floats
from diurna.features.norms import Norm, NormKind
from diurna.features.sensor_windows import has_sensor
from diurna.features.window_arrays import WindowArrays, Windows
from diurna.models.contract.affect import AffectScorer
from diurna.models.state import Migrations
from diurna.models.storage import Stored
from diurna.settings.affect import Scaling, Sensor
from diurna.tasks.affect import format_1
from diurna.tasks.affect.inputs import as_inputs, is_usable, under_own_norm
from diurna.tasks.affect.windowing import Windowing

if TYPE_CHECKING:
    from diurna.features.person import PersonFeatures
    from diurna.features.study import StudyFeatures

NORMS: tuple[NormKind, ...] = ("individual", "population")
BUILTIN = Path(__file__).with_name("arousal")


@dataclass(frozen=True)
class Head:
    """A task's model under one kind of norm. `scaling` is None under the population's."""

    population: Norm
    scaling: Scaling | None
    scorer: AffectScorer

    def apply(self, windows: WindowArrays, own: WindowArrays, causal: bool, by_session: bool) -> Floats:
        """The outputs for one person's usable windows, whose individual norm comes from the `own` ones."""
        if self.scaling is None:
            inputs = self.population.scores(windows)
        else:
            prior = self.population if causal else None
            inputs = under_own_norm(windows, own, self.population.features, self.scaling, prior, by_session)
        return np.asarray(self.scorer.predict(inputs))

    def outputs(self, inputs: Floats, usable: Bools) -> Floats:
        """A probability for each label, or one number. NaN where the window is not usable."""
        return np.where(usable[:, None], self.scorer.predict(inputs), np.nan)


@dataclass(frozen=True)
class TaskModel:
    """`labels` is empty if the label is a number.

    With several sensors, `fallbacks` has the models of "beats" alone and of "conductance" without the heart.
    """

    labels: list[str]
    heads: dict[NormKind, Head] = field(repr=False)
    windowing: Windowing = field(default_factory=Windowing)
    fallbacks: dict[Sensor, "TaskModel"] = field(default_factory=dict)

    def apply(self, windows: Windows, norm: NormKind, causal: bool, own: Windows | None = None) -> Floats:
        windows = as_inputs(windows)
        own = windows if own is None else as_inputs(own)
        own, left = own.where(is_usable(own)), is_usable(windows)
        individual = self.has_own_norm(windows, own, causal) if norm == "individual" else np.zeros_like(left)
        outputs = np.full((len(windows), max(1, len(self.labels))), np.nan)
        for model, rows in [*self.fallback_rows(windows), (self, left.copy())]:
            for kind, some in zip(NORMS, (rows & left & individual, rows & left & ~individual), strict=True):
                if some.any():
                    head = model.heads[kind]
                    outputs[some] = head.apply(windows.where(some), own, causal, self.windowing.by_session)
            left = left & ~rows
        return outputs

    def has_own_norm(self, windows: Windows, own: Windows, causal: bool) -> Bools:
        """Where the usable `own` windows are enough for an individual norm. Elsewhere the population's stands in."""
        return self.windowing.norm_sizes(windows, own, causal) >= (self.windowing.least_own_windows if causal else 1)

    def fallback_rows(self, windows: Windows) -> list[tuple["TaskModel", Bools]]:
        has = {sensor: has_sensor(windows, sensor) for sensor in self.windowing.sensors if self.fallbacks}
        return [(model, falls_back(has, sensor)) for sensor, model in self.fallbacks.items()]


def falls_back(has: Mapping[Sensor, Array], to: Sensor) -> Array:
    """From where a model `has` each of its sensors: where it gives way `to` that of "beats" or of "conductance"."""
    if to == "conductance":
        return ~has["beats"]
    others = [has["conductance"]] if "conductance" in has else [has[sensor] for sensor in has if sensor != "beats"]
    return has["beats"] & ~reduce(or_, others)


@dataclass(frozen=True, repr=False, eq=False)
class AffectModel(Stored):
    """A fitted model for each task of `segments.csv`, which turns windows into probabilities.

    Get one from `run`'s ``results.affect.model``, from ``AffectModel.load`` on a model folder's ``affect`` folder, or
    from `builtin_model`.

    Notes
    -----
    Windows are those of `sensor_windows` with the model's `window_s` and `sensors` or, for heartbeats alone, those of
    `recording_windows`. A refused window's outputs are NaN. One that lacks heartbeats or conductance is judged by a
    model that was fitted without them, and any other missing feature counts as the training mean.

    Examples
    --------
    >>> import numpy as np
    >>> from diurna import BeatSettings, beats_from_intervals, builtin_model, recording_windows
    >>> rr_ms = np.repeat([900, 600], 400) + 20 * np.sin(np.arange(800))
    >>> windows = recording_windows(beats_from_intervals(rr_ms, BeatSettings()), BeatSettings())
    >>> (builtin_model().probabilities(windows)["p_aroused"].iloc[[0, 5]] > 0.5).tolist()
    [False, True]
    """

    tasks: dict[str, TaskModel]

    migrations: ClassVar[Migrations] = {1: format_1.affect_model}

    def __post_init__(self) -> None:
        # A trial shows on loading, and not in the middle of a study, whether the parts fit together.
        for task in self.tasks.values():
            for head in (head for one in (task, *task.fallbacks.values()) for head in one.heads.values()):
                trial = head.scorer.scores(np.zeros((1, len(head.population.features))))
                if trial.shape != (1, max(1, len(task.labels))) or not np.isfinite(trial).all():
                    raise ValueError("its weights do not fit its labels")

    def __repr__(self) -> str:
        return f"AffectModel({self.columns})"

    @property
    def windowing(self) -> Windowing:
        """All tasks share it."""
        return next(iter(self.tasks.values())).windowing

    @property
    def window_s(self) -> int:
        """The length of the windows that it learned from, and that `predict` gives."""
        return self.windowing.window_s

    @property
    def sensors(self) -> tuple[Sensor, ...]:
        """Those of ``affect.sensors`` that its study had."""
        return self.windowing.sensors

    def of_heartbeats(self) -> "AffectModel | None":
        """The part that reads heartbeats alone, with a norm over all that it is given. None if there is none."""
        models = {name: task.fallbacks.get("beats", task) for name, task in self.tasks.items()}
        tasks = {name: task for name, task in models.items() if task.windowing.sensors == ("beats",)}
        return (
            AffectModel({name: replace(one, windowing=Windowing()) for name, one in tasks.items()}) if tasks else None
        )

    @property
    def columns(self) -> dict[str, list[str]]:
        """Each task's outputs: `p_<label>`, `p_<task>_<label>` if tasks share the label, or `expected_<task>`."""
        uses = Counter(label for task in self.tasks.values() for label in task.labels)
        return {
            name: [f"p_{label}" if uses[label] == 1 else f"p_{name}_{label}" for label in task.labels]
            or [f"expected_{name}"]
            for name, task in self.tasks.items()
        }

    def probabilities(
        self,
        windows: pd.DataFrame,
        norm: NormKind = "individual",
        causal: bool = False,
        own: pd.DataFrame | None = None,
    ) -> pd.DataFrame:
        """`columns` for one person's windows, on the same index, with NaN where a window was refused.

        Under the individual norm a probability is relative to the person's `own` windows, such as the waking ones, or
        else to `windows`; for most models, to those of the same session. It is relative to all of them or, if `causal`,
        to the earlier ones, with the population's model standing in until they make a quarter of an hour.
        """
        return pd.DataFrame(self.outputs(windows, norm, causal, own), windows.index)

    def outputs(self, windows: Windows, norm: NormKind, causal: bool, own: Windows | None = None) -> dict[str, Floats]:
        """`probabilities` as arrays."""
        windows, own, found = as_inputs(windows), None if own is None else as_inputs(own), dict[str, Floats]()
        for task, names in zip(self.tasks.values(), self.columns.values(), strict=True):
            outputs = task.apply(windows, norm, causal, own) if len(windows) else np.empty((0, len(names)))
            found |= zip(names, outputs.T, strict=True)
        return found

    def predict(self, features: "StudyFeatures", dates: Iterable[pd.Timestamp] | None = None) -> pd.DataFrame:
        """Everyone's windows, or those on the local `dates`, judged from earlier data under the `norm` named."""
        work = partial(_predict_person, self, None if dates is None else list(dates))
        tables = features.map_people(work, "Applying the affect model")
        found = [table for table in tables if len(table)]
        return pd.concat(found, ignore_index=True) if found else tables[0]


def builtin_model() -> AffectModel:
    """The model of arousal that comes with Diurna. docs/arousal-model.md says how it was made, and its limits.

    Returns
    -------
    AffectModel
        It gives `p_aroused`, from 0 to 1, for each window of heartbeats. A refused window gets NaN.

    Examples
    --------
    >>> import diurna
    >>> diurna.builtin_model().columns
    {'arousal': ['p_neutral', 'p_aroused']}
    """
    return AffectModel.load(BUILTIN)


def _predict_person(model: AffectModel, dates: list[pd.Timestamp] | None, person: "PersonFeatures") -> pd.DataFrame:
    windows, own = model.windowing.windows_of(person)
    windows = windows if dates is None else windows[windows["date"].isin(dates)]
    table = windows[["start", "end"]].join(model.probabilities(windows, "individual", causal=True, own=own))
    table.insert(0, "person", person.person)
    has_own_norm = next(iter(model.tasks.values())).has_own_norm(windows, own, causal=True)
    return table.assign(norm=np.where(has_own_norm, "individual", "population")).join(windows[["quality", "reason"]])
