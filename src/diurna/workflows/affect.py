"""Arousal over time from one person's recording, with the built-in model."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from diurna.core.arrays import Ints
from diurna.core.channels import BEAT_CHANNELS
from diurna.core.errors import DiurnaError, explaining_machine_faults
from diurna.core.progress import log, step
from diurna.core.quality import Cause, Note, quality_table
from diurna.core.recording import HOUR_NS, SECOND_NS, Recording, Signal
from diurna.core.storage import user_path, written_whole
from diurna.core.tables import write_csv
from diurna.features.sensor_windows import MOVEMENT_CHANNELS, measure_windows, with_reasons
from diurna.features.sessions import LONGEST_PAUSE_NS, each_session
from diurna.features.window_sleep import asleep_by_heart_rate
from diurna.figures.attempts import attempt
from diurna.readers.parts import added_up
from diurna.readers.shelf import Shelf, spans_that_fit
from diurna.report.sentences.affect import describe_sleep
from diurna.report.sentences.quality import summarise_quality
from diurna.settings import Overrides, Settings, make_settings
from diurna.study.export import read_apart, stitched
from diurna.tasks.affect.inputs import is_usable
from diurna.tasks.affect.model import NORMS, builtin_model
from diurna.workflows.output import refuse_inside

PLOT_MARK = "Diurna"
# The first and the last beat can lie this far inside a recording.
EDGE_NS = 3 * SECOND_NS


@explaining_machine_faults()
@step("Estimating arousal")
def arousal_over_time(
    path: str | Path,
    timezone: str | None = None,
    out: str | Path | None = None,
    settings: Overrides | None = None,
) -> pd.DataFrame:
    """Estimate arousal from one person's heartbeats, with the built-in model.

    Parameters
    ----------
    path : str or Path
        A file, zip or export folder with R-R intervals or a pulse wave. Any acceleration or steps show exercise.
    timezone : str, optional
        An IANA zone such as "America/Chicago", in which local times are read and all times are shown.
    out : str or Path, optional
        A CSV file for the table. Its plot is written beside it, as a PNG file.
    settings : Settings or dict, optional
        As in `study.toml`, for instance to name the columns or to set ``affect.window_s``.

    Returns
    -------
    pandas.DataFrame
        `start`, `end`, `p_aroused`, `norm`, `hr_bpm`, `quality` and `reason` for consecutive 90 s windows. If the
        recording has no clock time, `start` and `end` are seconds from its start. A window with exercise or too few
        good beats has a `reason`, and NaN for its probability. A pause of over an hour ends a session, and has no rows.

    Notes
    -----
    In a session with 15 usable minutes or more, `norm` is "individual" and the probability is relative to the rest of
    that session, apart from exercise and what the heart rate shows to be sleep. In a shorter one it is "population",
    which is much less accurate.

    Examples
    --------
    >>> import tempfile
    >>> import numpy as np
    >>> import diurna
    >>> file = f"{tempfile.mkdtemp()}/beats.txt"
    >>> np.savetxt(file, np.repeat([900, 600], 800) + 20 * np.sin(np.arange(1600)), fmt="%d")
    >>> (diurna.arousal_over_time(file)["p_aroused"].iloc[[0, -1]] > 0.5).tolist()
    [False, True]
    """
    path, chosen = user_path(path), make_settings(settings or {}, {"timezone": timezone} if timezone else {})
    if out is not None:
        _check_output(user_path(out), path)
    with Shelf() as shelf:
        recording = read_apart(path, chosen, BEAT_CHANNELS, MOVEMENT_CHANNELS, shelf)
        if any(note.reason == Cause.LAID_APART for note in recording.notes):
            raise DiurnaError(
                f"{path} has files with no clock time, so their order is unknown. Give one file at a time."
            )
        model = builtin_model()
        windowing = replace(model.windowing, window_s=chosen.affect.window_s or model.window_s)
        windows, notes = _measure(recording, path, windowing.window_s * SECOND_NS, chosen)
    windows = with_reasons(windows, model.sensors)
    if not (is_usable(windows) | (windows["reason"] == Cause.EXERCISE)).any():
        raise DiurnaError(f"{path} has no usable {windowing.window_s} s of heartbeats: {windows['reason'].mode()[0]}.")
    for sentence in summarise_quality(quality_table(notes), most_files=len(notes)):
        log.warning(sentence)

    asleep = np.concatenate([asleep_by_heart_rate(stretch) for _, stretch in each_session(windows, windows)])
    if asleep.any():
        log.warning(describe_sleep(int(asleep.sum())))
    own = windows[is_usable(windows) & ~asleep]
    has_own_norm = windowing.norm_sizes(windows, own, causal=False) >= windowing.least_own_windows
    individual, population = (model.probabilities(windows, norm, own=own)["p_aroused"] for norm in NORMS)
    clock = recording.signals[0].clock
    table = pd.DataFrame({edge: _shown(windows[edge], clock, chosen.timezone) for edge in ("start", "end")}).assign(
        p_aroused=individual.where(has_own_norm, population),
        norm=np.where(has_own_norm, *NORMS),
        hr_bpm=windows["trusted_hr_bpm"],
        quality=windows["quality"],
        reason=windows["reason"],
    )
    if out is not None:
        _write(table, user_path(out))
    return table


def _measure(recording: Recording, path: Path, window_ns: int, settings: Settings) -> tuple[pd.DataFrame, list[Note]]:
    """All windows, from as many samples at a time as fit in memory, and the notes of reading and joining those."""

    def between(start_ns: int, end_ns: int) -> Recording:
        inside = (signal.between(start_ns, end_ns) for signal in recording.signals)
        return stitched(Recording(recording.format, list(filter(len, inside))), path, settings)

    spans, seconds, notes = spans_that_fit(recording.signals), [], []
    for span_ns in spans:
        part = between(*span_ns)
        notes += part.notes
        seconds += [_seconds_with_samples(signal) for signal in part.signals if signal.channel in BEAT_CHANNELS]
    starts_ns, tables = _window_starts_ns(np.unique(np.concatenate(seconds)) * SECOND_NS, window_ns), []
    for own_ns in filter(len, np.split(starts_ns, starts_ns.searchsorted([start_ns for start_ns, _ in spans[1:]]))):
        # A window is compared with the minutes before it, and beats are judged by those around them.
        part = between(*((own_ns[0] - HOUR_NS, own_ns[-1] + HOUR_NS) if len(spans) > 1 else spans[0]))
        signals = {signal.channel: signal for signal in part.signals}
        tables.append(measure_windows(signals, own_ns, own_ns + window_ns, settings))
    return pd.concat(tables, ignore_index=True), recording.notes + added_up(notes)


def _seconds_with_samples(signal: Signal) -> Ints:
    seconds = signal.time_ns // SECOND_NS
    seconds = seconds[np.append(True, seconds[1:] > seconds[:-1])]
    # A list of intervals starts at 0, a little before its first beat ends.
    return np.append(0, seconds) if signal.clock == "none" and 0 < signal.time_ns[0] < EDGE_NS else seconds


def _window_starts_ns(moments_ns: Ints, window_ns: int) -> Ints:
    """Whole windows from the start of each stretch of these moments, and one for a stretch that is shorter."""
    stretches = np.split(moments_ns, np.flatnonzero(np.diff(moments_ns) > LONGEST_PAUSE_NS) + 1)
    counts = [max(1, (stretch[-1] - stretch[0] + EDGE_NS) // window_ns) for stretch in stretches]
    return np.concatenate([at[0] + window_ns * np.arange(count) for at, count in zip(stretches, counts, strict=True)])


def _shown(moments: pd.Series, clock: str, timezone: str | None) -> pd.Series:
    if clock == "none":
        return moments.astype("int64") / SECOND_NS
    return moments.dt.tz_convert(timezone or ("UTC" if clock == "utc" else None))


def _check_output(out: Path, path: Path) -> None:
    plot = out.with_suffix(".png")
    refuse_inside(out, [path])
    if out.is_dir() or out.suffix.lower() != ".csv":
        raise DiurnaError(f"{out} is no name for a CSV file. Give one such as arousal.csv.")
    ours = {out: b"start,end,p_aroused", plot: PLOT_MARK.encode()}
    for file, mark in ours.items():
        if file.exists() and file.stat().st_size and mark not in file.read_bytes()[:200]:
            raise DiurnaError(
                f"{file} is not from 'diurna affect', and would be replaced. Move it or give another name."
            )


def _write(table: pd.DataFrame, out: Path) -> None:
    out.parent.mkdir(parents=True, exist_ok=True)
    with written_whole(out) as draft:
        write_csv(table, draft)
    plot = out.with_suffix(".png")
    # An earlier plot must not pass for this table's.
    attempt("The plot", lambda: _write_plot(table, plot), lambda _: plot.unlink(missing_ok=True))


def _write_plot(table: pd.DataFrame, path: Path) -> None:
    from diurna.figures.arousal import plot_arousal

    with written_whole(path) as draft:
        plot_arousal(table).savefig(draft, format="png", dpi=130, metadata={"Software": PLOT_MARK})
