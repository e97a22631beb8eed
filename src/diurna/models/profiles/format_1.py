"""How version 0.1.0 stored groups of profiles."""

from pathlib import Path
from typing import Any

import numpy as np

from diurna.core.storage import read_json


def read_groups(folder: Path) -> dict[str, Any]:
    stored: dict[str, Any] = read_json(folder / "profiles.json")
    stored["scaler_"] = {"mean": stored.pop("means_"), "sd": stored.pop("spreads_")}
    shape = len(stored["centre_groups_"]), len(stored["traits_"])
    return stored | {"centre_traits_": np.reshape(stored["centre_traits_"], shape), "optimistic_silhouettes_": {}}
