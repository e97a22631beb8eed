"""Ratings and day features on the same rows, and the short list of features that is tested by default."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cached_property

import numpy as np
import pandas as pd

from diurna.core.arrays import Floats, Ints
from diurna.core.channels import ACCELERATION, BEAT_CHANNELS, KNOWN_CHANNELS, plain_channel
from diurna.core.errors import DiurnaError
from diurna.core.local_time import PERIODS, days_since_1970
from diurna.core.quality import Note
from diurna.features.catalogue import Catalogue
from diurna.features.catalogue.days import STATISTICS
from diurna.features.summaries import summary_name
from diurna.models.mixed.groups import Groups
from diurna.settings.study import RatingSettings
from diurna.tasks.reasons import NotShortlisted

# Of each group, the first that the study has is tested.
USUAL = (
    ("steps_sum",),
    ("activity_sum", "enmo_g_mean", "motion_g_mean", "acc_g_sd"),
    ("sleep_length_h",),
    ("sleep_onset_h",),
    ("sleep_efficiency",),
    ("sleeping_hr_bpm", "resting_hr_bpm_mean"),
    ("sleeping_rmssd_ms",),
    ("waking_hr_bpm", "hr_bpm_mean"),
    ("waking_rmssd_ms",),
    ("eda_us_mean",),
    ("eda_us_0h_3h_mean",),
)
# Their daily mean says nothing about the person, or is said better above.
NOT_TESTED = (*ACCELERATION, *BEAT_CHANNELS, "acc_g", "asleep", "device_temp_c")
MOST_FEATURES, NEAR_COPY = 20, 0.9
# The farthest few of a feature's values are wild if they lie this many times as far out as any other. A few is three,
# or one in a hundred, and it takes this many others that vary to tell.
WILD_OVER_REST, FEW_WILD, WILD_SHARE, FEWEST_TAME = 3, 3, 0.01, 20
# Of a user's own channel, only its name says what it is.
ON_THE_CLOCK = re.compile(r"^(time_of|midpoint|start_of|peak_hour)|bedtime|onset")
OF_THE_NIGHT = re.compile(r"sleep(?!iness|y)|night|(^|_)(bed|bedtime|waso|tst|n?rem)(_|$)|minutes_?awake")
OF_THE_DAY = re.compile(r"daytime|(^|_)naps?(_|$)")


@dataclass(frozen=True)
class Described:
    """A feature as a sentence needs it. The date of one that `is_night` is that of the morning."""

    words: str
    unit: str
    is_night: bool
    is_time_of_day: bool


@dataclass
class Days:
    """`answers` and `measures` share an index: each `person` and `date` with either, in order.

    `people` has the columns of people.csv, and `scales` says of each rating whether it is yes/no and which way is bad.
    """

    answers: pd.DataFrame
    measures: pd.DataFrame
    people: pd.DataFrame
    scales: dict[str, RatingSettings]
    catalogue: Catalogue
    keep_wild_values: bool = False
    _rows: dict[int, Ints] = field(default_factory=dict, init=False)
    _wild: dict[str, Ints] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        rows = self.answers.index.union(self.measures.index).sort_values()
        self.answers, self.measures = self.answers.reindex(rows), self.measures.reindex(rows)
        self.person, names = pd.factorize(rows.get_level_values("person"))
        self.day = days_since_1970(rows.get_level_values("date"))
        self.people = self.people.reindex(names)

    def answer(self, label: str) -> Floats:
        return _finite(self.answers[label])

    def measure(self, feature: str) -> Floats:
        values = _finite(self.measures[feature])
        values[self.wild_rows(feature)] = np.nan
        return values

    def wild_rows(self, feature: str) -> Ints:
        """Where a feature counts as missing, since one such value would set its SD. No rating is looked at."""
        if self.keep_wild_values:
            return np.empty(0, dtype=np.int64)
        if feature not in self._wild:
            values = pd.Series(_finite(self.measures[feature]))
            self._wild[feature] = _far_out((values - values.groupby(self.person).transform("median")).abs().to_numpy())
        return self._wild[feature]

    def shifted(self, values: Floats, lag_days: int) -> Floats:
        """For each row, the person's value so many days later, or NaN."""
        if lag_days not in self._rows:
            self._rows[lag_days] = self._keys.get_indexer(self._keys + lag_days)
        return np.append(values, np.nan)[self._rows[lag_days]]

    @cached_property
    def _keys(self) -> pd.Index:
        return pd.Index(self.person * 10**7 + self.day)

    def wear(self, feature: str) -> list[Floats]:
        """The shares of the day with any reading, and with one of the feature's own channel."""
        entry = self.catalogue.day(feature)
        names = () if entry.is_wear else ("coverage", summary_name(entry.channel, "coverage"))
        shares = [self.measures[name] for name in names if name in self.measures]
        return [_finite(share) for share in shares if share.nunique() > 1]

    def describe(self, feature: str) -> Described:
        entry = self.catalogue.day(feature)
        if entry.function and entry.family != "channels":
            return Described(
                entry.night_words or entry.words, entry.unit, bool(entry.night_words), entry.is_time_of_day
            )
        channel = entry.channel or feature
        (words, unit), name = plain_channel(channel), channel.lower()
        is_night = bool(entry.period == "0h_3h" or OF_THE_NIGHT.search(name)) and not OF_THE_DAY.search(name)
        if entry.function and feature != self._main_column(channel):
            words = STATISTICS[entry.statistic].format(words)
            words += " ({:02}:00 to {:02}:00)".format(*PERIODS[entry.period]) if entry.period else ""
        return Described(
            words, unit, is_night, unit == "h" and entry.statistic != "sd" and bool(ON_THE_CLOCK.search(name))
        )

    def column(self, name: str, setting: str) -> str:
        """The column of `measures` that a user means by a name."""
        for spelling in (name, name.strip().lower()):
            if found := spelling if spelling in self.measures else self._main_column(spelling):
                return found
        raise DiurnaError(f"{setting} names {name!r}, which is no day feature. {suggestion(name, self.measures)}")

    def _main_column(self, channel: str) -> str:
        names = (summary_name(channel, statistic) for statistic in ("sum", "mean"))
        return next((name for name in names if name in self.measures), "")

    def shortlist(self) -> tuple[list[str], list[Note]]:
        """The usual measures of movement, sleep and the heart, and each other channel's daily total or mean.

        No rating is looked at, so the choice costs the tests nothing.
        """
        counts = self.measures.count()
        usual = [next((name for name in group if counts.get(name)), "") for group in USUAL]
        spoken_for = {name for group in USUAL for name in group}
        others = [self._main_column(channel) for channel in self.catalogue.channels if channel not in NOT_TESTED]
        others = [name for name in others if counts.get(name) and name not in spoken_for]
        others.sort(key=lambda name: (self.catalogue.day(name).channel not in KNOWN_CHANNELS, -counts[name]))
        names = [name for name in dict.fromkeys(usual + others) if name and not self.catalogue.day(name).is_wear]

        chosen: dict[str, Floats] = {}
        left_out: dict[str, list[str]] = {}
        for name in names:
            if len(chosen) == MOST_FEATURES:
                left_out.setdefault("", []).append(name)
                continue
            changes = Groups(self.person).centred(self.measure(name))
            if twin := next((other for other in chosen if _is_near_copy(changes, chosen[other])), None):
                left_out.setdefault(self.describe(twin).words, []).append(name)
            else:
                chosen[name] = changes
        return list(chosen), [
            NotShortlisted(self.words(own), twin, MOST_FEATURES).note("noted", "feature", len(own))
            for twin, own in left_out.items()
        ]

    def words(self, features: Iterable[str]) -> tuple[str, ...]:
        return tuple(self.describe(name).words for name in features)


def suggestion(name: str, known: Iterable[str]) -> str:
    names = list(known)
    close = get_close_matches(name[:100], names, n=3, cutoff=0.4) or names[:5]
    return f"Did you mean {' or '.join(map(repr, close))}?" if close else "The study has none."


def _finite(column: pd.Series) -> Floats:
    values = column.to_numpy(float, na_value=np.nan)
    return np.where(np.isfinite(values), values, np.nan)


def _far_out(distances: Floats) -> Ints:
    """The places of the wild ones among these distances from the usual, which may be NaN."""
    # Distances that are only rounding are no measure of how far a feature strays.
    varying = np.flatnonzero(distances > 1e-12 * np.nanmax(distances, initial=0))
    most = min(max(FEW_WILD, int(WILD_SHARE * len(varying))), max(len(varying) - FEWEST_TAME, 0))
    farthest = varying[np.argsort(-distances[varying])[: most + 1]]
    leaps = np.flatnonzero(distances[farthest[:-1]] > WILD_OVER_REST * distances[farthest[1:]])
    return farthest[: leaps.max(initial=-1) + 1]


def _is_near_copy(one: Floats, other: Floats) -> bool:
    """Whether `other` is known on most of the days that `one` is, and moves with it there."""
    both = ~np.isnan(one + other)
    if both.sum() < max(20, np.count_nonzero(~np.isnan(one)) / 2):
        return False
    return bool(abs(one[both] @ other[both]) > NEAR_COPY * np.linalg.norm(one[both]) * np.linalg.norm(other[both]))
