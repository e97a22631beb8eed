"""One training step that reads the samples twice and never builds their reconstruction.

With W a minute's weights, h its last hidden layer and x its samples, |W'h - x|² = h'(WW')h - 2h'(Wx) + |x|².
Wx is the product that the encoder needs anyway, WW' is tiny, and |x|² has no gradient.
"""

from contextlib import AbstractContextManager

import torch
from torch import Tensor
from torch.optim.adam import adam

from diurna.core.threads import torch_threads
from diurna.models.autoencoder.network import DayNetwork, Inputs, Shift


def _one_thread() -> AbstractContextManager[None]:
    """Threads change the order of the inner layers' sums, and training turns that rounding into another model.

    The large products can keep their threads, which each take whole minutes.
    """
    return torch_threads(1)


@torch.no_grad()
def explained_squares(network: DayNetwork, inputs: Inputs) -> float:
    """By how much the squared error of the recorded minutes is below their sum of squares."""
    weight, projected = network.minute_weight, network.project(inputs)
    gram = weight @ weight.mT
    with _one_thread():
        hidden = network.expand(network.encode(projected, inputs)) * inputs.present[:, None]
        return float((hidden * torch.baddbmm(projected, gram, hidden, beta=2, alpha=-1)).sum())


def set_gradients(network: DayNetwork, inputs: Inputs, noise: Tensor, shift: Shift) -> None:
    """Give each parameter its gradient of the recorded minutes' squared error, averaged over the days."""
    weight = network.minute_weight
    # The one large gradient is worked out by hand, into the same memory at every step.
    gradient = torch.empty_like(weight) if weight.grad is None else weight.grad
    network.zero_grad()
    with torch.no_grad():
        projected, gram = network.project(inputs), weight @ weight.mT
    factor = 2 / len(noise)
    with _one_thread():
        code = network.encode(projected.requires_grad_(), inputs, shift)
        hidden = network.expand(code + noise, shift) * inputs.present[:, None]
        slopes = torch.baddbmm(projected.detach(), gram, hidden.detach(), beta=-factor, alpha=factor)
        # `hidden.backward(slopes)` would import SymPy, which takes longer than a small study's training.
        torch.dot(hidden.ravel(), slopes.ravel()).backward()
    with torch.no_grad():
        assert projected.grad is not None
        torch.bmm(projected.grad.sub_(hidden, alpha=factor), inputs.samples, out=gradient)
        weight.grad = gradient.baddbmm_(hidden @ hidden.mT, weight, alpha=factor)


class Adam:
    """PyTorch's fused Adam, with its state as named tensors that a checkpoint can hold.

    `torch.optim.Adam` itself would import the compiler, which takes longer than a small study's training.
    """

    def __init__(self, network: DayNetwork, weight_decay: float) -> None:
        self.parameters = dict(network.named_parameters())
        self.weight_decay = weight_decay
        self.state: dict[str, Tensor] = {}
        for name, values in self.parameters.items():
            self.state[f"mean.{name}"] = torch.zeros_like(values)
            self.state[f"square.{name}"] = torch.zeros_like(values)
            self.state[f"steps.{name}"] = torch.zeros((), device=values.device)

    @torch.no_grad()
    def step(self, rate: float | Tensor, minute_rate: float | Tensor) -> None:
        """`minute_rate` is the learning rate of the parameters that each belong to one minute."""
        for in_minute_layer, learning_rate in ((False, rate), (True, minute_rate)):
            names = [name for name in self.parameters if name.startswith("minute_") == in_minute_layer]
            values: list[Tensor] = [self.parameters[name] for name in names]
            gradients = [value.grad for value in values if value.grad is not None]
            means, squares, steps = ([self.state[f"{part}.{n}"] for n in names] for part in ("mean", "square", "steps"))
            adam(
                values,
                gradients,
                means,
                squares,
                [],
                steps,
                fused=True,
                amsgrad=False,
                beta1=0.9,
                beta2=0.999,
                lr=learning_rate,
                weight_decay=self.weight_decay,
                eps=1e-8,
                maximize=False,
            )
