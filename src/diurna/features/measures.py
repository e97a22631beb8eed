"""A person's table of sleep, rhythm and heart measures, which grows by its last days."""

from diurna.core.local_time import Zone, days_since_1970
from diurna.core.recording import DAY_NS
from diurna.features.catalogue.days import RHYTHM, SLEEP
from diurna.features.daily import computable, measured_columns
from diurna.features.day_grid import DayGrid
from diurna.features.sleep import distance_from_usual
from diurna.features.tables import MOMENT, Columns, between, joined
from diurna.features.window_arrays import WindowArrays

# A day's sleep is looked for from the day before. Stillness is judged against the movement since the noon before, and
# a device that was set down against the stillness before. The heart's night then needs the sleep of the day before.
LOOK_BACK_DAYS = 4


def updated_measures(old: Columns, first_change: str, tables: dict[str, Columns], timezone: Zone) -> Columns:
    """The `old` rows before a date, and new ones from minutes and windows that start `LOOK_BACK_DAYS` before it."""
    grid, windows = DayGrid.from_minutes(tables["minutes"]), WindowArrays(tables["windows"])
    new: Columns = {"date": (grid.day_numbers * DAY_NS).view(MOMENT)}
    # A person with no channel for any of them is spared the work.
    if "asleep" in grid.channels or computable(RHYTHM, grid.channels) or len(windows):
        new |= measured_columns(grid, windows, timezone, [*SLEEP, *RHYTHM])
    table = joined([between(old, None, first_change), between(new, first_change)], "measures")
    # This one looks back for weeks, but only at the midpoints.
    if "sleep_midpoint_h" in table:
        distance_h = distance_from_usual(table["sleep_midpoint_h"], days_since_1970(table["date"]))
        table = joined([table | {"sleep_midpoint_deviation_h": distance_h}], "measures")
    return table
