"""What the forecasters learned: weights, the parts of one forecast, attention, and what learned features mean."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.ticker import PercentFormatter

from diurna.core.channels import describe_channel
from diurna.features.catalogue import Catalogue
from diurna.figures.canvas import (
    BLUE,
    GREY,
    INK,
    PALE,
    VERMILION,
    Chart,
    dot_style,
    line_style,
    panels,
    shared_legend,
    short,
    styled,
    title_lines,
)
from diurna.figures.day_curves import hour_axis

MOST_ROWS, MOST_PEOPLE, MOST_DECODED, MOST_CORRELATED = 8, 150, 6, 12


@styled()
def plot_weights(
    by_person: pd.DataFrame, words: pd.Series, groups: pd.Series | None = None, noun: str = "forecast"
) -> Chart:
    """A dot for each person (row) and each of the first features in `words`. In a large study, a sample of people."""
    words = words.head(MOST_ROWS)
    figure, axes = _worded_rows(list(words), legend=True)
    shown = by_person.sample(min(len(by_person), MOST_PEOPLE), random_state=0)[words.index]
    jitter = np.random.default_rng(0)
    for at, (group, rows) in enumerate([(None, shown)] if groups is None else shown.groupby(groups)):
        heights = np.arange(len(words)) + jitter.uniform(-0.22, 0.22, rows.shape)
        label = "A person" if group is None else f"Group {group}"
        axes.plot(rows.to_numpy().ravel(), heights.ravel(), markeredgewidth=0, alpha=0.55, label=label, **dot_style(at))
    axes.plot(by_person[words.index].mean(), range(len(words)), "|", color=INK, markersize=15, label="Mean")
    axes.set_xlabel(f"Weight: above zero, more of it raises the {noun}")
    shared_legend(figure)
    return figure


@styled()
def plot_contributions(parts: pd.DataFrame) -> Chart:
    """Draw the parts of one forecast as bars. The smallest are added up into one.

    Parameters
    ----------
    parts : pandas.DataFrame
        `words` and `contribution` (in rating points, with no NaN), largest first, as a forecast model's `contributions`
        gives them.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import pandas as pd
    >>> import diurna
    >>> figure = diurna.plot_contributions(pd.DataFrame({"words": ["usual", "steps"], "contribution": [55.0, -8.6]}))
    >>> figure.to_svg().startswith("<svg")
    True
    """
    words, values = list(parts["words"]), list(parts["contribution"])
    if len(words) > MOST_ROWS:
        kept = MOST_ROWS - 1
        words, values = [*words[:kept], f"{len(words) - kept} smaller parts"], [*values[:kept], sum(values[kept:])]
    figure, axes = _worded_rows([*words, "the total"])
    starts, total = np.cumsum([0, *values])[:-1], sum(values)
    colours = [BLUE if value > 0 else VERMILION for value in values]
    bars = axes.barh(range(len(values) + 1), [*values, total], 0.6, [*starts, 0], color=[*colours, INK])
    places = 1 if abs(total) >= 10 else 2
    texts = [*(f"{value:+z.{places}f}" for value in values), f"{total:.{places}f}"]
    for at, (bar, text) in enumerate(zip(bars, texts, strict=True)):
        end = (bar.get_bbox().xmax, at)
        axes.annotate(text.replace("-", "−"), end, (4, 0), textcoords="offset points", va="center")
    axes.use_sticky_edges = False
    axes.margins(x=0.14)
    axes.set_xlabel("Running total")
    return figure


def _worded_rows(words: Sequence[str], legend: bool = False) -> tuple[Chart, Axes]:
    labels = [title_lines(text, 70, 3).splitlines() for text in words]
    lines = max(map(len, labels))
    figure, (axes,) = panels(1, height_in=(0.14 + 0.13 * lines) * len(words), left_in=4.5, legend=legend)
    # Line by line, because in SVG only a single line stays flush right in the reader's own font.
    place: dict[str, Any] = {"xycoords": axes.get_yaxis_transform(), "textcoords": "offset points", "fontsize": 8.5}
    for row, label in enumerate(labels):
        for at, line in enumerate(label):
            axes.annotate(line, (0, row), (-6, 10 * ((len(label) - 1) / 2 - at) - 3), ha="right", **place)
    axes.set(ylim=(len(words) - 0.5, -0.55), yticks=[])
    axes.spines["left"].set_visible(False)
    axes.axvline(0, color=PALE, linewidth=1, zorder=0)
    return figure, axes


@styled()
def plot_attention(attention: pd.DataFrame) -> Chart:
    """For each `label`, the `attention` by `days_before`, with its interval."""
    figure, grid = panels(attention["label"].nunique(), 3, 1.5, left_in=0.8)
    for axes, (label, rows) in zip(grid, attention.groupby("label", sort=False), strict=True):
        axes.bar(rows["days_before"], rows["attention"], color=BLUE, alpha=0.6)
        axes.vlines(rows["days_before"], rows["low"], rows["high"], color=INK, linewidth=1)
        axes.axhline(1 / len(rows), color=GREY, linewidth=1, linestyle="--")
        axes.set(title=short(label), xlabel="Days before the forecast", ylabel="Attention")
        axes.locator_params(axis="x", nbins=8, integer=True, min_n_ticks=1)
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    return figure


@styled()
def plot_decoded(curves: pd.DataFrame, features: Sequence[str] | None = None) -> Chart:
    """A panel for each learned `feature`: the day that it decodes to when `low` and when `high`."""
    if features is None:
        swing = (curves["high"] - curves["low"]).abs().groupby([curves["channel"], curves["feature"]]).mean()
        rank = swing.groupby("channel").rank(method="first", ascending=False)
        features = list(rank.nsmallest(MOST_DECODED).index.get_level_values("feature"))
    curves, catalogue = curves[curves["feature"].isin(features)], Catalogue(curves["channel"].unique())
    figure, grid = panels(curves["feature"].nunique(), 3, 1.2, legend=True)
    for axes, (feature, rows) in zip(grid, curves.groupby("feature", sort=False), strict=True):
        for at, level in enumerate(("low", "high")):
            axes.plot(rows["minute"] / 60, rows[level], label=f"When {level}", linewidth=1.2, **line_style(at))
        entry = catalogue.day(str(feature))
        title = f"{short(describe_channel(entry.channel).words, 22)}, pattern {entry.statistic}"
        axes.set_title(title_lines(title), fontsize=8.5)
        axes.set(xlim=(0, 24), ylabel=rows["unit"].iloc[0])
        hour_axis(axes, 6)
    shared_legend(figure)
    return figure


@styled()
def plot_correlations(pairs: pd.DataFrame) -> Chart:
    """One channel's learned features against the crafted ones that they follow most. Blank where not significant."""
    # Every learned feature's best match comes before any second best, so that one feature cannot fill the rows.
    ranked = pairs.assign(place=pairs["r"].abs().groupby(pairs["feature"]).rank(ascending=False))
    ranked = ranked.sort_values(["significant", "place"], ascending=[False, True], kind="stable")
    strongest = ranked["crafted"].unique()[:MOST_CORRELATED]
    grid = pairs.assign(r=pairs["r"].where(pairs["significant"])).pivot(index="crafted", columns="feature", values="r")
    grid, words = grid.loc[strongest], pairs.groupby("crafted")["words"].first()[strongest]
    figure, (axes,) = panels(1, height_in=0.19 * len(grid), left_in=4.5)
    shades = LinearSegmentedColormap.from_list("r", [VERMILION, "white", BLUE])
    axes.imshow(grid, shades, vmin=-1, vmax=1, aspect="auto", interpolation="none")
    for row, column in np.argwhere(grid.abs().to_numpy() >= 0.3):
        r = grid.iloc[row, column]
        text, colour = f"{r:.1f}".replace("-", "−"), "white" if abs(r) > 0.7 else INK
        axes.text(column, row, text, ha="center", va="center", fontsize=6.5, color=colour)
    # Plain text draws several times faster than ticks with labels.
    catalogue = Catalogue(pairs["channel"].unique())
    for column, name in enumerate(grid.columns):
        number = catalogue.day(name).statistic or name
        axes.text(column, len(grid) - 0.3, number, ha="center", va="top", fontsize=8, color=GREY)
    for row, text in enumerate(words):
        axes.text(-0.7, row, title_lines(text, 70, 1), ha="right", va="center", fontsize=8.5)
    axes.set(title=title_lines(describe_channel(pairs["channel"].iloc[0]).words, 40, 1), xticks=[], yticks=[])
    axes.set_xlabel("Pattern", labelpad=15)
    return figure
