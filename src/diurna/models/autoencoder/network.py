"""The locally connected autoencoder of Li & Sano (2020, section 3.2.2), with or without its LSTMs.

The encoder's layers are in `encoding.py`. As there, hidden tensors are (minute or frame, unit, day).
"""

from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, nn

from diurna.core.arrays import Floats
from diurna.core.local_time import MINUTES_PER_DAY
from diurna.models.autoencoder.days import Batch
from diurna.models.autoencoder.encoding import layer_codes
from diurna.models.autoencoder.linear import MISSING_WEIGHT, Shapes
from diurna.models.autoencoder.options import FRAMES, LSTM_LAYERS, Options

FRAME_MINUTES = MINUTES_PER_DAY // FRAMES
LSTM_WIDTH = 16

# Minutes. In a step that a GPU replays, whatever changes must be a tensor.
Shift = int | Tensor


class Inputs(NamedTuple):
    """`samples` (minute, day, sample) is a view of the stored days. `levels` and `present` are (minute, day)."""

    samples: Tensor
    levels: Tensor
    present: Tensor

    @classmethod
    def of(cls, batch: Batch, device: torch.device) -> "Inputs":
        levels = torch.from_numpy(batch.levels).to(device).T.contiguous()
        samples = torch.from_numpy(batch.samples).to(device).transpose(0, 1)
        return cls(samples, levels.nan_to_num(), (~levels.isnan()).float())


class DayNetwork(nn.Module):
    """Three locally connected layers (a minute, 3 hours, 3 hours) and back through the same weights.

    With a linear path, the layers learn corrections to the code and the curve that `shapes` gives.
    """

    mean_day: Tensor
    basis: Tensor
    products: Tensor
    ridge: Tensor

    def __init__(self, samples_per_minute: int, shapes: Shapes, options: Options) -> None:
        super().__init__()
        self.options, self.temporal, self.linear_path = options, options.kind == "temporal", options.linear_path
        basis, ridge = shapes.regression_terms()
        products = (1 - MISSING_WEIGHT) * (basis[:, :, None] * basis[:, None]).reshape(MINUTES_PER_DAY, -1)
        fixed = {"mean_day": shapes.mean_day[:, None], "basis": basis, "products": products, "ridge": ridge}
        for name, values in fixed.items():
            self.register_buffer(name, torch.tensor(values), persistent=False)
        self._add_minute_layer(samples_per_minute, options.minute_width)
        self._add_inner_layers(options, torch.Generator().manual_seed(options.seed))

    def _add_minute_layer(self, samples: int, width: int) -> None:
        """Units start in pairs, relu(x - k) and relu(k - x), which pass any level on and cannot both be dead."""
        sign = torch.tensor([1.0, -1.0]).repeat(width // 2)[:, None]
        knee = torch.linspace(-1, 1, width // 2 + 2)[1:-1].repeat_interleave(2)[:, None] * 2
        # The last row is the output's bias. Kept with the weights, it lets one product serve encoder and loss.
        rows = torch.cat([sign * 2 / width, torch.zeros(1, 1)])
        self.minute_weight = nn.Parameter(rows.repeat(MINUTES_PER_DAY, 1, samples))
        self.minute_in_bias = nn.Parameter((-sign * knee * 2 / width).repeat(MINUTES_PER_DAY, 1, 1))
        self.minute_out_bias = nn.Parameter((-sign * knee).repeat(MINUTES_PER_DAY, 1, 1))
        # One value a unit for all minutes: these learn a channel's floor and ceiling from few days.
        self.unit_slope = nn.Parameter(sign.clone())
        self.unit_bias = nn.Parameter(torch.zeros(width, 1))
        self.unit_gain = nn.Parameter(torch.ones(width, 1))

    def _add_inner_layers(self, options: Options, generator: torch.Generator) -> None:
        width, features = options.frame_width, options.n_features
        inner = LSTM_WIDTH if self.temporal else features // FRAMES
        # Weights start smooth in time and of size 1. Their products are scaled instead, so that one step of Adam
        # on hundreds of correlated inputs cannot switch a unit off for good.
        knots = torch.randn(FRAMES * width, options.minute_width, 6, generator=generator)
        smooth = nn.functional.interpolate(knots, FRAME_MINUTES, mode="linear", align_corners=True)
        self.frame_weight = nn.Parameter((smooth / smooth.std()).mT.reshape(FRAMES, width, -1))
        self.inner_weight = nn.Parameter(torch.randn(FRAMES, inner, width, generator=generator) / width**0.5)
        self.frame_in_bias = nn.Parameter(torch.zeros(FRAMES, width, 1))
        self.inner_bias = nn.Parameter(torch.zeros(FRAMES, inner, 1))
        self.frame_out_bias = nn.Parameter(torch.zeros(FRAMES, width, 1))
        # Beside a linear path the layers start almost silent. Alone, their code must stand out from the noise.
        self.code_gain = nn.Parameter(torch.full((features,), 0.1 if self.linear_path else 3.0))
        self.curve_gain = nn.Parameter(torch.full((options.minute_width, 1), 0.1))
        if self.temporal:
            self.encoder, self.decoder = _lstm(inner, features, generator), _lstm(features, inner, generator)

    def project(self, inputs: Inputs) -> Tensor:
        """The only product in the encoder that touches every sample: (minute, unit and bias, day)."""
        return self.minute_weight @ inputs.samples.mT

    def encode(self, projected: Tensor, inputs: Inputs, shift: Shift = 0) -> Tensor:
        """For training, whole codes from `project`'s result, as if the days had come `shift` minutes later."""
        weights, later = dict(self.named_parameters(recurse=False)), partial(_later, shift=shift)
        code: Tensor = layer_codes(
            weights, self.options, projected[:, :-1], inputs.present, torch, self._last_state, later
        )
        if not self.linear_path:
            return code
        # This is `Shapes.encode` on the network's device. Keeping the products saves a tenth of a step.
        present = later(inputs.present)
        deviations = (later(inputs.levels) - self.mean_day) * present
        normal = (present.T.double() @ self.products).reshape(-1, *self.ridge.shape) + self.ridge
        # The ridge keeps it solvable, and a check would make a GPU wait.
        linear: Tensor = torch.linalg.solve_ex(normal, (deviations.T.double() @ self.basis)[..., None]).result
        return code + linear[..., 0].float()

    def _last_state(self, frames: Tensor) -> Tensor:
        states: Tensor = self.encoder(frames)[0]
        return states[-1]

    def expand(self, code: Tensor, shift: Shift = 0) -> Tensor:
        """The decoder up to its last hidden layer, with a row of ones for the bias: (minute, unit and bias, day)."""
        days = len(code)
        hidden = self.decoder(code.expand(FRAMES, -1, -1))[0].mT if self.temporal else code.T.reshape(FRAMES, -1, days)
        hidden = torch.baddbmm(self.frame_out_bias, self.inner_weight.mT, hidden, alpha=3 if self.temporal else 1)
        hidden = (self.frame_weight.mT @ hidden.relu()).view(MINUTES_PER_DAY, -1, days)
        curve = self.mean_day + self.basis.float() @ code.T if self.linear_path else self.mean_day
        hidden = _later(torch.addcmul(hidden * (0.3 * self.curve_gain), self.unit_slope, curve[:, None]), -shift)
        hidden = (hidden + (self.minute_out_bias + self.unit_bias)).relu() * self.unit_gain
        return nn.functional.pad(hidden, (0, 0, 0, 1), value=1.0)

    def decode(self, code: Tensor, shift: Shift = 0) -> Tensor:
        """The reconstruction (minute, day, sample). Training never builds it."""
        return self.expand(code, shift).mT @ self.minute_weight

    @torch.no_grad()
    def decode_array(self, codes: Floats) -> Floats:
        return self.decode(torch.tensor(codes, dtype=torch.float32)).transpose(0, 1).numpy()


def _later(values: Tensor, shift: Shift) -> Tensor:
    if isinstance(shift, int):
        return values.roll(shift, 0)
    return values.index_select(0, (torch.arange(MINUTES_PER_DAY, device=values.device) - shift) % MINUTES_PER_DAY)


def _lstm(inputs: int, outputs: int, generator: torch.Generator) -> nn.LSTM:
    """Two layers that pass their input on at the start: PyTorch's own weights let little of it through."""
    lstm = nn.LSTM(inputs, outputs, num_layers=LSTM_LAYERS)
    forget_gate, cell_input = slice(outputs, 2 * outputs), slice(2 * outputs, 3 * outputs)
    with torch.no_grad():
        for name, values in lstm.named_parameters():
            values.uniform_(-(outputs**-0.5), outputs**-0.5, generator=generator)
            if name.startswith("weight_ih"):
                values.normal_(std=values.shape[1] ** -0.5, generator=generator)[cell_input] *= 2
            elif name.startswith("bias_ih"):
                values[forget_gate] += 1
    return lstm
