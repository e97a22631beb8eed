"""Everything that decides what one channel's model learns."""

from dataclasses import dataclass
from typing import Literal, get_args

from diurna.core.errors import DiurnaError

FRAMES = 8
LSTM_LAYERS = 2

Kind = Literal["temporal", "static", "pca"]


@dataclass(kw_only=True, eq=False, repr=False)
class Options:
    """The `[autoencoder]` settings describe most of these; the others are described here."""

    kind: Kind = "temporal"
    """The LC-LSTM-DAE, the LC-DAE without LSTMs, or principal components of the minute means."""
    n_features: int = 16
    log_knee: float | None = None
    """If given, the model sees log(1 + value / log_knee), with negative values taken as 0."""
    min_coverage: float = 0.04
    impute_mean: bool = False
    scale_daily: bool = False
    minute_width: int = 4
    frame_width: int = 32
    linear_path: bool = True
    noise_sd: float = 0.1
    shift_minutes: int = 120
    epochs: int = 100
    """With 0, the model is its linear path alone."""
    max_steps: int | None = None
    """If given, training ends after this many batches, even with epochs left."""
    batch_size: int = 20
    learning_rate: float = 0.01
    anneal: bool = True
    weight_decay: float = 1e-6
    seed: int = 0

    def check(self) -> None:
        """Refuses the values that no network can be built from."""
        if self.kind not in get_args(Kind):
            raise DiurnaError(f"kind is {self.kind!r}. Choose one of {', '.join(get_args(Kind))}.")
        multiples = {"n_features": FRAMES if self.kind == "static" else 1, "minute_width": 2}
        for name, multiple in (multiples | {"frame_width": 1, "epochs": 1, "batch_size": 1}).items():
            if (value := getattr(self, name)) < 1 or value % multiple:
                raise DiurnaError(f"{name} is {value}. Make it a positive multiple of {multiple}.")
