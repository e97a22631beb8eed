import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

from diurna.models.profiles import NO_GROUP, ProfileGroups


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
