"""One channel's fitted model: from day curves to codes and back."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from diurna.core.arrays import Array, Floats, namespace
from diurna.models.autoencoder.days import Batch
from diurna.models.autoencoder.encoding import plain_codes
from diurna.models.autoencoder.format_1 import read_day_model
from diurna.models.autoencoder.linear import Shapes
from diurna.models.autoencoder.options import Options
from diurna.models.scaling import Scaler
from diurna.models.state import Migrations

if TYPE_CHECKING:
    from diurna.models.autoencoder.network import DayNetwork


@dataclass(frozen=True, eq=False)
class DayModel:
    """Without the `weights` of a network, the model is its `shapes` alone."""

    migrations: ClassVar[Migrations] = {1: read_day_model}

    options: Options
    samples_per_minute: int
    scale: Scaler
    shapes: Shapes = field(repr=False)
    weights: dict[str, Floats] = field(default_factory=dict, repr=False)
    constants: dict[int, float] = field(default_factory=dict)
    """The features that were the same on every training day, with their value. They are never passed on."""
    errors: dict[str, float] = field(default_factory=dict)
    """Mean squared error on the held-back days, in standardised units, of the `mean_day`, `pca` and this `model`."""
    collapsed: bool = False
    """Whether a network learned next to nothing, so that principal components took its place."""
    by_epoch: dict[str, list[float]] = field(default_factory=dict, repr=False)
    """The network's error as in `errors`, after each epoch on everyone's days. Release 0.1.0 kept no such record."""

    @property
    def kept(self) -> list[int]:
        return [index for index in range(self.options.n_features) if index not in self.constants]

    @property
    def method(self) -> str:
        """The kind of its network, or with none "pca" or, for the linear path alone, "linear"."""
        if self.collapsed:
            return "pca"
        return self.options.kind if self.options.epochs else "linear"

    def encode(self, prepared: Array) -> Array:
        """Codes (day, kept feature) of days (day, minute, sample) from `prepare_days`."""
        xp = namespace(prepared)
        return xp.take(self.full_codes(Batch.of(prepared, self.scale)), xp.asarray(self.kept), axis=1)

    def decode(self, codes: Floats) -> Floats:
        """The days (day, minute, sample) that codes stand for, in the channel's unit, or 0-1 under `scale_daily`."""
        full = np.empty((len(codes), self.options.n_features))
        full[:, self.kept], full[:, list(self.constants)] = codes, list(self.constants.values())
        return self.to_unit(self.scale.restore(self.standard_curves(full)))

    def to_unit(self, prepared: Floats) -> Floats:
        """Undoes the logarithm of `prepare_days`. Daily scaling cannot be undone."""
        if self.options.log_knee is None or self.options.scale_daily:
            return prepared
        return np.expm1(np.maximum(prepared, 0)) * self.options.log_knee

    def full_codes(self, batch: Batch) -> Array:
        if not self.weights:
            return self.shapes.encode(batch.levels)
        codes = plain_codes(self.weights, self.options, batch)
        return codes + self.shapes.encode(batch.levels) if self.options.linear_path else codes

    def standard_curves(self, full_codes: Floats) -> Floats:
        if self.weights:
            return self._network.decode_array(full_codes)
        return np.repeat(self.shapes.decode(full_codes).astype(np.float32)[..., None], self.samples_per_minute, 2)

    def new_network(self) -> "DayNetwork":
        """A network with this model's weights or, if it has none, with those that training starts from."""
        from diurna.models.autoencoder.network import DayNetwork
        from diurna.models.training import load_weights

        network = DayNetwork(self.samples_per_minute, self.shapes, self.options)
        if self.weights:
            load_weights(network, self.weights)
        return network

    @cached_property
    def _network(self) -> "DayNetwork":
        return self.new_network()
