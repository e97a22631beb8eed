import doctest
import importlib
import json
import pkgutil
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import diurna
import diurna.features
from diurna.features.catalogue import Catalogue, days
from diurna.settings import make_settings
from diurna.tasks.affect.model import builtin_model
from diurna.tasks.familiarity import channel_ranges
from diurna.tasks.screen.affect_source import screen_catalogue
from diurna.tasks.screen.series import hourly_series
from docs import write_settings
from tests.studies import features_of, series, write_study

AWKWARD = ["x", "x_mean", "sleep", "log_y", "temp", "z_learned_01", "z_coverage", "steps_total"]


@pytest.mark.parametrize(
    ("name", "channel", "unit", "words"),
    [
        ("steps_3h_10h_sum", "steps", "", "total steps, 03:00 to 10:00"),
        ("temp_c_mean", "temp_c", "°C", "average skin temperature"),
        ("temp_c_mean (sensor)", "temp_c", "°C", "average skin temperature"),
        ("eda_0h_3h_level_max", "eda_us", "µS", "highest skin conductance, 00:00 to 03:00"),
        ("eda_us_learned_03", "eda_us", "", "daily pattern 3 of skin conductance"),
        ("activity_log_l5", "activity", "", "activity in the least active 5 hours"),
        ("sleep_length_h", "", "h", "length of sleep"),
        ("sleep_mean", "sleep", "", "average sleep"),
        ("x_mean", "x", "", "average x"),
        ("x_mean_mean", "x_mean", "", "average x mean"),
        ("temp_0h_3h_max", "temp", "", "highest temp, 00:00 to 03:00"),
        ("unheard_of_mean", "", "", "unheard_of_mean"),
    ],
)
def test_day_features_are_found_by_name(name, channel, unit, words):
    feature = Catalogue(AWKWARD).day(name)
    assert (feature.name, feature.channel, feature.unit, feature.words) == (name, channel, unit, words)


def test_series_are_found_by_name():
    catalogue = screen_catalogue([*AWKWARD, "y"], builtin_model())
    assert [catalogue.hour(name).words for name in ("x_mean", "log_y", "log_steps", "p_aroused_individual")] == [
        "x mean",
        "log y",
        "steps (log)",
        "probability of “aroused” (individual norm)",
    ]


def test_a_family_tells_apart_two_features_with_one_name():
    catalogue = Catalogue(["steps", "steps_log"])
    assert catalogue.day("steps_log_mean").channel == "steps_log"
    assert catalogue.day("steps_log_mean", "rhythm").channel == "steps"


def test_every_column_has_the_entry_of_its_own_channel(tmp_path):
    # Each channel is constant at its own number, so a mean shows which channel it came from.
    levels = {name: float(number) for number, name in enumerate(AWKWARD, 1)}
    minutes = series("2024-01-01", 2880, steps=np.arange(2880) % 7, **levels)
    once_a_day = pd.DataFrame({"date": ["2024-01-01", "2024-01-02"], "score_sd": 99.0})
    tables = diurna.extract_features(write_study(tmp_path, {"a/m.parquet": minutes, "a/d.csv": once_a_day}))
    catalogue, levels["score_sd"] = tables.study.catalogue, 99.0

    entries = [catalogue.day(name) for name in tables.days.columns.drop(["person", "date"])]
    assert [entry.name for entry in entries if not entry.function] == []
    means = {one.channel: tables.days[one.name][0] for one in entries if (one.statistic, one.period) == ("mean", "")}
    assert means == pytest.approx(levels | {"steps": 3}, abs=0.01)
    assert set(channel_ranges(tables.study)) == set(means)
    hourly = hourly_series(tables.study, tables.study.study.settings).drop(columns=["person", "date", "hour"])
    assert {catalogue.hour(name).channel: hourly[name][0] for name in hourly if name != "log_steps"} == {
        name: levels[name] for name in AWKWARD
    }

    without = tables.study.without({"a": {"x": {pd.Timestamp("2024-01-01")}}})
    assert without.days.loc[0, ["x_mean", "x_mean_mean"]].isna().tolist() == [True, False]
    assert without.person("a").minutes.loc[0, ["x", "x_mean"]].isna().tolist() == [True, False]


def test_every_function_exists():
    assert all(callable(pkgutil.resolve_name(function)) for function in {one.function for one in Catalogue()})


def test_there_are_entries_for_as_many_features_as_an_encoder_can_learn():
    with pytest.raises(diurna.DiurnaError, match="n_features"):
        make_settings({"autoencoder": {"n_features": days.MOST_LEARNED + 8}})


def test_looking_up_words_loads_nothing_heavy():
    code = "import sys, diurna.features.catalogue as c; c.Catalogue().window('lf_hf'); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert {"numba", "torch", "sklearn", "scipy", "matplotlib"} & set(loaded) == set()


def test_the_examples_in_docstrings_run():
    names = [module.name for module in pkgutil.walk_packages(diurna.features.__path__, "diurna.features.")]
    results = [doctest.testmod(importlib.import_module(name)) for name in [*names, "diurna.tasks.screen.series"]]
    assert sum(result.failed for result in results) == 0 < sum(result.attempted for result in results)


def test_the_toy_day_feature_of_the_contributing_guide_reaches_everything(tmp_path, monkeypatch, request):
    """Stress follows yesterday's brisk minutes, which hardly move any summary of steps."""
    rng, dates = np.random.default_rng(0), pd.date_range("2024-01-01", periods=30)
    brisk = rng.integers(10, 60, (6, 30))
    steps = np.where(np.arange(1440) < brisk[..., None], 100.0, 99.0) * (np.arange(1440) < 60)
    steps[..., 60:] = rng.poisson(rng.uniform(1, 20, (6, 30, 1)), (6, 30, 1380))
    recordings = {f"p{at}/s.parquet": series(dates[0], own.size, steps=own.ravel()) for at, own in enumerate(steps)}
    recordings["p0/s.parquet"] = recordings["p0/s.parquet"].assign(temp_c=33.0)
    recordings["p0/s.parquet"].loc[:1439, "steps"] = np.nan
    study = write_study(tmp_path / "study", recordings)
    stress = brisk[:, :-1] + rng.normal(0, 1, (6, 29))
    index = pd.MultiIndex.from_product([[f"p{at}" for at in range(6)], dates[1:]], names=["person", "date"])
    pd.DataFrame({"stress": stress.ravel()}, index).to_csv(study / "reports.csv")
    monkeypatch.setenv("DIURNA_JOBS", "1")
    assert "brisk_minutes" not in features_of(study).days  # This fills the cache.

    guide = (Path(__file__).parents[2] / "CONTRIBUTING.md").read_text(encoding="utf-8")
    function, entry = re.findall(r"```python\n(.*?)```", guide.partition("## Add a day feature")[2], re.DOTALL)[:2]
    (tmp_path / "brisk.py").write_text(function)
    monkeypatch.setattr(diurna.features, "__path__", [*diurna.features.__path__, str(tmp_path)])
    exec(entry, added := {})
    days.OTHER.append(*added["OTHER"])
    request.addfinalizer(days.OTHER.pop)

    diurna.extract_features(study, tmp_path / "features")
    written = pd.read_parquet(tmp_path / "features" / "days.parquet")["brisk_minutes"]
    np.testing.assert_array_equal(written, [np.nan, *brisk.ravel()[1:]])
    diurna.run(study, tmp_path / "out", settings={"forecast": {"features": ["crafted"]}})
    assert "largest sensor weight is on time walking briskly" in (tmp_path / "out" / "report.html").read_text("utf-8")
    diurna.export(tmp_path / "out" / "model", tmp_path / "phone")
    graphs = json.loads((tmp_path / "phone" / "export.json").read_text("utf-8"))["graphs"]
    sensors = graphs["forecast-0.onnx"]["inputs"]["sensors"]
    assert {"name": "brisk_minutes", "unit": "min", "meaning": "time walking briskly"} in sensors["columns"]
    assert "| `brisk_minutes` | other | min | time walking briskly |" in write_settings.pages()[write_settings.FEATURES]
