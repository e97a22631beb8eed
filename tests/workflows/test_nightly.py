"""Night after night, `predict` screens only what is new, and gives what it would from an empty cache."""

import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import diurna
from diurna.features.catalogue import Feature
from diurna.features.catalogue.days import OTHER
from diurna.features.kept_rows import FOLDER, KeptRows
from diurna.tasks.screen.model import ScreenModel
from diurna.tasks.screen.nightly import screen_rows
from diurna.workflows.stored_model import StudyModel
from tests.features.test_person import beats, watch
from tests.features.test_refresh import DATES, counts
from tests.studies import features_of, series, write_study

PEOPLE = list("abcdefghijkl")
TOML = """timezone = "America/Chicago"
[screen]
days = 5
folds = 2
align = "waking"
covariates = ["age"]
"""


def upload(study, person, first, days=1, seed=0, unit=1):
    random = np.random.default_rng([ord(person), first, seed])
    activity = np.concatenate([counts(random) for _ in range(days)]) * (1 + ord(person) % 2) * unit
    table = series(DATES[first] - pd.Timedelta(days=30), 1440 * days, activity=activity)
    write_study(study, {f"{person}/{first}.parquet": table}, TOML)


def write_people(study, people, first_age=20):
    pd.DataFrame({"person": people, "age": [first_age, *range(21, 20 + len(people))]}).to_csv(
        study / "people.csv", index=False
    )


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    study = tmp_path_factory.mktemp("training")
    for person in PEOPLE:
        upload(study, person, 0, 5)
    write_people(study, PEOPLE)
    scores = {
        "person": PEOPLE,
        "date": DATES[5] - pd.Timedelta(days=30),
        "phq9": np.tile([15, 2], 6) + np.arange(12) // 4,
    }
    pd.DataFrame(scores).to_csv(study / "assessments.csv", index=False)
    return StudyModel.from_results(diurna.run(study))


@pytest.fixture
def study(tmp_path):
    for person in "ab":
        for first, days in ((0, 3), (3, 16), (20, 4)):
            upload(tmp_path / "study", person, first, days)
    write_people(tmp_path / "study", ["a", "b"])
    return tmp_path / "study"


def test_each_night_gives_what_an_empty_cache_does(model, study, tmp_path, monkeypatch):
    def recalibrate():
        (study / "study.toml").write_text(TOML + "recalibrate_to = 0.05\n")

    changes = {
        "a new day": (lambda: [upload(study, person, 24) for person in "ab"], 2),
        "nothing": (lambda: None, 0),
        "a gap filled": (lambda: upload(study, "a", 19), 6),
        "a file changed": (lambda: upload(study, "b", 20, 4, seed=1), 5),
        "a file removed": (lambda: (study / "recordings/b/0.parquet").unlink(), 21),
        "a new channel": (lambda: write_study(study, {"b/rr.parquet": beats("2024-02-15 12:00")}, TOML), 1),
        "days that are withheld": (lambda: upload(study, "a", 25, 4, unit=1000), 29),
        "a covariate": (lambda: write_people(study, ["a", "b"], 70), 29),
        "the model": (recalibrate, 51),
    }
    diurna.predict(model, study)
    calls = watch(monkeypatch, ScreenModel, "predict_rows")
    for name, (change, new_rows) in changes.items():
        change()
        calls.clear()
        nightly = diurna.predict(model, study)
        assert sum(len(rows) for *_, rows in calls) == new_rows, name
        afresh = diurna.predict(model, shutil.copytree(study, tmp_path / name))
        for table in ("screening", "alerts", "unwatched", "quality"):
            pd.testing.assert_frame_equal(getattr(nightly, table), getattr(afresh, table), rtol=1e-6)
    assert nightly.screening["probability"].nunique() > 40


def test_kept_rows_are_those_of_the_model_and_damage_to_them_is_mended(model, study):
    features = features_of(study)
    rows = model.screen.rows_of(features)
    expected = model.screen.predict_rows(features, rows)
    for _ in range(2):
        pd.testing.assert_frame_equal(screen_rows(model.screen, features, rows), expected)
    (file,) = features.cache_for(FOLDER).iterdir()
    file.write_bytes(file.read_bytes().replace(expected["probability"].to_numpy()[-1].tobytes(), bytes(8)))
    pd.testing.assert_frame_equal(screen_rows(model.screen, features, rows), expected)
    stricter = replace(model.screen, settings=model.screen.settings.model_copy(update={"min_day_share": 1.0}))
    assert screen_rows(stricter, features, rows)["probability"].count() < expected["probability"].count()


def total_so_far(grid, channel):
    return np.nansum(grid.channels[channel], axis=1).cumsum()


def test_a_contributors_day_feature_is_never_stale_whatever_its_family(model, study, request):
    """It takes the name of a measure that the model reads, so it stands for a change to that measure's code."""
    before = diurna.predict(model, study).screening
    name = model.screen.weights().query("family == 'rhythm'")["input"].iloc[0]
    OTHER.append(Feature(name, "activity", "", "all counts", f"{__name__}:total_so_far", family="rhythm"))
    request.addfinalizer(OTHER.pop)
    upload(study, "a", 24)
    features = features_of(study)
    totals = features.person("a").minutes.groupby("date")["activity"].sum().cumsum()
    np.testing.assert_array_equal(features.days.query("person == 'a'")[name], totals)
    rows = before[["person", "date"]]
    expected = model.screen.predict_rows(features, rows)
    assert (expected["probability"] - before["probability"]).abs().max() > 1e-4
    pd.testing.assert_frame_equal(screen_rows(model.screen, features, rows), expected)


def test_no_row_stays_of_someone_who_has_left_even_if_a_job_still_knows_them(model, study):
    running = features_of(study)
    rows, kept = model.screen.rows_of(running), running.cache_for(FOLDER)
    screen_rows(model.screen, running, rows[:5])
    assert any(kept.iterdir())
    late = KeptRows(running, "anything", running.day_keys, running.day_keys)
    diurna.forget_person("b")
    assert not kept.exists()
    for one in (late, KeptRows(running, "later still", running.day_keys, running.day_keys)):
        assert one.completed({"date": rows["date"].to_numpy()})["date"].size == len(rows)
    assert not list(running.cache_folder.rglob(FOLDER))
