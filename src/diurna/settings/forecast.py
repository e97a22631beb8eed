"""Settings for next-day forecasts."""

from typing import Any

from diurna.settings.section import Section


class ForecastSettings(Section):
    """The `[forecast]` table."""


PAPER_FORECAST: dict[str, Any] = {}
