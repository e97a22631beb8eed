"""The encoder's layers. Training runs them on PyTorch's tensors, a forecast on NumPy's arrays, which spares it
PyTorch's import, and an export on ndonnx's.

Hidden arrays are (minute or frame, unit, day), so that the minutes of a frame join without a copy.
"""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from diurna.core.arrays import Array, Floats, matmul, namespace
from diurna.core.local_time import MINUTES_PER_DAY
from diurna.models.autoencoder.days import Batch
from diurna.models.autoencoder.options import FRAMES, LSTM_LAYERS, Options


def layer_codes(
    weights: Mapping[str, Array],
    options: Options,
    projected: Array,
    present: Array,
    operations: Any,
    lstm: Callable[[Array], Array],
    shift: Callable[[Array], Array] = lambda minutes: minutes,
) -> Array:
    """What the layers add to the codes (day, feature).

    `projected` (minute, unit, day) is each minute's samples times its weights, and `present` (minute, day) is 1 or 0.
    `operations` is `torch` or `PlainOperations`. `lstm` takes (frame, day, unit) to its last state, and `shift` moves
    the minutes in training. A GPU replays this, so it must make no array of its own and read no value of one.
    """
    samples_per_minute, days = weights["minute_weight"].shape[2], projected.shape[2]
    hidden = operations.relu(operations.add(weights["minute_in_bias"], projected, alpha=1 / samples_per_minute))
    hidden = operations.reshape(shift(hidden * present[:, None, :]), (FRAMES, -1, days))
    scale = 4 / (MINUTES_PER_DAY // FRAMES * options.minute_width) ** 0.75
    hidden = operations.relu(operations.baddbmm(weights["frame_in_bias"], weights["frame_weight"], hidden, alpha=scale))
    hidden = operations.baddbmm(weights["inner_bias"], weights["inner_weight"], hidden)
    if options.kind == "temporal":
        return lstm(operations.relu(hidden).mT) * weights["code_gain"]
    # The static code has no ReLU: with two units a frame, one dead unit would be a constant feature.
    return operations.reshape(hidden, (-1, days)).mT * weights["code_gain"]


def plain_codes(weights: Mapping[str, Floats], options: Options, batch: Batch) -> Array:
    """`layer_codes` without PyTorch."""
    xp = namespace(batch.samples)
    projected = matmul(xp.permute_dims(batch.samples, (1, 0, 2)), weights["minute_weight"][:, :-1].mT).mT
    present = xp.astype(~xp.isnan(batch.levels), projected.dtype).mT
    return layer_codes(weights, options, projected, present, PlainOperations, partial(plain_lstm, weights))


class PlainOperations:
    """PyTorch's functions of the same names, for NumPy's and ndonnx's arrays."""

    @staticmethod
    def add(bias: Floats, values: Array, alpha: float) -> Array:
        return values * alpha + bias

    @staticmethod
    def baddbmm(bias: Floats, weight: Floats, values: Array, alpha: float = 1) -> Array:
        return matmul(values.mT, weight.mT).mT * alpha + bias

    @staticmethod
    def relu(values: Array) -> Array:
        return namespace(values).maximum(values, 0.0)

    @staticmethod
    def reshape(values: Array, shape: tuple[int, ...]) -> Array:
        return namespace(values).reshape(values, shape)


def plain_lstm(weights: Mapping[str, Floats], inputs: Array) -> Array:
    """The last state of `torch.nn.LSTM`: the gates are input, forget, cell and output, and the states start at zero."""
    xp, names = namespace(inputs), ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
    for layer in range(LSTM_LAYERS):
        from_input, from_state, *biases = (weights[f"encoder.{name}_l{layer}"] for name in names)
        width, driven = from_state.shape[1], matmul(inputs, from_input.T) + sum(biases)
        cell, states = 0.0, list[Array]()
        for frame in range(FRAMES):
            gates = driven[frame, ...] + matmul(states[-1], from_state.T) if states else driven[frame, ...]
            # The logistic function, which in this form cannot overflow.
            opened = 0.5 + 0.5 * xp.tanh(0.5 * gates)
            cell = opened[:, width : 2 * width] * cell + opened[:, :width] * xp.tanh(gates[:, 2 * width : 3 * width])
            states.append(opened[:, 3 * width :] * xp.tanh(cell))
        inputs = xp.stack(states)
    return states[-1]
