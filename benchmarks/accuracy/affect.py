"""The figures of docs/results/affect.md: pulse detection, the affect task and the built-in arousal model."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks.harness import main
from diurna.core.recording import SECOND_NS, Signal
from diurna.evaluation.classification import binary_metrics
from diurna.features.study import build_features
from diurna.readers.dispatch import read_recording
from diurna.settings import Settings
from diurna.signals.pulse import PulseBeats, detect_pulse
from diurna.study.folder import open_study
from diurna.study.simulation.heartbeats import Heart, pulse_wave, simulate_beats
from diurna.tasks.affect.labelled import labelled_windows
from diurna.tasks.affect.model import builtin_model
from diurna.tasks.affect.run import run_affect
from diurna.tasks.affect.scoring import predicted_classes
from examples import train_arousal_model
from examples.studies import build_study

SETS = ("wesad", "gudb", "stress_predict", "pknu")
VARIANTS = {
    "default": {},
    "sai_pai": {"beats": {"sai_pai": "scaled"}, "affect": {"sensors": ["beats"]}},
    "paper": {"preset": "paper", "affect": {"random_splits": 50}},
}
STILL = ["beats", "pulse", "conductance", "temperature"]
SENSOR_VARIANTS = {
    "wesad": {"no movement": {"sensors": STILL}},
    "stress_predict": {
        "no movement": {"sensors": STILL},
        "30 s": {"window_s": 30},
        "30 s, no movement": {"window_s": 30, "sensors": STILL},
    },
}
E4_STEP_MS = 1000 / 64
SHOWN = ("accuracy", "balanced_accuracy", "auc")


def measure(data: Path, work: Path) -> dict:
    figures = {
        "pulse_simulated": {rate_hz: against_simulation(rate_hz) for rate_hz in (25, 64)},
        "pulse_e4": {name: against_device(sorted((data / name).glob("S*"))) for name in ("stress_predict", "wesad")},
        "builtin_candidates": train_arousal_model.train(data, work)[1].to_dict("records"),
    }
    for name in SETS:
        build_study(name, data, work / name)
        figures[name] = {variant: _task(work / name, settings) for variant, settings in VARIANTS.items()}
        for variant, settings in SENSOR_VARIANTS.get(name, {}).items():
            figures[name][variant] = _task(work / name, {"affect": settings})
    figures["stress_predict"]["seed 1"] = _task(work / "stress_predict", {"seed": 1})
    nurses = pooled_aucs(build_study("nurses", data, work / "nurses"))
    return figures | {"builtin_on_wesad": builtin_on(work / "wesad"), "nurses": nurses}


def pooled_aucs(folder: Path) -> dict:
    """A linear model's mean AUC over the labels, as the folds give it and with their training shares taken out."""
    choices = {"models": ["linear"], "features": ["rate", "sensors"], "scalings": ["centred"]}
    study = open_study(folder, {"affect": choices})
    result = run_affect(build_features(study), study.settings)
    metrics, rows = result.metrics["affect"], result.heldout.query("reason == ''")
    aucs = {
        kind: np.mean([roc_auc_score(rows["observed"] == one, rows[f"{kind}_{one}"]) for one in metrics["labels"]])
        for kind in ("p", "even")
    }
    return aucs | {"refusals": result.heldout["reason"].value_counts().to_dict(), "lift": metrics["sensor_lift"]}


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


def _task(folder: Path, settings: dict) -> dict:
    study = open_study(folder, settings)
    result = run_affect(build_features(study), study.settings)
    metrics = result.metrics["affect"]
    figures = {
        norm: {name: scores[name] for name in ("rows", "refused", "auc_with_refused", *SHOWN)}
        | {"heart_rate": scores["heart_rate"]["accuracy"], "sensor_lift": scores["sensor_lift"]}
        for norm, scores in metrics["norms"].items()
    }
    splits = [row for row in metrics.get("random_splits", []) if not row["label"]]
    figures |= {name: metrics[name] for name in ("no_physiology", "heart_rate_and_controls", "lift_over_heart_rate")}
    figures["refusals"] = result.heldout["reason"].value_counts().to_dict()
    return figures | {"model": metrics["model"], "random_splits": splits}


def builtin_on(folder: Path) -> dict:
    """The built-in model on a study whose aroused label is "stress". Refused windows are errors."""
    study = open_study(folder, {"affect": {"sensors": ["beats"]}})
    features, model = build_features(study), builtin_model().tasks["arousal"]
    windows = labelled_windows(features, study.segments.assign(task="arousal"), study.settings).windows
    figures, own = {}, {who: model.windowing.windows_of(features.person(who))[1] for who in set(windows["person"])}
    for name, causal in (("individual", False), ("individual_earlier", True), ("population", False)):
        norm = name.removesuffix("_earlier")
        people = windows.groupby("person")
        chances = np.vstack([model.apply(rows, norm, causal, own[who]) for who, rows in people])
        observed = (windows["label"] == "stress").to_numpy(dtype=int)
        metrics = binary_metrics(observed, predicted_classes(chances), chances[:, 1], windows["person"])
        figures[name] = {metric: metrics[metric] for metric in (*SHOWN, "recall", "specificity")}
    return figures


if __name__ == "__main__":
    main(measure)
