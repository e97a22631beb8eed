"""Taking a channel's days out of a table, with all that was computed from them."""

import numpy as np
import pandas as pd

from diurna.core.local_time import PERIODS
from diurna.features.crafted_names import CRAFTED_FEATURES
from diurna.features.summaries import STATISTICS


def withhold(table: pd.DataFrame, withheld: dict[str, set[pd.Timestamp]]) -> pd.DataFrame:
    """One person's minute or day table, with each channel missing on its dates."""
    for channel, dates in withheld.items():
        table = table.copy()
        table.loc[table["date"].isin(dates), table.columns.intersection(columns_of(channel))] = np.nan
    return table


def columns_of(channel: str) -> list[str]:
    """The names that a channel can have in the minute and day tables."""
    statistics = {"coverage", *STATISTICS["level"], *STATISTICS["count"]}
    spans = ["", *(f"{period}_" for period in PERIODS)]
    summaries = [f"{channel}_{span}{statistic}" for span in spans for statistic in sorted(statistics)]
    return [channel, *summaries, *(name for name, crafted in CRAFTED_FEATURES.items() if crafted.channel == channel)]
