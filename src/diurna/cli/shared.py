"""What all commands share: the study and its settings as they are given, and the last lines that are printed."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import typer

StudyFolder = Annotated[Path, typer.Argument(metavar="STUDY", help="A study folder, or its settings file.")]
Assignments = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Any setting of study.toml. May be repeated.")
]


def given_settings(assignments: list[str] | None, **options: Any) -> dict[str, Any]:
    from diurna.settings import merge
    from diurna.settings.assignments import read_assignment

    given = {name: value for name, value in options.items() if value is not None}
    return merge(given, *map(read_assignment, assignments or []))


def finish(sentences: Iterable[str], written: Path) -> None:
    print(*sentences, f"Written: {written}", sep="\n")
