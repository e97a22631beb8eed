"""Slips in laying out a study that leave each file sound, and would still spoil the results."""

import math
from collections.abc import Collection, Iterable

import numpy as np
import pandas as pd

from diurna.core.arrays import Bools, Floats
from diurna.core.channels import KNOWN_CHANNELS, channel_named
from diurna.core.local_time import PERIODS
from diurna.core.quality import Cause, Note
from diurna.core.wording import toml_text
from diurna.readers.tables.table import name_key
from diurna.settings import Settings
from diurna.study.folder import Study

FEWEST_COPIED_DAYS = 3
# That any two people of a study agree as well as those who are named, with no copy.
MOST_CHANCE = 1e-6
# A round number is a whole number of these parts: it has two decimals, or is a count shared among an hour's minutes.
PARTS = 900
# That a reading which is not round comes twice.
FINE_CHANCE = 1e-4
OF_A_PERIOD, EXTREME = f"_(?:{'|'.join(PERIODS)})_(?:mean|sd|min|max)$", "_(?:min|max)$"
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
    counts = pairs[alike["date"].transform("nunique") == 1].value_counts()
    recorded = varied["person"].value_counts()
    counts = counts[counts >= recorded.clip(upper=FEWEST_COPIED_DAYS)[counts.index.get_level_values(0)].to_numpy()]
    if counts.empty:
        return []
    summaries = days.set_index(["person", "date"])[(spread > 0).to_numpy()].filter(regex=OF_A_PERIOD)
    holders, copied = _holders_of_fine_readings(summaries), dict[str, int]()
    # Short or coarse recordings can get this far by chance, and do so more often the more pairs of people there are.
    limit = math.log(MOST_CHANCE / math.comb(len(recorded), 2))
    for (person, one, other), count in counts.items():
        own, theirs = summaries.loc[person], summaries.loc[other if person == one else one]
        if person not in copied and _log_chance(own, theirs, holders) < limit:
            copied[person] = count
    return [Note("noted", "day", Cause.SAME_AS_ANOTHER, copied[person], person=person) for person in sorted(copied)]


def _log_chance(own: pd.DataFrame, theirs: pd.DataFrame, holders: pd.Series) -> float:
    """That two people's days agree as well as these do, by an estimate that errs on the high side.

    A day is as likely as it is common among theirs. One that never comes again is at most as likely as its readings.
    """
    both, dates = pd.concat([own, theirs]).dropna(axis=1, how="all"), own.index.intersection(theirs.index)
    if both.empty:
        return 0.0
    kinds = _kinds_of_day(both)
    own_kinds, their_kinds = kinds[: len(own)][dates], kinds[len(own) :][dates]
    times_seen = own_kinds[own_kinds == their_kinds].map(kinds.value_counts())
    of_levels = pd.Series(_log_chance_of_levels(both)[: len(own)], own.index)[times_seen.index]
    of_days = np.minimum(np.log(times_seen / len(both)), of_levels.where(times_seen == 2, 0)).sum()
    # An hour in the laboratory has too few readings to show its scale. But they are fine, and no other day has them.
    unique = (holders.reindex(_readings(own.loc[times_seen.index])) == 1).sum()
    return math.log(math.comb(len(dates), len(times_seen))) + float(min(of_days, unique * math.log(FINE_CHANCE)))


def _log_chance_of_levels(summaries: pd.DataFrame) -> Floats:
    """For each day, as if a period had only two readings. One channel counts, since the others may follow from it."""
    chances = [np.zeros(len(summaries))]
    channels = summaries.columns.str.replace(OF_A_PERIOD, "", regex=True)
    for own in (summaries.loc[:, channels == channel] for channel in channels.unique()):
        if len(gaps := np.diff(readings := _readings(own))):
            step = np.gcd.reduce(np.rint(gaps * PARTS).astype(np.int64)) / PARTS if _is_round(readings).all() else 0
            levels = 1 + 2 * own.filter(regex="_sd$") / (step or gaps.min())
            # Few readings on an uneven scale, such as codes, would seem to have many levels between them.
            chances.append(-2 * np.log(levels.clip(upper=len(readings) ** 2)).sum(axis=1).to_numpy())
    return np.asarray(np.min(chances, axis=0))


def _holders_of_fine_readings(summaries: pd.DataFrame) -> pd.Series:
    """For each reading that is no round number, how many different days have it."""
    extremes = summaries[~_kinds_of_day(summaries).duplicated()].filter(regex=EXTREME).to_numpy()
    return pd.Series(extremes[~_is_round(extremes)]).value_counts()


def _kinds_of_day(summaries: pd.DataFrame) -> pd.Series:
    """A number that equal days share."""
    return pd.util.hash_pandas_object(summaries, index=False)


def _readings(summaries: pd.DataFrame) -> Floats:
    """The least and the most of a period are readings, as its mean is not. They come in order, and each once."""
    extremes = summaries.filter(regex=EXTREME).to_numpy(float)
    return np.unique(extremes[np.isfinite(extremes)])


def _is_round(readings: Floats) -> Bools:
    """To the precision of 32 bits."""
    return np.isclose(readings * PARTS, np.rint(readings * PARTS), rtol=1e-7, atol=0)


def rated_at_another_time(study: Study, days: pd.DataFrame) -> list[Note]:
    """The people whose ratings can meet none of their recorded `days`, as after a slip in the year."""
    if study.reports is None or study.segments is not None:
        return []
    rated, recorded = (table.groupby("person")["date"].agg(["min", "max"]) for table in (study.reports, days))
    is_apart = (rated["min"] - recorded["max"] > FARTHEST_APART) | (recorded["min"] - rated["max"] > FARTHEST_APART)
    return [Note("noted", "person", Cause.RATED_AT_ANOTHER_TIME, person=person) for person in is_apart.index[is_apart]]
