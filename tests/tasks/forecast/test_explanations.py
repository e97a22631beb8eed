import numpy as np
import pandas as pd
import pytest

from diurna.core.errors import DiurnaError
from diurna.tasks.forecast.model import ForecastModel
from tests.tasks.forecast.helpers import changed, only, run


def with_mood(features, slopes):
    """The same recordings, with a mood that follows yesterday's steps alone, by each person's slope."""
    days = features.days.dropna(subset="steps_sum")
    steps = days.groupby("person")["steps_sum"].transform(lambda own: (own - own.mean()) / own.std())
    mood = 50 + days["person"].map(slopes) * steps + np.random.default_rng(0).normal(0, 2, len(days))
    reports = pd.DataFrame({"person": days["person"], "date": days["date"] + pd.Timedelta(days=1), "mood": mood})
    return only(changed(features, reports=reports.reset_index(drop=True)), "mood")


@pytest.fixture(scope="module")
def slopes(small):
    return pd.Series([10.0] * 6 + [-10.0] * 4, small.study.people.index)


@pytest.fixture(scope="module")
def learned(small):
    return run(small, features="pca")


def test_the_largest_weight_is_on_the_planted_cause(small):
    explanations = run(only(small, "stress")).explanations
    top = explanations.weights.iloc[0]
    assert top["words"].endswith("skin conductance, 00:00 to 03:00 (yesterday)")
    assert top["words"] in explanations.summary()[0]
    assert explanations.names.empty


def test_people_who_react_in_opposite_ways_are_told_apart(small, slopes):
    explanations = run(with_mood(small, slopes)).explanations
    assert list(explanations.clusters["cluster"]) == [1] * 6 + [2] * 4
    assert "fall into 2 groups" in explanations.summary()[1]
    widest = explanations.weights.loc[explanations.weights["gap"].idxmax()]
    assert widest["feature"].startswith("yesterday:steps_")
    assert widest["opposite"]
    means = explanations.cluster_means.query("feature == @widest.feature")
    assert (list(means["people"]), list(np.sign(means["mean"]))) == ([6, 4], [1, -1])
    assert explanations.person_weights("p10", "mood")["weight"][0] == pytest.approx(-10, abs=3)
    for person, label in (("nobody", "mood"), ("p10", "sleep")):
        with pytest.raises(DiurnaError, match=r"no (sensor )?weights"):
            explanations.person_weights(person, label)


def test_learned_features_are_ranked_within_their_channel_by_their_significant_correlations(learned):
    found = learned.explanations
    totals = found.correlations.query("significant").groupby(["channel", "feature"])["r"].agg(lambda r: r.abs().sum())
    assert set(found.names.query("rank == 1 and total_r > 0")["feature"]) == {
        feature for _, feature in totals.groupby("channel").idxmax()
    }


def test_the_search_for_profile_groups_is_shown(small):
    found = run(only(small, "mood"), model="multitask", days=1, l21=1, tasks="groups").explanations
    scores = found.profile_silhouettes
    assert list(scores["groups"]) == list(range(2, 11))
    assert scores.loc[scores["chosen"], "silhouette"].item() == scores["silhouette"].max()
    assert f"put in {scores.loc[scores['chosen'], 'groups'].item()} groups" in str(found)
    assert "Number of groups" in found.plot_silhouettes("mood").to_svg()


def test_the_papers_model_is_explained_too(small, slopes):
    explanations = run(with_mood(small, slopes), model="multitask", days=1, l21=1).explanations
    assert explanations.weights["feature"][0].startswith("steps_")
    assert list(explanations.clusters["cluster"]) == [1] * 6 + [2] * 4


def test_attention_goes_to_the_day_that_holds_the_cause(small, slopes):
    features = with_mood(small, slopes.abs())
    days = features.days[["person", "date", "coverage"]]
    steps = features.days.groupby("person")["steps_sum"].transform(lambda own: own / own.mean())
    explanations = run(changed(features, days.assign(steps_sum=steps)), model="lstm", days=3).explanations
    attention = explanations.attention.set_index("days_before")["attention"]
    assert (attention.idxmax(), attention.sum()) == (1, pytest.approx(1))
    assert "attends most to yesterday" in explanations.summary()[0]


def test_the_feature_behind_stress_decodes_to_the_night_and_is_named_for_its_channel(learned):
    explanations = learned.explanations
    top = explanations.weights.query("label == 'stress'").iloc[0]
    feature = top["feature"].partition(":")[2]
    curves = explanations.curves[explanations.curves["feature"] == feature].set_index("minute")
    more_stress = np.sign(top["mean"]) * (curves["high"] - curves["low"])
    assert more_stress[:18].mean() > max(0, more_stress[60:].mean())
    assert "goes with" in top["words"]
    assert explanations.correlations.query("feature == @feature")["crafted"].str.startswith("eda_us_").all()
    assert set(curves["unit"]) == {"µS"}


def test_a_saved_model_says_which_way_the_day_went(learned, small, tmp_path):
    learned.model.save(tmp_path)
    model, days = ForecastModel.load(tmp_path), small.days.query("person == 'p04'").iloc[10:].dropna(subset="steps_sum")
    for at, word, sign in ((days["steps_sum"].idxmax(), "rise", 1), (days["steps_sum"].idxmin(), "drop", -1)):
        parts = model.contributions(small, "p04", days["date"][at] + pd.Timedelta(days=1), "mood")
        part = parts[parts["name"].str.startswith("yesterday:steps")].iloc[0]
        assert part["words"].startswith(f"a daily pattern with a {word} in")
        assert np.sign(part["contribution"]) == sign


def test_the_tables_are_written_beside_the_forecasts(learned, tmp_path):
    learned.save(tmp_path)
    names = pd.read_csv(tmp_path / "explanations" / "names.csv")
    assert list(names["feature"]) == learned.encoders["pca"].columns
    assert not (tmp_path / "explanations" / "attention.csv").exists()
