"""How version 0.1.0 stored the attention LSTM and its forecaster."""

from pathlib import Path
from typing import Any

from diurna.core.storage import read_arrays, read_json


def read_lstm(folder: Path) -> dict[str, Any]:
    stored = read_json(folder / "attention.json") | {"validation_errors_": []}
    return {**stored.pop("settings"), **stored, "weights_": read_arrays(folder / "attention.safetensors")}


def read_forecaster(folder: Path) -> dict[str, Any]:
    stored = read_json(folder / "paper.json")
    days, has_network = stored.pop("settings")["days"], "network" in stored.pop("parts")
    return {**stored, "days": days, "network_": folder if has_network else None}
