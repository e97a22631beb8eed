"""The figures of docs/results/screen.md: Depresjon, NHANES, MMASH and the simulated cohort."""

from functools import partial
from pathlib import Path

import pandas as pd

from benchmarks.accuracy.studies import planted_delay_h, public_features, simulated_cohort
from diurna.features.study import StudyFeatures
from diurna.tasks.screen.run import run_screen
from diurna.tasks.screen.series import hourly_series
from diurna.workflows.run import run
from examples import mmash

SEEDS, NHANES_SEEDS = 10, 5
FIGURES = ("accuracy", "sensitivity", "specificity", "auc", "mcc")


def over_seeds(features: StudyFeatures, seeds: int) -> dict:
    """All that seed 0 gives, and the spread of the main figures."""
    settings = features.study.settings
    results = [run_screen(features, settings.model_copy(update={"seed": seed})) for seed in range(seeds)]
    each = pd.DataFrame(
        {name: metrics[name]["value"] for name in (*FIGURES, "sensor_lift")}
        | {"auc of everyone": metrics["all_assessments"]["auc"]["value"]}
        | {f"auc of {name}": auc["value"] for name, auc in metrics["without_sensors"]["models"].items()}
        for metrics in (result.metrics for result in results)
    )
    return {
        "metrics": results[0].metrics,
        "over seeds": each.agg(["mean", "min", "max"]).to_dict(),
        "seeds on which the sensors helped": sum(one.gains()["no_sensors"].outcome == "better" for one in results),
    }


def measure_depresjon(data: Path, work: Path) -> dict:
    starts = [
        (file.parent.name, "09:00" < pd.read_csv(file, nrows=1)["timestamp"].iloc[0][11:16] < "15:00")
        for file in data.glob("depresjon/c*/*.csv")
    ]
    midday = pd.crosstab(*map(pd.Series, zip(*starts, strict=True))).to_dict("index")
    return over_seeds(public_features("depresjon", data, work), SEEDS) | {"starts after 09:00 and before 15:00": midday}


def measure_depresjon_without_first_days(data: Path, work: Path) -> dict:
    """The first day shows when the recording was started, which differs between the groups."""
    features = public_features("depresjon", data, work)
    firsts = features.days.groupby("person")["date"].min()
    return over_seeds(features.without({person: {"activity": {date}} for person, date in firsts.items()}), SEEDS)


def measure_nhanes(data: Path, work: Path) -> dict:
    return over_seeds(public_features("nhanes", data, work), NHANES_SEEDS)


def measure_mmash(data: Path, work: Path) -> dict:
    features = public_features("mmash", data, work)
    hourly = hourly_series(features, features.study.settings)
    # The recordings run from about 09:30 to the next morning.
    first_day = hourly[(hourly["date"] == mmash.FIRST_DAY) & (hourly["hour"] >= 10)]
    valid = first_day["p_aroused_individual"].notna()
    return {
        "people with hourly arousal": first_day.loc[valid, "person"].nunique(),
        "valid hours from 10:00 to 24:00": valid.mean(),
    }


def measure_cohort(effect: float, data: Path, work: Path) -> dict:
    result = run(simulated_cohort(work, effect)).screen
    return {
        "summary": result.summary(),
        "planted delay": planted_delay_h(work, effect),
        **{name: result.metrics[name] for name in (*FIGURES, "sensor_lift", "people", "cases", "model")},
        "delays": result.tables["diurnal_delays"].to_dict("records"),
        "differences found": result.tables["diurnal_differences"].query("found").to_dict("records"),
        "terms found": result.tables["diurnal_selection"].query("found")["term"].tolist(),
    }


PARTS = {
    "depresjon": measure_depresjon,
    "depresjon_without_first_days": measure_depresjon_without_first_days,
    "nhanes": measure_nhanes,
    "mmash": measure_mmash,
    "simulated_effect": partial(measure_cohort, 1),
    "simulated_no_effect": partial(measure_cohort, 0),
}
