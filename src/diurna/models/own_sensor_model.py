"""A user's own scikit-learn regressor, in place of a forecaster's sensor model."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from diurna.core.arrays import Floats
from diurna.core.tables import KEYS
from diurna.models.contract.forecast import Forecaster, with_sensors
from diurna.models.deviations import group_spreads, sensor_deviations
from diurna.models.own_estimator import fit_clone, outputs_of, require_estimator
from diurna.models.panel import Panel, sample_of_people
from diurna.models.terms import Term, Terms, add_up


@dataclass(eq=False)
class OwnSensorModel(Forecaster):
    """`base` is fitted without sensors, and `estimator` learns its errors from the default model's sensor inputs.

    In that order, an estimator that overfits cannot spoil the base, which is also the baseline that it has to beat.
    """

    base: Forecaster
    estimator: Any
    days: int
    other_ratings: list[str]
    seed: int = 0
    spreads_: dict[str, float] = field(init=False, repr=False)
    estimator_: Any = field(init=False, repr=False)

    def __post_init__(self) -> None:
        require_estimator(self.estimator, "regressor", "A forecast, also of a yes/no rating,")

    def learn(self, panel: Panel, answers: Floats) -> None:
        self.base.fit(panel.table.filter([*KEYS, *self.other_ratings]), answers, panel.profiles)
        rows = sample_of_people(panel.table, ~np.isnan(answers), self.seed)
        panel, answers = panel.take(rows), answers[rows]
        self.spreads_ = group_spreads(panel, panel.other_columns(self.other_ratings))
        if not self.spreads_:
            return
        inputs = sensor_deviations(panel, self.spreads_, self.days).values
        errors = answers - add_up(self.base.terms(panel, answers))
        usable = inputs.any(axis=1) & ~np.isnan(errors)
        self.estimator_ = fit_clone(self.estimator, inputs[usable], errors[usable], self.seed)

    def terms(self, panel: Panel, answers: Floats) -> list[Terms]:
        effect = panel.full(0.0)
        if self.spreads_:
            inputs = sensor_deviations(panel, self.spreads_, self.days).values
            if (sensed := inputs.any(axis=1)).any():
                effect[sensed] = outputs_of(self.estimator_, "predict", inputs[sensed])[:, 0]
        return [*self.base.terms(panel, answers), Terms.of({Term.of("sensors"): effect})]

    def doubt(self, panel: Panel, answers: Floats) -> Any:
        return self.base.doubt(panel, answers)

    def basis(self, panel: Panel, answers: Floats, terms: list[Terms]) -> np.ndarray:
        return with_sensors(self.base.basis(panel, answers, terms[:-1]), terms[-1].values[:, 0] != 0)

    @property
    def sensor_columns(self) -> list[str]:
        return list(self.spreads_)
