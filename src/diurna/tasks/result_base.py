"""What all results share: how they are saved, and how they show themselves."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

import pandas as pd

from diurna.core.storage import user_path, write_json
from diurna.core.tables import write_csv
from diurna.figures.notebook import notebook_html

if TYPE_CHECKING:
    from diurna.figures.canvas import Chart

Parts = Mapping[str, "pd.DataFrame | Result"]
Plots = list[Callable[[], "Chart"]]
LONGEST_REPR = 900


class Result:
    """Holds numbers and tables. Its `kind` picks the function in `diurna.report.sentences` that words them."""

    kind: ClassVar[str]

    def summary(self) -> list[str]:
        """The result in plain sentences, as the command line prints them."""
        # This import points up the layers. pyproject.toml allows it by name.
        from diurna.report.sentences.summaries import SUMMARIES

        return list(SUMMARIES[self.kind](self))

    def save(self, folder: str | Path) -> None:
        """Write each table as a CSV file, and any `metrics` as metrics.json."""
        folder = user_path(folder)
        folder.mkdir(parents=True, exist_ok=True)
        if hasattr(self, "metrics"):
            write_json(self.metrics, folder / "metrics.json")
        for name, part in self._parts().items():
            if isinstance(part, Result):
                part.save(folder / name)
            else:
                write_csv(part, folder / f"{name}.csv")

    def _parts(self) -> Parts:
        """What `save` writes, by name. A result within this one gets a folder."""
        return with_rows(vars(self))

    def _notebook_plots(self) -> Plots:
        return []

    def __str__(self) -> str:
        return "\n".join(self.summary())

    def __repr__(self) -> str:
        if len(text := str(self)) <= LONGEST_REPR:
            return text
        return text[:LONGEST_REPR].rsplit("\n", 1)[0] + "\n… print() this result to read the rest."

    def _repr_html_(self) -> str:
        return notebook_html(str(self).splitlines(), self._notebook_plots())


def with_rows(values: dict[str, object]) -> dict[str, pd.DataFrame]:
    """Those of the values that are tables and not empty."""
    return {name: table for name, table in values.items() if isinstance(table, pd.DataFrame) and len(table)}
