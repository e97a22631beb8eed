"""From templates to one offline page. Whatever reaches a template is escaped, unless it is a figure."""

import itertools
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from diurna.core.storage import written_whole
from diurna.core.version import __version__
from diurna.core.wording import counted, listed, sentence_case
from diurna.figures.attempts import attempt
from diurna.report.numbers import Numeral, day, interval, number, percent

NOTICE = Markup('<p class="notice">{}</p>')

# A table's rows, each with its cells by the column's heading.
Rows = list[dict[str, Any]]


def write_page(template: str, path: Path, **content: Any) -> None:
    with written_whole(path) as draft:
        # A file's name can hold bytes that are no text.
        draft.write_text(re.sub(r"\n\n+", "\n", _render(template, content)), encoding="utf-8", errors="replace")


def render_part(template: str, **content: Any) -> Markup:
    """A part of a page, to be given to `write_page`."""
    return _part(lambda: _render(template, content))


def _render(template: str, content: dict[str, Any]) -> Markup:
    names = (f"{template} {number}" for number in itertools.count())

    def svg(plot: Callable[..., Any], *arguments: Any) -> Markup:
        return attempt("A figure", lambda: Markup(plot(*arguments).to_svg(next(names))), NOTICE.format)

    return Markup(_environment().get_template(template).render(svg=svg, part=_part, **content))


def _part(caller: Callable[[], Markup]) -> Markup:
    return attempt("A part of the report", caller, NOTICE.format)


def write_page_or_summary(write: Callable[[Any, Path], None], results: Any, path: Path) -> None:
    """If the page as a whole fails, the sentences of `results.summary()` take its place."""
    attempt(
        "The full report",
        lambda: write(results, path),
        lambda failure: write_page("summary.html", path, failure=failure, sentences=results.summary()),
    )


def cells(rows: Rows) -> tuple[list[tuple[str, bool]], list[tuple[str, ...]]]:
    """Each column's heading and whether it holds figures, and each row as text. Empty columns are left out."""
    headings = [heading for heading in (rows[0] if rows else ()) if any(row[heading] != "" for row in rows)]
    columns = [[_cell(row[heading]) for row in rows] for heading in headings]
    figures = [all(isinstance(cell, Numeral) for cell in column if cell) for column in columns]
    return list(zip(headings, figures, strict=True)), list(zip(*columns, strict=True))


def _cell(value: Any) -> str:
    if isinstance(value, pd.Timestamp):
        return day(value)
    text = value if isinstance(value, str) else number(value, 0 if isinstance(value, int) else None)
    return Numeral(text.replace("-", "−")) if isinstance(text, Numeral) else text


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("diurna.report"),
        autoescape=True,
        undefined=StrictUndefined,
    )
    filters = (cells, counted, day, interval, listed, number, percent, sentence_case)
    environment.filters |= {function.__name__: function for function in filters}
    environment.globals["version"] = __version__
    return environment
