"""Write docs/settings.md from the settings' own definitions.

Usage: python docs/write_settings.py
"""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import get_args

from diurna.settings import Settings, make_settings
from diurna.settings.section import Section
from diurna.settings.study import TableSettings

PAGE = Path(__file__).with_name("settings.md")
OPENING = """# Settings

Settings go in `study.toml`. They are laid over the preset, and `--set forecast.days=1` on the command line, or
`settings={"forecast": {"days": 1}}` in Python, is laid over them. A misspelt key is an error. The column "paper" gives
the value under `preset = "paper"` where it differs.

| environment variable | meaning |
|---|---|
| `DIURNA_CACHE` | the cache's folder, in place of the system's (`~/.cache/diurna` on Linux) |
| `DIURNA_JOBS` | the number of processes for per-person work, in place of one for each core |
"""


def shown(value: object) -> str:
    return "" if value in (None, {}, (), []) else f"`{json.dumps(value)}`"


def tables(default: Section, paper: Section, path: tuple[str, ...] = ()) -> Iterator[str]:
    yield f"\n## {'`[' + '.'.join(path) + ']`' if path else 'Top level'}\n"
    yield "| setting | default | paper | meaning |\n|---|---|---|---|"
    inner = []
    for name, field in type(default).model_fields.items():
        value, published, entry = getattr(default, name), getattr(paper, name), get_args(field.annotation)[-1:]
        if isinstance(value, Section):
            inner.append((value, published, (*path, name)))
        elif entry and isinstance(entry[0], type) and issubclass(entry[0], Section) and entry[0] is not TableSettings:
            inner.append((entry[0](), entry[0](), (*path, name, "<name>")))
        else:
            meaning = " ".join(field.description.split()).replace("|", "\\|")
            yield f"| `{name}` | {shown(value)} | {shown(published) if published != value else ''} | {meaning} |"
    for table in inner:
        yield from tables(*table)


def page() -> str:
    return OPENING + "\n".join(tables(Settings(), make_settings({"preset": "paper"}))) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
