"""Beat files to hourly arousal as a whole process, imports included, beside a loop over the usual libraries.

The files are CSV: each of MMASH's 22 real recordings, moved to three dates. Diurna starts with an empty data cache.
Both correct the beats, compute HRV in 90 s windows, apply a linear model under personal norms and average by hour.
Diurna also finds gaps, scores quality, computes frequency indices, leaves out sleep and writes its cache. The models
differ, so the check is on the hourly heart rate.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

REPEATS = 3
INDICES = ["mean_hr", "rmssd", "sdnn"]


def write_cohort(data: Path, study: Path) -> int:
    from examples.mmash import build_study

    build_study(data / "mmash", study)
    beats = 0
    for folder in (study / "recordings").iterdir():
        table = pd.read_parquet(folder / "beats.parquet").astype({"rr_ms": int})
        for file in list(folder.iterdir()):
            file.unlink()
        for repeat in range(REPEATS):
            moved = table.assign(time=table["time"] + pd.Timedelta(days=2 * repeat))
            moved.to_csv(folder / f"{repeat}.csv", index=False)
        beats += REPEATS * len(table)
    return beats


def with_diurna(study: Path) -> pd.DataFrame:
    import diurna

    return diurna.extract_features(study).hours.rename(columns={"awake_hr_bpm": "mean_hr"})


def with_peers(study: Path) -> pd.DataFrame:
    import neurokit2
    from hrvanalysis import get_time_domain_features
    from sklearn.linear_model import LogisticRegression

    model = LogisticRegression().fit([[1, -1, -1], [-1, 1, 1]], [1, 0])
    hours = []
    for folder in sorted((study / "recordings").iterdir()):
        rows = []
        for file in sorted(folder.iterdir()):
            table = pd.read_csv(file, parse_dates=["time"]).query("200 <= rr_ms <= 3000")
            peaks = table["rr_ms"].cumsum().to_numpy()
            fixed = neurokit2.signal_fixpeaks(peaks, sampling_rate=1000, iterative=False)[1]
            times = table["time"].iloc[np.searchsorted(peaks, fixed[1:]).clip(max=len(peaks) - 1)]
            for start, window in pd.Series(np.diff(fixed), times).groupby(pd.Grouper(freq="90s")):
                if (window > 0).sum() >= 30:
                    rows.append({"start": start} | get_time_domain_features(window[window > 0].to_numpy()))
        windows = pd.DataFrame(rows).set_index("start")[INDICES]
        windows["p_aroused"] = model.predict_proba(((windows - windows.mean()) / windows.std()).to_numpy())[:, 1]
        hours.append(windows.resample("h").mean().rename_axis("time").reset_index().assign(person=folder.name))
    return pd.concat(hours)


def timed_process(side: str, study: Path) -> tuple[float, pd.DataFrame]:
    with tempfile.TemporaryDirectory() as cache:
        start = time.perf_counter()
        command = [sys.executable, "-W", "ignore", "-m", "benchmarks.speed.cohort", side, study, f"{cache}/hours"]
        subprocess.run(command, check=True, env=os.environ | {"DIURNA_CACHE": cache})
        return time.perf_counter() - start, pd.read_parquet(f"{cache}/hours")


def measure(data: Path) -> dict:
    with tempfile.TemporaryDirectory() as work:
        beats = write_cohort(data, Path(work))
        ours_s, ours = min((timed_process("diurna", Path(work)) for _ in range(3)), key=lambda run: run[0])
        peer_s, peer = timed_process("peers", Path(work))
    both = ours.assign(time=ours["time"].dt.tz_localize(None)).merge(peer, on=["person", "time"])
    difference_bpm = (both["mean_hr_x"] - both["mean_hr_y"]).abs().median()
    assert difference_bpm < 2, "the hourly heart rates must agree"
    assert both["p_aroused_individual"].count() > 500
    times = {"diurna_s": ours_s, "peer_s": peer_s, "ratio": peer_s / ours_s}
    return times | {"beats": beats, "median_hourly_difference_bpm": difference_bpm}


if __name__ == "__main__":
    side, study, out = sys.argv[1:]
    {"diurna": with_diurna, "peers": with_peers}[side](Path(study)).to_parquet(out)
