"""Settings for learned day features."""

from typing import Any

from diurna.settings.section import Section


class AutoencoderSettings(Section):
    """The `[autoencoder]` table."""


PAPER_AUTOENCODER: dict[str, Any] = {}
