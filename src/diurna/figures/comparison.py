"""Variants side by side: their errors, each person's change, and the accuracies of Li et al.'s protocol."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from diurna.figures.canvas import (
    BLUE,
    GREY,
    INK,
    PALE,
    VERMILION,
    WIDTH_IN,
    Chart,
    dot_style,
    panels,
    shared_legend,
    short,
    styled,
    title_lines,
)

MOST_ROWS, LONGEST_NAME = 80, 72
LETTER_IN, ROW_IN, GAP_IN = 0.062, 0.24, 0.35
PROTOCOL_NAMES = {
    "sound": "Epoch chosen in training",
    "best_epoch": "Best epoch (optimistic)",
    "best_epoch_shuffled": "Best epoch, labels shuffled",
}


@styled()
def plot_scores(scores: pd.DataFrame, pairs: pd.DataFrame) -> Chart:
    """Each variant's `error`, and its `difference` from the first. Of very many, the first and the lowest are shown."""
    first = scores["variant"].iloc[0]
    shown = scores[(scores["variant"] == first) | (scores["error"].rank(method="first") < MOST_ROWS)]
    figure, grid = _named_rows(list(shown["variant"]), 2 if len(pairs) else 1)
    _intervals(grid[0], shown, "error")
    grid[0].set_title(title_lines(scores["measure"].iloc[0]))
    if len(pairs):
        _intervals(grid[1], pairs[pairs["first"] == first].set_index("second").reindex(shown["variant"]), "difference")
        grid[1].axvline(0, color=GREY, linewidth=1, zorder=0)
        grid[1].set(title="Less the first variant's", xlabel="Below zero is better")
    return figure


@styled()
def plot_changes(by_person: pd.DataFrame) -> Chart:
    """How far people's errors fell or rose from the first column to the second (Li & Sano's figure 7)."""
    changes = (by_person.iloc[:, 1] - by_person.iloc[:, 0]).dropna()
    figure, (axes,) = panels(1, height_in=1.3, left_in=0.8, legend=True)
    edges = np.linspace(-1, 1, 25) * (changes.abs().max() or 1)
    for label, colour, own in (("Lower", BLUE, changes[changes < 0]), ("Higher", VERMILION, changes[changes > 0])):
        axes.hist(own, edges.tolist(), color=colour, rwidth=0.92, label=f"{label} for {len(own)} of {len(changes)}")
    axes.set(title="Each person's change", xlabel="The second variant's error less the first's", ylabel="People")
    axes.locator_params(axis="y", integer=True)
    shared_legend(figure)
    return figure


@styled()
def plot_protocol(protocol: pd.DataFrame) -> Chart:
    """For each `name`, the mean accuracy by each way of choosing the epoch."""
    shown = protocol.head(MOST_ROWS)
    figure, (axes,) = _named_rows(list(shown["name"]), 1, legend=True)
    for at, (column, label) in enumerate(PROTOCOL_NAMES.items()):
        axes.plot(shown[column], range(len(shown)), label=label, markersize=5, alpha=0.85, **dot_style(at))
    axes.axvline(0.5, color=GREY, linewidth=1, zorder=0)
    axes.set_xlabel("Accuracy on balanced 7:3 splits")
    shared_legend(figure)
    return figure


def _named_rows(names: Sequence[str], columns: int, legend: bool = False) -> tuple[Chart, list[Axes]]:
    """Panels side by side that share their rows, with the names once on the left."""
    labels = [short(name, LONGEST_NAME) for name in names]
    figure, grid = panels(columns, columns, ROW_IN * (len(labels) + 0.5), legend=legend)
    left_in = 0.25 + LETTER_IN * max(map(len, labels))
    cell_in = (WIDTH_IN - left_in) / columns
    for at, axes in enumerate(grid):
        _, bottom, _, height = axes.get_position().bounds
        axes.set_position(((left_in + at * cell_in) / WIDTH_IN, bottom, (cell_in - GAP_IN) / WIDTH_IN, height))
        axes.set_yticks(range(len(labels)), [""] * len(labels) if at else labels, color=INK, fontsize=8.5)
        axes.set_ylim(len(labels) - 0.4, -0.6)
        axes.grid(axis="y", color=PALE, linewidth=0.4)
        axes.tick_params(axis="y", length=0)
        axes.spines["left"].set_visible(False)
    return figure, grid


def _intervals(axes: Axes, rows: pd.DataFrame, column: str) -> None:
    axes.hlines(range(len(rows)), rows["low"], rows["high"], color=BLUE, linewidth=1.5, zorder=3)
    axes.plot(rows[column], range(len(rows)), markersize=5, zorder=3, **dot_style(0))
