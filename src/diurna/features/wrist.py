"""One day of raw conductance, temperature and acceleration, cleaned and summarised."""

from dataclasses import dataclass

import numpy as np

from diurna.core.arrays import Floats
from diurna.core.channels import ACCELERATION
from diurna.core.local_time import LocalDay
from diurna.core.quality import Note
from diurna.core.recording import Signal, Signals, drop, drop_missing
from diurna.features.crafted import crafted_features
from diurna.settings.wrist import WristSettings
from diurna.signals.by_minute import ByMinute
from diurna.signals.conductance import clean_conductance
from diurna.signals.enmo import SLOWEST_ENMO_HZ, enmo_by_minute
from diurna.signals.motion import acceleration_magnitude, at_shared_times
from diurna.signals.resampling import PAPER_RATE_HZ, at_most, find_runs, reaches
from diurna.signals.responses import SLOWEST_RATE_HZ
from diurna.signals.temperature import clean_temperature
from diurna.signals.wear import (
    RESTING_RATE_HZ,
    drop_off_wrist,
    evening_before,
    reported_wear,
    wear_readings,
    worn_minutes,
)


@dataclass(frozen=True, eq=False)
class WristDay:
    """`minutes` has a value for each minute of the day, for the channels given, and `worn`. NaN is missing.

    `cleaned` has `eda_us`, `temp_c` and `acc_g` as the features were computed from them.
    """

    minutes: dict[str, Floats]
    features: dict[str, float]
    notes: list[Note]
    cleaned: list[Signal]


def wrist_day(signals: Signals, day: LocalDay, settings: WristSettings, evening: Signals | None = None) -> WristDay:
    """Clean one day of wrist signals, and compute its minute means and its 136 crafted features.

    Parameters
    ----------
    signals : mapping of str to Signal
        Any of `eda_us` (µS), `temp_c` (°C) and acceleration in g (three axes, or `acc_g`), sorted, at 1 Hz or faster.
        A `worn` channel, where it has a value, overrules what the sensors suggest.
    day : LocalDay
        The day in which all the samples lie.
    settings : WristSettings
        The thresholds of docs/wrist.md.
    evening : mapping of str to Signal, optional
        The same channels before the day. Their last 90 minutes show whether the device was off as it began.

    Returns
    -------
    WristDay
        A feature is NaN where its period has too few usable minutes. The notes count what was dropped.

    Examples
    --------
    >>> import pandas as pd
    >>> from diurna.core.local_time import local_days
    >>> (day,) = local_days(pd.to_datetime(["2024-03-01"]), "UTC")
    >>> temp_c = Signal.sampled("temp_c", np.linspace(32, 34, 3 * 3600), day.start_ns, 1)
    >>> features = wrist_day({"temp_c": temp_c}, day, WristSettings()).features
    >>> round(features["temp_0h_3h_median"], 1), features["temp_3h_10h_median"]
    (33.0, nan)
    """
    notes: list[Note] = []

    def noted(result: tuple[Signal, list[Note]]) -> Signal:
        notes.extend(result[1])
        return result[0]

    eda, temp, acc = (ByMinute(noted(one), day) for one in _sensors(signals))
    motion_g = acc.mean_deviation()
    readings = [_wear_readings(eda, temp, acc, motion_g, day, settings)]
    if evening:
        readings.insert(0, _evening_readings(evening, evening_before(day), settings))
    worn = worn_minutes(np.hstack(readings), settings)[-day.minutes :]
    if "worn" in signals:
        reported = reported_wear(signals["worn"], day)
        worn = np.where(np.isnan(reported), worn, reported)
    contact = eda.observed() * eda.mean(eda.signal.values >= settings.min_contact_us) * worn

    def on_wrist(minutes: ByMinute) -> Signal:
        return noted(drop_off_wrist(minutes, worn)) if settings.mask_off_wrist else minutes.signal

    clean_eda = ByMinute(noted(_fast_enough(noted(clean_conductance(on_wrist(eda), settings)))), day)
    clean_temp = ByMinute(noted(clean_temperature(on_wrist(temp), settings)), day)
    clean_acc = ByMinute(at_most(on_wrist(acc), PAPER_RATE_HZ), day)
    features, feature_notes = crafted_features(clean_eda, clean_temp, clean_acc, contact, day, settings)

    minutes = {name: clean.mean() for name, clean in (("eda_us", clean_eda), ("temp_c", clean_temp)) if name in signals}
    if "acc_g" in signals or all(axis in signals for axis in ACCELERATION):
        minutes |= {"acc_g": clean_acc.mean(), "motion_g": np.where(clean_acc.recorded, motion_g, np.nan)}
    if all(axis in signals for axis in ACCELERATION) and reaches(acc.signal.rate_hz, SLOWEST_ENMO_HZ):
        enmo_g, enmo_notes = enmo_by_minute(
            at_shared_times([drop_missing(signals[axis])[0] for axis in ACCELERATION]), day
        )
        minutes["enmo_g"] = np.where(clean_acc.recorded, enmo_g, np.nan)
        notes += enmo_notes
    cleaned = [clean.signal for clean in (clean_eda, clean_temp, clean_acc)]
    return WristDay(minutes | {"worn": worn}, features, notes + feature_notes, cleaned)


def _sensors(signals: Signals) -> list[tuple[Signal, list[Note]]]:
    """Conductance, temperature and the magnitude of acceleration, each empty if it is absent."""
    absent = np.empty(0, dtype=np.int64), np.empty(0)
    skin = [drop_missing(signals.get(channel, Signal(channel, *absent))) for channel in ("eda_us", "temp_c")]
    return [*skin, acceleration_magnitude(signals)]


def _wear_readings(
    eda: ByMinute, temp: ByMinute, acc: ByMinute, motion_g: Floats, span: LocalDay, settings: WristSettings
) -> Floats:
    slowed = at_most(acc.signal, RESTING_RATE_HZ)
    judged = acc if slowed is acc.signal else ByMinute(slowed, span)
    return wear_readings(eda, temp, judged, motion_g if judged is acc else judged.mean_deviation(), settings)


def _evening_readings(signals: Signals, span: LocalDay, settings: WristSettings) -> Floats:
    inside = {name: signal.between(span.start_ns, span.end_ns) for name, signal in signals.items()}
    eda, temp, acc = (ByMinute(signal, span) for signal, _ in _sensors(inside))
    return _wear_readings(eda, temp, acc, acc.mean_deviation(), span, settings)


def _fast_enough(eda: Signal) -> tuple[Signal, list[Note]]:
    """Masking can leave a few scattered samples, in which no response could be seen."""
    too_sparse = find_runs(eda).rate_hz < SLOWEST_RATE_HZ
    return drop(eda, np.full(len(eda), too_sparse), "too far from the next sample")
