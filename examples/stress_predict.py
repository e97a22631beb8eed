"""Turn Stress-Predict (Iqbal et al. 2022, Sensors 22:8135) into a study: 34 people with an Empatica E4.

Usage: python examples/stress_predict.py SOURCE OUT

The set labels each second; a segment here is a run of one label. The stress blocks are a Stroop test, an
interview and hyperventilation.
"""

import shutil
import sys
from pathlib import Path

import pandas as pd


def build_study(source: Path, out: Path) -> None:
    seconds = pd.read_csv(source / "Improved_All_Combined_hr_rsp_binary.csv")
    seconds["person"] = seconds["Participant"].map("S{:02}".format)
    runs = seconds.groupby(seconds[["Participant", "Label"]].diff().ne(0).any(axis=1).cumsum())
    segments = pd.DataFrame(
        {
            "person": runs["person"].first(),
            "start": pd.to_datetime(runs["Time(sec)"].min(), unit="s", utc=True),
            "end": pd.to_datetime(runs["Time(sec)"].max() + 1, unit="s", utc=True),
            "label": runs["Label"].first().map({0: "rest", 1: "stress"}),
        }
    )
    for person in segments["person"].unique():
        folder = out / "recordings" / person
        folder.mkdir(parents=True, exist_ok=True)
        for name in ("BVP.csv", "IBI.csv"):
            shutil.copyfile(source / person / name, folder / name)
    segments.to_csv(out / "segments.csv", index=False)
    (out / "study.toml").write_text('timezone = "Europe/Dublin"\n')


if __name__ == "__main__":
    build_study(*map(Path, sys.argv[1:]))
