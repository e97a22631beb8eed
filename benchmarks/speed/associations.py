"""INSA's mixed models, beside statsmodels' MixedLM in a loop over the same models. Both are timed in CPU seconds."""

import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from statsmodels.regression.mixed_linear_model import MixedLM

import diurna
from benchmarks.harness import best_seconds, main

RATINGS, FEATURES = ["stress", "worry", "mood"], ["TotalSteps", "TST", "WASO", "SO.num", "HR_NREM"]
# MixedLM has neither serial correlation nor robust intervals, so both sides fit the model without them.
SAME_MODEL = {"allow_for": ["weekday"], "intervals": "model", "lags_days": 0}


def in_a_loop(table: pd.DataFrame) -> np.ndarray:
    """The peer is given standardised columns and a ready matrix, on which it converges fastest."""
    found = []
    for rating in RATINGS:
        for feature in FEATURES:
            rows = table.dropna(subset=[rating, feature])
            daily = pd.get_dummies(rows["date"].dt.day_of_week, drop_first=True, dtype=float).assign(x=rows[feature])
            means = daily.groupby(rows["person"]).transform("mean")
            within, between = (daily - means)["x"], means["x"] - means["x"].mean()
            random = np.column_stack([np.ones(len(rows)), within / within.std()])
            fixed = np.column_stack([random, between / between.std(), (daily - means).drop(columns="x")])
            with warnings.catch_warnings(action="ignore"):
                fit = MixedLM(rows[rating].to_numpy(), fixed, rows["person"].to_numpy(), random).fit()
            found += [fit.fe_params[1] / within.std(), fit.fe_params[2] / between.std()]
    return np.array(found)


def measure(data: Path) -> dict:
    table = pd.read_csv(data / "insa/ema.csv")
    table = table[RATINGS + FEATURES].assign(person=table["ID"], date=pd.to_datetime(table["ActivityDate"], unit="D"))

    def ours(settings):
        return diurna.find_associations(table, RATINGS, FEATURES, settings).effects

    start = time.process_time()
    theirs = in_a_loop(table)
    peer_s, effects = time.process_time() - start, ours(SAME_MODEL)
    ours_s, default_s = (
        best_seconds(lambda own=own: ours(own), 1, time.process_time) for own in (SAME_MODEL, {"lags_days": 0})
    )
    gaps = abs(effects["per_unit"] - theirs) * effects["sd"] / effects["se"]
    times = {"diurna_s": ours_s, "peer_s": peer_s, "ratio": peer_s / ours_s, "default_model_s": default_s}
    return times | {"models": len(effects) // 2, "largest_difference_in_standard_errors": gaps.max()}


if __name__ == "__main__":
    main(measure)
