"""The forest plot of one rating's associations."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from diurna.figures.canvas import COLOURS, GREY, INK, MARKERS, PALE, Chart, panels, short, styled, title_lines
from diurna.figures.captions import lag_name

ROW_IN = 0.38
# Each panel's left edge and width, as shares of the figure.
PLACES = {"within": (0.24, 0.44), "between": (0.72, 0.26)}


@styled()
def plot_effects(tests: pd.DataFrame, names: Mapping[str, str], yes_no: bool) -> Chart:
    """A row for each feature, with its effects at each lag within people, and between people. Findings are filled."""
    features, lags = list(tests["feature"].unique()), sorted(tests["lag_days"][tests["level"] == "within"].unique())
    figure, grid = panels(2, 2, ROW_IN * len(features) * max(1, len(lags) / 3), legend=True)
    unit = "Chance of a yes" if yes_no else f"Points of {short(tests['label'].iloc[0], 20)}"
    styles = {lag: (COLOURS[at % len(COLOURS)], MARKERS[at % len(MARKERS)]) for at, lag in enumerate(lags)}
    for axes, (level, (left, width)) in zip(grid, PLACES.items(), strict=True):
        rows, box = tests[tests["level"] == level], axes.get_position()
        axes.set_position((left, box.y0, width, box.height))
        for lag, own in rows.groupby("lag_days"):
            shift = 0.7 * ((lags.index(lag) + 0.5) / len(lags) - 0.5) if level == "within" else 0
            heights = own["feature"].map(features.index).to_numpy() + shift
            _draw_effects(axes, own, heights, *(styles[lag] if level == "within" else (INK, "o")))
        axes.axvline(0, color=GREY, linewidth=0.8, zorder=0)
        axes.hlines(np.arange(1, len(features)) - 0.5, 0, 1, PALE, linewidth=0.4, transform=axes.get_yaxis_transform())
        axes.set(title=f"{level.capitalize()} people", xlabel=f"{unit} for one SD", ylim=(len(features) - 0.5, -0.5))
        axes.set_yticks([])
        axes.spines["left"].set_visible(False)
        if rows.empty:
            axes.set_xticks([])
            axes.text(0.5, 0.5, "Too little data", transform=axes.transAxes, ha="center", backgroundcolor="white")
        else:
            # One interval from very little data must not squeeze all the others.
            ends = rows[["low", "high"]].abs().max(axis=1)
            reach = 1.08 * max(min(ends.max(), 4 * ends.median()), rows["effect"].abs().max())
            axes.set_xlim(-reach, reach)
    grid[0].set_yticks(range(len(features)), [title_lines(names[feature], 30) for feature in features], color=INK)
    grid[0].tick_params(axis="y", length=0)
    if lags:
        keys = [Line2D([], [], color=colour, marker=marker, mfc="white") for colour, marker in styles.values()]
        words = [lag_name(lag).capitalize() for lag in lags]
        figure.legend(keys, words, loc="upper left", bbox_to_anchor=(PLACES["within"][0] - 0.015, 1), ncols=len(lags))
    return figure


def _draw_effects(axes: Axes, rows: pd.DataFrame, heights: np.ndarray, colour: str, marker: str) -> None:
    found = rows["found"].to_numpy()
    axes.hlines(heights, rows["low"], rows["high"], colour, linewidth=np.where(found, 2.2, 0.9))
    faces = [colour if is_found else "white" for is_found in found]
    axes.scatter(rows["effect"], heights, np.where(found, 36, 16), faces, marker=marker, edgecolors=colour, zorder=3)
