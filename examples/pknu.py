"""Turn the pulse waves of Jin et al. 2022 (Appl Sci 12:6544) into a study: 18 people sad, relaxed and joyful.

Usage: python examples/pknu.py SOURCE OUT

These three of the set's four states match the labels of Li et al. 2023. The files have no clock times, so those
here, and the order of the blocks, are arbitrary. The set states no licence, so nothing trained on it is shipped.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

STEP = pd.Timedelta(milliseconds=10)
STARTS = dict(
    zip(["relaxed", "joy", "sadness"], pd.date_range("2020-01-06 10:00", periods=3, freq="15min"), strict=True)
)


def build_study(source: Path, out: Path) -> None:
    segments = []
    for person in sorted(path.name for path in source.iterdir()):
        folder = out / "recordings" / person
        folder.mkdir(parents=True, exist_ok=True)
        for label, start in STARTS.items():
            wave = np.loadtxt(source / person / f"{label}_{person}.txt")
            times = pd.date_range(start, periods=len(wave), freq=STEP)
            pd.DataFrame({"time": times, "ppg": wave}).to_parquet(folder / f"{label}.parquet")
            segments.append((person, start, start + len(wave) * STEP, label))
    pd.DataFrame(segments, columns=["person", "start", "end", "label"]).to_csv(out / "segments.csv", index=False)
    (out / "study.toml").write_text('timezone = "UTC"\n')


if __name__ == "__main__":
    build_study(*map(Path, sys.argv[1:]))
