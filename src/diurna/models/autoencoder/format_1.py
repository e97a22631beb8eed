"""How version 0.1.0 stored a day model: one file of arrays, one of which holds JSON."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from diurna.core.storage import read_arrays


def read_day_model(file: Path) -> dict[str, Any]:
    arrays = read_arrays(file)
    stored = json.loads(arrays.pop("description").tobytes())
    shapes = {name: arrays.pop(name) for name in ("mean_day", "basis")}
    mean, sd = np.array([[stored["scale"]["centre"]], [stored["scale"]["spread"]]], np.float32)
    stored["scale"] = {"mean": mean, "sd": sd}
    return {**stored, "constants": dict(stored["constants"]), "shapes": shapes, "weights": arrays}
