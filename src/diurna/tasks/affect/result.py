"""What the affect task returns."""

from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from diurna.core.arrays import Ints
from diurna.core.errors import DiurnaError
from diurna.core.quality import Note
from diurna.evaluation.gains import Baseline, Gain, by_baseline
from diurna.tasks.affect.lift import CONSTANTS
from diurna.tasks.affect.manipulation import ManipulationCheck
from diurna.tasks.affect.model import AffectModel
from diurna.tasks.result_base import Parts, Plots, Result

if TYPE_CHECKING:
    from diurna.figures.canvas import Chart

# Labels are imbalanced if the commonest has this many times the windows of the rarest.
IMBALANCED = 1.5


@dataclass(repr=False, eq=False)
class AffectResult(Result):
    """`metrics` has an entry for each task; without a `task` column, the one task is called "affect".

    `heldout` is under individual norms. The `tables` each have a `task` column: `heldout_by_norm` (all three
    norms, with `predicted_by_heart_rate`), `roc` and `calibration` (by norm and label), `candidates` (the losses
    behind the final choice) and, if asked for, `random_splits`. `manipulation` is the check of the blocks that the
    service's laboratory ran, if there are any.
    """

    kind = "affect"

    heldout: pd.DataFrame
    metrics: dict[str, Any]
    model: AffectModel
    notes: list[Note]
    tables: dict[str, pd.DataFrame]
    manipulation: ManipulationCheck | None = None

    def main_metric(self, task: str) -> str:
        """Accuracy, or AUC if the labels are imbalanced, or the mean absolute error of a scale."""
        if not self.metrics[task]["labels"]:
            return "mae"
        counts = self._label_counts(task)
        return "auc" if counts.max() >= IMBALANCED * counts.min() else "accuracy"

    def guessing_score(self, task: str) -> float:
        """The main metric of always giving the commonest label, or the best constant of a scale."""
        if self.main_metric(task) == "accuracy":
            return float(self._label_counts(task).max() / self._label_counts(task).sum())
        scores = self.metrics[task]["no_physiology"]
        return float(min(score["value"] for name, score in scores.items() if name in CONSTANTS))

    def gains(self, task: str) -> dict[Baseline, Gain]:
        """Under the individual norm: over the strongest model with no physiology, over guessing and over heart rate."""
        metrics, metric = self.metrics[task], self.main_metric(task)
        if metric == "mae":
            guessing = Gain.over("guessing", metrics["lift_over_constant"])
        else:
            guessing = Gain.over("guessing", metrics["norms"]["individual"][metric], self.guessing_score(task))
        sensors = Gain.over("no_sensors", metrics["sensor_lift"])
        if sensors.outcome == "worse":
            sensors = replace(sensors, outcome="outdone")
        if "beats" not in metrics["sensors"]:
            return by_baseline(sensors, guessing)
        return by_baseline(sensors, guessing, Gain.over("heart_rate", metrics["lift_over_heart_rate"]))

    def _label_counts(self, task: str) -> Ints:
        confusion = self.metrics[task]["norms"]["individual"]["confusion"]
        return np.asarray(np.sum(confusion["counts"], axis=1) + confusion["refused"])

    def errors(self, task: str, rows: pd.DataFrame) -> pd.Series:
        """For a task's held-out rows: the absolute error on a scale, or else 1 for a wrong label or a refusal."""
        if self.metrics[task]["labels"]:
            return (rows["observed"] != rows["predicted"]).astype(float)
        return (rows["observed"].astype(float) - rows["predicted"].astype(float)).abs()

    def plot_performance(self, task: str | None = None, norm: str = "individual") -> "Chart":
        """ROC, calibration and confusion or, for a scale, predicted against observed. By default of the first task."""
        from diurna.figures.classification import plot_classifier, plot_scale

        task = task or next(iter(self.metrics))
        norms = list(self.tables["heldout_by_norm"]["norm"].unique())
        if task not in self.metrics or norm not in norms:
            raise DiurnaError(f"Choose a task from {list(self.metrics)} and a norm from {norms}.")

        def rows(name: str) -> pd.DataFrame:
            table = self.tables[name]
            return table[(table["task"] == task) & (table["norm"] == norm)]

        if not self.metrics[task]["labels"]:
            return plot_scale(rows("heldout_by_norm"))
        return plot_classifier(rows("roc"), rows("calibration"), self.metrics[task]["norms"][norm]["confusion"])

    def _parts(self) -> Parts:
        return {"heldout": self.heldout, **self.tables, **(self.manipulation.tables if self.manipulation else {})}

    def _notebook_plots(self) -> Plots:
        return [partial(self.plot_performance, task) for task in self.metrics]
