"""Counts, lists, names and durations as they stand in a sentence."""

import json
import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

UNITS_S = {"years": 365 * 86_400, "days": 86_400, "hours": 3600, "minutes": 60}


def counted(count: int, unit: str) -> str:
    return f"{count:,} {unit if count == 1 else 'people' if unit == 'person' else unit + 's'}"


def listed(words: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def sentence_case(text: str) -> str:
    return text[:1].upper() + text[1:]


def legible(text: str) -> str:
    """A file's name can hold bytes that are no text, which no table can store. Each becomes a question mark."""
    return text.encode(errors="replace").decode()


def toml_text(text: str) -> str:
    return json.dumps(text, ensure_ascii=False).replace("\x7f", r"\u007f")


def toml_key(name: str) -> str:
    """A name as it must be written in study.toml, where one with a space or an accent needs quotation marks."""
    return name if re.fullmatch("[A-Za-z0-9_-]+", name) else toml_text(name)


def describe_problem(problems: Sequence[Mapping[str, Any]]) -> str:
    """The first of Pydantic's errors, with its place. The value is left out, since it may be health data."""
    place = ".".join(map(str, problems[0]["loc"]))[:200]
    return legible(f"{place}: " * bool(place) + problems[0]["msg"].removeprefix("Value error, ").rstrip(".") + ".")


def describe_duration(seconds: float) -> str:
    """In the largest unit of which it holds two."""
    for unit, unit_s in UNITS_S.items():
        if seconds >= 2 * unit_s:
            return f"{seconds / unit_s:,.0f} {unit}"
    return f"{math.ceil(seconds)} s"
