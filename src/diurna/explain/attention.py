"""Which of the previous days a sequence model attends to (Li & Sano 3.4.1)."""

import pandas as pd

from diurna.evaluation.intervals import mean_over_people


def attention_by_day(attention: pd.DataFrame, seed: int = 0) -> pd.DataFrame:
    """The mean `attention` for each `days_before`, with a 95% interval over people, `low` to `high`.

    The table given has a row for each forecast and earlier day: `person`, `days_before`, `attention`.
    """
    rows = []
    for days_before, own in attention.groupby("days_before"):
        mean = mean_over_people(own["attention"], own["person"], seed, draws=500)
        rows.append((days_before, mean.value, mean.low, mean.high))
    return pd.DataFrame(rows, columns=["days_before", "attention", "low", "high"])
