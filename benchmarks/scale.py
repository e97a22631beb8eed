"""Whole commands on large studies: seconds, and the peak memory of all their processes together.

Usage: python -m benchmarks.scale OUT.json [commands | nhanes | beats | wrist | long_csv | channels | nightly ...]
All are simulated but `nhanes`, which is read from DIURNA_DATA. `wrist` needs about 25 GB of temporary disk,
and `long_csv` about 9 GB.
"""

import io
import os
import sys
import tempfile
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow.csv import WriteOptions, write_csv

from benchmarks.harness import timed_python
from diurna import simulate_study
from diurna.core.storage import read_json, remove, to_json, write_json
from examples.nhanes import build_study


def timed(*arguments, **environment):
    return timed_python("-m", "diurna", *arguments, **environment)


def commands(work):
    """Cold is with nothing compiled and no cache, as for a new user."""
    study, model, beats = work / "demo/study", work / "demo/model", work / "demo/study/recordings/p01"
    (work / "plan.toml").write_text('task = "forecast"\n[grid]\nforecast.days = [1, 7]\n')
    lines = {
        "--help": [],
        "demo": ["-o", work / "demo"],
        "inspect": [beats],
        "affect": [beats, "-o", work / "arousal.csv"],
        "features": [study, "-o", work / "features"],
        "run": [study, "-o", work / "run"],
        "predict": [model, study, "-o", work / "predict"],
        "compare": [study, work / "plan.toml", "-o", work / "compare"],
        "export": [model, "-o", work / "export"],
    }
    figures = {}
    for name, rest in lines.items():
        fresh = {"NUMBA_CACHE_DIR": str(work / f"compiled{name}"), "DIURNA_CACHE": str(work / f"cache{name}")}
        figures[name] = {state: timed(name, *rest, **fresh) for state in ("cold", "warm")}
    return figures


def nhanes(work):
    """A week of minute counts from each of 2,033 people, from an empty cache."""
    build_study(Path(os.environ["DIURNA_DATA"]) / "nhanes", work / "study")
    return {"run": timed("run", work / "study", "-o", work / "run")}


def growing(work, parts, sizes, days):
    figures = {}
    for people in sizes:
        simulate_study(work / "study", parts, people=people, days=days)
        figures[people] = {name: timed(name, work / "study", "-o", work / name) for name in ("features", "run")}
        for folder in work.iterdir():
            remove(folder)
    return figures


def beats(work):
    """Li et al.'s cohort and a tenth of it. `run` finds the cache that `features` made."""
    return growing(work, ["cohort"], (219, 2192), days=7)


def wrist(work):
    """Three sensors at 8 Hz. `run` finds the cache that `features` made."""
    return growing(work, ["wrist"], (4, 40), days=30)


def long_csv(work, files=(("pulse", 6), ("acceleration", 14))):
    """One long file. `run` reads it as `features` does."""
    figures = {}
    for sensor, days in files:
        study = work / "study"
        file = study / "recordings/p1/raw.csv"
        write_wave(file, sensor, days)
        (study / "study.toml").write_text('timezone = "America/Chicago"\n')
        lines = {"inspect": [file], "features": [study, "-o", work / "features"]}
        lines |= {"affect": [file, "-o", work / "arousal.csv"]} if sensor == "pulse" else {}
        own = {"file_mb": round(file.stat().st_size / 1e6)}
        figures[f"{sensor}, {days} days"] = own | {name: timed(name, *rest) for name, rest in lines.items()}
        for folder in work.iterdir():
            remove(folder)
    return figures


def write_wave(file, sensor, days):
    """A pulse wave at 64 Hz, or three axes at 100 Hz, in local time. One day's text is repeated under each date."""
    rate_hz, random = 64 if sensor == "pulse" else 100, np.random.default_rng(0)
    seconds = np.arange(86_400 * rate_hz) / rate_hz
    if sensor == "pulse":
        beats = 1.1 * seconds + 0.05 * np.sin(1.5 * seconds) + 20 * np.sin(seconds / 100)
        columns = {"ppg": 100 * np.exp(np.sin(2 * np.pi * beats)) + random.normal(0, 2, len(seconds))}
    else:
        angle, spread_g = seconds // 600, np.where(seconds < 7 * 3600, 0.005, 0.1)
        gravity = {"acc_x_g": 0.8 * np.sin(angle), "acc_y_g": 0.8 * np.cos(angle), "acc_z_g": 0.6}
        columns = {name: g + spread_g * random.standard_normal(len(seconds)) for name, g in gravity.items()}
    times = np.datetime64("2024-05-01") + np.rint(seconds * 1e6).astype("timedelta64[us]")
    table, day = pa.table({"time": times} | {name: values.round(3) for name, values in columns.items()}), io.BytesIO()
    write_csv(table, day, WriteOptions(include_header=False))
    file.parent.mkdir(parents=True)
    with file.open("wb") as stream:
        stream.write(",".join(table.column_names).encode() + b"\n")
        for date in range(1, days + 1):
            stream.write(day.getvalue().replace(b"2024-05-01", b"2024-05-%02d" % date))


def channels(work):
    """`features` starts from nothing, and `run` then forecasts a rating and screens."""
    figures = {}
    for (every, people, days), count in product((("min", 12, 14), ("D", 30, 60)), (20, 100, 200)):
        write_channels(work / "study", count, every, people, days)
        times = {name: timed(name, work / "study", "-o", work / name) for name in ("features", "run")}
        figures[f"{count} channels a {'minute' if every == 'min' else 'day'}"] = times
        for folder in work.iterdir():
            remove(folder)
    return figures


def write_channels(study, count, every, people, days):
    """Levels that differ by person and by day. The first moves the next day's rating, and the second the PHQ-9."""
    random, dates = np.random.default_rng(0), pd.date_range("2024-05-01", periods=days)
    times = pd.date_range(dates[0], dates[-1] + pd.Timedelta(days=1), freq=every, inclusive="left")
    reports, assessments = [], []
    for number in range(people):
        person, is_case = f"p{number}", number % 2
        levels = random.normal(size=count) + random.normal(size=(days, count)) + 2 * is_case * (np.arange(count) == 1)
        values = levels.repeat(len(times) // days, axis=0) + random.standard_normal((len(times), count), np.float32)
        (study / "recordings" / person).mkdir(parents=True)
        table = pd.DataFrame(50 + values.round(1), columns=[f"level{channel}" for channel in range(count)])
        table.assign(time=times).to_parquet(study / "recordings" / person / "levels.parquet")
        stress = (50 + 6 * np.roll(levels[:, 0], 1) + random.normal(0, 5, days)).round()
        reports.append(pd.DataFrame({"person": person, "date": dates, "stress": stress}))
        assessments.append({"person": person, "date": dates[-1], "phq9": 12 * is_case + random.integers(5)})
    pd.concat(reports).to_csv(study / "reports.csv", index=False)
    pd.DataFrame(assessments).to_csv(study / "assessments.csv", index=False)
    (study / "study.toml").write_text('timezone = "UTC"\n')


def nightly(work):
    figures = {days: one_more_day(work / str(days), days) for days in (60, 120)}
    for days in (60, 120):
        figures[f"{days}, 50 people, a file a day"] = one_more_day(work / f"{days} files", days, 50, daily_files=True)
    return figures


def one_more_day(work, days, people=200, daily_files=False):
    """Minute-level channels, ratings and a PHQ-9 each fortnight, so that the model forecasts and screens.

    `run` screens only the days of assessments, so the first night screens all the others.
    """
    study = work / "study"
    simulate_study(study, ["ratings"], people=people, days=days + 2)
    reports = pd.read_csv(study / "reports.csv", parse_dates=["date"])
    last = reports["date"].max()
    first_new, uploads = last - pd.Timedelta(days=1), {}
    for file in list(study.glob("recordings/*/*.parquet")):
        table = pd.read_parquet(file)
        dates = table["time"].dt.tz_localize(None).dt.normalize()
        file.unlink()
        for date, rows in table.groupby(dates if daily_files else dates.where(dates >= first_new, dates.min())):
            path = file.with_stem(f"{file.stem}_{date:%Y-%m-%d}")
            if date < first_new:
                rows.to_parquet(path, index=False)
            else:
                uploads[date, path] = rows
    fortnights = pd.Grouper(key="date", freq="14D", label="right")
    stress = reports.groupby(["person", fortnights])["stress"].mean().dropna()
    assessments = (20 * stress.rank(pct=True) ** 2).round().rename("phq9").reset_index()
    assessments[assessments["date"] < first_new].to_csv(study / "assessments.csv", index=False)
    reports[reports["date"] < first_new].to_csv(study / "reports.csv", index=False)
    predict = ["predict", work / "run/model", study, "-o"]
    figures = {"first_run": timed("run", study, "-o", work / "run")}
    for night, today in (("first_night", first_new), ("later_night", last)):
        for date, path in uploads:
            if date == today:
                uploads[date, path].to_parquet(path, index=False)
        reports[reports["date"] <= today].to_csv(study / "reports.csv", index=False)
        figures[night] = timed(*predict, work / "nightly")
    figures["one_date"] = timed(*predict, work / "one_date", "--date", (last + pd.Timedelta(days=1)).date())
    figures["first_predict"] = timed(*predict, work / "afresh", DIURNA_CACHE=str(work / "empty"))
    for name in ("forecasts.csv", "screening.csv", "alerts.csv"):
        pd.testing.assert_frame_equal(*(pd.read_csv(work / out / name) for out in ("nightly", "afresh")))
    return figures


if __name__ == "__main__":
    out, measures = (
        Path(sys.argv[1]),
        {measure.__name__: measure for measure in (commands, nhanes, beats, wrist, long_csv, channels, nightly)},
    )
    out.parent.mkdir(parents=True, exist_ok=True)
    results = read_json(out) if out.exists() else {}
    for key in sys.argv[2:] or measures:
        with tempfile.TemporaryDirectory() as folder:
            os.environ["DIURNA_CACHE"] = f"{folder}/cache"
            results[key] = measures[key](Path(folder))
        write_json(results, out)
        print(key, to_json(results[key]), flush=True)
