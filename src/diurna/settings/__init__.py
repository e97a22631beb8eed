"""Every setting, with its default. A preset is a set of settings, never a second implementation."""

import codecs
import tomllib
from collections.abc import Callable, Mapping
from contextlib import suppress
from itertools import product
from pathlib import Path
from typing import Any, Literal, Self, TypeVar

from pydantic import NonNegativeInt, ValidationError, model_validator

from diurna.core.errors import DiurnaError
from diurna.core.wording import toml_key
from diurna.settings.affect import PAPER_AFFECT, AffectSettings
from diurna.settings.alerts import AlertSettings
from diurna.settings.associations import AssociationSettings
from diurna.settings.autoencoder import PAPER_AUTOENCODER, AutoencoderSettings
from diurna.settings.beats import PAPER_BEATS, BeatSettings
from diurna.settings.forecast import PAPER_FORECAST, ForecastSettings
from diurna.settings.screen import PAPER_SCREEN, ScreenSettings
from diurna.settings.section import Section, SettingsError
from diurna.settings.service import ServiceSettings, asked_ratings
from diurna.settings.study import SourceSettings, StudySettings, TableSettings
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
    """The settings of `study.toml`, checked as you make them. Every function that takes a dictionary takes this too.

    Passed as ``settings``, it overrides only the values that you gave it. All others stay as `study.toml` has them.

    Parameters
    ----------
    **settings
        Any key of `study.toml`, with a dictionary for each table. docs/settings.md lists them, with their defaults.
        A name ends in its unit, as ``day_ends_hour`` does.

    Raises
    ------
    DiurnaError
        For a misspelt key or an impossible value. The message names it.

    Examples
    --------
    >>> import diurna
    >>> settings = diurna.Settings(timezone="America/Chicago", forecast={"days": 3})
    >>> settings
    Settings(timezone='America/Chicago', forecast={'days': 3})
    >>> settings.forecast.days, settings.seed
    (3, 0)
    """

    preset: Literal["default", "paper"] = "default"
    """With "paper", settings start from the published ones."""
    seed: NonNegativeInt = 0
    """The same seed gives the same results."""
    wrist: WristSettings = WristSettings()
    beats: BeatSettings = BeatSettings()
    autoencoder: AutoencoderSettings = AutoencoderSettings()
    forecast: ForecastSettings = ForecastSettings()
    associations: AssociationSettings = AssociationSettings()
    affect: AffectSettings = AffectSettings()
    screen: ScreenSettings = ScreenSettings()
    alerts: AlertSettings = AlertSettings()
    service: ServiceSettings = ServiceSettings()

    @model_validator(mode="after")
    def _questions_have_ranges(self) -> Self:
        for name in self.service.questions.keys() - asked_ratings(self.ratings).keys():
            raise ValueError(f"service.questions.{name} needs a `range` or `yes_no` under [ratings.{toml_key(name)}]")
        return self

    @property
    def people_columns(self) -> list[str]:
        """The columns of people.csv that any setting names."""
        tasks = (self.forecast, self.associations, self.screen, self.affect)
        return [name for task in tasks for name in task.covariates or ()]

    @model_validator(mode="wrap")
    @classmethod
    def _start_from_preset(cls, given: Any, validate: Callable[[Any], Self]) -> Self:
        if not isinstance(given, Mapping) or given.get("preset") != "paper":
            return validate(given)
        settings = validate(merge(PAPER, given))
        _count_as_set(settings, merge(given))
        return settings


# What a caller may pass as `settings`.
Overrides = Settings | Mapping[str, Any]


def _count_as_set(section: Section, given: Mapping[str, Any]) -> None:
    """A preset's values are defaults, so they must not override study.toml as the user's own do."""
    section.model_fields_set.intersection_update(given)
    for name, inner in section:
        if isinstance(inner, Section):
            _count_as_set(inner, given.get(name, {}))


def make_settings(*layers: Overrides, source: str = "settings") -> Settings:
    """Settings from layers over their preset. Later layers win; `source` names them in errors."""
    return validated(Settings, merge(*layers), source)


def validated(kind: type[AnySection], content: Mapping[str, Any], source: str) -> AnySection:
    try:
        return kind.model_validate(content)
    except ValidationError as error:
        raise SettingsError.explaining(error, kind, source) from None


def merge(*layers: Section | Mapping[str, Any]) -> dict[str, Any]:
    """Nested mappings as one, key by key. Later layers win. A settings object gives only what was set in it."""
    merged: dict[str, Any] = {}
    for layer in layers:
        if not isinstance(layer, Mapping | Section):
            raise DiurnaError(f"The settings are {layer!r}. Give a dictionary or a diurna.Settings.")
        for key, value in (layer.model_dump(exclude_unset=True) if isinstance(layer, Section) else layer).items():
            earlier = merged[key] if isinstance(merged.get(key), Mapping) else {}
            merged[key] = merge(earlier, value) if isinstance(value, Mapping | Section) else value
    return merged


def refuse_misplaced(content: Mapping[str, Any], source: str) -> None:
    """A line at the end of a TOML file falls into its last table, and `columns` and `words` take any key."""
    tables, sources = content.get("tables"), content.get("sources")
    spellings = [
        ("", content),
        *((f"tables.{name}.", own) for name, own in (tables.items() if isinstance(tables, Mapping) else ())),
        *(("sources.", own) for own in (sources if isinstance(sources, list) else ())),
    ]
    for (start, spelling), group in product(spellings, ("columns", "words")):
        entries = spelling.get(group) if isinstance(spelling, Mapping) else None
        for key, value in entries.items() if isinstance(entries, Mapping) else ():
            if start and _is_setting(SourceSettings if start == "sources." else TableSettings, key, value):
                cure = f"Move it above the heading [{start}{group}]"
            elif _is_setting(Settings, key, value):
                cure = "It belongs at the top, above the first heading in brackets"
            else:
                continue
            raise SettingsError(f"{source}: {key} is a setting, but stands among the {group}. {cure}.")


def _is_setting(kind: type[Section], key: str, value: Any) -> bool:
    # Any text is a title, and a column may well be called so.
    if key in kind.model_fields and key != "title":
        with suppress(ValidationError):
            return bool(kind.model_validate({key: value}))
    return False


def read_toml(path: Path) -> dict[str, Any]:
    # Windows PowerShell's ">" writes UTF-16.
    is_utf16 = path.read_bytes().startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        return tomllib.loads(path.read_text(encoding="utf-16" if is_utf16 else "utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        cure = 'Put text in straight quotation marks ("), write paths with /, and save the file as UTF-8.'
        raise DiurnaError(f"{path} is not valid TOML: {error}. {cure}") from None
