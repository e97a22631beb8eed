"""Saving a model's state as JSON and safetensors, and loading it from any format that a release has written."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
from safetensors import SafetensorError

from diurna.core.errors import DiurnaError
from diurna.core.storage import digest, read_arrays, read_json, user_path, write_arrays, write_json, written_whole
from diurna.core.version import __version__
from diurna.models.state import FORMAT_VERSION, Migrations, StateReader, StateWriter

STATE_FILE, ARRAYS_FILE = "state.json", "arrays.safetensors"
DAMAGE = (ValueError, TypeError, AttributeError, LookupError, RecursionError, FileNotFoundError, SafetensorError)
Loaded = TypeVar("Loaded")


class Stored:
    """Gives a class `save` and `load`. It stores what it annotates: see `diurna.models.state`."""

    migrations: ClassVar[Migrations] = {}

    def save(self, folder: str | Path) -> None:
        """Write the model into a folder, as JSON and safetensors files."""
        if hasattr(self, "get_params") and not any(name.endswith("_") for name in vars(self)):
            raise DiurnaError(f"This {type(self).__name__} is not fitted yet, so there is nothing to save.")
        folder = user_path(folder)
        folder.mkdir(parents=True, exist_ok=True)
        writer = StateWriter(folder)
        write_json({"format_version": FORMAT_VERSION, "state": writer.write(self)}, folder / STATE_FILE)
        if writer.arrays:
            write_arrays(writer.arrays, folder / ARRAYS_FILE)

    @classmethod
    def load(cls, folder: str | Path) -> Self:
        """Read a model that `save` wrote, in this release or an earlier one. Loading runs no code."""
        folder = user_path(folder)
        if not folder.is_dir():
            raise DiurnaError(f"There is no folder {folder}. Name the one that `save` wrote.")
        with refusing_damage(folder):
            if not (folder / STATE_FILE).exists() and 1 in cls.migrations:
                return _read(cls, {"format_version": 1, "state": folder}, {}, folder)
            arrays = read_arrays(folder / ARRAYS_FILE) if (folder / ARRAYS_FILE).exists() else {}
            return _read(cls, read_json(folder / STATE_FILE), arrays, folder)


def fingerprint(model: object) -> str:
    """A name that changes with anything that the model stores. It must refer to no files."""
    state = (writer := StateWriter(Path())).write(model)
    return digest(state, [(one.shape, hashlib.sha256(one.tobytes()).hexdigest()) for one in writer.arrays.values()])


def save_as_file(model: object, path: Path) -> None:
    """Write a state as one safetensors file, which appears whole or not at all, also if two runs write it at once."""
    writer = StateWriter(path.parent)
    content = json.dumps({"format_version": FORMAT_VERSION, "state": writer.write(model)})
    with written_whole(path) as draft:
        write_arrays(writer.arrays | {STATE_FILE: np.frombuffer(content.encode(), np.uint8)}, draft)


def load_from_file(kind: type[Loaded], path: Path) -> Loaded:
    with refusing_damage(path):
        arrays = read_arrays(path)
        if STATE_FILE not in arrays:
            return _read(kind, {"format_version": 1, "state": path}, {}, path.parent)
        return _read(kind, json.loads(arrays[STATE_FILE].tobytes()), arrays, path.parent)


def state_reader(folder: Path, version: int, arrays: dict[str, np.ndarray]) -> StateReader:
    if not 1 <= version <= FORMAT_VERSION:
        raise DiurnaError(
            f"{folder} has format version {version}, and Diurna {__version__} reads versions up to {FORMAT_VERSION}. "
            "Upgrade Diurna."
        )
    return StateReader(folder, version, arrays)


@contextmanager
def refusing_damage(path: Path) -> Iterator[None]:
    """Files that are missing, or do not fit together, become an error that names the model."""
    try:
        yield
    except DAMAGE as error:
        cause = error if type(error) is ValueError else f"{type(error).__name__}: {error}"
        cure = "Copy it again, or make it anew with 'diurna run'."
        raise DiurnaError(f"The model {path} is damaged: {cause}. {cure}") from error


def _read(kind: type[Loaded], content: dict[str, Any], arrays: dict[str, np.ndarray], folder: Path) -> Loaded:
    loaded: Loaded = state_reader(folder, content["format_version"], arrays).read(kind, content["state"])
    return loaded
