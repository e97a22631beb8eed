"""The figures of docs/results/affect.md: pulse detection, the affect task, exercise and the built-in arousal model."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

import diurna
from benchmarks.accuracy.studies import public_features
from diurna.core.quality import Cause
from diurna.core.recording import SECOND_NS, Signal
from diurna.evaluation.classification import binary_metrics
from diurna.features.exercise import is_exercise
from diurna.readers.dispatch import read_recording
from diurna.settings import Settings
from diurna.signals.pulse import PulseBeats, detect_pulse
from diurna.study.simulation.heartbeats import Heart, pulse_wave, simulate_beats
from diurna.tasks.affect.labelled import labelled_windows
from diurna.tasks.affect.model import builtin_model
from diurna.tasks.affect.run import run_affect
from diurna.tasks.affect.scoring import predicted_classes
from examples import mmash, train_arousal_model

SETS = ("wesad", "stress_predict", "gudb", "pknu")
HEARTBEATS = {"affect": {"sensors": ["beats"]}}
NO_MOVEMENT = {"affect": {"sensors": ["beats", "pulse", "conductance", "temperature"]}}
VARIANTS = {
    "default": ({}, SETS),
    "30_s": ({"affect": {"window_s": 30}}, ["stress_predict"]),
    "no_movement": (NO_MOVEMENT, ["wesad", "stress_predict"]),
    "heartbeats": (HEARTBEATS, ["wesad", "gudb"]),
    "sai_pai": (HEARTBEATS | {"beats": {"sai_pai": "scaled"}}, ["wesad", "gudb"]),
    "paper": ({"preset": "paper", "affect": {"random_splits": 10}}, ["wesad", "pknu"]),
}
E4_STEP_MS = 1000 / 64
SHOWN = ("accuracy", "balanced_accuracy", "auc")


def pulse(data: Path, work: Path) -> dict:
    return {
        "simulated": {rate_hz: against_simulation(rate_hz) for rate_hz in (25, 64)},
        "e4": {name: against_device(sorted((data / name).glob("S*"))) for name in ("stress_predict", "wesad")},
    }


def nurses(data: Path, work: Path) -> dict:
    """A linear model's mean AUC over the labels, as the folds give it and with their training shares taken out."""
    choices = {"models": ["linear"], "features": ["rate", "sensors"], "scalings": ["centred"]}
    features = public_features("nurses", data, work, {"affect": choices})
    result = run_affect(features, features.study.settings)
    metrics, rows = result.metrics["affect"], result.heldout.query("reason == ''")
    aucs = {
        kind: np.mean([roc_auc_score(rows["observed"] == one, rows[f"{kind}_{one}"]) for one in metrics["labels"]])
        for kind in ("p", "even")
    }
    return aucs | {"people": rows["person"].nunique(), "windows": len(rows), "lift": metrics["sensor_lift"]}


def exercise(data: Path, work: Path) -> dict:
    """How many windows are refused as exercise, in a run and by the code in MMASH's diaries, where 0 is sleep."""
    features, parts = public_features("mmash", data, work), []
    for person in features.study.people.index:
        windows = diurna.sensor_windows(features.person(person))
        beats = windows.drop(columns="steps_per_min")
        windows = windows.assign(with_steps=windows["reason"] == Cause.EXERCISE, beats_alone=is_exercise(beats, beats))
        for entry in pd.read_csv(data / "mmash" / person / "Activity.csv").dropna().itertuples():
            day = mmash.FIRST_DAY.tz_localize("UTC") + pd.Timedelta(days=entry.Day - 1)
            start, end = (day + pd.Timedelta(f"{clock}:00") for clock in (entry.Start, entry.End))
            parts.append(windows[(windows["start"] >= start) & (windows["end"] <= end)].assign(code=entry.Activity))
    coded = pd.concat(parts).assign(fast=lambda rows: rows["trusted_hr_bpm"] >= 100)

    def counts(rows: pd.DataFrame) -> dict:
        usual = rows[["trusted_hr_bpm", "steps_per_min"]].median().to_dict()
        return {"windows": len(rows)} | rows[["with_steps", "beats_alone"]].sum().to_dict() | usual

    run = diurna.arousal_over_time(data / "devices/garmin_fit/2017_hrv.FIT", "UTC")
    return {
        "mmash": {code: counts(rows) for code, rows in coded.groupby("code")},
        "mmash at 100 bpm or more": {code: counts(rows) for code, rows in coded[coded["fast"]].groupby("code")},
        "run": run["reason"].value_counts().to_dict(),
    }


def interval_errors_ms(found: PulseBeats, truth: Signal) -> np.ndarray:
    """For each true interval, the error of the one found nearest to it, or NaN with none within 0.4 of a beat."""
    after = np.searchsorted(found.time_ns, truth.time_ns).clip(1, len(found.time_ns) - 1)
    nearest = after - (truth.time_ns - found.time_ns[after - 1] < found.time_ns[after] - truth.time_ns)
    lag_ms = (found.time_ns[nearest] - truth.time_ns) / 1e6
    matched = np.abs(lag_ms - np.median(lag_ms)) < 0.4 * truth.values
    return np.where(matched, found.rr_ms[nearest] - truth.values, np.nan)


def against_simulation(rate_hz: int) -> dict:
    """Thirty simulated people for ten minutes each, from calm to strongly aroused."""
    rng, errors = np.random.default_rng(0), []
    for arousal in np.linspace(-1, 3, 30):
        beats = simulate_beats(Heart.draw(rng), np.array([SECOND_NS]), 600, rng, arousal=arousal)
        errors.append(interval_errors_ms(detect_pulse(pulse_wave(beats, rate_hz, rng)), beats)[1:])
    return _agreement(errors)


def against_device(folders: list[Path]) -> dict:
    """Where an E4 gives intervals of its own, which it does only at rest and in steps of 1/64 s."""
    errors, covered_s = [], np.zeros(3)
    for folder in folders:
        ppg, device = (read_recording(folder / name, Settings()).signals[0] for name in ("BVP.csv", "IBI.csv"))
        # Some E4s time their intervals on a clock that runs 46 parts in a million faster than the wave's.
        drift = np.median(device.values / (np.rint(device.values / E4_STEP_MS) * E4_STEP_MS)) - 1
        device = replace(device, time_ns=device.time_ns - ((device.time_ns - ppg.time_ns[0]) * drift).astype(int))
        found = detect_pulse(ppg)
        errors.append(interval_errors_ms(found, device))
        covered_s += len(ppg) / ppg.rate_hz, device.values.sum() / 1000, found.rr_ms @ found.confidence / 1000
    return _agreement(errors) | {
        "device_covers": covered_s[1] / covered_s[0],
        "trusted_cover": covered_s[2] / covered_s[0],
    }


def _agreement(errors: list[np.ndarray]) -> dict:
    sizes_ms = np.abs(np.concatenate(errors))
    return {
        "intervals": len(sizes_ms),
        "found": np.isfinite(sizes_ms).mean(),
        "within_32_ms": np.mean(sizes_ms < 32),
        "median_difference_ms": np.nanmedian(sizes_ms),
    }


def task(name: str, settings: dict, data: Path, work: Path) -> dict:
    features = public_features(name, data, work, settings)
    result = run_affect(features, features.study.settings)
    metrics = result.metrics["affect"]
    figures = {
        norm: {name: scores[name] for name in ("rows", "refused", "auc_with_refused", *SHOWN)}
        | {"heart_rate": scores["heart_rate"]["accuracy"], "sensor_lift": scores["sensor_lift"]}
        for norm, scores in metrics["norms"].items()
    }
    splits = [row for row in metrics.get("random_splits", []) if not row["label"]]
    baselines = ("baseline", "no_physiology", "timetable", "heart_rate_and_controls", "lift_over_heart_rate")
    figures |= {name: metrics.get(name) for name in baselines}
    figures["refusals"] = result.heldout["reason"].value_counts().to_dict()
    return figures | {"model": metrics["model"], "random_splits": splits}


def builtin(data: Path, work: Path) -> dict:
    """The built-in model's candidates, and the model on WESAD, where refused windows are errors."""
    features, model = public_features("wesad", data, work, HEARTBEATS), builtin_model().tasks["arousal"]
    study = features.study
    windows = labelled_windows(features, study.segments.assign(task="arousal"), study.settings).windows
    figures, own = {}, {who: model.windowing.windows_of(features.person(who))[1] for who in set(windows["person"])}
    for name, causal in (("individual", False), ("individual_earlier", True), ("population", False)):
        norm = name.removesuffix("_earlier")
        people = windows.groupby("person")
        chances = np.vstack([model.apply(rows, norm, causal, own[who]) for who, rows in people])
        observed = (windows["label"] == "stress").to_numpy(dtype=int)
        metrics = binary_metrics(observed, predicted_classes(chances), chances[:, 1], windows["person"])
        figures[name] = {metric: metrics[metric] for metric in (*SHOWN, "recall", "specificity")}
    return figures | {"candidates": train_arousal_model.train(data, work / "builtin")[1].to_dict("records")}


PARTS = {"pulse": pulse, "exercise": exercise, "nurses": nurses, "builtin": builtin} | {
    f"{name}_{variant}": partial(task, name, settings)
    for variant, (settings, sets) in VARIANTS.items()
    for name in sets
}
