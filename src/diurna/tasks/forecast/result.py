"""What the forecast task returns."""

from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import pandas as pd

from diurna.core.errors import DiurnaError
from diurna.core.quality import Note
from diurna.evaluation.gains import Baseline, Gain, Outcome, by_baseline
from diurna.evaluation.regression import judged_scores
from diurna.tasks.forecast.explanations import Explanations
from diurna.tasks.forecast.model import ForecastModel
from diurna.tasks.result_base import Parts, Plots, Result, with_rows

if TYPE_CHECKING:
    from diurna.features.learned.encoder import DayEncoder
    from diurna.figures.canvas import Chart

# With fewer, the validation folds can miss even a strong effect.
FEW_ANSWERS = 100


@dataclass(repr=False, eq=False)
class ForecastResult(Result):
    """`heldout` and `metrics` (by rating) are those of the forward split at `cut`.

    - `model` is fitted on all answers. `model_before_cut` made the held-out forecasts.
    - `candidates`: each candidate's validation `error` by `label`, and which was `chosen`.
    - `other_splits`: the held-out rows of the paper's splits that were asked for, with their `fold`.
    - `attention`: the LSTM's, for each held-out `person`, `date`, `label` and `days_before`. Empty for other models.
    - `encoders`: every day encoder that was tried, by kind. They saw only days before the cut.
    - `explanations`: what the learned features mean, and what the weights and the attention say.
    """

    kind = "forecast"

    heldout: pd.DataFrame
    metrics: dict[str, Any]
    model: ForecastModel
    model_before_cut: ForecastModel
    cut: pd.Timestamp
    candidates: pd.DataFrame
    other_splits: dict[str, pd.DataFrame]
    attention: pd.DataFrame
    encoders: "dict[str, DayEncoder]"
    explanations: Explanations
    notes: list[Note]
    has_sensor_data: bool

    @property
    def noun(self) -> str:
        """Either "forecast" or, with `forecast.same_day`, "estimate". That is the name of its column in `heldout`."""
        return self.model.noun

    @property
    def weights(self) -> dict[str, pd.DataFrame]:
        """For each rating, `model`'s sensor weights: a row a person and a column a feature, if it uses any."""
        return {label: rating.forecaster.person_weights() for label, rating in self.model.ratings.items()}

    def gains(self, label: str) -> dict[Baseline, Gain]:
        """How much better a rating is forecast than by the best simple rule, and than with no physiology.

        That is in its error or, for an imbalanced yes/no rating, in AUC.
        """
        scores = self.metrics[label]
        judged = judged_scores(scores)
        sensors = Gain.over("no_sensors", judged["sensor_lift"])
        if sensors.outcome == "worse" and judged["gain_over_no_recordings"]["high"] >= 0:
            sensors = replace(sensors, outcome="outdone")
        if not scores["uses_physiology"]:
            why: Outcome = "too_few_answers" if scores["training_answers"] < FEW_ANSWERS else "not_chosen"
            sensors = replace(sensors, outcome=why if self.has_sensor_data else "no_data")
        return by_baseline(Gain.over("simple_rule", judged["gain_over_baseline"]), sensors)

    def rows_of(self, label: str | None = None) -> pd.DataFrame:
        """The held-out rows of one rating, by default the first."""
        rows = self.heldout[self.heldout["label"] == (label or next(iter(self.metrics), None))]
        if rows.empty:
            raise DiurnaError(f"No {self.noun} of {label!r} was scored. Choose from: {', '.join(self.metrics)}.")
        return rows

    def plot_errors(self, label: str | None = None) -> "Chart":
        """The error beside the baselines', the error by person, and interval coverage."""
        from diurna.figures.forecast import plot_errors

        rows = self.rows_of(label)
        return plot_errors(rows, self.metrics[rows["label"].iloc[0]])

    def plot_forecasts(self, label: str | None = None, people: str | list[str] | None = None) -> "Chart":
        """Held-out forecasts and bands against answers, by default for four people with small to large errors."""
        from diurna.figures.forecast import plot_forecasts, typical_people

        rows, people = self.rows_of(label), [people] if isinstance(people, str) else people
        return plot_forecasts(rows, people or typical_people(rows, self.metrics[rows["label"].iloc[0]]))

    def _parts(self) -> Parts:
        weights = pd.concat(
            table.melt(var_name="feature", value_name="weight", ignore_index=False).reset_index().assign(label=label)
            for label, table in self.weights.items()
        )
        splits = {f"heldout_{split}": rows for split, rows in self.other_splits.items()}
        return {**with_rows(vars(self) | {"weights": weights} | splits), "explanations": self.explanations}

    def _notebook_plots(self) -> Plots:
        return [partial(self.plot_errors, label) for label in self.metrics]
