"""The size of each exported graph, and its latency in ONNX Runtime on one thread: `python -m benchmarks.export`."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnxruntime

import diurna
from benchmarks.harness import best_seconds, main
from diurna.core.local_time import MINUTES_PER_DAY
from diurna.models.autoencoder.graph import encoder_graph
from diurna.models.autoencoder.linear import principal_shapes
from diurna.models.autoencoder.model import DayModel
from diurna.models.autoencoder.options import Options
from diurna.models.scaling import Scaler
from diurna.models.training import weights_of
from diurna.workflows.stored_model import StudyModel

# Lengths of the inputs that may have any: a year of history, and a window's beats.
LENGTHS = {"days": 365, "beats": 110}
FEW_FOLDS = {"affect": {"folds": 3}, "screen": {"folds": 2}}


def measure() -> dict:
    """The default models of a small simulated study, and the largest encoder."""
    with TemporaryDirectory() as temporary:
        study, out = Path(temporary, "study"), Path(temporary, "export")
        diurna.simulate_study(study, people=16, days=28)
        diurna.export(StudyModel.from_results(diurna.run(study, settings=FEW_FOLDS)), out)
        write_raw_encoder(out / "encoder at 8 Hz.onnx")
        return {path.name: measure_graph(path) for path in sorted(out.glob("*.onnx"))}


def write_raw_encoder(path: Path) -> None:
    """With random weights: size and latency do not depend on training."""
    rng, options = np.random.default_rng(0), Options()
    shapes = principal_shapes(rng.normal(size=(64, MINUTES_PER_DAY)).astype(np.float32), options.n_features)
    model = DayModel(options, 8 * 60, Scaler(0, 1), shapes)
    model = replace(model, weights=weights_of(model.new_network()))
    path.write_bytes(encoder_graph(model, "eda_us", list(map(str, model.kept))).to_onnx().SerializeToString())


def measure_graph(path: Path) -> dict:
    options, rng = onnxruntime.SessionOptions(), np.random.default_rng(0)
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    shapes = {one.name: [LENGTHS.get(length, length) for length in one.shape] for one in session.get_inputs()}
    inputs = {name: rng.uniform(1, 2, shape).astype(np.float32) for name, shape in shapes.items()}
    latency_s = best_seconds(partial(session.run, None, inputs), budget_s=1)
    return {"size_kb": round(path.stat().st_size / 1000, 1), "latency_ms": round(1000 * latency_s, 3)}


if __name__ == "__main__":
    main(measure)
