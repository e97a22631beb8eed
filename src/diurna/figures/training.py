"""How a fit went: errors by epoch, and the search for the number of profile groups."""

import math

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullFormatter

from diurna.core.channels import describe_channel
from diurna.figures.canvas import (
    GREY,
    PALE,
    Chart,
    line_style,
    panels,
    shared_legend,
    short,
    styled,
    title_lines,
)

# Colours and dashes repeat together after twelve lines.
MOST_LINES, MOST_POINTS, MOST_MODELS = 12, 400, 4
# Errors that span this ratio get a logarithmic axis, on which the end of the training can still be read.
WIDE_RATIO = 10
LEGEND_LETTERS = 120


@styled()
def plot_encoder_loss(curves: pd.DataFrame, lines: str) -> Chart:
    """A panel for each `channel`, with a line for each value of the column `lines`.

    If an epoch has more steps in one line than in another, as with more training days, the axis counts steps.
    """
    by_steps = curves[curves["epoch"] == 1].groupby("channel")["steps"].nunique().max() > 1
    words = curves["channel"].map(lambda channel: describe_channel(channel).words)
    return _errors(curves, words, lines, "steps" if by_steps else "epoch", "Squared error")


@styled()
def plot_lstm_loss(curves: pd.DataFrame, lines: str) -> Chart:
    """A panel for each `label`, with a line for each value of the column `lines`."""
    return _errors(curves, curves["label"], lines, "epoch", "Mean absolute error")


def _errors(curves: pd.DataFrame, titles: pd.Series, lines: str, along: str, measure: str) -> Chart:
    names = [] if lines == "label" else list(curves[lines].unique()[:MOST_LINES])
    columns = min(4, LEGEND_LETTERS // (max((len(short(name, 70)) for name in names), default=0) + 10))
    legend_lines = math.ceil(len(names) / columns) if len(names) > 1 else 0
    figure, grid = panels(titles.nunique(), 3, 1.7, left_in=0.8, legend=legend_lines)
    drawn = {}
    for axes, (title, panel) in zip(grid, curves.groupby(titles, sort=False), strict=True):
        for at, name in enumerate(names or [title]):
            if len(rows := panel[panel[lines] == name].dropna(subset="error")):
                shown, best = _thinned(rows), rows.iloc[rows["error"].argmin()]
                (drawn[name],) = axes.plot(shown[along], shown["error"], linewidth=1.2, **line_style(at))
                axes.plot(best[along], best["error"], "o", color=line_style(at)["color"])
        axes.set(title=title_lines(title, 30, 1), xlabel="Training steps" if along == "steps" else "Epoch")
        axes.set_ylabel(measure)
        axes.locator_params(axis="x", integer=True)
        if 0 < WIDE_RATIO * panel["error"].min() < panel["error"].max():
            _logarithmic(axes)
    if legend_lines:
        labels = [short(name, 70) for name in drawn]
        figure.legend(list(drawn.values()), labels, loc="upper right", ncols=columns, handlelength=2.5)
    return figure


@styled()
def plot_loss_and_accuracy(curves: pd.DataFrame, models: str) -> Chart:
    """For the first values of the column `models`, the loss and the accuracy on the training and the test part."""
    shown = list(curves.groupby(models, sort=False))[:MOST_MODELS]
    figure, grid = panels(2 * len(shown), 2, 1.2, left_in=0.8, legend=True)
    for (name, rows), loss_axes, accuracy_axes in zip(shown, grid[::2], grid[1::2], strict=True):
        best, thinned = rows.iloc[rows["test_accuracy"].argmax()], _thinned(rows)
        for axes, measure in ((loss_axes, "loss"), (accuracy_axes, "accuracy")):
            for at, part in enumerate(("training", "test")):
                label = f"{part.capitalize()} part"
                axes.plot(thinned["epoch"], thinned[f"{part}_{measure}"], label=label, linewidth=1.2, **line_style(at))
            axes.plot(best["epoch"], best[f"test_{measure}"], "o", color=line_style(1)["color"])
            axes.set(xlabel="Epoch", ylabel=measure.capitalize())
            axes.locator_params(axis="x", integer=True)
        loss_axes.set_title(short(name, 90))
        accuracy_axes.axhline(0.5, color=PALE, linewidth=1, zorder=0)
    shared_legend(figure)
    return figure


@styled()
def plot_silhouettes(scores: pd.DataFrame) -> Chart:
    """The `silhouette` and the `optimistic` one for each number of `groups`, with a dot on the one `chosen`."""
    figure, (axes,) = panels(1, height_in=1.9, left_in=0.8, legend=True)
    for at, (column, label) in enumerate({"silhouette": "Silhouette", "optimistic": "Optimistic"}.items()):
        known = scores.dropna(subset=column)
        axes.plot(known["groups"], known[column], label=label, **line_style(at))
    chosen = scores[scores["chosen"]]
    axes.plot(chosen["groups"], chosen["silhouette"], "o", color=line_style(0)["color"], markersize=6)
    axes.axhline(0, color=GREY, linewidth=0.5, zorder=0)
    axes.set(title="Groups of like profiles", xlabel="Number of groups", ylabel="Mean silhouette")
    axes.locator_params(axis="x", nbins=10, integer=True)
    shared_legend(figure)
    return figure


def _thinned(rows: pd.DataFrame) -> pd.DataFrame:
    """Evenly spaced rows, which end on the last."""
    step = math.ceil(len(rows) / MOST_POINTS)
    return rows.iloc[(len(rows) - 1) % step :: step]


def _logarithmic(axes: Axes) -> None:
    axes.set_yscale("log")
    axes.yaxis.set(major_locator=LogLocator(subs=(1, 3)), minor_formatter=NullFormatter())
    axes.yaxis.set_major_formatter("{x:g}")
