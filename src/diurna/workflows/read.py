"""One file or export as tables, read and checked as a study's recordings are. Nothing is written to disk."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Self, TypeAlias
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from diurna.core.arrays import Ints
from diurna.core.channels import describe_channel
from diurna.core.errors import DiurnaError, explaining_machine_faults
from diurna.core.local_time import LocalDay, local_dates, local_days, offset_zone
from diurna.core.progress import log, step
from diurna.core.quality import Note, quality_table
from diurna.core.recording import Clock, Signals
from diurna.core.storage import user_path
from diurna.core.wording import counted
from diurna.readers.clock import start_of
from diurna.report.sentences.quality import summarise_quality
from diurna.settings import Overrides, Settings, make_settings
from diurna.study.export import read_checked

if TYPE_CHECKING:
    from diurna.figures.canvas import Chart

Moment: TypeAlias = str | pd.Timestamp | pd.Timedelta | None
# 4 GB of float64.
MOST_CELLS = 500_000_000


@dataclass(frozen=True, repr=False, eq=False)
class RecordingTables:
    """One person's file or export, as `read` gives it. ``recording["eda_us"]`` is one channel, as a Series.

    Attributes
    ----------
    format : str
        The formats that were found.
    signals : dict of str to Signal
        Each channel's samples, as the signal functions take them.
    timezone : str or None
        The zone in which times are shown. None if the files have no clock, or a local clock in an unknown zone.
    """

    format: str
    signals: Signals
    notes: list[Note]
    clock: Clock
    timezone: str | None
    settings: Settings
    is_clean: bool = False

    @property
    def channels(self) -> pd.DataFrame:
        """A row a channel: its `unit`, number of `samples`, usual `rate_hz`, and the times `start` and `end`."""
        rows = {
            name: (describe_channel(name).unit, len(signal), signal.rate_hz, *self._index(signal.time_ns[[0, -1]]))
            for name, signal in self.signals.items()
        }
        return pd.DataFrame.from_dict(rows, "index", columns=["unit", "samples", "rate_hz", "start", "end"])

    @property
    def quality(self) -> pd.DataFrame:
        """A row for each thing that was dropped, repaired or noted, with its `count` and `reason`."""
        return quality_table(self.notes).drop(columns="person")

    def __iter__(self) -> Iterator[str]:
        return iter(self.signals)

    def __getitem__(self, channel: str) -> pd.Series:
        return self.to_frame(channel)[channel]

    def to_frame(self, channels: str | Collection[str] | None = None) -> pd.DataFrame:
        """The samples of these channels, or of all: a column a channel, and a row for each time that has a sample.

        Nothing is resampled or filled in, so a channel is NaN at the times of a faster one, and a gap has no rows.
        An interval (`rr_ms`) stands at the beat that ends it. Beats that share a timestamp each have a row.
        """
        signals = _chosen(self.signals, channels)
        time_ns = _all_times_ns(signals)
        if len(time_ns) * len(signals) > MOST_CELLS:
            raise DiurnaError(
                f"One table of these {len(signals)} channels would have {len(time_ns):,} rows, and take over 4 GB. "
                'Name fewer channels, as in to_frame(["eda_us"]), or take a part with between(start, end).'
            )
        values = np.full((len(signals), len(time_ns)), np.nan)
        for column, signal in zip(values, signals.values(), strict=True):
            rows = np.searchsorted(time_ns, signal.time_ns)
            if signal.channel == "rr_ms":
                rows += np.arange(len(signal)) - np.searchsorted(signal.time_ns, signal.time_ns)
            column[rows] = signal.values
        return pd.DataFrame(values.T, self._index(time_ns), list(signals), copy=False)

    def between(self, start: Moment = None, end: Moment = None) -> Self:
        """The samples from `start` up to, but not at, `end`.

        Give times as the index shows them, such as "2024-03-01 09:30". With no clock, give the time from the start,
        such as "10min".
        """
        span_ns = self._to_ns(start, -(2**63)), self._to_ns(end, 2**63 - 1)
        parts = {name: signal.between(*span_ns) for name, signal in self.signals.items()}
        return replace(self, signals={name: part for name, part in parts.items() if len(part)})

    def clean(self) -> Self:
        """The recording as a study's features are computed from it. `quality` gains what cleaning removed.

        Conductance and temperature are filtered and lose their artifacts. The axes of acceleration become `acc_g`.
        `rr_ms` has the corrected beats, from the device or the pulse wave. Time off the wrist is left out.
        """
        from diurna.features.cleaning import clean_signals

        if self.is_clean:
            return self
        signals, _, notes = clean_signals(self.signals, self._days(self.signals), self.settings)
        return replace(self, signals=signals, notes=self.notes + notes, is_clean=True)

    def plot(self, channels: str | Collection[str] | None = None, start: Moment = None, end: Moment = None) -> "Chart":
        """A panel a channel, with the raw and cleaned signal, masked spans and detected beats.

        `start` and `end` are as for `between`. Single beats are marked on the pulse wave in spans of up to a few
        minutes. Returns a Matplotlib figure.
        """
        from diurna.features.cleaning import clean_signals
        from diurna.figures.recording import plot_recording

        chosen, shown = _chosen(self.signals, channels), self.between(start, end).signals
        if not (shown := {name: shown[name] for name in chosen if name in shown}):
            raise DiurnaError(f"There are no samples from {start or 'the start'} to {end or 'the end'} in {self!r}.")
        if self.is_clean:
            return plot_recording(shown, shown, [], self.timezone)
        # Whole days are cleaned, with the other channels' help, so that a close view shows what a study gets.
        cleaned, beats, _ = clean_signals(self.signals, self._days(shown), self.settings, shown)
        return plot_recording(shown, cleaned, beats, self.timezone)

    def __repr__(self) -> str:
        names, table = list(self.signals), self.channels
        more = f" and {len(names) - 8} more" if len(names) > 8 else ""
        span = f" from {table['start'].min()} to {table['end'].max()}" if names else ""
        samples = counted(int(table["samples"].sum()), "sample")
        return f"<{self.format}: {samples}{span}; {', '.join(names[:8])}{more}; {counted(len(self.notes), 'note')}>"

    def _index(self, time_ns: Ints) -> pd.Index:
        if self.clock == "none":
            return pd.TimedeltaIndex(time_ns.view("timedelta64[ns]"), name="time")
        return pd.DatetimeIndex(time_ns.view("datetime64[ns]"), tz="UTC", name="time").tz_convert(self.timezone)

    def _to_ns(self, moment: Moment, default_ns: int) -> int:
        if moment is None:
            return default_ns
        try:
            if self.clock == "none" and isinstance(moment, str | timedelta):
                return int(pd.Timedelta(moment).as_unit("ns").value)
            # pandas would put a time that has no year on today's date.
            if self.clock != "none" and not isinstance(moment, int | float) and re.search(r"\d{4}", str(moment)):
                time_ns, clock = start_of(pd.Timestamp(moment).to_pydatetime(warn=False), self.timezone)
                if clock == self.clock:
                    return time_ns
        except (ValueError, TypeError):
            pass
        example = "10min" if self.clock == "none" else "2024-03-01 09:30"
        raise DiurnaError(f'{moment!r} is no time on this recording\'s clock. Write it like "{example}".')

    def _days(self, signals: Signals) -> list[LocalDay]:
        zone = self.timezone or "UTC"
        ends_ns = np.array([signal.time_ns[[0, -1]] for signal in signals.values()] or [np.zeros(2, np.int64)])
        first, last = local_dates(np.array([ends_ns.min(), ends_ns.max()]), zone)
        return local_days(pd.date_range(first, last), zone)


@explaining_machine_faults()
@step("Reading")
def read(
    path: str | Path,
    timezone: str | ZoneInfo | None = None,
    settings: Overrides | None = None,
    *,
    channels: str | Collection[str] | None = None,
) -> RecordingTables:
    """Read one person's file, zip or export folder, in any format that Diurna knows.

    It gets the checks that a study's recordings get: a wrong unit is converted, impossible values are dropped, and
    time that two files share counts once.

    Parameters
    ----------
    path : str or Path
        The file, zip or folder. Its format is told from the content.
    timezone : str or ZoneInfo, optional
        An IANA zone such as "America/Chicago", in which local times are read and all times are shown. Without it,
        times have the offset that the files state, or else UTC, and local times stay as they are written.
    settings : Settings or dict, optional
        As in `study.toml`, such as ``{"columns": {"hr_bpm": "Pulse"}}``.
    channels : str or list of str, optional
        Keep only these. A sample takes 16 bytes of memory, and the other channels are let go after each file.

    Returns
    -------
    RecordingTables
        ``.to_frame()`` has a time index and a column a channel, whose name ends in its unit. With no clock in the
        files, the index is the time from the start. A missing sample is never filled in. ``.quality`` counts what
        was dropped and why, and ``.plot()`` draws the recording.

    Raises
    ------
    DiurnaError
        If nothing can be read, or the files seem to be from several people. An unreadable file among readable ones
        is logged and noted.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import diurna
    >>> file = pathlib.Path(tempfile.mkdtemp(), "watch.csv")
    >>> _ = file.write_text("time,hr_bpm\\n2024-03-01 09:00,61\\n2024-03-01 09:01,0\\n2024-03-01 09:02,64\\n")
    >>> recording = diurna.read(file, "Europe/Berlin")
    >>> print(recording.to_frame().to_csv())
    time,hr_bpm
    2024-03-01 09:00:00+01:00,61.0
    2024-03-01 09:02:00+01:00,64.0
    >>> recording.quality[["action", "count", "reason"]].values.tolist()
    [['dropped', 1, 'lies outside 20 to 250 bpm']]
    """
    chosen = make_settings(settings or {}, {"timezone": str(timezone)} if timezone else {})
    found = read_checked(user_path(path), chosen, [channels] if isinstance(channels, str) else channels)
    for sentence in summarise_quality(quality_table(found.notes), table_name="The recording's .quality"):
        log.warning(sentence)
    signals = _chosen({signal.channel: signal for signal in found.signals}, channels)
    clock = found.signals[0].clock
    zone = chosen.timezone or offset_zone(found.utc_offset_s or 0) if clock == "utc" else None
    return RecordingTables(found.format, signals, found.notes, clock, zone, chosen)


def _chosen(signals: Signals, channels: str | Collection[str] | None) -> Signals:
    names = list(signals) if channels is None else [channels] if isinstance(channels, str) else list(channels)
    for name in names:
        if name not in signals:
            raise DiurnaError(f"The recording has no channel {name!r}. It has {', '.join(signals) or 'none'}.")
    return {name: signals[name] for name in names}


def _all_times_ns(signals: Signals) -> Ints:
    """Every time that has a sample, sorted. Only beats can share a time, which then comes once for each."""
    time_ns = np.empty(0, np.int64)
    for signal in sorted(signals.values(), key=lambda signal: (signal.channel != "rr_ms", -len(signal))):
        at = np.searchsorted(time_ns, signal.time_ns)
        is_new = time_ns.take(at, mode="clip") != signal.time_ns if len(time_ns) else slice(None)
        time_ns = np.insert(time_ns, at[is_new], signal.time_ns[is_new])
    return time_ns
