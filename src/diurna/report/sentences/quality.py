"""What was read, and what was left out or doubted, in words."""

import re
from typing import TYPE_CHECKING

import pandas as pd

from diurna.core.quality import Cause
from diurna.core.wording import counted, listed

if TYPE_CHECKING:
    from diurna.features.study import StudyFeatures
    from diurna.study.calendar import Calendar

MOST_NAMED = 3
ABOUT_PEOPLE = {
    Cause.IN_NO_TABLE: "With recordings, but in no table: {}.",
    Cause.SAME_AS_ANOTHER: "With the very same recordings as someone else: {}. Check for a copied file or folder.",
    Cause.RATED_AT_ANOTHER_TIME: "With ratings and recordings over two weeks apart: {}. Check the dates of both.",
}


def describe_features(features: "StudyFeatures") -> list[str]:
    channels = ", ".join(sorted(features.catalogue.channels)) or "none"
    found = f"People: {len(features.study.people)}. Days: {len(features.days)}. Channels: {channels}."
    return [found, *describe_stray_dates(features.calendar), *summarise_quality(features.quality)]


def summarise_quality(quality: pd.DataFrame, most_files: int = 5, table_name: str = "quality.csv") -> list[str]:
    """Sentences on what nobody should miss: files that were left out, whole or in part, and likely slips."""
    lost = quality[(quality["action"] == "dropped") & quality["unit"].isin(["file", "sheet", "channel"])]
    groups, sentences = like_errors(lost), []
    for group in groups[:most_files]:
        likewise = f", and {len(group) - 1:,} more like it" * (len(group) > 1)
        sentences.append(f"Left out of {group['file'].iloc[0]}{likewise}: {group['reason'].iloc[0]}")
    if rest := sum(map(len, groups[most_files:])):
        sentences.append(f"{table_name} lists {rest} more files or channels that were left out.")
    for cause, sentence in ABOUT_PEOPLE.items():
        if people := quality.loc[quality["reason"] == cause, "person"].tolist():
            more = [f"{len(people) - most_files} more in {table_name}"] * (len(people) > most_files)
            sentences.append(sentence.format(listed(people[:most_files] + more)))
    twins, names = (quality[quality["unit"] == unit].head(most_files).itertuples() for unit in ("id", "name"))
    sentences += [f"The id {row.person!r} {row.reason}." for row in twins]
    return sentences + [f"The channel {row.channel!r} {row.reason}." for row in names]


def like_errors(notes: pd.DataFrame) -> list[pd.DataFrame]:
    """Quality rows in groups that differ only in their paths, numbers and quotations, the largest first.

    This only folds messages that look alike, to keep a page short. Nothing is concluded from it.
    """
    kinds = [
        re.sub(r"\S*[/\\]\S*|'[^']*'|\d+", "", reason.replace(file, "").replace(file.rpartition("/")[2], ""))
        for file, reason in zip(notes["file"], notes["reason"], strict=True)
    ]
    groups = notes.groupby([notes["channel"], pd.Series(kinds, notes.index, "str")], sort=False)
    return sorted((group for _, group in groups), key=len, reverse=True)


def describe_stray_dates(calendar: "Calendar") -> list[str]:
    sentences = []
    for dropped, strays in calendar.strays.groupby("dropped"):
        firsts = strays.drop_duplicates(["person", "source"]).head(MOST_NAMED)
        named = [f"{first.person}'s {first.source} of {first.date.date()}" for first in firsts.itertuples()]
        named += [f"{len(strays) - len(named):,} more in quality.csv"] * (len(strays) > len(named))
        fate = "left out" if dropped else "kept, but not taken for the study's own"
        sentences.append(f"{counted(len(strays), 'stray date')} {fate}: {listed(named)}.")
    cure = "Correct such dates or, if they are true, list them under true_dates in study.toml."
    return [" ".join([*sentences, cure])] if sentences else []
