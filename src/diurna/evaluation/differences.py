"""Tests of the differences between variants. The unit is the person, who is measured under every variant."""

from itertools import combinations

import numpy as np
import pandas as pd
from scipy import stats

from diurna.evaluation.intervals import gain_from_draws, mean_draws

# With more variants than this, all pairs would be too many to read, and each is set against the first alone.
MOST_VARIANTS_PAIRED = 8
PAIR_COLUMNS = ["first", "second", "people", "difference", "low", "high", "t", "p_paired_t", "p_tukey"]


def analysis_of_variance(errors: pd.DataFrame) -> dict[str, float]:
    """Whether the variants (columns) differ at all, among the people (rows) who have all of them.

    People are blocks, since they differ far more than variants do. `f` is that of statsmodels' `AnovaRM`, which is a
    thousand times slower on 500 people. `p` has Greenhouse and Geisser's correction, without which variants that are
    near copies of each other, as in most grids, would count as separate evidence.
    """
    table = errors.dropna().to_numpy()
    people, variants = table.shape
    freedom = (people - 1) * (variants - 1)
    if people < 2 or variants < 2:
        return {"people": people, "f": np.nan, "df_variants": variants - 1, "df_error": 0, "mse": np.nan, "p": np.nan}
    within = table - table.mean(axis=1, keepdims=True)
    residuals = within - within.mean(axis=0)
    mse = np.square(residuals).sum() / freedom
    with np.errstate(divide="ignore", invalid="ignore"):
        f = people * np.square(within.mean(axis=0)).sum() / (variants - 1) / mse
        epsilon = np.square(mse * freedom) / (variants - 1) / np.square(residuals.T @ residuals).sum() if mse else 1
    p = float(stats.f.sf(f, epsilon * (variants - 1), epsilon * freedom))
    return {"people": people, "f": f, "df_variants": variants - 1, "df_error": freedom, "mse": mse, "p": p}


def paired_differences(errors: pd.DataFrame, seed: int) -> pd.DataFrame:
    """For pairs of variants (columns), the second's mean error over people (rows) minus the first's.

    `low` and `high` are a 95% bootstrap over people. `p_tukey` allows for comparing all pairs; `p_paired_t` does not.
    Tukey's test takes each pair's own spread, since near copies would shrink a pooled one.
    """
    names, complete = list(errors.columns), errors.dropna()
    pairs = combinations(names, 2) if len(names) <= MOST_VARIANTS_PAIRED else ((names[0], name) for name in names[1:])
    rows = []
    for first, second in pairs:
        change = (errors[second] - errors[first]).dropna()
        drawn = mean_draws(change.to_frame(), change.index, seed)[:, 0] if len(change) else np.full(1, np.nan)
        estimate = gain_from_draws(drawn, len(change))
        t = change.mean() / change.sem() if change.sem() > 0 else np.nan
        p_tukey = np.nan
        if (shared := complete[second] - complete[first]).sem() > 0:
            spread = np.sqrt(2) * abs(shared.mean()) / shared.sem()
            p_tukey = stats.studentized_range.sf(spread, len(names), len(shared) - 1)
        p_paired = 2 * stats.t.sf(abs(t), len(change) - 1)
        rows.append((first, second, len(change), estimate.value, estimate.low, estimate.high, t, p_paired, p_tukey))
    return pd.DataFrame(rows, columns=PAIR_COLUMNS)
