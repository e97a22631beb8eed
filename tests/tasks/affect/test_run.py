import json
import shutil

import numpy as np
import pandas as pd
import pytest

import diurna
from diurna.core.errors import DiurnaError
from diurna.core.storage import read_arrays, write_arrays
from diurna.features.study import build_features
from diurna.study.folder import open_study
from diurna.study.simulation.study import simulate_study
from diurna.tasks.affect.model import AffectModel
from diurna.tasks.affect.run import run_affect
from examples import gudb, wesad

QUICK = {"affect": {"models": ["linear"], "features": ["rate", "core"], "scalings": ["centred"], "folds": 3}}
QUICK_PAPER = {"preset": "paper", "affect": {"random_splits": 1, "folds": 3}}


def run(folder, settings=QUICK):
    study = open_study(folder, settings)
    return run_affect(build_features(study), study.settings)


def edited(source, folder, change):
    shutil.copytree(source, folder / "study")
    segments = pd.read_csv(source / "segments.csv")
    change(segments[segments["task"] == "arousal"].drop(columns="task")).to_csv(
        folder / "study/segments.csv", index=False
    )
    return folder / "study"


@pytest.fixture(scope="module")
def simulated(tmp_path_factory):
    folder = tmp_path_factory.mktemp("laboratory")
    return folder, simulate_study(folder, ["segments"], people=12, days=1)["segments"]["blocks"]


@pytest.fixture(scope="module")
def folder(simulated):
    return simulated[0]


@pytest.fixture(scope="module")
def result(folder):
    return run(folder)


def test_planted_states_are_found_and_valence_needs_more_than_heart_rate(result):
    arousal, valence = (result.metrics[task]["norms"]["individual"] for task in ("arousal", "valence"))
    assert arousal["accuracy"]["value"] > 0.93
    assert valence["accuracy"]["value"] > 0.8
    assert valence["lift"]["accuracy"]["low"] > 0
    assert "It is better than heart rate and signal quality" in " ".join(result.summary())


def test_with_no_effect_nothing_is_found(tmp_path):
    simulate_study(tmp_path, ["segments"], people=24, days=1, effect=0)
    metrics = run(tmp_path).metrics
    for task, chance in (("arousal", 1 / 2), ("valence", 1 / 3)):
        for scores in metrics[task]["norms"].values():
            standard_error = np.sqrt(chance * (1 - chance) / scores["rows"])
            assert scores["accuracy"]["value"] < chance + 3.5 * standard_error


def test_the_saved_table_gives_the_saved_metrics(result, simulated, tmp_path):
    result.save(tmp_path)
    heldout, metrics = pd.read_csv(tmp_path / "heldout.csv"), json.loads((tmp_path / "metrics.json").read_text())
    assert list(heldout.columns[:7]) == ["person", "start", "end", "observed", "predicted", "p_aroused", "p_neutral"]
    blocks = simulated[1]
    expected = {
        (row.person, row.start + pd.Timedelta(seconds=s), row.label)
        for row in blocks.itertuples()
        for s in (0, 90, 180)
    }
    assert set(zip(heldout["person"], pd.to_datetime(heldout["start"]), heldout["observed"], strict=True)) == expected
    np.testing.assert_allclose(heldout.filter(like="p_").sum(axis=1), 1)
    for task, rows in heldout.groupby("task"):
        accuracy = metrics[task]["norms"]["individual"]["accuracy"]["value"]
        assert (rows["observed"] == rows["predicted"]).mean() == pytest.approx(accuracy)


def test_a_persons_own_labels_never_reach_their_predictions(folder, tmp_path):
    def swap(segments):
        swapped = segments["label"].map({"neutral": "aroused", "aroused": "neutral"})
        return segments.assign(label=swapped.where(segments["person"] == "p01", segments["label"]))

    plain, changed = (
        run(edited(folder, tmp_path / name, change)).tables["heldout_by_norm"]
        for name, change in (("plain", lambda segments: segments), ("changed", swap))
    )
    theirs = plain["person"] == "p01"
    np.testing.assert_allclose(plain["p_aroused"][theirs], changed["p_aroused"][theirs])
    assert not np.allclose(plain["p_aroused"][~theirs], changed["p_aroused"][~theirs])


def test_windows_with_no_signal_stay_and_count_as_errors(folder, tmp_path):
    study = edited(folder, tmp_path, lambda segments: segments.replace({"label": {"neutral": 0, "aroused": 1}}))
    (study / "recordings/p03/laboratory_beats.parquet").unlink()
    result = run(study)
    lost = result.heldout[result.heldout["person"] == "p03"]
    assert len(lost) == 6
    assert lost[["predicted", "p_0", "p_1"]].isna().all(axis=None)
    for scores in result.metrics["affect"]["norms"].values():
        assert scores["refused"] == 6
        assert scores["accuracy"]["value"] <= 11 / 12
    assert sum(note.count for note in result.notes if note.person == "p03") == 6
    assert "no usable signal: 3 of 36 labelled 0 and 3 of 36 labelled 1" in " ".join(result.summary())
    assert "p03" not in set(result.model.predict(build_features(open_study(study)))["person"])


def test_a_numeric_label_is_regressed(simulated, tmp_path):
    folder, blocks = simulated
    rating = (1 + 5 * blocks["strength"] * (blocks["label"] == "aroused")).round(1)
    result = run(edited(folder, tmp_path, lambda segments: segments.assign(label=rating)), {"affect": {"folds": 3}})
    scores = result.metrics["affect"]["norms"]["individual"]
    assert scores["mae"]["value"] == pytest.approx(
        (result.heldout["observed"] - result.heldout["predicted"]).abs().mean()
    )
    assert scores["mae"]["high"] < scores["training_mean"]["mae"]["low"] / 2
    assert result.model.columns == {"affect": ["expected_affect"]}
    assert "mean absolute error" in result.summary()[0]


def test_a_label_that_one_person_has_cannot_be_predicted_for_them(folder, tmp_path):
    study = edited(
        folder, tmp_path, lambda rows: rows.assign(label=rows["label"].mask(rows["person"] == "p01", "=odd"))
    )
    heldout = run(study, {"affect": {"folds": 3}}).heldout
    assert heldout["p_=odd"][heldout["person"] == "p01"].max() < 0.1


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda rows: rows[rows["person"] < "p03"], "needs 3 with usable heartbeats"),
        (lambda rows: rows.assign(label="calm"), "Two are needed"),
        (lambda rows: rows.replace("^2024", "2023", regex=True), "times and zone"),
        (lambda rows: rows.assign(end=rows["end"].str.replace("2024", "2042")), "longer than 7 days"),
        (lambda rows: rows.assign(end=pd.to_datetime(rows["start"]) + pd.Timedelta(seconds=15)), "20 s"),
        (lambda rows: rows.assign(label=[f"note {n}" for n in range(len(rows))]), "24 labels"),
    ],
)
def test_too_little_or_wrong_data_names_the_cause(folder, tmp_path, change, cause):
    with pytest.raises(DiurnaError, match=cause):
        run(edited(folder, tmp_path, change))


def test_sites_covariates_and_short_segments_are_reported(folder, tmp_path):
    def shorten(rows):
        first_minute = (pd.to_datetime(rows["start"]) + pd.Timedelta(seconds=60)).astype(str)
        return rows.assign(end=rows["end"].mask((rows["person"] == "p01") & (rows["label"] == "aroused"), first_minute))

    study = edited(folder, tmp_path, shorten)
    people = pd.DataFrame({"person": [f"p{n:02}" for n in range(1, 13)], "site": [1, 2] * 6, "bmi": range(20, 32)})
    people.to_csv(study / "people.csv", index=False)
    results = diurna.run(study, tmp_path / "out", {"affect": QUICK["affect"] | {"covariates": ["bmi"]}})
    metrics = json.loads((tmp_path / "out/affect/metrics.json").read_text())["affect"]
    assert metrics["sensor_lift"]["low"] > 0.2
    assert {"site", "covariates"} < set(metrics["no_physiology"])
    assert [site["held_out"]["score"]["value"] > 0.9 for site in metrics["sites"].values()] == [True, True]
    page = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert "other sites" in page
    for text in (page, " ".join(results.affect.summary())):
        assert "too short to score, at under 90 s: 1 of 12 labelled aroused" in text
    with pytest.raises(DiurnaError, match="covariates names 'bim'"):
        run(study, {"affect": {"covariates": ["bim"]}})


def test_the_paper_preset_shows_its_optimistic_splits_beside_the_sound_one(folder, tmp_path):
    result = run(edited(folder, tmp_path, lambda segments: segments), QUICK_PAPER)
    splits = result.tables["random_splits"].query("label == ''")
    assert set(splits["split"]) == {"by person", "random 7:3 (optimistic)"}
    assert len(splits) == 8
    assert splits.query("norm == 'individual'")["mean"].min() > 0.7
    assert "z_autocorr_mean" in result.model.tasks["affect"].heads["individual"].population.features
    assert ((result.heldout["end"] - result.heldout["start"]) == pd.Timedelta(seconds=90)).all()


@pytest.mark.parametrize("model", ["linear", "svm", "forest"])
def test_a_stored_model_predicts_the_same(folder, tmp_path, model):
    folder = edited(folder, tmp_path, lambda segments: segments)
    fitted = run(
        folder, {"affect": QUICK["affect"] | {"models": [model], "features": ["core"], "calibrate": False}}
    ).model
    fitted.save(tmp_path)
    features = build_features(open_study(folder))
    predicted = AffectModel.load(tmp_path).predict(features)
    pd.testing.assert_frame_equal(predicted, fitted.predict(features))
    if model == "forest":
        arrays = read_arrays(tmp_path / "arrays.safetensors")
        arrays = {key: array + 10**6 if array.dtype == np.uint32 else array for key, array in arrays.items()}
        write_arrays(arrays, tmp_path / "arrays.safetensors")
    else:
        (tmp_path / "state.json").write_text((tmp_path / "state.json").read_text()[:-99])
    with pytest.raises(DiurnaError, match="is damaged"):
        AffectModel.load(tmp_path)


def test_predictions_use_only_earlier_windows(result, folder):
    features = build_features(open_study(folder))
    windows = features.person("p01").windows
    whole, cut = (result.model.probabilities(rows, "individual", causal=True) for rows in (windows, windows[:14]))
    pd.testing.assert_frame_equal(whole[:14], cut)
    pd.testing.assert_frame_equal(whole[:10], result.model.probabilities(windows[:10], "population"))
    predicted = result.model.predict(features, [pd.Timestamp("2024-02-04")])
    assert {"p_aroused", "p_arousal_neutral", "p_valence_neutral", "p_joy"} < set(predicted)
    assert list(predicted["norm"][9:11]) == ["population", "individual"]
    assert result.model.predict(features, [pd.Timestamp("2024-02-05")]).empty


def test_the_same_seed_gives_the_same_results(result, folder):
    pd.testing.assert_frame_equal(run(folder).heldout, result.heldout)


@pytest.mark.parametrize(
    ("example", "least"),
    [
        (wesad, {"individual": 0.93, "population": 0.88}),
        (gudb, {"individual": 0.88}),
    ],
)
def test_accuracy_on_public_data(data, tmp_path, example, least):
    example.build_study(data / example.__name__.removeprefix("examples."), tmp_path)
    norms = run(tmp_path, {}).metrics["affect"]["norms"]
    for norm, accuracy in least.items():
        assert norms[norm]["accuracy"]["value"] >= accuracy


def test_whole_numbers_keep_their_spelling_beside_fractions(folder, tmp_path):
    numbered = edited(
        folder, tmp_path, lambda rows: rows.assign(label=np.where(rows["label"] == "neutral", "0", "0.5"))
    )
    assert [name for name in run(numbered).heldout if name.startswith("p_")] == ["p_0", "p_0.5"]
