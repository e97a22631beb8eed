import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from diurna.core.errors import DiurnaError
from diurna.study.folder import open_study
from diurna.study.item9 import read_item9
from tests.readers.test_table_files import workbook
from tests.study.surveys import as_csv, in_words, long, numbered, total_and_ninth, wide

PLAIN = wide(["phq9", "item9"], total_and_ninth)
ITEMS = wide(numbered("phq9_{}"))
MAPPED = 'columns = { item9 = "x", phq9 = "y" }\n'
FAULTS = {
    "a total out of range": ("", PLAIN.replace("13", "99")),
    "not completed": ("", ITEMS.replace("007,2024-03-01", "007,[not completed]")),
    "no date": ("", PLAIN.replace("007,2024-03-01", "007,")),
    "an ambiguous date": ("", PLAIN.replace("2024-03-01", "03/04/2024")),
    "no column of dates": ("", PLAIN.replace("date", "visit")),
    "no zone": ("", PLAIN.replace("2024-03-01", "1709348400")),
    "unmapped names": ("", PLAIN.replace("person,date", "record_id,phq_date")),
    "only item 9 answered": ("", wide(numbered("phq{}"), lambda items: [""] * 8 + items[8:])),
    "no total": ("", wide(["phq9_item9"], lambda items: in_words(items)[8:])),
    "a missing item": ("", ITEMS.replace("phq9_4", "other")),
    "coded 1 to 4": ("", wide(numbered("phq{}"), lambda items: [score + 1 for score in items])),
    "a wrong first code": ("phq_first_code = 1", ITEMS),
    "a misspelt setting": ("timezon = 3\n" + MAPPED, wide(["y", "x"], total_and_ninth)),
    "an unknown zone": ('timezone = "Chicago"\n' + MAPPED, wide(["y", "x"], total_and_ninth)),
    "broken TOML": ("timezone = America/Chicago\n" + MAPPED + "[oops", wide(["y", "x"], total_and_ninth)),
    "a mapped column that is absent": ('[tables.assessments]\ncolumns.item9 = "gone"', PLAIN),
    "a footnote": ("", PLAIN + "* Scored by hand, twice, by two raters, in May, at the clinic\n"),
    "long and undated": ("", long(["question", "answer"], lambda n, score: [f"phq{n}", score], lambda n: "soon")),
}


@pytest.mark.parametrize("name", FAULTS)
def test_no_fault_hides_an_answer(folder_of, name):
    toml, table = FAULTS[name]
    folder = folder_of(toml, assessments=table, people="nonsense", reports="person,date\n,")
    assert read_item9(folder)[["person", "item9"]].to_numpy().tolist() == [["007", 2]]


@pytest.mark.parametrize(
    ("row", "person", "doubt"),
    [
        ("p99,2024-03-02,5,1", "p99", "no folder"),
        (",2024-03-02,5,1", "row 4 of assessments.csv", "no folder"),
        ("NA,2024-02-30,5,1", "NA", "date cannot be read"),
        ("NA,2024-03-02,5,sometimes", "NA", "answer cannot be read"),
        ("NA,2024-03-02,5,7", "NA", "answer cannot be read"),
        ("NA,2024-03-02,5,0,2", "NA", "shifted"),
        ('NA,2024-03-02,"5,1', "NA", "shifted"),
    ],
)
def test_what_is_unsure_is_listed_with_its_row(folder_of, row, person, doubt):
    doubts = read_item9(folder_of(assessments=PLAIN + row)).set_index("person")["doubt"]
    assert doubts.index.tolist() == [person, "007"]
    assert doubts[person].startswith("assessments.csv, row 4: ")
    assert doubt in doubts[person]
    assert doubts["007"] == ""


def test_an_open_coding_lists_everyone_who_may_be_above_zero(folder_of):
    answers = read_item9(
        folder_of(assessments=as_csv(["person", "date", *numbered("phq{}")], ["7E", "2024-03-01", *[1] * 9]))
    )
    assert answers["doubt"].str.contains("coded 1 to 4").tolist() == [True]


def test_both_of_two_columns_and_of_two_files_are_read(folder_of):
    folder = folder_of(assessments=wide(["phq9", "item9", "item9"], lambda items: [13, 0, items[8]]))
    (folder / "assessment.csv").write_text("person,date,item9\nNA,2024-04-01,3\n")
    assert read_item9(folder)["person"].tolist() == ["NA", "007"]


@pytest.mark.parametrize("name", ["reports", "people"])
def test_a_phq9_in_another_table_is_read_and_other_questions_are_not(folder_of, name):
    assert read_item9(folder_of(**{name: ITEMS}))[["person", "item9"]].to_numpy().tolist() == [["007", 2]]
    assert len(read_item9(folder_of(assessments=ITEMS + "p99,soon,0,0,0,0,0,0,0,0,1", **{name: ITEMS}))) == 2
    others = wide([*numbered("item{}"), "phq_mood", "phq9_baseline"], lambda items: [*items, 2, 3])
    assert read_item9(folder_of(**{name: others})) is None


def test_a_sheet_for_each_visit_is_refused_and_hides_no_answer(folder_of, study_of):
    first = [["person", "date", "phq9", "item9"], ["7E", "2024-03-01", 3, 0]]
    folder = folder_of(assessments=workbook(first, [first[0], ["007", "2024-04-01", 18, 2]]))
    assert read_item9(folder)[["person", "item9"]].to_numpy().tolist() == [["007", 2]]
    with pytest.raises(DiurnaError, match="sheet 'Sheet1' has an earlier sheet's headings"):
        open_study(folder)
    notes = study_of(assessments=workbook([["Codes"]], first, [["person", "town"], ["7E", "Ulm"]])).notes
    assert [note.reason for note in notes] == ["assessments.xlsx, sheet 'Sheet2' is not read"]


@pytest.mark.parametrize("order", [1, -1])
def test_a_visits_sheet_with_one_more_column_is_refused_too(folder_of, study_of, order):
    first = [["person", "date", "phq9", "item9"], ["7E", "2024-03-01", 3, 0]]
    later = [[*first[0], "remarks"], ["007", "2024-04-01", 18, 2, "by phone"]]
    with pytest.raises(DiurnaError, match="Put all rows on one sheet"):
        open_study(folder_of(assessments=workbook(*[first, later][::order])))
    means, visits = [["person", "phq9", "item9"], ["7E", 3, 0]], [["person", "date"], ["7E", "2024-03-01"]]
    assert study_of(assessments=workbook(first, means, visits)).assessments["person"].tolist() == ["7E"]


def test_a_sheet_with_other_answers_from_the_same_visits_is_only_noted(folder_of, study_of):
    phq9, gad7 = ([["person", "date", "visit", name], ["7E", "2024-03-01", "first", 3]] for name in ("phq9", "gad7"))
    study = study_of(assessments=workbook(phq9, gad7))
    assert study.assessments["phq9"].tolist() == [3]
    assert "assessments.xlsx, sheet 'Sheet1' is not read" in [note.reason for note in study.notes]
    undated = [["person", "phq9"], ["7E", 3]], [["person", "phq9", "remarks"], ["7E", 18, "by phone"]]
    with pytest.raises(DiurnaError, match="Put all rows on one sheet"):
        open_study(folder_of(assessments=workbook(*undated)))


def test_a_study_without_item_9_differs_from_one_where_all_said_no(folder_of):
    assert read_item9(folder_of()) is None
    assert read_item9(folder_of(assessments=wide(["phq9"], lambda items: [sum(items)]))) is None
    assert read_item9(folder_of(assessments=wide(["phq9", "item9"], lambda items: [5, 0]))).empty


@settings(max_examples=30, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.text('0123,"\n-:aT ', max_size=30))
def test_no_rows_further_down_hide_an_answer(folder_of, tail):
    assert "007" in read_item9(folder_of(assessments=ITEMS + tail))["person"].tolist()
