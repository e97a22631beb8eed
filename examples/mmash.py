"""Turn MMASH (Rossi et al. 2020, PhysioNet) into a study: 22 healthy people, a day of heartbeats and actigraphy.

Usage: python examples/mmash.py SOURCE OUT

The set numbers its days 1 and 2 and gives no dates, so the dates here are arbitrary. It has no labels for any task.
"""

import sys
from pathlib import Path

import pandas as pd

FIRST_DAY = pd.Timestamp("2020-01-06")


def build_study(source: Path, out: Path) -> None:
    for user in sorted(source.glob("user_*")):
        folder = out / "recordings" / user.name
        folder.mkdir(parents=True, exist_ok=True)
        beats = pd.read_csv(user / "RR.csv")
        beats = pd.DataFrame({"time": _moments(beats), "rr_ms": (beats["ibi_s"] * 1000).round()})
        beats.to_parquet(folder / "beats.parquet")
        counts = pd.read_csv(user / "Actigraph.csv", usecols=["day", "time", "Vector Magnitude", "Steps"])
        counts = pd.DataFrame({"time": _moments(counts), "activity": counts["Vector Magnitude"], "steps": counts.Steps})
        counts.to_parquet(folder / "actigraph.parquet")
    (out / "study.toml").write_text('# The times are those of the devices\' own clocks.\ntimezone = "UTC"\n')


def sleep_records(source: Path) -> pd.DataFrame:
    """Each recorded spell in bed: person, onset, end. Every one ends on the morning of the second day."""
    records = pd.concat({path.parent.name: pd.read_csv(path) for path in source.glob("user_*/sleep.csv")}).droplevel(1)
    second_day = FIRST_DAY + pd.Timedelta(days=1)
    onset, end = (second_day + pd.to_timedelta(records[name] + ":00") for name in ("Onset Time", "Out Bed Time"))
    onset = onset.where(onset < end, onset - pd.Timedelta(days=1))
    return pd.DataFrame({"onset": onset, "end": end}).rename_axis("person").sort_index().reset_index()


def _moments(table: pd.DataFrame) -> pd.Series:
    # Two people have -29 for the second day.
    days = pd.to_timedelta((table["day"] != 1).astype(int), unit="D")
    return FIRST_DAY + days + pd.to_timedelta(table["time"])


if __name__ == "__main__":
    build_study(*map(Path, sys.argv[1:]))
