import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.signal import lfilter

from diurna.explain.learned import correlate, decoded_curves, mark_significant, name_features


def noise(rng, days, prefix, count):
    return pd.DataFrame(rng.standard_normal((days, count))).add_prefix(prefix)


def test_correlations_agree_with_scipy_on_the_days_that_have_both():
    rng = np.random.default_rng(0)
    learned, crafted = noise(rng, 80, "l", 3), noise(rng, 80, "c", 4) + 1e6
    crafted["c0"] += learned["l1"]
    learned, crafted = (table.mask(rng.random(table.shape) < 0.2) for table in (learned, crafted))
    found = correlate(learned, crafted)
    assert len(found) == 12
    for row in found.itertuples():
        both = pd.concat([learned[row.feature], crafted[row.crafted]], axis=1).dropna().to_numpy()
        assert (row.days, row.r, row.p) == pytest.approx((len(both), *stats.pearsonr(*both.T)), rel=1e-6, abs=0)


def test_pairs_that_are_constant_or_rare_are_left_out():
    learned = noise(np.random.default_rng(0), 40, "l", 1)
    learned.iloc[30:] = np.nan
    day = np.arange(40)
    crafted = pd.DataFrame({"flat": 0.1, "flat_there": (day >= 30) * 0.7, "rare": np.where(day < 9, day, np.nan)})
    assert list(correlate(learned, crafted.assign(empty=np.nan, fine=day))["crafted"]) == ["fine"]
    assert name_features(mark_significant(correlate(learned, crafted)).assign(words="")).empty


def test_the_papers_pairs_give_the_papers_threshold_and_noise_stays_under_it():
    rng = np.random.default_rng(0)
    pairs = pd.concat(correlate(noise(rng, 200, "l", 16), noise(rng, 200, "c", count)) for count in (100, 24, 12))
    marked = mark_significant(pairs)
    assert marked["threshold"].iloc[0] == pytest.approx(2.3e-5, rel=0.01)
    assert (marked["p"] < 0.05).sum() > 50
    assert not marked["significant"].any()


def test_a_feature_is_named_by_what_it_was_made_of_unless_that_is_faint():
    rng = np.random.default_rng(0)
    crafted = noise(rng, 5000, "c", 9)
    made = crafted.to_numpy()[:, :7] @ [-6, 5, 4, 3, 2.5, 1.5, 1]
    learned = pd.DataFrame({"made": made, "faint": crafted["c8"] + 8 * rng.standard_normal(5000)})
    pairs = mark_significant(correlate(learned, crafted))
    names = name_features(pairs.assign(words=pairs["crafted"])).set_index("feature")
    assert names.loc["made", "when_high"] == "a drop in c0 and a rise in c1"
    assert names.loc["made", "when_low"] == "a rise in c0 and a drop in c1"
    assert [part[:2] for part in names.loc["made", "top_five"].split("; ")] == ["c0", "c1", "c2", "c3", "c4"]
    assert (names.loc["faint", "when_high"], names.loc["faint", "top_five"][:2]) == ("", "c8")
    # All seven correlations count, and not only the top five.
    assert names.loc["made", "total_r"] == pytest.approx(crafted.iloc[:, :7].corrwith(learned["made"]).abs().sum())


def test_each_curve_moves_only_the_hours_of_its_own_feature():
    hour = np.arange(1440) // 60
    shapes = np.array([hour < 3, hour >= 17], dtype=float)
    codes = pd.DataFrame({"night": np.arange(101.0), "evening": -np.arange(101.0)})
    curves = decoded_curves(codes, lambda rows: rows @ shapes).set_index(["feature", "minute"])
    assert list(curves.loc[("night", 170)]) == [10, 50, 90]
    assert list(curves.loc[("night", 180)]) == [0, 0, 0]
    assert list(curves.loc[("night", 1430)]) == [-50, -50, -50]
    assert list(curves.loc[("evening", 1020)]) == [-90, -50, -10]


def test_people_who_differ_and_days_that_carry_over_make_no_correlation_significant():
    rng = np.random.default_rng(0)
    people = np.repeat(np.arange(15), 80)
    drift = lfilter([0.4], [1, -0.9], rng.normal(size=(1200, 40)), axis=0)
    learned, crafted = map(pd.DataFrame, np.hsplit(rng.normal(size=(15, 40))[people] + drift, 2))
    assert (correlate(learned, crafted)["p"] < 0.05).mean() > 0.4
    assert (correlate(learned, crafted, people)["p"] < 0.05).mean() < 0.1
    crafted[0] = learned[0] + 0.5 * crafted[0]
    assert mark_significant(correlate(learned, crafted, people))["significant"][0]
