"""Which of a study's dates to believe.

A mistyped year and a true follow-up look alike on their own. A date is therefore believed if other people, or another
of the person's sources, bear it out. It is dropped if it can hardly be true, and otherwise kept in doubt. Only dates
are looked at, never an answer or a sample.
"""

from collections.abc import Iterator, Sequence
from datetime import date, timedelta
from typing import NamedTuple

import numpy as np
import pandas as pd

from diurna.core.arrays import Bools, Ints
from diurna.core.local_time import days_since_1970
from diurna.core.tables import KEYS

# Gaps that set dates apart: from the whole study, from the person's own, as a wrong year does, and as a reset clock.
APART_DAYS, OWN_APART_DAYS, WRONG_YEAR_DAYS, WRONG_CLOCK_DAYS = 14, 60, 270, 3 * 365
# A slip touches this many of a person's days at most, and this many people or this share of them.
BRIEF_DAYS, FEW_PEOPLE, FEW_SHARE = 3, 2, 0.05
LONGEST_USUAL_STEP_DAYS = 31


class _Finding(NamedTuple):
    """Masks over the rows that were judged."""

    reason: str
    doubted: pd.Series
    dropped: pd.Series


def judge_dates(dated: pd.DataFrame, true_dates: Sequence[tuple[date, date]] = ()) -> tuple[pd.Timestamp, pd.DataFrame]:
    """Today, and the stray rows with their `reason` and whether they are `dropped`.

    `dated` has `person`, `date` and `source`: "recording", "report", "segment" or "assessment".
    """
    dated = dated.astype({"date": "datetime64[ns]"}).drop_duplicates(ignore_index=True)
    days = days_since_1970(dated["date"])
    # Numbers are much quicker to group by than text.
    rows = pd.DataFrame({"person": pd.factorize(dated["person"])[0], "day": days})
    rows["source"] = dated["source"].astype("category")
    vouched = pd.Series(False, rows.index)
    for span in true_dates:
        vouched |= pd.Series(days).between(*sorted(np.array(span, "datetime64[D]").astype(np.int64)))

    strays = [dated[:0].assign(reason="", dropped=False)]
    for rule in (_in_the_future, _years_apart, _weeks_apart, _apart_from_own, _after_the_rest):
        for reason, doubted, dropped in rule(rows):
            found = doubted.index[doubted & ~vouched[doubted.index]]
            if len(found):
                strays.append(dated.loc[found].assign(reason=reason, dropped=dropped[found]))
                rows = rows.drop(found)
    running = dated["date"][dated["source"].isin(["recording", "report"])]
    believed = running[running.index.isin(rows.index)]
    return (believed.max() if len(believed) else running.max(), pd.concat(strays).sort_values(KEYS, ignore_index=True))


def _in_the_future(rows: pd.DataFrame) -> Iterator[_Finding]:
    # Somewhere it is tomorrow already. Where most people have such dates, they were moved to hide who took part.
    future = rows["day"] > (date.today() + timedelta(days=1) - date(1970, 1, 1)).days
    if rows["person"][future].nunique() < _half(rows) and future.mean() < 0.5:
        yield _Finding("lies in the future", future, future)


def _years_apart(rows: pd.DataFrame) -> Iterator[_Finding]:
    rows = rows[rows["source"] != "assessment"]
    if (parts := _split(rows, WRONG_YEAR_DAYS)) is None:
        return
    everyone, one_source = rows["person"].nunique(), rows["source"].nunique() == 1
    # A device that loses its clock starts again from the first of January, give or take a time zone.
    reset = pd.to_datetime(parts["first"] + 1, unit="D").dt.day_of_year.le(2) & ~parts["typed"]
    main = parts.index == (parts["days"] / np.where(reset, 4, 1))[::-1].idxmax()
    waves = parts["lasting"] & (parts["paired"] | one_source) & (parts["people"] >= min(FEW_PEOPLE + 1, everyone))
    believed = main | (waves & ~(reset & (_days_from(parts, main) >= WRONG_CLOCK_DAYS)))
    far = _days_from(parts, believed) >= WRONG_CLOCK_DAYS
    believed |= ~far & parts["shared"] & (parts["typed"] | parts["lasting"])

    possible = parts["paired"] | (parts["lasting"] & (parts["newcomers"] | one_source)) | _common(rows, parts, believed)
    # Only forecasts set people on one calendar. Otherwise someone whose every date is wrong can still be used.
    harmless = parts["newcomers"] & ~rows["source"].eq("report").any()
    yield _of_rows(rows, parts, "lies years from the rest of the study", ~believed & far, ~harmless)
    yield _of_rows(rows, parts, "lies most of a year or more from the rest of the study", ~believed & ~far, ~possible)


def _weeks_apart(rows: pd.DataFrame) -> Iterator[_Finding]:
    rows = rows[rows["source"] != "assessment"]
    if (parts := _split(rows, max(APART_DAYS, 3 * _usual_step_days(rows)))) is None:
        return
    everyone = rows["person"].nunique()
    believed = (parts["days"] == parts["days"].max()) | parts["shared"] | (parts["paired"] & parts["newcomers"])
    believed |= parts["lasting"] & (parts["paired"] | parts["newcomers"] | (parts["people"] >= min(2, everyone)))
    # People mistype a month. Devices seldom get one wrong, so a recording stays.
    slips = ~parts["recorded"] & parts["brief"] & ~_common(rows, parts, believed) & (everyone > FEW_PEOPLE)
    yield _of_rows(rows, parts, "lies weeks or months from the rest of the study", ~believed, slips)


def _apart_from_own(rows: pd.DataFrame) -> Iterator[_Finding]:
    """Dates on which others took part, but long before or after this person did. Assessments are judged here alone."""
    assessed = rows["source"] == "assessment"
    own = rows[~assessed].sort_values(["person", "day"])
    spell = ((own["day"].diff() > OWN_APART_DAYS) | (own["person"].diff() != 0)).cumsum()
    size, whole = (own["day"].groupby(key).transform("size") for key in (spell, own["person"]))
    # Two sources bear each other out, and a person with few days has no usual time.
    brief = (size <= BRIEF_DAYS) & (5 * size <= whole)
    brief[brief] = own["source"][brief].groupby(spell[brief]).transform("nunique") == 1
    if not (brief.any() or assessed.any()):
        return
    lone = pd.concat([own[brief], rows[assessed]]).sort_values("day")
    usual = own.loc[~brief & own["person"].isin(lone["person"]), ["person", "day"]].sort_values("day")
    nearest = pd.merge_asof(lone, usual.assign(own_day=usual["day"]), on="day", by="person", direction="nearest")
    distance = (nearest["day"] - nearest["own_day"]).abs().set_axis(lone.index)

    apart = distance > OWN_APART_DAYS
    # What more than a few people have is a follow-up.
    people = lone["person"].where(apart).groupby(lone["source"], observed=True).transform("nunique")
    far = distance >= np.where(lone["source"] == "assessment", WRONG_CLOCK_DAYS, WRONG_YEAR_DAYS)
    rare = (people <= _few(rows)) & (people < rows["person"].nunique())
    alone = far & (lone["person"].where(far).groupby(lone["source"], observed=True).transform("nunique") == 1)
    yield _Finding("lies months or more from the person's other dates", apart & (rare | alone), far & rare)


def _after_the_rest(rows: pd.DataFrame) -> Iterator[_Finding]:
    """Even a few days too many would make everyone else's device look silent."""
    rows = rows[rows["source"].isin(["recording", "report"])]
    step_days = _usual_step_days(rows)
    if rows["person"].nunique() < 2 or (parts := _split(rows, step_days)) is None:
        return
    believed = parts["lasting"] | parts["paired"] | parts["shared"] | (parts["people"] > _few(rows))
    last = parts.index > parts.index[believed].max()
    # A study peters out: where one person alone is still answering, a skipped day sets nothing apart.
    is_alone = rows["person"][rows["day"] == parts["last"][believed].max()].nunique() == 1
    goes_on = (parts["first"] - parts["last"].shift() <= 2 * step_days) | ~last
    believed |= goes_on.cummin() & is_alone
    yield _of_rows(
        rows, parts, "lies days after the rest of the study", ~believed & last, pd.Series(False, parts.index)
    )


def _split(rows: pd.DataFrame, gap_days: float) -> pd.DataFrame | None:
    """A row for each part of the calendar that longer gaps set apart, or None if there is only one."""
    days = np.unique(rows["day"])
    starts = np.flatnonzero(np.diff(days, prepend=-np.inf) > gap_days)
    if len(starts) < 2:
        return None
    part = np.searchsorted(days[starts], rows["day"], side="right") - 1
    # Each person's share of a part is a visit.
    visits, visit = np.unique(part * 2**32 + rows["person"].to_numpy(), return_inverse=True)
    (in_part, person), source = np.divmod(visits, 2**32), rows["source"].array
    own_days, own_sources = (
        np.bincount(np.unique(visit * 2**32 + each) // 2**32)
        for each in (rows["day"].to_numpy() - days[0], source.codes)
    )
    people, most_days = np.bincount(in_part), np.zeros(person.max() + 1)
    np.maximum.at(most_days, person, own_days)
    usual_days = pd.Series(own_days).groupby(in_part).median().to_numpy()
    recorded = np.bincount(part, source == "recording")
    parts = {
        "people": people,
        "days": np.bincount(in_part, own_days),
        "newcomers": np.bincount(in_part, np.bincount(person)[person] > 1) == 0,
        "first": days[starts],
        "last": days[np.append(starts[1:], len(days)) - 1],
        "brief": usual_days <= BRIEF_DAYS,
        # In a laboratory study, one day is as long as anyone stays.
        "lasting": (usual_days > BRIEF_DAYS) | (usual_days >= np.median(most_days[most_days > 0])),
        "paired": np.bincount(in_part, own_sources > 1) > 0,
        "shared": people >= _half(rows),
        "recorded": recorded > 0,
        "typed": recorded < np.bincount(part),
    }
    return pd.DataFrame(parts)


def _of_rows(rows: pd.DataFrame, parts: pd.DataFrame, reason: str, doubted: pd.Series, dropped: pd.Series) -> _Finding:
    part = _part_of(rows, parts)
    return _Finding(reason, *(pd.Series(mask.to_numpy()[part], rows.index) for mask in (doubted, dropped)))


def _part_of(rows: pd.DataFrame, parts: pd.DataFrame) -> Ints:
    return np.asarray(np.searchsorted(parts["first"], rows["day"], side="right") - 1)


def _days_from(parts: pd.DataFrame, chosen: pd.Series | Bools) -> pd.Series:
    """Each part's distance from the nearest of the chosen ones."""
    before, after = parts["last"].where(chosen).ffill(), parts["first"].where(chosen).bfill()
    return pd.Series(np.fmin(parts["first"] - before, after - parts["last"]))


def _common(rows: pd.DataFrame, parts: pd.DataFrame, believed: pd.Series) -> pd.Series:
    """Too many for a slip: more than a few people together, or half of them each in their own time."""
    outside = rows["person"][~believed.to_numpy()[_part_of(rows, parts)]].nunique()
    return (parts["people"] > _few(rows)) | (outside >= max(_half(rows), FEW_PEOPLE + 1))


def _few(rows: pd.DataFrame) -> float:
    return float(max(FEW_PEOPLE, FEW_SHARE * rows["person"].nunique()))


def _half(rows: pd.DataFrame) -> float:
    return float(max(2, rows["person"].nunique() / 2))


def _usual_step_days(rows: pd.DataFrame) -> float:
    """Nine in ten of the steps from one of a person's dates to their next are no longer: 7 in a weekly diary."""
    steps = np.diff(np.unique(rows["person"].to_numpy() * 2**32 + rows["day"].to_numpy()))
    steps = steps[steps <= LONGEST_USUAL_STEP_DAYS]
    return float(np.quantile(steps, 0.9, method="lower")) if len(steps) else 1.0
