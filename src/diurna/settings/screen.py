"""Settings for screening."""

from typing import Any

from diurna.settings.section import Section


class ScreenSettings(Section):
    """The `[screen]` table."""


PAPER_SCREEN: dict[str, Any] = {}
