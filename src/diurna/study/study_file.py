"""Where a study's settings and data lie. A study is named by its folder, or by its settings file."""

import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from diurna.core.errors import DiurnaError, refuse_broken_link
from diurna.core.storage import user_path
from diurna.readers.tables.text import decode
from diurna.settings import Overrides, Settings, make_settings, merge, read_toml, refuse_misplaced
from diurna.settings.study import SourceSettings, StudySettings
from diurna.study.received import is_served


def is_study(path: Path | str, overrides: Overrides | None = None) -> bool:
    path = user_path(path)
    given = _legible_part(path).keys() | merge(overrides or {}).keys()
    has_parts = settings_file(path).is_file() or has_recordings(path) or is_served(path)
    return _is_settings_file(path) or has_parts or not given.isdisjoint(["sources", "folder"])


def has_recordings(folder: Path) -> bool:
    return any((folder / name).is_dir() for name in ("recordings", "Recordings", "RECORDINGS"))


def _is_settings_file(path: Path) -> bool:
    return path.suffix.lower() == ".toml" and not path.is_dir()


def settings_file(path: Path) -> Path:
    return path if _is_settings_file(path) else path / "study.toml"


def home_folder(path: Path) -> Path:
    """The folder that the relative paths in a study's settings start from."""
    return path.parent if _is_settings_file(path) else path


def data_folder(path: Path, settings: StudySettings) -> Path:
    return home_folder(path) / user_path(settings.folder or "")


def study_inputs(path: Path, overrides: Overrides | None) -> list[Path]:
    """The places that nothing may be written into, even while the settings have a mistake."""
    return [path, data_folder(path, sound_settings(path, overrides or {}))]


def study_settings(path: Path, overrides: Overrides, source: str = "settings") -> Settings:
    """study.toml with `overrides` laid over it. A mistake is blamed on the file, or else on `source`."""
    toml = settings_file(path)
    refuse_broken_link(toml)
    if not toml.is_file() and (misnamed := [*path.glob("Study.toml"), *path.glob("study.toml.txt")]):
        raise DiurnaError(f"{misnamed[0]} would not be read. Rename it to study.toml.")
    own = read_toml(toml) if toml.is_file() else {}
    refuse_misplaced(own, toml.name)
    make_settings(own, source=toml.name)
    return make_settings(own, _from_here(overrides), source=source)


def _from_here(overrides: Overrides) -> dict[str, Any]:
    """A folder that is given with a command starts from where the command runs."""
    given = merge(overrides)
    if isinstance(given.get("folder"), str | Path):
        given["folder"] = str(user_path(given["folder"]).absolute())
    return given


def sound_settings(path: Path, overrides: Overrides) -> StudySettings:
    """The settings on how tables are read, without the lines and values that are wrong."""
    given = [*_one_by_one(_legible_part(path)), *_one_by_one(_from_here(overrides))]
    on_tables = (setting for setting in given if setting.keys().isdisjoint(["people", "channels", "ratings"]))
    return StudySettings.model_validate(_those_accepted(StudySettings, on_tables))


def _those_accepted(section: type[BaseModel], settings: Iterable[dict[str, Any]]) -> dict[str, Any]:
    sound: dict[str, Any] = {}
    for setting in settings:
        with suppress(ValidationError):
            section.model_validate(merge(sound, setting))
            sound = merge(sound, setting)
    return sound


def _legible_part(path: Path) -> dict[str, Any]:
    """What the settings file says without its lines that are no TOML."""
    lines: list[str] = []
    with suppress(OSError):
        near = [path] if _is_settings_file(path) else [*path.glob("[sS]tudy.toml"), *path.glob("study.toml.txt")]
        for file in near[:1]:
            lines = (decode(file.read_bytes(), None, 2**20) or "").splitlines()
    while lines:
        try:
            return tomllib.loads("\n".join(lines))
        except tomllib.TOMLDecodeError as error:
            line = re.search(r"line (\d+)", str(error))
            del lines[min(int(line[1]), len(lines)) - 1 if line else -1]
    return {}


def _one_by_one(settings: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    for key, value in settings.items():
        if key == "questionnaires" and isinstance(value, Mapping):  # A declaration is sound only as a whole.
            yield from ({key: {name: own}} for name, own in value.items())
        elif key == "sources" and isinstance(value, list):
            yield {key: [sound for own in value if "files" in (sound := _sound_source(own))]}
        else:
            yield from ({key: own} for own in (_one_by_one(value) if isinstance(value, Mapping) else [value]))


def _sound_source(given: Any) -> dict[str, Any]:
    settings = merge(given) if isinstance(given, Mapping | SourceSettings) else {}
    sound = _those_accepted(SourceSettings, _one_by_one(settings))
    # Where it is not clear what a source feeds, it may hold a questionnaire.
    is_unclear = "table" not in sound and isinstance(given, Mapping) and "table" in given
    return sound | {"table": "assessments"} if is_unclear else sound
