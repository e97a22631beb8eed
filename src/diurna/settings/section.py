"""The base of every group of settings."""

from collections.abc import Mapping
from textwrap import shorten
from typing import Any, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, ValidationError

from diurna.core.errors import DiurnaError
from diurna.models.registry import MODELS, Role

# One item may be written without the brackets of a list.
OneOrMore = BeforeValidator(lambda given: given if isinstance(given, list | tuple) else [given])


class SettingsError(DiurnaError, ValueError):
    """A misspelt key or an impossible value."""

    @classmethod
    def explaining(cls, error: ValidationError, source: str) -> Self:
        return cls(f"{source}: {'; '.join(map(_explain, error.errors()))}.")


class Section(BaseModel):
    """A table of `study.toml`. A misspelt key is an error, never a silent default."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    def __init__(self, /, **settings: Any) -> None:
        try:
            super().__init__(**settings)
        except ValidationError as error:
            raise SettingsError.explaining(error, type(self).__name__) from None

    # Pydantic then does not call it for a section within a section, so an error keeps its whole key.
    __init__.__pydantic_base_init__ = True  # type: ignore[attr-defined]

    def __repr__(self) -> str:
        changed = self.model_dump(exclude_unset=True, exclude_defaults=True)
        return f"{type(self).__name__}({shorten(', '.join(f'{key}={value!r}' for key, value in changed.items()), 250)})"

    __str__ = __repr__


def registered(role: Role) -> AfterValidator:
    """Checks a model's name against the registry, so that a new model needs no change to the settings."""

    def check(name: str) -> str:
        if name not in MODELS[role]:
            raise ValueError(f"There is no {role} model {name!r}. Choose from: {', '.join(MODELS[role])}")
        return name

    return AfterValidator(check)


def _explain(problem: Mapping[str, Any]) -> str:
    key = ".".join(map(str, problem["loc"]))
    if problem["type"] == "extra_forbidden":
        return f"there is no setting '{key}'. Check its spelling against docs/settings.md"
    cure = str(problem["msg"]).removeprefix("Value error, ").rstrip(".")
    if isinstance(problem["input"], Mapping) and key.startswith("service"):
        return f"in [{key}]: {cure}"  # The whole table would be pages of text.
    return f"{key} is {problem['input']!r}. {cure}" if key else cure
