"""What the pulse wave, conductance, temperature and movement show in windows. docs/features.md defines each feature.

Every signal is first brought to epochs of one or two seconds, so no feature depends on a device's sampling rate.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from diurna.core.arrays import Floats, Ints, ratio, run_edges
from diurna.core.channels import ACCELERATION
from diurna.core.local_time import LocalDay
from diurna.core.recording import DAY_NS, MINUTE_NS, SECOND_NS, Signal, Signals, drop_missing
from diurna.features.catalogue.windows import BEFORE_MINUTES, CHANGED, change_name
from diurna.features.exercise import cadence
from diurna.features.extract import raw_wrist_signals
from diurna.settings.wrist import WristSettings
from diurna.signals.beats import Beats
from diurna.signals.by_minute import ByMinute
from diurna.signals.conductance import clean_conductance
from diurna.signals.motion import acceleration_magnitude, at_shared_times
from diurna.signals.resampling import at_most, find_runs
from diurna.signals.responses import SLOWEST_RATE_HZ, find_responses
from diurna.signals.temperature import clean_temperature
from diurna.signals.wear import RESTING_RATE_HZ, drop_off_wrist, reported_wear, wear_readings, worn_minutes

# Long enough to hold a whole pulse, or a whole stride.
EPOCH_S = 2
# A sensor counts in a window if it covers this share of it, and in the minutes before if it covers this long.
LEAST_COVERAGE, LEAST_BEFORE_S = 0.5, 20
# About a sensor's resolution. They keep the logarithm of a flat signal finite.
LEAST_US, LEAST_G = 0.001, 0.005
# A wrist at rest stays below the first, and one that swings in a walk is above the second.
MOVING_G, BRISK_G = 0.02, 0.1
# Strides and pedalling keep their size from one epoch to the next, and gestures do not.
STEADY_EPOCHS, STEADY_RATIO = 5, 2


@dataclass(frozen=True)
class Spans:
    starts_ns: Ints
    ends_ns: Ints

    @property
    def seconds(self) -> Floats:
        return (self.ends_ns - self.starts_ns) / SECOND_NS

    def before(self, minutes: int) -> Self:
        return type(self)(self.starts_ns - minutes * MINUTE_NS, self.starts_ns)

    def count(self, time_ns: Ints) -> Ints:
        return np.searchsorted(time_ns, self.ends_ns) - np.searchsorted(time_ns, self.starts_ns)

    def total(self, time_ns: Ints, values: Floats) -> Floats:
        running = np.append(0, np.cumsum(values))
        return np.asarray(running[time_ns.searchsorted(self.ends_ns)] - running[time_ns.searchsorted(self.starts_ns)])

    def mean(self, time_ns: Ints, values: Floats) -> Floats:
        """NaN counts for nothing."""
        known = ~np.isnan(values)
        return ratio(self.total(time_ns[known], values[known]), self.count(time_ns[known]))


@dataclass(frozen=True)
class Epochs:
    """A signal's mean, and its samples' mean distance from that, in each epoch that has samples.

    An epoch is timed by its last sample, so that a window never reads past its end.
    """

    time_ns: Ints
    level: Floats
    deviation: Floats
    length_s: int

    @classmethod
    def of(cls, signal: Signal, length_s: int) -> Self:
        if not len(signal):
            return cls(signal.time_ns, signal.values, signal.values, length_s)
        edges = run_edges(signal.time_ns // (length_s * SECOND_NS))
        firsts, sizes = edges[:-1], np.diff(edges)
        level = np.add.reduceat(signal.values, firsts) / sizes
        # In place, since a day of a pulse wave is large.
        distance = level.repeat(sizes)
        distance -= signal.values
        deviation = np.add.reduceat(np.abs(distance, out=distance), firsts) / sizes
        return cls(signal.time_ns[edges[1:] - 1], level, deviation, length_s)

    def seconds_in(self, spans: Spans) -> Floats:
        return spans.count(self.time_ns) * float(self.length_s)

    def per_minute(self, values: Floats) -> Floats:
        """The change of `values` from the epoch before, as a rate. NaN after a gap."""
        step_s = np.diff(self.time_ns, prepend=self.time_ns[:1]) / SECOND_NS
        follows = (step_s > 0) & (step_s < 2 * self.length_s)
        return np.asarray(np.diff(values, prepend=np.nan) * 60 / np.where(follows, step_s, np.nan))


def sensor_columns(signals: Signals, beats: Beats, windows: Spans, settings: WristSettings) -> dict[str, Floats]:
    """The catalogue's window features beyond those of `window_columns`. A sensor's are NaN where it has too little."""
    eda, temp, acc = _clean_wrist(signals, settings)
    wave = drop_missing(signals.get("ppg", _absent("ppg")))[0]
    sensors = {
        "pulse": (Epochs.of(wave, EPOCH_S), _pulse),
        "eda": (Epochs.of(eda, 1), _conductance),
        "temp": (Epochs.of(temp, 1), _temperature),
        "motion": (Epochs.of(acc, EPOCH_S), _movement),
    }

    def measure(spans: Spans, least_s: Floats | float) -> dict[str, Floats]:
        found = {"hr_log_bpm": _log_rate(beats, spans)}
        for epochs, features in sensors.values():
            enough = epochs.seconds_in(spans) >= least_s
            found |= {name: np.where(enough, values, np.nan) for name, values in features(epochs, spans).items()}
        return found

    columns = measure(windows, LEAST_COVERAGE * windows.seconds)
    for minutes in BEFORE_MINUTES:
        before = measure(windows.before(minutes), LEAST_BEFORE_S)
        columns |= {change_name(name, minutes): columns[name] - before[name] for name in CHANGED}
    for name, (epochs, _) in sensors.items():
        columns[f"{name}_coverage"] = np.minimum(epochs.seconds_in(windows) / windows.seconds, 1)
    responses = windows.count(find_responses(eda, settings)["apex_ns"].to_numpy()) if len(eda) else 0.0
    seen_s = np.where(np.isnan(columns["eda_log_us"]), np.nan, columns["eda_coverage"] * windows.seconds)
    columns["eda_responses_per_min"] = 60 * responses / seen_s
    columns["turning_log_g"] = np.where(np.isnan(columns["motion_log_g"]), np.nan, _turning(signals, windows))
    columns["steps_per_min"] = cadence(signals, windows.starts_ns, windows.ends_ns)
    return columns | _effort(sensors["motion"][0], windows)


def _log_rate(beats: Beats, spans: Spans) -> Floats:
    trust = beats.confidence**2
    weight, weighted_ms = spans.total(beats.time_ns, trust), spans.total(beats.time_ns, trust * beats.rr_ms)
    # Less than one trusted beat's worth gives no rate.
    return np.asarray(np.log(60_000 * weight / np.where(weight >= 1, weighted_ms, np.nan)))


def _pulse(wave: Epochs, spans: Spans) -> dict[str, Floats]:
    sizes = np.where(wave.deviation > 0, wave.deviation, np.nan)
    return {"pulse_log_amplitude": spans.mean(wave.time_ns, np.log(sizes))}


def _conductance(eda: Epochs, spans: Spans) -> dict[str, Floats]:
    def mean(values: Floats) -> Floats:
        return spans.mean(eda.time_ns, values)

    log_us, change_us = np.log(np.maximum(eda.level, LEAST_US)), eda.per_minute(eda.level)
    variance = np.maximum(mean(eda.level**2) - mean(eda.level) ** 2, 0)
    return {
        "eda_log_us": mean(log_us),
        "eda_log_sd_us": np.log(np.sqrt(variance) + LEAST_US),
        "eda_log_rise": np.log(mean(np.maximum(change_us, 0)) + LEAST_US),
        "eda_rising_share": mean(np.heaviside(change_us - LEAST_US, 0)),
        "eda_trend": np.arcsinh(100 * mean(eda.per_minute(log_us))),
    }


def _temperature(temp: Epochs, spans: Spans) -> dict[str, Floats]:
    return {
        "temp_mean_c": spans.mean(temp.time_ns, temp.level),
        "temp_trend": np.arcsinh(10 * spans.mean(temp.time_ns, temp.per_minute(temp.level))),
    }


def _movement(acc: Epochs, spans: Spans) -> dict[str, Floats]:
    return {
        "motion_log_g": spans.mean(acc.time_ns, np.log(acc.deviation + LEAST_G)),
        "moving_share": spans.mean(acc.time_ns, 1.0 * (acc.deviation >= MOVING_G)),
    }


def _turning(signals: Signals, windows: Spans) -> Floats:
    """A turn of the wrist moves gravity from one axis to another, and leaves the magnitude as it is."""
    if not set(ACCELERATION) <= set(signals):
        return np.full(len(windows.starts_ns), np.nan)
    axes = at_shared_times([drop_missing(signals[axis])[0] for axis in ACCELERATION])
    epochs = [Epochs.of(at_most(axis, RESTING_RATE_HZ), EPOCH_S) for axis in axes]
    deviation_g = np.linalg.norm([one.deviation for one in epochs], axis=0)
    return windows.mean(epochs[0].time_ns, np.log(deviation_g + LEAST_G))


def _effort(acc: Epochs, windows: Spans) -> dict[str, Floats]:
    recent = pd.Series(acc.deviation).rolling(STEADY_EPOCHS)
    least_g, most_g = recent.min().to_numpy(), recent.max().to_numpy()
    steady = most_g <= STEADY_RATIO * least_g
    signs = {
        "brisk_share": acc.deviation >= BRISK_G,
        "steady_share": steady & (least_g >= MOVING_G),
        "steady_brisk_share": steady & (least_g >= BRISK_G),
    }
    return {name: windows.total(acc.time_ns, sign * float(EPOCH_S)) / windows.seconds for name, sign in signs.items()}


def _clean_wrist(signals: Signals, settings: WristSettings) -> tuple[Signal, Signal, Signal]:
    """Conductance, temperature and the magnitude of acceleration, while the device was worn."""
    raw = raw_wrist_signals(signals)
    eda, temp = (drop_missing(raw.get(name, _absent(name)))[0] for name in ("eda_us", "temp_c"))
    acc = at_most(acceleration_magnitude(raw)[0], RESTING_RATE_HZ)
    if settings.mask_off_wrist and (len(eda) or len(temp)):
        first_ns, last_ns = np.sort(np.concatenate([one.time_ns[[0, -1]] for one in (eda, temp) if len(one)]))[[0, -1]]
        whole_ns = first_ns // MINUTE_NS * MINUTE_NS, (last_ns // MINUTE_NS + 1) * MINUTE_NS
        span = LocalDay(first_ns // DAY_NS, "UTC", *whole_ns)
        skin, movement = [ByMinute(one, span) for one in (eda, temp)], ByMinute(acc, span)
        worn = worn_minutes(wear_readings(skin[0], skin[1], movement, movement.mean_deviation(), settings), settings)
        if "worn" in signals:
            reported = reported_wear(signals["worn"], span)
            worn = np.where(np.isnan(reported), worn, reported)
        eda, temp = (drop_off_wrist(one, worn)[0] for one in skin)
    eda = clean_conductance(eda, settings)[0]
    # Masking can leave a few scattered samples, in which no response could be seen.
    eda = eda if find_runs(eda).rate_hz >= SLOWEST_RATE_HZ else _absent("eda_us")
    return eda, clean_temperature(temp, settings)[0], acc


def _absent(channel: str) -> Signal:
    return Signal(channel, np.empty(0, np.int64), np.empty(0))
