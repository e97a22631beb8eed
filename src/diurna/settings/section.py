"""The base of every group of settings."""

import re
from collections.abc import Iterable, Iterator, Mapping
from difflib import get_close_matches
from textwrap import shorten
from typing import Any, Self, get_args, get_origin

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, ValidationError

from diurna.core.errors import DiurnaError
from diurna.models.registry import MODELS, Role


def _as_several(given: Any) -> Any:
    """One item may be written without the brackets of a list. Python may also give a range, an array or the like."""
    return given if isinstance(given, Iterable) and not isinstance(given, str | Mapping) else [given]


OneOrMore = BeforeValidator(_as_several)
# Where a setting may be of several types, Pydantic adds the one that it tried to the key.
TYPE_TRIED = re.compile(r"(constrained-)?(str|int|float)|(literal|list|tuple|function-\w+)\[.*")


class SettingsError(DiurnaError, ValueError):
    """A misspelt key or an impossible value."""

    @classmethod
    def explaining(cls, error: ValidationError, kind: type["Section"], source: str) -> Self:
        return cls(f"{source}: {'; '.join(_explain(problem, kind) for problem in error.errors())}.")


class Section(BaseModel):
    """A table of `study.toml`. A misspelt key is an error, never a silent default."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    def __init__(self, /, **settings: Any) -> None:
        try:
            super().__init__(**settings)
        except ValidationError as error:
            raise SettingsError.explaining(error, type(self), type(self).__name__) from None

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


def _explain(problem: Mapping[str, Any], kind: type[Section]) -> str:
    key = ".".join(part for part in map(str, problem["loc"]) if not TYPE_TRIED.fullmatch(part))
    if problem["type"] == "extra_forbidden":
        return f"there is no setting '{key}'. {_where_it_belongs(key, list(_keys(kind)))}"
    if problem["type"] == "list_type" and isinstance(problem["input"], Mapping):
        return f"{key} is a list of tables. Head each with double brackets, as in [[{key}]]"
    cure = str(problem["msg"]).removeprefix("Value error, ").rstrip(".")
    cure = re.sub("a valid (list|tuple)", "a list, in square brackets", cure)
    if isinstance(problem["input"], Mapping) and key.startswith("service"):
        return f"in [{key}]: {cure}"  # The whole table would be pages of text.
    return f"{key} is {problem['input']!r}. {cure}" if key else cure


def _where_it_belongs(key: str, known: list[str]) -> str:
    """A key is as often misplaced as misspelt, since a line at the end of a TOML file falls into its last table."""
    name = key.rpartition(".")[2]
    if key in known:
        return "Give a dictionary for each table, and no dots in a key"
    if key.startswith("people.") and name == "timezone":  # At the top, it would be everyone's.
        return "Give a person's own zone in a `timezone` column of people.csv, and the study's at the top"
    if name in known:
        return f"{name} belongs at the top, above the first heading in brackets"
    alike = get_close_matches(key[:100], known, 1, 0.85) or [own for own in known if own.endswith(f".{name}")][:3]
    return f"Perhaps you mean {' or '.join(alike)}" if alike else "Check its spelling against docs/settings.md"


def _keys(annotation: Any, start: str = "") -> Iterator[str]:
    """Every key within a setting of this type, such as `ratings.<name>.range`."""
    if get_origin(annotation) is None and isinstance(annotation, type) and issubclass(annotation, Section):
        for name, field in annotation.model_fields.items():
            yield start + name
            yield from _keys(field.annotation, f"{start}{name}.")
    for inner in get_args(annotation):
        yield from _keys(inner, start + "<name>." * (get_origin(annotation) is dict))
