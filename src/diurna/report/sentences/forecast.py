"""The forecasts' scores in words."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from diurna.core.wording import counted, listed
from diurna.evaluation.regression import judged_scores
from diurna.figures.captions import MEASURES
from diurna.report.numbers import error_decimals, named_interval, number
from diurna.report.sentences.study import omissions
from diurna.report.sentences.verdict import verdict

if TYPE_CHECKING:
    from diurna.tasks.forecast.result import ForecastResult

Scores = Mapping[str, Any]

SIMPLE_RULES = {
    "population_mean": "everyone's mean",
    "best_constant": "the best constant",
    "own_median": "the median of the person's earlier answers",
    "median_of_7": "the median of the person's last 7 answers",
    "median_of_14": "the median of the person's last 14 answers",
    "own_mean": "the person's earlier mean",
    "last_answer": "the person's last answer",
    "moving_average": "a moving average of the person's answers",
}
OTHER_SPLITS = {
    "new_sites": "With each site left out of training in turn,",
    "user_dependent": "With each person's days shuffled, which is optimistic,",
    "user_independent": "On people who were left out of training,",
}


def summary(result: "ForecastResult") -> Iterator[str]:
    for label, scores in result.metrics.items():
        yield from describe_verdict(result, label)
        yield from describe_splits(scores, label)
    if not result.other_splits and any(not scores["reads_answers"] for scores in result.metrics.values()):
        yield (
            "These figures are from a split forward in time. To see Li & Sano's own splits beside them, set "
            'forecast.also_splits = ["user_dependent", "user_independent"].'
        )
    yield from omissions(result.notes)


def describe_verdict(result: "ForecastResult", label: str) -> Iterator[str]:
    """Against the simple rules, against no physiology, and what skipped days do to both."""
    scores, gains = result.metrics[label], result.gains(label)
    judged, places, by_auc = judged_scores(scores), error_decimals(scores), scores["judged_by"] == "auc"
    value, baselines, best = number(judged["value"], places), judged["baselines"], judged["best_baseline"]
    measure = "an AUC" if by_auc else f"a {MEASURES[scores['measure']]}"
    yield (
        f"{'Same-day estimates' if result.model.same_day else 'Forecasts'} of {label} have {measure} of {value} on "
        f"{scores['answers']:,} held-out answers from {counted(scores['people'], 'person')}: "
        f"{verdict(gains['simple_rule'])}, {SIMPLE_RULES[best]} ({number(baselines[best], places)}). "
        f"{_imbalance(scores) if by_auc else ''}The {scores['interval']:.0%} prediction intervals held "
        f"{scores['coverage']['value']:.0%} of the answers."
    )
    sensors = f"For {label} {verdict(gains['no_sensors'])}"
    if scores["uses_physiology"]:
        lone = " (one person gives no interval)" if scores["people"] < 2 else ""
        yield (
            f"{sensors}: the {'AUC' if by_auc else 'error'} is {value} with the sensors and "
            f"{number(baselines['without_sensors'], places)} with no physiology, a gain of "
            f"{named_interval(judged['sensor_lift'], places)}{lone}."
            f"{'' if scores['reads_answers'] else _reads_no_answers(judged, places)}"
        )
    elif scores["sensor_columns"]:
        yield f"{sensors}: the model uses only when and how well the device was worn, and no physiology."
    elif result.has_sensor_data:
        answers = scores["training_answers"]
        yield f"{sensors}: {answers:,} training answers showed no clear gain, so the model leaves them out."
    else:
        yield f"{sensors}."
    if scores["sensor_columns"] and scores["withheld"]:
        yield _withheld(scores["withheld"])
    if skips_unusual_days(scores):
        yield describe_skipping(result, label)


def describe_splits(scores: Scores, label: str) -> Iterator[str]:
    for split, opening in OTHER_SPLITS.items():
        if other := scores.get(split):
            judged, places = judged_scores(other), error_decimals(scores)
            yield (
                f"{opening} the {'AUC' if other['judged_by'] == 'auc' else 'error'} for {label} is "
                f"{number(judged['value'], places)}, and "
                f"{number(judged['baselines']['without_sensors'], places)} with no physiology."
            )


def describe_skipping(result: "ForecastResult", label: str) -> str:
    """How many answers are missing, whether those days were like the others, and what follows if not."""
    scores = result.metrics[label]
    skipped, places = scores["skipped"], error_decimals(scores)
    share = f"{skipped['share']:.0%} of the answers on {label} that were due are missing"
    if "before_gap" not in skipped:
        return f"{share}. The gaps are too few or too regular to test whether people skip their bad days."
    evidence = (
        f"the answer before a gap differs by {named_interval(skipped['before_gap'], places)} from that before an "
        "answered day"
    )
    if not skips_unusual_days(scores):
        return f"{share}. There is no clear sign that people skip their bad days: {evidence}."
    higher, bad = skipped["before_gap"]["value"] > 0, result.model.ratings[label].scale.bad
    kind = ("high" if higher else "low") if bad is None else "bad" if higher == (bad == "high") else "good"
    opening = f"People seem to skip their {kind} days: {share}, and {evidence}."
    if "shift" not in skipped:
        return f"{opening} The figures hold for answered days only."
    above, low = ("higher", "low") if higher else ("lower", "high")
    error = f", and the error over all days about {number(skipped['mae_all_days'], places)}"
    return (
        f"{opening} If it is the day itself that makes them skip, those days are about "
        f"{number(abs(skipped['shift']), places)} {above} than the answered ones, their {result.noun}s about "
        f"{number(abs(skipped['bias']), places)} too {low}{error if scores['measure'] == 'mae' else ''}."
    )


def skips_unusual_days(scores: Scores) -> bool:
    before_gap = scores["skipped"].get("before_gap")
    return bool(before_gap and (before_gap["low"] > 0 or before_gap["high"] < 0))


def _withheld(channels: Mapping[str, Mapping[str, int]]) -> str:
    lost = [
        f"{channel} on {counted(own['days'], 'day')} of {counted(own['people'], 'person')}"
        for channel, own in channels.items()
    ]
    return (
        f"These figures are without {listed(lost)}, as unlike the data before the cut. The final model is fitted with "
        "those days, so check their units and sampling rates: quality.csv names the people."
    )


def _imbalance(scores: Scores) -> str:
    balanced, rule = scores["balanced_accuracy"], scores["auc"]["best_baseline"]
    return (
        f"One answer is rare, so the AUC decides. The balanced accuracy is {number(balanced['value'])}, and "
        f"{number(balanced['baselines'][rule])} for that rule. "
    )


def _reads_no_answers(judged: Scores, places: int) -> str:
    mean = number(judged["baselines"]["no_recordings"], places)
    return f" This model reads no earlier answers. Its fallback, the mean in training, gets {mean}."
