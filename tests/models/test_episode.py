import numpy as np
import pytest
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold, cross_val_score

from diurna.core.errors import DiurnaError
from diurna.models.episode import EpisodeClassifier
from diurna.models.episode.linear import LinearComponent, summarise, summary_layout
from diurna.models.episode.lstm import cut_sequences
from diurna.models.episode.ridge import PENALTIES, RidgeTrials, ridge_path
from diurna.models.histories import Histories, fit_series_scaler
from diurna.models.splits import deal_into_parts, repeated_person_folds, set_people_aside, undersample
from diurna.settings.screen import LstmSettings


def noise(cases, seed, days=4):
    rng = np.random.default_rng(seed)
    y = (np.arange(cases) % 3 == 0).astype(int)
    return Histories(rng.normal(size=(cases, days, 2, 16)), rng.normal(size=(cases, days, 3)), np.empty((cases, 0))), y


def worse_mornings(cases, seed, size=0.5):
    X, y = noise(cases, seed)
    X.hourly[y == 1, :, 0, :4] += size
    return X, y


def test_probabilities_are_calibrated_and_near_the_best_possible():
    model = EpisodeClassifier(candidates=["linear", "convolution"]).fit(*worse_mornings(600, 0))
    X, y = worse_mornings(3000, 1)
    probability = model.predict_proba(X)[:, 1]
    assert roc_auc_score(y, probability) > roc_auc_score(y, X.hourly[:, :, 0, :4].mean(axis=(1, 2))) - 0.04
    for low in (0, 0.25, 0.5, 0.75):
        band = (probability >= low) & (probability < low + 0.25)
        assert y[band].mean() == pytest.approx(probability[band].mean(), abs=0.07)


@pytest.mark.parametrize("cases", [8, 13, 200])
def test_a_fold_has_the_sums_of_products_that_the_covariates_leave_in_its_training_rows(cases):
    rng = np.random.default_rng(cases)
    covariates, y = rng.uniform(size=(cases, 2)), 1000 + rng.normal(size=cases)
    # One feature is a covariate, one is zero, and one varies in a single case.
    features = np.column_stack([rng.normal(size=(cases, 8)), covariates[:, 0], np.zeros(cases), np.arange(cases) == 0])
    folds = repeated_person_folds(np.arange(cases) % 2, np.arange(cases), seed=0)[:1]
    [(training, tests)] = RidgeTrials(features, y, covariates, folds).repeats
    table = np.column_stack([features, y])
    for (train, test), rows, (_, held) in zip(folds[0], training, tests, strict=True):
        design = ((covariates - covariates[train].mean(axis=0)) / covariates[train].std(axis=0)).clip(-3, 3)
        left = table - Ridge().fit(design[train], table[train]).predict(design)
        np.testing.assert_allclose(rows.T @ rows, left[train].T @ left[train], atol=1e-7)
        np.testing.assert_allclose(held, left[test, :-1], atol=1e-9)


def test_a_pattern_that_summaries_miss_makes_a_sequence_model_win():
    def cohort(seed):
        X, y = noise(150, seed)
        # Cases drift and controls flicker, with the same mean and spread.
        smooth = X.hourly[y == 1].cumsum(axis=3)
        X.hourly[y == 1] = smooth - smooth.mean(axis=3, keepdims=True)
        X.hourly[:] = (X.hourly - X.hourly.mean(axis=3, keepdims=True)) / X.hourly.std(axis=3, keepdims=True)
        return X, y

    model = EpisodeClassifier().fit(*cohort(0))
    assert model.choice_ == "convolution"
    assert model.score(*cohort(1)) > 0.85


def test_inner_folds_keep_a_persons_cases_together():
    X, y = noise(40, 0)
    rows = np.repeat(np.arange(40), 4)
    assert max(EpisodeClassifier().fit(X[rows], y[rows], people=rows).selection_.values()) < 0.4
    assert max(EpisodeClassifier().fit(X[rows], y[rows]).selection_.values()) > 0.8


def test_the_number_of_recorded_days_is_no_clue():
    def cohort(seed):
        X, y = noise(600, seed, days=12)
        X.hourly[y == 1, :8], X.daily[y == 1, :8] = np.nan, np.nan
        return X, y

    X, y = cohort(1)
    assert (
        roc_auc_score(y, EpisodeClassifier(candidates=["linear", "convolution"]).fit(*cohort(0)).predict_proba(X)[:, 1])
        < 0.58
    )


def test_a_covariate_is_used():
    X, y = noise(200, 0)
    X = Histories(X.hourly, X.daily, (30 + 10 * y + np.random.default_rng(1).normal(0, 3, 200))[:, None])
    assert EpisodeClassifier(candidates=["linear"]).fit(X[:100], y[:100]).score(X[100:], y[100:]) > 0.85


@pytest.mark.parametrize("candidate", ["linear", "convolution", "lstm"])
def test_each_candidate_learns_repeats_and_survives_storage(candidate, tmp_path):
    model = EpisodeClassifier(candidates=[candidate], lstm=LstmSettings(width=8, epochs=20, learning_rate=0.05), seed=3)
    X, y = noise(120, 0, days=2)
    X.hourly[y == 1, :, 0, 8:] += 1.5
    probability = model.fit(X[:60], y[:60]).predict_proba(X[60:])
    assert roc_auc_score(y[60:], probability[:, 1]) > 0.9
    model.save(tmp_path)
    np.testing.assert_array_equal(EpisodeClassifier.load(tmp_path).predict_proba(X[60:]), probability)
    np.testing.assert_array_equal(clone(model).fit(X[:60], y[:60]).predict_proba(X[60:]), probability)


def test_it_works_in_scikit_learns_cross_validation():
    assert cross_val_score(EpisodeClassifier(), *worse_mornings(90, 0, 1.5), cv=3, scoring="roc_auc").min() > 0.9


def test_one_class_is_refused():
    with pytest.raises(DiurnaError, match="at least 2 people who are cases"):
        EpisodeClassifier().fit(noise(10, 0)[0], np.zeros(10))


@pytest.mark.parametrize("shape", [(30, 5), (10, 40)])
def test_the_ridge_path_agrees_with_scikit_learn(shape):
    X, y = np.random.default_rng(0).normal(size=shape), np.arange(shape[0]) % 2
    expected = [Ridge(share * len(X) * X.var(axis=0).sum()).fit(X, y).coef_ for share in PENALTIES]
    found = ridge_path((X - X.mean(axis=0))[None], (y - y.mean())[None, :, None])
    np.testing.assert_allclose(found[0].T, expected, atol=1e-9)


@pytest.mark.parametrize("first", [0, 1])
def test_the_inner_folds_are_scikit_learns(first):
    strata = np.append(first, np.random.default_rng(0).random(42) < 0.3).astype(int)
    expected = [test.tolist() for _, test in StratifiedKFold(5, shuffle=True, random_state=7).split(strata, strata)]
    dealt = deal_into_parts(strata, 5, 7, inner=True)
    assert [np.flatnonzero(dealt == part).tolist() for part in range(5)] == expected


def test_the_layout_names_the_summaries():
    X = Histories(np.zeros((1, 2, 2, 16)), np.zeros((1, 2, 3)), np.empty((1, 0)))
    X.hourly[0, :, 1, 2:4], X.daily[0, 1, 2] = 8, 6
    inputs, statistics = summary_layout(2, 3)
    values = dict(zip(zip(inputs, statistics, strict=True), summarise(X)[0], strict=True))
    assert [values[1, "level"], values[1, "part 2 of 8"], values[4, "level"], values[4, "change"]] == [1, 7, 3, 6]


def test_three_days_give_the_papers_48_steps_and_25_sliding_windows():
    hourly = noise(2, 0, days=3)[0].hourly
    whole, _ = cut_sequences(hourly, fit_series_scaler(hourly), "whole")
    sliding, case = cut_sequences(hourly, fit_series_scaler(hourly), "sliding")
    assert (whole.shape, case.tolist()) == ((2, 48, 2), [0] * 25 + [1] * 25)
    np.testing.assert_array_equal(sliding[25 + 7], whole[1, 7:31])


def test_undersampling_balances_and_the_split_is_by_person():
    rng, people = np.random.default_rng(0), np.repeat(np.arange(50), 2)
    y = (people < 10).astype(int)
    assert np.bincount(y[undersample(y, rng)]).tolist() == [20, 20]
    aside = set_people_aside(y, people, 0.3, rng)
    assert np.bincount(y[aside]).tolist() == [24, 6]
    assert not set(people[aside]) & set(people[~aside])


@pytest.mark.parametrize("worse", [1, -1])
def test_totals_teach_more_than_the_few_cases_cut_from_them(worse):
    def cohort(people, seed):
        rng = np.random.default_rng(seed)
        daily = rng.normal(size=(people, 1, 40))
        totals = daily[:, 0].sum(axis=1) + rng.normal(0, 3, people)
        return Histories(np.empty((people, 1, 0, 16)), daily, np.empty((people, 0))), (totals > 10).astype(int), totals

    (X, y, totals), (new, truth, _) = cohort(200, 0), cohort(2000, 1)
    fits = EpisodeClassifier().fit(X, y), EpisodeClassifier().fit(X, y, totals=worse * totals)
    from_label, from_totals = (roc_auc_score(truth, fit.predict_proba(new)[:, 1]) for fit in fits)
    assert from_totals > from_label + 0.05


def of_measures(daily):
    return Histories(np.empty((*daily.shape[:2], 0, 16)), daily, np.empty((len(daily), 0)))


def test_a_part_of_a_family_is_tried_alone_and_no_group_twice():
    daily, y = np.random.default_rng(0).normal(size=(300, 1, 60)), np.arange(300) % 2
    daily[:, :, :3] += 0.8 * y[:, None, None]
    families, parts = ["rhythm"] * 53 + ["sleep"] * 7, ["early"] * 3 + ["late"] * 50 + ["all"] * 7
    model = EpisodeClassifier(families, parts=parts).fit(of_measures(daily), y)
    groups = ["adaptive", "rhythm", "sleep", "rhythm: early", "rhythm: late"]
    assert list(model.selection_) == ["linear", *(f"linear ({group})" for group in groups)]
    assert model.shares_["linear (rhythm: early)"] > 0.3


def test_measures_that_are_mostly_daily_noise_cost_little():
    def cohort(people, seed):
        rng, y = np.random.default_rng(seed), np.arange(people) % 2
        daily = rng.normal(size=(people, 6, 100))
        daily[:, :, :10] = 0.1 * daily[:, :, :10] + rng.normal(0.6 * y[:, None], 1, (people, 10))[:, None]
        return of_measures(daily), y

    new, truth = cohort(1000, 0)
    aucs = [roc_auc_score(truth, LinearComponent().fit(*cohort(40, seed)).predict(new)) for seed in range(1, 6)]
    # The best possible is 0.91. With every measure trusted alike, 40 people give about 0.73.
    assert np.mean(aucs) > 0.8


def test_a_contrast_that_holds_from_day_to_day_is_found_under_what_all_measures_share():
    def cohort(people, seed):
        rng, y = np.random.default_rng(seed), np.arange(people) % 2
        mixing = np.random.default_rng(0).normal(size=(15, 30))
        shared = (rng.normal(size=(people, 1, 15)) + rng.normal(size=(people, 10, 15))) @ mixing
        daily = shared + rng.normal(0, 0.3, shared.shape) + 0.5 * y[:, None, None] * np.resize([1, -1], 30)
        return of_measures(daily), y

    model = EpisodeClassifier().fit(*cohort(24, 1))
    assert model.selection_["linear (single days)"] > model.selection_["linear"] + 0.1
    assert model.score(*cohort(500, 2)) > 0.9
