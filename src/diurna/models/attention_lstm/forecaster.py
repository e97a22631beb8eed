"""The attention LSTM as a forecaster of daily ratings."""

from dataclasses import dataclass, field
from typing import ClassVar, Self

import numpy as np
import pandas as pd

from diurna.core.arrays import Array, Bools, Floats
from diurna.models.attention_lstm import AttentionLSTM
from diurna.models.attention_lstm.format_1 import read_forecaster
from diurna.models.contract.forecast import Setup
from diurna.models.panel import Panel
from diurna.models.paper_forecaster import PaperForecaster
from diurna.models.state import Migrations
from diurna.models.terms import Term, Terms


@dataclass(eq=False)
class LSTMForecaster(PaperForecaster):
    """One network for everyone."""

    migrations: ClassVar[Migrations] = {1: read_forecaster}

    network_: AttentionLSTM | None = field(init=False, repr=False)

    @classmethod
    def from_setup(cls, setup: Setup) -> Self:
        return cls(setup.settings.days, setup.seed)

    def learn_windows(self, windows: Floats, answers: Floats, tasks: np.ndarray, late: Bools) -> None:
        self.network_ = AttentionLSTM(seed=self.seed).fit(
            windows[~late], answers[~late], (windows[late], answers[late])
        )

    def window_terms(self, panel: Panel, windows: Array, usable: Array) -> list[Terms]:
        assert self.network_ is not None
        forecasts = self.network_.predict(windows) if panel.xp is np else self.network_.in_graph(windows)
        return [Terms.of({Term("network", "sensors"): forecasts * usable})]

    def explain(self, panel: Panel, answers: Floats) -> list[Terms]:
        """From an average week, what each day adds to the days before it."""
        if not self.ranges_ or not self.network_:
            return self.terms(panel, answers)
        (windows, usable), (low, high, mean) = self.windows(panel), np.array(list(self.ranges_.values())).T
        shown = np.arange(self.days + 1)[:, None, None] > np.arange(self.days)[:, None]
        steps = [self.network_.predict(np.where(days, windows, (mean - low) / (high - low))) for days in shown]
        labels = [Term("level", "average_week")]
        labels += [Term(day, "sensor_day", days_ago=(back,)) for back, day in self.day_names.items()]
        return [self.fallback(panel, usable), Terms(labels, np.diff(steps, axis=0, prepend=0).T * usable[:, None], 1.0)]

    def fitting_tables(self) -> dict[str, pd.DataFrame]:
        errors = self.network_.validation_errors_ if self.ranges_ and self.network_ else []
        return {"lstm_loss": pd.DataFrame({"epoch": range(1, len(errors) + 1), "error": errors})}

    def attention(self, panel: Panel) -> Floats:
        if not self.ranges_ or not self.network_:
            return super().attention(panel)
        windows, usable = self.windows(panel)
        return np.where(usable[:, None] > 0, self.network_.attention(windows)[:, ::-1], np.nan)
