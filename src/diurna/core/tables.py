"""Joining and writing tables."""

from pathlib import Path
from typing import IO

import numpy as np
import pandas as pd
import pyarrow as pa

from diurna.core.arrays import Floats

# What names a row in a table of days.
KEYS = ["person", "date"]
# A spreadsheet runs a cell that starts like this as a formula. A plain number is harmless.
FORMULA_START = r"^(?![+-]?\d+(?:\.\d+)?(?:e[+-]?\d+)?$)(?=[=+\-@\t\r])"


def stack(tables: dict[str, pd.DataFrame], key: str) -> pd.DataFrame:
    """The tables as one, with their keys in a first column."""
    if not tables:
        return pd.DataFrame(columns=[key])
    return pd.concat(tables, names=[key]).reset_index(key).reset_index(drop=True)


def write_csv(table: pd.DataFrame, path: Path | IO[bytes]) -> None:
    """Write a table in which text stays text: an apostrophe goes before any cell that would be a formula."""

    def defuse(text: pd.Series) -> pd.Series:
        return text.astype("str").astype(object).str.replace(FORMULA_START, "'", regex=True)

    texts = table.select_dtypes(include=["str", "object", "category"])
    safe = table.reset_index(drop=True)
    for column in texts:
        codes, distinct = pd.factorize(texts[column])
        safe[column] = np.append(defuse(pd.Series(distinct)), "")[codes]
    for at, kind in enumerate(table.dtypes):
        if kind in (np.float64, np.float32):
            safe.isetitem(at, _as_text(table.iloc[:, at].to_numpy()))
    safe.to_csv(path, index=False, header=list(defuse(pd.Series(table.columns))))


def _as_text(numbers: Floats) -> pd.Series:
    """As pandas writes them. Arrow is ten times quicker, but spells whole, tiny and huge numbers in another way."""
    cells = pa.array(numbers, from_pandas=True).cast(pa.string()).fill_null("").to_numpy(zero_copy_only=False)
    differs = (numbers == np.floor(numbers)) | (abs(numbers) < 1e-3) | (abs(numbers) > 1e5)
    cells[differs] = numbers[differs].astype(str)
    return pd.Series(cells, dtype=object)
