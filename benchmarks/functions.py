"""Every public function on a small input and on ten times as much: `python -m benchmarks.functions [NAME...]`.

Times are processor time in one process, once everything is imported, compiled and cached. All inputs are simulated.
A growth of 10 is in step with the input, and less means that a fixed cost leads.
"""

import gc
import logging
import os
import sys
import time
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

import numpy as np
import pandas as pd

import diurna
from benchmarks.harness import best_seconds
from diurna.core.storage import remove

NOT_TIMED = {
    "an error": ["DiurnaError", "MachineError"],
    "settings, which do not grow": ["__version__", "Settings", "BeatSettings", "WristSettings", "use_scheduler"],
    "a command that benchmarks/scale.py times": ["run", "predict", "demo", "extract_features"],
}
BEATS, ZONE = diurna.BeatSettings(), "Europe/Berlin"
# One candidate for each task. benchmarks/scale.py times the choice among all.
QUICK = {
    "forecast": {"features": "crafted"},
    "affect": {"models": ["linear"], "features": ["rate"]},
    "screen": {"folds": 2, "candidates": ["linear"]},
}


class Wrist:
    """Hours of one person's signals."""

    def __init__(self, hours, folder):
        rng, self.file = np.random.default_rng(0), folder / "beats.csv"
        self.rr_ms = 800 + 50 * np.sin(np.arange(4500 * hours) / 5) + rng.normal(0, 15, 4500 * hours)

        def wave(channel, rate_hz, level, size, period_s):
            time_s = np.arange(3600 * hours * rate_hz) / rate_hz
            values = level + size * (np.sin(2 * np.pi * time_s / period_s) + rng.normal(0, 0.02, len(time_s)))
            return diurna.Signal.sampled(channel, values, 0, rate_hz)

        self.ppg, self.eda, self.temp = (
            wave("ppg", 64, 0, 1, 0.8),
            wave("eda_us", 4, 2, 0.3, 20),
            wave("temp_c", 4, 33, 1, 900),
        )
        self.axes = {name: wave(name, 32, 0.6, 0.3, 0.6) for name in ("acc_x_g", "acc_y_g", "acc_z_g")}
        self.magnitude, self.beats = wave("acc_g", 32, 1, 0.5, 0.6), diurna.beats_from_intervals(self.rr_ms, BEATS)
        self.windows = diurna.recording_windows(self.beats, BEATS)
        self.norm, self.model = diurna.Norm.fit(self.windows, ["mean_rr_ms", "rmssd_ms"]), diurna.builtin_model()
        times = pd.Timestamp("2024-05-01") + pd.to_timedelta(self.rr_ms.cumsum().round(), "ms")
        pd.DataFrame({"time": times, "rr_ms": self.rr_ms.round()}).to_csv(self.file, index=False)


WRIST = {
    "Signal": lambda own: diurna.Signal.sampled("ppg", own.ppg.values, 0, 64),
    "resample": lambda own: diurna.resample(own.ppg, 25),
    "detect_pulse": lambda own: diurna.detect_pulse(own.ppg),
    "find_beats": lambda own: diurna.find_beats({"ppg": own.ppg}, BEATS),
    "beats_from_intervals": lambda own: diurna.beats_from_intervals(own.rr_ms, BEATS),
    "beat_windows": lambda own: diurna.beat_windows(own.beats, own.beats.time_ns[::100], BEATS),
    "recording_windows": lambda own: diurna.recording_windows(own.beats, BEATS),
    "HeartbeatFeatures": lambda own: diurna.HeartbeatFeatures().fit_transform(own.rr_ms.reshape(-1, 100)),
    "Norm fit": lambda own: diurna.Norm.fit(own.windows, own.norm.features),
    "Norm standardise": lambda own: own.norm.standardise(own.windows, "individual", causal=True),
    "builtin_model": lambda own: diurna.builtin_model(),
    "AffectModel": lambda own: own.model.probabilities(own.windows),
    "clean_conductance": lambda own: diurna.clean_conductance(own.eda),
    "find_responses": lambda own: diurna.find_responses(own.eda),
    "clean_temperature": lambda own: diurna.clean_temperature(own.temp),
    "acceleration_magnitude": lambda own: diurna.acceleration_magnitude(own.axes),
    "find_steps": lambda own: diurna.find_steps(own.magnitude),
    "read": lambda own: diurna.read(own.file, ZONE).to_frame(),
    "arousal_over_time": lambda own: diurna.arousal_over_time(own.file, ZONE),
}


class Tables:
    """People with 60 days of 20 features and a rating."""

    def __init__(self, people, folder):
        rng, self.ids, self.fitted = np.random.default_rng(0), [f"p{number}" for number in range(people)], {}
        keys = [self.ids, pd.date_range("2024-05-01", periods=60, unit="ns")]
        self.keys = pd.MultiIndex.from_product(keys, names=["person", "date"]).to_frame(index=False)
        self.X = pd.DataFrame(rng.normal(size=(60 * people, 20))).add_prefix("x")
        self.y = (50 + 5 * self.X["x0"] + rng.normal(0, 5, len(self.X))).to_numpy()
        self.people, self.days = self.keys["person"], self.keys.join(self.X)
        self.weights = pd.DataFrame(rng.normal(size=(people, 20)), self.ids).add_prefix("x")
        self.weeks = self.X.to_numpy().reshape(-1, 6, 20)
        self.minutes = rng.poisson(10, (people, 1440))
        self.is_case = np.arange(people) % 2
        hourly = rng.normal(0.1 * self.is_case[:, None, None, None], 1, (people, 14, 3, 16))
        self.histories = diurna.Histories(hourly, rng.normal(size=(people, 14, 5)), np.empty((people, 0)))


TABLES = {
    "forward_cut": lambda own: diurna.forward_cut(own.keys["date"]),
    "person_folds": lambda own: diurna.person_folds(own.people, 5, 0, own.y > 60),
    "user_dependent_folds": lambda own: diurna.user_dependent_folds(own.people, 0),
    "user_independent_folds": lambda own: diurna.user_independent_folds(own.people, 0),
    "bootstrap_people": lambda own: diurna.bootstrap_people(lambda rows: own.y[rows].mean(), own.people, 0),
    "attention_by_day": lambda own: diurna.attention_by_day(
        own.keys.assign(days_before=own.X.index % 7, attention=0.1)
    ),
    "correlate": lambda own: diurna.correlate(own.X, own.X**2, own.people),
    "summarise_weights": lambda own: diurna.summarise_weights(own.weights),
    "cluster_weights": lambda own: diurna.cluster_weights(own.weights),
    "cluster_differences": lambda own: diurna.cluster_differences(own.weights, own.weights["x0"] > 0),
    "find_associations": lambda own: diurna.find_associations(own.days.assign(y=own.y), "y", list(own.X)[:5]),
    "Histories": lambda own: own.histories[own.is_case == 1].usable_days(),
}
# An estimator's class, its parameters, the arguments of `fit`, and those of `predict` or `transform`.
ESTIMATORS = [
    ("AffectClassifier", {}, lambda own: (own.X, own.y > 50), lambda own: [own.X]),
    ("AffectRegressor", {}, lambda own: (own.X, own.y), lambda own: [own.X]),
    ("AttentionLSTM", {"epochs": 3}, lambda own: (own.weeks, own.y[::6]), lambda own: [own.weeks]),
    ("DayAutoencoder", {"epochs": 1}, lambda own: [own.minutes], lambda own: [own.minutes]),
    ("EpisodeClassifier", {}, lambda own: (own.histories, own.is_case), lambda own: [own.histories]),
    ("MultiTaskL21", {}, lambda own: (own.X, own.y, own.people), lambda own: (own.X, own.people)),
    ("PersonalForecaster", {}, lambda own: (own.days, own.y), lambda own: (own.days, own.y)),
    ("ProfileGroups", {}, lambda own: [own.weights.iloc[:, :5]], lambda own: [own.weights.iloc[:, :5]]),
]


def estimator_cases(name, parameters, to_fit, to_predict):
    def fit(own):
        own.fitted[name] = getattr(diurna, name)(**parameters).fit(*to_fit(own))

    def predict(own):
        return (getattr(own.fitted[name], "predict", None) or own.fitted[name].transform)(*to_predict(own))

    return {f"{name} fit": fit, f"{name} predict": predict}


for estimator in ESTIMATORS:
    TABLES |= estimator_cases(*estimator)


class Codes:
    """Learned features of 1,000 days, and their correlations with 100 crafted ones."""

    def __init__(self, features, folder):
        rng = np.random.default_rng(0)
        self.crafted = pd.DataFrame(rng.normal(size=(1000, 100))).add_prefix("crafted")
        self.codes = pd.DataFrame(self.crafted.to_numpy() @ rng.normal(size=(100, features)) ** 3).add_prefix("code")
        self.found = diurna.mark_significant(diurna.correlate(self.codes, self.crafted)).assign(words="steps")
        self.basis = rng.normal(size=(features, 1440))
        self.parts = pd.DataFrame({"words": self.codes.columns, "contribution": self.basis[:, 0]})


CODES = {
    "mark_significant": lambda own: diurna.mark_significant(own.found),
    "name_features": lambda own: diurna.name_features(own.found),
    "decoded_curves": lambda own: diurna.decoded_curves(own.codes, lambda rows: rows @ own.basis),
    "plot_contributions": lambda own: diurna.plot_contributions(own.parts).to_svg(),
    "Catalogue": lambda own: diurna.Catalogue(own.codes.columns).day("code0_mean"),
}


class Diary:
    """A study that is mostly tables: 90 days of ratings, a weekly PHQ-9 and two hours of steps for each person."""

    def __init__(self, people, folder):
        rng, self.folder = np.random.default_rng(0), folder / "study"
        ids, dates = [f"p{number}" for number in range(people)], pd.date_range("2024-05-01", periods=90)
        steps = {"time": pd.date_range("2024-05-02 09:00", periods=120, freq="min"), "steps": rng.poisson(9, 120)}
        text = pd.DataFrame(steps).to_csv(index=False)
        for person in ids:
            (self.folder / "recordings" / person).mkdir(parents=True)
            (self.folder / "recordings" / person / "steps.csv").write_text(text)
        days = pd.MultiIndex.from_product([ids, dates], names=["person", "date"]).to_frame(index=False)
        days.assign(mood=rng.integers(0, 101, len(days))).to_csv(self.folder / "reports.csv", index=False)
        items = {f"phq9_{item}": rng.binomial(3, 0.05, len(days[::7])) for item in range(1, 10)}
        days[::7].assign(**items).to_csv(self.folder / "assessments.csv", index=False)
        (self.folder / "study.toml").write_text(f'timezone = "{ZONE}"\n')


DIARY = {
    "open_study": lambda own: diurna.open_study(own.folder),
    "read_item9": lambda own: diurna.read_item9(own.folder),
    "init": lambda own: diurna.init(own.folder),
    "inspect": lambda own: diurna.inspect(own.folder),
    "compliance": lambda own: diurna.compliance(own.folder, date="2024-07-01"),
    "list_caches": lambda own: diurna.list_caches(),
    "forget_person": lambda own: diurna.forget_person("p1"),
}


class Simulated:
    """A study of three weeks with ratings and a laboratory session."""

    parts, days = ("ratings", "segments"), 21

    def __init__(self, people, folder):
        self.people, self.work, self.folder = people, folder, folder / "study"
        diurna.simulate_study(self.folder, self.parts, people=people, days=self.days)
        self.features = diurna.build_features(diurna.open_study(self.folder, QUICK))
        self.settings = self.features.study.settings

    @cached_property
    def model(self):
        diurna.run(self.folder, self.work / "run", QUICK)
        return self.work / "run/model"

    @cached_property
    def encoder(self):
        return self.fit_encoder()

    def fit_encoder(self):
        remove(self.features.cache_for("autoencoder"))
        return diurna.DayEncoder.fit(self.features, self.features.days[["person", "date"]], "pca", self.settings)

    def compare(self):
        remove(self.features.cache_for("compare"))
        return diurna.compare(self.folder, {"task": "forecast", "grid": {"forecast.days": [1, 7]}}, settings=QUICK)


SIMULATED = {
    "simulate_study": lambda own: diurna.simulate_study(mkdtemp(dir=own.work), people=own.people, days=own.days),
    "build_features": lambda own: diurna.build_features(own.features.study),
    "sensor_windows": lambda own: own.features.map_people(diurna.sensor_windows, "Windows"),
    "DayEncoder fit": Simulated.fit_encoder,
    "DayEncoder transform": lambda own: own.encoder.transform(own.features),
    "run_associations": lambda own: diurna.run_associations(own.features, own.settings),
    "run_forecast": lambda own: diurna.run_forecast(own.features, own.settings),
    "run_affect": lambda own: diurna.run_affect(own.features, own.settings),
    "compare": Simulated.compare,
    "load_model": lambda own: diurna.load_model(own.model),
    "export": lambda own: diurna.export(own.model, own.work / "export"),
}


class Cohort(Simulated):
    """A week of heartbeats and activity, and a PHQ-9."""

    parts, days = ("cohort",), 7


COHORT = {
    "daily_measures": lambda own: diurna.daily_measures(own.features, own.settings),
    "hourly_series": lambda own: diurna.hourly_series(own.features, own.settings),
    "compliance with beats": lambda own: diurna.compliance(own.folder),
    "run_screen": lambda own: diurna.run_screen(own.features, own.settings),
}
# What makes the input, what grows in it, its small size, and the cases.
GROUPS = [
    (Wrist, "hours", 6, WRIST),
    (Tables, "people", 100, TABLES),
    (Codes, "features", 30, CODES),
    (Diary, "people", 50, DIARY),
    (Simulated, "people", 4, SIMULATED),
    (Cohort, "people", 10, COHORT),
]


def warm_ms(case, own):
    case(own)
    # Otherwise one case would pay for a search for garbage through all that was imported.
    gc.freeze()
    return 1000 * best_seconds(lambda: case(own), 0.05, time.process_time)


def times_ms(make, size, cases):
    with TemporaryDirectory() as folder:
        os.environ["DIURNA_CACHE"] = f"{folder}/cache"
        own = make(size, Path(folder))
        return [warm_ms(case, own) for case in cases.values()]


def main(wanted):
    known = {name.split()[0] for *_, cases in GROUPS for name in cases}.union(*NOT_TIMED.values())
    if odd := known.symmetric_difference(diurna.__all__):
        sys.exit(f"Each public name, and no other, needs a case or a reason in NOT_TIMED: {', '.join(sorted(odd))}.")
    os.environ["DIURNA_JOBS"] = "1"
    logging.disable(logging.WARNING)
    print(f"{'':28}{'small input':>14}{'small, ms':>12}{'large, ms':>12}{'growth':>8}")
    for make, unit, size, cases in GROUPS:
        if cases := {name: case for name, case in cases.items() if not wanted or name.split()[0] in wanted}:
            both = (times_ms(make, times * size, cases) for times in (1, 10))
            for name, small, large in zip(cases, *both, strict=True):
                print(f"{name:28}{f'{size} {unit}':>14}{small:12,.1f}{large:12,.1f}{large / small:8.1f}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
