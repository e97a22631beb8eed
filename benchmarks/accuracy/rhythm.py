"""Which windows get an RMSSD, and how right it is: on MIT-BIH's annotated beats, and on healthy young hearts."""

from pathlib import Path

import numpy as np
import pandas as pd
import wfdb

import diurna
from benchmarks.accuracy.studies import public_features
from diurna.core.quality import Cause
from diurna.features.windows import WINDOW_S

BEATS, SINUS_BEATS = list("NLRBAaJSVrFejnE/fQ"), list("NLR")
SETTINGS = diurna.BeatSettings()


def annotated_windows(record: Path) -> pd.DataFrame:
    """Each window's RMSSD beside that of its normal-to-normal intervals, and what the cardiologists saw in it."""
    notes = wfdb.read_annotations(record, annotator="atr")
    symbols = np.array(notes.symbol)
    rhythms = pd.Series([note.strip("\0") if note.startswith("(") else None for note in notes.aux_note]).ffill()
    is_beat = np.isin(symbols, BEATS)
    time_s, normal = notes.sample[is_beat] / notes.fs, np.isin(symbols[is_beat], SINUS_BEATS)
    rr_ms, normal_interval = 1000 * np.diff(time_s), normal[1:] & normal[:-1]
    windows = diurna.recording_windows(diurna.beats_from_intervals(rr_ms, SETTINGS, time_s[1:]), SETTINGS)
    rows = []
    for start_s in windows["start"].astype("int64") / 1e9:
        inside = (time_s[1:] >= start_s) & (time_s[1:] < start_s + WINDOW_S)
        changes = np.diff(rr_ms[inside])[normal_interval[inside][1:] & normal_interval[inside][:-1]]
        rhythm = rhythms[is_beat][1:][inside]
        rows.append(
            {
                "true_ms": np.sqrt(np.mean(changes**2)) if len(changes) else np.nan,
                "normal_pairs": len(changes),
                "fibrillation": np.mean(rhythm == "(AFIB"),
                "sinus": (rhythm == "(N").all(),
                "ectopic": not normal[1:][inside].all(),
                "paced": (symbols == "/").any(),
            }
        )
    return pd.DataFrame(rows).assign(record=int(record.name), found_ms=windows["rmssd_ms"])


def mitdb_windows(data: Path) -> pd.DataFrame:
    records = [path.with_suffix("") for path in sorted(data.glob("mitdb/*.atr"))]
    return pd.concat(map(annotated_windows, records), ignore_index=True).query("not paced")


def shares(windows: pd.DataFrame) -> dict:
    kinds = {
        "fibrillation": "fibrillation > 0.5",
        "clean": "fibrillation == 0 and not ectopic",
        "ectopic": "fibrillation == 0 and ectopic",
        "ectopic_with_20_normal_pairs": "fibrillation == 0 and ectopic and normal_pairs >= 20",
        "ectopic_in_sinus_rhythm": "sinus and ectopic",
        "ectopic_in_any_other_rhythm": "fibrillation == 0 and not sinus and ectopic",
    }
    found = {}
    for name, rule in kinds.items():
        rows = windows.query(rule)
        errors = (rows["found_ms"] / rows["true_ms"] - 1).abs().dropna()
        found[name] = {"windows": len(rows), "given": rows["found_ms"].notna().mean(), "off": (errors > 0.25).mean()}
    return found


def measure(data: Path, work: Path) -> dict:
    windows = mitdb_windows(data)
    chosen_on = windows["record"] % 4 == 0
    halves = {"chosen_on": chosen_on, "others": ~chosen_on}
    figures = {name: shares(windows[rows]) for name, rows in halves.items()} | {"all": shares(windows)}
    ectopic = windows.query("fibrillation == 0 and ectopic")
    is_off = (ectopic["found_ms"] / ectopic["true_ms"] - 1).abs() > 0.25
    refused = ectopic["found_ms"].isna()
    figures["ectopic_and_refused_by_record"] = ectopic.loc[refused, "record"].astype(str).value_counts().to_dict()
    figures["ectopic_and_off_by_record"] = ectopic.loc[is_off, "record"].astype(str).value_counts().to_dict()

    features = public_features("mmash", data, work)
    reasons = {"mmash": [features.person(person).windows["reason"] for person in features.study.people.index]}
    annotated = [np.diff(np.loadtxt(path)) * 4 for path in sorted(data.glob("gudb/*/*/annotation_cs.tsv"))]
    reasons["gudb"] = [diurna.HeartbeatFeatures().table(annotated)["reason"]]
    for name, parts in reasons.items():
        figures[name] = {"windows": sum(map(len, parts)), "irregular": (pd.concat(parts) == Cause.IRREGULAR).mean()}
    return figures


PARTS = {"all": measure}
