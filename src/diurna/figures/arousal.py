"""The plot of arousal over time."""

import numpy as np
import pandas as pd

from diurna.figures.canvas import BLUE, GREY, VERMILION, WIDTH_IN, Chart, styled, time_axis


@styled()
def plot_arousal(table: pd.DataFrame) -> Chart:
    """The table of `arousal_over_time`: the probability above, heart rate below. Refused windows are gaps."""
    figure = Chart(figsize=(WIDTH_IN, 4.5), layout="constrained")
    arousal, rate = figure.subplots(2, sharex=True, height_ratios=[2, 1])
    if pd.api.types.is_numeric_dtype(table["start"]):
        starts, ends = table["start"] / 60, table["end"] / 60
        time_axis(rate, None, dated=False)
    else:
        zone = table["start"].dt.tz
        starts, ends = (table[edge].dt.tz_convert(None) if zone else table[edge] for edge in ("start", "end"))
        time_axis(rate, zone, dated=True)

    # Each window is a level line from its start to its end, joined to the next only if they touch.
    edges = np.column_stack([starts, ends, ends]).ravel()
    touches = np.append(ends.to_numpy()[:-1] == starts.to_numpy()[1:], False)
    chances, rates = (
        np.column_stack([table[name], table[name], table[name].where(touches)]).ravel()
        for name in ("p_aroused", "hr_bpm")
    )
    arousal.fill_between(edges, chances, color=VERMILION, alpha=0.15, linewidth=0)
    arousal.plot(edges, chances, color=VERMILION)
    arousal.axhline(0.5, color=GREY, linewidth=0.8, linestyle=":")
    against = "the rest of the session" if (table["norm"] == "individual").any() else "other people"
    arousal.set(ylim=(0, 1), ylabel="Probability of arousal", title=f"Arousal, relative to {against}")
    rate.plot(edges, rates, color=BLUE)
    rate.set_ylabel("Heart rate (bpm)")
    return figure
