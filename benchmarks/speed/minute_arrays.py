"""The work of `minute_counts` on arrays in memory: from each person's times and counts to their days' measures.

Neither side reads or writes a file. Diurna's runs the functions that a study runs between its cache and its day table.
"""

from pathlib import Path

import numpy as np

from benchmarks.harness import main
from benchmarks.speed.minute_counts import Records, depresjon, peer_arrays, peer_days, side_by_side, simulated
from diurna import Settings, Signal
from diurna.core.local_time import local_day
from diurna.core.recording import DAY_NS
from diurna.features.daily import measured_columns
from diurna.features.day_grid import DayGrid
from diurna.features.extract import extract_days, tabulate
from diurna.features.unworn import without_unworn
from diurna.features.window_arrays import NO_WINDOWS
from diurna.signals.stitch import stitch_days


def our_days(signal: Signal, settings: Settings) -> dict[str, np.ndarray]:
    first, last = (signal.time_ns[[0, -1]] // DAY_NS).tolist()
    days = [local_day(number, "UTC") for number in range(first, last + 1)]
    recorded = extract_days(stitch_days([signal], days, settings)[0], days, settings)
    tables, _ = tabulate([without_unworn(recorded, [recorded], settings)], settings)
    return tables["days"] | measured_columns(DayGrid.from_minutes(tables["minutes"]), NO_WINDOWS, "UTC")


def in_memory(records: Records) -> dict:
    settings, arrays = Settings(), {person: peer_arrays(table) for person, table in records.items()}
    signals = {
        person: Signal("activity", table["time"].to_numpy("datetime64[ns]").view(np.int64), arrays[person][1][:, 0])
        for person, table in records.items()
    }
    return side_by_side(
        lambda: {person: our_days(signal, settings) for person, signal in signals.items()},
        lambda: {person: peer_days(*own) for person, own in arrays.items()},
    )


def measure(data: Path) -> dict:
    return in_memory(depresjon(data)) | {"simulated": in_memory(simulated())}


if __name__ == "__main__":
    main(measure)
