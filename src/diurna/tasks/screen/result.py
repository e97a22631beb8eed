"""What the screening task returns."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import pandas as pd

from diurna.core.errors import DiurnaError
from diurna.core.quality import Note
from diurna.evaluation.gains import Baseline, Gain, by_baseline
from diurna.features.catalogue import Catalogue, Feature
from diurna.study.covariates import Covariate
from diurna.tasks.result_base import Parts, Plots, Result
from diurna.tasks.screen.inputs import Key
from diurna.tasks.screen.model import ScreenModel

if TYPE_CHECKING:
    from diurna.figures.canvas import Chart


@dataclass(repr=False, eq=False)
class ScreenResult(Result):
    """`tables` always has `item9`, `roc`, `calibration`, `decision_curve`, `groups` and `weights`.

    With hourly series it also has `diurnal_curves`,
    `diurnal_differences` and `diurnal_delays`, and the logistic model's `diurnal_terms`, `diurnal_selection`,
    `diurnal_marginal_means` and `diurnal_contrasts`. Each is saved under its name. `catalogue` describes the inputs,
    and `baseline_covariates` are those of the model of age and gender."""

    kind = "screen"

    heldout: pd.DataFrame
    metrics: dict[str, Any]
    model: ScreenModel
    notes: list[Note]
    tables: dict[str, pd.DataFrame]
    catalogue: Catalogue
    baseline_covariates: list[Covariate]
    others: dict[str, "ScreenResult"] = field(default_factory=dict)

    @property
    def outcomes(self) -> dict[str, "ScreenResult"]:
        """The result for each outcome, this one first. The `others` are saved in folders of their names."""
        return {self.model.outcome.label: self} | self.others

    def gains(self) -> dict[Baseline, Gain]:
        """How much higher the AUC is than chance's, than the best with no sensors, and than any previous score's."""
        gains = [Gain.over("chance", self.metrics["auc"], 0.5), Gain.over("no_sensors", self.metrics["sensor_lift"])]
        beats_chance = gains[0].outcome == "better"
        # Cross-validation pulls an AUC down when there is nothing to learn, so that is not "worse".
        gains = [gain if beats_chance and gain.low > 0 else replace(gain, outcome="unclear") for gain in gains]
        if previous := self.metrics.get("previous_score"):
            gains.append(Gain.over("previous_score", previous["lift"]))
        return by_baseline(*gains)

    def severity_gains(self) -> dict[Baseline, Gain]:
        """How much lower the error of the estimated total is. The sensors must beat the median too."""
        baselines = self.metrics["severity"]["baselines"]
        strongest = min((baselines[name] for name in ("no_sensors", "median")), key=lambda own: own["error"]["value"])
        gains = [Gain.over("no_sensors", strongest["gain"])]
        if previous := baselines.get("previous_score"):
            gains.append(Gain.over("previous_score", previous["gain"]))
        return by_baseline(*gains)

    def input_features(self) -> dict[Key, Feature]:
        """The catalogue's entry for each of the model's series and measures, by family and name."""
        inputs = self.model.inputs
        series = {(family, name): self.catalogue.hour(name) for family, name in inputs.series}
        return series | {(family, name): self.catalogue.day(name, family) for family, name in inputs.measures}

    def plot_performance(self) -> "Chart":
        """ROC, calibration and confusion."""
        from diurna.figures.classification import plot_classifier

        roc, calibration = (self.tables[name].assign(label="case") for name in ("roc", "calibration"))
        confusion = self.metrics["confusion"] | {"labels": ["control", "case"]}
        return plot_classifier(roc, calibration, confusion, self.model.outcome.title)

    def plot_decisions(self) -> "Chart":
        """The net benefit of acting on the screening, at each threshold."""
        from diurna.figures.screening import plot_decisions

        return plot_decisions(self.tables["decision_curve"], self.model.outcome.screening)

    def plot_severity(self) -> "Chart":
        """The questionnaire's totals against their held-out estimates."""
        from diurna.figures.screening import plot_severity

        if "severity" not in self.metrics:
            raise DiurnaError("No total was estimated. That takes a questionnaire, answered by cases and controls.")
        return plot_severity(self.heldout, self.metrics["severity"]["questionnaire"])

    def plot_training(self) -> "Chart":
        """The LSTM's loss and accuracy by epoch, in the first repeat of the paper's split."""
        from diurna.figures.training import plot_loss_and_accuracy

        if "paper_curves" not in self.tables:
            raise DiurnaError("The paper's split was not run. It takes hourly series, and screen.repeats above 0.")
        return plot_loss_and_accuracy(self.tables["paper_curves"], "model")

    def plot_diurnal(self, series: list[str] | None = None) -> "Chart":
        """Hourly series over the day in cases and in controls: all, or some of those in `metrics["series"]`."""
        from diurna.figures.day_curves import plot_diurnal

        if not len(curves := self.tables.get("diurnal_curves", pd.DataFrame())):
            raise DiurnaError("There are no diurnal curves, because too few people have hourly series.")
        curves = curves[curves["series"].isin(series)] if series else curves
        named = curves.assign(series=[self.catalogue.hour(name).words for name in curves["series"]])
        return plot_diurnal(named, self.model.settings.align == "waking")

    def _parts(self) -> Parts:
        return {"heldout": self.heldout, **self.tables, **self.others}

    def _notebook_plots(self) -> Plots:
        return [self.plot_performance]
