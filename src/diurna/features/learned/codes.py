"""Each day's learned features, kept in the cache so that a nightly run encodes only the new days."""

import hashlib
import itertools
from dataclasses import replace

import numpy as np
import pandas as pd

from diurna.core.arrays import Floats
from diurna.core.progress import track
from diurna.core.storage import digest
from diurna.core.version import STAGE_VERSIONS
from diurna.features.kept_rows import KeptRows, key_of
from diurna.features.learned.channel import ChannelEncoder, prepared_days
from diurna.features.person import PersonFeatures
from diurna.features.study import StudyFeatures
from diurna.models.autoencoder.days import CHUNK_DAYS
from diurna.models.autoencoder.model import DayModel


def day_codes(features: StudyFeatures, days: pd.DataFrame, encoders: dict[str, ChannelEncoder]) -> list[Floats]:
    """For each channel, a row for each of `days`, which have `person`, `date` and their `key`, in order.

    It is NaN where the day has too little of the channel.
    """
    dates, rows_of = days["date"].to_numpy(), days.groupby("person").indices
    kept, codes, current = {}, {}, {}
    for channel, encoder in encoders.items():
        shared = _model_key(encoder.model)
        keys, current[channel] = days["key"].to_numpy() + shared, features.day_keys + shared
        for name, rows in rows_of.items():
            if name in encoder.personal:
                keys[rows] += _model_key(encoder.model_of(str(name)))
            if withheld := features.withheld(str(name)).get(channel):
                keys[rows] += np.isin(dates[rows], pd.DatetimeIndex(list(withheld))) * key_of("withheld")
        kept[channel] = KeptRows(features, f"{encoder.model.options.kind} codes of {channel}", keys)
        codes[channel] = np.full((len(days), len(encoder.model.kept)), np.nan)

    is_new = np.any([np.zeros(len(days), bool), *(one.is_missing for one in kept.values())], axis=0)
    for name in track(days["person"][is_new].unique().tolist(), "Encoding days"):
        rows = rows_of[name][is_new[rows_of[name]]]
        person = replace(features.person(name), since=dates[rows[0]])
        for channel, encoder in encoders.items():
            if len(own := rows[kept[channel].is_missing[rows]]):
                codes[channel][own] = _encoded(person, channel, pd.DatetimeIndex(dates[own]), encoder.model_of(name))

    for channel, one in kept.items():
        new = {str(at): column for at, column in enumerate(codes[channel][one.is_missing].T)}
        if len(days):
            codes[channel] = np.array(list(one.completed(new, current[channel]).values())).T
    return list(codes.values())


def _encoded(person: PersonFeatures, channel: str, dates: pd.DatetimeIndex, model: DayModel) -> Floats:
    codes = np.full((len(dates), len(model.kept)), np.nan)
    prepared = prepared_days(person, channel, dates, model.samples_per_minute, model.options)
    while chunk := dict(itertools.islice(prepared, CHUNK_DAYS)):
        rows = dates.values.searchsorted([date.to_datetime64() for date in chunk])
        codes[rows] = model.encode(np.stack(list(chunk.values())))
    return codes


def _model_key(model: DayModel) -> int:
    """It changes with anything that the model's codes depend on."""
    arrays = vars(model.shapes) | model.weights
    weights = {name: hashlib.sha256(array.tobytes()).hexdigest() for name, array in arrays.items()}
    parts = vars(model.options), vars(model.scale), model.samples_per_minute, model.kept
    return key_of(digest(STAGE_VERSIONS["codes"], weights, *parts))
