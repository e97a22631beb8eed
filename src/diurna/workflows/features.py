"""Feature tables of a study, or of one file or export."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import feather

from diurna.core.progress import track
from diurna.core.quality import summarise_quality
from diurna.core.storage import remove, write_csv
from diurna.features.study import StudyFeatures, build_features
from diurna.study.folder import is_study, open_export, open_study
from diurna.workflows.output import output_folder

OUTPUTS = ("windows.parquet", "hours.parquet", "days.parquet", "quality.csv")


@dataclass(frozen=True)
class FeatureTables:
    """`windows` and `hours` are put together when asked for. In a large cohort, use `study.person(id)` instead."""

    study: StudyFeatures

    @property
    def days(self) -> pd.DataFrame:
        return self.study.days

    @property
    def hours(self) -> pd.DataFrame:
        return pd.concat(self._by_person("hours"), ignore_index=True)

    @property
    def windows(self) -> pd.DataFrame:
        return pd.concat(self._by_person("windows"), ignore_index=True)

    @property
    def quality(self) -> pd.DataFrame:
        return self.study.quality

    def summary(self) -> list[str]:
        people, channels = self.days["person"].nunique(), ", ".join(self.study.channels) or "none"
        return [f"People: {people}. Days: {len(self.days)}. Channels: {channels}.", *summarise_quality(self.quality)]

    def __repr__(self) -> str:
        return "\n".join(self.summary())

    def _by_person(self, name: str) -> Iterable[pd.DataFrame]:
        for person in track(self.study.study.people.index, f"Gathering {name}"):
            theirs = self.study.person(person)
            tables = [theirs.hours] if name == "hours" else [theirs.windows, *theirs.clockless_windows()]
            table = pd.concat([table for table in tables if len(table)] or tables[:1], ignore_index=True)
            table.insert(0, "person", pd.Series(person, index=table.index, dtype="str"))
            yield table


def extract_features(
    path: str | Path, out: str | Path | None = None, settings: Mapping[str, Any] | None = None
) -> FeatureTables:
    """The window, hour and day tables of a study, or of one file or export, written to `out` if that is given."""
    study = open_study(path, settings) if is_study(Path(path)) else open_export(path, settings)
    if out is None:
        return FeatureTables(build_features(study))
    with output_folder(out, "features", OUTPUTS, [study.path]) as folder:
        tables = FeatureTables(build_features(study))
        tables.days.to_parquet(folder / "days.parquet", index=False)
        for name in ("hours", "windows"):
            _write_in_pieces(tables._by_person(name), folder / f"{name}.parquet")
        write_csv(tables.quality, folder / "quality.csv")
    return tables


def _write_in_pieces(tables: Iterable[pd.DataFrame], path: Path) -> None:
    """Write tables with differing columns as one, with one in memory at a time."""
    pieces = path.with_suffix(".pieces")
    pieces.mkdir()
    schemas = []
    for number, table in enumerate(tables):
        piece = pa.Table.from_pandas(table, preserve_index=False).replace_schema_metadata()
        feather.write_feather(piece, pieces / str(number), compression="uncompressed")
        schemas.append(piece.schema)
    schema = pa.unify_schemas(schemas, promote_options="permissive")
    with pq.ParquetWriter(
        path, schema, use_dictionary=[f.name for f in schema if not pa.types.is_floating(f.type)]
    ) as writer:
        for number in range(len(schemas)):
            piece = feather.read_table(pieces / str(number), memory_map=False)
            writer.write_table(pa.concat_tables([schema.empty_table(), piece], promote_options="permissive"))
    remove(pieces)
