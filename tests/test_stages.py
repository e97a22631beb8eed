"""A cached stage may compute something else only if its version in `core/version.py` is raised.

Each stage runs on fixed inputs, and its output is compared with a record. These figures are no proof that the output
is right. After raising a version, record them again with `python -m tests.test_stages`.

What training ends on depends on the processor and on the libraries' versions. So the figures of a trained stage are
compared only on the platform that recorded them. On any other, its columns and their lengths are.
"""

import json
import os
import platform
import tempfile
import zlib
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from llvmlite.binding import get_host_cpu_features, get_host_cpu_name

import diurna
from diurna.core.storage import digest
from diurna.core.version import STAGE_VERSIONS
from diurna.features.learned.encoder import DayEncoder
from diurna.study.cache import load_signals
from tests.readers.device_files import START, WRITERS, ZONE
from tests.readers.research_files import RESEARCH_WRITERS
from tests.studies import features_of, series, write_study

RECORD = Path(__file__).with_name("stages.json")
MOST_BYTES = 50_000
TRAINED = ("encoders", "codes", "variants")
TOLERANCES = {"samples": 1e-7} | dict.fromkeys(("tables", "windows", "screening"), 1e-4) | dict.fromkeys(TRAINED, 1e-2)
PLATFORM = digest(
    [platform.system(), platform.libc_ver(), get_host_cpu_name(), get_host_cpu_features().flatten()],
    [version(name) for name in ("numba", "numpy", "pandas", "scikit-learn", "scipy", "statsmodels", "torch")],
    {name: value for name, value in os.environ.items() if name.startswith(("OMP_", "ATEN_", "NPY_", "NUMBA_CPU"))},
)


def figures(table):
    """For each column, how many values it has, their mean and spread, and a mean that depends on their order."""
    found = {}
    for name, column in table.items():
        column = column.dropna()
        if pd.api.types.is_datetime64_any_dtype(column):
            column = (column.dt.tz_localize(None) - START.tz_localize(None)).dt.total_seconds()
        elif not pd.api.types.is_numeric_dtype(column):
            column = column.map(lambda text: zlib.crc32(str(text).encode()) % 1000)
        values = column.to_numpy(float)
        ordered = values * np.linspace(0, 1, len(values))
        found[name] = [len(values), values.mean(), values.std(), ordered.mean()] if len(values) else [0] * 4
    return found


def minutes(days):
    """Nights of rest and days of walking. Unlike NumPy's newer generators, RandomState never changes its numbers."""
    random = np.random.RandomState(0)
    hour, waking = np.arange(1440) / 60, random.uniform(5, 10, (days, 1))
    awake = ((hour > waking) & (hour < 23)).ravel()
    level = np.repeat(random.normal(0, 8, days), 1440)
    hr_bpm = 60 + level + 25 * awake + random.normal(0, 1, awake.size)
    return series("2024-03-06", awake.size, zone=ZONE, hr_bpm=hr_bpm, steps=random.poisson(10 * awake))


def samples(folder):
    for writer in WRITERS + RESEARCH_WRITERS:
        writer().write(folder / "recordings" / writer.__name__)
    flawed = series(START.tz_localize(None), 40, hr_bpm=[70, 0, 400, 71] * 10, steps=[3, None, 5, 0] * 10)
    write_study(folder, {"flawed/table.csv": pd.concat([flawed, flawed[:5]])})
    features = features_of(folder, {"people": {"flawed": {"clock_shift_minutes": 7}}})
    for name in features.study.people.index:
        person, found = features.person(name), {}
        for file in person.files:
            for signal in load_signals(person.source, file, -(2**62), 2**62):
                table = pd.DataFrame({"time": pd.to_datetime(signal.time_ns), "values": signal.values})
                found |= figures(table.add_prefix(f"{signal.channel} "))
        notes = pd.DataFrame(vars(note) for file in person.files for note in file.notes)
        yield name, found | figures(notes.add_prefix("note "))


def tables(folder):
    random, start = np.random.RandomState(0), "2024-03-06 10:00"
    rr_ms = 800 + 40 * np.sin(np.arange(600) / 2) + random.normal(0, 10, 600)
    rr_ms[100] *= 2
    slow_s, fast_s = np.arange(2400) / 4, np.arange(19_200) / 32
    eda_us = 2 + 0.4 * np.exp(-(slow_s % 50) / 5) * (1 - np.exp(-(slow_s % 50)))
    motion = {f"acc_{axis}_g": 0.57 + random.normal(0, 0.05, fast_s.size) * (fast_s > 400) for axis in "xyz"}
    recordings = {
        "daily/minutes.parquet": minutes(6).drop(range(2000, 2300)),
        "sleeper/counts.parquet": minutes(6).rename(columns={"steps": "activity"}),
        "beats/rr.parquet": pd.DataFrame(
            {"time": pd.Timestamp(start) + pd.to_timedelta(rr_ms.cumsum().round(), unit="ms"), "rr_ms": rr_ms}
        ),
        "wrist/skin.parquet": series(start, 2400, "250ms", eda_us=eda_us, temp_c=33 + np.sin(slow_s / 100)),
        "wrist/motion.parquet": series(start, 19_200, "31250us", **motion),
        "pulse/ppg.parquet": series(start, 19_200, "31250us", ppg=np.sin(7.3 * fast_s + np.sin(fast_s))),
    }
    features = features_of(write_study(folder, recordings))
    for name in features.study.people.index.drop("sleeper"):
        for table in ("minutes", "days", "windows"):
            yield f"{name} {table}", figures(getattr(features.person(name), table))
    yield "measures", figures(features.person("sleeper").read_table("measures"))


def windows(folder):
    dict(tables(folder))
    features = features_of(folder)
    for name in ("beats", "wrist", "pulse"):
        yield name, figures(diurna.sensor_windows(features.person(name), 60))


def fitted(folder):
    settings = {"autoencoder": {"channels": ["hr_bpm"], "n_features": 8, "epochs": 3, "fine_tune": True}}
    features = features_of(write_study(folder, {"a/minutes.parquet": minutes(30)}), settings)
    for kind in ("pca", "static", "temporal"):
        yield features, DayEncoder.fit(features, features.days, kind, features.study.settings)


def encoders(folder):
    for features, encoder in fitted(folder):
        curves = encoder.examples(features, features.days[:3])[["reconstructed"]]
        yield encoder.kind, figures(encoder.reconstruction) | figures(curves)


def codes(folder):
    # A component's sign is arbitrary.
    for features, encoder in fitted(folder):
        yield encoder.kind, figures(encoder.transform(features)[encoder.columns].abs())


def screening(folder):
    """A stored model, on the study that is kept beside it."""
    fixtures = Path(__file__).parent / "fixtures"
    model = diurna.load_model(fixtures / "model_v2/all_tasks/model")
    model = replace(model, forecast=None, affect=None)
    yield "stored", figures(diurna.predict(model, fixtures / "model_v1/study").screening)


def variants(folder):
    diurna.simulate_study(folder, people=12, days=14)
    settings = {
        "forecast": {"features": "crafted"},
        "affect": {"models": ["linear"], "features": ["core"], "scalings": ["centred"], "folds": 3},
        "screen": {"use": ["channels"], "candidates": ["linear"], "folds": 2, "days": 7},
    }
    for task, chosen in settings.items():
        yield task, figures(diurna.compare(folder, {"task": task, "variants": {task: {task: chosen}}}).errors)


STAGES = {stage.__name__: stage for stage in (samples, tables, windows, encoders, codes, screening, variants)}


def changes(stage, found, record):
    """The columns that differ. An input that was added or removed since the record is no change."""
    recorded, changed = record["figures"], []
    comparable = stage not in TRAINED or record["platform"] == PLATFORM
    for case in found.keys() & recorded.keys():
        for column in found[case].keys() | recorded[case].keys():
            now, then = (np.array(one[case].get(column, [np.nan] * 4)) for one in (found, recorded))
            limit = TOLERANCES[stage] * np.abs(then[1:]).max() + 1e-6
            if now[0] != then[0] or (comparable and not np.allclose(now, then, rtol=0, atol=limit)):
                changed.append(f"{case}: {column}")
    return sorted(changed)


@pytest.mark.parametrize("stage", STAGE_VERSIONS)
def test_a_stage_computes_what_its_version_did(stage, tmp_path):
    record, found = json.loads(RECORD.read_text())[stage], dict(STAGES[stage](tmp_path))
    assert record["version"] == STAGE_VERSIONS[stage], "run python -m tests.test_stages"
    assert found.keys() & record["figures"].keys()
    cure = f"raise {stage!r} in core/version.py, and run python -m tests.test_stages"
    assert changes(stage, found, record) == [], cure


def test_rounding_is_no_change_but_a_shift_an_order_or_a_new_column_is():
    table = pd.DataFrame({"x": np.arange(10.0)})
    others = [table * (1 + 1e-6), table * 1.001, table[::-1], table.assign(y=1)]
    found = [changes("tables", {"a": figures(other)}, {"figures": {"a": figures(table)}}) for other in others]
    assert found == [[], ["a: x"], ["a: x"], ["a: y"]]


def test_on_another_platform_only_the_shape_of_a_trained_stage_counts():
    table = pd.DataFrame({"x": np.arange(10.0)})
    here, elsewhere = ({"figures": {"a": figures(table)}, "platform": name} for name in (PLATFORM, "another"))
    assert changes("codes", {"a": figures(table * 2)}, here) == ["a: x"]
    assert changes("codes", {"a": figures(table * 2)}, elsewhere) == []
    assert changes("codes", {"a": figures(table[1:])}, elsewhere) == ["a: x"]


def test_the_record_stays_small():
    assert RECORD.stat().st_size < MOST_BYTES


def record_again(folder):
    """Figures are replaced only under a new version, or if they are those of another platform's training."""
    os.environ["DIURNA_CACHE"] = str(folder / "cache")
    record = json.loads(RECORD.read_text()) if RECORD.exists() else {}
    for stage, number in STAGE_VERSIONS.items():
        found, before = dict(STAGES[stage](folder / stage)), record.get(stage, {})
        if before.get("version") == number:
            if changed := changes(stage, found, before):
                print(f"Raise the version of {stage!r} first. These changed: {', '.join(changed[:10])}.")
                continue
            if stage not in TRAINED or before["platform"] == PLATFORM:
                found |= before["figures"]
        record[stage] = {"version": number, "figures": found} | ({"platform": PLATFORM} if stage in TRAINED else {})
    rounded = json.loads(json.dumps(record), parse_float=lambda text: float(f"{float(text):.10g}"))
    RECORD.write_text(json.dumps(rounded).replace("]}, ", "]},\n") + "\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        record_again(Path(temporary))
