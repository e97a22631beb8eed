"""A training step of the LC-LSTM-DAE at 8 Hz, beside the plain form of the same network, widths and batch.

The plain form is the step as one first writes it: gather a batch, build its reconstruction, take the mean squared
error, and let autograd and PyTorch's default Adam do the rest. The input is noise: this measures speed alone.
"""

import copy
import itertools
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from benchmarks.harness import best_seconds, main, side_by_side
from diurna.core.local_time import MINUTES_PER_DAY
from diurna.models.autoencoder.days import TrainingDays
from diurna.models.autoencoder.linear import smooth_shapes
from diurna.models.autoencoder.model import DayModel
from diurna.models.autoencoder.network import DayNetwork, Inputs
from diurna.models.autoencoder.options import Options
from diurna.models.autoencoder.step import Adam, set_gradients
from diurna.models.training import weights_of

SAMPLES_PER_MINUTE = 480
DAYS = 200
CPU = torch.device("cpu")


def plain_loss(network: DayNetwork, inputs: Inputs, noise: torch.Tensor) -> torch.Tensor:
    rebuilt = network.decode(network.encode(network.project(inputs), inputs) + noise)
    return torch.nn.functional.mse_loss(rebuilt, inputs.samples, reduction="sum") / len(noise)


def measure(data: Path) -> dict:
    random, options = np.random.default_rng(0), Options(linear_path=False)
    size = options.batch_size
    curves = (random.random((MINUTES_PER_DAY, SAMPLES_PER_MINUTE), np.float32) for _ in range(DAYS))
    days = TrainingDays(curves, DAYS, SAMPLES_PER_MINUTE, seed=0)
    model = DayModel(options, SAMPLES_PER_MINUTE, days.scale, smooth_shapes(days.levels, options.n_features))
    ours = model.new_network()
    model = replace(model, weights=weights_of(ours))
    plain = copy.deepcopy(ours)
    noise = torch.from_numpy(0.1 * random.standard_normal((size, options.n_features), np.float32))

    first = Inputs.of(days.batch(0, size), CPU)
    set_gradients(ours, first, noise, shift=0)
    plain_loss(plain, first, noise).backward()
    pairs = zip(ours.parameters(), plain.parameters(), strict=True)
    gradient_error = max(float((a.grad - b.grad).norm() / b.grad.norm()) for a, b in pairs)
    assert gradient_error < 1e-3

    fused, default = Adam(ours, 1e-6), torch.optim.Adam(plain.parameters(), 0.003, weight_decay=1e-6)
    starts, everything = itertools.cycle(range(0, DAYS, size)), days.batch(0, DAYS)
    samples, levels = torch.from_numpy(everything.samples), torch.from_numpy(everything.levels)

    def our_step() -> None:
        start = next(starts)
        set_gradients(ours, Inputs.of(days.batch(start, start + size), CPU), noise, shift=0)
        fused.step(0.003, 0.003)

    def plain_step() -> None:
        rows = torch.from_numpy(random.choice(DAYS, size, replace=False))
        default.zero_grad()
        inputs = Inputs(samples[rows].transpose(0, 1), levels[rows].T, torch.ones(MINUTES_PER_DAY, size))
        plain_loss(plain, inputs, noise).backward()
        default.step()

    return side_by_side(our_step, plain_step) | {
        "gradient_error": gradient_error,
        "encode_one_day_s": best_seconds(lambda: model.full_codes(days.batch(0, 1)), budget_s=0.5),
    }


if __name__ == "__main__":
    main(measure)
