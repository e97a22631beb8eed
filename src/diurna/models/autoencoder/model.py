"""One channel's fitted model: from day curves to codes and back."""

import dataclasses
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from diurna.core.arrays import Floats
from diurna.models.autoencoder.days import Batch, Scale
from diurna.models.autoencoder.files import read_file, write_file
from diurna.models.autoencoder.linear import Shapes
from diurna.models.autoencoder.options import Options

if TYPE_CHECKING:
    from diurna.models.autoencoder.network import DayNetwork


@dataclass
class DayModel:
    """Without a `network`, the model is its `shapes` alone, and PyTorch is never imported."""

    options: Options
    samples_per_minute: int
    scale: Scale
    shapes: Shapes
    network: "DayNetwork | None" = None
    constants: dict[int, float] = field(default_factory=dict)
    """The features that were the same on every training day, with their value. They are never passed on."""
    errors: dict[str, float] = field(default_factory=dict)
    """Mean squared error on the held-back days, in standardised units, of the `mean_day`, `pca` and this `model`."""
    collapsed: bool = False
    """Whether a network learned next to nothing, so that principal components took its place."""

    @property
    def kept(self) -> list[int]:
        return [index for index in range(self.options.n_features) if index not in self.constants]

    def encode(self, prepared: Floats) -> Floats:
        """Codes (day, kept feature) of days (day, minute, sample) from `prepare_day`."""
        return self.full_codes(Batch.of(prepared, self.scale))[:, self.kept]

    def decode(self, codes: Floats) -> Floats:
        """The days (day, minute, sample) that codes stand for, in the channel's unit, or 0-1 under `scale_daily`."""
        full = np.empty((len(codes), self.options.n_features))
        full[:, self.kept], full[:, list(self.constants)] = codes, list(self.constants.values())
        return self.to_unit(self.standard_curves(full) * self.scale.spread + self.scale.centre)

    def to_unit(self, prepared: Floats) -> Floats:
        """Undoes the logarithm of `prepare_day`. Daily scaling cannot be undone."""
        if self.options.log_knee is None or self.options.scale_daily:
            return prepared
        return np.expm1(np.maximum(prepared, 0)) * self.options.log_knee

    def full_codes(self, batch: Batch) -> Floats:
        return self.network.encode_array(batch) if self.network else self.shapes.encode(batch.levels)

    def standard_curves(self, full_codes: Floats) -> Floats:
        if self.network:
            return self.network.decode_array(full_codes)
        return np.repeat(self.shapes.decode(full_codes).astype(np.float32)[..., None], self.samples_per_minute, 2)

    def save(self, path: Path) -> None:
        description = {
            "options": {entry.name: getattr(self.options, entry.name) for entry in dataclasses.fields(Options)},
            "samples_per_minute": self.samples_per_minute,
            "scale": vars(self.scale),
            "constants": list(self.constants.items()),
            "errors": self.errors,
            "collapsed": self.collapsed,
        }
        write_file(path, vars(self.shapes) | (self.network.arrays() if self.network else {}), description)

    @classmethod
    def load(cls, path: Path) -> "DayModel":
        arrays, saved = read_file(path)
        model = cls(
            Options(**saved["options"]),
            saved["samples_per_minute"],
            Scale(**saved["scale"]),
            Shapes(arrays.pop("mean_day"), arrays.pop("basis")),
            constants=dict(saved["constants"]),
            errors=saved["errors"],
            collapsed=saved["collapsed"],
        )
        if arrays:
            model.add_network().load_arrays(arrays)
        return model

    def add_network(self) -> "DayNetwork":
        from diurna.models.autoencoder.network import DayNetwork

        self.network = DayNetwork(self.samples_per_minute, self.shapes, self.options)
        return self.network
