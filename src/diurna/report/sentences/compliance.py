"""Wear, answers and syncing against the study's targets, in words."""

from collections.abc import Iterator

import pandas as pd

from diurna.core.wording import counted, listed
from diurna.report.sentences.quality import summarise_quality
from diurna.tasks.compliance import Compliance

MOST_NAMED = 10


def summary(judged: Compliance) -> Iterator[str]:
    people, targets = judged.people, judged.targets
    span = "each over their whole time in this finished study"
    if judged.date is not None:
        span = f"over the {counted(targets.over_days, 'day')} before {judged.date.date()}"
    yield f"{counted(len(people), 'person')}, {span}." + " The data are simulated." * judged.is_simulated
    if people["wear_hours"].notna().any():
        low = people[people["low_wear"]].sort_values("wear_hours", kind="stable")
        yield (
            f"Wear has a median of {people['wear_hours'].median():.1f} h a day. Under the target of "
            f"{targets.wear_hours:g} h: {_named(low, low['wear_hours'].map('{:.1f} h'.format))}."
        )
    else:
        yield "Wear is not judged, since there is no whole day yet of a recording by the minute."
    if people["answer_rate"].notna().any():
        few = people[people["few_answers"]].sort_values("answer_rate", kind="stable")
        yield (
            f"Ratings came on a median of {people['answer_rate'].median():.0%} of the days due. Under the target of "
            f"{targets.answer_rate:.0%}: {_named(few, few['answer_rate'].map('{:.0%}'.format))}."
        )
    else:
        yield "Answers are not judged, since none has come or none was due."
    if people["sync_by"].notna().any():
        late = people[people["must_sync"]].sort_values("sync_by", kind="stable")
        is_losing = late["sync_by"].dt.tz_localize(None) < judged.date
        soon, losing = late[~is_losing], late[is_losing][::-1]
        yield (
            f"Must sync before the watch overwrites its {targets.watch_storage_days:g} days: "
            f"{_named(soon, soon['sync_by'].dt.strftime('by %Y-%m-%d %H:%M'))}."
        )
        if len(losing):
            since = losing["last_sample"].dt.strftime("nothing since %Y-%m-%d").fillna("nothing yet")
            yield f"Past that already: {_named(losing, since)}."
    yield from summarise_quality(judged.quality)


def _named(people: pd.DataFrame, figures: pd.Series) -> str:
    named = [f"{person} ({figure})" for person, figure in zip(people["person"], figures, strict=True)][:MOST_NAMED]
    more = [f"{len(people) - len(named):,} more in compliance.csv"] * (len(people) > len(named))
    return listed([*named, *more]) or "nobody"
