"""Time Diurna beside its peers, all on one thread, and write the ratios.

Usage: python -m benchmarks.speed DATA OUT.json [KEY ...]
"""

import os
import sys
from importlib import import_module
from pathlib import Path

TARGETS = {
    "hrv": 50,
    "beat_correction": 50,
    "pulse": 5,
    "eda_day": 50,
    "e4_day": 50,
    "minute_counts": 20,
    "minute_arrays": 20,
    "multitask": 20,
    "associations": 30,
    "autoencoder": 5,
    "cohort": 30,
}
THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS", "DIURNA_JOBS")

if __name__ == "__main__":
    # The libraries read these when they are first imported.
    os.environ.update(dict.fromkeys(THREAD_LIMITS, "1"), TQDM_DISABLE="1")
    from diurna.core.storage import read_json, write_json

    data, out, keys = Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:]
    out.parent.mkdir(parents=True, exist_ok=True)
    results = read_json(out) if keys and out.exists() else {"details": {}}
    for key in keys or TARGETS:
        found = results["details"][key] = import_module(f"benchmarks.speed.{key}").measure(data)
        results[key] = found["ratio"]
        write_json(results, out)
        times = f"{found['diurna_s']:.4g} s against {found['peer_s']:.4g} s"
        print(f"{key:16}{found['ratio']:7.1f}x (aim {TARGETS[key]}x): {times}", flush=True)
