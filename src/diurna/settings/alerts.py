"""Settings for early warning."""

from pydantic import Field, PositiveInt

from diurna.settings.section import Section


class AlertSettings(Section):
    """The `[alerts]` table."""

    false_alarms_per_year: float = Field(2.0, ge=0.1, le=4)
    """For a person whose state does not change: for each rating, for each screening, and for answering."""
    silent_days: PositiveInt = 2
    """A device counts as silent after this many days in a row with no data. Unset, it is at least
    `service.targets.upload_every_days` in a study that uses the service or sets that."""
