"""Settings for what goes with what."""

from typing import Annotated, Literal, get_args

from pydantic import Field, field_validator

from diurna.settings.section import OneOrMore, Section

Adjustment = Literal["weekday", "time", "wear", "site", "other_lags", "serial_correlation"]
Lag = Annotated[int, Field(ge=-7, le=7)]


class HypothesisSettings(Section):
    """An `[associations.hypotheses.<name>]` table."""

    rating: str = ""
    """One of the study's ratings. It must be given."""
    feature: str = ""
    """A column of `days.parquet`, or a channel, which stands for its daily total or mean. It must be given."""
    lag_days: Lag = 0
    """The feature's date minus the rating's. A night has the date on which it ends, so 1 is the night after."""
    level: Literal["within", "between"] = "within"
    """Whether it is about a person's days, or about people's averages."""
    outcome: Literal["rating", "feature"] = "rating"
    """With "feature", the model is turned round, as for minutes of sleep for each point of stress."""


class AssociationSettings(Section):
    """The `[associations]` table."""

    features: Annotated[tuple[str, ...], OneOrMore] | None = None
    """Columns of `days.parquet`, or channels. Unset, a short list is chosen. With `[]`, only hypotheses are tested."""
    lags_days: Annotated[tuple[Lag, ...], OneOrMore, Field(min_length=1)] = (-1, 0, 1)
    """The feature's date minus the rating's, so -1 is the day before. A night has the date on which it ends."""
    allow_for: Annotated[tuple[Adjustment, ...], OneOrMore] = get_args(Adjustment)
    """Shorten this only to match another analysis. "time" is all trends, and "site" is also device and arm."""
    covariates: Annotated[tuple[str, ...], OneOrMore] = ()
    """Further columns of people.csv to allow for between people, such as age."""
    intervals: Literal["robust", "model"] = "robust"
    """With "model", standard errors trust the model's variances, as those of lme4 and statsmodels do."""
    keep_wild_values: bool = False
    """Also use a feature's few values that lie over three times as far from the person's median as any other does."""
    false_discovery_rate: float = Field(0.05, gt=0, le=0.25)
    """An association counts as found if its `q` is under this."""
    hypotheses: dict[str, HypothesisSettings] = Field(default={})
    """Associations named in advance. They are corrected for one another, and not for the rest."""

    @property
    def between_lag_days(self) -> int:
        """A person's average has no lag. It is tested once, on the days of the lag that is nearest to zero."""
        return min(sorted(self.lags_days), key=abs)

    @field_validator("hypotheses")
    @classmethod
    def _name_both_sides(cls, hypotheses: dict[str, HypothesisSettings]) -> dict[str, HypothesisSettings]:
        if not all(one.rating and one.feature for one in hypotheses.values()):
            raise ValueError('Give each hypothesis a rating and a feature, as in rating = "mood", feature = "steps"')
        return hypotheses
