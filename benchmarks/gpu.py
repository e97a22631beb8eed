"""Both papers' networks at their full size on a GPU, and whether the GPU learns what the processor does.

Run `python -m benchmarks.gpu` on a machine with CUDA and 40 GB of memory. The days are simulated.
"""

import time
from collections.abc import Iterator
from dataclasses import fields, replace
from unittest.mock import patch

import numpy as np
import torch

from benchmarks.harness import main
from diurna import Settings
from diurna.core.local_time import MINUTES_PER_DAY
from diurna.models.autoencoder.days import TrainingDays, prepare_days
from diurna.models.autoencoder.fitting import fit_model
from diurna.models.autoencoder.options import Options
from diurna.models.episode.network import HourlyLSTM

PAPER_DAYS = 6391
SAMPLES_PER_MINUTE = 480
LSTM_EPOCHS = 20


def simulated_days(count: int, samples_per_minute: int, options: Options) -> TrainingDays:
    """Waves whose height and phase differ from day to day, with noise."""
    random = np.random.default_rng(0)
    noise = 0.3 * random.standard_normal((2 * MINUTES_PER_DAY, samples_per_minute), np.float32)
    angle = 2 * np.pi * np.arange(MINUTES_PER_DAY)[:, None] / MINUTES_PER_DAY

    def days() -> Iterator[np.ndarray]:
        for start in random.integers(MINUTES_PER_DAY, size=count):
            level = sum(random.random() * np.sin(cycles * angle + random.normal()) for cycles in (1, 2, 5))
            yield level.astype(np.float32) + noise[start : start + MINUTES_PER_DAY]

    prepared = (day for _, day in prepare_days(enumerate(days()), options))
    return TrainingDays(prepared, count, samples_per_minute, seed=0, memory_mb=20_000)


def timed_fit(days: TrainingDays, options: Options) -> dict:
    start = time.perf_counter()
    errors = fit_model(days, options).errors
    return {"seconds": time.perf_counter() - start, "errors": errors}


def on_both(options: Options, samples_per_minute: int) -> dict:
    days = simulated_days(400, samples_per_minute, options)
    with patch("torch.cuda.is_available", return_value=False):
        processor = timed_fit(days, options)
    return {"processor": processor, "gpu": timed_fit(days, options)}


def paper_lstm(settings: Settings) -> dict:
    """Days of 24 hours in which one series is raised for the cases."""
    random = np.random.default_rng(0)
    labels = random.integers(2, size=5000)
    hours = random.standard_normal((len(labels), 24, 8), np.float32)
    hours[:, :, 0] += 0.5 * labels[:, None]
    lstm = settings.screen.lstm.model_copy(update={"epochs": LSTM_EPOCHS})
    start, network = time.perf_counter(), HourlyLSTM(8, lstm, seed=0)
    signs = 1 - 2 * labels[4000:4500]
    network.fit(hours[:4000], labels[:4000], lambda: np.logaddexp(0, signs * network.logits(hours[4000:4500])).mean())
    accuracy = ((network.logits(hours[4500:]) > 0) == labels[4500:]).mean()
    return {"seconds": time.perf_counter() - start, "accuracy": accuracy, "settings": lstm.model_dump()}


def measure() -> dict:
    settings = Settings(preset="paper")
    paper = Options(**settings.autoencoder.model_dump(include={field.name for field in fields(Options)}))
    results = {
        "gpu": torch.cuda.get_device_name(),
        "default": on_both(Options(epochs=20), 1),
        "paper": on_both(replace(paper, epochs=20), SAMPLES_PER_MINUTE),
        "lstm": paper_lstm(settings),
    }
    start, days = time.perf_counter(), simulated_days(PAPER_DAYS, SAMPLES_PER_MINUTE, paper)
    return results | {"full_size": {"preparing_s": time.perf_counter() - start, **timed_fit(days, paper)}}


if __name__ == "__main__":
    main(measure)
