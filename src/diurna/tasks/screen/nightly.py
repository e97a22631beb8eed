"""Screening a study night after night. A row is screened again only if something that it rests on has changed."""

import numpy as np
import pandas as pd

from diurna.core.arrays import Ints
from diurna.core.local_time import days_since_1970
from diurna.core.storage import digest
from diurna.core.tables import KEYS
from diurna.core.version import STAGE_VERSIONS
from diurna.features.catalogue.days import OTHER
from diurna.features.kept_rows import KeptRows, key_of
from diurna.features.study import StudyFeatures
from diurna.models.storage import fingerprint
from diurna.study.covariates import covariate_values
from diurna.tasks.screen.model import ScreenModel


def screen_rows(model: ScreenModel, features: StudyFeatures, rows: pd.DataFrame) -> pd.DataFrame:
    """As `ScreenModel.predict_rows`, for rows of which none is repeated."""
    if rows.empty:
        return model.predict_rows(features, rows)
    keys = _keys(model, features, pd.concat([rows, model.rows_of(features)]))
    kept, new = KeptRows(features, f"screening for {model.outcome.label}", keys[: len(rows)], keys), {}
    if kept.is_missing.any():
        found = model.predict_rows(features, rows[kept.is_missing]).drop(columns=KEYS).astype({"predicted": float})
        new = {str(name): column.to_numpy() for name, column in found.items()}
    return rows.reset_index(drop=True).assign(**kept.completed(new)).astype({"predicted": "Int64"})


def _keys(model: ScreenModel, features: StudyFeatures, rows: pd.DataFrame) -> Ints:
    """A row rests on the model, the person's covariates and, through their norms, all their days before it."""
    people, start = features.study.people, f"{STAGE_VERSIONS['screening']}:{fingerprint(model)}"
    own = []
    for person, covariates in zip(people.index, covariate_values(people, model.inputs.covariates), strict=True):
        withheld = {channel: sorted(dates) for channel, dates in features.withheld(person).items()}
        own.append(key_of(digest(start, person, covariates.tolist(), withheld)))

    def in_order(table: pd.DataFrame) -> Ints:
        """Numbers that rise with the person, and then with the date."""
        return np.asarray(people.index.get_indexer(table["person"]) * 2**32 + 2**31 + days_since_1970(table["date"]))

    recorded, (person, day) = in_order(features.days), divmod(wanted := in_order(rows), 2**32)
    # No version says when these features' code has changed, so their values count.
    uncached = features.days.filter(["date", *(one.name for one in OTHER)])
    day_keys = features.day_keys + pd.util.hash_pandas_object(uncached, index=False).to_numpy().view(np.int64)
    sums = np.append(0, day_keys.cumsum())
    days_before = sums[recorded.searchsorted(wanted)] - sums[recorded.searchsorted(wanted - day)]
    return np.asarray(np.array(own)[person] + days_before + day)
