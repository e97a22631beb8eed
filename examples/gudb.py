"""Turn GUDB (Howell & Porr, Zenodo 10925419) into a study: 25 people's ECG beats, sitting and doing arithmetic.

Usage: python examples/gudb.py SOURCE OUT

The set has no clock times, so those here are arbitrary.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

SAMPLE_MS = 4
BLOCK = pd.Timedelta(seconds=120)
STARTS = {"sitting": pd.Timestamp("2020-01-06 10:00"), "maths": pd.Timestamp("2020-01-06 10:05")}


def build_study(source: Path, out: Path) -> None:
    segments = []
    for path in sorted(source.glob("subject_*/*/annotation_cs.tsv")):
        person, label = path.parts[-3:-1]
        folder = out / "recordings" / person
        folder.mkdir(parents=True, exist_ok=True)
        beats_ms = np.loadtxt(path, dtype=int) * SAMPLE_MS
        times = STARTS[label] + pd.to_timedelta(beats_ms[1:], unit="ms")
        pd.DataFrame({"time": times, "rr_ms": np.diff(beats_ms)}).to_parquet(folder / f"{label}.parquet")
        segments.append((person, STARTS[label], STARTS[label] + BLOCK, label))
    pd.DataFrame(segments, columns=["person", "start", "end", "label"]).to_csv(out / "segments.csv", index=False)
    (out / "study.toml").write_text('timezone = "UTC"\n')


if __name__ == "__main__":
    build_study(*map(Path, sys.argv[1:]))
