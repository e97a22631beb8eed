"""How long a study's tasks will take, from its size and settings. The constants are one core's, and are rough."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import pandas as pd

from diurna.core.errors import DiurnaError, working_on
from diurna.core.progress import Cost, announce, current_job
from diurna.evaluation.sites import site_rows
from diurna.evaluation.splits import forward_cut
from diurna.features.study import StudyFeatures
from diurna.settings import Settings
from diurna.settings.screen import ScreenSettings, Span
from diurna.study.segments import with_task

# Imports, and loading compiled code.
TASK_START_S = 1.0
REPORT_S_A_TASK, REPORT_S_A_RATING, REPORT_S_A_PERSON = 1.0, 1.5, 0.001
# For each feature and lag. A yes/no rating's logistic model takes longer.
ASSOCIATION_S_AN_ANSWER, ASSOCIATION_S_A_YES_OR_NO, USUAL_FEATURES = 5e-6, 2e-5, 8
# All fits and forecasts of the forward split. The four folds of one of the paper's splits take this many times as long.
FORECAST_S_AN_ANSWER, FORECAST_S_A_VALUE, FORECAST_LSTM_S_AN_ANSWER = 0.0003, 5e-6, 0.002
PAPER_SPLIT_FITS = 1.5
# For each day that the model looks back, and each of its penalties.
MULTITASK_S_A_VALUE = 1e-7
AFFECT_S_A_PERSON, AFFECT_S_A_WINDOW, AFFECT_FITS_S_A_WINDOW = 0.05, 0.003, 0.0015
RANDOM_SPLIT_S, RANDOM_SPLIT_S_A_WINDOW = 0.16, 0.0004
SCREEN_S_A_FOLD, SCREEN_FITS_S_A_DAY = 0.15, 1.5e-5
# The hourly series. With the study's own affect model, they are made for several fits of it.
SERIES_S_A_DAY, SERIES_S_A_DAY_WITH_AFFECT = 0.0002, 0.005
# What an epoch of the screening's LSTM takes beside its steps, and the share of the balanced cases that it trains on.
LSTM_EPOCH_S, LSTM_TRAINING_SHARE = 0.002, 0.7
QUICK_LSTM = {"lstm.width": 16, "lstm.epochs": 40, "lstm.learning_rate": 0.02, "repeats": 5}


def announce_run(features: StudyFeatures, tasks: Sequence[str]) -> None:
    """Once the recordings are read, say how long everything else will take."""
    costs = [cost for task in tasks for cost in task_costs(features, features.study.settings, task)]
    report_s = REPORT_S_A_TASK * len(tasks) + REPORT_S_A_PERSON * len(features.study.people)
    report_s += REPORT_S_A_RATING * len(features.study.ratings)
    announce("The rest of the run", [*costs, Cost("the report", report_s)])


def announce_task(features: StudyFeatures, settings: Settings, task: str) -> None:
    """For a task that is called by itself. Within a job, it is the job that says how long it takes."""
    if current_job() is None:
        announce("This task", task_costs(features, settings, task))


def task_costs(features: StudyFeatures, settings: Settings, task: str) -> list[Cost]:
    """A task that will refuse its input costs nothing more, and gives the reason itself."""
    parts = {
        "associations": _associations,
        "forecast": _forecast,
        "autoencoder": _reconstruction,
        "affect": _affect,
        "screen": _screening,
    }
    costs = []
    with suppress(DiurnaError), working_on(None):
        for cost in parts[task](features, settings):
            costs.append(cost)
    return costs


def _answers(features: StudyFeatures) -> int:
    reports = features.study.reports
    return 0 if reports is None else int(reports[list(features.study.ratings)].count().sum())


def _associations(features: StudyFeatures, settings: Settings) -> Iterator[Cost]:
    from diurna.tasks.associations.inputs import MOST_FEATURES

    chosen, study = settings.associations, features.study
    usual = min(max(USUAL_FEATURES, len(features.catalogue.channels)), MOST_FEATURES)
    pairs = (usual if chosen.features is None else len(chosen.features)) * len(chosen.lags_days)
    pair_s = sum(
        study.reports[label].count() * (ASSOCIATION_S_A_YES_OR_NO if rating.yes_no else ASSOCIATION_S_AN_ANSWER)
        for label, rating in study.ratings.items()
        if study.reports is not None
    )
    yield Cost("associations", TASK_START_S + pairs * pair_s)


def _forecast(features: StudyFeatures, settings: Settings) -> Iterator[Cost]:
    chosen = settings.forecast
    answers = _answers(features) * (1 + PAPER_SPLIT_FITS * len(chosen.also_splits))
    value_s = {"personal": FORECAST_S_A_VALUE, "multitask": MULTITASK_S_A_VALUE * chosen.days * len(chosen.l21)}
    answer_s = FORECAST_S_AN_ANSWER + value_s.get(chosen.model, 0) * features.days.shape[1]
    yield Cost(f"the {chosen.noun}", TASK_START_S + answers * answer_s)
    if chosen.model == "lstm":
        lstm_s = answers * FORECAST_LSTM_S_AN_ANSWER * (len(chosen.features) or 2)
        yield Cost(f"the {chosen.noun}'s LSTM", lstm_s, "name one kind in forecast.features" * (not chosen.features))
    if (reports := features.study.reports) is not None:
        for cost in _day_features(features, settings, features.calendar.believed(reports)["date"]):
            yield cost._replace(seconds=cost.seconds * (1 + len(chosen.also_splits)))


def _reconstruction(features: StudyFeatures, settings: Settings) -> Iterator[Cost]:
    return _day_features(features, settings, features.recorded_days["date"])


def _day_features(features: StudyFeatures, settings: Settings, dates: pd.Series) -> Iterator[Cost]:
    """They are learned before the cut of `dates`. Every network counts, though one that has lost is not trained."""
    from diurna.features.learned.plan import learning_cost, plan_channels
    from diurna.tasks.forecast.rating import forecaster_class
    from diurna.tasks.forecast.selection import feature_kinds

    if dates.empty:
        return
    days, chosen = features.days, settings.forecast
    training = days[days["date"] < forward_cut(dates, chosen.cut)]
    for kind in feature_kinds(training, settings) if forecaster_class(settings).selections else ():
        if kind != "crafted":
            plans, _ = plan_channels(features, training, kind, settings, chosen.training_fraction)
            yield learning_cost(plans, settings, encoded_days=len(days))


def _affect(features: StudyFeatures, settings: Settings) -> Iterator[Cost]:
    from diurna.tasks.affect.windowing import choose_window_s

    affect, segments = settings.affect, features.study.segments
    if segments is None or segments.empty:
        return
    segments = with_task(segments)
    lengths_s = (segments["end"] - segments["start"]).dt.total_seconds()
    windows = (lengths_s // (affect.window_s or choose_window_s(segments))).sum()
    tasks, people = segments["task"].nunique(), segments["person"].nunique()
    window_s = AFFECT_S_A_WINDOW + AFFECT_FITS_S_A_WINDOW * len(affect.models) * (affect.folds / 5) ** 2
    yield Cost("affect", tasks * (TASK_START_S + people * AFFECT_S_A_PERSON) + windows * window_s)
    if affect.random_splits:
        # With `middle_s`, each segment gives one window to train on.
        split_s = tasks * RANDOM_SPLIT_S + RANDOM_SPLIT_S_A_WINDOW * (len(segments) if affect.middle_s else windows)
        yield Cost(
            "affect's random splits", (affect.folds + affect.random_splits) * split_s, "lower affect.random_splits"
        )


def _screening(features: StudyFeatures, settings: Settings) -> Iterator[Cost]:
    from diurna.models.episode.lstm import LstmComponent
    from diurna.tasks.screen.heldout import MIN_GROUP_PEOPLE, count_folds
    from diurna.tasks.screen.labels import find_outcomes, label_assessments

    study, screen, has_beats = features.study, settings.screen, "hr_bpm" in features.channels
    if study.assessments is None:
        return
    for outcome in find_outcomes(study.assessments, settings):
        rows = label_assessments(study.assessments, outcome)[0]
        rows = rows[rows["person"].isin(features.days["person"])]
        groups = [rows["person"][rows["observed"] == label] for label in (0, 1)]
        if (smaller_group := min(group.nunique() for group in groups)) < MIN_GROUP_PEOPLE:
            continue
        people, sites = rows["person"].nunique(), site_rows(study.people, rows["person"])
        folds = count_folds(screen, people, smaller_group) + len(sites)
        days = len(rows) * screen.days
        fold_s = SCREEN_S_A_FOLD + SCREEN_FITS_S_A_DAY * days * len(features.channels)
        day_s = SERIES_S_A_DAY if study.segments is None else SERIES_S_A_DAY_WITH_AFFECT
        yield Cost("screening", TASK_START_S + folds * fold_s + min(days, len(features.days)) * day_s)
        tries_lstm = "lstm" in screen.candidates and (len(screen.candidates) == 1 or people >= LstmComponent.min_people)
        if tries_lstm or screen.repeats:
            # Each fold fits a classifier with and without the baselines' inputs, and a last one is fitted on everyone.
            yield _screening_lstm(screen, 2 * min(map(len, groups)), (2 * folds + 1) * tries_lstm, has_beats)


def _screening_lstm(screen: ScreenSettings, balanced_cases: int, classifiers: int, has_beats: bool) -> Cost:
    """Its speed comes from a short trial, since a GPU makes it hundreds of times as fast."""
    from diurna.models.episode.lstm import SLIDING_STEPS
    from diurna.models.episode.network import seconds_per_step
    from diurna.models.splits import INNER_FOLDS
    from diurna.tasks.screen.protocol import FIGURES

    step_s, hours = seconds_per_step(screen.lstm), screen.days * len(screen.hours)

    def training_s(span: Span) -> float:
        steps = max(hours, (hours - SLIDING_STEPS + 1) * SLIDING_STEPS) if span == "sliding" else hours
        return screen.lstm.epochs * (LSTM_EPOCH_S + step_s * steps * balanced_cases * LSTM_TRAINING_SHARE)

    variants = [variant for variant in screen.variants if has_beats or variant in ("M-ALL", "M-SW")]
    repeat_s = len(FIGURES) * sum(training_s("sliding" if variant == "M-SW" else "whole") for variant in variants)
    cure = "lower screen.lstm.width, screen.lstm.epochs or screen.repeats"
    if screen.lstm.epochs > QUICK_LSTM["lstm.epochs"]:
        cure += ", as in: " + " ".join(f"--set screen.{name}={value}" for name, value in QUICK_LSTM.items())
    seconds = classifiers * (INNER_FOLDS + 1) * training_s(screen.lstm.span) + screen.repeats * repeat_s
    return Cost("the screening's LSTM", seconds, cure)
