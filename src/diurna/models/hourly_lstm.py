"""The LSTM of Li et al. 2023 (section 2.11), at any size. It imports only NumPy and PyTorch."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import nn

from diurna.core.arrays import Floats, Ints

BATCH = 256


class Network(nn.Module):
    def __init__(self, series: int, width: int, layers: int, dropout: float) -> None:
        super().__init__()
        self.lstm = nn.LSTM(series, width, layers, batch_first=True, dropout=dropout if layers > 1 else 0)
        self.dropout = nn.Dropout(dropout)
        self.output = nn.Linear(width, 1)

    def forward(self, sequences: torch.Tensor) -> torch.Tensor:
        logits: torch.Tensor = self.output(self.dropout(self.lstm(sequences)[0][:, -1]))
        return logits[:, 0]


@dataclass
class HourlyLSTM:
    """Classifies sequences, given as (sequence, step, series) with nothing missing. The defaults are the paper's."""

    width: int = 1024
    layers: int = 2
    dropout: float = 0.5
    epochs: int = 80_000
    learning_rate: float = 0.001
    seed: int = 0

    def fit(self, X: Floats, y: Ints, validation: tuple[Floats, Ints]) -> Self:
        """Train, and keep the epoch with the lowest loss on `validation`."""
        lowest, best = np.inf, None
        for _ in self.train(X, y):
            logits = self.decision_function(validation[0])
            loss = np.logaddexp(0, np.where(validation[1] == 1, -logits, logits)).mean()
            if best is None or loss < lowest:
                lowest, best = loss, self.weights()
        assert best is not None
        return self.set_weights(best)

    def train(self, X: Floats, y: Ints) -> Iterator[int]:
        """Train from new weights, pausing after each epoch."""
        sequences, labels = torch.as_tensor(X, dtype=torch.float32), torch.as_tensor(y, dtype=torch.float32)
        rng = np.random.default_rng(self.seed)
        device = self._start(X.shape[2])
        optimiser = torch.optim.Adam(self.network_.parameters(), self.learning_rate)
        for epoch in range(self.epochs):
            self.network_.train()
            with torch.random.fork_rng():
                torch.manual_seed(int(rng.integers(2**31)))
                for batch in torch.as_tensor(rng.permutation(len(X))).split(BATCH):
                    optimiser.zero_grad()
                    logits = self.network_(sequences[batch].to(device))
                    nn.functional.binary_cross_entropy_with_logits(logits, labels[batch].to(device)).backward()
                    optimiser.step()
            yield epoch

    def decision_function(self, X: Floats) -> Floats:
        """The logit of each sequence."""
        device = self.network_.output.weight.device
        self.network_.eval()
        with torch.no_grad():
            batches = torch.as_tensor(X, dtype=torch.float32).split(4 * BATCH)
            return np.concatenate([self.network_(batch.to(device)).cpu().numpy() for batch in batches])

    def seconds_per_step(self, series: int) -> float:
        """What an epoch costs for each step of a sequence, from a trial. It is for announcements, and sizes no work."""
        # A wide network gets short sequences, so that the announcement is not itself a wait.
        steps = min(48, 4096 // self.width)
        trial = HourlyLSTM(self.width, self.layers, self.dropout, epochs=2)
        epochs = trial.train(np.zeros((64, steps, series)), np.zeros(64, dtype=int))
        next(epochs)
        start = time.perf_counter()
        next(epochs)
        return (time.perf_counter() - start) / (64 * steps)

    def weights(self) -> dict[str, Floats]:
        return {name: tensor.cpu().numpy().copy() for name, tensor in self.network_.state_dict().items()}

    def set_weights(self, weights: dict[str, Floats]) -> Self:
        self._start(weights["lstm.weight_ih_l0"].shape[1])
        self.network_.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
        return self

    def _start(self, series: int) -> torch.device:
        device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        with torch.random.fork_rng():
            torch.manual_seed(self.seed)
            self.network_ = Network(series, self.width, self.layers, self.dropout).to(device)
        return device
