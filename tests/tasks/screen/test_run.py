import logging
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as oracle
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.svm import LinearSVC

from diurna.core.errors import DiurnaError
from diurna.core.parallel import start_workers
from diurna.core.storage import read_json
from diurna.models.histories import Histories
from diurna.settings import make_settings
from diurna.study.simulation.study import simulate_study
from diurna.tasks.affect.model import builtin_model
from diurna.tasks.screen.heldout import Trial
from diurna.tasks.screen.model import ScreenModel
from diurna.tasks.screen.run import run_screen
from diurna.tasks.screen.series import hourly_series
from diurna.workflows.run import run
from tests.studies import features_of, random_day, series, write_study

QUICK = {"folds": 4}


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cohort")
    truth = simulate_study(folder, ["segments", "cohort"], people=52, days=4)["cohort"]
    return run(folder, settings={"screen": QUICK, "affect": {"models": ["linear"], "features": ["all"]}}), truth


@pytest.fixture(scope="module")
def actigraphy(tmp_path_factory):
    """Twenty people assessed twice, who move less while depressed. p00 gave up after a day and p20 never began."""
    folder, rng = tmp_path_factory.mktemp("actigraphy"), np.random.default_rng(0)
    scores = np.where(rng.random((21, 2)) < 0.45, 18, 3) + rng.integers(0, 3, (21, 2))
    awake = np.tile(np.arange(1440) >= 420, 8)
    recordings = {}
    for number in range(20):
        counts = rng.poisson(np.where(awake, np.repeat(60 - 2 * scores[number], 4 * 1440), 0.1))
        table = series("2024-01-01", 8 * 1440, activity=counts)
        recordings[f"p{number:02}/counts.parquet"] = table if number else table[:1440]
    people = [f"p{number:02}" for number in range(21)]
    dates = ["2024-01-05", "2024-01-09"] * 21
    assessments = pd.DataFrame({"person": np.repeat(people, 2), "date": dates, "phq9": scores.ravel()})
    assessments.assign(item9=[2] + [0] * 41).to_csv(folder / "assessments.csv", index=False)
    pd.DataFrame({"person": people, "age": rng.integers(20, 60, 21)}).to_csv(folder / "people.csv", index=False)
    features = features_of(write_study(folder, recordings), {"screen": QUICK | {"days": 4, "min_day_share": 0.5}})
    return features, run_screen(features, features.study.settings)


def test_beats_go_through_both_phases_to_the_planted_effects(cohort):
    results, truth = cohort
    assert results.screen.metrics["auc"]["low"] > 0.5
    delay = results.screen.tables["diurnal_delays"].set_index("series").loc["p_joy_individual"]
    assert delay["found"]
    assert delay["delay_h"] == pytest.approx(truth["joy_delay_h"], abs=0.5)
    differences = results.screen.tables["diurnal_differences"].set_index(["series", "period"])
    assert differences.loc[("p_sadness_individual", "morning"), "low"] > 0
    assert differences.loc[("p_aroused_population", "afternoon"), "difference"] < 0


def test_with_no_effect_nothing_is_found(cohort, tmp_path):
    simulate_study(tmp_path, ["cohort"], people=30, days=3, effect=0)
    features = features_of(tmp_path, {"screen": QUICK})
    result = run_screen(features, features.study.settings, cohort[0].affect.model)
    assert result.metrics["auc"]["low"] < 0.5
    for name in ("diurnal_delays", "diurnal_differences", "diurnal_selection"):
        assert not result.tables[name]["found"].any()
    assert "not clearly better than chance" in result.summary()[0]


@pytest.mark.parametrize("running_norms", [True, False])
def test_a_screening_uses_nothing_from_its_own_date_or_later(cohort, tmp_path, running_norms):
    results = cohort[0]
    model = results.screen.model
    model = replace(model, settings=model.settings.model_copy(update={"running_norms": running_norms}))
    date, source = pd.Timestamp("2024-02-08"), results.features.study.path
    for copy in ("whole", "cut"):
        shutil.copytree(source / "recordings/p01", tmp_path / copy / "recordings/p01")
        shutil.copy(source / "study.toml", tmp_path / copy)
    for path in tmp_path.glob("cut/recordings/p01/*"):
        table = pd.read_parquet(path)
        table[table["time"] < date.tz_localize("America/Chicago")].to_parquet(path)
    whole, cut = (model.predict(features_of(tmp_path / copy)).set_index("date") for copy in ("whole", "cut"))
    assert whole.index[-1] > cut.index[-1] == date
    assert whole.loc[date, "probability"] == pytest.approx(cut.loc[date, "probability"], abs=1e-9)


def test_a_stored_model_carries_its_affect_model(cohort, tmp_path):
    results = cohort[0]
    results.screen.model.save(tmp_path)
    loaded, fitted = (
        model.predict(results.features, ["2024-02-09"]) for model in (ScreenModel.load(tmp_path), results.screen.model)
    )
    assert loaded["probability"].notna().all()
    pd.testing.assert_frame_equal(loaded, fitted)


def test_the_affect_model_is_the_named_one_or_the_studys_or_the_built_in(cohort, tmp_path):
    simulate_study(tmp_path / "study", ["cohort"], people=1, days=1)
    features, own = features_of(tmp_path / "study"), cohort[0].affect.model
    builtin_model().save(tmp_path / "model/affect")
    named = make_settings({"screen": {"affect_model": "../model"}})
    assert "p_joy_population" in hourly_series(features, make_settings(), own)
    pd.testing.assert_frame_equal(hourly_series(features, named, own), hourly_series(features, make_settings()))
    with pytest.raises(DiurnaError, match=r"screen\.affect_model leads to .* Name the model/ folder"):
        hourly_series(features, make_settings({"screen": {"affect_model": ".."}}))


def test_sleep_and_exercise_stay_out_of_the_hourly_heart_rate(tmp_path):
    minute = np.arange(1440)
    asleep, running = minute < 600, (minute >= 900) & (minute < 920)
    rr_ms = np.concatenate([np.full(60_000 // rr, rr) for rr in np.select([asleep, running], [1200, 400], 750)])
    rr_ms += np.rint(10 * np.sin(np.arange(len(rr_ms)))).astype(int)
    beats = pd.DataFrame({"time": pd.Timestamp("2024-01-01") + pd.to_timedelta(rr_ms.cumsum(), "ms"), "rr_ms": rr_ms})
    steps = series("2024-01-01", 1440, steps=np.where(running, 170, 10), asleep=asleep.astype(int))
    features = features_of(write_study(tmp_path, {"a/beats.parquet": beats[:-1], "a/steps.parquet": steps}))
    rates = [hourly_series(features, make_settings(), impute=fill)["awake_hr_bpm"] for fill in (False, True)]
    np.testing.assert_allclose(rates[0], [np.nan] * 2 + [80] * 14, atol=4)
    np.testing.assert_allclose(rates[1], 80, atol=4)


def test_the_saved_metrics_follow_from_the_saved_rows(actigraphy, tmp_path):
    actigraphy[1].save(tmp_path)
    rows, metrics = pd.read_csv(tmp_path / "heldout.csv"), read_json(tmp_path / "metrics.json")
    assert list(rows.columns[:5]) == ["person", "date", "observed", "predicted", "probability"]
    assert len(rows) == 42
    rows = rows.dropna(subset="probability")
    observed, predicted, probability = rows["observed"], rows["predicted"], rows["probability"]
    sensitivity, specificity = (oracle.recall_score(observed, predicted, pos_label=label) for label in (1, 0))
    auc = oracle.roc_auc_score(observed, probability)
    expected = {
        "sensitivity": sensitivity,
        "specificity": specificity,
        "auc": auc,
        "mcc": oracle.matthews_corrcoef(observed, predicted),
        "sensor_lift": oracle.roc_auc_score(observed, rows["with_sensors_probability"])
        - oracle.roc_auc_score(observed, rows["no_sensors_probability"]),
        "brier": oracle.brier_score_loss(observed, probability),
        "slope": np.polyfit(probability, observed, 1)[0],
        "positive": 0.1 * sensitivity / (0.1 * sensitivity + 0.9 * (1 - specificity)),
    }
    found = metrics | metrics["calibration"] | metrics["predictive_value"]
    assert {name: found[name]["value"] for name in expected} == pytest.approx(expected)
    second = rows.dropna(subset="previous")
    previous = oracle.roc_auc_score(second["observed"], second["previous"])
    assert metrics["previous_score"]["auc"]["value"] == pytest.approx(previous)


def test_actigraphy_alone_is_screened_and_change_is_tracked(actigraphy):
    result = actigraphy[1]
    assert result.metrics["auc"]["value"] > 0.95
    assert result.metrics["within_person"]["correlation"]["low"] > 0.5
    assert result.model.affect_model is None
    summary = " ".join(result.summary())
    assert (
        "could draw on: activity, sleep, rest-activity rhythm, the hours of wear, age. It used no heartbeats."
        in summary
    )
    assert list(result.metrics["without_sensors"]["models"])[:3] == ["earlier scores", "age", "wear of the device"]


def test_a_person_stays_on_one_side_of_the_split(actigraphy):
    rows = actigraphy[1].heldout.dropna(subset="probability")
    assert rows["threshold"].nunique() > 1
    assert (rows.groupby("person")["threshold"].nunique() == 1).all()


def test_a_held_out_persons_data_and_labels_reach_no_model_that_judges_their_fold(actigraphy, monkeypatch):
    features, given, hold_out = actigraphy[0], [], Trial.hold_out
    monkeypatch.setattr(Trial, "hold_out", lambda *arguments: given.append(arguments) or hold_out(*arguments))
    run_screen(features, features.study.settings)
    trial, [(train, test), *_], histories_for, _ = given[0]
    is_odd, histories, wear = trial.people == trial.people[test[0]], histories_for(test), trial.known.wear

    def spoilt(own):
        parts = own.hourly, own.daily, own.covariates
        return Histories(*(np.where(is_odd, 1e3 + 50 * part.T, part.T).T for part in parts))

    known = replace(trial.known, wear=wear._replace(histories=spoilt(wear.histories)))
    other = replace(trial, known=known, totals=np.where(is_odd, 27 - trial.totals, trial.totals))
    before = hold_out(trial, [(train, test)], histories_for, "")
    after = hold_out(other, [(train, test)], lambda _: spoilt(histories), "")
    for one, again in zip(before, after, strict=True):
        pd.testing.assert_frame_equal(one[~is_odd[one.index]], again[~is_odd[one.index]], atol=2e-6)
        assert not one.equals(again)


def test_too_little_data_gives_a_reason(actigraphy):
    features, result = actigraphy
    refused = result.heldout[result.heldout["probability"].isna()]
    assert refused["person"].tolist() == ["p00", "p00", "p20", "p20"]
    assert refused["predicted"].isna().all()
    assert refused["reason"].iloc[0] == "too little data: 1 of the 4 days before were usable, and it takes 2"
    rolling = result.model.predict(features).query("person == 'p01'")
    assert rolling["probability"].notna().tolist() == [False] + [True] * 7
    assert result.model.predict(features, ["2030-01-01"])["reason"].str.startswith("too little data: 0").all()


def test_a_probability_is_withheld_when_the_main_input_is_gone(cohort, tmp_path):
    simulate_study(tmp_path, ["cohort"], people=1, days=4)
    next(tmp_path.glob("recordings/*/cohort_beats.parquet")).unlink()
    last = cohort[0].screen.model.predict(features_of(tmp_path)).iloc[-1]
    assert np.isnan(last["probability"])
    assert last["reason"].startswith("too few days of the inputs that the model rests on")


class NearestMean(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.means_ = np.array([X[y == label].mean(axis=0) for label in (0, 1)])
        return self

    def predict(self, X):
        return np.linalg.norm(X[:, None] - self.means_, axis=2).argmin(axis=1)


@pytest.mark.parametrize("estimator", [LogisticRegression(), LinearSVC(), NearestMean()], ids=str)
def test_a_users_classifier_gets_our_splits_and_baseline(actigraphy, estimator, tmp_path):
    features, ours = actigraphy
    theirs = run_screen(features, features.study.settings, estimator=estimator)
    assert theirs.metrics["auc"]["value"] > 0.9
    assert theirs.metrics["model"] == type(estimator).__name__
    same = ["person", "date", "reason", "threshold", "age_gender_probability"]
    pd.testing.assert_frame_equal(theirs.heldout[same], ours.heldout[same])
    assert not [name for name in vars(estimator) if name.endswith("_")]
    with pytest.raises(DiurnaError, match="evaluated, but not stored"):
        theirs.model.save(tmp_path)


def test_a_users_classifier_gets_the_report_and_is_not_stored(actigraphy, tmp_path):
    run(actigraphy[0].study.path, tmp_path, {"screen": QUICK}, estimators={"screen": LogisticRegression()})
    assert "LogisticRegression of our own" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert not (tmp_path / "model").exists()


def test_a_regressor_or_an_unknown_component_is_refused(actigraphy):
    with pytest.raises(DiurnaError, match="needs a scikit-learn classifier"):
        run_screen(actigraphy[0], make_settings(), estimator=Ridge())
    with pytest.raises(DiurnaError, match="Choose from: linear, convolution, lstm"):
        run_screen(actigraphy[0], make_settings({"screen": {"candidates": ["linaer"]}}))


def test_too_few_cases_is_an_error(actigraphy):
    with pytest.raises(DiurnaError, match=r"needs 4 cases and 4 controls\. With a PHQ-9 of 25 to 27"):
        run_screen(actigraphy[0], make_settings({"screen": {"case_min": 25}}))


def test_the_paper_preset_runs_on_what_there_is_and_shows_its_optimism(actigraphy):
    small = {"lstm": {"width": 8, "epochs": 12, "learning_rate": 0.05}, "repeats": 3, "folds": 2}
    result = run_screen(actigraphy[0], make_settings({"preset": "paper", "screen": small}))
    assert (result.metrics["model"], result.metrics["series"]) == ("lstm", ["log_activity"])
    assert list(result.metrics["paper_protocol"]) == ["M-ALL", "M-SW"]
    figures = result.metrics["paper_protocol"]["M-ALL"]
    assert figures["best_epoch"]["mean"] >= figures["sound"]["mean"] > 0.8
    assert 0.5 < figures["best_epoch_shuffled"]["mean"] < figures["best_epoch"]["mean"]
    curves = result.tables["paper_curves"].query("model == 'M-ALL'")
    assert list(curves["epoch"]) == list(range(1, 13))
    assert curves["training_loss"].iloc[-1] < curves["training_loss"].iloc[0]
    assert "Test part" in result.plot_training().to_svg()


def test_a_long_run_first_says_how_long(actigraphy, monkeypatch, caplog):
    def stop(*_):
        raise InterruptedError

    monkeypatch.setattr("diurna.models.episode.lstm.fit_lstm", stop)
    settings = make_settings({"preset": "paper", "screen": {"lstm": {"width": 8}}})
    with caplog.at_level(logging.WARNING, "diurna"), pytest.raises(InterruptedError):
        run_screen(actigraphy[0], settings)
    assert "The largest part is the screening's LSTM" in caplog.text
    assert "--set screen.lstm.epochs=40" in caplog.text


def small_study(folder, table_of, people=10):
    """The even people are cases. `table_of(case, rng)` gives a person's four days, from 1 January."""
    rng, names = np.random.default_rng(0), [f"p{number}" for number in range(people)]
    cases = 1 - np.arange(people) % 2
    write_study(folder, {f"{name}/a.parquet": table_of(case, rng) for name, case in zip(names, cases, strict=True)})
    pd.DataFrame({"person": names, "date": "2024-01-05", "case": cases}).to_csv(folder / "assessments.csv", index=False)
    return folder


def screened(folder):
    features = features_of(folder)
    return run_screen(features, features.study.settings)


def spot_readings(case, rng):
    return series("2024-01-01", 12, "8h", cortisol=rng.normal(10 + 8 * case, 1, 12))


def slow_acceleration(case, rng):
    x, y, z = rng.normal(0, 0.03 if case else 0.1, (3, 4 * 1440))
    return series("2024-01-01", 4 * 1440, acc_x_g=x, acc_y_g=y, acc_z_g=1 + z)


def daily_steps(case, rng):
    return series("2024-01-01", 4, "D", steps=rng.poisson(3000 if case else 9000, 4))


@pytest.mark.parametrize("table_of", [spot_readings, slow_acceleration, daily_steps])
def test_sparse_channels_are_screened_in_folds_that_hold_both_groups(tmp_path, table_of):
    result = screened(small_study(tmp_path, table_of))
    assert result.metrics["auc"]["value"] > 0.95
    assert (result.metrics["refused"], result.metrics["folds"]) == (0, 5)
    assert (result.heldout["threshold"] == 0.5).all()


def test_a_later_change_of_device_moves_no_probability(tmp_path):
    before = screened(small_study(tmp_path, daily_steps)).heldout
    write_study(tmp_path, {"p0/later.parquet": random_day("2024-01-05", 0)})
    pd.testing.assert_frame_equal(screened(tmp_path).heldout, before)


def test_a_day_of_no_steps_is_not_a_usable_day(tmp_path):
    write_study(
        small_study(tmp_path, daily_steps), {"p1/a.parquet": series("2024-01-01", 4, "D", steps=[9000, 0, 0, 0])}
    )
    assert screened(tmp_path).heldout["reason"][1].startswith("too little data: 1 of")


def test_too_few_days_names_the_setting(tmp_path):
    with pytest.raises(DiurnaError, match=r"3 usable days among the 14 .* lower screen\.min_day_share"):
        screened(small_study(tmp_path, lambda case, rng: spot_readings(case, rng)[:6]))


def test_folds_that_a_worker_shares_give_the_same_results(actigraphy, monkeypatch):
    features, alone = actigraphy[:2]
    monkeypatch.setenv("DIURNA_JOBS", "2")
    monkeypatch.setattr("diurna.tasks.screen.heldout.ROWS_FOR_WORKERS", 0)
    start_workers()
    pd.testing.assert_frame_equal(run_screen(features, features.study.settings).heldout, alone.heldout)
