"""Settings for momentary affect."""

from typing import Any

from diurna.settings.section import Section


class AffectSettings(Section):
    """The `[affect]` table."""


PAPER_AFFECT: dict[str, Any] = {}
