"""A section for each person: their days, their errors, their assessments and what was dropped."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from diurna.core.wording import counted, listed
from diurna.figures.attempts import attempt
from diurna.figures.captions import BASELINE_NAMES, natural_order, person_errors
from diurna.report.numbers import day, error_decimals, number, percent
from diurna.report.timelines import MOST_DAYS, Timeline, Track, draw_timelines
from diurna.study.folder import Study
from diurna.tasks.results import StudyResults
from diurna.tasks.screen.labels import Outcome

if TYPE_CHECKING:
    from diurna.tasks.affect.result import AffectResult
    from diurna.tasks.forecast.explanations import Explanations
    from diurna.tasks.forecast.result import ForecastResult

MOST_ASSESSMENTS, MOST_REASONS, MOST_WEIGHTS = 6, 3, 3
# Past this, a person's line has no room for an error of each rating.
MOST_RATING_COLUMNS = 3


@dataclass
class PersonSection:
    """`row` has the cells that show while the section is closed, by heading."""

    row: dict[str, str] = field(default_factory=dict)
    sentences: list[str] = field(default_factory=list)
    flag: str = ""
    timeline: Timeline | None = None


Sections = dict[str, PersonSection]


def person_sections(results: StudyResults) -> Sections:
    sections = {person: PersonSection() for person in sorted(results.features.study.people.index, key=natural_order)}
    days = results.features.recorded_days
    worn = days[days["usable"]].groupby("person").size()
    for person, section in sections.items():
        section.row["Days recorded"] = f"{worn.get(person, 0):,}"
    tracks = [Track("Hours recorded", days[["person", "date"]].assign(bars=24 * days["coverage"]), (0, 24))]
    if results.forecast:
        tracks += _add_forecasts(results.forecast, results.features.study, sections)
        _add_weights(results.forecast.explanations, sections)
    if results.affect:
        _add_affect(results.affect, sections)
    for screen in results.screen.outcomes.values() if results.screen else ():
        _add_screening(screen.heldout, screen.model.outcome, sections)
    _add_losses(results.quality, sections)
    flag_item9(results.item9, sections)
    add_timelines(tracks, sections)
    return sections


def flag_item9(answers: pd.DataFrame | None, sections: Sections) -> None:
    """Someone whose only row could not be used is in no table of the study, and gets a section here."""
    for person in () if answers is None else filter(None, answers["person"].unique()):
        section = sections.setdefault(person, PersonSection())
        section.flag = ", ".join(filter(None, ["item 9", section.flag]))


def add_timelines(tracks: list[Track], sections: Sections, most_days: int = MOST_DAYS) -> None:
    timelines = attempt("The people's charts", lambda: draw_timelines(tracks, most_days), lambda _: {})
    for person, timeline in timelines.items():
        sections[person].timeline = timeline


def headings(sections: Sections) -> list[str]:
    """Every key of a `row`, in the order of the fullest."""
    fullest_first = sorted((section.row for section in sections.values()), key=len, reverse=True)
    return list(dict.fromkeys(heading for row in fullest_first for heading in row))


def _add_forecasts(result: "ForecastResult", study: Study, sections: Sections) -> list[Track]:
    assert study.reports is not None
    tracks = []
    for at, (label, scores) in enumerate(result.metrics.items()):
        rows, places = result.rows_of(label), error_decimals(scores)
        rule = BASELINE_NAMES[scores["best_baseline"]].lower()
        for own in person_errors(rows, scores).itertuples():
            error, section = number(own.error, places), sections[own.Index]
            if at < MOST_RATING_COLUMNS:
                section.row[f"Error for {label}"] = error
            section.sentences.append(
                f"Error for {label}: {error} on {counted(own.answers, 'held-out answer')} ({rule}: "
                f"{number(own.baseline, places)}). The intervals held {percent(own.coverage)} of them."
            )
        answers = study.reports[["person", "date"]].assign(dots=study.reports[label]).dropna()
        forecasts = rows[["person", "date", "low", "high"]].assign(line=rows[result.noun])
        tracks.append(Track(label, answers.merge(forecasts, "left"), study.ratings[label].range))
    return tracks


def _add_weights(explanations: "Explanations", sections: Sections) -> None:
    for label, weights in explanations.by_person.items():
        words = explanations.words_of(label)[weights.columns].tolist()
        for person, own in zip(weights.index, weights.to_numpy(), strict=True):
            largest = [f"{own[at]:+.2g} for {words[at]}" for at in np.argsort(-abs(own))[:MOST_WEIGHTS] if own[at]]
            if largest:
                where = f"the {explanations.noun} of {label}"
                sections[person].sentences.append(f"Largest weights in {where}: {'; '.join(largest)}.")


def _add_affect(result: "AffectResult", sections: Sections) -> None:
    for task, metrics in result.metrics.items():
        rows = result.heldout[result.heldout["task"] == task]
        errors = result.errors(task, rows)
        measure, score = ("Accuracy", 1 - errors) if metrics["labels"] else ("Error", errors)
        table = pd.DataFrame({"score": score, "refused": rows["reason"] != ""}).groupby(rows["person"])
        totals = table.agg(score=("score", "mean"), refused=("refused", "sum"), windows=("refused", "size"))
        for own in totals.itertuples():
            refused = f", of which {own.refused:,} had no usable signal" * bool(own.refused)
            sections[own.Index].row[f"{measure} for {task}"] = number(own.score)
            sections[own.Index].sentences.append(
                f"{measure} for {task}: {number(own.score)} on {counted(own.windows, 'window')}{refused}."
            )


def _add_screening(rows: pd.DataFrame, outcome: Outcome, sections: Sections) -> None:
    for own in rows.groupby("person").tail(MOST_ASSESSMENTS).itertuples():
        estimate = f", estimated at {own.severity:.0f}" if pd.notna(getattr(own, "severity", None)) else ""
        scale = outcome.questionnaire
        score = f" ({scale.title} {own.score:g}{estimate})" if scale and pd.notna(own.score) else ""
        called = (
            own.reason or f"{'positive' if own.predicted else 'negative'}, at a probability of {own.probability:.2f}"
        )
        sections[own.person].sentences.append(
            f"Assessed on {day(own.date)} as a {'case' if own.observed else 'control'}{score}. Screening: {called}."
        )
    for own in rows.groupby("person").tail(1).itertuples():
        called = "withheld" if own.reason else "positive" if own.predicted else "negative"
        row, name = sections[own.person].row, f", {outcome.title}" * bool(outcome.title)
        row |= {f"Last assessed{name}": "case" if own.observed else "control", f"Screened{name}": called}


def _add_losses(quality: pd.DataFrame, sections: Sections) -> None:
    """The reasons that recur most often. Amounts are not comparable, being in different units."""
    dropped = quality[(quality["action"] == "dropped") & quality["person"].isin(list(sections))]
    reasons = dropped["reason"].where(dropped["unit"] != "file", "unreadable")
    totals = dropped.groupby(["person", "unit", reasons])["count"].agg(["size", "sum"])
    losses = defaultdict(list)
    for (person, unit, reason), amount in totals.sort_values("size", ascending=False, kind="stable")["sum"].items():
        losses[person].append(f"{counted(amount, unit)} ({reason})")
    for person, found in losses.items():
        rest = ["more, which quality.csv lists"] * (len(found) > MOST_REASONS)
        sections[person].sentences.append(f"Dropped: {listed(found[:MOST_REASONS] + rest)}.")
