"""Turn Depresjon (Garcia-Ceja et al. 2018, MMSys) into a study: 23 patients and 32 controls, activity each minute.

Usage: python examples/depresjon.py SOURCE OUT

The published ids spell the label and the recording dates nearly do, so people are renamed and every recording is
moved, by whole weeks, to start in the same week. The files run on with the device off the wrist, so only the number
of whole days that scores.csv gives is kept. Each person is assessed on the day after their last one.
"""

import hashlib
import sys
from pathlib import Path

import pandas as pd

FIRST_MONDAY = pd.Timestamp("2004-01-05")
GENDERS = {1: "female", 2: "male"}


def build_study(source: Path, out: Path) -> None:
    scores = pd.read_csv(source / "scores.csv")
    scores = scores.sort_values("number", key=lambda ids: ids.map(lambda name: hashlib.sha256(name.encode()).digest()))
    people, assessments = [], []
    for number, row in enumerate(scores.itertuples(), start=1):
        person, group = f"p{number:02}", row.number.split("_")[0]
        minutes = whole_days(source / group / f"{row.number}.csv", row.days)
        folder = out / "recordings" / person
        folder.mkdir(parents=True, exist_ok=True)
        minutes.to_csv(folder / "activity.csv", index=False)
        youngest, oldest = map(int, row.age.split("-"))
        people.append({"person": person, "gender": GENDERS[row.gender], "age": (youngest + oldest) / 2})
        day_after = minutes["time"].iloc[-1].normalize() + pd.Timedelta(days=1)
        assessments.append({"person": person, "date": day_after, "case": int(group == "condition")})
    pd.DataFrame(people).to_csv(out / "people.csv", index=False)
    pd.DataFrame(assessments).to_csv(out / "assessments.csv", index=False)
    (out / "study.toml").write_text('# The times are those of the device\'s own clock.\ntimezone = "UTC"\n')


def whole_days(path: Path, days: int) -> pd.DataFrame:
    """The first `days` days that have every minute, moved to the common week."""
    table = pd.read_csv(path, parse_dates=["timestamp", "date"])
    minutes_a_day = table.groupby("date").size()
    dates = minutes_a_day.index[minutes_a_day == 1440][:days]
    table = table[table["date"].isin(dates)]
    weeks = (dates[0] - FIRST_MONDAY).days // 7
    return pd.DataFrame({"time": table["timestamp"] - pd.Timedelta(weeks=weeks), "activity": table["activity"]})


if __name__ == "__main__":
    build_study(*map(Path, sys.argv[1:]))
