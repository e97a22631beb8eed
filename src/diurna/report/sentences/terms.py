"""The terms of a forecast, in words for the participant."""

from diurna.features.catalogue import Catalogue, Meanings
from diurna.models.terms import Kind, Term

# A term that reads a column takes its words from the catalogue instead.
TERMS: dict[Kind, str] = {
    "group": "the study's typical answer",
    "fallback": "the mean answer in training",
    "profile": "your profile",
    "level": "your usual level",
    "usual": "your usual answers",
    "recent": "your recent answers, against your usual ones",
    "last": "your last answer",
    "repeated": "your last two answers being alike",
    "other": "your last answer about {subject}",
    "gap": "your last answer about {subject}, against your recent ones to this question",
    "constant": "how answers tend to move in this study",
    "weekday": "it being a {subject}",
    "own_weekday": "your answers on this day of the week",
    "own_weekend": "your weekends against your weekdays",
    "sensors": "your sensor data",
    "sensor_day": "your sensor data {days}",
    "average_week": "an average week",
    "drift": "slow changes in your sensor values",
    "limit": "keeping within the scale",
    "rounding": "rounding to an answer on the scale",
    "own": "{subject}",
}


def describe_part(term: Term, is_above: bool, catalogue: Catalogue, meanings: Meanings) -> str:
    """A term as a part of one forecast, in which its value `is_above` zero or not."""
    if term.kind == "deviation":
        return f"{catalogue.change_words(term.column, is_above, meanings)} ({_days(term)}, against your usual)"
    if term.column:
        return f"your {describe_input(term, catalogue, meanings)}"
    return TERMS[term.kind].format(subject=term.subject, days=_days(term))


def describe_input(term: Term, catalogue: Catalogue, meanings: Meanings) -> str:
    """What a sensor's term reads, and on which days."""
    read = " combined with ".join(catalogue.words(factor.column, meanings) for factor in term.factors)
    days = " and ".join(dict.fromkeys(map(_days, term.factors))) + f", {term.form}" * bool(term.form)
    return f"{read} ({days})" if days else read


def _days(term: Term) -> str:
    match term.days_ago:
        case ():
            return ""
        case (0,):
            return "today"
        case (1,):
            return "yesterday"
        case (back,):
            return f"{back} days {'ago' if term.kind in ('deviation', 'shape') else 'before'}"
    return f"over the last {len(term.days_ago)} days"
