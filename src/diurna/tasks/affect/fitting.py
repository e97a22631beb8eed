"""One task's models for each fold and for everyone, with those that stand in where a sensor is missing."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from diurna.core.arrays import Ints
from diurna.features.norms import NormKind
from diurna.features.sensor_windows import has_sensor
from diurna.settings.affect import Sensor
from diurna.tasks.affect.labelled import Labelled
from diurna.tasks.affect.model import NORMS, TaskModel, falls_back
from diurna.tasks.affect.scoring import Outputs
from diurna.tasks.affect.training import Trained, Trainer

# A trial fit leaves two folds out.
LEAST_FOLDS = 3


@dataclass(frozen=True)
class TaskFit:
    """`models` has the one fitted without each fold, and last that of everyone. `trained` leaves out the fallbacks."""

    models: list[TaskModel]
    outputs: dict[NormKind, Outputs]
    trained: dict[NormKind, Trained]


def fit_task(trainer: Trainer, fold: Ints, labels: list[str]) -> TaskFit:
    """A fallback is of the first and simplest kind of model. The full model learns from the windows that are left."""
    fallbacks, data = {}, trainer.data
    for sensors in _fallback_sensors(data.windowing.sensors):
        if part := _trainer_of(data.with_sensors(sensors), trainer, fold):
            candidates = {norm: part.candidates(norm) for norm in NORMS}
            simplest = {norm: [one for one in some if one.model == some[0].model] for norm, some in candidates.items()}
            trained = {norm: part.train(simplest[norm], fold) for norm in NORMS}
            fallbacks[sensors[0]] = _assemble(part, trained, labels, {})
    has = {sensor: has_sensor(data.windows, sensor) for sensor in data.windowing.sensors}
    left = data.windows["trains"] & ~np.any([falls_back(has, sensor) for sensor in fallbacks], axis=0)
    full = _trainer_of(replace(data, windows=data.windows.assign(trains=left)), trainer, fold) or trainer
    return _assemble(full, {norm: full.train(full.candidates(norm), fold) for norm in NORMS}, labels, fallbacks)


def _trainer_of(data: Labelled, like: Trainer, fold: Ints) -> Trainer | None:
    """None if too few people or labels are left to train on."""
    part = Trainer(data, like.targets, like.n_labels, like.settings, like.estimator)
    enough = len(np.unique(fold[part.trains])) >= LEAST_FOLDS and len(np.unique(part.targets[part.trains])) > 1
    return part if enough else None


def fit_heart_rate(trainer: Trainer, fold: Ints, labels: list[str]) -> TaskFit:
    return _assemble(trainer, {norm: trainer.train(trainer.rate_candidates(norm), fold) for norm in NORMS}, labels, {})


def _fallback_sensors(sensors: tuple[Sensor, ...]) -> Iterator[tuple[Sensor, ...]]:
    if "beats" in sensors and len(sensors) > 1:
        yield ("beats",)
        if "conductance" in sensors:
            yield tuple(sensor for sensor in sensors if sensor not in ("beats", "pulse"))


def _assemble(
    trainer: Trainer, trained: dict[NormKind, Trained], labels: list[str], fallbacks: Mapping[Sensor, TaskFit]
) -> TaskFit:
    heads = zip(*([*trained[norm].heads, trained[norm].final] for norm in NORMS), strict=True)
    models = [
        TaskModel(
            labels,
            dict(zip(NORMS, pair, strict=True)),
            trainer.data.windowing,
            {sensor: fit.models[turn] for sensor, fit in fallbacks.items()},
        )
        for turn, pair in enumerate(heads)
    ]
    outputs = {norm: Outputs(one.outputs.copy(), one.usual.copy()) for norm, one in trained.items()}
    for fit, (_, rows) in zip(fallbacks.values(), models[-1].fallback_rows(trainer.data.windows), strict=True):
        for norm, ours in outputs.items():
            ours.given[rows], ours.usual[rows] = fit.outputs[norm].given[rows], fit.outputs[norm].usual[rows]
    return TaskFit(models, outputs, trained)
