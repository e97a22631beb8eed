"""Why something got no result, in words. The tables' `reason` columns and the notes take theirs from here too."""

from diurna.core.wording import counted, listed
from diurna.tasks import reasons

MOST_FEATURES = 10
TOO_LITTLE = {"within": "too few days or too little change", "between": "too few people or too little difference"}


def describe_reason(reason: reasons.Reason) -> str:
    match reason:
        case reasons.TooFewAnswers(label, answers, dates, same_day):
            need = f"{answers} answers on at least {dates} dates before the cut"
            return f"{label} is not {'estimated' if same_day else 'forecast'}: that needs {need}"
        case reasons.NoLaterAnswer(label, same_day):
            results = "estimates" if same_day else "forecasts"
            return f"{label} has no answer after the cut, so its {results} have no score"
        case reasons.UntimedAnswers(count):
            return (
                f"Nothing of their own day is used for {counted(count, 'answer')} with a date but no time. "
                "To change that, set forecast.answered_after_hour."
            )
        case reasons.AffectTaskFailed(task, error):
            return f"The segments of '{task}' were not modelled: {error}"
        case reasons.ScreeningFailed(screening, error):
            return f"The {screening} could not run. {error}"
        case reasons.NotScreenedFor(names, titles, screened):
            labels = ", ".join(f'"{name}"' for name in (screened, *names))
            return f"To screen for the {' and the '.join(titles)} too, set label = [{labels}] under [screen]."
        case reasons.TooFewTotals(name, title, cases, controls):
            return (
                f"The {title} total is not estimated, because only {cases} cases and {controls} controls have one. "
                f'To study those who do, set label = "{name}" under [screen].'
            )
        case reasons.TooFewDays(usable, days, needed):
            return f"too little data: {usable} of the {days} days before were usable, and it takes {needed}"
        case reasons.InputLacking(name):
            return f"too few days of the inputs that the model rests on, such as {name}"
        case reasons.CaseRule(scale, control):
            if scale is None:
                return "the study's own definition of a case"
            best, worst = scale.range if scale.bad == "high" else scale.range[::-1]
            rest = "the rest" if control is None else _from_to(best, control)
            return f"{scale.with_article} of {_from_to(scale.cut_off, worst)} against {rest}"
        case reasons.NotShortlisted(features, twin, most):
            since = f"it says nearly the same as {twin}" if twin else f"the list stops at {most} features"
            return f"not tested for associations, since {since}: {_some(features)}"
        case reasons.NotTested(label, features, level):
            return f"not tested {level} people, for {TOO_LITTLE[level]}: {label} with {_some(features)}"
        case reasons.WildValue(feature):
            return f"left out of the associations, since it lies far beyond all others: {feature}"
        case reasons.TooFewValues(values, lately):
            return f"they have {'no recent' if lately else 'too few'} {values}"
        case reasons.LongSilent():
            return "theirs has been silent for over a week already"
        case reasons.NoRecordings():
            return "they have no folder of recordings"
    raise TypeError(f"{reason!r} has no words.")


def _from_to(*ends: float) -> str:
    return f"{min(ends):g} to {max(ends):g}"


def _some(features: tuple[str, ...]) -> str:
    return listed([*features[:MOST_FEATURES], *["others"] * (len(features) > MOST_FEATURES)])
