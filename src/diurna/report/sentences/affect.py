"""The affect models' scores in words, and the arousal in one recording."""

from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import pandas as pd

from diurna.core.quality import Cause
from diurna.core.wording import counted, listed, sentence_case
from diurna.report.numbers import decimals, interval, named_interval, number, percent
from diurna.report.sentences.manipulation import describe_doubt, describe_manipulation
from diurna.report.sentences.study import omissions
from diurna.report.sentences.verdict import verdict

if TYPE_CHECKING:
    from diurna.tasks.affect.result import AffectResult

MEASURES = {"accuracy": "accuracy", "auc": "AUC", "mae": "mean absolute error"}
NO_PHYSIOLOGY = {
    "constant": "chance",
    "constant_mean": "the training mean",
    "constant_median": "the training median",
    "signal_quality": "signal quality and lost beats",
    "wear": "when the device was worn",
    "timetable": "the time since the device was put on",
    "earlier_answers": "earlier answers",
    "site": "site",
    "device": "device",
    "arm": "arm",
    "covariates": "covariates",
    "together": "all that is known without physiology, together",
}
SENSORS = {
    "beats": "heartbeats",
    "pulse": "pulse amplitude",
    "conductance": "skin conductance",
    "temperature": "skin temperature",
    "movement": "movement",
}
COMPARED_WITH = {
    "session": "the rest of its session",
    "person": "the person's whole waking recording",
    "population": "other people's windows",
}
MOST_NAMED = 5


def summary(result: "AffectResult") -> Iterator[str]:
    for task in result.metrics:
        yield from describe_verdict(result, task)
        yield from describe_details(result, task)
    yield from describe_manipulation(result.manipulation)
    yield from omissions(result.notes)


def describe_sensors(sensors: Iterable[str]) -> str:
    return listed([SENSORS[sensor] for sensor in sensors])


def describe_norm(metrics: Mapping[str, Any]) -> str:
    return COMPARED_WITH[metrics["norm_over"]]


def describe_verdict(result: "AffectResult", task: str) -> Iterator[str]:
    metrics, metric, gains = result.metrics[task], result.main_metric(task), result.gains(task)
    labels, own = metrics["labels"], metrics["norms"]["individual"]
    places, people = decimals(own[metric]["value"]), own["people"] if metric == "accuracy" else metrics["usable_people"]
    did = f"told {listed(labels)} apart with an" if labels else "estimated the label with a"
    yield (
        f"From {metrics['window_s']} s of {describe_sensors(metrics['sensors'])}, the {task} model {did} "
        f"{MEASURES[metric]} of {named_interval(own[metric], places)}, "
        f"on {own['rows'] - own['refused'] * (metric != 'accuracy'):,} windows from {people:,} people it had "
        "not seen."
    )
    ours, theirs = (number(metrics[name]["value"], places) for name in ("score", "baseline_score"))
    guess = {"accuracy": ": always giving the commonest label", "auc": ", which", "mae": ": the best constant"}[metric]
    given = "given the person's earlier answers too, " * metrics["with_earlier_answers"]
    yield (
        f"{sentence_case(verdict(gains['no_sensors']))}: {given}the model's {lift_measure(metrics)} is {ours}, against "
        f"{theirs} for the strongest with no physiology ({NO_PHYSIOLOGY[metrics['baseline']]}), a gain of "
        f"{interval(metrics['sensor_lift'], places)}. It is {verdict(gains['guessing'])}{guess} scores "
        f"{number(result.guessing_score(task), places)}."
    )
    if metric == "auc":
        yield (
            "The labels are imbalanced. With each given the same weight, balanced accuracy is "
            f"{interval(own['evenly_weighted']['balanced_accuracy'])}. Giving the likeliest label has an accuracy of "
            f"{interval(own['accuracy'])}."
        )
    yield from describe_doubt(result.manipulation, task)
    yield from _drift(metrics, places)
    yield from _losses(metrics)


def _drift(metrics: Mapping[str, Any], places: int) -> Iterator[str]:
    """Only where the timetable clearly gives the label away."""
    timetable, scores = metrics["timetable"], metrics["no_physiology"]
    if not (timetable["low"] > 0.5 if metrics["labels"] else timetable["high"] < scores["constant_median"]["value"]):
        return
    yield (
        f"The label follows a timetable: from the time since the device was put on, the {lift_measure(metrics)} is "
        f"{number(timetable['value'], places)}. "
    ) + (
        f"That is no baseline here, since {describe_sensors(metrics['beyond_drift'])} changed with the label beyond "
        "any smooth drift. Drift may still make part of the score."
        if metrics["beyond_drift"]
        else "No sensor clearly changed with the label beyond a smooth drift, so that counts as a baseline. In a "
        "laboratory, vary the order of the labels between people."
    )


def lift_measure(metrics: Mapping[str, Any]) -> str:
    return MEASURES[metrics["lift_metric"]] + " within sites" * bool(metrics["labels"] and "sites" in metrics)


def _losses(metrics: Mapping[str, Any]) -> Iterator[str]:
    labels, lost, own = metrics["labels"], metrics["lost"], metrics["norms"]["individual"]

    def by_label(part: str, whole: str) -> str:
        if len(lost) > MOST_NAMED and not labels:
            return " of ".join(f"{sum(row[name] for row in lost.values()):,}" for name in (part, whole))
        return listed([f"{row[part]:,} of {row[whole]:,} labelled {label}" for label, row in lost.items()])

    if own["refused"]:
        exercise = sum(row["exercise"] for row in lost.values())
        causes = f"exercise ({exercise:,}) or " * (exercise > 0) + "no usable signal"
        yield f"Windows with {causes}: {by_label('refused', 'windows')}. " + (
            "Counting those as errors, the model found "
            + listed([f"{percent(own['classes'][label]['recall']['value'])} of {label}" for label in labels])
            + f". The AUC leaves them out, and is {number(own['auc_with_refused']['value'])} with them as toss-ups."
            if labels
            else "They are left without a prediction."
        )
    if any(row["too_short"] for row in lost.values()):
        yield f"Segments too short to score, at under {metrics['window_s']} s: {by_label('too_short', 'segments')}."


def describe_details(result: "AffectResult", task: str) -> Iterator[str]:
    metrics, metric, gains = result.metrics[task], result.main_metric(task), result.gains(task)
    norms, measure = metrics["norms"], lift_measure(metrics)
    places = decimals(norms["individual"][metric]["value"])
    alone = [f"{NO_PHYSIOLOGY[name]} {number(one['value'], places)}" for name, one in metrics["no_physiology"].items()]
    yield f"The {measure} with no physiology: {'; '.join(alone)}."
    if "beats" in metrics["sensors"]:
        yield (
            f"It is {verdict(gains['heart_rate'])}, whose {measure} is "
            f"{number(metrics['heart_rate_and_controls']['value'], places)}: the gain is "
            f"{interval(metrics['lift_over_heart_rate'], places)}."
        )
    if "movement" in metrics["sensors"]:
        yield "Movement is an input, and can give away what a task asks people to do. affect.sensors can leave it out."
    for site, found in list(metrics.get("sites", {}).items())[:MOST_NAMED]:
        unseen = found.get("held_out")
        yield (
            f"Within site {site}, the gain over no physiology is {interval(found['within']['sensor_lift'], places)}"
            + (f", and with the site held out {interval(unseen['sensor_lift'], places)}." if unseen else ".")
        )
    yield f"Those scores compare each window with {describe_norm(metrics)}. " + (
        'A session with one label cannot be its own norm. norm_over = "person" under [affect] is often more accurate, '
        "but lets a person's other sessions move each result."
        if metrics["norm_over"] == "population"
        else f"With earlier windows only, as in live use, the model's {MEASURES[metric]} is "
        f"{interval(norms['individual_earlier'][metric], places)}, and with population norms "
        f"{interval(norms['population'][metric], places)}."
    )
    overall = [row for row in metrics.get("random_splits", []) if not row["label"] and row["norm"] == "individual"]
    if overall:
        scores = "; ".join(f"{row['model']}, {row['split']}: {number(row['mean'], places)}" for row in overall)
        yield f"The paper's protocol, on the usable training windows with individual norms, gives {scores}."


def describe_arousal(table: pd.DataFrame) -> list[str]:
    """The table of `arousal_over_time` in plain sentences."""
    chances, length = table["p_aroused"].dropna(), table["end"].iloc[0] - table["start"].iloc[0]
    seconds = length.total_seconds() if isinstance(length, pd.Timedelta) else length
    aroused = f"arousal is more likely than not in {(chances > 0.5).sum():,}"
    sentences = [f"{len(chances):,} of {len(table):,} windows of {seconds:.0f} s are usable, and {aroused}."]
    norms = table["norm"][chances.index].value_counts()
    if "individual" in norms:
        sentences.append(
            "Probabilities are relative to the rest of each session, so even a calm one has higher windows."
        )
    if "population" in norms:
        sentences.append(
            "A session with under 15 usable minutes gives no personal norm. So the probability is relative to other "
            f"people in {counted(norms['population'], 'window')}, which is much less accurate."
        )
    if exercise := int((table["reason"] == Cause.EXERCISE).sum()):
        sentences.append(f"Exercise leaves {counted(exercise, 'window')} without a probability.")
    return sentences


def describe_sleep(windows: int) -> str:
    return f"By the heart rate, {counted(windows, 'window')} lie in sleep. They are left out of the person's norm."
