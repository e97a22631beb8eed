"""The screening's hourly series and daily measures. Each day's row rests on that day and earlier ones alone."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from diurna.core.arrays import Bools, Floats, Ints
from diurna.core.channels import BEAT_CHANNELS
from diurna.core.local_time import Zone
from diurna.core.quality import Note
from diurna.features.catalogue import Catalogue
from diurna.features.daily import computable, day_entries, measured_columns
from diurna.features.day_grid import MOVEMENT_UNITS, DayGrid
from diurna.features.extract import column_name
from diurna.features.hourly import NOT_SERIES, channel_series, hours_from_windows, series_starts
from diurna.features.person import PersonFeatures
from diurna.features.sleep import find_intense
from diurna.features.summaries import summary_name
from diurna.features.wear_pattern import wear_measures
from diurna.features.window_arrays import NO_WINDOWS, WindowArrays
from diurna.features.window_sleep import grid_cells
from diurna.features.window_weights import window_weights
from diurna.settings.screen import Family, ScreenSettings

# A channel's daily value needs about five hours of data, which a night-time sensor gives, or two spot readings.
MIN_DAILY_COVERAGE, MIN_SPOT_READINGS = 0.2, 2

# From a person's waking windows, a value a window for each of some series, by family and name.
WindowScores = Callable[[WindowArrays], dict[tuple[Family, str], Floats]]


@dataclass
class PersonSeries:
    """`hourly` arrays are (day, hour), by family and name. NaN is invalid or missing."""

    dates: pd.DatetimeIndex
    hourly: dict[tuple[Family, str], Floats] = field(default_factory=dict)
    notes: list[Note] = field(default_factory=list)


def grid_before(person: PersonFeatures, date: np.datetime64) -> DayGrid:
    """The person's days before a date."""
    columns = person.arrays("minutes")
    end = columns["date"].searchsorted(date)
    return DayGrid.from_minutes({name: values[:end] for name, values in columns.items()})


def build_series(
    person: PersonFeatures, settings: ScreenSettings, scores: WindowScores | None = None, grid: DayGrid | None = None
) -> PersonSeries:
    """The hourly series of the families in `settings.use`.

    Parameters
    ----------
    person : PersonFeatures
        As ``StudyFeatures.person`` gives it.
    settings : ScreenSettings
        The families, the hours of the day, and how much of an hour must be known.
    scores : callable, optional
        Gives further values for each waking window, such as an affect model's outputs, to average by hour.
    grid : DayGrid, optional
        The person's days up to some date, if later ones are not to be used.

    Returns
    -------
    PersonSeries
        In the catalogue's units. An hour with too little data is NaN, and nothing is imputed.
    """
    grid = grid or DayGrid.from_minutes(person.arrays("minutes"))
    series = PersonSeries(grid.dates)
    if not grid.days:
        return series
    starts = series_starts(grid, settings)
    if {"arousal", "valence", "heart"} & set(settings.use) and len(windows := _windows_on(grid, person)):
        _add_beats(series, windows, person.timezone, grid, starts, settings, scores)
    if "channels" in settings.use:
        hourly = channel_series(grid, person.source.settings.kind_of, starts, settings)
        series.hourly |= {("channels", name): values for name, values in hourly.items()}
    series.notes = [replace(note, person=person.person) for note in series.notes if note.count]
    return series


def _windows_on(grid: DayGrid, person: PersonFeatures) -> WindowArrays:
    """The person's windows of heartbeats, up to the grid's last date."""
    if set(BEAT_CHANNELS).isdisjoint(person.raw_channels):
        return NO_WINDOWS
    return person.window_arrays.where(person.window_arrays["date"] <= grid.dates.to_numpy()[-1])


def _add_beats(
    series: PersonSeries,
    windows: WindowArrays,
    timezone: Zone,
    grid: DayGrid,
    starts: Ints,
    settings: ScreenSettings,
    scores: WindowScores | None,
) -> None:
    day, minute = grid_cells(windows, grid, timezone)
    kept = windows["usable"]
    for reason, minutes in (("asleep", grid.sleep.asleep), ("intense activity", find_intense(grid, settings.intense))):
        dropped = kept & minutes[day, minute]
        series.notes.append(Note("dropped", "window", f"left out of the hourly series: {reason}", int(dropped.sum())))
        kept = kept & ~dropped
    if not kept.any():
        return
    # Only these windows enter a person's norm, so that more sleep or sport does not shift it.
    awake = windows.where(kept)
    by_window = scores(awake) if scores else {}
    variability: dict[tuple[Family, str], str] = {("heart", f"awake_log_{one}"): one for one in ("rmssd_ms", "sdnn_ms")}
    if "heart" in settings.use:
        by_window["heart", "awake_hr_bpm"] = awake["mean_hr_bpm"]
        by_window |= {key: np.log1p(awake[index]) for key, index in variability.items()}
    weights = {of_variability: window_weights(windows, of_variability) for of_variability in (False, True)}
    for key, values in by_window.items():
        of_all = np.full(len(windows), np.nan)
        of_all[kept] = values
        series.hourly[key] = hours_from_windows(of_all, weights[key in variability], day, minute, starts, settings)


def days_afresh(person: PersonFeatures) -> pd.DataFrame:
    """The person's rows of ``StudyFeatures.days``, with sleep and rhythm found again from their minutes."""
    grid = DayGrid.from_minutes(person.arrays("minutes"))
    found = measured_columns(grid, _windows_on(grid, person), person.timezone) if grid.days else {}
    return pd.DataFrame(found | person.arrays("days")).assign(person=person.person)


def spot_readings(grid: DayGrid) -> dict[str, Bools]:
    """For each channel, the days on which it has a few single readings, as a thermometer or a scale gives."""
    found = {}
    for channel in grid.channels.keys() - {"worn"}:
        known = ~np.isnan(grid.channels[channel])
        if (is_single := ~(known[:, 1:] & known[:, :-1]).any(axis=1)).any():
            found[channel] = is_single & (np.count_nonzero(known, axis=1) >= MIN_SPOT_READINGS)
    return found


def day_measures(
    days: Mapping[str, Floats], spot: Mapping[str, Bools], catalogue: Catalogue, use: Collection[Family]
) -> dict[tuple[Family, str], Floats]:
    """The daily measures of these families, from any rows of the day table and the `spot_readings` on those days."""
    enough = {channel: _enough_data(channel, days) | spot.get(channel, False) for channel in catalogue.channels}
    found: dict[tuple[Family, str], Floats] = {}
    if "channels" in use:
        found |= {("channels", name): values for name, values in _day_values(days, enough)}
    for family in use:
        names = (one.name for one in computable(day_entries([family]), catalogue.channels))
        found |= {(family, name): days[name] for name in names if name in days}
    if "days" in use:
        taken = {name: ~np.isnan(values) for (_, name), values in found.items()}
        for name, values in days.items():
            # Wear must not pass for physiology.
            if not (entry := catalogue.day(name)).is_wear:
                wanted = enough.get(column_name(entry.channel), True) & ~taken.get(name, np.False_)
                found["days", name] = np.where(wanted, values, np.nan)
    if "wear" in use:
        found |= {("wear", name): values for name, values in wear_measures(days).items()}
    return found


def _day_values(days: Mapping[str, Floats], enough: Mapping[str, Bools]) -> Iterator[tuple[str, Floats]]:
    """Each channel's daily mean, but for movement, which `rhythm` describes, and each count that comes once a day."""
    for channel in enough.keys() - NOT_SERIES:
        mean, total = (days.get(summary_name(channel, name), np.nan) for name in ("mean", "sum"))
        for name, values, wanted in (("mean", mean, channel not in MOVEMENT_UNITS), ("sum", total, np.isnan(mean))):
            yield summary_name(channel, name), np.where(enough[channel] & wanted, values, np.nan)


def _enough_data(channel: str, days: Mapping[str, Floats]) -> Bools:
    """The days on which a channel has enough data to describe the day."""
    unknown = np.full(len(days["coverage"]), np.nan)
    coverage, mean, total = (days.get(summary_name(channel, name), unknown) for name in ("coverage", "mean", "sum"))
    # A count that comes once a day has no mean. A total of no movement is a device that was off.
    once_a_day = total > 0 if channel in MOVEMENT_UNITS else ~np.isnan(total)
    return np.where(np.isnan(mean), once_a_day, coverage >= MIN_DAILY_COVERAGE)
