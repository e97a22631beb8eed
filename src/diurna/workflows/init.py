"""A draft of study.toml for a folder as it is."""

import json
import re
import textwrap
from collections.abc import Iterator
from datetime import date
from pathlib import Path

from diurna.core.errors import DiurnaError, explaining_machine_faults
from diurna.core.patterns import FIELD
from diurna.core.progress import step
from diurna.core.storage import user_path
from diurna.core.wording import legible, toml_key, toml_text
from diurna.study.draft.source import Draft
from diurna.study.draft.study import StudyDraft, draft_study

OPENING = (
    "A draft by 'diurna init'. Answer each QUESTION, since it can change a result. Then check it with "
    "'diurna inspect' and this file's path. docs/sources.md explains the settings."
)


@explaining_machine_faults()
@step("Drafting study.toml")
def init(folder: str | Path) -> str:
    """Draft a study.toml for a folder of files, as they were published or collected. Nothing is written.

    Parameters
    ----------
    folder : str or Path
        The data's folder. The start of one file of each kind is read.

    Returns
    -------
    str
        The draft, which may be saved anywhere. Its comments say what each group of files and each column was taken
        for. A guess that could change a result is marked QUESTION, and so are the files that it leaves out.

    Examples
    --------
    >>> import pathlib, tempfile, tomllib
    >>> import diurna
    >>> folder = pathlib.Path(tempfile.mkdtemp())
    >>> _ = (folder / "diary.csv").write_text("ID,Day,Mood\\na,2024-03-01,4\\na,2024-03-02,2\\nb,2024-03-01,5\\n")
    >>> tomllib.loads(diurna.init(folder))["sources"]
    [{'files': 'diary.csv', 'table': 'reports', 'columns': {'person': 'ID', 'date': 'Day'}, 'keep': ['Mood']}]
    """
    folder = user_path(folder)
    if not folder.is_dir():
        raise DiurnaError(f"{folder} is no folder. Name the one that holds the study's files, unpacked.")
    study = draft_study(folder)
    if not study.sources and not study.left_out:
        raise DiurnaError(f"{folder} holds no files of data.")
    lines = [*_top_level(study, folder), *(line for draft in study.sources for line in _source(draft))]
    return legible("\n".join(lines)) + "\n"


def _top_level(study: StudyDraft, folder: Path) -> Iterator[str]:
    yield from _comment(OPENING)
    yield _line("folder", folder.absolute().as_posix())
    if study.in_utc:
        yield from _comment("QUESTION: Where did the study take place? Some times are in UTC, and days need the zone.")
        yield "# " + _line("timezone", "America/Chicago")
    else:
        yield from _comment("QUESTION: Are all times on each person's own clock? With UTC here, they stay as written.")
        yield _line("timezone", "UTC")
    used = [draft for draft in study.sources if not draft.is_suggestion]
    yield from (
        _line(key, value, is_path=True)
        for key, value in {k: v for own in used for k, v in own.top_level.items()}.items()
    )
    if ratings := {name: rating for draft in used for name, rating in draft.ratings.items()}:
        yield ""
        yield from _comment(
            "QUESTION: What is each rating's scale, and which end is bad? These are guesses from its answers and its "
            'name. Alerts need bad = "high" or "low". Once any rating is declared, only the declared ones are used.'
        )
        diaries = [draft.ratings for draft in used if draft.settings.get("table") == "reports"]
        is_plain = all(own and all(answers.fill_a_usual_scale for answers in own.values()) for own in diaries)
        for name, answers in ratings.items():
            rating = {"range": answers.scale} | ({"bad": answers.bad} if answers.bad else {})
            yield "# " * (not is_plain) + f"ratings.{_line(name, rating)}"
    if study.left_out:
        yield ""
        yield from _comment(
            "QUESTION: Are any of these files needed? To read one, take it off this list and give it a source."
        )
        yield "ignore_files = ["
        for pattern, reason in study.left_out.items():
            yield from ("    " + line for line in _comment(reason))
            yield f"    {_value(FIELD.sub('*', pattern))},"
        yield "]"


def _source(draft: Draft) -> Iterator[str]:
    yield ""
    yield from _comment(" ".join(draft.remarks))
    for question in draft.questions:
        yield from _comment(f"QUESTION: {question}")
    settings = {
        key: value for key, value in draft.settings.items() if value != {} and (key, value) != ("table", "recordings")
    }
    settings["files"] = settings["files"][0] if len(settings["files"]) == 1 else settings["files"]
    for line in ["[[sources]]", *(_line(key, value) for key, value in settings.items())]:
        yield "# " * draft.is_suggestion + line


def _comment(text: str) -> list[str]:
    """A name from the data cannot end the comment."""
    return textwrap.wrap(re.sub(r"[\x00-\x1f\x7f]", " ", text), 116, initial_indent="# ", subsequent_indent="# ")


def _line(key: str, value: object, *, is_path: bool = False) -> str:
    return f"{'.'.join(map(toml_key, key.split('.') if is_path else [key]))} = {_value(value)}"


def _value(value: object) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(_line(key, own) for key, own in value.items()) + " }"
    if isinstance(value, list):
        return "[" + ", ".join(map(_value, value)) + "]"
    if isinstance(value, str):
        return toml_text(value)
    return value.isoformat() if isinstance(value, date) else json.dumps(value)
