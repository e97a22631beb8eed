"""Turn LifeSnaps (Yfantidou et al. 2022, Sci Data 9:663) into a study: yes/no moods, Fitbit values and the Big Five.

Usage: python examples/lifesnaps.py SOURCE OUT

The study ran in two rounds, and the default cut falls at the start of the second, so nearly everyone in the held-out
part is a new person. Fitbit's own stress score is a recording here, not a rating.
"""

import sys
from pathlib import Path

import pandas as pd

MOODS = {"HAPPY": ("happy", "low"), "TENSE/ANXIOUS": ("tense", "high"), "TIRED": ("tired", "high")}
BIG_FIVE = ["extraversion", "agreeableness", "conscientiousness", "stability", "intellect"]
DAILY_VALUES = {
    "nightly_temperature": "nightly_temperature",
    "nremhr": "sleeping_heart_rate",
    "resting_hr": "resting_heart_rate",
    "rmssd": "rmssd_ms",
    "full_sleep_breathing_rate": "breathing_rate",
    "minutesAsleep": "minutes_asleep",
    "sleep_efficiency": "sleep_efficiency",
    "very_active_minutes": "very_active_minutes",
    "stress_score": "fitbit_stress_score",
}


def build_study(source: Path, out: Path) -> None:
    days = pd.read_csv(source / "daily_fitbit_sema_df_unprocessed.csv", parse_dates=["date"], low_memory=False)
    days = days.rename(columns={"id": "person"})
    # Fitbit writes zeros for a day on which it was not worn, and for a score that it could not compute.
    days["very_active_minutes"] = days["very_active_minutes"].where(days["steps"].notna())
    zero_is_missing = ["nremhr", "rmssd", "full_sleep_breathing_rate", "stress_score"]
    days[zero_is_missing] = days[zero_is_missing].where(days[zero_is_missing] > 0)
    hours = pd.read_csv(source / "steps_hourly.csv", parse_dates=["date"])
    hours["time"] = hours["date"] + pd.to_timedelta(hours["hour"], unit="h")

    for person, own in days.groupby("person"):
        folder = out / "recordings" / person
        folder.mkdir(parents=True, exist_ok=True)
        daily = own.set_index("date")[list(DAILY_VALUES)].rename(columns=DAILY_VALUES)
        daily = daily.dropna(how="all").dropna(how="all", axis=1)
        if len(daily):
            daily.rename_axis("time").to_csv(folder / "daily.csv")
        if len(steps := hours.loc[hours["id"] == person, ["time", "steps"]]):
            steps.to_csv(folder / "steps.csv", index=False)

    reports = days[["person", "date", *MOODS]].dropna().rename(columns={raw: name for raw, (name, _) in MOODS.items()})
    reports.to_csv(out / "reports.csv", index=False)
    profiles = pd.read_csv(source / "personality.csv", index_col="user_id")
    people = days.groupby("person")[["gender"]].first().join(profiles[BIG_FIVE])
    people["gender"] = people["gender"].fillna(profiles["gender"]).str.lower()
    people.to_csv(out / "people.csv")
    ratings = "".join(f'\n[ratings.{name}]\nyes_no = true\nbad = "{bad}"\n' for name, bad in MOODS.values())
    (out / "study.toml").write_text(f'# Times are those of each person\'s own clock.\ntimezone = "UTC"\n{ratings}')


if __name__ == "__main__":
    build_study(*map(Path, sys.argv[1:]))
