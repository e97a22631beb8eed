import pandas as pd
import pytest

from diurna.core.errors import DiurnaError


def segments_of(*labels, header="label"):
    rows = [f"007;2024-03-01 1{n}:00;2024-03-01 1{n}:05;{label}" for n, label in enumerate(labels)]
    return "\n".join([f"person;start;end;{header}", *rows])


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (["2,5", "NA", "7"], [2.5, 7.0]),
        (["0", "1", ""], [0, 1]),
        (["Stress", "stress", "Stress", "none", "1"], ["Stress", "Stress", "Stress", "none", "1"]),
    ],
)
def test_labels(study_of, labels, expected):
    read = study_of(segments=segments_of(*labels)).segments.label.tolist()
    assert read == expected
    assert type(read[0]) is type(expected[0])


def test_tasks_may_mix_words_and_numbers(study_of):
    segments = study_of(segments=segments_of("joy;valence", "6,5;arousal", header="label;task")).segments
    assert segments[["task", "label"]].to_numpy().tolist() == [["valence", "joy"], ["arousal", "6.5"]]


@pytest.mark.parametrize(
    "table",
    [
        "person,start,end,label\n007,2024-04-12 23:50,2024-04-13 00:10,a",
        "person,start,end,label\n007,12/04/2024 23:50,13/04/2024 00:10,a",
        "person,start,end,label\n007,2024-04-13T04:50Z,2024-04-13T07:10+02:00,a",
        "person,start,end,label\n007,1712983800,1712985000,a",
    ],
)
def test_times_become_utc(study_of, table):
    study = study_of(segments=table)
    assert study.segments.start.tolist() == [pd.Timestamp("2024-04-13 04:50Z")]
    assert study.segments.end.tolist() == [pd.Timestamp("2024-04-13 05:10Z")]
    assert study.segments_clock == "utc"


def test_with_no_zone_times_stand_as_written(study_of):
    study = study_of("", segments="person,date,start,end,label\n007,2024-03-01,9:00,9:05,a\n")
    assert (study.segments.start[0], study.segments_clock) == (pd.Timestamp("2024-03-01 09:00Z"), "local")


def test_repeats_count_once_and_overlaps_are_noted(study_of):
    row = "\n007;2024-03-01 10:04;2024-03-01 10:09;b"
    study = study_of(segments=segments_of("a") + row + row)
    assert len(study.segments) == 2
    assert [(note.reason, note.count) for note in study.notes] == [("listed twice", 1), ("overlaps an earlier one", 1)]


@pytest.mark.parametrize(
    ("times", "message"),
    [
        ("2024-03-01 10:00;2024-03-01 09:00", "not after the start"),
        ("2024-11-03 00:50;2024-11-03 01:30", "skipped or showed twice. Add its offset"),
        ("10:00;10:05", "not a date"),
    ],
)
def test_wrong_times_are_named(study_of, times, message):
    with pytest.raises(DiurnaError, match=f"segments.csv, row 3: .*{message}"):
        study_of(segments=segments_of("a") + f"\n7E;{times};a")


def test_numbered_labels_keep_their_words(study_of):
    rows = "007,2024-03-01 10:00,2024-03-01 10:05,1 - rest\n007,2024-03-01 10:10,2024-03-01 10:15,2 - stress\n"
    assert study_of(segments="person,start,end,label\n" + rows).segments["label"].tolist() == ["1 - rest", "2 - stress"]
