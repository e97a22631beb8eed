"""An assessment with no date covers the person's recording, so it is placed on the day after that."""

from dataclasses import replace
from typing import TYPE_CHECKING

import pandas as pd

from diurna.core.local_time import DAY
from diurna.core.quality import Note, quality_table
from diurna.study.assessments import merged_assessments

if TYPE_CHECKING:
    from diurna.features.study import StudyFeatures


def with_assessments_dated(features: "StudyFeatures") -> "StudyFeatures":
    """A recording ends on its last day with half of the person's best coverage, since devices run on once taken off.

    With `days`, it ends that many days after the day on which it began, if that is sooner.
    """
    rows = features.study.assessments
    if rows is None or rows["date"].notna().all():
        return features
    days = features.days
    best = days.groupby("person")["coverage"].transform("max")
    first, last = (
        days.groupby("person")["date"].min(),
        days[days["coverage"] >= best / 2].groupby("person")["date"].max(),
    )
    ends = last.reindex(rows["person"]).set_axis(rows.index)
    if "days" in rows:
        stated = first.reindex(rows["person"]).set_axis(rows.index) + pd.to_timedelta(rows["days"], unit="D")
        ends = ends.mask(stated < ends, stated)
    rows = rows.assign(date=rows["date"].fillna(ends + DAY)).drop(columns="days", errors="ignore")
    reason = "has no date, and no recording to cover"
    notes = [Note("dropped", "assessment", reason, person=person) for person in rows.loc[rows["date"].isna(), "person"]]
    dated = merged_assessments(rows.dropna(subset="date"))
    quality = pd.concat([features.quality, quality_table(notes)], ignore_index=True)
    return replace(features, study=replace(features.study, assessments=dated if len(dated) else None), quality=quality)
