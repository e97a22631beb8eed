"""From `segments.csv` to labelled windows."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Self
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from diurna.core.arrays import Bools, Ints, places_in_runs
from diurna.core.errors import DiurnaError
from diurna.core.local_time import wall_clock_ns
from diurna.core.parallel import map_in_order
from diurna.core.quality import Cause
from diurna.core.recording import DAY_NS, HOUR_NS, MINUTE_NS, SECOND_NS
from diurna.features.person import PersonFeatures
from diurna.features.sensor_windows import channels_of, has_sensor, measure_windows, with_reasons
from diurna.features.sessions import place_in_session, session_numbers
from diurna.features.study import StudyFeatures
from diurna.settings import Settings
from diurna.settings.affect import Scaling, Sensor
from diurna.tasks.affect.inputs import RATE, as_inputs, feature_names, is_usable, sets_for, under_own_norm
from diurna.tasks.affect.windowing import Windowing, choose_sensors, choose_window_s, count_in_varied_sessions

LONGEST_SEGMENT_DAYS = 7
# The pulse detector and the beat correction look this far to either side, and the changes this far back.
MARGIN_NS = 10 * MINUTE_NS
# The waking windows that stay in memory, shared evenly among people. Those of a person with more are read again.
MOST_KEPT_WINDOWS = 100_000


@dataclass(frozen=True, eq=False)
class Labelled:
    """`windows` has person, task, label, `scored`, `trains`, `local_hour`, the person's number of `recorded_windows`,
    the columns of `sensor_windows` and of `place_in_session` and, for timed answers, when each was `answered`.

    The consecutive windows are scored. They also train, unless each segment's middle has a row for that.
    `individual` holds, for each scaling, the same rows' `features` under the person's own norm.
    `awake` has, for each person with few enough of them, the waking windows that can enter these rows' norms.
    """

    windows: pd.DataFrame
    features: list[str]
    individual: dict[Scaling, pd.DataFrame]
    windowing: Windowing
    awake: dict[str, pd.DataFrame] = field(default_factory=dict)

    @classmethod
    def join(cls, people: Sequence[Self]) -> Self:
        individual = {
            scaling: pd.concat([one.individual[scaling] for one in people], ignore_index=True)
            for scaling in people[0].individual
        }
        windows = pd.concat([one.windows for one in people], ignore_index=True)
        awake = {person: table for one in people for person, table in one.awake.items()}
        return replace(people[0], windows=windows, individual=individual, awake=awake)

    def take(self, rows: Bools) -> Self:
        tables = {scaling: table[rows].reset_index(drop=True) for scaling, table in self.individual.items()}
        return replace(self, windows=self.windows[rows].reset_index(drop=True), individual=tables)

    def with_sensors(self, sensors: tuple[Sensor, ...]) -> Self:
        """For a model of fewer sensors. It cannot use the windows that lack the first of them."""
        reason = self.windows["reason"].where(has_sensor(self.windows, sensors[0]), f"no {sensors[0]}")
        windowing = replace(self.windowing, sensors=sensors)
        return replace(self, windows=self.windows.assign(reason=reason), windowing=windowing)


# The windows that were measured last for each study's features, by their segments and settings.
_last_measured = WeakKeyDictionary[StudyFeatures, dict[str, Labelled]]()


def study_windows(features: StudyFeatures, segments: pd.DataFrame, settings: Settings) -> Labelled:
    """`labelled_windows`, kept for as long as the `features`, since the screening asks for them again."""
    of_segments = str(pd.util.hash_pandas_object(segments).sum())

    def key(sensors: tuple[Sensor, ...]) -> str:
        affect = settings.affect.model_copy(update={"sensors": sensors})
        return of_segments + "".join(part.model_dump_json() for part in (affect, settings.beats, settings.wrist))

    if (data := _last_measured.get(features, {}).get(key(settings.affect.sensors))) is None:
        data = labelled_windows(features, segments, settings)
        # Asking for only the sensors that were found gives the same windows.
        _last_measured[features] = {key(settings.affect.sensors): data, key(data.windowing.sensors): data}
    return data


def labelled_windows(features: StudyFeatures, segments: pd.DataFrame, settings: Settings) -> Labelled:
    """The windows of `segments` (person, start, end, label, task), in order of person and time."""
    affect = settings.affect
    window_s = affect.window_s or choose_window_s(segments)
    laid = dict(list(_lay_windows(segments, window_s, settings).groupby("person")))
    people = [str(person) for person in laid]
    jobs = [(features.person(person), laid[person], settings) for person in people]
    measured = map_in_order(_measure_person, jobs, "Measuring labelled windows")
    sensors = choose_sensors(pd.concat(measured), affect)
    windowing = Windowing(window_s, sensors, "session" if affect.norm_over == "auto" else affect.norm_over)

    def for_everyone() -> list[tuple[Labelled, tuple[int, int]]]:
        work = partial(_under_norms, windowing, settings, MOST_KEPT_WINDOWS // len(people))
        jobs = list(zip(map(features.person, people), measured, strict=True))
        return map_in_order(work, jobs, "Finding each person's norm")

    parts, counts = zip(*for_everyone(), strict=True)
    varied, total = np.sum(counts, axis=0)
    if affect.norm_over == "auto" and 2 * varied < total:
        # A norm over the person's other sessions would let them move a window's result.
        windowing = replace(windowing, norm_over="population")
        parts, _ = zip(*for_everyone(), strict=True)
    return Labelled.join(parts)


def under_own_norms(
    windows: pd.DataFrame, own: pd.DataFrame, settings: Settings, windowing: Windowing | None = None
) -> Labelled:
    """One person's labelled `windows`, with the features that the settings ask for under the norm of their `own`."""
    windowing = windowing or Windowing()
    asked = [*sets_for(settings.affect.features, windowing.sensors), *sets_for(settings.affect.features, ["beats"])]
    sets = [feature_names(name, settings.beats, windowing.sensors) for name in asked]
    names = list(dict.fromkeys([*RATE, *(name for names in sets for name in names)]))
    inputs, theirs = as_inputs(windows), as_inputs(own)
    individual = {
        scaling: pd.DataFrame(
            under_own_norm(inputs, theirs, names, scaling, None, windowing.by_session), windows.index, names
        )
        for scaling in settings.affect.scalings
    }
    return Labelled(place_in_session(windows, theirs), names, individual, windowing)


def own_windows(recorded: pd.DataFrame, labelled: pd.DataFrame, windowing: Windowing) -> pd.DataFrame:
    """What a person's norm is made of: all `recorded` waking windows, so that not even the segments' times shape it.

    Labelled windows that would have no norm, as in a study of sleep, make their own.
    """
    if recorded.empty:
        return labelled[is_usable(labelled)]
    apart = is_usable(labelled) & (session_numbers(labelled, recorded) < 0) & windowing.by_session
    return pd.concat([recorded, labelled[apart]], ignore_index=True) if apart.any() else recorded


def _under_norms(
    windowing: Windowing, settings: Settings, most_kept: int, job: tuple[PersonFeatures, pd.DataFrame]
) -> tuple[Labelled, tuple[int, int]]:
    person, windows = job
    recorded, awake = windowing.windows_of(person, windows)
    windows = _without_pauses(with_reasons(windows, windowing.sensors, recorded))
    own = own_windows(awake, windows, windowing)
    labelled = under_own_norms(windows.assign(recorded_windows=len(recorded)), own, settings, windowing)
    labelled = replace(labelled, awake={person.person: awake} if len(awake) <= most_kept else {})
    return labelled, count_in_varied_sessions(windows[windows["scored"]], own)


def _answered(rows: pd.DataFrame) -> Bools:
    return np.asarray(rows["answered"].notna()) if "answered" in rows else np.zeros(len(rows), bool)


def _without_pauses(windows: pd.DataFrame) -> pd.DataFrame:
    """The time between a watch's bursts is no lost window. An answer with no usable one keeps its last as a loss."""
    if not (answered := _answered(windows)).any():
        return windows
    keys = [windows["task"], windows["answered"]]
    counts = pd.Series(is_usable(windows) | (windows["reason"] == Cause.EXERCISE), windows.index)
    stands_in = ~counts.groupby(keys, dropna=False).transform("any") & (windows["end"] == windows["answered"])
    return windows[~answered | counts | stands_in]


def _lay_windows(segments: pd.DataFrame, window_s: int, settings: Settings) -> pd.DataFrame:
    starts_ns, ends_ns = (segments[name].dt.as_unit("ns").array.asi8 for name in ("start", "end"))
    lengths_ns, window_ns = ends_ns - starts_ns, window_s * SECOND_NS
    if (too_long := lengths_ns > LONGEST_SEGMENT_DAYS * DAY_NS).any():
        row = segments[too_long].iloc[0]
        raise DiurnaError(
            f"The segment of {row['person']} from {row['start']} to {row['end']} is longer than "
            f"{LONGEST_SEGMENT_DAYS} days. Check its dates, or split it."
        )
    counts = lengths_ns // window_ns
    if not counts.any():
        cure = "Check the start and end columns" + ", or shorten affect.window_s" * bool(settings.affect.window_s)
        raise DiurnaError(f"No segment lasts the {window_s} s of one window. {cure}.")
    keys, middle_s = segments.filter(["person", "task", "label", "answered"]), settings.affect.middle_s
    segment = np.repeat(np.arange(len(segments)), counts)
    # The seconds just before an answer matter most, and are often all that a watch records.
    firsts_ns = np.where(_answered(segments), ends_ns - counts * window_ns, starts_ns)
    at_ns = firsts_ns[segment] + places_in_runs(counts) * window_ns
    laid = keys.iloc[segment].assign(start=at_ns, end=at_ns + window_ns, scored=True, trains=middle_s is None)
    if middle_s:
        two_labels = segments.groupby("task")["label"].transform("nunique") == 2
        spare_ns = np.maximum(lengths_ns - np.where(two_labels, *middle_s) * SECOND_NS, 0) // 2
        middles = keys.assign(start=starts_ns + spare_ns, end=ends_ns - spare_ns, scored=False, trains=True)
        laid = pd.concat([laid, middles[counts > 0]])
    return laid.sort_values(["person", "start"], kind="stable", ignore_index=True)


def _measure_person(job: tuple[PersonFeatures, pd.DataFrame, Settings]) -> pd.DataFrame:
    person, laid, settings = job
    starts_ns, ends_ns = laid["start"].to_numpy(), laid["end"].to_numpy()
    parts = []
    for rows in _loaded_together(starts_ns, ends_ns):
        span_ns = int(starts_ns[rows[0]] - MARGIN_NS), int(ends_ns[rows].max() + MARGIN_NS)
        signals = person.signals(*span_ns, channels_of(settings.affect.sensors))
        parts.append(measure_windows(signals, starts_ns[rows], ends_ns[rows], settings))
    windows = laid.drop(columns=["start", "end"]).join(pd.concat(parts).set_axis(laid.index))
    return windows.assign(local_hour=wall_clock_ns(starts_ns, person.timezone) % DAY_NS // HOUR_NS)


def _loaded_together(starts_ns: Ints, ends_ns: Ints) -> list[Ints]:
    """The rows whose signals are loaded together: those close in time, for a day at most."""
    apart = starts_ns[1:] - np.maximum.accumulate(ends_ns)[:-1] > 2 * MARGIN_NS
    return np.split(np.arange(len(starts_ns)), np.flatnonzero(apart | (np.diff(starts_ns // DAY_NS) > 0)) + 1)
