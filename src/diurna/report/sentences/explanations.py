"""What the forecasters learned, in words."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pandas as pd

if TYPE_CHECKING:
    from diurna.tasks.forecast.explanations import Explanations

# A day stands out from this many times an even share of attention.
CLEAR_ATTENTION = 1.1
# Kaufman and Rousseeuw (1990) read a silhouette up to this as no real structure.
WEAK_SILHOUETTE = 0.25


def summary(found: "Explanations") -> Iterator[str]:
    """For each rating, its largest sensor weight, whether people fall into groups, and where attention goes."""
    for label, weights in found.by_person.items():
        words = found.words_of(label)
        yield _largest_weight(label, words.iloc[0], weights[words.index[0]], found.noun)
        for row in found.silhouettes.itertuples():
            if row.label == label and row.chosen:
                groups = f"fall into {row.clusters} groups" if row.clear else "form no clear groups"
                apart = ", though a few people stand apart" if not row.clear and row.silhouette > row.by_chance else ""
                scores = f"silhouette {row.silhouette:.2f}, where chance reaches {row.by_chance:.2f}"
                yield f"People's weights for {label} {groups}{apart} ({scores})."
    for row in found.profile_silhouettes.itertuples():
        if row.chosen:
            weak = ", which is too low to speak of real groups" if row.silhouette <= WEAK_SILHOUETTE else ""
            yield f"For {row.label}, profiles are put in {row.groups} groups (silhouette {row.silhouette:.2f}{weak})."
    for name, by_day in found.attention.groupby("label", sort=False) if len(found.attention) else ():
        if len(by_day) > 1:
            yield _attention(str(name), by_day)


def _largest_weight(label: str, words: str, weights: pd.Series, noun: str) -> str:
    shares = {"raises": (weights > 0).mean(), "lowers": (weights < 0).mean()}
    effects = " and ".join(f"{verb} it for {share:.0%}" for verb, share in shares.items() if share)
    return f"The {label} {noun}'s largest sensor weight is on {words}. A higher value {effects} of people."


def _attention(label: str, by_day: pd.DataFrame) -> str:
    most, even = by_day.sort_values("attention").iloc[-1], 1 / len(by_day)
    if most["attention"] < CLEAR_ATTENTION * even:
        return f"For {label}, the network spreads its attention about evenly over the {len(by_day)} days."
    day = "yesterday" if most["days_before"] == 1 else f"{most['days_before']} days before"
    return f"For {label}, the network attends most to {day}: {most['attention']:.0%}, against an even {even:.0%}."
