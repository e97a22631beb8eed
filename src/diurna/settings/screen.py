"""Settings for screening."""

import math
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PositiveFloat, model_validator

from diurna.settings.questionnaires import KNOWN
from diurna.settings.section import OneOrMore, Section, registered

Family = Literal["arousal", "valence", "heart", "channels", "sleep", "rhythm", "wear", "days"]
Prevalence = Annotated[float, Field(gt=0, lt=1)]
Component = Annotated[str, registered("screen")]
Span = Literal["day", "whole", "sliding"]
Variant = Literal["M-ARS", "M-AFS", "M-ALL", "M-SW"]


class LstmSettings(Section):
    """The `[screen.lstm]` table."""

    width: Annotated[int, Field(ge=1, le=4096)] = 16
    """Units in each layer."""
    layers: Annotated[int, Field(ge=1, le=8)] = 1
    """Stacked LSTM layers."""
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.2
    """Dropout after each layer."""
    epochs: Annotated[int, Field(ge=1, le=1_000_000)] = 12
    """Passes over the undersampled training cases. The best on people set aside from them is kept."""
    learning_rate: Annotated[float, Field(gt=0, le=1)] = 0.02
    """Adam's step size."""
    span: Span = "day"
    """One sequence is a "day", the "whole" history, or each "sliding" 24 steps of it (M-SW)."""


class ScreenSettings(Section):
    """The `[screen]` table."""

    label: str | tuple[str, ...] | None = None
    """The outcome, or a list of them: "case", or a questionnaire such as "gad7". If unset, `case` where there is one,
    else the PHQ-9, else the first other questionnaire."""
    control_max: float | None = None
    """The highest total of a control. If unset, everyone who is no case is a control."""
    case_min: float | None = None
    """The lowest total of a case. If unset, the questionnaire's cut-off: 10 on the PHQ-9."""
    days: Annotated[int, Field(ge=1, le=60)] = 14
    """How many days before a date its screening looks at."""
    min_day_share: Annotated[float, Field(gt=0, le=1)] = 0.2
    """The share of those days that must be usable."""
    use: Annotated[tuple[Family, ...], OneOrMore, Field(min_length=1)] = (
        "arousal",
        "valence",
        "heart",
        "channels",
        "sleep",
        "rhythm",
        "wear",
    )
    """The families of input. M-ARS is ["arousal"] and M-AFS is ["valence"]. "days" adds every other day feature."""
    covariates: Annotated[tuple[str, ...], OneOrMore] | None = None
    """Columns of people.csv for the model: numbers or categories. If unset, age and gender where there are any."""
    affect_model: str | None = None
    """Another study's `model/` folder, relative to this study, whose affect models are used here."""
    norms: Annotated[tuple[Literal["individual", "population"], ...], OneOrMore, Field(min_length=1)] = (
        "individual",
        "population",
    )
    """The norms under which the affect models are applied."""
    running_norms: bool = True
    """An individual norm uses the windows up to each moment. If false, all those before the screening's date."""
    first_hour: Annotated[int, Field(ge=0, le=10)] = 8
    """The hour at which a day's series start."""
    last_hour: Annotated[int, Field(ge=19, le=24)] = 24
    """The hour at which they end."""
    align: Literal["clock", "waking"] = "clock"
    """With "waking", each day's series start when the person woke."""
    burst_minutes: Literal[5, 10, 15, 20, 30, 60] = 5
    """A device that records beats in bursts is expected to give one in each stretch of this length."""
    min_hour_share: Annotated[float, Field(gt=0, le=1)] = 0.25
    """An hour of which less than this share is left is invalid."""
    max_invalid_hours: Annotated[int, Field(ge=0, le=23)] = 10
    """A series with more invalid hours than this in a day is left out for that day."""
    intense: dict[Literal["activity", "motion_g", "steps"], PositiveFloat] = Field(default={})
    """A minute's value from which activity is intense. Unset: 130 steps, 0.3 g, or 5 times the mean count."""
    candidates: Annotated[tuple[Component, ...], OneOrMore, Field(min_length=1)] = ("linear", "convolution")
    """Which of "linear", "convolution" and "lstm" to try and blend. Beside others, the LSTM needs 200 people."""
    lstm: LstmSettings = LstmSettings()
    folds: Annotated[int, Field(ge=2, le=1000)] | None = None
    """Folds of people in the held-out evaluation. If unset, 10 (5 from 200 people), or the smaller group's size."""
    threshold: Annotated[float, Field(gt=0, lt=1)] | None = None
    """The probability from which a screening is positive. If unset, the share of cases in training."""
    prevalence: Annotated[float, Field(gt=0, lt=1)] = 0.1
    """The share of cases for which the predictive values are stated. If unset, any `recalibrate_to` stands in."""
    recalibrate_to: Prevalence | dict[str, Prevalence] | None = None
    """The share of cases where the model will be used, or one for each outcome. Its probabilities are moved to it."""
    groups: Annotated[tuple[str, ...], OneOrMore] = ()
    """Columns of people.csv by which the scores are broken down, beside gender, age, site, device and arm."""
    repeats: Annotated[int, Field(ge=0, le=10_000)] = 0
    """Repeats of the paper's undersampled 7:3 split, shown beside the sound figures."""
    variants: Annotated[tuple[Variant, ...], OneOrMore] = ("M-ARS", "M-AFS", "M-ALL", "M-SW")
    """The paper's models that those repeats fit."""

    @property
    def labels(self) -> list[str]:
        """The outcomes by name. A known questionnaire may also go by its title."""
        names = {one.title.lower(): name for name, one in KNOWN.items()}
        given = [self.label] if isinstance(self.label, str) else self.label or ()
        return list(dict.fromkeys(names.get(label.lower(), label.lower()) for label in given))

    def for_outcome(self, label: str) -> Self:
        """With that outcome's `recalibrate_to`, which is also the `prevalence` unless another is given."""
        share = self.recalibrate_to.get(label) if isinstance(self.recalibrate_to, dict) else self.recalibrate_to
        is_given = share is None or "prevalence" in self.model_fields_set
        return self.model_copy(update={"recalibrate_to": share} | ({} if is_given else {"prevalence": share}))

    @property
    def hours(self) -> range:
        return range(self.first_hour, self.last_hour)

    @property
    def min_days(self) -> int:
        return max(1, math.ceil(round(self.min_day_share * self.days, 6)))

    @model_validator(mode="after")
    def _cut_offs_are_in_order(self) -> Self:
        if self.control_max is not None and self.case_min is not None and self.control_max >= self.case_min:
            raise ValueError("control_max must be below case_min")
        return self


PAPER_SCREEN: dict[str, Any] = {
    "control_max": 4,
    "case_min": 15,
    "days": 3,
    "min_day_share": 1.0,
    "use": ["arousal", "valence"],
    "covariates": [],
    "norms": ["individual"],
    "running_norms": False,
    "min_hour_share": 0.5,
    "max_invalid_hours": 3,
    "candidates": ["lstm"],
    "lstm": {"width": 1024, "layers": 2, "dropout": 0.5, "epochs": 80_000, "learning_rate": 0.001, "span": "whole"},
    "repeats": 500,
}
