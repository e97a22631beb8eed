"""ONNX graphs, written by running a model's own code on symbolic arrays, or by exporting its network from PyTorch."""

import logging
import warnings
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np
import onnx
import spox
import spox._future
from onnx import TensorProto, numpy_helper
from spox.opset.ai.onnx import v21

from diurna.core.arrays import Array
from diurna.core.version import __version__

# Without ONNX Runtime, ndonnx warns that it works out constants with ONNX's own evaluator. That one is faster here.
with warnings.catch_warnings(action="ignore"):
    import ndonnx as ndx
spox._future.set_value_prop_backend(spox._future.ValuePropBackend.REFERENCE)

if TYPE_CHECKING:
    from torch import nn

OPSET = 18
MOST_SHARED_VALUES = 64
PROFILE = (
    "The person's profile, as in people.csv. A column with `equals` is 1 if the `field` has that value, and 0 if it "
    "has another."
)


def _share_constants(new_constant: Callable[..., spox.Var]) -> Callable[..., spox.Var]:
    """Half of the nodes that ndonnx asks for are the same few numbers, and spox takes half a millisecond for each."""

    @lru_cache(1024)
    def shared(content: bytes, dtype: np.dtype[Any], shape: tuple[int, ...]) -> spox.Var:
        return new_constant(value=np.frombuffer(content, dtype).reshape(shape))

    def constant(value: np.ndarray | None = None, **other: Any) -> spox.Var:
        if value is None or value.dtype.kind not in "bif" or value.size > MOST_SHARED_VALUES:
            return new_constant(value=value, **other)
        return shared(value.tobytes(), value.dtype, value.shape)

    return constant


v21.constant = _share_constants(v21.constant)


class Graph:
    """An ONNX graph and, in `about`, `inputs` and `outputs`, what an engineer must know to use it.

    Its arrays are float64 while it is written, as NumPy's are. The file holds float32, which phones' runtimes expect.
    """

    def __init__(self, **about: Any) -> None:
        self.about = about
        self.inputs: dict[str, dict[str, Any]] = {}
        self.outputs: dict[str, dict[str, Any]] = {}
        self._arrays: dict[str, Array] = {}

    def input(self, name: str, shape: Sequence[int | str], **about: Any) -> Array:
        """A name in `shape` stands for a length that is free. NaN is missing."""
        self.inputs[name] = {"shape": list(shape), **about}
        self._arrays[name] = ndx.argument(shape=tuple(shape), dtype=ndx.float64)
        return self._arrays[name]

    def output(self, name: str, value: Array, shape: Sequence[int], **about: Any) -> None:
        self.outputs[name] = {"shape": list(shape), **about}
        self._arrays[name] = ndx.reshape(value, tuple(shape))

    def to_onnx(self) -> onnx.ModelProto:
        inputs, outputs = ({name: self._arrays[name] for name in ends} for ends in (self.inputs, self.outputs))
        model = ndx.build(inputs, outputs)
        _to_float32(model.graph)
        model = onnx.version_converter.convert_version(model, OPSET)
        _strip(model.graph, {name: name for name in ["", *self.inputs, *self.outputs]})
        model.ir_version = onnx.helper.find_min_ir_version_for(model.opset_import)
        model.producer_name, model.producer_version = "diurna", __version__
        return model


def inline_network(network: "nn.Module", *inputs: Array) -> Array:
    """The first output of a PyTorch network inside a graph. Only the first axis of the inputs may be free."""
    import torch

    # PyTorch would take a free axis for a fixed one if the example had only one row.
    example = tuple(torch.zeros(one.shape[0] or 2, *one.shape[1:]) for one in inputs)
    free = tuple(None if one.shape[0] else {0: torch.export.Dim.DYNAMIC} for one in inputs)
    # The exporter reports on its own internals, which nobody who exports a model can act on.
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(network.eval(), example, dynamo=True, dynamic_shapes=free, verbose=False)
    assert program is not None
    outputs = spox.inline(program.model_proto)(*(ndx.astype(one, ndx.float32).unwrap_spox() for one in inputs))
    return ndx.astype(ndx.asarray(next(iter(outputs.values()))), ndx.float64)


def _strip(graph: onnx.GraphProto, names: dict[str, str]) -> None:
    """Drop PyTorch's notes, which hold paths on this machine, and number the values, whose names outweigh a model."""

    def short(name: str) -> str:
        return names.setdefault(name, str(len(names)))

    del graph.value_info[:]
    for value in [*graph.input, *graph.output, *graph.initializer]:
        value.name = short(value.name)
    for node in graph.node:
        node.ClearField("name")
        node.ClearField("metadata_props")
        node.input[:], node.output[:] = [*map(short, node.input)], [*map(short, node.output)]
        for attribute in node.attribute:
            if attribute.HasField("g"):
                _strip(attribute.g, names)


def _to_float32(graph: onnx.GraphProto) -> None:
    attributes = [attribute for node in graph.node for attribute in node.attribute]
    for tensor in [*graph.initializer, *(attribute.t for attribute in attributes)]:
        if tensor.data_type == TensorProto.DOUBLE:
            tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor).astype(np.float32), tensor.name))
    for value in [*graph.input, *graph.output, *graph.value_info]:
        if value.type.tensor_type.elem_type == TensorProto.DOUBLE:
            value.type.tensor_type.elem_type = TensorProto.FLOAT
    for attribute in attributes:
        if attribute.name == "to" and attribute.i == TensorProto.DOUBLE:
            attribute.i = TensorProto.FLOAT
        if attribute.HasField("g"):
            _to_float32(attribute.g)
