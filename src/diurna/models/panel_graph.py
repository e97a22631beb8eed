"""A panel inside an ONNX graph: one person, with a row for every calendar day.

The array API has no loop, so these few ways of looking back are all that is written a second time.
"""

from collections.abc import Callable, Mapping, Sequence

import ndonnx as ndx
import numpy as np
import onnx.parser
import pandas as pd
import spox
import spox.opset.ai.onnx.v21 as op
from spox.opset.ai.onnx.v17 import compress, gather

from diurna.core.arrays import Array, fill_missing
from diurna.models.panel import Panel
from diurna.study.covariates import Covariate, bend


class GraphPanel(Panel):
    """`values` is (days, `names`) for the days before `date`, which becomes one more row, of which nothing is known."""

    xp = ndx

    def __init__(self, person: str | None, date: Array, names: Sequence[str], values: Array, profile: Array) -> None:
        self.person, self.people, self.profiles = np.zeros(1, int), pd.Index([person or ""]), pd.DataFrame()
        self._places: Mapping[str, int] = {name: at for at, name in enumerate(names)}
        self._values, self._profile = _padded(values, 0, 1, np.nan), profile
        rows = self._values.dynamic_shape[0]
        self.day = ndx.astype(date, ndx.int64) + ndx.arange(1, rows + 1, dtype=ndx.int64) - rows

    def columns(self, names: Sequence[str]) -> Array:
        return ndx.take(self._values, ndx.asarray([self._places[name] for name in names]), axis=1)

    def traits(self, covariates: Sequence[Covariate]) -> Array:
        return bend(self._profile[None, :], covariates)

    def days_back(self, values: Array, days: int, filler: float = np.nan) -> Array:
        return _padded(values, days, 0, filler)[:-days, ...]

    def count_earlier(self, counted: Array) -> Array:
        ones = ndx.astype(counted, ndx.float64)
        return ndx.cumulative_sum(ones) - ones

    def latest(self, values: Array) -> Array:
        count = self.count_earlier(~ndx.isnan(values))
        return ndx.where(count > 0, _known_at(values, count), np.nan)

    def earlier_sums(self, values: Array, half_life: float = np.inf) -> Array:
        missing = ndx.isnan(values)
        kept, added = ndx.where(missing, 1.0, ndx.asarray(0.5 ** (1 / half_life))), ndx.where(missing, 0.0, values)
        return _scan("faded = Mul(state, kept) after = Add(faded, added)", 0.0, kept=kept, added=added)

    def earlier_highest(self, values: Array, floor: float) -> Array:
        return _scan("after = Max(state, value)", floor, value=fill_missing(values, floor))

    def rolling(self, values: Array, count: int, summarise: Callable[[Array, Array], Array]) -> Array:
        places = self.count_earlier(~ndx.isnan(values))[:, None] - np.arange(float(count))
        window = _known_at(values, ndx.clip(places, 0.0))
        return fill_missing(summarise(window, ndx.astype(places > 0, ndx.float64)))

    def any_row(self, flags: Array) -> Array:
        return ndx.sum(ndx.astype(flags, ndx.float64), keepdims=True) > 0


def _padded(values: Array, before: int, after: int, filler: float) -> Array:
    pads = op.const([before, after] if values.ndim == 1 else [before, 0, after, 0])
    return ndx.asarray(op.pad(values.unwrap_spox(), pads, op.const(np.float64(filler))))


def _known_at(values: Array, places: Array) -> Array:
    """The values at these places, counted from 1 among those that are not NaN. Place 0 gives zero."""
    padded = _padded(values, 1, 0, 0.0)
    known = compress(padded.unwrap_spox(), (~ndx.isnan(padded)).unwrap_spox(), axis=0)
    return ndx.asarray(gather(known, ndx.astype(places, ndx.int64).unwrap_spox()))


def _scan(step: str, start: float, **columns: Array) -> Array:
    """The state before each row. `step` is ONNX text that takes `state` and a row of `columns` to the state `after`.

    It is text because spox's own `scan` gives its body the wrong types.
    """
    first, ndim = next((name, values.ndim) for name, values in columns.items())
    rows, row = (f"double[{','.join('?' * rank)}]" if rank else "double" for rank in (ndim, ndim - 1))
    model = onnx.parser.parse_model(f"""<ir_version: 10, opset_import: ["" : 21]>
        scan (double start, {", ".join(f"{rows} all_{name}" for name in columns)}) => ({rows} states) {{
            shape = Shape<start = 1>(all_{first})
            first = Expand(start, shape)
            last, states = Scan<
                num_scan_inputs = {len(columns)},
                body = day ({", ".join(f"{row} {name}" for name in ["state", *columns])})
                    => ({row} after, {row} before) {{{step} before = Identity(state)}}
            >(first, {", ".join(f"all_{name}" for name in columns)})
        }}""")
    inputs = (values.unwrap_spox() for values in columns.values())
    return ndx.asarray(spox.inline(model)(op.const(np.float64(start)), *inputs)["states"])
