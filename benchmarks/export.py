"""The size of each exported graph, and its latency in ONNX Runtime on one thread: `python -m benchmarks.export`."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnxruntime

import diurna
from benchmarks.harness import best_seconds, main
from diurna.workflows.stored_model import StudyModel

# Lengths of the inputs that may have any: a year of history, and a window's beats.
LENGTHS = {"days": 365, "beats": 110}
BRIEF_TRAINING = {"autoencoder": {"rate_hz": 8, "budget_s": 3}}
STUDIES = {
    "default": ({"parts": ("ratings", "segments", "cohort"), "people": 16, "days": 28}, {}),
    "lstm_on_8_hz": (
        {"parts": ("wrist",), "people": 4, "days": 16},
        {"forecast": {"model": "lstm", "features": "temporal"}} | BRIEF_TRAINING,
    ),
}


def measure() -> dict:
    figures = {}
    for name, (simulation, settings) in STUDIES.items():
        with TemporaryDirectory() as temporary:
            work = Path(temporary)
            diurna.simulate_study(work / "study", **simulation)
            diurna.export(StudyModel.from_results(diurna.run(work / "study", settings=settings)), work / "export")
            figures[name] = {path.name: measure_graph(path) for path in sorted((work / "export").glob("*.onnx"))}
    return figures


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
