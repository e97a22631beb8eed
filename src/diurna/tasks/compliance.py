"""How well each person keeps to the study's targets for wearing, answering and syncing. It needs no model."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import get_args

import numpy as np
import pandas as pd

from diurna.core.local_time import DAY, day_starts_ns
from diurna.core.tables import KEYS
from diurna.features.wear_hours import Wear
from diurna.settings.service import TargetSettings, Weekday
from diurna.tasks.alerts import LONGEST_OUTAGE_DAYS
from diurna.tasks.result_base import Parts, Result


@dataclass(repr=False, eq=False)
class Compliance(Result):
    """`people` has a row a person, and `days` a row for each person and day that was counted.

    `date` is the day on which it was judged, and the days are those before it. It is None for a finished study,
    in which each person's whole time is judged. docs/team.md has the columns.
    """

    kind = "compliance"

    date: pd.Timestamp | None
    targets: TargetSettings
    people: pd.DataFrame
    days: pd.DataFrame
    quality: pd.DataFrame
    item9: pd.DataFrame | None = None
    is_simulated: bool = False

    def _parts(self) -> Parts:
        tables = {"compliance": self.people, "days": self.days, "quality": self.quality, "item9": self.item9}
        return {name: table for name, table in tables.items() if table is not None}


def moment_to_judge(wear: Wear, date: pd.Timestamp | None) -> pd.Timestamp | None:
    """The start of `date`, or now, or None if the study ended long ago."""
    zone, last_date = wear.study.settings.timezone or "UTC", wear.today
    if date is None and pd.Timestamp.now() - last_date > LONGEST_OUTAGE_DAYS * DAY:
        return None
    return (
        pd.Timestamp.now(zone) if date is None else date.tz_localize(zone, ambiguous=True, nonexistent="shift_forward")
    )


def judge_compliance(wear: Wear, moment: pd.Timestamp | None, enrolled_s: Mapping[str, float]) -> Compliance:
    """As things stood at that moment. Whoever is not in `enrolled_s` joined with their first recording or answer."""
    study, targets = wear.study, wear.study.settings.service.targets
    now, is_running = moment or pd.Timestamp.now(study.settings.timezone or "UTC"), moment is not None
    worn = wear.hours[wear.hours.index.get_level_values("date") < now.tz_localize(None)]
    answered = worn.index[:0]
    if study.reports is not None:
        reports = study.reports.dropna(how="all", subset=list(study.ratings))
        answered = pd.MultiIndex.from_frame(reports.loc[reports["date"] < now.tz_localize(None), KEYS])
    people = _dates_of_people(wear, worn.index, answered, now, enrolled_s)
    days = _latest_days(people, targets) if is_running else _all_days(people)
    days = _with_wear_and_answers(wear, days, worn, answered)

    by_person = days.groupby("person")
    table = pd.DataFrame(index=people.index).assign(
        wear_hours=by_person["wear_hours"].mean(),
        wear_days=by_person["wear_hours"].count(),
        answers=by_person["answered"].sum(),
        answers_due=by_person["answered"].count(),
        answer_rate=by_person["answered"].mean(),
        last_answer=people["last_answer"],
        last_sample=people["last_sample"],
    )
    counts = ["wear_days", "answers", "answers_due"]
    table[counts] = table[counts].fillna(0).astype(int)
    # With no sample yet, the watch has been filling since they joined.
    since = people["last_sample"].fillna(people["joined"]).where(np.full(len(people), is_running and len(worn) > 0))
    table = table.assign(
        sync_by=since + targets.watch_storage_days * DAY,
        low_wear=table["wear_hours"] < targets.wear_hours,
        few_answers=table["answer_rate"] < targets.answer_rate,
        must_sync=now - since >= targets.sync_after_days * DAY,
    )
    today = now.tz_localize(None).normalize() if is_running else None
    return Compliance(today, targets, table.reset_index(), days, wear.quality, None, study.settings.simulated)


def _dates_of_people(
    wear: Wear, recorded: pd.MultiIndex, answered: pd.MultiIndex, now: pd.Timestamp, enrolled_s: Mapping[str, float]
) -> pd.DataFrame:
    """Dates are on each person's own clock, and the moments `joined` and `last_sample` on that of `now`."""
    everyone = wear.study.people.index
    recordings, answers = (
        dated.to_frame(index=False).groupby("person")["date"].agg(["min", "max"]).reindex(everyone)
        for dated in (recorded, answered)
    )
    people = pd.DataFrame(
        {
            "first_date": np.fmin(recordings["min"], answers["min"]),
            "last_date": recordings["max"],
            "last_answer": answers["max"],
            "joined": pd.to_datetime(pd.Series(enrolled_s, dtype=float).reindex(everyone).round(), unit="s"),
            "last_sample": wear.last_sample.where(recordings["max"].notna()),
        }
    )
    zones = pd.Series([wear.study.timezone(person) or "UTC" for person in everyone], everyone)
    return pd.concat([_on_the_clock_of(str(zone), own, now) for zone, own in people.groupby(zones)]).reindex(everyone)


def _on_the_clock_of(zone: str, people: pd.DataFrame, now: pd.Timestamp) -> pd.DataFrame:
    """A first date before enrolment moves `joined`, and no sample counts past its last date or `now`."""
    first, end = (
        day_starts_ns(pd.DatetimeIndex(dates), zone).view("datetime64[ns]")
        for dates in (people["first_date"], people["last_date"] + DAY)
    )
    joined = pd.DatetimeIndex(np.fmin(people["joined"].to_numpy(), first), tz="UTC")
    last_sample = np.minimum(people["last_sample"].to_numpy(), np.minimum(end, now.to_datetime64()))
    return people.assign(
        today=now.tz_convert(zone).tz_localize(None).normalize(),
        first_date=joined.tz_convert(zone).tz_localize(None).normalize(),
        joined=joined.tz_convert(now.tz),
        last_sample=pd.DatetimeIndex(last_sample, tz="UTC").floor("s").tz_convert(now.tz),
    )


def _latest_days(people: pd.DataFrame, targets: TargetSettings) -> pd.DataFrame:
    """The day of the last sample, and those after it, may yet come from the watch."""
    days = _days_before(people["today"], targets.over_days, people)
    is_to_come = ~(days["date"] < days["last_date"]) & (days["ago"] < targets.watch_storage_days)
    return days.assign(is_on_the_watch=is_to_come)


def _all_days(people: pd.DataFrame) -> pd.DataFrame:
    """Up to each person's last recording or answer."""
    ends = people[["last_date", "last_answer"]].max(axis=1).dropna() + DAY
    return _days_before(ends, (ends - people["first_date"]).dt.days.max(), people).assign(is_on_the_watch=False)


def _days_before(ends: pd.Series, count: float, people: pd.DataFrame) -> pd.DataFrame:
    """The day of joining is only part of a day, and is left out."""
    ago = pd.Series(range(int(count), 0, -1), name="ago")
    days = people.join(ends.rename("end"), how="inner").reset_index().merge(ago, how="cross")
    days["date"] = (days["end"] - days["ago"] * DAY).dt.as_unit("ns")
    return days[~(days["date"] <= days["first_date"])].reset_index(drop=True)


def _with_wear_and_answers(wear: Wear, days: pd.DataFrame, worn: pd.Series, answered: pd.MultiIndex) -> pd.DataFrame:
    """NaN stands for what was not due, or cannot be known yet."""
    keys, weekdays = pd.MultiIndex.from_frame(days[KEYS]), wear.study.settings.service.schedule.weekdays
    is_due = days["date"].dt.day_of_week.isin([get_args(Weekday).index(day) for day in weekdays])
    is_known = ~days["is_on_the_watch"] & wear.has_channels
    return days[KEYS].assign(
        wear_hours=np.where(is_known, worn.reindex(keys).fillna(0), np.nan),
        answered=np.where(is_due & (len(answered) > 0), keys.isin(answered), np.nan),
    )
