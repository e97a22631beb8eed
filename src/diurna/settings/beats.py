"""Settings for heartbeats and their 90 s windows."""

from typing import Any

from diurna.settings.section import Section


class BeatSettings(Section):
    """The `[beats]` table."""


PAPER_BEATS: dict[str, Any] = {}
