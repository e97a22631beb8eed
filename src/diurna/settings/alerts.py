"""Settings for early warning."""

from pydantic import Field, PositiveInt

from diurna.settings.section import Section


class AlertSettings(Section):
    """The `[alerts]` table."""

    false_alarms_per_year: float = Field(2.0, ge=0.1, le=4)
    """For each rating, in 365 answers of a person whose state does not change."""
    silent_days: PositiveInt = 2
    """A device counts as silent after this many days in a row with no data."""
