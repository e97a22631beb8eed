"""A whole run in words."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from diurna.core.quality import Note
from diurna.report.sentences.item9 import MOST_IN_SUMMARY, describe_item9
from diurna.report.sentences.quality import describe_stray_dates, summarise_quality
from diurna.tasks.reasons import omitted

if TYPE_CHECKING:
    from diurna.study.folder import Study
    from diurna.tasks.results import StudyResults

SIMULATED = "Every figure here is from simulated data."


def title(study: "Study") -> str:
    """The study's own, or else the name of its settings file or folder."""
    if study.settings.title or study.settings.simulated:
        return study.settings.title or "A simulated study"
    path = study.path.resolve()
    if not path.is_dir():
        return path.parent.name if path.stem.lower() == "study" else path.stem
    return path.name


def summary(results: "StudyResults") -> Iterator[str]:
    if results.analyses and results.features.study.settings.simulated:
        yield SIMULATED
    yield from describe_item9(results.item9, MOST_IN_SUMMARY)
    for result in results.analyses.values():
        yield from result.summary()
    for task, reason in results.failures.items():
        yield f"The {results.name_of(task)} task could not run. {reason}"
    yield from remarks(results)
    yield from summarise_quality(results.features.quality)


def remarks(results: "StudyResults") -> Iterator[str]:
    """What a user's own estimators and the study's dates mean for the results."""
    for task, estimator in results.estimators.items():
        if task in results.tasks:
            yield (
                f"The {results.name_of(task)} task used your own {type(estimator).__name__}. It was evaluated "
                "but is not stored, so 'predict' and 'export' leave this task out."
            )
    yield from describe_stray_dates(results.features.calendar)
    days = results.features.recorded_days
    if results.forecast and (last := days["date"][days["usable"]].max()) < results.forecast.cut:
        yield (
            f"The recordings end on {last.date()}, before the cut on {results.forecast.cut.date()}, so the held-out "
            f"{results.forecast.noun}s say little about the sensors. Lower forecast.cut to test them."
        )


def omissions(notes: list[Note]) -> list[str]:
    """The ratings and affect tasks that got no score."""
    return [f"{note.reason.rstrip('.')}." for note in omitted(notes)]
