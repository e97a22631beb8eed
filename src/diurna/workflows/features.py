"""Feature tables of a study, or of one file or export."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import feather

from diurna.core.arrays import Floats
from diurna.core.errors import DiurnaError, explaining_machine_faults, working_on
from diurna.core.progress import step
from diurna.core.storage import digest, remove, user_path
from diurna.core.tables import write_csv
from diurna.features.day_grid import DayGrid
from diurna.features.people import person_measures
from diurna.features.person import PersonFeatures
from diurna.features.series import build_series
from diurna.features.study import StudyFeatures, build_features
from diurna.features.summaries import channels_in, summary_name
from diurna.report.sentences.quality import describe_features, summarise_quality
from diurna.settings import Overrides
from diurna.study.cache import load_signals
from diurna.study.export import open_export, refuse_two_bodies
from diurna.study.folder import open_study
from diurna.study.study_file import is_study
from diurna.tasks.affect.model import AffectModel
from diurna.tasks.result_base import Plots, Result
from diurna.tasks.screen.affect_source import choose_affect_model
from diurna.tasks.screen.series import affect_scores
from diurna.workflows.output import output_folder

if TYPE_CHECKING:
    from diurna.figures.canvas import Chart

OUTPUTS = ("windows.parquet", "hours.parquet", "days.parquet", "people.parquet", "quality.csv")

PersonTable = Callable[[PersonFeatures], pd.DataFrame]


@dataclass(frozen=True, repr=False, eq=False)
class FeatureTables(Result):
    """Each table is put together when first asked for. In a large cohort, `study.person(id)` holds less at once."""

    study: StudyFeatures

    @cached_property
    def days(self) -> pd.DataFrame:
        """Summaries of every channel, the wrist features, sleep and rest-activity measures."""
        days = self.study.days
        if len(days) == 1:
            days = days.assign(**_session_totals(self.study.person(days["person"].iloc[0])))
        return days

    @cached_property
    def people(self) -> pd.DataFrame:
        """A row a person: valid days, rest-activity rhythm and usual sleep."""
        self.study.require_timezone()
        return pd.DataFrame(self.study.map_people(_person_row, "Summarising people"))

    @cached_property
    def hours(self) -> pd.DataFrame:
        """Every channel and, in waking hours with heartbeats, HRV and the built-in model's arousal."""
        return pd.concat(self.study.map_people(self._hours_of, "Summarising hours"), ignore_index=True)

    @cached_property
    def windows(self) -> pd.DataFrame:
        """HRV in 90 s windows, each with its quality and any reason for refusing it."""
        return pd.concat(self.study.map_people(_windows, "Gathering windows"), ignore_index=True)

    @property
    def quality(self) -> pd.DataFrame:
        return self.study.quality

    def summary(self) -> list[str]:
        return describe_features(self.study)

    def plot_wear(self) -> "Chart":
        """The hours worn, by person and day."""
        from diurna.figures.wear import plot_wear

        return plot_wear(self.study.recorded_days, self.study.study.people.index)

    def _notebook_plots(self) -> Plots:
        return [self.plot_wear]

    def save(self, folder: str | Path) -> None:
        folder = user_path(folder)
        folder.mkdir(parents=True, exist_ok=True)
        self.days.to_parquet(folder / "days.parquet", index=False)
        self.people.to_parquet(folder / "people.parquet", index=False)
        _write_by_person(self.study, self._hours_of, folder / "hours.parquet")
        _write_by_person(self.study, _windows, folder / "windows.parquet")
        write_csv(self.quality, folder / "quality.csv")

    @property
    def _hours_of(self) -> PersonTable:
        return partial(_hours, choose_affect_model(self.study, self.study.study.settings, None))


@explaining_machine_faults()
@step("Extracting features")
def extract_features(
    path: str | Path, out: str | Path | None = None, settings: Overrides | None = None
) -> FeatureTables:
    """Compute the feature tables of a study, or of one person's file or export. No labels are needed.

    Parameters
    ----------
    path : str or Path
        A study folder, or one file, zip or export folder.
    out : str or Path, optional
        Where to write the tables, as Parquet.
    settings : Settings or dict, optional
        Overrides these values of `study.toml`, and no others.

    Returns
    -------
    FeatureTables
        The tables `people`, `days`, `hours` and `windows`, whose units are in docs/features.md. A feature with too
        little data is NaN, and `quality` counts what was dropped and why.

    Examples
    --------
    >>> import tempfile
    >>> import diurna
    >>> study = tempfile.mkdtemp()
    >>> _ = diurna.simulate_study(study, ["ratings"], people=4, days=21)
    >>> days = diurna.extract_features(study).days
    >>> days["person"].nunique(), "steps_sum" in days
    (4, True)
    """
    study = open_study(path, settings) if is_study(path, settings) else open_export(path, settings)
    with nullcontext() if out is None else output_folder(out, "features", OUTPUTS, study.inputs) as folder:
        tables = FeatureTables(build_features(study))
        if not any(file.chunks for person in study.people.index for file in tables.study.person(person).files):
            raise DiurnaError(" ".join([f"Nothing in {path} could be read.", *summarise_quality(tables.quality)]))
        if study.folder is None:
            only = tables.study.person(study.people.index[0])
            refuse_two_bodies(only.files, partial(load_signals, only.source))
        if folder:
            tables.save(folder)
    return tables


def _person_row(person: PersonFeatures) -> dict[str, float | str]:
    grid, coverage = DayGrid.from_minutes(person.minutes_if_any()), person.arrays("days")["coverage"]
    return {"person": person.person, **person_measures(grid, coverage, person.source.settings.valid_day_hours)}


def _session_totals(person: PersonFeatures) -> dict[str, float]:
    """A lone recording within one date has no whole day to be mistaken for, so its counts keep their sums."""
    counts = [name for name in channels_in(person.minutes) if person.source.settings.kind_of(name) == "count"]
    totals = {summary_name(name, "sum"): round(person.minutes[name].sum(), 6) for name in counts}
    return {name: total for name, total in totals.items() if name not in person.days}


def _hours(affect_model: AffectModel | None, person: PersonFeatures) -> pd.DataFrame:
    hours = person.hour_columns()
    series: dict[str, Floats] = {}
    if len(person.window_arrays):
        on_the_clock = {"use": ("arousal", "valence", "heart"), "align": "clock"}
        screen = person.source.settings.screen.model_copy(update=on_the_clock)
        found = build_series(person, screen, partial(affect_scores, settings=screen, affect_model=affect_model))
        day, hour = found.dates.to_numpy().searchsorted(hours["date"]), hours["hour"]
        for (_, name), values in found.hourly.items():
            by_hour = np.full((len(values), 24), np.nan, np.float32)
            by_hour[:, screen.hours] = values
            series[f"{name}_series" if name in hours else name] = by_hour[day, hour]
    return pd.DataFrame({"person": person.person, **hours, **series}, copy=False)


def _windows(person: PersonFeatures) -> pd.DataFrame:
    tables = [table for table in (person.windows, *person.clockless_windows()) if len(table)]
    table = pd.concat(tables or [person.windows], ignore_index=True)
    table.insert(0, "person", person.person)
    return table


def _write_by_person(study: StudyFeatures, table_of: PersonTable, path: Path) -> None:
    """Write everyone's tables, whose columns differ, as one file, with one table in memory at a time."""
    pieces = study.cache_for(f"pieces-{digest(str(path.resolve()))}")
    try:
        written = study.map_people(partial(_write_piece, table_of, pieces), f"Writing {path.name}")
        schema = pa.unify_schemas([schema for _, schema in written], promote_options="permissive")
        texts = [field.name for field in schema if pa.types.is_large_string(field.type)]
        with pq.ParquetWriter(path, schema, use_dictionary=texts, write_statistics=["person", "date"]) as writer:
            for piece, _ in written:
                table = feather.read_table(piece, memory_map=False)
                writer.write_table(pa.concat_tables([schema.empty_table(), table], promote_options="permissive"))
                piece.unlink()
    finally:
        remove(pieces)


def _write_piece(table_of: PersonTable, folder: Path, person: PersonFeatures) -> tuple[Path, pa.Schema]:
    table = pa.Table.from_pandas(table_of(person), preserve_index=False, nthreads=1).replace_schema_metadata()
    with working_on(folder):
        feather.write_feather(table, folder / digest(person.person), compression="uncompressed")
    return folder / digest(person.person), table.schema
