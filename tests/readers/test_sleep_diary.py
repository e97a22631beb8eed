import pytest

import diurna

NIGHTS = [[-0.5, 7.5], [0.5, 6.0]]


def days_of(tmp_path, text, name="diary.csv", **settings):
    (tmp_path / name).write_text(text)
    return diurna.extract_features(tmp_path / name, settings={"timezone": "Europe/Berlin", **settings}).days


def nights(days):
    return days[["sleep_onset_h", "sleep_length_h"]].dropna().to_numpy().round(6).tolist()


@pytest.mark.parametrize(
    "text",
    [
        "start,end\n2024-05-06 23:30,2024-05-07 07:00\n2024-05-08 00:30,2024-05-08 06:30\n",
        "Sleep onset;Wake time\n2024-05-06T21:30Z;2024-05-07T05:00Z\n2024-05-07T22:30Z;2024-05-08T04:30Z\n",
        "morning,bedtime,wake_up\n2024-05-07,11:30 PM,7:00 AM\n2024-05-08,12:30 AM,6:30 AM\n2024-05-09,,\n",
        "morning,bedtime,wake_up\n2024-05-07,11.30pm,7am\n2024-05-08,12.30 a.m.,6:30\n",
        "morning,bedtime,wake_up\n2024-05-07,11:30,7:00\n2024-05-08,12:30,6:30\n",
        "evening,bedtime,wake_up\n2024-05-06,11:30,7:00\n2024-05-07,12:30,6:30\n",
        "morning;bedtime;wake_time\n07.05.2024;23.30;7.00\n08.05.2024;0.30;6.30\n",
        "morning,bedtime,wake_time\n2024-05-07,23h30,7h00\n2024-05-08,0h30,6h30\n",
        "start,end\n2024-05-06 23.30,2024-05-07 7.00\n2024-05-08 00.30,2024-05-08 06.30\n",
        "night,fell_asleep,woke\n2024-05-06,23:30,07:00\n2024-05-07,00:30,06:30\n",
    ],
)
def test_a_diary_as_people_keep_it(tmp_path, text):
    assert nights(days_of(tmp_path, text)) == NIGHTS


@pytest.mark.parametrize("bedtimes", [("23.50", "22.25"), ("23.30", "22.83"), ("23.3", "22.1")])
def test_hours_that_may_be_decimal_stay_daily_values(tmp_path, bedtimes):
    days = days_of(tmp_path, "date,bedtime,wake_time\n2024-05-07,{},7\n2024-05-08,{},8\n".format(*bedtimes))
    assert days["bedtime_mean"].tolist() == list(map(float, bedtimes))


def test_times_whose_zeros_a_spreadsheet_dropped(tmp_path):
    text = "date,bedtime,wake_time\n2024-05-07,23.3,7\n2024-05-08,0.15,6.45\n"
    days = days_of(tmp_path, text, columns={"morning": "date"})
    assert nights(days) == [[-0.5, 7.5], [0.25, 6.5]]
    assert "bedtime_mean" not in days


def test_naps_wakings_and_a_change_of_the_clocks(tmp_path):
    rows = "2024-10-27 04:00,2024-10-27 04:27,awake\n2024-10-26 23:00,2024-10-27 07:00,sleep\n"
    day = days_of(tmp_path, f"start,end,type\n{rows}2024-10-27 14:00,2024-10-27 14:45,nap\n", "log.csv").iloc[1]
    assert day[["sleep_length_h", "sleep_efficiency", "sleep_other_h"]].tolist() == pytest.approx([9, 0.95, 0.75])


def test_a_bare_date_gets_a_question_and_the_other_columns_are_kept(tmp_path, caplog):
    text = "date,bedtime,wake_time,quality\n2024-05-07,23:30,07:00,4\n2024-05-08,00:30,06:30,2\n"
    days = days_of(tmp_path, text, columns={"morning": "date"})
    assert (nights(days), days["quality_mean"].dropna().tolist()) == (NIGHTS, [4, 2])
    recording = diurna.read(tmp_path / "diary.csv")
    assert list(recording.to_frame()) == ["quality"]
    assert 'morning = "date" or evening = "date"' in caplog.text


def test_an_end_before_its_start_names_the_row(tmp_path):
    with pytest.raises(diurna.DiurnaError, match=r"row 2: end is '2024-05-06 07:00', which is not within a day after"):
        days_of(tmp_path, "start,end\n2024-05-06 23:30,2024-05-06 07:00\n")
