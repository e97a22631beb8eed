"""How well each person keeps to the study's targets for wearing, answering and syncing. It needs no model."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import get_args

import numpy as np
import pandas as pd

from diurna.features.study import StudyFeatures
from diurna.features.wear_hours import wear_hours
from diurna.settings.service import TargetSettings, Weekday
from diurna.tasks.alerts import DAY, LONGEST_OUTAGE_DAYS
from diurna.tasks.result_base import Parts, Result

KEYS = ["person", "date"]


@dataclass(repr=False)
class Compliance(Result):
    """`people` has a row a person, and `days` a row for each person and day that was counted.

    `date` is the day on which it was judged, and the days are those before it. docs/team.md has the columns.
    """

    kind = "compliance"

    date: pd.Timestamp
    targets: TargetSettings
    people: pd.DataFrame
    days: pd.DataFrame
    quality: pd.DataFrame
    item9: pd.DataFrame | None = None
    is_simulated: bool = False

    def _parts(self) -> Parts:
        tables = {"compliance": self.people, "days": self.days, "quality": self.quality, "item9": self.item9}
        return {name: table for name, table in tables.items() if table is not None}


def moment_to_judge(features: StudyFeatures, date: pd.Timestamp | None) -> pd.Timestamp:
    """The start of `date`, or now. A study that ended long ago is judged on the day after its last."""
    zone, last_date = features.study.settings.timezone or "UTC", features.calendar.today
    if date is None and pd.Timestamp.now() - last_date > LONGEST_OUTAGE_DAYS * DAY:
        date = last_date + DAY
    return pd.Timestamp.now(zone) if date is None else _start_of(date, zone)


def judge_compliance(features: StudyFeatures, now: pd.Timestamp, enrolled_s: Mapping[str, float]) -> Compliance:
    """As things stood `now`. Whoever is not in `enrolled_s` joined with their first recording or answer."""
    study, targets = features.study, features.study.settings.service.targets
    worn = wear_hours(features)
    worn = worn[worn.index.get_level_values("date") < now.tz_localize(None)]
    answered = worn.index[:0]
    if study.reports is not None:
        reports = study.reports.dropna(how="all", subset=list(study.ratings))
        answered = pd.MultiIndex.from_frame(reports.loc[reports["date"] < now.tz_localize(None), KEYS])
    people = _dates_of_people(features, worn.index, answered, now, enrolled_s)
    days = _counted_days(features, people, worn, answered)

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
    since = people["last_sample"].fillna(people["joined"]).where(np.full(len(people), len(worn) > 0))
    table = table.assign(
        sync_by=since + targets.watch_storage_days * DAY,
        low_wear=table["wear_hours"] < targets.wear_hours,
        few_answers=table["answer_rate"] < targets.answer_rate,
        must_sync=now - since >= targets.sync_after_days * DAY,
    )
    today = now.tz_localize(None).normalize()
    return Compliance(today, targets, table.reset_index(), days, features.quality, None, study.settings.simulated)


def _dates_of_people(
    features: StudyFeatures,
    recorded: pd.MultiIndex,
    answered: pd.MultiIndex,
    now: pd.Timestamp,
    enrolled_s: Mapping[str, float],
) -> pd.DataFrame:
    """Dates are on each person's own clock, and the moments `joined` and `last_sample` on that of `now`."""
    everyone = features.study.people.index
    recordings, answers = (
        dated.to_frame(index=False).groupby("person")["date"].agg(["min", "max"]).reindex(everyone)
        for dated in (recorded, answered)
    )
    rows = []
    for person, first_date, last_date in zip(
        everyone, np.fmin(recordings["min"], answers["min"]), recordings["max"], strict=True
    ):
        zone = features.study.timezone(person) or "UTC"
        beginnings = [pd.Timestamp(round(enrolled_s[person]), unit="s", tz=zone)] if person in enrolled_s else []
        beginnings += [_start_of(first_date, zone)] if pd.notna(first_date) else []
        joined, last_sample = min(beginnings, default=pd.NaT), pd.NaT
        if pd.notna(last_date):
            files = features.person(person).files
            last_ns = max(chunk[2] for file in files if file.samples_by_date for chunk in file.chunks)
            last_sample = min(pd.Timestamp(last_ns, tz="UTC"), _start_of(last_date + DAY, zone), now)
        rows.append((now.tz_convert(zone).tz_localize(None), joined.tz_localize(None), joined, last_sample))
    today, first, joined, last_sample = zip(*rows, strict=True)
    return pd.DataFrame(
        {
            "today": pd.DatetimeIndex(today).normalize(),
            "first_date": pd.DatetimeIndex(first).normalize(),
            "last_date": recordings["max"],
            "last_answer": answers["max"],
            "joined": pd.to_datetime(list(joined), utc=True).tz_convert(now.tz),
            "last_sample": pd.to_datetime(list(last_sample), utc=True).floor("s").tz_convert(now.tz),
        },
        everyone,
    )


def _counted_days(
    features: StudyFeatures, people: pd.DataFrame, worn: pd.Series, answered: pd.MultiIndex
) -> pd.DataFrame:
    """The last whole days after each person's first, with NaN for what was not due or cannot be known yet."""
    service = features.study.settings.service
    days = people.reset_index().merge(pd.Series(range(service.targets.over_days, 0, -1), name="ago"), how="cross")
    days["date"] = (days["today"] - days["ago"] * DAY).dt.as_unit("ns")
    days = days[~(days["date"] <= days["first_date"])]
    keys = pd.MultiIndex.from_frame(days[KEYS])
    # The day of the last sample, and those after it, may yet come from the watch.
    is_on_the_watch = ~(days["date"] < days["last_date"]) & (days["ago"] < service.targets.watch_storage_days)
    is_due = days["date"].dt.day_of_week.isin([get_args(Weekday).index(day) for day in service.schedule.weekdays])
    return (
        days[KEYS]
        .assign(
            wear_hours=np.where(~is_on_the_watch & bool(features.channels), worn.reindex(keys).fillna(0), np.nan),
            answered=np.where(is_due & (len(answered) > 0), keys.isin(answered), np.nan),
        )
        .reset_index(drop=True)
    )


def _start_of(date: pd.Timestamp, zone: str) -> pd.Timestamp:
    return pd.Timestamp(date).tz_localize(zone, ambiguous=True, nonexistent="shift_forward")
