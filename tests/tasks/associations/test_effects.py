"""Planted truths, studies that are built to mislead, and tables with almost nothing in them."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter
from scipy.special import expit
from scipy.stats import false_discovery_control

import diurna
from benchmarks.accuracy.associations import PLAIN, simulated_days, simulated_tests
from diurna.report.association_tables import effects as table_of_effects
from diurna.report.sentences.associations import describe_method
from diurna.tasks.associations.effects import false_discovery_rates


def days_of(**columns):
    """From arrays of (person, day)."""
    person, day = np.indices(np.broadcast_shapes(*map(np.shape, columns.values())))
    table = pd.DataFrame({name: np.broadcast_to(one, day.shape).ravel() for name, one in columns.items()})
    return table.assign(person=person.ravel(), date=pd.Timestamp("2024-03-01") + pd.to_timedelta(day.ravel(), "D"))


def within(result):
    return result.effects.query("level == 'within'").set_index("lag_days")


@pytest.mark.parametrize("lag_days", [-1, 0, 1])
def test_an_effect_shows_at_its_own_lag_alone_through_gaps_and_serial_correlation(lag_days):
    rng = np.random.default_rng(0)
    steps, noise = (lfilter([1], [1, -kept], rng.normal(size=(80, 42))) for kept in (0.5, 0.7))
    mood = 50 + 2 * steps[:, 1 + lag_days : 41 + lag_days] + noise[:, 1:41]
    table = days_of(mood=mood, steps=8000 + 1000 * steps[:, 1:41]).sample(frac=0.9, random_state=0)
    found = within(diurna.find_associations(table, "mood", "steps"))
    assert (1000 * found["per_unit"]).tolist() == pytest.approx([2 * (lag == lag_days) for lag in (-1, 0, 1)], abs=0.15)
    assert found["sd"].tolist() == pytest.approx([1000 / 0.75**0.5] * 3, rel=0.1)
    assert (found["effect"] / found["sd"]).tolist() == pytest.approx(found["per_unit"].tolist())


TIME = np.linspace(-1, 1, 50)
CONFOUNDERS = {
    "a shared wave": lambda rng: np.sin(12 * TIME),
    "shocks that hit everyone on a date": lambda rng: rng.normal(size=50),
    "personal curved trends": lambda rng: rng.normal(size=(60, 1)) * TIME + rng.normal(size=(60, 1)) * 2 * TIME**2,
    "the weekday": lambda rng: 2.0 * (np.arange(50) % 7 == 2),
    "wear": lambda rng: rng.normal(size=(60, 50)),
}


@pytest.mark.parametrize("name", CONFOUNDERS)
def test_what_fools_a_plain_mixed_model_is_no_effect_within_people(name):
    rng = np.random.default_rng(1)
    common = CONFOUNDERS[name](rng)
    mood, steps = common + rng.normal(size=(2, 60, 50))
    table = days_of(mood=mood, steps=steps, coverage=0.7 + common / 15 * (name == "wear"))
    assert within(diurna.find_associations(table, "mood", "steps", PLAIN))["per_unit"][0] > 0.2
    assert within(diurna.find_associations(table, "mood", "steps"))["per_unit"].abs().max() < 0.08


@pytest.mark.parametrize("column", ["site", "arm"])
def test_what_a_site_or_an_arm_goes_through_together_is_no_effect_within_people(column):
    rng = np.random.default_rng(6)
    cohort = np.arange(40)[:, None] % 2
    # Each site has its own shock on every date. One arm's treatment sets in over some days, and then wears off.
    shocks, treatment = rng.normal(size=(2, 100))[cohort[:, 0]], np.interp(np.arange(100), [9, 16, 25], [0, 8, 0])
    mood, steps = (shocks if column == "site" else cohort * treatment) + rng.normal(size=(2, 40, 100))
    table = days_of(mood=mood, steps=steps, **{column: cohort}).sample(frac=0.9, random_state=0)
    assert within(diurna.find_associations(table, "mood", "steps"))["per_unit"].abs().max() < 0.08


def test_the_season_in_which_people_took_part_is_no_effect_between_them():
    rng = np.random.default_rng(7)
    start = rng.permutation(19)[:, None] * 38
    mood, steps = 9 * np.sin(2 * np.pi * start / 365.25) + rng.normal(size=(2, 19, 1)) + rng.normal(size=(2, 19, 14))
    table = days_of(mood=mood, steps=steps, start=start)
    table["date"] += pd.to_timedelta(table["start"], "D")
    assert not diurna.find_associations(table, "mood", "steps").tests.query("level == 'between'")["p"].item() < 1e-3


@pytest.mark.parametrize(
    ("name", "words", "unit", "is_night"),
    [
        ("minutesasleep", "time asleep", "min", True),
        ("screen time (min)", "screen time", "min", False),
        ("sleeping_heart_rate", "sleeping heart rate", "bpm", True),
        ("daytime_sleep_hours", "daytime sleep", "h", False),
        ("very_active_minutes", "very active time", "min", False),
        ("sleepiness", "sleepiness", "", False),
    ],
)
def test_a_users_column_gets_words_a_unit_and_its_time(name, words, unit, is_night):
    table = simulated_days(0, 2, 3).rename(columns={"a": name})
    described = diurna.find_associations(table, "rating", name).features[name]
    assert (described.words, described.unit, described.is_night) == (words, unit, is_night)


def test_a_trait_shows_between_people_alone_and_a_site_not_even_there():
    rng = np.random.default_rng(2)
    trait, site = rng.normal(size=(200, 1)), rng.integers(3, size=(200, 1))
    mood, steps, pulse = rng.normal(size=(3, 200, 20)) + rng.normal(size=(3, 200, 1)) / 2
    table = days_of(mood=mood + 2 * trait + 4 * (site == 1), steps=steps + 3 * trait, pulse=pulse + 4 * (site == 1))
    result = diurna.find_associations(table.assign(site=site.repeat(20)), "mood", ["steps", "pulse"])
    between = result.tests.query("level == 'between'").set_index("feature")
    assert between["per_unit"]["steps"] == pytest.approx(2 / 3, abs=0.07)
    assert between["low"]["pulse"] < between["effect"]["pulse"] < 3.5 * between["se"]["pulse"]
    assert within(result)["per_unit"].abs().max() < 0.08
    assert len(result.effects) == 2 * 3 * 2
    assert diurna.find_associations(table, "mood", "pulse").tests.query("level == 'between'")["q"].item() < 1e-4


def test_a_yes_no_rating_has_an_odds_ratio_and_a_change_in_chance():
    rng = np.random.default_rng(3)
    sleep = rng.normal(size=(80, 50))
    chance = expit(rng.normal(-1, 1, (80, 1)) - 0.7 * sleep)
    table = days_of(headache=1.0 * (rng.random((80, 50)) < chance), sleep_h=7 + sleep)
    result = diurna.find_associations(table, "headache", "sleep_h", {"lags_days": 0})
    assert np.log(within(result)["odds_ratio"][0]) == pytest.approx(-0.7, abs=0.17)
    assert within(result)["effect"][0] == pytest.approx(-0.7 * (chance * (1 - chance)).mean(), abs=0.03)
    size = -100 * within(result)["per_unit"][0]
    assert result.summary()[1].startswith(
        f"Within people, the chance of a yes to “headache” was {size:.0f} percentage points lower"
    )
    assert result.summary()[1].endswith("for each rise of 1 h in sleep in the night before the rating.")


def test_intervals_cover_and_null_studies_seldom_have_a_finding():
    tests = simulated_tests(30, people=15, days=24)
    assert 0.89 < tests["covers"].mean() < 0.995
    assert tests.groupby("study")["found"].any().sum() <= 6


def test_false_discovery_rates_are_benjamini_and_hochbergs_with_a_share_for_each_level():
    p = np.random.default_rng(0).random(40).round(2) ** 3
    q = false_discovery_rates(pd.DataFrame({"p": p, "level": ["within"] * 30 + ["between"] * 10}))
    expected = np.r_[false_discovery_control(p[:30]) * 4 / 3, false_discovery_control(p[30:]) * 4]
    assert q.tolist() == pytest.approx(expected.clip(max=1).tolist())


def test_hypotheses_are_corrected_among_themselves_and_can_turn_the_model_round():
    rng = np.random.default_rng(4)
    stress = rng.normal(3, 1, (40, 31))
    table = days_of(stress=stress[:, 1:], minutes_asleep=420 - 10 * stress[:, :-1] + rng.normal(0, 20, (40, 30)))
    asked = {"rating": "stress", "feature": "minutes_asleep", "lag_days": 1}
    named = {"hypotheses": {"forward": asked, "short_night": asked | {"outcome": "feature"}}}
    result = diurna.find_associations(table, "stress", "minutes_asleep", named)
    hypotheses = result.hypotheses.set_index("hypothesis")
    assert hypotheses["per_unit"]["short_night"] == pytest.approx(-10, abs=2.5)
    assert hypotheses["q"].tolist() == pytest.approx(false_discovery_control(hypotheses["p"]).tolist(), abs=0)
    assert within(result)["hypothesis"].tolist() == ["", "", "forward"]
    words = "Within people, time asleep in the night after the rating was "
    assert f"“short night” shows a clear association. {words}" in str(result)


def test_where_nothing_is_found_it_says_what_is_ruled_out():
    mood, steps = np.random.default_rng(0).normal(0, 10, (2, 30, 30))
    result = diurna.find_associations(days_of(mood=mood, steps=steps), "mood", "steps", {"false_discovery_rate": 1e-4})
    most = within(result)[["low", "high"]].abs().max(axis=None)
    assert f"Nothing stood out for mood. Within people, every interval rules out effects beyond {most:.2g}" in str(
        result
    )


def test_an_interval_that_is_wider_than_the_rating_rules_out_nothing():
    mood, steps, pulse = np.random.default_rng(0).normal(0, 13, (3, 30, 30))
    table = days_of(mood=mood, steps=steps, pulse=pulse)
    result = diurna.find_associations(table, "mood", ["steps", "pulse"], {"false_discovery_rate": 1e-4})
    result.effects.loc[result.effects["feature"] == "pulse", "high"] = 374
    assert "are ruled out for 3 of the 6 associations. For the rest nothing of use is" in str(result)
    assert "374" not in str(result)
    result.effects["low"] = -374
    assert "Within people, the study rules out nothing of use" in str(result)
    assert f"SD from day to day, which is {(mood.T - mood.mean(axis=1)).std():.0f} points." in str(result)


def test_wild_values_count_as_missing_and_are_noted_but_a_long_tail_is_kept():
    rng = np.random.default_rng(0)
    steps, noise = rng.normal(size=(2, 24, 35))
    table = days_of(mood=steps + noise, steps=steps, tail=np.exp(noise), naps=rng.poisson(0.01, steps.shape))
    features, is_wild = ["steps", "tail", "naps"], table.index.isin([40, 500])
    wild = table.assign(steps=table["steps"] + 100 * is_wild)
    result = diurna.find_associations(wild, "mood", features)
    kept = {"keep_wild_values": True}
    expected = diurna.find_associations(table.assign(steps=table["steps"].mask(is_wild)), "mood", features, kept)
    pd.testing.assert_frame_equal(result.effects, expected.effects)
    lost = [(note.person, note.date) for note in result.notes if note.unit == "value"]
    assert lost == [("1", "2024-03-06"), ("14", "2024-03-11")]
    assert "2 values counted as missing" in " ".join(describe_method(result))
    assert within(diurna.find_associations(wild, "mood", "steps", kept))["sd"][0] > 3


def test_a_rare_yes_gets_no_narrower_interval_than_its_count_allows():
    """Among 1,000 days, 15 yeses give a log odds ratio a standard error of about one over the root of 15 at best."""
    rng = np.random.default_rng(0)
    yes = (rng.permutation(1000) < 15).reshape(20, 50)
    # The feature happens to be much the same on every day with a yes, so that people's residuals hardly differ.
    steps = np.where(yes, rng.normal(0.3, 0.05, yes.shape), rng.normal(size=yes.shape))
    table = days_of(panic=1.0 * yes, steps=steps)
    found = within(diurna.find_associations(table, "panic", "steps", {"lags_days": 0})).loc[0]
    assert np.log(found["odds_ratio_high"] / found["odds_ratio_low"]) > 3 / 15**0.5
    assert found["p"] > 0.1


def test_one_person_has_effects_within_and_none_between():
    result = diurna.find_associations(simulated_days(0, 1, 200, effect=1), "rating", "a")
    assert within(result)["per_unit"][0] == pytest.approx(1, abs=0.3)
    assert set(result.effects["level"]) == {"within"}
    assert "too few people" in result.notes[0].reason


def test_what_cannot_be_estimated_is_left_out_and_noted():
    rng = np.random.default_rng(5)
    mood, steps = rng.normal(size=(2, 30, 20))
    table = days_of(
        mood=mood, flat=0.1, height=rng.normal(170, 9, (30, 1)), twice=np.where(TIME[:20] < -0.95, steps, np.nan)
    )
    result = diurna.find_associations(table.assign(empty=np.nan), "mood", ["flat", "height", "twice", "empty"])
    assert result.tests[["feature", "level"]].to_numpy().tolist() == [["height", "between"], ["twice", "between"]]
    assert [note.count for note in result.notes] == [12, 2]


@settings(max_examples=30)
@given(st.integers(1, 9), st.integers(1, 25), st.integers(0, 99), st.sampled_from(["copy", "yes/no", "stable", "few"]))
def test_any_small_table_gives_sound_rows_and_words(people, days, seed, kind):
    rng = np.random.default_rng(seed)
    x = rng.poisson(rng.choice([0.1, 5]), (people, days)) * rng.choice([1e-6, 1, 1e9])
    ratings = {"copy": x, "yes/no": 1.0 * (x > np.median(x)), "stable": rng.normal(size=(people, 1))}
    table = days_of(y=ratings.get(kind, rng.poisson(0.3, x.shape)), x=np.where(rng.random(x.shape) < 0.1, np.inf, x))
    result = diurna.find_associations(table.sample(frac=0.9, random_state=seed), "y", "x", {"lags_days": [0, 2]})
    rows = result.effects
    assert np.isfinite(rows[["effect", "sd", "low", "high", "p", "q"]]).all(axis=None)
    assert ((rows["low"] <= rows["effect"]) & (rows["effect"] <= rows["high"]) & (rows["p"] <= rows["q"])).all()
    assert kind != "stable" or "within" not in set(rows["level"])
    assert "nan" not in f"{result} {table_of_effects(result, 'y')} {len(rows) and list(describe_method(result))}"


@pytest.mark.parametrize(
    ("change", "named", "message"),
    [
        (lambda table: table.drop(columns="a"), {}, "no column 'a'"),
        (lambda table: table.assign(a="high"), {}, "not numbers"),
        (lambda table: table.assign(date=3), {}, "a date such as"),
        (lambda table: table.assign(date="03/04/2024"), {}, "not all like"),
        (lambda table: pd.concat([table, table]), {}, "several rows"),
        (lambda table: table, {"hypotheses": {"h": {"rating": "ratng", "feature": "a"}}}, "Did you mean 'rating'"),
        (lambda table: table, {"hypotheses": {"h": {"rating": "rating"}}}, "a rating and a feature"),
        (lambda table: table, {"hypotheses": {key: {"rating": "rating", "feature": "a"} for key in "hi"}}, "same as"),
        (lambda table: table, {"covariates": "age"}, "associations.covariates names 'age'"),
    ],
)
def test_a_mistake_is_named(change, named, message):
    with pytest.raises(diurna.DiurnaError, match=message):
        diurna.find_associations(change(simulated_days(0, 3, 10)), "rating", "a", named)
