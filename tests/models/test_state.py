import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, TypeVar

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.linear_model import Ridge
from typing_extensions import TypeAliasType

import diurna
from diurna.core.arrays import Floats
from diurna.core.errors import DiurnaError
from diurna.models import state, storage
from diurna.models.state import Migrations
from diurna.models.storage import Stored, load_from_file, save_as_file
from diurna.settings import Settings, make_settings
from diurna.settings.section import Section


class Pair(NamedTuple):
    name: str
    limits: tuple[float, float]


@dataclass
class Everything(Stored):
    pairs: list[Pair]
    by_number: dict[int, float]
    arrays: dict[str, Floats]
    settings: Settings
    missing: Pair | None = None
    file: Path | None = None
    date_: pd.Timestamp = field(init=False)


def everything(file=None):
    arrays = {
        "small": np.float32([[0.1, 2]]),
        "empty": np.empty((0, 3)),
        "gaps": np.array([np.nan, np.inf]),
        "large": np.arange(1000).reshape(2, -1).T,
        "registered_as": np.array(["a", "ü"]),
    }
    model = Everything([Pair("nan", (-np.inf, 1.5))], {3: 0.1}, arrays, make_settings({"preset": "paper"}), file=file)
    model.date_ = pd.Timestamp("2024-03-01")
    return model


def assert_same(found, expected):
    for name, array in expected.arrays.items():
        np.testing.assert_array_equal(found.arrays[name], array, strict=True)
    assert vars(found) | {"arrays": 0, "file": 0} == vars(expected) | {"arrays": 0, "file": 0}


def test_every_kind_of_value_comes_back_as_it_was(tmp_path):
    (tmp_path / "weights.safetensors").write_bytes(b"content")
    everything(tmp_path / "weights.safetensors").save(tmp_path / "first")
    (tmp_path / "first").rename(tmp_path / "moved")
    loaded = Everything.load(tmp_path / "moved")
    assert_same(loaded, everything())
    assert (loaded.file.parent, loaded.file.read_bytes()) == (tmp_path / "moved", b"content")


def test_a_single_file_holds_the_same(tmp_path):
    save_as_file(everything(), tmp_path / "one")
    assert_same(load_from_file(Everything, tmp_path / "one"), everything())


def test_a_renamed_setting_is_migrated(tmp_path, monkeypatch):
    class Before(Section):
        days: int = 7

    class After(Section):
        history_days: int = 7
        migrations: ClassVar[Migrations] = {state.FORMAT_VERSION: lambda old: {"history_days": old.pop("days"), **old}}

    @dataclass
    class Old(Stored):
        settings: dict[str, Before]

    @dataclass
    class New(Stored):
        settings: dict[str, After]

    Old({"mood": Before(days=3)}).save(tmp_path)
    for module in (state, storage):
        monkeypatch.setattr(module, "FORMAT_VERSION", module.FORMAT_VERSION + 1)
    assert New.load(tmp_path).settings == {"mood": After(history_days=3)}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda stored: stored.update(format_version=99), "Upgrade Diurna"),
        (lambda stored: stored["state"].update(unknown=1), "damaged"),
        (lambda stored: stored["state"].update(pairs=[5]), "damaged"),
        (lambda stored: stored["state"].update(registered_as=["forecast", "os:system"]), "no forecast model"),
    ],
)
def test_a_state_that_does_not_fit_is_refused(tmp_path, change, message):
    everything().save(tmp_path)
    stored = json.loads((tmp_path / "state.json").read_bytes())
    change(stored)
    (tmp_path / "state.json").write_text(json.dumps(stored))
    with pytest.raises(DiurnaError, match=message):
        Everything.load(tmp_path)


def test_a_foreign_estimator_is_not_stored(tmp_path):
    with pytest.raises(DiurnaError, match="Ridge is no model of Diurna's"):
        Everything([Ridge()], {}, {}, Settings()).save(tmp_path)


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (diurna.AffectClassifier("forest", trees=3), ["rest", "task"] * 10),
        (diurna.AffectClassifier("svm"), [True, False] * 10),
        (diurna.AffectRegressor(), range(20)),
        (diurna.DayAutoencoder(kind="pca", n_features=8), None),
    ],
    ids=repr,
)
def test_a_public_estimator_is_the_same_after_saving_and_loading(model, y, tmp_path):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 3 if y else 1440))).add_prefix("x")
    model.fit(X, y).save(tmp_path)
    with pytest.raises(DiurnaError, match="not fitted"):
        clone(model).save(tmp_path)
    loaded = type(model).load(tmp_path)
    assert loaded.get_params() == model.get_params()
    before, after = (one.predict(X) if y else one.transform(X) for one in (model, loaded))
    np.testing.assert_array_equal(after, before, strict=True)


def test_a_missing_folder_is_not_called_damaged(tmp_path):
    with pytest.raises(DiurnaError, match="There is no folder"):
        diurna.MultiTaskL21.load(tmp_path / "misspelt")


def test_an_array_is_read_through_a_type_alias_as_newer_numpy_declares_it(tmp_path):
    scalar = TypeVar("scalar")
    alias = TypeAliasType("alias", np.ndarray[Any, np.dtype[scalar]], type_params=(scalar,))
    written = state.StateWriter(tmp_path).write([np.arange(3.0)])
    (read,) = state.StateReader(tmp_path, state.FORMAT_VERSION).read(list[alias[np.floating]], written)
    assert read.tolist() == [0, 1, 2]
