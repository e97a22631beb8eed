"""Every setting, with its default. A preset is a set of settings, never a second implementation."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, TypeVar

from pydantic import NonNegativeInt, ValidationError

from diurna.core.errors import DiurnaError
from diurna.settings.affect import PAPER_AFFECT, AffectSettings
from diurna.settings.alerts import AlertSettings
from diurna.settings.autoencoder import PAPER_AUTOENCODER, AutoencoderSettings
from diurna.settings.beats import PAPER_BEATS, BeatSettings
from diurna.settings.forecast import PAPER_FORECAST, ForecastSettings
from diurna.settings.screen import PAPER_SCREEN, ScreenSettings
from diurna.settings.section import Section
from diurna.settings.study import StudySettings
from diurna.settings.wrist import PAPER_WRIST, WristSettings

AnySection = TypeVar("AnySection", bound=Section)

PAPER = {
    "wrist": PAPER_WRIST,
    "beats": PAPER_BEATS,
    "autoencoder": PAPER_AUTOENCODER,
    "forecast": PAPER_FORECAST,
    "affect": PAPER_AFFECT,
    "screen": PAPER_SCREEN,
}


class Settings(StudySettings):
    """All of `study.toml`."""

    preset: Literal["default", "paper"] = "default"
    """With "paper", settings start from the published ones."""
    seed: NonNegativeInt = 0
    """The same seed gives the same results."""
    wrist: WristSettings = WristSettings()
    beats: BeatSettings = BeatSettings()
    autoencoder: AutoencoderSettings = AutoencoderSettings()
    forecast: ForecastSettings = ForecastSettings()
    affect: AffectSettings = AffectSettings()
    screen: ScreenSettings = ScreenSettings()
    alerts: AlertSettings = AlertSettings()


def make_settings(*layers: Mapping[str, Any], source: str = "settings") -> Settings:
    """Settings from nested mappings laid over their preset. Later layers win; `source` names them in errors."""
    chosen = merge(*layers)
    return validated(Settings, merge(PAPER, chosen) if chosen.get("preset") == "paper" else chosen, source)


def validated(kind: type[AnySection], content: Mapping[str, Any], source: str) -> AnySection:
    try:
        return kind.model_validate(content)
    except ValidationError as error:
        raise DiurnaError(f"{source}: {'; '.join(map(_explain, error.errors()))}.") from None


def _explain(problem: Mapping[str, Any]) -> str:
    key = ".".join(map(str, problem["loc"]))
    if problem["type"] == "extra_forbidden":
        return f"there is no setting '{key}'. Check its spelling against docs/settings.md"
    cure = str(problem["msg"]).removeprefix("Value error, ").rstrip(".")
    return f"{key} is {problem['input']!r}. {cure}" if key else cure


def merge(*layers: Mapping[str, Any]) -> dict[str, Any]:
    """Nested mappings as one, key by key. Later layers win."""
    merged: dict[str, Any] = {}
    for layer in layers:
        for key, value in layer.items():
            both_tables = isinstance(value, Mapping) and isinstance(merged.get(key), Mapping)
            merged[key] = merge(merged[key], value) if both_tables else value
    return merged


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise DiurnaError(f"{path} is not valid TOML: {error}. Put text in quotes and save it as UTF-8.") from None
