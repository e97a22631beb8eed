"""What goes with what, in words that claim no cause."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import pandas as pd

from diurna.core.wording import counted, listed, sentence_case
from diurna.figures.captions import lag_name
from diurna.report.numbers import Numeral, number
from diurna.tasks.reasons import WildValue, omitted

if TYPE_CHECKING:
    from diurna.tasks.associations.result import AssociationResult

MOST_IN_SUMMARY = 6
NO_CAUSE = "An association does not show a cause, nor which way one would run."


def summary(result: "AssociationResult") -> Iterator[str]:
    yield headline(result)
    yield from describe_answer(result)


def describe_answer(result: "AssociationResult") -> Iterator[str]:
    yield from describe_hypotheses(result)
    found = findings(result)
    yield from (describe_effect(result, row) for row in found.head(MOST_IN_SUMMARY).itertuples())
    if len(found) > MOST_IN_SUMMARY:
        yield f"The report's section on associations has {len(found) - MOST_IN_SUMMARY} more."
    yield from describe_empty_ratings(result)


def headline(result: "AssociationResult") -> str:
    explored, found = explored_tests(result), findings(result)
    if explored.empty:
        if len(result.hypotheses):
            return "Only the associations that were named in advance were tested."
        if result.settings.features == () and not result.settings.hypotheses:
            return "No association was tested, since associations.features is empty."
        why = "too few days have both a rating and a feature" if result.features else "there is no day feature"
        return f"No association could be tested: {why}."
    rate = f"a false discovery rate of {100 * result.settings.false_discovery_rate:g}%"
    tested = counted(len(explored), "further association" if len(result.hypotheses) else "association")
    return f"Of {tested} tested, {len(found) or 'none'} stood out at {rate}."


def explored_tests(result: "AssociationResult") -> pd.DataFrame:
    tests = result.tests
    return tests[tests["hypothesis"] == ""]


def findings(result: "AssociationResult", label: str | None = None) -> pd.DataFrame:
    """Those that were not named in advance, the clearest first."""
    tests = explored_tests(result).sort_values("p", kind="stable")
    return tests[tests["found"] & (label is None or tests["label"] == label)]


def describe_hypotheses(result: "AssociationResult") -> Iterator[str]:
    for row in result.hypotheses.itertuples():
        name = f"The hypothesis “{plain(row.hypothesis)}”"
        if pd.isna(row.p):
            yield f"{name} could not be tested: there are too few days or people, or too little change."
        else:
            outcome = "a clear" if row.q < result.settings.false_discovery_rate else "no clear"
            yield f"{name} shows {outcome} association. {describe_effect(result, row)}"


def describe_effect(result: "AssociationResult", row: Any) -> str:
    """One row of `effects` or of `hypotheses`."""
    feature, rating, scale = result.features[row.feature], plain(row.label), result.scales[row.label]
    step, (effect, low, high, _) = natural_step(result, row), natural_effect(result, row)
    # The interval is of the size in the direction that the sentence names.
    first, last = (significant(end, effect) for end in sorted(math.copysign(1, effect) * end for end in (low, high)))
    size, bounds = significant(abs(effect)), f"95% interval {first} to {last}"
    direction, is_within = "higher" if effect > 0 else "lower", row.level == "within"
    opening, average = f"{sentence_case(row.level)} people,", "average " * (not is_within)
    measured = feature.words + f" {_when(row.lag_days, feature.is_night)}" * is_within
    if _is_turned(row):
        change, more = f"{size} {feature.unit}".strip(), f"rise of {_amount(step, '')} in {average}{rating}"
        return f"{opening} {measured} was {change} {direction} ({bounds}) for each {more}."
    if scale.bad and low * high > 0:
        bounds = f"{'worse' if (effect > 0) == (scale.bad == 'high') else 'better'}; {bounds}"
    outcome = f"the chance of a yes to “{rating}”" if scale.yes_no else rating
    unit = "percentage points" if scale.yes_no else "points"
    rise = "delay" if feature.is_time_of_day else "rise"
    more = f"{rise} of {_amount(step, feature.unit)} in {average}{measured.removeprefix(average)}"
    return f"{opening} {outcome} was {size} {unit} {direction} ({bounds}) for each {more}."


def describe_differences(result: "AssociationResult", row: Any) -> str:
    """How much people differ in a within-person effect."""
    effect, _, _, spread = natural_effect(result, row)
    if pd.isna(spread):
        return ""
    if spread < abs(effect) / 4:
        return "The data show little difference between people in this."
    first, last = (significant(effect + side * spread, effect, "+") for side in (-1, 1))
    return f"People differ: for about two in three, the change is estimated to lie between {first} and {last}."


def describe_empty_ratings(result: "AssociationResult") -> Iterator[str]:
    """What is ruled out for each rating of which nothing was found."""
    for label, tests in result.tests.groupby("label", sort=False):
        if not tests["found"].any() and (tests["hypothesis"] == "").any():
            yield f"Nothing stood out for {plain(str(label))}. {next(describe_limits(result, str(label)))}"


def describe_limits(result: "AssociationResult", label: str) -> Iterator[str]:
    """For each level, how large an effect the intervals rule out where nothing was found.

    Even a perfect correlation gives no more than the rating's own SD, so an interval that reaches it rules out nothing.
    """
    tests = result.tests[result.tests["label"] == label]
    scale, unit = (100, "percentage points") if result.scales[label].yes_no else (1, "points")
    for level, spread in (("within", "from day to day"), ("between", "between people")):
        rows = tests[tests["level"] == level]
        ends = scale * rows.loc[~rows["found"], ["low", "high"]].abs().max(axis=1)
        if ends.empty:
            continue
        sd, rest = scale * result.spreads[label, level], "other " * bool(rows["found"].any())
        opening, useful = f"{sentence_case(level)} people,", ends[ends < sd]
        own_sd = f"an effect as large as the rating's own SD {spread}, which is {significant(sd)} {unit}"
        if useful.empty:
            yield f"{opening} the study rules out nothing of use: every {rest}interval allows {own_sd}."
            continue
        most, half = significant(useful.max()), significant(useful.median())
        if len(useful) < len(ends):
            some = f"for {len(useful)} of the {len(ends)} {rest}associations"
            limit = f"effects beyond {most} {unit} for one SD of the feature are ruled out {some}"
            yield f"{opening} {limit}. For the rest nothing of use is, since the data allow {own_sd}."
        else:
            limit = f"every {rest}interval rules out effects beyond {most} {unit} for one SD of its feature"
            limit += f", and half rule out {half}" * (half != most)
            yield f"{opening} {limit}. The rating's own SD {spread} is {significant(sd)}."


def describe_method(result: "AssociationResult") -> Iterator[str]:
    tests, settings = pd.concat([result.tests, result.hypotheses.dropna(subset="p")]), result.settings
    labels, allowed = list(tests["label"].unique()), settings.allow_for
    features = [result.features[name].words for name in tests["feature"].unique()]
    lags = ["the " * (abs(lag) < 2) + lag_name(lag) for lag in sorted(set(tests["lag_days"].tolist()))]
    yes_no = [plain(label) for label in labels if result.scales[label].yes_no]
    is_lone = tests["people"].max() == 1
    model = "regression" if is_lone else "mixed models with a random intercept and slope for each person"
    yield (
        f"Daily ratings ({listed([plain(label) for label in labels])}) were related to {listed(features)}, on "
        f"{listed(lags)}, by linear {model}{f' (logistic for {listed(yes_no)})' * bool(yes_no)}."
    )
    if any(one.is_night for one in result.features.values()):
        yield "A night was dated by the day on which it ended."
    if not is_lone:
        yield "Each feature was split into the person's mean and the day's difference from it."
    if wild := sum(note.count for note in omitted(result.notes, WildValue)):
        yield (
            f"Of the features, {counted(wild, 'value')} counted as missing for lying over three times as far from the "
            "person's median as any other."
        )
    terms = {
        "weekday": "the weekday",
        "time": "trends over time (shared, and each person's own)",
        "wear": "wear time where it varied",
        "other_lags": "the feature on the neighbouring days",
        "serial_correlation": "serial correlation over the real gaps between days" * (len(yes_no) < len(labels)),
    }
    if words := [words for name, words in terms.items() if name in allowed and words] + list(
        map(plain, result.covariates)
    ):
        yield f"The models allowed for {listed(words)}."
    unit = "stretch of days" if is_lone else "person"
    if settings.intervals == "robust":
        yield f"Their standard errors were clustered by {unit}, with small-sample degrees of freedom."
    named = ", and apart for the hypotheses that were named in advance" * bool(len(result.hypotheses))
    yield (
        f"The false discovery rate was held to {100 * settings.false_discovery_rate:g}% by the method of Benjamini and "
        f"Hochberg, at each level{named}."
    )


def natural_step(result: "AssociationResult", row: Any) -> float:
    """A round amount of the predictor: the 1, 2 or 5 times a power of ten that is nearest to its SD."""
    if _is_turned(row) and result.scales[row.label].yes_no:
        return 1
    power = 10.0 ** math.floor(math.log10(row.sd))
    return min((times * power for times in (1, 2, 5, 10)), key=lambda step: abs(math.log(step / row.sd)))


def natural_effect(result: "AssociationResult", row: Any) -> list[float]:
    """The effect, its interval and the SD of people's own effects, for `natural_step`. Chances are in percent."""
    scale = 100 if result.scales[row.label].yes_no and not _is_turned(row) else 1
    return [
        scale * value * natural_step(result, row) / row.sd for value in (row.effect, row.low, row.high, row.slope_sd)
    ]


def step_words(result: "AssociationResult", row: Any) -> str:
    return _amount(natural_step(result, row), result.features[row.feature].unit)


def significant(value: float, like: float | None = None, sign: str = "") -> Numeral:
    """With as many decimals as give `like`, or else the value itself, two significant digits."""
    size = abs(value if like is None else like)
    places = min(max(0, 1 - math.floor(math.log10(size))), 6) if size > 0 else 0
    text = number(value, places)
    return Numeral(text.replace("-", "−") if text.startswith("-") else sign + text)


def plain(name: str) -> str:
    return name.replace("_", " ").strip() or name


def _amount(step: float, unit: str) -> str:
    amount = f"{step:,.0f}" if step >= 1 else f"{step:g}"
    return f"{amount}{unit}" if unit in ("", "%") else f"{amount} {unit}"


def _when(lag_days: int, is_night: bool) -> str:
    if lag_days == 0 and not is_night:
        return "on the day of the rating"
    is_adjacent = lag_days in ((0, 1) if is_night else (-1, 1))
    return ("in the " if is_night else "on the ") * is_adjacent + f"{lag_name(lag_days, is_night)} the rating"


def _is_turned(row: Any) -> bool:
    return getattr(row, "outcome", "rating") == "feature"
