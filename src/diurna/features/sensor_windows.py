"""The windows that affect is read from: of any length, with every sensor, and without exercise."""

from collections.abc import Collection
from typing import get_args

import numpy as np
import pandas as pd
import pyarrow as pa

from diurna.core.arrays import Bools, Ints, run_edges
from diurna.core.channels import ACCELERATION, BEAT_CHANNELS
from diurna.core.local_time import LocalDay, local_days
from diurna.core.quality import Cause
from diurna.core.recording import SECOND_NS, Signals
from diurna.core.storage import digest, read_part, read_sealed, write_sealed
from diurna.core.version import STAGE_VERSIONS
from diurna.features.catalogue.windows import BEFORE_MINUTES, WINDOW_S, change_name
from diurna.features.exercise import cadence, is_exercise
from diurna.features.person import PersonFeatures
from diurna.features.sessions import edges_ns
from diurna.features.tables import from_arrow_stream, to_arrow_stream
from diurna.features.window_arrays import Windows, numbers_of
from diurna.settings import Settings
from diurna.settings.affect import Sensor
from diurna.signals.stitch import stitch_channels

SENSORS: tuple[Sensor, ...] = get_args(Sensor)
# Movement shows exercise, so it is read even for a model that leaves it out.
MOVEMENT_CHANNELS = (*ACCELERATION, "acc_g", "steps")
SKIN_CHANNELS = ("eda_us", "temp_c", "worn")
# A column that has a value wherever the sensor is usable.
SIGNS: dict[Sensor, str] = {
    "beats": "trusted_hr_bpm",
    "pulse": "pulse_log_amplitude",
    "conductance": "eda_log_us",
    "temperature": "temp_mean_c",
    "movement": "motion_log_g",
}
FEWEST_BEATS = 8


def sensor_windows(
    person: PersonFeatures, window_s: int = WINDOW_S, sensors: Collection[Sensor] = SENSORS
) -> pd.DataFrame:
    """A person's consecutive windows, with the features of every sensor, as the affect models read them.

    Parameters
    ----------
    person : PersonFeatures
        As ``StudyFeatures.person`` gives it.
    window_s : int
        The length of each window.
    sensors : collection of str
        As in ``affect.sensors``. The windows lie wherever there are heartbeats or, if it is named, conductance.

    Returns
    -------
    pandas.DataFrame
        `date`, the columns of `beat_windows`, and the other window features of docs/features.md. A sensor's are NaN or
        left out where it has too little. `reason` is empty unless a window holds exercise, or has neither usable
        heartbeats nor usable conductance.

    Examples
    --------
    >>> import tempfile
    >>> import diurna
    >>> study = tempfile.mkdtemp()
    >>> _ = diurna.simulate_study(study, ["segments"], people=1)
    >>> person = diurna.build_features(diurna.open_study(study)).person("p1")
    >>> len(diurna.sensor_windows(person, 30))
    60
    """
    channels = channels_of(sensors)
    has_only_beats_and_steps = set(channels) & set(person.raw_channels) <= {*BEAT_CHANNELS, "steps"}
    if set(sensors) == {"beats"} and window_s == WINDOW_S and has_only_beats_and_steps:
        windows = _with_cadence(person.windows, person)
    else:
        windows = _cached(person, window_s, channels)
    return with_reasons(windows, sensors) if len(windows) else _no_windows()


def channels_of(sensors: Collection[Sensor]) -> list[str]:
    reads_skin = "conductance" in sensors or "temperature" in sensors
    return [*BEAT_CHANNELS, *MOVEMENT_CHANNELS, *SKIN_CHANNELS * reads_skin]


def has_sensor(windows: Windows, sensor: Sensor) -> Bools:
    return ~np.isnan(numbers_of(windows, SIGNS[sensor]))


def with_reasons(
    windows: pd.DataFrame, sensors: Collection[Sensor], recorded: pd.DataFrame | None = None
) -> pd.DataFrame:
    """From windows whose `reason` is that of their heartbeats: why a model of these `sensors` refuses each.

    Earlier exercise is looked for among them or, if they are only a part of the recording, in its `recorded` windows.
    """
    reason = windows["reason"]
    if "beats" not in sensors:
        reason = pd.Series(Cause.NO_CONDUCTANCE, windows.index)
    elif "conductance" in sensors:
        reason = reason + f", and {Cause.NO_CONDUCTANCE}"
    usable = ("beats" in sensors) & (windows["reason"] == "")
    usable |= ("conductance" in sensors) & has_sensor(windows, "conductance")
    exercise = is_exercise(windows, windows if recorded is None else recorded)
    return windows.assign(reason=reason.mask(usable, "").mask(exercise, Cause.EXERCISE))


def measure_windows(signals: Signals, starts_ns: Ints, ends_ns: Ints, settings: Settings) -> pd.DataFrame:
    """The features of these windows. `reason` is that of their heartbeats, until `with_reasons` has seen them."""
    # Imported here, so that an export or a run from the cache is spared these modules.
    from diurna.features.window_sensors import Spans, sensor_columns
    from diurna.features.windows import window_columns
    from diurna.signals.beats import find_beats

    beats = find_beats({name: signals[name] for name in BEAT_CHANNELS if name in signals}, settings.beats)
    # A shorter window needs fewer beats in proportion.
    usual, share = settings.beats.min_beats, (ends_ns - starts_ns).min() / (WINDOW_S * SECOND_NS)
    rules = settings.beats.model_copy(update={"min_beats": min(usual, max(round(usual * share), FEWEST_BEATS))})
    times = {name: pd.to_datetime(ns, unit="ns", utc=True) for name, ns in (("start", starts_ns), ("end", ends_ns))}
    heart = window_columns(beats, starts_ns, ends_ns, rules)
    others = sensor_columns(signals, beats, Spans(starts_ns, ends_ns), settings.wrist)
    for name in ("hr_log_bpm", *(change_name("hr_log_bpm", minutes) for minutes in BEFORE_MINUTES)):
        others[name] = np.where(np.isnan(heart["trusted_hr_bpm"]), np.nan, others[name])
    return pd.DataFrame(times | heart | others, copy=False)


def _with_cadence(windows: pd.DataFrame, person: PersonFeatures) -> pd.DataFrame:
    """With `steps_per_min` from the steps of each window's own day, if the person has any."""
    if windows.empty or "steps" not in person.raw_channels:
        return windows
    rows_by_date, (starts_ns, ends_ns) = windows.groupby("date").indices, edges_ns(windows)
    days = list(local_days(pd.DatetimeIndex(list(rows_by_date)), person.timezone))
    of_files = [steps for _, steps in person.file_signals(days[0].start_ns, days[-1].end_ns, ["steps"])]
    per_minute = np.empty(len(windows))
    for day, rows in zip(days, rows_by_date.values(), strict=True):
        parts = (steps.between(day.start_ns, day.end_ns) for steps in of_files)
        per_minute[rows] = cadence(stitch_channels(parts, person.source.settings)[0], starts_ns[rows], ends_ns[rows])
    return windows.assign(steps_per_min=per_minute)


def _cached(person: PersonFeatures, window_s: int, channels: list[str]) -> pd.DataFrame:
    """Only the days whose files changed are measured again."""
    source, of_days = person.source, person.day_keys()
    file = source.cache / f"windows-{digest(source.cleaning_key, window_s, channels)}"
    dates = pd.DatetimeIndex(person.read_table("days")["date"])
    keys = {digest(STAGE_VERSIONS["windows"], date, of_days.get(date)): date for date in dates.strftime("%Y-%m-%d")}
    with source.lock():
        done, windows = set[str](), _no_windows()
        if (stored_keys := read_sealed(file)) and (stored := read_part(file, 1)):
            done, windows = set(stored_keys), from_arrow_stream(stored).to_pandas(use_threads=False)
        if done == set(keys):
            return windows
        kept = pd.DatetimeIndex([keys[key] for key in done & set(keys)], dtype="datetime64[ns]")
        parts = [windows[windows["date"].isin(kept)]] if len(windows) else []
        for day in local_days(dates.difference(kept), person.timezone):
            parts.append(
                _day_windows(person.signals(day.start_ns, day.end_ns, channels), day, window_s, source.settings)
            )
        filled = [part for part in parts if len(part)]
        windows = pd.concat(filled).sort_values("start", ignore_index=True) if filled else _no_windows()
        write_sealed(
            list(keys), file, [to_arrow_stream(pa.Table.from_pandas(windows, preserve_index=False), compressed=True)]
        )
    return windows


def _day_windows(signals: Signals, day: LocalDay, window_s: int, settings: Settings) -> pd.DataFrame:
    from diurna.features.windows import consecutive_starts_ns

    # A slower conductance is a summary by the minute, which no window can use.
    fast = {name: one for name, one in signals.items() if name != "eda_us" or one.rate_hz > 0.5}
    times_ns = [fast[name].time_ns for name in (*BEAT_CHANNELS, "eda_us") if len(fast.get(name, ()))]
    if not times_ns:
        return _no_windows()
    seconds = [own_ns[run_edges(own_ns // SECOND_NS)[:-1]] // SECOND_NS for own_ns in times_ns]
    moments_ns = np.unique(np.concatenate(seconds)) * SECOND_NS
    starts_ns = consecutive_starts_ns(moments_ns, window_s)
    windows = measure_windows(signals, starts_ns, starts_ns + window_s * SECOND_NS, settings)
    windows.insert(0, "date", day.date.as_unit("ns"))
    return windows


def _no_windows() -> pd.DataFrame:
    moment = "datetime64[ns, UTC]"
    kinds = {"date": "datetime64[ns]", "start": moment, "end": moment, "quality": "float64", "reason": "str"}
    return pd.DataFrame({name: pd.Series(dtype=kind) for name, kind in kinds.items()})
