"""Settings as the command line gives them, each like `--set forecast.days=1`."""

import tomllib
from contextlib import suppress
from typing import Any

from diurna.core.errors import DiurnaError
from diurna.core.wording import toml_text


def read_assignment(assignment: str) -> dict[str, Any]:
    key, equals, value = assignment.partition("=")
    for line in (assignment, key + equals + _as_toml(value.strip())):
        with suppress(tomllib.TOMLDecodeError):
            return tomllib.loads(line)
    raise DiurnaError(f"--set {assignment} is no line of TOML. Write it like --set seed=1.")


def _as_toml(value: str) -> str:
    """A shell strips quotation marks, so a bare word is text, also in a list. What is empty or left open is not."""
    with suppress(tomllib.TOMLDecodeError):
        tomllib.loads(f"value = {value}")
        return value
    if value.startswith("[") and value.endswith("]"):
        return f"[{', '.join(_as_toml(item.strip()) for item in value[1:-1].split(','))}]"
    return value if not value or value.startswith(("[", "{", '"', "'")) else toml_text(value)
