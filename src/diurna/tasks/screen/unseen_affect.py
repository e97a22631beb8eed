"""Series of arousal and valence from affect models that have seen neither the person nor anyone who is held out.

A model that has seen a person can know them by their heart, and give back the labels that they chose. Those who
train the screening get such series too, or it would learn to trust what no new person can give it.
"""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from diurna.core.arrays import Floats, Ints
from diurna.core.progress import track
from diurna.features.person import PersonFeatures
from diurna.features.study import StudyFeatures
from diurna.features.window_arrays import WindowArrays
from diurna.models.histories import Histories
from diurna.settings.screen import ScreenSettings
from diurna.tasks.affect.inputs import as_inputs
from diurna.tasks.affect.model import AffectModel
from diurna.tasks.screen.heldout import Folds, HistoriesFor
from diurna.tasks.screen.inputs import Key, person_cuts, stack_series
from diurna.tasks.screen.model import ScreenModel
from diurna.tasks.screen.series import affect_scores

if TYPE_CHECKING:
    from diurna.tasks.affect.without_people import Refitter

AFFECT = ("arousal", "valence")
# Folds share this many groups, since it takes a fit for each pair of groups.
GROUPS = 5


def unseen_histories(
    features: StudyFeatures,
    rows: pd.DataFrame,
    histories: Histories,
    model: ScreenModel,
    refitter: "Refitter | None",
    folds: Folds,
) -> HistoriesFor:
    """The `histories` of `rows` for each fold. With no `refitter`, the affect model is another study's."""
    if refitter is None:
        return lambda test: histories
    # Those whom no fold holds out make a group of their own.
    group = np.full(len(rows), min(len(folds), GROUPS))
    for fold, (_, test) in enumerate(folds):
        group[test] = fold % GROUPS

    groups = [frozenset(rows["person"][group == number]) for number in range(group.max() + 1)]
    # The population's model stands in for a person's own until their norm is known.
    without = refitter.without(groups, {"population", *model.settings.norms})
    jobs = {
        str(name): (own["date"].to_numpy(), [without(held, own["group"].iloc[0]) for held in range(len(groups))])
        for name, own in track(rows.assign(group=group).groupby("person", sort=False), "Refitting the affect model")
    }
    only_affect = model.settings.model_copy(update={"use": tuple(set(model.settings.use) & set(AFFECT))})
    keys = [key for key in model.inputs.series if key[0] in AFFECT]
    work = partial(_person_series, jobs=jobs, settings=only_affect, keys=keys)
    # (group held out, row, day, series, hour)
    series = np.concatenate(features.map_people(work, "Applying affect models to unseen people", jobs), axis=1)

    def holding_out(test: Ints | None) -> Histories:
        hourly = histories.hourly.copy()
        # The families of affect come first.
        hourly[:, :, : len(keys)] = series[group if test is None else group[test[0]], np.arange(len(group))]
        return replace(histories, hourly=hourly)

    return holding_out


def _person_series(
    person: PersonFeatures,
    jobs: dict[str, tuple[np.ndarray, list[AffectModel | None]]],
    settings: ScreenSettings,
    keys: list[Key],
) -> Floats:
    dates, models = jobs[person.person]

    def scores(windows: WindowArrays) -> dict[Key, Floats]:
        # Every window enters the person's norm, but only those in a history need a score.
        days_before = (dates[:, None] - windows["date"]) / np.timedelta64(1, "D")
        needed = ((days_before > 0) & (days_before <= settings.days)).any(axis=0)
        own, found = as_inputs(windows), dict[Key, Floats]()
        judged = own.where(needed)
        for number, model in enumerate(models):
            for (family, name), values in affect_scores(judged, settings, model, own).items():
                found[family, f"{name} {number}"] = of_all = np.full(len(windows), np.nan)
                of_all[needed] = values
        return found

    # One pass for all the models, so that sleep and activity are found once.
    cuts = person_cuts(person, pd.DatetimeIndex(dates), settings, scores)[0]
    numbered = [[(family, f"{name} {number}") for family, name in keys] for number in range(len(models))]
    return np.array([stack_series(cuts, theirs, settings) for theirs in numbered])
