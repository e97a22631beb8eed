"""How a result shows itself in a notebook."""

from collections.abc import Iterable
from html import escape
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from diurna.figures.canvas import Chart

# Notebooks read text between dollar signs as a formula, except inside these classes.
OPENING = '<div class="tex2jax_ignore mathjax_ignore" style="max-width: 56rem">'


def notebook_html(sentences: Iterable[str], charts: Iterable["Chart"] = ()) -> str:
    paragraphs = [f"<p>{escape(sentence)}</p>" for sentence in sentences]
    drawings = [chart.to_svg(str(number)) for number, chart in enumerate(charts)]
    return "".join([OPENING, *paragraphs, *drawings, "</div>"])
