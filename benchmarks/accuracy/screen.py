"""The figures of docs/results/screen.md: Depresjon, NHANES, MMASH and the simulated cohort.

Usage: python -m benchmarks.accuracy.screen DATA WORK
"""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import main
from diurna.features.study import StudyFeatures, build_features
from diurna.study.folder import open_study
from diurna.study.simulation.cohort import add_cohort
from diurna.study.simulation.study import FIRST_DATE, TIMEZONE, simulate_study
from diurna.tasks.screen.run import run_screen
from diurna.tasks.screen.series import hourly_series
from diurna.workflows.run import run
from examples import mmash
from examples.studies import build_study

SEEDS, NHANES_SEEDS, SHUFFLES = 10, 5, 20
FIGURES = ("accuracy", "sensitivity", "specificity", "auc", "mcc")
SMALL_PAPER = {"lstm": {"width": 16, "epochs": 40, "learning_rate": 0.02}, "repeats": 5, "folds": 5}


def measure(data: Path, work: Path) -> dict:
    return {
        "depresjon": measure_depresjon(data, work),
        "nhanes": measure_nhanes(data, work),
        "mmash": measure_mmash(data, work),
        "simulated": {f"effect {effect}": measure_cohort(work, effect) for effect in (1, 0)},
        "simulated, paper preset": measure_paper_preset(work),
    }


def measure_depresjon(data: Path, work: Path) -> dict:
    build_study("depresjon", data, work / "depresjon")
    features = build_features(open_study(work / "depresjon"))
    settings = features.study.settings
    results = [run_screen(features, settings.model_copy(update={"seed": seed})) for seed in range(SEEDS)]
    shuffles = [run_screen(with_shuffled_labels(features, seed), settings) for seed in range(SHUFFLES)]
    return {
        "metrics": results[0].metrics,
        "summary": results[0].summary(),
        "over seeds": {name: spread([result.metrics[name]["value"] for result in results]) for name in FIGURES},
        "seeds on which the sensors helped": sum(one.gains()["no_sensors"].outcome == "better" for one in results),
        "shuffles called above chance": sum(result.metrics["auc"]["low"] > 0.5 for result in shuffles),
        "shuffled auc": spread([result.metrics["auc"]["value"] for result in shuffles]),
    }


def measure_nhanes(data: Path, work: Path) -> dict:
    features = build_features(open_study(build_study("nhanes", data, work / "nhanes")))
    settings = features.study.settings
    results = [run_screen(features, settings.model_copy(update={"seed": seed})) for seed in range(NHANES_SEEDS)]
    return {
        "metrics": results[0].metrics,
        "summary": results[0].summary(),
        "auc of everyone": spread([result.metrics["all_assessments"]["auc"]["value"] for result in results]),
        "sensor lift": spread([result.metrics["sensor_lift"]["value"] for result in results]),
    }


def with_shuffled_labels(features: StudyFeatures, seed: int) -> StudyFeatures:
    assessments = features.study.assessments
    shuffled = assessments.assign(case=np.random.default_rng(seed).permutation(assessments["case"]))
    return replace(features, study=replace(features.study, assessments=shuffled))


def measure_mmash(data: Path, work: Path) -> dict:
    build_study("mmash", data, work / "mmash")
    features = build_features(open_study(work / "mmash"))
    hourly = hourly_series(features, features.study.settings)
    # The recordings run from about 09:30 to the next morning.
    first_day = hourly[(hourly["date"] == mmash.FIRST_DAY) & (hourly["hour"] >= 10)]
    valid = first_day["p_aroused_individual"].notna()
    return {
        "people with hourly arousal": first_day.loc[valid, "person"].nunique(),
        "valid hours from 10:00 to 24:00": valid.mean(),
    }


def measure_cohort(work: Path, effect: float) -> dict:
    """The laboratory effect stays at full size, so that at 0 the affect models work and the groups alone are alike."""
    folder = work / f"cohort-{effect}"
    truth = simulate_cohort(folder, effect)
    result = run(folder).screen
    return {
        "summary": result.summary(),
        "planted delay": truth["joy_delay_h"],
        **{name: result.metrics[name] for name in (*FIGURES, "people", "cases", "model")},
        "delays": result.tables["diurnal_delays"].to_dict("records"),
        "differences found": result.tables["diurnal_differences"].query("found").to_dict("records"),
        "terms found": result.tables["diurnal_selection"].query("found")["term"].tolist(),
    }


def measure_paper_preset(work: Path) -> dict:
    result = run(
        work / "cohort-1", settings={"preset": "paper", "screen": SMALL_PAPER, "affect": {"random_splits": 0}}
    ).screen
    return {name: result.metrics[name] for name in (*FIGURES, "people", "paper_protocol")}


def simulate_cohort(folder: Path, effect: float, people: int = 100) -> dict:
    shutil.rmtree(folder, ignore_errors=True)
    simulate_study(folder, ["segments"], people=people)
    profiles = pd.read_csv(folder / "people.csv", index_col="person")
    return add_cohort(folder, profiles, pd.date_range(FIRST_DATE, periods=7, unit="ns"), TIMEZONE, effect, seed=0)


def spread(values: list[float]) -> dict[str, float]:
    return {"mean": np.mean(values), "sd": np.std(values, ddof=1), "min": min(values), "max": max(values)}


if __name__ == "__main__":
    main(measure)
