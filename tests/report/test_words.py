"""Results are typed, and the report has words for each of them."""

import re
import tomllib
from pathlib import Path
from typing import get_args

import pytest

import diurna
from diurna.core.quality import Note, quality_table
from diurna.features.catalogue import Catalogue
from diurna.models.deviations import LATELY
from diurna.models.personal.shapes import Curve, Reading, Shape
from diurna.models.terms import Kind, SensorKind, Term
from diurna.report.sentences.predictions import describe_caveats
from diurna.report.sentences.study import omissions
from diurna.report.sentences.terms import TERMS, describe_part
from diurna.settings.questionnaires import Questionnaire
from diurna.tasks import reasons
from diurna.tasks.predictions import Caveats

WHO5 = Questionnaire("who5", "WHO-5", (0, 25), 12, bad="low")
# Each with a part of its words that shows the facts in their right places.
REASONS = [
    (reasons.TooFewAnswers("mood", 10, 4, True), "mood is not estimated: that needs 10 answers on at least 4 dates"),
    (reasons.NoLaterAnswer("mood", False), "mood has no answer after the cut, so its forecasts"),
    (reasons.UntimedAnswers(1), "for 1 answer with a date but no time"),
    (reasons.AffectTaskFailed("valence", "two are needed."), "of 'valence' were not modelled: two are needed."),
    (reasons.ScreeningFailed("GAD-7 screening", "Add people."), "The GAD-7 screening could not run. Add people."),
    (reasons.NotScreenedFor(("gad7",), ("GAD-7",), "phq9"), 'the GAD-7 too, set label = ["phq9", "gad7"]'),
    (reasons.TooFewTotals("gad7", "GAD-7", 3, 9), "GAD-7 total is not estimated, because only 3 cases and 9 controls"),
    (reasons.TooFewDays(2, 14, 3), "2 of the 14 days before were usable, and it takes 3"),
    (reasons.InputLacking("steps"), "such as steps"),
    (reasons.CaseRule(), "the study's own definition"),
    (reasons.CaseRule(WHO5, 13), "a WHO-5 of 0 to 12 against 13 to 25"),
    (reasons.CaseRule(WHO5), "0 to 12 against the rest"),
    (reasons.NotShortlisted(("naps", "rest"), "sleep", 20), "nearly the same as sleep: naps and rest"),
    (reasons.NotShortlisted(tuple("abcdefghijk"), "", 20), "at 20 features: a, b, c, d, e, f, g, h, i, j and others"),
    (reasons.NotTested("mood", ("steps",), "between"), "too few people or too little difference: mood with steps"),
    (reasons.WildValue("steps"), "far beyond all others: steps"),
    (reasons.TooFewValues("answers"), "too few answers"),
    (reasons.TooFewValues("probabilities", lately=True), "no recent probabilities"),
    (reasons.LongSilent(), "silent for over a week"),
    (reasons.NoRecordings(), "no folder of recordings"),
]


def test_every_reason_has_words():
    assert {type(reason) for reason, _ in REASONS} == set(reasons.Reason.__subclasses__())
    for reason, words in REASONS:
        assert words in str(reason)


def test_an_omission_is_known_by_its_type_and_is_a_row_of_quality_like_any_note():
    omission = reasons.NoLaterAnswer("mood", False).note("noted", "rating")
    plain = Note("noted", "rating", omission.reason)
    assert omissions([plain, omission]) == [f"{omission.reason}."]
    assert quality_table([omission]).equals(quality_table([plain]))


def test_every_kind_of_term_reads_a_column_or_has_words():
    kinds = {kind for group in get_args(Kind) for kind in get_args(group)}
    assert kinds == {*TERMS, *get_args(SensorKind)}


def shape(*readings, form="", so_far=()):
    return Shape([Curve(Reading(*reading, True), [0, 1], [0, 1]) for reading in readings], form).term(7, so_far)


@pytest.mark.parametrize(
    ("term", "words"),
    [
        (Term.of("other", "{mood}"), "your last answer about {mood}"),
        (Term.of("own", "the trend in your answers"), "the trend in your answers"),
        (Term("any name", "sensor_day", days_ago=(2,)), "your sensor data 2 days before"),
        (Term("any name", "value", "steps_sum", (1,)), "your total steps (yesterday)"),
        (shape(("steps_sum", 3)), "a rise in total steps (3 days ago, against your usual)"),
        (shape(("steps_sum", 1), so_far=["steps_sum"]), "a rise in total steps (today, against your usual)"),
        (shape(("steps_sum", LATELY), form="on a curve"), "your total steps (over the last 7 days, on a curve)"),
        (shape(("steps_sum", 1), ("own", 2)), "your total steps combined with own (yesterday and 2 days ago)"),
        (shape(("steps_sum", 1), ("own", 1)), "your total steps combined with own (yesterday)"),
    ],
)
def test_a_term_is_worded_from_its_fields(term, words):
    assert describe_part(term, True, Catalogue(), {}) == words


# A field or a column of text, compared with more text, searched, or taken apart.
TEXT = r"""(\.(reason|words|doubt)|\[["'](reason|words|basis|detail)["']\])"""
READS_TEXT = re.compile(
    rf"""{TEXT} [=!]= f?["'][^"']|["'] (not )?in \w+{TEXT}|\bre\.\w+\(.*{TEXT}"""
    rf"|{TEXT}\.(str\.|\w+swith|r?split|r?partition|remove|replace)"
)


def test_no_code_reads_a_reason_or_a_description():
    assert all(map(READS_TEXT.search, ['note.reason == "no beats"', '"few" in row["reason"]', "one.words.split()"]))
    # The `words` of a draft are the headings of a user's table, which it is meant to read.
    files = [file for file in Path(diurna.__file__).parent.rglob("*.py") if file.parent.name != "draft"]
    assert not [(file.name, found[0]) for file in files if (found := READS_TEXT.search(file.read_text("utf-8")))]


@pytest.mark.parametrize("label", ["mood", "Müdigkeit", "sleep quality", "q1.a", 'felt "low"'])
def test_advice_names_a_rating_as_study_toml_must_spell_it(label):
    (advice,) = describe_caveats(Caveats(unwatched_ratings={label: True}), "forecast")
    assert tomllib.loads(re.search(r"\[.*\]", advice)[0]) == {"ratings": {label: {}}}
