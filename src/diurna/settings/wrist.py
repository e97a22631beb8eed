"""Settings for raw conductance, temperature and acceleration."""

from typing import Any

from diurna.settings.section import Section


class WristSettings(Section):
    """The `[wrist]` table."""


PAPER_WRIST: dict[str, Any] = {}
