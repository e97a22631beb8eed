"""Every feature's name, channel, unit, plain words and function. docs/features.md lists them.

Names are put together from a channel and a statistic, and then looked up. They are never taken apart, since a channel
can have any name.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache

from diurna.core.channels import KNOWN_CHANNELS
from diurna.features import crafted_names
from diurna.features.catalogue import days, hours, windows
from diurna.features.catalogue.entry import Feature, Table

__all__ = ["SENSOR_SUFFIX", "SO_FAR_SUFFIX", "Catalogue", "Feature", "Meanings"]

# A day feature gets this suffix in a table in which a rating has its name.
SENSOR_SUFFIX = " (sensor)"
# And this one where it is of the day up to an answer.
SO_FAR_SUFFIX = " (so far)"
# For learned features that have a meaning: what a high value goes with, and what a low one does.
Meanings = Mapping[str, Sequence[str]]


class Catalogue:
    """The features of some channels and of all that Diurna knows by name.

    Parameters
    ----------
    channels : iterable of str
        A study's channels. Where two features would share a name, that of a channel given here is found.
    extra : iterable of Feature
        Entries that depend on a fitted model, such as the hourly means of its outputs.

    Notes
    -----
    A name with no entry gives a feature with no channel and no unit, whose words are the name.

    Examples
    --------
    >>> from diurna import Catalogue
    >>> catalogue = Catalogue(["light_lux"])
    >>> catalogue.day("light_lux_0h_3h_max").words
    'highest light lux, 00:00 to 03:00'
    >>> catalogue.window("rmssd_ms").unit
    'ms'
    """

    def __init__(self, channels: Iterable[str] = (), extra: Iterable[Feature] = ()) -> None:
        self.channels, self.extra = sorted(set(channels)), list(extra)

    def __iter__(self) -> Iterator[Feature]:
        """Of two entries with one name, the later is the one that the tables hold."""
        yield from (*days.WEAR, days.UNWORN, days.BEAT_QUALITY, *days.SLEEP, *days.RHYTHM, *days.HEART, *days.OTHER)
        yield from (*hours.FIXED, *windows.ALL)
        for channels in ([name for name in KNOWN_CHANNELS if name not in self.channels], self.channels):
            for entries_of in (days.learned, days.summaries, crafted_names.of, hours.log_series, hours.series):
                yield from (feature for channel in channels for feature in _entries(entries_of, channel))
        yield from self.extra

    def day(self, name: str, family: str = "") -> Feature:
        """A day feature by name. A `family` tells apart two that share it."""
        if (found := self._find("day", name, family)).function:
            return found
        if name not in self._suffixed:
            return found
        plain, suffix = self._suffixed[name]
        same = replace(self._find("day", plain, family), name=name)
        if suffix == SENSOR_SUFFIX:
            return same
        recipe = {**same.recipe, "until_answer": True}
        return replace(same, words=f"{same.words} up to the time of the answer", recipe=recipe)

    def hour(self, name: str) -> Feature:
        """An hourly series by name."""
        return self._find("hour", name)

    def window(self, name: str) -> Feature:
        """A feature of a window by name."""
        return self._find("window", name)

    def words(self, name: str, meanings: Meanings | None = None) -> str:
        """A day feature in plain words, and what a high value goes with if `meanings` say."""
        words = self.day(name).words
        return f"{words}, which goes with {meanings[name][0]}" if meanings and name in meanings else words

    def change_words(self, name: str, above: bool, meanings: Meanings) -> str:
        """A day on which a feature was above or below its usual, in plain words."""
        if name in meanings:
            return f"a daily pattern with {meanings[name][not above]}"
        return f"a {'rise' if above else 'drop'} in {self.day(name).words}"

    def of_channel(self, channel: str) -> list[Feature]:
        """The day features that are computed from a channel."""
        return [one for one in self if one.channel == channel and one.table == "day" and self.day(one.name) == one]

    def _find(self, table: Table, name: str, family: str = "") -> Feature:
        found = self._index.get((table, family, name)) or self._index.get((table, "", name))
        return found or Feature(name, "", "", name, "", table=table)

    @cached_property
    def _index(self) -> dict[tuple[Table, str, str], Feature]:
        return {(one.table, family, one.name): one for one in self for family in ("", one.family)}

    @cached_property
    def _suffixed(self) -> dict[str, tuple[str, str]]:
        """Each day feature's name and a suffix, by the name that they make together."""
        names = [name for table, family, name in self._index if table == "day" and not family]
        return {name + suffix: (name, suffix) for name in names for suffix in (SENSOR_SUFFIX, SO_FAR_SUFFIX)}

    def __repr__(self) -> str:
        return f"Catalogue({self.channels})"


# Every catalogue has those of all known channels, and one job makes many catalogues.
@lru_cache(maxsize=2000)
def _entries(entries_of: Callable[[str], Iterable[Feature]], channel: str) -> tuple[Feature, ...]:
    return tuple(entries_of(channel))
