"""One person's tables and samples, read from the cache."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from diurna.core.arrays import run_edges
from diurna.core.channels import BEAT_CHANNELS
from diurna.core.errors import DiurnaError
from diurna.core.local_time import Itinerary, Zone, local_days
from diurna.core.quality import Note
from diurna.core.recording import DAY_NS, SECOND_NS, Clock, Signal, Signals
from diurna.core.storage import digest
from diurna.features.summaries import MINUTE_KEYS, summarise_hours
from diurna.features.tables import BY_PERIOD, MOMENT, Columns, Period, between, joined, read_table, to_arrow
from diurna.features.window_arrays import WindowArrays
from diurna.features.withholding import withhold
from diurna.signals.stitch import stitch_channels
from diurna.study.cache import CachedFile, PersonSource, load_signals
from diurna.study.travel import find_itinerary, on_travelled_clock, span_at_home, travel_notes


@dataclass(frozen=True, eq=False)
class PersonFeatures:
    """A person's tables, each read from the cache when first asked for.

    `tables_file` is None with no dated samples. `withheld` has, for a channel, dates on which it counts as missing.
    With `until`, the tables have only its dates, each up to that minute on the clock. With `since`, they start on that
    date, and earlier `periods` are not read. With `only_channels`, the minutes have no others but `worn`.
    `found_zone` is `timezone`, if that is known already. `channels` are those that have a value in some minute.
    """

    source: PersonSource
    files: list[CachedFile]
    tables_file: Path | None
    withheld: dict[str, set[pd.Timestamp]] = field(default_factory=dict)
    until: dict[str, int] | None = None
    since: np.datetime64 | None = None
    only_channels: Collection[str] | None = None
    periods: list[Period] = field(default_factory=list)
    found_zone: Zone | None = None
    channels: set[str] = field(default_factory=set)

    def __repr__(self) -> str:
        return f"PersonFeatures({self.person!r}, files={len(self.files)})"

    @property
    def person(self) -> str:
        return self.source.person

    @cached_property
    def timezone(self) -> Zone:
        """The person's zone or, for a traveller, their itinerary."""
        if self.found_zone or self.source.timezone is None:
            return self.found_zone or self.source.zone
        own = self.source.settings.people.get(self.person)
        return find_itinerary(self.source.timezone, (file.stays for file in self.files), own.trips if own else [])

    def day_keys(self) -> dict[str, str]:
        """For each date that may have samples, a name that changes whenever those or the day before's can."""
        keys: dict[str, str] = {}
        for file in self.files:
            for date in file.samples_by_date:
                keys[date] = keys.get(date, "") + file.key
        keys = keys if isinstance(self.timezone, str) else _travelled_keys(keys, self.timezone)
        days_before = (np.array(list(keys), "datetime64[D]") - np.timedelta64(1, "D")).astype(str).tolist()
        return {date: key + keys.get(before, "") for (date, key), before in zip(keys.items(), days_before, strict=True)}

    @property
    def clocks(self) -> set[Clock]:
        return {clock for file in self.files for clock in file.clocks}

    @property
    def raw_channels(self) -> list[str]:
        return sorted({chunk[0] for file in self.files if file.samples_by_date for chunk in file.chunks})

    @cached_property
    def minutes(self) -> pd.DataFrame:
        """`time`, `date`, `wall_minute` and the channels, for every minute of each day that has data."""
        self.require_timezone()
        return withhold(self.read_table("minutes"), self.withheld)

    def minutes_if_any(self) -> Columns:
        """As `arrays`, but with no rows for someone who has only daily values. Theirs would all be empty."""
        return self.arrays("minutes") if self.channels else joined([], "minutes")

    def hour_columns(self) -> dict[str, Any]:
        """The columns of the table of hours."""
        minutes = self.minutes_if_any()
        return summarise_hours(minutes, self._minute_times(minutes["date"]), self.source.settings)

    @cached_property
    def days(self) -> pd.DataFrame:
        self.require_timezone()
        return withhold(self.read_table("days"), self.withheld)

    @cached_property
    def windows(self) -> pd.DataFrame:
        """The 90 s windows of heartbeats. With no beats there are no rows, and no column but `date`."""
        return self.read_table("windows")

    @cached_property
    def window_arrays(self) -> WindowArrays:
        """`windows` without the cost of a DataFrame."""
        return WindowArrays(self.read_columns("windows"))

    def arrays(self, name: str) -> Columns:
        """The columns of `days`, or of `minutes` but for `time`, without the cost of a DataFrame. Only read them."""
        if name not in self._arrays:
            self.require_timezone()
            table = self.read_columns(name)
            if self.withheld:
                table = {str(key): own.to_numpy() for key, own in withhold(pd.DataFrame(table), self.withheld).items()}
            self._arrays[name] = table
        return dict(self._arrays[name])

    @cached_property
    def _arrays(self) -> dict[str, Columns]:
        return {}

    def notes_with(self, of_tables: list[Note]) -> list[Note]:
        """All of the person's notes: those of their files and travel, and these of their tables."""
        notes = [note for file in self.files for note in file.notes] + of_tables
        notes += [replace(note, file=file.name) for file, _, found in self._clockless() for note in found]
        last_ns = max((chunk[2] for file in self.files for chunk in file.chunks), default=0)
        notes += travel_notes(self.timezone, last_ns)
        notes += [Note("noted", "person", "no recording with a clock time")] * (self.tables_file is None)
        return [replace(note, person=self.person) for note in notes]

    def signals(self, start_ns: int, end_ns: int, channels: Collection[str] | None = None) -> Signals:
        """The samples of all files in a span of time, with overlaps counted once."""
        parts = (signal for _, signal in self.file_signals(start_ns, end_ns, channels))
        return stitch_channels(parts, self.source.settings)[0]

    def file_signals(
        self, start_ns: int, end_ns: int, channels: Collection[str] | None = None
    ) -> Iterator[tuple[CachedFile, Signal]]:
        """Each dated file's own samples in a span of time."""
        for file in self.files:
            if file.local_channels and file.samples_by_date and isinstance(self.timezone, Itinerary):
                for signal in load_signals(self.source, file, *span_at_home(start_ns, end_ns, self.timezone), channels):
                    is_local = signal.channel in file.local_channels
                    yield (
                        file,
                        (on_travelled_clock(signal, self.timezone) if is_local else signal).between(start_ns, end_ns),
                    )
            elif file.samples_by_date:
                for signal in load_signals(self.source, file, start_ns, end_ns, channels):
                    yield file, signal

    def clockless_windows(self) -> Iterator[pd.DataFrame]:
        """The windows of each file that has beats but no clock time, with `file`, `start_s` and `end_s`."""
        for file, windows, _ in self._clockless():
            seconds = {f"{edge}_s": windows[edge].astype("int64") / SECOND_NS for edge in ("start", "end")}
            yield windows.assign(file=file.name, **seconds).drop(columns=["start", "end"])

    def _clockless(self) -> Iterator[tuple[CachedFile, pd.DataFrame, list[Note]]]:
        for file in self.files:
            for span_ns in file.spans_that_fit(BEAT_CHANNELS) if "none" in file.clocks else ():
                if signals := load_signals(self.source, file, *span_ns, BEAT_CHANNELS):
                    # Imported here, so that a study with no heartbeats is spared these modules.
                    from diurna.features.windows import recording_windows
                    from diurna.signals.beats import find_beats

                    beats = find_beats({signal.channel: signal for signal in signals}, self.source.settings.beats)
                    yield file, recording_windows(beats, self.source.settings.beats), beats.notes

    def require_timezone(self, clock: Clock = "utc") -> None:
        """Refuse to guess where times on this clock have to be set on the other."""
        if self.source.timezone is None and clock in self.clocks:
            name = next(file.name for file in self.files if clock in file.clocks)
            raise DiurnaError(
                f"{name} gives {'UTC' if clock == 'utc' else clock} times, and the local time zone is unknown. Name it "
                'in study.toml, as in timezone = "America/Chicago", in a column of people.csv, or with --timezone.'
            )

    def read_table(self, name: str) -> pd.DataFrame:
        """`read_columns` as a DataFrame, in which the minutes have their `time`."""
        table = to_arrow(self.read_columns(name)).to_pandas(use_threads=False)
        if name == "minutes":
            table.insert(0, "time", self._minute_times(table["date"].to_numpy()))
        return table

    def _minute_times(self, dates: NDArray[np.datetime64]) -> pd.DatetimeIndex:
        """The minutes' dates imply their times, which would take up most of the cache."""
        days = local_days(pd.DatetimeIndex(dates[run_edges(dates)[:-1]]), self.timezone)
        times_ns = np.concatenate([np.empty(0, np.int64), *(day.minute_starts_ns for day in days)])
        return pd.DatetimeIndex(times_ns.view(MOMENT), tz="UTC")

    def read_columns(self, name: str) -> Columns:
        """A table as it is cached, with nothing withheld. All other ways to it start here. It may be read-only."""
        if self.tables_file is None:
            return joined([], name)
        periods = [one for one in self.periods if self.since is None or np.datetime64(one.last_date) >= self.since]
        files = [*(self.source.cache / one.file for one in periods if name in BY_PERIOD), self.tables_file]
        columns = {*MINUTE_KEYS, "worn", *self.only_channels} if self.only_channels and name == "minutes" else None
        return joined([between(read_table(file, name, columns), self.since) for file in files], name)


def _travelled_keys(at_home: dict[str, str], itinerary: Itinerary) -> dict[str, str]:
    """A date abroad can hold samples of the dates beside it at home, and rests on the zones of those days too."""
    keys: dict[str, str] = {}
    for date, key in sorted(at_home.items()):
        midnight = np.datetime64(date)
        at_ns = int(midnight.astype("datetime64[ns]").astype(np.int64))
        near = [leg for leg in itinerary.legs() if leg[0] < at_ns + 3 * DAY_NS and leg[1] > at_ns - 2 * DAY_NS]
        if [zone for *_, zone in near] == [itinerary.home]:
            keys[date] = keys.get(date, "") + key
            continue
        for beside in map(str, midnight + np.arange(-1, 2)):
            keys[beside] = keys.get(beside, "") + digest(key, near)
    return keys
