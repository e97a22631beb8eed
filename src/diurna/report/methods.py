"""What the methods paragraph needs to know, and every setting that was used."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from diurna.core.channels import ACCELERATION, BEAT_CHANNELS, plain_channel
from diurna.report.rendering import Rows
from diurna.settings import Settings
from diurna.tasks.results import StudyResults

MOST_SIGNALS = 12


def recorded_signals(results: StudyResults) -> tuple[list[str], set[str]]:
    """The signals in words, and which of "conductance" and "beats" were recorded raw, and so cleaned here."""
    files = [file for person in results.features.study.people.index for file in results.features.person(person).files]
    channels = {channel for file in files for channel, *_ in file.chunks}
    names = ("acc_g" if name in ACCELERATION else name for name in sorted(channels))
    words = list(dict.fromkeys(plain_channel(name)[0] for name in names))
    if len(words) > MOST_SIGNALS:
        words = [*words[: MOST_SIGNALS - 2], f"{len(words) - MOST_SIGNALS + 2} other signals"]
    raw = {
        "conductance": any(file.steps_s.get("eda_us", 60) <= 1 for file in files),
        "beats": not channels.isdisjoint(BEAT_CHANNELS),
    }
    return words, {kind for kind, found in raw.items() if found}


def settings_table(settings: Settings) -> Rows:
    """Those that differ from the defaults come first."""
    defaults = dict(flatten(Settings().model_dump(mode="json")))
    rows = [
        {
            "Setting": name,
            "Value": value,
            "Default, if other": "" if defaults.get(name) == value else defaults.get(name, "unset"),
        }
        for name, value in flatten(settings.model_dump(mode="json", exclude={"service"}))
    ]
    return sorted(rows, key=lambda row: not row["Default, if other"])


def flatten(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for name, value in values.items():
        if isinstance(value, Mapping):
            yield from flatten(value, f"{prefix}{name}.")
        elif value is not None:
            yield prefix + name, json.dumps(value, ensure_ascii=False)
