"""Turn SSAQS (Garcia-Ceja et al. 2026, Zenodo 18706837) into a study: 35 students' daily stress and anxiety.

Usage: python examples/ssaqs.py SOURCE OUT

Steps, activity and oxygen are stamped in UTC, and heart rate variability in local time. Sleep is stamped with the
wall-clock time of waking, though its stamps end in Z. An oxygen value of exactly 50 is a placeholder. Fitbit's own
stress score is left out: it is no rating, and it is revised after the day that it is dated.
"""

import sys
from pathlib import Path

import pandas as pd

INTENSITY = {"SEDENTARY": 0, "LIGHTLY_ACTIVE": 1, "MODERATELY_ACTIVE": 2, "VERY_ACTIVE": 3}
SETTINGS = """timezone = "America/Mexico_City"

[ratings.stress]
range = [0, 100]
bad = "high"

[ratings.anxiety]
range = [0, 100]
bad = "high"
"""


def build_study(source: Path, out: Path) -> None:
    reports = []
    for questions in sorted(source.glob("*/daily_questions.csv")):
        person = questions.parent.name
        answers = pd.read_csv(questions)
        local = pd.to_datetime(answers["timeStampStart"] + answers["timeZoneOffset"], unit="s")
        reports.append(answers[["stress", "anxiety"]].assign(person=person, time=local))
        folder = out / "recordings" / person
        folder.mkdir(parents=True, exist_ok=True)
        for name in ("steps", "activity_level", "oxygen", "hrv", "sleep"):
            path = questions.with_name(f"{name}.csv")
            if path.exists() and len(table := pd.read_csv(path, engine="pyarrow")):
                recording(name, table).to_parquet(folder / f"{name}.parquet", index=False)
    pd.concat(reports)[["person", "time", "stress", "anxiety"]].to_csv(out / "reports.csv", index=False)
    (out / "study.toml").write_text(SETTINGS)


def recording(name: str, table: pd.DataFrame) -> pd.DataFrame:
    time = pd.to_datetime(table["timestamp"])
    match name:
        case "steps":
            return pd.DataFrame({"time": time, "steps": table["steps"]})
        case "activity_level":
            return pd.DataFrame({"time": time, "activity_level": table["level"].map(INTENSITY)})
        case "oxygen":
            return pd.DataFrame({"time": time, "oxygen_percent": table["value"]})[table["value"] != 50]
        case "hrv":
            return pd.DataFrame({"time": time, "rmssd_ms": table["rmssd"]})
    # One value a day: that of the day's longest deep sleep, so that a nap does not stand for the night.
    nights = table.assign(time=time.dt.tz_localize(None).dt.normalize()).sort_values("deep_sleep_in_minutes")
    nights = nights.drop_duplicates("time", keep="last").sort_values("time")
    names = {"time": "time", "overall_score": "sleep_score", "deep_sleep_in_minutes": "deep_sleep_minutes"}
    return nights[list(names)].rename(columns=names)


if __name__ == "__main__":
    build_study(*map(Path, sys.argv[1:]))
