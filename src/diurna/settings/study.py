"""Settings that say how to read a study's own tables and recordings."""

from typing import Literal

from diurna.core.channels import Kind, describe_channel
from diurna.settings.section import Section


class RatingSettings(Section):
    """A `[ratings.<name>]` table."""

    range: tuple[float, float] | None = None
    """The lowest and highest possible answer."""
    bad: Literal["high", "low"] | None = None
    """The direction in which the rating gets worse."""


class ChannelSettings(Section):
    """A `[channels.<name>]` table."""

    kind: Kind | None = None
    """A level is averaged and a count is summed."""


class StudySettings(Section):
    """The top level of `study.toml`."""

    timezone: str | None = None
    """An IANA zone such as "America/Chicago"."""
    ratings: dict[str, RatingSettings] = {}
    channels: dict[str, ChannelSettings] = {}

    def kind_of(self, channel: str) -> Kind:
        return self.channels.get(channel, ChannelSettings()).kind or describe_channel(channel).kind
