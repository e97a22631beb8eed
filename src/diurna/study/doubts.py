"""Slips in laying out a study that leave each file sound, and would still spoil the results."""

from collections.abc import Collection, Iterable

import pandas as pd

from diurna.core.channels import KNOWN_CHANNELS, channel_named
from diurna.core.quality import Cause, Note
from diurna.core.wording import toml_text
from diurna.readers.tables.table import name_key
from diurna.settings import Settings
from diurna.study.folder import Study

FEWEST_COPIED_DAYS = 3
FARTHEST_APART = pd.Timedelta(weeks=2)


def misnamed_channels(each_persons: Iterable[Collection[str]], settings: Settings) -> list[Note]:
    """Channels of the user's own that are named like a known one which the person lacks, as "Step Count" is."""
    meant = {
        name: known
        for own in set(map(frozenset, each_persons))
        for name in own - KNOWN_CHANNELS.keys() - settings.channels.keys()
        if (known := channel_named(name_key(name))) and known not in own
    }
    reason = "is read as a level with no unit. If it is {0}, write {0} = {1} under [columns] in study.toml"
    return [Note("noted", "name", reason.format(meant[name], toml_text(name)), channel=name) for name in sorted(meant)]


def copied_recordings(days: pd.DataFrame) -> list[Note]:
    """The people whose days vary exactly as someone else's do. One body would then be on both sides of a split."""
    spread = days.filter(regex="_sd$").sum(axis=1)
    varied = days[["person", "date"]].assign(spread=spread)[spread > 0]
    shared = varied[varied["spread"].duplicated(keep=False)]
    alike = shared.groupby("spread")
    # Coarse readings often agree by chance. They then do so on other dates too, and seldom for the same two people.
    pairs = shared[["person"]].assign(one=alike["person"].transform("first"), other=alike["person"].transform("last"))
    counts = pairs[alike["date"].transform("nunique") == 1].value_counts().groupby("person").max()
    copied = counts[counts >= varied["person"].value_counts().clip(upper=FEWEST_COPIED_DAYS)[counts.index]]
    return [Note("noted", "day", Cause.SAME_AS_ANOTHER, count, person=person) for person, count in copied.items()]


def rated_at_another_time(study: Study, days: pd.DataFrame) -> list[Note]:
    """The people whose ratings can meet none of their recorded `days`, as after a slip in the year."""
    if study.reports is None or study.segments is not None:
        return []
    rated, recorded = (table.groupby("person")["date"].agg(["min", "max"]) for table in (study.reports, days))
    is_apart = (rated["min"] - recorded["max"] > FARTHEST_APART) | (recorded["min"] - rated["max"] > FARTHEST_APART)
    return [Note("noted", "person", Cause.RATED_AT_ANOTHER_TIME, person=person) for person in is_apart.index[is_apart]]
