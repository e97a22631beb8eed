"""The sources that one group of tables suggests."""

import re
from pathlib import Path

import numpy as np

from diurna.core.patterns import SPECIAL
from diurna.core.recording import HOUR_NS, MINUTE_NS
from diurna.study.draft import columns as named
from diurna.study.draft.columns import Columns, words_of
from diurna.study.draft.recordings import draft_recordings
from diurna.study.draft.source import (
    Answers,
    Draft,
    find_interval,
    keep_columns,
    name_clock,
    name_column,
    name_interval,
    new_draft,
    some,
)
from diurna.study.long_format import ANSWER, QUESTION
from diurna.study.sheet import Sheet


def answers_in(found: Columns, pattern: str) -> dict[str, Answers]:
    draft = _reports(found, _subject_of(pattern))
    return draft.ratings if draft else {}


def draft_tables(found: Columns, pattern: str) -> list[Draft]:
    """A table may feed several of a study's own."""
    if segments := _segments(found):
        return [segments]
    of_file = _subject_of(pattern)
    reports, assessments = _reports(found, of_file), _assessments(found)
    is_list = found.person is not None and not found.people.duplicated().any()
    recordings = None if is_list else draft_recordings(found, of_file, is_mixed=bool(reports or assessments))
    return [draft for draft in (_people(found), reports, assessments, recordings) if draft]


def _subject_of(pattern: str) -> str:
    """What the file's name, or else its folder's, says that it holds."""
    path = Path(SPECIAL.sub("_", pattern))
    return words_of(path.stem) or words_of(path.parent.name) or "value"


def _segments(found: Columns) -> Draft | None:
    interval = find_interval(found)
    others = [at for at in range(len(found.words)) if at not in (found.person, *found.moments)]
    labels = found.called(f"({named.LABELS})(_name|_type)?", others)
    labels = [column for column in labels if found.texts(column).nunique() <= 30]
    draft = new_draft(found, "segments")
    if interval:
        start, end = interval
        is_full = start in found.moments and end in found.moments
        length_ns = np.median(found.moments[end].ns - found.moments[start].ns) if is_full else HOUR_NS
        labels = labels or found.feelings()[0] * bool(2 * MINUTE_NS <= length_ns <= 3 * HOUR_NS)
        if not labels or not (is_full or name_clock(draft, found, with_time=False)):
            return None
        name_interval(draft, found, interval)
    else:
        labels = [column for column in labels if found.words[column] not in ("activity", "state")]
        if not labels or (name_clock(draft, found) or np.inf) > 60:
            return None
        draft.remarks.append("Each run of rows with one label is a segment.")
    name_column(draft, found, "label", labels[0])
    draft.settings["keep"] = []
    draft.is_suggestion = found.words[labels[0]] in ("activity", "state")
    values = sorted(found.texts(labels[0]).unique())
    is_named = found.words[labels[0]] == "label" and labels[0] not in found.numbers
    draft.remarks.append(f"The labels are {some(values)}.")
    if not is_named:
        heading = found.table.headings[labels[0]]
        draft.questions.append(
            f'Is {heading} the label to learn? Give codes their names, as in recode.label = {{ 0 = "rest" }}.'
        )
    return draft


def _reports(found: Columns, of_file: str) -> Draft | None:
    draft, (ratings, mentions) = new_draft(found, "reports"), found.feelings()
    questions, answers = found.called(QUESTION.pattern), found.called(ANSWER.pattern, found.numbers)
    is_named_by_file = not ratings and re.fullmatch(named.FEELINGS, of_file)
    if is_named_by_file and (ratings := found.called("level|rating|answer", found.measures)):
        name_column(draft, found, of_file, ratings[0])
    asked = found.texts(questions[0]).unique() if questions and answers else []
    is_long = any(re.search(named.FEELINGS, question.lower()) for question in asked)
    if not (ratings or is_long) or name_clock(draft, found) is None:
        return None
    if is_long:
        draft.remarks.append(f"It has a row for each question: {some(sorted(asked))}.")
        draft.questions.append("Is each a rating? Choose among them with `where`, and declare their scales.")
        return draft
    keep_columns(draft, found, ratings)
    for column in ratings:
        name = of_file if of_file in draft.settings["columns"] else found.table.headings[column].lower()
        ends = {"high": f"{named.BAD_FEELINGS}|negative", "low": f"{named.GOOD_FEELINGS}|positive"}
        bad = next((end for end, words in ends.items() if re.search(rf"(^|_)({words})($|_)", words_of(name))), "")
        values = found.numbers[column]
        draft.ratings[name] = Answers(float(np.nanmin(values)), float(np.nanmax(values)), bad)
    taken = {*ratings, *mentions, *found.with_word(named.SENSED, found.measures)}
    is_bookkeeping = Sheet(found.table).is_bookkeeping
    others = mentions + [column for column in found.measures if column not in taken and not is_bookkeeping(column)]
    if others:
        draft.questions.append(f"Are any of {some(found.headings(others))} ratings too? Keep and declare them.")
    return draft


def _assessments(found: Columns) -> Draft | None:
    scores = found.called(named.QUESTIONNAIRES)
    cases = [
        at
        for at in found.called(named.CASE, found.numbers)
        if np.isin(found.numbers[at][np.isfinite(found.numbers[at])], (0, 1)).all()
    ]
    if not scores and not cases:
        return None
    draft = new_draft(found, "assessments")
    if cases:
        name_column(draft, found, "case", cases[0])
        draft.questions.append(f"Does {found.table.headings[cases[0]]} say who is a case?")
    if scores:
        draft.remarks.append(
            f"A questionnaire, going by {some([heading[:40] for heading in found.headings(scores[:3])])}."
        )
    else:
        draft.settings["keep"] = []
    if not _with_visits(draft, found, scores) and name_clock(draft, found) is None:
        draft.remarks.append("It has no date, so it covers each person's recording.")
        visits = found.called(r"type|visit|wave|time_?point|phase|session|event(_name)?|redcap_event_name")
        if visits and found.people.duplicated().any():
            _choose_visit(draft, found.table.headings[visits[0]], list(found.texts(visits[0]).unique()))
    return draft


def _with_visits(draft: Draft, found: Columns, scores: list[int]) -> bool:
    """Whether the scores have a column for each visit, as phq9_baseline and phq9_week6 do."""
    fits = {at: re.fullmatch(rf"(?i)(.+)_({named.VISIT})", own) for at, own in enumerate(found.table.headings)}
    visits = list(dict.fromkeys(fit[2] for column in scores if (fit := fits[column])))
    if len(visits) < 2:
        return False
    draft.settings["wide"] = f"*_{{visit={'|'.join(visits)}}}"
    if dates := [fit[1] for column in found.moments if (fit := fits[column]) and fit[2] in visits]:
        draft.settings["columns"] |= {"date": dates[0]} if dates[0].lower() != "date" else {}
    else:
        _choose_visit(draft, "visit", visits)
    return True


def _choose_visit(draft: Draft, heading: str, visits: list[str]) -> None:
    draft.settings["where"] = {heading: visits[-1]}
    draft.questions.append(f"Which of {some(visits)} describes the recording? With no dates, only one can.")


def _people(found: Columns) -> Draft | None:
    is_list = not found.people.duplicated().any()
    candidates = [column for column in range(len(found.words)) if column != found.person] if is_list else found.traits
    traits = found.called(named.TRAITS, candidates)
    # A trait such as "<19" is neither a number nor a band with a middle.
    unclear = found.called("age|bmi", traits)
    unclear = [at for at in unclear if not found.texts(at).str.fullmatch(r"[\d.,]+|\d+ ?- ?\d+|\d+\+").all()]
    traits = [column for column in traits if column not in unclear]
    if not traits:
        return None
    draft = new_draft(found, "people")
    draft.lists_people = is_list
    keep_columns(draft, found, traits)
    others = [
        column for column in candidates if column not in traits and found.words[column] and column not in found.moments
    ]
    if others and is_list:
        draft.questions.append(
            f"Are any of {some(found.headings(others))} traits to allow for? Keep none that gives the outcome away."
        )
    for column in found.called("gender|sex", [column for column in traits if column in found.numbers]):
        codes = some(sorted(found.texts(column).unique()))
        draft.questions.append(
            f'What do {codes} stand for? Say so as in recode.{found.table.keys[column]} = {{ 1 = "female" }}.'
        )
    return draft
