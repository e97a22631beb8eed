"""Turn WESAD's wrist recordings (Schmidt et al. 2018) into a study: 15 people under stress, at rest and amused.

Usage: python examples/wesad.py SOURCE OUT

As in the set's own benchmark, baseline and amusement together make the label "no_stress". Its terms allow
scientific use only, so nothing trained on it is shipped.
"""

import shutil
import sys
from pathlib import Path

import pandas as pd


def build_study(source: Path, out: Path) -> None:
    segments = pd.read_csv(source / "segments.csv")
    for person in segments["person"].unique():
        folder = out / "recordings" / person
        folder.mkdir(parents=True, exist_ok=True)
        for name in ("BVP.csv", "IBI.csv", "EDA.csv", "TEMP.csv", "ACC.csv"):
            shutil.copyfile(source / person / name, folder / name)
    segments["label"] = segments["label"].where(segments["label"] == "stress", "no_stress")
    segments.to_csv(out / "segments.csv", index=False)
    (out / "study.toml").write_text('timezone = "Europe/Berlin"\n')


if __name__ == "__main__":
    build_study(*map(Path, sys.argv[1:]))
