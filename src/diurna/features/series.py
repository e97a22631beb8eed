"""One person's hourly series and daily measures. Each day's row rests on that day and earlier ones alone."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from diurna.core.arrays import Bools, Floats, Ints
from diurna.core.local_time import Zone
from diurna.core.quality import Note
from diurna.features.catalogue import Catalogue
from diurna.features.daily import IN_DAY_TABLE, day_features, uncached_columns
from diurna.features.day_grid import MOVEMENT_UNITS, DayGrid
from diurna.features.extract import column_name
from diurna.features.hourly import NOT_SERIES, channel_series, hours_from_windows, series_starts
from diurna.features.person import PersonFeatures
from diurna.features.sleep import find_intense
from diurna.features.summaries import summary_name
from diurna.features.wear_pattern import wear_measures
from diurna.features.window_sleep import grid_cells
from diurna.features.window_weights import window_weights
from diurna.settings.screen import Family, ScreenSettings

# A channel's daily value needs about five hours of data, which a night-time sensor gives, or two spot readings.
MIN_DAILY_COVERAGE, MIN_SPOT_READINGS = 0.2, 2

# From a person's waking windows, a value a window for each of some series, by family and name.
WindowScores = Callable[[pd.DataFrame], dict[tuple[Family, str], pd.Series]]


@dataclass
class PersonSeries:
    """`hourly` arrays are (day, hour) and `daily` ones (day,), by family and name. NaN is invalid or missing."""

    dates: pd.DatetimeIndex
    hourly: dict[tuple[Family, str], Floats] = field(default_factory=dict)
    daily: dict[tuple[Family, str], Floats] = field(default_factory=dict)
    notes: list[Note] = field(default_factory=list)


def build_series(
    person: PersonFeatures,
    settings: ScreenSettings,
    scores: WindowScores | None = None,
    before: pd.Timestamp | None = None,
) -> PersonSeries:
    """The hourly series and daily measures of the families in `settings.use`.

    Parameters
    ----------
    person : PersonFeatures
        As ``StudyFeatures.person`` gives it.
    settings : ScreenSettings
        The families, the hours of the day, and how much of an hour must be known.
    scores : callable, optional
        Gives further values for each waking window, such as an affect model's outputs, to average by hour.
    before : pandas.Timestamp, optional
        Only the days before this date are used.

    Returns
    -------
    PersonSeries
        In the catalogue's units. An hour with too little data is NaN, and nothing is imputed.
    """

    def earlier(table: pd.DataFrame) -> pd.DataFrame:
        return table if before is None or table.empty or table["date"].iloc[-1] < before else table[table.date < before]

    grid = DayGrid.from_minutes(earlier(person.minutes))
    series = PersonSeries(grid.dates)
    if not len(grid.dates):
        return series
    starts = series_starts(grid.sleep.wake_h, settings)
    if {"arousal", "valence", "heart"} & set(settings.use) and len(windows := earlier(person.windows)):
        _add_beats(series, windows, person.timezone, grid, starts, settings, scores)
    if "channels" in settings.use:
        hourly = channel_series(grid, person.source.settings.kind_of, starts, settings)
        series.hourly |= {("channels", name): values for name, values in hourly.items()}
        series.daily |= {("channels", name): values for name, values in _day_values(person, earlier(person.days), grid)}
    series.daily |= dict(_day_measures(person, earlier, grid, settings.use, {name for _, name in series.daily}))
    series.notes = [replace(note, person=person.person) for note in series.notes if note.count]
    return series


def _add_beats(
    series: PersonSeries,
    windows: pd.DataFrame,
    timezone: Zone,
    grid: DayGrid,
    starts: Ints,
    settings: ScreenSettings,
    scores: WindowScores | None,
) -> None:
    day, minute = grid_cells(windows, grid, timezone)
    kept: Bools = (windows["reason"] == "").to_numpy()
    for reason, minutes in (("asleep", grid.sleep.asleep), ("intense activity", find_intense(grid, settings.intense))):
        dropped = kept & minutes[day, minute]
        series.notes.append(Note("dropped", "window", f"left out of the hourly series: {reason}", int(dropped.sum())))
        kept = kept & ~dropped
    if not kept.any():
        return
    # Only these windows enter a person's norm, so that more sleep or sport does not shift it.
    awake = windows if kept.all() else windows[kept]
    by_window = scores(awake) if scores else {}
    variability: dict[tuple[Family, str], str] = {("heart", f"awake_log_{one}"): one for one in ("rmssd_ms", "sdnn_ms")}
    if "heart" in settings.use:
        by_window["heart", "awake_hr_bpm"] = awake["mean_hr_bpm"]
        by_window |= {key: np.log1p(awake[index]) for key, index in variability.items()}
    for key, values in by_window.items():
        of_all = np.full(len(windows), np.nan)
        of_all[kept] = values.to_numpy()
        series.hourly[key] = hours_from_windows(
            of_all, window_weights(windows, key in variability), day, minute, starts, settings
        )


def _day_measures(
    person: PersonFeatures,
    earlier: Callable[[pd.DataFrame], pd.DataFrame],
    grid: DayGrid,
    use: Collection[Family],
    given: set[str],
) -> Iterator[tuple[tuple[Family, str], Floats]]:
    """The columns of the day table that these families ask for, but for those already `given`."""
    days, own = earlier(person.days), [family for family in use if family in IN_DAY_TABLE]
    if "days" in use:
        catalogue, enough = Catalogue([*grid.channels, *person.raw_channels]), _enough_data(person, days, grid)
        found = {str(name): values.to_numpy(float) for name, values in days.select_dtypes("number").items()}
        for name, values in (found | uncached_columns(grid, earlier(person.windows), person.timezone)).items():
            entry = catalogue.day(name)
            if entry.family in own:
                yield (own[own.index(entry.family)], name), values
            # Wear must not pass for physiology.
            elif name not in given and not entry.is_wear:
                yield ("days", name), np.where(enough.get(column_name(entry.channel), True), values, np.nan)
    else:
        for family in own:
            yield from (((family, name), values) for name, values in day_features(grid, [family]).items())
    if "wear" in use:
        yield from ((("wear", name), values) for name, values in wear_measures(days).items())


def _day_values(person: PersonFeatures, days: pd.DataFrame, grid: DayGrid) -> Iterator[tuple[str, Floats]]:
    """Each channel's daily mean, but for movement, which `rhythm` describes, and each count that comes once a day."""
    for channel, enough in _enough_data(person, days, grid).items():
        mean, total = days.reindex(columns=[summary_name(channel, name) for name in ("mean", "sum")]).T.to_numpy()
        usable = {"mean": enough & (channel not in MOVEMENT_UNITS), "sum": enough & np.isnan(mean)}
        for name, values in (("mean", mean), ("sum", total)):
            if channel not in NOT_SERIES and (usable[name] & ~np.isnan(values)).any():
                yield summary_name(channel, name), np.where(usable[name], values, np.nan)


def _enough_data(person: PersonFeatures, days: pd.DataFrame, grid: DayGrid) -> dict[str, Bools]:
    """For each channel, the days on which it has enough data to describe the day."""
    enough = {}
    for channel in sorted({*grid.channels, *map(column_name, person.raw_channels)}):
        names = [summary_name(channel, statistic) for statistic in ("coverage", "mean", "sum")]
        coverage, mean, total = days.reindex(columns=names).T.to_numpy()
        # A count that comes once a day has no mean. A total of no movement is a device that was off.
        once_a_day = np.isnan(mean) & ~np.isnan(total) & ((total > 0) | (channel not in MOVEMENT_UNITS))
        enough[channel] = np.where(np.isnan(mean), once_a_day, coverage >= MIN_DAILY_COVERAGE)
        if channel in grid.channels:
            known = ~np.isnan(grid.channels[channel])
            enough[channel] |= (known.sum(axis=1) >= MIN_SPOT_READINGS) & ~(known[:, 1:] & known[:, :-1]).any(axis=1)
    return enough
