"""Listing the caches, and removing a person from all of them."""

import gc
import os
import shutil
import subprocess
import sys
from itertools import permutations

import pandas as pd
import pytest

import diurna
from diurna.cli import app
from diurna.core.storage import digest
from diurna.features.learned.encoder import DayEncoder
from diurna.features.refresh import refresh_person
from diurna.models.autoencoder import fitting
from diurna.study.cache_folder import cache_of
from tests.features.test_person import beats
from tests.studies import features_of, random_day, write_study

ONE_CHANNEL = {"autoencoder": {"channels": ["temp_c"]}}


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("DIURNA_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def study(tmp_path):
    """Only Anna has a channel called `secret`."""
    days = {f"anna/{day}.parquet": random_day(f"2024-01-0{day}", day).assign(secret=day) for day in range(1, 7)}
    return write_study(tmp_path / "study", days | {"ben/1.parquet": random_day("2024-01-07", 0)})


def traces(root):
    files = [path for path in root.rglob("*") if path.is_file()]
    named = [path for path in files if any(mark in path.read_bytes() for mark in (b"secret", b"anna"))]
    return [*named, *root.rglob(digest("anna")), *root.rglob("*.safetensors")]


def train(study):
    features = features_of(study, {"autoencoder": {"channels": ["temp_c"], "epochs": 1, "fine_tune": True}})
    assert DayEncoder.fit(features, features.days, "temporal", features.study.settings).channels["temp_c"].personal


def test_caches_are_listed_by_study(study, tmp_path, capsys):
    assert diurna.list_caches().empty
    features_of(study)
    features_of(study.rename(tmp_path / "trial"))
    caches = diurna.list_caches()
    assert caches[["study", "exists", "people"]].to_numpy().tolist() == [
        [str(study), False, ["anna", "ben"]],
        [str(tmp_path / "trial"), True, ["anna", "ben"]],
    ]
    app(["cache"], standalone_mode=False)
    assert f"{study} (moved or deleted), people: 2" in capsys.readouterr().out


def test_nothing_remains_of_someone_who_is_forgotten(study, tmp_path, root):
    train(study)
    write_study(study, {"anna/watch/rr.csv": beats("2024-01-02 10:00", 300).assign(secret=1)})
    copy = shutil.copy(study / "recordings/anna/1.parquet", tmp_path / "download.parquet")
    for part in ("", "anna", "anna/watch", "anna/1.parquet", "ben", copy):
        diurna.extract_features(study / "recordings" / part)
    diurna.arousal_over_time(study / "recordings/anna")
    renamed = study.rename(tmp_path / "trial")
    before = features_of(renamed).person("ben")
    minutes = before.minutes
    shutil.rmtree(renamed / "recordings/anna")
    assert traces(root)

    app(["cache", "--forget", "anna"], standalone_mode=False)
    assert traces(root) == []
    assert diurna.list_caches()["people"].tolist() == [["ben"]] * 3
    pd.testing.assert_frame_equal(before.read_table("minutes"), minutes)


def test_a_run_drops_the_encoders_that_learned_from_someone_who_has_left(study, root):
    train(study)
    shutil.rmtree(study / "recordings/anna")
    features_of(study)
    assert traces(root) == []


def test_a_cache_with_no_label_goes_whole_and_other_folders_stay(root):
    """Version 0.1.0 left caches like the first, which say neither where they came from nor whom they hold."""
    old, foreign = root / digest("/gone/study") / "people" / digest("export") / "files", root / digest("other tool")
    for folder in (old, foreign, root / "photos/people"):
        folder.mkdir(parents=True)
    (old / "index.json").write_text('[{"name": "secret.csv"}]')
    assert diurna.list_caches()["study"].tolist() == [""]
    diurna.forget_person("anna")
    assert set(root.iterdir()) == {foreign, root / "photos"}


@pytest.mark.parametrize("typed", ["ANNA", " anna ", "anna/"])
def test_an_id_is_forgotten_however_it_is_typed(study, root, typed):
    features_of(study)
    assert diurna.forget_person(typed)[0].startswith("Removed anna,")
    assert traces(root) == []
    assert diurna.list_caches()["people"].tolist() == [["ben"]]


def test_what_a_file_browser_leaves_in_the_cache_costs_no_encoder(study):
    encoders = features_of(study).cache_for("autoencoder")
    (cache_of(study) / "people/Thumbs.db").touch()
    features_of(study)
    assert encoders.exists()


def test_the_cache_may_be_named_from_the_home_folder_but_not_be_a_file(study, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("DIURNA_CACHE", "~/mine")
    assert cache_of(study).parent == tmp_path / "mine"
    (tmp_path / "notes.txt").touch()
    monkeypatch.setenv("DIURNA_CACHE", "~/notes.txt")
    with pytest.raises(diurna.DiurnaError, match=r"notes\.txt.*Set DIURNA_CACHE"):
        features_of(study)


def test_a_mistyped_id_is_said_and_costs_nobody_their_cache(study, root):
    features_of(study)
    before = traces(root)
    assert "No study's cache names ana." in diurna.forget_person("ana")[0]
    assert traces(root) == before


@pytest.mark.parametrize("order", [*permutations(["forget", "other job"]), ["forget"], ["other job"]], ids=str)
def test_a_job_that_knew_someone_who_has_left_takes_away_what_it_wrote(study, root, order):
    old = features_of(study, {"autoencoder": {"channels": ["temp_c"], "epochs": 1}})
    late = old.cache_for("compare")
    (study / "recordings/anna").rename(study / "elsewhere")
    for event in order:
        diurna.forget_person("anna") if event == "forget" else features_of(study)
    (study / "elsewhere").rename(study / "recordings/anna")
    refresh_person(old.person("anna").source)
    with pytest.raises(OSError, match="during this run"):
        DayEncoder.fit(old, old.days, "temporal", old.study.settings)
    # A variant that is being stored makes its folders anew.
    late.mkdir(parents=True), (late / "errors").write_text("anna")
    del old
    gc.collect()
    assert traces(root) == []


def test_what_a_killed_job_wrote_after_another_had_run_can_be_forgotten(study, root, caplog):
    program = (
        "import sys, diurna; held = diurna.extract_features(sys.argv[1]); late = held.study.cache_for('late');"
        "print(flush=True); input(); late.mkdir(parents=True); (late / 'model').write_text('secret');"
        "print(flush=True); input()"
    )
    with subprocess.Popen([sys.executable, "-c", program, study], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as job:
        job.stdout.readline()
        shutil.rmtree(study / "recordings/anna")
        (encoder := features_of(study).cache_for("autoencoder") / "of the others").touch()
        diurna.forget_person("anna")
        assert "If it is killed, remove anna again" in caplog.text
        os.write(job.stdin.fileno(), b"\n")
        job.stdout.readline()
        job.kill()
    assert traces(root)
    diurna.forget_person("anna")
    assert (traces(root), encoder.exists()) == ([], True)


def test_a_job_that_loses_its_folder_while_it_trains_says_so(study, monkeypatch):
    fit = fitting._fit
    monkeypatch.setattr(fitting, "_fit", lambda *given: diurna.forget_person("anna") and fit(*given))
    with pytest.raises(OSError, match="during this run"):
        train(study)


def encode(features):
    return DayEncoder.fit(features, features.days, "pca", features.study.settings).transform(features)


@pytest.mark.parametrize("cause", ["opened before she joined", "told to leave her out"])
def test_a_job_that_lacks_someone_who_is_in_the_study_disturbs_no_other(study, root, cause):
    early = diurna.open_study(study)
    running = features_of(write_study(study, {"cy/1.parquet": random_day("2024-01-08", 8)}), ONE_CHANNEL)
    expected, encoders = encode(running), set(root.rglob("*.safetensors"))
    lacking = early if cause == "opened before she joined" else diurna.open_study(study, {"ignore_files": "**/cy/**"})
    assert list(diurna.build_features(lacking).study.people.index) == ["anna", "ben"]
    assert encoders == set(root.rglob("*.safetensors")) != set()
    pd.testing.assert_frame_equal(encode(running), expected)
    assert len(running.person("cy").minutes) == 1440


def test_someone_who_has_left_goes_also_if_the_study_opens_only_with_other_settings(study, tmp_path, root):
    (settings := tmp_path / "study.toml").write_text('timezone = "UTC"')
    features_of(settings, {"folder": str(study)})
    shutil.rmtree(study / "recordings/anna")
    features_of(settings, {"folder": str(study)})
    assert traces(root) == []


@pytest.mark.parametrize("meanwhile", ["another joins and leaves", "one is taken out and put back", "a new cache"])
def test_features_that_a_notebook_holds_work_for_as_long_as_their_people_are_in_the_cache(study, root, meanwhile):
    held = features_of(study, ONE_CHANNEL)
    expected = encode(held)
    if meanwhile == "another joins and leaves":
        features_of(write_study(study, {"cy/1.parquet": random_day("2024-01-08", 8)}))
        shutil.rmtree(study / "recordings/cy")
    elif meanwhile == "one is taken out and put back":
        (study / "recordings/ben").rename(study / "elsewhere")
        features_of(study)
        (study / "elsewhere").rename(study / "recordings/ben")
    else:
        shutil.rmtree(root)
    features_of(study)
    pd.testing.assert_frame_equal(encode(held), expected)

    # What it writes late into that newer folder goes too.
    late = held.cache_for("compare")
    diurna.forget_person("anna")
    late.mkdir(parents=True), (late / "errors").write_text("anna")
    del held
    gc.collect()
    assert traces(root) == []


def test_an_encoder_whose_fine_tuned_models_have_left_the_cache_is_not_called_damaged(study, tmp_path):
    features = features_of(study, {"autoencoder": {"channels": ["temp_c"], "epochs": 1, "fine_tune": True}})
    encoder = DayEncoder.fit(features, features.days, "temporal", features.study.settings)
    diurna.forget_person("ben")
    for use in (lambda: encoder.transform(features), lambda: encoder.save(tmp_path / "encoder")):
        with pytest.raises(OSError, match="during this run"):
            use()
