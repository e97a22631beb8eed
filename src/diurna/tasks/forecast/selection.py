"""Choosing the features on training data alone."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from diurna.core.arrays import Bools
from diurna.core.errors import DiurnaError
from diurna.core.quality import Note
from diurna.evaluation.regression import losses
from diurna.evaluation.splits import forward_cut
from diurna.features.study import StudyFeatures
from diurna.settings import Settings
from diurna.settings.forecast import FeatureKind
from diurna.tasks.forecast.inputs import NO_SENSORS, DayTables, latest_share
from diurna.tasks.forecast.rating import Candidate, RatingModel, follows_answers, forecaster_class, is_yes_no

if TYPE_CHECKING:
    from diurna.features.learned.encoder import DayEncoder

WRIST_COVERAGE = ["eda_us_coverage", "temp_c_coverage", "acc_g_coverage"]


def fit_encoders(
    features: StudyFeatures, train: Bools, settings: Settings, estimator: Any = None
) -> tuple[list[Candidate], "dict[str, DayEncoder]", list[Note]]:
    """The candidates, simplest first, and the encoders that they need, fitted on the rows `train` of the days.

    A user's own `estimator` is there to be evaluated, so leaving the sensors out is then no candidate.
    """
    chosen, days = settings.forecast, features.days
    days = days[latest_share(days, train, chosen.training_fraction)]
    has_wrist = days.reindex(columns=WRIST_COVERAGE).notna().any(axis=None)
    kinds: Sequence[FeatureKind] = chosen.features or ("crafted", "temporal" if has_wrist else "pca")
    model, is_own = forecaster_class(settings), estimator is not None
    selections = ("all",) if is_own else model.selections
    candidates = [Candidate()] if not selections or (model.reads_answers and not is_own) else []
    encoders, notes = {}, []
    for kind in dict.fromkeys(kinds if selections else ()):
        if kind != "crafted":
            from diurna.features.learned.encoder import DayEncoder

            try:
                encoders[str(kind)] = DayEncoder.fit(features, days, kind, settings)
            except DiurnaError as error:
                if chosen.features:
                    raise
                notes.append(Note("noted", "study", f"the {chosen.noun} tried no learned features. {error}"))
                continue
            notes += encoders[kind].notes
        candidates += [Candidate(kind, selection) for selection in selections]
    return candidates, encoders, notes


def forward_folds(table: pd.DataFrame, train: Bools, settings: Settings) -> list[tuple[Bools, Bools]]:
    """Rows to fit on and later rows to validate on, all inside `train`, which must span several dates."""
    # A model that reads no new answers is tested over a long stretch, so it is validated over one.
    shares = (0.4, 0.6, 0.8) if follows_answers(settings) else (0.6,)
    dates = table["date"]
    second = np.unique(dates[train])[1]
    cuts = sorted({max(forward_cut(dates[train], share), second) for share in shares})
    return [
        ((dates < start).to_numpy(), train & dates.between(start, end, "left").to_numpy())
        for start, end in zip(cuts, [*cuts[1:], pd.Timestamp.max], strict=True)
    ]


def choose(
    tables: DayTables,
    label: str,
    folds: list[tuple[Bools, Bools]],
    candidates: list[Candidate],
    settings: Settings,
    estimator: Any = None,
) -> tuple[Candidate, pd.DataFrame, pd.DataFrame]:
    """The first candidate within one standard error of the best, its validation forecasts, and everyone's errors."""
    answered = tables[NO_SENSORS][label].notna().to_numpy()
    forecasts = [
        pd.concat(
            RatingModel.fit(tables, label, fit, candidate, settings, estimator).forecast(tables)[validation & answered]
            for fit, validation in folds
        )
        for candidate in candidates
    ]
    yes_no = is_yes_no(tables.features.study, label, tables[NO_SENSORS][label].to_numpy(float)[np.any(folds, (0, 1))])
    loss = np.array([losses(rows["observed"], rows["forecast"], yes_no) for rows in forecasts])
    behind = loss - loss[loss.mean(axis=1).argmin()]
    first = int(np.argmax(behind.mean(axis=1) <= behind.std(axis=1) / np.sqrt(loss.shape[1])))
    errors = pd.DataFrame(candidates).assign(error=loss.mean(axis=1), chosen=np.arange(len(candidates)) == first)
    return candidates[first], forecasts[first], errors
