import logging
import re
from dataclasses import replace

import pytest

import diurna
from diurna.core import progress
from diurna.features.study import task_settings
from diurna.settings import make_settings
from diurna.tasks.duration import task_costs


@pytest.fixture(scope="module")
def features(tmp_path_factory):
    study = tmp_path_factory.mktemp("study")
    diurna.simulate_study(study, ["ratings", "segments"], people=4, days=21)
    return diurna.build_features(diurna.open_study(study))


@pytest.mark.parametrize(
    ("task", "costly"),
    [
        ("forecast", {"forecast": {"also_splits": ["user_dependent", "user_independent"]}}),
        ("forecast", {"autoencoder": {"epochs": 1000}}),
        ("forecast", {"forecast": {"l21": list(range(1, 1000)), "days": 14}}),
        ("affect", {"affect": {"random_splits": 2000}}),
    ],
)
def test_the_estimate_grows_with_the_work_that_is_asked_for(features, task, costly):
    def seconds(overrides):
        return sum(cost.seconds for cost in task_costs(features, make_settings({"preset": "paper", **overrides}), task))

    assert seconds(costly) > 2 * seconds({})


def test_the_estimate_allows_for_the_slower_model_of_a_yes_or_no(features):
    ratings = {label: rating.model_copy(update={"yes_no": True}) for label, rating in features.study.ratings.items()}
    yes_no = replace(features, study=replace(features.study, ratings=ratings))
    linear, logistic = (task_costs(own, make_settings(), "associations")[0].seconds for own in (features, yes_no))
    assert logistic > linear


def test_a_run_gives_one_estimate_for_all_its_tasks_before_the_first(features, monkeypatch, caplog):
    def stop(*_):
        raise InterruptedError

    monkeypatch.setattr("diurna.workflows.run._run_task", stop)
    settings = {"autoencoder": {"epochs": 20_000, "budget_s": "unlimited"}, "affect": {"random_splits": 2000}}
    with caplog.at_level(logging.WARNING, "diurna"), pytest.raises(InterruptedError):
        diurna.run(features.study.path, settings=settings)
    [words] = caplog.messages
    assert re.match(r"The rest of the run takes about \d+ minutes", words)
    assert "autoencoder.epochs" in words
    assert "affect.random_splits" in words


def test_the_forecast_follows_the_plan_that_the_estimate_made(features):
    features = replace(features)
    settings = task_settings(features, {"forecast": {"features": "pca", "model": "multitask"}})
    task_costs(features, settings, "forecast")
    (planned,) = features.plans
    diurna.run_forecast(features, settings)
    assert list(features.plans) == [planned]


def test_the_parts_add_up_and_a_short_job_says_nothing(caplog):
    caplog.set_level(logging.INFO, "diurna")
    progress.announce("It", [progress.Cost("reading", 29, "read less")])
    progress.announce("It", [progress.Cost("reading", 10, "read less"), *[progress.Cost("fitting", 145)] * 2])
    [record] = caplog.records
    assert record.message.startswith("It takes about 5 minutes")
    assert record.message.endswith("The largest part is fitting.")
    assert record.levelno == logging.INFO
