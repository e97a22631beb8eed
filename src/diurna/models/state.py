"""The one serialiser: a model's typed attributes as JSON values and arrays, and back.

A class says what it stores by annotating it, as a parameter of its constructor or as an attribute. Loading builds only
the classes that these annotations and the registry name, so a stored model can run no code.

When what a class stores changes, raise `FORMAT_VERSION` and give the class a migration from the version before:

    migrations: ClassVar[Migrations] = {2: lambda state: {"history_days": state.pop("days"), **state}}

A migration from format 1 is handed a path, since each class then wrote its own files.
"""

import inspect
import math
import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, is_dataclass
from datetime import time
from functools import cache
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, ClassVar, Union, get_args, get_origin, get_type_hints

import numpy as np
import pandas as pd
from pydantic import BaseModel

from diurna.core.errors import DiurnaError, refuse_vanished_folder
from diurna.models.registry import model_class, registered_as

FORMAT_VERSION = 2
# Where an annotation names a contract, this key says which of the registry's models is stored.
MODEL_KEY = "registered_as"
# Beside it, a migration from format 1 can name the folder that holds that model's own files.
FOLDER_KEY = "format_1_folder"
# Smaller arrays stay in the JSON, where they can be read.
MOST_INLINE_VALUES = 64

Migrations = Mapping[int, Callable[[Any], Any]]


@dataclass
class StateWriter:
    """Gathers the large `arrays`. A file that the state refers to by a `Path` is copied into `folder`."""

    folder: Path
    arrays: dict[str, np.ndarray] = field(default_factory=dict)
    files: int = 0

    def write(self, value: Any) -> Any:
        match value:
            case np.generic():
                return self.write(value.item())
            case float() if not math.isfinite(value):
                return str(value)
            case None | int() | float() | str():
                return value
            case pd.Timestamp() | time():
                return value.isoformat()
            case np.ndarray():
                return self._write_array(value)
            case Path():
                return self._copy(value)
            case Mapping():
                return {str(key): self.write(item) for key, item in value.items()}
            case Sequence() if not hasattr(value, "_fields"):
                return [self.write(item) for item in value]
        kind: type = type(value)
        if not _has_state(kind):
            raise DiurnaError(f"A {type(value).__name__} is no model of Diurna's. It can be evaluated, but not stored.")
        state = {name: self.write(getattr(value, name)) for name in stored_types(kind) if hasattr(value, name)}
        return {MODEL_KEY: entry} | state if (entry := registered_as(value)) else state

    def _write_array(self, array: np.ndarray) -> Any:
        is_text = array.dtype.kind in "OU"
        if is_text or (array.size <= MOST_INLINE_VALUES and np.isfinite(array).all()):
            dtype = "object" if array.dtype.kind == "O" else "str" if is_text else array.dtype.name
            return {"dtype": dtype, "shape": list(array.shape), "values": self.write(array.ravel().tolist())}
        self.arrays[key := str(len(self.arrays))] = array
        return key

    def _copy(self, file: Path) -> str:
        copy, self.files = self.folder / f"part-{self.files}{file.suffix}", self.files + 1
        if file.resolve() != copy.resolve():
            refuse_vanished_folder(file)
            shutil.copyfile(file, copy)
        return copy.name


@dataclass
class StateReader:
    """Reads what a `StateWriter` of format `version` wrote. A state that does not fit its types raises ValueError,
    TypeError, AttributeError or LookupError."""

    folder: Path
    version: int
    arrays: Mapping[str, np.ndarray] = field(default_factory=dict)

    def read(self, kind: Any, state: Any) -> Any:
        origin, parts = get_origin(kind) or kind, get_args(kind)
        if hasattr(origin, "__value__"):
            # An alias made by a `type` statement, as `NDArray` is from NumPy 2.5 on.
            return self.read(origin.__value__, state)
        if origin in (Union, UnionType):
            options = [part for part in parts if part is not NoneType]
            return self.read(options[0], state) if state is not None and len(options) == 1 else state
        if origin in (dict, Mapping):
            return {self.read(parts[0], key): self.read(parts[1], item) for key, item in state.items()}
        if origin is tuple and parts[-1] is not ...:
            return tuple(self.read(part, item) for part, item in zip(parts, state, strict=True))
        if origin in (list, tuple, Sequence):
            return (list if origin is list else tuple)(self.read(parts[0], item) for item in state)
        if origin in (int, float, pd.Timestamp):
            return origin(state)
        if origin is time:
            return time.fromisoformat(state)
        if origin is np.ndarray:
            return self._read_array(state)
        if origin is Path:
            return self.folder / Path(state).name if isinstance(state, str) else state
        return self._read_object(origin, state) if _has_state(origin) else state

    def _read_array(self, state: Any) -> np.ndarray:
        if isinstance(state, dict):
            return np.array(state["values"], state["dtype"]).reshape(state["shape"])
        return self.arrays[state] if isinstance(state, str) else np.asarray(state)

    def _read_object(self, kind: Any, state: Any) -> Any:
        if isinstance(state, dict) and MODEL_KEY in state:
            state = dict(state)
            stored = model_class(*state.pop(MODEL_KEY))
            if not issubclass(stored, kind):
                raise TypeError(f"it holds a {stored.__name__} in place of a {kind.__name__}")
            kind, state = stored, state.get(FOLDER_KEY, state)
        for version in range(self.version, FORMAT_VERSION):
            if migrate := getattr(kind, "migrations", {}).get(version):
                state = migrate(state)
        values = {name: self.read(stored_types(kind)[name], item) for name, item in state.items()}
        model = kind(**{name: values.pop(name) for name in inspect.signature(kind).parameters if name in values})
        for name, learned in values.items():
            setattr(model, name, learned)
        return model


@cache
def stored_types(kind: type) -> dict[str, Any]:
    """The name and type of each thing that a class stores."""
    if issubclass(kind, BaseModel):
        return {name: setting.annotation for name, setting in kind.model_fields.items()}
    parameters = {} if is_dataclass(kind) else get_type_hints(inspect.getattr_static(kind, "__init__"))
    return {
        name: hint
        for name, hint in (parameters | get_type_hints(kind)).items()
        if name != "return" and not name.startswith("_") and get_origin(hint) is not ClassVar
    }


def _has_state(kind: Any) -> bool:
    is_record = is_dataclass(kind) or hasattr(kind, "_fields") or hasattr(kind, "model_fields")
    return isinstance(kind, type) and (is_record or hasattr(kind, "migrations"))
