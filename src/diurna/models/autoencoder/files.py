"""Arrays with a JSON description in one safetensors file. Loading runs no code."""

import json
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from diurna.core.arrays import Floats
from diurna.core.errors import DiurnaError


def write_file(path: Path, arrays: Mapping[str, Floats], description: Mapping[str, Any]) -> None:
    """The file appears whole or not at all, even if the run is killed or another run writes it too."""
    content = {name: np.asarray(values, order="C") for name, values in arrays.items()}
    draft = path.with_suffix(f".{uuid.uuid4().hex}.draft")
    try:
        draft.write_bytes(save(content | {"description": np.frombuffer(json.dumps(description).encode(), np.uint8)}))
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def read_file(path: Path) -> tuple[dict[str, Floats], dict[str, Any]]:
    try:
        arrays = load(path.read_bytes())
        return arrays, json.loads(arrays.pop("description").tobytes())
    except (OSError, SafetensorError, KeyError, ValueError) as error:
        raise DiurnaError(f"{path} cannot be read as a day model ({error}). Fit the model again.") from None
