import json
import shutil

import pandas as pd
import pytest
from sklearn.metrics import balanced_accuracy_score

import diurna
from diurna.core.storage import digest
from diurna.settings.plan import read_plan
from diurna.study.cache_folder import cache_of
from diurna.tasks.comparison import balanced
from diurna.workflows import compare as compare_module
from tests.report.pages import FORMULA, MARKUP, text_of

PLAN = """
title = "Do earlier answers matter?"
[settings]
forecast.features = "crafted"
[variants.personal]
[variants."one for all"]
forecast = { model = "multitask", tasks = "one", intercept = false, l21 = 1e6, days = 1 }
"""


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("compare") / "study"
    diurna.simulate_study(folder, ["ratings"], people=10, days=30)
    (folder.parent / "plan.toml").write_text(PLAN)
    return folder


def test_scores_are_those_of_the_heldout_rows_and_the_worse_variant_is_found(study, tmp_path):
    comparison = diurna.compare(study, study.parent / "plan.toml", tmp_path)
    heldout = [pd.read_csv(tmp_path / f"variants/{number}/heldout.csv") for number in (1, 2)]
    pd.testing.assert_frame_equal(*(table[["person", "date", "label", "observed"]] for table in heldout))
    assert json.loads((tmp_path / "variants/2/variant.json").read_text())["variant"] == "one for all"
    for row in pd.read_csv(tmp_path / "scores.csv").itertuples():
        rows = heldout[row.variant != "personal"].query("label == @row.outcome")
        error = (rows["observed"] - rows["forecast"]).abs()
        assert (row.row_error, row.error) == pytest.approx((error.mean(), error.groupby(rows["person"]).mean().mean()))
    assert (comparison.differences["low"] > 0).all()
    assert "Simulated data" in comparison.summary()[0]
    assert "The variants differ" in comparison.summary()[1]
    page = (tmp_path / "report.html").read_text()
    answer, (lowest, highest) = text_of(page, "answer"), comparison.scores_of("stress")["error"]
    assert "The variants differ, and “personal” does best" in answer
    assert f"The lowest mean absolute error is {lowest:.2f}" in answer
    assert f"“one for all” adds {highest - lowest:.2f}" in answer
    assert "could not be drawn" not in page


def test_the_report_keeps_a_plans_text_as_text_and_draws_the_loss_by_epoch(study, tmp_path):
    names = {
        MARKUP: {"forecast": {"features": "static"}},
        f"_{FORMULA}": {},
        "<b>fails": {"forecast": {"features": "crafted"}},
    }
    settings = {"forecast": {"features": "temporal"}, "autoencoder": {"epochs": 2, "channels": ["temp_c"]}}
    plan = {"title": "</title><script>", "task": "autoencoder", "settings": settings, "variants": names}
    diurna.compare(study, plan, tmp_path)
    page = (tmp_path / "report.html").read_text()
    assert not any(text in page for text in ("<script", "<img", "<b>fails", "could not be drawn"))
    assert all(name in text_of(page, "training") for name in (MARKUP, f"_{FORMULA}"))
    assert "1 variant could not run" in text_of(page, "answer")
    assert "Skin temperature (°C)" in text_of(page, "answer")
    assert ["variants/2" in page, "variants/3" in page] == [True, False]
    curves, final = (pd.read_csv(tmp_path / f"{name}.csv") for name in ("encoder_loss", "reconstruction"))
    assert list(curves["epoch"]) == [0, 1, 2] * 2
    lowest = curves.groupby("variant", sort=False)["error"].min()
    assert list(lowest) == pytest.approx(list(final["model_error"]), rel=1e-3)


def test_a_longer_plan_runs_only_its_new_variant_until_the_data_change(study, monkeypatch):
    plan = {"settings": {"forecast": {"features": "crafted", "model": "multitask"}}, "grid": {"forecast.days": [1]}}
    diurna.compare(study, plan)
    runs, run_tasks = [], compare_module.run_tasks
    monkeypatch.setattr(compare_module, "run_tasks", lambda *given: runs.append(given[0]) or run_tasks(*given))
    diurna.compare(study, plan | {"grid": {"forecast.days": [1, 2]}})
    assert [features.study.settings.forecast.days for features in runs] == [2]
    pd.read_csv(study / "reports.csv")[1:].to_csv(study / "reports.csv", index=False)
    diurna.compare(study, plan)
    assert len(runs) == 2


@pytest.mark.parametrize("order", [["all", "study"], ["study", "all"]], ids=str)
def test_those_whom_one_variant_adds_have_not_left_for_the_others(tmp_path, monkeypatch, order):
    diurna.simulate_study(study := tmp_path / "study", ["ratings"], people=5, days=21)
    added = (guest := min((study / "recordings").iterdir())).name
    (study / "guests").mkdir(), guest.rename(study / "guests" / added)
    for file in study.glob("*.csv"):
        rows = pd.read_csv(file, dtype=str)
        rows.to_csv(study / "guests" / file.name, index=False)
        rows[rows["person"] != added].to_csv(file, index=False)
    sources = [{"files": "*/{person}/**"}, {"files": "guests/reports.csv", "table": "reports"}]
    variants = {"all": {"sources": sources}, "study": {}}
    plan = {"settings": {"forecast": {"features": "crafted"}}, "variants": {name: variants[name] for name in order}}
    people = diurna.compare(study, plan).errors.groupby("variant")["person"].nunique()
    assert people.to_dict() == {"all": 5, "study": 4}

    with monkeypatch.context() as patch:
        patch.setattr(compare_module, "_store_task", lambda *_: pytest.fail("A stored variant ran again."))
        diurna.compare(study, plan)
    shutil.rmtree(study / "guests" / added), shutil.copy(study / "reports.csv", study / "guests")
    assert diurna.compare(study, plan).errors["person"].nunique() == 4
    assert not list(cache_of(study).rglob(digest(added)))


def test_variants_that_score_alike_have_no_best_and_no_worst(study):
    settings = {"forecast": {"features": "crafted", "model": "multitask", "days": 1}}
    comparison = diurna.compare(study, {"settings": settings, "variants": {"a": {}, "b": {}}})
    assert comparison.summary()[1].endswith("with every variant.")


def test_a_grid_crosses_named_variants():
    plan = read_plan({"variants": {"a": {"seed": 1}, "b": {}}, "grid": {"screen": {"use": [["sleep", "heart"]]}}})
    assert plan.expand() == {
        "a, screen.use=sleep+heart": {"seed": 1, "screen": {"use": ["sleep", "heart"]}},
        "b, screen.use=sleep+heart": {"screen": {"use": ["sleep", "heart"]}},
    }


@pytest.mark.parametrize(
    ("plan", "message"),
    [
        ({"grid": {"seed": [1, 2]}}, "other splits"),
        ({"grid": {"forecast.days": [1, 99]}}, "variant 'forecast.days=99'"),
        ({"grid": {"forecast.days": 7}}, "Give a list"),
        ({"task": "screen", "grid": {"screen.days": [1]}}, "has labels for forecast"),
        ({"variant": {}}, "no setting 'variant'"),
        ({}, "0 variants"),
        ({"variants": {" ": {}}}, "has no name"),
        ({"grid": {"forecast.days": [1, 7, 1]}}, "has 1 twice"),
        ({"variants": {"a": {"forecast": {"days": 2}}}, "grid": {"forecast.days": [1]}}, "grid would overrule"),
    ],
)
def test_a_mistake_shows_before_anything_runs(study, plan, message):
    with pytest.raises(diurna.DiurnaError, match=message):
        diurna.compare(study, plan)


def test_a_yes_no_rating_is_compared_by_its_brier_score(tmp_path):
    diurna.simulate_study(tmp_path / "study", ["ratings"], people=6, days=20)
    reports = pd.read_csv(tmp_path / "study/reports.csv")
    reports[["person", "date"]].assign(tense=(reports["stress"] > 45) * 1).to_csv(
        tmp_path / "study/reports.csv", index=False
    )
    (tmp_path / "study/study.toml").write_text('timezone = "America/Chicago"')
    comparison = diurna.compare(tmp_path / "study", {"grid": {"forecast.features": ["crafted"]}}, tmp_path / "out")
    rows = pd.read_csv(tmp_path / "out/variants/1/heldout.csv")
    assert comparison.scores["row_error"].item() == pytest.approx(((rows["observed"] - rows["forecast"]) ** 2).mean())


def test_always_giving_the_commonest_class_does_not_beat_finding_the_rare_one():
    rows = pd.DataFrame({"person": [*"aaaaabcdefghij"], "observed": [0] * 13 + [1]})

    def error(predicted):
        return balanced(rows["observed"] != predicted, rows).groupby(rows["person"]).mean().mean()

    assert (error(0), error(1)) == pytest.approx((0.5, 0.5))
    # The case is found, and three of the nine controls are wrong.
    assert error(rows["person"].isin([*"ghij"])) == pytest.approx(3 / 9 / 2)


def test_screening_goes_on_if_the_affect_task_cannot_run(tmp_path, tmp_path_factory):
    diurna.simulate_study(tmp_path, ["cohort"], people=12, days=3)
    (tmp_path / "segments.csv").write_text("person,start,end,label\np01,2024-02-05 10:00,2024-02-05 10:05,calm\n")
    screen = {"use": ["channels"], "candidates": ["linear"], "folds": 2, "days": 3}
    plan = {"task": "screen", "variants": {"activity": {"screen": screen}}}
    scores = diurna.compare(tmp_path, plan, out := tmp_path_factory.mktemp("out")).scores
    assert scores["people"].item() == 12
    rows = pd.read_csv(out / "variants/1/heldout.csv")
    assert scores["error"].item() == pytest.approx(1 - balanced_accuracy_score(rows["observed"], rows["predicted"]))
    assert "could not be drawn" not in (out / "report.html").read_text()


def test_the_papers_accuracy_is_the_peak_of_its_curve_and_stands_beside_the_sound_one(tmp_path):
    diurna.simulate_study(tmp_path / "study", ["cohort"], people=14, days=3)
    screen = {"use": ["channels"], "candidates": ["linear"], "folds": 2, "days": 3, "variants": ["M-ALL"]}
    screen |= {"repeats": 1, "lstm": {"width": 4, "epochs": 5}}
    comparison = diurna.compare(
        tmp_path / "study", {"variants": {"small": {"screen": screen}}}, out := tmp_path / "out"
    )
    (row,) = pd.read_csv(out / "paper_protocol.csv").itertuples()
    assert row.best_epoch == pytest.approx(comparison.paper_curves["test_accuracy"].max())
    assert row.heldout == pytest.approx(1 - comparison.scores["error"].item())
    page = (out / "report.html").read_text()
    assert f"small {row.sound:.2f} ± 0.00 {row.best_epoch:.2f} ± 0.00" in text_of(page, "protocol")
    assert "could not be drawn" not in page
