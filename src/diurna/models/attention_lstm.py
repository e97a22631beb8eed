"""Training and use of the attention LSTM, as a scikit-learn regressor."""

from copy import deepcopy
from pathlib import Path
from typing import Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from diurna.core.arrays import Floats
from diurna.core.progress import track
from diurna.core.storage import read_arrays, read_json, write_arrays, write_json
from diurna.models.attention_network import AttentionNetwork

ROWS_PER_BATCH = 128
LEARNING_RATE = 0.005


class AttentionLSTM(RegressorMixin, BaseEstimator):
    """One model for everyone, on (rows, days, features) with the latest day last, or on (rows, features).

    The paper gives no width, batch size or learning rate. With `validation` rows, training keeps the epoch with
    their least absolute error, and stops after `patience` epochs without a better one.
    """

    def __init__(self, width: int = 32, epochs: int = 60, patience: int = 10, seed: int = 0) -> None:
        self.width = width
        self.epochs = epochs
        self.patience = patience
        self.seed = seed

    def fit(self, X: ArrayLike, y: ArrayLike, validation: tuple[ArrayLike, ArrayLike] | None = None) -> Self:
        inputs, target = validate_data(self, X, y, allow_nd=True, y_numeric=True, ensure_min_samples=2)
        self.shape_ = _as_days(inputs).shape[1:]
        self.centre_, self.spread_ = float(target.mean()), float(target.std()) or 1.0
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(self.seed)
            self.network_ = AttentionNetwork(self.shape_[1], self.width, self.shape_[0])
            self._train(_as_days(inputs), torch.tensor((target - self.centre_) / self.spread_).float(), validation)
        return self

    def _train(self, days: torch.Tensor, target: torch.Tensor, validation: tuple[ArrayLike, ArrayLike] | None) -> None:
        optimiser = torch.optim.Adam(self.network_.parameters(), LEARNING_RATE, fused=True)
        least_error, best = np.inf, None
        self.best_epoch_ = self.epochs
        for epoch in track(range(1, self.epochs + 1), "Training the attention LSTM"):
            self.network_.train()
            # Even batches, since batch normalisation fails on a last one with a single row.
            for rows in torch.randperm(len(days)).tensor_split(-(-len(days) // ROWS_PER_BATCH)):
                optimiser.zero_grad()
                torch.nn.functional.mse_loss(self.network_(days[rows])[0], target[rows]).backward()
                optimiser.step()
            self.network_.eval()
            if validation is None:
                continue
            error = np.abs(self.predict(validation[0]) - np.asarray(validation[1])).mean()
            if error < least_error:
                least_error, best, self.best_epoch_ = error, deepcopy(self.network_), epoch
            elif epoch - self.best_epoch_ >= self.patience:
                break
        self.network_ = best or self.network_

    def predict(self, X: ArrayLike) -> Floats:
        return self._apply(X)[0] * self.spread_ + self.centre_

    def attention(self, X: ArrayLike) -> Floats:
        """The weight of each day in each row's forecast. A row's weights add up to one."""
        return self._apply(X)[1]

    def _apply(self, X: ArrayLike) -> tuple[Floats, Floats]:
        check_is_fitted(self)
        days = _as_days(validate_data(self, X, reset=False, allow_nd=True))
        # In double precision, a row's result does not depend on the rows beside it.
        network = deepcopy(self.network_).double()
        with torch.no_grad():
            forecasts, attention = zip(*(network(part.double()) for part in days.split(4096)), strict=True)
        return torch.cat(forecasts).numpy(), torch.cat(attention).numpy()

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        learned = {name: getattr(self, name) for name in ("shape_", "centre_", "spread_", "best_epoch_")}
        write_json({"settings": self.get_params(), **learned}, folder / "attention.json")
        weights = {name: tensor.numpy() for name, tensor in self.network_.state_dict().items()}
        write_arrays(weights, folder / "attention.safetensors")

    @classmethod
    def load(cls, folder: Path) -> Self:
        stored = read_json(folder / "attention.json")
        model = cls(**stored["settings"])
        model.shape_, model.best_epoch_ = stored["shape_"], stored["best_epoch_"]
        model.centre_, model.spread_ = stored["centre_"], stored["spread_"]
        model.network_ = AttentionNetwork(model.shape_[1], model.width, model.shape_[0]).eval()
        weights = read_arrays(folder / "attention.safetensors")
        model.network_.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
        return model


def _as_days(inputs: Floats) -> torch.Tensor:
    return torch.tensor(np.ascontiguousarray(inputs, dtype=np.float32)).reshape(len(inputs), -1, inputs.shape[-1])
