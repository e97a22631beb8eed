"""The choice among candidates."""

import numpy as np
import pandas as pd
import pytest

from diurna.tasks.affect.choosing import first_near_best, trials_without


@pytest.mark.parametrize("windows", [1, 50])
@pytest.mark.parametrize(("gains", "chosen"), [([0.5, 0.4, -0.3, -0.2], 0), ([0.12, 0.08, 0.11, 0.09], 1)])
def test_a_richer_model_wins_only_if_people_agree(gains, chosen, windows):
    """Both gain 0.1 on average, with standard errors of 0.2 and 0.01. More windows of the same people add nothing."""
    losses = np.array([np.ones(4), 1 - np.array(gains)]).repeat(windows, axis=1)
    assert first_near_best(losses, pd.Series(list("abcd")).repeat(windows)) == chosen


def test_a_sure_but_tiny_gain_keeps_the_simpler_model():
    assert first_near_best(np.array([[1.0] * 4, [0.99] * 4]), pd.Series(list("abcd"))) == 0


@pytest.mark.parametrize("count", [3, 5, 10])
def test_every_trial_leaves_out_the_part_that_is_held_out_and_scores_another(count):
    parts = [frozenset([f"p{number}"]) for number in range(count)]
    for held, part in enumerate(parts):
        trials = trials_without(held, parts)
        assert [trial.scored for trial in trials] == [other for other in parts if other != part]
        assert all(trial.left_out == part | trial.scored for trial in trials)
