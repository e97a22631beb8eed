"""A simulated cohort gives the same results through HTTP, with repeats and out of order, as from its folder."""

import random
import shutil
from functools import partial

import numpy as np
import pandas as pd

import diurna
from tests.service.running import phq9, rate, send_bursts, send_file

ZONE = "America/Chicago"
SETTINGS = {"forecast": {"features": "crafted"}}


def evening_of(date):
    return pd.Timestamp(f"{date} 21:00", tz=ZONE).isoformat()


def as_bursts(path):
    """A burst has only its start and its intervals, so the folder's beats get the times that follow from those."""
    beats = pd.read_parquet(path)
    burst = (beats["time"].diff() > pd.Timedelta(minutes=1)).cumsum()
    starts = beats["time"].dt.floor("s").groupby(burst).transform("first")
    beats["time"] = starts + pd.to_timedelta(beats["rr_ms"].groupby(burst).cumsum(), unit="ms")
    beats.to_parquet(path, index=False)
    firsts = np.flatnonzero(burst.diff() != 0)
    intervals = np.split(beats["rr_ms"].to_numpy(), firsts[1:])
    return [
        (start.tz_convert(ZONE).isoformat(), own.tolist()) for start, own in zip(starts[firsts], intervals, strict=True)
    ]


def sendings(folder, service):
    clients = {own.name: service.participant(own.name) for own in sorted((folder / "recordings").iterdir())}
    for person, client in clients.items():
        for path in (folder / "recordings" / person).iterdir():
            if path.name == "cohort_beats.parquet":
                bursts = as_bursts(path)
                yield from (partial(send_bursts, client, *bursts[at : at + 600]) for at in range(0, len(bursts), 500))
            else:
                yield partial(send_file, client, path.name, path.read_bytes())
    for row in pd.read_csv(folder / "reports.csv").itertuples():
        yield partial(rate, clients[row.person], evening_of(row.date), stress=row.stress, mood=row.mood)
    for row in pd.read_csv(folder / "assessments.csv").itertuples():
        items = [len(part) for part in np.array_split(range(row.phq9 - row.item9), 8)]
        yield partial(phq9, clients[row.person], [*items, row.item9], evening_of(row.date))


def test_the_results_are_those_of_the_folder(start_service, tmp_path):
    folder, served = tmp_path / "folder", tmp_path / "served"
    diurna.simulate_study(folder, ["ratings", "cohort"], people=12, days=24)
    served.mkdir()
    for name in ("study.toml", "people.csv"):
        shutil.copy(folder / name, served)
    once = list(sendings(folder, start_service(study=served)))
    shuffled = random.Random(0).sample(once + once[::4], len(once + once[::4]))
    assert sum(send().json()["new"] for send in shuffled) == len(once)

    results = []
    for study in (folder, served):
        diurna.run(study, out := tmp_path / f"results of {study.name}", SETTINGS)
        paths = [*out.rglob("metrics.json"), *out.rglob("*.csv")]
        results.append({path.relative_to(out).as_posix(): path.read_text() for path in paths if path.stem != "quality"})
    assert {name.partition("/")[0] for name in results[0]} >= {"forecast", "screen", "item9.csv"}
    assert results[0].keys() == results[1].keys()
    assert [name for name in results[0] if results[0][name] != results[1][name]] == []
