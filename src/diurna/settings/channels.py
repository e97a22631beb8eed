"""Settings for single channels of the recordings."""

from typing import Annotated, Literal

from pydantic import Field, FiniteFloat

from diurna.core.channels import Kind
from diurna.settings.section import OneOrMore, Section

# For each of Diurna's units, the (factor, offset) that converts other units to it.
UNITS: dict[str, dict[str, tuple[float, float]]] = {
    "µS": {"uS": (1, 0), "µS": (1, 0), "nS": (1e-3, 0), "mS": (1e3, 0), "S": (1e6, 0)},
    "°C": {"C": (1, 0), "F": (5 / 9, -32 * 5 / 9), "K": (1, -273.15)},
    "g": {"g": (1, 0), "mg": (1e-3, 0), "m/s2": (1 / 9.80665, 0), "1/64g": (1 / 64, 0)},
    "ms": {"ms": (1, 0), "s": (1e3, 0), "us": (1e-3, 0), "1/1024s": (1000 / 1024, 0)},
    "bpm": {"bpm": (1, 0), "Hz": (60, 0)},
}


class ChannelSettings(Section):
    """A `[channels.<name>]` table."""

    kind: Kind | None = None
    """A level is averaged and a count is summed. Either makes a day feature of what looks like a waveform."""
    unit: str | None = None
    """The unit of a known channel in plain recordings, such as "F" for `temp_c` or "s" for `rr_ms`."""
    missing: Annotated[list[FiniteFloat], OneOrMore] = Field(default=[])
    """Numbers that stand for no value in this channel of plain recordings."""
    running_total: bool | None = None
    """Whether a count is the total so far, and not that of each epoch. Unset, the values must show it."""
    shared_times: Literal["samples", "copies"] | None = None
    """Whether rows on one timestamp are successive samples or copies of one. Unset, the values must show it."""
