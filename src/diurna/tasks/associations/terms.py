"""What each model allows for: the weekday, shared trends, wear, the neighbouring days, and the site."""

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, hstack

from diurna.core.arrays import Bools, Floats, Ints
from diurna.models.mixed.design import Observations
from diurna.models.mixed.groups import Groups
from diurna.models.scaling import Scaler
from diurna.settings.associations import AssociationSettings
from diurna.study.covariates import (
    DESIGN_COLUMNS,
    Covariate,
    covariate_values,
    find_covariates,
    require_columns,
)
from diurna.tasks.associations.inputs import Days

# A shared trend is a broken line. These are its pieces by the number of rows, with straight lines between.
ROWS, PIECES_BY_DATE, PIECES_BY_STUDY_DAY = (0, 150, 400, 2400), (0, 10, 12, 60), (0, 4, 6, 10)
# A date with this many people has a term of its own, for what met them all: an exam, a holiday, the weather.
PEOPLE_A_DATE = 3
# A site or an arm with this many people has shared trends of its own, and so many give a day in the study a term.
PEOPLE_A_COHORT = 5
# People whose times in the study lie this far apart met different seasons.
SEASON_DAYS, YEAR_DAYS = 60, 365.25
# With fewer rows, a weekend term stands for the days of the week.
ROWS_FOR_WEEKDAYS = 40
PEOPLE_A_TERM, MOST_PIECES_BETWEEN_PEOPLE = 10, 6
# A yes/no rating tells as much as this many rows for each of its rarer answers.
ROWS_A_RARE_ANSWER = 2


def traits_of(people: pd.DataFrame, settings: AssociationSettings) -> tuple[Floats, list[str]]:
    """(person, term) for the site, device and arm and for the named covariates, and the columns that were used."""
    design = [name for name in DESIGN_COLUMNS if name in people and "site" in settings.allow_for]
    columns = list(dict.fromkeys([*design, *require_columns(people, settings.covariates, "associations.covariates")]))
    people = people.astype(dict.fromkeys(design, "str"))
    covariates: list[Covariate] = [one for one in find_covariates(people, columns) if one.centre is None]
    values = covariate_values(people, covariates)
    used = list(dict.fromkeys(one.column for one in covariates))
    return Scaler.fit(values).transform(values), used


def observations(
    days: Days,
    outcome: Floats,
    rows: Bools,
    yes_no: bool,
    traits: Floats,
    allow_for: Collection[str],
    nearby: Sequence[Floats] = (),
    wear: Sequence[Floats] = (),
) -> Observations:
    """The model's `rows`. `nearby` is the predictor on its own day and then on the others, and `wear` is on each."""
    people, day, values = Groups(days.person[rows]), days.day[rows], outcome[rows]
    worth = int(min(values.sum(), (1 - values).sum()) * ROWS_A_RARE_ANSWER) if yes_no else len(day)
    day_terms: list[Floats] = [np.empty((len(day), 0))]
    person_terms = [traits[days.person[rows][people.starts]]]
    date_terms: tuple[csr_array, ...] = ()
    if "weekday" in allow_for:
        weekday = (day[:, None] + 3) % 7  # 1 January 1970 was a Thursday.
        day_terms.append(1.0 * (weekday == np.arange(1, 7) if worth >= ROWS_FOR_WEEKDAYS else weekday >= 5))
    # One person's own trend is all the trend that there is.
    if "time" in allow_for and len(people) > 1:
        study_day = day - _first_days(days, outcome)[days.person[rows]]
        arms = _cohorts(days, "arm", rows)
        date_terms = tuple(_date_terms(day, study_day, site, arms) for site in _cohorts(days, "site", rows))
        # Answers change fastest in a person's first days, so the pieces are shorter there.
        curve = broken_line(study_day, int(np.interp(worth / len(arms), ROWS, PIECES_BY_STUDY_DAY)), crowding=2)
        day_terms += [curve.toarray() * is_in[:, None] for is_in in arms]
        # People who took part at other times, or left sooner, met another stretch of the shared trend.
        for times, most in ((day, MOST_PIECES_BETWEEN_PEOPLE), (study_day, 1)):
            if np.ptp(middles := people.means(times.astype(float))) > 2:
                person_terms.append(broken_line(middles, min(len(people) // PEOPLE_A_TERM, most)).toarray())
        if len(people) >= PEOPLE_A_TERM and np.ptp(people.means(day.astype(float))) > SEASON_DAYS:
            angle = 2 * np.pi * day / YEAR_DAYS
            person_terms.append(people.means(np.column_stack([np.sin(angle), np.cos(angle)])))
    if len(nearby) > 1:
        day_terms.append(_filled(people.centred(np.column_stack(nearby)[rows]))[:, 1:])
    if wear:
        shares = np.column_stack(wear)[rows]
        day_terms.append(np.nan_to_num(people.centred(shares)))
        if len(people) >= PEOPLE_A_TERM:
            person_terms.append(people.means(shares[:, :1]))
    by_day, by_person = np.hstack(day_terms), np.hstack(person_terms)
    return Observations(people, day, values, by_day, by_person, "time" in allow_for, date_terms)


def _cohorts(days: Days, column: str, rows: Bools) -> list[Bools]:
    """Which of the rows belong to each site or arm. Those too small for trends of their own are taken together."""
    if column not in days.people:
        return [np.ones(rows.sum(), bool)]
    person, cohort = days.person[rows], pd.factorize(days.people[column], use_na_sentinel=False)[0]
    sizes = np.bincount(cohort[np.unique(person)], minlength=cohort.max() + 1)
    by_row = np.where(sizes[cohort] >= PEOPLE_A_COHORT, cohort, -1)[person]
    return [by_row == one for one in np.unique(by_row)]


def _date_terms(day: Ints, study_day: Ints, site: Bools, arms: list[Bools]) -> csr_array:
    """(row, term) for one site: a broken line over its dates, and the dates and days in the study that many share."""
    count = int(site.sum())
    terms = [broken_line(day[site], max(1, int(np.interp(count, ROWS, PIECES_BY_DATE))))]
    arm = np.argmax(arms, axis=0)
    for times, fewest in ((day, PEOPLE_A_DATE), (study_day * len(arms) + arm, PEOPLE_A_COHORT)):
        _, which, sharing = np.unique(times[site], return_inverse=True, return_counts=True)
        terms.append(csr_array((np.ones(count), (np.arange(count), which)))[:, sharing >= fewest])
    place = csr_array((np.ones(count), (np.flatnonzero(site), np.arange(count))), shape=(len(day), count))
    return place @ hstack(terms, format="csr")


def broken_line(values: Floats | Ints, pieces: int, crowding: float = 1) -> csr_array:
    """(row, term) for a line of up to so many straight pieces, which meet at quantiles of the distinct values."""
    shares = np.linspace(0, 1, pieces + 1) ** crowding
    knots = np.unique(np.quantile(np.unique(values), shares, method="nearest"))
    place = np.interp(values, knots, np.arange(len(knots)))
    below = place.astype(int)
    weights, columns = np.c_[1 - (place - below), place - below], np.c_[below, below + 1]
    starts = 2 * np.arange(len(values) + 1)
    return csr_array((weights.ravel(), columns.ravel(), starts), shape=(len(values), len(knots) + 1))[:, 1:-1]


def _first_days(days: Days, outcome: Floats) -> Ints:
    """By person, the first day with an outcome."""
    first = np.full(len(days.people), days.day.max())
    np.minimum.at(first, days.person[~np.isnan(outcome)], days.day[~np.isnan(outcome)])
    return first


def _filled(deviations: Floats) -> Floats:
    """In SDs, with each missing day put at what the row's known days suggest, so that no row is lost for a neighbour.

    With a plain zero there, a known day would take some of the credit for the missing one that it resembles.
    """
    known = ~np.isnan(deviations)
    values = np.nan_to_num(deviations) / (np.std(deviations[:, 0]) or 1)
    covariance = values.T @ values / np.maximum(known.T.astype(float) @ known, 1)
    patterns = known @ 2 ** np.arange(known.shape[1])
    for pattern in np.unique(patterns[~known.all(axis=1)]):
        rows = np.flatnonzero(patterns == pattern)
        has = known[rows[0]]
        slopes = np.linalg.lstsq(covariance[np.ix_(has, has)], covariance[np.ix_(has, ~has)], rcond=0.01)[0]
        values[np.ix_(rows, ~has)] = values[np.ix_(rows, has)] @ slopes
    return values
