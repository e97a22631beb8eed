"""Settings for learned day features."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from diurna.settings.section import OneOrMore, Section

MINUTE_RATE_HZ = 1 / 60
RATES_HZ = (8, 4, 2, 1, 1 / 10, MINUTE_RATE_HZ)


def _known_rate(rate_hz: float | str) -> float | str:
    if isinstance(rate_hz, str):
        return rate_hz
    for known in RATES_HZ:
        if abs(rate_hz - known) < 0.05 * known:
            return float(known)
    raise ValueError('Choose 8, 4, 2, 1, 0.1, 0.0167 (one sample a minute) or "auto"')


class AutoencoderSettings(Section):
    """The `[autoencoder]` table."""

    channels: Annotated[tuple[str, ...], OneOrMore] = ()
    """The channels to learn features from. Left empty, the first `max_channels` that have enough days."""
    max_channels: int = Field(6, ge=1)
    """How many channels are picked at most: conductance, temperature, movement and heart rate before any other."""
    rate_hz: Annotated[float | Literal["auto"], AfterValidator(_known_rate)] = "auto"
    """8, 4, 2, 1, 0.1 or 0.0167 Hz, or the channel's own rate if lower; "auto" is the highest that fits the budget."""
    budget_s: Annotated[float, Field(gt=0, allow_inf_nan=False)] | Literal["auto", "unlimited"] = "auto"
    """Seconds of training on one core, by a cost formula; "auto" is 2 ms a training day, from 3 s to 60 s."""
    n_features: int = Field(16, ge=8, le=64, multiple_of=8)
    """Features for each channel."""
    log_scale: bool = True
    """Learn counts, conductance and movement on a logarithmic scale, so that a few peaks do not decide everything."""
    min_coverage: float = Field(0.04, ge=0, le=1)
    """The share of a day's minutes that must be recorded for the day to have features."""
    impute_mean: bool = False
    """Fill missing minutes with the day's mean instead of leaving them out of the loss."""
    scale_daily: bool = False
    """Scale each day to 0-1, which discards its level."""
    minute_width: int = Field(4, ge=2, le=32, multiple_of=2)
    """Units for each minute in the first layer."""
    frame_width: int = Field(32, ge=1, le=512)
    """Units for each 3-hour frame in the second layer."""
    linear_path: bool = True
    """Start from a linear model of the day, which the network then corrects."""
    noise_sd: float = Field(0.1, ge=0, le=10)
    """The standard deviation of the noise that training adds to the features."""
    shift_minutes: int = Field(120, ge=0, le=720)
    """Training moves each batch earlier or later by up to this many minutes."""
    epochs: int = Field(100, ge=1, le=100_000)
    """Passes over the training days, if the budget allows that many."""
    batch_size: int = Field(20, ge=1, le=1024)
    """Days in a training step."""
    learning_rate: float = Field(0.01, gt=0, le=1)
    """Adam's learning rate."""
    anneal: bool = True
    """Warm the learning rate up, lower it towards the end, and keep it low in the first layer."""
    weight_decay: float = Field(1e-6, ge=0, le=1)
    """The L2 penalty on the weights, beside a day's summed squared error."""
    fine_tune: bool = False
    """Train a copy of each network further on each person's own days, with early stopping. Outside the budget."""
    memory_mb: float = Field(1024, gt=0, allow_inf_nan=False)
    """A channel's training days go to a file in the cache if they need more memory than this."""


PAPER_AUTOENCODER: dict[str, Any] = {
    "max_channels": 3,
    "rate_hz": 8,
    "budget_s": "unlimited",
    "log_scale": False,
    "min_coverage": 0.75,
    "impute_mean": True,
    "scale_daily": True,
    "linear_path": False,
    "shift_minutes": 0,
    "learning_rate": 0.003,
    "anneal": False,
}
