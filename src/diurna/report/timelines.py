"""Small charts of each person's days, as SVG paths. Matplotlib would take minutes for a large study."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from diurna.core.arrays import Floats

# All charts together show about this many days, so that a large study's page stays light.
DAY_BUDGET, FEWEST_DAYS, MOST_DAYS = 250_000, 14, 366
HEIGHT = 99


@dataclass(frozen=True)
class Track:
    """`rows` has person, date and any of `bars`, `dots`, `line`, and a band's `low` and `high`.

    With no `limits`, the scale takes in everyone's values.
    """

    title: str
    rows: pd.DataFrame
    limits: tuple[float, float] | None = None


@dataclass(frozen=True)
class Strip:
    """One person's track. `paths`, by kind, have a day as the unit of x, and y from 0 at the top to `HEIGHT`."""

    title: str
    low: float
    high: float
    paths: dict[str, str]


@dataclass(frozen=True)
class Timeline:
    first: pd.Timestamp
    last: pd.Timestamp
    is_cut: bool
    strips: list[Strip] = field(default_factory=list)

    @property
    def days(self) -> int:
        return int((self.last - self.first).days + 1)


def draw_timelines(tracks: Sequence[Track], most_days: int = MOST_DAYS) -> dict[str, Timeline]:
    """Each person's tracks over the same dates, which are their latest if not all fit."""
    tracks = [track for track in tracks if len(track.rows)]
    if not tracks:
        return {}
    dates = pd.concat([track.rows[["person", "date"]] for track in tracks]).groupby("person")["date"]
    shown = int(np.clip(DAY_BUDGET // (dates.ngroups * len(tracks)), FEWEST_DAYS, most_days))
    earliest, last = dates.min(), dates.max()
    first = earliest.clip(lower=last - pd.Timedelta(days=shown - 1))
    timelines = {
        person: Timeline(*span) for person, *span in zip(last.index, first, last, first > earliest, strict=True)
    }
    for track in tracks:
        rows = track.rows.sort_values(["person", "date"])
        x = (rows["date"].to_numpy() - first[rows["person"]].to_numpy()) // np.timedelta64(1, "D")
        rows, x = rows[x >= 0], x[x >= 0]
        values = rows.drop(columns=["person", "date"]).astype(float)
        low, high = track.limits or _round_limits(values.min(axis=None), values.max(axis=None))
        y = {
            str(kind): (HEIGHT * (high - column) / (high - low or 1)).round().to_numpy()
            for kind, column in values.items()
        }
        for person, at in rows.groupby("person").indices.items():
            paths = _paths(x[at], {kind: heights[at] for kind, heights in y.items()})
            if any(paths.values()):
                timelines[person].strips.append(Strip(track.title, low, high, paths))
    return timelines


def _round_limits(low: float, high: float) -> tuple[float, float]:
    step = 10 ** np.floor(np.log10((high - low) / 3)) if high > low else 1
    return np.floor(low / step) * step, np.ceil(high / step) * step


def _paths(x: Floats, y: dict[str, Floats]) -> dict[str, str]:
    points = {}
    for kind, heights in y.items():
        known = ~np.isnan(heights)
        pairs = zip(x[known].tolist(), heights[known].astype(int).tolist(), strict=True)
        points[kind] = [f"{day} {height}" for day, height in pairs]
    shapes = {
        "bars": "M".join(f"{point}V{HEIGHT}" for point in points.get("bars", ())),
        "band": " ".join([*points.get("low", ()), *reversed(points.get("high", ()))]),
        # With round caps, a stroke of no length is a dot.
        "line": " ".join(points["line"]) + "h0" if points.get("line") else "",
        "dots": "M".join(f"{point}h0" for point in points.get("dots", ())),
    }
    return {kind: f"M{shape}" for kind, shape in shapes.items() if shape}
