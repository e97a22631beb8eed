"""Each day's learned features, kept in the cache so that a nightly run encodes only the new days."""

import hashlib
from dataclasses import replace
from itertools import groupby, islice

import numpy as np
import pandas as pd

from diurna.core.arrays import Bools, Floats, Ints
from diurna.core.progress import track
from diurna.core.storage import digest
from diurna.core.version import STAGE_VERSIONS
from diurna.features.kept_rows import KeptRows, key_of
from diurna.features.learned.channel import ChannelEncoder, curves_at_rate
from diurna.features.person import PersonFeatures
from diurna.features.study import StudyFeatures
from diurna.models.autoencoder.days import CHUNK_DAYS, prepare_days
from diurna.models.autoencoder.model import DayModel


def day_codes(features: StudyFeatures, days: pd.DataFrame, encoders: dict[str, ChannelEncoder]) -> list[Floats]:
    """For each channel, a row for each of `days`, which have `person`, `date` and their `key`, in order.

    It is NaN where the day has too little of the channel.
    """
    codes = {channel: np.full((len(days), len(one.model.kept)), np.nan) for channel, one in encoders.items()}
    if days.empty or not encoders:
        return list(codes.values())
    dates, kept = days["date"].to_numpy(), {name: _kept(features, days, name, one) for name, one in encoders.items()}
    is_new = np.any([one.is_missing for one in kept.values()], axis=0)
    for group in track(_groups(days["person"], is_new), "Encoding days"):
        people = [
            (replace(features.person(name), since=dates[rows[0]], only_channels=list(encoders)), rows)
            for name, rows in group.items()
        ]
        for channel, encoder in encoders.items():
            missing = [(person, rows[kept[channel].is_missing[rows]]) for person, rows in people]
            _encode(missing, dates, channel, encoder, codes[channel])
    for channel, one in kept.items():
        new = {str(at): column for at, column in enumerate(codes[channel][one.is_missing].T)}
        codes[channel] = np.array(list(one.completed(new).values())).T
    return list(codes.values())


def _kept(features: StudyFeatures, days: pd.DataFrame, channel: str, encoder: ChannelEncoder) -> KeptRows:
    shared = _model_key(encoder.model)
    keys = days["key"].to_numpy() + shared
    for name, rows in days.groupby("person").indices.items():
        if name in encoder.personal:
            keys[rows] += _model_key(encoder.model_of(str(name)))
        if withheld := features.withheld(str(name)).get(channel):
            keys[rows] += days["date"].iloc[rows].isin(withheld).to_numpy() * key_of("withheld")
    return KeptRows(features, f"{encoder.model.options.kind} codes of {channel}", keys, features.day_keys + shared)


def _groups(people: pd.Series, is_new: Bools) -> list[dict[str, Ints]]:
    """Each person's new rows. People with few are encoded together, and only their minutes are held at once."""
    groups: dict[int, dict[str, Ints]] = {}
    new_rows = np.flatnonzero(is_new)
    for name, places in people[is_new].groupby(people, sort=False).indices.items():
        groups.setdefault(places[0] // CHUNK_DAYS, {})[str(name)] = new_rows[places]
    return list(groups.values())


def _encode(
    people: list[tuple[PersonFeatures, Ints]], dates: np.ndarray, channel: str, encoder: ChannelEncoder, codes: Floats
) -> None:
    """Fill each person's rows of `codes`, which has a row for each of `dates`."""
    for owner, alike in groupby(people, lambda one: one[0].person if one[0].person in encoder.personal else None):
        model = encoder.model_of(owner)
        curves = (
            (rows[dates[rows].searchsorted(date.to_datetime64())], curve)
            for person, rows in alike
            for date, curve in curves_at_rate(person, channel, pd.DatetimeIndex(dates[rows]), model.samples_per_minute)
        )
        prepared = prepare_days(curves, model.options)
        while chunk := dict(islice(prepared, CHUNK_DAYS)):
            codes[list(chunk)] = model.encode(np.stack(list(chunk.values())))


def _model_key(model: DayModel) -> int:
    """It changes with anything that the model's codes depend on."""
    arrays = vars(model.shapes) | model.weights
    weights = {name: hashlib.sha256(array.tobytes()).hexdigest() for name, array in arrays.items()}
    parts = vars(model.options), vars(model.scale), model.samples_per_minute, model.kept
    return key_of(digest(STAGE_VERSIONS["codes"], weights, *parts))
