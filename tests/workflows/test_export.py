import subprocess
import sys
from dataclasses import replace

import numpy as np
import onnx
import pandas as pd
import pytest
from typer.testing import CliRunner

import diurna
from diurna.cli import app
from diurna.features.learned.encoder import DayEncoder
from diurna.settings import make_settings
from diurna.tasks.forecast.inputs import DayTables
from diurna.tasks.forecast.model import ForecastModel
from diurna.tasks.forecast.rating import Candidate, RatingModel
from diurna.workflows.stored_model import StudyModel
from tests.phone import Phone
from tests.studies import features_of, series, write_study

TOML = (
    'timezone = "America/Chicago"\n[ratings.stress]\nrange = [0, 100]\n[ratings.slept]\nrange = [0, 1]\n[ratings.mood]'
)
PEOPLE = [f"person-{letter}" for letter in "abcdefghijkl"]
DATES = pd.date_range("2024-01-01", periods=36)
CUT = DATES[28]
LABELS = ["stress", "slept", "mood"]


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """Stress follows a trait, and the warmth of the day before by a personal slope. Days and answers have gaps."""
    folder, rng, minutes, reports = tmp_path_factory.mktemp("export") / "study", np.random.default_rng(0), {}, []
    people = pd.DataFrame(
        {"gender": ["female", "male"] * 6, "worry": rng.normal(size=12)}, pd.Index(PEOPLE, name="person")
    )
    for number, person in enumerate(PEOPLE):
        warmth, count = rng.normal(size=len(DATES)), 1440 * len(DATES)
        table = series(DATES[0], count, temp_c=33 + warmth.repeat(1440) + rng.normal(0, 0.3, count))
        table["steps"] = rng.poisson(rng.uniform(1, 9, count // 60).repeat(60))
        gaps = (rng.random(len(DATES)) < 0.1).repeat(1440) | (rng.random(count // 120) < 0.1).repeat(120)
        minutes[person] = table[~gaps | (table.index < 1440)]
        stress = 50 + 9 * people["worry"][person] + (12 if number % 3 else -4) * warmth[:-1] + rng.normal(0, 2, 35)
        answers = {
            "stress": stress.clip(0, 100),
            "slept": rng.random(35) < 0.6,
            "mood": rng.normal(5, 1 + np.arange(35) / 9),
        }
        answers = pd.DataFrame(answers, DATES[1:].rename("date"), dtype=float).mask(rng.random((35, 3)) < 0.15)
        reports.append(answers.reset_index().assign(person=person))
    write_study(folder, {f"{person}/minutes.parquet": table for person, table in minutes.items()}, TOML)
    pd.concat(reports).to_csv(folder / "reports.csv", index=False)
    people.to_csv(folder / "people.csv")
    return features_of(folder), {person: table.set_index("time") for person, table in minutes.items()}


def fit(features, kind="crafted", selection="few", labels=LABELS, **forecast):
    settings = make_settings({"forecast": forecast, "autoencoder": {"epochs": 1, "fine_tune": True, "max_channels": 1}})
    encoders = {} if kind in ("crafted", "none") else {kind: DayEncoder.fit(features, features.days, kind, settings)}
    tables, ratings = DayTables(features, LABELS, settings.forecast.min_coverage, encoders), {}
    for label in labels:
        train = (tables[kind]["date"] < CUT).to_numpy()
        model = RatingModel.fit(tables, label, train, Candidate(kind, selection), settings)
        ratings[label] = model.calibrated(model.forecast(tables)[~train].dropna(subset="observed"), 0.8)
    return StudyModel(settings, ForecastModel(ratings, LABELS, settings.forecast.min_coverage, encoders, {}))


def assert_same_forecasts(model, phone, made, person, days=(5, 30, 35)):
    features, minutes = made
    ours = model.forecast.predict(features).set_index(["person", "date", "label"]).sort_index()
    answers = features.study.reports.query("person == @person").set_index("date")
    files = {file: about["label"] for file, about in phone.graphs.items() if about["kind"] == "forecast"}
    assert list(files.values()) == list(model.forecast.ratings)
    for date in DATES[list(days)]:
        for file, label in files.items():
            theirs = phone.forecast(file, date, answers, minutes[person], features.study.people.loc[person])
            assert theirs == pytest.approx(
                ours.loc[(person, date, label), ["forecast", "low", "high"]].to_dict(), abs=5e-3
            )


def people_named_in(folder):
    content = b"".join(path.read_bytes() for path in folder.iterdir() if path.is_file())
    return {person for person in PEOPLE if person.encode() in content}


@pytest.fixture(scope="module")
def personal(made):
    return fit(made[0])


def test_the_personal_forecaster_adapts_on_the_phone_as_it_does_here(made, personal, tmp_path):
    stress = personal.forecast.ratings["stress"].forecaster
    assert stress.effects_.penalties
    assert stress.start_.weights
    diurna.export(personal, tmp_path, "person-c")
    assert_same_forecasts(personal, Phone(tmp_path), made, "person-c")
    assert people_named_in(tmp_path) <= {"person-c"}


def test_a_phone_without_the_training_answers_starts_from_what_the_model_remembers(made, personal, tmp_path):
    features, minutes = made
    study = replace(features.study, reports=features.study.reports.query("date >= @CUT"))
    diurna.export(personal, tmp_path, "person-d")
    assert_same_forecasts(personal, Phone(tmp_path), (replace(features, study=study), minutes), "person-d")


def test_the_export_for_anyone_starts_from_the_profile_and_needs_no_history(made, personal, tmp_path):
    diurna.export(personal, tmp_path)
    assert_same_forecasts(personal, Phone(tmp_path), made, "person-e", days=(0, 1, 35))
    assert not people_named_in(tmp_path)


@pytest.mark.parametrize(
    "options",
    [
        {"kind": "none"},
        {"kind": "pca", "selection": "all", "days": 1},
        {"sensors_only": True},
        {"model": "multitask", "l21": 1, "min_coverage": 0.85},
        {"model": "multitask", "l21": 1, "kind": "none", "tasks": "one"},
        {"model": "multitask", "l21": 1, "kind": "temporal", "tasks": "groups", "n_groups": "each", "intercept": False},
        {"model": "multitask", "l21": 1, "kind": "pca", "tasks": "one"},
        {"model": "lstm", "kind": "static", "days": 3},
    ],
    ids=str,
)
def test_every_kind_of_forecaster_gives_our_forecasts(made, options, tmp_path):
    model = fit(made[0], labels=["stress"], **options)
    diurna.export(model, tmp_path, "person-b")
    assert_same_forecasts(model, Phone(tmp_path), made, "person-b")


def exported(model, folder, person):
    diurna.export(model, folder, person)
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def test_what_is_personal_to_others_leaves_no_trace(made, personal, tmp_path):
    paper = fit(made[0], "temporal", labels=["stress"], model="multitask", l21=1, tasks="groups", n_groups="each")
    personal = replace(
        personal, forecast=replace(personal.forecast, ratings={"stress": personal.forecast.ratings["stress"]})
    )
    cases = [(personal, None), (personal, "person-b"), (paper, "person-b")]
    before = [exported(model, tmp_path / f"{number}", person) for number, (model, person) in enumerate(cases)]
    for number, (_, person) in enumerate(cases):
        assert people_named_in(tmp_path / f"{number}") <= {person}

    with pytest.MonkeyPatch.context() as patch:
        own = personal.forecast.ratings["stress"].forecaster
        patch.setattr(own, "levels_", {"person-b": own.levels_["person-b"]})
        patch.setattr(own, "departures_", {"person-b": own.departures_["person-b"]})
        shared = paper.forecast.ratings["stress"].forecaster
        shared.linear_.coef_[shared.linear_.tasks_ != "1"] = shared.linear_.intercept_[shared.linear_.tasks_ != "1"] = 0
        shared.task_means_, shared.groups_.centre_traits_ = {"1": shared.task_means_["1"]}, None
        for channel in paper.forecast.encoders["temporal"].channels.values():
            channel.personal = {"person-b": channel.personal["person-b"]}
        assert [exported(model, tmp_path / "after", person) for model, person in cases] == before


def test_nobody_gets_the_weights_of_a_neighbour_or_of_a_pair(made, tmp_path):
    model = fit(made[0], labels=["stress"], model="multitask", l21=1, tasks="groups", n_groups="each")
    forecaster = model.forecast.ratings["stress"].forecaster
    forecaster.groups_.groups_["person-b"] = forecaster.groups_.groups_["person-a"]
    for person in (None, "person-b"):
        assert "mean of all groups" in diurna.export(model, tmp_path, person).remarks[0]
        graph = onnx.load(tmp_path / "forecast-0.onnx").graph
        constants = [node.attribute[0].t for node in graph.node if node.op_type == "Constant"]
        arrays = [onnx.numpy_helper.to_array(one).ravel() for one in [*graph.initializer, *constants] if one.dims]
        (weights,) = (array for array in arrays if array.size == forecaster.linear_.coef_.shape[1])
        np.testing.assert_allclose(weights, forecaster.linear_.coef_.mean(axis=0), atol=1e-5)


def test_the_command_needs_no_pytorch_numba_or_onnx_runtime_and_refuses_an_unknown_person(personal, tmp_path):
    personal.save(tmp_path / "model")
    absent = "sys.modules.update(torch=None, numba=None, onnxruntime=None)"
    code = f"import sys; {absent}; import diurna; diurna.export(*sys.argv[1:])"
    subprocess.run(
        [sys.executable, "-W", "error::UserWarning", "-c", code, tmp_path / "model", tmp_path / "out"], check=True
    )
    arguments = ["export", str(tmp_path / "model"), "-o", str(tmp_path / "out"), "--person"]
    assert "forecast-2.onnx" in CliRunner().invoke(app, [*arguments, "Person-A"]).output
    assert Phone(tmp_path / "out").about["person"] == "person-a"
    assert "no forecaster of its own for 'nobody'" in str(CliRunner().invoke(app, [*arguments, "nobody"]).exception)
