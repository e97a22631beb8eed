"""Each task's scores as tables, with plain words for the names of columns."""

from collections.abc import Mapping
from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from diurna.core.channels import describe_channel
from diurna.core.wording import listed, sentence_case
from diurna.features.catalogue import Catalogue
from diurna.features.hourly import DAY_PERIODS
from diurna.models.episode.linear import PROFILE_PARTS
from diurna.models.registry import model_class
from diurna.report.numbers import Numeral, decimals, interval, number, p_value, percent
from diurna.report.rendering import Rows
from diurna.report.sentences.affect import NO_PHYSIOLOGY, describe_norm, describe_sensors, lift_measure
from diurna.settings.screen import ScreenSettings

if TYPE_CHECKING:
    from diurna.tasks.screen.result import ScreenResult

NORMS = {
    "individual": "Individual norm",
    "individual_earlier": "Individual norm, earlier windows only",
    "population": "Population norm",
}
SCREEN_MODELS = {
    "linear": "ridge regression on summaries of the days",
    "convolution": "ridge regression on random filters of the hourly series",
    "lstm": "an LSTM over the hourly series",
}
MOST_WEIGHTS = 10

Scores = Mapping[str, Any]


def reconstruction_errors(table: pd.DataFrame) -> Rows:
    """`DayEncoder.reconstruction`, with errors as shares of the mean day's."""
    shown = {"Reconstruction error": "model_error"}
    if (table["method"] != "pca").any():
        shown["With principal components"] = "pca_error"
    return [
        {"Signal": sentence_case(describe_channel(row["channel"]).words)}
        | {"Features": row["features"], "Training days": row["days"]}
        | {"Network trained": {"pca": "", "linear": "no"}.get(row["method"], "yes")}
        | {words: percent(row[name] / (row["mean_day_error"] or np.nan), 1) for words, name in shown.items()}
        for row in table.to_dict("records")
    ]


def affect_inputs(metrics: Mapping[str, Scores]) -> dict[str, Any]:
    """What all tasks share: the length of a window, the sensors, and what an individual norm spans."""
    first = next(iter(metrics.values()))
    words = {"sensors": describe_sensors(first["sensors"]), "norm": describe_norm(first)}
    return words | {"seconds": first["window_s"], "individual": first["norm_over"] != "population"}


def affect_norm_names(metrics: Scores) -> list[str]:
    """With no individual norm, all three have the population's scores."""
    return ["population"] if metrics["norm_over"] == "population" else list(metrics["norms"])


def affect_norms(metrics: Scores) -> Rows:
    shown = {"AUC": "auc", "Accuracy": "accuracy"} if metrics["labels"] else {"Error": "mae", "RMSE": "rmse"}
    main = next(iter(shown.values()))
    return [
        {"Norm": NORMS[norm]}
        | {words: interval(scores[name]) for words, name in shown.items()}
        | ({"Heart rate alone": number(scores["heart_rate"][main]["value"])} if "beats" in metrics["sensors"] else {})
        | {"Gain": interval(scores["sensor_lift"])}
        for norm, scores in metrics["norms"].items()
        if norm in affect_norm_names(metrics)
    ]


def affect_baselines(metrics: Scores) -> Rows:
    scores = {"the model" + " with earlier answers" * metrics["with_earlier_answers"]: metrics["score"]}
    if "beats" in metrics["sensors"]:
        scores["heart rate and signal quality"] = metrics["heart_rate_and_controls"]
    scores |= {NO_PHYSIOLOGY[name]: score for name, score in metrics["no_physiology"].items()}
    measure = sentence_case(lift_measure(metrics))
    return [{"Judged by": sentence_case(name), measure: interval(score)} for name, score in scores.items()]


def affect_sites(metrics: Scores) -> Rows:
    return [
        {"Site": site, "People": found["people"], "Trained on": words, "Model": interval(found[split]["score"])}
        | {
            "No physiology": number(found[split]["baseline_score"]["value"]),
            "Gain": interval(found[split]["sensor_lift"]),
        }
        for site, found in metrics["sites"].items()
        for split, words in (("within", "other people"), ("held_out", "other sites"))
        if split in found
    ]


def affect_labels(metrics: Scores) -> Rows:
    shown = {"Precision": "precision", "Recall": "recall", "Specificity": "specificity", "AUC": "auc"}
    return [
        {"Label": label} | {words: interval(scores[name]) for words, name in shown.items()}
        for label, scores in metrics["norms"]["individual"]["classes"].items()
    ]


def affect_protocol(metrics: Scores) -> Rows:
    rows: dict[tuple[str, str], dict[str, str]] = {}
    for row in metrics["random_splits"]:
        if not row["label"]:
            names = {"Model": sentence_case(model_class("affect", row["model"]).words), "Norm": NORMS[row["norm"]]}
            rows.setdefault((row["model"], row["norm"]), names)[sentence_case(row["split"])] = _spread(row)
    return list(rows.values())


def affect_model_words(chosen: Scores, estimator: Any) -> str:
    """`estimator` is the user's own, or None."""
    model = (
        model_class("affect", chosen["model"]).words
        if estimator is None
        else f"scikit-learn {type(estimator).__name__}"
    )
    sets = {
        "rate": "heart rate",
        "core": "a core set of features",
        "all": "all features of the heartbeats",
        "sensors": "features of every sensor",
        "changes": "features of every sensor and their changes from the minutes before",
        "paper": "the paper's features",
    }
    return f"a {model} on {sets[chosen['features']]}"


def screen_scores(metrics: Scores) -> Rows:
    shown = {"AUC": "auc", "Accuracy": "accuracy", "Sensitivity": "sensitivity", "Specificity": "specificity"}
    screeners = {"Model": metrics}
    if "age_gender" in metrics:
        screeners[sentence_case(metrics["baseline"])] = metrics["age_gender"]
    return [
        {"Screened by": screener} | {words: interval(scores[name]) for words, name in shown.items()}
        for screener, scores in screeners.items()
    ]


def screen_model_words(metrics: Scores) -> str:
    kinds = [SCREEN_MODELS.get(name, name) for name in metrics["components"]] or [f"a {metrics['model']} of our own"]
    return "a blend of " * (len(kinds) > 1) + listed(kinds)


def screen_bands(metrics: Scores, title: str) -> Rows:
    return [
        {f"{title} severity": sentence_case(band), "Assessments": row["assessments"]}
        | {"Mean probability": number(row["mean_probability"], 2)}
        for band, row in metrics["bands"].items()
    ]


def screen_protocol(metrics: Scores) -> Rows:
    shown = {
        "Epoch chosen in training": "sound",
        "Best epoch (optimistic)": "best_epoch",
        "Best epoch, labels shuffled": "best_epoch_shuffled",
    }
    return [
        {"Model": variant} | {words: _spread(figures[name]) for words, name in shown.items()}
        for variant, figures in metrics["paper_protocol"].items()
    ]


def screen_weights(result: "ScreenResult") -> Rows:
    statistics, entries = _statistic_words(result.model.settings), result.input_features()
    return [
        {
            "Input": sentence_case(entries[row.family, row.input].words),
            "Statistic": statistics[row.statistic],
            "More of it points to": "a case" if row.weight > 0 else "a control",
            "Log odds for one SD": number(row.weight, 3),
        }
        for row in result.tables["weights"].head(MOST_WEIGHTS).itertuples()
    ]


def _statistic_words(settings: ScreenSettings) -> dict[str, str]:
    """What a weight can read of its input. A part is a stretch of the day, less the day's level."""
    words = {"level": "usual level", "spread": "spread within the day", "change": "change from day to day"}
    waking = settings.align == "waking"
    start, span = (settings.first_hour, "{} to {} h after waking") if waking else (0, "{:02}:00 to {:02}:00")
    stretches = np.array_split(np.array(settings.hours) - start, len(PROFILE_PARTS))
    for part, hours in zip(PROFILE_PARTS, stretches, strict=True):
        words[part] = span.format(hours[0], hours[-1] + 1) + ", against the whole day"
    return words


def series_to_show(curves: pd.DataFrame, catalogue: Catalogue) -> tuple[list[str], list[str]]:
    """The series to show at once, and those to fold away. Which they are does not depend on what they show."""
    names = sorted(curves["series"].unique(), key=lambda name: catalogue.hour(name).statistic == "population")
    return (names, []) if len(names) <= 9 else (names[:6], names[6:])


def diurnal_findings(differences: pd.DataFrame, delays: pd.DataFrame, catalogue: Catalogue) -> Rows:
    """Those that survive the correction for all that were tested."""
    shifts = delays.rename(columns={"delay_h": "difference"}).assign(period="delay, in hours")
    found = pd.concat([differences, shifts]).query("found").sort_values("p", kind="stable")
    return [
        {
            "Series": sentence_case(catalogue.hour(row["series"]).words),
            "When": row["period"],
            "Cases minus controls": _estimate(row, "difference"),
            "Corrected p": p_value(row["p"]),
        }
        for row in found.to_dict("records")
    ]


def _term_words(result: "ScreenResult") -> dict[str, str]:
    """Every term that the logistic model can have, by its name."""
    covariates = result.baseline_covariates
    words = {one.name: one.name if one.level is None else f"{one.column}: {one.level}" for one in covariates}
    words["intercept"] = "intercept"
    for _, name in result.model.inputs.series:
        series = result.catalogue.hour(name).words
        for period in DAY_PERIODS:
            words[f"{period} {name}"] = f"{series}: mean in the {period}"
            words[f"{period} {name} low"] = f"{series}: low in the {period}"
        for one, other in combinations(DAY_PERIODS, 2):
            words[f"{one} {name} : {other} {name}"] = f"{series}: low in both the {one} and the {other}"
    return {term: sentence_case(text) for term, text in words.items()}


def logistic_terms(result: "ScreenResult") -> Rows:
    terms, words = result.tables["diurnal_terms"], _term_words(result)
    return [
        {"Term": words[row["term"]], "Log odds": _estimate(row), "p": p_value(row["p"])}
        for row in terms.to_dict("records")
    ]


def logistic_contrasts(result: "ScreenResult") -> Rows:
    contrasts, means = result.tables["diurnal_contrasts"], result.tables["diurnal_marginal_means"]
    periods = {f"{period} {name}": period for _, name in result.model.inputs.series for period in DAY_PERIODS}
    words = _term_words(result)
    cells = means.set_index(["variable", "given", "given_level", "level"])["estimate"].to_dict()
    return [
        {
            "Term": words[row["variable"]],
            "Given": f"a {row['given_level']} {periods[row['given']]}",
            "If low": cells[row["variable"], row["given"], row["given_level"], "low"],
            "If high": cells[row["variable"], row["given"], row["given_level"], "high"],
            "Low minus high": _estimate(row),
            "p": p_value(row["p"]),
        }
        for row in contrasts.to_dict("records")
    ]


def item9_list(answers: pd.DataFrame | None) -> Rows:
    often = {1: "several days", 2: "more than half the days", 3: "nearly every day"}
    return [
        {"Person": row.person, "Date": row.date, "Answer": often.get(row.item9, number(row.item9, 0))}
        | ({"Answer": f"{row.question}: {number(row.item9, 0)}"} if hasattr(row, "question") else {})
        | {"PHQ-9 total": number(row.phq9, 0), "In doubt": row.doubt}
        for row in (() if answers is None else answers.itertuples())
    ]


def _estimate(row: Scores, name: str = "estimate") -> str:
    places = min(4, decimals(max(abs(row["low"]), abs(row["high"]))))
    return interval({"value": row[name], "low": row["low"], "high": row["high"]}, places)


def _spread(figure: Scores) -> str:
    return Numeral(number(figure["mean"], 2) + (f" ± {figure['sd']:.2f}" if figure["sd"] > 0 else ""))
