"""Arousal over time from one person's recording, with the built-in model."""

from pathlib import Path

import numpy as np
import pandas as pd

from diurna.core.arrays import Ints
from diurna.core.channels import BEAT_CHANNELS
from diurna.core.errors import DiurnaError, explaining_machine_faults
from diurna.core.progress import log
from diurna.core.quality import quality_table
from diurna.core.recording import HOUR_NS, SECOND_NS, Signals
from diurna.core.storage import written_whole
from diurna.core.tables import write_csv
from diurna.features.norms import NormKind
from diurna.features.window_sleep import asleep_by_heart_rate
from diurna.features.windows import WINDOW_S, beat_windows
from diurna.figures.attempts import attempt
from diurna.report.sentences.affect import describe_sleep
from diurna.report.sentences.quality import summarise_quality
from diurna.settings import Overrides, make_settings
from diurna.signals.beats import find_beats
from diurna.study.export import LAID_APART, read_checked
from diurna.tasks.affect.inputs import is_usable
from diurna.tasks.affect.model import LEAST_OWN_WINDOWS, builtin_model
from diurna.workflows.output import refuse_inside

PLOT_MARK = "Diurna"
# The first and the last beat can lie this far inside a recording.
EDGE_NS = 3 * SECOND_NS


@explaining_machine_faults()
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
        A file, zip or export folder with R-R intervals or a pulse wave.
    timezone : str, optional
        An IANA zone such as "America/Chicago", in which local times are read and all times are shown.
    out : str or Path, optional
        A CSV file for the table. Its plot is written beside it, as a PNG file.
    settings : Settings or dict, optional
        As in `study.toml`, for instance to name the columns.

    Returns
    -------
    pandas.DataFrame
        `start`, `end`, `p_aroused`, `norm`, `hr_bpm`, `quality` and `reason` for consecutive 90 s windows. If the
        recording has no clock time, `start` and `end` are seconds from its start. A window with too few good beats has
        a `reason`, and NaN for its probability. A pause of over an hour has no rows.

    Notes
    -----
    With ten usable windows or more, `norm` is "individual" and the probability is relative to the rest of the
    recording, apart from what the heart rate shows to be sleep. With fewer it is "population", which is much less
    accurate.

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
    path, chosen = Path(path), make_settings(settings or {}, {"timezone": timezone} if timezone else {})
    if out is not None:
        _check_output(Path(out), path)
    recording = read_checked(path, chosen, BEAT_CHANNELS)
    signals, notes = {signal.channel: signal for signal in recording.signals}, recording.notes
    if any(note.reason == LAID_APART for note in notes):
        raise DiurnaError(f"{path} has files with no clock time, so their order is unknown. Give one file at a time.")
    beats = find_beats(signals, chosen.beats)
    windows = beat_windows(beats, _window_starts_ns(signals), chosen.beats)
    usable = int(is_usable(windows).sum())
    if not usable:
        raise DiurnaError(f"{path} has no usable {WINDOW_S} s of heartbeats: {windows['reason'].mode()[0]}.")
    for sentence in summarise_quality(quality_table(notes), most_files=len(notes)):
        log.warning(sentence)

    norm: NormKind = "individual" if usable >= LEAST_OWN_WINDOWS else "population"
    if (asleep := asleep_by_heart_rate(windows)).any():
        log.warning(describe_sleep(int(asleep.sum())))
    clock = next(iter(signals.values())).clock
    table = pd.DataFrame({edge: _shown(windows[edge], clock, chosen.timezone) for edge in ("start", "end")}).assign(
        p_aroused=builtin_model().probabilities(windows, norm, own=windows[~asleep])["p_aroused"],
        norm=norm,
        hr_bpm=windows["trusted_hr_bpm"],
        quality=windows["quality"],
        reason=windows["reason"],
    )
    if out is not None:
        _write(table, Path(out))
    return table


def _window_starts_ns(signals: Signals) -> Ints:
    """Whole windows from the start of each stretch of samples, and one for a stretch that is shorter."""
    window_ns = WINDOW_S * SECOND_NS
    seconds = [signal.time_ns // SECOND_NS for signal in signals.values()]
    # A list of intervals starts at 0, a little before its first beat ends.
    if any(signal.clock == "none" and 0 < signal.time_ns[0] < EDGE_NS for signal in signals.values()):
        seconds.append(np.zeros(1, np.int64))
    moments_ns = np.unique(np.concatenate([at[np.diff(at, prepend=at[0] - 1) > 0] for at in seconds])) * SECOND_NS
    stretches = np.split(moments_ns, np.flatnonzero(np.diff(moments_ns) > HOUR_NS) + 1)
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
