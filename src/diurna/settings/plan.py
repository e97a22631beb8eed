"""A plan for `compare`: which settings to vary."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import reduce
from itertools import product
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from diurna.core.errors import DiurnaError
from diurna.core.storage import user_path
from diurna.settings import merge, read_toml, validated
from diurna.settings.section import Section

MOST_VARIANTS = 1000


class Plan(Section):
    """All of a plan's TOML file."""

    title: str = ""
    """The question that the plan asks."""
    task: Literal["forecast", "affect", "screen", "autoencoder"] | None = None
    """Needed unless the study has labels for exactly one. The "autoencoder" task rebuilds days and needs none."""
    settings: dict[str, Any] = Field(default={})
    """Settings that all variants share, laid over study.toml."""
    variants: dict[str, dict[str, Any]] = Field(default={})
    """Named sets of settings. The first is the reference."""
    grid: dict[str, Any] = Field(default={})
    """Settings, each with a list of values. Every combination is tried, with every named variant."""

    def expand(self) -> dict[str, dict[str, Any]]:
        """Each variant's name and settings."""
        if not all(map(str.strip, self.variants)):
            raise DiurnaError("In the plan, a variant has no name. Give it one, as in [variants.shorter].")
        axes = [[(name, settings) for name, settings in self.variants.items()]] if self.variants else []
        for path, values in _leaves(self.grid):
            if not isinstance(values, list) or not values:
                raise DiurnaError(f"In the plan, grid.{'.'.join(path)} is {values!r}. Give a list, such as [1, 7].")
            if repeated := [shown for shown, times in Counter(map(_shown, values)).items() if times > 1]:
                raise DiurnaError(f"In the plan, grid.{'.'.join(path)} has {repeated[0]} twice. Give each value once.")
            if overruled := [name for name, settings in self.variants.items() if path in dict(_leaves(settings))]:
                raise DiurnaError(
                    f"In the plan, variant '{overruled[0]}' sets {'.'.join(path)}, and the grid would overrule that. "
                    "Set it in one of the two."
                )
            axes.append([(f"{'.'.join(path)}={_shown(value)}", _nested(path, value)) for value in values])
        if not 1 <= (count := math.prod(map(len, axes)) if axes else 0) <= MOST_VARIANTS:
            raise DiurnaError(f"The plan has {count} variants. Give 1 to {MOST_VARIANTS} under [variants] or [grid].")
        return {
            ", ".join(name for name, _ in choice): merge(self.settings, *(settings for _, settings in choice))
            for choice in product(*axes)
        }


def read_plan(plan: str | Path | Mapping[str, Any]) -> Plan:
    if isinstance(plan, Mapping):
        return validated(Plan, merge(plan), "the plan")
    return validated(Plan, read_toml(user_path(plan)), str(plan))


def _leaves(table: Mapping[str, Any], path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    """A key may be written with or without quotes around its dots."""
    for key, value in table.items():
        inner = (*path, *key.split("."))
        yield from _leaves(value, inner) if isinstance(value, Mapping) else [(inner, value)]


def _nested(path: tuple[str, ...], value: Any) -> dict[str, Any]:
    return dict(reduce(lambda inner, key: {key: inner}, reversed(path), value))


def _shown(value: Any) -> str:
    return "+".join(map(str, value)) if isinstance(value, list) else str(value)
