"""Writing an ONNX graph in NumPy's notation. Everything is float32, and NaN is missing, as a phone's runtime likes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from diurna.core.version import __version__

OPSET = 18
END = np.iinfo(np.int64).max


class Graph:
    """An ONNX graph and, in `inputs` and `outputs`, what an engineer must know to use it."""

    def __init__(self, **about: Any) -> None:
        self.about = about
        self.inputs: dict[str, dict[str, Any]] = {}
        self.outputs: dict[str, dict[str, Any]] = {}
        self._nodes: list[onnx.NodeProto] = []
        self._constants: dict[tuple[Any, ...], TensorProto] = {}

    def input(self, name: str, shape: Sequence[int | str], **about: Any) -> "Tensor":
        self.inputs[name] = {"shape": list(shape), **about}
        return Tensor(self, name)

    def output(self, name: str, value: "Tensor", shape: Sequence[int], **about: Any) -> None:
        self.outputs[name] = {"shape": list(shape), **about}
        self._nodes.append(helper.make_node("Identity", [value.reshape(*shape).name], [name]))

    def op(self, kind: str, *inputs: Any, results: int = 1, result: int = 0, **attributes: Any) -> "Tensor":
        """One of an operator's results. Lists and integer arrays are indices, and other constants are numbers."""
        names = [one.name if isinstance(one, Tensor) else self._constant(one) for one in inputs]
        outputs = [f"t{len(self._nodes)}_{number}" for number in range(results)]
        self._nodes.append(helper.make_node(kind, names, outputs, **attributes))
        return Tensor(self, outputs[result])

    def _constant(self, value: Any) -> str:
        is_index = isinstance(value, list) or (isinstance(value, np.ndarray) and value.dtype.kind in "iu")
        array = np.asarray(value, np.int64 if is_index else np.float32)
        key = (is_index, array.shape, array.tobytes())
        if key not in self._constants:
            self._constants[key] = numpy_helper.from_array(array, f"c{len(self._constants)}")
        return self._constants[key].name

    def to_onnx(self) -> onnx.ModelProto:
        inputs, outputs = (
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, about["shape"]) for name, about in ends.items()]
            for ends in (self.inputs, self.outputs)
        )
        graph = helper.make_graph(self._nodes, "diurna", inputs, outputs, list(self._constants.values()))
        return helper.make_model_gen_version(
            graph, opset_imports=[helper.make_opsetid("", OPSET)], producer_name="diurna", producer_version=__version__
        )


def _binary(kind: str, swapped: bool = False) -> "Callable[[Tensor, Any], Tensor]":
    return lambda self, other: self.graph.op(kind, *((other, self) if swapped else (self, other)))


@dataclass(frozen=True, eq=False)
class Tensor:
    """A value in a graph. A comparison gives flags, which `number` turns into 0 and 1."""

    graph: Graph
    name: str

    # Makes NumPy leave `array * tensor` to us.
    __array_ufunc__ = None
    __add__ = __radd__ = _binary("Add")
    __mul__ = __rmul__ = _binary("Mul")
    __sub__, __rsub__ = _binary("Sub"), _binary("Sub", swapped=True)
    __truediv__, __rtruediv__ = _binary("Div"), _binary("Div", swapped=True)
    __matmul__, __rmatmul__ = _binary("MatMul"), _binary("MatMul", swapped=True)
    __pow__, __and__, equals = _binary("Pow"), _binary("And"), _binary("Equal")
    __lt__, __le__ = _binary("Less"), _binary("LessOrEqual")
    __gt__, __ge__ = _binary("Greater"), _binary("GreaterOrEqual")

    def op(self, kind: str, *others: Any, **attributes: Any) -> "Tensor":
        return self.graph.op(kind, self, *others, **attributes)

    def __getitem__(self, key: Any) -> "Tensor":
        """By whole numbers, slices with no step, and None."""
        result, axis = self, 0
        for part in key if isinstance(key, tuple) else (key,):
            if part is None:
                result = result.op("Unsqueeze", [axis])
            elif not isinstance(part, slice):
                result = result.take(np.array(part), axis)
                continue
            elif part != slice(None):
                result = result.op("Slice", [part.start or 0], [END if part.stop is None else part.stop], [axis])
            axis += 1
        return result

    def take(self, places: Any, axis: int = 0) -> "Tensor":
        return self.op("Gather", places.index if isinstance(places, Tensor) else places, axis=axis)

    def reshape(self, *shape: int) -> "Tensor":
        return self.op("Reshape", list(shape))

    def transpose(self, *order: int) -> "Tensor":
        return self.op("Transpose", perm=order)

    def pad(self, before: int, after: int, value: float = np.nan) -> "Tensor":
        """With more rows at either end."""
        return self.op("Pad", [before, after], np.array(value, float), [0])

    @property
    def number(self) -> "Tensor":
        return self.op("Cast", to=TensorProto.FLOAT)

    @property
    def index(self) -> "Tensor":
        return self.op("Cast", to=TensorProto.INT64)

    @property
    def known(self) -> "Tensor":
        """1 where there is a value, and 0 where it is missing."""
        return 1 - self.op("IsNaN").number

    def where(self, condition: "Tensor", otherwise: Any = np.nan) -> "Tensor":
        return condition.op("Where", self, otherwise)

    def filled(self, value: Any = 0.0) -> "Tensor":
        return self.op("IsNaN").op("Where", value, self)

    def clip(self, low: Any = -np.inf, high: Any = np.inf) -> "Tensor":
        # ONNX leaves open what Clip, Min and Max do with NaN. Here it stays NaN.
        return self.op("Less", low).op("Where", low, self.op("Greater", high).op("Where", high, self))

    def sum(self, axis: int, keep: bool = False) -> "Tensor":
        return self.op("ReduceSum", [axis], keepdims=keep)

    def mean(self, axis: int, keep: bool = False) -> "Tensor":
        """Of the known values, and NaN if there are none. The same goes for `highest` and `lowest`."""
        return self.filled().sum(axis, keep) / self.known.sum(axis, keep)

    def highest(self, axis: int, keep: bool = False) -> "Tensor":
        return self.filled(-np.inf).op("ReduceMax", [axis], keepdims=keep).where(self.known.sum(axis, keep) > 0)

    def lowest(self, axis: int, keep: bool = False) -> "Tensor":
        return 0 - (0 - self).highest(axis, keep)

    def row_numbers(self) -> "Tensor":
        """0, 1, 2 and so on, for each row."""
        return self.graph.op("Range", 0, self.op("Shape")[0].number, 1)


def join(parts: Sequence[Tensor], axis: int = 0) -> Tensor:
    return parts[0].op("Concat", *parts[1:], axis=axis)


def total(parts: Sequence[Tensor]) -> Tensor:
    return parts[0].op("Sum", *parts[1:])


def solve(matrices: Tensor, targets: Tensor, size: int) -> Tensor:
    """ONNX has no solver. Gauss-Jordan needs no pivoting for these (case, size, size), which are positive definite."""
    system = join([matrices, targets[:, :, None]], 2)
    for at, unit in enumerate(np.eye(size)[:, :, None]):
        row, column = system[:, at : at + 1], system[:, :, at : at + 1]
        row = row / row[:, :, at : at + 1]
        system = (system - column * row) * (1 - unit) + row * unit
    return system[:, :, size]


def lstm(steps: Tensor, arrays: dict[str, Any], prefix: str) -> Tensor:
    """The last output (case, unit) of the `torch.nn.LSTM` whose state is in `arrays`, for (step, case, input)."""
    for layer in range(sum(name.startswith(f"{prefix}weight_ih") for name in arrays)):
        # PyTorch orders the gates input, forget, cell, output; ONNX input, output, forget, cell.
        weights, recurrent, *biases = (
            np.concatenate([np.split(arrays[f"{prefix}{name}_l{layer}"], 4)[gate] for gate in (0, 3, 1, 2)])[None]
            for name in ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
        )
        steps = steps.op("LSTM", weights, recurrent, np.hstack(biases), hidden_size=recurrent.shape[2])[:, 0]
    return steps[-1]
