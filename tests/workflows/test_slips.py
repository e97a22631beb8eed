"""Slips that a newcomer makes in laying out a study. None may change a result in silence."""

import errno
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import diurna
from diurna.core.quality import Cause
from diurna.readers.source import Source
from diurna.readers.tables.files import read_blocks
from diurna.report.inspection import inspection_text
from diurna.settings.study import SourceSettings
from diurna.workflows.predict import parse_date
from tests.studies import features_of, random_day, series, write_study


def hourly_steps(seed, start="2024-03-01", days=5, heading="steps"):
    return series(start, 24 * days, "h", **{heading: np.random.default_rng(seed).integers(1, 900, 24 * days)})


def ratings(people, start="2024-03-01", days=5):
    rows = pd.DataFrame({"person": people}).merge(pd.DataFrame({"date": pd.date_range(start, periods=days)}), "cross")
    return rows.assign(mood=np.random.default_rng(0).integers(0, 10, len(rows)))


def noted(features, cause):
    return features.quality.query("reason == @cause").set_index("person")["count"].to_dict()


@pytest.mark.parametrize("place", ["a/steps.csv", "everyone.csv"])
@pytest.mark.parametrize("later", [["time", "person", "hr_bpm", "steps"], ["time", "person", "activity", "hr_bpm"]])
def test_files_that_were_joined_under_other_headings_are_refused(tmp_path, place, later):
    table = hourly_steps(0).assign(person="a", hr_bpm=70, activity=5)
    first = ["time", "person", "steps", "hr_bpm"]
    study = write_study(tmp_path, {place: table, "b/steps.csv": hourly_steps(1)})
    file = study / "recordings" / place
    file.write_text(table[:50][first].to_csv(index=False) + table[50:][later].to_csv(index=False))
    [problem] = [own for own in diurna.inspect(study)["problems"] if own["action"] == "dropped"]
    assert "row 52: the headings start again" in problem["reason"]

    file.write_text(table[:50][first].to_csv(index=False) + table[50:][first].to_csv(index=False))
    assert features_of(study).days.query("person == 'a'")["steps_sum"].sum() == pytest.approx(table["steps"].sum())


def save_rows(file, rows):
    table = pd.DataFrame([row.split(",") for row in rows])
    (table.to_excel if file.suffix == ".xlsx" else table.to_csv)(file, index=False, header=False)
    return file


STEPS = [hour * 7 % 24 for hour in range(24)]
HOURS = ["time,steps,hr_bpm", *(f"2024-03-01 {hour:02}:00,{steps},70" for hour, steps in enumerate(STEPS))]


@pytest.mark.parametrize("name", ["day.csv", "day.xlsx"])
@pytest.mark.parametrize(
    "rows",
    [
        [*HOURS, "Columns:,time,steps"],
        [*HOURS, "Legend,,", "steps,hr_bpm,", "per hour,0 = not worn,", "Exported 2024-03-02,,"],
        [*HOURS, "Summary,hr_bpm,steps", "mean,70,11.5", "Exported,,"],
        [*HOURS, "time,hr_bpm,", "on the local clock,beats a minute,"],
        [*HOURS[:9], "steps,hr_bpm,are from the watch", *HOURS[9:]],
    ],
    ids=["last row", "legend", "totals", "with the time", "between the rows"],
)
def test_a_legend_that_repeats_headings_is_no_second_table(tmp_path, name, rows):
    read = diurna.read(save_rows(tmp_path / name, rows))
    assert (read["steps"].values.tolist(), read["hr_bpm"].values.tolist()) == (STEPS, [70] * 24)


def test_nor_in_files_that_were_joined_with_their_legends(tmp_path):
    rows = [*HOURS[:9], "Units of,hr_bpm,steps", HOURS[0], *HOURS[9:], "Units of,hr_bpm,steps"]
    assert diurna.read(save_rows(tmp_path / "day.csv", rows))["steps"].values.tolist() == STEPS


@pytest.mark.parametrize(
    "later",
    [
        ["time,hr_bpm,steps", "2024-03-02 00:00,70,5"],
        ["time,hr_bpm,note", "clock,bpm,text", "March 2 2024 9:00 AM,70,fine"],
        ["time,hr_bpm,", "1709337600,70,"],
        ["time,hr_bpm,", "02/03/2024 09:00,70,"],
        ["Zeit,hr_bpm,steps", "2024-03-02 00:00,70,5"],
        ["place,time,steps", "home,2024-03-02 00:00,5"],
        ["hr_bpm,Zeit,steps", ",2024-03-02 00:00,5"],
        ["steps,hr_bpm,", "5,70,"],
    ],
    ids=lambda rows: rows[-1],
)
def test_one_row_of_data_under_other_headings_is_a_second_table(tmp_path, later):
    with pytest.raises(diurna.DiurnaError, match="row 26: the headings start again"):
        diurna.read(save_rows(tmp_path / "day.csv", [*HOURS, *later]))


def test_and_so_it_is_wherever_a_long_table_is_cut_into_blocks(tmp_path):
    file = save_rows(tmp_path / "day.csv", [*HOURS, "time,hr_bpm,", "2024-03-02 00:00,70,"])
    for characters in range(100, 600, 7):
        blocks = read_blocks(Source(file, file.name), ["time", "steps", "hr_bpm"], SourceSettings(), characters)
        assert [row for block in blocks for row in block.broken_rows][:1] == [26], characters


def test_a_legend_under_ratings_is_a_footnote(tmp_path):
    study = write_study(tmp_path, {"a/steps.csv": hourly_steps(0)})
    legend = "Legend,,\ndate,mood,\nof the evening,higher is better,\n"
    (study / "reports.csv").write_text(ratings(["a"], days=9).to_csv(index=False) + legend)
    assert len(diurna.open_study(study).reports) == 9


def test_so_are_tables_of_ratings(tmp_path):
    study, rows = write_study(tmp_path, {"a/steps.csv": hourly_steps(0)}), ratings(["a"], days=9)
    later = rows[5:][["person", "mood", "date"]]
    (study / "reports.csv").write_text(rows[:5].to_csv(index=False) + later.to_csv(index=False))
    with pytest.raises(diurna.DiurnaError, match="row 7: the headings start again"):
        diurna.open_study(study)


def test_an_answer_about_self_harm_is_listed_under_other_headings_too(tmp_path):
    study, items = write_study(tmp_path, {"a/steps.csv": hourly_steps(0)}), [f"phq9_{item}" for item in range(1, 10)]
    rows = ratings(["a", "b"], days=3)[["person", "date"]].assign(**dict.fromkeys(items, 0))
    later = rows[5:].assign(phq9_9=2)[["person", "date", *items[::-1]]]
    (study / "assessments.csv").write_text(rows[:5].to_csv(index=False) + later.to_csv(index=False))
    assert "may have shifted" in diurna.read_item9(study).set_index("person").loc["b", "doubt"]


def test_and_beside_a_folder_that_may_not_be_read(tmp_path, monkeypatch):
    answers = ratings(["a"], days=1)[["date"]].assign(phq9_9=2)
    toml = '[[sources]]\nfiles = "recordings/{person}/phq.csv"\ntable = "assessments"'
    study = write_study(tmp_path, {"a/phq.csv": answers, "a/locked/steps.csv": hourly_steps(0)}, toml)
    scandir = os.scandir

    def refusing(path):
        if Path(path).name == "locked":
            raise PermissionError(errno.EACCES, "Permission denied", str(path))
        return scandir(path)

    monkeypatch.setattr(os, "scandir", refusing)
    assert diurna.read_item9(study)[["person", "item9"]].to_numpy().tolist() == [["a", 2]]


def test_dates_that_a_spreadsheet_has_half_converted_are_refused(tmp_path):
    study, rows = write_study(tmp_path, {"a/steps.csv": hourly_steps(0)}), ratings(["a"], days=25)

    def save(up_to_the_12th):
        dates = [day.strftime(up_to_the_12th if day.day <= 12 else "%d/%m/%Y") for day in rows["date"]]
        rows.assign(date=dates).to_csv(study / "reports.csv", index=False)

    save("%Y-%d-%m")
    with pytest.raises(diurna.DiurnaError, match=r"row 2: date is '2024-01-03', .* swapped day and month"):
        diurna.open_study(study)
    save("%Y-%m-%d")
    assert diurna.open_study(study).reports["date"].tolist() == rows["date"].tolist()


@pytest.mark.parametrize(
    ("table", "line", "cure"),
    [
        ("[columns]", 'timezone = "Asia/Tokyo"', "at the top"),
        ("[columns]", 'date_order = "dmy"', "at the top"),
        ("[columns]", 'missing = ["-99"]', "at the top"),
        ("[words]", "day_ends_hour = 0", "at the top"),
        ("[words]", "simulated = true", "at the top"),
        ("[tables.reports.words]", "seed = 3", "at the top"),
        ("[tables.reports.columns]", 'decimal = ","', r"above the heading \[tables.reports.columns\]"),
        (
            '[[sources]]\nfiles = "*.csv"\n[sources.columns]',
            'table = "reports"',
            r"above the heading \[sources.columns",
        ),
    ],
)
def test_a_setting_that_has_fallen_among_the_columns_or_words_is_refused(tmp_path, table, line, cure):
    study = write_study(tmp_path, {"a/steps.csv": hourly_steps(0)})
    (study / "study.toml").write_text(f"{table}\n{line}\n")
    with pytest.raises(diurna.DiurnaError, match=f"{line.split()[0]} is a setting, but stands among .*{cure}"):
        diurna.open_study(study)


def test_columns_and_words_may_have_the_names_of_settings(tmp_path):
    study = write_study(tmp_path, {"a/steps.csv": hourly_steps(0)})
    (study / "people.csv").write_text("person,tz,Job\na,Asia/Tokyo,nurse\n")
    (study / "study.toml").write_text('[columns]\ntimezone = "tz"\ntitle = "Job"\n[words]\nmissing = -1\n')
    assert diurna.open_study(study).people.loc["a", ["timezone", "title"]].tolist() == ["Asia/Tokyo", "nurse"]


def test_a_row_of_totals_is_no_second_person(tmp_path):
    table = hourly_steps(0).assign(person="a")[["person", "time", "steps"]]
    study = write_study(tmp_path, {"a/steps.csv": table})
    (study / "recordings/a/steps.csv").write_text(f"{table.to_csv(index=False)}Total,,{table['steps'].sum()}\n")
    assert features_of(study).days["steps_sum"].sum() == pytest.approx(table["steps"].sum())


@pytest.mark.parametrize(("date", "time"), [("date", ""), ("date", "10:00"), ("Day", "10:00")])
def test_a_second_person_is_seen_where_their_rows_have_a_date_and_no_time(tmp_path, date, time):
    (tmp_path / "a").mkdir()
    (tmp_path / "a/diary.csv").write_text(f"person,{date},time,stress\na,2024-03-01,{time},1\nb,2024-03-01,,5\n")
    source = {"files": "{person}/diary.csv", "table": "reports", "columns": {"date": date}}
    with pytest.raises(diurna.DiurnaError, match="holds several people"):
        diurna.open_study(tmp_path, {"sources": [source]})


def test_parts_of_the_date_and_row_numbers_are_no_ratings(tmp_path):
    study, rows = write_study(tmp_path, {"a/steps.csv": hourly_steps(0)}), ratings(["a"], days=12)
    rows = rows.assign(X=range(12), weekday=rows["date"].dt.day_of_week, year=2024, **{"...1": range(12)})
    rows.to_csv(study / "reports.csv", index=False)
    assert list(diurna.open_study(study).ratings) == ["mood"]
    assert list(diurna.open_study(study, {"columns": {"weekday": "weekday"}}).ratings) == ["mood", "weekday"]
    rows.assign(X=np.linspace(0, 1, 12)).to_csv(study / "reports.csv", index=False)
    assert list(diurna.open_study(study).ratings) == ["mood", "x"]


@pytest.mark.parametrize(("third", "group"), [("south/c", "*"), ("c/watch", "north")])
def test_a_sites_folder_is_not_taken_for_a_person(tmp_path, third, group):
    files = {f"{folder}/steps.csv": hourly_steps(seed) for seed, folder in enumerate(["north/a", "north/b", third])}
    study = write_study(tmp_path, files)
    ratings(["a", "b", "c"]).to_csv(study / "reports.csv", index=False)
    with pytest.raises(diurna.DiurnaError, match="recordings/north would be one person, but holds a and b") as error:
        diurna.open_study(study)
    pattern = f"recordings/{group}/{{person}}/**"
    assert pattern in str(error.value)
    assert sorted(diurna.open_study(study, {"sources": [{"files": pattern}]}).recordings) == ["a", "b", "c"]


@pytest.mark.parametrize("place", ["{person}", "*"])
def test_a_folder_with_only_a_persons_own_tables_is_still_a_person(tmp_path, place):
    files = {f"{person}/phq.csv": ratings([person], days=1).rename(columns={"mood": "phq9"}) for person in "ab"}
    toml = f'[[sources]]\nfiles = "recordings/{place}/phq.csv"\ntable = "assessments"'
    study = write_study(tmp_path, files | {"a/steps.csv": hourly_steps(0)}, toml)
    ratings(["a", "b"], days=1).to_csv(study / "reports.csv", index=False)
    assert diurna.open_study(study).reports["person"].tolist() == ["a", "b"]


def test_a_sites_folder_with_only_its_peoples_tables_is_none(tmp_path):
    files = {f"north/{person}/mood.csv": ratings([person]).drop(columns="person") for person in "bc"}
    toml = '[[sources]]\nfiles = "recordings/north/{person}/mood.csv"\ntable = "reports"'
    study = write_study(tmp_path, files | {"a/steps.csv": hourly_steps(0)}, toml)
    assert list(diurna.open_study(study).people.index) == ["a", "b", "c"]


def test_numbered_files_are_not_taken_for_people(tmp_path):
    study = write_study(tmp_path, {f"{person}/{week}.csv": hourly_steps(0) for person in "34" for week in "123"})
    ratings(["1", "2", "3"]).to_csv(study / "reports.csv", index=False)
    assert list(diurna.open_study(study).recordings) == ["3", "4"]


def test_a_file_for_each_person_gets_the_source_that_reads_it(tmp_path):
    study = write_study(tmp_path, {"a.csv": hourly_steps(0), "b.csv": hourly_steps(1)})
    with pytest.raises(diurna.DiurnaError, match=r'files = "recordings/\{person\}\.csv"'):
        diurna.open_study(study)
    assert list(diurna.open_study(study, {"sources": [{"files": "recordings/{person}.csv"}]}).recordings) == ["a", "b"]


def test_a_capital_or_a_space_in_a_folders_name_does_no_harm(tmp_path):
    study = write_study(tmp_path, {"a /steps.csv": hourly_steps(0)})
    ratings(["a"]).to_csv(study / "reports.csv", index=False)
    (study / "recordings").rename(study / "Recordings")
    [person] = diurna.inspect(study)["people"].values()
    assert person["days"] == 5


def test_recordings_that_two_people_share_are_named(tmp_path):
    files = {"a/1.csv": hourly_steps(0), "b/1.csv": hourly_steps(0, days=4), "c/1.csv": hourly_steps(1)}
    features = features_of(write_study(tmp_path, files | {"b/2.csv": random_day("2024-03-06", 2)}))
    assert noted(features, Cause.SAME_AS_ANOTHER) == {"a": 4, "b": 4}
    assert "same recordings as someone else: a and b." in diurna.extract_features(tmp_path).summary()[-1]


def test_coarse_readings_that_agree_by_chance_are_no_copy(tmp_path):
    readings = np.random.default_rng(0).choice([96, 97, 98], (8, 24 * 40), p=[0.02, 0.96, 0.02])
    files = {f"p{n}/1.csv": series("2024-03-01", len(own), "h", spo2_pct=own) for n, own in enumerate(readings)}
    files |= {f"{person}/1.csv": hourly_steps(0, days=1) for person in "ab"}
    assert noted(features_of(write_study(tmp_path, files)), Cause.SAME_AS_ANOTHER) == {"a": 1, "b": 1}


@pytest.mark.parametrize(
    ("levels", "days", "hours"), [([96, 97], 1, 1), ([0, 37, 1000], 1, 3), ([1, 2, 3, 4, 5], 1, 6), ([0, 1], 3, 3)]
)
def test_nor_are_short_recordings_of_few_values(tmp_path, levels, days, hours):
    # These two agree as, among enough people, some two will.
    readings, step = np.random.default_rng(1).choice(levels, days * 24 // hours), f"{hours}h"
    files = {f"{person}/1.csv": series("2024-03-01", len(readings), step, level=readings) for person in "ab"}
    assert noted(features_of(write_study(tmp_path, files)), Cause.SAME_AS_ANOTHER) == {}


def test_nor_are_they_in_a_unit_that_makes_them_look_fine(tmp_path):
    readings = np.random.default_rng(0).integers(1, 4, (40, 4)) * 1.609344
    files = {f"p{n}/1.csv": series("2024-03-01 10:00", 4, "h", range_km=own) for n, own in enumerate(readings)}
    assert len(np.unique(readings, axis=0)) < 40
    assert noted(features_of(write_study(tmp_path, files)), Cause.SAME_AS_ANOTHER) == {}


@pytest.mark.parametrize("owners", [[0, 0], [0, 0, *range(1, 14)]], ids=["alone", "among others"])
def test_a_copy_of_half_an_hour_in_the_laboratory_is_named(tmp_path, owners):
    def session(seed):
        temp_c, eda_us = np.random.default_rng(seed).normal([33, 2], 0.1, (7200, 2)).T
        return series("2024-03-01 11:00", 7200, "250ms", temp_c=temp_c.round(2), eda_us=eda_us.round(6))

    study = write_study(tmp_path, {f"p{n}/1.csv": session(seed) for n, seed in enumerate(owners)})
    assert noted(features_of(study), Cause.SAME_AS_ANOTHER) == {"p0": 1, "p1": 1}


def test_a_long_copy_is_named_however_coarse_and_however_many_have_it(tmp_path):
    readings = np.random.default_rng(0).choice([96, 97, 98], (4, 24 * 30), p=[0.05, 0.9, 0.05])
    owners = dict(zip("abcdef", readings[[0, 1, 0, 2, 0, 3]], strict=True))
    files = {f"{name}/1.csv": series("2024-03-01", len(own), "h", spo2_pct=own) for name, own in owners.items()}
    assert set(noted(features_of(write_study(tmp_path, files)), Cause.SAME_AS_ANOTHER)) == set("ace")


def test_ratings_of_another_year_say_nothing_against_the_sensors(tmp_path):
    study = write_study(tmp_path, {f"{person}/1.csv": hourly_steps(seed, days=20) for seed, person in enumerate("ab")})
    ratings(["a", "b"], "2023-03-01", days=20).to_csv(study / "reports.csv", index=False)
    features = features_of(study, {"forecast": {"features": "crafted"}})
    assert noted(features, Cause.RATED_AT_ANOTHER_TIME) == {"a": 1, "b": 1}
    assert diurna.run_forecast(features).gains("mood")["no_sensors"].outcome == "no_data"

    ratings(["a", "b"], days=20).assign(mood=5).to_csv(study / "reports.csv", index=False)
    result = diurna.run_forecast(features_of(study, {"forecast": {"features": "crafted"}}))
    assert "too few answers to tell" in result.summary()[1]


def test_a_date_with_a_zone_is_the_date_that_it_shows():
    assert parse_date(pd.Timestamp("2024-03-01 23:30", tz="America/Chicago")) == pd.Timestamp("2024-03-01")


@pytest.mark.parametrize("date", ["3024-03-01", "", "1/3/2024"])
def test_a_slip_in_a_date_is_named(date):
    with pytest.raises(diurna.DiurnaError, match="is no date"):
        parse_date(date)


@pytest.mark.parametrize(
    "name",
    [
        "build_features",
        "run_associations",
        "run_forecast",
        "run_affect",
        "run_screen",
        "hourly_series",
        "daily_measures",
    ],
)
def test_a_path_in_place_of_an_earlier_steps_result_gets_that_step(name):
    with pytest.raises(diurna.DiurnaError, match=r"in place of the str\. Give diurna.*open_study\(path\)"):
        getattr(diurna, name)("my_study")


def test_a_known_channel_under_another_name_gets_the_line_that_maps_it(tmp_path):
    table = hourly_steps(0, heading="Step Count")
    study = write_study(tmp_path, {"a/1.csv": table, "b/1.csv": hourly_steps(1).assign(total_steps=9)})
    _, sentence = diurna.extract_features(study).summary()
    assert 'write steps = "step count" under [columns]' in sentence
    assert 'steps = "step count"' in inspection_text(diurna.inspect(study))
    days = features_of(study, {"columns": {"steps": "step count"}}).days.query("person == 'a'")
    assert days["steps_sum"].sum() == pytest.approx(table["Step Count"].sum())


def test_the_summary_names_channels_with_one_value_a_day(tmp_path):
    study = write_study(tmp_path, {"a/1.csv": hourly_steps(0), "a/2.csv": series("2024-03-01", 5, "D", naps=range(5))})
    assert "Channels: naps, steps." in diurna.extract_features(study).summary()[0]


def test_inspecting_a_part_of_a_study_says_what_it_is(tmp_path):
    study = write_study(tmp_path, {"p01/steps.csv": hourly_steps(0), "p02/steps.csv": hourly_steps(1)})
    ratings(["p01", "p02"]).to_csv(study / "reports.csv", index=False)
    assert diurna.inspect(study / "recordings")["problems"][0]["reason"].startswith("seems to hold 2 people")
    with pytest.raises(diurna.DiurnaError, match="name the study's folder"):
        diurna.inspect(study / "reports.csv")
    hourly_steps(0).to_csv(study / "recordings/p01/segments.csv", index=False)
    assert list(diurna.inspect(study / "recordings/p01/segments.csv")["channels"]) == ["steps"]
    (study / "recordings").rename(study / "data")
    with pytest.raises(diurna.DiurnaError, match="has no recordings/ folder"):
        diurna.inspect(study)


def test_a_path_may_start_at_the_home_folder(tmp_path, monkeypatch):
    write_study(tmp_path / "home/study", {"a/steps.csv": hourly_steps(0)})
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    diurna.extract_features("~/study", "~/out")
    assert len(pd.read_parquet(tmp_path / "home/out/days.parquet")) == 5
    assert len(diurna.read("~/study/recordings/a")["steps"]) == 120
    assert not Path("~").exists()
    with pytest.raises(diurna.DiurnaError, match="in place of the dict"):
        diurna.extract_features("~/study", {"seed": 1})


def test_a_folder_whose_name_starts_with_a_tilde_need_be_no_home(tmp_path, monkeypatch):
    write_study(tmp_path / "~draft", {"a/steps.csv": hourly_steps(0)})
    (tmp_path / "own.toml").write_text('folder = "~draft"')
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DIURNA_CACHE", "~cached")
    for settings in ({}, {"folder": "~draft"}):
        assert len(diurna.extract_features("own.toml", settings=settings).days) == 5
    assert (tmp_path / "~cached").is_dir()


@pytest.mark.parametrize("kind", [dict, diurna.Settings])
def test_the_settings_of_one_task_leave_the_rest_of_the_studys_as_they_are(tmp_path, kind):
    study = write_study(tmp_path, {"a/1.csv": random_day("2024-03-01", 0)}, 'timezone = "UTC"\nscreen.first_hour = 10')
    features = features_of(study)
    assert diurna.hourly_series(features)["hour"].tolist() == list(range(10, 24))
    assert diurna.hourly_series(features, kind(screen={"last_hour": 22}))["hour"].tolist() == list(range(10, 22))


def test_segments_in_the_wrong_zone_are_found_before_the_run(tmp_path):
    study = write_study(tmp_path, {"a/1.csv": series("2024-03-01 09:00", 60, temp_c=np.linspace(32, 34, 60))})
    rows = [f"a,2024-03-01 {start},2024-03-01 {end},rest" for start, end in [("08:55", "09:05"), ("15:10", "15:20")]]
    (study / "segments.csv").write_text("\n".join(["person,start,end,label", *rows]))
    assert "a: 1 segment noted: lies outside the person's recordings" in inspection_text(diurna.inspect(study))


def test_a_lost_file_is_listed_before_any_number_of_small_repairs(tmp_path):
    files = {f"a/{day}.csv": series(f"2024-03-{day}", 9, hr_bpm=[*range(60, 68), 999]) for day in range(10, 31)}
    study = write_study(tmp_path, files | {name.replace("a/", "b/"): table for name, table in files.items()})
    (study / "recordings/b/last.csv").write_text("steps\nmany")
    assert "Problems:\n  recordings/b/last.csv: 1 file dropped" in inspection_text(diurna.inspect(study))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_settings_are_read_as_a_shell_or_an_editor_on_windows_saves_them(tmp_path, encoding):
    study = write_study(tmp_path, {"a/steps.csv": hourly_steps(0)})
    content = '\ufefftitle = "Zürich"\r\ntimezone = "Europe/Zurich"\r\n'.encode(encoding)
    (study / "study.toml").write_bytes(content)
    settings = diurna.open_study(study).settings
    assert (settings.title, settings.timezone) == ("Zürich", "Europe/Zurich")

    (study / "study.toml").write_bytes(content + b"\xff")
    with pytest.raises(diurna.DiurnaError, match="is not valid TOML"):
        diurna.open_study(study)
