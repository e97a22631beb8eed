"""The one training loop for every network: it records each epoch, keeps the best, and can be resumed."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor, nn

from diurna.core.arrays import Array, Floats, namespace
from diurna.core.threads import most_threads, torch_threads

Measure = Callable[[], Mapping[str, float]]


@dataclass
class TrainingState:
    """How far a training has come. Epoch 0 stands for the weights before it."""

    epochs_done: int = 0
    best_epoch: int = 0
    best_loss: float = math.inf
    best_weights: dict[str, Floats] = field(default_factory=dict)
    by_epoch: dict[str, list[float]] = field(default_factory=dict)
    """The columns of a table with a row for each `epoch` that was recorded."""

    def record(self, figures: Mapping[str, float]) -> None:
        for name, value in {"epoch": self.epochs_done, **figures}.items():
            self.by_epoch.setdefault(name, []).append(float(value))


def train(
    network: nn.Module,
    epochs: Iterable[int],
    train_epoch: Callable[[int], None],
    validation_loss: Callable[[], float] | None = None,
    patience: float = math.inf,
    state: TrainingState | None = None,
    after_epoch: Callable[[TrainingState], None] | None = None,
    measure: Measure | None = None,
) -> TrainingState:
    """Run `epochs`, which count from 0, until `patience` of them in a row bring no lower validation loss.

    The network ends with the weights of the best epoch, or of the last if there is no `validation_loss`.
    That loss is recorded after each epoch or, in its place, what `measure` gives.
    """
    state = state or TrainingState()
    with torch_threads(most_threads.get()):
        for epoch in epochs:
            if state.epochs_done - state.best_epoch >= patience:
                break
            network.train()
            train_epoch(epoch)
            network.eval()
            state.epochs_done = epoch + 1
            loss = validation_loss() if validation_loss else -epoch
            if measure:
                state.record(measure())
            elif validation_loss:
                state.record({"validation_loss": loss})
            if loss < state.best_loss or not state.best_weights:
                state.best_loss, state.best_epoch, state.best_weights = loss, state.epochs_done, weights_of(network)
            if after_epoch:
                after_epoch(state)
    network.zero_grad()
    load_weights(network, state.best_weights)
    return state


def descend(optimiser: torch.optim.Optimizer, losses: Iterable[Tensor]) -> None:
    """One step down each batch's loss. `losses` must compute each loss only when it is asked for."""
    for loss in losses:
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()


def apply_network(network: nn.Module, *inputs: Array) -> Array:
    """A network's output for NumPy's arrays or, for ndonnx's, inside an ONNX graph. It computes in float32."""
    if namespace(inputs[0]) is not np:
        from diurna.models.graph import inline_network

        return inline_network(network, *inputs)
    with torch.no_grad():
        return network(*(torch.as_tensor(values, dtype=torch.float32) for values in inputs)).numpy()


def training_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def weights_of(network: nn.Module) -> dict[str, Floats]:
    return {name: values.cpu().numpy().copy() for name, values in network.state_dict().items()}


def load_weights(network: nn.Module, weights: Mapping[str, Floats]) -> None:
    network.load_state_dict({name: torch.tensor(weights[name]) for name in network.state_dict()})
