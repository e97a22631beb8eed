"""What the associations task returns."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import pandas as pd

from diurna.core.errors import DiurnaError
from diurna.core.quality import Note
from diurna.figures.captions import at_night
from diurna.settings.associations import AssociationSettings
from diurna.settings.study import RatingSettings
from diurna.tasks.associations.inputs import Described
from diurna.tasks.result_base import Parts, Plots, Result, with_rows

if TYPE_CHECKING:
    from diurna.figures.canvas import Chart


@dataclass(repr=False, eq=False)
class AssociationResult(Result):
    """docs/associations.md defines the tables' columns.

    - `effects`: a row for each rating, feature, lag and level, in rating points for one SD of the feature.
    - `hypotheses`: a row for each that was named in advance, also those in which the feature is the outcome.
    - `features`: each tested feature's words and unit. `spreads`: each rating's SD, by label and level.
    - `covariates`: the columns of people.csv that were allowed for.
    """

    kind = "associations"

    effects: pd.DataFrame
    hypotheses: pd.DataFrame
    features: dict[str, Described]
    scales: dict[str, RatingSettings]
    spreads: dict[tuple[str, str], float]
    covariates: list[str]
    settings: AssociationSettings
    notes: list[Note]

    @property
    def tests(self) -> pd.DataFrame:
        """`effects`, without the repeats of a between-person effect at other lags, and with `found`."""
        tests = self.effects
        tests = tests[(tests["level"] == "within") | (tests["lag_days"] == self.settings.between_lag_days)]
        return tests.assign(found=tests["q"] < self.settings.false_discovery_rate)

    @property
    def has_estimates(self) -> bool:
        return bool(len(self.effects) or self.hypotheses["p"].count())

    def plot_effects(self, label: str | None = None) -> "Chart":
        """A forest plot of one rating's effects, by default the first's."""
        from diurna.figures.associations import plot_effects

        labels, tests = list(self.effects["label"].unique()), self.tests
        if (label := label or next(iter(labels), None)) not in labels:
            raise DiurnaError(f"No association of {label!r} was tested. Choose from: {', '.join(labels)}.")
        names = {name: at_night(one.words) if one.is_night else one.words for name, one in self.features.items()}
        return plot_effects(tests[tests["label"] == label], names, bool(self.scales[str(label)].yes_no))

    def _parts(self) -> Parts:
        return {"effects": self.effects, **with_rows({"hypotheses": self.hypotheses})}

    def _notebook_plots(self) -> Plots:
        return [partial(self.plot_effects, label) for label in self.effects["label"].unique()]
