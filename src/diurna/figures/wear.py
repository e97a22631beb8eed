"""Who wore the device when."""

import math

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, ListedColormap
from matplotlib.dates import date2num
from matplotlib.ticker import MaxNLocator

from diurna.figures.canvas import BLUE, PALE, Chart, date_axis, panels, short, styled
from diurna.figures.captions import natural_order

MOST_NAMED, MOST_ROWS, MOST_COLUMNS = 60, 400, 800
# Where a typical person spans less of the calendar than this, a map by date would be mostly empty.
LEAST_SHARED_SPAN = 0.15


@styled()
def plot_wear(days: pd.DataFrame, people: pd.Index) -> Chart:
    """`days` is as `recorded_days`. In a very large study, a cell is the mean of several people or days."""
    named = len(people) <= MOST_NAMED
    longest = max((len(short(person, 22)) for person in people), default=0) if named else 0
    height_in = max(1.0, 0.125 * len(people)) if named else 4.5
    figure, (axes,) = panels(1, height_in=height_in, left_in=max(0.65, 0.25 + 0.07 * longest), legend=True)
    if days.empty:
        axes.set(title="No recording has a date", xticks=[], yticks=[])
        return figure
    hours = 24 * days.groupby("person")["coverage"].sum().reindex(people, fill_value=0)
    hours = hours[sorted(people, key=natural_order)] if named else hours.sort_values(ascending=False)
    if days["person"].is_unique:
        axes.stairs(hours, orientation="horizontal", fill=True, color=BLUE, alpha=0.6)
        axes.set(xlabel="Hours worn, on the person's one day", ylim=(len(people), 0))
    else:
        _map(figure, axes, days, hours.index)
    if named:
        axes.set_yticks(np.arange(len(people)) + 0.5, [short(person, 22) for person in hours.index], fontsize=7.5)
        axes.tick_params(axis="y", length=0)
        axes.hlines(range(1, len(people)), 0, 1, color="white", linewidth=1, transform=axes.get_yaxis_transform())
    else:
        axes.set_ylabel("People, from most worn to least")
    return figure


def _map(figure: Chart, axes: Axes, days: pd.DataFrame, people: pd.Index) -> None:
    day = (days["date"] - days["date"].min()).dt.days
    own_day = day - day.groupby(days["person"]).transform("min")
    by_date = own_day.groupby(days["person"]).max().median() + 1 >= LEAST_SHARED_SPAN * (day.max() + 1)
    day = day if by_date else own_day
    start = float(date2num(days["date"].min())) if by_date else 1  # type: ignore[no-untyped-call]

    tall, wide = math.ceil(len(people) / MOST_ROWS), math.ceil((day.max() + 1) / MOST_COLUMNS)
    people_in_row = np.bincount(np.arange(len(people)) // tall)
    grid = np.zeros((len(people_in_row), day.max() // wide + 1))
    cells, has_data = (people.get_indexer(days["person"]) // tall, day // wide), np.zeros_like(grid)
    np.add.at(grid, cells, days["coverage"].fillna(0))
    np.add.at(has_data, cells, days.get("usable", 0))
    hours = np.ma.masked_equal(24 * grid / wide / people_in_row[:, None], 0)

    shades = LinearSegmentedColormap.from_list("wear", ["#d6e9f5", BLUE], 12).with_extremes(bad="none")
    extent = (start - 0.5, start - 0.5 + grid.shape[1] * wide, len(people), 0)
    if (daily_alone := (has_data > 0) & (grid == 0)).any():
        grey = ListedColormap([PALE])
        axes.imshow(np.ma.masked_equal(daily_alone, 0), grey, aspect="auto", interpolation="none", extent=extent)
    image = axes.imshow(hours, shades, vmin=0, vmax=24, aspect="auto", interpolation="none", extent=extent)
    if by_date:
        date_axis(axes, 10)
    else:
        axes.set_xlabel("Day of the person's own recording")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    if not grid.any():
        return
    height_in = axes.get_position().height * figure.get_figheight()
    key = axes.inset_axes((0.8, 1 + 0.3 / height_in, 0.19, 0.09 / height_in))
    figure.colorbar(image, key, orientation="horizontal", ticks=[0, 12, 24]).ax.spines[:].set_visible(False)
    key.set_title("Hours worn in the day", fontsize=8.5, fontweight="normal")
