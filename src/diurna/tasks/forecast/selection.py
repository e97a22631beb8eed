"""Choosing the features on training data alone."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from diurna.core.arrays import Bools, Floats
from diurna.core.errors import DiurnaError
from diurna.core.progress import track
from diurna.core.quality import Note
from diurna.evaluation.regression import losses
from diurna.evaluation.splits import forward_cut
from diurna.features.study import StudyFeatures
from diurna.settings import Settings
from diurna.settings.forecast import FeatureKind
from diurna.tasks.forecast.inputs import NO_SENSORS, DayTables, profiles_of
from diurna.tasks.forecast.rating import Candidate, RatingModel, follows_answers, forecaster_class, is_yes_no

if TYPE_CHECKING:
    from diurna.features.learned.encoder import DayEncoder
    from diurna.features.learned.plan import ChannelPlan

WRIST_COVERAGE = ["eda_us_coverage", "temp_c_coverage", "acc_g_coverage"]


@dataclass
class Contest:
    """The `candidates`, simplest first, and their `encoders` by kind. `waiting` has the networks not yet trained."""

    candidates: list[Candidate]
    encoders: "dict[str, DayEncoder]" = field(default_factory=dict)
    waiting: "list[ChannelPlan]" = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)


def fit_encoders(
    features: StudyFeatures,
    train: Bools,
    settings: Settings,
    estimator: Any = None,
    networks_wait: bool = False,
) -> Contest:
    """The candidates, and the encoders that they need, fitted on the rows `train` of the days.

    With `networks_wait`, an autoencoder enters as its linear path, until `train_leading_networks` finds it worth more.
    A user's own `estimator` is there to be evaluated, so leaving the sensors out is then no candidate.
    """
    chosen, days = settings.forecast, features.days[train]
    model, is_own = forecaster_class(settings), estimator is not None
    selections = ("all",) if is_own else model.selections
    contest = Contest([Candidate()] if not selections or (model.reads_answers and not is_own) else [])
    kinds = feature_kinds(days, settings) if selections else []
    if learned := [kind for kind in kinds if kind != "crafted"]:
        from diurna.features.learned.encoder import DayEncoder
        from diurna.features.learned.plan import plan_channels

        try:
            planned = {
                kind: plan_channels(features, days, kind, settings, chosen.training_fraction) for kind in learned
            }
            for kind, (plans, notes) in planned.items():
                first = [plan.untrained() if networks_wait else plan for plan in plans]
                contest.encoders[kind] = DayEncoder.from_plans(features, first, notes, settings)
                contest.waiting += [plan for plan, fitted in zip(plans, first, strict=True) if fitted is not plan]
        except DiurnaError as error:
            if chosen.features:
                raise
            contest.notes.append(Note("noted", "study", f"the {chosen.noun} tried no learned features. {error}"))
    usable = [kind for kind in kinds if kind == "crafted" or kind in contest.encoders]
    contest.candidates += [Candidate(kind, selection) for kind in usable for selection in selections]
    return contest


def feature_kinds(days: pd.DataFrame, settings: Settings) -> list[FeatureKind]:
    """Those that the settings name, or else those that suit these days."""
    has_wrist = days.reindex(columns=WRIST_COVERAGE).notna().any(axis=None)
    return list(dict.fromkeys(settings.forecast.features or ("crafted", "temporal" if has_wrist else "pca")))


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


@dataclass(eq=False)
class Validation:
    """One rating's candidates, simplest first, each with its `forecasts` on the folds, the `columns` it read, and
    among the `models` its last fold's."""

    tables: DayTables
    label: str
    folds: list[tuple[Bools, Bools]]
    settings: Settings
    estimator: Any = None
    forecasts: dict[Candidate, pd.DataFrame] = field(default_factory=dict)
    columns: dict[Candidate, set[str]] = field(default_factory=dict)
    models: dict[Candidate, RatingModel] = field(default_factory=dict)

    def run(self, candidates: Sequence[Candidate]) -> Self:
        """Fit these on every fold, in place of any earlier try."""
        tables, label, settings = self.tables, self.label, self.settings
        table, profiles = tables[NO_SENSORS], profiles_of(tables.features.study, settings)
        for candidate in track(candidates, f"Trying the candidates for {label}"):
            parts, self.columns[candidate] = [], set()
            for fit, validation in self.folds:
                model = RatingModel.fit(tables, label, fit, candidate, settings, self.estimator, profiles)
                rows = model.forecast(tables, until=table["date"][validation].max())
                parts.append(rows[validation[rows.index] & rows["observed"].notna()])
                self.columns[candidate].update(model.forecaster.sensor_columns)
            self.forecasts[candidate], self.models[candidate] = pd.concat(parts), model
        return self

    @property
    def leader(self) -> Candidate:
        """The candidate with the least error."""
        return list(self.forecasts)[int(self._losses().mean(axis=1).argmin())]

    def choose(self) -> tuple[Candidate, pd.DataFrame, pd.DataFrame]:
        """The first candidate within one standard error of the leader, its forecasts, and everyone's errors."""
        candidates, loss = list(self.forecasts), self._losses()
        behind = loss - loss[loss.mean(axis=1).argmin()]
        first = int(np.argmax(behind.mean(axis=1) <= behind.std(axis=1) / np.sqrt(loss.shape[1])))
        errors = pd.DataFrame(candidates).assign(error=loss.mean(axis=1), chosen=np.arange(len(candidates)) == first)
        return candidates[first], self.forecasts[candidates[first]], errors

    def _losses(self) -> Floats:
        answers = self.tables[NO_SENSORS][self.label].to_numpy(float)[np.any(self.folds, (0, 1))]
        yes_no = is_yes_no(self.tables.features.study, self.label, answers)
        return np.array([losses(rows["observed"], rows["forecast"], yes_no) for rows in self.forecasts.values()])


def train_leading_networks(contest: Contest, validations: Collection[Validation]) -> None:
    """Train the waiting networks whose linear path some rating's leader reads, and try those features for it again."""
    read = {column for one in validations for column in one.columns[one.leader]}
    for kind, encoder in contest.encoders.items():
        channels = encoder.giving(read).channels
        if not (plans := [plan for plan in contest.waiting if plan.options.kind == kind and plan.channel in channels]):
            continue
        for one in validations:
            one.tables.forget(kind)
        first = next(iter(validations))
        trained = encoder.from_plans(first.tables.features, plans, [], first.settings)
        notes = encoder.notes + [note for note in trained.notes if note not in encoder.notes]
        contest.encoders[kind] = replace(encoder, channels=encoder.channels | trained.channels, notes=notes)
        for one in validations:
            if one.leader.features == kind:
                one.run([candidate for candidate in contest.candidates if candidate.features == kind])
