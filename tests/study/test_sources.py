import pandas as pd
import pytest

import diurna
from diurna.core.errors import DiurnaError
from diurna.report.inspection import inspection_text
from diurna.study.folder import open_study
from tests.studies import features_of, series
from tests.study.laid_out import lay_out, rows, samples

HEART = "time,hr_bpm\n2024-03-01 10:00,60\n2024-03-01 10:01,61\n"
TWO = {"p1/heart.csv": HEART, "p2/heart.csv": HEART}
OWN_FOLDERS = '[[sources]]\nfiles = "{person}/**"\n'


def source(files, table, *lines):
    return "\n".join(["[[sources]]", f"files = {files!r}", f'table = "{table}"', *lines, ""])


@pytest.mark.parametrize(
    ("pattern", "name", "person"),
    [
        ("{person}/heart.csv", "p1/Heart.CSV", "p1"),
        ("*/*_{person}.csv", "sensing/heart_rate_u07.csv", "u07"),
        ("{person}_*.csv", "007_heart_rate.csv", "007"),
        ("**/sub-{person}/", "a/b/sub-3/day 1/heart.csv", "3"),
        ("{person}/{person}.csv", "control/1.csv", "control_1"),
        ("{person}/hr_{person}.csv", "p[1]/hr_p[1].csv", "p[1]"),
    ],
)
def test_the_person_comes_from_the_path(tmp_path, pattern, name, person):
    study = lay_out(tmp_path, {name: HEART}, source(pattern, "recordings"))
    assert samples(study) == {(person, "hr_bpm"): {"03-01 10:00": 60, "03-01 10:01": 61}}


def test_files_of_ratings_are_one_table_and_a_wrong_cell_names_its_own_file(tmp_path):
    files = TWO | {
        "p1/diary.csv": "day,Mood\n3/4/2024,1\nExported on Monday\n",
        "p2/diary.csv": "Mood,day\n2,3/14/2024\n",
    }
    study = lay_out(tmp_path, files, OWN_FOLDERS + source("{person}/diary.csv", "reports", 'columns.date = "day"'))
    assert rows(open_study(study).reports) == [("p1", "2024-03-04", "1.0"), ("p2", "2024-03-14", "2.0")]
    assert {channel for _, channel in samples(study)} == {"hr_bpm"}
    lay_out(tmp_path, {"p2/diary.csv": "Mood,day\n2,3/14/2024\n3,3/15/2024\nfine,3/16/2024\n"})
    with pytest.raises(DiurnaError, match=r"p2/diary.csv, row 4: Mood is 'fine'"):
        open_study(study)


def test_one_table_feeds_ratings_traits_and_days_with_the_night_on_the_next(tmp_path):
    table = "ID,sex,n,stress,steps,slept\na,F,19783,3,9000,400\na,F,19784,4,8000,410\nb,M,19783,1,7000,\n"
    dated = ['columns = { person = "ID", day = "n" }', "counts_from = 1970-01-01"]
    toml = source("all.csv", "people", 'columns.person = "ID"', 'keep = ["sex"]')
    toml += source("all.csv", "reports", *dated, 'keep = "stress"')
    toml += source("all.csv", "recordings", *dated, 'keep = ["steps", "slept"]', 'next_day = ["slept"]')
    study = open_study(path := lay_out(tmp_path, {"all.csv": table}, toml))
    assert study.people.to_dict() == {"gender": {"a": "f", "b": "m"}}
    assert rows(study.reports) == [("a", "2024-03-01", "3.0"), ("a", "2024-03-02", "4.0"), ("b", "2024-03-01", "1.0")]
    assert study.notes == []
    assert samples(path) == {
        ("a", "steps"): {"03-01 00:00": 9000, "03-02 00:00": 8000},
        ("a", "slept"): {"03-02 00:00": 400, "03-03 00:00": 410},
        ("b", "steps"): {"03-01 00:00": 7000},
    }


def test_several_sources_of_a_table_are_joined(tmp_path):
    files = TWO | {
        "reports.csv": "person,date,mood\np1,2024-03-01,2\n",
        "night.csv": "person,date,rest,mood\np1,2024-03-01,5,4\np2,2024-03-02,6,\n",
        "ages.csv": "person,age\np1,30\n",
        "people.csv": "person,age,sex\np1,30,f\np2,41,m\n",
    }
    toml = "ratings = { mood = {}, rest = {} }\n" + OWN_FOLDERS + source("night.csv", "reports")
    study = open_study(path := lay_out(tmp_path, files, toml + source("ages.csv", "people")))
    assert rows(study.reports) == [("p1", "2024-03-01", "3.0", "5.0"), ("p2", "2024-03-02", "nan", "6.0")]
    assert study.people["age"].tolist() == [30, 41]
    lay_out(tmp_path, {"ages.csv": "person,age\np1,31\n"})
    with pytest.raises(DiurnaError, match=r"'p1' has both 31.0 and 30.0 under age"):
        open_study(path)


def test_a_column_for_each_visit(tmp_path):
    files = TWO | {
        "visits.csv": "person,date_t1,phq9_t1,date_t2,phq9_t2\np1,2024-03-01,4,2024-04-01,12\np2,2024-03-02,0,,\n"
    }
    study = open_study(
        lay_out(tmp_path, files, OWN_FOLDERS + source("visits.csv", "assessments", 'wide = "*_{visit=t*}"'))
    )
    assert rows(study.assessments) == [
        ("p1", "2024-03-01", "4.0"),
        ("p1", "2024-04-01", "12.0"),
        ("p2", "2024-03-02", "0.0"),
    ]


def test_an_assessment_with_no_date_covers_the_recording(tmp_path):
    hours = series("2024-03-01 12:00", 24 * 5 - 10, "h", hr_bpm=60.0)
    files = {"ill/a1.csv": hours, "well/b1.csv": hours[:36], "days.csv": "person,n,phq9\na1,2,20\n"}
    toml = source("*/{person}.csv", "recordings")
    toml += source("{case}/{person}.csv", "assessments", "keep = []", "words = { ill = 1, well = 0 }")
    dated = features_of(lay_out(tmp_path, files, toml)).study.assessments
    assert rows(dated) == [("a1", "2024-03-06", "1.0"), ("b1", "2024-03-03", "0.0")]
    study = lay_out(tmp_path, {}, toml + source("days.csv", "assessments", 'columns.days = "n"'))
    assert rows(features_of(study).study.assessments)[0] == ("a1", "2024-03-04", "1.0", "20.0")


def test_undated_assessments_that_differ_or_have_a_hidden_date_are_refused(tmp_path):
    files = TWO | {"assessments.csv": "person,type,phq9,item9\np1,pre,5,2\np1,post,12,0\n"}
    with pytest.raises(DiurnaError, match=r"'p1' has both 5.0 and 12.0 under phq9.*`where`"):
        open_study(lay_out(tmp_path, files, OWN_FOLDERS))
    study = lay_out(tmp_path, {}, OWN_FOLDERS + source("assessments.csv", "assessments", 'where.type = "post"'))
    assert open_study(study).assessments["phq9"].tolist() == [12]
    assert diurna.read_item9(study)["item9"].tolist() == [2]
    lay_out(tmp_path, {"assessments.csv": "person,type,seen,phq9\np1,post,2024-03-01,5\n"})
    with pytest.raises(DiurnaError, match=r"no column 'date'.*If 'seen' is not that"):
        open_study(study)


def test_item_9_is_listed_from_each_persons_file_whatever_else_is_wrong(tmp_path):
    files = TWO | {f"p{n}/phq.csv": f"Visit,phq9,item9\n2024-03-0{n},9,{n}\nsoon,9,3\n" for n in (1, 2)}
    toml = source("nothing/{person}/**", "recordings") + "oops\n"
    toml += source("{person}/phq.csv", "assessments", 'columns.date = "Visit"', "colour = 1", 'keep = ["phq9"]')
    found = diurna.read_item9(lay_out(tmp_path, files, toml))
    assert found[["person", "item9"]].to_numpy().tolist() == [["p1", 3], ["p2", 3], ["p2", 2], ["p1", 1]]
    assert found["doubt"][1].startswith("p2/phq.csv, row 3: ")


def test_segments_from_tags(tmp_path):
    tags = {
        "p1/tags.csv": "1709287200.5\n1709287260\n1709287320\n1709287380\n",
        "p2/tags.csv": "1709287200\n1709287260\n",
    }
    everyone = source("{person}/tags.csv", "segments", 'blocks = ["rest", "", "stress"]')
    study = open_study(lay_out(tmp_path, TWO | tags, OWN_FOLDERS + everyone))
    assert rows(study.segments) == [
        ("p1", "2024-03-01 10:00:00.500000+00:00", "2024-03-01 10:01:00+00:00", "rest"),
        ("p1", "2024-03-01 10:02:00+00:00", "2024-03-01 10:03:00+00:00", "stress"),
    ]
    assert [(note.file, note.reason[:34]) for note in study.notes] == [
        ("p2/tags.csv", "it has 2 tags, and 3 blocks need 4")
    ]
    own = "people.p2.clock_shift_minutes = 60\n" + source("{person=p2}/tags.csv", "segments", 'blocks = ["stress"]')
    study = open_study(lay_out(tmp_path, {}, own + OWN_FOLDERS + everyone))
    assert rows(study.segments)[2:] == [("p2", "2024-03-01 11:00:00+00:00", "2024-03-01 11:01:00+00:00", "stress")]


def test_segments_from_a_label_each_second(tmp_path):
    seconds = [*range(6), 100, 101]
    labels = pd.DataFrame({"person": 2, "time": [1709287200 + s for s in seconds], "label": [0, 0, 0, 1, 1, 1, 1, 1]})
    files, lines = {"S02/heart.csv": HEART, "labels.csv": labels}, ['recode.label = { 0 = "rest", 1 = "stress" }']
    with pytest.raises(DiurnaError, match=r"labels.csv, row 2: person is '2'.*id_like = \"S02\""):
        open_study(lay_out(tmp_path, files, OWN_FOLDERS + source("labels.csv", "segments", *lines)))
    study = open_study(lay_out(tmp_path, {}, OWN_FOLDERS + source("labels.csv", "segments", *lines, 'id_like = "S01"')))
    found = [(person, start[14:19], end[14:19], label) for person, start, end, label in rows(study.segments)]
    assert found == [
        ("S02", "00:00", "00:03", "rest"),
        ("S02", "00:03", "00:06", "stress"),
        ("S02", "01:40", "01:42", "stress"),
    ]


def test_a_file_for_each_block_with_no_clock(tmp_path):
    files = {"1/joy.txt": "5\n6\n7\n", "1/sad.txt": "8\n9\n"}
    toml = source("{person}/{label}.txt", "recordings", 'headings = ["light"]', "every_s = 60")
    with pytest.raises(DiurnaError, match=r"1/joy.txt has no clock time.*counts_from"):
        open_study(lay_out(tmp_path, files, toml))
    study = lay_out(tmp_path, files, toml + "counts_from = 2024-03-01")
    times = ["03-01 00:00", "03-01 00:01", "03-01 00:02", "03-02 00:00", "03-02 00:01"]
    assert samples(study) == {("1", "light"): dict(zip(times, range(5, 10), strict=True))}
    found = [(start[5:16], end[5:16], label) for _, start, end, label in rows(open_study(study).segments)]
    assert found == [(times[0], times[2], "joy"), (times[3], times[4], "sad")]


@pytest.mark.parametrize(
    ("files", "toml", "message"),
    [
        ({"ill/1.csv": HEART, "well/1.csv": HEART}, source("*/{person}.csv", "recordings"), "would both be of '1'"),
        ({"ill_1.csv": HEART, "well_1.csv": HEART}, source("*_{person}.csv", "recordings"), "would both be of '1'"),
        (TWO, source("*/heart.csv", "recordings"), r"no column 'person'.*put \{person\}"),
        (
            {"a1.csv": HEART, "b1.csv": HEART},
            source("{person}.csv", "recordings", 'id_like = "p1"'),
            "would both be p1",
        ),
        (
            {"p1.csv": "user,date,mood\na,2024-03-01,1\nb,2024-03-01,2\n"},
            source("{person}.csv", "reports"),
            "several people",
        ),
        (TWO, source("{person}/hart.csv", "recordings"), "No file in .* fits '{person}/hart.csv'"),
        (TWO, source("../{person}.csv", "recordings"), "within the data's folder"),
        (TWO, source("{person/*.csv", "recordings"), "one name between each pair of braces"),
        (TWO, '[[sources]]\ntable = "reports"', "Give each source its files"),
    ],
)
def test_people_are_never_merged_and_mistakes_are_named(tmp_path, files, toml, message):
    with pytest.raises(DiurnaError, match=message):
        open_study(lay_out(tmp_path, files, toml))


def test_waves_of_one_person_are_joined_when_the_pattern_says_so(tmp_path):
    files = {"2023/p1.csv": HEART, "2024/p1.csv": HEART.replace("03-01", "03-02")}
    assert len(samples(lay_out(tmp_path, files, source("{part}/{person}.csv", "recordings")))["p1", "hr_bpm"]) == 4


def test_whoever_and_whatever_is_left_over_is_named(tmp_path):
    files = TWO | {"p1/gps.csv": "", "p2/gps.csv": "", "p1/a.jpg": "", "README.txt": "", "old/x.csv": ""}
    files |= {
        "reports.csv": "person,date,mood\np1,2024-03-01,2\n",
        "recordings/all.csv": "person,time,x\nP-02,2024-03-01,1\n",
    }
    study = lay_out(tmp_path, files, 'ignore_files = "*.jpg"\n' + source("{person}/heart.csv", "recordings"))
    text = inspection_text(diurna.inspect(study))
    assert "p2: 1 person noted: has recordings, and is in no table" in text
    assert "p2: 1 id noted: may be another spelling of 'P-02'" in text
    assert [line.split(":")[0].strip() for line in text.splitlines() if "is not read" in line] == [
        "old",
        "p1/gps.csv and its like",
    ]
    summary = diurna.extract_features(study).summary()
    assert "With recordings, but in no table: P-02 and p2." in summary
    assert "The id 'p2' may be another spelling of 'P-02', and is kept apart." in summary


def test_ignored_files_are_left_out_of_a_persons_folder(tmp_path):
    files = {"p1/heart.csv": HEART, "p1/old/light.csv": "time,light\n2024-03-01,1\n", "test/heart.csv": HEART}
    assert list(samples(lay_out(tmp_path, files, 'ignore_files = ["old", "test/"]\n' + OWN_FOLDERS))) == [
        ("p1", "hr_bpm")
    ]


def test_nothing_is_written_into_the_data_folder(tmp_path, monkeypatch):
    study = lay_out(tmp_path, TWO | {"assessments.csv": "person,phq9,item9\np1,9,1\n"}, OWN_FOLDERS)
    out = tmp_path / "data" / "results"
    for command in (diurna.run, diurna.extract_features, lambda *paths: diurna.predict("model", *paths)):
        with pytest.raises(DiurnaError, match="never writes into its input"):
            command(study, out)
    monkeypatch.setenv("DIURNA_CACHE", str(out))
    with pytest.raises(DiurnaError, match="lies inside the study"):
        diurna.inspect(study)
    assert not out.exists()


def test_a_folder_given_with_the_command_starts_from_where_it_runs(tmp_path, monkeypatch):
    study = lay_out(tmp_path / "settings", TWO, OWN_FOLDERS)
    lay_out(tmp_path, {"p3/heart.csv": HEART})
    monkeypatch.chdir(tmp_path)
    assert open_study(study, {"folder": "data"}).people.index.tolist() == ["p3"]
