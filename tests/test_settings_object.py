"""`diurna.Settings` stands wherever a dictionary does, and overrides only what was set in it."""

import json

import numpy as np
import pandas as pd
import pytest

import diurna
from diurna import Settings
from diurna.models.registry import MODELS
from diurna.settings import make_settings
from diurna.settings.assignments import read_assignment

TOML = 'timezone = "Asia/Tokyo"\nseed = 7\n[forecast]\ndays = 3\nfeatures = "crafted"\n[beats]\nmin_beats = 33\n'


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    diurna.simulate_study(folder, ["ratings"], people=4, days=24)
    (folder / "study.toml").write_text(TOML + "[ratings.stress]\nrange = [0, 100]\n")
    return folder


@pytest.mark.parametrize(
    "given",
    [{}, {"seed": 0}, {"forecast": {"days": 5}}, {"preset": "paper"}, {"preset": "paper", "beats": {"correct": False}},
     {"ratings": {"stress": {"bad": "high"}}}],
)  # fmt: skip
def test_it_overrides_what_a_dictionary_does(study, given):
    settings = diurna.open_study(study, Settings(**given)).settings
    assert settings.model_dump() == diurna.open_study(study, given).settings.model_dump()
    assert (settings.timezone, settings.beats.min_beats) == ("Asia/Tokyo", 33)
    assert settings.forecast.features == ("crafted",)
    assert (settings.seed, settings.ratings["stress"].range) == (given.get("seed", 7), (0, 100))


def test_a_section_can_stand_in_a_dictionary_or_in_settings(study):
    beats = diurna.BeatSettings(correct=False)
    for given in ({"beats": beats}, Settings(beats=beats), Settings(preset="paper", beats=beats)):
        settings = diurna.open_study(study, given).settings
        assert (settings.beats.correct, settings.beats.min_beats) == (False, 33)


@pytest.mark.parametrize("kind", [list, set, iter, np.array, pd.Index, lambda names: names[0]])
def test_a_list_may_be_any_collection_or_its_one_item(kind):
    given = {"screen": {"covariates": kind(["age"])}, "associations": {"lags_days": range(2)}}
    settings = make_settings(given)
    assert (settings.screen.covariates, settings.associations.lags_days) == (("age",), (0, 1))


def test_the_preset_holds_without_a_study():
    assert Settings(preset="paper").forecast == make_settings({"preset": "paper"}).forecast != Settings().forecast


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Settings(forecast={"dyas": 3}), r"^Settings: there is no setting 'forecast\.dyas'"),
        (lambda: Settings(preset="paper", screen={"lstm": {"width": 0}}), r"^Settings: screen\.lstm\.width is 0"),
        (lambda: diurna.BeatSettings(corect=True), "^BeatSettings: there is no setting 'corect'"),
        (lambda: Settings(rating={}), "Perhaps you mean ratings"),
        (lambda: Settings(days=3), "Perhaps you mean forecast.days or screen.days"),
        (lambda: Settings(ratings={"mood": {"timezone": "UTC"}}), "timezone belongs at the top"),
        (lambda: Settings(people={"a": {"timezone": "UTC"}}), "`timezone` column of people.csv"),
        (lambda: make_settings({"forecast.days": 1}), "no dots in a key"),
        (lambda: Settings(sources={"files": "*.csv"}), r"as in \[\[sources\]\]"),
        (lambda: Settings(autoencoder={"rate_hz": "fast"}), r"^Settings: autoencoder\.rate_hz is 'fast'"),
        (lambda: make_settings("study.toml"), "The settings are 'study.toml'. Give a dictionary"),
    ],
)
def test_a_wrong_setting_is_named_in_our_own_error(make, message):
    with pytest.raises(diurna.DiurnaError, match=message):
        make()


@pytest.mark.parametrize(
    ("assignment", "expected"),
    [
        ("folder=2024_data", {"folder": "2024_data"}),
        ("folder=~/it's here", {"folder": "~/it's here"}),
        (r"folder=C:\data", {"folder": r"C:\data"}),
        ("timezone = Europe/Oslo", {"timezone": "Europe/Oslo"}),
        ("simulated=true", {"simulated": True}),
        ('words."x>=5"=3', {"words": {"x>=5": 3}}),
        ("ignore=[007,x,]", {"ignore": ["007", "x"]}),
        ("missing=[-99, no answer]", {"missing": [-99, "no answer"]}),
        ('ignore=["a,b"]', {"ignore": ["a,b"]}),
        ("screen.covariates=age", {"screen": {"covariates": ["age"]}}),
        ("affect.sensors=[beats,pulse]", {"affect": {"sensors": ["beats", "pulse"]}}),
    ],
)
def test_an_assignment_means_the_same_once_a_shell_has_stripped_its_quotes(assignment, expected):
    assert make_settings(read_assignment(assignment)).model_dump(mode="json", exclude_unset=True) == expected


@pytest.mark.parametrize(
    "assignment", ["folder=", "missing=-99,-98", "ignore=age,sex", "ignore=[age,sex", "columns.steps='Steps"]
)
def test_a_slip_in_an_assignment_is_not_taken_for_text(assignment):
    with pytest.raises(diurna.DiurnaError, match=r"no line of TOML|a list, in square brackets"):
        make_settings(read_assignment(assignment))


def test_the_commands_take_it(study, tmp_path):
    settings = Settings(timezone="Europe/Oslo", true_dates=[("2024-01-01", "2024-12-31")])
    assert diurna.inspect(study, settings)["timezone"] == "Europe/Oslo"
    assert diurna.extract_features(study, settings=settings).study.study.settings.seed == 7
    diurna.compare(study, {"variants": {"one": Settings(forecast={"days": 1})}}, tmp_path / "out", settings)
    variant = json.loads((tmp_path / "out/variants/1/variant.json").read_bytes())["settings"]
    assert (variant["forecast"], variant["timezone"]) == ({"days": 1}, "Europe/Oslo")


@pytest.mark.parametrize(("role", "setting"), [("affect", "models"), ("screen", "candidates")])
def test_a_models_name_is_known_once_it_is_in_the_registry(role, setting, monkeypatch):
    with pytest.raises(diurna.DiurnaError, match="Choose from: linear"):
        Settings(**{role: {setting: ["toy"]}})
    monkeypatch.setitem(MODELS[role], "toy", MODELS[role]["linear"])
    assert getattr(getattr(Settings(**{role: {setting: ["toy"]}}), role), setting) == ("toy",)
