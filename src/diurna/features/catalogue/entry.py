"""What the catalogue says about one feature."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

Table = Literal["day", "hour", "window"]
WEAR_CHANNEL = re.compile(r"(^|_)(un|non)?(worn|wear|wearing|weartime)(_|$)")


@dataclass(frozen=True)
class Feature:
    """One column of a feature table.

    Attributes
    ----------
    name : str
        The column's name.
    channel : str
        The channel that it is computed from, or "" if there are several.
    unit : str
        Empty for a count, a share, a ratio or a logarithm.
    words : str
        What it is, in words that a participant would follow.
    function : str
        What computes it, as ``module:name``. It is imported only when it is called.
    definition : str
        How it is computed, where `words` do not say.
    family : str
        The group of features that a task can ask for.
    table : {"day", "hour", "window"}
        What it has one value for.
    statistic, period : str
        What tells it from the others of its family and channel. A period is a key of ``PERIODS``.
    subject : str
        For a summary or an hourly series, what is measured, without the statistic, scale or norm.
    state : str
        For an affect model's output, "sadness" or "neutral" if it is the probability of that.
    recipe : mapping
        What else an export must say for a phone to compute it.
    night_words : str
        Only for a measure of the night before its date: its `words`, for a sentence that names the night itself.
    is_time_of_day : bool
        Whether its hours are a time on the clock, and no duration.

    Examples
    --------
    >>> Feature("brisk_minutes", "steps", "min", "time walking briskly", "my_module:brisk_minutes").describe()
    {'name': 'brisk_minutes', 'unit': 'min', 'meaning': 'time walking briskly'}
    """

    name: str
    channel: str
    unit: str
    words: str
    function: str
    definition: str = ""
    family: str = "other"
    table: Table = "day"
    statistic: str = ""
    period: str = ""
    subject: str = ""
    state: str = ""
    recipe: Mapping[str, Any] = field(default_factory=dict)
    night_words: str = ""
    is_time_of_day: bool = False

    @property
    def is_wear(self) -> bool:
        """Whether it tells when or how well the device was worn, and nothing of the body."""
        is_share = self.statistic in ("coverage", "off_percent")
        return self.family == "coverage" or is_share or bool(WEAR_CHANNEL.search(self.channel))

    def describe(self) -> dict[str, Any]:
        """The feature as a column in export.json."""
        return {"name": self.name, "unit": self.unit, "meaning": self.definition or self.words, **self.recipe}
