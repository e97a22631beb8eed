"""Settings for next-day forecasts."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, PositiveInt, model_validator

from diurna.settings.section import OneOrMore, Section, registered

LearnedKind = Literal["pca", "static", "temporal"]
FeatureKind = Literal["crafted", LearnedKind]
PaperSplit = Literal["user_dependent", "user_independent"]

Penalty = Annotated[float, Field(ge=0, le=1e9)]


class ForecastSettings(Section):
    """The `[forecast]` table."""

    model: Annotated[str, registered("forecast")] = "personal"
    """With "personal", earlier answers, weekday and sensors together. "multitask" and "lstm" are the paper's."""
    features: Annotated[tuple[FeatureKind, ...], OneOrMore] = ()
    """One or more to choose from. Left empty: "crafted", and "temporal" with wrist signals or "pca" without."""
    covariates: Annotated[tuple[str, ...], OneOrMore] = ()
    """Columns of text in people.csv to allow for. Every column of numbers, gender, site, device and arm always are."""
    days: int = Field(7, ge=1, le=28)
    """How many earlier days of sensor data a forecast sees."""
    min_coverage: float = Field(0, ge=0, le=1)
    """A day with a smaller share of its minutes recorded counts as one with no sensor data."""
    sensors_only: bool = False
    """Use no answer given after training, as for people who have stopped answering."""
    same_day: bool = False
    """Also use that day's sensors, up to the time of the answer. The result is then an estimate, and is called so."""
    answered_after_hour: float | None = Field(None, ge=0, le=24)
    """With `same_day`: no answer with only a date was given before this hour. 24 says that the day was over."""
    interval: float = Field(0.8, ge=0.5, le=0.99)
    """The share of answers that should lie between `low` and `high`."""
    cut: float = Field(0.6, ge=0.1, le=0.95)
    """Reports are held out from the date of the one that lies this far through the study."""
    training_fraction: float = Field(1, gt=0, le=1)
    """Learn from only this share of each person's training days, the latest."""
    also_splits: Annotated[tuple[PaperSplit, ...], OneOrMore] = ()
    """The paper's splits to show beside the forward one: "user_dependent" (optimistic), "user_independent"."""
    tasks: Literal["people", "groups", "one"] = "people"
    """The multitask model has weights for each person, for each group of like profiles, or one set for all."""
    n_groups: PositiveInt | Literal["silhouette", "each"] = "silhouette"
    """The number of groups. With "each", a training person is a group, and a new person joins the nearest."""
    l21: Annotated[tuple[Penalty, ...], OneOrMore, Field(min_length=1)] = (1000, 300, 100, 30, 10, 3, 1, 0.1)
    """The multitask model's l2,1 penalty, or several to choose from on the latest fifth of the training answers."""
    l2: float = Field(0.15, gt=0, le=1e9)
    """The multitask model's ridge penalty."""
    intercept: bool = True
    """Give each task of the multitask model an intercept, shrunk toward everyone's."""

    @property
    def noun(self) -> str:
        return "estimate" if self.same_day else "forecast"

    @property
    def participle(self) -> str:
        return "estimated" if self.same_day else "forecast"

    @model_validator(mode="after")
    def _same_day_needs_the_default_model(self) -> Self:
        if self.same_day and self.model != "personal":
            raise ValueError('same_day needs model = "personal": the other models read whole days only')
        return self


PAPER_FORECAST: dict[str, Any] = {
    "model": "multitask",
    "features": "temporal",
    "min_coverage": 0.75,
    "tasks": "groups",
    "n_groups": "each",
    "l21": 0.1,
    "intercept": False,
}
