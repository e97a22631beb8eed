"""Settings as the command line gives them, each like `--set forecast.days=1`."""

import tomllib
from typing import Any

from diurna.core.errors import DiurnaError
from diurna.core.wording import toml_text


def read_assignment(assignment: str) -> dict[str, Any]:
    key, equals, value = assignment.partition("=")
    try:
        return tomllib.loads(key + equals + _as_toml(value.strip()))
    except tomllib.TOMLDecodeError:
        raise DiurnaError(f"--set {assignment} is no line of TOML. Write it like --set seed=1.") from None


def _as_toml(value: str) -> str:
    """A shell strips quotation marks, so whatever is no value of TOML is text, also in a list."""
    try:
        tomllib.loads(f"value = {value}")
    except tomllib.TOMLDecodeError:
        if value.startswith("[") and value.endswith("]"):
            return f"[{', '.join(_as_toml(item.strip()) for item in value[1:-1].split(','))}]"
        return value if value.startswith("{") else toml_text(value)
    return value
