"""Every name in `diurna` is documented with an example that runs, and shows itself briefly."""

import doctest
import inspect
import json
import re
import shutil
import subprocess
import sys
import tempfile
from copy import deepcopy
from dataclasses import is_dataclass
from importlib import import_module
from pathlib import Path

import pytest

import diurna

ROOT = Path(__file__).parents[1]
NAMES = [name for name in diurna.__all__ if not name.startswith("_")]
LONGEST_REPR = 1000
# What the docs of 0.1.0 told users to import, by module.
DOCUMENTED_IN_0_1_0 = {
    "core.recording": "Signal",
    "evaluation.intervals": "bootstrap_people",
    "evaluation.splits": "forward_cut person_folds user_dependent_folds user_independent_folds",
    "explain.attention": "attention_by_day",
    "explain.learned": "correlate decoded_curves mark_significant name_features",
    "explain.weights": "cluster_differences cluster_weights summarise_weights",
    "features.crafted_names": "CRAFTED_FEATURES",
    "features.hrv_transformer": "HeartbeatFeatures",
    "features.norms": "Norm PAPER_FEATURES RR_PROFILE",
    "features.study": "build_features",
    "features.windows": "beat_windows recording_windows",
    "features.wrist": "wrist_day",
    "figures.explanations": "plot_contributions",
    "models.affect": "AffectClassifier AffectRegressor",
    "models.attention_lstm": "AttentionLSTM",
    "models.autoencoder.estimator": "DayAutoencoder",
    "models.episode": "EpisodeClassifier",
    "models.histories": "Histories",
    "models.multitask": "MultiTaskL21",
    "models.personal": "PersonalForecaster",
    "models.profiles": "ProfileGroups",
    "settings.beats": "BeatSettings",
    "signals.beats": "beats_from_intervals find_beats",
    "signals.conductance": "clean_conductance",
    "signals.motion": "acceleration_magnitude find_steps",
    "signals.pulse": "detect_pulse",
    "signals.resampling": "resample",
    "signals.responses": "find_responses",
    "signals.temperature": "clean_temperature",
    "study.folder": "open_study",
    "study.simulation.heartbeats": "Heart",
    "tasks.affect.model": "AffectModel",
    "tasks.forecast.run": "run_forecast",
    "tasks.screen.run": "run_screen",
    "tasks.screen.series": "daily_measures hourly_series",
}


def our_objects(value, depth=2):
    """Diurna's objects in a value, and in its public attributes."""
    is_ours = type(value).__module__.startswith("diurna.")
    if is_ours:
        yield value
        value = {name: one for name, one in getattr(value, "__dict__", {}).items() if not name.startswith("_")}
    if depth and isinstance(value, dict | list | tuple):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from our_objects(inner, depth - is_ours)


def assert_short_reprs(value, depth=2):
    lengths = ((type(one).__name__, len(repr(one))) for one in our_objects(value, depth))
    assert {name: length for name, length in lengths if length > LONGEST_REPR} == {}


def assert_comparable(value):
    """`==` answers, where comparing the tables or arrays inside would raise an error."""
    failed = set()
    for one in filter(is_dataclass, our_objects(value, depth=4)):
        try:
            assert type(one).__eq__ is object.__eq__ or (one == deepcopy(one)) in (True, False)
        except ValueError:
            failed.add(type(one).__name__)
    assert failed == set()


@pytest.mark.parametrize("name", NAMES)
def test_the_docstring_is_complete(name):
    thing = getattr(diurna, name)
    text = inspect.cleandoc(thing.__doc__)
    assert "\nExamples\n--------\n>>> " in text
    assert "from diurna." not in text
    if inspect.isfunction(thing):
        described = ", ".join(re.findall(r"^(\w[\w, ]*) : ", text, re.MULTILINE)).split(", ")
        assert [one for one in inspect.signature(thing).parameters if one not in described] == []
        assert "\nReturns\n-------\n" in text or thing is diurna.use_scheduler


@pytest.fixture(scope="module")
def run_once(tmp_path_factory):
    """`diurna.run`, which several examples call on the same study to get a model. A repeat copies the first's files."""
    run, done = diurna.run, {}

    def remembered(study, out=None, settings=None):
        key = json.dumps(settings), *(path.read_bytes() for path in sorted(Path(study).rglob("*.*")))
        if key not in done:
            folder = tmp_path_factory.mktemp("run")
            done[key] = folder, run(study, folder, settings)
        if out:
            shutil.copytree(done[key][0], out, dirs_exist_ok=True)
        return done[key][1]

    return remembered


@pytest.mark.parametrize("name", NAMES)
def test_the_example_runs_by_itself_and_its_results_can_be_shown_and_compared(name, run_once, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setenv("DIURNA_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("DIURNA_JOBS", "1")
    thing, returned, report = getattr(diurna, name), [], []
    example = doctest.DocTestParser().get_doctest(thing.__doc__, {}, name, None, 0)
    monkeypatch.setattr(diurna, "run", run_once)
    if inspect.isfunction(thing):
        monkeypatch.setattr(
            diurna, name, lambda *given, **named: returned.append(thing(*given, **named)) or returned[-1]
        )
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    assert not runner.run(example, out=report.append, clear_globs=False).failed, "".join(report)
    assert returned or inspect.isclass(thing)
    results = [*returned, *(value for key, value in example.globs.items() if key != "__builtins__")]
    assert_short_reprs(results)
    assert_comparable(results)


def test_a_loaded_model_has_a_short_repr():
    model = diurna.load_model(ROOT / "tests/fixtures/model_v1/model")
    assert len(repr(model)) < 300
    assert_short_reprs(model, depth=4)
    assert_comparable(model)
    assert_short_reprs(diurna.Norm(list("abcdefghijklmnopqrstuvwxyz"), [1 / 3] * 26, [1 / 7] * 26))


def test_every_estimator_is_public():
    sources = "".join(path.read_text(encoding="utf-8") for path in Path(diurna.__file__).parent.rglob("*.py"))
    assert set(re.findall(r"^class ([A-Z]\w*)\(.*(?:Classifier|Regressor|Transformer)Mixin", sources, re.M)) <= {*NAMES}


def test_importing_diurna_loads_nothing_heavy():
    program = "import sys, diurna; dir(diurna), diurna.__version__; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()
    assert not {"numpy", "pandas", "pydantic"} & set(loaded)


def test_the_docs_import_only_short_names():
    pages = [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]
    deep = re.compile(r"from diurna\.|\bdiurna\.[a-z_]+\.[a-z_]+\.?\w")
    assert [page.name for page in pages if deep.search(page.read_text(encoding="utf-8"))] == []


@pytest.mark.parametrize(("module", "names"), DOCUMENTED_IN_0_1_0.items())
def test_the_paths_that_0_1_0_documented_are_still_the_real_homes(module, names):
    for name in names.split():
        thing = getattr(import_module(f"diurna.{module}"), name)
        assert not callable(thing) or f"{thing.__module__}.".startswith(f"diurna.{module}.")
