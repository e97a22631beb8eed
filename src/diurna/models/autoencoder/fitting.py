"""Fitting one channel's model, checking that it learned, and reusing it in later runs."""

import contextlib
import hashlib
import os
import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import starmap
from pathlib import Path

import numpy as np

from diurna.core.arrays import Floats
from diurna.core.errors import DiurnaError, changed_error
from diurna.core.threads import using_at_most
from diurna.core.version import STAGE_VERSIONS
from diurna.models.autoencoder.days import TrainingDays
from diurna.models.autoencoder.linear import Shapes, principal_shapes, smooth_shapes
from diurna.models.autoencoder.model import DayModel
from diurna.models.autoencoder.options import Options
from diurna.models.storage import load_from_file, save_as_file

Progress = Callable[[range], Iterable[int]]

MIN_DAYS = 5
MAX_HELD_BACK_DAYS = 256
# Codes have a standard deviation of about 1.
CONSTANT_SD = 1e-3
FINE_TUNE_PATIENCE_EPOCHS = 31
CACHE_LIFE_S = 30 * 86_400

# Of two threads that fit at once, the first to finish would lift the other's limit too.
_finding_shapes = threading.Lock()


def held_back_days(days: int) -> int:
    """How many of the shuffled days choose the epoch and measure the errors instead of being learned from."""
    return min(max(days // 10, 1), MAX_HELD_BACK_DAYS)


def fit_model(days: TrainingDays, options: Options, cache: Path | None = None, progress: Progress = iter) -> DayModel:
    """A model of at least `MIN_DAYS` days. In the folder `cache`, finished work is reused and unfinished resumed."""
    path = cache / _file_name(days.digest, days.scale, days.samples_per_minute, vars(options)) if cache else None
    return _cached(path, lambda checkpoint: _fit(days, options, checkpoint, progress))


def fine_tune(general: DayModel, days: TrainingDays, cache: Path) -> Path:
    """The file in `cache` of a copy of `general`, trained further on one person's `days`.

    A fifth of them is held back for early stopping. If no epoch does better on those, the weights stay as they were.
    """

    def fit(checkpoint: Path | None) -> DayModel:
        from diurna.models.autoencoder.training import Training

        n_train, options = len(days) - max(len(days) // 5, 1), replace(general.options, max_steps=None)
        state = Training(general.new_network(), days, n_train, options).run(iter, checkpoint, FINE_TUNE_PATIENCE_EPOCHS)
        return replace(general, weights=state.best_weights)

    # The scale and the errors, to their last digit, tell one general model from another.
    path = cache / _file_name(days.digest, vars(general.options), general.scale, general.errors)
    _cached(path, fit)
    return path


def clear_unused(cache: Path) -> None:
    """Delete the models and checkpoints that no run has used for a month: each new day of a study leaves some."""
    for path in cache.iterdir():
        with contextlib.suppress(FileNotFoundError):
            if time.time() - path.stat().st_mtime > CACHE_LIFE_S:
                path.unlink()


def _fit(days: TrainingDays, options: Options, checkpoint: Path | None, progress: Progress) -> DayModel:
    n_train = len(days) - held_back_days(len(days))
    levels = days.levels[:n_train]

    def shapes_by(method: Callable[[Floats, int], Shapes]) -> Shapes:
        # Another number of threads rounds differently, which is enough to turn a shape upside down.
        with _finding_shapes, using_at_most(1):
            return method(levels, options.n_features)

    pca = DayModel(options, days.samples_per_minute, days.scale, shapes_by(principal_shapes))
    mean_day = replace(pca, shapes=Shapes(pca.shapes.mean_day, np.zeros_like(pca.shapes.basis)))
    errors = {"mean_day": _error(mean_day, days, n_train), "pca": _error(pca, days, n_train)}
    pca = replace(pca, errors=errors | {"model": errors["pca"]}, constants=_constants(pca, days))
    # With nothing left for PCA, all days are alike and a network has nothing to learn either.
    if options.kind == "pca" or not pca.kept:
        return pca

    model = replace(pca, shapes=shapes_by(smooth_shapes))
    if options.epochs:
        from diurna.models.autoencoder.training import Training

        training = Training(model.new_network(), days, n_train, options)
        state = training.run(progress, checkpoint)
        model = replace(model, weights=state.best_weights, by_epoch=training.errors_by_epoch(state))
    model = replace(model, errors=errors | {"model": _error(model, days, n_train)}, constants=_constants(model, days))
    return replace(pca, collapsed=True, by_epoch=model.by_epoch) if has_collapsed(model) else model


def has_collapsed(model: DayModel) -> bool:
    """Whether the code is constant, or gains under a tenth of what PCA gains over the mean day, where that is much."""
    gain, pca_gain = (model.errors["mean_day"] - model.errors[name] for name in ("model", "pca"))
    days_have_shapes = pca_gain > 0.05 * model.errors["mean_day"]
    return not model.kept or not np.isfinite(gain) or (days_have_shapes and gain < 0.1 * pca_gain)


def _error(model: DayModel, days: TrainingDays, start: int) -> float:
    """The mean squared error over the recorded samples of the days from `start` on."""
    errors = []
    for batch in starmap(days.batch, days.chunks(start)):
        squares = np.square(model.standard_curves(model.full_codes(batch)) - batch.samples)
        errors.append(squares.mean(2)[~np.isnan(batch.levels)])
    return float(np.concatenate(errors).mean(dtype=np.float64))


def _constants(model: DayModel, days: TrainingDays) -> dict[int, float]:
    codes = np.concatenate([model.full_codes(batch) for batch in starmap(days.batch, days.chunks(0, 256))])
    return {int(index): float(codes[0, index]) for index in np.flatnonzero(codes.std(0) < CONSTANT_SD)}


def _cached(path: Path | None, fit: Callable[[Path | None], DayModel]) -> DayModel:
    """Two runs at once need no lock: they write the same bytes, and each file appears whole."""
    if path is None:
        return fit(None)
    with contextlib.suppress(DiurnaError, FileNotFoundError):
        os.utime(path)
        return load_from_file(DayModel, path)
    checkpoint = path.with_suffix(".checkpoint")
    try:
        save_as_file(model := fit(checkpoint), path)
    except FileNotFoundError as error:  # The folder is deleted when someone leaves the study.
        raise changed_error(path.parent) from error
    checkpoint.unlink(missing_ok=True)
    return model


def _file_name(*inputs: object) -> str:
    return hashlib.sha256(repr((STAGE_VERSIONS["encoders"], inputs)).encode()).hexdigest()[:32] + ".safetensors"
