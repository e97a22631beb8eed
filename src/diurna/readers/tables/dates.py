"""Calendar dates in any spelling. One order of day and month holds for a whole table, and is never guessed."""

import re
from datetime import date, datetime, timedelta

import numpy as np
from dateutil import parser

from diurna.core.arrays import Floats

ORDERS = ("dmy", "mdy", "ymd")
YEARS = range(1900, 2200)
EPOCH = date(1970, 1, 1)
WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? *", re.IGNORECASE)
THREE_NUMBERS = re.compile(r"([0-9]{1,4})[-/. ] ?([0-9]{1,2})[-/. ] ?([0-9]{1,4})\.?|([0-9]{4})([0-9]{2})([0-9]{2})")
YEAR_FIRST = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")
MONTH_NAME = re.compile("jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec", re.IGNORECASE)


class AmbiguousDateError(ValueError):
    """The dates make sense in two orders. `args` holds a date that shows it, and both orders."""


def read_dates(texts: list[str], order: str | None) -> Floats:
    """Days since 1970, or NaN for text that is no date."""
    numbers = [THREE_NUMBERS.fullmatch(WEEKDAY.sub("", text)) for text in texts]
    parts = [[part for part in match.groups() if part] if match else None for match in numbers]
    named = [np.nan if each else _named_month(text) for text, each in zip(texts, parts, strict=True)]
    readings = {
        candidate: np.array([_day(each, candidate) if each else day for each, day in zip(parts, named, strict=True)])
        for candidate in ([order] if order else ORDERS)
    }
    most = max(np.isfinite(days).sum() for days in readings.values())
    fitting = {candidate: days for candidate, days in readings.items() if np.isfinite(days).sum() == most}
    (first, chosen), *rivals = fitting.items()
    for rival, days in rivals:
        differs = np.flatnonzero(np.nan_to_num(days) != np.nan_to_num(chosen))
        if len(differs) == 0:
            continue
        # Where dots separate a date, the day comes first. A year of two digits comes last unless that spreads
        # the dates out more, as it does for 24-03-01, 24-03-02...
        usual = first == "dmy" and all("." in texts[place] for place in differs)
        if not (_span(chosen) <= _span(days) if rival == "ymd" else usual):
            raise AmbiguousDateError(texts[differs[0]], first, rival)
    return chosen


def shown_order(texts: list[str]) -> str | None:
    """The order of day and month in which these dates are read, if they show one."""
    try:
        days = read_dates(texts, None)
    except AmbiguousDateError:
        return None
    return next(order for order in ORDERS if np.array_equal(read_dates(texts, order), days, equal_nan=True))


def half_converted(texts: list[str], days: Floats) -> str | None:
    """One of the dates that a spreadsheet of the other order seems to have swapped, given the `days` that they spell.

    It converts those that fit its own order, so they come out with the year first, and leaves the rest as text.
    """
    dated = [(text, EPOCH + timedelta(int(day))) for text, day in zip(texts, days, strict=True) if np.isfinite(day)]
    converted = {text: day for text, day in dated if YEAR_FIRST.fullmatch(text)}
    # It would have converted any date that starts with its year, such as 2024-9-15.
    left = [day for text, day in dated if THREE_NUMBERS.fullmatch(text) and not text[:4].isdigit()]
    as_read = list(converted.values())
    if min(len(as_read), len(left)) < 2 or not max(day.day for day in as_read) <= 12 < min(day.day for day in left):
        return None
    swapped = [day.replace(month=day.day, day=day.month) for day in as_read]
    if max(as_read + left) - min(as_read + left) < max(swapped + left) - min(swapped + left):
        return None
    return next((text for text, day in converted.items() if day.day != day.month), None)


def _span(days: Floats) -> float:
    return float(np.nanmax(days) - np.nanmin(days))


def _day(parts: list[str], order: str) -> float:
    named = dict(zip("ymd" if len(parts[0]) == 4 else order, parts, strict=True))
    year = int(named["y"])
    if len(named["y"]) == 2:
        year += 2000 if year < 69 else 1900
    try:
        return (date(year, int(named["m"]), int(named["d"])) - EPOCH).days if year in YEARS else np.nan
    except ValueError:
        return np.nan


def _named_month(text: str) -> float:
    if len(text) > 40 or not MONTH_NAME.search(text) or ":" in text:
        return np.nan
    try:
        # The parser fills what is absent from its default, so a whole date is one that two defaults agree on.
        one, other = (parser.parse(text, default=datetime(2000 + n, n, n), ignoretz=True).date() for n in (1, 3))
    except (ValueError, ArithmeticError):
        return np.nan
    return (one - EPOCH).days if one == other and one.year in YEARS else np.nan
