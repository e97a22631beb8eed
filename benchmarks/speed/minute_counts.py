"""Files of minute counts to each day's wear, sleep and rhythm, beside scikit-digital-health. `minute_arrays` times the
same work on arrays in memory.

Both sides read the same Parquet files, one a person: the whole days of Depresjon's 55 wrist recordings, and then
simulated records of 90 days. The peer's are read with pandas. Diurna starts from an empty cache, checks the files and
writes that cache. wristpy is not timed: its wear and sleep need raw acceleration, and it has no measure of rhythm.

The peer's classes expect raw acceleration too, so it is given the counts at the first step that takes them, and spared
the steps before. It finds Choi's wear, scores sleep by Cole and Kripke, takes each night's longest rest, and gives M10,
L5, the busiest half hour and the chance of stopping. Its other endpoints are off, since Diurna lacks most of them.
Diurna also tells sleep from non-wear, finds naps, and gives 65 measures a day.
"""

import os
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd

import diurna
from benchmarks.harness import best_seconds, main

# Each person's `time` and `activity`.
Records = dict[str, pd.DataFrame]

RATE_HZ = 1 / 60
DAY, NIGHT = (0, 24), (12, 24)
# A minute is still under one count, as in Diurna. The peer's "metric_en" of a single axis is the count itself.
CUTPOINTS = {"metric": "metric_en", "kwargs": {}, "sedentary": 0.5, "light": 0.5, "moderate": 1e4}
# Scales the peer's weights, so that it scores sleep under the Actiwatch's usual threshold of 40 counts.
SLEEP_SCALE = 0.5 / (46.384 * 40)
# The peer's defaults for the rest in which it looks for sleep.
SHORTEST_REST_MINUTES, LONGEST_BREAK_MINUTES = 30, 60


def depresjon(data: Path) -> Records:
    records = {}
    for path in sorted((data / "depresjon").glob("con*/*.csv")):
        table = pd.read_csv(path, parse_dates=["timestamp"]).drop_duplicates("timestamp")
        table = table[table.groupby("date")["activity"].transform("size") == 1440]
        # The peer takes its samples to be evenly spaced, so the days are laid end to end.
        table["time"] = pd.date_range(table["date"].iloc[0], periods=len(table), freq="min")
        records[path.stem] = table[["time", "activity"]]
    return records


def simulated(people: int = 5, days: int = 90) -> Records:
    """Nights that vary by half an hour, and four hours on a table on one day in five."""
    rng, hour, records = np.random.default_rng(0), np.arange(1440) / 60, {}
    for person in range(people):
        wake_h, bed_h, off_h = rng.normal([7, 23, 13], 0.5, (days, 1, 3)).transpose(2, 0, 1)
        is_off = (rng.random((days, 1)) < 0.2) & (np.abs(hour - off_h) < 2)
        moving = rng.random((days, 1440)) < np.where((hour < wake_h) | (hour > bed_h), 0.05, 0.85)
        counts = np.rint((moving & ~is_off) * rng.gamma(2, 150, moving.shape)).astype(int).ravel()
        minutes = pd.date_range("2024-01-01", periods=len(counts), freq="min")
        records[f"s{person}"] = pd.DataFrame({"time": minutes, "activity": counts})
    return records


def peer_sleep(counts: np.ndarray, nights: np.ndarray) -> np.ndarray:
    """The first and last minute of each night's longest rest, by the steps of the peer's `Sleep` that take minutes."""
    from skdh.sleep.sleep_classification import compute_sleep_predictions
    from skdh.sleep.utility import arg_longest_bout, drop_min_blocks

    sleeps = []
    for start, stop in nights:
        rest = compute_sleep_predictions(counts[start:stop], sf=SLEEP_SCALE)
        rest = drop_min_blocks(drop_min_blocks(rest, SHORTEST_REST_MINUTES, 1, 0), LONGEST_BREAK_MINUTES, 0, 1)
        first, last = arg_longest_bout(rest, 1)
        if first is not None:
            sleeps.append((start + first, start + last))
    return np.array(sleeps)


def peer_arrays(table: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    return table["time"].to_numpy("datetime64[s]").astype(float), table[["activity"]].to_numpy(float)


def peer_days(time_s: np.ndarray, counts: np.ndarray) -> tuple[dict, np.ndarray]:
    """Each day's endpoints, and each night's sleep."""
    from skdh import activity, preprocessing

    given = {"time": time_s, "accel": counts, "fs": RATE_HZ}
    given |= preprocessing.GetDayWindowIndices(*zip(DAY, NIGHT, strict=True)).predict(**given)
    given |= preprocessing.CountWearDetection().predict(**given)
    given["sleep"] = peer_sleep(counts[:, 0], given["day_ends"][NIGHT])
    levels = activity.ActivityLevelClassification(short_wlen=60, min_wear_time=8, cutpoints=CUTPOINTS, day_window=DAY)
    stopping = activity.FragmentationEndpoints("MVPA", CUTPOINTS)
    levels.wake_endpoints = [activity.MaxAcceleration([31, 600]), activity.MinAcceleration([300]), stopping]
    levels.sleep_endpoints = []
    return levels.predict(**given), given["sleep"]


def peer_table(person: str, days: dict, sleeps: np.ndarray) -> pd.DataFrame:
    midpoints = sleeps.mean(axis=1)
    midpoint_h = pd.Series(midpoints % 1440 / 60, midpoints // 1440).groupby(level=0).first()
    return pd.DataFrame(days).assign(person=person, midpoint_h=midpoint_h)


def compare(ours: pd.DataFrame, peer: pd.DataFrame) -> dict:
    """The busiest half hour is defined alike. Wear is so but for sleep and a device's noise, and sleep is not."""
    both = ours.merge(peer.assign(date=pd.to_datetime(peer["Date"])), on=["person", "date"])
    wear_difference_h = (24 * both["coverage"] - both["Wear Minutes"] / 60).abs()
    worn = both[(both["coverage"] == 1) & (wear_difference_h < 0.02)]
    same_peak = np.isclose(np.expm1(worn["activity_log_peak_31min"]), worn["wake max acc 31min [g]"]).mean()
    midpoint_difference_h = (worn["sleep_midpoint_h"] - worn["midpoint_h"] + 12) % 24 - 12
    # The peer leaves out what it takes for sleep, and midnight can cut Diurna's half hour short.
    assert same_peak > 0.9, same_peak
    return {
        "days": len(both),
        "share_with_wear_within_half_an_hour": (wear_difference_h < 0.5).mean(),
        "days_wholly_worn_by_both": len(worn),
        "share_of_those_with_the_same_busiest_half_hour": same_peak,
        "median_sleep_midpoint_difference_h": midpoint_difference_h.abs().median(),
    }


def side_by_side(ours: Callable[[], pd.DataFrame | dict[str, dict]], peer: Callable[[], dict[str, tuple]]) -> dict:
    """Both sides' CPU times, and how their answers compare. Answers by person are joined after the timing."""
    answers = {}
    # The peer's rule of wear works on counts that it first makes from acceleration. Here it is handed them.
    given_counts = mock.patch(
        "skdh.preprocessing.wear_detection.get_activity_counts", lambda fs, time, counts, epoch_seconds: counts
    )
    with given_counts, warnings.catch_warnings(action="ignore"):
        ours_s = best_seconds(lambda: answers.update(ours=ours()), budget_s=1, clock=time.process_time)
        peer_s = best_seconds(lambda: answers.update(peer=peer()), clock=time.process_time)
    if isinstance(answers["ours"], dict):
        answers["ours"] = pd.concat(pd.DataFrame(own).assign(person=person) for person, own in answers["ours"].items())
    peer_answers = pd.concat(peer_table(person, *found) for person, found in answers["peer"].items())
    return {"diurna_s": ours_s, "peer_s": peer_s, "ratio": peer_s / ours_s} | compare(answers["ours"], peer_answers)


def from_files(records: Records) -> dict:
    with tempfile.TemporaryDirectory() as work:
        study = Path(work) / "study"
        files = {person: study / "recordings" / person / "wrist.parquet" for person in records}
        for person, file in files.items():
            file.parent.mkdir(parents=True)
            records[person].to_parquet(file, index=False)
        (study / "study.toml").write_text('timezone = "UTC"\n')

        def ours():
            with mock.patch.dict(os.environ, DIURNA_CACHE=tempfile.mkdtemp(dir=work)):
                return diurna.extract_features(study).days

        return side_by_side(
            ours, lambda: {person: peer_days(*peer_arrays(pd.read_parquet(file))) for person, file in files.items()}
        )


def measure(data: Path) -> dict:
    return from_files(depresjon(data)) | {"simulated": from_files(simulated())}


if __name__ == "__main__":
    main(measure)
