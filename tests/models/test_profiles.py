import numpy as np
import pandas as pd
import pytest
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score, silhouette_samples

from diurna.core.errors import DiurnaError
from diurna.models.profiles import NO_GROUP, ProfileGroups
from diurna.models.profiles.clustering import Profiles, _settle, best_centres, counts_to_try, silhouette


@pytest.fixture
def people():
    kind = np.arange(45) % 3
    traits = np.array([[10, 40], [40, 40], [25, 10]])[kind] + np.random.default_rng(0).normal(0, 2, (45, 2))
    table = pd.DataFrame(traits, columns=["openness", "neuroticism"], index=[f"p{n}" for n in range(45)])
    return table.assign(gender=np.where(kind == 0, "male", "female"))


def test_silhouette_finds_the_planted_groups(people):
    model = ProfileGroups().fit(people)
    assert adjusted_rand_score(model.predict(people), np.arange(45) % 3) == 1
    assert max(model.silhouettes_, key=model.silhouettes_.get) == 3


def test_an_infinite_trait_is_refused_by_name(people):
    faulty = people.assign(openness=people["openness"].mask(people.index == "p7", -np.inf))
    for use in (ProfileGroups(2).fit, ProfileGroups(2).fit(people).predict):
        with pytest.raises(DiurnaError, match="'openness' of p7 is infinite"):
            use(faulty)


def test_the_search_runs_to_a_group_for_each_person_and_finds_many_small_groups():
    assert 27 not in counts_to_try(75)
    kind = np.arange(75) % 27
    traits = 10 * np.column_stack(np.divmod(kind, 5)) + np.random.default_rng(0).normal(0, 0.2, (75, 2))
    model = ProfileGroups().fit(people := pd.DataFrame(traits))
    assert adjusted_rand_score(model.predict(people), kind) == 1
    assert (min(model.silhouettes_), max(model.silhouettes_), model.silhouettes_[75]) == (2, 75, 0)


def test_only_the_optimistic_silhouette_favours_a_group_each_among_random_profiles():
    model = ProfileGroups().fit(pd.DataFrame(np.random.default_rng(0).normal(size=(80, 5))))
    assert max(model.silhouettes_.values()) < 0.25
    assert max(model.optimistic_silhouettes_, key=model.optimistic_silhouettes_.get) == 0.6 * 80


def test_the_work_stays_bounded_in_a_large_study():
    assert counts_to_try(21) == list(range(2, 22))
    assert (len(counts_to_try(239)), counts_to_try(239)[-1]) == (39, 239)
    model = ProfileGroups().fit(pd.DataFrame({"trait": np.arange(5000) % 2 * 10 + np.linspace(0, 1, 5000)}))
    assert max(model.silhouettes_) == 300
    assert adjusted_rand_score(list(model.groups_.values()), np.arange(5000) % 2) == 1


def test_silhouettes_agree_with_scikit_learn():
    random = np.random.default_rng(0)
    profiles, groups = Profiles(random.normal(size=(40, 3)), random.integers(3, size=40)), random.integers(25, size=40)
    distances, expected = np.sqrt(profiles.costs(profiles)), silhouette_samples(profiles.points(), groups)
    assert silhouette(distances, groups) == pytest.approx(expected.mean())
    alone = np.bincount(groups)[groups] == 1
    assert silhouette(distances, groups, alone=1) == pytest.approx(np.where(alone, 1, expected).mean())


def test_with_one_gender_the_centres_are_those_of_k_means_from_the_same_starts():
    profiles = Profiles(np.random.default_rng(0).normal(size=(100, 4)), np.zeros(100, int))
    expected = KMeans(7, init=profiles.traits[:7], n_init=1, tol=0).fit(profiles.traits).cluster_centers_
    np.testing.assert_allclose(_settle(profiles, profiles[:7]).traits, expected, atol=1e-12)


def test_each_centre_has_the_mean_traits_and_commonest_gender_of_those_nearest_to_it():
    random = np.random.default_rng(0)
    traits, genders = random.normal(size=(60, 3)), random.integers(3, size=60)
    centres = best_centres(Profiles(traits, genders), 6, seed=0)
    pairs = list(zip(centres.traits, centres.genders, strict=True))
    costs = [((traits - mean) ** 2).sum(axis=1) + 0.5 * (genders != gender) for mean, gender in pairs]
    assert len(pairs) == 6
    for at, (mean, gender) in enumerate(pairs):
        own = np.argmin(costs, axis=0) == at
        np.testing.assert_allclose(mean, traits[own].mean(axis=0))
        assert gender == np.bincount(genders[own]).argmax()


@pytest.mark.parametrize("n_groups", ["silhouette", "each", 3, 30, 99])
def test_a_new_person_joins_the_nearest_group_of_a_stored_model(people, n_groups, tmp_path):
    model = ProfileGroups(n_groups).fit(people)
    model.save(tmp_path)
    newcomers = (
        people.loc[["p7", "p9"]].set_axis(["twin of p7", "twin of p9"]).reindex(["twin of p7", "twin of p9", "?"])
    )
    assert ProfileGroups.load(tmp_path).predict(newcomers).tolist() == [
        model.groups_["p7"],
        model.groups_["p9"],
        NO_GROUP,
    ]


def test_each_keeps_people_with_one_profile_apart(people):
    alike = people[["gender"]]
    assert ProfileGroups("each").fit(alike).predict(alike).tolist() == list(range(45))


@pytest.mark.parametrize(("columns", "groups"), [(["gender"], {0, 1}), (["openness"], {0, 1, 2}), ([], {NO_GROUP})])
def test_partial_profiles(people, columns, groups):
    assert set(ProfileGroups().fit(people[columns]).predict(people[columns])) == groups
