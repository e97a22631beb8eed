"""The ways in which `models.panel` looks back, for one person with a row for every calendar day."""

import numpy as np
from onnx import TensorProto, helper

from diurna.workflows.graphs.graph import Tensor


def days_back(values: Tensor, days: int) -> Tensor:
    return values.pad(days, 0)[:-days]


def earlier_sums(values: Tensor, half_life: float = np.inf) -> Tensor:
    if half_life == np.inf:
        return values.filled().op("CumSum", np.array(0), exclusive=1)
    kept = 1 - values.known * (1 - (0.5 ** (1 / half_life) if half_life else 0))
    steps = [("Identity", ["sum"], "before"), ("Mul", ["sum", "kept"], "faded"), ("Add", ["faded", "added"], "after")]
    inputs, outputs = (
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in names]
        for names in (("sum", "kept", "added"), ("after", "before"))
    )
    nodes = [helper.make_node(kind, given, [result]) for kind, given, result in steps]
    body = helper.make_graph(nodes, "day", inputs, outputs)
    return (kept[0] * 0).op("Scan", kept, values.filled(), results=2, result=1, body=body, num_scan_inputs=2)


def earlier_counts(values: Tensor, half_life: float = np.inf) -> Tensor:
    return earlier_sums(values * 0 + 1, half_life)


def earlier_means(values: Tensor, half_life: float) -> Tensor:
    return earlier_sums(values, half_life) / earlier_counts(values, half_life)


def latest(values: Tensor) -> Tensor:
    return earlier_means(values, 0)
