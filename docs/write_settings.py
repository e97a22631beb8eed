"""Write docs/settings.md from the settings' own definitions, and the end of docs/features.md from the catalogue.

Usage: python docs/write_settings.py
"""

import ast
import inspect
import json
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import get_args

from diurna.features.catalogue import Catalogue, Feature, days, hours
from diurna.features.day_grid import MOVEMENT_UNITS
from diurna.settings import Settings, make_settings
from diurna.settings.section import Section
from diurna.settings.service_labels import LABELS
from diurna.settings.study import SourceSettings, TableSettings, TripSettings

SETTINGS, FEATURES = (Path(__file__).with_name(name) for name in ("settings.md", "features.md"))
OPENING = """# Settings

Settings go in `study.toml`. They override the preset. `--set forecast.days=1` on the command line overrides them in
turn, and so does `settings={"forecast": {"days": 1}}` or a [`diurna.Settings`](python.md#settings) in Python.
`--set` needs no quotation marks around text, as in `--set affect.sensors=[beats,pulse]`. Text that looks like a number
or a date does, as in `--set 'folder="2024"'`.
A misspelt key is an error. The column "paper" gives the value under `preset = "paper"` where it differs.

| environment variable | meaning |
|---|---|
| `DIURNA_CACHE` | the cache's folder, in place of the system's (`~/.cache/diurna` on Linux) |
| `DIURNA_JOBS` | the most [processes](python.md#long-jobs), in place of one for each core; 1 starts no others |
| `DIURNA_LINK` | the participant's link, for `diurna upload` |
| `DIURNA_SMTP_PASSWORD` | the password for the service's mail server |
"""
MARK = "<!-- The rest of this page is written by docs/write_settings.py. -->\n"
HEADINGS = {"day": "Day features", "hour": "Hourly series", "window": "Windows"}
# These are described in the row of the setting that holds them.
INLINE = (TableSettings, TripSettings)


def row(*cells: str) -> str:
    return "| " + " | ".join(" ".join(cell.split()).replace("|", "\\|") for cell in cells) + " |"


def shown(value: object) -> str:
    return "" if value in (None, "", {}, (), []) else f"`{json.dumps(value, default=str)}`"


def docstrings(section: type[Section]) -> dict[str, str]:
    """The text under each setting. Pydantic can read it too, but would then do so at the start of every command."""
    found = {}
    for base in reversed(section.__mro__[: section.__mro__.index(Section)]):
        for field, text in pairwise(ast.parse(inspect.getsource(base)).body[0].body):
            if isinstance(field, ast.AnnAssign) and isinstance(text, ast.Expr):
                found[field.target.id] = text.value.value
    return found


def tables(default: Section, paper: Section, path: tuple[str, ...] = ()) -> Iterator[str]:
    heading = "`[[sources]]`" if isinstance(default, SourceSettings) else f"`[{'.'.join(path)}]`"
    yield f"\n## {heading if path else 'Top level'}\n"
    yield "| setting | default | paper | meaning |\n|---|---|---|---|"
    inner, meanings = [], docstrings(type(default))
    for name, field in type(default).model_fields.items():
        value, published, entry = getattr(default, name), getattr(paper, name), get_args(field.annotation)[-1:]
        if isinstance(value, Section):
            inner.append((value, published, (*path, name)))
        elif entry and isinstance(entry[0], type) and issubclass(entry[0], Section) and entry[0] not in INLINE:
            inner.append((entry[0](), entry[0](), (*path, name, "<name>")))
        elif not (isinstance(default, SourceSettings) and name in TableSettings.model_fields):
            yield row(f"`{name}`", shown(value), shown(published) if published != value else "", meanings[name])
    for table in inner:
        yield from tables(*table)


def label_table() -> Iterator[str]:
    yield "\n## `[service.labels]`\n\n| label | default |\n|---|---|"
    yield from (row(f"`{name}`", words) for name, words in LABELS.items())


def stands_for_its_like(feature: Feature) -> bool:
    """Of the features that repeat for each channel, period or number, one is listed."""
    if feature.family == "learned":
        return (feature.channel, feature.statistic) == ("CHANNEL", "1")
    if feature.family == "channels" and feature != hours.ACCELERATION_CHANGE:
        return (feature.channel, feature.period) == ("CHANNEL", "")
    return feature.period in ("", "3h_10h") and (feature.family != "rhythm" or feature.channel == "activity")


def feature_tables() -> Iterator[str]:
    catalogue = Catalogue(["CHANNEL"], [hours.affect("p_aroused", "probability of “aroused”", "individual")])
    for table, heading in HEADINGS.items():
        yield f"\n### {heading}\n\n| name | family | unit | meaning |\n|---|---|---|---|"
        listed = [feature for feature in catalogue if feature.table == table and stands_for_its_like(feature)]
        for one in sorted(listed, key=lambda feature: feature.family):
            defined = one.definition and one.family not in ("wrist", "affect")
            yield row(f"`{one.name}`", one.family, one.unit, f"{one.words}: {one.definition}" if defined else one.words)
        if table == "day":
            units = ", ".join(f"{unit:g} for `{channel}`" for channel, unit in MOVEMENT_UNITS.items())
            yield f"\n{days.RHYTHM_TERMS} `log_unit` is {units}."


def pages() -> dict[Path, str]:
    by_hand = FEATURES.read_text(encoding="utf-8").partition(MARK)[0]
    return {
        SETTINGS: OPENING + "\n".join([*tables(Settings(), make_settings({"preset": "paper"})), *label_table()]) + "\n",
        FEATURES: by_hand + MARK + "\n".join(feature_tables()) + "\n",
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
