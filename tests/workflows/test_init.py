"""Drafts for made-up studies that are laid out as published ones are. Each draft is then read as it stands."""

import json
import tomllib

import numpy as np
import pandas as pd
import pytest

import diurna
from diurna.cli import app
from diurna.core.errors import DiurnaError
from tests.studies import series
from tests.study.laid_out import lay_out, rows, samples

DAYS = pd.date_range("2024-03-01", periods=6)
UNIX = 1709287200


def drafted(tmp_path, files):
    """The draft's path, once its question on the zone is answered, and its text."""
    lay_out(tmp_path, files)
    text = diurna.init(tmp_path / "data")
    (tmp_path / "study.toml").write_text(text.replace('# timezone = "America/Chicago"', 'timezone = "UTC"'), "utf-8")
    return tmp_path / "study.toml", " ".join(text.replace("\n#", "").split())


def channels(study):
    return sorted(samples(study))


def test_a_folder_for_each_person_with_json_and_a_diary(tmp_path):
    files = {
        "participant-overview.csv": "Overview\nParticipant ID,Age,Height,Gender\np01,48,195,male\np02,25,170,female\n"
    }
    for person in ("p01", "p02"):
        beats = [
            {"dateTime": f"2024-03-01 00:00:{s:02}", "value": {"bpm": 54 + s, "confidence": 3}} for s in (5, 10, 20)
        ]
        steps = [{"dateTime": f"2024-03-01 00:0{m}:00", "value": str(9 - m)} for m in range(3)]
        diary = {"effective_time_frame": DAYS.strftime("%Y-%m-%dT08:31:40.751Z"), "fatigue": 3, "mood": [1, 2, 3] * 2}
        files |= {
            f"{person}/fitbit/heart_rate.json": json.dumps(beats),
            f"{person}/fitbit/steps.json": json.dumps(steps),
            f"{person}/pmsys/wellness.csv": pd.DataFrame(diary).assign(soreness_area="[]"),
            f"{person}/food-images/IMG_{person[1:]}17.jpeg": "?",
        }
    study, text = drafted(tmp_path, files)
    opened = diurna.open_study(study)
    assert channels(study) == [(person, channel) for person in ("p01", "p02") for channel in ("hr_bpm", "steps")]
    assert (list(opened.ratings), len(opened.reports)) == (["fatigue", "mood"], 12)
    assert rows(opened.people) == [("male", "48.0"), ("female", "25.0")]
    assert not any("is not read" in problem["reason"] for problem in diurna.inspect(study)["problems"])
    assert "QUESTION: Where did the study take place?" in text


def test_a_folder_for_each_sensor_with_a_file_for_each_person(tmp_path):
    items = [f"phq{n}" for n in range(1, 10)]
    answers = [
        [person, visit, 0, *[answer] * 8] for person in ("u00", "u01") for visit, answer in [("pre", 0), ("post", 1)]
    ]
    files = {"survey/PHQ-9.csv": pd.DataFrame(answers, columns=["uid", "type", *items])}
    for person in ("u00", "u01", "u02"):
        stress = [{"level": str(1 + n % 3), "resp_time": UNIX + 86_400 * n} for n in range(4)]
        files |= {
            f"sensing/activity/activity_{person}.csv": f"timestamp, activity inference\n{UNIX},0\n{UNIX + 3},1\n",
            f"sensing/audio/audio_{person}.csv": f"timestamp, audio inference\n{UNIX},0\n{UNIX + 3},1\n",
            f"sensing/talk/talk_{person}.csv": f"start_timestamp, end_timestamp\n{UNIX},{UNIX + 120}\n",
            f"EMA/response/Stress/Stress_{person}.json": json.dumps(stress),
        }
    study, text = drafted(tmp_path, files)
    opened = diurna.open_study(study)
    assert opened.people.index.tolist() == ["u00", "u01", "u02"]
    assert (list(opened.ratings), len(opened.reports)) == (["stress"], 12)
    assert opened.assessments["phq9"].tolist() == [8, 8]
    assert {channel for _, channel in channels(study)} == {"activity inference", "audio inference", "talk"}
    assert "QUESTION: Which of pre and post" in text


def test_a_folder_for_each_wave_with_everyone_in_each_table(tmp_path):
    files = {}
    for wave in (1, 2):
        days = pd.DataFrame([(f"INS-W_{wave}0{n}", day) for n in (1, 2) for day in DAYS], columns=["pid", "date"])
        files |= {
            f"INS-W_{wave}/FeatureData/sleep.csv": days.assign(
                **{"f_slp:sumdurationasleep:allday": np.arange(12) + 400}
            ),
            f"INS-W_{wave}/SurveyData/ema.csv": days.assign(negative_affect_EMA=np.arange(12) % 5),
            f"INS-W_{wave}/SurveyData/dep_endterm.csv": days[5::6].assign(BDI2=[4, 25], dep=[False, True]),
        }
    study, _ = drafted(tmp_path, files)
    opened = diurna.open_study(study)
    assert opened.people.index.tolist() == ["INS-W_101", "INS-W_102", "INS-W_201", "INS-W_202"]
    assert (len(opened.reports), len(channels(study))) == (24, 4)
    assert opened.assessments[["bdi2", "case"]].to_numpy().tolist() == [[4, 0], [25, 1]] * 2


@pytest.mark.parametrize("name", ["{group}_{number}.csv", "{number}.csv", "{number}/actigraphy.csv"])
def test_patients_and_controls_who_are_numbered_alike_stay_apart(tmp_path, name):
    minutes = series("2024-03-01", 3, activity=[0, 5, 9])
    files = {
        f"{group}/{name.format(group=group, number=n)}": minutes for group in ("patient", "control") for n in (1, 2)
    }
    study, text = drafted(
        tmp_path, files | {"patients_info.csv": "number,gender,age\npatient_1,M,40-44\npatient_2,F,25-29\n"}
    )
    opened = diurna.open_study(study)
    cases = opened.assessments.set_index("person")["case"].to_dict()
    assert cases == {"control_1": 0, "control_2": 0, "patient_1": 1, "patient_2": 1}
    assert [person for person, _ in channels(study)] == list(cases)
    assert opened.people["age"].dropna().tolist() == [42, 27]
    assert "QUESTION: Do these folders say who is a case" in text


def test_a_file_of_beats_for_each_block(tmp_path):
    files = {f"s{n}/{label}/beats.tsv": "10\n210\n420\n620\n" for n in (1, 2) for label in ("maths", "sitting")}
    study, _ = drafted(tmp_path, files)
    study.write_text(study.read_text().replace("every_s = 1", "every_s = 0.004"))
    assert diurna.open_study(study).segments["label"].tolist() == ["maths", "sitting"] * 2
    assert list(samples(study)["s1", "rr_ms"].values())[:2] == pytest.approx([800, 840])


def test_a_night_is_moved_only_on_evidence_and_is_a_question_either_way(tmp_path):
    table = pd.DataFrame({"id": "a", "date": DAYS, "mood": [1, 2, 3] * 2, "sleep_minutes": np.arange(6) + 400})
    _, text = drafted(tmp_path, {"days.csv": table})
    assert "If it followed, list sleep_minutes under `next_day`" in text
    study, text = drafted(tmp_path, {"days.csv": table.assign(wake_time=DAYS + pd.Timedelta(hours=31))})
    assert "QUESTION: Does a row's night follow its date?" in text
    assert samples(study)["a", "sleep_minutes"]["03-02 00:00"] == 400


def test_names_in_the_data_stay_text(tmp_path):
    heading = 'x"\n[[sources]]\\'
    drafted(
        tmp_path,
        {
            "a{b}\n.csv": pd.DataFrame({heading: [1], "y": [2]}),
            "ok.csv": "person,time,é\na,2024-03-01,1\na,2024-03-02,2\n",
        },
    )
    assert [source["files"] for source in tomllib.loads(diurna.init(tmp_path / "data"))["sources"]] == ["ok.csv"]


def test_the_command_prints_the_draft_and_refuses_an_empty_folder(tmp_path, capfd):
    with pytest.raises(DiurnaError, match="holds no files"):
        diurna.init(tmp_path)
    lay_out(tmp_path, {"p1/a.csv": "time,steps\n2024-03-01,5\n", "p2/a.csv": "time,steps\n2024-03-01,5\n"})
    app(["init", str(tmp_path / "data")], standalone_mode=False)
    assert tomllib.loads(capfd.readouterr().out)["sources"][0]["files"] == "{person}/a.csv"


@pytest.mark.parametrize("groups", [("HC", "MDD"), ("BD", "MDD")])
def test_groups_that_are_numbered_alike_in_one_folder_stay_apart(tmp_path, groups):
    people = [f"{group}_0{n}" for group in groups for n in (1, 2)]
    study, text = drafted(tmp_path, {f"{one}_steps.csv": series("2024-03-01", 3, steps=[0, 5, 9]) for one in people})
    assert channels(study) == [(person, "steps") for person in people]
    assert "QUESTION: Is the word before the number part of the id?" in text


@pytest.mark.parametrize(
    ("name", "is_asked"),
    [("{}_0{}.csv", True), ("{}/0{}/steps.csv", True), ("P{}_day{}.csv", False), ("P{}/2024-03-0{}/a.csv", False)],
)
def test_files_under_one_id_are_a_question_unless_a_time_tells_them_apart(tmp_path, name, is_asked):
    files = {name.format(a, b): series(f"2024-03-0{b}", 3, steps=[0, 5, 9]) for a in (1, 2) for b in (1, 2)}
    assert ("both of" in drafted(tmp_path, files)[1]) == is_asked


def test_ids_in_paths_that_are_spelt_in_two_ways_are_matched_as_a_question(tmp_path):
    files = {f"fitbit/P0{n}.csv": series("2024-03-01", 3, steps=[0, 5, 9]) for n in (1, 2)}
    files |= {f"diaries/p{n}_diary.csv": pd.DataFrame({"date": DAYS, "stress": [2, 3] * 3}) for n in (1, 2)}
    study, text = drafted(tmp_path, files)
    assert diurna.open_study(study).reports["person"].unique().tolist() == ["P01", "P02"]
    assert "QUESTION: Is p1 here the person whose recordings say P01?" in text


def test_whole_numbers_that_pandas_wrote_with_a_point_are_the_same_ids(tmp_path):
    minutes = pd.concat([series("2024-03-01", 3, steps=n, hr=[60, 61, 62]).assign(pid=15.0 + n) for n in (0, 1, 2)])
    diary = pd.DataFrame({"pid": 16.0, "date": DAYS, "stress": [2, 3] * 3})
    study, _ = drafted(tmp_path, {"minutes.csv": minutes, "ages.csv": "pid,age\n15,20\n16,30\n", "diary.csv": diary})
    opened = diurna.open_study(study)
    assert opened.people["age"].fillna(0).to_dict() == {"15": 20, "16": 30, "17": 0}
    assert (opened.reports["person"].unique().tolist(), opened.in_no_table) == (["16"], ["17"])
    # Steps that do not vary within a person are still no trait.
    assert list(samples(study)["17", "steps"].values()) == [2, 2, 2]


def test_a_column_for_each_visit_and_a_row_for_each_channel(tmp_path):
    minutes = series("2024-03-01", 3, steps=[0, 5, 9], heart_rate=[60, 61, 62]).assign(pid="a")
    files = {"sensors.csv": minutes.melt(["pid", minutes.columns[0]], var_name="metric")}
    visits = pd.DataFrame({"pid": ["a"], "phq9_baseline": 4, "phq9_week6": 11})
    study, text = drafted(tmp_path, files | {"visits.csv": visits})
    assert channels(study) == [("a", "hr_bpm"), ("a", "steps")]
    assert diurna.open_study(study).assessments["phq9"].tolist() == [11]
    assert "QUESTION: Which of baseline and week6" in text
    study, _ = drafted(tmp_path, {"visits.csv": visits.assign(date_baseline="2024-03-06", date_week6="2024-04-17")})
    assert rows(diurna.open_study(study).assessments) == [("a", "2024-03-06", "4.0"), ("a", "2024-04-17", "11.0")]


@pytest.mark.parametrize(
    ("highest", "declared"),
    [(10, {"stress": {"range": [0, 10], "bad": "high"}, "mood": {"range": [1, 5]}}), (9, None), (99, None)],
)
def test_scales_are_declared_only_if_everyones_answers_fill_usual_ones(tmp_path, highest, declared):
    diary = pd.DataFrame({"date": DAYS, "mood": [1, 5] * 3})
    answers = {"p1": [0, 3], "p2": [2, 4], "p3": [3, highest]}
    study, text = drafted(tmp_path, {f"{one}/diary.csv": diary.assign(stress=own * 3) for one, own in answers.items()})
    assert tomllib.loads(study.read_text()).get("ratings") == declared
    assert "QUESTION: What is each rating's scale" in text


def test_dates_that_can_be_read_in_two_ways_are_still_dates_and_get_a_question(tmp_path):
    (tmp_path / "diary.csv").write_text("ID,Day,Mood\na,01/03/2024,4\na,02/03/2024,2\nb,01/03/2024,5\n")
    text = diurna.init(tmp_path)
    assert tomllib.loads(text)["sources"][0]["columns"]["date"] == "Day"
    assert "date_order" in text
