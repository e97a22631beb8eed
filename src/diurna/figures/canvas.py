"""What every figure shares: colours, a grid of panels, and SVG in which text stays text."""

import io
import math
import re
import textwrap
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import tzinfo
from typing import Any

import matplotlib as mpl
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, get_epoch
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from diurna.core.wording import sentence_case

# Okabe and Ito's colours, which stay apart under the common kinds of colour blindness.
COLOURS = "#0072b2", "#d55e00", "#009e73", "#e69f00", "#cc79a7", "#56b4e9"
BLUE, VERMILION = COLOURS[:2]
INK, GREY, PALE = "#1c2733", "#66717e", "#c9d0d8"
DASHES = ("-", "--", "-.", ":")
MARKERS = "os^Dv"
WIDTH_IN = 9.0

STYLE: dict[Any, Any] = {
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans"],
    "text.color": INK,
    "text.parse_math": False,
    "axes.edgecolor": PALE,
    "axes.labelcolor": GREY,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 9.5,
    "axes.titleweight": "bold",
    "axes.titley": 1.0,
    "axes.formatter.useoffset": False,
    "legend.frameon": False,
    "legend.fontsize": 8.5,
    "legend.handlelength": 1.5,
    "lines.linewidth": 1.5,
    "lines.markersize": 4,
    "svg.fonttype": "none",
    **{f"{axis}tick.{name}": value for axis in "xy" for name, value in (("color", PALE), ("labelcolor", GREY))},
}


@contextmanager
def styled() -> Iterator[None]:
    """Diurna's style, whatever the caller's own. Also a decorator. Matplotlib's settings are put back afterwards."""
    defaults = {key: value for key, value in mpl.rcParamsDefault.items() if key != "backend"}
    with mpl.rc_context(defaults | STYLE):
        yield


class Chart(Figure):
    """A Matplotlib figure that shows itself in a notebook without pyplot."""

    @styled()
    def to_svg(self, name: str = "") -> str:
        """An `<svg>` element. Figures on one page need different `name`s, from which their ids are made."""
        text = io.StringIO()
        with mpl.rc_context({"svg.hashsalt": f"diurna {name}"}), warnings.catch_warnings():
            # The browser draws the text, and it has fonts for scripts that Matplotlib's lacks.
            warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
            self.savefig(text, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
        svg = text.getvalue()
        return re.sub(r'<g id="[^"]*"', "<g", re.sub(r"\s*\n\s*", " ", svg[svg.index("<svg") :]))

    def _repr_svg_(self) -> str:
        return self.to_svg()


def panels(
    count: int, columns: int = 3, height_in: float = 2.0, *, left_in: float = 0.65, legend: int = 0
) -> tuple[Chart, list[Axes]]:
    """A grid with fixed margins, which draws several times faster than one that measures its text.

    It leaves room above for so many lines of `legend`.
    """
    rows, columns = max(1, math.ceil(count / columns)), max(1, min(count, columns))
    above, below, right = 0.35, 0.5, 0.22
    cell_width, cell_height = WIDTH_IN / columns, above + height_in + below
    total = rows * cell_height + (0.11 + 0.19 * legend if legend else 0)
    figure = Chart(figsize=(WIDTH_IN, total))
    for at in range(count):
        x, y = at % columns * cell_width + left_in, (rows - 1 - at // columns) * cell_height + below
        axes = figure.add_axes((x / WIDTH_IN, y / total, (cell_width - left_in - right) / WIDTH_IN, height_in / total))
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_locator(MaxNLocator(4, steps=[1, 2, 2.5, 5, 10]))
    return figure, figure.axes


def shared_legend(figure: Chart) -> None:
    """The first panel's legend, above all panels."""
    if any(entries := figure.axes[0].get_legend_handles_labels()):
        figure.legend(*entries, loc="upper right", ncols=len(entries[0]), borderaxespad=0.2)


def date_axis(axes: Axes, most_ticks: int) -> None:
    """Evenly spaced days or months. Matplotlib's own ticks crowd at a month's end, and mark hours in a short span."""
    epoch = pd.Timestamp(get_epoch())  # type: ignore[no-untyped-call]
    first, last = (epoch + pd.Timedelta(hours=round(24 * limit)) for limit in axes.get_xlim())
    days = (last - first).days / most_ticks
    if days > 21:
        ticks = pd.date_range(first.ceil("D"), last, freq=f"{math.ceil(days / 30)}MS")
        axes.set_xticks(ticks, [f"{date:%b %Y}" for date in ticks])
    else:
        step = math.ceil(days) if days <= 4 else 7 * math.ceil(days / 7)
        ticks = pd.date_range(first.floor("D") + pd.Timedelta(days=1), last, freq=f"{step}D")
        axes.set_xticks(ticks, [f"{date.day} {date:%b}" for date in ticks])


def time_axis(axes: Axes, zone: str | tzinfo | None, dated: bool) -> None:
    """Clock times in a zone, or as the device wrote them. A recording that is not `dated` runs in minutes."""
    if dated:
        shown = pd.Timestamp(0, tz=zone or "UTC").tzinfo
        locator = AutoDateLocator(tz=shown, minticks=3)  # type: ignore[no-untyped-call]
        formatter = ConciseDateFormatter(locator, tz=shown)  # type: ignore[no-untyped-call]
        axes.xaxis.set(major_locator=locator, major_formatter=formatter)
    axes.set_xlabel(f"Time ({zone or 'as on the device'})" if dated else "Minutes from the start")


def short(text: object, most: int = 32) -> str:
    """One printable line that fits its place. The end is kept, because that is where ids tend to differ."""
    line = "".join(letter if letter.isprintable() else " " for letter in str(text))
    return line if len(line) <= most else f"{line[: most - most // 3 - 1]}…{line[-(most // 3) :]}"


def title_lines(text: object, width: int = 36, most_lines: int = 2) -> str:
    """Words with a capital, wrapped to fit their place."""
    return textwrap.fill(sentence_case(short(text, 10 * width)), width, max_lines=most_lines, placeholder="…")


def dot_style(at: int) -> dict[str, Any]:
    return {"color": COLOURS[at % len(COLOURS)], "marker": MARKERS[at % len(MARKERS)], "linewidth": 0}


def line_style(at: int) -> dict[str, Any]:
    """Colour and dashes both vary, so that lines can be told apart in black and white."""
    return {"color": COLOURS[at % len(COLOURS)], "linestyle": DASHES[at % len(DASHES)]}
