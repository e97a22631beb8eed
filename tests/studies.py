"""Small hand-made studies for tests."""

import numpy as np
import pandas as pd

from diurna.features.study import build_features
from diurna.study.folder import open_study


def write_study(folder, recordings, toml='timezone = "America/Chicago"'):
    """`recordings` maps a path under recordings/ to a table."""
    for name, table in recordings.items():
        path = folder / "recordings" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        table.to_parquet(path) if path.suffix == ".parquet" else table.to_csv(path, index=False)
    if not (folder / "study.toml").exists():
        (folder / "study.toml").write_text(toml)
    return folder


def series(start, periods, step="min", zone=None, **channels):
    return pd.DataFrame({"time": pd.date_range(start, periods=periods, freq=step, tz=zone), **channels})


def random_day(date, seed):
    rng = np.random.default_rng(seed)
    return series(date, 1440, temp_c=rng.normal(33, 1, 1440).round(2), steps=rng.poisson(3, 1440))


def features_of(folder, settings=None):
    return build_features(open_study(folder, settings))
