"""Forecasts against answers, and their errors against the baselines'."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from diurna.core.errors import DiurnaError
from diurna.core.wording import sentence_case
from diurna.figures.canvas import BLUE, GREY, INK, PALE, Chart, date_axis, panels, shared_legend, short, styled
from diurna.figures.captions import BASELINE_NAMES, MEASURES, noun_of, person_errors

EXAMPLES = 4


def typical_people(rows: pd.DataFrame, scores: Mapping[str, Any]) -> list[str]:
    """People spread evenly from small errors to large, among the half who answered most."""
    errors = person_errors(rows, scores)
    if len(errors) > 2 * EXAMPLES:
        errors = errors[errors["answers"] >= errors["answers"].median()]
    ranks = ((np.arange(EXAMPLES) + 0.5) / EXAMPLES * len(errors)).astype(int)
    return list(errors.sort_values("error", kind="stable").index[np.unique(ranks)])


@styled()
def plot_forecasts(table: pd.DataFrame, people: Sequence[str]) -> Chart:
    """A panel for each person and rating. `table` has person, date, label, forecast, low, high and perhaps observed."""
    noun = noun_of(table)
    if unknown := set(people) - set(table["person"].unique()):
        raise DiurnaError(f"There is no {noun} for {unknown.pop()!r}. Spell the id as the person's folder is.")
    chosen = pd.DataFrame({"person": people}).merge(table).groupby(["person", "label"], sort=False)
    figure, grid = panels(chosen.ngroups, 2, 1.25, left_in=0.5, legend=True)
    for axes, ((person, label), rows) in zip(grid, chosen, strict=True):
        dates = rows["date"].to_numpy()
        if "observed" in rows:
            axes.plot(dates, rows["observed"], "o", color=INK, markersize=2.6, label="Answer", zorder=3)
        axes.plot(dates, rows[noun], "o" if len(rows) == 1 else "-", color=BLUE, label=sentence_case(noun))
        axes.fill_between(dates, rows["low"], rows["high"], color=BLUE, alpha=0.16, linewidth=0, label="Interval")
        axes.set_title(f"Person {short(person, 22)}: {short(label, 22)}")
        margin = np.timedelta64(1, "D")
        axes.set_xlim(dates.min() - margin, dates.max() + margin)
        date_axis(axes, 5)
    if table["label"].nunique() == 1:
        limits = np.array([axes.get_ylim() for axes in grid])
        for axes in grid:
            axes.set_ylim(limits.min(), limits.max())
    shared_legend(figure)
    return figure


@styled()
def plot_errors(rows: pd.DataFrame, scores: Mapping[str, Any]) -> Chart:
    """One rating's error beside every baseline's, each person's error, and how often their intervals held."""
    figure, (overall, by_person, held) = panels(3)
    noun = noun_of(rows)
    measure, errors = sentence_case(MEASURES[scores["measure"]]), person_errors(rows, scores)
    values = [scores["error"]["value"], *(scores["baselines"][name] for name in BASELINE_NAMES)]
    _bars(overall, [sentence_case(noun), *BASELINE_NAMES.values()], values)
    overall.set(title="Against the baselines", xlabel=f"{measure} (lower is better)")

    top = 1.08 * errors[["error", "baseline"]].max(axis=None) or 1
    size, alpha = (2.5, 0.3) if len(errors) > 200 else (5, 0.75)
    by_person.axline((0, 0), slope=1, color=PALE, linewidth=1)
    by_person.plot(
        errors["baseline"], errors["error"], "o", color=BLUE, markersize=size, markeredgewidth=0, alpha=alpha
    )
    by_person.text(0.98, 0.04, f"{noun} better", color=GREY, ha="right", transform=by_person.transAxes)
    by_person.set(title="Error by person", xlabel=BASELINE_NAMES[scores["best_baseline"]], ylabel=sentence_case(noun))
    by_person.set(xlim=(0, top), ylim=(0, top))

    counts, edges = np.histogram(errors["coverage"], np.linspace(-0.025, 1.025, 22))
    held.stairs(counts, edges, fill=True, color=BLUE, alpha=0.75)
    held.axvline(scores["interval"], color=INK, linewidth=1, linestyle="--")
    held.text(scores["interval"] - 0.02, 1.12 * counts.max(), f"aim: {scores['interval']:.0%}", ha="right")
    held.set(title="Interval coverage", xlabel="A person's answers inside the interval", ylabel="People")
    held.set(ylim=(0, 1.25 * counts.max()), xticks=[0, 0.5, 1])
    held.xaxis.set_major_formatter(PercentFormatter(1))
    held.locator_params(axis="y", integer=True)
    return figure


def _bars(axes: Axes, names: Sequence[str], values: Sequence[float]) -> None:
    axes.barh(range(len(values)), values, 0.8, color=["#a6cee4", *["#e3e7ec"] * (len(values) - 1)])
    top = 1.25 * max(values) or 1
    for at, (name, value) in enumerate(zip(names, values, strict=True)):
        weight = "normal" if at else "bold"
        axes.text(0.025 * top, at, name, va="center", fontweight=weight)
        axes.text(top, at, f"{value:.2f}" if top > 1 else f"{value:.3f}", va="center", ha="right", fontweight=weight)
    axes.set(xlim=(0, top), ylim=(len(values) - 0.4, -0.6), yticks=[])
    # With no labels on its left, this panel can use that margin.
    box = axes.get_position()
    axes.set_position((0.02, box.y0, box.x1 - 0.02, box.height))
