"""24 hours of E4 files to features, from an empty cache, beside FLIRT at a 60 s step. Each uses one core.

The day is the nurses' sessions laid end to end. The features differ: FLIRT gives statistics of conductance and
acceleration for each minute. Diurna also reads and denoises temperature, masks artifacts and writes its cache, and
gives minute means and the 136 crafted features. The minute means of acceleration are common, and are compared.
"""

import os
import tempfile
import warnings
from pathlib import Path
from unittest import mock

import numpy as np

from benchmarks.harness import main, side_by_side
from diurna.features.study import build_features
from diurna.study.folder import open_study

RATES_HZ = {"EDA": 4, "TEMP": 4, "ACC": 32}
MIDNIGHT_S = 1_600_041_600


def day_of_rows(data: Path, sensor: str) -> list[str]:
    """The lines of 24 hours of one sensor. Sessions are cut to whole minutes, so that the sensors stay in step."""
    rows: list[str] = []
    per_minute = 60 * RATES_HZ[sensor]
    for path in sorted((data / "nurses").glob("*/*/ACC.csv")):
        minutes = max(path.with_name("EDA.csv").read_bytes().count(b"\n") // 240 - 1, 0)
        rows += path.with_stem(sensor).read_text().splitlines()[2 : 2 + minutes * per_minute]
        if len(rows) >= 1440 * per_minute:
            break
    return rows[: 1440 * per_minute]


def write_day(data: Path, study: Path) -> Path:
    export = study / "recordings" / "nurse"
    export.mkdir(parents=True)
    (study / "study.toml").write_text('timezone = "UTC"\n')
    for sensor, rate_hz in RATES_HZ.items():
        header = [", ".join([f"{value:.6f}"] * (3 if sensor == "ACC" else 1)) for value in (MIDNIGHT_S, rate_hz)]
        (export / f"{sensor}.csv").write_text("\n".join([*header, *day_of_rows(data, sensor), ""]))
    return export


def measure(data: Path) -> dict:
    import flirt
    from flirt.reader import empatica

    answers = {}
    with tempfile.TemporaryDirectory() as work:
        study = Path(work) / "study"
        export = write_day(data, study)

        def ours():
            with mock.patch.dict(os.environ, DIURNA_CACHE=tempfile.mkdtemp(dir=work)):
                answers["ours"] = build_features(open_study(study))

        def peer():
            windows = {"window_length": 60, "window_step_size": 60, "num_cores": 1}
            with warnings.catch_warnings(action="ignore"):
                flirt.get_eda_features(empatica.read_eda_file_into_df(str(export / "EDA.csv"))["eda"], **windows)
                acceleration = empatica.read_acc_file_into_df(str(export / "ACC.csv"))
                answers["peer"] = flirt.get_acc_features(acceleration, **windows)

        ours()
        result = side_by_side(ours, peer)
        acc_g = answers["ours"].person("nurse").minutes["acc_g"].to_numpy()
    peer_acc_g = answers["peer"]["l2_mean"].to_numpy() / 64
    difference_g = np.nanmax(np.abs(acc_g[: len(peer_acc_g)] - peer_acc_g))
    assert difference_g < 0.01, difference_g
    return result | {"largest_difference_g": difference_g}


if __name__ == "__main__":
    main(measure)
