import numpy as np
import pandas as pd
import pytest

from diurna.core.errors import DiurnaError
from diurna.settings import make_settings
from diurna.settings.questionnaires import KNOWN
from diurna.tasks.screen.labels import find_outcomes, label_assessments, severity_band

ASSESSMENTS = pd.DataFrame(
    {
        "person": ["a", "a", "a", "b", "b", "c"],
        "date": pd.date_range("2024-01-01", periods=6, unit="ns"),
        "phq9": [4, 9, 15, np.nan, 10, 27],
    }
)


def labelled(assessments, questionnaires=None, **screen):
    settings = make_settings({"screen": screen, "questionnaires": questionnaires or {}})
    return label_assessments(assessments, find_outcomes(assessments, settings)[0])


def test_the_default_scores_everyone_at_ten():
    rows, rule, notes = labelled(ASSESSMENTS)
    assert rows["observed"].tolist() == [0, 0, 1, 1, 1]
    assert str(rule) == "a PHQ-9 of 10 to 27 against 0 to 9"
    assert [(note.person, note.reason) for note in notes] == [("b", "no phq9")]


def test_scores_between_the_cut_offs_are_left_out_but_still_count_as_previous():
    rows, _, notes = labelled(ASSESSMENTS, control_max=4, case_min=15)
    assert rows["score"].tolist() == [4, 15, 27]
    np.testing.assert_array_equal(rows["previous"], [np.nan, 9, np.nan])
    assert sum(note.count for note in notes if "between the two cut-offs" in note.reason) == 2


def test_a_case_column_wins_unless_the_setting_says_otherwise():
    both = ASSESSMENTS.assign(case=[1.0, 1, 0, 0, 0, 0])
    assert labelled(both)[0]["observed"].tolist() == [1, 1, 0, 0, 0, 0]
    assert labelled(both, label="phq9")[0]["observed"].tolist() == [0, 0, 1, 1, 1]
    with pytest.raises(DiurnaError, match="no values of 'case'"):
        labelled(ASSESSMENTS, label="case")


def test_crossed_cut_offs_are_refused():
    with pytest.raises(DiurnaError, match="control_max must be below case_min"):
        labelled(ASSESSMENTS, control_max=12, case_min=12)
    with pytest.raises(DiurnaError, match="a case from 10 and a control up to 10 do not divide"):
        labelled(ASSESSMENTS, control_max=10)


def test_bands_change_at_the_published_scores():
    bands = severity_band(pd.Series([0, 4, 5, 9, 10, 14, 15, 19, 20, 27]), KNOWN["phq9"])
    assert bands.cat.codes.tolist() == [0, 0, 1, 1, 2, 2, 3, 3, 4, 4]


@pytest.mark.parametrize(
    ("name", "cut_off", "rule"),
    [
        ("phq8", 10, "a PHQ-8 of 10 to 24 against 0 to 9"),
        ("gad7", 10, "a GAD-7 of 10 to 21 against 0 to 9"),
        ("madrs", 20, "a MADRS of 20 to 60 against 0 to 19"),
        ("bdi2", 20, "a BDI-II of 20 to 63 against 0 to 19"),
        ("cesd", 16, "a CES-D of 16 to 60 against 0 to 15"),
    ],
)
def test_each_known_questionnaire_has_its_own_cut_off_even_under_the_paper_preset(name, cut_off, rule):
    table = ASSESSMENTS[["person", "date"]][:2].assign(**{name: [cut_off - 1, cut_off]})
    (outcome,) = find_outcomes(table, make_settings({"preset": "paper"}))
    rows, found, _ = label_assessments(table, outcome)
    assert (rows["observed"].tolist(), str(found)) == ([0, 1], rule)


def test_a_declared_questionnaire_may_be_worse_when_low():
    table = ASSESSMENTS.rename(columns={"phq9": "who5"})
    declared = {"who5": {"title": "WHO-5", "range": [0, 30], "cut_off": 10, "bad": "low"}}
    rows, rule, _ = labelled(table, declared)
    assert (rows["observed"].tolist(), str(rule)) == ([1, 1, 0, 1, 0], "a WHO-5 of 0 to 10 against 11 to 30")


def test_the_screens_cut_offs_go_to_the_only_questionnaire_or_the_phq9():
    table = ASSESSMENTS.assign(madrs=30, gad7=3)

    def cut_offs(*labels):
        outcomes = find_outcomes(table, make_settings({"screen": {"label": labels, "case_min": 15}}))
        return [outcome.questionnaire.cut_off for outcome in outcomes]

    assert (cut_offs("MADRS"), cut_offs("GAD-7", "phq9")) == ([15], [10, 15])
    with pytest.raises(DiurnaError, match=r"Write cut_off .* under \[questionnaires.gad7\]"):
        cut_offs("gad7", "madrs")
