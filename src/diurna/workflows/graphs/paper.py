"""`models.paper_forecaster` as a graph: one row of the multitask model's weights, or the attention LSTM."""

from typing import TYPE_CHECKING

import numpy as np

from diurna.models.paper_forecaster import PaperForecaster
from diurna.workflows.graphs.earlier import days_back
from diurna.workflows.graphs.graph import Tensor, join

if TYPE_CHECKING:
    from diurna.models.attention_lstm import AttentionLSTM

# No task has this name, so the model gives it the mean of all tasks.
ANYONE = ""


def own_task(model: PaperForecaster, person: str | None) -> str:
    """The task whose weights go to this person. It is never one from which another person's can be read."""
    if model.groups_:
        groups = model.groups_.groups_
        group = groups.get(person or "")
        return ANYONE if group is None or list(groups.values()).count(group) == 2 else str(group)
    return person or ANYONE


def paper_forecasts(model: PaperForecaster, person: str | None, day: Tensor, sensors: Tensor | None) -> Tensor:
    task = own_task(model, person)
    fallback = day * 0 + model.task_means_.get(task, model.mean_)
    if sensors is None:
        return fallback
    low, high, mean = np.array(list(model.ranges_.values())).T
    window = join([days_back(sensors, back)[:, None] for back in range(model.settings.days, 0, -1)], 1)
    usable = window[:, -1].known.sum(1) > 0
    window = ((window.filled(window.mean(1, keep=True).filled(mean)) - low) / (high - low)).clip(0, 1)
    if model.network_:
        return _attention_lstm(model.network_, window).where(usable, fallback)
    assert model.linear_ is not None
    weights, intercepts = model.linear_.weights_for([task])
    forecasts: Tensor = window.op("Flatten") @ weights[0] + intercepts
    return forecasts.where(usable, fallback)


def _attention_lstm(model: "AttentionLSTM", days: Tensor) -> Tensor:
    arrays = {name: tensor.numpy() for name, tensor in model.network_.state_dict().items()}
    steps, width = model.shape_[0], model.width
    for layer in ("layers.0.", "layers.2."):
        mean, variance = (arrays[f"{layer}normalise.running_{name}"].reshape(steps, -1) for name in ("mean", "var"))
        scale = arrays[f"{layer}scale"] / np.sqrt(variance + model.network_.get_submodule(f"{layer}normalise").eps)
        projected = (days @ arrays[f"{layer}project.weight"].T - mean) * scale + arrays[f"{layer}shift"]
        hidden = cell = projected[:, 0, :width] * 0
        states = []
        for step in range(steps):
            gates = projected[:, step] + hidden @ arrays[f"{layer}recur.weight"].T
            enter, keep, content, leave = (gates[:, at * width : (at + 1) * width] for at in range(4))
            cell = keep.op("Sigmoid") * cell + enter.op("Sigmoid") * content.op("Tanh")
            hidden = leave.op("Sigmoid") * cell.op("Tanh")
            states.append(hidden[:, None])
        days = join(states, 1)
    importance = (days @ arrays["importance.0.weight"].T + arrays["importance.0.bias"]).op("Tanh")
    attention = (importance @ arrays["importance.2.weight"].T).op("Softmax", axis=1)
    standard: Tensor = (attention * days).sum(1) @ arrays["dense.1.weight"][0] + arrays["dense.1.bias"]
    return standard * float(model.spread_) + float(model.centre_)
